"""The Durbin-Watson test of errors that follow their neighbours."""

import math
from typing import NamedTuple

import numpy as np

from linmod.data import Floats
from linmod.estimate.record import LeastSquares

# With fewer rows than this the p-value is exact, down to where the integral has no digits left.
_FEW_ROWS = 100
_SMALLEST_EXACT = 1e-11
# Up to this many numbers in the model matrix, the statistic's mean and variance are exact.
_EXACT_NUMBERS = 2_000_000
# Beyond that, this many seeded random mixtures of the columns stand in for them.
_PROBES = 16


class DurbinWatson(NamedTuple):
    statistic: float
    p: float  # two-sided; NaN with too few rows
    correlation: float  # at lag 1, beyond what fitting itself puts into the residuals


def durbin_watson(fit: LeastSquares, residuals: Floats, weight: Floats) -> DurbinWatson:
    """`residuals` are those of the used rows, times √w. `weight` has every input row."""
    statistic = float(np.square(np.diff(residuals)).sum() / np.square(residuals).sum())
    mean, variance = _null_moments(fit, weight)
    if not variance > 1e-9:
        return DurbinWatson(statistic, math.nan, math.nan)
    tail = _exact_tail(fit, weight, statistic) if fit.n < _FEW_ROWS else 0.0
    if tail < _SMALLEST_EXACT:
        tail = _beta_tail(statistic, mean, variance)
    return DurbinWatson(statistic, 2 * tail, max(-1.0, min(1.0, (mean - statistic) / 2)))


def _beta_tail(statistic: float, mean: float, variance: float) -> float:
    """Durbin and Watson's approximation: a beta distribution on (0, 4) with these moments."""
    from scipy.special import betainc

    size = mean * (4 - mean) / variance - 1
    a, b = size * mean / 4, size * (1 - mean / 4)
    return float(min(betainc(a, b, statistic / 4), betainc(b, a, 1 - statistic / 4)))


def _exact_tail(fit: LeastSquares, weight: Floats, statistic: float) -> float:
    """The smaller tail, by Imhof's integral for a weighted sum of squared normals."""
    complement = np.linalg.svd(_basis(fit, weight, None))[2][fit.rank :]
    steps = np.diff(complement)
    multiples = np.linalg.eigvalsh(steps @ steps.T) - statistic
    log_u, spacing = np.linspace(-32, 32, 1601, retstep=True)
    scaled = np.exp(log_u)[:, None] * multiples
    angle, decay = np.arctan(scaled).sum(axis=1) / 2, np.log1p(scaled**2).sum(axis=1) / 4
    return 0.5 - abs(float(np.sin(angle) @ np.exp(-decay) * spacing)) / math.pi


def _basis(fit: LeastSquares, weight: Floats, mix: Floats | None) -> Floats:
    """Orthonormal columns that span the model's on the used rows, or mixtures of them, as rows."""
    basis = fit.solution.whitened(fit.all_rows("check()").inputs, "fitted", mix)
    basis *= np.sqrt(weight)
    return basis if fit.n == len(weight) else basis[:, weight > 0]


def _null_moments(fit: LeastSquares, weight: Floats) -> tuple[float, float]:
    """The statistic's mean and variance under independent normal errors.

    With A the matrix of the squared differences and M the residual projection, they follow from
    the traces of MA and of its square.
    """
    n, df, width = fit.n, fit.df_resid, len(fit.aliased)
    is_exact = len(weight) * width <= _EXACT_NUMBERS
    # Predictors move the mean by at most 2 * rank / n, beside a standard deviation of 2 / √n.
    if not fit.rank or (not is_exact and fit.rank < 0.05 * math.sqrt(n)):
        once, twice, squared = 2.0 * fit.rank, 6.0 * fit.rank, 4.0 * fit.rank
    else:
        once, twice, squared = _traces(fit, weight, is_exact or width <= _PROBES)
    first = 2 * (n - 1) - once
    second = 2 * (3 * n - 4) - 2 * twice + squared
    return first / df, 2 * (second - first * first / df) / (df * (df + 2))


def _traces(fit: LeastSquares, weight: Floats, is_exact: bool) -> tuple[float, float, float]:
    """The traces of Q'AQ, Q'A²Q and (Q'AQ)², where Q is an orthonormal basis of the columns."""
    signs = None
    if not is_exact:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(fit.aliased)))
    steps = np.diff(_basis(fit, weight, signs))
    inner = steps @ steps.T
    once, twice = np.trace(inner), np.square(np.diff(steps, prepend=0, append=0)).sum()
    if is_exact:
        return once, twice, np.square(inner).sum()
    # For independent random signs u and v, u'Bu estimates the trace of B and (u'Bv)² that of B².
    return once / _PROBES, twice / _PROBES, np.square(inner[np.triu_indices(_PROBES, 1)]).mean()
