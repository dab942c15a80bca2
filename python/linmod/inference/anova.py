"""Analysis of variance for the terms of one fit, and the effect sizes that follow from it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from linmod.data import Floats
from linmod.design import Factor
from linmod.errors import LinmodError, choose, listed
from linmod.estimate.arithmetic import ratio
from linmod.estimate.combinations import standardized_departures
from linmod.estimate.covariance import CLASSICAL
from linmod.estimate.record import LeastSquares
from linmod.estimate.tails import f_tail
from linmod.report.table import Table

from .squares import TermTest, containing, extra_squares, require_representable, robust_test
from .tables import joint_test_notes, kron

_NUMERALS = {1: "I", 2: "II", 3: "III"}


def anova(fit: LeastSquares, type: int | str) -> Table:
    type = {numeral: number for number, numeral in _NUMERALS.items()}.get(str(type), type)
    choose("type", type, (1, 2, 3, "overall"))
    if fit.covariance.is_classical:
        require_representable(fit)
    elif type in (1, "overall"):
        raise LinmodError(
            "This table splits a sum of squares, which has no meaning under "
            f"{fit.covariance.name} errors. Use anova(type=2) or anova(type=3), "
            "or `f` for the overall test."
        )
    if type == "overall":
        return _overall(fit)
    if type == 1:
        tests = [(term.df, term.sum_sq) for term in fit.solution.sequential_squares()]
    else:
        if type == 3:
            _require_margins(fit)
        test = _after_others if type == 2 else _sum_to_zero
        tests = [test(fit, term, wider) for term, wider in enumerate(containing(fit.design.terms))]
    labels = fit.design.terms.labels
    kept = [(label, *test) for label, test in zip(labels, tests, strict=True) if test[0]]
    table = _table(fit, kept, f"Analysis of variance, type {_NUMERALS[int(type)]}")
    if aliased := [label for label, (df, _) in zip(labels, tests, strict=True) if not df]:
        table.notes = (*table.notes, f"Wholly aliased, and so not tested: {listed(aliased)}.")
    return table


def _table(fit: LeastSquares, rows: Sequence[tuple[str, int, float]], title: str) -> Table:
    labels, degrees, sums = zip(
        *rows, ("Residuals", fit.df_tests, fit.statistics.ss_resid), strict=True
    )
    df = np.array(degrees, dtype=int)
    mean_sq = ratio(np.array(sums), df)
    if fit.covariance.is_classical:
        columns = {"df": df, "sum_sq": np.array(sums), "mean_sq": mean_sq}
        f = ratio(mean_sq, mean_sq[-1])
    else:
        columns, f = {"df": df}, mean_sq
    f[-1] = np.nan
    return Table(
        columns | {"f": f, "p": f_tail(f, df, df[-1])},
        labels,
        title=f"{title}: {fit.design.terms.response}",
        notes=joint_test_notes(fit, f[:-1]),
        untested=[len(rows)],
    )


def _overall(fit: LeastSquares) -> Table:
    table = _table(
        fit, [("Regression", fit.df_model, fit.statistics.ss_model)], "Analysis of variance"
    )
    total = {"df": fit.df_model + fit.df_resid, "sum_sq": fit.ss_total}
    columns = {name: np.append(table[name], total.get(name, math.nan)) for name in table}
    return Table(columns, [*table.rows, "Total"], title=table.title, untested=[1, 2])


def _after_others(fit: LeastSquares, term: int, wider: list[int]) -> TermTest:
    """Type II: a term after all but the wider ones, which contain it."""
    return (extra_squares if fit.covariance.is_classical else robust_test)(fit, term, wider)


def _sum_to_zero(fit: LeastSquares, term: int, wider: list[int]) -> TermTest:
    """Type III: a term's effect, averaged over the factors that it interacts with."""
    maps = {other: _averaging(fit, term, other) for other in wider}
    averages = {other: average for other, average in maps.items() if average is not None}
    if not averages:
        return _after_others(fit, term, [])
    spans, width = fit.design.spans, len(fit.design.spans[term])
    rows = np.zeros((width, len(fit.aliased)))
    for other, average in {term: np.eye(width), **averages}.items():
        rows[:, spans[other]] = average
    # Under the classical covariance, this is a sum of squares.
    departures = standardized_departures(fit.solution, fit.covariance, rows, 0.0)
    departures = departures if fit.covariance.is_classical else ratio(departures, fit.sigma)
    return width, float(departures @ departures)


def _averaging(fit: LeastSquares, term: int, other: int) -> Floats | None:
    """The map from an interaction's coefficients to a term's, unless it has a further number."""
    design, matrices = fit.design, []
    for index in design.terms.terms[other]:
        variable = design.variables[index]
        if index in design.terms.terms[term]:
            matrices.append(np.eye(len(variable.suffixes)))
        elif isinstance(variable, Factor) and variable.multiplier is None:
            matrices.append(variable.coding(is_full=False).mean(axis=0, keepdims=True))
        else:
            return None
    return kron(matrices)


def _require_margins(fit: LeastSquares) -> None:
    terms = fit.design.terms
    if fit.aliased.any():
        raise LinmodError(
            "Type III tests are undefined with empty cells or other aliased coefficients. "
            "Use anova(type=2)."
        )
    present = {(), *terms.terms}
    for term, label, parts in zip(terms.terms, terms.labels, fit.design.parts, strict=True):
        has_margins = present.issuperset(combinations(term, len(term) - 1))
        if not has_margins or any(coding == "indicators" for coding, _, _ in parts):
            raise LinmodError(
                f"Type III tests need every margin of {label}, the intercept included. "
                "Use anova(type=2)."
            )


def effect_sizes(fit: LeastSquares, type: int | str) -> Table:
    choose("type", type, (1, 2, 3, "I", "II", "III"))
    table = anova(replace(fit, covariance=CLASSICAL), type)
    sums, df = table["sum_sq"][:-1], table["df"][:-1]
    left, variance, total = table["sum_sq"][-1], table["mean_sq"][-1], fit.ss_total
    columns = {
        "eta2": ratio(sums, total),
        "partial_eta2": ratio(sums, sums + left),
        "omega2": ratio(sums - df * variance, total + variance),
        "cohens_f": np.sqrt(ratio(sums, left)),
    }
    notes = ["The total is net of the absorbed effects."] if fit.design.terms.effects else []
    title = table.title.replace("Analysis of variance", "Effect sizes")
    return Table(columns, table.rows[:-1], title=title, notes=notes)
