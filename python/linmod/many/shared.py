"""Fits that share a design, and so are made in the core with no loop in Python."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.caching import cached_property
from linmod.data import Codes, CoreInput, Floats, Frame, Indices
from linmod.design import Design, Factor
from linmod.design.inputs import LevelInput
from linmod.design.refusals import explain
from linmod.errors import ChangedDataError, CoreError, NoRowsError, OneLevelError
from linmod.estimate.covariance import Rule

from .results import JointFits, headings_of


class RobustKind(NamedTuple):
    """The robust errors that the core finds for many fits."""

    number: int | None  # of HC0 to HC3; None for Newey-West
    lags: int | None
    clusters: CoreInput | None


def _sandwich(rule: Rule, frame: Frame) -> RobustKind:
    if rule.clusters:
        codes = frame.column(rule.clusters[0]).labels().code_array()
        return RobustKind(int(rule.small_sample.by_rows), None, codes)
    return RobustKind(None if rule.kind == "HAC" else int(rule.kind[2]), rule.lags, None)


def _coding_of(design: Design) -> _core.CommonCoding:
    """No layout has all the levels, since all the groups' together may be too many."""
    factors = design.core_factors()
    narrow = [(node, min(levels, 2), ("treatment", 0), keeps) for node, levels, _, keeps in factors]
    return _core.CommonCoding(design.layout_with(narrow), factors)


class SharedDesign:
    """The fits of one design, each to its own group of a frame's rows.

    It keeps no rows. Later results are worked out from them again, and so check them.
    """

    def __init__(
        self,
        design: Design,
        frame: Frame,
        grouping: _core.Grouping,
        numbers: Indices,
        needs_every_level: bool = False,
    ) -> None:
        """`numbers` are those of its groups among all the fits."""
        self.design, self._numbers = design, numbers
        self._grouping, self._coding = grouping, _coding_of(design)
        inputs = design.program.columns(frame)
        self._summaries = self._coding.fit(grouping, inputs, needs_every_level, None)
        failures = self._summaries.failures.items()
        self._errors = {position: self._reason(error, frame) for position, error in failures}

    @classmethod
    def of_one(cls, design: Design, frame: Frame, number: int) -> "SharedDesign":
        return cls(design, frame, _core.Grouping.whole(frame.count_rows()), np.array([number]))

    def figures(self, rule: Rule, frame: Frame) -> JointFits:
        core = self._summaries
        if rule.kind != "classical":
            inputs = self.design.program.columns(frame)
            core = self._coding.fit(self._grouping, inputs, False, _sandwich(rule, frame))
            if not np.array_equal(core.checksums, self._summaries.checksums):
                raise ChangedDataError
        names = [self._names_with(levels or ()) for levels in core.codings]
        return JointFits.of(self._numbers, core, names, self._errors)

    def check(self, position: int, rows: Frame) -> None:
        """Refuses the rows of one group, unless they are those that were fitted."""
        whole, inputs = _core.Grouping.whole(rows.count_rows()), self.design.program.columns(rows)
        now = self._coding.fit(whole, inputs, False, None).checksums[0]
        if now != self._summaries.checksums[position]:
            raise ChangedDataError

    def fitted_and_residuals(self, frame: Frame) -> Floats:
        inputs, checksums = self.design.program.columns(frame), self._summaries.checksums
        return self._coding.per_row(self._grouping, inputs, checksums, ["fitted", "residual"])

    def predict(self, frame: Frame, new: Frame, codes: Codes | None, allow_unseen: bool) -> Floats:
        """The predictions, and a row that is 1 where they are NaN for want of an estimate.

        `codes` has each new row's group, unless there is only one.
        """
        codes = np.zeros(new.count_rows(), np.int32) if codes is None else codes
        design, groups = self.design, _core.Grouping(codes, len(self._numbers))
        fitted = self._grouping, design.program.columns(frame), self._summaries.checksums
        with design.program.explaining(new):
            values = self._coding.predict(*fitted, groups, design.new_inputs(new, allow_unseen))
        read = design.predictor_nodes
        for node, source in design.program.inputs.items():
            # lump() takes a new level for "Other", which a fit with no rare level lacks.
            if isinstance(source, LevelInput) and source.origin.is_lumped and node in read:
                is_given = source.origin.labels(design.program, new).code_array() >= 0
                values[1, is_given & np.isnan(design.program.values(node, new))] = 1
        values[0, values[1] == 1] = np.nan
        return values

    @cached_property
    def _suffixes(self) -> list[list[Sequence[str]]]:
        return [self.design.suffixes(term) for term in range(len(self.design.parts))]

    @cached_property
    def _renamed(self) -> dict[int, dict[str, str]]:
        """By term, each name's heading, if any differ. It must not depend on a group's levels."""
        design, headings = self.design, headings_of(self.design)
        if not headings or headings == design.names:
            return {}
        spans = enumerate(design.spans)
        return {term: {design.names[at]: headings[at] for at in span} for term, span in spans}

    def _names_with(self, levels: Sequence[Sequence[int]]) -> list[str]:
        """The names that remain when each factor has only these levels."""
        design = self.design
        own = {id(factor): kept for factor, kept in zip(design.factors, levels, strict=True)}
        if all(len(own[id(factor)]) >= len(factor.levels) for factor in design.factors):
            return design.headings
        names = ["(Intercept)"] if design.terms.intercept else []
        for term, suffixes in enumerate(self._suffixes):
            kept = [
                _kept(variable, is_full, every, own[id(variable)])
                if isinstance(variable, Factor)
                else every
                for (variable, is_full), every in zip(design.coded(term), suffixes, strict=True)
            ]
            named, renamed = design.name_columns(term, kept), self._renamed.get(term)
            names += map(renamed.get, named, named) if renamed else named
        return names

    def _reason(self, error: Exception, frame: Frame) -> str:
        if isinstance(error, NoRowsError):
            return "There are no complete rows to fit."
        if isinstance(error, OneLevelError):
            return f"{self.design.factors[error.factor].label} has only one level."
        return str(explain(error, self.design, frame) if isinstance(error, CoreError) else error)


def _kept(
    factor: Factor, is_full: bool, every: Sequence[str], levels: Sequence[int]
) -> Sequence[str]:
    if len(levels) >= len(factor.levels):
        return every
    if is_full:
        return [every[level] for level in levels]
    base = factor.contrast[1]
    return [every[level - (level > base)] for level in levels if level != base]
