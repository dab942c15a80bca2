"""`GradientFit`, and the way to one from the user's arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
from scipy import sparse

from linmod.data import Floats
from linmod.errors import DataError, LinmodError, choose, warn
from linmod.estimate.arithmetic import read_only
from linmod.model.fit import Fit
from linmod.report.vector import Vector

from .descent import Columns, Descent
from .inputs import column_names, complete_rows, frame_of, read_matrix, read_vector, rows_with_nan

_TOLERANCE = 1e-12
# A flat gradient is not enough where the columns are so collinear as to leave this error.
_WORST_ERROR = 1e-6


class UnavailableError(LinmodError, AttributeError):
    """A result that this kind of fit does not have."""


@dataclass(frozen=True, eq=False)
class GradientFit:
    """A fit by `ols(X, y, solver="gradient")`: coefficients and predictions, without inference.

    Attributes:
        coef: The coefficients, by name or position.
        history: The cost, which is the weighted mean squared residual, at the start and after
            each iteration.
        converged: Whether the descent reached its tolerance.
        n: The number of rows used: complete and of positive weight.
        r2: R², about the mean if there is an intercept and about zero otherwise.
    """

    coef: Vector
    history: Floats
    converged: bool
    n: int
    r2: float
    _intercept: bool
    _rows: tuple[Floats, Floats] | None = None  # fitted values and residuals

    @classmethod
    def _of(cls, descent: Descent, names: list[str], intercept: bool, n: int) -> Self:
        values = np.append([descent.intercept] * intercept, descent.slopes)
        coef = Vector(read_only(values), ["(Intercept)"] * intercept + names)
        return cls(coef, read_only(descent.history), descent.converged, n, descent.r2, intercept)

    def __repr__(self) -> str:
        outcome = "converged" if self.converged else "not converged"
        steps = f"{self.iterations:,} iteration{'s' * (self.iterations != 1)}"
        return f"Linear regression by conjugate gradients: {outcome} after {steps}\n\n{self.coef}"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_rows": None}

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Fit, name):
            raise AttributeError(f"A GradientFit has no attribute {name!r}.")
        raise UnavailableError(
            f"The gradient solver gives coefficients and predictions, without inference, so it "
            f'has no {name}. For that, fit a dense X with solver="direct".'
        )

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return self.coef.names

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return len(self.history) - 1

    @property
    def fitted(self) -> Floats:
        """The fitted value of each input row; NaN where the row was left out."""
        return self._need_rows()[0]

    @property
    def residuals(self) -> Floats:
        """The response less the fitted value; NaN where the row was left out."""
        return self._need_rows()[1]

    def _need_rows(self) -> tuple[Floats, Floats]:
        if self._rows is None:
            raise DataError("This fit does not keep its rows. Pass them to predict().")
        return self._rows

    def predict(self, new: Any = None, interval: str | None = None, **options: Any) -> Floats:
        """Predictions for a matrix, dense or sparse, or a frame; NaN where a row is incomplete.

        By default they are those of the fitted rows. Intervals are refused.
        """
        if interval is not None or options:
            option = "interval" if interval is not None else next(iter(options))
            raise UnavailableError(
                f"The gradient solver gives no inference, so predict() takes no {option}=. "
                'For intervals, fit a dense X with solver="direct".'
            )
        if new is None:
            return self.fitted
        names, slopes = self.names[self._intercept :], self.coef.values[self._intercept :]
        x = read_matrix(new, names)
        if x.shape[1] == 1 and len(names) > 1 and np.ndim(new) == 1:
            x = x.T.tocsr() if sparse.issparse(x) else x.T  # one row
        if x.shape[1] != len(names):
            raise DataError(f"The fit has {len(names)} columns, but the new X has {x.shape[1]}.")
        rows_with_nan(x, "X")
        predictions: Floats = x @ slopes + (self.coef.values[0] if self._intercept else 0.0)
        return predictions


def fit_gradient(
    X: Any, y: Any, intercept: bool, weights: Any, names: Sequence[str] | None, missing: str
) -> GradientFit:
    """What `ols` does for `solver="gradient"`."""
    choose("intercept", intercept, (True, False))
    x, intercept = read_matrix(X), bool(intercept)
    labels = column_names(X, x.shape[1], names)
    if y is None or isinstance(y, str):
        raise DataError(f"y must have a value for each row of X, not be {y!r}.")
    frame = frame_of(X, y, x.shape[0])
    y = read_vector(frame, y, "y")
    weights = None if weights is None else read_vector(frame, weights, "weights=")
    complete = complete_rows(x, y, weights, missing)
    used: Any = slice(None) if complete.all() else complete
    if used is complete:
        x, weights = x[np.flatnonzero(used)], None if weights is None else weights[used]

    descent = Descent(Columns(x, weights, intercept), y[used])
    descent.run(_TOLERANCE)
    n = x.shape[0] if weights is None else int(np.count_nonzero(weights))
    residuals = np.full(len(y), np.nan)
    residuals[used] = descent.residuals
    fit = replace(
        GradientFit._of(descent, labels, intercept, n),
        converged=descent.converged and descent.error <= _WORST_ERROR,
        _rows=(read_only(y - residuals), read_only(residuals)),
    )
    if not fit.converged:
        warn(
            f"The gradient solver did not converge in {fit.iterations:,} iterations, so the "
            "coefficients may be far off: the columns are nearly collinear. Drop or combine "
            'some, or use solver="direct".'
        )
    return fit
