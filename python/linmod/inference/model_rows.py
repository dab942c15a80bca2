"""Averages of the model's rows, which means, slopes and unseen levels are all made of.

Such an average is a *statement*: a multiple of each coefficient and then a constant, from any
offset, all in double-double. The rows themselves are never built. The core sums each product of
numbers within the cells of its term's factors, and the contrasts apply to those sums.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.data import CoreInput, Floats, Frame, Inputs, Mask
from linmod.design import Design, Factor, Program
from linmod.errors import LinmodError
from linmod.estimate import precise
from linmod.estimate.precise import DOUBLE, Reals

MAX_NUMBERS = 50_000_000

Change: TypeAlias = Callable[[int], int | None]


class Supplied(NamedTuple):
    """An input that the analysis has in hand."""

    label: str
    values: CoreInput

    def read(self, program: Program, frame: Frame) -> CoreInput:
        return self.values


class TermSums(NamedTuple):
    """Where the sums behind one term's columns will be."""

    term: int
    starts: list[int | None]  # for each product of its numbers; None where that is zero
    # By position in the term: each level's share, for a factor that is not read from the rows.
    shares: dict[int, Floats]


def require_room(rows: int, columns: int, purpose: str) -> None:
    if rows * columns > MAX_NUMBERS:
        raise LinmodError(
            f"{purpose} would need {rows:,} rows of {columns:,} numbers, and the limit is "
            f"{MAX_NUMBERS:,} in all. Ask for fewer at once."
        )


def roots_of_terms(design: Design) -> set[int]:
    """The nodes of the terms' variables, and that of the offset."""
    nodes = {
        node for term in design.terms.terms for i in term for node in design.variables[i].nodes
    }
    return nodes if design.offset is None else nodes | {design.offset}


class Averages:
    """Averages within groups of rows. Ask for each, take the sums, and read each from those.

    `program` is a copy of the design's. Its node `group` is from 0 to `groups`, or NaN.
    """

    def __init__(
        self, design: Design, program: Program, group: int, groups: int, weight: int | None = None
    ) -> None:
        self._design, self._program = design, program
        self._group, self._groups, self._weight = group, groups, weight
        self._starts: dict[tuple[int, int, int], int] = {}
        self._size = 0
        self._codings: dict[int, Reals] = {}
        self._start_of(program.constant(1), group, groups)

    def _start_of(self, node: int, cell: int, cells: int) -> int:
        if self._weight is not None:
            node = self._program.apply("*", node, self._weight)
        if (key := (node, cell, cells)) not in self._starts:
            self._starts[key], self._size = self._size, self._size + cells
        return self._starts[key]

    def ask(
        self,
        terms: Iterable[int],
        setting: Callable[[int], int],
        change: Change = int,
        shares: Mapping[int, Floats] = {},
    ) -> list[TermSums]:
        """For some terms' columns, after a `change` and then a `setting` of their nodes.

        The term after the last is the offset. `shares` has, by factor's node, a row for each group
        in turn, once or several times over.
        """
        design, program, blocks = self._design, self._program, []
        for term in terms:
            numbers: list[Iterable[int]] = []
            cell, cells, mixed = self._group, self._groups, {}
            if term < len(design.parts):
                variables = [variable for variable, _ in design.coded(term)]
            elif design.offset is not None:
                variables, numbers = [], [[design.offset]]
            else:
                continue
            for position, variable in enumerate(variables):
                if not isinstance(variable, Factor):
                    numbers.append(variable.nodes)
                    continue
                numbers += [] if variable.multiplier is None else [[variable.multiplier]]
                if variable.node in shares:
                    mixed[position] = shares[variable.node]
                elif program.is_constant(code := setting(variable.node)):
                    mixed[position] = _one_level(variable, program.at(code))
                else:
                    step = program.apply("*", code, program.constant(cells))
                    cell, cells = program.apply("+", cell, step), cells * len(variable.levels)
            starts = []
            for nodes in product(*reversed(numbers)):
                node = change(reduce(partial(program.apply, "*"), nodes or [program.constant(1)]))
                starts.append(None if node is None else self._start_of(setting(node), cell, cells))
            blocks.append(TermSums(term, starts, mixed))
        return blocks

    def reads(self, inputs: Iterable[int]) -> bool:
        roots = (node for key in self._starts for node in key[:2])
        return not self._program.upstream(roots).isdisjoint(inputs)

    def sums(self, inputs: Inputs, rows: int, is_precise: bool = True) -> Reals:
        """The pass over some rows. The sums of different rows add."""
        return _core.totals(self._program.nodes, list(self._starts), inputs, rows, is_precise)

    @np.errstate(all="ignore")
    def take(self, sums: Reals) -> Mask:
        """Takes over the sums of all the rows, and says which groups had any."""
        self._means, totals = sums, sums[: self._groups].copy()
        if (totals["hi"] != 1).any() or totals["lo"].any():
            (filled,) = sums["hi"].nonzero()  # few, where the groups are the levels
            sums[filled] = precise.divide(sums[filled], totals[filled % self._groups])
        return precise.rounded(totals) > 0

    @np.errstate(all="ignore")
    def read(self, blocks: Iterable[TermSums], into: Reals) -> None:
        """Writes the blocks' columns: a statement for each group, repeated if the shares were."""
        width = len(self._design.names)
        spans = [*self._design.spans, range(width, width + 1)]  # and the offset
        for block in blocks:
            into[:, spans[block.term].start : spans[block.term].stop] = self._columns(block)

    def _columns(self, block: TermSums) -> Reals:
        design = self._design
        coded = list(enumerate(design.coded(block.term) if block.term < len(design.parts) else ()))
        factors = [(at, own, full) for at, (own, full) in coded if isinstance(own, Factor)]
        numbers = {at: len(own.suffixes) for at, (own, _) in coded if not isinstance(own, Factor)}
        levels = {at: 1 if at in block.shares else len(own.levels) for at, own, _ in factors}
        cells = self._groups * math.prod(levels.values())
        values = np.zeros((len(block.starts), cells), DOUBLE)
        for row, start in zip(values, block.starts, strict=True):
            row[:] = row if start is None else self._means[start : start + cells]
        # The groups come first, and then the variables from the last, since the first is fastest.
        order = [*reversed(numbers), *reversed(levels), len(coded)]
        values = values.reshape([(numbers | levels).get(at, self._groups) for at in order])
        values = values.transpose([order.index(at) for at in range(len(coded), -1, -1)])
        if (rows := max(map(len, block.shares.values()), default=0)) > self._groups:
            values = values[np.arange(rows) % self._groups]
        for at, factor, is_full in factors:
            values = values.swapaxes(len(coded) - at, -1)
            if (shares := block.shares.get(at)) is not None:
                shares = shares.reshape(len(shares), *[1] * (len(coded) - 1), -1)
                is_exact = np.isin(shares, (-1, 0, 1)).all()
                values = (precise.scaled if is_exact else precise.multiply)(values, shares)
            values = self._coded(values, factor, is_full).swapaxes(len(coded) - at, -1)
        return values.reshape(len(values), -1)

    def _coded(self, values: Reals, factor: Factor, is_full: bool) -> Reals:
        """From a factor's levels, along the last axis, to its columns."""
        kind, base = factor.contrast
        if is_full or kind == "treatment":
            return values if is_full else values[..., np.arange(len(factor.levels)) != base]
        if id(factor) not in self._codings:
            self._codings[id(factor)] = precise.widened(factor.coding(False))
        flat = np.ascontiguousarray(values).reshape(-1, len(factor.levels))
        return precise.product(flat, self._codings[id(factor)]).reshape(*values.shape[:-1], -1)


def _one_level(factor: Factor, code: float) -> Floats:
    if math.isnan(code):
        raise LinmodError(f"{factor.label} has no level at these values.")
    return np.eye(1, len(factor.levels), int(code))


def blank_statements(design: Design, count: int, purpose: str, intercept: bool = False) -> Reals:
    require_room(count, len(design.names), purpose)
    statements = np.zeros((count, len(design.names) + 1), DOUBLE)
    statements["hi"][:, 0] = intercept and design.terms.intercept
    return statements
