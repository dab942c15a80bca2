"""Covariances from refits: without each cluster in turn, or on rows or clusters drawn at random.

A refit needs only its rows' cross-products, and those are sums of each cluster's own. They are
taken of the whitened columns and the residual, so that solving gives the coefficients' change.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from linmod import _core
from linmod.data import Codes, Floats, Mask
from linmod.errors import LinmodError

from . import precise
from .clusters import cluster_note, name_of, require_two, totals_by
from .covariance import Covariance, Rule
from .dummies import with_dummies
from .nesting import nested_categories
from .precise import Reals, rounded
from .record import Estimate
from .rows import Rows
from .scores import ROUNDING, Draft, Precision, Scores

_PURPOSE = "with_vcov()"
# A refit that keeps less than this share of the information in a direction has none but rounding.
_NO_INFORMATION = {False: 1e-11, True: 1e-22}
# A direction that more of the bootstrap's draws cannot estimate is undefined. In fewer, as when a
# rare level is not drawn, it keeps its value, which takes at most 5% off its error.
_MOST_MISSED = 0.1
_NEGLIGIBLE = 1e-9  # of a refit, in the counts of those that missed a direction
# About how many numbers are worked on at a time.
_AT_ONCE = 1 << 21
MAX_HELD = 500_000_000


class _Refits:
    """An estimate's columns as its refits see them, and the changes that those have given."""

    def __init__(self, fit: Estimate, rule: Rule, is_precise: bool) -> None:
        self.nested = nested_categories(fit, rule.clusters, _PURPOSE)
        self.kept = ~fit.aliased
        self.fit = with_dummies(fit, self.nested, _PURPOSE)
        self.fit = self.fit.refined if is_precise else self.fit
        self.unit = self.fit.sigma / fit.sigma if fit.sigma > 0 else 1.0
        solution, self.is_precise = self.fit.solution, is_precise
        regressors = _core.whitening(solution, "regressors", is_precise)[~self.fit.aliased]
        instruments = _core.whitening(solution, "instruments", is_precise)
        self.onto, self.width = np.concatenate([instruments, regressors]), len(regressors)
        self.missed = np.zeros((self.width, self.width))  # the projections on what was inestimable
        self.least_share = 1.0

    def solve(self, products: Iterable[Reals]) -> Reals:
        """For each row of products, the change in the original fit's whitened coefficients."""
        pieces, tolerance = [], _NO_INFORMATION[self.is_precise]
        for piece in products:
            instruments = len(self.onto) - self.width
            changes, missed, share = _core.refits(piece, instruments, self.width, tolerance)
            # Dummies come first, and so leave the other whitened columns as they were.
            pieces.append(changes[:, self.width - self.kept.sum() :])
            self.missed += precise.product(missed.T, missed)
            self.least_share = min(self.least_share, share)
        changes = np.zeros((sum(map(len, pieces)), len(self.kept)), pieces[0].dtype)
        changes[:, self.kept] = np.concatenate(pieces)
        return precise.multiply(changes, self.unit)

    def undefined(self, most: float) -> Floats | None:
        """The directions that over `most` refits could not estimate."""
        own = self.missed[self.width - self.kept.sum() :, self.width - self.kept.sum() :]
        if np.trace(own) <= most:
            return None
        values, vectors = np.linalg.eigh(own)
        directions = np.zeros(((values > most).sum(), len(self.kept)))
        directions[:, self.kept] = vectors.T[values > most]
        return directions if len(directions) else None

    def meat(self, name: str, changes: Reals, factor: float, precision: Precision) -> Covariance:
        loudest = factor * np.square(rounded(changes)).sum(axis=0).max()
        if precision.rewhitening is not None:
            changes = precise.product(changes, precision.rewhitening.T)
        meat = precise.multiply(precise.product(changes.T, changes), factor)
        error = self.fit.solution.residual_error + ROUNDING[self.is_precise] / self.least_share
        error += 0 if self.is_precise else self.fit.solution.whitening_error
        noise = precision.noise(rounded(meat).diagonal(), error * max(loudest, 1.0) ** 0.5)
        return Covariance(name, meat, noise)


def _cluster_products(
    onto: Reals, fit: Estimate, rows: Rows, codes: Codes, count: int
) -> tuple[Scores, Mask]:
    dense, places, sparse, is_used = _core.cluster_products(
        fit.solution, rows.inputs, rows.role, codes, count, onto
    )
    return Scores(dense, places, sparse, dense.shape[1]), is_used


def _pieces(count: int, width: int) -> Iterator[slice]:
    step = max(_AT_ONCE // width, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _by_clusters(rule: Rule, count: int, *notes: str) -> dict[str, object]:
    clusters = ((name_of(rule.clusters[0]), count),)
    return {"df": count - 1, "clusters": clusters, "notes": (cluster_note(clusters), *notes)}


def jackknife(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    refits = _Refits(fit, rule, precision.is_precise)
    summer = partial(_cluster_products, refits.onto)
    own = totals_by(refits.fit, rule.clusters, summer, _PURPOSE).sums.dense
    count, total = require_two(len(own), rule.clusters[0]), precise.total(own)
    changes = refits.solve(precise.subtract(total, own[part]) for part in _pieces(*own.shape))
    covariance = refits.meat("CR3", changes, 1 - 1 / count, precision)
    note = "CR3 is NaN for what cannot be estimated without one of the clusters."
    # Unless a factor explains it, what float64 takes for no information may only be very little.
    is_doubtful = bool(refits.missed.any()) and not (refits.nested or precision.is_precise)
    undefined = refits.undefined(_NEGLIGIBLE)
    nullity = max(0 if undefined is None else len(undefined), refits.kept.sum() - count + 1)
    members = _by_clusters(rule, count, *[note] * (undefined is not None))
    return Draft(covariance, nullity, is_doubtful).stating(undefined=undefined, **members)


def bootstrap(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    refits = _Refits(fit, rule, precision.is_precise)
    size = len(refits.onto) + 1
    if rule.clusters:
        summer = partial(_cluster_products, refits.onto)
        units = rounded(totals_by(refits.fit, rule.clusters, summer, _PURPOSE).in_order().dense)
        require_two(len(units), rule.clusters[0])
    else:
        _require_space(fit.n * size, f"{fit.n:,} rows")
        rows = refits.fit.gathered(_PURPOSE, partial(_whitened_rows, refits.onto)).values
        units = rows.T
    _require_space(rule.reps * size * (size + 1) // 2, f"{rule.reps:,} draws")
    refits.is_precise = False  # the draws' own error is far larger than any rounding
    totals = _drawn_totals(units, size, rule)
    changes = refits.solve(totals[part] for part in _pieces(*totals.shape))
    refits.least_share, changes = 1.0, changes - changes.mean(axis=0)
    covariance = refits.meat("bootstrap", changes, 1 / (rule.reps - 1), Precision())
    what = "clusters" if rule.clusters else "rows"
    notes = [f"The bootstrap drew the {what} {rule.reps:,} times, with seed {rule.seed}."]
    if (undefined := refits.undefined(_MOST_MISSED * rule.reps + _NEGLIGIBLE)) is not None:
        notes.append("The bootstrap is NaN for what over a tenth of its draws cannot estimate.")
    members = _by_clusters(rule, len(units), *notes) if rule.clusters else {"notes": tuple(notes)}
    return Draft(covariance, None).stating(undefined=undefined, **members)


def _require_space(count: int, what: str) -> None:
    if count > MAX_HELD:
        raise LinmodError(
            f"The bootstrap of this model would hold over {MAX_HELD:,} numbers for its {what}. "
            'Use "HC1" or cluster=, which need no draws.'
        )


def _whitened_rows(onto: Reals, fit: Estimate, rows: Rows) -> Floats:
    """The fitted rows' whitened columns and residual over σ, times the roots of their weights."""
    residual, weight = fit.solution.per_row(rows.inputs, rows.role, ["residual", "weight"])
    columns = _core.projected(fit.solution, rows.inputs, rows.role, onto)
    whole, used = (
        np.vstack([columns, residual * (1 / fit.sigma if fit.sigma > 0 else 0)]),
        weight > 0,
    )
    return np.asarray((whole if used.all() else whole[:, used]) * np.sqrt(weight[used]))


def _drawn_totals(units: Floats, size: int, rule: Rule) -> Floats:
    """Each draw's sum of products, over as many units as there are, taken with replacement.

    The units are clusters' products, or else rows that are yet to be multiplied. A draw is first
    split among pieces of the units and then within each, so that only one piece's counts are held.
    """
    random, (left, right) = np.random.default_rng(rule.seed), np.tril_indices(size)
    totals, to_draw = np.zeros((rule.reps, len(left))), np.full(rule.reps, len(units))
    for part in _pieces(len(units), max(rule.reps, len(left))):
        piece = units[part] if rule.clusters else units[part][:, left] * units[part][:, right]
        drawn = random.binomial(to_draw, len(piece) / (len(units) - part.start))
        to_draw -= drawn
        places = np.repeat(np.arange(rule.reps) * len(piece), drawn)
        places += random.integers(len(piece), size=len(places))
        counts = np.bincount(places, minlength=rule.reps * len(piece)).reshape(rule.reps, -1)
        totals += precise.product(counts.astype(float), piece)
    return totals
