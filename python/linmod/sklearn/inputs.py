"""scikit-learn's checks of X, y and the weights, without its copies."""

from numbers import Real

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from linmod.data import Array, Data, Floats, VectorLike
from linmod.errors import DataError
from linmod.estimate.matrices import Matrix


def read_arrays(
    estimator: BaseEstimator, x: Data, y: VectorLike, *, sparse_x: bool = True, targets: bool = True
) -> tuple[Matrix, Array]:
    """Checked arrays that the core can borrow. They may still hold values that are not finite."""
    is_plain = isinstance(x, np.ndarray) and isinstance(y, np.ndarray) and _are_plain(x, y)
    matrix, response = validate_data(
        estimator,
        x,
        y,
        skip_check_array=is_plain,
        accept_sparse=sparse_x and ["csr", "csc", "coo"],
        ensure_all_finite=False,
        y_numeric=True,
        multi_output=targets,
    )
    response = _borrowable(response.toarray() if sparse.issparse(response) else response)
    return matrix if sparse.issparse(matrix) else _borrowable(matrix), response


def refuse_non_finite(estimator: BaseEstimator, x: Matrix, y: Array) -> None:
    assert_all_finite(x, estimator_name=type(estimator).__name__, input_name="X")
    assert_all_finite(y, input_name="y")


def read_weights(weights: VectorLike, rows: int) -> Floats | None:
    if weights is None:
        return None
    if isinstance(weights, Real):
        weights = np.full(rows, weights)
    checked = _borrowable(
        check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    )
    if checked.ndim != 1:
        raise DataError("Sample weights must be 1D array or scalar.")
    if checked.shape != (rows,):
        raise DataError(f"sample_weight.shape == {checked.shape}, expected {(rows,)}!")
    if checked.min() < 0:
        raise DataError("Negative values in data passed to `sample_weight`.")
    if not checked.max():
        raise DataError("Sample weights must contain at least one non-zero number.")
    return checked


def result_type(x: Matrix) -> type[np.float32] | type[np.float64]:
    return np.float32 if x.dtype == np.float32 else np.float64


def _are_plain(x: Array, y: Array) -> bool:
    is_float64 = type(x) is type(y) is np.ndarray and x.dtype == y.dtype == np.float64
    is_aligned = x.flags.aligned and y.flags.aligned
    return bool(is_float64 and is_aligned and x.size and x.ndim == 2 and y.shape == x.shape[:1])


def _borrowable(values: Array) -> Array:
    is_known = values.dtype.kind in "biu" or values.dtype.char in "fd"
    is_native = values.dtype.isnative and values.flags.aligned
    return values if is_known and is_native else values.astype(np.float64)
