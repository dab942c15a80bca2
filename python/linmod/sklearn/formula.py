"""A formula as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from linmod.api import lm
from linmod.data import Column, Data, Floats, Frame, MatrixFrame, VectorLike, as_frame
from linmod.design.design import Functions
from linmod.errors import LinmodError
from linmod.estimate.arrays import RenamedFrame, is_named
from linmod.estimate.matrices import is_sparse
from linmod.formula import Name, parse_formula
from linmod.report.labels import unused

from .checked import read_weights


class _Columns(RenamedFrame):
    """A frame's columns as they are. Unlike the frame, it keeps an added response when reopened."""

    def _convert(self, name: str, position: int) -> Column:
        return self._frame.column(name)


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares on a formula, for pipelines, searches and `cross_val_score`.

    Levels and spline knots are learnt from the training rows alone. Incomplete rows are dropped
    in `fit`, and predicted as NaN.

    Args:
        formula: A right-hand side in the columns of X, such as `"~ x + g"`. The columns of a
            matrix are `x1`, `x2` and so on.
        unseen: What `predict` does with a level that the training rows lack, as in `Fit.predict`.
        baseline: As for `lm`.
        functions: As for `lm`.

    Attributes:
        coef_, intercept_: Those of the model's columns. An aliased coefficient is NaN.
        fit_: The `linmod.Fit`, for names, a summary and tests.
    """

    def __init__(
        self,
        formula: str = "~ .",
        *,
        unseen: str = "average",
        baseline: Mapping[str, object] | None = None,
        functions: Functions | None = None,
    ) -> None:
        self.formula = formula
        self.unseen = unseen
        self.baseline = baseline
        self.functions = functions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Data, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit `y` on the formula's terms. Rows pair by position, as elsewhere in scikit-learn."""
        validate_data(self, y=y, skip_check_array=True)  # refuses None
        frame, values = self._frame(X, reset=True), column_or_1d(y, dtype=np.float64, warn=True)
        assert_all_finite(values, input_name="y")
        response, tilde, terms = str(self.formula).partition("~")
        written = parse_formula(self.formula).expand(frame.names).response if tilde else None
        if not isinstance(written, Name | None):
            raise LinmodError(
                "The response is the y of fit(X, y), so leave the left of the ~ empty. "
                "To transform it, use scikit-learn's TransformedTargetRegressor."
            )
        name = unused("y", frame)  # type: ignore[arg-type]
        frame.columns[name] = frame.vector(values, "y")
        self.fit_ = fit = lm(
            f"{name} ~ {terms if tilde else response}",
            frame,
            weights=read_weights(sample_weight, len(values)),
            baseline=self.baseline,
            functions=self.functions,
        )
        first = int(fit.record.design.terms.intercept)
        self.coef_ = np.array(fit.coef.values[first:])
        self.intercept_ = fit.coef.values[0] if first else 0.0
        return self

    def predict(self, X: Data) -> Floats:
        """The prediction for each row."""
        check_is_fitted(self)
        return self.fit_.predict(self._frame(X, reset=False), unseen=self.unseen)  # type: ignore[call-overload, no-any-return]

    def _frame(self, x: Data, reset: bool) -> Frame:
        if is_named(x) and not (isinstance(x, np.ndarray) or is_sparse(x)):
            validate_data(self, x, reset=reset, skip_check_array=True)
            frame = as_frame(x)
            if all(isinstance(name, str) for name in getattr(x, "columns", ())):
                return _Columns(frame, frame.names, frame.index)
        matrix = validate_data(
            self, x, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        names = getattr(self, "feature_names_in_", [f"x{j + 1}" for j in range(matrix.shape[1])])
        return MatrixFrame(matrix, list(names), {})
