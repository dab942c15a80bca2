"""The two kinds of column: numbers, and labels held as codes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linmod import _core
from linmod.formula import format_number

Floats: TypeAlias = NDArray[np.float64]
Kind: TypeAlias = Literal["number", "logical", "date", "duration", "text", "category"]

MICROSECONDS_PER_DAY = 86_400e6


def level_name(value: object) -> str:
    """A level as R would name it. Equal numbers get one name, whatever their type."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | np.integer | np.floating):
        is_long_integer = 1e15 <= abs(float(value)) <= 2**64 and value == int(value)
        return str(int(value)) if is_long_integer else format_number(float(value))
    return str(value).removesuffix(" 00:00:00")


class Labels:
    """A code for each row, which indexes `values`. Any other code is missing."""

    def __init__(self, codes: Any, values: list[Any], kind: Kind = "text") -> None:
        self.codes = codes  # an integer array or Arrow column
        self.length = len(codes)
        self.values = values
        self.kind = kind

    @classmethod
    def encode(cls, values: Any, kind: Kind = "text") -> "Labels":
        """The labels of anything that the core's `encode` takes."""
        encoded = _core.encode(values)
        assert encoded is not None, "only arrays of objects are ever declined"
        return cls(*encoded, kind)

    def __len__(self) -> int:
        return self.length

    @cached_property
    def names(self) -> list[str]:
        """The name of each code."""
        return self.values if self.kind == "text" else [level_name(v) for v in self.values]

    def used(self, keep: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The codes that some rows hold."""
        return np.flatnonzero(np.bincount(self.code_array()[keep] + 1)[1:])

    def levels(self, keep: NDArray[np.bool_] | None = None) -> list[str]:
        """The names in order: as declared for a category, and otherwise sorted by value."""
        order = range(len(self.values)) if keep is None else self.used(keep).tolist()
        if self.kind != "category":
            order = sorted(order, key=self.values.__getitem__)
        names = self.names
        return list(dict.fromkeys([names[code] for code in order]))

    def recoded(self, table: Sequence[float] | Floats) -> tuple[Any, None, Floats]:
        """An input for the core that reads each code as its entry in `table`."""
        return self.codes, None, np.asarray(table, dtype=np.float64)

    def code_array(self) -> NDArray[np.int32]:
        """The codes, with -1 where they are missing."""
        return self._code_array

    @cached_property
    def _code_array(self) -> NDArray[np.int32]:
        if isinstance(self.codes, np.ndarray):
            return self.codes.astype(np.int32, copy=False)
        return np.nan_to_num(Numbers(self.codes, len(self)).floats(), nan=-1).astype(np.int32)

    def labels(self) -> "Labels":
        return self

    def take(self, rows: NDArray[np.integer[Any]]) -> "Labels":
        """Some of the rows, with only the values that they hold."""
        codes = self.code_array()[rows]
        used = np.unique(codes[codes >= 0])
        renumbered = np.where(codes < 0, -1, np.searchsorted(used, codes)).astype(np.int32)
        return Labels(renumbered, [self.values[code] for code in used], self.kind)


class Numbers:
    """Numbers, truth values, or dates and durations in microseconds. NaN is missing."""

    __slots__ = ("_labels", "kind", "length", "source")

    def __init__(self, source: Any, length: int, kind: Kind = "number") -> None:
        self.source = source  # an input for the core
        self.length = length
        self.kind = kind

    def __len__(self) -> int:
        return self.length

    def floats(self) -> Floats:
        """The values, which may be the user's own array."""
        if isinstance(self.source, np.ndarray):
            return self.source.astype(np.float64, copy=False)
        values: Floats = _core.evaluate([None], 0, [self.source], self.length)[0]
        return values

    def labels(self) -> Labels:
        """The distinct values as levels."""
        if not hasattr(self, "_labels"):
            self._labels = self._encode()
        return self._labels

    def _encode(self) -> Labels:
        values, mask = self.source[:2] if isinstance(self.source, tuple) else (self.source, None)
        # Integers are compared as integers, since ids can pass 2**53.
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
            labels = Labels.encode(values.astype(np.int64, copy=False), self.kind)
            if values.dtype == np.uint64:
                labels.values = [value % 2**64 for value in labels.values]
            if mask is not None:
                labels.codes[mask.view(bool)] = -1
        elif isinstance(values, _core.ArrowColumn) and values.holds_long_integers:
            labels = Labels.encode(values, self.kind)
        else:
            labels = Labels.encode(self.floats(), self.kind)
        if self.kind == "logical":
            labels.values = [bool(value) for value in labels.values]
        elif self.kind != "number":
            unit = "datetime64[us]" if self.kind == "date" else "timedelta64[us]"
            labels.values = np.array(labels.values).astype(np.int64).view(unit).tolist()
        return labels

    def take(self, rows: NDArray[np.integer[Any]]) -> "Numbers":
        source = self.source
        if isinstance(source, np.ndarray):
            return Numbers(source[rows], len(rows), self.kind)
        if isinstance(source, tuple):  # values and their mask
            return Numbers((source[0][rows], source[1][rows], None), len(rows), self.kind)
        return Numbers(self.floats()[rows], len(rows), self.kind)


Column: TypeAlias = Numbers | Labels
