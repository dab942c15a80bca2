"""A page for a notebook."""

import html

from linmod.report.grid import Grid, GridColumn, Page
from linmod.report.strings import blank_digits, visible

# Colours are inherited or translucent, so one style suits light and dark themes. The class is
# doubled to outrank the notebook's own table rules.
_STYLE = """<style>
& {line-height:1.45;overflow-x:auto}
& p, & ul {margin:.6em 0;max-width:52em;text-align:left}
& .lm-title {font-weight:600}
& .lm-note {font-size:.9em;opacity:.8;margin:.3em 0}
& table {border-collapse:collapse;table-layout:auto;width:auto;margin:.4em 0;color:inherit;
 font-size:inherit;font-variant-numeric:tabular-nums;border:solid currentColor;border-width:1px 0}
& table tr {background:none;border:0}
& table tbody tr:hover {background:#8882}
& table th, & table td {padding:.2em .7em;border:0;max-width:none;text-align:left;
 vertical-align:baseline;white-space:pre;font-weight:400}
& table thead {border-bottom:1px solid #8889}
& table thead th[scope=col] {font-weight:600}
& table .lm-rule {border-top:1px solid #8889}
& table .lm-number {text-align:right}
& table .lm-prose {white-space:normal;min-width:14em;max-width:28em}
& .lm-mark {display:inline-block;text-align:left;white-space:pre}
</style>""".replace("&", ".linmod.linmod")


def render(page: Page) -> str:
    lines = "<br>\n".join(_escape("".join(line)) for line in page.lines)
    items = "\n".join(f"<li>{_escape(item)}</li>" for item in page.items)
    grid = page.grid
    parts = [
        # Without the last two classes, MathJax would read `$a$` in a name as mathematics.
        '<div class="linmod tex2jax_ignore mathjax_ignore">',
        _STYLE,
        _paragraph(page.title, "lm-title"),
        _paragraph(grid.caption, "lm-caption") + _table(grid) if grid else "",
        _paragraph(grid.legend, "lm-note") if grid else "",
        lines and f"<p>{lines}</p>",
        items and f"<ul>{items}</ul>",
        *(_paragraph(note, "lm-note") for note in page.notes),
        "</div>",
    ]
    return "\n".join(filter(None, parts))


def _escape(text: str) -> str:
    return html.escape(visible(text))


def _number(text: str) -> str:
    return _escape(text.rstrip()) + blank_digits(text, "&#8200;", "&#8199;")


def _paragraph(text: str, style: str) -> str:
    return text and f'<p class="{style}">{_escape(text)}</p>'


def _table(grid: Grid) -> str:
    labels = [f'<th scope="row">{_escape(label)}</th>' for label in grid.labels.cells]
    strips = [["<th></th>", *labels], *map(_strip, grid.columns)]
    heading, *rows = ("".join(cells) for cells in zip(*strips, strict=True))
    lines = ["<table>"]
    if any(column.heading for column in grid.columns):
        head = "".join(f"<tr>{row}</tr>" for row in (heading, *rows[: grid.head]))
        lines.append(f"<thead>{head}</thead>")
    lines.append("<tbody>")
    for position, row in enumerate(rows[grid.head :], grid.head):
        style = ' class="lm-rule"' if position in grid.rules else ""
        lines.append(f"<tr{style}>{row}</tr>")
    return "\n".join([*lines, "</tbody>", "</table>"])


def _strip(column: GridColumn) -> list[str]:
    """The heading and the cells, as elements."""
    style = ' class="lm-number"' if column.numeric else ' class="lm-prose"' if column.prose else ""
    size = column.mark_width / 2  # in em, which unlike ch is the same in a bold heading
    box = f'<span class="lm-mark" style="width:{size:g}em">{{}}</span>' if size else ""
    entries = column.entries(_escape, _number)
    heading, *cells = (cell + box.format(_escape(mark)) for cell, mark in entries)
    return [f'<th scope="col"{style}>{heading}</th>', *(f"<td{style}>{x}</td>" for x in cells)]
