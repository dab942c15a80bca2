"""Columns from NumPy arrays, those of Python's own objects among them."""

import sys
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from numbers import Complex, Number, Real

import numpy as np

from linmod import _core
from linmod.errors import DataError, listed

from .columns import Column, Labels, Numbers, spread_out
from .levels import as_written, numeric_levels, text_of
from .times import Times, zone_name
from .types import Array, Mask

_FLOAT64 = np.dtype(np.float64)
_SCALARS = (str, bytes, bytearray, Number, np.bool_, date, time, timedelta, np.datetime64)


class NotAVectorError(DataError):
    """Values that are neither numbers nor labels, such as lists."""


def not_a_vector(name: str, what: str) -> DataError:
    need = "a model needs one number or label in each row"
    return NotAVectorError(f"{name!r} holds {what}, but {need}.")


def from_numpy(array: Array, name: str) -> Column:
    if array.ndim != 1:
        if array.ndim > 2 or array.shape[1:] not in ((), (1,)):
            raise not_a_vector(name, f"an array of shape {array.shape}")
        array = (array if np.ma.isMaskedArray(array) else np.asarray(array)).reshape(-1)
    if type(array) is not np.ndarray and np.ma.isMaskedArray(array):
        return from_masked(np.ma.getdata(array), np.ma.getmaskarray(array), name)
    dtype = array.dtype
    if dtype is _FLOAT64 and array.flags.aligned:
        return Numbers(array, len(array))
    if dtype.kind in "biuf":
        return _from_numbers(array, None)
    if dtype.kind in "Mm":
        return Times(array, name)
    if dtype.kind in "US" and dtype.itemsize:
        array = np.ascontiguousarray(array)
        labels = Labels.encode(array.view(np.uint8).reshape(len(array), dtype.itemsize))
        distinct = np.frombuffer(b"".join(labels.values), dtype).tolist()
        return labels.with_values(list(map(text_of, distinct)))
    if dtype.kind in "OTUS":
        return _from_objects(array.astype(object, copy=False), name)
    raise not_a_vector(name, "complex numbers" if dtype.kind == "c" else f"values of type {dtype}")


def from_masked(values: Array, is_missing: Mask, name: str) -> Column:
    kind = values.dtype.kind
    if kind in "biuf":
        return _from_numbers(values, is_missing)
    blank = np.array("NaT", values.dtype) if kind in "Mm" else np.array(None)
    return from_numpy(np.where(is_missing, blank, values), name)


def _from_numbers(array: Array, is_missing: Mask | None) -> Numbers:
    dtype = array.dtype
    short = dtype.type if dtype.kind == "f" and dtype.itemsize < 8 else None
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        array = array.astype(np.float32 if short else np.float64)
    elif not (dtype.isnative and array.flags.aligned):
        array = array.astype(dtype.newbyteorder("="))
    source = array if is_missing is None else (array, is_missing.view(np.uint8), None)
    return Numbers(source, len(array), "logical" if dtype.kind == "b" else "number", None, short)


def _from_objects(array: Array, name: str) -> Column:
    pandas = sys.modules.get("pandas")
    blanks = [None, np.ma.masked, *([pandas.NA, pandas.NaT] if pandas else [])]
    encoded = _core.encode(array, blanks)
    if encoded is not None:
        return Labels(*encoded) if encoded[1] else Numbers(np.full(len(array), np.nan), len(array))

    blank_types = {type(blank) for blank in blanks}
    odd = [cls for cls in set(map(type, array)) - blank_types if not _is_scalar(cls)]
    if odd:
        raise not_a_vector(name, f"values of type {listed(sorted(c.__name__ for c in odd))}")
    present = np.array([type(x) not in blank_types and x == x for x in array], dtype=bool)
    try:
        return _from_present_objects(array[present], present, name)
    except OverflowError:
        raise DataError(f"{name!r} holds a value too large for floating point.") from None


def _is_scalar(cls: type) -> bool:
    from uuid import UUID

    is_complex = issubclass(cls, Complex) and not issubclass(cls, Real)
    return issubclass(cls, (*_SCALARS, UUID)) and not is_complex


def _from_present_objects(values: Array, present: Mask, name: str) -> Column:
    types = set(map(type, values))

    def all_are(*bases: type) -> bool:
        return all(issubclass(cls, bases) for cls in types)

    def spread(own: Array) -> Array:
        whole = np.full(len(present), "NaT" if own.dtype.kind in "Mm" else 0, own.dtype)
        whole[present] = own
        return whole

    if all_are(bool, np.bool_):
        return _from_numbers(spread(values.astype(bool)), ~present)
    if all_are(timedelta, np.timedelta64):
        return Times(spread(values.astype("m8[us]")), name)
    if all_are(time):
        spans = [datetime.combine(datetime.min, x, None) - datetime.min for x in values]
        return Times(spread(np.array(spans, "m8[us]")), name)
    if all_are(date, np.datetime64):
        zone = _common_zone(values, name)
        moments = [x.astimezone(UTC).replace(tzinfo=None) for x in values] if zone else values
        return Times(spread(np.array(moments, "M8[us]")), name, zone)
    if all_are(np.float32) or all_are(np.float16):
        return _from_numbers(spread(values.astype(types.pop())), ~present)
    if all_are(int, np.integer) and all(abs(int(x)) < 2**63 for x in values):
        return _from_numbers(spread(values.astype(np.int64)), ~present)
    if all_are(Number, np.bool_):
        floats = np.where(present, spread(values.astype(np.float64)), np.nan)
        return Numbers(floats, len(floats), exact=partial(_exact_labels, values, present))
    texts = [text_of(x).encode(errors="backslashreplace").decode() for x in values]
    return spread_out(Labels.encode(np.array(texts, dtype=object)), present)


def _common_zone(moments: Array, name: str) -> str:
    """The zone that some times share; UTC if they have several."""
    # By identity, since the zones of dateutil cannot be hashed.
    zones = {id(zone): zone for zone in (getattr(moment, "tzinfo", None) for moment in moments)}
    names = {"" if zone is None else zone_name(zone) for zone in zones.values()}
    if len(names) > 1 and "" in names:
        raise DataError(f"Some times of {name!r} have a zone and some have none. Give all a zone.")
    return names.pop() if len(names) == 1 else "UTC"


def _exact_labels(values: Array, present: Mask) -> Labels:
    found: dict[object, int] = {}
    codes = np.array([found.setdefault(as_written(x), len(found)) for x in values], np.int32)
    return spread_out(Labels(codes, numeric_levels(found), "number"), present)
