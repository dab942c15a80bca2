"""`PenalizedFit`: one penalty's coefficients, and the path that they lie on."""

import math
from typing import TYPE_CHECKING, Literal, NoReturn

import numpy as np

from linmod.caching import cached_property
from linmod.data import Array, Data, Floats, Mask, VectorLike
from linmod.design import Design
from linmod.design.design import Functions
from linmod.errors import DataError, LinmodError, UnavailableError, choose
from linmod.estimate.arithmetic import read_only
from linmod.inference.predict import UNSEEN
from linmod.model.figures import Immutable
from linmod.model.fit import Fit
from linmod.report.digits import format_number
from linmod.report.strings import abridged
from linmod.report.table import Table
from linmod.report.vector import Vector

from .columns import DesignColumns
from .path import Path, Regression, read_penalties, solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Past so many coefficients, displays leave out those that are zero.
_MOST_SHOWN = 12


class PenalizedFit(Immutable):
    """A fit by `ridge`, `lasso` or `elastic_net`, at one penalty. It has no p-values."""

    def __init__(self, regression: Regression, chosen: Path) -> None:
        self._regression, self._chosen = regression, chosen

    def __repr__(self) -> str:
        lines = f"{self._title()}\nObservations: {self.n:,}, penalty: {self.penalty:.4g}"
        return f"{lines}\n\n{self.coef[self._shown()]}"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Fit, name):
            raise AttributeError(f"A PenalizedFit has no attribute {name!r}.")
        raise UnavailableError(
            f"A penalised fit has no p-values, errors or diagnostics, so it has no {name}. "
            "Judge it by its path, plot_cv() or score(); for inference, use lm()."
        )

    @property
    def method(self) -> str:
        """`"ridge"`, `"lasso"` or `"elastic net"`."""
        return self._regression.method

    @property
    def penalty(self) -> float:
        """The penalty of this fit."""
        return float(self._chosen.penalties[0])

    @property
    def l1_ratio(self) -> float:
        """The lasso's share of the penalty."""
        return self._regression.shrinkage.l1_ratio

    @property
    def standardize(self) -> bool:
        """Whether the penalty is on the coefficients of standardised columns."""
        return self._regression.shrinkage.standardize

    @property
    def design(self) -> Design | None:
        """How the formula met the data, for the package's own tables. A wide matrix has none."""
        columns = self._regression.columns
        return columns.design if isinstance(columns, DesignColumns) else None

    @property
    def formula(self) -> str | None:
        """The formula; None for a sparse or wide matrix."""
        return None if self.design is None else self.design.terms.formula

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return list(self._regression.columns.names)

    @cached_property
    def coef(self) -> Vector:
        """The coefficients, in the data's units."""
        values = read_only(self._regression.coefficients(self._chosen)[0])
        return Vector(values, self._regression.columns.names)

    @property
    def n(self) -> int:
        """The number of rows used: complete and of positive weight."""
        return self._regression.n

    @property
    def r2(self) -> float:
        """R² on the fitted rows: about the mean if there is an intercept, and else about zero."""
        own = self._regression
        norm = math.hypot(own.spreads[-1], 0 if own.columns.intercept else own.means[-1])
        return 1 - float(self._chosen.mse[0]) / norm / norm if norm else math.nan

    @property
    def notes(self) -> list[str]:
        """The remarks that the summary prints."""
        own, notes = self._regression, list(self._regression.notes)
        if own.folds and 0 < own.path.best == len(own.path.penalties) - 1:
            notes.append("The smallest penalty tried was the best, so a smaller one may do better.")
        return notes

    @property
    def path(self) -> Table:
        """`penalty nonzero cv_mse cv_se` for each penalty, the largest first.

        `cv_mse` pools the rows. `cv_se` is the root of the folds' variance about it, weighted by
        their sizes, over (folds - 1). Both are NaN if `penalty` was one number.
        """
        return Table(_figures(self._regression.path), title="Path of penalties")

    @property
    def coef_path(self) -> Table:
        """The coefficients, with a row for each row of `path`."""
        values = self._regression.coefficients(self._regression.path)
        names = design.headings if (design := self.design) else self.names
        return Table(dict(zip(names, values.T, strict=True)), user_names=True)

    @property
    def fitted(self) -> Floats:
        """The fitted value of each input row; NaN where the row was left out."""
        return self._per_row[0, :]

    @property
    def residuals(self) -> Floats:
        """The response less the fitted value; NaN where the row was left out."""
        return self._per_row[1, :]

    @cached_property
    def _per_row(self) -> Floats:
        own = self._regression
        return read_only(own.columns.fitted_and_residuals(self.coef.values, own.whole))

    def at(self, penalty: float | Literal["min", "1se"]) -> "PenalizedFit":
        """The exact fit at another penalty.

        `"min"` is the one with the least `cv_mse`, and `"1se"` the largest within one `cv_se`.
        """
        own, path = self._regression, self._regression.path
        if isinstance(penalty, str):
            choose("A penalty given by name", penalty, ("min", "1se"))
            if not own.folds:
                raise LinmodError(f"at({penalty!r}) needs a cross-validation. Leave penalty= out.")
            penalty = path.marks[penalty]
        if len(asked := read_penalties(penalty)) > 1:
            raise LinmodError("at() takes one penalty.")
        if asked[0] in path.penalties:
            return PenalizedFit(own, path.only(int(np.argmax(path.penalties == asked[0]))))
        if own.whole is None:
            raise DataError(
                "A saved model of wide data has only the penalties on its path, since others need "
                "its rows. Fit it again with this penalty."
            )
        return PenalizedFit(own, solve(own.whole, own.shrinkage, asked))

    def predict(self, new: Data = None, interval: None = None, *, unseen: str = "error") -> Floats:
        """Predictions for new rows, or by default the fitted ones, as from `Fit.predict`."""
        if interval is not None:
            raise UnavailableError("A penalised fit has no intervals. For those, use lm().")
        choose("unseen", unseen, UNSEEN)
        if new is None:
            return self.fitted
        return self._regression.columns.predict(self.coef.values, new, unseen)  # type: ignore[return-value]

    def score(self, new: Data, y: VectorLike = None, *, unseen: str = "error") -> Table:
        """`mse`, `rmse`, `mae` and `r2` on new rows, whose response is in `new` or else `y`."""
        choose("unseen", unseen, UNSEEN)
        return self._regression.columns.score(self.coef.values, new, y, unseen)

    def tidy(self) -> Table:
        """Each coefficient: its `estimate`, and `per_sd`, for one standard deviation."""
        return self._estimates(np.ones(len(self.coef), bool), "", ())

    def glance(self) -> Table:
        """One row: this penalty's figures from `path`, with `r2` and `n`."""
        return Table({**_figures(self._chosen), "r2": [self.r2], "n": [self.n]})

    def summary(self) -> Table:
        """The coefficients, the penalty and its cross-validated error, and the notes."""
        own, chosen, shown = self._regression, self._chosen, self._shown()
        mix = f" (l1_ratio {self.l1_ratio:g})" if 0 < self.l1_ratio < 1 else ""
        count = f"{np.count_nonzero(chosen.slopes):,} of {len(own.spreads) - 1:,}"
        only = "" if shown.all() else ", and only they are shown"
        lines = [f"Penalty: {self.penalty:.4g}{mix}. {count} slopes are not zero{only}."]
        if not np.isnan(mse := chosen.cv_mse[0]):
            lines.append(
                f"Cross-validated MSE: {format_number(mse)} "
                f"(standard error {format_number(chosen.cv_se[0], 3)}), over {own.folds:,} folds."
            )
        lines.append(f"R-squared on the fitted rows: {self.r2:.4g}. Observations: {self.n:,}.")
        return self._estimates(shown, self._title(), (*lines, *self.notes))

    def _title(self) -> str:
        title, design = f"{self.method.capitalize()} regression", self.design
        is_written = design is not None and design.recipe.matrix is None
        return f"{title}: {abridged(str(self.formula))}" if is_written else title

    def _shown(self) -> Mask:
        return np.not_equal(self.coef.values, 0) | (len(self.coef) <= _MOST_SHOWN)

    def _estimates(self, shown: Mask, title: str, notes: tuple[str, ...]) -> Table:
        own, estimates = self._regression, self.coef[shown]
        spreads = np.r_[[np.nan] * own.columns.intercept, own.spreads[:-1]][shown]
        columns = {"estimate": estimates.values, "per_sd": estimates.values * spreads}
        untested = np.flatnonzero(np.isnan(spreads)).tolist()
        return Table(columns, estimates.names, title=title, notes=notes, untested=untested)

    def plot_path(self, *, ax: "Axes | None" = None) -> "Figure":
        """Each coefficient, times its column's standard deviation, against the penalty."""
        from linmod.plots.tuning import coefficient_path

        own, path = self._regression, self._regression.path
        names = [own.columns.names[column + own.columns.intercept] for column in path.columns]
        slopes = path.slopes * own.spreads[path.columns]
        return coefficient_path(path.penalties, slopes, names, {"this fit": self.penalty}, ax)

    def plot_cv(self, *, ax: "Axes | None" = None) -> "Figure":
        """The cross-validated error against the penalty, with `"min"` and `"1se"` marked."""
        from linmod.plots.tuning import cross_validated_error

        path = self._regression.path
        return cross_validated_error(path.penalties, path.cv_mse, path.cv_se, path.marks, ax)

    def to_json(self) -> str:
        """The model and its path, with no rows, as text that `linmod.from_json` loads."""
        from .saved import to_json

        return to_json(self._regression, self._chosen)

    def __reduce__(self) -> tuple[object, ...]:
        from linmod.saving.state import own_functions

        return unpickle, (self.to_json(), {} if self.design is None else own_functions(self.design))


def unpickle(text: str, functions: Functions) -> PenalizedFit:
    """Pickles name this function, so it has to keep its name and its module."""
    from linmod.saving.envelope import unseal

    from .saved import restore

    return PenalizedFit(*restore(unseal(text), functions))


def _figures(path: Path) -> dict[str, Array]:
    sizes = {"penalty": path.penalties, "nonzero": np.count_nonzero(path.slopes, axis=1)}
    return sizes | {"cv_mse": path.cv_mse, "cv_se": path.cv_se}
