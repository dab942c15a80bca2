"""The arithmetic that the core evaluates block by block, and the inputs that feed it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeAlias

from linmod import _core
from linmod.data import CoreInput, Floats, Frame, Indices, Inputs
from linmod.errors import CoreError, DataError, NegativeWeightError, NotFiniteError

Node: TypeAlias = tuple[str, tuple[int, ...], tuple[float, ...]] | None
# One variable of a term: ("numeric", first node, count), or its coding and (factor, 0).
Part: TypeAlias = tuple[str, int, int]
# A contrast's name and its baseline, or else its columns, each as (level, value) pairs.
CoreContrast: TypeAlias = tuple[str, int] | list[list[tuple[int, float]]]
# A factor: its node, its number of levels, its contrast, and whether unused levels stay.
CoreFactor: TypeAlias = tuple[int, int, CoreContrast, bool]


class Input(Protocol):
    """A way to get one column for the core from any frame. It holds no rows."""

    @property
    def label(self) -> str: ...

    def read(self, program: "Program", frame: Frame) -> CoreInput: ...


class OtherRow(Protocol):
    """A way from each row to another, whose values it reads."""

    @property
    def call(self) -> object: ...

    @property
    def keys(self) -> list[str]: ...

    @property
    def need(self) -> str: ...

    def rows(self, frame: Frame) -> tuple[Frame, Indices]: ...


class Program:
    """Nodes in order of evaluation. `None` reads the next input."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.inputs: dict[int, Input] = {}  # by node
        self.labels: dict[int, object] = {}  # what the user wrote for a computed node
        self.subset: int | None = None
        self.required: tuple[int, ...] = ()  # nodes outside the model that a row must also have
        self.shifts: list[OtherRow] = []
        self._known: dict[object, int] = {}

    def copy(self) -> "Program":
        """A copy to add scratch nodes to."""
        other = Program()
        other.nodes, other.inputs = self.nodes.copy(), self.inputs.copy()
        other.labels, other._known = self.labels.copy(), self._known.copy()
        other.subset, other.shifts = self.subset, self.shifts.copy()
        other.required = self.required
        return other

    def read(self, source: Input, key: object = None) -> int:
        """The node of an input. Inputs with the same `key` are read once."""
        node = self._known.get(key)
        if node is None:
            node = len(self.nodes)
            self.nodes.append(None)
            self.inputs[node] = source
            if key is not None:
                self._known[key] = node
        return node

    def apply(self, function: str, *operands: int, numbers: Iterable[float] = ()) -> int:
        """The node of a function of earlier nodes."""
        step = (function, operands, tuple(numbers))
        node = self._known.setdefault(step, len(self.nodes))
        if node == len(self.nodes):
            self.nodes.append(step)
        return node

    def constant(self, value: float) -> int:
        return self.apply("constant", numbers=(float(value),))

    def power(self, base: int, exponent: int) -> int:
        """A positive whole power by repeated squaring, which the precise pass carries exactly."""
        if exponent == 1:
            return base
        if exponent % 2:
            return self.apply("*", self.power(base, exponent - 1), base)
        half = self.power(base, exponent // 2)
        return self.apply("*", half, half)

    def consecutive(self, nodes: Sequence[int]) -> range:
        """Nodes with the same values that follow one another, as a variable's columns must."""
        if list(nodes) == list(range(nodes[0], nodes[0] + len(nodes))):
            return range(nodes[0], nodes[0] + len(nodes))
        one = self.constant(1)
        self.nodes.extend(("*", (node, one), ()) for node in nodes)
        return range(len(self.nodes) - len(nodes), len(self.nodes))

    def upstream(self, roots: Iterable[int | None]) -> set[int]:
        """The nodes that some nodes are computed from, themselves included."""
        found = {root for root in roots if root is not None}
        waiting = list(found)
        while waiting:
            step = self.nodes[waiting.pop()]
            fresh = set(step[1]) - found if step else set()
            found |= fresh
            waiting.extend(fresh)
        return found

    def is_constant(self, node: int) -> bool:
        return self.inputs.keys().isdisjoint(self.upstream([node]))

    def steps(self, node: int) -> list[object]:
        """How a node is computed. The same text can have learnt other constants in another fit."""
        return [self.nodes[each] or self.label(each) for each in sorted(self.upstream([node]))]

    def columns(self, frame: Frame, needed: set[int] | None = None) -> Inputs:
        """The core's inputs from a frame, with None for those that are not needed."""
        return [
            source.read(self, frame) if needed is None or node in needed else None
            for node, source in self.inputs.items()
        ]

    def values(self, node: int, frame: Frame) -> Floats:
        """A node's value in every row of a frame, NaN where it is missing."""
        inputs = self.columns(frame, self.upstream([node]))
        values: Floats = _core.evaluate(self.nodes, node, inputs, frame.count_rows())[0]
        return values

    def checked_values(self, node: int, frame: Frame) -> Floats:
        """The same, refusing values that are infinite, or NaN although their inputs are present."""
        inputs = self.columns(frame, self.upstream([node]))
        with self.explaining(frame):
            _core.Layout(self.nodes, [node]).moments(inputs, False)
        return self.values(node, frame)

    def at(self, node: int, inputs: Sequence[CoreInput | None] | None = None) -> float:
        """A node's value, given one value of each input that it needs."""
        inputs = [None] * len(self.inputs) if inputs is None else inputs
        return float(_core.evaluate(self.nodes, node, inputs, 1)[0, 0])

    def label(self, node: int) -> str:
        return (
            self.inputs[node].label if node in self.inputs else str(self.labels.get(node, "A term"))
        )

    @contextmanager
    def explaining(self, frame: Frame) -> Iterator[None]:
        """Gives the core's refusals of a frame's rows their names."""
        try:
            yield
        except CoreError as error:
            raise self.explain(error, frame) from None

    def explain(self, error: CoreError, frame: Frame) -> DataError:
        """The core's complaint about a row, in the user's own names."""
        if isinstance(error, NegativeWeightError):
            row = frame.describe_row(error.row)
            return DataError(f"The weights must not be negative, but {row} has {error.value:g}.")
        if not isinstance(error, NotFiniteError):
            return DataError(f"{str(error)[:1].upper()}{str(error)[1:]}.")
        what = "not a number" if math.isnan(error.value) else f"infinite ({error.value})"
        way_out = "Change the transform, or leave such rows out with subset=."
        if hasattr(self.inputs.get(error.node), "function"):  # whose NaNs arrive as infinity
            what = "not finite"
        elif error.node in self.inputs:
            way_out = "Correct the value, or make it missing to drop the row."
        row = frame.describe_row(error.row)
        return DataError(f"{self.label(error.node)} is {what} at {row}. {way_out}")
