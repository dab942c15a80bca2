"""A page for the terminal, laid out as R prints."""

from collections.abc import Iterator, Sequence

from linmod.report.grid import Grid, GridColumn, Page
from linmod.report.strings import pad, visible, width, wrap

WIDTH = 100
# Up to this many labels longer than this may be replaced by numbers, with a key.
_MOST_KEYED = 9
_LONG_LABEL = 20
_GUTTER = "  "
_INDENT = "    "


def render(page: Page) -> str:
    parts = [
        _paragraphs([page.title]),
        _table(page.grid) if page.grid else [],
        _paragraphs(["".join(line) for line in page.lines]),
        [line for item in page.items for line in wrap(visible(item), WIDTH, "- ", "  ")],
        _paragraphs(page.notes),
    ]
    return "\n\n".join("\n".join(part) for part in parts if any(part))


def _table(grid: Grid) -> list[str]:
    codes = "".join(f"'{visible(mark)}' {level} " for level, mark in grid.stars)
    legend = ["---", f"Signif. codes:  0 {codes}' ' 1"] if codes else []
    return [*_paragraphs([grid.caption]), *_grid(grid), *legend]


def render_across(page: Page) -> str:
    """A page of one column, turned as R prints a named vector: each name over its value."""
    assert page.grid is not None
    labels, (column,) = page.grid.labels, page.grid.columns
    size = max(labels.width, column.width)
    step = max(1, (WIDTH + 1) // (size + 1))
    lines = [
        " ".join(pad(visible(cell), size, right=True) for cell in cells[start : start + step])
        for start in range(0, len(labels.cells), step)
        for cells in (labels.cells, column.cells)
    ]
    return "\n".join(lines + _paragraphs(page.notes))


def _paragraphs(texts: Sequence[str]) -> list[str]:
    return [line for text in texts if text for line in wrap(visible(text), WIDTH, rest="  ")]


def _grid(grid: Grid) -> list[str]:
    labels = _strip(grid.labels)
    strips = [_strip(column) for column in grid.columns]
    panels = list(_panels(labels, strips))
    prose: list[GridColumn] = []
    if len(panels) > 1:
        if keyed := _with_key(grid, strips):
            return keyed
        # Sentences read better beneath their row than squeezed into a column.
        prose = [column for column in grid.columns if column.prose]
        strips = [s for s, column in zip(strips, grid.columns, strict=True) if not column.prose]
        panels = list(_panels(labels, strips))

    lines: list[str] = []
    for panel in panels:
        heading, *rows = (_GUTTER.join(cells) for cells in zip(*panel, strict=True))
        if lines:
            lines.append("")
        lines.append(heading.rstrip())
        for position, row in enumerate(rows):
            if grid.rules and position in (grid.head, *grid.rules):
                lines.append("-" * width(heading))
            lines.append(row.rstrip())
            if panel is panels[-1]:
                lines += _sentences(prose, position)
    return lines


def _with_key(grid: Grid, strips: list[list[str]]) -> list[str]:
    """A few long labels, such as formulas, numbered above the table, if that keeps it whole."""
    names = grid.labels.cells
    numbers = GridColumn("", [f"({row + 1})" for row in range(len(names))])
    is_suited = len(names) <= _MOST_KEYED and grid.labels.width > _LONG_LABEL and not grid.rules
    if not is_suited or len(list(_panels(_strip(numbers), strips))) > 1:
        return []
    key = [f"{number} {name}" for number, name in zip(numbers.cells, names, strict=True)]
    return [*_paragraphs(key), "", *_grid(grid._replace(labels=numbers))]


def _strip(column: GridColumn) -> list[str]:
    """The heading and the cells, all padded to one width."""
    size, marks = column.width, column.mark_width
    return [
        pad(cell, size, right=column.numeric) + (pad(visible(mark), marks) if marks else "")
        for cell, mark in column.entries(visible, str)
    ]


def _panels(labels: list[str], strips: list[list[str]]) -> Iterator[list[list[str]]]:
    """Runs of columns that fit the terminal, each led by the labels."""
    panel = [labels]
    for strip in strips:
        if len(panel) > 1 and width(_GUTTER.join(s[0] for s in [*panel, strip])) > WIDTH:
            yield panel
            panel = [labels]
        panel.append(strip)
    yield panel


def _sentences(prose: Sequence[GridColumn], row: int) -> Iterator[str]:
    leads = [f"{_INDENT}{visible(column.heading)}: " for column in prose]
    size = max(map(width, leads), default=0)
    for lead, column in zip(leads, prose, strict=True):
        if column.cells[row]:
            yield from wrap(visible(column.cells[row]), WIDTH, pad(lead, size), " " * size)
