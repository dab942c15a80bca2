"""Which estimator a formula asks for."""

from linmod.design import NOTHING, Learnt, Recipe
from linmod.formula import Terms
from linmod.sources import RowSource

from .fitting import least_squares
from .notes import warn_of
from .record import Estimate, LeastSquares

# By the name that a saved model gives.
ESTIMATORS: dict[str, type[Estimate]] = {kind.method: kind for kind in (LeastSquares,)}


def estimate(source: RowSource, terms: Terms, recipe: Recipe) -> Estimate:
    """Fits the terms, and warns of what the user should not overlook."""
    return warn_of(fit_terms(source, terms, recipe))


def fit_terms(source: RowSource, terms: Terms, recipe: Recipe, known: Learnt = NOTHING) -> Estimate:
    """The same with no warnings, for a fit that is only a step towards another result."""
    return least_squares(source, terms, recipe, known)
