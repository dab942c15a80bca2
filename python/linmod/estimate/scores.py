"""Scores, a row for each cluster, period or observation, and the meat that their products make.

An observation's *score* is its columns times its weight and its residual over σ. Scores are kept
in the core's full columns, where a factor has a column for every level and they are mostly zero.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats, Indices, Mask

from . import precise
from .covariance import Covariance
from .folding import Folded
from .precise import Reals, rounded
from .products import Held, Products, Sandwich

# The error of a sum of products, against the norms of its two columns.
ROUNDING = {False: 1e-15, True: 1e-30}
# The promised digits, as the largest relative error.
TOLERANCE = 10.0**-_core.PROMISED_DIGITS
_NO_TIMES = np.empty(0, np.int64)


class Precision(NamedTuple):
    """How a meat is summed."""

    is_precise: bool = False
    # For a meat with a turn: what takes the full columns to its coordinates, which the scores'
    # products are then summed with on their left; and what takes the whitened columns there.
    left: Reals | None = None
    rewhitening: Reals | None = None
    earlier_noise: Floats | float = 0.0  # of the meat that gave the turn

    def noise(self, sizes: Floats, score_error: float) -> Floats:
        """The errors of variances that are sums of this size, from scores with this error.

        The scores' error is of first order in a standard error, not in a variance. It counts as
        the noise that would reach the tolerance at the same variance.
        """
        floor = score_error**2 / TOLERANCE
        if self.rewhitening is None:
            return np.asarray(ROUNDING[self.is_precise] * sizes + floor)
        # Rounding grows with the root of what the turn cancels.
        stretches = np.square(rounded(self.rewhitening))
        rounding = np.sqrt(ROUNDING[True] * (stretches * self.earlier_noise).sum(axis=1))
        return np.asarray(rounding * (1 + sizes) + floor * stretches.sum(axis=1))


class Scores(NamedTuple):
    """A matrix whose first columns are dense, and whose others are sparse."""

    dense: Reals
    places: Indices  # of the sparse entries, as row * columns + column, in ascending order
    sparse: Reals
    columns: int

    @classmethod
    def of(cls, dense: Reals, places: Indices, sparse: Reals, columns: int) -> "Scores":
        """From entries in any order, which add where their places repeat."""
        if (places[1:] <= places[:-1]).any():
            places, which = np.unique(places, return_inverse=True)
            sparse = _core.sum_by(sparse[:, None], which, len(places))[:, 0]
        return cls(dense, places, sparse, columns)

    @classmethod
    def stacked(cls, parts: Sequence["Scores"]) -> "Scores":
        if len(parts) == 1:
            return parts[0]
        width, columns = min(part.dense.shape[1] for part in parts), parts[0].columns
        places, sparse, start = [], [], 0
        for part in parts:
            rows, others = np.nonzero(rounded(part.dense[:, width:]))
            places += [start + part.places, start + rows * columns + others + width]
            sparse += [part.sparse, part.dense[rows, others + width]]
            start += part.count * columns
        dense = np.concatenate([part.dense[:, :width] for part in parts])
        return cls.of(dense, np.concatenate(places), np.concatenate(sparse), columns)

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.dense)

    def regrouped(self, codes: Indices, count: int) -> "Scores":
        """The rows that share a code, added up. Those whose code is negative are left out."""
        rows, columns = np.divmod(self.places, self.columns)
        places = codes[rows] * self.columns + columns
        dense, kept = _core.sum_by(self.dense, codes, count), places >= 0
        return Scores.of(dense, places[kept], self.sparse[kept], self.columns)

    def between(self, start: int, end: int) -> "Scores":
        """Some consecutive rows."""
        entries = slice(*np.searchsorted(self.places, [start * self.columns, end * self.columns]))
        places = self.places[entries] - start * self.columns
        return Scores(self.dense[start:end], places, self.sparse[entries], self.columns)

    def where(self, kept: Mask) -> "Scores":
        if kept.all():
            return self
        return self.regrouped(np.where(kept, np.cumsum(kept) - 1, -1), int(kept.sum()))

    def products(self, precision: Precision, times: Indices = _NO_TIMES, lags: int = 0) -> Products:
        """The cross-products, with those of rows up to `lags` apart under Bartlett's weights."""
        held, left = Held(self, times, lags), precision.left
        return Products(held=(held,)) if left is None else Products(held.products(left))

    def whitened(self, whitening: Folded) -> Floats:
        """These scores in whitened coordinates, as one dense matrix."""
        whole = self.dense
        if self.dense.shape[1] < self.columns:
            whole = _core.sum_by(self.sparse[:, None], self.places, self.count * self.columns)
            whole = whole.reshape(self.count, self.columns)
            whole[:, : self.dense.shape[1]] = self.dense
        return rounded(whitening.transposed_after(whole))


class Draft(NamedTuple):
    """A covariance that is not yet known to have the promised digits."""

    covariance: Covariance
    # Directions, but for the aliased, that may be zero by construction. None if any digits will do.
    nullity: int | None
    needs_precision: bool = False  # whatever its noise says

    def stating(self, **members: object) -> "Draft":
        return self._replace(covariance=replace(self.covariance, **members))  # type: ignore[arg-type]


def sandwich(
    solution: _core.Solution,
    products: Products,
    precision: Precision,
    count: int,
    sizes: Floats | None = None,
    roughness: float = 1.0,
) -> Draft:
    """From the products of `count` scores, which round `roughness` times as much as plain sums.

    `sizes` stands in for a diagonal that has cancelled.
    """
    rounding, own = ROUNDING[precision.is_precise], None
    score_error = solution.residual_error + rounding
    if precision.left is not None:
        meat = precise.product(products.whole(), precision.left.T)
        noise = precision.noise(np.abs(rounded(meat).diagonal()), score_error)
        return Draft(Covariance(meat=meat, noise=noise), len(meat))
    if solution.has_blocks:
        own = Sandwich.of(solution, products)
        (meat, sizes), squares = own.folded(), rounded(own.whitening.matrix) ** 2
        # Held scores give their sizes without their lags.
        totals = own.whitening._replace(matrix=squares).transposed_after(sizes[None])[0]
        totals = np.maximum(totals, Covariance(meat=meat, sandwich=own).diagonal)
        # A quiet level's own sums are exact, but whitening a row mixes in some of the loudest.
        score_error += 10 * rounding * np.sqrt(totals.max(initial=0.0))
    else:
        whole, onto = products.whole(), _core.whitening(solution, "scored", precision.is_precise)
        meat, squares = precise.product(onto, precise.product(whole, onto.T)), rounded(onto) ** 2
        sizes = np.abs(rounded(whole).diagonal()) if sizes is None else sizes
        totals = (squares * sizes).sum(axis=1)
    # The scores of a level are zero if it has one row, or lies within one cluster.
    reaches = squares.sum(axis=0)
    in_columns = (sizes * reaches)[reaches > 0]
    empty = np.count_nonzero(in_columns < (10 * score_error) ** 2)
    # The scores add up to zero. Few of them can leave a folded meat's blocks short in any way.
    nullity = int(max(empty, np.count_nonzero(squares.any(axis=1)) - count + 1))
    nullity = len(totals) if own and count <= 2 * len(totals) else nullity
    score_error += 0 if precision.is_precise else solution.whitening_error
    quiet = (10 * score_error**2 + (0 if own else rounding)) / TOLERANCE
    if np.count_nonzero(in_columns < quiet) > empty:
        nullity = 0  # a quiet level could hide among the zeros
    noise = precision.noise(roughness * totals, score_error)
    return Draft(Covariance(meat=meat, noise=noise, sandwich=own), nullity)
