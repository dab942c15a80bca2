"""The fits at a sequence of penalties, and the choice among them."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from linmod.data import Floats, Indices
from linmod.errors import LinmodError
from linmod.inference.new_rows import is_vector
from linmod.selection.validation import pooled

from .columns import PenalizedColumns
from .problem import Shrinkage, TallOrWide, Whole

_GRID_SIZE = 100
_MOST_PENALTIES = 10_000


class Path(NamedTuple):
    """Each array has an entry, or a row, for each penalty, the largest first."""

    penalties: Floats
    intercepts: Floats
    slopes: Floats  # of the columns that are ever in the model
    columns: Indices  # which those are
    mse: Floats  # over the fitted rows
    cv_mse: Floats  # NaN without folds
    cv_se: Floats

    @property
    def best(self) -> int:
        return int(self.cv_mse.argmin())

    @property
    def marks(self) -> dict[str, float]:
        """The best penalty, and the largest that is within one standard error of it."""
        is_near = self.cv_mse <= self.cv_mse[self.best] + self.cv_se[self.best]
        return {"min": self.penalties[self.best], "1se": self.penalties[is_near.argmax()]}

    def only(self, position: int) -> "Path":
        rows = {name: x[[position]] for name, x in self._asdict().items() if name != "columns"}
        return Path(**rows, columns=self.columns)


class Regression(NamedTuple):
    """What all the fits along one path share."""

    columns: PenalizedColumns
    shrinkage: Shrinkage
    path: Path
    folds: int  # zero if the path is not cross-validated
    n: int
    means: Floats  # of the columns and, last, the response
    spreads: Floats  # their standard deviations
    notes: list[str]
    whole: Whole | None  # for other penalties. A saved model of wide data has none

    @property
    def method(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.shrinkage.l1_ratio, "elastic net")

    def coefficients(self, path: Path) -> Floats:
        """A row for each penalty, with any intercept and with the zeros that a path leaves out."""
        first = int(self.columns.intercept)
        values = np.zeros((len(path.penalties), len(self.columns.names)))
        values[:, :first], values[:, first + path.columns] = path.intercepts[:, None], path.slopes
        return values


def solve(whole: Whole, shrinkage: Shrinkage, penalties: Floats) -> Path:
    path, unknown = whole.path(shrinkage, penalties.tolist()), np.full(len(penalties), np.nan)
    return Path(penalties, path.intercepts, path.slopes, path.columns, path.mse, unknown, unknown)


def cross_validated(problem: TallOrWide, shrinkage: Shrinkage, path: Path) -> Path:
    errors = problem.cross_validate(shrinkage, path.penalties.tolist())
    has_vanished = not errors.any() and problem.whole.standard_deviations()[-1]
    if has_vanished or not np.isfinite(errors).all():
        raise LinmodError("The response's squares are too large or too small to hold. Rescale it.")
    cv_mse, cv_se = pooled(errors, problem.fold_weights)
    return path._replace(cv_mse=cv_mse, cv_se=cv_se)


def read_penalties(penalty: object) -> Floats:
    """The distinct values of a number or a sequence, the largest first."""
    given = list(penalty) if is_vector(penalty) else [np.asarray(penalty).item()]  # type: ignore[call-overload]
    if not (given and all(isinstance(x, Real) and 0 <= float(x) < np.inf for x in given)):
        raise LinmodError(
            f"penalty must be a number from 0 up, or a list of them, not {penalty!r:.60}."
        )
    if len(given) > _MOST_PENALTIES:
        raise LinmodError(
            f"There are {len(given):,} penalties, and the limit is {_MOST_PENALTIES:,}."
        )
    return np.unique(np.array(given, float))[::-1]


def grid(whole: Whole, shrinkage: Shrinkage, rows: int) -> Floats:
    """Penalties from one that leaves next to nothing, to one that is nearly least squares."""
    l1_ratio, standardize = shrinkage
    spreads = whole.standard_deviations()[:-1]
    variances = np.ones(1) if standardize or not spreads.any() else np.square(spreads[spreads > 0])
    is_wide = len(spreads) >= rows
    # The ridge part acts against the columns' variances, and the lasso's in the response's units.
    if l1_ratio == 0:
        top = 1e3 * variances.max() * max(1, len(spreads) / rows)
        return np.geomspace(top, (1e-3 if is_wide else 1e-5) * variances.min(), _GRID_SIZE)
    top, depth = whole.largest_penalty(standardize) or 1.0, 1e-2 if is_wide else 1e-4
    bottom = depth * top * np.sqrt(variances.min() / variances.max()) / l1_ratio
    if l1_ratio < 1:
        bottom = min(bottom, 10 * depth * variances.min() / (1 - l1_ratio))
    return np.geomspace(top / l1_ratio, bottom, _GRID_SIZE)
