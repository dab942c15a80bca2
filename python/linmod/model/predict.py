"""Predictions and their intervals."""

from collections.abc import Sequence
from functools import partial
from operator import iadd
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linmod.data import Floats, Frame, Numbers, as_column, is_in_batches
from linmod.errors import CoreError, DataError, LinmodError, choose, warn
from linmod.formula import column_names
from linmod.report.table import Table

from .arrays import POSITIONAL, new_frame
from .covariance import norms
from .notes import covariance_note
from .record import Record, Rows, joined
from .tails import t_multiplier

if TYPE_CHECKING:
    from linmod.streams import Source

Columns = dict[str, Any]


class _Options(NamedTuple):
    interval: str | None
    level: float
    weights: Any
    unseen: str


def predict(
    fit: Record, new: Any, interval: str | None, level: float, weights: Any, unseen: str
) -> Any:
    if interval is not None or unseen != "error":
        choose("interval", interval, (None, "confidence", "prediction"))
        choose("unseen", unseen, ("error", "nan"))
    if weights is not None and interval != "prediction":
        raise LinmodError('weights= gives the variances of new rows, for interval="prediction".')
    source = None if type(new) is dict else source_of(fit, new)
    if interval is None and new is not None and source is None:
        frame = new_frame(fit._design, new)
        return evaluate(fit, frame, fit._design.new_inputs(frame, unseen == "nan"), "new")

    options = _Options(interval, level, weights, unseen)
    named = [weights] if isinstance(weights, str) else []
    if source is not None and not named and np.ndim(weights):
        raise DataError("With data that come in batches, weights= is a number or a column's name.")
    if new is None:
        purpose, work = "predict() with no new data", partial(_for_fitted_rows, options)
        if fit._stream is not None and fit._stream.source.is_lazy:
            return fit._stream.lazily(fit, purpose, partial(_in_pandas, work), named)
        pieces = fit._over_rows(purpose, work, iadd, named)
    elif source is None:
        pieces = _for_new_rows(options, fit, new_frame(fit._design, new))
    else:
        columns = dict.fromkeys([*columns_read(fit, source, False), *named])
        for_batch = partial(_for_new_rows, options)
        if source.is_lazy:
            return source.lazily(columns, partial(_in_pandas, for_batch, fit))
        pieces = source.reduce(columns, partial(for_batch, fit), iadd, "Predicting")
    whole = {name: joined([piece[name] for piece in pieces]) for name in pieces[0]}
    if interval is None:
        return whole["fit"]
    return Table(whole, title=f"{100 * level:g}% {interval} intervals", notes=covariance_note(fit))


def source_of(fit: Record, new: Any) -> "Source | None":
    """The source of the rows to predict, if they come in batches."""
    if new is None:
        return None if fit._stream is None else fit._stream.source
    if not is_in_batches(new) or (POSITIONAL in fit._design.learnt and isinstance(new, Sequence)):
        return None
    from linmod.streams import open_source

    return open_source(new)


def columns_read(fit: Record, source: "Source", with_response: bool) -> list[str]:
    terms, fitted = fit._design.terms, fit._design.learnt["kinds"]
    response = [terms.response] if with_response and terms.response else []
    used = (*terms.variables, *terms.offsets, *response)
    return [n for expr in used for n in column_names(expr) if n in fitted and n in source.names]


def _for_new_rows(options: _Options, fit: Record, frame: Frame) -> list[Columns]:
    inputs = fit._design.new_inputs(frame, options.unseen == "nan")
    return [_columns(options, fit, frame, inputs, "new")]


def _for_fitted_rows(options: _Options, fit: Record, rows: Rows) -> list[Columns]:
    return [_columns(options, fit, rows.frame, rows.inputs, rows.role)]


def _in_pandas(work: Any, fit: Record, rows: Any) -> Any:
    """The predictions for one partition of a Dask frame, under its index."""
    import pandas

    (columns,) = work(fit, rows)
    table = pandas.DataFrame(columns, (rows.frame if isinstance(rows, Rows) else rows).index)
    return table if len(columns) > 1 else table["fit"]


def _columns(options: _Options, fit: Record, frame: Frame, inputs: list[Any], role: Any) -> Columns:
    if options.interval is None:
        return {"fit": evaluate(fit, frame, inputs, role)}
    core, covariance = fit._core, fit._covariance
    noise = np.zeros(1)
    if options.interval == "prediction":
        noise = np.atleast_1d(1 / _new_weights(fit, frame, inputs, role, options.weights))
    multiplier = t_multiplier(options.level, fit._df_tests)
    mix = None if covariance is None else covariance.mix
    try:
        results, rows = core.intervals(inputs, role, multiplier, noise, mix)
    except CoreError as error:
        raise fit._design.program.explain(error, frame) from None
    if covariance is not None and len(covariance.undefined):
        unknown = norms(core.whitened(inputs, "new", covariance.undefined))
        results[1:, unknown > 1e-7 * core.per_row(inputs, "new", ["spread"])[0]] = np.nan
    if not core.is_ordinary:
        _blank_inestimable(fit, frame, inputs, role, results)
    outside = np.zeros(results.shape[1], dtype=bool)
    outside[rows] = True
    return dict(zip(("fit", "se", "lower", "upper"), results, strict=True), extrapolated=outside)


def evaluate(fit: Record, frame: Frame, inputs: list[Any], role: Any) -> Floats:
    """The predictions alone."""
    try:
        results = fit._core.per_row(inputs, role, ["fitted"])
    except CoreError as error:
        raise fit._design.program.explain(error, frame) from None
    if not fit._core.is_ordinary:
        _blank_inestimable(fit, frame, inputs, role, results)
    values: Floats = results[0]
    return values


def _blank_inestimable(
    fit: Record, frame: Frame, inputs: list[Any], role: Any, results: Floats
) -> None:
    if not fit._core.relations():
        return
    if (rows := np.flatnonzero(fit._core.per_row(inputs, role, ["inestimable"])[0] == 1)).size:
        results[:, rows] = np.nan
        warn(
            f"{rows.size:,} prediction{'s' * (rows.size > 1)} cannot be estimated and will be NaN, "
            f"first at {frame.describe_row(int(rows[0]))}: the row breaks an aliasing relation "
            "that held in all the fitted rows."
        )


def _new_weights(fit: Record, frame: Frame, inputs: list[Any], role: Any, weights: Any) -> Any:
    if weights is None:
        if fit._design.weight is None:
            return 1.0
        if role == "new":
            raise DataError(
                "A weighted fit's prediction interval depends on the new rows' weights. "
                "Pass weights= as a number, an array or a column's name."
            )
        own = fit._core.per_row(inputs, role, ["weight"])[0]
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
