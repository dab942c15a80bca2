"""A page as a Word document, with a table ruled as journals rule theirs."""

from os import PathLike, fspath
from typing import IO

from docx import Document as new_document
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Pt

from linmod.errors import LinmodError
from linmod.report.grid import FilePath, Grid, GridColumn, Page
from linmod.report.strings import blank_digits, visible

_MOST_COLUMNS = 63  # Word's own limit
_MOST_ROWS = 10_000
# Sizes are in points. A letter's width, as a share of its type, allows for a broad font.
_TYPE, _SMALLEST_TYPE, _MARGIN, _GUTTER, _LETTER = 10.0, 6.0, 72, 12, 0.62
_PROSE_WIDTH = 40
_AS_WIDE_AS_A_POINT, _AS_WIDE_AS_A_DIGIT = "\u00a0", "\u2007"


def check_size(rows: int, columns: int) -> None:
    if columns > _MOST_COLUMNS or rows > _MOST_ROWS:
        raise LinmodError(
            f"A table for Word has at most {_MOST_COLUMNS} columns and {_MOST_ROWS:,} rows. "
            "Use to_excel(), or head()."
        )


def write(page: Page, path: FilePath | IO[bytes]) -> None:
    grid, document = page.grid, new_document()
    style, about = document.styles["Normal"], document.core_properties
    style.font.name, style.font.size = "Times New Roman", Pt(_TYPE)
    style.paragraph_format.space_after, style.paragraph_format.line_spacing = Pt(0), 1.1
    about.author = about.comments = ""

    def write_line(text: str, size: float = _TYPE, *, bold: bool = False) -> None:
        if text:
            paragraph = document.add_paragraph(style="List Bullet" if text in page.items else None)
            is_above = bold or bool(grid and text is grid.caption)
            layout = paragraph.paragraph_format
            layout.space_before, layout.space_after = Pt(3), Pt(4 * is_above)
            layout.keep_with_next = is_above
            run = paragraph.add_run(visible(text))
            run.bold, run.font.size = bold, Pt(size)

    write_line(page.title, _TYPE + 1, bold=True)
    if grid:
        write_line(grid.caption)
        _add_table(document, grid)
        write_line(grid.legend, _TYPE - 1)
    for line in (*page.lines, *page.items):
        write_line("".join(line))
    for note in page.notes:
        write_line(note, _TYPE - 1)
    document.save(fspath(path) if isinstance(path, PathLike) else path)


def _add_table(document: Document, grid: Grid) -> None:
    columns = [grid.labels, *grid.columns]
    size, widths = _fit_to_page(document, columns)
    table = document.add_table(0, len(columns))
    table.autofit = False
    for own, width in zip(table.columns, widths, strict=True):
        own.width = Pt(width)
    for texts in zip(*map(_strip, columns), strict=True):
        for cell, column, text in zip(table.add_row().cells, columns, texts, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(text).font.size = Pt(size)
            if column.numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT

    # python-docx has no call for repeated headings or for rules, so they go in as XML.
    rows = document.element.body.tbl_lst[-1].tr_lst
    for position, row in enumerate(rows, -1):
        if position < grid.head:
            _add(row.get_or_add_trPr(), "tblHeader")
        above = 8 if position == -1 else 4 * (position in (grid.head, *grid.rules))
        eighths_of_a_point = {"top": above, "bottom": 8 * (row is rows[-1])}
        rules = {edge: str(weight) for edge, weight in eighths_of_a_point.items() if weight}
        for element in row.tc_lst if rules else ():
            borders = _add(element.get_or_add_tcPr(), "tcBorders")
            for edge, weight in rules.items():
                _add(borders, edge, val="single", sz=weight)


def _add(parent: BaseOxmlElement, tag: str, **attributes: str) -> BaseOxmlElement:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{k}"): v for k, v in attributes.items()})
    parent.append(element)
    return element


def _fit_to_page(document: Document, columns: list[GridColumn]) -> tuple[float, list[float]]:
    """The size of type and each column's width. A wide table turns the page on its side."""
    letters = [min(column.width, _PROSE_WIDTH) + column.mark_width for column in columns]
    section, (short, long) = document.sections[0], (Pt(612), Pt(792))
    section.left_margin = section.right_margin = Pt(_MARGIN)

    def size_for(width: float) -> float:
        return (width - 2 * _MARGIN - _GUTTER * len(columns)) / (_LETTER * max(sum(letters), 1))

    if size_for(short.pt) < _TYPE - 2:
        section.orientation, short, long = WD_ORIENT.LANDSCAPE, long, short
    section.page_width, section.page_height = short, long
    size = min(max(int(2 * size_for(short.pt)) / 2, _SMALLEST_TYPE), _TYPE)
    widths = [_GUTTER + _LETTER * size * count for count in letters]
    shrink = min(1, (short.pt - 2 * _MARGIN) / sum(widths))
    return size, [shrink * width for width in widths]


def _strip(column: GridColumn) -> list[str]:
    """The heading and the cells. Blanks make up a short mark, so that the numbers line up."""

    def number(cell: str) -> str:
        text = cell.rstrip().replace(" ", _AS_WIDE_AS_A_POINT)
        return text + blank_digits(cell, _AS_WIDE_AS_A_POINT, _AS_WIDE_AS_A_DIGIT)

    return [
        cell and cell + visible(mark).ljust(column.mark_width).replace(" ", _AS_WIDE_AS_A_DIGIT)
        for cell, mark in column.entries(visible, number)
    ]
