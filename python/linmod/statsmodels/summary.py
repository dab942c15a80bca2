"""statsmodels' layout of a summary."""

from collections.abc import Sequence
from html import escape
from typing import Any

from linmod.data import Floats
from linmod.errors import LinmodError

from .unsupported import Partial

Pairs = Sequence[tuple[str, Any]]


class SimpleTable(Partial):
    """One table of a summary. `data` holds its cells, row by row."""

    def __init__(self, data: list[list[str]], lines: list[str], title: str = "") -> None:
        self.data, self.title, self._lines = data, title, lines

    def titled(self, title: str) -> "SimpleTable":
        return SimpleTable(self.data, self._lines, title)

    def as_text(self) -> str:
        heading = [self.title.center(len(self._lines[0]))] if self.title else []
        return "\n".join([*heading, *self._lines])

    def as_html(self) -> str:
        caption = f"<caption>{escape(self.title)}</caption>" if self.title else ""
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self.data)
        return f"<table>{caption}{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    __repr__ = as_text
    _repr_html_ = as_html


class Summary(Partial):
    """Tables, and numbered notes under them."""

    def __init__(self, tables: list[SimpleTable], notes: Sequence[str]) -> None:
        self.tables = tables
        self._notes = ["Notes:", *(f"[{at}] {note}" for at, note in enumerate(notes, 1))]

    def as_text(self) -> str:
        # The coefficients' rules serve their neighbours too.
        first, coefficients, *last = (table.as_text().splitlines() for table in self.tables)
        lines = [*first[:-1], *coefficients, *(line for table in last for line in table[1:])]
        return "\n".join([*lines, "", *self._notes])

    def as_html(self) -> str:
        tables = "\n".join(table.as_html() for table in self.tables)
        return f"{tables}\n<p>{'<br/>'.join(map(escape, self._notes))}</p>"

    __repr__ = as_text
    _repr_html_ = as_html


def two_columns(left: Pairs, right: Pairs) -> SimpleTable:
    """Captioned figures, side by side."""
    count, sides, texts = max(len(left), len(right)), [], []
    for pairs, least in ((left, 37), (right, 38)):
        cells = [(name if name[-1] == "." else f"{name}:", str(value)) for name, value in pairs]
        cells += [("", "")] * (count - len(cells))
        width = max(least, *(len(name) + 1 + len(value) for name, value in cells))
        sides.append(cells)
        texts.append([name + value.rjust(width - len(name)) for name, value in cells])
    lines = ["   ".join(halves) for halves in zip(*texts, strict=True)]
    rule = "=" * len(lines[0])
    return SimpleTable([[*a, *b] for a, b in zip(*sides, strict=True)], [rule, *lines, rule])


def _figure(value: float, digits: int) -> str:
    return f"{value:.{digits}{'f' if 1e-4 <= abs(value) < 1e4 else 'g'}}"


def coefficient_table(
    names: Sequence[Any], table: Floats, alpha: float, use_t: bool
) -> SimpleTable:
    """A row for each name: estimate, error, statistic, p-value and two limits."""
    if len(names) != len(table):
        raise LinmodError(f"xname has {len(names)} names, but {len(table)} are needed.")
    letter = "t" if use_t else "z"
    rows = [["", "coef", "std err", letter, f"P>|{letter}|", f"[{alpha / 2}", f"{1 - alpha / 2}]"]]
    for name, (estimate, *others) in zip(names, table, strict=True):
        rows.append([str(name), _figure(estimate, 4), *(_figure(value, 3) for value in others)])
        rows[-1][4] = f"{others[2]:.3f}"
    stub, widths = max(10, *(len(row[0]) for row in rows)), (11, 11, 11, 11, 12, 12)
    heading, *body = (
        name.ljust(stub) + "".join(map(str.rjust, cells, widths)) for name, *cells in rows
    )
    rule = "=" * len(heading)
    return SimpleTable(rows, [rule, heading, "-" * len(heading), *body, rule])
