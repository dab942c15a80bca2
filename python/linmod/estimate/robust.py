"""Covariances that do not assume equal or independent errors, to ten digits.

Each is first summed in float64. If some variance is then too small beside the rounding of its
parts, as beside a quiet group or a wild row, the fit and the sum are made again in double-double.
If that falls short too, its result gives the turn for a third sum, which keeps about 45 digits.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum

import numpy as np

from linmod import _core
from linmod.data import Floats, VectorLike
from linmod.errors import warn
from linmod.sources import InMemory

from . import precise, resampling, sandwiches, serial
from .covariance import CLASSICAL, Rule, normalized
from .precise import rounded
from .record import E, Estimate
from .rules import make_rule, name_clusters, split_clusters
from .scores import TOLERANCE, Draft, Precision

_METHODS: dict[str, Callable[[Estimate, Rule, Precision], Draft]] = {
    **dict.fromkeys(sandwiches.LEVERAGE_POWERS, sandwiches.heteroscedastic),
    "cluster": sandwiches.clustered,
    "CR3": resampling.jackknife,
    "bootstrap": resampling.bootstrap,
    "HAC": serial.newey_west,
    "DK": serial.driscoll_kraay,
}
_ROUGH = (
    "The smallest robust errors, of coefficients or of predictions, may have under 10 correct "
    "digits, since they are so many times smaller than the others or than the classical ones."
)


class _Doubt(Enum):
    """What a covariance may lack; and up to how many coefficients that is worth a turn's time."""

    NONE = -1
    ZEROS = 200  # a variance cannot be told from zero, and nothing says that it should be
    DIGITS = 2000  # a variance is not zero, and may have fewer digits than are promised


def with_vcov(
    fit: E,
    kind: str | None,
    cluster: VectorLike,
    lags: int | None,
    reps: int | None,
    seed: int | None,
) -> E:
    if cluster is None or fit.source.role == "observed":
        clusters = name_clusters(fit.source, cluster)
    else:
        frame = fit.source.whole("with_vcov()")
        variables = split_clusters(cluster, frame.count_rows())
        # A column may have been added or changed since the fit. The passes then read the model's
        # own columns anew too, which shows that the rows are still the same.
        is_new = any(isinstance(name, str) and name not in fit.design.kinds for name in variables)
        fit = replace(fit, source=InMemory(frame.reopened() if is_new else frame.copy()))
        clusters = name_clusters(fit.source, cluster, fit.design.kinds)
    return with_covariance(fit, make_rule(kind, clusters, lags, reps, seed))


def with_covariance(fit: E, rule: Rule) -> E:
    if rule.kind == "classical":
        return replace(fit, covariance=CLASSICAL)
    if rule.kind in ("CR3", "bootstrap") and fit.aliased.all():  # there is nothing to refit
        return replace(fit, covariance=replace(CLASSICAL, rule=rule))
    if rule.kind in ("CR3", "bootstrap") or len(rule.clusters) > 1:
        fit = fit.in_order()  # refits and eigenvalues take the whole matrix
    trial = None if fit.solution.is_ill_conditioned else _tried(fit, rule, Precision())
    if trial is None or trial[1] is not _Doubt.NONE:
        trial = _tried(fit.refined, rule, Precision(True))
    fit, doubt = trial
    if len(fit.aliased) <= doubt.value:
        fit, doubt = _turned(fit, rule)
    if fit.covariance.undefined is not None and fit.df_resid:
        warn(fit.covariance.notes[-1])
    if doubt is _Doubt.DIGITS:
        if _rough_errors(fit).any():
            warn(_ROUGH)
        fit = replace(fit, covariance=fit.covariance.noting(_ROUGH))
    return fit.under_covariance()


def _rough_errors(fit: Estimate) -> Floats:
    """The coefficients' standard errors that are too small for their noise."""
    errors, noise = fit.robust_errors
    return np.extract(errors * (2 * TOLERANCE) ** 0.5 < noise, errors)


def _tried(
    fit: E, rule: Rule, precision: Precision, turn: precise.Reals | None = None
) -> tuple[E, _Doubt]:
    draft = _METHODS[rule.kind](fit, rule, precision)
    fit = replace(fit, covariance=replace(draft.covariance, rule=rule, turn=turn))
    if not fit.sigma > 0 or draft.nullity is None:
        return fit, _Doubt.NONE
    negatives = fit.covariance.factored(4.0 * len(fit.aliased) + 4)[1] if rule.clusters[1:] else 0
    if negatives and rule.small_sample.clips:
        fit = _without_negatives(fit)
    # A variance's relative error is twice its root's. Among negative ones, some are tiny by chance.
    rough = fit.covariance.factored(-0.5 / TOLERANCE / (1e3 if negatives else 1))[1]
    aliased = np.count_nonzero(fit.aliased)
    if rough <= aliased and not draft.needs_precision:
        return fit, _Doubt.NONE
    # Near a direction of no variance, any can be small. So the coefficients' own are tried too.
    zeros, rough_errors = fit.covariance.factored(0.0)[1], _rough_errors(fit)
    if rough > zeros or rough_errors.any():
        return fit, _Doubt.DIGITS
    is_explained = zeros <= aliased + negatives + draft.nullity and not draft.needs_precision
    return fit, _Doubt.NONE if is_explained and not len(rough_errors) else _Doubt.ZEROS


def _turned(fit: E, rule: Rule) -> tuple[E, _Doubt]:
    """Summed again, in the coordinates where the fit's own meat is the identity."""
    # That takes a whole matrix, and one that is positive.
    if fit.solution.has_blocks or rule.clusters[1:]:
        fit, _ = _tried(fit.in_order(), Rule("HC0") if rule.clusters[1:] else rule, Precision(True))
    assert fit.covariance.meat is not None
    turn, inverse = _core.turn(fit.covariance.meat, noise := fit.covariance.noise)
    left = precise.product(inverse, _core.whitening(fit.solution, "scored", True))
    return _tried(fit, rule, Precision(True, left, inverse, noise), turn)


def _without_negatives(fit: E) -> E:
    """With the negative eigenvalues of the coefficients' covariance matrix set to zero."""
    covariance = fit.covariance
    assert covariance.meat is not None
    root, lengths = normalized(covariance.turned(_core.folded_inverse_root(fit.solution, True)))
    # Units that differ by more than this give the same result, but their squares would overflow.
    root = precise.multiply(root, np.clip(lengths / np.median(lengths), 2.0**-200, 2.0**200))
    guess = np.linalg.eigh(rounded(root).T @ rounded(covariance.meat) @ rounded(root))[1]
    meat, noise = _core.without_negatives(covariance.meat, covariance.noise, root, guess)
    note = "The clusters gave a covariance with negative eigenvalues, which were set to zero."
    return replace(fit, covariance=replace(covariance, meat=meat, noise=noise).noting(note))
