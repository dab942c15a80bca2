"""A fit made again, with other terms or on other data."""

from collections.abc import Sequence
from functools import partial

from linmod.data import SUBSET, Data
from linmod.data.frames import is_attached
from linmod.design import Design
from linmod.errors import DataError, LinmodError, suggest
from linmod.estimate.estimators import estimate_under
from linmod.estimate.fitting import least_squares
from linmod.estimate.options import Options, expand, make_recipe, open_rows
from linmod.estimate.record import Estimate, LeastSquares, in_fit
from linmod.estimate.rules import changed
from linmod.formula import Terms, parse_formula, update_formula


def update(fit: Estimate, formula: str, data: Data, options: Options) -> Estimate:
    if not isinstance(formula, str):
        raise LinmodError(
            'update() takes a formula such as ". ~ . + z" first. For new rows, pass data=.'
        )
    if unknown := [name for name in options if name not in Options.__annotations__]:
        hint = suggest(unknown[0], Options.__annotations__)
        raise LinmodError(f"update() takes the options of lm(), which has no {unknown[0]}=.{hint}")
    source = fit.reopened("update() with no data") if data is None else open_rows(data)
    given, rule = make_recipe(source, **options), fit.covariance.rule
    if "vcov" in options or "cluster" in options:
        kind = "classical" if options.get("vcov", "") is None and not given.cluster else given.vcov
        rule = changed(rule, kind, given.cluster if "cluster" in options else None)
    elif rule.kind == "cluster" and not rule.clusters:
        raise LinmodError("This saved model does not name its clusters. Pass cluster= to update().")
    recipe = fit.design.recipe._replace(**{name: getattr(given, name) for name in options})
    if rule.clusters:
        recipe = recipe._replace(cluster=rule.clusters)
    kept = {"weights": [recipe.weights], "subset": [recipe.subset], "cluster": recipe.cluster}
    for option, names in kept.items():
        if data is not None and option not in options and any(map(is_attached, names)):
            origin = ", whether yours or set by a refit such as step()" * (option == "subset")
            raise DataError(
                f"This fit's {option}= has a value for each of its own rows{origin}. That cannot "
                f"go with new data. Pass {option}= again, or {option}=None."
            )
    terms = expand(update_formula(fit.design.terms, formula), source, recipe, with_parts=True)
    if "baseline" not in options:
        recipe = recipe._replace(baseline=fit.design.recipe_for(terms).baseline)
    return estimate_under(rule, source, terms, recipe)


def refuse_robust(fit: Estimate, what: str) -> None:
    if not fit.covariance.is_classical:
        raise LinmodError(
            f"{what} refits, which would lose the {fit.covariance.name} covariance. "
            'Call it on with_vcov("classical"), and with_vcov() on the result.'
        )


def refit(fit: LeastSquares, design: Design, chosen: Sequence[int]) -> LeastSquares:
    """Some of a design's terms, on the fit's rows. The result needs no other column to predict."""
    if design.recipe.matrix is not None:
        chosen = sorted(chosen)  # the coefficients stay in the order of the matrix's columns
    terms = parse_formula(design.terms.write(design.terms.terms[term] for term in chosen)).expand()
    recipe, keep = design.recipe_for(terms), None
    if _frees_rows(fit, terms):
        recipe, keep = recipe._replace(subset=SUBSET), partial(in_fit, fit.without_rows())
    source = fit.reopened(f"The choice is {terms.formula!r}, but fitting it", keep)
    return least_squares(source, terms, recipe, design.learnt)


def _frees_rows(fit: Estimate, terms: Terms) -> bool:
    """Whether a variable that these terms lack has missing values, whose rows must stay out."""
    design = fit.design
    pairs = zip(design.terms.variables, design.variables, strict=True)
    lacking = [variable for expr, variable in pairs if expr not in terms.variables]
    nodes = design.program.upstream(node for variable in lacking for node in variable.nodes)
    inputs = zip(design.program.inputs, fit.solution.moments.inputs(), strict=True)
    return any(summary.missing and node in nodes for node, summary in inputs)
