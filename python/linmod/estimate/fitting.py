"""The one way from terms and a source of rows to a solution."""

from collections.abc import Callable
from typing import TypeVar

from linmod.design import NOTHING, Design, Learnt, Recipe, with_levels_seen
from linmod.design.refusals import refuse_dropped
from linmod.errors import CoreError, UnusedLevelsError
from linmod.formula import Terms
from linmod.sources import Reading, RowSource

from .record import E, LeastSquares

T = TypeVar("T")


def solve(reading: Reading, method: Callable[[Design], T]) -> tuple[T, Design]:
    """Applies a method under the reading's design, less any levels that no complete row has."""
    design = reading.design
    try:
        try:
            return method(design), design
        except UnusedLevelsError as error:
            design = with_levels_seen(design, error.seen)
        return method(design), design
    except CoreError as error:
        raise reading.explain(error, design) from None


def fit_as(kind: type[E], source: RowSource, terms: Terms, recipe: Recipe, known: Learnt) -> E:
    reading = source.read(terms, recipe, known)
    solution, design = solve(reading, reading.solve)
    if recipe.missing == "raise":
        refuse_dropped(design, solution.moments)
    return kind(solution, design, source)


def least_squares(
    source: RowSource, terms: Terms, recipe: Recipe, known: Learnt = NOTHING
) -> LeastSquares:
    assert not terms.instruments
    return fit_as(LeastSquares, source, terms, recipe, known)
