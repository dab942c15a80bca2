"""One fit for each group of rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NoReturn

import numpy as np

from linmod import _core
from linmod.data import Frame
from linmod.design import NOTHING, Design, FrameSample, Recipe, build_design
from linmod.design.refusals import explain
from linmod.errors import (
    CoreError,
    DataError,
    LinmodError,
    NoRowsError,
    OneLevelError,
    choose,
    warn,
)
from linmod.estimate.fitting import least_squares
from linmod.estimate.notes import design_warnings, warn_of
from linmod.estimate.options import expand, make_recipe
from linmod.estimate.record import LeastSquares
from linmod.formula import Terms
from linmod.model.fit import Fit
from linmod.sources import InMemory

from .fits import Fits
from .keys import group_rows
from .levels import coded_otherwise, names_with
from .options import refuse_incomplete_rows, whole_frame
from .results import Batch, Wording

# In a shared design, every group pays for the levels of all. Past this many coefficients, a
# design for each group costs less.
_WIDEST_SHARED = 500


def lm_by(
    formula: str,
    data: Any,
    by: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    baseline: Mapping[str, Any] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Fits:
    """Fit a formula to each group of rows, as `lm` would fit that group alone.

    A group that cannot be fitted gets a status and NaN, and the others are unaffected.

    Args:
        formula: As for `lm`. A dot leaves out the columns in `by`.
        data: A pandas or polars frame, an Arrow table, or a mapping of columns.
        by: A column's name; a list of names, which makes the keys tuples; or a vector. Rows
            whose key is missing are a group of their own, with `None` for that key.
        weights: Inverse variances, as a column's name or a vector.
        subset: The rows to use, as a mask or the name of a column that holds one.
        baseline: The level that each named factor's others are measured from.
        missing: Whether incomplete rows are dropped, or refused in any group.
        functions: Your own functions by name. They are called for each group.
    """
    choose("missing", missing, ("drop", "raise"))
    frame = whole_frame(data, "lm_by")
    keys, codes, _ = group_rows(frame, by, missing)
    grouping = _core.Grouping(codes, keys.count)
    recipe = make_recipe(InMemory(frame), weights, subset, baseline, missing, functions)
    terms = expand(formula, InMemory(frame), recipe, keys.names)
    groups = _Groups(terms, recipe, frame, grouping)
    if missing == "raise":
        groups.refuse_incomplete_rows(keys.count)
    return Fits(terms.formula, terms.intercept, keys, groups.fit_all(keys.count), groups.refit)


class _LearnsError(Exception):
    """The design depends on the values in the rows, so each group needs its own."""


class _LevelsOnly(FrameSample):
    """A sample that tells only what all the groups can share."""

    def _decline(self, *_: Any, **__: Any) -> NoReturn:
        raise _LearnsError

    # A user's function may learn too, as `x - x.mean()` does.
    regress = quantiles = width = _decline


class _NoLevels(_LevelsOnly):
    """A sample that reads no rows, so that a formula's error cannot be due to them."""

    def levels(self, *_: Any, **__: Any) -> list[str]:
        return []


class _Groups:
    def __init__(
        self, terms: Terms, recipe: Recipe, frame: Frame, grouping: _core.Grouping
    ) -> None:
        self._terms, self._recipe, self._frame = terms, recipe, frame
        self._grouping = grouping
        self._shared = self._shared_design()
        self._apart: set[int] = set()  # the groups that the shared design does not suit

    def _shared_design(self) -> Design | None:
        try:
            design = build_design(self._terms, self._recipe, _LevelsOnly(self._frame))
        except _LearnsError:
            return None
        except LinmodError:
            # The levels of one group, or of all together, must not fail the rest. A misspelt name
            # is raised here, rather than met again in every group.
            with suppress(_LearnsError, DataError):
                build_design(self._terms, self._recipe, _NoLevels(self._frame))
            return None
        for message in design_warnings(design):
            warn(message)
        return None if design.factors and design.spans[-1].stop > _WIDEST_SHARED else design

    def refuse_incomplete_rows(self, count: int) -> None:
        """In all the rows at once or, if those make no design, in each group that makes one."""

        def checks(rows: Frame) -> bool:
            try:
                design = build_design(self._terms, self._recipe, FrameSample(rows))
            except LinmodError:
                return False
            refuse_incomplete_rows(design, rows)
            return True

        if not checks(self._frame):
            for group in range(count):
                checks(self._frame.take(self._grouping.rows(group)))

    def fit_all(self, count: int) -> list[Batch]:
        design = self._shared
        if design is None:
            batches = self._fit_apart(range(count))
            if all(np.isnan(batch.statistics).all() for batch in batches):
                # The fault may be in the formula, and not in any group.
                build_design(self._terms, self._recipe, FrameSample(self._frame))
            return batches
        try:
            table = self._grouping.fit(design.layout(), design.program.columns(self._frame))
        except CoreError as error:
            raise explain(error, design, self._frame) from None
        batch = Batch.of_table(np.arange(count), table, partial(self._wording, design, table))
        self._apart = coded_otherwise(design, table["levels"])
        return [batch, *self._fit_apart(self._apart)]

    def _fit_apart(self, groups: Iterable[int]) -> list[Batch]:
        batches, errors = [], {}
        met: Counter[tuple[str, ...]] = Counter()
        for group in groups:
            try:
                fit = self._alone(group)
            except LinmodError as error:
                errors[group] = str(error)
            else:
                batches.append(Batch.of_fit(group, fit.solution, fit.design.names))
                met[tuple(fit.design.names)] += 1
        if errors:
            # A failed fit has no names of its own, so it gets the usual ones.
            labels = ("(Intercept)",) * self._terms.intercept + self._terms.labels
            usual = max(met, key=met.__getitem__, default=labels)
            names = usual if self._shared is None else self._shared.names
            batches += [Batch.of_error(group, text, names) for group, text in errors.items()]
        return batches

    def _alone(self, group: int) -> LeastSquares:
        known = NOTHING if self._shared is None or group in self._apart else self._shared.learnt
        rows = InMemory(self._frame.take(self._grouping.rows(group)))
        return least_squares(rows, self._terms, self._recipe, known)

    def refit(self, group: int) -> Fit:
        if self._frame.reopened().length not in (None, self._frame.length):
            raise DataError("The data have gained or lost rows.")
        return Fit(warn_of(self._alone(group)))

    def _wording(self, design: Design, table: dict[str, Any]) -> Wording:
        failures, names = table["failures"], [design.names]
        which = np.zeros(len(table["widths"]), int)
        known: dict[tuple[bytes, ...], int] = {}
        for group, seen in table["levels"].items():
            if group not in failures:
                which[group] = known.setdefault(tuple(map(bytes, seen)), len(names))
                if which[group] == len(names):
                    names.append(names_with(design, seen))
        errors = {group: self._reason(design, error) for group, error in failures.items()}
        return Wording(names, which, errors)

    def _reason(self, design: Design, error: CoreError) -> str:
        if isinstance(error, NoRowsError):
            return "There are no complete rows to fit."
        if isinstance(error, OneLevelError):
            return f"{design.factors[error.factor].label} has only one level."
        return str(explain(error, design, self._frame))
