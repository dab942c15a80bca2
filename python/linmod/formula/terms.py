"""The terms of a model, and the formula that writes them out."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

from .syntax import Binary, Expr, Unary

Term = tuple[int, ...]


@dataclass(frozen=True)
class Terms:
    """A formula with its operators and its dot expanded: what R's `terms` gives."""

    text: str = field(compare=False)  # the source, which the nodes' spans point into
    response: Expr | None
    variables: tuple[Expr, ...]  # in the order in which a label names them
    terms: tuple[Term, ...]  # ascending indices into `variables`; lower degrees first
    intercept: bool
    offsets: tuple[Expr, ...] = ()
    removed: tuple[Expr, ...] = field(default=(), compare=False)  # written, but in no term
    warnings: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """R's term labels, such as `a:log(b)`."""
        names = [str(variable) for variable in self.variables]
        return tuple(":".join([names[i] for i in term]) for term in self.terms)

    @cached_property
    def formula(self) -> str:
        """The model term by term. It parses to the same labels in the same order.

        A label names its variables in the order in which they first appear in the formula, so
        `b + a:b` would come back as `b:a`. It is written `a:b + b`. Where no order of the terms
        will do, the formula starts by naming variables to no other effect: `a:b - a:b + ...`.
        """
        if not _flipped(self.terms):
            return self.write(self.terms)
        reordered = _interleave(self.terms)
        if not _flipped(reordered):
            return self.write(reordered)
        last = max(_flipped(self.terms))
        lead = {i for term in self.terms if len(term) > 1 for i in term if i <= last}
        return self.write(self.terms, tuple(sorted(lead)))

    def select(self, indices: Sequence[int]) -> "Terms":
        """The model with only these terms. The variables keep their indices."""
        return replace(self, terms=tuple(self.terms[i] for i in sorted(set(indices))))

    def write(self, terms: Iterable[Term], lead: Term = ()) -> str:
        """A formula with `terms` in the order given, after a `lead` that cancels itself."""
        # x > 0 is a variable, but needs its brackets back to stay one.
        names = [f"({v})" if isinstance(v, Binary | Unary) else str(v) for v in self.variables]
        parts = [":".join([names[i] for i in term]) for term in terms]
        if lead:
            parts.insert(0, " - ".join([":".join([names[i] for i in lead])] * 2))
        parts += [f"offset({offset})" for offset in self.offsets]
        right = " + ".join(parts or ["1"]) + ("" if self.intercept else " - 1")
        return f"~ {right}" if self.response is None else f"{self.response} ~ {right}"


def _flipped(terms: Sequence[Term]) -> set[int]:
    """The variables that would lose their place in some label, were `terms` written in order."""
    place: dict[int, int] = {}
    flipped = set()
    for term in terms:
        for i in term:
            place.setdefault(i, len(place))
        flipped.update([i for i, j in pairwise(term) if place[i] > place[j]])
    return flipped


def _interleave(terms: Sequence[Term]) -> list[Term]:
    """Write interactions early where a variable must be named before another.

    Parsing sorts terms by degree, so only the order within each degree has to be kept.
    """
    awaits: defaultdict[int, set[int]] = defaultdict(set)  # those yet to be named before it
    precedes: defaultdict[int, set[int]] = defaultdict(set)
    for term in terms:
        for i, j in pairwise(term):
            awaits[j].add(i)
            precedes[i].add(j)

    def ready(term: Term) -> bool:
        members = set(term)
        return all(awaits[i] <= members for i in term)

    queues = [deque(same_degree) for _, same_degree in groupby(terms, len)]
    written: list[Term] = []
    while queue := next((queue for queue in queues if queue and ready(queue[0])), None):
        written.append(queue.popleft())
        for i in written[-1]:
            for j in precedes.pop(i, ()):
                awaits[j].remove(i)
    return written + [term for queue in queues for term in queue]
