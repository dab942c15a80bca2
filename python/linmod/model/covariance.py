"""Robust covariances, in the coordinates where the classical one is the identity.

With K the fit's inverse root, each is σ² K' B K. These coordinates have no units and no
collinearity, so ranks can be judged there with one fixed tolerance.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linmod.data import Floats

# A variance this small beside the classical one is only rounding.
_NEGLIGIBLE = 1e-12


def norms(columns: Floats) -> Floats:
    """Each column's length, even where its square would overflow."""
    largest = np.abs(columns).max(axis=0, initial=0.0)
    unit = np.where(largest > 0, largest, 1.0)
    lengths: Floats = np.linalg.norm(columns / unit, axis=0) * unit
    return lengths


def triangle_of(columns: Floats) -> Floats:
    """R of the columns' QR factorisation."""
    return np.asarray(np.linalg.qr(columns, mode="r"))


class Covariance:
    """A sandwich's filling, with the degrees of freedom of the tests that use it."""

    def __init__(
        self,
        name: str,
        meat: Floats,
        df: float,
        undefined: Floats | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.meat = meat  # B
        self.df = df
        # Unit rows: directions in which the variance is unknown.
        self.undefined = np.empty((0, len(meat))) if undefined is None else undefined
        self.notes = notes

    @cached_property
    def mix(self) -> Floats:
        """M, with M'M = B."""
        values, vectors = np.linalg.eigh(self.meat)
        values[values < 1e-15 * values.max(initial=0.0)] = 0
        return np.ascontiguousarray((vectors * np.sqrt(values)).T)

    def is_undefined(self, whitened: Floats) -> NDArray[np.bool_]:
        result: NDArray[np.bool_] = norms(self.undefined @ whitened) > 1e-7 * norms(whitened)
        return result

    def spread(self, whitened: Floats) -> Floats:
        """The standard error of each column's combination, at σ = 1."""
        spread = norms(self.mix @ whitened)
        spread[spread < math.sqrt(_NEGLIGIBLE) * 1e-3 * norms(whitened)] = 0
        return np.where(self.is_undefined(whitened), np.nan, spread)


def wald(whitened: Floats, departures: Floats, covariance: Covariance | None) -> float:
    """The chi-squared statistic of independent hypotheses; NaN if their covariance is singular."""
    lengths = norms(whitened)
    if covariance is None:
        effects = np.linalg.solve(triangle_of(whitened / lengths).T, departures / lengths)
        return float(effects @ effects)
    basis, triangle = np.linalg.qr(whitened / lengths)
    effects = np.linalg.solve(triangle.T, departures / lengths)
    values, vectors = np.linalg.eigh(basis.T @ covariance.meat @ basis)
    if values[0] <= _NEGLIGIBLE * max(values[-1], 1e-6) or covariance.is_undefined(basis).any():
        return math.nan
    return float(np.sum((vectors.T @ effects) ** 2 / values))
