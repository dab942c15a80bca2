"""Covariances from the squares of each row's score, or of each cluster's total."""

import math
from functools import partial, reduce
from itertools import combinations, pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.errors import listed

from .clusters import (
    Summer,
    cluster_note,
    cluster_scores,
    crossed,
    labels_of,
    name_of,
    require_two,
    rows_in_use,
    totals_by,
)
from .covariance import Rule
from .nesting import Category, nested_categories
from .precise import rounded
from .products import Products
from .record import Estimate
from .rows import Rows
from .scores import Draft, Precision, sandwich

# The power of one less the leverage that divides each squared residual.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_PURPOSE = "with_vcov()"


class _Squares(NamedTuple):
    """The summed squares of the scores, and the rows of leverage one that they leave out."""

    total: Products
    undefined: list[Floats]  # those rows of the model's orthonormal columns
    places: list[str]

    def merged(self, other: "_Squares") -> "_Squares":
        undefined = self.undefined + other.undefined
        return _Squares(self.total + other.total, undefined, self.places + other.places)


def _squares(power: int, precision: Precision, fit: Estimate, rows: Rows) -> _Squares:
    total, positions = _core.score_squares(fit.solution, *rows[1:], power, None, *precision[:2])
    if not positions:
        return _Squares(Products(total), [], [])
    inputs = fit.design.new_inputs(rows.frame.take(np.array(positions)), True)
    places = [rows.frame.describe_row(row) for row in positions]
    return _Squares(Products(total), [fit.solution.whitened(inputs, "new").T], places)


def heteroscedastic(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    kind, power = rule.kind, LEVERAGE_POWERS[rule.kind]
    if power:
        fit = fit.least_squares(f'with_vcov("{kind}")', '"HC1" or clusters')
    work = partial(_squares, power, precision)
    total, undefined, places = fit.over_rows(_PURPOSE, work, _Squares.merged)
    if kind == "HC1" and fit.df_resid:
        total = total.times(fit.n / fit.df_resid)
    draft = sandwich(fit.solution, total, precision, fit.n).stating(name=kind)
    if not places:
        return draft
    note = (
        f"{kind} is undefined for what depends on a row of leverage 1, so that is NaN: "
        f'{listed(places)}. "HC1" is defined there.'
    )
    directions = np.vstack(undefined)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return draft.stating(undefined=directions, notes=(note,) if fit.df_resid else ())


def clustered(fit: Estimate, rule: Rule, precision: Precision) -> Draft:
    """Several variables add up, less what each pair has counted twice, and so on."""
    variables, corrections = rule.clusters, rule.small_sample
    subsets = [
        subset for size in range(len(variables)) for subset in combinations(variables, size + 1)
    ]
    sums, counts = zip(*_cluster_squares(fit, subsets, precision), strict=True)
    fewest = min(map(require_two, counts, variables))
    nested = nested_categories(fit, variables, _PURPOSE, fewest)
    by_rows = (fit.n - 1) / max(fit.n - _counted_rank(fit, nested), 1) if corrections.by_rows else 1

    def corrected(subset: tuple[str, ...], total: Products, own: int) -> Products:
        count = {"fewest": fewest, "own": own, "none": math.inf}[corrections.by_clusters]
        return total.times((-1) ** (len(subset) + 1) * by_rows / (1 - 1 / count))

    terms = list(map(corrected, subsets, sums, counts))
    sizes = None
    if len(terms) > 1:
        terms = [Products(term.whole()) for term in terms]
        sizes = np.sum([np.abs(rounded(term.whole()).diagonal()) for term in terms], axis=0)
    draft = sandwich(fit.solution, reduce(add, terms), precision, max(counts), sizes)
    clusters = tuple(zip(map(name_of, variables), counts, strict=False))
    notes = [cluster_note(clusters)]
    if dummies := [levels for levels in nested if not levels.is_absorbed]:
        notes.append(
            f"Each level of {listed(levels.label for levels in dummies)} lies within one cluster, "
            "so the errors of its dummies are too small, and counting them enlarges the others. "
            f"Absorb it instead, as in y ~ x | {dummies[0].column or dummies[0].label}."
        )
    return draft.stating(name="clustered", df=fewest - 1, notes=tuple(notes), clusters=clusters)


def _counted_rank(fit: Estimate, nested: list[Category]) -> int:
    """Effects absorbed within clusters do not count, since the clusters already stand for them."""
    absorbed = [levels.size - 1 for levels in nested if levels.is_absorbed]
    rank = fit.n - fit.df_resid
    # Two such effects can share their levels, so that there is less to take away.
    return max(rank - sum(absorbed), int((~fit.aliased).sum()) + 1) if absorbed else rank


def _cluster_squares(
    fit: Estimate, subsets: list[tuple[str, ...]], precision: Precision
) -> list[tuple[Products, int]]:
    """For each subset, the squares of its cells' total scores, and how many cells there are."""
    variables, summer = subsets[-1], partial(cluster_scores, precision.is_precise)
    if fit.source.role == "fitted" and len(variables) > 1:
        frame = fit.source.whole(_PURPOSE)
        if math.prod(len(frame.column(name).labels().distinct) for name in variables) > fit.n / 4:
            return fit.over_rows(_PURPOSE, partial(_sparse_cells, subsets, summer, precision), max)
    # One pass serves all, since the finest cells add up to the others.
    totals = totals_by(fit, variables, summer, _PURPOSE)
    coarser = (totals.margin([variables.index(name) for name in subset]) for subset in subsets)
    return [(scores.products(precision), len(scores.dense)) for scores in coarser]


def _sparse_cells(
    subsets: list[tuple[str, ...]], summer: Summer, precision: Precision, fit: Estimate, rows: Rows
) -> list[tuple[Products, int]]:
    """The same for rows in memory, where most have a cell to themselves and need no total."""
    labels, used = {x: labels_of(x, fit, rows) for x in subsets[-1]}, rows_in_use(fit, rows)
    # One pass takes the totals of every subset's cells, which are numbered in turn.
    cells, ends = np.empty((len(subsets), rows.frame.count_rows()), np.int32), [0]
    alone = [(Products(), 0)] * len(subsets)
    for index, (subset, own) in enumerate(zip(subsets, cells, strict=True)):
        codes = [np.ascontiguousarray(labels[name].code_array()) for name in subset]
        counts = [len(labels[name].distinct) for name in subset]
        if len(subset) == 1:
            np.add(codes[0], ends[-1], out=own)
            ends.append(ends[-1] + counts[0])
            continue
        shared = np.flatnonzero(is_shared := _core.may_repeat(codes))
        found, count = crossed([each[shared] for each in codes], counts)
        own[:], own[shared] = -1, found + ends[-1]
        ends.append(ends[-1] + count)
        total = _core.score_squares(fit.solution, *rows[1:], 0, is_shared, *precision[:2])
        in_shared = len(shared) if used is None else int(used[shared].sum())
        alone[index] = Products(total[0]), fit.n - in_shared
    scores, is_used = summer(fit, rows, cells.ravel(), ends[-1])
    squares = (scores.between(*span).products(precision) for span in pairwise(ends))
    return [
        (total + more, count + int(is_used[start:end].sum()))
        for (total, count), more, (start, end) in zip(alone, squares, pairwise(ends), strict=True)
    ]
