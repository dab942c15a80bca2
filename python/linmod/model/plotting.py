"""The methods of a fit that draw it. matplotlib is loaded with the first."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .figures import Figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from linmod.plots.lines import Interval
    from linmod.report.choice import Selection


class Plotting(Figures):
    __slots__ = ()

    def plot(
        self, which: str | None = None, *, ax: "Axes | None" = None, labels: int = 3
    ) -> "Figure":
        """Diagnostic plots of the residuals. Like every plot, it needs the extra `plot`.

        Args:
            which: One panel, `"residuals"`, `"qq"`, `"scale"` or `"leverage"`. By default, all.
                A fit with no leverages has only the first three, in units of `sigma`.
            ax: Where to draw a single panel.
            labels: How many of the most extreme rows to label.
        """
        from linmod.plots.diagnostic import diagnostics

        return diagnostics(self._record, which, ax, labels)

    def plot_fit(
        self,
        x: str | None = None,
        *,
        by: str | bool | None = None,
        interval: "Interval" = "auto",
        residuals: bool = False,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The points and the fitted line against one column, with bands.

        Args:
            x: The column. It may be left out if the model has only one.
            by: The factor that gets a line for each level, or `False` for one line. By default,
                the model's own, if it has one of at most 8 levels.
            interval: `"confidence"`, `"prediction"`, `"both"`, or `None` for no bands. By default
                one line gets both, two or three get the first, and more get none.
            residuals: Draw a segment from each point to the line.
            level: The bands' coverage.
            ax: Where to draw.
        """
        from linmod.plots.lines import fitted_line

        return fitted_line(self._record, x, by, level, interval, residuals, ax)

    def plot_effects(
        self,
        variables: str | Sequence[str] | None = None,
        *,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """A panel for each variable: its fitted effect, a confidence band and partial residuals.

        Args:
            variables: The columns to show. By default, the model's first 24.
            level: The bands' coverage.
            ax: Where to draw a single panel.
        """
        from linmod.plots.effects import effects

        return effects(self._record, variables, level, ax)

    def plot_squares(self) -> "Figure":
        """The total sum of squares, and its two parts: the model's and the residuals'."""
        from linmod.plots.squares import sums_of_squares

        return sums_of_squares(self._record.least_squares("plot_squares()"))

    def plot_partial(self, term: str, *, ax: "Axes | None" = None) -> "Figure":
        """The added-variable plot of a term: it and the response, each less the other terms."""
        from linmod.plots.partial import added_variable

        return added_variable(self._record.least_squares("plot_partial()"), term, ax)

    def plot_coef(
        self,
        terms: "Selection" = None,
        *,
        standardized: bool = False,
        level: float = 0.95,
        intercept: bool = False,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The coefficients with their confidence intervals.

        An `i()` term is drawn along its own axis, with its reference at zero.

        Args:
            terms: The terms or coefficients to draw, as for `keep` in `compare`.
            standardized: Draw those of `standardized()`.
            level: The intervals' coverage.
            intercept: Whether to draw it with the others.
            ax: Where to draw.
        """
        from linmod.plots.intervals import coefficients

        return coefficients(self._record, terms, level, intercept, standardized, ax)
