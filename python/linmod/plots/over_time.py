"""Coefficients over time, with their confidence bands."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linmod.data import Floats, Indices, Numbers

from .canvas import GREY, GUIDE, PALETTE, figure_of, on_axis, panel, panels, show_dates
from .text import caption, label_axes, legend, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Line(NamedTuple):
    """One group's coefficient."""

    key: str
    x: Floats
    estimate: Floats
    margin: Floats | None  # half the width of its band


def along(times: Numbers, rows: Indices) -> Floats:
    """Where some rows lie on the axis of time."""
    return on_axis(times.take(rows).floats(), times)


def coefficients(
    lines: Mapping[str, Sequence[Line]],
    time: str,
    are_dates: bool,
    groups: str,
    level: float,
    notes: Sequence[str],
    ax: "Axes | None",
) -> "Figure":
    """A panel for each coefficient. `time` and `groups` name the axis and the legend."""
    size = (7.0, 1.2 + 2.2 * len(lines))
    axes = panels(len(lines), 1, size)[:, 0] if ax is None else [panel(ax)]
    first = next(iter(lines.values()))
    is_crowded = len(first) > len(PALETTE)
    has_bands = not is_crowded and any(line.margin is not None for line in first)
    for own, (name, drawn) in zip(axes, lines.items(), strict=True):
        for number, line in enumerate(drawn):
            if is_crowded:
                own.plot(line.x, line.estimate, color=GREY, linewidth=0.5, alpha=0.4)
                continue
            own.plot(line.x, line.estimate, color=PALETTE[number], linewidth=1.3)
            if line.margin is not None:
                limits = line.estimate - line.margin, line.estimate + line.margin
                own.fill_between(line.x, *limits, color=PALETTE[number], alpha=0.18, linewidth=0)
        if groups and not is_crowded and own is axes[0]:
            keys = [line.key for line in drawn]
            legend(
                own, own.lines[-len(keys) :], keys, groups, loc="upper left", bbox_to_anchor=(1, 1)
            )
        if has_bands:
            _leave_out_wild_bands(own, drawn)
        if np.prod(own.get_ylim()) < 0:
            own.axhline(0, **GUIDE)
        if own is not axes[0]:
            own.sharex(axes[0])
        if are_dates:
            show_dates(own.xaxis)
        label_axes(own, time if own is axes[-1] else "", shortened(name))
    bands = [f"Bands are {100 * level:g}% confidence intervals."] if has_bands else []
    caption(axes[-1], [*bands, *notes])
    return figure_of(axes[0])


def _leave_out_wild_bands(ax: "Axes", lines: Sequence[Line]) -> None:
    """The first windows of a growing series have bands that would flatten all the rest."""
    estimates = np.concatenate([line.estimate for line in lines])
    margins = np.concatenate([line.margin for line in lines if line.margin is not None])
    if (is_known := np.isfinite(margins)).any() and (usual := np.median(margins[is_known])) > 0:
        reach = np.fmin(margins, 5 * usual)
        low, high = np.nanmin(estimates - reach), np.nanmax(estimates + reach)
        ax.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
