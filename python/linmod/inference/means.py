"""Adjusted means: predictions averaged over the other factors, with numbers at their means."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from linmod.data import Floats
from linmod.design import Factor
from linmod.design.inputs import NumberInput
from linmod.errors import LinmodError, listed, suggest
from linmod.estimate.arithmetic import ratio
from linmod.estimate.notes import covariance_note
from linmod.estimate.record import Estimate
from linmod.estimate.tails import check_level, tukey_multiplier, tukey_tail
from linmod.formula import column_names
from linmod.report.table import Table

from .tables import inference

MAX_MEANS = 10_000
MAX_COMPARED = 500

_INESTIMABLE = "NA marks what cannot be estimated, because of an empty cell or other aliasing."


class Means(Table):
    """Adjusted means, which can be compared in pairs."""

    fit: Estimate
    combinations: Floats  # of the coefficients, a row for each mean
    level: float

    def pairs(self, level: float | None = None) -> Table:
        """Every difference of two means, with Tukey's adjusted p-values and limits."""
        fit, count, labels, own = self.fit, len(self), self.rows, self.combinations
        level = self.level if level is None else level
        check_level(level)
        if count > MAX_COMPARED:
            raise LinmodError(f"pairs() compares at most {MAX_COMPARED} means, not {count:,}.")
        blocks = [_estimate(fit, own[i] - own[i + 1 :]) for i in range(count - 1)]
        estimate, se = np.concatenate(blocks, axis=1)
        t, df = ratio(estimate, se), fit.df_tests
        p = tukey_tail(math.sqrt(2) * np.abs(t), count, df)
        reach = tukey_multiplier(level, count, df) / math.sqrt(2) * se
        limits = {"lower": estimate - reach, "upper": estimate + reach}
        notes = [f"P-values and {100 * level:g}% limits use Tukey's method for {count} means."]
        notes += [_INESTIMABLE] if np.isnan(estimate).any() else []
        return Table(
            {"estimate": estimate, "se": se, "t": t, "p": p} | limits,
            [f"{labels[i]} - {other}" for i in range(count) for other in labels[i + 1 :]],
            title=f"Differences of adjusted means: {fit.design.terms.response}",
            notes=notes + covariance_note(fit),
            index_name="pair",
        )


def means(fit: Estimate, factors: str | Sequence[str], level: float) -> Means:
    design, chosen = fit.design, _chosen(fit, factors)
    counts = [len(factor.levels) for factor in chosen.values()]
    if math.prod(counts) > MAX_MEANS:
        raise LinmodError(f"means() gives at most {MAX_MEANS:,} means, not {math.prod(counts):,}.")
    # The first factor varies fastest, as in R.
    codes = np.unravel_index(np.arange(math.prod(counts)), counts, order="F")
    cells = product(*(factor.levels for factor in reversed(chosen.values())))
    combinations = _reference_rows(fit, dict(zip(chosen, codes, strict=True)))
    estimate, se = _estimate(fit, combinations)
    if design.offset is not None:
        estimate += design.program.at(design.offset, at_means(fit))
    columns = inference(estimate, se, fit.df_tests, level)
    notes = _notes(fit, set(chosen)) + ([_INESTIMABLE] if np.isnan(estimate).any() else [])
    table = Means(
        {name: columns[name] for name in ("estimate", "se", "lower", "upper")},
        [" ".join(reversed(cell)) for cell in cells],
        title=f"Adjusted means of {design.terms.response}, with {100 * level:g}% limits",
        notes=notes + covariance_note(fit),
        index_name=":".join(factor.label for factor in chosen.values()),
    )
    table.fit, table.combinations, table.level = fit.without_rows(), combinations, level
    return table


def at_means(fit: Estimate) -> list[Floats]:
    """One value of each of the core's inputs: its mean over the complete rows."""
    return [np.array([each.mean]) for each in fit.solution.moments.inputs()]


def _levels_at_means(fit: Estimate) -> dict[int, NDArray[np.intp]]:
    """A condition on numbers, such as `I(x > 5)`, follows them to their means."""
    program, inputs, codes = fit.design.program, at_means(fit), {}
    for index, variable in enumerate(fit.design.variables):
        if not (isinstance(variable, Factor) and variable.is_logical):
            continue
        sources = map(program.inputs.get, program.upstream([variable.node]) & program.inputs.keys())
        if all(isinstance(source, NumberInput) and source.kind != "logical" for source in sources):
            code = program.at(variable.node, inputs)
            if not math.isnan(code):  # a function can be undefined at the mean
                codes[index] = np.array([int(code)])
    return codes


def _reference_rows(fit: Estimate, codes: dict[int, NDArray[np.intp]]) -> Floats:
    """The model matrix at these levels of some variables, averaged over the other factors."""
    design, inputs = fit.design, at_means(fit)
    count = len(next(iter(codes.values())))
    codes = _levels_at_means(fit) | codes

    def columns_of(index: int, is_full: bool) -> Floats:
        variable = design.variables[index]
        if not isinstance(variable, Factor):
            return np.array([[design.program.at(node, inputs) for node in variable.nodes]])
        coding = variable.coding(is_full)
        return coding[codes[index]] if index in codes else coding.mean(0, keepdims=True)

    rows = np.ones((count, len(design.names)))
    for term, span in enumerate(design.spans):
        block = np.ones((count, 1))
        for index, (_, is_full) in zip(design.terms.terms[term], design.coded(term), strict=True):
            block = (columns_of(index, is_full)[:, :, None] * block[:, None]).reshape(count, -1)
        rows[:, span] = block
    return rows


def _estimate(fit: Estimate, combinations: Floats) -> Floats:
    """The combinations' values, over their standard errors."""
    values, errors, is_estimable = fit.combine(combinations)
    return np.where(is_estimable, [values, errors], np.nan)


def _chosen(fit: Estimate, asked: str | Sequence[str]) -> dict[int, Factor]:
    """The factors that were asked for, by their place among the variables."""
    design = fit.design
    factors = {i: v for i, v in enumerate(design.variables) if isinstance(v, Factor)}
    labels = [factor.label for factor in factors.values()]
    columns = {i: column_names(design.terms.variables[i])[:1] for i in factors}

    def find(name: str) -> list[int]:
        """By a factor's label or its column, or several joined as in `g:h`."""
        found = [i for i in factors if factors[i].label.replace(" ", "") == name.replace(" ", "")]
        found = found or [i for i in factors if columns[i] == [name]]
        if len(found) == 1:
            return found
        if ":" in name:
            return [index for part in name.split(":") for index in find(part.strip())]
        known = f"Its factors are {listed(labels)}." if labels else "It has none."
        raise LinmodError(f"{name!r} is not a factor of the model.{suggest(name, labels)} {known}")

    names = [asked] if isinstance(asked, str) else asked
    if not isinstance(names, Sequence) or not names:
        raise LinmodError('means() takes the name of a factor, or a list such as ["g", "h"].')
    return {index: factors[index] for name in names for index in find(str(name))}


def _notes(fit: Estimate, chosen: set[int]) -> list[str]:
    design, notes = fit.design, []
    others = {i: v for i, v in enumerate(design.variables) if i not in chosen}
    held = _levels_at_means(fit)
    if averaged := [v.label for i, v in others.items() if isinstance(v, Factor) and i not in held]:
        notes.append(f"Averaged equally over the levels of {listed(averaged)}.")
    if len(averaged) < len(others) or design.offset is not None:
        notes.append("Numeric columns are held at their means.")
    terms = zip(map(set, design.terms.terms), design.terms.labels, strict=True)
    if mixed := [label for term, label in terms if term & chosen and term - chosen]:
        notes.append(f"The model has {listed(mixed)}, so the differences vary with other terms.")
    return notes
