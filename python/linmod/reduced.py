"""A tall least-squares problem, reduced by the core's pass to matrices of p by p."""

from functools import lru_cache

import numpy as np

from linmod.caching import cached_property

from . import _core
from .data import Array, Floats, Mask
from .errors import DataError

# The moments have room for every pair of responses, so many responses go in batches.
_RESPONSES_PER_PASS = 128
# Up to this condition number, the inverse root gives even the largest singular value in full.
_WELL_CONDITIONED = 16


def is_worth_a_pass(shape: tuple[int, ...], responses: int) -> bool:
    """Whether the core beats an SVD. It factors the small matrix anew for each response."""
    rows, columns = shape
    is_tall = 0 < columns < min(rows, _core.MAX_COEFFICIENTS)
    return is_tall and responses > 0 and (responses - 1) * columns <= rows


def fit_columns(
    x: Array, y: Array, intercept: bool, weights: Floats | None = None
) -> _core.Solution:
    """The core's fit of a vector on the columns of a matrix."""
    layout = plain_layout(x.shape[1], 1, intercept, weights is not None)
    return layout.fit([x, y] if weights is None else [x, y, weights])


@lru_cache(maxsize=32)
def plain_layout(columns: int, responses: int, intercept: bool, is_weighted: bool) -> _core.Layout:
    """For inputs in that order, with a term for each column."""
    end = columns + responses
    terms = [[("numeric", column, 1)] for column in range(columns)]
    nodes, weight = [None] * (end + is_weighted), end if is_weighted else None
    return _core.Layout(nodes, range(columns, end), terms, intercept=intercept, weight=weight)


class Reduced:
    """The fit of each column of `y` on `x`. With an intercept, X below is the centred `x`.

    Raises `DataError` for values that are not finite.
    """

    def __init__(self, x: Array, y: Array, intercept: bool, weights: Floats | None = None) -> None:
        self.intercept, self.width = int(intercept), x.shape[1]
        self.first = fit_columns(x, y[:, 0], intercept, weights)
        statistics = self.first.statistics()
        coefficients, squares = [self.first.coefficients()], [statistics.ss_resid]
        is_complete = not self.first.moments.dropped
        for start in range(1, y.shape[1], _RESPONSES_PER_PASS):
            batch = y[:, start : start + _RESPONSES_PER_PASS]
            layout = plain_layout(self.width, batch.shape[1], intercept, weights is not None)
            fits = layout.fit_each([x, batch] if weights is None else [x, batch, weights])
            coefficients.extend(fits.coef.reshape(batch.shape[1], -1))
            squares.extend(fits.statistics["ss_resid"])
            is_complete &= fits.statistics["n"][0] == statistics.n
        if not is_complete:
            raise DataError("The data hold NaN.")
        self.rank = statistics.rank - self.intercept
        self.coefficients: Floats = np.array(coefficients).T  # NaN where aliased
        self.ss_resid: Floats = np.array(squares)

    @cached_property
    def kept(self) -> Mask:
        """A mask of the columns that are not aliased."""
        return ~np.isnan(self.coefficients[self.intercept :, 0])

    @cached_property
    def relations(self) -> Floats:
        """C, with X = X[:, kept] C."""
        multiples = np.eye(self.width + self.intercept)
        for relation in self.first.relations():
            for other, multiple in relation.multiples:
                multiples[other, relation.column] = multiple
        result: Floats = multiples[self.intercept :, self.intercept :][self.kept]
        return result

    def _inverse_root(self) -> Floats:
        """K, with (X'X)⁻¹ = K'K for the kept columns."""
        root = self.first.inverse_root()[self.intercept :, self.intercept :]
        return root if self.rank == self.width else root[np.ix_(self.kept, self.kept)]

    def root(self) -> Floats:
        """R, with X'X = R'R. Less a constant, coefficients b cost ‖R (b - best)‖²."""
        # An upper triangle needs no pivoting, so the columns' units do not matter to its inverse.
        root = np.asarray(np.linalg.inv(self._inverse_root().T), np.float64)
        return root if self.rank == self.width else root @ self.relations

    @cached_property
    def _gram(self) -> _core.Gram:
        return _core.Gram.of_each([self.first.moments])[0]

    @property
    def means(self) -> Floats:
        """The weighted mean of each column."""
        return self._gram.means()[:-1]

    def singular_values(self) -> Floats:
        """Those of X, largest first, with a zero for each aliased column.

        Rounding K spoils the large ones and rounding X'X the small ones, so each comes from the
        matrix that gives it the smaller error.
        """
        values = np.zeros(self.width)
        if not self.rank:
            return values
        inverse = self._inverse_root()
        if self.rank < self.width:
            inverse = inverse @ np.linalg.qr(self.relations.T)[0][self.kept]
        with np.errstate(all="ignore"):
            small = 1 / np.linalg.svd(inverse, compute_uv=False)[::-1]
            if small[0] / small[-1] > _WELL_CONDITIONED:
                root, condition = self._root_of_sums()
                large = np.linalg.svd(root, compute_uv=False)[: self.rank]
                spread = large[0] / large
                relative_error = np.minimum(spread**2, np.maximum(condition, spread))
                small = np.sort(np.where(small / small[-1] < relative_error, small, large))[::-1]
        values[: self.rank] = small
        return values

    def _root_of_sums(self) -> tuple[Floats, float]:
        """A root of the rounded X'X, and the condition number of the correlations behind it."""
        variances, directions = np.linalg.eigh(self._gram.correlations()[:-1, :-1])
        variances = np.maximum(variances, 0)
        root = np.sqrt(variances)[:, None] * directions.T * self._gram.standard_deviations()[:-1]
        if not self.intercept:
            root = np.vstack([self.means, root])
        return np.sqrt(self._gram.total_weight) * root, variances[-1] / variances[-self.rank]
