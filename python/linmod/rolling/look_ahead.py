"""Refusing formulas in which a row's value depends on later rows."""

from collections.abc import Iterator

import numpy as np

from linmod.data import Frame, Indices
from linmod.design import Design, Recipe, build_design
from linmod.design.inputs import calls_among
from linmod.design.lags import Shift
from linmod.design.learning import IN_GENERAL, LearnsError, first_to_learn
from linmod.errors import DataError, FormulaError
from linmod.formula import Terms
from linmod.many.samples import NothingLearnt
from linmod.sources.audit import agree, comparable


def design_without_look_ahead(terms: Terms, recipe: Recipe, frame: Frame) -> Design:
    """The design, which may learn the factors' levels and nothing else."""
    sample = NothingLearnt(frame, calls_functions=True)
    try:
        design = build_design(terms, recipe, sample)
    except LearnsError:
        exprs = [*terms.with_response, *recipe.expressions(frame.names)]
        what, instead = first_to_learn(exprs, recipe, sample) or ("The formula", IN_GENERAL)
        raise FormulaError(
            f"{what} learns from all the rows, so each window would look ahead. Use only what was "
            f"known at the start: {instead}."
        ) from None
    for shift in design.program.shifts:
        if isinstance(shift, Shift) and shift.offset > 0:
            raise FormulaError(
                f"{shift.label} reads a later row, so each window would look ahead. To explain a "
                "response by earlier values, put lag() on the predictors."
            )
    return design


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
