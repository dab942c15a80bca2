"""A covariance, in the coordinates where the classical one is the identity.

With K the fit's inverse root, it is σ² K' B K. These *whitened* coordinates have no units and no
collinearity, so ranks can be judged there with one fixed tolerance.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linmod.data import Floats, Mask

from .arithmetic import norms, triangle_of

# A variance this small beside the classical one is only rounding.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class Covariance:
    """A sandwich's meat, with the degrees of freedom of the tests that use it."""

    name: str = "classical"
    meat: Floats | None = None  # B; None for the identity
    df: float | None = None  # None for the residuals' own
    undefined: Floats | None = None  # unit rows: directions in which the variance is unknown
    notes: tuple[str, ...] = ()

    @property
    def is_classical(self) -> bool:
        return self.meat is None

    @cached_property
    def root(self) -> Floats | None:
        """M, with M'M = B."""
        if self.meat is None:
            return None
        values, vectors = np.linalg.eigh(self.meat)
        values[values < 1e-15 * values.max(initial=0.0)] = 0
        return np.ascontiguousarray((vectors * np.sqrt(values)).T)

    def root_times(self, whitened: Floats) -> Floats:
        return whitened if self.root is None else self.root @ whitened

    def is_undefined(self, whitened: Floats) -> Mask:
        if self.undefined is None:
            return np.zeros(whitened.shape[1], dtype=bool)
        return norms(self.undefined @ whitened) > 1e-7 * norms(whitened)

    def spread(self, whitened: Floats) -> Floats:
        """The standard error of each column's combination, at σ = 1."""
        spread = norms(self.root_times(whitened))
        if self.is_classical:
            return spread
        spread[spread < math.sqrt(_NEGLIGIBLE) * 1e-3 * norms(whitened)] = 0
        return np.where(self.is_undefined(whitened), np.nan, spread)

    def chi_squared(self, whitened: Floats, departures: Floats) -> float:
        """Wald's statistic of independent hypotheses; NaN if their covariance is singular."""
        lengths = norms(whitened)
        if self.meat is None:
            effects = np.linalg.solve(triangle_of(whitened / lengths).T, departures / lengths)
            return float(effects @ effects)
        basis, triangle = np.linalg.qr(whitened / lengths)
        effects = np.linalg.solve(triangle.T, departures / lengths)
        values, vectors = np.linalg.eigh(basis.T @ self.meat @ basis)
        if values[0] <= _NEGLIGIBLE * max(values[-1], 1e-6) or self.is_undefined(basis).any():
            return math.nan
        return float(np.sum((vectors.T @ effects) ** 2 / values))


CLASSICAL = Covariance()
