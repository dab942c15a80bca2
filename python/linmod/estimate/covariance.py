"""A covariance, in the coordinates where the classical one is the identity.

With K the fit's inverse root, it is σ² K' B K, and B is the sandwich's *meat*. These *whitened*
coordinates have no units and no collinearity. There, a combination L of the coefficients is K L'.
With a wide factor B is folded, and K can be too.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar, cast

import numpy as np

from linmod import _core
from linmod.caching import cached_property
from linmod.data import Floats, Indices, Mask

from . import precise
from .arithmetic import norms
from .folding import Folded
from .precise import Reals, rounded
from .products import Sandwich

# A combination is in an undefined direction if that has more than this share of its length. Less
# is the rounding of the direction itself.
_STRAY = 1e-7

# Whitened combinations, a column each.
Columns = TypeVar("Columns", bound=Reals | Folded)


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
    noise: Floats | float = 0.0
    df: float | None = None  # None for the residuals' own
    undefined: Floats | None = None  # unit rows: directions in which the variance is unknown
    notes: tuple[str, ...] = ()
    clusters: tuple[tuple[str, int], ...] = ()  # each variable, and how many clusters it has
    rule: Rule = Rule()  # noqa: RUF009, since it is a tuple
    # The estimator's own tests under this covariance: each statistic, with its degrees of freedom.
    tests: tuple[tuple[float, int, float], ...] = ()
    sandwich: Sandwich | None = None  # what the meat is made from, if it is folded

    @property
    def is_classical(self) -> bool:
        return self.meat is None

    @property
    def is_precise(self) -> bool:
        """Whether the meat is in double-double, as whitened combinations then should be."""
        return self.meat is not None and precise.is_precise(self.meat)

    def times(self, factor: float) -> "Covariance":
        assert self.meat is not None
        meat, own = precise.multiply(self.meat, factor), self.sandwich
        own = own and own._replace(products=own.products.times(factor))
        return replace(self, meat=meat, noise=self.noise * factor, sandwich=own)

    @cached_property
    def _diagonal(self) -> tuple[Indices, Indices]:
        assert self.meat is not None
        columns = np.arange(self.meat.shape[1])
        return self.sandwich.whitening.rows.diagonal() if self.sandwich else columns, columns

    @property
    def diagonal(self) -> Floats:
        """The variance along each coordinate."""
        assert self.meat is not None
        return rounded(self.meat)[self._diagonal]

    def _folded(self, meat: Reals) -> Folded:
        assert self.sandwich is not None
        return Folded(meat, self.sandwich.whitening.rows, self.sandwich.whitening.rows)

    @cached_property
    def root(self) -> Reals | None:
        """M, with M'M = B to within the noise, for any row of the data."""
        return None if self.meat is None else self._root_with(1.0)

    def _root_with(self, multiple: float) -> Reals:
        assert self.meat is not None
        meat = self.meat.copy()
        meat[self._diagonal] = precise.add(meat[self._diagonal], multiple * self.noise)
        return self._folded(meat).root() if self.sandwich else _core.cholesky(meat)

    def count_unless_positive(self, multiple: float) -> int:
        """In how many directions the meat, plus a multiple of its noise, is not positive."""
        return int((rounded(self._root_with(multiple))[self._diagonal] == 0).sum())

    def noise_of(self, whitened: Reals | Folded) -> Floats:
        """The rounding error of each column's variance."""
        if isinstance(whitened, Folded):
            squares = whitened._replace(matrix=rounded(whitened.matrix) ** 2)
            return squares.after(np.atleast_2d(self.noise)).ravel()
        return np.asarray((rounded(whitened).T ** 2 * self.noise).sum(axis=1))

    def is_undefined(self, whitened: Reals | Folded) -> Mask:
        plain = rounded(_entries(whitened))
        if self.undefined is None:
            return np.zeros(plain.shape[1], dtype=bool)
        if isinstance(whitened, Folded):
            return norms(whitened._replace(matrix=plain).after(self.undefined)) > _STRAY * norms(
                plain
            )
        return norms(precise.product(self.undefined, plain)) > _STRAY * norms(plain)

    def applied(self, whitened: Reals) -> Reals:
        """The meat times some columns."""
        if self.sandwich:
            return self.sandwich.after(whitened.T).T
        return whitened if self.meat is None else precise.product(self.meat, whitened)

    def between(self, whitened: Reals) -> Floats:
        """The covariance matrix of the columns' combinations, at σ = 1."""
        matrix = rounded(precise.product(whitened.T, self.applied(whitened)))
        return np.asarray(matrix / 2 + matrix.T / 2)

    def variances(self, whitened: Reals | Folded) -> Floats:
        """The diagonal of `between`."""
        if isinstance(whitened, Folded):
            assert self.meat is not None
            return rounded(self._folded(self.meat).variances(whitened))
        return rounded(precise.total(precise.multiply(whitened, self.applied(whitened))))

    def spread(self, whitened: Reals | Folded) -> Floats:
        """The standard error of each column's combination, at σ = 1."""
        if self.meat is None:
            return norms(rounded(_entries(whitened)))
        unit, lengths = normalized(whitened)
        variances, noise = self.variances(unit), self.noise_of(unit)
        variances = np.where(np.abs(variances) <= noise, 0.0, variances)
        # Only several clusters, if they are not clipped, can give a negative variance.
        variances[(variances < 0) | self.is_undefined(unit)] = np.nan
        return np.sqrt(variances) * lengths


def _entries(columns: Reals | Folded) -> Reals:
    return columns.matrix if isinstance(columns, Folded) else columns


def normalized(columns: Columns) -> tuple[Columns, Floats]:
    """The columns over powers of two near their lengths, so that no square overflows; and those."""
    entries = _entries(columns)
    lengths = np.ldexp(1.0, np.frexp(np.abs(rounded(entries)).max(axis=0, initial=0.0))[1])
    unit = precise.scaled(entries, 1 / lengths)
    own = columns._replace(matrix=unit) if isinstance(columns, Folded) else unit
    return cast(Columns, own), lengths


CLASSICAL = Covariance()
