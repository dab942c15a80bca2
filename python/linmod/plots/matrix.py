"""The scatter-plot matrix."""

from collections.abc import Sequence
from functools import cache
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from linmod.data import Array, Data, Floats, Frame, Indices, Mask, Numbers, as_frame
from linmod.diagnostics.correlation import cor, holds_numbers
from linmod.errors import DataError, as_names, listed

from .canvas import colours, figure_of, marker_of, on_axis, panels, show_dates
from .points import MOST_POINTS, binned, scatter
from .section import Split, split_by
from .text import legend, literal, shortened

_MOST_COLUMNS = 12
_MOST_LEVELS = 16
_CELLS = 50  # along each side of a shaded panel


def pairs(data: Data, columns: Sequence[str] | None, by: str | None) -> Figure:
    frame = as_frame(data)
    numbers = _numeric_columns(frame, columns, by)
    names, size = list(numbers), len(numbers)
    values = [on_axis(column.floats(), column) for column in numbers.values()]
    for name, own in zip(names, values, strict=True):
        if (infinite := np.flatnonzero(np.isinf(own))).size:
            row = frame.describe_row(int(infinite[0]))
            raise DataError(f"{name!r} is infinite at {row}. Correct it, or make it missing.")
    split = _split(frame, by)
    palette = colours(len(split.levels))
    present = [~np.isnan(own) for own in values]
    bins_of = cache(lambda column: binned(values[column], _CELLS))

    side = min(1.0 + 1.6 * size, 13)
    axes = panels(size, size, (side + (by is not None), side), "none")
    notes: list[str] = []
    for row, column in np.ndindex(size, size):
        ax, both = axes.item(row, column), present[row] & present[column]
        ax.set_title("", y=1)  # or else each panel is measured to place its title
        if row < column:
            _correlation(ax, frame, [names[row], names[column]], both)
            continue
        is_shaded = row > column and np.count_nonzero(both) > MOST_POINTS
        kept = slice(None) if is_shaded or both.all() else both
        x, y, codes = values[column][kept], values[row][kept], split.codes[kept]
        if row == column:
            _histogram(ax, x, codes, len(split.levels))
        else:
            bins = (bins_of(column), bins_of(row)) if is_shaded else None
            notes = scatter(ax, x, y, codes=codes, palette=palette, area=11, bins=bins)
            ax.sharex(axes[column, column])
            if column:
                ax.sharey(axes[row, 0])
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize="small")
        # Ticks on the inner panels would take most of the time to draw.
        ax.xaxis.set_visible(row == size - 1)
        ax.yaxis.set_visible(not column)
    for index, name in enumerate(names):
        for axis in (axes[-1, index].xaxis, axes[index, 0].yaxis)[: 2 if index else 1]:
            axis.set_label_text(shortened(name), **literal(name))
            if numbers[name].kind == "date":
                show_dates(axis, 4, numbers[name])

    figure = figure_of(axes[0, 0])
    figure.align_labels()
    if by is not None:
        marks = [Line2D([], [], c=c, marker=marker_of(at), ls="") for at, c in enumerate(palette)]
        legend(figure, marks, split.levels, by, is_beside=False)
    if notes:
        figure.supxlabel(notes[0], fontsize=7.5, alpha=0.75)
    _fit_margins(figure, axes, has_note=bool(notes))
    return figure


def _fit_margins(figure: Figure, axes: Array, has_note: bool) -> None:
    """Makes room for the outer labels. A layout engine would measure every panel, for seconds."""
    width, height = figure.bbox.size
    pad = 0.15 * figure.dpi
    left = max(ax.bbox.x0 - ax.yaxis.get_tightbbox().x0 for ax in axes[1:, 0])
    below = max(ax.bbox.y0 - ax.xaxis.get_tightbbox().y0 for ax in axes[-1])
    right = sum(box.get_window_extent().width for box in figure.legends)
    figure.subplots_adjust(
        left=(left + pad) / width,
        bottom=(below + pad * (1 + has_note)) / height,
        right=max(0.5, 1 - (right + pad) / width),
        top=1 - pad / height,
        wspace=0.12,
        hspace=0.12,
    )


def _numeric_columns(
    frame: Frame, columns: Sequence[str] | None, by: str | None
) -> dict[str, Numbers]:
    asked = [name for name in frame.names if name != by] if columns is None else columns
    asked = as_names("columns", asked)
    found = {name: frame.column(name) for name in asked if holds_numbers(frame, name)}
    numbers = cast(dict[str, Numbers], found)
    if columns is not None and (others := [name for name in asked if name not in numbers]):
        raise DataError(
            f"pairs() plots numbers, not {listed(map(repr, others))}. Pass a factor as by=."
        )
    if not 2 <= len(numbers) <= _MOST_COLUMNS:
        raise DataError(
            f"pairs() takes from 2 to {_MOST_COLUMNS} numeric columns, not {len(numbers):,}. "
            "Choose them with columns=."
        )
    if not frame.count_rows():
        raise DataError("The data have no rows to plot.")
    return numbers


def _split(frame: Frame, by: str | None) -> Split:
    if by is None:
        return Split("", [""], np.zeros(frame.count_rows(), dtype=np.intp), [])
    if not isinstance(by, str):
        raise DataError(f"by must be a column's name, not {type(by).__name__}.")
    split = split_by(frame, by, np.arange(frame.count_rows()))
    if len(split.levels) > _MOST_LEVELS:
        raise DataError(
            f"by={by!r} has {len(split.levels):,} levels, and colours can tell only "
            f"{_MOST_LEVELS} apart. Merge some, or leave by= out."
        )
    return split


def _histogram(ax: Axes, x: Floats, codes: Indices, count: int) -> None:
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    if not len(x):
        return
    index, edges, _ = binned(x, int(np.clip(np.sqrt(len(x)) * 1.5, 5, 40)))
    bins = len(edges) - 1
    counts = np.bincount(codes * bins + index, minlength=count * bins).reshape(count, bins)
    for own, top, colour in zip(counts, counts.cumsum(axis=0), colours(count), strict=True):
        steps = ax.stairs(top, edges, baseline=top - own, fill=True, color=colour, alpha=0.7)
        steps.sticky_edges.x.clear()


def _correlation(ax: Axes, frame: Frame, names: list[str], both: Mask) -> None:
    ax.set_axis_off()
    r = cor(frame, names)[0, 1] if both.any() else np.nan
    text = "r = " + ("NaN" if np.isnan(r) else f"{r:z.2f}".replace("-", "−"))
    size = 9 + 5 * np.nan_to_num(abs(r))
    ax.text(0.5, 0.5, text, ha="center", va="center", fontsize=size, transform=ax.transAxes)
