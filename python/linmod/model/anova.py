"""Analysis of variance for the terms of one fit."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from linmod.data import Floats
from linmod.design import Factor
from linmod.errors import LinmodError, choose
from linmod.formula import Terms
from linmod.report.table import Table

from .covariance import wald
from .notes import covariance_note
from .record import Record, ratio
from .tables import kron, undefined_test_note
from .tails import f_tail

_NUMERALS = {1: "I", 2: "II", 3: "III"}


def anova(fit: Record, type: int | str) -> Table:
    type = {numeral: number for number, numeral in _NUMERALS.items()}.get(str(type), type)
    choose("type", type, (1, 2, 3, "overall"))
    if fit._covariance is not None and type in (1, "overall"):
        raise LinmodError(
            f"This table splits a sum of squares, which has no meaning under {fit._covariance.name} "
            "errors. Use anova(type=2) or anova(type=3), or `f` for the overall test."
        )
    if type == "overall":
        return _overall(fit)
    tests = {1: _sequential, 2: _after_others, 3: _sum_to_zero}[int(type)](fit)
    labels = fit._design.terms.labels
    kept = [(label, *test) for label, test in zip(labels, tests, strict=True) if test[0]]
    return _table(fit, kept, f"Analysis of variance, type {_NUMERALS[int(type)]}")


def _table(fit: Record, rows: Sequence[tuple[str, int, float]], title: str) -> Table:
    """`rows` hold a sum of squares, or under a robust covariance a Wald statistic."""
    df = np.array([row[1] for row in rows] + [fit._df_tests], dtype=int)
    values = np.array([row[2] for row in rows] + [fit.ss_resid])
    notes = covariance_note(fit)
    if fit._covariance is None:
        mean_sq = ratio(values, df)
        columns, f = {"df": df, "sum_sq": values, "mean_sq": mean_sq}, ratio(mean_sq, mean_sq[-1])
    else:
        columns, f = {"df": df}, ratio(values, df)
        notes += [undefined_test_note(fit)] if np.isnan(f[:-1]).any() else []
    f[-1] = np.nan
    columns |= {"f": f, "p": f_tail(f, df, df[-1])}
    labels = [row[0] for row in rows] + ["Residuals"]
    return Table(columns, labels, title=f"{title}: {fit._design.terms.response}", notes=notes)


def _overall(fit: Record) -> Table:
    table = _table(fit, [("Regression", fit.df_model, fit.ss_model)], "Analysis of variance")
    total = {"df": fit.df_model + fit.df_resid, "sum_sq": fit.ss_total}
    columns = {name: np.append(table[name], total.get(name, math.nan)) for name in table}
    return Table(columns, [*table.rows, "Total"], title=table.title)


def _sequential(fit: Record) -> list[tuple[int, float]]:
    return fit._core.sequential_squares()


def containing(terms: Terms) -> list[list[int]]:
    """For each term, the other terms that have all of its variables."""
    users: dict[int, set[int]] = {}
    for index, term in enumerate(terms.terms):
        for variable in term:
            users.setdefault(variable, set()).add(index)
    return [
        sorted(set.intersection(*(users[variable] for variable in term)) - {index})
        for index, term in enumerate(terms.terms)
    ]


def _after_others(fit: Record) -> list[tuple[int, float]]:
    relatives = containing(fit._design.terms)
    if fit._covariance is None:
        return [fit._core.extra_squares(term, others) for term, others in enumerate(relatives)]
    if fit._aliased.any():
        raise LinmodError("Robust tests of terms need a model with no aliased coefficient.")

    def chi_squared(terms: list[int]) -> float:
        df, f = fit._wald_of([column for term in terms for column in fit._design.spans[term]])
        return df * f if terms else 0.0

    return [
        (len(span), chi_squared([term, *others]) - chi_squared(others))
        for term, (span, others) in enumerate(zip(fit._design.spans, relatives, strict=True))
    ]


def _sum_to_zero(fit: Record) -> list[tuple[int, float]]:
    design, terms = fit._design, fit._design.terms
    relatives = containing(terms)
    _require_margins(fit)
    tests = []
    for term, others in enumerate(relatives):
        # Each interaction with further factors adds its average over their levels.
        span = design.spans[term]
        whitened, departures = fit._inverse_root[:, span], fit.coef.values[span]
        for other in others:
            if (average := _averaging(fit, term, other)) is not None:
                whitened = whitened + fit._inverse_root[:, design.spans[other]] @ average.T
                departures = departures + average @ fit.coef.values[design.spans[other]]
        if fit._covariance is None:
            tests.append((len(span), wald(whitened, departures, None)))
        else:
            tests.append((len(span), len(span) * fit._wald(whitened, departures)))
    return tests


def _averaging(fit: Record, term: int, other: int) -> Floats | None:
    """The map from an interaction's coefficients to a term's, unless it has a further number."""
    design, matrices = fit._design, []
    for index, (variable, is_full) in zip(
        design.terms.terms[other], design.coded(other), strict=True
    ):
        if index in design.terms.terms[term]:
            matrices.append(np.eye(len(variable.suffixes)))
        elif isinstance(variable, Factor):
            matrices.append(variable.coding(is_full).mean(axis=0, keepdims=True))
        else:
            return None
    return kron(matrices)


def _require_margins(fit: Record) -> None:
    terms, instead = fit._design.terms, "Use anova(type=2)."
    if fit._aliased.any():
        raise LinmodError(
            f"Type III tests are undefined with empty cells or other aliased coefficients. {instead}"
        )
    present = set(terms.terms)
    for term, label, parts in zip(terms.terms, terms.labels, fit._design.parts, strict=True):
        lacks_margin = any(
            margin not in present for margin in combinations(term, len(term) - 1) if margin
        )
        if lacks_margin or any(coding == "indicators" for coding, _, _ in parts):
            raise LinmodError(
                f"Type III tests need every margin of {label}, the intercept included. {instead}"
            )
