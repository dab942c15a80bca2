"""Covariances for errors that are correlated over time, under Bartlett's weights."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from linmod.data import Indices
from linmod.errors import LinmodError

from . import precise
from .clusters import cluster_scores
from .covariance import Rule
from .precise import Matrix, rounded
from .record import Estimate
from .rows import Rows
from .scores import Draft, Scores, sandwich

_PURPOSE = "with_vcov()"
# A stream's scores are multiplied once there are this many, or several times the lags.
_HELD = 1 << 16


def default_lags(periods: int) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (periods / 100) ** (2 / 9))


def _lags(rule: Rule, periods: int, what: str) -> int:
    lags = default_lags(periods) if rule.lags is None else rule.lags
    if lags >= periods:
        raise LinmodError(f"lags= must be less than the {periods:,} {what}.")
    return lags


def _draft(fit: Estimate, products: Matrix, count: int) -> Draft:
    # The running totals behind the weights round more than plain sums, but that averages out.
    sizes = np.abs(rounded(products).diagonal()) * (1 + 500 / np.sqrt(count))
    return sandwich(fit.solution, products, count, sizes)


def _with_lags(lags: int) -> str:
    return f"with {lags:,} lag{'s' * (lags != 1)}"


def newey_west(fit: Estimate, rule: Rule, is_precise: bool) -> Draft:
    lags = _lags(rule, fit.n, "rows")
    work = partial(_stretch, lags, is_precise)
    products = fit.over_rows(_PURPOSE, work, _Stretch.followed_by, is_ordered=True).products()
    note = f"Newey-West errors take the rows in order, {_with_lags(lags)}."
    return _draft(fit, products, fit.n).stating(name="Newey-West (HAC)", notes=(note,))


class _Stretch(NamedTuple):
    """Consecutive rows. Their lagged products are `settled`, plus those of the scores still held.

    Only the scores within the lags of either end can meet other rows, so the rest need not stay.
    """

    lags: int
    length: int
    settled: list[Matrix]
    held: list[tuple[Scores, Indices]]  # with the position of each score

    def followed_by(self, later: "_Stretch") -> "_Stretch":
        self.held.extend((scores, times + self.length) for scores, times in later.held)
        settled = [*self.settled, *later.settled]
        settled = settled and [reduce(precise.add, settled)]
        return _Stretch(self.lags, self.length + later.length, settled, self.held).trimmed()

    def trimmed(self) -> "_Stretch":
        if sum(len(times) for _, times in self.held) < max(_HELD, 8 * self.lags):
            return self
        scores, times = self._joined()
        is_end = (times < self.lags) | (times >= self.length - self.lags)
        ends = scores.where(is_end), times[is_end]
        inner = precise.subtract(
            scores.products(times, self.lags), ends[0].products(ends[1], self.lags)
        )
        return _Stretch(self.lags, self.length, [reduce(precise.add, self.settled, inner)], [ends])

    def products(self) -> Matrix:
        scores, times = self._joined()
        return reduce(precise.add, self.settled, scores.products(times, self.lags))

    def _joined(self) -> tuple[Scores, Indices]:
        scores, times = zip(*self.held, strict=True)
        return Scores.stacked(scores), np.concatenate(times)


def _stretch(lags: int, is_precise: bool, fit: Estimate, rows: Rows) -> _Stretch:
    count = rows.frame.count_rows()
    codes = np.arange(count, dtype=np.int32)
    scores, is_used = cluster_scores(is_precise, None, fit, rows, codes, count)
    length = int(is_used.sum())
    stretch = _Stretch(lags, length, [], [(scores.where(is_used), np.arange(length))])
    return stretch if rows.role == "fitted" else stretch.trimmed()
