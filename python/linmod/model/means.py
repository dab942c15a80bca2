"""Adjusted means: predictions averaged over the other factors, with numbers at their means."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from linmod.data import Floats
from linmod.design import Factor
from linmod.errors import LinmodError, listed, suggest
from linmod.formula import column_names
from linmod.report.table import Table

from .hypotheses import is_estimable
from .notes import covariance_note
from .record import Record, ratio
from .tables import inference, kron
from .tails import tukey_multiplier, tukey_tail

MAX_MEANS = 10_000
MAX_COMPARED = 500


class Means(Table):
    """Adjusted means, which can be compared in pairs."""

    _fit: Record
    _combinations: Floats
    _level: float

    def pairs(self, level: float | None = None) -> Table:
        """Every difference of two means, with Tukey's adjusted p-values and limits."""
        fit, count, labels = self._fit, len(self), self.rows
        if count > MAX_COMPARED:
            raise LinmodError(f"pairs() compares at most {MAX_COMPARED} means, not {count:,}.")
        first, second = np.triu_indices(count, 1)
        blocks = [
            _estimate(fit, self._combinations[i] - self._combinations[i + 1 :])
            for i in range(count - 1)
        ]
        estimate, se = np.concatenate(blocks, axis=1)
        # As in emmeans, means that cannot be estimated are not counted in the family.
        family = max(2, round((1 + math.sqrt(1 + 8 * np.isfinite(estimate).sum())) / 2))
        t, df = ratio(estimate, se), fit._df_tests
        p, reach = np.full(len(t), np.nan), np.nan * se
        if df > 0:
            p = tukey_tail(math.sqrt(2) * np.abs(t), family, df)
            reach = (
                tukey_multiplier(self._level if level is None else level, family, df)
                / math.sqrt(2)
                * se
            )
        columns = {"estimate": estimate, "se": se, "t": t, "p": p}
        columns |= {"lower": estimate - reach, "upper": estimate + reach}
        rows = [f"{labels[i]} - {labels[j]}" for i, j in zip(first, second, strict=True)]
        notes = [f"P-values and limits are adjusted by Tukey's method for {family} means."]
        return Table(
            columns,
            rows,
            title="Differences of adjusted means",
            notes=notes + covariance_note(fit),
            index_name="pair",
        )


def _estimate(fit: Record, combinations: Floats) -> Any:
    values = [
        combinations @ np.nan_to_num(fit.coef.values),
        fit._errors_of(fit._inverse_root @ combinations.T),
    ]
    return np.where(is_estimable(fit, combinations), values, np.nan)


def _find(fit: Record, name: str) -> int:
    """The index among the variables of a factor, named by its label or by its column."""
    design = fit._design
    factors = {i: v for i, v in enumerate(design.variables) if isinstance(v, Factor)}
    found = [
        i for i, factor in factors.items() if factor.label.replace(" ", "") == name.replace(" ", "")
    ]
    found = found or [i for i in factors if column_names(design.terms.variables[i])[:1] == [name]]
    if len(found) != 1:
        labels = [factor.label for factor in factors.values()]
        known = f"Its factors are {listed(labels)}." if labels else "It has none."
        raise LinmodError(f"{name!r} is not a factor of the model.{suggest(name, labels)} {known}")
    return found[0]


def at_means(fit: Record) -> list[Floats]:
    """One value of each of the core's inputs: its mean over the complete rows."""
    return [np.array([mean]) for _, _, mean, _ in fit._core.moments.inputs()]


def means(fit: Record, factors: str | Sequence[str], level: float) -> Means:
    design = fit._design
    is_term = isinstance(factors, str) and factors in design.terms.labels and ":" in factors
    if is_term:
        factors = [
            design.variables[i].label
            for i in design.terms.terms[design.terms.labels.index(str(factors))]
        ]
    chosen = list(
        dict.fromkeys(
            _find(fit, str(name)) for name in ([factors] if isinstance(factors, str) else factors)
        )
    )
    levels = [v.levels for v in map(design.variables.__getitem__, chosen) if isinstance(v, Factor)]
    if not len(chosen) > 0 or math.prod(map(len, levels)) > MAX_MEANS:
        raise LinmodError(f"means() takes one or more factors, with at most {MAX_MEANS:,} cells.")
    cells = [cell[::-1] for cell in product(*(range(len(own)) for own in reversed(levels)))]
    inputs = at_means(fit)

    combinations = np.ones((len(cells), len(design.names)))
    for term, span in enumerate(design.spans):
        choices: list[Any] = []  # for each variable, its columns in each cell
        for index, (variable, is_full) in zip(
            design.terms.terms[term], design.coded(term), strict=True
        ):
            if not isinstance(variable, Factor):
                nodes = range(variable.node, variable.node + len(variable.suffixes))
                choices.append(
                    [np.array([design.program.at(node, inputs) for node in nodes])] * len(cells)
                )
            elif index in chosen:
                choices.append(
                    variable.coding(is_full)[[cell[chosen.index(index)] for cell in cells]]
                )
            else:
                choices.append([variable.coding(is_full).mean(axis=0)] * len(cells))
        combinations[:, span] = [kron(list(columns)) for columns in zip(*choices, strict=True)]

    estimate, se = _estimate(fit, combinations)
    if design.offset is not None:
        estimate += design.program.at(design.offset, inputs)
    columns = inference(estimate, se, fit._df_tests, level)
    table = Means(
        {name: columns[name] for name in ("estimate", "se", "lower", "upper")},
        [" ".join(own[i] for own, i in zip(levels, cell, strict=True)) for cell in cells],
        title=f"Adjusted means of {design.terms.response}",
        notes=_notes(fit, chosen),
        index_name=":".join(design.variables[i].label for i in chosen),
    )
    table._fit, table._combinations, table._level = fit, combinations, level
    return table


def _notes(fit: Record, chosen: list[int]) -> list[str]:
    design, notes = fit._design, []
    others = [v for i, v in enumerate(design.variables) if i not in chosen]
    if averaged := [v.label for v in others if isinstance(v, Factor)]:
        notes.append(f"Averaged equally over the levels of {listed(averaged)}.")
    if len(averaged) < len(others):
        notes.append("Numeric columns are held at their means.")
    terms = [set(term) for term in design.terms.terms]
    if any(term & set(chosen) and term - set(chosen) for term in terms):
        notes.append("The factor is in an interaction, so its differences vary with other terms.")
    return notes + covariance_note(fit)
