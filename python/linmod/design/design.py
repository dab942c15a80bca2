"""A design: levels, contrasts and learnt state, and no rows. Prediction reuses it unchanged."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Frame
from linmod.formula import Terms, full_coding

from .factors import baseline_keys
from .inputs import LevelInput
from .program import Program
from .variables import Factor, Variable

# One variable of a term, as the core takes it.
Part: TypeAlias = tuple[str, int, int]


class Recipe(NamedTuple):
    """What shapes a design besides its formula and its data."""

    weights: str | None = None  # a column
    subset: str | None = None  # a column
    baseline: Mapping[str, Any] = {}
    functions: Mapping[str, Callable[..., Any]] = {}

    def for_terms(self, terms: Terms) -> "Recipe":
        """The same, without the baselines of factors that these terms lack."""
        keys = {key for expr in terms.variables for key in baseline_keys(expr)}
        return self._replace(baseline={k: v for k, v in self.baseline.items() if k in keys})


class Design:
    def __init__(
        self,
        terms: Terms,
        recipe: Recipe,
        learnt: dict[str, Any],
        program: Program,
        variables: list[Variable],
        responses: list[int],
        offset: int | None,
        weight: int | None,
    ) -> None:
        self.terms = terms
        self.recipe = recipe
        self.learnt = learnt
        self.program = program
        self.variables = variables  # one for each of the terms' variables
        self.responses = responses
        self.offset = offset
        self.weight = weight
        self.factors = [variable for variable in variables if isinstance(variable, Factor)]
        self.parts = self.parts_of(terms)

    def parts_of(self, terms: Terms) -> list[list[Part]]:
        """These terms, or a selection of them, coded by R's rules."""
        if not self.factors:
            numeric = [("numeric", v.node, len(v.suffixes)) for v in self.variables]
            return [[numeric[i] for i in term] for term in terms.terms]
        indices = {id(factor): index for index, factor in enumerate(self.factors)}

        def part(variable: Variable, is_full: bool) -> Part:
            if isinstance(variable, Factor):
                return ("indicators" if is_full else "contrasts", indices[id(variable)], 0)
            return ("numeric", variable.node, len(variable.suffixes))

        coding = full_coding(terms, tuple([isinstance(v, Factor) for v in self.variables]))
        return [
            [part(self.variables[i], is_full) for i, is_full in zip(term, flags, strict=True)]
            for term, flags in zip(terms.terms, coding, strict=True)
        ]

    def core_factors(self) -> list[tuple[int, int, tuple[str, int], bool]]:
        # A factor that is missing throughout has no level, which the pass goes on to report.
        return [(f.node, len(f.levels) or 1, f.contrast, f.is_logical) for f in self.factors]

    def layout(self) -> _core.Layout:
        return _core.Layout(
            self.program.nodes,
            self.core_factors(),
            self.terms.intercept,
            self.parts,
            self.responses,
            (self.offset, self.weight, self.program.subset),
        )

    def learnt_with_levels(self, levels: Sequence[Sequence[str]]) -> dict[str, Any]:
        """What was learnt, with other levels for each factor, to build the design again."""
        learnt = dict(self.learnt)
        for factor, names in zip(self.factors, levels, strict=True):
            if not factor.is_logical:
                learnt[f"levels of {factor.label}"] = list(names)
        return learnt

    def coded(self, term: int) -> list[tuple[Variable, bool]]:
        """A term's variables, and whether each has a column for every level."""
        pairs = zip(self.terms.terms[term], self.parts[term], strict=True)
        return [(self.variables[i], part[0] == "indicators") for i, part in pairs]

    def suffixes(self, term: int) -> list[Sequence[str]]:
        """For each of a term's variables, what names its columns."""
        return [
            variable.levels if is_full and isinstance(variable, Factor) else variable.suffixes
            for variable, is_full in self.coded(term)
        ]

    @cached_property
    def spans(self) -> list[range]:
        """The coefficients of each term."""
        widths = [math.prod(map(len, self.suffixes(term))) for term in range(len(self.parts))]
        ends = accumulate(widths, initial=int(self.terms.intercept))
        return [range(start, end) for start, end in pairwise(ends)]

    def name_columns(self, term: int, suffixes: Sequence[Sequence[str]]) -> list[str]:
        """R's names for a term's columns. The first variable varies fastest."""
        pairs = zip(self.coded(term), suffixes, strict=True)
        pieces = [[variable.label + suffix for suffix in own] for (variable, _), own in pairs]
        return [":".join(reversed(names)) for names in product(*reversed(pieces))]

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names."""
        names = ["(Intercept)"] if self.terms.intercept else []
        for term in range(len(self.parts)):
            names += self.name_columns(term, self.suffixes(term))
        return names

    @cached_property
    def predictor_nodes(self) -> set[int]:
        """The nodes that a prediction evaluates."""
        roots = [node for variable in self.variables for node in variable.nodes]
        return self.program.upstream([self.offset, *roots])

    def inputs_with_levels_dropped(self, frame: Frame) -> list[Any]:
        """The core's inputs from a frame whose other levels are all in rows that are left out.

        Any code will do in those rows, and it keeps the factor from being counted as missing.
        """
        program = self.program
        return [
            source.read(program, frame, 0)
            if isinstance(source, LevelInput)
            else source.read(program, frame)
            for source in program.inputs.values()
        ]

    def new_inputs(self, frame: Frame, allow_unseen: bool = False) -> list[Any]:
        """The core's inputs for predicting a frame's rows."""
        program = self.program
        inputs = program.columns(frame, self.predictor_nodes)
        for factor in () if allow_unseen else self.factors:
            source = program.inputs.get(factor.node)
            if isinstance(source, LevelInput):
                source.refuse_unseen(program, frame)
        if self.predictor_nodes.isdisjoint(program.inputs):
            # With no predictor, any input of the right length tells the core how many rows.
            inputs[-1] = np.broadcast_to(0.0, frame.count_rows())
        return inputs
