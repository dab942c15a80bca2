"""A fit as the user asked for it: an estimator, and then a covariance."""

from linmod.design import Recipe
from linmod.errors import DataError
from linmod.formula import Terms
from linmod.sources import RowSource

from .covariance import Rule
from .estimators import estimate
from .notes import warn_of
from .record import Estimate


def estimate_under(rule: Rule, source: RowSource, terms: Terms, recipe: Recipe) -> Estimate:
    if rule.kind == "classical":
        return warn_of(estimate(source, terms, recipe))
    if not source.can_reread:
        raise DataError(
            "A robust covariance needs a second pass, but these data can be read only once. "
            "Pass a list of batches, or a source that can be read again."
        )
    from .robust import with_covariance

    return warn_of(with_covariance(estimate(source, terms, recipe), rule))
