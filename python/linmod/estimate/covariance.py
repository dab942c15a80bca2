"""A covariance, in the coordinates where the classical one is the identity.

With K the fit's inverse root, it is σ² K' B K, and B is the sandwich's *meat*. These *whitened*
coordinates have no units and no collinearity. There, a combination L of the coefficients is K L'.
With a wide factor B is folded, and K can be too. Where its variances differ too much even for
double-double, B is held as M' C M: a *turn* M, and a meat C that is near the identity.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from linmod import _core
from linmod.caching import cached_property
from linmod.data import Floats, Mask

from . import precise
from .arithmetic import norms
from .folding import Folded
from .precise import Reals, rounded
from .products import Sandwich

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
    meat: Reals | None = None  # None for the identity
    # For each coordinate, the rounding error of a variance along it.
    noise: Floats = field(default_factory=lambda: np.zeros(0))
    df: float | None = None  # None for the residuals' own
    undefined: Floats | None = None  # unit rows: directions in which the variance is unknown
    notes: tuple[str, ...] = ()
    clusters: tuple[tuple[str, int], ...] = ()  # each variable, and how many clusters it has
    rule: Rule = Rule()  # noqa: RUF009, since it is a tuple
    # The estimator's own tests under this covariance: each statistic, with its degrees of freedom.
    tests: tuple[tuple[float, int, float], ...] = ()
    sandwich: Sandwich | None = None  # what the meat is made from, if it is folded
    turn: Reals | None = None  # if there is one, the meat and its noise are in its coordinates

    @property
    def is_classical(self) -> bool:
        return self.meat is None

    @property
    def is_precise(self) -> bool:
        """Whether the meat is in double-double, as whitened combinations then should be."""
        return self.meat is not None and precise.is_precise(self.meat)

    def noting(self, note: str) -> "Covariance":
        return replace(self, notes=(*self.notes, note))

    def times(self, factor: float) -> "Covariance":
        assert self.meat is not None
        meat, own = precise.multiply(self.meat, factor), self.sandwich
        own = own and own._replace(products=own.products.times(factor))
        return replace(self, meat=meat, noise=self.noise * factor, sandwich=own)

    @property
    def diagonal(self) -> Floats:
        """The variance along each coordinate."""
        assert self.meat is not None
        columns = np.arange(self.meat.shape[1])
        rows = self.sandwich.whitening.rows.diagonal() if self.sandwich else columns
        return rounded(self.meat)[rows, columns]

    @cached_property
    def root(self) -> Reals | None:
        """R, with R'R = B for any row of the data. It is zero where B is only noise."""
        root = None if self.meat is None else self.factored(0.0)[0]
        return root if root is None or self.turn is None else precise.product(root, self.turn)

    def factored(self, shift: float) -> tuple[Reals, int]:
        """The root of the meat plus a multiple of its noise; and in how many directions it is 0."""
        assert self.meat is not None
        at = self.sandwich.whitening.rows if self.sandwich else None
        return _core.semidefinite_root(self.meat, self.noise, shift, at)

    def turned(self, whitened: Reals) -> Reals:
        """Some columns in the meat's own coordinates."""
        return whitened if self.turn is None else precise.product(self.turn, whitened)

    def noise_of(self, whitened: Reals) -> Floats:
        """The rounding error of each column's variance."""
        if self.meat is None:
            return np.zeros(whitened.shape[1])
        return np.asarray((rounded(self.turned(whitened)).T ** 2 * self.noise).sum(axis=1))

    def is_undefined(self, whitened: Reals | Folded) -> Mask:
        plain = rounded(whitened.matrix if isinstance(whitened, Folded) else whitened)
        if self.undefined is None:
            return np.zeros(plain.shape[1], dtype=bool)
        if isinstance(whitened, Folded):
            overlaps = whitened._replace(matrix=plain).after(self.undefined)
        else:
            overlaps = precise.product(self.undefined, plain)
        return norms(overlaps) > _STRAY * norms(plain)

    def applied(self, turned: Reals) -> Reals:
        """The meat times some columns."""
        if self.sandwich:
            return self.sandwich.after(turned.T).T
        return turned if self.meat is None else precise.product(self.meat, turned)

    def between(self, whitened: Reals) -> Floats:
        """The covariance matrix of the columns' combinations, at σ = 1."""
        turned = self.turned(whitened)
        matrix = rounded(precise.product(turned.T, self.applied(turned)))
        return np.asarray(matrix / 2 + matrix.T / 2)

    def spread(self, whitened: Reals | Folded) -> tuple[Floats, Floats | float]:
        """The standard error of each column's combination at σ = 1, and the root of its noise."""
        at = whitened.rows if isinstance(whitened, Folded) else None
        columns = whitened.matrix if isinstance(whitened, Folded) else self.turned(whitened)
        if self.meat is None:
            return norms(rounded(columns)), 0.0
        images = _core.folded_product(self.meat, columns, at) if at else self.applied(columns)
        errors, noise = _core.combination_errors(columns, images, self.noise, at)
        if self.undefined is not None:
            errors[self.is_undefined(whitened)] = np.nan
        return errors, noise


def normalized(columns: Reals) -> tuple[Reals, Floats]:
    """The columns over powers of two near their lengths, so that no square overflows; and those."""
    lengths = np.ldexp(1.0, np.frexp(np.abs(rounded(columns)).max(axis=0, initial=0.0))[1])
    return precise.scaled(columns, 1 / lengths), lengths


CLASSICAL = Covariance()
