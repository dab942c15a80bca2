"""An estimator's data under scikit-learn's checks, but without its copies; and their folds."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import check_cv
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from linmod import _core
from linmod.data import Array, Codes, Data, Floats, Indices, VectorLike
from linmod.errors import DataError
from linmod.estimate.matrices import DenseOrSparse, is_sparse
from linmod.penalized.problem import TallOrWide, of_arrays

TrainAndTest: TypeAlias = tuple[Indices, Indices]  # the rows to train on, and those to test on

# Looking for values that are not finite would take as long as the pass, which finds them anyway.
_NUMBERS = {"y_numeric": True, "ensure_all_finite": False}


class CheckedData(NamedTuple):
    """Arrays that the core can borrow. They may still hold values that are not finite."""

    estimator: BaseEstimator
    x: DenseOrSparse
    y: Array
    weights: Floats | None

    @classmethod
    def of(
        cls,
        estimator: BaseEstimator,
        x: Data,
        y: VectorLike,
        weights: VectorLike,
        **allowed: object,
    ) -> Self:
        """`allowed` overrides the options of `validate_data` that say which shapes it takes."""
        is_plain = isinstance(x, np.ndarray) and isinstance(y, np.ndarray) and _are_plain(x, y)
        options = {"accept_sparse": ["csr", "csc", "coo"], "multi_output": True} | allowed
        matrix, response = validate_data(
            estimator, x, y, skip_check_array=is_plain, **_NUMBERS, **options
        )
        response = _borrowable(response.toarray() if is_sparse(response) else response)
        matrix = matrix if is_sparse(matrix) else _borrowable(matrix)
        return cls(estimator, matrix, response, read_weights(weights, len(response)))

    @property
    def dtype(self) -> type[np.float32] | type[np.float64]:
        """That of the results."""
        return np.float32 if self.x.dtype == np.float32 else np.float64

    def refuse_non_finite(self) -> None:
        assert_all_finite(self.x, estimator_name=type(self.estimator).__name__, input_name="X")
        assert_all_finite(self.y, input_name="y")

    def keep(self, paths: list[_core.Path]) -> None:
        """Sets the estimator's coefficients, from a path of one penalty for each target."""
        estimator, slopes = self.estimator, np.zeros((len(paths), self.x.shape[1]), self.dtype)
        for row, path in zip(slopes, paths, strict=True):
            row[path.columns] = path.slopes[0]
        intercepts = np.array([path.intercepts[0] for path in paths], self.dtype)
        intercept = intercepts if self.y.ndim == 2 else intercepts[0]
        estimator.coef_ = slopes[0] if len(paths) == 1 else slopes
        estimator.intercept_ = intercept if estimator.fit_intercept else 0.0

    def problem(self, codes: Codes | None = None) -> TallOrWide:
        estimator, x, y, weights = self
        try:
            problem = of_arrays(x, y, weights, bool(estimator.fit_intercept), codes)
        except DataError:
            self.refuse_non_finite()
            raise
        if codes is not None and len(problem.fold_weights) <= max(codes.max(), 1):
            raise DataError("A split has no weight in its training rows or in its test rows.")
        return problem

    def splits(self) -> list[TrainAndTest]:
        rows = np.arange(len(self.y))  # a split may also be a mask, or count from the end
        splits = check_cv(self.estimator.cv).split(self.x, self.y)
        return [(rows[training], rows[test]) for training, test in splits]

    def folds(self) -> Codes | list[TrainAndTest]:
        """Each row's fold, if the splits leave out each of some folds in turn; or the splits."""
        rows, cv = len(self.y), 5 if self.estimator.cv is None else self.estimator.cv
        if 2 <= (count := int(cv) if isinstance(cv, Integral) else 0) <= rows:
            # As KFold, without its lists of rows.
            sizes = rows // count + (np.arange(count) < rows % count)
            return np.repeat(np.arange(count, dtype=np.int32), sizes)
        splits, codes = self.splits(), np.full(rows, -1, np.int32)
        for fold, (training, test) in enumerate(splits):
            is_each_once = (np.bincount(np.r_[training, test], minlength=rows) == 1).all()
            if not (is_each_once and len(test) and (codes[test] < 0).all()):
                return splits
            codes[test] = fold
        return codes if codes.min() >= 0 and len(splits) > 1 else splits

    def each_split(self, splits: list[TrainAndTest]) -> Iterator[TallOrWide]:
        """For each, a problem of two folds: the training rows and the test rows."""
        x = self.x.tocsr() if is_sparse(self.x) else self.x
        for split in splits:
            rows = np.concatenate(split)
            codes = np.repeat(np.arange(2, dtype=np.int32), list(map(len, split)))
            weights = None if self.weights is None else self.weights[rows]
            yield CheckedData(self.estimator, x[rows], self.y[rows], weights).problem(codes)


def read_weights(weights: VectorLike, rows: int) -> Floats | None:
    if weights is None:
        return None
    if isinstance(weights, Real):
        weights = np.full(rows, weights)
    checked = _borrowable(
        check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    )
    if checked.ndim != 1:
        raise DataError("Sample weights must be 1D array or scalar.")
    if checked.shape != (rows,):
        raise DataError(f"sample_weight.shape == {checked.shape}, expected {(rows,)}!")
    if checked.min() < 0:
        raise DataError("Negative values in data passed to `sample_weight`.")
    if not checked.max():
        raise DataError("Sample weights must contain at least one non-zero number.")
    return checked


def _are_plain(x: Array, y: Array) -> bool:
    is_float64 = type(x) is type(y) is np.ndarray and x.dtype == y.dtype == np.float64
    is_aligned = x.flags.aligned and y.flags.aligned
    return bool(is_float64 and is_aligned and x.size and x.ndim == 2 and y.shape == x.shape[:1])


def _borrowable(values: Array) -> Array:
    is_known = values.dtype.kind in "biu" or values.dtype.char in "fd"
    is_native = values.dtype.isnative and values.flags.aligned
    return values if is_known and is_native else values.astype(np.float64)
