"""The two kinds of column: numbers, and labels held as codes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linmod import _core
from linmod.caching import cached_property
from linmod.errors import DataError

from .levels import LARGEST_EXACT_INTEGER, level_names, numeric_levels
from .types import Buffer, Codes, CoreInput, Floats, Indices, Mask

Kind: TypeAlias = Literal["number", "logical", "date", "duration", "text", "category"]
ShortFloat: TypeAlias = type[np.float32] | type[np.float16]

KIND_WORDS = {
    "number": "numbers",
    "logical": "true or false values",
    "date": "dates",
    "duration": "durations",
    "text": "text",
    "category": "categories",
}
MICROSECONDS_PER_DAY = 86_400e6


class Labels:
    """A code for each row, which indexes `values`. Any other code is missing."""

    def __init__(self, codes: Buffer, values: Sequence[Any], kind: Kind = "text") -> None:
        self.codes: Any = codes
        self.length = len(codes)
        self.distinct = values  # the same as `values`, but many ids may be in an array
        self.kind = kind

    @classmethod
    def encode(cls, values: Buffer, kind: Kind = "text") -> "Labels":
        """The labels of anything that the core's `encode` takes."""
        encoded = _core.encode(values)
        assert encoded is not None, "only arrays of objects are ever declined"
        return cls(*encoded, kind)

    def __len__(self) -> int:
        return self.length

    @cached_property
    def values(self) -> list[Any]:
        return self.distinct if isinstance(self.distinct, list) else list(self.distinct)

    @cached_property
    def names(self) -> list[str]:
        """The name of each code."""
        return self.values if self.kind == "text" else level_names(self.values)

    def ascend(self) -> bool:
        """Whether the codes follow the order of their values."""
        try:
            return self.values == sorted(self.values)
        except TypeError:
            return False

    def used(self, keep: Mask) -> NDArray[np.intp]:
        """The codes that some rows hold."""
        return np.flatnonzero(np.bincount(self.code_array()[keep] + 1)[1:])

    def levels(self, keep: Mask | None = None) -> list[str]:
        """The names in order: as declared for a category, and otherwise sorted by value."""
        order = range(len(self.values)) if keep is None else self.used(keep).tolist()
        if self.kind != "category":
            order = sorted(order, key=self.values.__getitem__)
        names = self.names
        return list(dict.fromkeys([names[code] for code in order]))

    def recoded(self, table: Sequence[float] | Floats) -> CoreInput:
        """An input for the core that reads each code as its entry in `table`."""
        return self.codes, None, np.asarray(table, dtype=np.float64)

    def with_values(self, values: Sequence[object], kind: Kind | None = None) -> "Labels":
        """The same rows, with another value for each code."""
        return Labels(self.codes, list(values), kind or self.kind)

    def code_array(self) -> Codes:
        """The codes, with -1 where they are missing."""
        return self._code_array

    @cached_property
    def _code_array(self) -> Codes:
        if isinstance(self.codes, np.ndarray):
            return self.codes.astype(np.int32, copy=False)
        return np.nan_to_num(Numbers(self.codes, len(self)).floats(), nan=-1).astype(np.int32)

    @cached_property
    def is_complete(self) -> bool:
        """Whether no row is missing."""
        return not self.length or bool(self.code_array().view(np.uint32).max() < len(self.distinct))

    def labels(self) -> "Labels":
        return self

    def take(self, rows: Indices) -> "Labels":
        """Some of the rows, with only the values that they hold."""
        codes = self.code_array()[rows]
        used = np.unique(codes[codes >= 0])
        renumbered = np.where(codes < 0, -1, np.searchsorted(used, codes)).astype(np.int32)
        return Labels(renumbered, [self.values[code] for code in used], self.kind)


class Numbers:
    """Numbers, truth values, or dates and durations in microseconds. NaN is missing.

    Where floats would merge values that differ, as long ids do, `exact` gives the levels.
    `short` is the type that the user's values had, if it was a float of under 64 bits.
    """

    __slots__ = ("_exact", "_labels", "kind", "length", "short", "source")
    _labels: Labels

    def __init__(
        self,
        source: CoreInput,
        length: int,
        kind: Kind = "number",
        exact: Callable[[], Labels] | None = None,
        short: ShortFloat | None = None,
    ) -> None:
        self.source: CoreInput = source
        self.length = length
        self.kind = kind
        self.short = short
        self._exact = exact

    def __len__(self) -> int:
        return self.length

    def floats(self) -> Floats:
        """The values, which may be the user's own array."""
        if isinstance(self.source, np.ndarray):
            return self.source.astype(np.float64, copy=False)
        values: Floats = _core.evaluate([None], 0, [self.source], self.length)[0]
        return values

    def beside(self, constants: Sequence[float], name: str, as_typed: bool = False) -> CoreInput:
        """The values, to compare with some constants: a float32 0.1 is not above 0.1, but equal.

        With `as_typed`, every short float becomes the short decimal that it stands for, if any.
        """
        if self.short is None:
            for constant in constants:
                self._refuse_merged_ids(constant, name)
            return self.source
        widened = self.floats()  # a copy, since the source is shorter
        values = _decimals(widened, self.short) if as_typed else widened
        with np.errstate(over="ignore"):
            stored = np.array(constants).astype(self.short).astype(np.float64)
        for constant, rounded in zip(constants, stored, strict=True):
            if np.isfinite(rounded) and rounded:
                values[widened == rounded] = constant
        return values

    def _refuse_merged_ids(self, constant: float, name: str) -> None:
        if abs(constant) < LARGEST_EXACT_INTEGER:
            return
        ids = self.take(np.flatnonzero(self.floats() == constant)).labels().values
        if len(ids) > 1:
            raise DataError(
                f"A number in a formula has 16 digits, too few to tell {ids[0]} from {ids[1]} in "
                f"{name!r}. Make the condition a column first, or the ids text."
            )

    def labels(self) -> Labels:
        """The distinct values as levels."""
        if not hasattr(self, "_labels"):
            self._labels = self._exact() if self._exact else self._encode()
        return self._labels

    def _encode(self) -> Labels:
        values, mask = self.source[:2] if isinstance(self.source, tuple) else (self.source, None)
        # Integers are compared as integers, since ids can pass 2**53.
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
            present = slice(None) if mask is None else mask == 0
            labels = Labels.encode(values[present].astype(np.int64, copy=False), self.kind)
            if values.dtype == np.uint64:
                labels = labels.with_values([value % 2**64 for value in labels.values])
            if mask is not None:
                labels = spread_out(labels, mask == 0)
        elif isinstance(values, _core.ArrowColumn) and values.holds_integers:
            labels = Labels.encode(values, self.kind)
        else:
            labels = Labels.encode(self.floats(), self.kind)
        if self.short is not None:
            return labels.with_values(numeric_levels(map(self.short, labels.values)))
        if self.kind == "logical":
            return labels.with_values(list(map(bool, labels.values)))
        if self.kind != "number":
            unit = "datetime64[us]" if self.kind == "date" else "timedelta64[us]"
            return labels.with_values(np.array(labels.values).astype(np.int64).view(unit).tolist())
        return labels

    def take(self, rows: Indices) -> "Numbers":
        source, is_exact = self.source, self._exact is not None
        if isinstance(source, np.ndarray):
            source = source[rows]
        elif isinstance(source, tuple):
            values, mask, _ = source
            source = np.asarray(values)[rows], None if mask is None else mask[rows], None
        else:
            is_exact |= source.holds_integers
            source = self.floats()[rows].astype(
                np.float32 if self.short else np.float64, copy=False
            )
        exact = partial(self._labels_of, rows) if is_exact else None
        return Numbers(source, len(rows), self.kind, exact, self.short)

    def _labels_of(self, rows: Indices) -> Labels:
        return self.labels().take(rows)


def _decimals(values: Floats, short: ShortFloat) -> Floats:
    """Widened floats as the decimals of few digits that round to them, such as 0.7."""
    found, most = values.copy(), np.finfo(short).precision + 1
    with np.errstate(all="ignore"):
        leading = np.floor(np.log10(np.abs(values)))
        for digits in (most, most - 1):
            unit = 10.0 ** np.clip(digits - 1 - leading, 0, 22)  # higher powers are not exact
            decimals = np.rint(values * unit) / unit
            np.copyto(found, decimals, where=decimals.astype(short) == values)
    return found


def spread_out(labels: Labels, present: Mask) -> Labels:
    """The labels of the rows that are present, among all the rows."""
    codes = np.full(len(present), -1, np.int32)
    codes[present] = labels.code_array()
    return Labels(codes, labels.distinct, labels.kind)


Column: TypeAlias = Numbers | Labels


def is_blank(column: Column) -> bool:
    """Whether every value is missing, so that a reader could only guess at the column's type."""
    return (
        not column.values if isinstance(column, Labels) else bool(np.isnan(column.floats()).all())
    )


def as_kind(column: Column, kind: Kind) -> Column | None:
    """A column of another kind as one of this kind, if no value changes its meaning."""
    if isinstance(column, Numbers) and (column.kind, kind) == ("logical", "number"):
        return Numbers(column.source, len(column))
    if is_blank(column):
        if kind in ("text", "category"):
            return Labels(np.full(len(column), -1, np.int32), [], kind)
        return Numbers(np.full(len(column), np.nan), len(column), kind)
    if isinstance(column, Numbers) and (column.kind, kind) == ("number", "logical"):
        values = column.floats()
        if np.isin(values[~np.isnan(values)], (0, 1)).all():
            return Numbers(values, len(values), kind)
    return None
