"""Refusing formulas in which a row's value depends on later rows."""

from collections.abc import Iterator

import numpy as np

from linmod.data import Frame, Indices
from linmod.design import Design, Recipe, build_design
from linmod.design.inputs import calls_among
from linmod.design.lags import Shift
from linmod.errors import DataError, FormulaError, LinmodError
from linmod.formula import Call, Expr, Name, Terms, parse_formula
from linmod.formula.syntax import walk
from linmod.many.samples import LearnsError, NothingLearnt
from linmod.sources.audit import agree, comparable

# How each transform that learns is written with constants instead.
_WITH_CONSTANTS = {
    "scale": "scale({}, center = 10, scale = 2)",
    "poly": "poly({}, 2, raw = TRUE)",
    "bs": "bs({}, knots = c(1, 2), Boundary.knots = c(0, 3))",
    "ns": "ns({}, knots = c(1, 2), Boundary.knots = c(0, 3))",
    "cut": "cut({}, breaks = c(-Inf, 0, 1, Inf))",
    "lump": 'ifelse({0} == "a", "a", "Other")',
}
_STATISTICS = ("mean", "sd", "np.std", "np.mean", "median", "quantile", "min", "max")


def design_without_look_ahead(terms: Terms, recipe: Recipe, frame: Frame) -> Design:
    """The design, which may learn the factors' levels and nothing else."""
    try:
        design = build_design(terms, recipe, NothingLearnt(frame, calls_functions=True))
    except LearnsError:
        raise _what_learns(terms, recipe, frame) from None
    for shift in design.program.shifts:
        if isinstance(shift, Shift) and shift.offset > 0:
            raise FormulaError(
                f"{shift.label} reads a later row, so each window would look ahead. To explain a "
                "response by earlier values, put lag() on the predictors."
            )
    return design


def _what_learns(terms: Terms, recipe: Recipe, frame: Frame) -> FormulaError:
    others = [*terms.offsets, *recipe.expressions(frame.names)]
    written = [terms.response, *terms.variables, *(Call("I", (x,)) for x in others)]
    expr = next((x for x in written if x and _learns(x, recipe, frame)), Name("The formula"))
    calls = [part for part in walk(expr) if isinstance(part, Call)]
    way_out = "a number that was known at the start in place of each statistic"
    for call in () if any(call.function in _STATISTICS for call in calls) else calls:
        if (form := _WITH_CONSTANTS.get(call.function)) and call.args:
            way_out = f"constants that were known at the start, as in {form.format(call.args[0])}"
    return FormulaError(
        f"{expr} learns from all the rows, so each window would look ahead. Give it {way_out}."
    )


def _learns(expr: Expr, recipe: Recipe, frame: Frame) -> bool:
    terms = parse_formula(f"`no response` ~ {expr}").expand([])
    alone = recipe._replace(weights=None, subset=None, baseline={})
    try:
        build_design(terms, alone, NothingLearnt(frame, calls_functions=True))
    except LearnsError:
        return True
    except LinmodError:
        pass  # for the response, which is compiled last
    return False


def check_functions(design: Design, frame: Frame, ticks: Indices | None) -> None:
    """Refuses a user's function whose value in a row changes when later rows are left out."""
    program = design.program
    for call in calls_among(program.inputs.values()):
        vectors, results = call.vectors(program, frame), call.results(program, frame)
        for rows in _early_rows(frame.count_rows(), ticks):
            again = call.on([vector[rows] for vector in vectors], len(rows))
            first = (comparable(column.take(rows)) for column in results)
            if not all(map(agree, first, map(comparable, again))):
                raise DataError(
                    f"The value of {call.label} in one row depends on later rows, so each window "
                    "would look ahead. Give the function its constants as arguments."
                )


def _early_rows(count: int, ticks: Indices | None) -> Iterator[Indices]:
    """The rows up to a few moments, in the order that they came in."""
    order = np.arange(count) if ticks is None else np.argsort(ticks, kind="stable")
    for end in {count // 7, count // 2, count - 1} - {0}:
        yield np.sort(order[:end])
