"""How much each row sways a fit. Nothing here is larger than the rows times the coefficients."""

import math
from typing import Any

import numpy as np

from linmod.data import as_frame
from linmod.errors import DataError, listed
from linmod.report.table import Table

from .covariance import norms
from .record import Record, ratio

MEASURES = ("leverage", "std_resid", "student_resid", "cooks_d", "dffits")


def _classical_note(fit: Record) -> list[str]:
    return ["Influence is measured with classical standard errors."] if fit._covariance else []


def influence(fit: Record) -> Table:
    columns = dict(zip(MEASURES, fit._per_row("influence()", *MEASURES), strict=True))
    return Table(columns, title="Influence of each row", notes=_classical_note(fit))


def dfbetas(fit: Record) -> Table:
    weight, leverage, student = fit._per_row("dfbetas()", "weight", "leverage", "student_resid")
    kept = np.flatnonzero(~fit._aliased)
    root = fit._inverse_root[:, kept]
    directions = np.ascontiguousarray((root / norms(root)).T)
    changes = fit._core.whitened(fit._need_rows("").inputs, "fitted", directions)
    changes *= student * np.sqrt(ratio(weight, 1 - leverage))
    columns = {
        fit._design.names[column]: change for column, change in zip(kept, changes, strict=True)
    }
    title = "Change in each coefficient due to each row, in standard errors"
    return Table(columns, title=title, notes=_classical_note(fit))


def augment(fit: Record, data: Any) -> Any:
    own = fit._need_rows("augment()").frame
    frame = own.reopened() if data is None else as_frame(data)
    values = fit._per_row("augment()", "fitted", "residual", *MEASURES)
    columns = dict(zip(("fitted", "residuals", *MEASURES), values, strict=True))
    if taken := [name for name in columns if name in frame]:
        raise DataError(f"The data already have {listed(map(repr, taken))}. Rename or drop them.")
    if frame.count_rows() != values.shape[1] or not _has_same_rows(fit, frame, values[0]):
        raise DataError(
            "augment() takes the rows that were fitted, in the same order. For others, use predict()."
        )
    return frame.with_columns(columns)


def _has_same_rows(fit: Record, frame: Any, fitted: Any) -> bool:
    again = fit._core.per_row(fit._design.new_inputs(frame, True), "new", ["fitted"])[0]
    return bool(((again == fitted) | np.isnan(fitted)).all())


def loo_rmse(fit: Record) -> float:
    """The root mean squared error of predicting each row from the others, under the weights."""
    residual, weight, leverage = fit._per_row(
        "Leave-one-out error", "residual", "weight", "leverage"
    )
    used = weight > 0
    errors = ratio(residual[used], 1 - leverage[used])
    return math.sqrt(np.average(errors**2, weights=weight[used]))
