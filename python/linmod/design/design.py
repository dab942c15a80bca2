"""A design: levels, contrasts and learnt state, and no rows. Prediction reuses it unchanged."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import accumulate, pairwise, product
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.caching import cached_property
from linmod.data import Frame, Inputs, Kind, level_name
from linmod.formula import Expr, Name, Terms, column_names, full_coding
from linmod.formula.syntax import walk
from linmod.report.labels import set_apart

from .factors import baseline_keys
from .inputs import LevelInput
from .learnt import KIND, Learnt
from .program import CoreFactor, OtherRow, Part, Program
from .roles import role_expression
from .variables import Factor, Variable

if TYPE_CHECKING:
    from .effects import AbsorbedFactor
    from .folds import Folds

Functions: TypeAlias = Mapping[str, Callable[..., object]]


class Recipe(NamedTuple):
    """What shapes a fit besides its formula and its data. A refit follows the same one."""

    weights: str | None = None  # a column or an expression
    subset: str | None = None  # likewise
    baseline: Mapping[str, object] = {}
    functions: Mapping[str, Callable[..., object]] = {}
    missing: str = "drop"
    # For a fit on a matrix, the names of its columns. New rows may then be a matrix too.
    matrix: tuple[str, ...] | None = None
    # A panel's keys: the columns that together name a unit, and the column of times.
    unit: tuple[str, ...] = ()
    time: str | None = None
    vcov: str | None = None  # the kind of covariance
    cluster: tuple[str, ...] = ()  # columns; a row that lacks one of them is dropped
    folds: "Folds | None" = None  # for batches, which are summed by fold as they are first read

    def expressions(self, columns: Container[str]) -> list[Expr]:
        """What the options read of data with these columns."""
        roles = [role_expression(text, columns) for text in (self.weights, self.subset) if text]
        keys = (*self.unit, self.time, *self.cluster, *(self.folds.columns if self.folds else ()))
        return [*roles, *(Name(key) for key in keys if key is not None)]


# That of a fit with no options.
PLAIN = Recipe()


class Design:
    """It may serve many fits, so it never changes. To add nodes, copy its program."""

    def __init__(
        self,
        terms: Terms,
        recipe: Recipe,
        learnt: Learnt,
        program: Program,
        variables: list[Variable],
        responses: list[tuple[Expr, int]],
        offset: int | None,
        weight: int | None,
        warnings: Sequence[str] = (),
        effects: "Sequence[AbsorbedFactor]" = (),
    ) -> None:
        self.terms = terms
        self.recipe = recipe
        self.learnt = learnt
        self.program = program
        self.variables = variables  # one for each of the terms' variables
        self.responses = responses  # each with its node
        self.offset = offset
        self.weight = weight
        self.warnings = warnings  # for whoever first fits it to give
        self.effects = effects
        self.factors = [variable for variable in variables if isinstance(variable, Factor)]
        self.parts = self.parts_of(terms)
        self._layout: _core.Layout | None = None

    @cached_property
    def kinds(self) -> Mapping[str, Kind]:
        """What each column that the design reads holds."""
        return self.learnt.of(KIND)

    @property
    def response(self) -> int:
        """The first response's node."""
        return self.responses[0][1]

    @property
    def shifts(self) -> list[OtherRow]:
        """The other rows that a prediction reads."""
        if not self.program.shifts:
            return []
        read = {node for expr in self.terms.for_predicting for node in walk(expr)}
        return [shift for shift in self.program.shifts if shift.call in read]

    @cached_property
    def has_lumps(self) -> bool:
        sources = (self.program.inputs.get(factor.node) for factor in self.factors)
        return any(isinstance(own, LevelInput) and own.origin.is_lumped for own in sources)

    def columns(self, with_response: bool = False) -> list[str]:
        """The columns that a prediction reads, and perhaps those of the response."""
        responses = [expr for expr, _ in self.responses if with_response]
        used = (*self.terms.for_predicting, *responses)
        names = (name for expr in used for name in column_names(expr))
        keys = (key for shift in self.shifts for key in shift.keys)
        return [name for name in dict.fromkeys([*names, *keys]) if name in self.kinds]

    def parts_of(self, terms: Terms) -> list[list[Part]]:
        """These terms, or a selection of them, coded by R's rules."""
        if not self.factors:
            numeric = [("numeric", v.node, len(v.suffixes)) for v in self.variables]
            return [[numeric[i] for i in term] for term in terms.terms]
        indices = {id(factor): index for index, factor in enumerate(self.factors)}

        fixed = [_fixed_coding(variable) for variable in self.variables]

        def parts(term: Sequence[int], flags: Sequence[bool]) -> list[Part]:
            own: list[Part] = []
            multipliers: list[Part] = []
            for i, is_full in zip(term, flags, strict=True):
                if not isinstance(variable := self.variables[i], Factor):
                    own.append(("numeric", variable.node, len(variable.suffixes)))
                    continue
                coding = "indicators" if is_full or fixed[i] else "contrasts"
                own.append((coding, indices[id(variable)], 0))
                if variable.multiplier is not None:
                    multipliers.append(("numeric", variable.multiplier, 1))
            return own + multipliers

        coding = full_coding(terms, tuple([is_full is None for is_full in fixed]))
        return [parts(term, flags) for term, flags in zip(terms.terms, coding, strict=True)]

    def core_factors(self) -> list[CoreFactor]:
        # A factor that is missing throughout has no level, which the pass goes on to report.
        return [(f.node, len(f.levels) or 1, f.core_contrast, f.is_logical) for f in self.factors]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_layout": None}

    def layout(self) -> _core.Layout:
        if self._layout is None or self.effects:  # an effect's levels grow while a stream is read
            self._layout = self.layout_with(self.core_factors())
        return self._layout

    def layout_with(self, factors: Sequence[CoreFactor]) -> _core.Layout:
        return _core.Layout(
            self.program.nodes,
            [node for _, node in self.responses],
            self.parts,
            intercept=self.terms.intercept,
            factors=factors,
            offset=self.offset,
            weight=self.weight,
            subset=self.program.subset,
            effects=[effect.for_core() for effect in self.effects],
            required=self.program.required,
            instruments=self._instruments() if self.terms.instruments else None,
        )

    def _instruments(self) -> tuple[int, list[list[Part]]]:
        """How many terms are instrumented, and the instruments as a first stage codes them."""
        terms = self.terms
        return len(terms.instrumented), self.parts_of(terms.on_instruments)[len(terms.exogenous) :]

    def width(self, parts: Sequence[Part]) -> int:
        """How many columns a coded term has."""
        return math.prod(
            count or self.factors[index].width(coding == "indicators")
            for coding, index, count in parts
        )

    def recipe_for(self, terms: Terms) -> Recipe:
        """The recipe, without the baselines of factors that these terms lack."""
        kept, old = {}, dict(zip(self.terms.variables, self.variables, strict=True))
        for expr, (key, level) in product(terms.variables, self.recipe.baseline.items()):
            own = old.get(expr)
            levels = own.levels if isinstance(own, Factor) and not own.indicated else ()
            if key in baseline_keys(expr) and (own is None or level_name(level) in levels):
                kept[key] = level
        return self.recipe._replace(baseline=kept)

    def coded(self, term: int) -> list[tuple[Variable, bool]]:
        """A term's variables, and whether each has a column for every level."""
        pairs = zip(self.terms.terms[term], self.parts[term], strict=False)  # less multipliers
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
        pieces = [list(map(variable.name, own)) for (variable, _), own in pairs]
        return [":".join(reversed(names)) for names in product(*reversed(pieces))]

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names."""
        names = ["(Intercept)"] if self.terms.intercept else []
        for term, (first, *others) in enumerate(self.terms.terms):
            if others or self.parts[term][0][0] == "indicators":
                names += self.name_columns(term, self.suffixes(term))
            else:  # the commonest case, in a fraction of the time
                variable = self.variables[first]
                names += map(variable.name, variable.suffixes)
        return names

    @cached_property
    def headings(self) -> list[str]:
        """The same, with underscores where two are alike, as are `x1` and the level 1 of `x`."""
        return list(set_apart((name, name) for name in self.names))

    @cached_property
    def predictor_nodes(self) -> set[int]:
        """The nodes that a prediction evaluates."""
        read = [*(self.variables[i] for i in self.terms.predictors), *self.effects]
        roots = [node for each in read for node in each.nodes]
        return self.program.upstream([self.offset, *roots])

    def inputs_within(self, wider: "Design", frame: Frame) -> Inputs:
        """The core's inputs, where the further levels of a wider design are in no complete row.

        Any code will do in those rows, and it keeps the factor from being counted as missing.
        """
        program = self.program
        unused = {own.node: f.levels for own, f in zip(self.factors, wider.factors, strict=True)}
        return [
            source.read(program, frame, unused[node])
            if isinstance(source, LevelInput)
            else source.read(program, frame)
            for node, source in program.inputs.items()
        ]

    def new_inputs(self, frame: Frame, allow_unseen: bool = False) -> Inputs:
        """The core's inputs for predicting a frame's rows."""
        program = self.program
        inputs = program.columns(frame, self.predictor_nodes)
        for factor in () if allow_unseen else self.factors:
            source = program.inputs.get(factor.node)
            if isinstance(source, LevelInput) and factor.node in self.predictor_nodes:
                source.refuse_unseen(program, frame)
        for effect in () if allow_unseen else self.effects:
            effect.source.refuse_unseen(program, frame)
        if self.predictor_nodes.isdisjoint(program.inputs):
            # With no predictor, any input of the right length tells the core how many rows.
            inputs[-1] = np.broadcast_to(0.0, frame.count_rows())
        return inputs


def _fixed_coding(variable: Variable) -> bool | None:
    """Whether a variable has a column for every level; None where the other terms decide that."""
    if not isinstance(variable, Factor):
        return False
    return variable.indicated.is_full if variable.indicated else None
