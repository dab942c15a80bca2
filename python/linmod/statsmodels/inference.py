"""Errors, tests and predictions from linmod's estimate, which keeps digits that a matrix loses."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from patsy.constraint import linear_constraint
from statsmodels.regression import linear_model
from statsmodels.stats.contrast import ContrastResults
from statsmodels.tools.sm_exceptions import ValueWarning

from linmod.caching import cached_property
from linmod.data import Data, Floats, UserFrame, VectorLike, as_frame
from linmod.errors import DataError, LinmodWarning, warn
from linmod.estimate.arithmetic import norms, ratio
from linmod.estimate.combinations import whiten
from linmod.estimate.covariance import Covariance
from linmod.estimate.precise import multiply
from linmod.estimate.record import Estimate
from linmod.estimate.rows import Rows
from linmod.estimate.tails import t_tails
from linmod.inference.predict import predictions_at

from .columns import ExogColumns, as_vector, in_order
from .covariance import robust
from .problem import Problem

# A variance this small beside the largest is only rounding.
_NEGLIGIBLE = 1e-13


class RankWarning(LinmodWarning, ValueWarning):  # type: ignore[misc]
    """Fewer hypotheses are tested than were given."""


def covariance_matrix(problem: Problem, fit: Estimate, rows: Floats) -> Floats:
    """That of some combinations of the parameters, a row each."""
    whitened = whiten(fit.solution, fit.covariance, problem.on_coefficients(rows))[1]
    matrix = fit.covariance.between(multiply(whitened, fit.sigma))
    undefined = fit.covariance.is_undefined(whitened)
    matrix[undefined] = matrix[:, undefined] = np.nan
    return matrix


def _pseudo_inverse(problem: Problem, fit: Estimate, rows: Floats) -> tuple[Floats, float]:
    """Of a singular covariance, and its rank. statsmodels' own can invert a rounding error."""
    values, vectors = np.linalg.eigh(covariance_matrix(problem, fit, rows))
    kept = np.abs(values) > _NEGLIGIBLE * np.abs(values).max()
    if (rank := int(kept.sum())) < len(rows):
        message = f"The covariance of constraints does not have full rank: {rank} of {len(rows)}"
        warn(f"{message} are tested.", RankWarning)
    return vectors[:, kept] / values[kept] @ vectors[:, kept].T, rank or math.nan


class Inference(linear_model.RegressionResults):  # type: ignore[misc]
    """Under a covariance that is not linmod's, each method is statsmodels' own."""

    problem: Problem
    _own_matrix: Floats | None = None  # `cov_params_default`, if linmod computed it

    @cached_property
    def _robust(self) -> Estimate | None:
        return robust(self.problem, self.cov_type, self.cov_kwds)

    @property
    def estimate(self) -> Estimate | None:
        """linmod's estimate under these results' covariance, unless that came from elsewhere."""
        matrix, fit = vars(self).get("cov_params_default"), self.problem.fit
        if matrix is not None:
            return self._robust if matrix is self._own_matrix else None
        # The scale can be assigned to, and rows of zero weight shrink it.
        own = fit.statistics.ss_resid / fit.df_resid if fit.df_resid else math.nan
        if self.scale == own or math.isnan(self.scale):
            return fit
        if not own > 0:
            return None
        sizes = np.full(len(self.params), self.scale / own)
        return replace(fit, covariance=Covariance(meat=np.diag(sizes), noise=0 * sizes))

    @cached_property
    def bse(self) -> Floats:
        problem, fit = self.problem, self.estimate
        if fit is None:
            return np.asarray(np.sqrt(np.diag(self.cov_params())))
        if problem.null_space is None:
            return np.abs(problem.as_parameters(fit.se.values))
        return fit.combine(problem.on_coefficients(np.eye(len(self.params)))).errors

    @cached_property
    def tvalues(self) -> Floats:
        return ratio(self.params, self.bse)

    @cached_property
    def pvalues(self) -> Floats:
        return t_tails(self.tvalues, self.df_resid_inference if self.use_t else math.inf)

    def _hypotheses(self, given: object) -> tuple[Floats, Floats]:
        """R and q of R b = q. patsy parses text here, and runs none."""
        names = self.model.data.cov_names
        if type(given) is tuple and len(given) == 2:
            given = np.asarray(in_order(given[0], names)), given[1]
        elif hasattr(given, "shape"):
            given = np.asarray(in_order(given, names))
        constraint = linear_constraint(given, list(map(str, names)))
        return constraint.coefs, constraint.constants[:, 0]

    def t_test(
        self, r_matrix: object, cov_p: Floats | None = None, use_t: bool | None = None
    ) -> ContrastResults:
        (matrix, targets), fit = self._hypotheses(r_matrix), self.estimate
        if fit is None or cov_p is not None:
            return super().t_test((matrix, targets), cov_p, use_t)
        effect, errors, _ = fit.combine(self.problem.on_coefficients(matrix))
        errors = errors[None] if len(errors) == 1 else errors  # as statsmodels has them
        statistic = ratio(effect - targets, errors)
        parts = {"effect": effect, "sd": errors, "df_denom": self.df_resid_inference}
        if self.use_t if use_t is None else use_t:
            return ContrastResults(t=statistic, **parts)
        return ContrastResults(statistic=statistic, distribution="norm", **parts)

    def wald_test(
        self,
        r_matrix: object,
        cov_p: Floats | None = None,
        invcov: Floats | None = None,
        use_f: bool | None = None,
        df_constraints: float | None = None,
        scalar: bool = True,
    ) -> ContrastResults:
        matrix, targets = self._hypotheses(r_matrix)
        fit, count = self.estimate, float(len(matrix))
        if fit is not None and scalar and cov_p is invcov is None and df_constraints is None:
            f = self._f(fit, matrix, targets)
            if f is None:
                invcov, df_constraints = _pseudo_inverse(self.problem, fit, matrix)
            elif self.use_t if use_f is None else use_f:
                return ContrastResults(F=f, df_denom=self.df_resid_inference, df_num=count)
            else:
                return ContrastResults(statistic=f * count, df_denom=count, distribution="chi2")
        return super().wald_test((matrix, targets), cov_p, invcov, use_f, df_constraints, scalar)

    def _f(self, fit: Estimate, matrix: Floats, targets: Floats) -> float | None:
        """The F statistic; None for hypotheses that are not independent under the covariance."""
        whitened = self.problem.root @ matrix.T
        lengths = norms(whitened)
        if not (fit.sigma > 0 and lengths.any()) or fit.covariance.is_undefined(whitened).any():
            return math.nan
        if not lengths.all() or np.linalg.matrix_rank(whitened / lengths, 1e-12) < len(matrix):
            return None
        f = fit.wald(self.problem.on_coefficients(matrix), targets)
        return None if math.isnan(f) else f

    def predict(self, exog: Data = None, transform: bool = True) -> UserFrame:
        """Predictions for new rows. Named columns are paired with the model's by name."""
        problem = self.problem
        if exog is None:
            return problem.per_row("fitted")[0]
        values, index = problem.new_rows(exog, transform)
        if isinstance(values, Rows) and problem.null_space is None:
            means = predictions_at(problem.fit, values)
        else:
            means = problem.matrix_of(values) @ self.params
        return means if index is None else pd.Series(means, index, copy=False)

    def get_prediction(
        self,
        exog: Data = None,
        transform: bool = True,
        weights: VectorLike = None,
        row_labels: VectorLike = None,
    ) -> linear_model.PredictionResults:
        """Predictions with their errors. New rows have a weight of 1, unless `weights` says."""
        problem = self.problem
        if exog is None:
            means, errors = self._with_errors(problem.fit.all_rows("This"))[:, problem.complete]
            weights = self.model.weights if weights is None else weights
            index = self.model.data.row_labels
        else:
            values, index = problem.new_rows(exog, transform)
            means, errors = self._with_errors(values)
        variance = self.scale
        if weights is not None:
            if isinstance(weights, pd.Series) and index is not None:
                weights = as_frame(pd.DataFrame(index=index)).aligned(weights, "weights")
            weights = as_vector(weights, "weights")
            if len(weights) not in (1, len(means)):
                raise DataError(f"There are {len(weights):,} weights for {len(means):,} rows.")
            variance = ratio(variance, weights)
        tails, labels = "t" if self.use_t else "norm", index if row_labels is None else row_labels
        return linear_model.PredictionResults(
            means, errors**2, variance, self.df_resid, tails, labels
        )

    def _with_errors(self, values: Rows | ExogColumns) -> Floats:
        """The predicted means, above their standard errors."""
        problem, fit = self.problem, self.estimate
        # The core needs a root of the meat, which several clusters may leave without one.
        has_root = fit and fit.covariance.undefined is None and len(fit.covariance.clusters) < 2
        if fit and has_root and (rows := problem.core_rows(values)):
            with fit.design.program.explaining(rows.frame):
                root, no_noise = fit.covariance.root, np.zeros(1)
                return fit.solution.intervals(rows.inputs, rows.role, 0.0, no_noise, root)[0][:2]
        matrix = problem.matrix_of(values)
        if fit is None:
            errors = np.sqrt(np.einsum("ij,ij->i", matrix @ self.cov_params(), matrix))
        else:
            errors = fit.errors_of(problem.root @ matrix.T)
        return np.stack([matrix @ self.params, errors])
