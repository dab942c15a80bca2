"""How much each row sways a fit. Nothing here is larger than the rows times the coefficients."""

import math
from itertools import compress
from operator import add
from typing import Any

import numpy as np

from linmod.data import Floats, Frame, as_frame
from linmod.errors import DataError, listed
from linmod.formula import column_names
from linmod.report.table import Table

from .arrays import POSITIONAL, columns_in_use
from .covariance import norms
from .record import Record, Rows, ratio

MEASURES = ("leverage", "std_resid", "student_resid", "cooks_d", "dffits")


def _classical_note(fit: Record) -> list[str]:
    return ["Influence is measured with classical standard errors."] if fit._covariance else []


def influence(fit: Record) -> Table:
    columns = dict(zip(MEASURES, fit._per_row("influence()", *MEASURES), strict=True))
    return Table(columns, title="Influence of each row", notes=_classical_note(fit))


def dfbetas(fit: Record) -> Table:
    names = compress(fit._design.names, ~fit._aliased)
    columns = dict(zip(names, fit._gathered("dfbetas()", _changes), strict=True))
    title = "Change in each coefficient due to each row, in standard errors"
    return Table(columns, title=title, notes=_classical_note(fit), user_names=True)


def _changes(fit: Record, rows: Rows) -> Floats:
    wanted = ("weight", "leverage", "student_resid")
    weight, leverage, student = fit._core.per_row(rows.inputs, rows.role, wanted)
    root = fit._inverse_root[:, ~fit._aliased]
    directions = np.ascontiguousarray((root / norms(root)).T)
    changes = fit._core.whitened(rows.inputs, rows.role, directions)
    changes *= student * np.sqrt(ratio(weight, 1 - leverage))
    return changes


def augment(fit: Record, data: Any) -> Any:
    if fit._stream is not None:
        if data is not None:
            raise DataError(
                "On data that came in batches, augment() reads them again, so pass it none. "
                "For other rows, use predict()."
            )
        return fit._stream.lazily(fit, "augment()", _augmented_batch)
    rows = fit._need_rows("augment()")
    frame = rows.frame.reopened() if data is None else as_frame(data)
    columns = _added_columns(fit, rows, frame)
    fitted = columns["fitted"]
    if frame.count_rows() != len(fitted) or not _has_same_rows(fit, rows, frame, fitted):
        raise DataError(
            "augment() takes the rows that were fitted, in the same order. "
            "For others, use predict()."
        )
    return frame.with_columns(columns)


def _augmented_batch(fit: Record, rows: Rows) -> Any:
    return rows.frame.with_columns(_added_columns(fit, rows, rows.frame))


def _added_columns(fit: Record, rows: Rows, frame: Frame) -> dict[str, Floats]:
    names = ("fitted", "residuals", *MEASURES)
    if taken := [name for name in names if name in frame]:
        raise DataError(f"The data already have {listed(map(repr, taken))}. Rename or drop them.")
    values = fit._core.per_row(rows.inputs, rows.role, ("fitted", "residual", *MEASURES))
    return dict(zip(names, values, strict=True))


def _has_same_rows(fit: Record, rows: Rows, frame: Frame, fitted: Floats) -> bool:
    design = fit._design
    if POSITIONAL in design.learnt and not columns_in_use(design) <= set(frame.names):
        # The matrix had names of its own, so only an index can tell.
        index = rows.frame.index
        return index is None or frame.index is None or bool(index.equals(frame.index))
    is_same = fit._core.per_row(design.new_inputs(frame, True), "new", ["fitted"])[0] == fitted
    # Rows with the same predictors can have changed places, which only the response shows.
    response, program = design.terms.response, design.program
    if (
        response
        and POSITIONAL not in design.learnt
        and all(n in frame for n in column_names(response))
    ):
        now, then = (program.values(design.responses[0], each) for each in (frame, rows.frame))
        is_same &= now == then
    return bool((is_same | np.isnan(fitted)).all())


def loo_rmse(fit: Record, purpose: str) -> float:
    """The root mean squared error of predicting each row from the others, under the weights."""
    squares = fit._over_rows(purpose, _left_out_squares, add)
    return _unit(fit) * math.sqrt(squares / fit._core.moments.total_weight)


def _left_out_squares(fit: Record, rows: Rows) -> float:
    wanted = ("residual", "weight", "leverage")
    residual, weight, leverage = fit._core.per_row(rows.inputs, rows.role, wanted)
    return float(np.sum(weight * ratio(residual / _unit(fit), 1 - leverage) ** 2, where=weight > 0))


def _unit(fit: Record) -> float:
    """What errors are measured in, so that their squares neither overflow nor vanish."""
    return fit.sigma if fit.sigma > 0 else 1.0
