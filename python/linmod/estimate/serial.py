"""Covariances for errors that are correlated over time, under Bartlett's weights."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from linmod.data import Column, Frame, Indices, as_column
from linmod.design.panel import panel_of
from linmod.errors import DataError, LinmodError, counted

from .clusters import cluster_scores, labels_of, totals_by
from .covariance import Rule
from .products import Products
from .record import Estimate
from .rows import Rows
from .scores import Draft, Precision, Scores, sandwich

_PURPOSE = "with_vcov()"
# A stream's scores are multiplied once there are this many, or several times the lags.
_HELD = 1 << 16
_NAME = "Newey-West (HAC)"


def default_lags(periods: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (periods / 100) ** (2 / 9))


def _lags(rule: Rule, seen: int, periods: int, what: str) -> int:
    lags = min(default_lags(seen), periods - 1) if rule.lags is None else rule.lags
    if lags >= periods:
        raise LinmodError(f"lags= must be less than the {periods:,} {what}.")
    return lags


def _draft(fit: Estimate, products: Products, precision: Precision, count: int) -> Draft:
    # The running totals behind the weights round more than plain sums, but that averages out.
    return sandwich(fit.solution, products, precision, count, roughness=1 + 500 / count**0.5)


def driscoll_kraay(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    if (time := fit.design.recipe.time) is None:
        raise LinmodError('"DK" needs the periods. Pass time= to lm(), as in time="year".')
    scores, panel = _scores_by(fit, (), precision)
    count = len(scores.dense)
    if count < 2:
        raise DataError(f'"DK" needs two periods, but the fitted rows all have the same {time}.')
    lags = _lags(rule, count, np.ptp(panel.periods) + 1, "periods")
    note = (
        f"Driscoll-Kraay errors allow for {count:,} periods of {time}, with "
        f"{counted(lags, 'lag')}, so tests have {count - 1:,} degrees of freedom."
    )
    draft = _draft(fit, _in_time(scores, panel, lags, precision), precision, count)
    return draft.stating(name="Driscoll-Kraay", df=count - 1, notes=(note,))


def _within_units(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    unit, time = fit.design.recipe.unit, fit.design.recipe.time
    if time is None:
        raise LinmodError('"HAC" within units needs their order. Pass time= to lm() too.')
    if fit.source.role == "fitted":
        scores, panel = fit.over_rows(_PURPOSE, partial(_row_scores, precision), max)
    else:
        scores, panel = _scores_by(fit, unit, precision)
        if len(scores.dense) < fit.n:
            keys = " and ".join([*unit, time])
            raise DataError(f"Some rows have the same {keys}, so neither comes first.")
    lags = _lags(rule, len(np.unique(panel.periods)), np.ptp(panel.periods) + 1, "periods")
    within = f" within each {' and '.join(unit)}" if unit else ""
    note = f"Newey-West errors go by {time}{within}, with {counted(lags, 'lag')}."
    draft = _draft(fit, _in_time(scores, panel, lags, precision), precision, fit.n)
    return draft.stating(name=_NAME, notes=(note,))


class _Order(NamedTuple):
    """Where some scores stand, once they are sorted by unit and time."""

    periods: Indices
    gaps: Indices  # the periods since the score before; huge at a unit's first


def _in_time(scores: Scores, order: _Order, lags: int, precision: Precision) -> Products:
    # On this line the scores keep their distances, but for those too long to matter.
    return scores.products(precision, np.cumsum(np.minimum(order.gaps, lags + 1)), lags)


def _row_scores(precision: Precision, fit: Estimate, rows: Rows) -> tuple[Scores, _Order]:
    panel = panel_of(rows.frame, fit.design.recipe.unit, fit.design.recipe.time)
    order = panel.sorted.rows
    codes = np.full(panel.count, -1, np.int32)
    codes[order] = np.arange(len(order))
    scores, is_used = cluster_scores(precision.is_precise, fit, rows, codes, len(order))
    if is_used.sum() < fit.n:
        for key in (*fit.design.recipe.unit, fit.design.recipe.time):
            labels_of(str(key), fit, rows)  # which names the row
    # The rows that the fit left out stay in their places, with scores of zero.
    return scores, _Order(panel.periods[order][is_used], panel.sorted.gaps)


def _scores_by(fit: Estimate, unit: Sequence[str], precision: Precision) -> tuple[Scores, _Order]:
    """The total score in each period, or in each period of each unit."""
    keys = [*unit, str(fit.design.recipe.time)]
    totals = totals_by(fit, keys, partial(cluster_scores, precision.is_precise), _PURPOSE)
    if fit.source.role == "fitted":
        frame = fit.source.whole(_PURPOSE)
        codes = frame.column(keys[0]).labels().code_array()
        # Any row will do for a period. The last place is for the missing code.
        rows = np.zeros(len(totals.labels[0]) + 1, np.int64)
        rows[codes] = np.arange(len(codes))
        frame = _frame_of({keys[0]: frame.column(keys[0]).take(rows[totals.keys[0]])})
    else:
        columns = zip(keys, totals.labels, totals.keys, strict=True)
        frame = _frame_of(
            {key: as_column(list(labels), key).take(codes) for key, labels, codes in columns}
        )
    panel = panel_of(frame, unit, keys[-1])
    order, gaps = panel.sorted
    return totals.sums.regrouped(np.argsort(order), len(order)), _Order(panel.periods, gaps)


def _frame_of(columns: dict[str, Column]) -> Frame:
    frame = Frame(None, list(columns), len(next(iter(columns.values()))))
    frame.columns = columns
    return frame


def newey_west(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    if fit.design.recipe.unit or fit.design.recipe.time is not None:
        return _within_units(fit, rule, precision)
    lags = _lags(rule, fit.n, fit.n, "rows")
    work = partial(_stretch, lags, precision)
    products = fit.over_rows(_PURPOSE, work, _Stretch.followed_by, is_ordered=True).products()
    note = f"Newey-West errors take the rows in order, with {counted(lags, 'lag')}."
    return _draft(fit, products, precision, fit.n).stating(name=_NAME, notes=(note,))


class _Stretch(NamedTuple):
    """Consecutive rows. Their lagged products are `settled`, plus those of the scores still held.

    Only the scores within the lags of either end can meet other rows, so the rest need not stay.
    """

    lags: int
    precision: Precision
    length: int
    settled: list[Products]
    held: list[tuple[Scores, Indices]]  # with the position of each score
    rows_held: int

    def followed_by(self, later: "_Stretch") -> "_Stretch":
        self.held.extend((scores, times + self.length) for scores, times in later.held)
        settled = [*self.settled, *later.settled]
        settled = settled and [reduce(add, settled)]
        length, rows_held = self.length + later.length, self.rows_held + later.rows_held
        return self._replace(length=length, settled=settled, rows_held=rows_held).trimmed()

    def trimmed(self) -> "_Stretch":
        if self.rows_held < max(_HELD, 8 * self.lags):
            return self
        scores, times = self._joined()
        is_end = (times < self.lags) | (times >= self.length - self.lags)
        ends = scores.where(is_end), times[is_end]
        inner = self._products(scores, times) + self._products(*ends).times(-1)
        settled = [reduce(add, self.settled, inner)]
        return self._replace(settled=settled, held=[ends], rows_held=len(ends[1]))

    def products(self) -> Products:
        return reduce(add, self.settled, self._products(*self._joined()))

    def _products(self, scores: Scores, times: Indices) -> Products:
        return scores.products(self.precision, times, self.lags)

    def _joined(self) -> tuple[Scores, Indices]:
        scores, times = zip(*self.held, strict=True)
        return Scores.stacked(scores), np.concatenate(times)


def _stretch(lags: int, precision: Precision, fit: Estimate, rows: Rows) -> _Stretch:
    count = rows.frame.count_rows()
    codes = np.arange(count, dtype=np.int32)
    scores, is_used = cluster_scores(precision.is_precise, fit, rows, codes, count)
    length = int(is_used.sum())
    held: list[tuple[Scores, Indices]] = [(scores.where(is_used), np.arange(length))]
    stretch = _Stretch(lags, precision, length, [], held, length)
    return stretch if rows.role == "fitted" else stretch.trimmed()
