"""`GradientFit`, and the way to one from the user's arrays."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from linmod.data import Data, Floats
from linmod.errors import DataError, UnavailableError, counted, warn
from linmod.estimate.arithmetic import read_only
from linmod.estimate.matrices import MatrixRows, predict_matrix
from linmod.model.figures import Immutable
from linmod.model.fit import Fit
from linmod.report.vector import Vector

from .descent import Descent, ScaledColumns

_TOLERANCE = 1e-12
# A flat gradient is not enough where the columns are so collinear as to leave this error.
_WORST_ERROR = 1e-6


@dataclass(frozen=True, eq=False)
class GradientFit(Immutable):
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

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        steps = counted(self.iterations, "iteration")
        return f"Linear regression by conjugate gradients: {state} after {steps}\n\n{self.coef}"

    def __getstate__(self) -> dict[str, object]:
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

    def predict(self, new: Data = None, interval: str | None = None, **options: object) -> Floats:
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
        return predict_matrix(new, self.names, self.coef.values, self._intercept)


def outcome(descent: Descent, names: list[str], intercept: bool, n: int) -> GradientFit:
    """Where a descent has got to, without its rows."""
    coef = Vector(read_only(np.append([descent.intercept] * intercept, descent.slopes)), names)
    return GradientFit(
        coef, read_only(descent.history), descent.converged, n, descent.r2, intercept
    )


def fit_gradient(rows: MatrixRows, intercept: bool) -> GradientFit:
    """What `ols` does for `solver="gradient"`."""
    descent = Descent(ScaledColumns(rows.x, rows.weights, intercept), rows.y)
    descent.run(_TOLERANCE)
    fitted, residuals = values = np.full((2, len(rows.is_complete)), np.nan)
    values[:, rows.is_complete] = rows.y - descent.residuals, descent.residuals
    fit = replace(
        outcome(descent, rows.names, intercept, rows.n),
        converged=descent.converged and descent.error <= _WORST_ERROR,
        _rows=(read_only(fitted), read_only(residuals)),
    )
    if not fit.converged:
        warn(
            f"The gradient solver did not converge in {fit.iterations:,} iterations, so the "
            "coefficients may be far off: the columns are nearly collinear. Drop or combine "
            'some, or use solver="direct".'
        )
    return fit
