"""The user's X, y and weights, as arrays that the descent can read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from linmod.data import Floats, Frame, MappingFrame, Numbers, as_column, as_frame, library_of
from linmod.errors import DataError, choose
from linmod.estimate.arrays import as_matrix, checked_names, is_named


def read_matrix(x: Any, names: Sequence[str] | None = None) -> Any:
    """A NumPy array or a CSR matrix. Of a frame, it has the named columns."""
    if _is_sparse_frame(x):
        x = _sparse_columns(x, names)
    if sparse.issparse(x):
        if x.dtype.kind == "c":
            raise DataError("X holds complex numbers, but a model needs real ones.")
        return (x if x.ndim == 2 else x.reshape(-1, 1)).tocsr().astype(np.float64, copy=False)
    if is_named(x):
        frame = as_frame(x)
        columns = [read_vector(frame, name, name) for name in names or frame.names]
        return np.array(columns).reshape(len(columns), frame.count_rows()).T
    matrix = as_matrix(x)
    if type(matrix) is np.ndarray and np.can_cast(matrix.dtype, np.float64):
        return matrix
    return _floats(as_column(matrix.ravel(), "X"), "X").reshape(matrix.shape)


def _is_sparse_frame(x: Any) -> bool:
    if library_of(x) != "pandas" or x.ndim != 2 or not x.shape[1]:
        return False
    return all(getattr(dtype, "fill_value", None) == 0 for dtype in x.dtypes)


def _sparse_columns(x: Any, names: Sequence[str] | None) -> Any:
    if names is None:
        return x.sparse.to_coo()
    positions = as_frame(x).positions
    if absent := [name for name in names if name not in positions]:
        raise DataError(f"The data have no column {absent[0]!r}.")
    return x.sparse.to_coo().tocsc()[:, [positions[name] for name in names]]


def read_vector(frame: Frame, values: Any, name: str) -> Floats:
    return _floats(frame.vector(values, name), name)


def _floats(column: Any, name: str) -> Floats:
    if not isinstance(column, Numbers) or column.kind not in ("number", "logical"):
        raise DataError(f"{name} must hold numbers for the gradient solver. Convert it first.")
    return column.floats()


def frame_of(x: Any, y: Any, rows: int) -> Frame:
    """What pairs vectors with the rows of X: by their pandas index, if they have one."""
    if is_named(x):
        return as_frame(x)
    frame = MappingFrame({"X": x, "y": y})
    frame.length = rows
    return frame


def column_names(x: Any, width: int, names: Sequence[str] | None) -> list[str]:
    if names is None:
        return as_frame(x).names if is_named(x) else [f"x{j}" for j in range(1, width + 1)]
    return checked_names(names, width)


def complete_rows(x: Any, y: Floats, weights: Floats | None, missing: str) -> NDArray[np.bool_]:
    """A mask of the rows without NaN. Infinities and negative weights are refused."""
    choose("missing", missing, ("drop", "raise"))
    complete = np.ones(len(y), bool)
    for name, values in (("X", x), ("y", y), ("The weight", weights)):
        if values is not None:
            complete[rows_with_nan(values, name)] = False
    if weights is not None and (negative := np.flatnonzero(weights < 0)).size:
        raise DataError(
            f"The weights must not be negative, but row {negative[0]} (counting from 0) "
            f"has {weights[negative[0]]:g}."
        )
    if not complete.any():
        raise DataError("There are no complete rows to fit.")
    if missing == "raise" and (count := np.count_nonzero(~complete)):
        raise DataError(
            f"{count:,} {'row has' if count == 1 else 'rows have'} missing values. "
            'Fill them in, or pass missing="drop".'
        )
    if weights is not None and not weights[complete].any():
        raise DataError("Every complete row has a weight of zero, so there is nothing to fit.")
    return complete


def rows_with_nan(values: Any, name: str) -> NDArray[np.intp]:
    """The row of each NaN in a vector or a matrix. An infinity is refused."""
    is_sparse = sparse.issparse(values)
    stored = values.data if is_sparse else values
    with np.errstate(all="ignore"):
        if np.isfinite(stored.sum()):
            return np.empty(0, np.intp)
    places = np.nonzero(~np.isfinite(stored))
    rows: Any = np.searchsorted(values.indptr, places[0], "right") - 1 if is_sparse else places[0]
    if (infinite := rows[np.isinf(stored[places])]).size:
        raise DataError(
            f"{name} is infinite at row {infinite[0]} (counting from 0). "
            "Correct the value, or make it missing to drop the row."
        )
    return np.asarray(rows)
