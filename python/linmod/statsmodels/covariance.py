"""Each `cov_type`, with statsmodels' options and small-sample factors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from linmod.data import Floats, Labels, as_column
from linmod.errors import DataError, LinmodError, choose
from linmod.estimate.covariance import Covariance
from linmod.estimate.robust import covariance, default_lags

from .problem import Problem
from .unsupported import refuse

_KINDS = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster")


class Sandwich(NamedTuple):
    """The covariance σ² K' B K, where K is the problem's root and σ is the fit's."""

    meat: Floats | None  # B; None for the identity
    df: float  # of t and F tests
    description: str
    robust: Covariance | None = None  # the one that the meat is from, if that can be undefined

    def is_undefined(self, whitened: Floats) -> Any:
        """Which combinations depend on a row of leverage 1, where HC2 and HC3 are 0 / 0."""
        if self.robust is None:
            return np.zeros(whitened.shape[1], dtype=bool)
        return self.robust.is_undefined(whitened)


def sandwich(problem: Problem, cov_type: str, options: Mapping[str, Any]) -> Sandwich:
    kind = cov_type.upper() if str(cov_type).lower().startswith("h") else cov_type
    choose("cov_type", kind if kind in _KINDS else cov_type, _KINDS)
    if kind == "HAC":
        return _newey_west(problem, **options)
    if kind == "cluster":
        return _clustered(problem, **options)
    if options:
        refuse(f"cov_type={cov_type!r}", **options)
    fit = problem.fit
    df = float(problem.nobs - fit.rank)
    if kind == "nonrobust":
        # Rows of zero weight add to statsmodels' degrees of freedom, and so shrink its scale.
        meat = None if df == fit.df_resid else np.eye(len(problem.root)) * fit.df_resid / df
        assumption = "assume that the covariance matrix of the errors is correctly specified."
        return Sandwich(meat, df, f"Standard Errors {assumption}")
    robust = _robust(problem, "HC0" if kind == "HC1" else kind)
    assert robust.meat is not None
    meat = robust.meat * (problem.nobs / df) if kind == "HC1" and df else robust.meat
    return Sandwich(meat, df, f"Standard Errors are heteroscedasticity robust ({kind})", robust)


def _robust(problem: Problem, kind: str, lags: int | None = None) -> Covariance:
    return covariance(problem.fit, kind, lags, None)


def _newey_west(
    problem: Problem, use_correction: bool = False, kernel: Any = "bartlett", **options: Any
) -> Sandwich:
    if "maxlags" not in options:
        raise LinmodError('cov_type="HAC" needs maxlags, as in cov_kwds={"maxlags": 4}.')
    lags = options.pop("maxlags")
    refuse('cov_type="HAC"', **options)
    choose("kernel", kernel, ("bartlett",))
    lags = default_lags(problem.fit) if lags is None else lags
    if not (isinstance(lags, int | np.integer) and 0 <= lags < problem.fit.n):
        raise LinmodError(f"maxlags must be a whole number below the row count, not {lags!r}.")
    meat, rows = _robust(problem, "HAC", int(lags)).meat, problem.nobs
    assert meat is not None
    return Sandwich(
        meat * (rows / max(rows - len(meat), 1)) if use_correction else meat,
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
    meats, counts = zip(*(_cluster_meat(problem, c, use_correction) for c in codes), strict=True)
    meat = meats[0]
    if len(codes) == 2:  # each way, less the cells that both have counted
        cells = Labels.encode(codes[0].astype(np.int64) << 32 | codes[1]).code_array()
        meat = meat + meats[1] - _cluster_meat(problem, cells, use_correction)[0]
    df = problem.nobs - problem.fit.rank if df_correction is False else min(counts) - 1
    return Sandwich(meat, float(df), "Standard Errors are robust to cluster correlation (CRV1)")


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


def _cluster_meat(problem: Problem, codes: Any, use_correction: bool) -> tuple[Floats, int]:
    core, sizes, rows = problem.fit.solution, np.bincount(codes), problem.nobs
    if (count := int(np.count_nonzero(sizes))) < 2:
        raise DataError("The rows are all in one group, but clustered errors need two.")
    of_inputs = np.zeros(rows + core.moments.dropped, np.int32)
    of_inputs[problem.complete] = codes
    scores = core.cluster_scores(problem.inputs, "fitted", of_inputs, len(sizes))
    factor = count / (count - 1) * (rows - 1) / max(rows - scores.shape[1], 1)
    return scores.T @ scores * (factor if use_correction else 1), count
