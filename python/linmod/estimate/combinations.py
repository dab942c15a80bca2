"""Linear combinations of the coefficients: their values, errors and joint tests."""

from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats, Mask

from . import precise
from .covariance import Covariance, normalized
from .precise import Reals, rounded

# A matrix of correlations whose inverse has a larger trace loses over five of float64's digits.
_MOST_COLLINEAR = 1e5
# Each restatement gains about seven digits, and double-double has 31.
_RESTATEMENTS = 6
# A combination keeps an aliasing relation if it misses by less than this share of its parts. The
# relations are cleaned of multiples of about a tenth of that.
_SLACK = 1e-6


class Combined(NamedTuple):
    values: Floats
    errors: Floats
    is_estimable: Mask  # whether the value is the same whichever aliased columns give way


def whiten(solution: _core.Solution, covariance: Covariance, rows: Reals) -> tuple[Reals, Reals]:
    """The values L b, in double-double, and the columns K L'."""
    is_precise = covariance.is_precise or solution.is_ill_conditioned
    return _core.combinations(solution, precise.widened(rows), is_precise)


def is_estimable(solution: _core.Solution, rows: Floats) -> Mask:
    estimable = np.ones(len(rows), dtype=bool)
    for relation in solution.relations():
        own, multiples = rows[:, relation.column], dict(relation.multiples)
        implied = rows[:, list(multiples)] * np.array(list(multiples.values()))
        size = np.abs(implied).sum(axis=1) + np.abs(own)
        estimable &= np.abs(implied.sum(axis=1) - own) <= _SLACK * size
    return estimable


def standardized_departures(
    solution: _core.Solution, covariance: Covariance, rows: Reals, targets: Floats | float
) -> Floats:
    """For independent hypotheses L b = c: each departure, given the earlier ones, over its error.

    These are at σ = 1, and their squares add up to Wald's statistic. All are NaN if their
    covariance is singular. Hypotheses can be collinear where the coefficients are, so they are
    restated, exactly, as combinations of each other until they are nearly uncorrelated.
    """
    given, rows = rows, np.empty((len(rows), rows.shape[1] + 1), precise.DOUBLE)
    rows[:, :-1], rows[:, -1] = precise.widened(given), precise.widened(targets)
    for _ in range(_RESTATEMENTS):
        values, whitened = whiten(solution, covariance, rows[:, :-1])
        unit, lengths = normalized(whitened)
        matrix = covariance.between(unit)
        if (matrix.diagonal() <= covariance.noise_of(unit)).any():
            break
        if not (found := _core.decorrelation(matrix)):
            break
        restated, collinearity = found[0] / lengths, found[1]
        if collinearity <= _MOST_COLLINEAR:
            if not covariance.is_classical:
                uncorrelated = precise.product(rounded(whitened), restated.T)
                is_noise = covariance.noise_of(uncorrelated) >= 1
                if (is_noise | covariance.is_undefined(uncorrelated)).any():
                    break
            return np.asarray(restated @ rounded(precise.subtract(values, rows[:, -1])))
        rows = precise.product(rows.T, restated.T).T
    return np.full(len(rows), np.nan)
