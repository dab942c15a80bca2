"""Coefficients and their confidence intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from linmod.errors import LinmodError
from linmod.estimate.record import Estimate
from linmod.inference.tables import tidy

from .canvas import BLUE, GREY, GUIDE, figure_of, panel
from .text import caption, label_axes, label_ticks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMES = 50


def coefficients(fit: Estimate, level: float, intercept: bool, ax: Any) -> "Figure":
    table = tidy(fit, level)
    if not len(table):
        raise LinmodError("The model has no coefficients to plot.")
    first = int(fit.design.terms.intercept and not intercept and len(table) > 1)
    names = table.rows[first:]
    estimate, lower, upper = (table[name][first:] for name in ("estimate", "lower", "upper"))
    places, is_crowded = np.arange(len(names)), len(names) > _MOST_NAMES

    ax = panel(ax, (6.0, 1.3 + min(0.3 * len(names), 3 + 0.12 * min(len(names), _MOST_NAMES))))
    ax.axvline(0, **GUIDE)
    ax.hlines(places, lower, upper, color=BLUE, linewidth=0.5 if is_crowded else 1.6)
    ax.plot(estimate, places, "o", color=BLUE, markersize=2 if is_crowded else 5)
    notes = [*table.notes, *label_ticks(ax.yaxis, names, _MOST_NAMES)]
    aliased = places[np.isnan(estimate)]
    if is_crowded and aliased.size:
        notes.append(f"Not shown: {aliased.size:,} aliased.")
    for place in () if is_crowded else aliased:
        ax.text(0, place, " aliased", va="center", color=GREY, fontsize="small", style="italic")
    if unbounded := int(np.sum(np.isnan(lower) & ~np.isnan(estimate))):
        notes.append(f"The standard error is undefined for {unbounded:,} of them.")
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    label_axes(ax, f"Estimate and {100 * level:g}% confidence interval", "")
    caption(ax, notes)
    return figure_of(ax)
