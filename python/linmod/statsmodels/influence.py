"""Variance inflation, and the influence of each row."""

import math
from typing import Self

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import RegressionResults
from statsmodels.stats import outliers_influence
from statsmodels.tools.tools import maybe_unwrap_results

from linmod.caching import cached_property
from linmod.data import Data, Floats, UserFrame
from linmod.errors import LinmodError, is_whole
from linmod.estimate.arithmetic import norms, ratio

from .columns import Vectors, columns_of, constant_columns
from .inference import Inference
from .matrices import MatrixProblem


def variance_inflation_factor(exog: Data, exog_idx: int, *, standardize: bool = True) -> float:
    """1 / (1 - R²) of one column on the others; infinite if they determine it.

    With `standardize`, the columns count as centred, whether or not one is constant.
    """
    others = Vectors(columns_of(exog))
    if not is_whole(exog_idx, -len(others), len(others) - 1):
        raise LinmodError(f"exog_idx must be one of {len(others)} positions, not {exog_idx!r}.")
    column = others.pop(exog_idx)
    if not others:
        return 1.0
    if standardize and not constant_columns(others):
        if constant_columns(Vectors([column])):
            return 1.0  # centred columns explain none of a constant
        others.append(np.ones(len(column)))
    problem = MatrixProblem(column, others, None, "none")
    fit = problem.fit
    is_implied = problem.constant is None and problem.spans_constant
    total = fit.solution.moments.response().norm ** 2 if is_implied else fit.ss_total
    return np.float64(total / fit.statistics.ss_resid if fit.statistics.ss_resid else math.inf)


class OLSInfluence(outliers_influence.OLSInfluence):  # type: ignore[misc]
    """How much each row sways a fit. No measure needs a refit."""

    def __new__(cls, results: RegressionResults = None) -> Self:
        if results is None or isinstance(maybe_unwrap_results(results), Inference):
            return super().__new__(cls)  # type: ignore[no-any-return]
        return outliers_influence.OLSInfluence(results)  # type: ignore[no-any-return]

    def __init__(self, results: RegressionResults) -> None:
        self.results = maybe_unwrap_results(results)
        self._problem, self.model_class = self.results.problem, type(results.model)
        self.nobs, self.k_vars = self._problem.nobs, len(self._problem.names)
        self.resid, self.scale = results.resid, results.mse_resid
        self.aux_regression_exog: dict[int, object] = {}
        self.aux_regression_endog: dict[int, object] = {}
        self.table_data = None
        measures = self._problem.per_row("leverage", "residual_share", "std_resid", "student_resid")
        self._leverage, self._share, self._standard, self._student = measures

    endog = property(lambda self: self.results.model.endog)
    exog = property(lambda self: self.results.model.exog)
    hat_matrix_diag = property(lambda self: self._leverage)
    hat_diag_factor = cached_property(lambda self: ratio(self._leverage, self._share))
    resid_studentized_internal = cached_property(lambda self: self._as_resid(self._standard))
    resid_studentized_external = cached_property(lambda self: self._as_resid(self._student))
    resid_press = cached_property(lambda self: self._as_resid(ratio(self.resid, self._share)))
    params_not_obsi = property(lambda self: self.results.params - self.dfbeta)

    def _as_resid(self, values: Floats) -> UserFrame:
        """With the residuals' labels, which only results that are still wrapped have."""
        return pd.Series(values, self.resid.index) if isinstance(self.resid, pd.Series) else values

    @cached_property
    def sigma2_not_obsi(self) -> Floats:
        """The error variance of the fit without each row."""
        df = self.results.df_resid
        return ratio(self.scale * np.maximum(df - self._standard**2, 0), df - 1)

    @cached_property
    def cov_ratio(self) -> Floats:
        return ratio(ratio(self.sigma2_not_obsi, self.scale) ** self.k_vars, self._share)

    @property
    def det_cov_params_not_obsi(self) -> Floats:
        classical = self.scale * self.results.normalized_cov_params
        return np.asarray(self.cov_ratio * np.linalg.det(classical))

    @cached_property
    def dfbeta(self) -> Floats:
        """How far each row moves each parameter."""
        problem, rows = self._problem, self._problem.fit.all_rows("This")
        pulls = problem.fit.solution.whitened(rows.inputs, rows.role, problem.root.T.copy())
        pushes = self.results.model.weights * np.asarray(self.resid_press)
        return np.asarray((pulls[:, problem.complete] * pushes).T)

    @cached_property
    def dfbetas(self) -> Floats:
        """The same, in standard errors."""
        sigmas = np.sqrt(self.sigma2_not_obsi)
        return ratio(self.dfbeta, np.outer(sigmas, norms(self._problem.root)))

    def summary_frame(self) -> pd.DataFrame:
        """statsmodels' table, without its join, which multiplies rows that share a label."""
        data, factor = self.results.model.data, self.hat_diag_factor
        measures = {
            "cooks_d": self._standard**2 * factor / self.k_vars,
            "standard_resid": self._standard,
            "hat_diag": self._leverage,
            "dffits_internal": self._standard * np.sqrt(factor),
            "student_resid": self._student,
            "dffits": self._student * np.sqrt(factor),
        }
        names = [*(f"dfb_{name}" for name in data.xnames), *measures]
        values = np.vstack([self.dfbetas.T, *measures.values()]).T
        return pd.DataFrame(values, data.row_labels, names, copy=False)
