"""Which estimator a formula asks for."""

from dataclasses import replace
from functools import partial

from linmod.design import NOTHING, Learnt, Recipe
from linmod.formula import Terms
from linmod.sources import RowSource

from .dot import without_lone_levels
from .fitting import fit_as
from .instruments import Instrumented
from .record import Estimate, History, LeastSquares

# By the name that a saved model gives.
ESTIMATORS: dict[str, type[Estimate]] = {kind.method: kind for kind in (LeastSquares, Instrumented)}


def fit_terms(source: RowSource, terms: Terms, recipe: Recipe, known: Learnt = NOTHING) -> Estimate:
    """Fits exactly these terms, by the estimator that they ask for."""
    return fit_as(Instrumented if terms.instruments else LeastSquares, source, terms, recipe, known)


def estimate(source: RowSource, terms: Terms, recipe: Recipe) -> Estimate:
    """Fits a user's terms, less any column of one level that a dot brought in."""
    fit, remarks = without_lone_levels(source, terms, partial(fit_terms, source, recipe=recipe))
    return replace(fit, history=History(remarks)) if remarks else fit
