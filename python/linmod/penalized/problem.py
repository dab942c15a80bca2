"""A penalised regression's rows, in folds: as cross-products if tall, and as a copy if wide."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Array, Codes, Floats, Inputs
from linmod.design import Design, Numeric
from linmod.design.folds import Folds
from linmod.errors import DataError, NoRowsError, UnusedLevelsError
from linmod.estimate.fitting import solve
from linmod.estimate.matrices import DenseOrSparse, is_sparse
from linmod.reduced import plain_layout
from linmod.sources import Reading
from linmod.sources.memory import FrameReading
from linmod.sources.reading import BatchReading

# Cross-products cost next to nothing up to the first width. Past the second, or past so many
# entries over all the folds, they cost more than working on the rows.
_NARROW = 200
_WIDEST = 2_000
_MOST_ENTRIES = 60_000_000


Whole: TypeAlias = _core.Gram | _core.Matrix  # all the rows


class Shrinkage(NamedTuple):
    l1_ratio: float
    standardize: bool


def is_tall(rows: int, columns: int, folds: int) -> bool:
    """Whether to solve from each fold's cross-products, and not from the rows."""
    return columns <= min(max(rows, _NARROW), _WIDEST) and folds * columns**2 <= _MOST_ENTRIES


class Tall:
    def __init__(self, folds: Sequence[_core.Gram]) -> None:
        self._folds = folds
        self.whole = folds[0] if len(folds) == 1 else _core.Gram.merged(folds)
        self.fold_weights = np.array([fold.total_weight for fold in folds])

    def cross_validate(self, shrinkage: Shrinkage, penalties: Sequence[float]) -> Floats:
        """The mean squared errors, with a row for each fold and a column for each penalty."""
        return np.array(_core.Gram.cross_validate(self._folds, shrinkage, penalties))

    def validate(self, shrinkage: Shrinkage, penalties: Sequence[float]) -> Floats:
        """Those of the second of two folds alone."""
        training, test = self._folds
        return np.array(training.validate(test, shrinkage, penalties))


class Wide:
    def __init__(self, whole: _core.Matrix, codes: Codes) -> None:
        self.whole, self._codes = whole, codes
        weights = np.bincount(codes + 1, whole.weights())[1:]  # a row may be in no fold
        self.folds: list[int] = np.flatnonzero(weights).tolist()
        self.fold_weights: Floats = weights[self.folds].astype(np.float64)

    def cross_validate(self, shrinkage: Shrinkage, penalties: Sequence[float]) -> Floats:
        return np.array(self.whole.cross_validate(self._codes, self.folds, shrinkage, penalties))

    def validate(self, shrinkage: Shrinkage, penalties: Sequence[float]) -> Floats:
        return np.array(self.whole.cross_validate(self._codes, [1], shrinkage, penalties)[0])


# Both leave out the folds that have no weight.
TallOrWide: TypeAlias = Tall | Wide


def _of_moments(folds: Sequence[_core.Moments]) -> Tall:
    return Tall(_core.Gram.of_each([fold for fold in folds if fold.n]))


def of_arrays(
    x: DenseOrSparse, y: Array, weights: Floats | None, intercept: bool, codes: Codes | None = None
) -> TallOrWide:
    """From finite values, and the code of each row's fold. Any others raise a `DataError`."""
    (rows, columns), count = x.shape, 1 if codes is None else int(codes.max()) + 1
    if is_tall(rows, columns, count) and not is_sparse(x):
        layout = plain_layout(columns, 1, intercept, weights is not None)
        inputs = [x, y] if weights is None else [x, y, weights]
        if codes is None:
            folds = [layout.moments(inputs, False)]
        else:
            folds = _core.fold_moments(layout, inputs, codes, count, False)
        if any(fold.dropped for fold in folds):
            raise DataError("The data hold NaN.")
        return _of_moments(folds)
    codes = np.zeros(rows, np.int32) if codes is None else codes
    if not is_sparse(x):
        return Wide(_core.Matrix.dense([x, y], weights, intercept), codes)
    x = x.tocsc(copy=True)
    x.sum_duplicates()  # which also sorts each column's rows
    compressed = x.indptr.astype(np.uintp), x.indices.astype(np.uint32), np.asarray(x.data, float)
    wide = Wide(_core.Matrix.sparse(compressed, y, weights, intercept), codes)
    return Tall(wide.whole.grams(codes, wide.folds)) if is_tall(rows, columns, count) else wide


def read_problem(reading: Reading, folds: Folds | None) -> tuple[TallOrWide, Design, _core.Moments]:
    """The problem, its design, and moments that count its rows, missing values and levels.

    `folds` must be those of the reading's recipe, or for rows in memory may be None.
    """
    assert isinstance(reading, FrameReading | BatchReading), "absorbed effects are refused"

    def of_design(design: Design) -> tuple[TallOrWide, _core.Moments]:
        if isinstance(reading, FrameReading) and not _is_tall(reading, design, folds):
            return _of_rows(reading, design, folds)
        by_fold = reading.by_fold(design, folds)
        census = _checked(reduce(_core.Moments.merged, by_fold.values()))
        return _of_moments([census] if folds is None else folds.kept(by_fold)), census

    (problem, census), design = solve(reading, of_design)
    return problem, design, census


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
    layout = _core.Layout(
        program.nodes,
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
