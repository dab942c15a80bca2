"""Predictions, their intervals and their errors on new rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from linmod.data import Floats, Frame, Numbers, as_column
from linmod.errors import CoreError, DataError, LinmodError, choose, warn
from linmod.report.table import Table

from .arrays import new_frame
from .covariance import norms
from .notes import covariance_note
from .record import Record
from .tails import t_multiplier


def predict(
    fit: Record, new: Any, interval: str | None, level: float, weights: Any, unseen: str
) -> Floats | Table:
    if interval is not None or unseen != "error":
        choose("interval", interval, (None, "confidence", "prediction"))
        choose("unseen", unseen, ("error", "nan"))
    if weights is not None and interval != "prediction":
        raise LinmodError('weights= gives the variances of new rows, for interval="prediction".')
    frame = (
        fit._need_rows("predict() with no new data").frame
        if new is None
        else new_frame(fit._design, new)
    )
    inputs = (
        fit._need_rows("").inputs if new is None else fit._design.new_inputs(frame, unseen == "nan")
    )
    if interval is None:
        return evaluate(fit, frame, inputs, new is None, ())[0]

    multiplier = t_multiplier(level, fit._df_tests)
    values, se, extrapolated = evaluate(fit, frame, inputs, new is None, ("spread", "extrapolated"))
    se *= fit.sigma
    if fit._covariance is not None and len(fit._covariance.undefined):
        unknown = norms(fit._core.whitened(inputs, "new", fit._covariance.undefined))
        se[unknown > 1e-7 * fit._core.per_row(inputs, "new", ["spread"])[0]] = np.nan
    if interval == "confidence":
        reach = multiplier * se
    else:
        # In units of sigma, so that extreme units do not overflow when squared.
        reach = se / (fit.sigma or 1.0)
        reach *= reach
        reach += 1 / _new_weights(fit, frame, weights, new is None)
        np.sqrt(reach, out=reach)
        reach *= multiplier * fit.sigma
    outside = extrapolated == 1
    lower = np.subtract(values, reach, out=extrapolated)
    upper = np.add(values, reach, out=reach)
    columns = {"fit": values, "se": se, "lower": lower, "upper": upper, "extrapolated": outside}
    return Table(
        columns, title=f"{100 * level:g}% {interval} intervals", notes=covariance_note(fit)
    )


def evaluate(
    fit: Record, frame: Frame, inputs: list[Any], is_fitted: bool, others: Sequence[str]
) -> Floats:
    """The predictions and other quantities; NaN, with a warning, where they cannot be estimated."""
    core = fit._core
    may_be_inestimable = not core.is_ordinary and bool(core.relations())
    wanted = ["fitted", *others, "inestimable"] if may_be_inestimable else ["fitted", *others]
    mix = fit._covariance.mix if others and fit._covariance is not None else None
    try:
        values = core.per_row(inputs, "fitted" if is_fitted else "new", wanted, mix)
    except CoreError as error:
        raise fit._design.program.explain(error, frame) from None
    if not may_be_inestimable:
        return values
    if (rows := np.flatnonzero(values[-1] == 1)).size:
        values[:2, rows] = np.nan
        warn(
            f"{rows.size:,} prediction{'s' * (rows.size > 1)} cannot be estimated and will be NaN, "
            f"first at {frame.describe_row(int(rows[0]))}: the row breaks an aliasing relation "
            "that held in all the fitted rows."
        )
    return values[:-1]


def _new_weights(fit: Record, frame: Frame, weights: Any, is_fitted: bool) -> Floats | float:
    if weights is None:
        if fit._design.weight is None:
            return 1.0
        if not is_fitted:
            raise DataError(
                "A weighted fit's prediction interval depends on the new rows' weights. "
                "Pass weights= as a number, an array or a column's name."
            )
        own = fit._per_row("", "weight")[0]
        return np.where(own > 0, own, np.nan)
    is_single = not isinstance(weights, str) and np.ndim(weights) == 0
    column = as_column(weights, "weights=") if is_single else frame.vector(weights, "weights=")
    if (
        not isinstance(column, Numbers)
        or ((values := column.floats()) <= 0).any()
        or np.isinf(values).any()
    ):
        raise DataError("The weights of new rows must be positive, finite numbers.")
    return values


def score(fit: Record, new: Any, y: Any) -> Table:
    design, frame = fit._design, new_frame(fit._design, new)
    predicted = evaluate(fit, frame, design.new_inputs(frame), False, ())[0]
    if y is not None:
        column = frame.vector(y, "y")
        if not isinstance(column, Numbers):
            raise DataError("y must be numeric.")
        observed = column.floats()
    else:
        observed = design.program.checked_values(design.responses[0], frame)
    complete = ~np.isnan(observed) & ~np.isnan(predicted)
    if not complete.any():
        raise DataError("No new row has both a response and a prediction to score.")
    observed, errors = observed[complete], (observed - predicted)[complete]
    mse, variance = float(np.mean(errors**2)), float(np.var(observed))
    r2 = 1 - mse / variance if variance else math.nan
    columns = {
        "mse": mse,
        "rmse": math.sqrt(mse),
        "mae": np.abs(errors).mean(),
        "r2": r2,
        "n": len(errors),
    }
    left_out = len(complete) - len(errors)
    notes = [f"{left_out:,} incomplete row{'s' * (left_out > 1)} left out."] if left_out else []
    return Table({name: [value] for name, value in columns.items()}, notes=notes)
