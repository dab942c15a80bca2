"""The wild cluster bootstrap test, with the null imposed.

A draw flips the signs of whole clusters' residuals from the fit under the null. Its t statistic
is a function of a few sums for each cluster, and of how far the null lies from the estimate. So
the rows are read once, and any null can then be tested from five numbers for each draw.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from linmod.data import Codes, Floats, Mask
from linmod.errors import LinmodError
from linmod.estimate import precise
from linmod.estimate.clusters import cluster_scores, name_of, totals_by
from linmod.estimate.combinations import whiten
from linmod.estimate.dummies import with_dummies
from linmod.estimate.folding import Folded, whitening
from linmod.estimate.nesting import nested_categories
from linmod.estimate.precise import Reals
from linmod.estimate.record import Estimate
from linmod.estimate.rows import Rows
from linmod.estimate.rules import check_draws
from linmod.estimate.scores import Scores
from linmod.estimate.tails import check_level
from linmod.report.table import Table

from .hypotheses import read_hypotheses

MAX_SCORES = 50_000_000
_PURPOSE = "wild_test()"
_SIGNS_AT_ONCE = 1 << 19
# Statistics that differ by less than this share are equal but for rounding.
_TIE = 1e-10


class _Draws(NamedTuple):
    """Each draw's t, in powers of the estimate's distance from the null, in classical errors."""

    numerator: Floats  # two rows of coefficients, the constant first
    variance: Floats  # three rows
    is_the_sample: Mask  # all signs alike, which gives the observed statistic
    observed_variance: float

    def p(self, distance: float) -> float:
        (a, b), (c, d, e) = self.numerator, self.variance
        drawn = (a + distance * b) ** 2 * self.observed_variance
        observed = (1 - _TIE) * distance**2 * (c + distance * (d + distance * e))
        return float(np.count_nonzero((drawn >= observed) | self.is_the_sample) / len(a))

    def limit(self, size: float, direction: int) -> float:
        """The distance past which the test rejects, by doubling and then halving."""
        inner, outer = 0.0, direction * math.sqrt(self.observed_variance)
        while self.p(outer) > size:
            inner, outer = outer, 2 * outer
            if outer**2 > 1e12 * self.observed_variance:
                return direction * math.inf
        while abs(outer - inner) > _TIE * abs(outer):
            middle = (inner + outer) / 2
            inner, outer = (middle, outer) if self.p(middle) > size else (inner, middle)
        return inner


def wild_test(fit: Estimate, hypothesis: object, reps: int, seed: int, level: float) -> Table:
    check_level(level)
    check_draws(reps, seed)
    rule = fit.covariance.rule
    if len(rule.clusters) != 1:
        raise LinmodError(
            "wild_test() needs a fit that is clustered by one variable, as from "
            'with_vcov(cluster="state").'
        )
    matrix, targets, label = read_hypotheses(fit, hypothesis, None)
    if len(matrix) != 1:
        raise LinmodError(f"wild_test() takes one hypothesis, but {label} makes {len(matrix)}.")
    (estimate,), (se,), _ = fit.combine(matrix)
    p = lower = upper = math.nan
    count = fit.covariance.clusters[0][1]
    is_every_pattern = count < int(reps).bit_length()
    if count * len(fit.aliased) > MAX_SCORES:
        raise LinmodError(
            f"wild_test() takes at most {MAX_SCORES:,} clusters times coefficients. With "
            f"{count:,} clusters, test() serves as well."
        )
    if se > 0:
        draws, unit = _draw(fit, matrix, rule.clusters[0], _signs(count, int(reps), seed))
        p = draws.p((estimate - targets[0]) / unit)
        lower, upper = (estimate - unit * draws.limit(1 - level + 1e-12, side) for side in (1, -1))
    reps = 2**count if is_every_pattern else reps
    t = (estimate - targets[0]) / se if se > 0 else math.nan
    columns = {"estimate": estimate, "se": se, "t": t, "p": p, "lower": lower, "upper": upper}
    how = f"all {reps:,} patterns" if is_every_pattern else f"{reps:,} draws (seed {seed})"
    notes = [
        f"From {how} of signs for the {count:,} clusters of {name_of(rule.clusters[0])}, with the "
        f"null imposed. The {100 * level:g}% limits enclose the values that it does not reject."
    ]
    if p == 0:
        notes.append(f"No draw was as large, which shows only that p is under about 1 / {reps:,}.")
    table = {name: [value] for name, value in columns.items()} | {"reps": [reps]}
    return Table(
        table, [label], title="Wild cluster bootstrap", notes=notes, index_name="hypothesis"
    )


def _signs(count: int, reps: int, seed: int) -> Iterator[Floats]:
    """Matrices with a column for each draw, and ±1 for each cluster."""
    random, step = np.random.default_rng(seed), max(_SIGNS_AT_ONCE // count, 16)
    is_every_pattern = count < int(reps).bit_length()
    reps = 2**count if is_every_pattern else reps
    for start in range(0, reps, step):
        draws = np.arange(start, min(start + step, reps))
        if is_every_pattern:
            bits = (draws[:, None] >> np.arange(count) & 1).astype(np.uint8)
        else:
            packed = random.integers(256, size=(len(draws), (count + 7) // 8), dtype=np.uint8)
            bits = np.unpackbits(packed, axis=1, count=count)
        yield (2 * bits.T.astype(np.int8, order="C") - 1).astype(float)


def _totals(
    onto: list[Folded], scalars: list[Reals], fit: Estimate, rows: Rows, codes: Codes, count: int
) -> tuple[Scores, Mask]:
    """Side by side, each cluster's totals of some columns times the residual, and then of others
    times each of the scalars. All are combinations of the full columns."""
    sets = np.add.outer(count * np.arange(len(onto), dtype=np.int32), codes).ravel()
    is_precise = precise.is_precise(onto[0].matrix)
    sums, is_used = cluster_scores(is_precise, fit, rows, sets, count * len(onto), scalars)
    each = [sums.between(i * count, (i + 1) * count).whitened(x) for i, x in enumerate(onto)]
    dense = np.hstack(each)
    return Scores(dense, np.empty(0, np.int64), np.empty(0), dense.shape[1]), is_used[:count]


def _draw(
    fit: Estimate, row: Floats, cluster: str, signs: Iterator[Floats]
) -> tuple[_Draws, float]:
    """The draws, and the classical error of the combination."""
    is_precise = fit.covariance.is_precise
    whole = with_dummies(fit, nested_categories(fit, [cluster], _PURPOSE), _PURPOSE)
    row = np.pad(row, ((0, 0), (len(whole.aliased) - row.shape[1], 0)))
    whitened = whiten(whole.solution, fit.covariance, row)[1].T
    length = float(np.hypot.reduce(precise.rounded(whitened)[0]))
    direction = precise.multiply(whitened, 1 / length)
    scored = whitening(whole.solution, "scored", is_precise)
    actual = whitening(whole.solution, "regressors", is_precise)

    # Under a null at distance d, a cluster's score is `scores + d * shifts`. A change in the
    # coefficients moves its part of the tested combination by `pulls` times that change.
    sides = [(scored, actual)] + [(actual, scored)] * (
        not np.array_equal(scored.matrix, actual.matrix)
    )
    scalars = [precise.widened(right.after(direction)[0]) for _, right in sides]
    summer = partial(_totals, [scored, *(left for left, _ in sides)], scalars)
    totals = totals_by(whole, [cluster], summer, _PURPOSE).in_order().dense
    scores, shifts, *others = np.hsplit(totals, 1 + len(sides))
    pulls, tested = (others or [shifts])[0], precise.rounded(direction)[0]
    parts = np.einsum("igk,k->ig", np.stack([scores, shifts]), tested)
    # A change counts only along the pulls, and these coordinates give it the same lengths there.
    # NumPy's own products are avoided, since their threads spin on and slow the next pass.
    left, sizes, right = np.linalg.svd(pulls, full_matrices=False)
    pulled = [precise.product(own, right.T * sizes) for own in (scores, shifts)]
    sums = np.hstack([*pulled, *(part[:, None] * left for part in parts), parts.T]).T
    pieces = []
    for piece in signs:
        drawn = precise.product(sums, piece)
        # For each of the two parts of the scores, a column for each draw.
        changes, crossing = drawn[:-2].reshape(2, 2, len(sizes), -1)
        cross = np.einsum("ikd,jkd->ijd", crossing, changes)
        squares = np.einsum("ikd,jkd->ijd", changes, changes) - cross - cross.swapaxes(0, 1)
        (constant, linear), (_, quadratic) = squares + (parts @ parts.T)[:, :, None]
        is_the_sample = np.abs(piece.sum(axis=0)) == len(piece)
        pieces.append((drawn[-2:], np.stack([constant, 2 * linear, quadratic]), is_the_sample))
    numerator, variance, is_the_sample = (np.hstack(each) for each in zip(*pieces, strict=True))
    return _Draws(numerator, variance, is_the_sample, parts[0] @ parts[0]), whole.sigma * length
