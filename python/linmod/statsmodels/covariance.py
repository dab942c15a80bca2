"""The kinds of `cov_type` that linmod computes, with statsmodels' small-sample factors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from statsmodels.base.covtype import descriptions
from statsmodels.stats.sandwich_covariance import weights_bartlett

from linmod.data import Array, Codes, VectorLike, as_column
from linmod.errors import DataError, LinmodError, is_whole
from linmod.estimate.covariance import Rule, SmallSample
from linmod.estimate.record import Estimate
from linmod.estimate.robust import with_covariance
from linmod.estimate.rules import name_clusters, split_clusters
from linmod.estimate.serial import default_lags
from linmod.sources import InMemory

from .problem import Problem

CovarianceOptions: TypeAlias = dict[str, Any]

_HETEROSCEDASTIC = ("HC0", "HC1", "HC2", "HC3")


def settled(problem: Problem, cov_type: str, given: Mapping[str, object]) -> CovarianceOptions:
    """`cov_kwds` with any labels in the order of the fitted rows, as arrays."""
    options: CovarianceOptions = dict(given)
    if cov_type.upper().startswith("HAC") and "maxlags" not in options:
        raise LinmodError(f'{cov_type} needs maxlags, as in cov_kwds={{"maxlags": 4}}.')
    if cov_type.lower().startswith("cluster") and isinstance(options.get("groups", ""), str | None):
        raise LinmodError('Clustered errors need labels, as in cov_kwds={"groups": data["firm"]}.')
    for key in ("groups", "time"):
        if options.get(key) is not None:
            ways = [_of_fitted_rows(problem, way, key) for way in _ways(options[key])]
            if len(ways) > 2:
                raise LinmodError(f"{key} must have one column of labels, or two.")
            # Two columns of labels need not have a type in common, but their codes do.
            options[key] = ways[0] if len(ways) == 1 else np.column_stack(list(map(_codes, ways)))
    return options


def _ways(labels: VectorLike) -> list[VectorLike]:
    if isinstance(labels, list | tuple) and len(labels) > 2:  # a label, or a pair, for each row
        labels = pd.DataFrame(labels) if np.ndim(labels[0]) and len(labels[0]) <= 2 else labels
    return split_clusters(labels, len(labels))  # type: ignore[arg-type]


def _of_fitted_rows(problem: Problem, labels: VectorLike, name: str) -> Array:
    """From labels for the complete rows or for all, or from a Series that has those rows."""
    if isinstance(labels, pd.Series) and problem.input_index is not None:
        own, rows = labels.index, problem.row_labels()
        if not own.equals(rows) and not own.equals(problem.input_index):
            if own.is_unique and rows.isin(own).all():
                labels = labels.reindex(rows)
            elif not isinstance(own, pd.RangeIndex) and not isinstance(rows, pd.RangeIndex):
                raise DataError(
                    f"The index of {name} does not match that of the data. Align them, or call "
                    ".to_numpy() on it to pair the rows by position."
                )
    values = np.asarray(labels)
    if len(values) == problem.nobs:
        return values
    if len(values) != problem.nobs + problem.fit.solution.moments.dropped:
        raise DataError(f"{name} has {len(values):,} rows, but the model has {problem.nobs:,}.")
    return values[problem.complete]


def _codes(labels: Array) -> Codes:
    codes = as_column(labels, "groups").labels().code_array()
    if codes.min() < 0:
        raise DataError("groups has missing values. Fill them in, or fit without those rows.")
    return codes


def robust(problem: Problem, cov_type: str, options: CovarianceOptions) -> Estimate | None:
    """The fit under a covariance, or None if statsmodels is to compute that.

    statsmodels' factors count rows of zero weight and aliased columns, so they are applied here.
    Its defaults and its description are added to the options.
    """
    fit: Estimate = problem.fit
    kind, rows, factor = cov_type.upper(), problem.nobs, 1.0
    spare = max(rows - len(problem.names), 1)
    kernel = options.get("kernel", options.get("weights_func", "bartlett"))
    if kind in _HETEROSCEDASTIC:
        if extra := options.keys() - {"use_t", "adjust_df", "description"}:
            raise LinmodError(f"cov_type={cov_type!r} takes no {min(extra)}=.")
        rule, description = Rule("HC0" if kind == "HC1" else kind), descriptions[kind]
        factor = rows / max(rows - fit.rank, 1) if kind == "HC1" else 1
    elif kind == "HAC" and kernel in ("bartlett", weights_bartlett):
        lags = default_lags(fit.n) if options["maxlags"] is None else options["maxlags"]
        if not is_whole(lags, 0):
            raise LinmodError(f"maxlags must be a whole number, zero or more, not {lags!r}.")
        if lags >= fit.n:
            return None
        options["weights_func"] = weights_bartlett
        is_corrected = options.setdefault("use_correction", False)
        rule, factor = Rule("HAC", lags=int(lags)), rows / spare if is_corrected else 1
        correction = "with" if is_corrected else "without"
        description = descriptions["HAC"].format(maxlags=lags, correction=correction)
    elif kind == "CLUSTER":
        ways = [_codes(way) for way in options["groups"].reshape(rows, -1).T]
        fit = replace(fit, source=InMemory(fit.source.whole("This").copy()))
        names = name_clusters(fit.source, [_of_all_rows(problem, way) for way in ways])
        is_corrected = options.setdefault("use_correction", True)
        corrections = SmallSample(False, "own" if is_corrected else "none", clips=False)
        rule = Rule("cluster", names, small_sample=corrections)
        description = descriptions["cluster"]
        factor = (rows - 1) / spare if is_corrected else 1
        options["adjust_df"] = options.get("df_correction") is not False
    else:
        return None
    options["description"] = description
    fit = with_covariance(fit, rule)
    return replace(fit, covariance=fit.covariance.times(factor))


def _of_all_rows(problem: Problem, codes: Codes) -> Codes:
    spread = np.zeros(len(codes) + problem.fit.solution.moments.dropped, np.int32)
    spread[problem.complete] = codes
    return spread
