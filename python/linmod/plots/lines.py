"""The data with the fitted line, or a line for each level, and the bands around it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from linmod.data import Floats, Numbers
from linmod.estimate.notes import covariance_note
from linmod.estimate.record import Estimate
from linmod.estimate.tails import t_multiplier

from .canvas import GUIDE, PALETTE, colours, figure_of, on_axis, panel, pyplot, show_dates
from .curves import Curve, curve_of, heights, reaches
from .points import MARKERS, MOST_POINTS, Indices, scatter
from .section import Section
from .text import caption, label_axes, label_ticks, legend, name_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BANDS = len(PALETTE)
_MOST_IN_LEGEND = 16
_MOST_LINES = 60
_MOST_TICKS = 30


def fitted_line(fit: Estimate, x: str | None, by: str | None, level: float, ax: Any) -> "Figure":
    t_multiplier(level, fit.df_tests)  # refuses a bad level before there is a figure
    section = Section(fit, x, by)
    count = len(section.by.levels) if section.by else 1
    codes = section.by.codes if section.by else np.zeros(len(section.rows), dtype=np.intp)
    values = section.across.codes.astype(float) if section.across else section.floats(section.x)
    sizes = np.bincount(codes, minlength=count)
    drawn = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_LINES, np.count_nonzero(sizes))])
    curves = [curve_of(section, int(code), values[codes == code]) for code in drawn]
    # Where other columns are held, the points move as the line does, so the bands still fit them.
    centres = heights(section, values, codes) if section.held else fit.fitted[section.rows]
    y = centres + fit.residuals[section.rows]

    ax = panel(ax)
    draw = _along_numbers if section.across is None else _across_levels
    places, notes = draw(ax, section, curves, values, codes, level)
    shown: Any = np.isfinite(places + y)
    shown = slice(None) if shown.all() else shown
    weights = None if section.design.weight is None else section.weights[shown]
    notes += scatter(ax, places[shown], y[shown], codes=codes[shown], count=count, weights=weights)

    response = name_of(section.design.terms.response)
    is_duration = section.frame.column(section.x).kind == "duration" and not section.across
    label_axes(
        ax, section.x + " (days)" * is_duration, response + ", adjusted" * bool(section.held)
    )
    if section.held:
        notes.append(f"The fit and the points are adjusted to {section.describe_held()}.")
    if not all(curve.is_estimable.all() for curve in curves):
        notes.append("Aliased coefficients count as 0.")
    caption(ax, notes + _key(ax, section, curves))
    return figure_of(ax)


def _limits_note(section: Section, level: float, inner: str, outer: str) -> list[str]:
    if not section.fit.df_resid:
        return ["No degrees of freedom are left for intervals."]
    weighted = " at the mean weight" * (section.design.weight is not None)
    note = f"{100 * level:g}% limits for the mean ({inner}) and for a new row{weighted} ({outer})."
    return [note, *covariance_note(section.fit)]


def _along_numbers(
    ax: Any, section: Section, curves: list[Curve], values: Floats, codes: Indices, level: float
) -> tuple[Floats, list[str]]:
    """Draws lines and bands. Returns where the points go, and notes."""
    column = section.frame.column(section.x)
    assert isinstance(column, Numbers)
    palette = colours(len(section.by.levels) if section.by else 1)
    has_bands = len(palette) <= _MOST_BANDS
    breaks: list[float] = []
    for curve in curves:
        x, y, colour = on_axis(curve.x, column), curve.fitted, palette[curve.code]
        is_on_shading = len(values) > MOST_POINTS
        ax.plot(x, y, color=colour * (0.6 if is_on_shading else 1), linewidth=1 + 0.8 * has_bands)
        if has_bands:
            for reach, opacity in zip(reaches(section, curve, level), (0.24, 0.09), strict=True):
                ax.fill_between(x, y - reach, y + reach, color=colour, alpha=opacity, linewidth=0)
        breaks += x[np.flatnonzero(np.isnan(x)) - 1].tolist()
    if len(breaks) <= 4 * len(curves):
        for place in breaks:
            ax.axvline(place, **GUIDE)
    if column.kind == "date":
        show_dates(ax.xaxis)
    notes = _limits_note(section, level, "dark band", "light band")
    crowded = [f"Bands are left out for more than {_MOST_BANDS} levels."]
    return on_axis(values, column), notes if has_bands else crowded


def _across_levels(
    ax: Any, section: Section, curves: list[Curve], values: Floats, codes: Indices, level: float
) -> tuple[Floats, list[str]]:
    """Draws an estimate with its limits at each level of x. Returns as `_along_numbers` does."""
    assert section.across is not None
    names = section.across.levels
    palette = colours(len(section.by.levels) if section.by else 1)
    width = 0.6 / len(palette)
    shifts = width * (np.arange(len(palette)) - (len(palette) - 1) / 2)
    size = float(np.interp(len(names) * len(curves), [12, 100], [1, 0.3]))
    for curve in curves:
        x, y = curve.x + shifts[curve.code], curve.fitted
        style = {"color": palette[curve.code] * 0.7, "zorder": 3}
        for reach, thickness in zip(reaches(section, curve, level), (3.5, 1), strict=True):
            ax.vlines(x, y - reach, y + reach, linewidth=thickness * size, **style)
        joined = "-" if section.by else ""  # lines that are not parallel show an interaction
        ax.plot(x, y, f"o{joined}", markersize=6 * size, mfc="white", linewidth=size, **style)
    is_tight = len(names) * max(map(len, names)) > 50
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    notes = label_ticks(ax.xaxis, names, _MOST_TICKS, **slant)
    ax.set_xlim(-0.5, len(names) - 0.5)
    jitter = np.random.default_rng(0).uniform(-0.35 * width, 0.35 * width, len(values))
    return values + shifts[codes] + jitter, _limits_note(section, level, "thick", "thin") + notes


def _key(ax: Any, section: Section, curves: list[Curve]) -> list[str]:
    """Draws the legend, or returns a note in its place."""
    if section.by is None:
        return []
    label, levels = section.by.label, section.by.levels
    if len(levels) > _MOST_IN_LEGEND:
        which = "each" if len(curves) == len(levels) else f"the {len(curves)} commonest"
        return [f"A line for {which} of the {len(levels):,} levels of {label}."]
    palette, line = colours(len(levels)), pyplot().Line2D
    handles = [
        line([], [], color=palette[c.code], marker=MARKERS[c.code % len(MARKERS)], markersize=4)
        for c in curves
    ]
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    at = beside if len(levels) > 4 or section.across else {"loc": "best"}
    legend(ax, handles, [levels[curve.code] for curve in curves], label, **at)
    return []
