"""Cross-validation of least squares, from one pass that gives each fold's moments."""

import math
from collections.abc import Hashable
from functools import partial

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.design import Design
from linmod.design.folds import Folds
from linmod.errors import ChangedDataError, DataError
from linmod.estimate.arithmetic import ratio
from linmod.estimate.record import LeastSquares
from linmod.estimate.rows import Rows
from linmod.inference.new_rows import is_vector
from linmod.report.table import Table
from linmod.sources.source import Portable, merged

from .refolding import errors_by_fold

_Parts = dict[Hashable, Portable[_core.Moments]]


def pooled(errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean squared error of all the rows, and its standard error, from a row for each fold."""
    mean = np.average(errors, axis=0, weights=weights)
    # As shares of the mean, the errors have squares that stay in range.
    shares = np.divide(errors, mean, out=np.ones_like(errors), where=mean > 0)
    variance = np.average((shares - 1) ** 2, axis=0, weights=weights)
    return mean, mean * np.sqrt(variance / (len(weights) - 1))


def require_same_sums(before: _core.Gram | _core.Matrix, now: _core.Gram | _core.Matrix) -> None:
    """Refuses rows that have changed, where they were summed in another order."""
    means, spreads = before.means(), before.standard_deviations()
    gaps = np.maximum(abs(now.means() - means), abs(now.standard_deviations() - spreads))
    # This follows the response's pairing with the predictors.
    pull = abs(now.largest_penalty(True) - before.largest_penalty(True))
    slack = 1e-11 * spreads + 1e-14 * abs(means)
    if (gaps > slack).any() or pull > 1e-6 * spreads[-1] + slack[-1]:
        raise ChangedDataError


def cv(fit: LeastSquares, folds: object, seed: object) -> Table:
    plan = Folds.of(folds, seed)
    roots, weights, unseen = (errors_by_fold if fit.effects else _from_moments)(fit, plan)
    unit, moments = max(roots) or 1.0, fit.solution.moments
    mse, se = map(float, pooled(np.square(np.divide(roots, unit)), weights))
    rmse = unit * math.sqrt(mse)
    unexplained = float(ratio(rmse, moments.response().norm / math.sqrt(moments.total_weight)))
    notes = []
    if unseen:
        levels = "1 level is" if unseen == 1 else f"{unseen:,} levels are"
        notes.append(f"{levels} in one fold only, and so predicted at the factor's average.")
    figures = rmse * rmse, se * unit * unit, rmse, 1 - unexplained * unexplained
    return Table(
        {name: [value] for name, value in zip(("mse", "se", "rmse", "r2"), figures, strict=True)},
        title=f"Cross-validated over {len(roots):,} folds",
        notes=notes,
    )


def _from_moments(fit: LeastSquares, plan: Folds) -> tuple[list[float], Floats, int]:
    """Each fold's root mean squared error and its weight; and how many levels no other fold had."""
    whole = fit.solution.moments
    if fit.source.role == "observed" and fit.source.can_reread and is_vector(plan.labels):
        raise DataError("With data that come in batches, folds= is a count or a column's name.")
    layout = fit.design.layout()
    for is_precise in (whole.is_precise, True):
        work, merge = partial(_of_rows, plan, is_precise), partial(_merged, fit.design)
        parts = fit.over_rows("cv()", work, merge, plan.columns, is_ordered=plan.labels is None)
        moments = plan.kept({name: part.under(lambda: layout) for name, part in parts.items()})
        if not fit.solution.has_blocks:
            before, *now = _core.Gram.of_each([whole, *moments])
            require_same_sums(before, _core.Gram.merged(now))
        roots, unseen, is_accurate = zip(*_core.cross_validate(moments), strict=True)
        if is_precise or all(is_accurate):
            break
    return list(roots), np.array([own.total_weight for own in moments]), sum(unseen)


def _of_rows(folds: Folds, is_precise: bool, fit: LeastSquares, rows: Rows) -> _Parts:
    if fit.solution.has_blocks:  # a pass for the checksum costs less than each fold's whole matrix
        fit.solution.per_row(rows.inputs, rows.role, ())
    moments = folds.moments(fit.design.layout(), rows.inputs, rows.frame, is_precise)
    return {name: Portable(own) for name, own in moments.items()}


def _merged(design: Design, first: _Parts, second: _Parts) -> _Parts:
    for name, part in second.items():
        first[name] = merged(design.layout, first[name], part) if name in first else part
    return first
