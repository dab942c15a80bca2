"""`RollingFit`: results with a row for each input row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from linmod.caching import cached_property
from linmod.data import Array, Floats, UserFrame
from linmod.errors import DataError
from linmod.estimate.arithmetic import ratio, read_only
from linmod.model.figures import Immutable
from linmod.report.table import Table

from .windows import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ARRAYS = ("r2", "sigma", "n", "residuals", "forecasts")


class RollingFit(Immutable):
    """The fits of `lm_rolling`. Each result has a row for each input row, in the input's order.

    A row is NaN if its window has too few complete rows, and a coefficient is NaN where its
    column is constant or aliased in the window. So is one that is measured from a level that the
    window lacks, such as a factor's baseline. All but `coef` are worked out when first read, and
    raise if the data have changed since. A pickle keeps the results, and no rows.
    """

    def __init__(self, series: Series, windows: str) -> None:
        self.formula = series.design.terms.formula
        self.names = series.design.headings
        self._series: Series | None = series
        groups = f", for each {' and '.join(series.keys.names)}" if series.keys else ""
        self._heading = f"{self.formula}, on {windows}{groups}"
        values = series.core.measure(series.design.program.columns(series.frame), ["coef"])
        self._coef = self._table("coefficients", values)

    def _rows(self, purpose: str) -> Series:
        if self._series is None:
            raise DataError(f"{purpose} needs the rows, which a pickle does not keep. Fit again.")
        return self._series

    def _measure(self, *names: str) -> Floats:
        core, design, frame, *_ = self._rows(names[0])
        inputs = design.program.columns(frame)
        core.check(inputs)
        return read_only(core.measure(inputs, names))

    def _table(self, title: str, values: Floats) -> Table:
        columns = dict(zip(self.names, values, strict=True))
        title, index = f"Rolling {title}: {self._heading}", self._rows(title).frame.index
        return Table(columns, index=index, title=title, user_names=True)

    @property
    def coef(self) -> Table:
        """A column for each coefficient, under the input's index."""
        return self._coef

    @cached_property
    def se(self) -> Table:
        """The classical standard errors, likewise.

        With a `half_life` they are those of `lm` with the fading weights, as is `sigma`. Both
        count faded rows in full, so test with `effective_se`.
        """
        return self._table("standard errors", self._measure("se"))

    @cached_property
    def effective_df(self) -> Floats:
        """Each window's residual degrees of freedom, with rows counted for what they are worth.

        Under fading weights w, a window is worth `sum(w)**2 / sum(w**2)` rows, by Kish's rule.
        """
        return read_only(np.subtract(*self._measure("effective_n", "rank")))

    @cached_property
    def effective_se(self) -> Table:
        """The standard errors on `effective_df`. With no `half_life`, they equal `se`."""
        df = np.subtract(*self._measure("n", "rank"))
        errors = np.transpose(self.se) * np.sqrt(ratio(df, self.effective_df))
        return self._table("effective standard errors", errors)

    @cached_property
    def r2(self) -> Floats:
        """Each window's R²."""
        return self._measure("r2")[0, :]

    @cached_property
    def sigma(self) -> Floats:
        """Each window's residual standard error."""
        return self._measure("sigma")[0, :]

    @cached_property
    def n(self) -> NDArray[np.int64]:
        """The complete rows with a positive weight in each window, whether or not it has a fit."""
        counts = self._measure("n")[0, :].astype(np.int64)
        counts.flags.writeable = False
        return counts

    @cached_property
    def residuals(self) -> Floats:
        """Each row's residual under its own window's fit."""
        return self._measure("residuals")[0, :]

    @cached_property
    def forecasts(self) -> Floats:
        """Each row as the window that ends just before it predicts it. It needs no response.

        A row that this window cannot estimate, such as one with a level that it lacks, is NaN.
        """
        return self._measure("forecasts")[0, :]

    def augment(self) -> UserFrame:
        """The data, in their own kind of frame, with every result added.

        The coefficient of `x` is in the column `coef_x`, and its standard error in `se_x`.
        """
        core, design, frame, *_ = self._rows("augment()")
        frame = frame.reopened()
        core.check(design.program.columns(frame))
        columns: dict[str, Array] = {f"coef_{name}": self.coef[name] for name in self.names}
        columns |= {f"se_{name}": self.se[name] for name in self.names}
        return frame.with_columns(columns | {name: getattr(self, name) for name in _ARRAYS})

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        keys: Sequence[object] | None = None,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Plot each coefficient over time, with its confidence band, and a line for each group.

        Args:
            terms: The coefficients' names. By default, all but the intercept.
            keys: The groups to draw. Past eight, lines are grey and have no bands.
            level: The bands' confidence level. They are made from `effective_se`.
            ax: Axes to draw one coefficient on.
        """
        from .plot import plot

        series = self._rows("plot()")
        return plot(series, self.coef, self.effective_se, self.effective_df, terms, keys, level, ax)

    def __repr__(self) -> str:
        return repr(self.coef)

    def _repr_html_(self) -> str:
        return self.coef._repr_html_()

    def __getstate__(self) -> dict[str, object]:
        results = {name: getattr(self, name) for name in ("se", "effective_se", *_ARRAYS)}
        return self.__dict__ | results | {"_series": None}
