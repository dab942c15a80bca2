"""The results of OLS and WLS: statsmodels' own classes, with figures from linmod's fit."""

import math
from copy import deepcopy
from html import escape
from typing import TypeAlias

import numpy as np
import pandas as pd
from statsmodels.iolib import summary
from statsmodels.regression import linear_model

from linmod.caching import cached_property
from linmod.data import Floats
from linmod.errors import DataError, LinmodError
from linmod.estimate.tails import f_tail

from .covariance import CovarianceOptions, settled
from .data import WithRows
from .inference import Inference, covariance_matrix
from .influence import OLSInfluence
from .problem import ignore

Wrapper: TypeAlias = linear_model.RegressionResultsWrapper


def _over(top: float, bottom: float) -> np.float64:
    return np.float64(top / bottom if bottom > 0 else math.nan)


class WLSResults(WithRows, Inference):
    """What `fit()` wraps. Each figure is worked out on first use."""

    row_attributes = ("fittedvalues", "resid", "wresid")

    def __init__(
        self, model: linear_model.WLS, cov_type: str, options: CovarianceOptions, use_t: bool | None
    ) -> None:
        self.problem = problem = model.data.problem
        own = options.pop("use_t", None)
        use_t = own if use_t is None else use_t
        params = problem.least_norm(problem.fit.solution.coefficients())
        super().__init__(model, params, use_t=use_t)
        del self.normalized_cov_params, self.scale  # placeholders, which hide the lazy ones
        if cov_type == "nonrobust":
            ignore('cov_type="nonrobust"', options)
        else:
            self._set_covariance(cov_type, settled(problem, cov_type, options), bool(use_t))

    def _set_covariance(self, cov_type: str, options: CovarianceOptions, use_t: bool) -> None:
        self.cov_type, self.use_t = cov_type, use_t
        self.cov_kwds = {"use_t": use_t, "adjust_df": False} | options
        if (fit := self._robust) is None:
            super().get_robustcov_results(cov_type, use_t, use_self=True, **options)
            return
        matrix = covariance_matrix(self.problem, fit, np.eye(len(self.params)))
        self.cov_params_default = self._own_matrix = matrix
        if self.cov_kwds["adjust_df"]:
            counts = tuple(count for _, count in fit.covariance.clusters)
            self.n_groups = counts[0] if len(counts) == 1 else counts
            self.df_resid_inference = min(counts) - 1

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **options: object
    ) -> Wrapper:
        """The same fit under another covariance. Unlike in statsmodels, it keeps its labels."""
        use_t = self.use_t if use_t is None else use_t
        if options.pop("use_self", False):
            tests = "bse", "tvalues", "pvalues", "_overall", "df_resid_inference"
            for name in ("_robust", "_summary_cache", *tests):
                self.__dict__.pop(name, None)
            self._set_covariance(cov_type, settled(self.problem, cov_type, options), use_t)
            return self
        results = type(self)(self.model, cov_type, options, use_t)
        if hasattr(results, "n_groups"):
            self.n_groups = results.n_groups
        return _RobustWrapper(results) if self.problem.is_labelled else results

    def _under(self, cov_type: str) -> "WLSResults":
        return type(self)(self.model, cov_type, {}, None)

    cov_HC0 = cached_property(lambda self: self._under("HC0").cov_params_default)
    cov_HC1 = cached_property(lambda self: self._under("HC1").cov_params_default)
    cov_HC2 = cached_property(lambda self: self._under("HC2").cov_params_default)
    cov_HC3 = cached_property(lambda self: self._under("HC3").cov_params_default)
    normalized_cov_params = cached_property(lambda self: self.model.normalized_cov_params)
    df_resid_inference = cached_property(lambda self: self.df_resid)

    nobs = property(lambda self: self.model.nobs)
    ssr = property(lambda self: np.float64(self.problem.fit.statistics.ss_resid))
    scale = cached_property(lambda self: _over(self.ssr, self.df_resid))
    rsquared = property(lambda self: _over(self.ess, self.ess + self.ssr))
    rsquared_adj = property(lambda self: 1 - _over(self.mse_resid, self.mse_total))
    fvalue = property(lambda self: self._overall[0])
    f_pvalue = property(lambda self: self._overall[1])

    fittedvalues = cached_property(lambda self: self.problem.per_row("fitted")[0])
    resid = cached_property(lambda self: self.problem.per_row("residual")[0])
    wresid = cached_property(lambda self: self.model.whiten(self.resid))

    @property
    def centered_tss(self) -> float:
        return np.float64(self.problem.fit.solution.moments.response().norm) ** 2

    @property
    def uncentered_tss(self) -> float:
        moments = self.problem.fit.solution.moments
        return self.centered_tss + moments.total_weight * moments.response().mean ** 2

    @property
    def ess(self) -> float:
        """The explained sum of squares: about the mean if there is a constant, else about zero."""
        if bool(self.k_constant) == (self.problem.constant is not None):
            return np.float64(self.problem.fit.statistics.ss_model)
        return (self.centered_tss if self.k_constant else self.uncentered_tss) - float(self.ssr)

    @property
    def llf(self) -> float:
        """The log-likelihood, to which a row of zero weight adds the log of zero."""
        fit = self.problem.fit
        return np.float64(fit.statistics.loglik if fit.n == self.nobs else -math.inf)

    @cached_property
    def _overall(self) -> tuple[float, float]:
        """The F test of all but the constant."""
        if self.cov_type == "nonrobust":
            f = _over(self.mse_model, self.mse_resid)
            return f, np.float64(f_tail(f, self.df_model, self.df_resid))
        slopes, constant = np.eye(len(self.params)), self.model.data.const_idx
        if self.k_constant:
            if constant is None or len(slopes) == 1:  # an implied constant has no row to leave out
                return math.nan, math.nan
            slopes = np.delete(slopes, constant, axis=0)
        test = self.f_test(slopes)
        return float(test.fvalue), float(test.pvalue)

    @cached_property
    def eigenvals(self) -> Floats:
        """Those of X'WX, largest first. Each aliased column adds a zero."""
        rank = self.problem.fit.rank
        roots = np.linalg.svd(self.problem.root, compute_uv=False)[:rank]
        return np.append(roots[::-1] ** -2.0, np.zeros(len(self.params) - rank))

    def get_influence(self) -> OLSInfluence:
        return OLSInfluence(self)

    def compare_f_test(self, restricted: Wrapper) -> tuple[float, float, float]:
        return tuple(super().compare_f_test(self._smaller(restricted)))

    def compare_lr_test(self, restricted: Wrapper, large_sample: bool = False) -> object:
        return super().compare_lr_test(self._smaller(restricted), large_sample)

    def _smaller(self, restricted: Wrapper) -> Wrapper:
        if self.nobs != restricted.nobs:
            raise DataError("The models have different rows. Fit both to the complete ones.")
        if self.df_resid > restricted.df_resid:
            raise LinmodError("The restricted model is the larger. Swap the two.")
        return restricted

    def summary(self, *args: object, **options: object) -> summary.Summary:
        # statsmodels would build the model matrix for its shape alone.
        known = self.__dict__.setdefault("_summary_cache", {})
        known["rank_deficient"] = self.nobs < len(self.params)
        return _Summary(super().summary(*args, **options))

    def remove_data(self) -> None:
        """Lets go of the rows. What needs none still works, as does predicting new ones."""
        if self._own_matrix is not None and self._robust is not None:
            self._robust = self._robust.without_rows()
        if self.problem.has_rows:
            self.model.data.const_idx  # noqa: B018, since it may need the rows
            self.problem.remove_rows()
        self.cov_kwds = {k: v for k, v in self.cov_kwds.items() if k not in ("groups", "time")}
        self._cache.clear()
        for holder in (self, self.model, self.model.data):
            holder.remove_rows()

    def __getstate__(self) -> dict[str, object]:
        state = super().__getstate__()
        if self.problem.has_rows:
            state.pop("_robust", None)
        return state


class OLSResults(WLSResults, linear_model.OLSResults):  # type: ignore[misc]
    """The same, with the methods that statsmodels has for OLS alone."""


class _ByLabelOrPlace(pd.Series):  # type: ignore[misc]
    def __getitem__(self, key: object) -> object:
        is_place = isinstance(key, int | np.integer) and key not in self.index
        return self.iloc[key] if is_place else super().__getitem__(key)


class _RobustWrapper(linear_model.RegressionResultsWrapper):  # type: ignore[misc]
    """statsmodels' `get_robustcov_results` gives bare arrays, so scripts index them by place."""

    def __getattribute__(self, name: str) -> object:
        value = super().__getattribute__(name)
        return _ByLabelOrPlace(value) if type(value) is pd.Series else value


class _Summary(summary.Summary):  # type: ignore[misc]
    """One whose HTML shows names such as `I(x<1)` as text."""

    def __init__(self, plain: summary.Summary) -> None:
        self.tables, self.extra_txt = plain.tables, plain.extra_txt

    def as_html(self) -> str:
        escaped = deepcopy(self)
        for table in escaped.tables:
            table.title = table.title and escape(table.title, quote=False)
            for cell in (cell for row in table for cell in row if isinstance(cell.data, str)):
                cell.data = escape(cell.data, quote=False)
        return str(summary.Summary.as_html(escaped))


def RegressionResults(
    model: linear_model.WLS, cov_type: str, options: CovarianceOptions, use_t: bool
) -> Wrapper:
    """What the pickles of version 0.1.0 call. It paired `groups` with the rows by position."""
    groups = {"groups": np.asarray(options["groups"])} if "groups" in options else {}
    return model.fit("pinv", cov_type, options | groups, use_t)
