"""`endog` and `exog` as arrays or frames. Their columns are borrowed, not copied."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from linmod.data import (
    Array,
    Data,
    Floats,
    UserFrame,
    as_column,
    as_frame,
    library_of,
)
from linmod.errors import DataError, choose, listed
from linmod.estimate.arrays import as_matrix, is_named
from linmod.estimate.matrices import numbers_of


class Vectors(list[Array]):
    """Vectors that stand for the columns of a matrix, where a plain list would be its rows."""


# A matrix's columns: a list of them, or its transpose.
ExogColumns: TypeAlias = Vectors | Array
Pandas: TypeAlias = pd.Series | pd.DataFrame

_SMALL = 50_000  # cells
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(data: Data) -> Data:
    """A frame that shares the user's columns. From pandas 3, their later edits leave it alone."""
    if isinstance(data, Pandas):
        return data.copy(deep=False)
    return data.copy() if type(data) is dict else data


def index_of(values: Data) -> pd.Index | None:
    return values.index if isinstance(values, Pandas) else None


def names_of(values: Data) -> list[Hashable]:
    """The names that a matrix or a vector gives its columns, if it gives any."""
    if type(values) is np.ndarray:
        return []
    if isinstance(values, pd.DataFrame):
        if isinstance(values.columns, pd.MultiIndex):
            return ["_".join(map(str, filter(None, levels))) for levels in values.columns]
        return list(values.columns.tolist())
    if info := getattr(values, "design_info", None):  # patsy's matrices
        return list(info.column_names)
    if library_of(values) and is_named(values):
        return list(as_frame(values).names)
    return [name] if (name := getattr(values, "name", None)) else []


def as_vector(values: Data, name: str) -> Floats:
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.float64:
        return values
    return numbers_of(as_column(values, name), name)


def columns_of(exog: Data) -> ExogColumns:
    if isinstance(exog, Vectors):
        return exog
    if isinstance(exog, pd.DataFrame) and len(exog) * len(exog.columns) < _SMALL:
        # Copying a small frame takes less time than asking pandas for each column.
        exog = values if (values := exog.to_numpy()).dtype == np.float64 else exog
    if type(exog) is not np.ndarray and library_of(exog) and is_named(exog):
        frame = as_frame(exog)
        names = [f"The column {name!r}" for name in frame.names]
        return Vectors(numbers_of(frame.column_at(at), name) for at, name in enumerate(names))
    matrix = as_matrix(exog, "exog")
    if type(matrix) is np.ndarray and matrix.dtype.kind in "biuf":
        return matrix.T
    return Vectors(as_vector(column, "exog") for column in matrix.T)


def constant_columns(columns: ExogColumns) -> list[int]:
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


def in_order(values: Data, names: Sequence[Hashable]) -> Data:
    """A frame, or a Series that is one of its rows, with its columns in the order of `names`.

    Columns that have other names are paired by position, unless that would part a name from itself.
    """
    is_row = isinstance(values, pd.Series) and len(names) > 1
    given = names_of(values.to_frame().T if is_row else values)  # type: ignore[attr-defined]
    if not given or not names or given == names:
        return values
    places = {name: place for place, name in enumerate(given)}
    if len(places) == len(given) and len(places.keys() & names) == len(names):
        order = [places[name] for name in names]
        if isinstance(values, Pandas):
            return values.take(order, axis=values.ndim - 1)
        columns = columns_of(values)
        return Vectors(columns[place] for place in order)
    pairs = zip(names, given, strict=False)
    moved = [own for own, other in pairs if isinstance(own, str) and own != other and own in places]
    if moved and len(given) == len(names):
        raise DataError(
            f"The columns {listed(map(repr, given))} cannot be paired with the model's, which are "
            f"{listed(map(repr, names))}. Rename them, or call .to_numpy() to pair by position."
        )
    return values


def add_constant(data: Data, prepend: bool = True, has_constant: str = "skip") -> UserFrame:
    """The data with a column of ones, which in a pandas frame is named `const`.

    Args:
        data: An array, a series or a frame.
        prepend: Whether the column comes first, or else last.
        has_constant: If a column is constant already: `"skip"`, `"add"` or `"raise"`.
    """
    choose("has_constant", has_constant, ("skip", "add", "raise"))
    is_pandas = isinstance(data, Pandas)
    table: UserFrame = pd.DataFrame(data) if is_pandas else np.asarray(as_matrix(data, "data"))
    table = table.copy(deep=not _COPIES_ON_WRITE) if is_pandas else table
    if has_constant != "add":
        numbers = table.select_dtypes(["number", "bool"]) if is_pandas else table
        if constants := constant_columns(columns_of(numbers)):
            if has_constant == "skip":
                return table
            names = numbers.columns[constants] if is_pandas else constants
            raise DataError(
                f'Column {listed(names)} is constant already, and has_constant="raise".'
            )
    rows, width = table.shape
    if is_pandas:
        table.insert(0 if prepend else width, "const", 1.0, allow_duplicates=True)
        return table
    widened = np.empty_like(table, np.result_type(table, np.float64), shape=(rows, width + 1))
    widened[:, 0 if prepend else width] = 1
    widened[:, prepend : prepend + width] = table
    return widened
