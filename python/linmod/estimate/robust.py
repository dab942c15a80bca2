"""Covariances that do not assume equal or independent errors.

Each is a sum over the rows, so each is made batch by batch where the rows come that way.
"""

from functools import partial
from itertools import compress
from numbers import Integral
from typing import NamedTuple

import numpy as np

from linmod.data import Codes, Floats, Mask, VectorLike
from linmod.errors import DataError, LinmodError, choose, listed, warn

from .covariance import CLASSICAL, Covariance
from .record import Estimate
from .rows import Rows

# The power of one less the leverage that divides each squared residual.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# Newey-West holds about this many scores at a time.
_SCORES_AT_ONCE = 1 << 17


def check_options(kind: str | None, lags: int | None, cluster: VectorLike) -> str:
    """The kind of covariance that the options of `with_vcov` ask for."""
    if kind is None and cluster is None:
        raise LinmodError('Name a covariance, as in with_vcov("HC3") or with_vcov(cluster="g").')
    kind = kind.upper() if isinstance(kind, str) and kind.lower().startswith("h") else kind
    if cluster is not None:
        choose("With cluster=, the kind", kind, (None, "cluster", "HC0", "HC1"))
    else:
        choose("The covariance", kind, ("classical", *LEVERAGE_POWERS, "HAC"))
    if lags is not None and (kind != "HAC" or not isinstance(lags, Integral) or lags < 0):
        raise LinmodError('lags= goes with "HAC", and must be a whole number, zero or more.')
    return kind or "cluster"


def covariance(
    fit: Estimate, kind: str | None, lags: int | None, cluster: VectorLike
) -> Covariance:
    kind = check_options(kind, lags, cluster)
    if kind == "classical":
        return CLASSICAL
    if cluster is not None:
        return _clustered(fit, cluster, is_corrected=kind != "HC0")
    if kind == "HAC":
        return _newey_west(fit, default_lags(fit) if lags is None else int(lags))
    return _heteroscedastic(fit, kind)


class _Meat(NamedTuple):
    """The summed squares of the scores, and the rows of leverage one that they leave out."""

    total: Floats
    undefined: Floats  # those rows of the model's orthonormal columns
    places: list[str]

    def merged(self, other: "_Meat") -> "_Meat":
        undefined = np.vstack([self.undefined, other.undefined])
        return _Meat(self.total + other.total, undefined, self.places + other.places)


def _meat(power: int, fit: Estimate, rows: Rows) -> _Meat:
    total, positions = fit.solution.meat(rows.inputs, rows.role, power)
    if not positions:
        return _Meat(total, np.empty((0, len(total))), [])
    inputs = fit.design.new_inputs(rows.frame.take(np.array(positions)), True)
    places = [rows.frame.describe_row(row) for row in positions]
    return _Meat(total, fit.solution.whitened(inputs, "new").T, places)


def _heteroscedastic(fit: Estimate, kind: str) -> Covariance:
    work = partial(_meat, LEVERAGE_POWERS[kind])
    meat, undefined, places = fit.over_rows("with_vcov()", work, _Meat.merged)
    notes: tuple[str, ...] = ()
    if places and fit.df_resid:
        notes = (
            f"{kind} is undefined for what depends on a row of leverage 1, so that is NaN: "
            f'{listed(places)}. "HC1" is defined there.',
        )
        warn(notes[0])
    if kind == "HC1" and fit.df_resid:
        meat = meat * (fit.n / fit.df_resid)
    directions = undefined / np.linalg.norm(undefined, axis=1, keepdims=True)
    return Covariance(
        kind, meat, fit.df_resid, np.ascontiguousarray(directions) if places else None, notes
    )


class _ClusterTotals:
    """The total score of each cluster that has a row in the fit."""

    def __init__(self, cluster: VectorLike, fit: Estimate, rows: Rows) -> None:
        labels = rows.frame.vector(cluster, "cluster=").labels()
        count, codes = len(labels.values), np.ascontiguousarray(labels.code_array())
        in_use = _clusters_in_use(fit, rows, codes, count)
        scores = fit.solution.cluster_scores(rows.inputs, rows.role, codes, count)
        self._scores = scores if in_use.all() else scores[in_use]
        self._labels = list(compress(labels.values, in_use.tolist()))
        self._positions: dict[object, int] = {}  # of each label, once there is something to merge

    @property
    def scores(self) -> Floats:
        return self._scores[: len(self._labels)]

    def merged(self, other: "_ClusterTotals") -> "_ClusterTotals":
        if not self._positions:
            self._positions = {label: at for at, label in enumerate(self._labels)}
        for label in other._labels:
            if self._positions.setdefault(label, len(self._labels)) == len(self._labels):
                self._labels.append(label)
        if len(self._labels) > len(self._scores):  # with room to spare, so that it is seldom copied
            spare = len(self._labels) * 3 // 2 - len(self._scores)
            self._scores = np.pad(self._scores, ((0, spare), (0, 0)))
        targets = np.array([self._positions[label] for label in other._labels], dtype=np.intp)
        np.add.at(self._scores, targets, other.scores)
        return self

    def __getstate__(self) -> dict[str, object]:
        return {"_scores": self.scores, "_labels": self._labels, "_positions": {}}


def _clusters_in_use(fit: Estimate, rows: Rows, codes: Codes, count: int) -> Mask:
    if rows.role != "fitted" or fit.n < len(codes):
        used = fit.solution.per_row(rows.inputs, rows.role, ["weight"])[0] > 0
        codes = np.where(used, codes, count)
    if codes.min(initial=0) < 0:
        raise DataError(
            f"The cluster is missing at {rows.frame.describe_row(int(codes.argmin()))}, which the "
            "fit uses. Fill it in, or fit without that row."
        )
    return np.bincount(codes, minlength=count)[:count] > 0


def _clustered(fit: Estimate, cluster: VectorLike, is_corrected: bool) -> Covariance:
    """From each cluster's total score, with the usual small-sample factors."""
    columns = [cluster] if isinstance(cluster, str) else []
    if fit.source.role == "observed" and not columns:
        raise DataError("With data that come in batches, cluster= must name a column.")
    work = partial(_ClusterTotals, cluster)
    scores = fit.over_rows("with_vcov()", work, _ClusterTotals.merged, columns).scores
    count = len(scores)
    if count < 2:
        raise DataError("The fitted rows are all in one cluster, but clustered errors need two.")
    factor = count / (count - 1) * ((fit.n - 1) / max(fit.df_resid, 1) if is_corrected else 1)
    note = f"Errors allow for {count:,} clusters, so tests have {count - 1:,} degrees of freedom."
    return Covariance("clustered", factor * (scores.T @ scores), count - 1, notes=(note,))


def default_lags(fit: Estimate) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (fit.n / 100) ** (2 / 9))


def _newey_west(fit: Estimate, lags: int) -> Covariance:
    if lags >= fit.n:
        raise LinmodError(f"lags= must be less than the {fit.n:,} rows.")
    work = partial(_stretch, lags)
    meat = fit.over_rows("with_vcov()", work, _Stretch.merged, is_ordered=True).total
    note = f"Newey-West errors take the rows in order, with {lags:,} lag{'s' * (lags != 1)}."
    return Covariance("Newey-West (HAC)", meat, fit.df_resid, notes=(note,))


class _Stretch(NamedTuple):
    """The lagged products within consecutive rows, and the scores within reach of either end."""

    lags: int
    total: Floats
    head: Floats
    tail: Floats

    def merged(self, later: "_Stretch") -> "_Stretch":
        lags, seam = self.lags, np.hstack([self.tail, later.head])
        across = _bartlett(seam, lags) - _bartlett(self.tail, lags) - _bartlett(later.head, lags)
        head = np.hstack([self.head, later.head])[:, :lags]
        tail = _last(np.hstack([self.tail, later.tail]), lags)
        return _Stretch(lags, self.total + later.total + across, head, tail)


def _stretch(lags: int, fit: Estimate, rows: Rows) -> _Stretch:
    residual, weight = fit.solution.per_row(rows.inputs, rows.role, ["residual", "weight"])
    scores, used = fit.solution.whitened(rows.inputs, rows.role), weight > 0
    scores *= weight * residual * (1 / fit.sigma if fit.sigma > 0 else 0)
    scores = scores if used.all() else scores[:, used]
    return _Stretch(lags, _bartlett(scores, lags), scores[:, :lags].copy(), _last(scores, lags))


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :].copy()


def _bartlett(scores: Floats, lags: int) -> Floats:
    """The sum of the scores' lagged products under Bartlett's weights.

    That is the cross-product of the scores' moving totals, so its cost ignores the lags.
    """
    width, count = scores.shape
    total, recent = np.zeros((width, width)), np.zeros((width, lags))
    step = max(_SCORES_AT_ONCE // max(width, 1), lags, 1)
    pieces = [scores[:, start : start + step] for start in range(0, count, step)]
    for piece in (*pieces, np.zeros((width, lags))):
        joined = np.hstack([np.zeros((width, 1)), recent, piece])
        recent = _last(joined, lags)
        running = np.cumsum(joined, axis=1, out=joined)
        moving = running[:, lags + 1 :] - running[:, : piece.shape[1]]
        total += moving @ moving.T / (lags + 1)
    return total
