"""The terms of a model, and the formula that writes them out."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, pairwise
from operator import and_
from typing import NamedTuple

from linmod.caching import cached_property

from .syntax import SHIFTS, Binary, Expr, Unary, walk

Term = tuple[int, ...]


class Effect(NamedTuple):
    """An absorbed level, and perhaps slopes, for each combination of its factors' values."""

    factors: tuple[Expr, ...]
    slopes: tuple[Expr, ...] = ()
    has_level: bool = True  # false in `state[[year]]`, which has only the slopes

    @property
    def name(self) -> str:
        """The factors alone, such as `region^year`."""
        return "^".join(map(_as_operand, self.factors))

    def __str__(self) -> str:
        if not self.slopes:
            return self.name
        slopes = f"[{', '.join(map(str, self.slopes))}]"
        return self.name + (slopes if self.has_level else f"[{slopes}]")


def _as_operand(variable: Expr) -> str:
    """`x > 0` is a variable, but needs its brackets back to stay one."""
    return f"({variable})" if isinstance(variable, Binary | Unary) else str(variable)


@dataclass(frozen=True)
class Terms:
    """A formula with its operators and its dot expanded: what R's `terms` gives."""

    text: str = field(compare=False)  # the source, which the nodes' spans point into
    response: Expr | None
    variables: tuple[Expr, ...]  # in the order in which a label names them
    terms: tuple[Term, ...]  # ascending indices into `variables`; by degree, the instrumented last
    intercept: bool
    offsets: tuple[Expr, ...] = ()
    removed: tuple[Expr, ...] = field(default=(), compare=False)  # written, but in no term
    warnings: tuple[str, ...] = field(default=(), compare=False)
    effects: tuple[Effect, ...] = ()  # absorbed; they stand in for the intercept
    instrumented: tuple[Term, ...] = ()  # the last of `terms`
    instruments: tuple[Term, ...] = ()  # those that are not among `terms`

    @property
    def has_constant(self) -> bool:
        """Whether the model spans a constant, by an intercept or by its effects."""
        return self.intercept or bool(self.effects)

    @property
    def expressions(self) -> list[Expr]:
        """What the right side evaluates: the variables, the offsets and the effects' own."""
        absorbed = [expr for effect in self.effects for expr in effect.factors + effect.slopes]
        return [*self.variables, *self.offsets, *absorbed]

    @property
    def with_response(self) -> list[Expr]:
        """The same, and then the response."""
        return self.expressions + ([] if self.response is None else [self.response])

    @property
    def for_predicting(self) -> list[Expr]:
        """What the right side evaluates, less what only the instruments need."""
        own = [self.variables[i] for i in self.predictors]
        return own + self.expressions[len(self.variables) :]

    @property
    def exogenous(self) -> tuple[Term, ...]:
        """The terms that are not instrumented."""
        return self.terms[: len(self.terms) - len(self.instrumented)]

    @cached_property
    def doubtfully_exogenous(self) -> list[str]:
        """The regressors and instruments that are made from an instrumented variable."""
        alone = {self.variables[term[0]] for term in self.instrumented if len(term) == 1}
        heads = {own.own() for own in alone}  # spares hashing each part of a long sum
        made = {
            index
            for index, own in enumerate(self.variables)
            if any(x.own() in heads and x in alone for x in walk(own, SHIFTS))
        }
        stage = self.on_instruments
        return [x for x, term in zip(stage.labels, stage.terms, strict=True) if made & set(term)]

    @cached_property
    def predictors(self) -> Sequence[int]:
        """The variables, but for those that are only in instruments."""
        if not self.instruments:
            return range(len(self.variables))
        return sorted({i for term in self.terms for i in term})

    @property
    def on_instruments(self) -> "Terms":
        """The right side of a first stage. The variables keep their indices."""
        return replace(
            self, terms=self.exogenous + self.instruments, instrumented=(), instruments=()
        )

    def first_stage(self, response: Expr) -> "Terms":
        """A regression on the exogenous terms and then the instruments, with no other variable."""
        terms = self.on_instruments.terms
        used = sorted({i for term in terms for i in term})
        return replace(
            self.on_instruments,
            response=response,
            variables=tuple(self.variables[i] for i in used),
            terms=tuple(tuple(map(used.index, term)) for term in terms),
            offsets=(),
        )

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
        every = self.terms + self.instruments
        if not _flipped(every):
            return self.write(self.terms)
        reordered = (*_interleave(self.exogenous), *self.instrumented)
        if not _flipped(reordered + self.instruments):
            return self.write(reordered)
        last = max(_flipped(every))
        lead = {i for term in every if len(term) > 1 for i in term if i <= last}
        return self.write(self.terms, tuple(sorted(lead)))

    def select(self, indices: Sequence[int]) -> "Terms":
        """The model with only these terms. The variables keep their indices."""
        terms = tuple(self.terms[i] for i in sorted(set(indices)))
        instrumented = tuple(term for term in self.instrumented if term in terms)
        instruments = self.instruments if instrumented else ()
        return replace(self, terms=terms, instrumented=instrumented, instruments=instruments)

    def write(self, terms: Iterable[Term], lead: Term = ()) -> str:
        """A formula with `terms` in the order given, after a `lead` that cancels itself."""
        names = [_as_operand(variable) for variable in self.variables]

        def written(terms: Iterable[Term]) -> list[str]:
            return [":".join([names[i] for i in term]) for term in terms]

        terms = list(terms)
        summands = written(term for term in terms if term not in self.instrumented)
        if lead:
            summands.insert(0, " - ".join(written([lead, lead])))
        summands += [f"offset({offset})" for offset in self.offsets]
        right = " + ".join(summands or ["1"]) + ("" if self.has_constant else " - 1")
        if self.effects:
            right += " | " + " + ".join(map(str, self.effects))
        if instrumented := written(term for term in terms if term in self.instrumented):
            right += f" | {' + '.join(instrumented)} ~ {' + '.join(written(self.instruments))}"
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


def full_coding(terms: Terms, is_factor: tuple[bool, ...]) -> tuple[tuple[bool, ...], ...]:
    """For each variable of each term, whether R's `model.matrix` codes all of its levels.

    A factor gets contrasts when the rest of its term lies within an earlier term, which then
    spans the level left out. Without an intercept, the first factor takes the intercept's place.
    """
    # Bit t of `within[i]` says that term t holds variable i, so that & finds the terms which
    # hold several variables without a search.
    within = [0] * len(terms.variables)
    lacks_intercept = not terms.has_constant
    coding = []
    for t, term in enumerate(terms.terms):
        full = [False] * len(term)
        factors = [k for k, i in enumerate(term) if is_factor[i]]
        if factors and len(term) > 1:
            holders = [within[i] for i in term]
            before = list(accumulate(holders, and_, initial=-1))
            after = list(accumulate(reversed(holders), and_, initial=-1))[::-1]
            for k in factors:
                full[k] = not before[k] & after[k + 1]
        if factors and lacks_intercept:
            full[factors[0]], lacks_intercept = True, False
        for i in term:
            within[i] |= 1 << t
        coding.append(tuple(full))
    return tuple(coding)
