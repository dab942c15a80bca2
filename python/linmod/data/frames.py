"""One adapter for each kind of frame. A column is converted when it is first asked for."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from importlib.util import find_spec
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linmod.errors import DataError, listed, suggest

from .columns import Column
from .convert import as_column, from_arrow, from_pandas, from_polars, library_of

# The names under which vectors that were passed beside the data join them.
WEIGHTS = "(weights)"
SUBSET = "(subset)"


def no_such_column(name: str, names: Sequence[str]) -> str:
    """The complaint about a column that the data lack, with the likeliest cause."""
    joined = next((other for other in names if name in re.split(r"\s*[;,|\t]\s*", other)), name)
    if joined != name:
        hint = f" One is named {joined[:80]!r}: was the file read with the wrong separator?"
    else:
        hint = suggest(name, names) or f" Their columns are {listed(map(repr, names)) or 'none'}."
    return f"The data have no column {name!r}.{hint}"


def has_index(values: Any) -> bool:
    """Whether something is a pandas Series or frame."""
    return hasattr(values, "iloc")


class Frame:
    """Named columns of one length."""

    def __init__(self, data: Any, names: list[str], length: int | None) -> None:
        self.data = data
        self.names = names
        self.positions = {name: position for position, name in enumerate(names)}
        self.length = length  # for a mapping, None until a column is read
        self.columns: dict[str, Column] = {}

    def _convert(self, name: str, position: int) -> Column:
        raise NotImplementedError

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        """A frame of the user's own kind, with more columns."""
        raise DataError("These rows came from arrays, so pass a frame to add the columns to.")

    @property
    def index(self) -> Any:
        """The pandas index of the rows, or None."""
        return None

    def __contains__(self, name: str) -> bool:
        return name in self.positions or name in self.columns

    def count_rows(self) -> int:
        if self.length is None:
            return len(self.column(self.names[0])) if self.names else 0
        return self.length

    def column(self, name: str) -> Column:
        column = self.columns.get(name)
        if column is None:
            if name not in self.positions:
                raise DataError(no_such_column(name, self.names))
            if len(self.positions) < len(self.names) and self.names.count(name) > 1:
                raise DataError(f"The data have several columns named {name!r}. Rename them.")
            column = self._keep(name, self._convert(name, self.positions[name]))
        return column

    def _keep(self, name: str, column: Column) -> Column:
        length = column.length
        if length != self.length:
            if self.length is not None:
                raise DataError(
                    f"{name!r} has length {length:,}, but other columns have {self.length:,} rows."
                )
            self.length = length
        self.columns[name] = column
        return column

    def vector(self, values: Any, name: str) -> Column:
        """A column given by its name, or a vector with a value for each row."""
        if isinstance(values, str):
            return self.column(values)
        column = as_column(self.aligned(values, name), name)
        if len(column) != self.count_rows():
            raise DataError(
                f"{name} has length {len(column):,}, but the data have {self.count_rows():,} rows."
            )
        return column

    def aligned(self, values: Any, name: str) -> Any:
        """A pandas Series in the order of the frame's index; anything else as it is."""
        index = self.index if has_index(values) else None
        if index is None or values.index.equals(index):
            return values
        if values.index.is_unique and index.isin(values.index).all():
            return values.reindex(index)
        raise DataError(
            f"The index of {name} does not match that of the data, so their rows cannot be paired. "
            "Align them, or call .to_numpy() on it to pair them by position."
        )

    def describe_row(self, row: int) -> str:
        index = self.index
        label = row if index is None else index[row : row + 1].tolist()[0]
        if isinstance(label, int) and label == row:
            return f"row {row} (counting from 0)"
        return f"row {row} (counting from 0; index {label!r})"

    def reopened(self) -> "Frame":
        """The user's data as they are now, with the vectors that were passed beside them."""
        if self.data is None:
            same = copy(self)
            same.columns = self.columns.copy()
            return same
        frame = as_frame(self.data)
        for name in (WEIGHTS, SUBSET):
            if name in self.columns:
                if self.index is not None and not self.index.equals(frame.index):
                    raise DataError(
                        f"The rows have changed since the fit, so its {name} do not fit."
                    )
                frame._keep(name, self.columns[name])
        return frame

    def take(self, rows: NDArray[np.integer[Any]]) -> "Frame":
        """Some of the rows."""
        taken = self._take(rows)
        for name in self.columns.keys() & {WEIGHTS, SUBSET}:
            taken.columns[name] = self.columns[name].take(rows)
        return taken

    def _take(self, rows: NDArray[np.integer[Any]]) -> "Frame":
        return _TakenFrame(self, rows)


class _TakenFrame(Frame):
    def __init__(self, whole: Frame, rows: NDArray[np.integer[Any]]) -> None:
        super().__init__(None, whole.names, len(rows))
        self._whole, self._rows = whole, rows

    def _convert(self, name: str, position: int) -> Column:
        return self._whole.column(name).take(self._rows)


class MatrixFrame(Frame):
    """The columns of a two-dimensional array, then other named vectors."""

    def __init__(
        self, matrix: Any, names: Sequence[str], others: Mapping[str, Any], index: Any = None
    ) -> None:
        super().__init__(None, [*names, *others], len(matrix))
        self._matrix, self._others, self._index = matrix, others, index

    @property
    def index(self) -> Any:
        return self._index

    def _convert(self, name: str, position: int) -> Column:
        values = self._others[name] if name in self._others else self._matrix[:, position]
        column = as_column(values, name)
        if column.kind == "logical":
            column.kind = "number"
        return column


class MappingFrame(Frame):
    def __init__(self, data: Mapping[Any, Any]) -> None:
        super().__init__(data, list(map(str, data)), None)
        self._values = list(data.values())

    def _convert(self, name: str, position: int) -> Column:
        values = self._values[position]
        if has_index(values) and not values.index.equals(self.index):
            # Beside a plain vector, or a longer Series, there is no telling which order is meant.
            if not all(has_index(other) and len(other) == len(values) for other in self._values):
                raise DataError(
                    f"{name!r} differs from another Series of the data in its index or its length, "
                    "so their rows cannot be paired. Put the columns in one pandas frame."
                )
            values = self.aligned(values, repr(name))
        return as_column(values, name)

    @property
    def index(self) -> Any:
        return next((values.index for values in self._values if has_index(values)), None)

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        return {**self.data, **columns}


class PandasFrame(Frame):
    def __init__(self, data: Any) -> None:
        super().__init__(data, list(map(str, np.asarray(data.columns).tolist())), len(data))
        self._index = data.index

    def _convert(self, name: str, position: int) -> Column:
        # Building a Series for each column would take longer than a small fit does.
        return from_pandas(self.data._get_column_array(position), name)

    @property
    def index(self) -> Any:
        return self._index

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        return self.data.assign(**columns)

    def _take(self, rows: NDArray[np.integer[Any]]) -> Frame:
        return PandasFrame(self.data.take(rows))


class PolarsFrame(Frame):
    def __init__(self, data: Any) -> None:
        super().__init__(data, data.columns, data.height)

    def _convert(self, name: str, position: int) -> Column:
        return from_polars(self.data.get_column(name), name)

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        series = sys.modules["polars"].Series
        return self.data.with_columns(series(k, v, nan_to_null=True) for k, v in columns.items())

    def _take(self, rows: NDArray[np.integer[Any]]) -> Frame:
        return PolarsFrame(self.data[rows])


class ArrowFrame(Frame):
    def __init__(self, data: Any) -> None:
        super().__init__(data, data.column_names, data.num_rows)

    def _convert(self, name: str, position: int) -> Column:
        return from_arrow(self.data.column(position), name)

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        data, array = self.data, sys.modules["pyarrow"].array
        for name, values in columns.items():
            data = data.append_column(name, array(values, from_pandas=True))
        return data

    def _take(self, rows: NDArray[np.integer[Any]]) -> Frame:
        try:
            return ArrowFrame(self.data.take(rows))
        except NotImplementedError:  # pyarrow cannot take rows of string views
            return super()._take(rows)


_ADAPTERS: dict[type, Any] = {dict: MappingFrame}


def as_frame(data: Any) -> Frame:
    """The adapter for pandas, polars, an Arrow table, a record array or a mapping of columns."""
    adapter = _ADAPTERS.get(type(data)) or _find_adapter(data)
    frame: Frame = adapter(data)
    return frame


def frame_in_memory(data: Any) -> Frame | None:
    """The same, or None for data that come in batches."""
    if adapter := _ADAPTERS.get(type(data)):
        frame: Frame = adapter(data)
        return frame
    return None if is_in_batches(data) else as_frame(data)


def is_in_batches(data: Any) -> bool:
    if type(data) in _ADAPTERS:
        return False
    if hasattr(type(data), "fetchnumpy"):  # a DuckDB relation or result
        return True
    if isinstance(data, Frame | Mapping | np.ndarray | str | bytes) or hasattr(type(data), "dtype"):
        return False
    # Lazy frames, Dask frames, and Arrow's readers and datasets.
    marks = ("collect_schema", "npartitions", "read_next_batch", "to_batches")
    if any(hasattr(type(data), mark) for mark in marks):
        return not any(hasattr(type(data), mark) for mark in ("get_column", "num_rows"))
    return isinstance(data, Iterable) and not hasattr(type(data), "columns")


def _find_adapter(data: Any) -> Any:
    library = library_of(data)
    for package, attribute, adapter in (
        ("pandas", "columns", PandasFrame),
        ("polars", "get_column", PolarsFrame),
        ("pyarrow", "num_rows", ArrowFrame),
    ):
        if library == package and hasattr(type(data), attribute):
            return _ADAPTERS.setdefault(type(data), adapter)
    if isinstance(data, Frame):
        return lambda frame: frame
    if isinstance(data, Mapping):
        return MappingFrame
    if isinstance(data, np.ndarray) and data.dtype.names:
        return lambda records: MappingFrame({name: records[name] for name in records.dtype.names})
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        if find_spec("pyarrow"):
            return lambda table: ArrowFrame(__import__("pyarrow").table(table))
        if find_spec("polars"):
            return lambda table: PolarsFrame(__import__("polars").DataFrame(table))
        raise DataError("Reading this Arrow table needs pyarrow. Install it: pip install pyarrow")
    hint = ""
    if isinstance(data, np.ndarray):
        hint = " For arrays, use linmod.ols(X, y)."
    elif isinstance(data, str | PathLike):
        hint = " In lm() they come after the formula. Read a file with pandas or polars first."
    elif is_in_batches(data) and not isinstance(data, Sequence):
        hint = " Here they must all be in memory, so collect them first."
    raise DataError(
        "The data must be a pandas or polars frame, an Arrow table or a mapping of columns, "
        f"not {type(data).__name__}.{hint}"
    )
