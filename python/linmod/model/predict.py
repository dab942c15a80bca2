"""Predictions, their intervals and their errors on new rows."""

import math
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
    source = None if type(new) is dict else _source_of(fit, new)
    if interval is None and new is not None and source is None:
        frame = new_frame(fit._design, new)
        return evaluate(fit, frame, fit._design.new_inputs(frame, unseen == "nan"), "new", ())[0]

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
        columns = dict.fromkeys([*_columns_read(fit, source, False), *named])
        for_batch = partial(_for_new_rows, options)
        if source.is_lazy:
            return source.lazily(columns, partial(_in_pandas, for_batch, fit))
        pieces = source.reduce(columns, partial(for_batch, fit), iadd, "Predicting")
    whole = {name: joined([piece[name] for piece in pieces]) for name in pieces[0]}
    if interval is None:
        return whole["fit"]
    return Table(whole, title=f"{100 * level:g}% {interval} intervals", notes=covariance_note(fit))


def _source_of(fit: Record, new: Any) -> "Source | None":
    """The source of the rows to predict, if they come in batches."""
    if new is None:
        return None if fit._stream is None else fit._stream.source
    if not is_in_batches(new) or (POSITIONAL in fit._design.learnt and isinstance(new, Sequence)):
        return None
    from linmod.streams import open_source

    return open_source(new)


def _columns_read(fit: Record, source: "Source", with_response: bool) -> list[str]:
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
        return {"fit": evaluate(fit, frame, inputs, role, ())[0]}
    multiplier = t_multiplier(options.level, fit._df_tests)
    values, se, extrapolated = evaluate(fit, frame, inputs, role, ("spread", "extrapolated"))
    se *= fit.sigma
    if fit._covariance is not None and len(fit._covariance.undefined):
        unknown = norms(fit._core.whitened(inputs, "new", fit._covariance.undefined))
        se[unknown > 1e-7 * fit._core.per_row(inputs, "new", ["spread"])[0]] = np.nan
    if options.interval == "confidence":
        reach = multiplier * se
    else:
        # In units of sigma, so that extreme units do not overflow when squared.
        reach = se / (fit.sigma or 1.0)
        reach *= reach
        reach += 1 / _new_weights(fit, frame, inputs, role, options.weights)
        np.sqrt(reach, out=reach)
        reach *= multiplier * fit.sigma
    outside = extrapolated == 1
    lower = np.subtract(values, reach, out=extrapolated)
    upper = np.add(values, reach, out=reach)
    return {"fit": values, "se": se, "lower": lower, "upper": upper, "extrapolated": outside}


def evaluate(
    fit: Record, frame: Frame, inputs: list[Any], role: Any, others: Sequence[str]
) -> Floats:
    """The predictions and other quantities; NaN, with a warning, where they cannot be estimated."""
    core = fit._core
    may_be_inestimable = not core.is_ordinary and bool(core.relations())
    wanted = ["fitted", *others, "inestimable"] if may_be_inestimable else ["fitted", *others]
    mix = fit._covariance.mix if others and fit._covariance is not None else None
    try:
        values = core.per_row(inputs, role, wanted, mix)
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


class _Errors(NamedTuple):
    """What scores are made of. Those of different rows merge."""

    n: int
    left_out: int
    distances: float
    norm: float  # of the errors: squares would overflow or vanish in extreme units
    mean: float  # of the response
    spread: float  # its norm about that mean

    def merged(self, other: "_Errors") -> "_Errors":
        gap, share = other.mean - self.mean, other.n / max(self.n + other.n, 1)
        return _Errors(
            self.n + other.n,
            self.left_out + other.left_out,
            self.distances + other.distances,
            math.hypot(self.norm, other.norm),
            self.mean + gap * share,
            math.hypot(self.spread, other.spread, gap * math.sqrt(share * self.n)),
        )


def _errors(fit: Record, y: Any, frame: Frame) -> _Errors:
    design = fit._design
    predicted = evaluate(fit, frame, design.new_inputs(frame), "new", ())[0]
    if y is not None:
        column = frame.vector(y, "y")
        if not isinstance(column, Numbers):
            raise DataError("y must be numeric.")
        observed = column.floats()
    else:
        observed = design.program.checked_values(design.responses[0], frame)
    complete = ~np.isnan(observed) & ~np.isnan(predicted)
    observed, errors = observed[complete], (observed - predicted)[complete]
    n, mean = len(errors), observed.mean() if len(errors) else 0.0
    sums = (
        np.abs(errors).sum(),
        norms(errors[:, None])[0],
        mean,
        norms((observed - mean)[:, None])[0],
    )
    return _Errors(n, len(complete) - n, *map(float, sums))


def score(fit: Record, new: Any, y: Any) -> Table:
    source = None if new is None else _source_of(fit, new)
    if source is None:
        errors = _errors(fit, y, new_frame(fit._design, new))
    elif isinstance(y, str | None):
        read = dict.fromkeys(_columns_read(fit, source, y is None) + ([y] if y else []))
        errors = source.reduce(read, partial(_errors, fit, y), _Errors.merged, "Scoring")
    else:
        raise DataError("With data that come in batches, y must name a column.")
    n, left_out = errors.n, errors.left_out
    if not n:
        raise DataError("No new row has both a response and a prediction to score.")
    rmse, unexplained = errors.norm / math.sqrt(n), errors.norm / (errors.spread or math.nan)
    r2 = 1 - unexplained * unexplained
    columns = {"mse": rmse * rmse, "rmse": rmse, "mae": errors.distances / n, "r2": r2, "n": n}
    notes = [f"{left_out:,} incomplete row{'s' * (left_out > 1)} left out."] if left_out else []
    return Table({name: [value] for name, value in columns.items()}, notes=notes)
