"""A covariance, in the coordinates where the classical one is the identity.

With K the fit's inverse root, it is σ² K' B K, and B is the sandwich's *meat*. These *whitened*
coordinates have no units and no collinearity. There, a combination L of the coefficients is K L'.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats, Mask

from . import precise
from .arithmetic import norms
from .precise import Matrix, rounded

# A combination is in an undefined direction if that has more than this share of its length. Less
# is the rounding of the direction itself.
_STRAY = 1e-7


class SmallSample(NamedTuple):
    """The corrections of a clustered covariance. The defaults are fixest's."""

    by_rows: bool = True  # times (n - 1) / (n - K)
    # Times G / (G - 1), with the G of the variable that has fewest clusters, or each sum's own.
    by_clusters: Literal["fewest", "own", "none"] = "fewest"
    clips: bool = True  # whether negative eigenvalues go to zero


class Rule(NamedTuple):
    """What a covariance was asked to be, so that a refit can have the same."""

    kind: str = "classical"
    clusters: tuple[str, ...] = ()  # columns
    lags: int | None = None
    reps: int = 999
    seed: int = 0
    small_sample: SmallSample = SmallSample()


@dataclass(frozen=True, eq=False)
class Covariance:
    """A sandwich's meat, with the degrees of freedom of the tests that use it."""

    name: str = "classical"
    meat: Matrix | None = None  # None for the identity
    # For each coordinate, the rounding error of a variance along it.
    noise: Floats | float = 0.0
    df: float | None = None  # None for the residuals' own
    undefined: Floats | None = None  # unit rows: directions in which the variance is unknown
    notes: tuple[str, ...] = ()
    clusters: tuple[tuple[str, int], ...] = ()  # each variable, and how many clusters it has
    rule: Rule = Rule()  # noqa: RUF009, since it is a tuple
    # The estimator's own tests under this covariance: each statistic, with its degrees of freedom.
    tests: tuple[tuple[float, int, float], ...] = ()

    @property
    def is_classical(self) -> bool:
        return self.meat is None

    @property
    def is_precise(self) -> bool:
        """Whether the meat is in double-double, as whitened combinations then should be."""
        return self.meat is not None and precise.is_precise(self.meat)

    def times(self, factor: float) -> "Covariance":
        assert self.meat is not None
        return replace(self, meat=precise.multiply(self.meat, factor), noise=self.noise * factor)

    @cached_property
    def root(self) -> Matrix | None:
        """M, with M'M = B to within the noise."""
        return None if self.meat is None else _core.cholesky(self.with_noise(1.0))

    def with_noise(self, multiple: float) -> Matrix:
        """The meat, with a multiple of its noise on the diagonal."""
        assert self.meat is not None
        meat = self.meat.copy()
        np.fill_diagonal(meat, precise.add(meat.diagonal(), multiple * self.noise))
        return meat

    def noise_of(self, whitened: Matrix) -> Floats:
        """The rounding error of each column's variance."""
        return np.asarray((rounded(whitened).T ** 2 * self.noise).sum(axis=1))

    def is_undefined(self, whitened: Matrix) -> Mask:
        if self.undefined is None:
            return np.zeros(whitened.shape[1], dtype=bool)
        plain = rounded(whitened)
        return norms(precise.product(self.undefined, plain)) > _STRAY * norms(plain)

    def between(self, whitened: Matrix) -> Floats:
        """The covariance matrix of the columns' combinations, at σ = 1."""
        right = whitened if self.meat is None else precise.product(self.meat, whitened)
        matrix = rounded(precise.product(whitened.T, right))
        return np.asarray(np.tril(matrix) + np.tril(matrix, -1).T)

    def variances(self, whitened: Matrix) -> Floats:
        """The diagonal of `between`."""
        right = whitened if self.meat is None else precise.product(self.meat, whitened)
        return rounded(precise.total(precise.multiply(whitened, right)))

    def spread(self, whitened: Matrix) -> Floats:
        """The standard error of each column's combination, at σ = 1."""
        if self.meat is None:
            return norms(rounded(whitened))
        unit, lengths = normalized(whitened)
        variances, noise = self.variances(unit), self.noise_of(unit)
        variances = np.where(np.abs(variances) <= noise, 0.0, variances)
        # Only several clusters, if they are not clipped, can give a negative variance.
        variances[(variances < 0) | self.is_undefined(unit)] = np.nan
        return np.sqrt(variances) * lengths


def normalized(columns: Matrix) -> tuple[Matrix, Floats]:
    """The columns over powers of two near their lengths, so that no square overflows; and those."""
    lengths = np.ldexp(1.0, np.frexp(np.abs(rounded(columns)).max(axis=0, initial=0.0))[1])
    return precise.scaled(columns, 1 / lengths), lengths


CLASSICAL = Covariance()
