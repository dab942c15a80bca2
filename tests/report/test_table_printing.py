"""A table in a terminal."""

import unicodedata

import numpy as np
import pytest

from linmod.report.digits import format_numbers, format_p
from linmod.report.table import Table

nan, inf = np.nan, np.inf


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([99.053571, 0.446429], "99.054 0.446"),
        ([1.0, 146.0, -0.0], "1 146 0"),
        ([5.75, 4.5], "5.75 4.50"),
        ([9.999999, 1.23456], "10.000 1.235"),
        ([1.5, nan, inf, -inf], "1.5 NA Inf -Inf"),
        ([1.5357143e200, 1.5357143e-200], "1.5357e+200 1.5357e-200"),
        ([1.25, 3e-17, 0.0], "1.2500e+00 3.0000e-17 0.0000e+00"),
        ([123456789.1, 0.00123], "123456789 0.001230"),
        ([54.155, -137344.31684, 2e-6], "54.16 -137344 0.000002000"),
        ([2e-5, 3.5e-6], "2.0000e-05 3.5000e-06"),
    ],
)
def test_numbers(values, expected):
    assert format_numbers(values) == expected.split()


def test_a_column_has_one_notation_and_its_points_line_up():
    random = np.random.default_rng(0)
    for spread in range(1, 12):
        values = random.normal(size=6) * 10.0 ** random.integers(-spread, spread, 6)
        for mixed_units in False, True:
            lines = str(Table({"a": values}, mixed_units=mixed_units)).splitlines()[1:]
            np.testing.assert_allclose([float(line[1:]) for line in lines], values, rtol=5e-3)
            assert len({"e" in line for line in lines}) == 1
            assert len({(line + ".").index(".") for line in lines}) == 1


def test_what_cannot_be_estimated_is_marked_and_has_no_stars():
    table = Table({"t": [9.0, 9.0], "p": [1e-5, 1e-5]}, ["a", "b"], confounded=[1])
    assert [line.split()[-1] for line in str(table).splitlines()[1:3]] == ["***", "(!)"]
    assert "aliasing relation" in table.sort("term", descending=True).head(1).to_html()
    assert "(!)" not in str(table.head(1))


def test_p_values():
    values = [0.1518983, 2.412876e-05, 1e-20, 0.0, nan]
    assert format_p(values) == ["0.1519", "2.41e-05", "< 2.2e-16", "< 2.2e-16", "NA"]


def test_anova():
    columns = {
        "df": [1.0, 1.0, 5.0],
        "sum_sq": [99.053571, 0.446429, 13.375],
        "mean_sq": [99.053571, 0.446429, 2.675],
        "f": [37.0294, nan, nan],
        "p": [0.001733, nan, nan],
    }
    assert str(
        Table(columns, ["x", "g", "Residuals"], title="Type I", untested=[2])
    ).splitlines() == [
        "Type I",
        "",
        "           df  sum_sq  mean_sq       f        p",
        "x           1  99.054   99.054  37.029  0.00173 **",
        "g           1   0.446    0.446      NA       NA",
        "Residuals   5  13.375    2.675",
        "---",
        "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
    ]


def test_stars_need_a_t_or_f_column():
    text = str(Table({"p": [1e-30], "f_p": [1e-30]}))
    assert text.count("< 2.2e-16") == 2
    assert "*" not in text


def test_alignment_is_by_display_width():
    names = ["매출액", unicodedata.normalize("NFD", "매출액"), "cafe\u0301"]
    lines = str(Table({"a": [1, 2, 3]}, names)).splitlines()
    assert lines == ["        a", f"{names[0]}  1", f"{names[1]}  2", f"{names[2]}    3"]


def test_sentences_go_beneath_their_row():
    sentence = " ".join(["The residuals curve, so a line misses some of the pattern."] * 3)
    text = str(Table({"p": [0.01], "verdict": [sentence], "next_step": [sentence]}, ["reset"]))
    assert max(map(len, text.splitlines())) <= 100
    assert " ".join(text.split()).endswith(f"verdict: {sentence} next_step: {sentence}")


def test_wide_tables_fold_and_very_wide_ones_are_cut():
    table = Table({f"column_{i}": [i + 0.5] for i in range(50)}, ["row"])
    assert "of 50 columns" in str(table)
    assert "column_25" not in str(table)
    assert all(name in table.to_text() for name in table)
    assert max(map(len, table.to_text().splitlines())) <= 100


@pytest.mark.parametrize("method", ["to_text", "to_markdown", "to_latex", "to_html"])
def test_exports_are_whole(method):
    table = Table({"a": np.arange(100)}, [f"row{i:02}" for i in range(100)])
    assert "row50" not in str(table)
    text = getattr(table, method)()
    assert all(row in text for row in table.rows)
    assert "Showing" not in text


@pytest.mark.parametrize("method", ["to_text", "to_markdown", "to_latex", "to_html"])
@pytest.mark.parametrize("columns", [{}, {"t": [], "p": []}])
def test_empty_tables_say_so(method, columns):
    assert "No rows." in getattr(Table(columns), method)()


def test_long_labels_get_a_key_where_that_keeps_the_table_whole():
    formulas = ["y ~ " + " + ".join(["long_name"] * count) for count in (2, 7)]
    assert str(Table({"df_resid": [1, 2], "sum_sq": [2.5, 1.5]}, formulas)).splitlines() == [
        f"(1) {formulas[0]}",
        f"(2) {formulas[1]}",
        "",
        "     df_resid  sum_sq",
        "(1)         1     2.5",
        "(2)         2     1.5",
    ]
