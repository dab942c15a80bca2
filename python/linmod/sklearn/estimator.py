"""The estimator: scikit-learn's checks on the way in, and its shapes on the way out."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from linmod.data import Floats
from linmod.errors import DataError
from linmod.gradient import GradientFit
from linmod.gradient.descent import Columns, Descent
from linmod.gradient.inputs import column_names, read_matrix
from linmod.reduced import is_worth_a_pass

from .fits import KnownFits, LazyFits
from .solvers import Options, Solution, solve_tall, solve_whole

# Up to so many values, and products of them, a sparse X is solved exactly, as a dense one.
_SMALL_VALUES = 4_000_000
_SMALL_PRODUCTS = 200_000_000


class LinearRegression(linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with the parameters and attributes of scikit-learn's estimator.

    Args:
        fit_intercept: Whether the model has an intercept.
        copy_X: X is never overwritten, which satisfies either value.
        tol: For dense X, the share of the largest singular value up to which others count as
            zero, once the columns are scaled alike. For a large sparse X, how flat the gradient
            must become.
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
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target, a vector or the columns of `y`, on the columns of `X`."""
        self._validate_params()
        x, y = self._read(X, y)
        targets = y.reshape(len(y), -1)
        weights = None if sample_weight is None else _read_weights(sample_weight, len(y))
        options = Options(bool(self.fit_intercept), bool(self.positive), self.tol, self._each)
        self._fits: KnownFits | LazyFits
        if not sparse.issparse(x):
            solution = self._solve_dense(x, targets, weights, options)
        elif _is_small(*x.shape):
            solution = self._solve_dense(x.toarray(), targets, weights, options)._replace(rank=None)
        else:
            solution = self._solve_sparse(x, targets, weights, options)

        dtype = np.float32 if x.dtype == np.float32 else np.float64
        target = 0 if y.ndim == 1 else slice(None)
        self.coef_ = np.array(solution.slopes.T[target], dtype, order="C")
        self.intercept_ = solution.intercepts.astype(dtype)[target] if options.intercept else 0.0
        if solution.rank is None:
            for stale in ("rank_", "singular_"):
                self.__dict__.pop(stale, None)
        else:
            self.rank_, self.singular_ = solution.rank, np.asarray(solution.singular, dtype)
        return self

    @property
    def fit_(self) -> Any:
        """The `linmod.Fit`, or a list with one for each column of a two-dimensional y."""
        check_is_fitted(self)
        fits = self._fits.get()
        return fits[0] if np.ndim(self.coef_) == 1 else list(fits)

    def _read(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Checked arrays that the core can borrow. X may still hold values that are not finite."""
        if _is_plain(x) and _is_plain(y) and x.ndim == 2 and y.shape == x.shape[:1]:
            validate_data(self, x, y, skip_check_array=True)
            return x, y
        x, y = validate_data(
            self,
            x,
            y,
            accept_sparse=False if self.positive else ["csr", "csc", "coo"],
            ensure_all_finite=False,
            y_numeric=True,
            multi_output=True,
        )
        y = _borrowable(y.toarray() if sparse.issparse(y) else y)
        return x if sparse.issparse(x) else _borrowable(x), y

    def _refuse_non_finite(self, x: Any, y: Any) -> None:
        assert_all_finite(x, estimator_name=type(self).__name__, input_name="X")
        assert_all_finite(y, input_name="y")

    def _names(self) -> list[str] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _each(self, solve: Callable[[Floats], Any], y: Floats) -> list[Any]:
        if y.shape[1] == 1:
            return [solve(y[:, 0])]
        return list(Parallel(self.n_jobs, prefer="threads")(map(delayed(solve), y.T)))

    def _solve_dense(self, x: Any, y: Any, weights: Floats | None, options: Options) -> Solution:
        if is_worth_a_pass(x.shape, y.shape[1]):
            try:
                solution = solve_tall(x, y, weights, options)
            except DataError:
                self._refuse_non_finite(x, y)
                raise
        else:
            self._refuse_non_finite(x, y)
            solution = solve_whole(x, y, weights, options)
        if len(x) > x.shape[1]:
            self._fits = LazyFits((x, y, weights), self._names(), options, solution)
        else:
            self._fits = KnownFits(reason="X has no more rows than columns")
        return solution

    def _solve_sparse(self, x: Any, y: Any, weights: Floats | None, options: Options) -> Solution:
        self._refuse_non_finite(x, y)
        columns = Columns(read_matrix(x), weights, options.intercept)
        names = column_names(x, columns.width, self._names())
        used = len(y) if weights is None else int(np.count_nonzero(weights))

        def solve(target: Floats) -> GradientFit:
            descent = Descent(columns, target.astype(np.float64))
            # The columns as they are lead to scikit-learn's solution, the shortest. Scaling them
            # then recovers any whose small units hid them.
            descent.run(options.tol, scaled=False)
            descent.run(options.tol)
            return GradientFit._of(descent, names, options.intercept, used)

        fits = options.each(solve, y)
        if not all(fit.converged for fit in fits):
            message = "The sparse solver did not converge: the columns are nearly collinear."
            warnings.warn(f"{message} Raise tol, or pass a dense X.", ConvergenceWarning, 3)
        self._fits = KnownFits(fits)
        coefficients = np.array([fit.coef.values for fit in fits]).T
        return Solution(coefficients[options.intercept :], coefficients[0] * options.intercept)


def _is_plain(values: Any) -> bool:
    is_float64 = type(values) is np.ndarray and values.dtype == np.float64
    return bool(is_float64 and values.size and values.flags.aligned)


def _is_small(rows: int, columns: int) -> bool:
    values = rows * columns
    return values <= _SMALL_VALUES and values * min(rows, columns) <= _SMALL_PRODUCTS


def _borrowable(values: Any) -> Any:
    is_known = values.dtype.kind in "biu" or values.dtype.char in "fd"
    is_native = values.dtype.isnative and values.flags.aligned
    return values if is_known and is_native else values.astype(np.float64)


def _read_weights(weights: Any, rows: int) -> Floats:
    if isinstance(weights, Real):
        weights = np.full(rows, weights)
    checked: Floats = _borrowable(
        check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    )
    if checked.shape != (rows,):
        raise DataError(f"sample_weight.shape == {checked.shape}, expected {(rows,)}!")
    if checked.min() < 0:
        raise DataError("Negative values in data passed to `sample_weight`.")
    if not checked.max():
        raise DataError("Sample weights must contain at least one non-zero number.")
    return checked
