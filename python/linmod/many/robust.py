"""The figures of many fits under a robust covariance."""

import numpy as np

from linmod.data import Frame
from linmod.errors import ChangedDataError, DataError, LinmodError
from linmod.estimate.covariance import Rule
from linmod.estimate.robust import with_covariance
from linmod.report.table import Table

from .fitter import Fitter
from .results import Results

_IN_CORE = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster")


def results_under(rule: Rule, fitter: Fitter, frame: Frame) -> Results:
    """`frame` holds the fitter's rows, with any clusters that the rule names."""
    if frame is not fitter.frame:
        _check_clusters(rule, fitter, frame)
    is_panel = rule.kind == "HAC" and (fitter.recipe.time or fitter.recipe.unit)
    is_plain = rule.kind in _IN_CORE and len(rule.clusters) <= 1 and not is_panel
    has_parts = fitter.terms.effects or fitter.terms.instruments
    if rule.kind == "classical" or (is_plain and not has_parts):
        return fitter.results(rule, frame)
    return _one_by_one(rule, fitter, frame)


def _check_clusters(rule: Rule, fitter: Fitter, frame: Frame) -> None:
    if frame.count_rows() != fitter.frame.count_rows():
        raise ChangedDataError
    for name in rule.clusters:
        if (is_missing := frame.column(name).labels().code_array() < 0).any():
            fitted = fitter.fitted_and_residuals(frame)[0]
            is_unused = (
                np.isnan(fitted).all(axis=1) if isinstance(fitted, Table) else np.isnan(fitted)
            )
            if (is_lost := is_missing & ~is_unused).any():
                raise DataError(
                    f"The cluster is missing at {frame.describe_row(int(is_lost.argmax()))}, which "
                    "a fit uses. Fill it in, or fit without that row."
                )


def _one_by_one(rule: Rule, fitter: Fitter, frame: Frame) -> Results:
    """From each fit's own `lm`, for the coefficients that mean the same there."""
    results, failures = fitter.results(Rule(), frame), []
    numbers = np.flatnonzero(~results.has_failed).tolist()
    for number in numbers:
        common = results.coefficients(np.array([number]))
        errors, df = np.full(len(common.coef), np.nan), np.nan
        try:
            own = with_covariance(fitter.alone(number, frame), rule)
        except ChangedDataError:
            raise
        except LinmodError as error:
            failures.append(str(error))
        else:
            figures = dict(zip(own.design.names, zip(own.coef, own.se, strict=True), strict=True))
            for at, name in enumerate(results.names[common.names]):
                coef, se = figures.get(name, (np.nan, np.nan))
                if np.isclose(coef, common.coef[at], 1e-7, 1e-7 * np.nan_to_num(common.se[at])):
                    errors[at] = se
            df = own.df_tests
        results.set_errors(number, errors, df)
    if failures and len(failures) == len(numbers):
        raise DataError(f"No fit has this covariance. {failures[0]}")
    return results
