"""The keys of many fits, and the rows that belong to each."""

import reprlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linmod import _core
from linmod.data import Column, Frame, Labels, as_column
from linmod.errors import DataError, LinmodError

Indices = NDArray[np.integer[Any]]


class KeyColumn(NamedTuple):
    """One part of every fit's key."""

    name: str
    values: list[Any]  # distinct; a missing one is None, and comes last
    codes: Indices  # for each fit, an index into `values`
    is_in_order: bool  # whether `values` have an order of their own, as categories do

    def array(self) -> NDArray[Any]:
        """The values, as numbers if they all are."""
        types = set(map(type, self.values))
        if len(types) == 1 and types <= {bool, int, float}:
            array = np.array(self.values)
            if array.dtype.kind != "f" or types == {float}:  # long integers must not be rounded
                return array
        return np.fromiter(self.values, object, len(self.values))

    def ranks(self) -> Indices:
        """Each fit's place in this column's order."""
        if self.is_in_order:
            return self.codes
        present = len(self.values) - (self.values[-1] is None)
        ranks = np.arange(len(self.values))
        ranks[np.argsort(self.array()[:present])] = np.arange(present)
        return ranks[self.codes]


class Keys:
    """The fits are numbered as they were met, and put in order only when they are looked at."""

    def __init__(self, columns: Sequence[KeyColumn], are_tuples: bool) -> None:
        self._columns = columns
        self._are_tuples = are_tuples
        self.names = [column.name for column in columns]
        self.count = len(columns[0].codes)

    @cached_property
    def order(self) -> Indices:
        """The fits' numbers, in the order of their keys."""
        return np.lexsort([column.ranks() for column in reversed(self._columns)])

    @cached_property
    def arrays(self) -> list[NDArray[Any]]:
        """Each part of the keys, in order."""
        return [column.array()[column.codes[self.order]] for column in self._columns]

    @cached_property
    def numbers(self) -> dict[Any, int]:
        """Each key's fit, in order."""
        parts = [array.tolist() for array in self.arrays]
        keys = zip(*parts, strict=True) if self._are_tuples else parts[0]
        return dict(zip(keys, self.order.tolist(), strict=True))

    def find(self, key: Any) -> int | None:
        try:
            if key not in self.numbers:
                key = tuple(map(_as_stored, key)) if isinstance(key, tuple) else _as_stored(key)
            return self.numbers.get(key)
        except (TypeError, LinmodError):
            return None


def _as_stored(value: Any) -> Any:
    """A value as a column would hold it: any date as a datetime, and any missing value as None."""
    labels = as_column(np.fromiter([value], object), "key").labels()
    return labels.values[0] if labels.code_array()[0] >= 0 else None


def group_rows(frame: Frame, by: Any, missing: str) -> tuple[Keys, _core.Grouping]:
    """Groups by a column, by a list of columns, or by a vector with a label for each row."""
    is_several = isinstance(by, list | tuple) and all(isinstance(name, str) for name in by)
    if is_several and len(set(by)) < len(by) == frame.count_rows():
        is_several = False  # labels, since they repeat and there is one for each row
    if by is None or (is_several and not 0 < len(set(by)) == len(by)):
        shown = reprlib.repr(by)
        raise LinmodError(f"by must name a column, or several different ones, not {shown}.")
    if is_several or isinstance(by, str):
        named = {name: frame.column(name) for name in (by if is_several else [by])}
    else:
        label = getattr(by, "name", None)
        named = {label if label and isinstance(label, str) else "group": frame.vector(by, "by=")}
    if not frame.count_rows():
        raise DataError("The data have no rows to fit.")

    (first, groups), *others = (_encode(name, column, missing) for name, column in named.items())
    columns = [first]
    for column, codes in others:
        pairs = Labels.encode(groups * np.int64(len(column.values)) + codes)
        earlier, own = np.divmod(pairs.values, len(column.values))
        columns = [c._replace(codes=c.codes[earlier]) for c in columns]
        columns.append(column._replace(codes=own))
        groups = pairs.codes
    keys = Keys(columns, is_several)
    return keys, _core.Grouping(np.ascontiguousarray(groups, np.int32), keys.count)


def _encode(name: str, column: Column, missing: str) -> tuple[KeyColumn, Indices]:
    """A column's distinct values, and the index of each row's."""
    labels = column.labels()
    codes: Indices = labels.code_array()
    values, has_gaps = labels.values, codes.min() < 0
    if labels.kind == "number" and isinstance(getattr(column, "source", None), _core.ArrowColumn):
        values = _whole_if_possible(values)
    if has_gaps:
        if missing == "raise":
            raise DataError(
                f"{name!r} is missing in {np.count_nonzero(codes < 0):,} of the rows. Fill it in, "
                'or pass missing="drop" to fit those rows as a group with the key None.'
            )
        codes, values = np.where(codes < 0, len(values), codes), [*values, None]
    if has_gaps or labels.kind == "category":  # some values may be in no row
        is_used = np.zeros(len(values), bool)
        is_used[codes] = True
        if not is_used.all():
            codes = (np.cumsum(is_used) - 1)[codes]
            values = [values[code] for code in np.flatnonzero(is_used)]
    return KeyColumn(name, values, np.arange(len(values)), labels.kind == "category"), codes


def _whole_if_possible(values: list[Any]) -> list[Any]:
    """Arrow's short integers are read as floats, but a key such as a year should look whole."""
    if values and isinstance(values[0], float):
        floats = np.array(values)
        if (np.abs(floats) < 2**53).all() and (floats == np.rint(floats)).all():
            values = floats.astype(np.int64).tolist()
    return values
