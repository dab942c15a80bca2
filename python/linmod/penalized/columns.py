"""What a penalised fit's coefficients multiply: a design's columns, or a matrix's own."""

from dataclasses import dataclass
from functools import partial
from operator import iadd
from typing import TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Array, Data, Floats, Frame, Mask, VectorLike
from linmod.design import Design
from linmod.errors import DataError
from linmod.estimate.matrices import DenseOrSparse, frame_of, predict_matrix, read_vector
from linmod.estimate.precise import rounded
from linmod.inference.new_rows import new_rows, require_history
from linmod.inference.score import score_predictions, score_values
from linmod.inference.unseen import averaged_rows
from linmod.report.table import Table
from linmod.selection.validation import require_same_sums
from linmod.sources import ABSENT, RowSource
from linmod.sources.memory import FrameReading

from .problem import Whole, of_arrays, read_problem

_PER_ROW = "A result for each row"


@dataclass(frozen=True)
class DesignColumns:
    design: Design
    level_weights: list[Floats | None]  # of each factor, in the fitted rows
    n: int
    source: RowSource = ABSENT

    @property
    def names(self) -> list[str]:
        return self.design.names

    @property
    def intercept(self) -> bool:
        return self.design.terms.intercept

    def predict(self, coef: Floats, new: Data, unseen: str) -> object:
        source, work = new_rows(self.design, new), partial(self._for_new_rows, coef, unseen)
        if source.is_lazy:
            return source.lazily("predict()", partial(_in_pandas, work), (), is_ordered=True)
        return _joined(source, "predict()", work)

    def score(self, coef: Floats, new: Data, y: VectorLike, unseen: str) -> Table:
        predict = partial(self._for_new_rows, coef, unseen)
        return score_predictions(self.design, predict, new, y)

    def _for_new_rows(self, coef: Floats, unseen: str, frame: Frame) -> Floats:
        require_history(self.design, frame, self.n)
        design, inputs = self.design, self.design.new_inputs(frame, unseen != "error")
        with design.program.explaining(frame):
            values: Floats = _core.predict(design.layout(), coef, inputs, "new")[0]
        if unseen == "average" or design.has_lumps:
            for places, rows in averaged_rows(design, self._weights_of, frame, inputs, unseen):
                values[places] = rounded(rows) @ np.append(coef, 1)  # the last is the offset
        return values

    def _weights_of(self, factors: list[int]) -> Floats | None:
        return self.level_weights[factors[0]]

    def __reduce__(self) -> tuple[object, ...]:
        """Dask's workers predict with it, and need none of the fitted rows."""
        return DesignColumns, (self.design, self.level_weights, self.n)

    def fitted_and_residuals(self, coef: Floats, whole: Whole | None) -> Floats:
        if self.source.role == "fitted" and whole is not None:  # batches check themselves
            reading = FrameReading(self.source.whole(_PER_ROW), self.design)
            require_same_sums(whole, read_problem(reading, None)[0].whole)
        return _joined(self.source, _PER_ROW, partial(_for_fitted_rows, self.design, coef))


@dataclass(frozen=True)
class MatrixColumns:
    """For X that is sparse, or too wide to be worth a design."""

    names: list[str]
    intercept: bool
    rows: tuple[DenseOrSparse, Array, Floats | None, Mask] | None = None  # complete rows, and which

    def predict(self, coef: Floats, new: Data, unseen: str) -> Floats:
        return predict_matrix(new, self.names, coef, self.intercept)

    def score(self, coef: Floats, new: Data, y: VectorLike, unseen: str) -> Table:
        if y is None:
            raise DataError("A matrix has no response. Pass that too: score(X, y).")
        predicted = self.predict(coef, new, unseen)
        return score_values(read_vector(frame_of(new, y, len(predicted)), y, "y"), predicted)

    def fitted_and_residuals(self, coef: Floats, whole: Whole | None) -> Floats:
        if self.rows is None or whole is None:
            ABSENT.whole(_PER_ROW)
        x, y, weights, is_complete = self.rows
        require_same_sums(whole, of_arrays(x, y, weights, self.intercept).whole)
        values, fitted = np.full((2, len(is_complete)), np.nan), self.predict(coef, x, "error")
        values[:, is_complete] = fitted, y - fitted
        return values


PenalizedColumns: TypeAlias = DesignColumns | MatrixColumns


def _for_fitted_rows(design: Design, coef: Floats, frame: Frame) -> Floats:
    fitted = _core.predict(design.layout(), coef, design.program.columns(frame), "observed")[0]
    return np.array([fitted, design.program.values(design.response, frame) - fitted])


def _joined(source: RowSource, purpose: str, work: "partial[Floats]") -> Floats:
    return np.hstack(source.reduce(purpose, partial(_listed, work), iadd, is_ordered=True))


def _listed(work: "partial[Floats]", frame: Frame) -> list[Floats]:
    return [work(frame)]


def _in_pandas(work: "partial[Floats]", frame: Frame) -> object:
    import pandas

    return pandas.Series(work(frame), frame.index, name="fit")
