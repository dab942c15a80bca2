"""The estimator: scikit-learn's checks on the way in, and its shapes on the way out."""

import warnings
from typing import Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from linmod.data import Data, Floats, VectorLike
from linmod.errors import DataError
from linmod.estimate.matrices import coefficient_names, read_matrix
from linmod.gradient.descent import Descent, ScaledColumns
from linmod.gradient.fit import GradientFit, outcome
from linmod.reduced import is_worth_a_pass

from .checked import CheckedData
from .fits import AnyFit, KnownFits, LazyFits
from .solvers import Settings, SolvedTargets, solve_tall, solve_whole

# scikit-learn's default would cut columns that can be estimated, such as a year's cube.
_DEFAULT_TOL = 1e-6
# Conjugate gradients reach those columns only when the gradient is this flat.
_FLAT = 1e-11
# Up to so many values, and products of them, a sparse X is solved exactly, as a dense one.
_SMALL_VALUES = 4_000_000
_SMALL_PRODUCTS = 200_000_000


class LinearRegression(linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with the parameters and attributes of scikit-learn's estimator.

    Args:
        fit_intercept: Whether the model has an intercept.
        copy_X: X is never overwritten, which satisfies either value.
        tol: At its default or below, every column that can be estimated is. Above, it is the
            share of the largest singular value up to which others count as zero, once the columns
            are scaled alike; or for a large sparse X, how flat the gradient must become.
        n_jobs: How many targets to solve at once, for `positive` or a large sparse X.
        positive: Whether to keep the coefficients from being negative. X must be dense.

    Attributes:
        coef_, intercept_, rank_, singular_, n_features_in_, feature_names_in_: As scikit-learn's.
        fit_: The `linmod.Fit`, for a summary and tests; a list of them if y has columns.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: Data, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit each target, a vector or the columns of `y`, on the columns of `X`."""
        self._validate_params()
        allowed = {"accept_sparse": False} if self.positive else {}
        data = CheckedData.of(self, X, y, sample_weight, **allowed)
        x, target, dtype = data.x, 0 if data.y.ndim == 1 else slice(None), data.dtype
        data = data._replace(y=data.y.reshape(len(data.y), -1))
        cutoff = self.tol if self.tol > _DEFAULT_TOL else 0.0
        options = Settings(bool(self.fit_intercept), bool(self.positive), cutoff, self.n_jobs)
        self._fits: KnownFits | LazyFits
        if not sparse.issparse(x):
            solution = self._solve_dense(data, options)
        elif _is_small(*x.shape):
            solution = self._solve_dense(data._replace(x=x.toarray()), options)._replace(rank=None)
        else:
            solution = self._solve_sparse(data, options)

        self.coef_ = np.array(solution.slopes.T[target], dtype, order="C")
        self.intercept_ = solution.intercepts.astype(dtype)[target] if options.intercept else 0.0
        if solution.rank is None:
            for stale in ("rank_", "singular_"):
                self.__dict__.pop(stale, None)
        else:
            self.rank_, self.singular_ = solution.rank, np.asarray(solution.singular, dtype)
        return self

    @property
    def fit_(self) -> AnyFit | list[AnyFit]:
        """The `linmod.Fit`, or a list with one for each column of a two-dimensional y."""
        check_is_fitted(self)
        fits = self._fits.get()
        return fits[0] if np.ndim(self.coef_) == 1 else list(fits)

    def _names(self) -> list[str] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _solve_dense(self, data: CheckedData, options: Settings) -> SolvedTargets:
        _, x, y, weights = data
        if is_worth_a_pass(x.shape, y.shape[1]):
            try:
                solution = solve_tall(x, y, weights, options)
            except DataError:
                data.refuse_non_finite()
                raise
        else:
            data.refuse_non_finite()
            solution = solve_whole(x, y, weights, options)
        if len(x) > x.shape[1]:
            self._fits = LazyFits((x, y, weights), self._names(), options, solution)
        else:
            self._fits = KnownFits(reason="X has no more rows than columns")
        return solution

    def _solve_sparse(self, data: CheckedData, options: Settings) -> SolvedTargets:
        _, x, y, weights = data
        data.refuse_non_finite()
        columns = ScaledColumns(read_matrix(x), weights, options.intercept)
        names = coefficient_names(x, columns.width, self._names(), options.intercept)
        used = len(y) if weights is None else int(np.count_nonzero(weights))

        def solve(target: Floats) -> GradientFit:
            descent = Descent(columns, target.astype(np.float64))
            # The columns as they are lead to scikit-learn's solution, the shortest. Scaling them
            # then recovers any whose small units hid them.
            descent.run(self.tol, scaled=False)
            descent.run(options.tol or min(self.tol, _FLAT))
            return outcome(descent, names, options.intercept, used)

        fits = options.each(solve, y)
        if not all(fit.converged for fit in fits):
            message = "The sparse solver did not converge: the columns are nearly collinear."
            warnings.warn(f"{message} Raise tol, or pass a dense X.", ConvergenceWarning, 3)
        self._fits = KnownFits(fits)
        coefficients = np.array([fit.coef.values for fit in fits]).T
        return SolvedTargets(coefficients[options.intercept :], coefficients[0] * options.intercept)


def _is_small(rows: int, columns: int) -> bool:
    values = rows * columns
    return values <= _SMALL_VALUES and values * min(rows, columns) <= _SMALL_PRODUCTS
