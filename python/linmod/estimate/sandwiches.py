"""Covariances from the squares of each row's score, or of each cluster's total."""

import math
from functools import partial, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.errors import listed

from . import precise
from .clusters import (
    cluster_note,
    cluster_scores,
    crossed,
    labels_of,
    name_of,
    nested_levels,
    require_two,
    totals_by,
)
from .covariance import Rule
from .precise import Matrix, rounded
from .record import Estimate
from .rows import Levels, Rows
from .scores import Draft, sandwich

# The power of one less the leverage that divides each squared residual.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_PURPOSE = "with_vcov()"


class _Squares(NamedTuple):
    """The summed squares of the scores, and the rows of leverage one that they leave out."""

    total: Matrix
    undefined: Floats  # those rows of the model's orthonormal columns
    places: list[str]

    def merged(self, other: "_Squares") -> "_Squares":
        total, undefined = precise.add(self.total, other.total), [self.undefined, other.undefined]
        return _Squares(total, np.vstack(undefined), self.places + other.places)


def _squares(power: int, is_precise: bool, fit: Estimate, rows: Rows) -> _Squares:
    total, positions = _core.score_squares(fit.solution, rows.inputs, rows.role, power, is_precise)
    if not positions:
        return _Squares(total, np.empty((0, len(fit.aliased))), [])
    inputs = fit.design.new_inputs(rows.frame.take(np.array(positions)), True)
    places = [rows.frame.describe_row(row) for row in positions]
    return _Squares(total, fit.solution.whitened(inputs, "new").T, places)


def heteroscedastic(fit: Estimate, rule: Rule, is_precise: bool) -> Draft:
    kind, power = rule.kind, LEVERAGE_POWERS[rule.kind]
    if power:
        fit = fit.least_squares(f'with_vcov("{kind}")')
    work = partial(_squares, power, is_precise)
    total, undefined, places = fit.over_rows(_PURPOSE, work, _Squares.merged)
    if kind == "HC1" and fit.df_resid:
        total = precise.multiply(total, fit.n / fit.df_resid)
    draft = sandwich(fit.solution, total, fit.n).stating(name=kind)
    if not places:
        return draft
    note = (
        f"{kind} is undefined for what depends on a row of leverage 1, so that is NaN: "
        f'{listed(places)}. "HC1" is defined there.'
    )
    directions = undefined / np.linalg.norm(undefined, axis=1, keepdims=True)
    return draft.stating(undefined=directions, notes=(note,) if fit.df_resid else ())


def clustered(fit: Estimate, rule: Rule, is_precise: bool) -> Draft:
    """Several variables add up, less what each pair has counted twice, and so on."""
    variables, corrections = rule.clusters, rule.small_sample
    subsets = [
        subset for size in range(len(variables)) for subset in combinations(variables, size + 1)
    ]
    sums, counts = zip(*(_cluster_squares(fit, each, is_precise) for each in subsets), strict=True)
    fewest = min(map(require_two, counts, variables))
    nested = nested_levels(fit, variables, _PURPOSE, fewest)
    by_rows = (fit.n - 1) / max(fit.n - _counted_rank(fit, nested), 1) if corrections.by_rows else 1

    def corrected(subset: tuple[str, ...], total: Matrix, own: int) -> Matrix:
        count = {"fewest": fewest, "own": own, "none": math.inf}[corrections.by_clusters]
        return precise.multiply(total, (-1) ** (len(subset) + 1) * by_rows / (1 - 1 / count))

    terms = list(map(corrected, subsets, sums, counts))
    sizes = sum(np.abs(rounded(term).diagonal()) for term in terms)
    draft = sandwich(fit.solution, reduce(precise.add, terms), fewest, np.asarray(sizes))
    clusters = tuple(zip(map(name_of, variables), counts, strict=False))
    notes = [cluster_note(clusters)]
    if dummies := [levels for levels in nested if not levels.is_absorbed]:
        notes.append(
            f"Each level of {listed(levels.label for levels in dummies)} lies within one cluster, "
            "so the errors of its dummies are too small, and counting them enlarges the others. "
            f"Absorb it instead, as in y ~ x | {dummies[0].column or dummies[0].label}."
        )
    draft = draft.stating(name="clustered", df=fewest - 1, notes=tuple(notes), clusters=clusters)
    # A difference of sums can be zero, or less, in any direction.
    return draft if len(variables) == 1 else draft._replace(nullity=len(fit.aliased))


def _counted_rank(fit: Estimate, nested: list[Levels]) -> int:
    """Effects absorbed within clusters do not count, since the clusters already stand for them."""
    absorbed = [levels.size - 1 for levels in nested if levels.is_absorbed]
    rank = fit.n - fit.df_resid
    # Two such effects can share their levels, so that there is less to take away.
    return max(rank - sum(absorbed), int((~fit.aliased).sum()) + 1) if absorbed else rank


def _cluster_squares(
    fit: Estimate, variables: tuple[str, ...], is_precise: bool
) -> tuple[Matrix, int]:
    """The squares of the total scores of the variables' combinations, and how many those are."""
    summer = partial(cluster_scores, is_precise, None)
    if fit.source.role == "observed" or len(variables) == 1:
        scores = totals_by(fit, variables, summer, _PURPOSE).sums
        return scores.products(), len(scores.dense)

    def in_memory(fit: Estimate, rows: Rows) -> tuple[Matrix, int]:
        """This needs no labels, and in a panel every row has a cell to itself."""
        labels = [labels_of(variable, fit, rows) for variable in variables]
        cells, count = crossed([x.code_array() for x in labels], [len(x.values) for x in labels])
        if count == len(cells):
            return _squares(0, is_precise, fit, rows).total, fit.n
        scores, is_used = summer(fit, rows, cells.astype(np.int32, copy=False), count)
        return scores.products(), int(is_used.sum())

    return fit.over_rows(_PURPOSE, in_memory, max)
