"""Predictions and their intervals."""

from collections.abc import Callable
from functools import partial
from operator import iadd
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Array, Data, Floats, Frame, Mask, Numbers, VectorLike, as_column
from linmod.errors import CoreError, DataError, LinmodError, choose, counted, warn
from linmod.estimate.arithmetic import norms
from linmod.estimate.notes import covariance_note, relation_text
from linmod.estimate.record import Estimate
from linmod.estimate.rows import Rows, RowValues, concatenated
from linmod.estimate.tails import t_multiplier
from linmod.report.table import Table

from .new_rows import is_at_hand, is_vector, new_frame, new_rows, require_history

if TYPE_CHECKING:
    from .response_scale import ResponseScale

UNSEEN = ("error", "nan", "average")
_SMEARED = (
    "On the response's own scale: `fit` is the mean, by smearing, and the limits are inverted."
)
_LIMITS = ("fit", "se", "lower", "upper")


class _Request(NamedTuple):
    interval: str | None
    level: float
    weights: VectorLike
    unseen: str
    scale: "ResponseScale | None"


class _Predicted(NamedTuple):
    """The predictions for one batch: alone, or as the rows of `_LIMITS`."""

    values: RowValues
    extrapolated: Mask


def predict(
    fit: Estimate,
    new: Data,
    interval: str | None,
    level: float,
    weights: VectorLike,
    unseen: str,
    scale: str = "model",
) -> object:
    undone = None
    if interval is not None or unseen != "error" or scale != "model":
        choose("interval", interval, (None, "confidence", "prediction"))
        choose("unseen", unseen, UNSEEN)
        choose("scale", scale, ("model", "response"))
        if scale == "response":
            from .response_scale import response_scale

            undone = response_scale(fit)
    if weights is not None and interval != "prediction":
        raise LinmodError('weights= gives the variances of new rows, for interval="prediction".')
    if interval is None and new is not None and is_at_hand(fit.design, new):
        values = predicted(fit, unseen, new_frame(fit.design, new))
        return values if undone is None else undone.means(values)
    source = fit.source if new is None else new_rows(fit.design, new)

    named = [weights] if isinstance(weights, str) else []
    if source.role == "observed" and is_vector(weights):
        raise DataError("With data that come in batches, weights= is a number or a column's name.")
    if interval is not None and fit.effects:
        if not fit.covariance.is_classical:
            raise LinmodError(
                f"The {fit.covariance.name} covariance does not cover the absorbed effects, which "
                'a prediction includes. For intervals, use with_vcov("classical").'
            )
        fit.find_leverages("An interval")
    request = _Request(interval, level, weights, unseen, undone)
    work: Callable[[Frame], list[_Predicted]] = partial(_for_frame, request, fit)
    if new is None:
        work = fit.on_rows(partial(_for_rows, request))
    purpose = "predict() with no new data"
    if source.is_lazy:
        return source.lazily(purpose, partial(_in_pandas, work), named, is_ordered=True)
    batches = source.reduce(purpose, work, iadd, named, is_ordered=True)
    values, index = concatenated([batch.values for batch in batches])
    if interval is None:
        return values[0]
    return Table(
        _columns(values, np.concatenate([batch.extrapolated for batch in batches])),
        index=index,
        title=f"{100 * level:g}% {interval} intervals",
        notes=covariance_note(fit) + [_SMEARED] * bool(undone and not undone.inverse.is_linear),
    )


def rows_to_predict(fit: Estimate, frame: Frame, unseen: str = "error") -> Rows:
    if fit.design.program.shifts:
        moments = fit.solution.moments
        require_history(fit.design, frame, moments.complete + moments.dropped)
    return Rows(frame, fit.design.new_inputs(frame, unseen != "error"), "new")


def predicted(fit: Estimate, unseen: str, frame: Frame) -> Floats:
    """The predictions alone, for new rows."""
    rows = rows_to_predict(fit, frame, unseen)
    values = predictions_at(fit, rows)
    if unseen == "average" or fit.design.has_lumps:
        from .unseen import fill_in

        fill_in(fit, rows, unseen, values[None])
    return values


def _columns(limits: Floats, extrapolated: Mask) -> dict[str, Array]:
    return dict(zip(_LIMITS, limits, strict=True), extrapolated=extrapolated)


def _in_pandas(work: Callable[[Frame], list[_Predicted]], frame: Frame) -> object:
    """The predictions for one partition of a Dask frame, under its index."""
    import pandas

    (((values, index), extrapolated),) = work(frame)
    if len(values) == 1:
        return pandas.Series(values[0], index, name="fit")
    return pandas.DataFrame(_columns(values, extrapolated), index)


def _for_frame(request: _Request, fit: Estimate, frame: Frame) -> list[_Predicted]:
    return _for_rows(request, fit, rows_to_predict(fit, frame, request.unseen))


def _for_rows(request: _Request, fit: Estimate, rows: Rows) -> list[_Predicted]:
    if request.interval is None:
        values, extrapolated, noise = (
            predictions_at(fit, rows)[None],
            np.empty(0, bool),
            np.zeros(1),
        )
    else:
        is_noisy = request.interval == "prediction"
        noise = 1 / _new_weights(fit, rows, request.weights) if is_noisy else np.zeros(1)
        values, extrapolated = _intervals(request, fit, rows, noise)
    if rows.role == "new" and (request.unseen == "average" or fit.design.has_lumps):
        from .unseen import fill_in

        filled = fill_in(fit, rows, request.unseen, values[:2])
        if request.interval is not None:
            spread = np.hypot(values[1], fit.sigma * np.sqrt(noise))[filled]
            reach = t_multiplier(request.level, fit.df_tests) * spread
            values[2:, filled] = values[0, filled] + [-reach, reach]
            extrapolated[filled] = True
    if scale := request.scale:
        values = scale.intervals(values) if request.interval else scale.means(values[0])[None]
    return [_Predicted(RowValues(values, rows.frame.index), extrapolated)]


def _intervals(request: _Request, fit: Estimate, rows: Rows, noise: Floats) -> tuple[Floats, Mask]:
    solution, covariance = fit.solution, fit.covariance
    multiplier = float(t_multiplier(request.level, fit.df_tests))
    try:
        limits, outside = solution.intervals(
            rows.inputs, rows.role, multiplier, noise, covariance.root
        )
    except CoreError as error:
        raise fit.design.program.explain(error, rows.frame) from None
    if covariance.undefined is not None:
        unknown = norms(solution.whitened(rows.inputs, "new", covariance.undefined))
        limits[1:, unknown > 1e-7 * solution.per_row(rows.inputs, "new", ["spread"])[0]] = np.nan
    _blank_inestimable(fit, rows, limits)
    extrapolated = np.zeros(limits.shape[1], dtype=bool)
    extrapolated[outside] = True
    return limits, extrapolated


def predictions_at(fit: Estimate, rows: Rows) -> Floats:
    """The predictions alone, with no level averaged."""
    try:
        results = fit.solution.per_row(rows.inputs, rows.role, ["fitted"])
    except CoreError as error:
        raise fit.design.program.explain(error, rows.frame) from None
    _blank_inestimable(fit, rows, results)
    values: Floats = results[0]
    return values


def _blank_inestimable(fit: Estimate, rows: Rows, results: Floats) -> None:
    if not fit.effects and (fit.solution.is_ordinary or not fit.aliased.any()):
        return
    flags = fit.solution.per_row(rows.inputs, rows.role, ["inestimable"])[0]
    if count := len(broken := np.flatnonzero(flags == 1)):
        results[:, broken] = np.nan
        cause = "the row breaks an aliasing relation that held in all the fitted rows"
        if fit.effects:
            cause = f"no fitted rows connect its levels of the effects, or {cause}"
        else:
            cause += _broken_relation(fit, rows.frame.take(broken[:1]))
        warn(
            f"{counted(count, 'prediction')} cannot be estimated and will be NaN, first "
            f"at {rows.frame.describe_row(int(broken[0]))}: {cause}."
        )


def _broken_relation(fit: Estimate, row: Frame) -> str:
    """The relation that one row misses by most, for the size of its parts, and the way out."""
    (values,) = fit.solution.model_matrix(fit.design.new_inputs(row, True), "new").T

    def miss(relation: _core.Relation) -> float:
        parts = [-values[relation.column], *(values[at] * x for at, x in relation.multiples)]
        return float(abs(sum(parts)) / (sum(map(abs, parts)) + 1e-9))

    written = relation_text(fit.design.names, max(fit.solution.relations(), key=miss))
    return f", {written}. A model without one of those terms can predict it"


def _new_weights(fit: Estimate, rows: Rows, weights: VectorLike) -> Floats:
    """One weight for all the rows, or one for each."""
    if weights is None:
        if fit.design.weight is None:
            return np.ones(1)
        if rows.role == "new":
            raise DataError(
                "A weighted fit's prediction interval depends on the new rows' weights. "
                "Pass weights= as a number, an array or a column's name."
            )
        own = fit.solution.per_row(rows.inputs, rows.role, ["weight"])[0]
        return np.where(own > 0, own, np.nan)
    is_single = not isinstance(weights, str) and not is_vector(weights)
    column = as_column(weights, "weights=") if is_single else rows.frame.vector(weights, "weights=")
    if (
        not isinstance(column, Numbers)
        or ((values := column.floats()) <= 0).any()
        or np.isinf(values).any()
    ):
        raise DataError("The weights of new rows must be positive, finite numbers.")
    return values
