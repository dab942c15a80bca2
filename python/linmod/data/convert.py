"""One column of NumPy, pandas, polars, pyarrow or plain Python, without a copy where possible."""

import sys
from datetime import UTC, date, datetime, time, timedelta
from importlib import import_module
from itertools import compress
from numbers import Complex, Number, Real
from typing import Any

import numpy as np

from linmod import _core
from linmod.errors import DataError, listed

from .columns import Column, Labels, Numbers, level_name

_FLOAT64 = np.dtype(np.float64)


def library_of(value: object) -> str:
    """The frame library that an object belongs to, without importing any."""
    for cls in type(value).__mro__:
        package = cls.__module__.partition(".")[0]
        if package in ("pandas", "polars", "pyarrow"):
            return package
    return ""


def as_column(values: Any, name: str) -> Column:
    """Any vector, or a single value as a vector of one."""
    if isinstance(values, np.ndarray):
        return from_numpy(values, name)
    if isinstance(values, float | int):
        return from_numpy(np.array([values]), name)
    library = "" if isinstance(values, list) else library_of(values)
    if library == "pandas" and hasattr(type(values), "dtype"):
        return from_pandas(getattr(values, "array", values), name)
    if library == "polars" and hasattr(values, "dtype"):
        return from_polars(values, name)
    if library == "pyarrow" and hasattr(values, "null_count"):
        return from_arrow(values, name)
    try:
        array = np.asarray(values)
    except ValueError:
        raise _not_a_vector(name, "items of different lengths") from None
    # NumPy would turn the numbers and NaNs of a mixed list into text.
    return from_numpy(np.array(values, dtype=object) if array.dtype.kind in "US" else array, name)


class NotAVectorError(DataError):
    """Values that are neither numbers nor labels, such as lists."""


def _not_a_vector(name: str, what: str) -> DataError:
    need = "a model needs one number or label in each row"
    return NotAVectorError(f"{name!r} holds {what}, but {need}.")


def from_numpy(array: Any, name: str) -> Column:
    if array.ndim != 1:
        if array.ndim > 2 or array.shape[1:] not in ((), (1,)):
            raise _not_a_vector(name, f"an array of shape {array.shape}")
        array = (array if np.ma.isMaskedArray(array) else np.asarray(array)).reshape(-1)
    if type(array) is not np.ndarray and np.ma.isMaskedArray(array):
        return _masked(from_numpy(array.data, name), np.ma.getmaskarray(array))
    dtype = array.dtype
    if dtype is _FLOAT64 and array.flags.aligned:
        return Numbers(array, len(array))
    if dtype.kind in "biuf":
        if dtype.kind == "f" and dtype.itemsize not in (4, 8):
            array = array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
        elif not (dtype.isnative and array.flags.aligned):
            array = array.astype(dtype.newbyteorder("="))
        return Numbers(array, len(array), "logical" if dtype.kind == "b" else "number")
    if dtype.kind in "Mm":
        return _from_times(array)
    if dtype.kind in "US" and dtype.itemsize:
        array = np.ascontiguousarray(array)
        labels = Labels.encode(array.view(np.uint8).reshape(len(array), dtype.itemsize))
        distinct = np.frombuffer(b"".join(labels.values), dtype).tolist()
        labels.values = [_text(value) for value in distinct]
        return labels
    if dtype.kind in "OTUS":
        return _from_objects(array.astype(object, copy=False), name)
    raise _not_a_vector(name, "complex numbers" if dtype.kind == "c" else f"values of type {dtype}")


def _text(value: object) -> str:
    return (
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else level_name(value)
    )


def _masked(column: Column, mask: Any) -> Column:
    if isinstance(column, Labels):
        return Labels(np.where(mask, -1, column.code_array()), column.values, column.kind)
    values = column.source
    if isinstance(values, tuple):  # masked objects, some of which were None
        values, mask = values[0], mask | values[1].view(bool)
    return Numbers((values, mask.view(np.uint8), None), len(column), column.kind)


def _from_times(array: Any) -> Numbers:
    unit = array.dtype.kind + "8[us]"
    if np.datetime_data(array.dtype)[0] not in ("ns", "us"):
        array = array.astype(unit)
    since_epoch = array - np.zeros((), unit) if array.dtype.kind == "M" else array
    kind: Any = "date" if array.dtype.kind == "M" else "duration"
    return Numbers(since_epoch / np.timedelta64(1, "us"), len(array), kind)


def _from_objects(array: Any, name: str) -> Column:
    pandas = sys.modules.get("pandas")
    blanks = [None, np.ma.masked, *([pandas.NA, pandas.NaT] if pandas else [])]
    encoded = _core.encode(array, blanks)
    if encoded is not None:
        return Labels(*encoded) if encoded[1] else Numbers(np.full(len(array), np.nan), len(array))

    blank_types = {type(blank) for blank in blanks}
    types = set(map(type, array)) - blank_types
    odd = [cls for cls in types if not issubclass(cls, _SCALARS) or _is_complex(cls)]
    if odd:
        raise _not_a_vector(name, f"values of type {listed(sorted(c.__name__ for c in odd))}")
    present = np.array([type(x) not in blank_types and x == x for x in array], dtype=bool)
    try:
        column = _from_present_objects(array[present])
    except OverflowError:
        raise DataError(f"{name!r} holds a value too large for floating point.") from None
    if isinstance(column, Labels):
        codes = np.full(len(array), -1, np.int32)
        codes[present] = column.codes
        return Labels(codes, column.values)
    values = np.zeros(len(array), column.source.dtype)
    values[present] = column.source
    return _masked(Numbers(values, len(array), column.kind), ~present)


_SCALARS = (str, bytes, Number, np.bool_, date, time, timedelta, np.datetime64)


def _is_complex(cls: type) -> bool:
    return issubclass(cls, Complex) and not issubclass(cls, Real)


def _from_present_objects(values: Any) -> Column:
    types = set(map(type, values))

    def all_are(*bases: type) -> bool:
        return all(issubclass(cls, bases) for cls in types)

    if all_are(bool, np.bool_):
        return Numbers(values.astype(bool), len(values), "logical")
    if all_are(timedelta, np.timedelta64):
        return _from_times(values.astype("m8[us]"))
    if all_are(time):
        midnight = datetime.min
        spans = [datetime.combine(midnight, x, None) - midnight for x in values]
        return _from_times(np.array(spans, "m8[us]"))
    if all_are(date, np.datetime64):
        naive = [
            x.astimezone(UTC).replace(tzinfo=None) if getattr(x, "tzinfo", None) else x
            for x in values
        ]
        return _from_times(np.array(naive, "M8[us]"))
    if all_are(Number, np.bool_):
        are_ids = all_are(int, np.integer) and all(abs(x) < 2**63 for x in values)
        return Numbers(values.astype(np.int64 if are_ids else np.float64), len(values))
    texts = [_text(x).encode(errors="backslashreplace").decode() for x in values]
    return Labels.encode(np.array(texts, dtype=object))


def from_pandas(array: Any, name: str) -> Column:
    """A column's own array: NumPy's, or an extension array."""
    if isinstance(array, np.ndarray):
        return from_numpy(array, name)
    pandas = sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        return Labels(array.codes, array.categories.tolist(), "category")
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__(), name)
    if hasattr(array, "_mask"):  # the nullable types have no public view of their values
        return _masked(from_numpy(array._data, name), array._mask)
    if isinstance(array.dtype, pandas.PeriodDtype):
        array = array.to_timestamp()
    elif isinstance(array.dtype, pandas.DatetimeTZDtype):
        array = array.tz_convert(None)
    return from_numpy(np.asarray(array), name)


_POLARS_NUMBERS = {"Float64", "Float32"} | {
    f"{u}Int{b}" for u in ("", "U") for b in (8, 16, 32, 64)
}


def from_polars(series: Any, name: str) -> Column:
    dtype = series.dtype
    type_name = type(dtype).__name__
    if type_name in _POLARS_NUMBERS or type_name == "Boolean":
        column = _core.ArrowColumn(series)
        return Numbers(column, len(column), "logical" if type_name == "Boolean" else "number")
    if type_name == "String":
        return Labels.encode(_core.ArrowColumn(series))
    if type_name == "Enum":
        codes = _core.ArrowColumn(series.to_physical())
        return Labels(codes, dtype.categories.to_list(), "category")
    if type_name == "Categorical":
        # Its codes are shared with other columns, and it sorts as text does.
        used = series.drop_nulls().unique().sort()
        table = np.full(int(used.to_physical().max() or 0) + 2, -1, np.int32)
        table[used.to_physical().to_numpy()] = np.arange(len(used))
        codes = series.to_physical().fill_null(len(table) - 1).to_numpy()
        return Labels(table[codes], used.to_list(), "category")
    if dtype.is_numeric() or type_name == "Null":
        return from_polars(series.cast(float), name)
    if dtype.is_nested():
        raise _not_a_vector(name, f"values of type {dtype}")
    if type_name == "Time":
        series = series.cast(sys.modules["polars"].Duration("us"))
    return from_numpy(series.to_numpy(), name)


def from_arrow(array: Any, name: str) -> Column:
    pyarrow = sys.modules["pyarrow"]
    types, dtype = pyarrow.types, array.type
    if not isinstance(array, pyarrow.ChunkedArray):
        array = pyarrow.chunked_array([array])
    if types.is_run_end_encoded(dtype):
        return from_arrow(import_module("pyarrow.compute").run_end_decode(array), name)
    if types.is_dictionary(dtype):
        chunks = array.unify_dictionaries().chunks
        codes = pyarrow.chunked_array([chunk.indices for chunk in chunks], dtype.index_type)
        values = chunks[0].dictionary.to_pylist() if chunks else []
        labels = Labels(_core.ArrowColumn(codes), values, "category")
        present = [value is not None and value == value for value in values]
        if all(present):
            return labels
        renumbered = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)
        return Labels(renumbered[labels.code_array()], list(compress(values, present)), "category")
    if str(dtype) in ("string", "large_string", "string_view"):
        return Labels.encode(_core.ArrowColumn(array))
    if types.is_decimal(dtype) or types.is_null(dtype) or types.is_float16(dtype):
        return from_arrow(array.cast(pyarrow.float64()), name)
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_boolean(dtype):
        kind: Any = "logical" if types.is_boolean(dtype) else "number"
        return Numbers(_core.ArrowColumn(array), len(array), kind)
    if types.is_nested(dtype):
        raise _not_a_vector(name, f"values of type {dtype}")
    return from_numpy(array.to_numpy(), name)
