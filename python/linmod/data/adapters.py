"""The frames of pandas, polars and pyarrow, and the choice of an adapter for a user's data."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from linmod.errors import DataError
from linmod.report.table import Table

from .arrays import from_numpy
from .arrow import from_field
from .columns import Column
from .convert import as_column, from_pandas, from_polars, library_of
from .frames import Frame, MappingFrame
from .types import Array, Data, Indices, UserFrame

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_SMALL = 10_000  # cells


class PandasFrame(Frame):
    """A Series for each column takes longer than a small fit does. So where pandas holds all the
    columns in one array, that is read instead."""

    # The columns of the last small frame that was held so, as the next in a loop will be.
    _last_in_one_array: ClassVar[list[str]] = []

    def __init__(self, data: "pandas.DataFrame") -> None:
        # pandas takes several times as long as Arrow to list text that Arrow holds.
        if isinstance(keys := data.columns.values, sys.modules["pandas"].arrays.ArrowStringArray):
            self._keys = keys.__arrow_array__().to_pylist()
        else:
            self._keys = np.asarray(data.columns).tolist()
        super().__init__(data, list(map(str, self._keys)), len(data))
        self.index = data.index
        self._cells = len(data) * len(self.names)
        is_likely = self._cells < _SMALL and self.names == self._last_in_one_array
        self._matrix = self._one_array() if is_likely else None

    def _convert(self, name: str, position: int) -> Column:
        if self._matrix is not None:
            return from_numpy(self._matrix[:, position], name)
        is_text = isinstance(self._keys[position], str)
        series = self.data[name] if is_text else self.data.iloc[:, position]
        if not isinstance(series.dtype, np.dtype):
            return from_pandas(series, name)
        values = series.values  # which takes half the time of to_numpy()
        if not self.columns and self._may_hold_all(values.base):
            self._matrix = self._one_array()
        return from_numpy(values, name)

    def _may_hold_all(self, owner: object) -> bool:
        """Whether the array behind a column may be the frame's, or one that it is cut from."""
        if not isinstance(owner, np.ndarray) or len(self.names) < 2:
            return False
        return owner.size == self._cells or (
            self._cells < _SMALL and len(self.names) in owner.shape
        )

    def _one_array(self) -> Array | None:
        matrix: Array = self.data.to_numpy()
        is_view = not matrix.flags.writeable  # a copy would have merged the columns' types
        PandasFrame._last_in_one_array = self.names if is_view else []
        return matrix if is_view else None

    def _with_columns(self, columns: Mapping[str, Array]) -> UserFrame:
        return self.data.assign(**columns)

    def _take(self, rows: Indices) -> Frame:
        return PandasFrame(self.data.take(rows))


class PolarsFrame(Frame):
    def __init__(self, data: "polars.DataFrame") -> None:
        super().__init__(data, data.columns, data.height)

    def _convert(self, name: str, position: int) -> Column:
        return from_polars(self.data.get_column(name), name)

    def _with_columns(self, columns: Mapping[str, Array]) -> UserFrame:
        series = sys.modules["polars"].Series
        return self.data.with_columns(series(k, v, nan_to_null=True) for k, v in columns.items())

    def _take(self, rows: Indices) -> Frame:
        return PolarsFrame(self.data[rows])


class ArrowFrame(Frame):
    def __init__(self, data: "pyarrow.Table | pyarrow.RecordBatch") -> None:
        super().__init__(data, data.column_names, data.num_rows)

    def _convert(self, name: str, position: int) -> Column:
        return from_field(self.data.column(position), self.data.field(position))

    def _with_columns(self, columns: Mapping[str, Array]) -> UserFrame:
        data, array = self.data, sys.modules["pyarrow"].array
        for name, values in columns.items():
            data = data.append_column(name, array(values, from_pandas=True))
        return data

    def _take(self, rows: Indices) -> Frame:
        try:
            return ArrowFrame(self.data.take(rows))
        except NotImplementedError:  # pyarrow cannot take rows of views or of runs
            return super()._take(rows)


class TableFrame(Frame):
    """One of our own results, with the labels of its rows."""

    def __init__(self, table: Table) -> None:
        self._values = table.to_dict(labels=table.index is None)
        super().__init__(table, list(self._values), len(table))
        self.index = table.index

    def _convert(self, name: str, position: int) -> Column:
        return as_column(self._values[name], name)

    def _with_columns(self, columns: Mapping[str, Array]) -> UserFrame:
        return Table(self._values | dict(columns), index=self.index)


_Adapter = Callable[[UserFrame], Frame]
_ADAPTERS: dict[type, _Adapter] = {dict: MappingFrame}


def as_frame(data: Data) -> Frame:
    """The adapter for pandas, polars, an Arrow table, a record array or a mapping of columns."""
    return (_ADAPTERS.get(type(data)) or _find_adapter(data))(data)


def frame_in_memory(data: Data) -> Frame | None:
    """The same, or None for data that come in batches."""
    if adapter := _ADAPTERS.get(type(data)):
        return adapter(data)
    return None if is_in_batches(data) else as_frame(data)


def is_in_batches(data: Data) -> bool:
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


def _find_adapter(data: Data) -> _Adapter:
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
    if isinstance(data, Table):
        return TableFrame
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
