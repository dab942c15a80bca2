"""In place of `statsmodels.stats.outliers_influence`."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from linmod.data import Floats
from linmod.errors import LinmodError
from linmod.estimate.arithmetic import norms, ratio
from linmod.estimate.tails import f_tail

from ..columns import Columns, columns_of, constant_columns
from ..matrices import MatrixProblem
from ..problem import pandas
from ..unsupported import Partial

if TYPE_CHECKING:
    from ..results import RegressionResults


def variance_inflation_factor(exog: Any, exog_idx: int, *, standardize: bool = True) -> float:
    """1 / (1 - R²) of one column on the others; infinite if they determine it.

    With `standardize`, the columns count as centred, whether or not one is constant.
    """
    others = list(columns_of(exog))
    if not (isinstance(exog_idx, int | np.integer) and -len(others) <= exog_idx < len(others)):
        raise LinmodError(f"exog_idx must be one of {len(others)} positions, not {exog_idx!r}.")
    column = others.pop(exog_idx)
    if not others:
        return 1.0
    if standardize and not constant_columns(others):
        if constant_columns([column]):
            return 1.0  # centred columns explain none of a constant
        others.append(np.ones(len(column)))
    problem = MatrixProblem(column, Columns(others), None, "none")
    fit = problem.fit
    is_implied = problem.constant is None and problem.spans_constant
    total = fit.solution.moments.response().norm ** 2 if is_implied else fit.ss_total
    return total / fit.statistics.ss_resid if fit.statistics.ss_resid else math.inf


class OLSInfluence(Partial):
    """How much each row sways a fit. No measure needs a refit."""

    def __init__(self, results: "RegressionResults") -> None:
        self.results, self._problem = results, results._problem
        self.nobs, self.k_vars = self._problem.nobs, len(self._problem.names)
        self.resid, self.scale = np.asarray(results.resid), results.scale
        measures = self._problem.per_row("leverage", "std_resid", "student_resid", "dffits")
        self.hat_matrix_diag, standard, self.resid_studentized_external, self._dffits = measures
        self.resid_studentized = self.resid_studentized_internal = standard

    @cached_property
    def hat_diag_factor(self) -> Floats:
        return ratio(self.hat_matrix_diag, 1 - self.hat_matrix_diag)

    @cached_property
    def resid_press(self) -> Floats:
        """Each row's residual from the fit without it."""
        return ratio(self.resid, 1 - self.hat_matrix_diag)

    influence = property(lambda self: self.resid_press * self.hat_matrix_diag)
    ess_press = property(lambda self: self.resid_press @ self.resid_press)
    resid_var = property(lambda self: self.scale * (1 - self.hat_matrix_diag))
    resid_std = property(lambda self: np.sqrt(self.resid_var))
    params_not_obsi = property(lambda self: self._problem.params - self.dfbeta)

    @cached_property
    def cooks_distance(self) -> tuple[Floats, Floats]:
        """The distances, and their p-values."""
        distances = self.resid_studentized**2 * self.hat_diag_factor / self.k_vars
        return distances, f_tail(distances, self.k_vars, self.results.df_resid)

    @property
    def dffits(self) -> tuple[Floats, float]:
        """The values, and the usual threshold for them."""
        return self._dffits, 2 * math.sqrt(self.k_vars / self.nobs)

    @property
    def dffits_internal(self) -> tuple[Floats, float]:
        return self.resid_studentized * np.sqrt(self.hat_diag_factor), self.dffits[1]

    @cached_property
    def sigma2_not_obsi(self) -> Floats:
        """The error variance of the fit without each row."""
        df = self.results.df_resid
        return ratio(self.scale * (df - self.resid_studentized**2), df - 1)

    @cached_property
    def cov_ratio(self) -> Floats:
        return ratio(
            ratio(self.sigma2_not_obsi, self.scale) ** self.k_vars, 1 - self.hat_matrix_diag
        )

    @cached_property
    def dfbeta(self) -> Floats:
        """How far each row moves each parameter."""
        problem = self._problem
        pulls = problem.fit.solution.whitened(problem.inputs, "fitted", problem.root.T.copy())
        moves: Floats = pulls[:, problem.complete] * (self.results.model.weights * self.resid_press)
        return moves.T

    @cached_property
    def dfbetas(self) -> Floats:
        """The same, in standard errors."""
        sigmas = np.sqrt(np.maximum(self.sigma2_not_obsi, 0))
        return ratio(self.dfbeta, np.outer(sigmas, norms(self._problem.root)))

    def summary_frame(self) -> Any:
        problem = self._problem
        measures = {
            "cooks_d": self.cooks_distance[0],
            "standard_resid": self.resid_studentized,
            "hat_diag": self.hat_matrix_diag,
            "dffits_internal": self.dffits_internal[0],
            "student_resid": self.resid_studentized_external,
            "dffits": self._dffits,
        }
        return pandas().DataFrame(
            np.column_stack([self.dfbetas, *measures.values()]),
            problem.row_labels if problem.is_labelled else None,
            [*(f"dfb_{name}" for name in problem.names), *measures],
        )
