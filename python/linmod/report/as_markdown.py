"""A page as Markdown, with a pipe table."""

import re

from linmod.report.grid import Grid, GridColumn, Page
from linmod.report.strings import pad, visible, width

# Only what could be markup is escaped, so that `sum_sq` and `y ~ a * b` still read as source.
_MARKUP = re.compile(
    r"""[\\`\[\]|$]
      | <(?!\ ) | &(?=\#?\w+;)
      | (?<!\ )[*~] | [*~](?!\ )
      | (?<![^\W_])_ | _(?![^\W_])""",
    re.VERBOSE,
)
# What would open a heading, a quotation, a list or a rule at the start of a paragraph.
_BLOCK_MARKUP = re.compile(r"^(?=[#>+-])|^\d+(?=[.)](?: |$))")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}


def render(page: Page) -> str:
    title, grid = _paragraph(page.title), page.grid
    parts = [
        title and f"**{title}**",
        *((_paragraph(grid.caption), _table(grid), _paragraph(grid.legend)) if grid else ()),
        "\n".join(f"- {_paragraph(''.join(line))}" for line in (*page.lines, *page.items)),
        *map(_paragraph, page.notes),
    ]
    return "\n\n".join(filter(None, parts))


def _escape(text: str) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), visible(text))


def _paragraph(text: str) -> str:
    return _BLOCK_MARKUP.sub(r"\g<0>\\", _escape(text.strip(" ")))


def _table(grid: Grid) -> str:
    strips = map(_strip, [grid.labels, *grid.columns])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*strips, strict=True))


def _strip(column: GridColumn) -> list[str]:
    """The heading, the line that sets the alignment, and the cells."""
    cells = [cell + _escape(mark) for cell, mark in column.entries(_escape, str)]
    size = max(3, *map(width, cells))
    heading, *cells = (pad(cell, size, right=column.numeric) for cell in cells)
    dashes = "-" * (size - 1)
    return [heading, f"{dashes}:" if column.numeric else f":{dashes}", *cells]
