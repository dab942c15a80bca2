"""One fit for each group of rows."""

from collections import Counter
from contextlib import suppress
from typing import Unpack

import numpy as np

from linmod import _core
from linmod.data import Array, Codes, Data, Floats, Frame, VectorLike
from linmod.design import Design, FrameSample, Recipe, build_design
from linmod.design.learning import LearnsError
from linmod.design.learnt import LEVELS
from linmod.errors import DataError, LinmodError, listed, warn
from linmod.estimate.arithmetic import read_only
from linmod.estimate.covariance import Rule
from linmod.estimate.estimators import fit_terms
from linmod.estimate.fitting import solve
from linmod.estimate.options import Options, expand, make_recipe
from linmod.estimate.record import Estimate
from linmod.formula import Terms
from linmod.sources import InMemory
from linmod.sources.memory import FrameReading

from .fits import Fits
from .fitter import Fitter
from .keys import Groups, group_rows
from .options import refuse_incomplete_rows, rows_to_predict, whole_frame, with_lags_in_groups
from .results import JointFits, Results
from .samples import CommonLevels, FoundLevels, NoLevels, NothingLearnt
from .shared import SharedDesign


def lm_by(formula: str, data: Data, by: VectorLike, **options: Unpack[Options]) -> Fits:
    """Fit a formula to each group of rows, as `lm` would fit that group alone.

    Factors are coded alike in every group, so that a name in the tables means one thing. A group
    that cannot be fitted gets a status and NaN, and the others are unaffected.

    Args:
        formula: As for `lm`. A dot leaves out the columns in `by`.
        data: A pandas or polars frame, an Arrow table, or a mapping of columns.
        by: The name of a column or an index level, or a vector. A list of those makes the keys
            tuples. Rows whose key is missing are a group of their own, with `None` for that key.
        **options: Those of `lm`. Transforms learn, and your own functions are called, in each
            group. Lags stay within a group, unless `unit` says otherwise.
    """
    source = InMemory(frame := whole_frame(data, "lm_by"))
    recipe = make_recipe(source, **options)
    groups = group_rows(frame, by, recipe.missing)
    terms = expand(formula, source, recipe, groups.keys.names, with_parts=True)
    recipe = with_lags_in_groups(terms, recipe, groups)
    return Fits(groups.keys, _Groups(terms, recipe, frame, groups))


class _Groups(Fitter):
    """All under one design; or each under its own, if the formula learns from a group's rows."""

    def __init__(self, terms: Terms, recipe: Recipe, frame: Frame, groups: Groups) -> None:
        self.terms, self.recipe, self.frame = terms, recipe, frame
        self._keys, self._vectors = groups.keys, groups.vectors
        self._grouping = _core.Grouping(groups.codes, groups.keys.count)
        self._pooled: Design | None = None  # of all the rows, if they make one
        self._separate: dict[int, SharedDesign] = {}
        self._errors: dict[int, str] = {}
        if recipe.missing == "raise" and not self._is_complete(frame):
            for group in range(self._keys.count):
                self._is_complete(self._rows(group, frame))
        self._shared = self._fit_together()
        if self._shared is None:
            self._fit_separately()
        if self._pooled:
            for message in self._pooled.warnings:
                warn(message)

    def _rows(self, group: int, frame: Frame) -> Frame:
        return frame.take(self._grouping.rows(group))

    def _build(self, sample: FrameSample) -> Design:
        return build_design(self.terms, self.recipe, sample)

    def _is_complete(self, rows: Frame) -> bool:
        """False if the rows make no design, which leaves that unknown. Incomplete ones raise."""
        try:
            design = self._build(FrameSample(rows))
        except LinmodError:
            return False
        refuse_incomplete_rows(design, rows)
        return True

    def _fit_all(self, design: Design) -> SharedDesign:
        """Under the design, less the levels that are in no complete row of any group."""
        rest = self.frame, self._grouping, np.arange(self._keys.count)
        reading = FrameReading(self.frame, design)
        shared, self._pooled = solve(reading, lambda own: SharedDesign(own, *rest, own is design))
        return shared

    def _fit_together(self) -> SharedDesign | None:
        try:
            design = self._build(NothingLearnt(self.frame))
        except LearnsError:
            return None
        except LinmodError:
            # The levels of one group, or of all together, must not fail the rest. A misspelt name
            # is raised here, rather than met again in every group.
            with suppress(LearnsError, DataError):
                self._build(NoLevels(self.frame))
            return None
        return self._fit_all(design)

    def _fit_separately(self) -> None:
        levels: FoundLevels = {}
        declared = None
        try:
            self._pooled = declared = self._build(CommonLevels(self.frame, levels))
            if declared.factors:
                self._fit_all(declared)
        except LinmodError:
            self._fit_each(levels, declared)
            if not self._separate:  # the fault is in the formula, and not in any group
                raise
        else:
            self._fit_each(levels, declared)

    def _fit_each(self, levels: FoundLevels, declared: Design | None) -> None:
        for group in range(self._keys.count):
            rows = self._rows(group, self.frame)
            try:
                design = self._build(CommonLevels(rows, levels if declared else {}))
                if declared and self._pooled and declared is not self._pooled:
                    design = _with_fewer_levels(design, declared, self._pooled)
                self._separate[group] = SharedDesign.of_one(design, rows, group)
            except LinmodError as error:
                self._errors[group] = str(error)

    def results_in_core(self, rule: Rule, frame: Frame) -> Results:
        parts = [self._shared.figures(rule, frame)] if self._shared else []
        for group, own in self._separate.items():
            parts.append(own.figures(rule, self._rows(group, frame)))
        if self._errors:
            # A failed fit has no names of its own, so it gets the usual ones.
            met = Counter(tuple(part.names[0]) for part in parts)
            parts.append(
                JointFits.of_errors(self._errors, max(met, key=met.__getitem__, default=()))
            )
        return Results(self._keys.count, parts, self._pooled)

    def alone(self, number: int, frame: Frame) -> Estimate:
        if frame.reopened().length not in (None, self.frame.length):
            raise DataError("The data have gained or lost rows since the fit. Fit them again.")
        rows = self._rows(number, frame)
        if own := self._shared or self._separate.get(number):
            own.check(number if self._shared else 0, rows)
        return fit_terms(InMemory(rows), self.terms, self.recipe)

    def fitted_and_residuals(self, frame: Frame) -> tuple[Floats, Floats]:
        if self._shared:
            values = self._shared.fitted_and_residuals(frame)
        else:
            values = np.full((2, frame.count_rows()), np.nan)
            for group, own in self._separate.items():
                rows = self._grouping.rows(group)
                values[:, rows] = own.fitted_and_residuals(frame.take(rows))
        return read_only(values[0]), read_only(values[1])

    def predict(self, new: Data, by: VectorLike, allow_unseen: bool) -> tuple[Floats, Array]:
        design = (self._shared or next(iter(self._separate.values()))).design
        frame = rows_to_predict(design, new, self.frame)
        numbers = self._numbers_in(frame, by, allow_unseen)
        if self._shared:
            values = self._shared.predict(self.frame, frame, numbers, allow_unseen)
        else:
            values = np.full((2, len(numbers)), np.nan)
            grouping = _core.Grouping(numbers, self._keys.count)
            for group in self._separate.keys() & set(np.unique(numbers).tolist()):
                own, fitted = self._separate[group], self._rows(group, self.frame)
                rows = grouping.rows(group)
                values[:, rows] = own.predict(fitted, frame.take(rows), None, allow_unseen)
        return values[0], values[1] == 1

    def _numbers_in(self, frame: Frame, by: VectorLike, allow_unseen: bool) -> Codes:
        """The number of each new row's fit, or -1."""
        if by is None and self._vectors:
            raise LinmodError(
                "The groups were given as a vector, so pass the new rows' own as by=."
            )
        if not frame.count_rows():
            return np.empty(0, np.int32)
        own = group_rows(frame, self._keys.as_by() if by is None else by, "drop")
        numbers = np.empty(own.keys.count, np.int32)
        found = {key: self._keys.find(key) for key in own.keys.numbers}
        unseen = [key for key, number in found.items() if number is None]
        if unseen and not allow_unseen:
            raise DataError(
                f"There is no fit for {listed(map(repr, unseen))}. "
                'Pass unseen="nan" to get NaN for such rows.'
            )
        numbers[own.keys.order] = [-1 if number is None else number for number in found.values()]
        return numbers[own.codes]


def _with_fewer_levels(design: Design, declared: Design, used: Design) -> Design:
    """A group's design, without the declared levels that are in no complete row of any group."""
    own, before, after = (each.learnt.of(LEVELS) for each in (design, declared, used))
    levels = {name: after[name] if own[name] == before.get(name) else own[name] for name in own}
    return build_design(design.terms, design.recipe, None, design.learnt.replacing(LEVELS, levels))
