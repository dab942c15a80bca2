"""One fit for each response."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from linmod import _core
from linmod.data import Frame
from linmod.design import NOTHING, Design, FrameSample, Recipe, build_design
from linmod.errors import FormulaError, LinmodError, listed, warn
from linmod.estimate.fitting import least_squares, solve
from linmod.estimate.notes import design_warnings, warn_of
from linmod.estimate.options import expand, make_recipe
from linmod.formula import Expr, Name, Terms, column_names, parse_expression, parse_formula
from linmod.model.fit import Fit
from linmod.sources import InMemory
from linmod.sources.memory import FrameReading

from .fits import Fits
from .keys import KeyColumn, Keys
from .options import refuse_incomplete_rows, whole_frame
from .results import Batch, alike

# More responses than this in one pass would push its blocks out of the cache.
_PER_PASS = 128


def lm_each(
    responses: str | Iterable[str],
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    baseline: Mapping[str, Any] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Fits:
    """Fit each response on the same terms, as `lm` would fit it alone, with its own missing rows.

    A response that cannot be fitted gets a status and NaN, and the others are unaffected.

    Args:
        responses: Columns' names, or expressions such as `"log(y)"`. They are the keys.
        formula: The right-hand side, such as `"~ x + z"`. A dot leaves out all the responses.
        data: A pandas or polars frame, an Arrow table, or a mapping of columns.
        weights: Inverse variances, as a column's name or a vector.
        subset: The rows to use, as a mask or the name of a column that holds one.
        baseline: The level that each named factor's others are measured from.
        missing: Whether incomplete rows are dropped, or refused for any response.
        functions: Your own functions by name, for the formula to call on NumPy arrays.
    """
    if not (isinstance(formula, str) and formula.lstrip().startswith("~")):
        raise FormulaError(
            'lm_each() takes the responses apart, so start the formula with ~, as in "~ x + z".'
        )
    frame, written = whole_frame(data, "lm_each"), _checked(responses)
    recipe = make_recipe(InMemory(frame), weights, subset, baseline, missing, functions)
    fitter = _Responses(written, formula, recipe, frame)
    keys = Keys([KeyColumn("response", written, np.arange(len(written)), True)], False)
    return Fits(fitter.terms.formula, fitter.terms.intercept, keys, fitter.fit_all(), fitter.refit)


def _checked(responses: Any) -> list[str]:
    is_one = isinstance(responses, str) or not isinstance(responses, Iterable)
    written = [responses] if is_one else list(responses)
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


class _Responses:
    def __init__(self, written: list[str], formula: str, recipe: Recipe, frame: Frame) -> None:
        self._written, self._formula = written, formula
        self._recipe, self._frame = recipe, frame
        self._responses = [_response(each, frame) for each in written]
        taken = {
            name
            for expr in self._responses
            for name in ([expr.name] if isinstance(expr, Name) else column_names(expr))
        }
        self._others = [name for name in frame.names if name not in taken]
        self.terms = expand(formula, InMemory(frame), recipe, taken)
        # Transforms learn before incomplete rows are dropped, so every response shares this.
        self._learnt = NOTHING
        self._warnings: dict[str, None] = {}

    def fit_all(self) -> list[Batch]:
        # As in `lm`, a response that is also a term is left out of its own model.
        variables = set(map(str, self.terms.variables))
        is_term = [str(response) in variables for response in self._responses]
        sharing = [number for number, is_own in enumerate(is_term) if not is_own]
        passes = -(-len(sharing) // _PER_PASS)
        sets = [sharing[first::passes] for first in range(passes)]
        sets += [[number] for number, is_own in enumerate(is_term) if is_own]
        batches = [batch for numbers in sets for batch in self._fit(numbers)]
        for message in self._warnings:
            warn(message)
        return batches

    def _read(self, terms: Terms, responses: Sequence[Expr] = ()) -> FrameReading:
        sample = FrameSample(self._frame, is_one_model=True)
        design = build_design(terms, self._recipe, sample, self._learnt, responses)
        self._learnt = design.learnt
        return FrameReading(self._frame, design)

    def _fit(self, numbers: list[int], share_rows: bool = False) -> list[Batch]:
        """One pass if that will do. Looking for missing values first would take as long."""
        if len(numbers) == 1:
            return [self._fit_alone(numbers[0])]
        responses = [self._responses[number] for number in numbers]
        try:
            reading = self._read(self.terms, responses)
            table, design = solve(reading, lambda own: own.layout().fit_each(reading.inputs(own)))
        except LinmodError:  # close in on the response that is at fault
            half = len(numbers) // 2
            return self._fit(numbers[:half], share_rows) + self._fit(numbers[half:], share_rows)
        if not share_rows and table["statistics"][0, 0] < self._frame.count_rows():
            if self._recipe.missing == "raise":
                refuse_incomplete_rows(design, self._frame)
            if len(sets := self._by_missing_rows(numbers, design)) > 1:
                return [batch for each in sets for batch in self._fit(each, True)]
        self._warnings |= dict.fromkeys(design_warnings(design))
        return [Batch.of_table(numbers, table, alike(design.names, len(numbers)))]

    def _by_missing_rows(self, numbers: list[int], design: Design) -> list[list[int]]:
        program, sets = design.program, dict[bytes, list[int]]()
        for number, (_, node) in zip(numbers, design.responses, strict=True):
            gaps = np.packbits(np.isnan(program.values(node, self._frame)))
            sets.setdefault(gaps.tobytes(), []).append(number)
        return list(sets.values())

    def _fit_alone(self, number: int) -> Batch:
        # What is wrong here is wrong in the call, and is raised.
        reading = self._read(self._own_terms(number))
        design = reading.design
        if self._recipe.missing == "raise":
            refuse_incomplete_rows(design, self._frame)
        try:
            solution, design = solve(reading, reading.solve)
        except LinmodError as error:
            if design.spans and design.spans[-1].stop > _core.MAX_COEFFICIENTS:
                raise
            return Batch.of_error(number, str(error), design.names)
        self._warnings |= dict.fromkeys(design_warnings(design))
        return Batch.of_fit(number, solution, design.names)

    def _own_terms(self, number: int) -> Terms:
        response = self._responses[number]
        left = response if isinstance(response, Name) else self._written[number]
        return parse_formula(f"{left} {self._formula}").expand(self._others)

    def refit(self, number: int) -> Fit:
        terms = self._own_terms(number)
        return Fit(warn_of(least_squares(InMemory(self._frame), terms, self._recipe)))
