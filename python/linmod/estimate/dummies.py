"""An absorbed fit again, with some of its effects as dummies.

Leaving clusters out, or flipping their signs, changes an effect that crosses them. One that is
nested in them stays as it was, and can stay absorbed.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from linmod.data import SUBSET
from linmod.errors import DataError, listed
from linmod.formula import Call, Effect, Expr

from .fitting import fit_as
from .nesting import Category
from .record import Estimate, in_fit

# Each dummy beside an absorbed effect is a dense column, and each cluster has all their products.
MAX_DUMMIES = 500


def with_dummies(fit: Estimate, nested: Sequence[Category], purpose: str) -> Estimate:
    """The same model on the same rows, with leading dummies for the effects other than these."""
    design, terms = fit.design, fit.design.terms
    names = {levels.label for levels in nested if levels.is_absorbed}
    crossing = [effect for effect in terms.effects if effect.name not in names]
    if fit.effects is None or not crossing:
        return fit
    counts = dict(zip(terms.effects, fit.effects.levels(), strict=True))
    if (count := sum(counts[x] * (x.has_level + len(x.slopes)) for x in crossing)) > MAX_DUMMIES:
        raise DataError(
            f"{purpose} must estimate {listed(crossing)} again for each change to the clusters, "
            f"which they cross. That takes {count:,} dummies, and the limit is {MAX_DUMMIES}. "
            "Cluster by a variable that they are nested in, or use plain clustered errors."
        )
    leading = [term for effect in crossing for term in _terms_of(effect, counts[effect]) if term]
    variables = list(
        dict.fromkeys([*terms.variables, *(expr for term in leading for expr in term)])
    )
    indices = tuple(tuple(sorted(map(variables.index, term))) for term in leading)
    absorbed = tuple(effect for effect in terms.effects if effect not in crossing)
    expanded = replace(
        terms,
        variables=tuple(variables),
        terms=indices + terms.terms,
        intercept=not absorbed,
        effects=absorbed,
    )
    source = fit.reopened(purpose, partial(in_fit, fit.without_rows()))
    return fit_as(type(fit), source, expanded, design.recipe._replace(subset=SUBSET), design.learnt)


def _terms_of(effect: Effect, levels: int) -> list[tuple[Expr, ...]]:
    """The terms that span an effect's columns, given a constant."""
    function = "factor" if len(effect.factors) == 1 else "interaction"
    factor = (Call(function, effect.factors),) if levels > 1 else ()
    slopes = [(*factor, Call("as.numeric", (slope,))) for slope in effect.slopes]
    return [factor] * effect.has_level + slopes
