"""A greedy search among the terms of one design. Every candidate comes from its moments."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.design import Design, Part
from linmod.estimate.arithmetic import FloatsLike
from linmod.inference.squares import containing

from .scope import Scope

# As in R, a move must gain this much, so that rounding does not decide.
_LEAST_GAIN = 1e-7
# Of moves that score alike but for rounding, such as adding either of two copies, the first wins.
_TIE = 1e-9


class Move(NamedTuple):
    move: str
    rank: int
    rss: float
    score: float


def criterion(n: int, rss: FloatsLike, rank: FloatsLike, penalty: float) -> Floats:
    """As R's `extractAIC`, which leaves out what all the models of these rows share."""
    with np.errstate(divide="ignore"):
        return np.asarray(n * np.log(rss / n) + penalty * rank)


def margins_of(design: Design) -> list[list[int]]:
    """For each term, the others that it contains."""
    margins: list[list[int]] = [[] for _ in design.parts]
    for term, others in enumerate(containing(design.terms)):
        for other in others:
            margins[other].append(term)
    return margins


def fixed_parts(design: Design, present: Sequence[Sequence[int]]) -> list[list[Part]]:
    """Each term, coded so as to serve in any model that has its margins.

    R codes a factor by what else is in the model. `present[term]` lists the margins that are sure
    to be. The columns may then be aliased, but each model's columns span what R's do.
    """
    if not design.factors:
        return design.parts
    select = design.terms.select
    return [design.parts_of(select([*own, term]))[-1] for term, own in enumerate(present)]


def with_fixed_coding(
    solution: _core.Solution, design: Design, present: Sequence[Sequence[int]]
) -> _core.Solution:
    parts = fixed_parts(design, present)
    return solution if parts == design.parts else solution.submodel(design.terms.intercept, parts)


class _Solved:
    """The core's `Selection` for a wide factor, where solving each model beats one dense root."""

    def __init__(
        self, whole: _core.Solution, intercept: bool, parts: list[list[Part]], chosen: list[int]
    ) -> None:
        self._solve, self._parts = partial(whole.submodel, intercept), parts
        self._chosen = set(chosen)

    def _of(self, terms: set[int]) -> tuple[int, float]:
        statistics = self._solve([self._parts[term] for term in sorted(terms)]).statistics()
        return statistics.rank, statistics.ss_resid

    def rank_and_rss(self) -> tuple[int, float]:
        return self._of(self._chosen)

    def after_each_move(self, terms: Sequence[int]) -> list[tuple[int, float]]:
        return [self._of(self._chosen ^ {term}) for term in terms]

    def make_move(self, term: int) -> None:
        self._chosen ^= {term}


def search(
    scope: Scope, droppable: set[int], addable: set[int], penalty: float
) -> tuple[list[int], list[Move]]:
    """The chosen terms in their order of entry, and the steps that led there."""
    design, chosen, n = scope.design, list(scope.start), scope.solution.moments.n
    above, below = containing(design.terms), margins_of(design)
    present = [[m for m in own if m in chosen or t not in chosen] for t, own in enumerate(below)]
    selection = (
        _Solved(scope.solution, design.terms.intercept, fixed_parts(design, present), chosen)
        if scope.solution.has_blocks
        else _core.Selection(with_fixed_coding(scope.solution, design, present), chosen)
    )
    path: list[Move] = []
    move, seen = "start", {frozenset(chosen)}
    while True:
        members, (rank, rss) = frozenset(chosen), selection.rank_and_rss()
        path.append(Move(move, rank, rss, float(criterion(n, rss, rank, penalty))))
        terms = [term for term in sorted(members & droppable) if members.isdisjoint(above[term])]
        terms += [term for term in sorted(addable - members) if members.issuperset(below[term])]
        outcomes = zip(terms, selection.after_each_move(terms), strict=True)
        moves = [(term, *after) for term, after in outcomes if term in members or after[0] > rank]
        term = _best(moves, path[-1], n, penalty)
        if term is None or members ^ {term} in seen:
            return chosen, path
        seen.add(members ^ {term})
        selection.make_move(term)
        move = f"{'-' if term in members else '+'} {design.terms.labels[term]}"
        chosen = [t for t in chosen if t != term] if term in members else [*chosen, term]


def _best(moves: list[tuple[int, int, float]], now: Move, n: int, penalty: float) -> int | None:
    """The term to move, given each move's term, rank and residual sum of squares."""
    if not moves:
        return None
    terms, ranks, sums = map(np.array, zip(*moves, strict=True))
    if (ranks == now.rank).any():  # a wholly aliased term goes first: the latest, as in R
        return int(terms[ranks == now.rank].max())
    scores = criterion(n, sums, ranks, penalty)
    best = np.argmax(scores <= scores.min() + _TIE)
    return int(terms[best]) if scores[best] < now.score - _LEAST_GAIN else None
