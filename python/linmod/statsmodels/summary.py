"""statsmodels' layout of a summary."""

import html
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from linmod.data import Floats
from linmod.errors import LinmodError

from .unsupported import Partial

Pairs = Sequence[tuple[str, Any]]


class Summary(Partial):
    """Lines of text, which keep their layout in a notebook."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    def as_text(self) -> str:
        return "\n".join(self._lines)

    def as_html(self) -> str:
        return f"<pre>{html.escape(self.as_text())}</pre>"

    __repr__ = as_text
    _repr_html_ = as_html


def two_columns(left: Pairs, right: Pairs) -> list[str]:
    """Captioned figures, side by side, under a rule."""

    def cells(pairs: Pairs, least: int) -> list[str]:
        texts = [(name if name[-1] == "." else f"{name}:", str(value)) for name, value in pairs]
        width = max(least, *(len(name) + 1 + len(value) for name, value in texts))
        written = [name + value.rjust(width - len(name)) for name, value in texts]
        return written + [" " * width] * (len(right) - len(pairs))

    rows = zip_longest(cells(left, 37), cells(right, 38), fillvalue="")
    lines = ["   ".join(row) for row in rows]
    return ["=" * len(lines[0]), *lines]


def _figure(value: float, digits: int) -> str:
    return f"{value:.{digits}{'f' if 1e-4 <= abs(value) < 1e4 else 'g'}}"


def coefficient_lines(names: Sequence[Any], table: Floats, alpha: float, use_t: bool) -> list[str]:
    """Rules around a row for each name: estimate, error, statistic, p-value and two limits."""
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
    return ["=" * len(heading), heading, "-" * len(heading), *body, "=" * len(heading)]
