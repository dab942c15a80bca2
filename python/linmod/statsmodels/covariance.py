"""Each `cov_type`, with statsmodels' options and small-sample factors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linmod.data import as_column
from linmod.data.frames import cluster_name
from linmod.errors import DataError, LinmodError, choose
from linmod.estimate.covariance import Covariance, Rule, SmallSample
from linmod.estimate.record import Estimate
from linmod.estimate.robust import with_covariance
from linmod.estimate.serial import default_lags
from linmod.sources import InMemory

from .problem import Problem
from .unsupported import refuse

_KINDS = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster")


class Sandwich(NamedTuple):
    fit: Estimate  # under that covariance
    df: float  # of t and F tests
    description: str


def sandwich(problem: Problem, cov_type: str, options: Mapping[str, Any]) -> Sandwich:
    kind = cov_type.upper() if str(cov_type).lower().startswith("h") else cov_type
    choose("cov_type", kind if kind in _KINDS else cov_type, _KINDS)
    if kind == "HAC":
        return _newey_west(problem, **options)
    if kind == "cluster":
        return _clustered(problem, **options)
    if options:
        refuse(f"cov_type={cov_type!r}", **options)
    fit: Estimate = problem.fit
    df = float(problem.nobs - fit.rank)
    if kind == "nonrobust":
        # Rows of zero weight add to statsmodels' degrees of freedom, and so shrink its scale.
        if df != fit.df_resid:
            fit = replace(
                fit, covariance=Covariance(meat=np.eye(len(fit.aliased)) * fit.df_resid / df)
            )
        assumption = "assume that the covariance matrix of the errors is correctly specified."
        return Sandwich(fit, df, f"Standard Errors {assumption}")
    factor = problem.nobs / df if kind == "HC1" and df else 1
    fit = _robust(fit, Rule("HC0" if kind == "HC1" else kind), factor)
    return Sandwich(fit, df, f"Standard Errors are heteroscedasticity robust ({kind})")


def _robust(fit: Estimate, rule: Rule, factor: float) -> Estimate:
    """statsmodels' factors count the rows of zero weight, so they are applied here."""
    fit = with_covariance(fit, rule)
    return replace(fit, covariance=fit.covariance.times(factor))


def _newey_west(
    problem: Problem, use_correction: bool = False, kernel: Any = "bartlett", **options: Any
) -> Sandwich:
    if "maxlags" not in options:
        raise LinmodError('cov_type="HAC" needs maxlags, as in cov_kwds={"maxlags": 4}.')
    lags = options.pop("maxlags")
    refuse('cov_type="HAC"', **options)
    choose("kernel", kernel, ("bartlett",))
    lags = default_lags(problem.fit.n) if lags is None else lags
    if not (isinstance(lags, int | np.integer) and 0 <= lags < problem.fit.n):
        raise LinmodError(f"maxlags must be a whole number below the row count, not {lags!r}.")
    rows = problem.nobs
    factor = rows / max(rows - len(problem.names), 1) if use_correction else 1
    return Sandwich(
        _robust(problem.fit, Rule("HAC", lags=int(lags)), factor),
        float(rows - problem.fit.rank),
        "Standard Errors are heteroscedasticity and autocorrelation robust (HAC) using "
        f"{lags} lags and {'with' if use_correction else 'without'} small sample correction",
    )


def _clustered(
    problem: Problem,
    groups: Any = None,
    use_correction: bool = True,
    df_correction: bool | None = True,
    **options: Any,
) -> Sandwich:
    refuse('cov_type="cluster"', **options)
    if groups is None or isinstance(groups, str):
        raise LinmodError('cov_type="cluster" needs labels: cov_kwds={"groups": data["firm"]}.')
    ways = [groups] if np.ndim(groups) == 1 else list(np.asarray(groups).T)
    if len(ways) not in (1, 2):
        raise LinmodError("groups must have one column of labels, or two.")
    codes = [_codes(problem, way) for way in ways]
    counts, rows = [int(np.count_nonzero(np.bincount(way))) for way in codes], problem.nobs
    if min(counts) < 2:
        raise DataError("The rows are all in one group, but clustered errors need two.")
    source = InMemory(problem.fit.source.whole("This").copy())
    names = [cluster_name(way + 1) for way in range(len(codes))]
    for name, way in zip(names, codes, strict=True):
        of_inputs = np.zeros(source.frame.count_rows(), np.int32)
        of_inputs[problem.complete] = way
        source.attach(of_inputs, name)
    factor = (rows - 1) / max(rows - len(problem.names), 1) if use_correction else 1
    corrections = SmallSample(by_rows=False, by_clusters="none", clips=False)
    if use_correction and len(codes) == 1:
        factor *= counts[0] / (counts[0] - 1)
    elif use_correction:
        corrections = corrections._replace(by_clusters="own")
    rule = Rule("cluster", tuple(names), small_sample=corrections)
    fit = _robust(replace(problem.fit, source=source), rule, factor)
    df = rows - problem.fit.rank if df_correction is False else min(counts) - 1
    return Sandwich(fit, float(df), "Standard Errors are robust to cluster correlation (CRV1)")


def _codes(problem: Problem, groups: Any) -> Any:
    """A code for each complete row, from labels for those rows or for all."""
    codes = as_column(groups, "groups").labels().code_array()
    if len(codes) != problem.nobs:
        if len(codes) != problem.nobs + problem.fit.solution.moments.dropped:
            raise DataError(f"groups has {len(codes):,} rows, but the model has {problem.nobs:,}.")
        codes = codes[problem.complete]
    if codes.min() < 0:
        raise DataError("groups has missing values. Fill them in, or fit without those rows.")
    return codes
