"""One batch of a stream, held to the kinds of column that the stream began with."""

import zlib
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

import numpy as np

from linmod import _core
from linmod.caching import cached_property
from linmod.data import (
    Array,
    Column,
    CoreInput,
    Frame,
    Inputs,
    Kind,
    Labels,
    Numbers,
    UserFrame,
    as_frame,
)
from linmod.data.columns import KIND_WORDS, as_kind, is_blank
from linmod.errors import DataError, suggest

T = TypeVar("T")
# The columns to read, each with the kind that it must hold; None for any kind.
Kinds: TypeAlias = Mapping[str, Kind | None]


class Batch(Frame):
    watched: tuple[str, ...] | None = None  # the columns to fingerprint, if another pass may follow

    def __init__(self, frame: Frame, kinds: Kinds, place: str, start: int | None) -> None:
        super().__init__(None, frame.names, frame.length)
        self._frame, self._kinds = frame, kinds
        self._place, self.start, self.index = place, start, frame.index
        if absent := [name for name in kinds if name not in frame]:
            raise DataError(f"There is no column {absent[0]!r}.{suggest(absent[0], frame.names)}")

    def _convert(self, name: str, position: int) -> Column:
        column, kind = self._frame.column(name), self._kinds.get(name)
        if kind is None or column.kind == kind or {column.kind, kind} == {"text", "category"}:
            return column
        if (converted := as_kind(column, kind)) is not None:
            return converted
        raise DataError(
            f"{name!r} holds {KIND_WORDS[column.kind]}{_example(column)}, where it held "
            f"{KIND_WORDS[kind]} before. Tell the reader the column's type, and which values "
            "mean missing."
        )

    def count_rows(self) -> int:
        # The columns of a mapping that the model does not use may be of any length.
        is_unknown = self.length is None and self._kinds
        return len(self.column(next(iter(self._kinds)))) if is_unknown else self._frame.count_rows()

    @cached_property
    def fingerprint(self) -> _core.Fingerprint:
        return _core.Fingerprint.of(self._watched_inputs(), self.count_rows())

    def moments(self, layout: _core.Layout, inputs: Inputs, is_precise: bool) -> _core.Moments:
        """Sums the rows, and takes the fingerprint while they are in the cache."""
        if not self.watched:
            return layout.moments(inputs, is_precise)
        moments, self.fingerprint = layout.watched_moments(
            inputs, is_precise, self._watched_inputs()
        )
        return moments

    def _watched_inputs(self) -> Inputs:
        return [_as_numbers(self.column(name)) for name in self.watched or ()]

    @property
    def library(self) -> str:
        return type(self._frame.data).__module__.partition(".")[0]

    def _with_columns(self, columns: Mapping[str, Array]) -> UserFrame:
        return self._frame.with_columns(columns)

    def describe_row(self, row: int) -> str:
        if self.start is None:
            return f"row {row} of {self._place} (counting from 0)"
        return f"row {self.start + row} (counting from 0; in {self._place})"


def _as_numbers(column: Column) -> CoreInput:
    if isinstance(column, Numbers):
        return column.source
    # Each batch has its own codes, so a label counts as a number made from its name.
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, column.names)), float)
    return column.recoded(hashes / 2**32)


def _example(column: Column) -> str:
    """A value that kept a column from being read as numbers."""
    for value in column.values if isinstance(column, Labels) else ():
        try:
            float(value)
        except (TypeError, ValueError):
            return f", such as {value!r}"
    return ""


def run_on_batch(
    work: Callable[[Batch], T], data: object, kinds: Kinds, place: str, start: int | None = None
) -> tuple[T, int]:
    """The result of some work on a user's frame, and its rows. Errors say which batch it is."""
    try:
        batch = Batch(as_frame(data), kinds, place, start)
        return work(batch), batch.count_rows()
    except DataError as error:
        if place in str(error):
            raise
        raise DataError(f"In {place} (counting from 0): {error}") from None


def kinds_shown(batch: Batch, names: tuple[str, ...]) -> dict[str, Kind]:
    """The kinds of those columns that have a value in this batch."""
    return {name: batch.column(name).kind for name in names if not is_blank(batch.column(name))}
