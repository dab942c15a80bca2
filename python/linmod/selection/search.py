"""A greedy search among the terms of one design. Every candidate comes from the moments."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.design import Design, Part
from linmod.estimate.arithmetic import Numeric, norms
from linmod.inference.squares import containing

# As in R, a move must gain this much, so that rounding does not decide.
_LEAST_GAIN = 1e-7
# Screening costs about as much as solving this many candidates.
_FEW_CANDIDATES = 8
# Screening works in plain floating point, which needs a solution with digits to spare.
_MOST_INFLATION = 1e6


class Step(NamedTuple):
    move: str
    rank: int
    rss: float
    score: float


def criterion(n: int, rss: Numeric, rank: Numeric, penalty: float) -> Floats:
    """As R's `extractAIC`, which leaves out what all the models of these rows share."""
    with np.errstate(divide="ignore"):
        return np.asarray(n * np.log(rss / n) + penalty * rank)


class Search:
    def __init__(self, core: _core.Solution, design: Design, penalty: float) -> None:
        self._core, self._design, self._penalty = core, design, penalty
        self._n = core.moments.n
        self._above = [set(others) for others in containing(design.terms)]
        self._below: list[set[int]] = [set() for _ in self._above]
        for term, others in enumerate(self._above):
            for other in others:
                self._below[other].add(term)

    def run(
        self, start: Sequence[int], droppable: set[int], addable: set[int]
    ) -> tuple[list[int], list[Step]]:
        """The chosen terms in their order of entry, and the steps that led there."""
        chosen, move = list(start), "start"
        path: list[Step] = []
        seen = {frozenset(chosen)}
        while True:
            members = set(chosen)
            current = self._solve(members)
            rank, rss = _rank_and_rss(current)
            path.append(Step(move, rank, rss, float(criterion(self._n, rss, rank, self._penalty))))
            moves = [
                *self._deletions(current, members, droppable),
                *self._additions(current, members, addable),
            ]
            term = self._best(moves, path[-1])
            if term is None or frozenset(members ^ {term}) in seen:
                return chosen, path
            seen.add(frozenset(members ^ {term}))
            move = f"{'-' if term in members else '+'} {self._design.terms.labels[term]}"
            chosen = [t for t in chosen if t != term] if term in members else [*chosen, term]

    def _best(self, moves: list[tuple[int, int, float]], now: Step) -> int | None:
        """The term to move, given each move's term, rank and residual sum of squares."""
        if not moves:
            return None
        terms, ranks, sums = map(np.array, zip(*moves, strict=True))
        if (ranks == now.rank).any():  # a wholly aliased term goes first: the latest, as in R
            return int(terms[ranks == now.rank].max())
        scores = criterion(self._n, sums, ranks, self._penalty)
        return int(terms[scores.argmin()]) if scores.min() < now.score - _LEAST_GAIN else None

    def _parts(self, terms: set[int]) -> list[list[Part]]:
        design = self._design
        if design.factors:  # their coding depends on the other terms
            return design.parts_of(design.terms.select(list(terms)))
        return [design.parts[term] for term in sorted(terms)]

    def _solve(self, terms: set[int]) -> _core.Solution:
        return self._core.submodel(self._design.terms.intercept, self._parts(terms))

    def _deletions(
        self, current: _core.Solution, chosen: set[int], droppable: set[int]
    ) -> Iterator[tuple[int, int, float]]:
        rank, rss = _rank_and_rss(current)
        for position, term in enumerate(sorted(chosen)):
            if term in droppable and self._above[term].isdisjoint(chosen):
                lost = current.extra_squares(position, [])
                yield term, rank - lost.df, rss + lost.sum_sq

    def _additions(
        self, current: _core.Solution, chosen: set[int], addable: set[int]
    ) -> Iterator[tuple[int, int, float]]:
        rank = current.statistics().rank
        candidates = [term for term in sorted(addable - chosen) if self._below[term] <= chosen]
        for term in self._screened(chosen, candidates):
            wider_rank, rss = _rank_and_rss(self._solve(chosen | {term}))
            if wider_rank > rank:
                yield term, wider_rank, rss

    def _screened(self, chosen: set[int], candidates: list[int]) -> list[int]:
        """The candidates that are worth solving.

        Of those that are one numeric column, only the best can win, and one solve with all of
        them last ranks them: its factor holds what the chosen terms leave of each and of y.
        """
        design = self._design
        plain = [term for term in candidates if _is_one_number(design.parts[term])]
        if len(plain) <= _FEW_CANDIDATES:
            return candidates
        parts = [*self._parts(chosen), *(design.parts[term] for term in plain)]
        joint, last = self._core.submodel(design.terms.intercept, parts), slice(-len(plain), None)
        if joint.relations():
            return candidates
        root = joint.inverse_root()[last, last]
        lengths = norms(root)
        left = np.linalg.inv(root / lengths).T.astype(float)
        if np.square(left).max() > _MOST_INFLATION:
            return candidates
        effects = left @ (joint.coefficients()[last] / lengths)
        best = plain[np.argmax(np.abs(effects @ left) / norms(left))]
        return sorted({best, *(set(candidates) - set(plain))})


def _rank_and_rss(solution: _core.Solution) -> tuple[int, float]:
    statistics = solution.statistics()
    return statistics.rank, statistics.ss_resid


def _is_one_number(parts: Sequence[Part]) -> bool:
    return all(coding == "numeric" and width == 1 for coding, _, width in parts)
