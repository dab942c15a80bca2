"""One column of NumPy, pandas, polars, pyarrow or plain Python, without a copy where possible."""

import sys
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

import numpy as np

from linmod import _core
from linmod.errors import DataError

from .arrays import from_masked, from_numpy, not_a_vector
from .arrow import from_arrow, from_bytes, from_decimals, from_field
from .columns import Column, Labels, Numbers
from .levels import LARGEST_EXACT_INTEGER
from .times import Times, refuse_endless, zone_name
from .types import VectorLike

if TYPE_CHECKING:
    import pandas
    import polars


def library_of(value: object) -> str:
    """The frame library that an object belongs to, without importing any."""
    for cls in type(value).__mro__:
        package = cls.__module__.partition(".")[0]
        if package in ("pandas", "polars", "pyarrow"):
            return package
    return ""


def as_column(values: VectorLike, name: str) -> Column:
    """Any vector, or a single value as a vector of one."""
    if isinstance(values, np.ndarray):
        return from_numpy(values, name)
    if isinstance(values, float | int):
        return from_numpy(np.array([values]), name)
    library = "" if isinstance(values, list) else library_of(values)
    if library == "pandas" and hasattr(type(values), "dtype"):
        return from_pandas(values, name)
    if library == "polars" and hasattr(values, "dtype"):
        return from_polars(cast("polars.Series", values), name)
    if library == "pyarrow" and hasattr(values, "null_count"):
        return from_arrow(values, name)
    try:
        array = np.asarray(values)
    except ValueError:
        raise not_a_vector(name, "items of different lengths") from None
    # In a mixed list, NumPy would turn numbers and NaNs into text, and long integers into floats.
    kind = array.dtype.kind
    if kind in "US" or (kind == "f" and _may_be_rounded(values, array)):
        array = np.array(values, dtype=object)
    return from_numpy(array, name)


def _may_be_rounded(values: VectorLike, array: np.ndarray) -> bool:
    if not isinstance(values, list | tuple) or array.ndim != 1:
        return False
    if len(values) < 50 and set(map(type, values)) == {float}:  # sooner seen than by NumPy
        return False
    return bool((np.abs(array, dtype=np.float64) >= LARGEST_EXACT_INTEGER).any())


def from_pandas(values: "pandas.Series | pandas.Index", name: str) -> Column:
    """A series, an index or an extension array."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(values.to_numpy(), name)
    pd, array = sys.modules["pandas"], getattr(values, "array", values)
    if isinstance(dtype, pd.CategoricalDtype):
        declared = dtype.categories
        if declared.dtype.kind in "fM":
            return Labels(array.codes, from_pandas(declared, name).labels().values, "category")
        return Labels(array.codes, declared.tolist(), "category")
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__(), name)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        return from_masked(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna(), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Times(array.tz_convert(None).to_numpy(), name, zone_name(dtype.tz))
    if isinstance(dtype, pd.PeriodDtype):
        array = array.to_timestamp()
    return from_numpy(np.asarray(array), name)


_POLARS_NUMBERS = {"Float64"} | {f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)}


def from_polars(series: "polars.Series", name: str) -> Column:
    type_name = type(series.dtype).__name__
    if type_name in _POLARS_NUMBERS:
        column = _core.ArrowColumn(series)
        return Numbers(column, len(column))
    pl, dtype = sys.modules["polars"], series.dtype
    if type_name == "Float32":
        return Numbers(_core.ArrowColumn(series), len(series), short=np.float32)
    if type_name == "Boolean":
        return Numbers(_core.ArrowColumn(series), len(series), "logical")
    if type_name == "String":
        return Labels.encode(_core.ArrowColumn(series))
    if type_name == "Binary":
        return from_bytes(series)
    if isinstance(dtype, pl.Enum):
        codes = _core.ArrowColumn(series.to_physical())
        return Labels(codes, dtype.categories.to_list(), "category")
    if type_name == "Categorical":
        return _from_polars_categories(series)
    if isinstance(dtype, pl.Decimal):
        return from_decimals(series, dtype.scale)
    if dtype.is_integer():  # of 128 bits, which Arrow lacks
        floats = _core.ArrowColumn(series.cast(float))
        return Numbers(floats, len(series), exact=partial(_long_integer_labels, series))
    if type_name == "Null":
        return from_polars(series.cast(float), name)
    if hasattr(dtype, "ext_name"):
        if not find_spec("pyarrow"):
            raise DataError(f"Reading {name!r} needs pyarrow. Install it: pip install pyarrow")
        table = series.to_frame(name).to_arrow()
        return from_field(table.column(0), table.field(0))
    if dtype.is_nested():
        raise not_a_vector(name, f"values of type {dtype}")
    if type_name == "Date":
        refuse_endless(np.abs(series.to_physical().to_numpy()) == np.iinfo(np.int32).max, name)
    elif type_name == "Time":
        series = series.cast(pl.Duration("ns"))
    elif isinstance(dtype, pl.Datetime):
        return Times(series.to_numpy(), name, dtype.time_zone or "")
    return from_numpy(series.to_numpy(), name)


def _from_polars_categories(series: "polars.Series") -> Labels:
    """Its codes are shared with other columns, and it sorts as text does."""
    used = series.drop_nulls().unique().sort()
    shared = used.to_physical().to_numpy()
    table = np.full(int(shared.max(initial=0)) + 2, -1, np.int32)
    table[shared] = np.arange(len(used))
    codes = series.to_physical().fill_null(len(table) - 1).to_numpy()
    return Labels(table[codes], used.to_list(), "category")


def _long_integer_labels(series: "polars.Series") -> Labels:
    labels = Labels.encode(_core.ArrowColumn(series.cast(str)))
    return labels.with_values(list(map(int, labels.values)), "number")
