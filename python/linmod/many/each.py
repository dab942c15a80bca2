"""One fit for each response."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Unpack

import numpy as np

from linmod import _core
from linmod.data import Array, Data, Floats, Frame, Numbers, VectorLike
from linmod.design import NOTHING, Design, FrameSample, Recipe, build_design, with_levels_seen
from linmod.design.refusals import explain
from linmod.errors import (
    ChangedDataError,
    CoreError,
    FormulaError,
    LinmodError,
    TooLargeError,
    UnusedLevelsError,
    listed,
    warn,
)
from linmod.estimate.covariance import Rule
from linmod.estimate.estimators import fit_terms
from linmod.estimate.options import Options, expand, make_recipe
from linmod.estimate.record import Estimate
from linmod.formula import Expr, Name, Terms, column_names, parse_expression, parse_formula
from linmod.report.table import Table
from linmod.sources import InMemory

from .fits import Fits
from .fitter import Fitter
from .keys import KeyColumn, Keys
from .options import refuse_incomplete_rows, rows_to_predict, whole_frame
from .results import JointFits, Results
from .shared import SharedDesign

# More responses than this in one pass would push its blocks out of the cache.
_PER_PASS = 128


def lm_each(
    responses: str | Iterable[str], formula: str, data: Data, **options: Unpack[Options]
) -> Fits:
    """Fit each response on the same terms, as `lm` would fit it alone, with its own missing rows.

    Factors are coded alike for every response, so that a name in the tables means one thing. A
    response that cannot be fitted gets a status and NaN, and the others are unaffected.

    Args:
        responses: Columns' names, or expressions such as `"log(y)"`. They are the keys.
        formula: The right-hand side, such as `"~ x + z"`. A dot leaves out all the responses.
        data: A pandas or polars frame, an Arrow table, or a mapping of columns.
        **options: Those of `lm`.
    """
    if not (isinstance(formula, str) and formula.lstrip().startswith("~")):
        raise FormulaError(
            'lm_each() takes the responses apart, so start the formula with ~, as in "~ x + z".'
        )
    frame, written = whole_frame(data, "lm_each"), _checked(responses)
    recipe = make_recipe(InMemory(frame), **options)
    keys = Keys([KeyColumn("response", written, np.arange(len(written)), True)], False)
    return Fits(keys, _Responses(written, formula, recipe, frame))


def _checked(responses: object) -> list[str]:
    is_one = isinstance(responses, str) or not isinstance(responses, Iterable)
    written = list(responses) if isinstance(responses, Iterable) and not is_one else [responses]
    if not written or not all(isinstance(response, str) for response in written):
        raise LinmodError('The responses come first, as a list of names such as ["y", "z"].')
    if len(set(written)) < len(written):
        repeated = dict.fromkeys(name for name in written if written.count(name) > 1)
        raise LinmodError(f"The responses repeat {listed(map(repr, repeated))}. Name each once.")
    return list(map(str, written))


def _response(written: str, frame: Frame) -> Expr:
    if written in frame:
        return Name(written)
    try:
        return parse_expression(written)
    except FormulaError:
        if "(" in written:
            raise
        return Name(written)  # a misspelt name, which building the design reports


class _Pass(NamedTuple):
    """Responses with the same complete rows, which have every level."""

    numbers: list[int]
    design: Design
    summaries: _core.Summaries

    def figures(self) -> JointFits:
        return JointFits.of(np.array(self.numbers), self.summaries, [self.design.headings], {})

    def check(self, frame: Frame) -> None:
        with suppress(CoreError):
            now = self.design.layout().fit_each(self.design.program.columns(frame))
            if now.checksums[0] == self.summaries.checksums[0]:
                return
        raise ChangedDataError


class _Responses(Fitter):
    def __init__(self, written: list[str], formula: str, recipe: Recipe, frame: Frame) -> None:
        self._written, self._formula = written, formula
        self.recipe, self.frame = recipe, frame
        self._responses = [_response(each, frame) for each in written]
        taken = {name for expr in self._responses for name in column_names(expr)}
        self._others = [name for name in frame.names if name not in taken]
        self.terms = expand(formula, InMemory(frame), recipe, taken, with_parts=True)
        # Transforms learn before incomplete rows are dropped, so every response shares this.
        self._learnt, self._has_common_levels = NOTHING, False
        self._passes: list[_Pass] = []
        self._separate: dict[int, SharedDesign] = {}

        # As in `lm`, a response that is also a term is left out of its own model.
        variables = set(map(str, self.terms.variables))
        is_term = [str(response) in variables for response in self._responses]
        sharing = [number for number, is_own in enumerate(is_term) if not is_own]
        passes = -(-len(sharing) // _PER_PASS)
        for first in range(passes):
            self._fit(sharing[first::passes])
        for number in np.flatnonzero(is_term).tolist():
            self._fit([number])
        self._design = (self._passes[0] if self._passes else self._separate[0]).design
        for message in self._design.warnings:
            warn(message)

    def _build(
        self, terms: Terms, responses: Sequence[Expr] = (), frame: Frame | None = None
    ) -> Design:
        sample = FrameSample(frame or self.frame, is_one_model=True)
        design = build_design(terms, self.recipe, sample, self._learnt, responses)
        self._learnt = design.learnt
        return design

    def _fit(self, numbers: list[int], share_rows: bool = False) -> None:
        """One pass if that will do, since looking for missing values first would take as long.

        With `share_rows`, the responses are known to be missing in the same rows.
        """
        if len(numbers) == 1:
            self._settle_levels()
            self._separate[numbers[0]] = self._fit_alone(numbers[0])
            return
        summaries = None
        try:
            design = self._build(self.terms, [self._responses[number] for number in numbers])
            with suppress(UnusedLevelsError):
                summaries = design.layout().fit_each(design.program.columns(self.frame))
        except LinmodError:  # close in on the response that is at fault
            self._fit(numbers[: len(numbers) // 2], share_rows)
            return self._fit(numbers[len(numbers) // 2 :], share_rows)
        if summaries is None and self._settle_levels():
            return self._fit(numbers, share_rows)
        sets = [numbers]
        has_gaps = summaries is None or summaries.statistics["n"][0] < self.frame.count_rows()
        if has_gaps and not share_rows:
            if self.recipe.missing == "raise":
                refuse_incomplete_rows(design, self.frame)
            sets = self._by_missing_rows(numbers, design)
        if len(sets) == 1 and summaries is not None:
            return self._passes.append(_Pass(numbers, design, summaries))
        for each in sets if len(sets) > 1 else [[number] for number in numbers]:
            self._fit(each, True)

    def _by_missing_rows(self, numbers: list[int], design: Design) -> list[list[int]]:
        program, sets = design.program, dict[bytes, list[int]]()
        for number, (_, node) in zip(numbers, design.responses, strict=True):
            gaps = np.packbits(np.isnan(program.values(node, self.frame)))
            sets.setdefault(gaps.tobytes(), []).append(number)
        return list(sets.values())

    def _settle_levels(self) -> bool:
        """Drops the levels that no response has in a complete row, and says if there were any."""
        if self._has_common_levels:
            return False
        self._has_common_levels, rows = True, self.frame.count_rows()
        with suppress(LinmodError):  # which each fit then meets for itself
            if not self._build(self.terms, self._responses[:1]).factors:
                return False
            design, absent = self._build(self.terms, self._responses), np.ones(rows, bool)
            for _, node in design.responses:
                absent &= np.isnan(design.program.values(node, self.frame))
            frame = self.frame.copy()
            frame.columns["(any response)"] = Numbers(np.where(absent, np.nan, 0), rows)
            design = self._build(self.terms, [Name("(any response)")], frame)
            moments = design.layout().moments(design.program.columns(frame), False)
            if moments.complete and not all(map(all, moments.levels_seen)):
                self._learnt = with_levels_seen(design, moments.levels_seen).learnt
                return True
        return False

    def _fit_alone(self, number: int) -> SharedDesign:
        # What is wrong here is wrong in the call, and is raised.
        design = self._build(self._own_terms(number))
        if self.recipe.missing == "raise":
            refuse_incomplete_rows(design, self.frame)
        try:
            design.layout()
        except TooLargeError as error:
            raise explain(error, design) from None
        return SharedDesign.of_one(design, self.frame, number)

    def _own_terms(self, number: int) -> Terms:
        response = self._responses[number]
        left = response if isinstance(response, Name) else self._written[number]
        return parse_formula(f"{left} {self._formula}").expand(self._others)

    def _each(self, frame: Frame) -> Iterator[SharedDesign]:
        """Each response by itself, since a pass over the rows reads all of a design's."""
        for own in self._passes:
            own.check(frame)
        for number in range(len(self._written)):
            yield self._separate.get(number) or self._fit_alone(number)

    def results_in_core(self, rule: Rule, frame: Frame) -> Results:
        is_known = rule.kind == "classical"  # to the passes
        singles = self._separate.values() if is_known else self._each(frame)
        parts = [own.figures() for own in self._passes if is_known]
        parts += [own.figures(rule, frame) for own in singles]
        return Results(len(self._written), parts, self._design)

    def alone(self, number: int, frame: Frame) -> Estimate:
        if number in self._separate:
            self._separate[number].check(0, frame)
        else:
            next(own for own in self._passes if number in own.numbers).check(frame)
        return fit_terms(InMemory(frame.copy()), self._own_terms(number), self.recipe)

    def _table(self, columns: Iterable[Floats], frame: Frame) -> Table:
        named = dict(zip(self._written, columns, strict=True))
        return Table(named, index=frame.index, user_names=True)

    def fitted_and_residuals(self, frame: Frame) -> tuple[Table, Table]:
        both = (own.fitted_and_residuals(frame) for own in self._each(frame))
        fitted, residuals = zip(*both, strict=True)
        return self._table(fitted, frame), self._table(residuals, frame)

    def predict(self, new: Data, by: VectorLike, allow_unseen: bool) -> tuple[Table, Array]:
        if by is not None:
            raise LinmodError("by= gives the groups of new rows, and lm_each() has none.")
        frame = rows_to_predict(self._design, new, self.frame)
        for name in self._design.columns():  # a mapping learns its length from a column
            frame.column(name)
        each = self._each(self.frame)
        both = (own.predict(self.frame, frame, None, allow_unseen) for own in each)
        values, flags = zip(*both, strict=True)
        return self._table(values, frame), np.equal(flags, 1).max(axis=0)
