"""Figures, axes and colours. Style is set on each artist, never globally."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from linmod.data import MICROSECONDS_PER_DAY, Floats, Numbers
from linmod.errors import LinmodError
from linmod.report.optional import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#F0E442")
BLUE, VERMILION = PALETTE[:2]
GREY = "#7F7F7F"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 1.5}


def pyplot() -> Any:
    require("matplotlib", "Plotting", '"linmod[plot]"')
    return require("matplotlib.pyplot", "Plotting")


def panels(rows: int, columns: int, size: tuple[float, float], layout: str = "constrained") -> Any:
    """A two-dimensional array of axes, on a new figure that `plt.show()` knows of."""
    _, axes = pyplot().subplots(rows, columns, figsize=size, layout=layout, squeeze=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def panel(ax: Any, size: tuple[float, float] = (6.0, 4.2)) -> Any:
    """The user's axes, or else new ones."""
    if ax is None:
        return panels(1, 1, size)[0, 0]
    if not isinstance(ax, pyplot().Axes):
        raise LinmodError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def figure_of(ax: Any) -> "Figure":
    """The figure to return, set to appear once in a notebook."""
    figure = ax.figure.figure  # the whole figure, if the axes are in a subfigure
    figure._repr_mimebundle_ = partial(_leave_pyplot, figure)
    return cast("Figure", figure)


def _leave_pyplot(figure: Any, **_: Any) -> None:
    """A notebook displays a cell's value and then each open figure, so a displayed one closes."""
    if "inline" in pyplot().get_backend():
        pyplot().close(figure)


def colours(count: int) -> Floats:
    """A row of red, green and blue for each level: the palette, or a ramp if that runs out."""
    from matplotlib import colormaps, colors

    if count <= len(PALETTE):
        return np.asarray(colors.to_rgba_array(PALETTE[:count]))[:, :3]
    return np.asarray(colormaps["viridis"](np.linspace(0, 0.9, count)))[:, :3]


def axis_unit(column: Numbers) -> float:
    """How many of a column's stored units make one on an axis. Times are drawn in days."""
    return MICROSECONDS_PER_DAY if column.kind in ("date", "duration") else 1.0


def on_axis(values: Floats, column: Numbers) -> Floats:
    """Where a column's values lie on an axis."""
    from matplotlib.dates import date2num

    origin = date2num(np.datetime64(0, "D")) if column.kind == "date" else 0.0  # type: ignore[no-untyped-call]
    return values / axis_unit(column) + float(origin)


def show_dates(axis: Any, most: int = 8) -> None:
    dates = require("matplotlib.dates", "Plotting")
    locator = dates.AutoDateLocator(minticks=most // 3, maxticks=most)
    axis.axis_date()
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))
