"""The moments of some batches, under the levels that those batches have shown."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Frame, Labels
from linmod.design import Design, Program
from linmod.design.inputs import LabelSource, LevelInput
from linmod.design.refusals import explain
from linmod.design.sample import MANY_LEVELS, in_subset, regression_moments
from linmod.design.text import check_text
from linmod.errors import CoreError, DataError, TooLargeError

from .batch import Batch
from .source import Portable

# Up to this many products in a batch, the precise pass costs less than the work in Python.
_SMALL = 1 << 18


class LevelsMet(NamedTuple):
    """What some batches have shown of one factor."""

    coded: list[str]  # in the order of the moments' codes
    values: dict[str, Any]  # by name, in the order declared or met
    are_sorted: bool = True  # whether the levels go by value, or else stay in that order
    text_rows: int = 0  # how many rows held plain text

    def merged(self, other: "LevelsMet") -> "LevelsMet":
        return LevelsMet(
            list(dict.fromkeys([*self.coded, *other.coded])),
            self.values | other.values,
            self.are_sorted and other.are_sorted,
            self.text_rows + other.text_rows,
        )

    def in_order(self) -> list[str]:
        coded = set(self.coded)
        names = [name for name in self.values if name in coded]
        return sorted(names, key=self.values.__getitem__) if self.are_sorted else names

    def check(self, label: str) -> None:
        """Refuses text that looks like a measurement or an id."""
        if self.text_rows:
            codes = np.broadcast_to(np.int32(0), self.text_rows)
            check_text(label, Labels(codes, self.coded), self.text_rows)


def _levels_in(program: Program, origin: LabelSource, batch: Batch) -> LevelsMet:
    labels = origin.labels(program, batch)
    if origin.node is not None and (labels.code_array() < 0).any():
        regression_moments(program, origin.node, (), batch)  # refuses a NaN that the formula made
    if len(labels.values) > MANY_LEVELS:
        coded = labels.levels(in_subset(program, batch))
    else:
        coded = labels.levels(np.ones(len(labels), bool) if labels.kind == "category" else None)
    values = dict(zip(labels.names, labels.values, strict=True))
    if labels.kind == "category":
        # A reader that makes categories sorts each batch's own, and would sort them all. Arrow
        # joins its dictionaries in the order in which it meets them.
        return LevelsMet(coded, values, batch.library != "pyarrow" and labels.ascend())
    rows = int((labels.code_array() >= 0).sum()) if labels.kind == "text" else 0
    return LevelsMet(coded, {name: values[name] for name in coded}, text_rows=rows)


class Sums(NamedTuple):
    levels: list[LevelsMet]  # of each factor
    moments: Portable[_core.Moments]
    folds: Mapping[Hashable, Portable[_core.Moments]] = {}  # by fold, if the recipe has folds

    def of_fold(self, name: Hashable) -> "Sums":
        return Sums(self.levels, self.folds[name])


class Summing:
    """Reduces batches to sums, and merges those, for a design that has yet to meet its levels."""

    def __init__(self, design: Design, checked: set[str], is_precise: bool) -> None:
        self._design = design
        self._checked = checked  # the columns that are factors only because they are text
        self._is_precise = is_precise
        sources = [design.program.inputs.get(factor.node) for factor in design.factors]
        # None for a factor whose levels the formula fixes.
        self.origins = [s.origin if isinstance(s, LevelInput) else None for s in sources]

    def _under(self, levels: Sequence[LevelsMet]) -> Design:
        """The design with these levels. Contrasts wait, as the moments do not depend on them."""
        design = self._design
        if not design.factors:
            return design
        program, changed = design.program.copy(), {}
        for factor, origin, own in zip(design.factors, self.origins, levels, strict=True):
            changed[id(factor)] = factor.under(own.coded)
            if origin is not None:
                program.inputs[factor.node] = LevelInput(origin, own.coded)
        variables = [changed.get(id(variable), variable) for variable in design.variables]
        roles = design.responses, design.offset, design.weight
        return Design(design.terms, design.recipe, design.learnt, program, variables, *roles)

    def _explain(
        self, error: CoreError, levels: Sequence[LevelsMet], frame: Frame | None
    ) -> DataError:
        for origin, own in zip(self.origins, levels, strict=True):
            if (
                isinstance(error, TooLargeError)
                and origin is not None
                and origin.label in self._checked
            ):
                own.check(origin.label)
        return explain(error, self._under(levels), frame)

    def of_batch(self, batch: Batch) -> Sums:
        levels = [
            LevelsMet(list(f.levels), {})
            if at is None
            else _levels_in(self._design.program, at, batch)
            for f, at in zip(self._design.factors, self.origins, strict=True)
        ]
        design = self._under(levels)
        inputs = design.program.columns(batch)
        is_small = batch.count_rows() * len(design.program.nodes) ** 2 <= _SMALL
        is_precise, folds = self._is_precise or is_small, design.recipe.folds
        try:
            if folds is None:
                return Sums(levels, Portable(batch.moments(design.layout(), inputs, is_precise)))
            parts = folds.moments(design.layout(), inputs, batch, is_precise)
        except CoreError as error:
            raise self._explain(error, levels, batch) from None
        whole = reduce(_core.Moments.merged, parts.values())
        return Sums(levels, Portable(whole), {name: Portable(own) for name, own in parts.items()})

    def merged(self, first: Sums, second: Sums) -> Sums:
        levels = [a.merged(b) for a, b in zip(first.levels, second.levels, strict=True)]
        union = [own.coded for own in levels]

        def total(parts: list[Sums]) -> Portable[_core.Moments]:
            return Portable(
                reduce(_core.Moments.merged, (self.recoded(own, union) for own in parts))
            )

        try:
            folds = {
                name: total([own.of_fold(name) for own in (first, second) if name in own.folds])
                for name in {**first.folds, **second.folds}
            }
            return Sums(levels, total([first, second]), folds)
        except CoreError as error:
            raise self._explain(error, levels, None) from None

    def moments(self, sums: Sums) -> _core.Moments:
        return sums.moments.under(lambda: self._under(sums.levels).layout())

    def recoded(self, sums: Sums, levels: Sequence[Sequence[str]]) -> _core.Moments:
        """The moments under other levels, which include all those of their complete rows."""
        if all(own.coded == names for own, names in zip(sums.levels, levels, strict=True)):
            return self.moments(sums)
        codes = []
        for own, names in zip(sums.levels, levels, strict=True):
            positions = {name: code for code, name in enumerate(names)}
            # A factor with no level is laid out as though it had one.
            codes.append([positions.get(name) for name in own.coded] or [None])
        return self.moments(sums).with_levels(codes, [len(names) or 1 for names in levels])
