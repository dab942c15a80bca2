"""Several models' coefficients in one table, as papers set them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from linmod.errors import LinmodError
from linmod.report.digits import MISSING, STARS, format_fixed, format_numbers, star_legend, stars
from linmod.report.grid import Column, Grid
from linmod.report.table import Table

# R's fourth mark is a full stop, which after a number would read as part of it.
_STARS = STARS[:3]
_HEADINGS = {
    "n": "Observations",
    "r2": "R-squared",
    "adj_r2": "Adj. R-squared",
    "aic": "AIC",
    "bic": "BIC",
}

# A number, and what hangs to its right.
_Entry = tuple[str, str]
_BLANK = ("", "")


def side_by_side(
    models: Mapping[str, Table],
    statistics: Mapping[str, Sequence[float]],
    notes: Sequence[str] = (),
    title: str = "",
) -> Table:
    """A column of text for each model: estimates over their errors, and then `statistics`.

    Each model's table has `estimate`, `se` and `p`. Each statistic has a value for every model.
    In the result, the standard error of `x` is on the row `x (se)`.
    """
    terms = list(dict.fromkeys(term for table in models.values() for term in table.rows))
    columns = {name: _coefficients(table, terms) for name, table in models.items()}
    for name, values in statistics.items():
        if len(values) != len(models):
            raise LinmodError(f"{name!r} has {len(values)} values for {len(models)} models.")
        cells = _statistic(name, [float(value) for value in values])
        for column, cell in zip(columns.values(), cells, strict=True):
            column.append((cell, ""))
    legend = f"Standard errors are in brackets. {star_legend(_STARS)}."
    return _SideBySide(columns, terms, list(statistics), [legend, *notes], title)


def _coefficients(table: Table, terms: Sequence[str]) -> list[_Entry]:
    """Two entries for each of `terms`: the estimate, and its standard error."""
    found: dict[str, tuple[_Entry, _Entry]] = {}
    for term, estimate, se, p in zip(
        table.rows, table["estimate"], table["se"], table["p"], strict=True
    ):
        if math.isnan(estimate):
            found[term] = (MISSING, ""), _BLANK
        else:
            # Terms have their own units, so each pair has its own decimals: three, if it can.
            top, bottom = _pair(float(estimate), float(se))
            found[term] = (top, stars(p, _STARS)), ("(" + bottom, ")")
    return [entry for term in terms for entry in found.get(term, (_BLANK, _BLANK))]


def _statistic(name: str, values: Sequence[float]) -> list[str]:
    if name in ("aic", "bic"):  # only their differences matter, on a scale of one
        return [format_fixed(value, 1) for value in values]
    sizes = [abs(value) for value in values if math.isfinite(value)]
    if any(size % 1 for size in sizes) and 0.1 <= max(sizes) < 1e4:
        return [format_fixed(value, 3) for value in values]
    return format_numbers(values, 3, 4)


def _pair(estimate: float, se: float) -> list[str]:
    if 0.01 <= se < 1000 and abs(estimate) < 1e5:
        return [format_fixed(estimate, 3), format_fixed(se, 3)]
    return format_numbers([estimate, se], 2, 3, trim=False)


class _SideBySide(Table):
    """A table whose text cells are numbers, and are aligned as numbers."""

    _most_rows = 240

    def __init__(
        self,
        columns: Mapping[str, Sequence[_Entry]],
        terms: Sequence[str],
        statistics: Sequence[str],
        notes: Sequence[str],
        title: str,
    ) -> None:
        super().__init__(
            {
                name: np.array([cell + mark for cell, mark in entries], dtype=object)
                for name, entries in columns.items()
            },
            [*(row for term in terms for row in (term, f"{term} (se)")), *statistics],
            title=title,
            notes=notes,
        )
        self._entries = columns
        self._printed = [row for term in terms for row in (str(term), "")]
        self._printed += [_HEADINGS.get(name, name) for name in statistics]
        self._first_statistic = 2 * len(terms)

    def _grid(self, rows: Sequence[int], names: Sequence[str]) -> Grid:
        columns = []
        for name in names:
            entries = [self._entries[name][row] for row in rows]
            cells, marks = [cell for cell, _ in entries], [mark for _, mark in entries]
            columns.append(Column(name, cells, numeric=True, marks=marks))
        rules = [rows.index(self._first_statistic)] if self._first_statistic in rows else []
        return Grid(Column("", [self._printed[row] for row in rows]), columns, rules=rules)
