"""Adjusted means with their confidence intervals."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from linmod.data import Indices, level_name
from linmod.errors import LinmodError
from linmod.report.table import Table

from .canvas import colours, figure_of, panel
from .points import MARKERS
from .text import caption, label_axes, label_levels, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LINES = 16


def means(
    table: Table,
    factors: Sequence[str],
    by: Sequence[str],
    response: str,
    level: float,
    ax: "Axes | None",
) -> "Figure":
    """The first factor lies along the axis, and each combination of the others has a colour."""
    first, *others = [*factors, *by]
    (x, names), (codes, groups) = _coded(table, [first]), _coded(table, others)
    if len(groups) > _MOST_LINES:
        raise LinmodError(
            f"These means need {len(groups):,} lines, and a plot has at most {_MOST_LINES}. "
            "Name the factor with the most levels first, or choose some levels with at=."
        )
    is_numeric = table[first].dtype.kind == "f"
    places = table[first] if is_numeric else x.astype(float)
    step = np.diff(np.unique(places)).min(initial=math.inf) if len(names) > 1 else 1.0
    places = places + step * min(0.03 if is_numeric else 0.1, 0.6 / len(groups)) * (
        codes - (len(groups) - 1) / 2
    )
    size = float(np.interp(len(table), [30, 200], [1, 0.45]))

    ax, handles = panel(ax), []
    for code, colour in enumerate(colours(len(groups))):
        own = np.flatnonzero(codes == code)[np.argsort(places[codes == code])]
        ax.vlines(
            places[own], table["lower"][own], table["upper"][own], color=colour, lw=1.6 * size
        )
        # Lines that are not parallel show an interaction.
        style = MARKERS[code % len(MARKERS)] + "-" * (is_numeric or bool(others))
        handles += ax.plot(
            places[own], table["estimate"][own], style, color=colour, ms=6 * size, lw=size
        )
    notes = [f"{100 * level:g}% limits for each mean; pairs() tests their differences."]
    notes += [] if is_numeric else label_levels(ax, names, bool(others))
    if lost := int(np.isnan(table["estimate"]).sum()):
        notes.append(f"Not shown: {lost:,} that cannot be estimated.")
    if others:
        legend(ax, handles, groups, ", ".join(others), is_beside=True)
    label_axes(ax, first, f"Adjusted mean of {response}")
    caption(ax, notes)
    return figure_of(ax)


def _coded(table: Table, columns: Sequence[str]) -> tuple[Indices, list[str]]:
    """Each row's combination of some columns, numbered as they come, and the name of each."""
    found: dict[str, int] = {}
    names = (
        ", ".join(level_name(table[row, name]) for name in columns) for row in range(len(table))
    )
    return np.array([found.setdefault(name, len(found)) for name in names]), list(found)
