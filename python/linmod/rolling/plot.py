"""Which lines a plot of rolling fits has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from linmod.data import Floats, Indices, Numbers, as_column
from linmod.errors import LinmodError, as_names
from linmod.estimate.tails import t_multiplier
from linmod.plots import over_time
from linmod.report.table import Table

from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# No screen or page shows more points of a line than this, or more lines.
_MOST_POINTS = 5000
_MOST_LINES = 500
_MOST_PANELS = 12


def plot(
    series: Series,
    coef: Table,
    se: Table | None,
    n: Indices,
    terms: str | Sequence[str] | None,
    keys: Sequence[object] | None,
    level: float,
    ax: "Axes | None",
) -> "Figure":
    first = int(series.design.terms.intercept and len(coef.columns) > 1)
    names = coef.columns[first:] if terms is None else as_names("terms", terms)
    if not 1 <= len(names) <= (_MOST_PANELS if ax is None else 1):
        most = f"1 to {_MOST_PANELS} coefficients" if ax is None else "one coefficient on ax"
        raise LinmodError(f"plot() draws {most}, not {len(names):,}. Choose with terms=.")
    groups, notes = _chosen(series, keys), []
    if len(groups) > _MOST_LINES:
        notes.append(f"Only the first {_MOST_LINES} of the {len(groups):,} groups are drawn.")
    label, times = _times(series)
    panels: dict[str, list[over_time.Line]] = {name: [] for name in names}
    for key, group in groups[:_MOST_LINES]:
        rows: Indices = series.core.rows(group)
        step = max(1, len(rows) // _MOST_POINTS)
        x = np.arange(len(rows), dtype=float) if times is None else over_time.along(times, rows)
        rows, x = rows[::step], x[::step]
        df = n[rows] - sum(~np.isnan(coef[name][rows]) for name in coef)
        distinct, which = np.unique(df, return_inverse=True)
        multiplier = t_multiplier(level, np.where(distinct > 0, distinct, np.nan))[which]
        for name, lines in panels.items():
            margin: Floats | None = None if se is None else multiplier * se[name][rows]
            lines.append(over_time.Line(key, x, coef[name][rows], margin))
    title = " and ".join(series.keys.names) if series.keys else ""
    are_dates = times is not None and times.kind == "date"
    return over_time.coefficients(panels, label, are_dates, title, level, notes, ax)


def _chosen(series: Series, keys: Sequence[object] | None) -> list[tuple[str, int]]:
    """The label and the number of each group to draw."""
    if series.keys is None:
        if keys is not None:
            raise LinmodError("keys= chooses among groups, and this fit has no by=.")
        return [("", 0)]
    chosen = list(series.keys.numbers) if keys is None else keys
    chosen = chosen if isinstance(chosen, list | range | np.ndarray) else [chosen]
    return [(str(key), series.keys.number_of(key)) for key in chosen]


def _times(series: Series) -> tuple[str, Numbers | None]:
    """What the rows are drawn against: `time`, a pandas index of dates, or else their count."""
    if series.clock is not None:
        return series.clock.name, series.clock.column
    index = series.frame.index
    if index is not None and index.dtype.kind == "M":
        column = as_column(index, "index")
        if isinstance(column, Numbers):
            return str(index.name or ""), column
    return "Row", None
