"""scikit-learn's choice among the solutions: the shortest, or the best that is not negative."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils.parallel import Parallel, delayed

from linmod import _core
from linmod.data import Array, Floats
from linmod.estimate.arithmetic import norms
from linmod.reduced import Reduced

# A column whose squared part in the lost directions is under this has none but rounding.
_UNTIED = 1e-13
# No column that the core keeps gives a singular value under this share of the largest.
_LEAST_SHARE = 1e-11

T = TypeVar("T")


class SolvedTargets(NamedTuple):
    """Slopes have a column for each target. Without an intercept, `intercepts` are zeros."""

    slopes: Floats
    intercepts: Floats
    rank: int | None = None
    singular: Floats | None = None
    first: _core.Solution | None = None  # the core's fit of the first target, on every column


class Settings(NamedTuple):
    intercept: bool
    positive: bool
    tol: float  # zero leaves the rank to linmod
    n_jobs: int | None

    def each(self, solve: Callable[[Floats], T], y: Floats) -> list[T]:
        """Runs a function on each target."""
        if y.shape[1] == 1:
            return [solve(y[:, 0])]
        return list(Parallel(self.n_jobs, prefer="threads")(map(delayed(solve), y.T)))


def solve_tall(x: Array, y: Array, weights: Floats | None, options: Settings) -> SolvedTargets:
    """From one pass over the rows, which also refuses values that are not finite."""
    reduced = Reduced(x, y, options.intercept, weights)
    best = reduced.coefficients[reduced.intercept :]
    best = np.where(reduced.kept[:, None], best, 0.0)
    intercepts = reduced.coefficients[0] if options.intercept else np.zeros(y.shape[1])
    root, rank, singular = reduced.root(), None, None
    if options.positive:
        slopes = _not_negative(root, root @ best, options)
    else:
        singular = reduced.singular_values()
        rank = reduced.rank
        if options.tol:
            rank = _rank(np.linalg.svd(root / _units(root), compute_uv=False), root, options.tol)
        if rank == reduced.width:
            return SolvedTargets(best, intercepts, rank, singular, reduced.first)
        if rank == reduced.rank:
            slopes = _shared_out(reduced, best)
        else:
            slopes, rank = _truncated(root, root @ best, options.tol)
    if options.intercept:
        intercepts = intercepts + reduced.means @ (best - slopes)
    return SolvedTargets(
        slopes, intercepts, rank, singular, None if options.positive else reduced.first
    )


def solve_whole(x: Array, y: Array, weights: Floats | None, options: Settings) -> SolvedTargets:
    """From a centred copy of finite data, for problems that a pass would not make smaller."""
    rounding = np.finfo(np.float32 if x.dtype == np.float32 else np.float64).eps
    x, x_means = _centred(x, weights, options.intercept)
    y, y_means = _centred(y, weights, options.intercept)
    if options.positive:
        slopes = _not_negative(x, y, options)
        return SolvedTargets(slopes, y_means - x_means @ slopes)
    # What the rounding of the stored values could leave of an exact relation.
    total = len(x) if weights is None else weights.sum()
    sizes = np.hypot(1, x_means * np.sqrt(total) / _units(x))[x.any(axis=0)]
    noise = min(2 * float(rounding * sizes.max(initial=1)), 1e-6)
    slopes, rank = _truncated(x, y, options.tol or max(noise, _LEAST_SHARE))
    singular: Array = np.linalg.svd(x.T if len(x) < x.shape[1] else x, compute_uv=False)
    return SolvedTargets(slopes, y_means - x_means @ slopes, rank, singular)


def _centred(values: Array, weights: Floats | None, intercept: bool) -> tuple[Floats, Floats]:
    """The values less their means, times the roots of the weights; and those means."""
    values, means = values.astype(np.float64), np.zeros(values.shape[1])
    if intercept:
        # Taking a row away first leaves exact zeros, not noise to scale up, of a constant column.
        origin = values[0 if weights is None else weights.argmax()].copy()
        values -= origin
        offsets = np.average(values, axis=0, weights=weights)
        values -= offsets
        means = origin + offsets
    if weights is not None:
        values *= np.sqrt(weights)[:, None]
    return values, means


def _units(matrix: Floats) -> Floats:
    """What to divide each column by for a norm of one."""
    sizes = norms(matrix)
    return np.where(sizes > 0, sizes, 1.0)


def _rank(singular: Array, matrix: Floats, tol: float) -> int:
    cutoff = max(tol, float(np.finfo(np.float64).eps) * max(matrix.shape))
    return int(np.count_nonzero(singular > cutoff * singular.max(initial=0)))


def _truncated(x: Floats, y: Floats, tol: float) -> tuple[Floats, int]:
    """The shortest solution and the rank, without the directions that the scaled columns lack."""
    units = _units(x)
    right, singular, left = np.linalg.svd((x / units).T, full_matrices=False)
    rank = _rank(singular, x, tol)
    right = right[:, :rank]
    scaled = right @ (left[:rank] @ y / singular[:rank, None])
    varies = x.any(axis=0)
    slopes = scaled * (varies / units)[:, None]
    # Only columns with a part in a lost direction have a choice. Rounding in the other slopes,
    # which may be in far larger units, must not reach them.
    tied = varies & (np.square(right).sum(axis=1) < 1 - _UNTIED)
    if rank < x.shape[1] and tied.any():
        basis = right[tied]
        if settled := np.count_nonzero(varies & ~tied):
            basis = np.linalg.svd(basis, full_matrices=False)[0][:, : rank - settled]
        slopes[tied] = _shortest(basis.T * units[tied], basis.T @ scaled[tied])
    return slopes, rank


def _shared_out(reduced: Reduced, best: Floats) -> Floats:
    """The shortest solution, from the one that gives nothing to the aliased columns."""
    links = sparse.csr_array(reduced.relations != 0)
    groups = connected_components(links.T @ links, directed=False)[1]
    slopes = best.copy()
    # Each group of related columns goes alone, since the others may be in far larger units.
    for group in np.unique(groups[~reduced.kept]):
        members = groups == group
        equations = reduced.relations[np.ix_(members[reduced.kept], members)]
        slopes[members] = _shortest(equations, best[members & reduced.kept])
    return slopes


def _shortest(equations: Floats, values: Floats) -> Floats:
    """The shortest b with `equations @ b == values`, where the equations are independent."""
    shortest = np.zeros((equations.shape[1], values.shape[1]))
    if len(equations):
        # With the largest rows first and pivoting, QR keeps the digits of the small ones too.
        order = np.argsort(-np.abs(equations).max(axis=0))
        q, r, pivots = linalg.qr(equations.T[order], mode="economic", pivoting=True)
        shortest[order] = q @ linalg.solve_triangular(r, values[pivots], trans="T")
    return shortest


def _not_negative(x: Floats, y: Floats, options: Settings) -> Floats:
    if not len(x):
        return np.zeros((x.shape[1], y.shape[1]))
    units = _units(x)
    scaled = x / units
    slopes = options.each(lambda own: optimize.nnls(scaled, own, maxiter=30 * len(units))[0], y)
    return np.array(slopes, np.float64).T / units[:, None]
