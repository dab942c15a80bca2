"""`RollingOLS` and `RollingWLS`: statsmodels' own classes, with the fits done by `lm_rolling`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from statsmodels.regression import rolling

from linmod.caching import cached_property
from linmod.data import Data, Floats, UserFrame, VectorLike
from linmod.design.design import Functions
from linmod.errors import LinmodError, choose
from linmod.estimate.arithmetic import ratio
from linmod.report.table import Table
from linmod.rolling import RollingFit, lm_rolling

from .models import pose_formula


class RollingWLS(rolling.RollingWLS):  # type: ignore[misc]
    """Weighted least squares on the window that ends at each row, as in statsmodels."""

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        window: int,
        weights: VectorLike = None,
        subset: VectorLike = None,
        *,
        eval_env: object = None,
        functions: Functions | None = None,
        **options: Any,
    ) -> Self:
        """A model from a formula in patsy's spelling, which is parsed and never run as code."""
        problem = pose_formula(formula, data, subset, None, "drop", eval_env, functions)
        frame, index = problem.frame, problem.input_index
        values = problem.design.program.values(problem.design.response, frame)
        endog = pd.Series(values, index, name=problem.response)
        exog = pd.DataFrame(problem.matrix_of(problem.new_rows(frame, True)[0]), index)
        options |= {} if weights is None else {"weights": frame.aligned(weights, "weights")}
        model = cls(
            endog, exog.set_axis(problem.names, axis=1), window, **{"missing": "skip"} | options
        )
        model.formula, model.data.frame = formula, problem.used_data()
        return model

    def fit(
        self,
        method: str = "inv",
        cov_type: str = "nonrobust",
        cov_kwds: object = None,
        reset: int | None = None,
        use_t: bool = False,
        params_only: bool = False,
    ) -> rolling.RollingRegressionResults:
        """Fits each window. No row is ever subtracted, so `reset` has nothing to mend."""
        choose("cov_type", cov_type, ("nonrobust", "HCCM", "HC0"))
        if reset is not None and reset < 1:
            raise LinmodError(f"reset must be a positive whole number, not {reset!r}.")
        if method != "inv":
            return super().fit(method, cov_type, cov_kwds, 1, use_t, params_only)
        return RollingResults(self, use_t, cov_type)

    # One copy serves every figure, whatever becomes of the user's array.
    _response = cached_property(lambda self: np.where(self._is_nan, np.nan, self._y))

    def windows(self, intercept: bool, columns: list[int]) -> RollingFit:
        """The fits on some of the columns, in the windows and the complete rows of the model."""
        data = {f"x{column}": self._x[:, column] for column in columns}
        formula = " + ".join([f"y ~ {intercept:d}", *data])
        return lm_rolling(
            formula,
            data | {"y": self._response},
            window=self._window,
            min_rows=max(intercept + len(columns), 1),
            weights=self._weights if self._weighted else None,
        )

    def constant_value(self) -> float:
        return float(self._x[self._is_nan.argmin(), self.const_idx])

    def _totals(self, values: Floats) -> Floats:
        """The sum of some values over the complete rows of each window."""
        complete = pd.Series(np.where(self._is_nan, 0.0, values))
        return np.asarray(complete.rolling(self._window, min_periods=1).sum())

    def log_weights(self) -> Floats:
        """Their sum in each window. pandas would take the log of a zero weight for a gap."""
        is_zero = self._weights == 0
        logs = self._totals(np.log(np.where(is_zero, 1, self._weights)))
        return np.where(self._totals(is_zero) > 0, -np.inf, logs)

    def fitted_counts(self) -> Floats:
        """The number of complete rows in each window, or NaN if it is to have no fit."""
        counts, ends = self._totals(np.ones(len(self._y))), np.arange(1, len(self._y) + 1)
        has_fit = (counts >= self._min_nobs) & (self._expanding | (ends >= self._window))
        if self._skip_missing:
            has_fit &= counts == np.minimum(ends, self._window)
        return np.where(has_fit, counts, np.nan)


class RollingOLS(RollingWLS, rolling.RollingOLS):  # type: ignore[misc]
    """The same, with no weights."""


class RollingResults(rolling.RollingRegressionResults):  # type: ignore[misc]
    """Figures are worked out on first use, and whole covariance matrices by statsmodels."""

    def __init__(self, model: RollingWLS, use_t: bool, cov_type: str) -> None:
        width = model.exog.shape[1]
        # The base class copies these from a store. They would hide the lazy ones below.
        store = dict.fromkeys(rolling.RollingStore._fields) | {"xpxi": np.empty((0, width))}
        super().__init__(model, rolling.RollingStore(**store), model.k_constant, use_t, cov_type)
        del self._ssr, self._llf, self._s2, self._centered_tss, self._uncentered_tss
        self._counts, constant = model.fitted_counts(), model.const_idx
        self._fit = model.windows(constant is not None, [j for j in range(width) if j != constant])
        self._nobs = np.nan_to_num(self._counts).astype(int)
        self._params = self._by_parameter(self._fit.coef)

    def _by_parameter(self, table: Table) -> Floats:
        """With the intercept in the constant column's place and units."""
        columns, constant = [table[name] for name in self._fit.names], self.model.const_idx
        if constant is not None:
            columns.insert(constant, columns.pop(0) / self.model.constant_value())
        values = np.stack(columns)
        # statsmodels has no fit for a window with aliased columns.
        values[:, np.isnan(self._counts) | np.isnan(values).any(axis=0)] = np.nan
        return values.T

    def _squares(self, fit: RollingFit) -> Floats:
        df = fit.n - len(fit.names)
        return np.where(
            np.isnan(self._params[:, 0]), np.nan, np.where(df > 0, fit.sigma**2 * df, 0)
        )

    _ssr = cached_property(lambda self: self._squares(self._fit))
    _s2 = cached_property(lambda self: ratio(self._ssr, self._counts - self._nvar))
    _centered_tss = cached_property(lambda self: self._squares(self.model.windows(True, [])))
    _uncentered_tss = cached_property(lambda self: self._squares(self.model.windows(False, [])))

    @cached_property
    def _llf(self) -> Floats:
        with np.errstate(divide="ignore"):
            spread = self._counts * (1 + np.log(2 * np.pi * self._ssr / self._counts))
            return np.asarray((self.model.log_weights() - spread) / 2)

    @cached_property
    def _cov_params(self) -> Floats:
        own = rolling.RollingWLS.fit(self.model, cov_type=self.cov_type, reset=1).cov_params()
        matrices = np.reshape(own, (-1, self._nvar, self._nvar))
        return np.where(np.isnan(self._params)[:, None], np.nan, matrices)

    @cached_property
    def bse(self) -> UserFrame:
        if self.cov_type != "nonrobust":
            return super().bse
        # Rows of zero weight add to statsmodels' degrees of freedom.
        shrunk = np.sqrt(ratio(self._fit.n - self._nvar, self._counts - self._nvar))
        return self._wrap(np.abs(self._by_parameter(self._fit.se)) * shrunk[:, None])
