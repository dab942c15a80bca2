"""Adjusted means: the model's rows, averaged over a grid of its factors' levels."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linmod.data import Array, Floats, Frame, Indices, Mask
from linmod.design.calculus import Substitution
from linmod.errors import LinmodError, as_names, listed
from linmod.estimate.precise import Reals
from linmod.estimate.record import Estimate

from .model_rows import Averages, Supplied, blank_statements, require_room, roots_of_terms
from .nesting import nests
from .predictors import Predictor, Predictors, Values

MAX_MEANS = 10_000
_SMALL_GRID = 256  # one pass over so many cells is quicker than one for each term


class ReferenceGrid(NamedTuple):
    """A statement for each mean. The first factor varies fastest, and those of `by` slowest."""

    statements: Reals
    factors: dict[str, Array]  # as a table's columns
    by: dict[str, Array]
    labels: list[str]
    names: list[str]  # the same, without the levels of `by`
    families: Indices  # each mean's combination of `by`, in ascending order
    notes: list[str]


def reference_grid(
    fit: Estimate, factors: object, by: object, at: Mapping[str, object] | None
) -> ReferenceGrid:
    if fit.design.terms.effects:
        raise LinmodError(
            "An adjusted mean includes the absorbed effects, whose errors are not estimated. For "
            "the differences between levels, use slopes(); or write the effects as terms."
        )
    if not isinstance(factors, str | Sequence) or not factors:
        raise LinmodError('means() takes the name of a factor, or a list such as ["g", "h"].')
    plan = _Plan(fit, at)
    asked = plan.named(as_names("means", factors))
    within = [] if by is None else plan.named(as_names("by", by))
    if twice := set(asked) & set(within):
        raise LinmodError(f"{listed(sorted(twice))} cannot be both compared and in by=.")
    plan.complete()
    for name in list(asked):  # class 1 of one school is not class 1 of another
        parents, _, is_implied = plan.nests.get(name, ([], None, []))
        pairs = zip(parents, is_implied, strict=True)
        asked += [x for x, is_told in pairs if not is_told and x not in asked + within]

    shown = asked + within
    sizes = [len(plan.values[name].labels) for name in shown]
    if (count := math.prod(sizes)) > MAX_MEANS:
        raise LinmodError(f"means() gives at most {MAX_MEANS:,} means, not {count:,}.")
    statements, is_present = plan.statements(shown, count)
    if not len(kept := np.flatnonzero(is_present)):
        raise LinmodError("The levels in at= never occur together, since they are nested.")
    codes = dict(zip(shown, np.unravel_index(kept, sizes, order="F"), strict=True))
    columns = {name: plan.values[name].shown[codes[name]] for name in shown}
    words = [np.array(plan.values[name].labels)[codes[name]].tolist() for name in shown]
    return ReferenceGrid(
        statements[kept],
        {name: columns[name] for name in asked},
        {name: columns[name] for name in within},
        list(map(" ".join, zip(*words, strict=True))),
        list(map(" ".join, zip(*words[: len(asked)], strict=True))),
        kept // math.prod(sizes[: len(asked)]),
        plan.notes(asked, within),
    )


class _Plan:
    """Which values each predictor takes. A number that has none is held at its mean."""

    def __init__(self, fit: Estimate, at: Mapping[str, object] | None) -> None:
        self._fit, self._predictors = fit, Predictors(fit.design)
        self._given = self._predictors.settings(at)
        self.values: dict[str, Values] = dict(self._given)
        self._inputs = dict(
            zip(fit.design.program.inputs, fit.solution.moments.inputs(), strict=True)
        )
        self._means = {node: summary.mean for node, summary in self._inputs.items()}
        self._reads = self._predictors.reads

    def named(self, names: Sequence[str]) -> list[str]:
        found = []
        for name in names:
            for own in [] if name in self._given else self._predictors.find(name, True):
                self.values.setdefault(own.name, self._predictors.levels(own))
                found.append(own.name)
            found += [name] if name in self._given else []
        return list(dict.fromkeys(found))

    def complete(self) -> None:
        """Has the factors that nothing decides averaged over."""
        given = {node for own in self.values.values() for node in own.predictor.nodes}
        for own in self._predictors.every:
            if own.factor and own.name not in self.values and not self._follows(own, given):
                self.values[own.name] = self._predictors.levels(own)
        self.nests = nests(self._fit, [own.predictor for own in self.values.values()])

    def _follows(self, own: Predictor, given: set[int]) -> bool:
        """A condition on numbers, such as `I(x > 5)`, follows them to their means."""
        program, predictors = self._fit.design.program, self._predictors
        if predictors.is_implied(own, given):
            return True
        if not (own.factor and own.factor.is_logical):
            return False
        numbers = (x for x in predictors.every if not x.factor and x.kind != "logical")
        held = {node for number in numbers for node in number.nodes}
        at_means = [np.array([mean]) for mean in self._means.values()]
        # A function can be undefined at the mean.
        return predictors.is_implied(own, given | held) and not math.isnan(
            program.at(own.nodes[0], at_means)
        )

    def _with_parents(self, names: Sequence[str]) -> list[str]:
        found = list(names)
        for name in found:
            parents = self.nests[name].parents if name in self.nests else ()
            found += [parent for parent in parents if parent not in found]
        return found

    def statements(self, shown: Sequence[str], count: int) -> tuple[Reals, Mask]:
        """Those of every combination of the shown values, and whether each can occur."""
        cells = math.prod(len(own.labels) for own in self.values.values())
        if cells <= _SMALL_GRID and not self.nests:
            shown = list(dict.fromkeys([*shown, *self.values]))
        # Each term is averaged over its own factors alone, so a large grid is never made.
        by_grid: dict[tuple[str, ...], list[int]] = {tuple(self._with_parents(shown)): []}
        owners = {node: name for name, own in self.values.items() for node in own.predictor.nodes}
        for term, nodes in enumerate(self._reads):
            read = sorted({owners[node] for node in nodes & owners.keys()} - set(shown))
            by_grid.setdefault(tuple(self._with_parents([*shown, *read])), []).append(term)
        statements = blank_statements(self._fit.design, count, "means()", intercept=True)
        occur = [self._average(names, terms, statements) for names, terms in by_grid.items()]
        return statements, occur[0]

    def _average(self, names: Sequence[str], terms: list[int], into: Reals) -> Mask:
        design, sizes = self._fit.design, [len(self.values[name].labels) for name in names]
        require_room(rows := math.prod(sizes), len(names), "The grid of means()")
        codes = dict(zip(names, np.unravel_index(np.arange(rows), sizes, order="F"), strict=True))
        program = design.program.copy()
        read = set().union(*(self._reads[term] for term in terms)) & self._means.keys()
        # As the sum of two halves, the mean of a timestamp keeps its fraction of a second.
        halves = {node: (self._means[node], self._inputs[node].mean_lo) for node in read}
        replaced = {at: program.apply("+", *map(program.constant, x)) for at, x in halves.items()}
        for name in names:
            predictor, _, _, table = self.values[name]
            for node, column in zip(predictor.nodes, table.T, strict=True):
                replaced[node] = program.read(Supplied(name, column[codes[name]]))
        group = program.read(Supplied("group", np.arange(rows) % len(into) * 1.0))
        weight = program.read(Supplied("weight", self._weights(codes, rows)))
        averages = Averages(design, program, group, len(into), weight)
        blocks = averages.ask(terms, Substitution(program, replaced))
        supplied = program.inputs.keys() - design.program.inputs.keys()
        sums = averages.sums(program.columns(Frame(None, [], rows), supplied), rows)
        has_rows = averages.take(sums)
        averages.read(blocks, into)
        return has_rows

    def _weights(self, codes: Mapping[str, Indices], rows: int) -> Floats:
        """Equal, but a nested factor's levels share the weight of their parents' cell."""
        weights = np.ones(rows)
        for name in codes.keys() & self.nests.keys():
            names = [name, *self.nests[name].parents]
            chosen = np.ix_(*(self.values[each].table[:, 0].astype(int) for each in names))
            is_present = self.nests[name].is_present[chosen]
            shares = is_present / np.maximum(is_present.sum(axis=0), 1)
            weights *= shares[tuple(codes[each] for each in names)]
        return weights

    def notes(self, asked: Sequence[str], within: Sequence[str]) -> list[str]:
        design, notes = self._fit.design, []
        others = {name: own for name, own in self.values.items() if name not in (*asked, *within)}
        if averaged := [name for name in others if name not in self._given]:
            notes.append(f"Averaged equally over the levels of {listed(averaged)}.")
        for name, own in others.items():
            if name in self._given and len(own.labels) > 1:
                way_out = "For the means at each, add it to by=."
                notes.append(f"Averaged equally over {name} = {listed(own.labels)}. {way_out}")
        fixed = [f"{x} = {own.labels[0]}" for x, own in others.items() if len(own.labels) == 1]
        notes += [f"Held at {listed(fixed, 30)}."] if fixed else []
        free = (x for x in self._predictors.every if not x.factor and x.name not in self.values)
        means = {own: self._means[own.nodes[0]] for own in free if self._matters(own)}
        if held := [f"{own.name} = {own.written(x)}" for own, x in means.items() if x == x]:
            notes.append(f"Held at the mean: {listed(held, 30)}.")
        if gappy := [own.name for own, mean in means.items() if math.isnan(mean)]:
            notes.append(f"Taken as missing, as in some fitted rows: {listed(gappy)}. Use at=.")
        if nested := [f"{x} in {' and '.join(nest.parents)}" for x, nest in self.nests.items()]:
            notes.append(f"Nested, so only the cells that occur count: {listed(nested)}.")

        def nodes(names: Sequence[str]) -> set[int]:
            return {node for name in names for node in self.values[name].predictor.nodes}

        compared, known = nodes(asked), nodes([*asked, *within, *self.nests])
        is_other = [known.isdisjoint(design.program.upstream(x.nodes)) for x in design.variables]
        terms = zip(design.terms.labels, design.terms.terms, self._reads, strict=False)
        mixed = [x for x, term, read in terms if read & compared and any(is_other[i] for i in term)]
        if text := listed(mixed):
            notes.append(f"The model has {text}, so the differences vary with other terms.")
        return notes

    def _matters(self, number: Predictor) -> bool:
        """Whether a number is read other than through a factor that is set, such as `cut(x)`."""
        design = self._fit.design
        set_apart = {own.predictor.nodes[0] for own in self.values.values()}
        roots = roots_of_terms(design) - set_apart
        return not design.program.upstream(roots).isdisjoint(number.nodes)
