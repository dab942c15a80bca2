"""`numpy.linalg.lstsq`, through the core's pass where that is quicker."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .data import Array
from .errors import DataError
from .reduced import Reduced, is_worth_a_pass

_EPSILON = float(np.finfo(np.float64).eps)
# Past this many columns, the singular values cost more than the pass saves on a few rows for each.
_NARROW = 24
_ROWS_PER_COLUMN = 8
# With so few values NumPy is quicker. Within the two limits below, it keeps twelve digits.
_FEW_VALUES = 1000
_WELL_CONDITIONED = 100
_LEAST_RESIDUAL = 1e-4  # as a share of the most that a x could be

LstsqResult = tuple[Array, Array, np.int32, Array]


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> LstsqResult:
    """The x that minimises ‖a x - b‖, with the conventions of `numpy.linalg.lstsq`.

    Args:
        a: A matrix, of M rows and N columns.
        b: A vector of M values, or a matrix with a column for each right-hand side.
        rcond: Singular values up to this share of the largest count as zero. By default,
            the machine's precision times max(M, N).

    Returns:
        The solution, which is the shortest if there are several; each right-hand side's residual
        sum of squares, or an empty array if M <= N or the rank is under N; the rank of `a`; and
        its singular values.
    """
    matrix, sides = np.asarray(a), np.asarray(b)
    if matrix.size > _FEW_VALUES:
        return _solve_tall(matrix, sides, rcond) or np.linalg.lstsq(a, b, rcond)  # type: ignore[arg-type]
    quick: LstsqResult = np.linalg.lstsq(a, b, rcond)  # type: ignore[arg-type]
    return quick if _is_accurate(quick) else _solve_tall(matrix, sides, rcond) or quick


def _is_accurate(solution: LstsqResult) -> bool:
    """Whether NumPy's solution is as good as the pass would give."""
    x, squares, _, singular = solution
    if not (len(squares) and len(singular)):
        return True  # it is not tall and of full rank
    largest, smallest = singular.item(0), singular.item(-1)
    floor = _LEAST_RESIDUAL * largest * math.sqrt(np.vdot(x, x).real)
    return bool(largest <= _WELL_CONDITIONED * smallest and min(squares.tolist()) > floor * floor)


def _solve_tall(a: Array, b: Array, rcond: float | None) -> LstsqResult | None:
    """The solution of a real, finite, tall problem of full rank, and None for any other."""
    if a.ndim != 2 or b.ndim not in (1, 2):
        return None
    sides = b[:, None] if b.ndim == 1 else b
    is_squat = a.shape[1] > _NARROW and len(a) < _ROWS_PER_COLUMN * a.shape[1]
    if is_squat or not is_worth_a_pass(a.shape, sides.shape[1]):
        return None
    try:
        reduced = Reduced(a, sides, intercept=False)
    except (DataError, TypeError):  # NumPy has its own answer to each of these
        return None
    if reduced.rank < a.shape[1]:
        return None
    singular = reduced.singular_values()
    if not singular[-1] > _cutoff(rcond, len(a)) * singular[0]:
        return None
    dtype = np.float32 if a.dtype.char == b.dtype.char == "f" else np.float64
    x = (reduced.coefficients[:, 0] if b.ndim == 1 else reduced.coefficients).astype(dtype, "C")
    return x, reduced.ss_resid.astype(dtype), np.int32(reduced.rank), singular.astype(dtype)


def _cutoff(rcond: float | None, rows: int) -> float:
    if rcond is None:
        return _EPSILON * rows
    return rcond if 0 < rcond < 1 else _EPSILON / 2  # as LAPACK reads it
