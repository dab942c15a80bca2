"""`endog` and `exog` as arrays or frames. Their columns are borrowed, not copied."""

from typing import Any

import numpy as np

from linmod.data import Floats, Numbers, as_column, as_frame, library_of
from linmod.errors import DataError
from linmod.estimate import arrays

from .problem import pandas


class Columns(list[Floats]):
    """Vectors that stand for the columns of a matrix, where a plain list would be its rows."""


def index_of(values: Any) -> Any:
    return None if type(values) is np.ndarray or library_of(values) != "pandas" else values.index


def _floats(column: Any, name: str) -> Floats:
    if not isinstance(column, Numbers) or column.kind not in ("number", "logical"):
        raise DataError(f"{name} must hold numbers. Convert it, or use a formula.")
    return column.floats()


def as_vector(values: Any, name: str) -> Floats:
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.float64:
        return values
    return _floats(as_column(values, name), name)


def columns_of(exog: Any) -> Any:
    """The columns, as a list of vectors or as a transposed matrix."""
    if isinstance(exog, Columns):
        return exog
    if type(exog) is not np.ndarray and library_of(exog) and hasattr(exog, "columns"):
        frame = as_frame(exog)
        return [
            _floats(frame._convert(name, position), f"The column {name!r}")
            for position, name in enumerate(frame.names)
        ]
    matrix = arrays.as_matrix(exog, "exog")
    if type(matrix) is np.ndarray and matrix.dtype.kind in "biuf":
        return matrix.T
    return [as_vector(column, "exog") for column in matrix.T]


def constant_columns(columns: Any) -> list[int]:
    """The columns that hold one finite value, other than zero. Few are read to their end."""
    if not len(columns) or not len(columns[0]):
        return []
    middle = len(columns[0]) // 2
    return [
        position
        for position, column in enumerate(columns)
        if (first := column.item(0)) == column.item(-1) == column.item(middle)
        and 0 < abs(first) < np.inf
        and not np.count_nonzero(column != first)
    ]


def new_matrix(exog: Any, width: int) -> tuple[Floats, Any]:
    """New rows, matched by position. A vector is one row, unless the model has one column."""
    matrix, index = np.asarray(columns_of(np.atleast_1d(exog) if np.isscalar(exog) else exog)), None
    if np.ndim(exog) < 2 and width > 1:
        index = None if index_of(exog) is None else pandas().Index([None])
    else:
        matrix, index = matrix.T, index_of(exog)
    if matrix.shape[1] != width:
        raise DataError(
            f"The model has {width} columns, but exog has {matrix.shape[1]}. If it lacks the "
            'constant, call add_constant(exog, has_constant="add").'
        )
    return matrix, index
