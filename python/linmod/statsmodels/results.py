"""The results of OLS and WLS, under statsmodels' names. Each is worked out on first use."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from linmod.data import Floats
from linmod.errors import DataError, LinmodError, warn
from linmod.estimate.arithmetic import ratio
from linmod.estimate.tails import chi_squared_tail, f_tail

from .columns import as_vector, constant_columns, new_matrix
from .covariance import sandwich
from .estimates import Estimates
from .outcomes import PredictionResults, TTest, WaldTest
from .problem import pandas
from .report import summarise
from .stats.outliers_influence import OLSInfluence
from .summary import Summary
from .unsupported import Partial, refuse, refuse_foreign

if TYPE_CHECKING:
    from .models import WLS


def _over(top: float, bottom: float) -> Any:
    return np.float64(top / bottom if bottom > 0 else math.nan)


class RegressionResults(Partial):
    """What `fit()` returns."""

    def __init__(
        self, model: "WLS", cov_type: str, options: Mapping[str, Any], use_t: bool
    ) -> None:
        self.model, self.cov_type, self.use_t = model, cov_type, use_t
        self._problem, self._fit, self._options = model._problem, model._problem.fit, options
        if cov_type != "nonrobust" or options:
            self._estimates  # noqa: B018, since any refusal is due now

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._problem, sandwich(self._problem, self.cov_type, self._options))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.cov_type, self._options, self.use_t)

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **options: Any
    ) -> "RegressionResults":
        """The same fit under another covariance. Unlike `fit`, it keeps `use_t` by default."""
        return type(self)(self.model, cov_type, options, self.use_t if use_t is None else use_t)

    @property
    def cov_kwds(self) -> dict[str, Any]:
        return {**self._options, "description": self._estimates.sandwich.description}

    # The parameters

    @cached_property
    def params(self) -> Any:
        return self._problem.by_column(self._problem.params.copy())

    @cached_property
    def bse(self) -> Any:
        return self._problem.by_column(self._estimates.errors())

    @cached_property
    def _tests(self) -> TTest:
        params, errors = self._problem.params, self._estimates.errors()
        return TTest(params, errors, 0.0, self.df_resid_inference, self.use_t)

    @cached_property
    def tvalues(self) -> Any:
        return self._problem.by_column(self._tests.tvalue.flatten())

    @cached_property
    def pvalues(self) -> Any:
        return self._problem.by_column(self._tests.pvalue.flatten())

    def conf_int(self, alpha: float = 0.05, **unsupported: Any) -> Any:
        refuse("conf_int()", **unsupported)
        return self._problem.by_column(self._tests.conf_int(alpha))

    def cov_params(self, r_matrix: Any = None, **unsupported: Any) -> Any:
        """The covariance of the parameters, or of the combinations in the rows of `r_matrix`."""
        refuse("cov_params()", **unsupported)
        covariance = self._estimates.covariance()
        if r_matrix is None:
            return self._problem.by_columns(covariance)
        matrix = np.asarray(r_matrix)
        if matrix.shape[-1:] != covariance.shape[:1]:
            raise LinmodError(f"r_matrix needs a column for each of {len(covariance)} parameters.")
        return matrix @ covariance @ matrix.T

    @cached_property
    def normalized_cov_params(self) -> Any:
        return self._problem.by_columns(self._problem.root.T @ self._problem.root)

    HC0_se = property(lambda self: self.get_robustcov_results("HC0").bse)
    HC1_se = property(lambda self: self.get_robustcov_results("HC1").bse)
    HC2_se = property(lambda self: self.get_robustcov_results("HC2").bse)
    HC3_se = property(lambda self: self.get_robustcov_results("HC3").bse)
    cov_HC0 = property(lambda self: np.asarray(self.get_robustcov_results("HC0").cov_params()))
    cov_HC1 = property(lambda self: np.asarray(self.get_robustcov_results("HC1").cov_params()))
    cov_HC2 = property(lambda self: np.asarray(self.get_robustcov_results("HC2").cov_params()))
    cov_HC3 = property(lambda self: np.asarray(self.get_robustcov_results("HC3").cov_params()))

    # The fit as a whole

    nobs = property(lambda self: self.model.nobs)
    k_constant = property(lambda self: self.model.k_constant)
    df_model = property(lambda self: self.model.df_model)
    df_resid = property(lambda self: self.model.df_resid)
    df_resid_inference = property(lambda self: self._estimates.sandwich.df)
    ssr = property(lambda self: np.float64(self._fit.statistics.ss_resid))
    mse_model = property(lambda self: _over(self.ess, self.df_model))
    mse_resid = scale = property(lambda self: _over(self.ssr, self.df_resid))
    mse_total = property(lambda self: _over(self.ess + self.ssr, self.df_model + self.df_resid))
    rsquared = property(lambda self: _over(self.ess, self.ess + self.ssr))
    rsquared_adj = property(lambda self: 1 - _over(self.mse_resid, self.mse_total))

    @property
    def centered_tss(self) -> float:
        return np.float64(self._fit.solution.moments.response().norm) ** 2

    @property
    def uncentered_tss(self) -> float:
        moments = self._fit.solution.moments
        return self.centered_tss + moments.total_weight * moments.response().mean ** 2

    @property
    def ess(self) -> float:
        """The explained sum of squares: about the mean if there is a constant, else about zero."""
        if bool(self.k_constant) == (self._problem.constant is not None):
            return np.float64(self._fit.statistics.ss_model)
        return (
            self.centered_tss if self.k_constant else self.uncentered_tss
        ) - self._fit.statistics.ss_resid

    @cached_property
    def _overall_test(self) -> tuple[float, float]:
        if self.cov_type == "nonrobust":
            f = _over(self.mse_model, self.mse_resid)
            return f, np.float64(f_tail(f, self.df_model, self.df_resid))
        slopes = np.eye(len(self._problem.names))
        if self.k_constant:
            known = self._problem.constant
            constants = constant_columns(self._problem.exog.T) if known is None else [known]
            if not constants or len(slopes) == 1:  # an implied constant has no row to leave out
                return math.nan, math.nan
            slopes = np.delete(slopes, constants[0], axis=0)
        test = self.f_test(slopes)
        return test.fvalue, test.pvalue

    fvalue = property(lambda self: self._overall_test[0])
    f_pvalue = property(lambda self: self._overall_test[1])

    @property
    def llf(self) -> float:
        """The log-likelihood, to which a row of zero weight adds the log of zero."""
        return np.float64(self._fit.statistics.loglik if self._fit.n == self.nobs else -math.inf)

    # Unlike R, statsmodels does not count the error variance as a parameter.
    aic = property(lambda self: 2 * self._fit.rank - 2 * self.llf)
    bic = property(lambda self: math.log(self.nobs) * self._fit.rank - 2 * self.llf)

    @cached_property
    def condition_number(self) -> float:
        is_singular = self._problem.null_space is not None
        return math.inf if is_singular else float(np.linalg.cond(self._problem.root))

    # The rows

    @cached_property
    def fittedvalues(self) -> Any:
        return self._problem.by_row(self._problem.per_row("fitted")[0])

    @cached_property
    def resid(self) -> Any:
        return self._problem.by_row(self._problem.per_row("residual")[0])

    @cached_property
    def wresid(self) -> Any:
        return self.resid * np.sqrt(self.model.weights)

    @cached_property
    def resid_pearson(self) -> Floats:
        return ratio(np.asarray(self.wresid), math.sqrt(self.scale))

    def get_influence(self) -> OLSInfluence:
        return OLSInfluence(self)

    def _new_rows(self, exog: Any, transform: bool) -> tuple[Floats, Any]:
        problem = self._problem
        return problem.new_rows(exog) if transform else new_matrix(exog, len(problem.names))

    def predict(self, exog: Any = None, transform: bool = True, **unsupported: Any) -> Any:
        """Predictions for new rows. Without `transform`, a formula's `exog` is its model matrix."""
        refuse("predict()", **unsupported)
        if exog is None:
            return self._problem.per_row("fitted")[0]
        matrix, index = self._new_rows(exog, transform)
        values = matrix @ self._problem.params
        return values if index is None else pandas().Series(values, index, copy=False)

    def get_prediction(
        self,
        exog: Any = None,
        transform: bool = True,
        weights: Any = None,
        row_labels: Any = None,
        **unsupported: Any,
    ) -> PredictionResults:
        """Predictions with their errors. New rows have a weight of 1, unless `weights` says."""
        refuse("get_prediction()", **unsupported)
        problem = self._problem
        if exog is None:
            matrix, index = problem.exog, problem.row_labels if problem.is_labelled else None
            weights = self.model.weights if weights is None else weights
        else:
            matrix, index = self._new_rows(exog, transform)
        variance = self.scale
        if weights is not None:
            weights = as_vector(weights, "weights")
            if len(weights) not in (1, len(matrix)):
                raise DataError(f"There are {len(weights):,} weights for {len(matrix):,} rows.")
            variance = ratio(variance, weights)
        mean, errors = matrix @ problem.params, self._estimates.errors(matrix)
        labels = index if row_labels is None else row_labels
        return PredictionResults(mean, errors, variance, self.df_resid, self.use_t, labels)

    # Tests

    def t_test(self, r_matrix: Any, *, use_t: bool | None = None, **unsupported: Any) -> TTest:
        """Tests each of R b = q, given as text such as `"x = z, w = 1"`, as R, or as `(R, q)`."""
        refuse("t_test()", **unsupported)
        matrix, targets = self._estimates.read(r_matrix)
        effects, errors = matrix @ self._problem.params, self._estimates.errors(matrix)
        use_t = self.use_t if use_t is None else use_t
        return TTest(effects, errors, targets, self.df_resid_inference, use_t)

    def wald_test(
        self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True, **unsupported: Any
    ) -> WaldTest:
        """Tests all of R b = q at once, by F if `use_t` is set and otherwise by chi-squared."""
        refuse("wald_test()", scalar=None if scalar else scalar, **unsupported)
        statistic, count = self._estimates.chi_squared(*self._estimates.read(r_matrix))
        use_f = self.use_t if use_f is None else use_f
        return WaldTest(statistic, count, self.df_resid_inference, use_f)

    def f_test(self, r_matrix: Any, **unsupported: Any) -> WaldTest:
        refuse("f_test()", **unsupported)
        return self.wald_test(r_matrix, use_f=True)

    def compare_f_test(self, restricted: "RegressionResults") -> tuple[float, float, float]:
        """F, its p-value and its degrees of freedom, against a model nested in this one."""
        df = self._extra_df(restricted)
        f = _over(restricted.ssr - self.ssr, df * self.scale)
        return f, np.float64(f_tail(f, df, self.df_resid)), df

    def compare_lr_test(
        self, restricted: "RegressionResults", large_sample: bool = False
    ) -> tuple[float, float, float]:
        """The same for the likelihood ratio."""
        refuse("compare_lr_test()", large_sample=large_sample or None)
        df, statistic = self._extra_df(restricted), 2 * (self.llf - restricted.llf)
        return statistic, chi_squared_tail(statistic, df), df

    def _extra_df(self, restricted: "RegressionResults") -> float:
        refuse_foreign("A comparison", restricted)
        if self.nobs != restricted.nobs:
            raise DataError("The models have different rows. Fit both to the complete ones.")
        if {self.cov_type, restricted.cov_type} != {"nonrobust"}:
            warn("This comparison does not use the robust covariance. f_test() does.")
        return float(restricted.df_resid - self.df_resid)

    def summary(
        self,
        yname: str | None = None,
        xname: Any = None,
        title: str | None = None,
        alpha: float = 0.05,
        slim: bool = False,
    ) -> Summary:
        return summarise(self, yname, xname, title, alpha, slim)
