"""From a design and its rows to a problem in folds."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Inputs
from linmod.design import Design, Numeric
from linmod.design.folds import Folds
from linmod.errors import NoRowsError, UnusedLevelsError
from linmod.estimate.fitting import solve
from linmod.sources import Reading
from linmod.sources.memory import FrameReading
from linmod.sources.reading import BatchReading

from .problem import Problem, Wide, is_tall, of_moments


class Read(NamedTuple):
    problem: Problem
    design: Design
    census: _core.Moments  # for its counts of rows, of missing values and of levels


def read_problem(reading: Reading, folds: Folds | None) -> Read:
    """`folds` must be those of the reading's recipe, or for rows in memory may be None."""

    assert isinstance(reading, FrameReading | BatchReading), "absorbed effects are refused"

    def of_design(design: Design) -> tuple[Problem, _core.Moments]:
        if isinstance(reading, FrameReading) and not _is_tall(reading, design, folds):
            return _of_rows(reading, design, folds)
        by_fold = reading.by_fold(design, folds)
        census = _checked(reduce(_core.Moments.merged, by_fold.values()))
        return of_moments([census] if folds is None else folds.kept(by_fold)), census

    (problem, census), design = solve(reading, of_design)
    return Read(problem, design, census)


def _is_tall(reading: FrameReading, design: Design, folds: Folds | None) -> bool:
    count = 1 if folds is None else folds.number or len(folds.assign(reading.frame)[1])
    columns = sum(span.stop - span.start for span in design.spans)
    return is_tall(reading.frame.count_rows(), columns, count)


def _of_rows(
    reading: FrameReading, design: Design, folds: Folds | None
) -> tuple[Wide, _core.Moments]:
    inputs = reading.inputs(design)
    matrix = _core.Matrix.of_design(design.layout(), inputs)
    census, is_used = _checked(_census(design, inputs)), matrix.weights() > 0
    if folds is None:
        return Wide(matrix, np.zeros(len(is_used), np.int32)), census
    codes, names = folds.assign(reading.frame)
    folds.used(folds.sizes(codes[is_used], names))
    return Wide(matrix, codes), census


def _census(design: Design, inputs: Inputs) -> _core.Moments:
    """Moments of the same rows and levels, with one sum in place of all the numeric columns."""
    program = design.program.copy()
    numbers = [node for own in design.variables if isinstance(own, Numeric) for node in own.nodes]
    layout = program.layout(
        [reduce(partial(program.apply, "+"), numbers, design.response)],
        [[("indicators", factor, 0)] for factor in range(len(design.factors))],
        factors=design.core_factors(),
        offset=design.offset,
        weight=design.weight,
        subset=program.subset,
    )
    return layout.moments(inputs, False)


def _checked(census: _core.Moments) -> _core.Moments:
    if not census.n:
        raise NoRowsError("no complete row has a positive weight")
    if not all(map(all, census.levels_seen)):
        raise UnusedLevelsError("a level is in no complete row", census.levels_seen)
    return census
