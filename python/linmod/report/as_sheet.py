"""A sheet as CSV or as an Excel workbook. Numbers stay numbers, and text is never a formula."""

import csv
import math
import re
from collections.abc import Iterator
from datetime import date, timedelta
from os import PathLike
from typing import IO

from linmod.errors import LinmodError
from linmod.report.cells import text_of
from linmod.report.digits import format_fixed
from linmod.report.grid import FilePath, Sheet
from linmod.report.labels import Array
from linmod.report.optional import OFFICE, require
from linmod.report.strings import visible, width

_OPENS_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384
_LARGEST_IN_EXCEL = 10**15  # it keeps 15 digits, so a longer id goes in as text
_ROWS_AT_ONCE = 10_000


def _rows(sheet: Sheet) -> Iterator[tuple[object, ...]]:
    """Python's own values, made a block at a time."""
    for start in range(0, sheet.shape[0], _ROWS_AT_ONCE):
        blocks = [values[start : start + _ROWS_AT_ONCE] for _, values in sheet.columns]
        yield from zip(*map(_as_list, blocks), strict=True)


def _as_list(array: Array) -> list[object]:
    is_time = array.dtype.kind in "Mm"
    return list((array.astype(f"{array.dtype.kind}8[us]") if is_time else array).tolist())


def write_csv(sheet: Sheet, path: FilePath | IO[str]) -> None:
    if isinstance(path, str | PathLike):
        with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            return write_csv(sheet, file)
    writer = csv.writer(path)
    writer.writerow(_field(name) for name, _ in sheet.columns)
    writer.writerows(map(_field, row) for row in _rows(sheet))


def _field(value: object) -> object:
    if not isinstance(value, str):
        return None if value != value else value
    is_formula = _OPENS_FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def write_excel(sheet: Sheet, path: FilePath | IO[bytes]) -> None:
    openpyxl = require("openpyxl", "to_excel()", OFFICE)
    if sheet.shape[0] + len(sheet.notes) + 3 > _EXCEL_ROWS or len(sheet.columns) > _EXCEL_COLUMNS:
        raise LinmodError(
            f"An Excel sheet has {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns, too few for "
            "this table. Use to_csv()."
        )
    book, styles = openpyxl.Workbook(write_only=True), openpyxl.styles
    page, bold = book.create_sheet("Table"), styles.Font(name="Calibri", bold=True)
    right, rule = styles.Alignment("right"), styles.Border(bottom=styles.Side("thin"))

    def cell(value: object, **style: object) -> object:
        value = _for_excel(value)
        if not style and not isinstance(value, str):
            return value
        made = openpyxl.cell.WriteOnlyCell(page, value)
        if isinstance(value, str):
            made.data_type = "s"  # else a leading = makes a formula, and #N/A an error
        for name, setting in style.items():
            setattr(made, name, setting)
        return made

    sides: list[dict[str, object]] = []
    for position, (name, values) in enumerate(sheet.columns, 1):
        first = _as_list(values[:1000])
        sizes = [width(text_of(x)) for x in first if not isinstance(x, float)]
        letter = openpyxl.utils.get_column_letter(position)
        page.column_dimensions[letter].width = min(max(13, width(name), *sizes) + 2, 60)
        sides.append({"alignment": right} if any(type(x) in (int, float) for x in first) else {})
    page.sheet_properties.pageSetUpPr.fitToPage, page.page_setup.fitToHeight = True, 0
    if sheet.title:
        page.append([cell(sheet.title, font=bold)])
    headings = zip(sheet.columns, sides, strict=True)
    page.append([cell(name, font=bold, border=rule, **side) for (name, _), side in headings])
    for row, line in enumerate(_rows(sheet)):
        cells = []
        for column, (value, side) in enumerate(zip(line, sides, strict=True)):
            shown = sheet.formats.get((row, column))
            style = {"number_format": shown} if shown else side if isinstance(value, str) else {}
            cells.append(cell(value, **style))
        page.append(cells)
    if sheet.notes:
        page.append([])
    for note in sheet.notes:
        page.append([cell(note)])
    book.save(path)


def _for_excel(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if value != value else format_fixed(value, 0)
    if value is None or (isinstance(value, int) and abs(value) < _LARGEST_IN_EXCEL):
        return value
    if isinstance(value, date | timedelta) and getattr(value, "tzinfo", None) is None:
        return value if value == value else None
    return visible(str(value))
