"""What one term adds to the others: its extra sum of squares, or a robust Wald statistic."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from linmod import _core
from linmod.errors import LinmodError
from linmod.estimate.arithmetic import norms, triangle_of
from linmod.estimate.record import LeastSquares
from linmod.formula import Terms

# A term's degrees of freedom, and its sum of squares or, under a robust covariance, chi-squared.
TermTest: TypeAlias = tuple[int, float]

# Up to this many coefficients, solving the model again for each term costs next to nothing.
_FEW_COEFFICIENTS = 64
# A shortcut is taken only if cancellation leaves this share, which keeps the promised digits.
_LEAST_SHARE = 1e-3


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


def require_representable(fit: LeastSquares) -> None:
    """Refuses a response in units so extreme that its squares overflow or vanish."""
    if math.isinf(fit.ss_total) or (fit.sigma > 0 and fit.statistics.ss_resid < 1e-290):
        raise LinmodError(
            f"The squares of {fit.design.terms.response} are beyond the range of floating point, "
            "so there are no sums of squares to compare. Rescale it and fit again."
        )


def extra_squares(fit: LeastSquares, term: int, left_out: Sequence[int] = ()) -> TermTest:
    """What a term adds to all the others, but for those that are left out.

    The core finds that by solving the model again with the term last. A wide model cannot afford
    this for every term, so it reads them from the one solution wherever that is as accurate.
    """
    if len(fit.aliased) > _FEW_COEFFICIENTS and (shortcut := _shortcut(fit, term, left_out)):
        return shortcut
    squares = fit.solution.extra_squares(term, left_out)
    return squares.df, squares.sum_sq


def _shortcut(fit: LeastSquares, term: int, left_out: Sequence[int]) -> TermTest | None:
    span = fit.design.spans[term]
    if len(span) == 1 and not left_out:
        if fit.entangled[span[0]]:
            return 0, 0.0
        if not fit.aliased.any():
            return None  # the core has this one at hand
    columns = [column for index in (*left_out, term) for column in fit.design.spans[index]]
    if fit.solution.has_blocks and len(columns) > _FEW_COEFFICIENTS:
        return None  # the core solves such a model again quickly
    if 2 * len(columns) > len(fit.aliased):  # without most of its columns, it is quick to solve
        larger, smaller = without(fit, left_out), without(fit, [term, *left_out])
        gained = smaller.ss_resid - larger.ss_resid
        is_accurate = gained > _LEAST_SHARE * fit.ss_total
        return (larger.rank - smaller.rank, gained) if is_accurate else None
    if fit.entangled[columns].any():
        return None
    whitened = fit.whitened_columns(columns)
    lengths = norms(whitened)
    triangle = triangle_of(whitened / lengths)
    if np.abs(np.diag(triangle)).min() < _LEAST_SHARE:
        return None
    effects = np.linalg.solve(triangle.T, fit.coef.values[columns] / lengths)[-len(span) :]
    return len(span), float(effects @ effects)


def without(fit: LeastSquares, terms: Sequence[int]) -> _core.Statistics:
    """Those of the model less some terms, with the others coded as they were."""
    if not terms:
        return fit.statistics
    parts = [part for index, part in enumerate(fit.design.parts) if index not in terms]
    return fit.solution.submodel(fit.design.terms.intercept, parts).statistics()


def robust_test(fit: LeastSquares, term: int, left_out: Sequence[int] = ()) -> TermTest:
    """Wald's test of a term being zero, given that some others are."""
    spans, aliased = fit.design.spans, fit.aliased
    # A column of zeros, or one that absorbed effects explain, changes no other's meaning.
    if aliased.any() and (fit.entangled & ~aliased).any():
        raise LinmodError(
            "Robust tests of terms need a model in which no column is aliased with others. "
            "Drop the aliased terms, or use test()."
        )
    given = [column for other in left_out for column in spans[other] if not aliased[column]]
    own = [column for column in spans[term] if not aliased[column]]
    if len(own) == 1 and not given:
        return 1, fit.t[own[0]] ** 2
    return len(own), len(own) * fit.wald_of([*given, *own], len(given))
