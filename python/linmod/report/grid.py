"""What a report says, apart from how any one format sets it.

Numbers here are already text. Nothing is escaped yet: that is each renderer's job.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from os import PathLike
from typing import NamedTuple, Self, TypeAlias

from linmod.report.digits import Stars, star_legend
from linmod.report.labels import Array
from linmod.report.strings import visible, width

FilePath: TypeAlias = str | PathLike[str]

ELLIPSIS = "..."
# Text cells wider than this are sentences, which a renderer may wrap.
_PROSE_WIDTH = 30


class Numeral(str):
    """A formatted number within a line, which LaTeX sets as mathematics."""

    __slots__ = ()


class Words(str):
    """Text in a column of numbers."""

    __slots__ = ()


class GridColumn(NamedTuple):
    """A heading over its cells."""

    heading: str
    cells: Sequence[str]
    numeric: bool = False
    marks: Sequence[str] = ()
    """What hangs to the right of each number, such as stars. Empty when there is nothing."""

    @property
    def width(self) -> int:
        """The width of the widest of the heading and the cells, without the marks."""
        return max(width(visible(text)) for text in (self.heading, *self.cells))

    @property
    def mark_width(self) -> int:
        return max(map(width, self.marks), default=0)

    @property
    def prose(self) -> bool:
        return not self.numeric and any(width(cell) > _PROSE_WIDTH for cell in self.cells)

    def entries(
        self, text: Callable[[str], str], number: Callable[[str], str]
    ) -> list[tuple[str, str]]:
        """The heading and each cell, set by `text` or `number` as suits it, with its mark."""
        cells = [
            number(cell) if self.numeric and not isinstance(cell, Words) else text(cell)
            for cell in self.cells
        ]
        return list(zip_longest([text(self.heading), *cells], ["", *self.marks], fillvalue=""))

    def with_gap(self, row: int) -> Self:
        """This column with an ellipsis before `row`."""
        cells = [*self.cells[:row], ELLIPSIS, *self.cells[row:]]
        marks = self.marks and [*self.marks[:row], "", *self.marks[row:]]
        return self._replace(cells=cells, marks=marks)


class Grid(NamedTuple):
    """Row labels and the columns beside them."""

    labels: GridColumn
    columns: Sequence[GridColumn]
    caption: str = ""
    stars: Stars = ()
    """The levels of significance, if their legend follows."""
    rules: Sequence[int] = ()
    """The rows above which a rule is drawn."""
    head: int = 0
    """How many rows belong with the headings."""

    @property
    def legend(self) -> str:
        return star_legend(self.stars)


class Page(NamedTuple):
    """A whole report: its title, its grid, lines of figures, a list, and then notes."""

    title: str
    grid: Grid | None
    lines: Sequence[Sequence[str]] = ()
    """Each line is a run of words and `Number`s."""
    notes: Sequence[str] = ()
    items: Sequence[str] = ()


class Sheet(NamedTuple):
    """A report's values as they are, for a spreadsheet."""

    title: str
    columns: Sequence[tuple[str, Array]]
    notes: Sequence[str] = ()
    formats: Mapping[tuple[int, int], str] = {}
    """Excel's number format for some cells, by row and column."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0][1]) if self.columns else 0, len(self.columns)


class Excerpt(NamedTuple):
    """The positions on display, out of `total`: all of them, or the head and the tail."""

    total: int
    limit: int | None = None

    @property
    def gap(self) -> int | None:
        """How many positions come before the hidden ones; None when none is hidden."""
        return None if self.limit is None or self.total <= self.limit else self.limit // 6

    @property
    def positions(self) -> Sequence[int]:
        if self.gap is None:
            return range(self.total)
        return [*range(self.gap), *range(self.total - self.gap, self.total)]

    def with_gap(self, grid: Grid) -> Grid:
        """A grid of the rows on display, with a row of ellipses in place of the hidden ones."""
        if (gap := self.gap) is None:
            return grid
        labels, *columns = (column.with_gap(gap) for column in (grid.labels, *grid.columns))
        rules = [rule + (rule >= gap) for rule in grid.rules]
        return grid._replace(labels=labels, columns=columns, rules=rules)

    def notes(self, noun: str, whole: str = "to_text()") -> list[str]:
        """The note that owns up to a cut, if there is one, and names the way to see it all."""
        if self.gap is None:
            return []
        return [
            f"Showing the first {self.gap} and last {self.gap} of {self.total:,} {noun}; "
            f"{whole} has them all."
        ]
