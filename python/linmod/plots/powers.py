"""The Box-Cox profile."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from linmod.report.table import Table

from .canvas import BLUE, GUIDE, figure_of, panel
from .text import label_axes, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def profile(
    table: Table, marks: Sequence[float], cutoff: float, response: str, ax: "Axes | None"
) -> "Figure":
    from scipy.interpolate import PchipInterpolator

    powers, ax = table["power"], panel(ax)
    fine = np.union1d(np.linspace(powers[0], powers[-1], 200), powers)
    ax.plot(fine, PchipInterpolator(powers, table["loglik"])(fine), color=BLUE)
    ax.axhline(cutoff, **GUIDE)
    for mark in filter(np.isfinite, marks):
        ax.axvline(mark, **GUIDE)
    label_axes(ax, f"Power of {shortened(response)}", "Log-likelihood")
    return figure_of(ax)
