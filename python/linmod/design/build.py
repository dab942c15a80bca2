"""From terms and a sample of data to a design."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import compress

from linmod.errors import DataError, FormulaError, listed, suggest
from linmod.formula import Call, Expr, Name, Terms

from .bases import bs, ns, poly, several_columns
from .compiler import Compiler
from .cut import interval_number
from .design import Design, Recipe
from .factors import FACTOR_FUNCTIONS, baseline_keys, build_factor, request_of
from .functions import LIBRARY, VECTORS
from .inputs import KIND_WORDS
from .learnt import LEVELS, NOTHING, Learnt
from .sample import Sample
from .variables import Factor, Numeric, Variable

_BASES = {"poly": poly, "bs": bs, "ns": ns}


class _FormulaCompiler(Compiler):
    library = LIBRARY | {"cut": interval_number}
    vectors = VECTORS
    variable_functions = (*_BASES, *FACTOR_FUNCTIONS)

    def variable(self, expr: Expr, baseline: Mapping[str, object]) -> Variable:
        if isinstance(expr, Name) and self.kind_of(expr) == "number":
            return Numeric(str(expr), self.column(expr.name, "number"))
        if request := request_of(self, expr):
            return build_factor(self, expr, request, baseline)
        if isinstance(expr, Call):
            if basis := _BASES.get(self.function_name(expr)):
                return basis(self, expr)
            if expr.function in self.functions:
                return several_columns(self, expr, self.user_call(expr))
        return Numeric(str(expr), self.number(expr))

    def response(self, expr: Expr) -> int:
        kind = self.kind_of(expr)
        if kind == "number" and isinstance(expr, Name):
            return self.column(expr.name, kind)
        if kind in ("text", "category") and isinstance(expr, Name):
            raise DataError(f"The response {self.not_numbers(expr, kind)}")
        return self.number(expr)

    def role(self, name: str, what: str, kinds: tuple[str, ...]) -> int:
        kind = self.kind_of(Name(name))
        if kind is None:
            hint = suggest(name, self.sample.names if self.sample else ())
            hint += f" To compute the {what}, pass a vector with a value for each row."
            raise DataError(f"The data have no column {name!r} for the {what}.{hint}")
        if kind not in kinds:
            raise DataError(f"The {what} must be {KIND_WORDS[kinds[0]]}, not {KIND_WORDS[kind]}.")
        return self.column(name, kind)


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
    if recipe.subset is not None:
        program.subset = compiler.role(recipe.subset, "subset", ("logical",))
    for expr in terms.removed:
        if sample and isinstance(expr, Name) and expr.name not in sample.names:
            raise compiler.unknown_column(expr)
    variables = [compiler.variable(expr, recipe.baseline) for expr in terms.variables]
    if recipe.baseline:
        _check_baseline(terms, variables, recipe.baseline)
    offset = weight = None
    if terms.offsets:
        offset = reduce(partial(program.apply, "+"), map(compiler.number, terms.offsets))
    nodes = [(expr, compiler.response(expr)) for expr in responses]
    if recipe.weights is not None:
        weight = compiler.role(recipe.weights, "weights", ("number", "logical"))
    learnt, warnings = Learnt(compiler.facts), compiler.warnings
    return Design(terms, recipe, learnt, program, variables, nodes, offset, weight, warnings)


def with_levels_seen(design: Design, seen: Sequence[Sequence[bool]]) -> Design:
    """The design without the levels that are in no complete row."""
    pairs = zip(design.factors, seen, strict=True)
    levels = {factor.label: tuple(compress(factor.levels, own)) for factor, own in pairs}
    known = design.learnt.replacing(LEVELS, levels)
    return build_design(
        design.terms, design.recipe, None, known, [expr for expr, _ in design.responses]
    )


def _check_baseline(
    terms: Terms, variables: list[Variable], baseline: Mapping[str, object]
) -> None:
    pairs = zip(terms.variables, variables, strict=True)
    known = [key for expr, v in pairs if isinstance(v, Factor) for key in baseline_keys(expr)]
    for key in baseline:
        if key not in known:
            factors = (
                f"Its factors are {listed(dict.fromkeys(known))}." if known else "It has none."
            )
            raise DataError(
                f"baseline= names {key!r}, which is not a factor of the model."
                f"{suggest(key, known)} {factors}"
            )
