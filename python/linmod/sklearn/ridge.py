"""scikit-learn's ridge regression. Its alpha is the penalty times the rows' total weight."""

from numbers import Real
from typing import Self

import numpy as np
from sklearn import get_config, linear_model

from linmod import _core
from linmod.data import Data, Floats, VectorLike
from linmod.estimate.matrices import is_sparse
from linmod.penalized.problem import Shrinkage, TallOrWide, is_tall

from .checked import CheckedData

_RIDGE = Shrinkage(0.0, False)


class Ridge(linear_model.Ridge):  # type: ignore[misc]
    """scikit-learn's `Ridge`, from one pass over the rows.

    With several targets, a named `solver`, `positive=True` or wide dense X, the parent class fits.
    """

    def fit(self, X: Data, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit `y` on the columns of `X`."""
        self._validate_params()
        is_plain = self.solver == "auto" and not self.positive and isinstance(self.alpha, Real)
        data = _read(self, X, y, sample_weight) if is_plain and np.isfinite(self.alpha) else None
        if data is None:
            super().fit(X, y, sample_weight)
            return self
        problem = data.problem()
        data.keep([problem.whole.path(_RIDGE, [self.alpha / problem.fold_weights[0]])])
        self.n_iter_ = 1
        self.solver_ = "sparse_cg" if is_sparse(data.x) else "cholesky"
        return self


class RidgeCV(linear_model.RidgeCV):  # type: ignore[misc]
    """scikit-learn's `RidgeCV`. Two passes give the leave-one-out errors of every alpha.

    With several targets, a `scoring`, `store_cv_results`, routed metadata, wide dense X, or
    sparse X and no `cv`, the parent class fits.
    """

    def fit(
        self, X: Data, y: VectorLike, sample_weight: VectorLike = None, **params: object
    ) -> Self:
        """Choose `alpha_` by cross-validation, and fit all the rows with it."""
        self._validate_params()
        is_plain = self.scoring is None and not (self.store_cv_results or self.alpha_per_target)
        is_routed = params or get_config()["enable_metadata_routing"]
        alphas = np.atleast_1d(self.alphas)
        is_grid = alphas.dtype.kind in "if" and alphas.ndim == 1 and alphas.size
        is_ours = is_plain and is_grid and not is_routed and 0 < min(alphas) <= sum(alphas) < np.inf
        data = _read(self, X, y, sample_weight) if is_ours else None
        if data is None or (self.cv is None and is_sparse(data.x)):
            super().fit(X, y, sample_weight, **params)
            return self
        problem, order, scores = data.problem(), np.argsort(-alphas), np.empty(len(alphas))
        if self.cv is None:
            scores[order] = _left_out_scores(data, problem, alphas[order])
        else:
            scores[order] = _mean_r2(data, alphas[order])
        self.alpha_, self.best_score_ = float(alphas[scores.argmax()]), scores.max()
        data.keep([problem.whole.path(_RIDGE, [self.alpha_ / problem.fold_weights[0]])])
        return self


def _read(
    estimator: Ridge | RidgeCV, x: Data, y: VectorLike, weights: VectorLike
) -> CheckedData | None:
    """The data, unless the parent class is as quick or they are another array library's."""
    if get_config()["array_api_dispatch"]:
        return None
    data = CheckedData.of(estimator, x, y, weights)
    rows, columns = data.x.shape
    is_quicker = is_sparse(data.x) or (rows > columns + 1 and is_tall(rows, columns, 1))
    return data if is_quicker and data.y.ndim == 1 else None


def _left_out_scores(data: CheckedData, problem: TallOrWide, alphas: Floats) -> Floats:
    """Minus the mean, over the rows, of the weight times the squared leave-one-out error."""
    gram, weight = problem.whole, problem.fold_weights[0]
    assert isinstance(gram, _core.Gram), "the data are tall"
    penalties = (alphas / weight).tolist()
    errors = gram.ridge_left_out([data.x, data.y], data.weights, False, penalties)
    return np.array([-error * weight / len(data.y) for error in errors])


def _mean_r2(data: CheckedData, alphas: Floats) -> Floats:
    splits, scores = data.splits(), []
    for (_, test), problem in zip(splits, data.each_split(splits), strict=True):
        errors = problem.validate(_RIDGE, (alphas / problem.fold_weights[0]).tolist())
        y, weights = data.y[test], None if data.weights is None else data.weights[test]
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        # As `r2_score` rules for a constant response, and for one row.
        scores.append(1 - errors / variance if variance else (errors == 0) * (len(y) > 1 or np.nan))
    return np.asarray(np.mean(scores, axis=0))
