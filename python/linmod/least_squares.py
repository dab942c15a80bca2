"""`numpy.linalg.lstsq`, through the core's pass where that is quicker."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import DataError
from .reduced import Reduced, is_worth_a_pass

_EPSILON = float(np.finfo(np.float64).eps)

Solution = tuple[NDArray[Any], NDArray[Any], np.int32, NDArray[Any]]


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> Solution:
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
    solution = _solve_tall(np.asarray(a), np.asarray(b), rcond)
    return solution or np.linalg.lstsq(a, b, rcond)  # type: ignore[arg-type]


def _solve_tall(a: NDArray[Any], b: NDArray[Any], rcond: float | None) -> Solution | None:
    """The solution of a real, finite, tall problem of full rank, and None for any other."""
    if a.ndim != 2 or b.ndim not in (1, 2):
        return None
    sides = b[:, None] if b.ndim == 1 else b
    if not is_worth_a_pass(*a.shape, sides.shape[1]):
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
    x, residuals = reduced.coefficients, reduced.ss_resid
    if a.dtype.char == b.dtype.char == "f":
        x, residuals, singular = (part.astype(np.float32) for part in (x, residuals, singular))
    x = x[:, 0] if b.ndim == 1 else np.ascontiguousarray(x)
    return x, residuals, np.int32(reduced.rank), singular


def _cutoff(rcond: float | None, rows: int) -> float:
    if rcond is None:
        return _EPSILON * rows
    return rcond if 0 < rcond < 1 else _EPSILON / 2  # as LAPACK reads it
