"""Tables as CSV, Excel and Word files, read back."""

import csv
import datetime as dt
import io
import sys

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest

from linmod import LinmodError, datasets, lm
from linmod.report.table import Table

HOSTILE = ["=1+1", "+cmd", "-A1", "@SUM(1)", " =1", "\t=1"]
NUMBERS = Table(
    {"estimate": [1 / 3, -2.5e-9, np.nan], "df": [1, 2, 3], "id": np.array([10**20, 1, None])},
    ["a", "-1", "c"],
    title="Title",
    notes=["A note."],
)


def csv_rows(table):
    table.to_csv(file := io.StringIO(newline=""))
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


def excel_rows(table):
    table.to_excel(file := io.BytesIO())
    return list(openpyxl.load_workbook(file).active.iter_rows())


def word(table):
    """The paragraphs, and the table's rows."""
    table.to_docx(file := io.BytesIO())
    document = docx.Document(file)
    rows = [[cell.text.strip() for cell in row.cells] for t in document.tables for row in t.rows]
    return [paragraph.text for paragraph in document.paragraphs], rows


def test_csv_keeps_every_digit(tmp_path):
    NUMBERS.to_csv(path := tmp_path / "table.csv")
    read = pd.read_csv(path, index_col="term", dtype={"id": str})
    pd.testing.assert_frame_equal(read.iloc[:, :2], NUMBERS.to_pandas().iloc[:, :2])
    assert read["id"]["a"] == str(10**20)


def test_excel_holds_numbers_with_the_title_and_notes():
    assert [[cell.value for cell in row] for row in excel_rows(NUMBERS)] == [
        ["Title", None, None, None],
        ["term", "estimate", "df", "id"],
        ["a", 1 / 3, 1, str(10**20)],
        ["-1", -2.5e-9, 2, 1],
        ["c", None, 3, None],
        [None] * 4,
        ["A note.", None, None, None],
    ]


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_is_never_a_formula(name):
    table = Table({name: [name]}, [name], title=name, notes=[name], index_name="row")
    assert csv_rows(table) == [["row", f"'{name}"], [f"'{name}"] * 2]
    cells = [cell for row in excel_rows(table) for cell in row if cell.value not in (None, "row")]
    shown = name.replace("\t", r"\t")
    assert [(cell.value, cell.data_type) for cell in cells] == [(shown, "s")] * 5
    assert word(table) == ([shown] * 2, [["", shown.strip()], [shown.strip()] * 2])


@pytest.mark.parametrize("zone", [None, "Asia/Seoul"])
def test_an_index_of_dates_is_written(zone):
    days = pd.date_range("2024-03-01", periods=1, tz=zone, name="day", unit="ns")
    table, text = Table({"fit": [0.5]}, index=days), str(days[0])
    assert csv_rows(table) == [["day", "fit"], [text, "0.5"]]
    assert excel_rows(table)[1][0].value == (text if zone else dt.datetime(2024, 3, 1))


def test_a_summary_goes_to_word_and_excel(tmp_path):
    # coef(summary(lm(Sepal.Length ~ Sepal.Width, iris)))
    summary = lm("Sepal.Length ~ Sepal.Width", datasets.iris()).summary()
    summary.to_docx(tmp_path / "summary.docx")
    paragraphs, rows = word(summary)
    assert rows[2] == ["Sepal.Width", "-0.2234", "0.1551", "-1.440", "0.1519"]
    assert paragraphs[0] == "Linear regression: Sepal.Length ~ Sepal.Width"
    assert "Observations: 150" in paragraphs
    assert excel_rows(summary)[3][1].value == pytest.approx(-0.2233611, abs=1e-7)


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    long = Table({"a": np.broadcast_to(0.5, 2_000_000)})
    for method in long.to_excel, long.to_docx:
        with pytest.raises(LinmodError, match="Use to_"):
            method(tmp_path / "long")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("package", "method"), [("docx", "to_docx"), ("openpyxl", "to_excel")])
def test_a_missing_package_names_the_extra(package, method, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=r"linmod\[office\]"):
        getattr(NUMBERS, method)(io.BytesIO())
