"""A sparse or very wide X, with y and the weights, for the solvers that need no design."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from linmod.data import (
    Column,
    Data,
    Floats,
    Frame,
    Indices,
    MappingFrame,
    Mask,
    Numbers,
    VectorLike,
    as_column,
    as_frame,
    library_of,
)
from linmod.data.frames import no_such_column
from linmod.errors import DataError, choose, infinite_at

from .arrays import as_matrix, checked_names, is_named

DenseOrSparse: TypeAlias = Any
"""A NumPy array or a SciPy sparse matrix, which share no type."""


class MatrixRows(NamedTuple):
    """The complete rows. They are copied only if there are others."""

    x: DenseOrSparse
    y: Floats
    weights: Floats | None
    names: list[str]  # of the coefficients
    is_complete: Mask  # for each input row
    frame: Frame  # pairs other vectors with the input rows

    @property
    def n(self) -> int:
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))


def read_regression(
    x: Data,
    y: VectorLike,
    intercept: bool,
    weights: VectorLike,
    names: Sequence[str] | None,
    missing: str,
) -> MatrixRows:
    choose("intercept", intercept, (True, False))
    matrix = read_matrix(x)
    labels = coefficient_names(x, matrix.shape[1], names, intercept)
    if y is None or isinstance(y, str):
        raise DataError(f"y must have a value for each row of X, not be {y!r}.")
    frame = frame_of(x, y, matrix.shape[0])
    response = read_vector(frame, y, "y")
    own = None if weights is None else read_vector(frame, weights, "weights=")
    is_complete = _complete_rows(matrix, response, own, missing)
    if not is_complete.all():
        rows = np.flatnonzero(is_complete)
        matrix, response, own = matrix[rows], response[rows], None if own is None else own[rows]
    return MatrixRows(matrix, response, own, labels, is_complete, frame)


def predict_matrix(new: Data, names: Sequence[str], coef: Floats, intercept: bool) -> Floats:
    """For a matrix, dense or sparse, or a frame; NaN where a row is incomplete."""
    names, slopes = names[intercept:], coef[intercept:]
    x = read_matrix(new, names)
    if x.shape[1] == 1 and len(names) > 1 and np.ndim(new) == 1:  # type: ignore[arg-type]
        x = x.T.tocsr() if is_sparse(x) else x.T  # one row
    if x.shape[1] != len(names):
        raise DataError(f"The fit has {len(names)} columns, but the new X has {x.shape[1]}.")
    _rows_with_nan(x, "X")
    predictions: Floats = x @ slopes + (coef[0] if intercept else 0.0)
    return predictions


def is_sparse(x: Data) -> bool:
    return hasattr(x, "tocsr")


def is_sparse_data(x: Data) -> bool:
    return is_sparse(x) or _is_sparse_frame(x)


def read_matrix(x: DenseOrSparse, names: Sequence[str] | None = None) -> DenseOrSparse:
    """A NumPy array or a CSR matrix. Of a frame, it has the named columns."""
    if _is_sparse_frame(x):
        x = _sparse_columns(x, names)
    if is_sparse(x):
        if x.dtype.kind == "c":
            raise DataError("X holds complex numbers, but a model needs real ones.")
        return (x if x.ndim == 2 else x.reshape(-1, 1)).tocsr().astype(np.float64, copy=False)
    if is_named(x):
        frame = as_frame(x)
        columns = [read_vector(frame, name, name) for name in names or frame.names]
        return np.array(columns).reshape(len(columns), frame.count_rows()).T
    matrix = as_matrix(x)
    if type(matrix) is np.ndarray and matrix.dtype.char in "?bBhHiIlLqQfd":  # as the core reads
        return np.require(matrix, matrix.dtype.newbyteorder("="), "A")
    return numbers_of(as_column(matrix.ravel(), "X"), "X").reshape(matrix.shape)


def _is_sparse_frame(x: DenseOrSparse) -> bool:
    if library_of(x) != "pandas" or x.ndim != 2 or not x.shape[1]:
        return False
    return all(getattr(dtype, "fill_value", None) == 0 for dtype in x.dtypes)


def _sparse_columns(x: DenseOrSparse, names: Sequence[str] | None) -> DenseOrSparse:
    if names is None:
        return x.sparse.to_coo()
    positions = as_frame(x).positions
    if absent := [name for name in names if name not in positions]:
        raise DataError(no_such_column(absent[0], list(positions)))
    return x.sparse.to_coo().tocsc()[:, [positions[name] for name in names]]


def read_vector(frame: Frame, values: VectorLike, name: str) -> Floats:
    return numbers_of(frame.vector(values, name), name)


def numbers_of(column: Column, name: str) -> Floats:
    if not isinstance(column, Numbers) or column.kind not in ("number", "logical"):
        raise DataError(f"{name} must hold numbers. Convert it, or use a formula.")
    return column.floats()


def frame_of(x: Data, y: VectorLike, rows: int) -> Frame:
    """What pairs vectors with the rows of X: by their pandas index, if they have one."""
    if is_named(x):
        return as_frame(x)
    frame = MappingFrame({"X": x, "y": y})
    frame.length = rows
    return frame


def coefficient_names(
    x: Data, width: int, names: Sequence[str] | None, intercept: bool
) -> list[str]:
    first = ["(Intercept)"] if intercept else []
    if names is not None:
        return first + checked_names(names, width)
    return first + (as_frame(x).names if is_named(x) else [f"x{j}" for j in range(1, width + 1)])


def _complete_rows(x: DenseOrSparse, y: Floats, weights: Floats | None, missing: str) -> Mask:
    """A mask of the rows without NaN. Infinities and negative weights are refused."""
    choose("missing", missing, ("drop", "raise"))
    complete = np.ones(len(y), bool)
    for name, values in (("X", x), ("y", y), ("The weight", weights)):
        if values is not None:
            complete[_rows_with_nan(values, name)] = False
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


def _rows_with_nan(values: DenseOrSparse, name: str) -> Indices:
    """The row of each NaN in a vector or a matrix. An infinity is refused."""
    stored = values.data if is_sparse(values) else values
    with np.errstate(all="ignore"):
        if np.isfinite(stored.sum()):
            return np.empty(0, np.intp)
    places = np.nonzero(~np.isfinite(stored))
    rows = (
        np.searchsorted(values.indptr, places[0], "right") - 1 if is_sparse(values) else places[0]
    )
    if (infinite := rows[np.isinf(stored[places])]).size:
        raise infinite_at(name, int(infinite[0]))
    return np.asarray(rows)
