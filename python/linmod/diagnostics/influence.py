"""How much each row sways a fit. Nothing here is larger than the rows times the coefficients."""

import math
from functools import partial
from itertools import compress
from operator import add, or_

import numpy as np

from linmod import _core
from linmod.data import Data, Floats, Frame, UserFrame, as_frame
from linmod.errors import DataError
from linmod.estimate import precise
from linmod.estimate.arithmetic import norms, ratio
from linmod.estimate.record import LeastSquares, quantities_of
from linmod.estimate.rows import Rows
from linmod.report.table import Table

MEASURES = ("leverage", "std_resid", "student_resid", "cooks_d", "dffits")
_FAR_OUT = 1e-6  # one less the leverage
_CLASSICAL = "Influence is measured with classical standard errors."


def _classical_note(fit: LeastSquares) -> list[str]:
    return [] if fit.covariance.is_classical else [_CLASSICAL]


def influence(fit: LeastSquares) -> Table:
    values, index = fit.gathered("influence()", partial(quantities_of, MEASURES))
    columns = dict(zip(MEASURES, values, strict=True))
    return Table(columns, index=index, title="Influence of each row", notes=_classical_note(fit))


def dfbetas(fit: LeastSquares) -> Table:
    names = compress(fit.design.headings, ~fit.aliased)
    values, index = fit.gathered("dfbetas()", _changes)
    columns = dict(zip(names, values, strict=True))
    title = "Change in each coefficient due to each row, in standard errors"
    return Table(columns, index=index, title=title, notes=_classical_note(fit), user_names=True)


def _changes(fit: LeastSquares, rows: Rows) -> Floats:
    wanted = ("weight", "residual_share", "student_resid")
    weight, share, student = fit.solution.per_row(rows.inputs, rows.role, wanted)
    # A row that is far out has a large effect, and small changes beside it would be lost.
    is_precise = fit.solution.is_ill_conditioned or bool((share < _FAR_OUT).any())
    root = fit.inverse_root[:, ~fit.aliased]
    columns = root
    if is_precise and fit.solution.is_precise:
        each = precise.widened(np.eye(len(root))[~fit.aliased])
        columns = _core.combinations(fit.solution, each, True)[1]
    changes = fit.solution.whitened(
        rows.inputs, rows.role, precise.multiply(columns, 1 / norms(root)).T
    )
    changes *= student * np.sqrt(ratio(weight, share))
    return changes


def augment(fit: LeastSquares, data: Data) -> UserFrame:
    if fit.has_leverages:
        fit.find_leverages("augment()")
    if fit.source.role == "observed":
        if data is not None:
            raise DataError(
                "On data that came in batches, augment() reads them again, so pass it none. "
                "For other rows, use predict()."
            )
        # A lazy result cannot start again if it meets an extreme row.
        return fit.source.lazily("augment()", fit.refined.on_rows(_augmented_batch))
    rows = fit.all_rows("augment()")
    frame = rows.frame.reopened() if data is None else as_frame(data)
    columns = fit.over_rows("augment()", _added_columns, or_)
    fitted = columns["fitted"]
    if frame.count_rows() != len(fitted) or not _has_same_rows(fit, rows, frame, fitted):
        raise DataError(
            "augment() takes the rows that were fitted, in the same order. "
            "For others, use predict()."
        )
    return frame.with_columns(columns)


def _augmented_batch(fit: LeastSquares, rows: Rows) -> UserFrame:
    return rows.frame.with_columns(_added_columns(fit, rows))


def _added_columns(fit: LeastSquares, rows: Rows) -> dict[str, Floats]:
    measures = MEASURES if fit.effects is None or fit.effects.has_leverages else ()
    names = ("fitted", "residuals", *measures)
    values = fit.solution.per_row(rows.inputs, rows.role, ("fitted", "residual", *measures))
    return dict(zip(names, values, strict=True))


def _has_same_rows(fit: LeastSquares, rows: Rows, frame: Frame, fitted: Floats) -> bool:
    design = fit.design
    if design.recipe.matrix is not None and not set(design.columns()) <= set(frame.names):
        # The matrix had names of its own, so only an index can tell.
        index = rows.frame.index
        return index is None or frame.index is None or bool(index.equals(frame.index))
    is_same = fit.solution.per_row(design.new_inputs(frame, True), "new", ["fitted"])[0] == fitted
    # Rows with the same predictors can have changed places, which only the response shows.
    program = design.program
    if design.recipe.matrix is None and all(name in frame for name in design.columns(True)):
        now, then = (program.values(design.response, each) for each in (frame, rows.frame))
        is_same &= now == then
    return bool((is_same | np.isnan(fitted)).all())


def loo_rmse(fit: LeastSquares, purpose: str) -> float:
    """The root mean squared error of predicting each row from the others, under the weights."""
    squares = fit.over_rows(purpose, _left_out_squares, add)
    return _unit(fit) * math.sqrt(squares / fit.solution.moments.total_weight)


def _left_out_squares(fit: LeastSquares, rows: Rows) -> float:
    wanted = ("residual", "weight", "residual_share")
    residual, weight, share = fit.solution.per_row(rows.inputs, rows.role, wanted)
    errors = ratio(residual, share)
    if lone := np.flatnonzero(share == 0).tolist():
        if fit.effects is not None:
            return math.nan  # the other rows cannot predict it, as cv() would say
        errors[lone] = _core.errors_of_lone_rows(fit.solution, rows.inputs, lone)
    return float(np.sum(weight * (errors / _unit(fit)) ** 2, where=weight > 0))


def _unit(fit: LeastSquares) -> float:
    """What errors are measured in, so that their squares neither overflow nor vanish."""
    return fit.sigma if fit.sigma > 0 else 1.0
