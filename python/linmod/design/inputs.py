"""The ways in which a design reads a frame. They are the same for fitting and predicting."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from linmod.data import Array, Column, CoreInput, Frame, Kind, Labels, Mask, Numbers, as_column
from linmod.data.columns import KIND_WORDS, as_kind
from linmod.data.levels import respelt
from linmod.data.times import labels_in, times_in
from linmod.errors import DataError, listed, suggest

from .program import Input, Program


class NumberInput(NamedTuple):
    """A column of numbers, truth values or times."""

    label: str
    kind: Kind
    zone: str = ""
    constants: tuple[float, ...] = ()  # that it is compared with, where float32 would round them
    as_typed: bool = False  # whether float32 values are read as the decimals that they stand for

    def read(self, program: Program, frame: Frame) -> CoreInput:
        column = frame.column(self.label)
        if column.kind == self.kind and isinstance(column, Numbers):
            if self.kind == "date":
                return times_in(self.zone, column)
            if self.constants or self.as_typed:
                return column.beside(self.constants, self.label, self.as_typed)
            return column.source
        if isinstance(converted := as_kind(column, self.kind), Numbers):
            return converted.source
        example = f", such as {column.values[0]!r}" if isinstance(column, Labels) else ""
        raise DataError(
            f"{self.label!r} holds {KIND_WORDS[column.kind]}{example}, but the model needs "
            f"{KIND_WORDS[self.kind]} there. Convert the column."
        )


class Computation(Protocol):
    def results(self, program: Program, frame: Frame) -> list[Column]: ...


class LabelSource(NamedTuple):
    """Where a factor's labels come from: a node, a function, or else a column."""

    label: str
    node: int | None = None
    # For a node, the name of each of its values 0, 1, ..., if those are not the labels.
    names: tuple[str, ...] = ()
    call: Computation | None = None
    # Each level's own name and the one that the formula gives it, if it gives any.
    renamed: tuple[tuple[str, str], ...] = ()
    zone: str = ""  # in which a column of times is labelled
    is_lumped: bool = False  # then a new level is never an error

    def labels(self, program: Program, frame: Frame) -> Labels:
        labels = self._own_labels(program, frame)
        if not self.renamed:
            return labels
        given = dict(self.renamed)
        names = [given.get(name, f"{name} (unlabelled)") for name in labels.names]
        return Labels(labels.codes, names, "category")

    def _own_labels(self, program: Program, frame: Frame) -> Labels:
        if self.call is not None:
            return self.call.results(program, frame)[0].labels()
        if self.node is None:
            return labels_in(self.zone, frame.column(self.label).labels())
        key = f"(labels of {self.label}: {program.steps(self.node)})"
        if key not in frame.columns:
            values = program.values(self.node, frame)
            labels = Numbers(values, len(values)).labels()
            if self.names:
                labels = Labels(labels.codes, [self.names[int(v)] for v in labels.values])
            frame.columns[key] = labels
        return frame.columns[key].labels()


class LevelInput:
    """A factor's codes. Labels are matched by name, and those not among `levels` are missing."""

    def __init__(self, origin: LabelSource, levels: Sequence[str]) -> None:
        self.origin = origin
        self.label = origin.label
        self.levels = list(levels)
        codes = {level: code for code, level in enumerate(levels)}
        # A level that was learnt from converted data, or in format 1, may have a longer name.
        longer = [name for name in levels if "." in name or ":" in name]
        self.codes = {respelt(name): codes[name] for name in longer} | codes

    def read(self, program: Program, frame: Frame, unused: Sequence[str] = ()) -> CoreInput:
        labels = self.origin.labels(program, frame)
        if labels.names == self.levels:  # as in each batch of one categorical column
            return labels.recoded(np.arange(len(self.levels), dtype=float))
        codes = dict.fromkeys(unused, 0) | self.codes
        return labels.recoded([codes.get(name, np.nan) for name in labels.names])

    def is_averaged(self, unseen: str) -> bool:
        """Whether a new level gets the average. Under `lump`, that is for want of an "Other"."""
        return unseen == "average" or (unseen == "error" and self.origin.is_lumped)

    def find_unseen(self, program: Program, frame: Frame) -> Mask:
        labels = self.origin.labels(program, frame)
        return np.array([*(name not in self.codes for name in labels.names), False])[
            labels.code_array()
        ]

    def unseen_levels(self, program: Program, frame: Frame) -> list[str]:
        labels = self.origin.labels(program, frame)
        if all(name in self.codes for name in labels.names):
            return []
        in_rows = labels.levels(np.ones(len(labels), dtype=bool))
        return [name for name in in_rows if name not in self.codes]

    def refuse_unseen(self, program: Program, frame: Frame) -> None:
        if not self.origin.is_lumped and (unseen := self.unseen_levels(program, frame)):
            raise DataError(
                f"{self.label!r} has a level that the fit never saw: {listed(map(repr, unseen))}."
                f"{suggest(unseen[0], self.levels)} The fitted levels are "
                f'{listed(map(repr, self.levels))}. For such rows, pass unseen="average" to get '
                'the average over the levels, or unseen="nan" to get NaN.'
            )


class PresenceInput(NamedTuple):
    """Zero where a column of any kind has a value, and NaN where it has none."""

    label: str

    def read(self, program: Program, frame: Frame) -> CoreInput:
        labels = frame.column(self.label).labels()
        if labels.is_complete:
            return np.zeros(len(labels), np.uint8)  # quicker to read than one zero, broadcast
        return np.where(labels.code_array() < 0, np.nan, 0.0)


class MatchInput(NamedTuple):
    """Whether a column's label is among some names."""

    label: str
    names: frozenset[str]

    def read(self, program: Program, frame: Frame) -> CoreInput:
        labels = frame.column(self.label).labels()
        return labels.recoded([name in self.names for name in labels.names])


class CallInput(NamedTuple):
    """One column of the result of a user's function."""

    label: str
    function: Callable[..., object]
    # By position (None) or keyword: ("node", index), ("column", name) or ("value", constant).
    arguments: tuple[tuple[str | None, str, Any], ...]
    position: int = 0

    @property
    def _key(self) -> str:
        return f"(result of {self.label} by {id(self.function)})"

    def was_made(self, frame: Frame) -> bool:
        return f"{self._key}[0]" in frame.columns

    def results(self, program: Program, frame: Frame) -> list[Column]:
        """Calls the function, once for each frame."""
        key = self._key
        if not (rows := frame.count_rows()):  # many functions fail on no values
            return [Numbers(np.empty(0), 0)] * (self.position + 1)
        if not self.was_made(frame):
            for position, column in enumerate(self.on(self.vectors(program, frame), rows)):
                frame.columns[f"{key}[{position}]"] = column
        count = sum(name.startswith(key) for name in frame.columns)
        return [frame.columns[f"{key}[{position}]"] for position in range(count)]

    def vectors(self, program: Program, frame: Frame) -> list[Array]:
        """The arguments that have a value for each row: numbers, or labels as objects."""
        vectors = []
        for _, kind, argument in self.arguments:
            if kind == "node":
                vectors.append(program.values(argument, frame))
            elif kind == "column":
                labels = frame.column(argument).labels()
                vectors.append(np.array([*labels.values, None], dtype=object)[labels.code_array()])
        return vectors

    def on(self, vectors: Sequence[Array], rows: int) -> list[Column]:
        absent, given = np.zeros(rows, dtype=bool), iter(vectors)
        for vector in vectors:
            absent |= (
                np.equal(vector, np.array(None)) if vector.dtype == object else np.isnan(vector)
            )
        values = [(key, x if kind == "value" else next(given)) for key, kind, x in self.arguments]
        positional = [value for key, value in values if key is None]
        named = {key: value for key, value in values if key is not None}
        with np.errstate(all="ignore"):
            result: Any = self.function(*positional, **named)
        parts = list(np.asarray(result).T) if np.ndim(result) == 2 else [result]
        columns = [as_column(part, self.label) for part in parts]
        if not columns or any(len(column) != rows for column in columns):
            raise DataError(f"{self.label} must give a value for each of the {rows:,} rows.")
        for index, column in enumerate(columns):
            if isinstance(column, Numbers):
                # The core drops a NaN input unseen, so one made from present values is marked.
                made = np.isnan(column.floats()) & ~absent
                if made.any():
                    columns[index] = Numbers(np.where(made, np.inf, column.floats()), rows)
        return columns

    def read(self, program: Program, frame: Frame) -> CoreInput:
        results = self.results(program, frame)
        column = results[self.position] if self.position < len(results) else None
        if not isinstance(column, Numbers):
            raise DataError(f"{self.label} must give numbers, in the same columns every time.")
        return column.source


def calls_among(sources: Iterable[Input]) -> list[CallInput]:
    """The calls of the user's functions that some inputs read, as numbers or as labels."""
    calls = (each.origin.call if isinstance(each, LevelInput) else each for each in sources)
    return [call for call in calls if isinstance(call, CallInput) and not call.position]
