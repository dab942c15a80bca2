"""A table whose cells are text to read, with the numbers behind them for a spreadsheet."""

import re
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from linmod.report.grid import Grid, GridColumn, Sheet
from linmod.report.table import Table


class Entry(NamedTuple):
    """A cell, what hangs to its right, and its unrounded value."""

    text: str
    mark: str = ""
    value: object = None


BLANK = Entry("")


class Row(NamedTuple):
    name: str
    """What finds it in the table."""
    label: str
    """What is printed."""
    entries: Sequence[Entry]
    p: Sequence[float | None] = ()
    """Beside a row of errors, the p-values."""


class RegressionTable(Table):
    """Estimates over their errors. The standard error of `x` is on the row `x (se)`.

    The cells are text. In Excel they are numbers, formatted to look the same. In CSV they are bare
    numbers, and a row `x (p)` stands for the stars.
    """

    _most_rows = 240

    def __init__(
        self,
        models: Sequence[str],
        outcomes: Row,
        blocks: Sequence[Sequence[Row]],
        *,
        title: str,
        notes: Sequence[str],
    ) -> None:
        self._printed = [outcomes, *chain.from_iterable(blocks)]
        self._starts = list(accumulate([len(block) for block in blocks if block], initial=1))[1:-1]
        cells = [[entry.text + entry.mark for entry in row.entries] for row in self._printed]
        columns = dict(zip(models, np.array(cells, dtype=object).T, strict=True))
        super().__init__(columns, [row.name for row in self._printed], title=title, notes=notes)

    def _grid(self, rows: Sequence[int], names: Sequence[str]) -> Grid:
        shown, columns = [self._printed[row] for row in rows], []
        for name in names:
            entries = [row.entries[self.columns.index(name)] for row in shown]
            cells, marks = [entry.text for entry in entries], [entry.mark for entry in entries]
            columns.append(GridColumn(name, cells, numeric=True, marks=marks))
        rules = [rows.index(start) for start in self._starts if start in rows]
        return Grid(GridColumn("", [row.label for row in shown]), columns, rules=rules, head=1)

    def _sheet(self, *, formats: bool) -> Sheet:
        rows: list[list[object]] = []
        for row in self._printed:
            values = [
                entry.text or None if entry.value is None and formats else entry.value
                for entry in row.entries
            ]
            rows.append([row.label or None if formats else row.name, *values])
            if row.p and not formats:
                rows.append([f"{row.name.removesuffix(' (se)')} (p)", *row.p])
        names = ["" if formats else self.index_name, *self.columns]
        columns = list(zip(names, np.array(rows, dtype=object).T, strict=True))
        looks = {
            (at, column): _excel_format(entry)
            for at, row in enumerate(self._printed)
            for column, entry in enumerate(row.entries, 1)
            if isinstance(entry.value, int | float)
        }
        return Sheet(self.title, columns, self.notes, looks if formats else {})


def _excel_format(entry: Entry) -> str:
    """The number format under which a value looks like its entry."""
    decimals = re.search(r"\.\d+", entry.text)
    digits = "0" + re.sub(r"\d", "0", decimals[0] if decimals else "")
    # A backslash keeps the next letter as it is, and _* is a blank as wide as a star.
    mark = "".join(f"\\{letter}" for letter in entry.mark) + "_*" * (3 - len(entry.mark))
    return r"\(" * entry.text.startswith("(") + digits + "E+00" * ("e" in entry.text) + mark
