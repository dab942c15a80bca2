"""Covariances that do not assume equal or independent errors."""

from numbers import Integral
from typing import Any

import numpy as np

from linmod.data import Floats, Labels
from linmod.errors import DataError, LinmodError, choose, listed, warn

from .covariance import Covariance
from .record import Record, Rows

# The power of one less the leverage that divides each squared residual.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# Newey-West holds about this many scores at a time.
_SCORES_AT_ONCE = 1 << 17


def check_options(kind: str | None, lags: Any, cluster: Any) -> str:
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


def covariance(fit: Record, kind: str | None, lags: int | None, cluster: Any) -> Covariance | None:
    kind = check_options(kind, lags, cluster)
    if kind == "classical":
        return None
    rows = fit._need_rows("with_vcov()")
    if cluster is not None:
        return _clustered(fit, rows, cluster, is_corrected=kind != "HC0")
    if kind == "HAC":
        lags = default_lags(fit) if lags is None else lags
        return newey_west(fit, _lagged_products(fit, rows, lags), lags)
    meat, undefined_rows = fit._core.meat(rows.inputs, "fitted", LEVERAGE_POWERS[kind])
    described = [rows.frame.describe_row(row) for row in undefined_rows]
    return heteroscedastic(fit, kind, meat, whitened_at(fit, rows, undefined_rows), described)


def whitened_at(fit: Record, rows: Rows, positions: list[int]) -> Floats:
    """Some rows of the model's orthonormal columns."""
    if not positions:
        return np.empty((0, len(fit._aliased)))
    inputs = fit._design.new_inputs(rows.frame.take(np.array(positions)), True)
    return fit._core.whitened(inputs, "new").T


def heteroscedastic(
    fit: Record, kind: str, meat: Floats, undefined: Floats, rows: list[str]
) -> Covariance:
    """HC0 to HC3, from the summed meat and the rows of leverage one."""
    notes: tuple[str, ...] = ()
    if rows and fit.df_resid:
        notes = (
            f"{kind} is undefined for what depends on a row of leverage 1, so that is NaN: "
            f'{listed(rows)}. "HC1" is defined there.',
        )
        warn(notes[0])
    if kind == "HC1" and fit.df_resid:
        meat = meat * (fit.n / fit.df_resid)
    directions = undefined / np.linalg.norm(undefined, axis=1, keepdims=True)
    return Covariance(kind, meat, fit.df_resid, np.ascontiguousarray(directions), notes)


def cluster_labels(fit: Record, rows: Rows, cluster: Any, role: Any) -> tuple[Labels, Any]:
    """The clusters, and which of them have a row that the fit uses."""
    labels = rows.frame.vector(cluster, "cluster=").labels()
    codes, moments = labels.code_array(), fit._core.moments
    if role != "fitted" or moments.n < len(codes):
        used = fit._core.per_row(rows.inputs, role, ["weight"])[0] > 0
        codes = np.where(used, codes, len(labels.values))
    if codes.min(initial=0) < 0:
        raise DataError(
            f"The cluster is missing at {rows.frame.describe_row(int(codes.argmin()))}, which the "
            "fit uses. Fill it in, or fit without that row."
        )
    return labels, np.bincount(codes, minlength=len(labels.values))[: len(labels.values)] > 0


def _clustered(fit: Record, rows: Rows, cluster: Any, is_corrected: bool) -> Covariance:
    if isinstance(cluster, str):
        # The column may be new. Reading the model's own again shows that the rows are the same.
        frame = rows.frame.reopened()
        rows = Rows(frame, fit._design.program.columns(frame))
    labels, in_use = cluster_labels(fit, rows, cluster, "fitted")
    codes = np.ascontiguousarray(labels.code_array())
    scores = fit._core.cluster_scores(rows.inputs, "fitted", codes, len(labels.values))
    return clustered(fit, scores, int(in_use.sum()), is_corrected)


def clustered(fit: Record, scores: Floats, count: int, is_corrected: bool = True) -> Covariance:
    """From each cluster's total score, with the usual small-sample factors."""
    if count < 2:
        raise DataError("The fitted rows are all in one cluster, but clustered errors need two.")
    factor = count / (count - 1) * ((fit.n - 1) / max(fit.df_resid, 1) if is_corrected else 1)
    note = f"Errors allow for {count:,} clusters, so tests have {count - 1:,} degrees of freedom."
    return Covariance("clustered", factor * (scores.T @ scores), count - 1, notes=(note,))


def default_lags(fit: Record) -> int:
    """Newey and West's rule of thumb."""
    return int(4 * (fit.n / 100) ** (2 / 9))


def newey_west(fit: Record, meat: Floats, lags: int) -> Covariance:
    note = f"Newey-West errors take the rows in order, with {lags:,} lag{'s' * (lags != 1)}."
    return Covariance("Newey-West (HAC)", meat, fit.df_resid, notes=(note,))


class BartlettSum:
    """Sums lagged products of scores under Bartlett's weights, fed in order.

    That sum is the cross-product of the scores' moving totals, so its cost ignores the lags.
    """

    def __init__(self, fit: Record, lags: int) -> None:
        if lags >= fit.n:
            raise LinmodError(f"lags= must be less than the {fit.n:,} rows.")
        width = len(fit._aliased)
        self._fit, self._recent = fit, np.zeros((width, lags))
        self._total = np.zeros((width, width))

    def add_rows(self, inputs: list[Any], role: Any) -> None:
        core = self._fit._core
        residual, weight = core.per_row(inputs, role, ["residual", "weight"])
        scores, used = core.whitened(inputs, role), weight > 0
        scores *= weight * residual * (1 / self._fit.sigma if self._fit.sigma > 0 else 0)
        scores = scores if used.all() else scores[:, used]
        step = max(_SCORES_AT_ONCE // max(len(scores), 1), self._recent.shape[1], 1)
        for start in range(0, scores.shape[1], step):
            self._add(scores[:, start : start + step])

    def _add(self, scores: Floats) -> None:
        lags, count = self._recent.shape[1], scores.shape[1]
        joined = np.hstack([np.zeros((len(scores), 1)), self._recent, scores])
        self._recent = joined[:, 1 + count :].copy()
        running = np.cumsum(joined, axis=1, out=joined)
        totals = running[:, lags + 1 :] - running[:, :count]
        self._total += totals @ totals.T / (lags + 1)

    def finish(self) -> Floats:
        self._add(np.zeros_like(self._recent))
        return self._total


def _lagged_products(fit: Record, rows: Rows, lags: int) -> Floats:
    total = BartlettSum(fit, lags)
    total.add_rows(rows.inputs, "fitted")
    return total.finish()
