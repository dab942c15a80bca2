"""The keys of many fits, and the rows that belong to each."""

import reprlib
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from linmod.caching import cached_property
from linmod.data import Array, Codes, Column, Frame, Indices, Labels, VectorLike, as_column
from linmod.errors import DataError, LinmodError, listed
from linmod.inference.new_rows import is_vector
from linmod.report.labels import UnknownNameError, set_apart


class KeyColumn(NamedTuple):
    """One part of every fit's key."""

    name: str
    values: Sequence[Hashable]  # distinct; a missing one is None, and comes last
    codes: Indices  # for each fit, an index into `values`
    is_in_order: bool  # whether `values` have an order of their own, as categories do

    def array(self) -> Array:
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
    def arrays(self) -> list[Array]:
        """Each part of the keys, in order."""
        return [column.array()[column.codes[self.order]] for column in self._columns]

    @cached_property
    def numbers(self) -> dict[Hashable, int]:
        """Each key's fit, in order."""
        parts = [array.tolist() for array in self.arrays]
        keys = zip(*parts, strict=True) if self._are_tuples else parts[0]
        return dict(zip(keys, self.order.tolist(), strict=True))

    def as_columns(self, taken: Iterable[str] = ()) -> dict[str, Array]:
        return set_apart(zip(self.names, self.arrays, strict=True), taken)

    def as_by(self) -> VectorLike:
        """What finds these keys in other data."""
        return self.names if self._are_tuples else self.names[0]

    def number_of(self, key: object) -> int:
        number = self.find(key)
        if number is None:
            known = listed(map(repr, self.numbers))
            raise UnknownNameError(f"There is no fit for {key!r}. The keys are {known}.")
        return number

    def find(self, key: object) -> int | None:
        try:
            if key not in self.numbers:
                key = tuple(map(_as_stored, key)) if isinstance(key, tuple) else _as_stored(key)
            return self.numbers.get(key)
        except (TypeError, LinmodError):
            return None


def _as_stored(value: object) -> Hashable:
    """A value as a column would hold it: any date as a datetime, and any missing value as None."""
    labels = as_column(np.fromiter([value], object), "key").labels()
    return labels.values[0] if labels.code_array()[0] >= 0 else None


class Groups(NamedTuple):
    keys: Keys
    codes: Codes  # the number of each row's group
    vectors: list[str]  # the parts of the key that were not columns of the data


def name_of(values: VectorLike, default: str) -> str:
    """The name of a column that is given by its name or as a vector."""
    name = values if isinstance(values, str) else getattr(values, "name", None)
    return name if name and isinstance(name, str) else default


def key_parts(frame: Frame, by: VectorLike) -> tuple[Sequence[VectorLike], bool]:
    """The names and vectors in `by`, and whether they were given as a list."""
    if isinstance(by, list | tuple):
        names = [part for part in by if isinstance(part, str)]
        rows, repeats = frame.count_rows(), len(set(names)) < len(names)
        vectors = [part for part in by if is_vector(part) and not isinstance(part, tuple)]
        # A list of text is the labels themselves if they repeat, and there is one for each row.
        if len(names) + len(vectors) < len(by) or (repeats and len(by) == rows):
            return [by], False
        if by and not repeats:
            return by, True
    elif by is not None:
        return [by], False
    shown = reprlib.repr(by)
    raise LinmodError(f"by must name a column, or several different ones, not {shown}.")


def group_rows(frame: Frame, by: VectorLike, missing: str) -> Groups:
    """Groups by a column, an index level or a vector of labels, or by a list of those."""
    parts, are_tuples = key_parts(frame, by)
    named = [(name_of(part, "group"), frame.vector(part, "by=")) for part in parts]
    if not frame.count_rows():
        raise DataError("The data have no rows to fit.")

    (first, groups), *others = (_encode(name, column, missing) for name, column in named)
    columns = [first]
    for column, codes in others:
        pairs = Labels.encode(groups * np.int64(len(column.values)) + codes)
        earlier, own = np.divmod(pairs.values, len(column.values))
        columns = [c._replace(codes=c.codes[earlier]) for c in columns]
        columns.append(column._replace(codes=own))
        groups = pairs.codes
    vectors = [name for (name, _), part in zip(named, parts, strict=True) if name is not part]
    return Groups(Keys(columns, are_tuples), np.ascontiguousarray(groups, np.int32), vectors)


def _encode(name: str, column: Column, missing: str) -> tuple[KeyColumn, Indices]:
    """A column's distinct values, and the index of each row's."""
    labels = column.labels()
    codes: Indices = labels.code_array()
    values, has_gaps = labels.values, codes.min(initial=0) < 0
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
            codes = (np.cumsum(is_used, dtype=np.int32) - 1)[codes]
            values = [values[code] for code in np.flatnonzero(is_used)]
    return KeyColumn(name, values, np.arange(len(values)), labels.kind == "category"), codes
