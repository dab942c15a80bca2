"""From terms and a sample of data to a design."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from importlib import import_module
from itertools import compress
from typing import Any

from linmod.data.frames import no_such_column
from linmod.errors import DataError, FormulaError
from linmod.formula import Call, Expr, Name, Terms
from linmod.formula.syntax import SHIFTS

from .compiler import Compiler
from .cut import interval_number
from .design import Design, Recipe
from .factors import FACTOR_FUNCTIONS, baselines_of, build_factor, request_of
from .functions import LIBRARY, VECTORS
from .inputs import PresenceInput
from .learnt import LEVELS, NOTHING, Learnt
from .roles import role_node
from .sample import FrameSample, Sample
from .text import twins_warning
from .variables import Factor, Numeric, Variable


def _deferred(module: str, function: str) -> Callable[[Compiler, Call], Any]:
    """A function of formulas that is loaded when one calls it, so that `lm` itself is light."""
    return lambda *call: getattr(import_module(f"linmod.design.{module}"), function)(*call)


_WHOLE_VARIABLES: dict[str, Callable[[Compiler, Call], Variable]] = {
    **{name: _deferred("bases", name) for name in ("poly", "cbind", "bs", "ns")},
    **dict.fromkeys(SHIFTS, _deferred("lags", "several")),
    "polym": _deferred("bases", "poly"),
    "i": _deferred("indicators", "indicators"),
}


class _FormulaCompiler(Compiler):
    library = LIBRARY | dict.fromkeys(SHIFTS, _deferred("lags", "one")) | {"cut": interval_number}
    vectors = VECTORS
    variable_functions = (*_WHOLE_VARIABLES, *FACTOR_FUNCTIONS)

    def variable(self, expr: Expr, baseline: str | None) -> Variable:
        if isinstance(expr, Name) and self.kind_of(expr) == "number":
            return Numeric(str(expr), self.column(expr.name, "number"))
        if request := request_of(self, expr):
            return build_factor(self, expr, request, baseline)
        if isinstance(expr, Call):
            if build := _WHOLE_VARIABLES.get(self.function_name(expr)):
                return build(self, expr)
            if expr.function in self.functions:
                return self.several_columns(expr, self.user_call(expr))
        return Numeric(str(expr), self.number(expr))

    def response(self, expr: Expr) -> int:
        kind = self.kind_of(expr)
        if kind == "number" and isinstance(expr, Name):
            return self.column(expr.name, kind)
        if kind in ("text", "category") and isinstance(expr, Name):
            raise DataError(f"The response {self.not_numbers(expr, kind)}")
        return self.number(expr)


def build_design(
    terms: Terms,
    recipe: Recipe,
    sample: Sample | None,
    known: Learnt = NOTHING,
    responses: Sequence[Expr] = (),
) -> Design:
    """Compiles the terms. The sample is asked only for what is not known.

    `responses` take the place of the formula's own.
    """
    responses = responses or ([] if terms.response is None else [terms.response])
    if not responses:
        raise FormulaError(f"The formula needs a response before the ~, as in 'y {terms.formula}'.")
    compiler = _FormulaCompiler(terms.text, sample, known, recipe.functions)
    program = compiler.program
    if recipe.unit or recipe.time is not None:
        compiler.unit, compiler.time = recipe.unit, recipe.time
        _check_panel(compiler)
    if recipe.subset is not None:
        program.subset = role_node(compiler, recipe.subset, "subset", ("logical",))
    for expr in terms.removed:
        if sample and isinstance(expr, Name) and expr.name not in sample.names:
            raise compiler.unknown_column(expr)
    baselines = baselines_of(compiler, terms, recipe.baseline)
    variables = [compiler.variable(expr, baselines.get(expr)) for expr in terms.variables]
    effects = []
    if terms.effects:
        from .dialects import refuse_list_of_instruments
        from .effects import build_effect

        refuse_list_of_instruments(compiler, terms)
        effects = [build_effect(compiler, effect) for effect in terms.effects]
    offset = weight = None
    if terms.offsets:
        offset = reduce(partial(program.apply, "+"), map(compiler.number, terms.offsets))
    nodes = [(expr, compiler.response(expr)) for expr in responses]
    if recipe.weights is not None:
        weight = role_node(compiler, recipe.weights, "weights", ("number", "logical"))
    for name in recipe.cluster:
        if compiler.kind_of(Name(name)) is None and sample is not None:
            raise DataError(f"For cluster=: {no_such_column(name, sample.names)}")
        program.required += (program.read(PresenceInput(name)),)
    learnt, warnings = Learnt(compiler.facts), compiler.warnings
    for factor in variables:
        warnings += twins_warning(factor.label, factor.levels) if isinstance(factor, Factor) else ()
    return Design(
        terms, recipe, learnt, program, variables, nodes, offset, weight, warnings, effects
    )


def with_levels_seen(design: Design, seen: Sequence[Sequence[bool]]) -> Design:
    """The design without the levels that are in no complete row."""
    pairs = zip(design.factors, seen, strict=True)
    levels = {factor.label: tuple(compress(factor.levels, own)) for factor, own in pairs}
    known = design.learnt.replacing(LEVELS, levels)
    return build_design(
        design.terms, design.recipe, None, known, [expr for expr, _ in design.responses]
    )


def _check_panel(compiler: Compiler) -> None:
    from .panel import panel_of

    sample, unit, time = compiler.sample, compiler.unit, compiler.time
    for option, name in [*(("unit", name) for name in unit), ("time", time)]:
        if sample is not None and name is not None and sample.kind(name) is None:
            raise DataError(f"For {option}=: {no_such_column(name, sample.names)}")
    if isinstance(sample, FrameSample) and unit and time is not None:
        panel_of(sample.frame, unit, time).refuse_repeats()
