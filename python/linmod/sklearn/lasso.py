"""scikit-learn's lasso and elastic net, solved exactly."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar, metadata_routing

from linmod import _core
from linmod.data import Data, Floats, VectorLike
from linmod.penalized.problem import Shrinkage, Whole

from .checked import CheckedData

# scikit-learn's grid where X explains nothing.
_LEAST_ALPHA = float(np.finfo(np.float64).resolution)


def _is_ours(estimator: linear_model.ElasticNet) -> bool:
    """Whether the exact solver serves these options. The parent class gets the others."""
    return not estimator.positive and isinstance(estimator.precompute, bool | np.bool_ | str)


def _keep(data: CheckedData, paths: list[_core.Path]) -> None:
    """Sets the attributes of an exact fit."""
    data.keep(paths)
    target = 0 if len(paths) == 1 else slice(None)
    data.estimator.dual_gap_ = np.zeros(len(paths), data.dtype)[target]
    data.estimator.n_iter_ = ([1] * len(paths))[target]


class ElasticNet(linear_model.ElasticNet):  # type: ignore[misc]
    """scikit-learn's `ElasticNet`, solved exactly, so that `tol` and `max_iter` play no part.

    With `positive=True`, `check_input=False` or a matrix for `precompute`, the parent class fits.
    """

    __metadata_request__fit = {"check_input": metadata_routing.UNUSED}  # noqa: RUF012

    def fit(
        self, X: Data, y: VectorLike, sample_weight: VectorLike = None, check_input: bool = True
    ) -> Self:
        """Fit each target, a vector or the columns of `y`, on the columns of `X`."""
        self._validate_params()
        if not (_is_ours(self) and check_input):
            super().fit(X, y, sample_weight, check_input)
            return self
        data = CheckedData.of(self, X, y, sample_weight)
        targets = data.y.reshape(len(data.y), -1).T
        problems = (data._replace(y=target).problem() for target in targets)
        shrinkage = Shrinkage(self.l1_ratio, False)
        _keep(data, [problem.whole.path(shrinkage, [self.alpha]) for problem in problems])
        return self


class Lasso(linear_model.Lasso, ElasticNet):  # type: ignore[misc]
    """scikit-learn's `Lasso`, solved exactly, as `ElasticNet` is."""


class _Searching(BaseEstimator):  # type: ignore[misc]
    def fit(
        self, X: Data, y: VectorLike, sample_weight: VectorLike = None, **params: object
    ) -> Self:
        """Choose `alpha_` and any `l1_ratio_` by cross-validation, and fit all the rows."""
        self._validate_params()
        ratios, size = np.atleast_1d(getattr(self, "l1_ratio", 1.0)), self._grid_size()
        shape = np.shape(y) if hasattr(y, "shape") else np.asarray(y).shape
        has_targets = shape[1:] not in ((), (1,))
        is_routed = params or get_config()["enable_metadata_routing"]
        # Ridge has no largest alpha, which the parent class says.
        if not _is_ours(self) or has_targets or is_routed or (size and not ratios.all()):
            super().fit(X, y, sample_weight, **params)
            return self
        data = CheckedData.of(self, X, y, sample_weight, multi_output=False)
        folds = data.folds()
        problem = data.problem(None if isinstance(folds, list) else folds)
        grids = np.array([self._grid(problem.whole, ratio, size) for ratio in ratios])
        searches = [(Shrinkage(r, False), x.tolist()) for r, x in zip(ratios, grids, strict=True)]
        if isinstance(folds, list):
            by_split = [[own.validate(*x) for x in searches] for own in data.each_split(folds)]
            errors = np.transpose(by_split, (1, 2, 0))
        else:
            errors = np.array([problem.cross_validate(*search).T for search in searches])
        ratio, alpha = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.mse_path_, self.alpha_ = np.squeeze(errors), grids[ratio, alpha]
        self.alphas_ = grids if size and len(ratios) > 1 else grids[0]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = float(ratios[ratio])
        _keep(data, [problem.whole.path(searches[ratio][0], [float(self.alpha_)])])
        return self

    def _grid_size(self) -> int | None:
        """How many alphas to take from the data, or None if they are given."""
        size = self.alphas
        if size is None or isinstance(size, str):  # before scikit-learn 1.9, `n_alphas` says
            size = 100 if self.n_alphas == "deprecated" else self.n_alphas
        return int(size) if isinstance(size, Integral) else None

    def _grid(self, whole: Whole, ratio: float, size: int | None) -> Floats:
        if size is None:
            for at, alpha in enumerate(self.alphas):
                check_scalar(alpha, f"alphas[{at}]", Real, min_val=0.0, include_boundaries="left")
            return np.sort(np.asarray(self.alphas, float))[::-1]
        largest = whole.largest_penalty(False) / ratio
        if largest <= _LEAST_ALPHA:
            return np.full(size, _LEAST_ALPHA)
        return np.sort(np.geomspace(largest, largest * self.eps, size))[::-1]


class ElasticNetCV(_Searching, linear_model.ElasticNetCV):  # type: ignore[misc]
    """scikit-learn's `ElasticNetCV`, solved exactly. One pass serves all the folds of a `KFold`.

    With `positive=True`, a matrix for `precompute` or routed metadata, the parent class fits.
    """


class LassoCV(_Searching, linear_model.LassoCV):  # type: ignore[misc]
    """scikit-learn's `LassoCV`, solved exactly, as `ElasticNetCV` is."""
