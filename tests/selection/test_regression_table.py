"""The regression table, and the same choices in a summary. Numbers are R's, on iris."""

import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from linmod import LinmodError, LinmodWarning, compare, datasets, lasso, lm, lm_by, ols

IRIS = {name.replace(".", ""): values for name, values in datasets.iris().items()}
IRIS |= {"plot": np.arange(150) % 10}
SIMPLE = lm("SepalLength ~ SepalWidth", IRIS)
FULL = lm("SepalLength ~ SepalWidth + PetalLength + PetalWidth", IRIS)
DUMMIES = lm("log(PetalLength) ~ SepalWidth * PetalWidth + Species + factor(plot)", IRIS)


def labels(table):
    return [row for row in table.rows if not row.endswith(" (se)")]


def test_layout():
    table = compare(SIMPLE, FULL, names=["a", "b"], drop="PetalWidth", stats=["n", "adj_r2"])
    assert str(table).splitlines() == [
        "Regressions of SepalLength",
        "",
        "                          a               b",
        "Outcome         SepalLength     SepalLength",
        "----------------------------------------------",
        "(Intercept)           6.526***        1.856***",
        "                     (0.479)         (0.251)",
        "SepalWidth           -0.223           0.651***",
        "                     (0.155)         (0.067)",
        "PetalLength                           0.709***",
        "                                     (0.057)",
        "----------------------------------------------",
        "Observations            150             150",
        "Adj. R-squared        0.007           0.856",
        "",
        "Standard errors are in brackets. *** p < 0.001; ** p < 0.01; * p < 0.05.",
        "Not shown: PetalWidth.",
    ]
    assert table["SepalWidth (se)", "b"] == "(0.067)"
    assert table.to_latex().count(r"\midrule") == 2


def test_rows_are_chosen_and_ordered_and_hidden_factors_say_yes_or_no():
    table = compare(
        SIMPLE, DUMMIES, keep=["PetalWidth:SepalWidth", re.compile("^SepalW.*h$")], stats=[]
    )
    assert labels(table) == [
        "Outcome",
        "SepalWidth:PetalWidth",
        "SepalWidth",
        "Species",
        "factor(plot)",
    ]
    assert list(table["(1)"][-2:]) + list(table["(2)"][-2:]) == ["No", "No", "Yes", "Yes"]
    assert table["Outcome", "(2)"] == "log(PetalLength)"
    assert "factor(plot)" in compare(DUMMIES, drop="plot").rows
    assert "Species" not in compare(DUMMIES, drop="Speciesvirginica").rows


def test_a_product_is_one_row_in_either_order():
    fits = [
        lm(f"SepalLength ~ {a} * {b}", IRIS)
        for a, b in [("Species", "PetalWidth"), ("PetalWidth", "Species")]
    ]
    table = compare(*fits, coefficients=True)
    assert list(table["(1)"]) == list(table["(2)"])


def test_renaming_reaches_interactions_levels_outcomes_and_statistics():
    rename = {
        "SepalWidth": "Width",
        "Species": "Kind",
        "plot": "Plot",
        "log(PetalLength)": "Size",
        "n": "N",
    }
    table = compare(DUMMIES, drop=["plot", "(Intercept)"], rename=rename, stats="n")
    assert labels(table)[1:] == [
        "Width",
        "PetalWidth",
        "Kind: versicolor",
        "Kind: virginica",
        "Width x PetalWidth",
        "Plot",
        "n",
    ]
    assert table["Outcome", 0] == "Size"
    assert re.search(r"^N +150", str(table), re.MULTILINE)
    assert "SEPALWIDTH" in compare(SIMPLE, rename=str.upper).rows


def test_coefficients_with_one_new_name_share_a_row():
    same = {"SepalWidth": "Width", "PetalWidth": "Width"}
    table = compare(SIMPLE, lm("SepalLength ~ PetalWidth", IRIS), rename=same, digits=1)
    assert [table["Width", column] for column in table] == ["-0.2", "0.9***"]
    with pytest.raises(LinmodError, match="Two coefficients"):
        compare(FULL, rename=same)


@pytest.mark.parametrize(
    ("stars", "marks"),
    [(False, ["", ""]), ((0.2, 0.05), ["**", "*"]), ({"<": 0.2}, "<<"), ({0.01: "!"}, ["!", ""])],
)
def test_stars(stars, marks):
    table = compare(SIMPLE, stars=stars)  # the slope's p is 0.152
    assert [table[row, 0] for row in SIMPLE.names] == [f"6.526{marks[0]}", f"-0.223{marks[1]}"]
    assert "<</span>" not in table.to_html()


def test_columns_say_how_their_errors_were_made():
    fits = SIMPLE, SIMPLE.with_vcov("HC3"), SIMPLE.with_vcov(cluster=["plot", "Species"])
    table = compare(*fits, lm("SepalLength ~ 1", IRIS, weights="PetalWidth"), coefficients=True)
    rows = table.to_pandas()
    assert list(rows.loc["Standard errors"])[:3] == [
        "classical",
        "HC3",
        "clustered by plot and Species",
    ]
    assert list(rows.loc["clusters"]) == ["", "", "10 and 3", ""]
    assert list(rows.loc["Weights"]) == ["No", "No", "No", "PetalWidth"]


def test_rows_of_ones_own():
    table = compare(SIMPLE, FULL, stats=["n", {"Controls": [False, True], "Mean": [5.8433, "a_b"]}])
    assert table.to_pandas()[-2:].values.tolist() == [["No", "Yes"], ["5.843", "a_b"]]
    assert r"a\_b" in table.to_latex()


def test_aliasing_is_marked_and_explained():
    with pytest.warns(LinmodWarning):
        fit = lm("SepalLength ~ PetalWidth + I(2 * PetalWidth) + SepalWidth", IRIS)
    for report in compare(SIMPLE, fit, coefficients=True), fit.summary(), fit.tidy():
        lines = {line.split()[0]: line for line in report.to_text().splitlines()[::-1] if line}
        assert "(!)" in lines["PetalWidth"]
        assert "*" not in lines["PetalWidth"]
        assert "***" in lines["SepalWidth"]
    assert "(2): I(2 * PetalWidth) is aliased" in str(compare(SIMPLE, fit, coefficients=True))


def test_small_coefficients_keep_their_digits():
    table = compare(lm("SepalLength ~ I(1e6 * SepalWidth)", IRIS), coefficients=True)
    assert table["(1)"][3:5].tolist() == ["-2.23e-07", "(1.55e-07)"]


def test_a_spreadsheet_holds_the_numbers():
    table = compare(SIMPLE, names=["=a"], stats="n")
    table.to_excel(file := io.BytesIO())
    cells = [row[1] for row in openpyxl.load_workbook(file).active.iter_rows(2, 8)]
    numbers = [6.5262226, 0.4788963, -0.2233611, 0.1550809, 150]
    assert [cell.value for cell in cells[2:]] == pytest.approx(numbers, abs=1e-7)
    assert [cell.data_type for cell in cells[:2]] == ["s", "s"]
    assert [cell.number_format for cell in cells[2:4]] == [r"0.000\*\*\*", r"\(0.000\)_*_*"]
    table.to_csv(text := io.StringIO())
    rows = dict(csv.reader(text.getvalue().splitlines()))
    assert float(rows["SepalWidth (p)"]) == pytest.approx(0.1518983)


def test_a_summary_takes_the_same_choices():
    text = str(DUMMIES.summary(drop=["plot", "PetalWidth"], rename={"SepalWidth": "Width"}))
    assert "Not shown: PetalWidth, factor(plot) (9 coefficients)." in text
    assert "\nWidth x PetalWidth " in text
    assert "factor(plot)3" not in text
    line = str(SIMPLE.summary(digits=2, stars=False)).splitlines()[4]
    assert line.split() == ["(Intercept)", "6.53", "0.48", "13.628", "<", "2.2e-16"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "SepalWidht"}, "Did you mean 'SepalWidth'"),
        ({"drop": 3}, "list of names"),
        ({"rename": ["a"]}, "rename must map"),
        ({"stars": [5]}, "stars must be"),
        ({"digits": -1}, "digits must be"),
        ({"stats": ["rsq"]}, "must be one of"),
        ({"stats": {"a": [1, 2]}}, "a value for each"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LinmodError, match=message):
        compare(SIMPLE, **options)


def test_absorbed_effects_and_dummies_share_a_row():
    formulas = "SepalWidth", "SepalWidth + factor(plot)", "SepalWidth | plot + Species"
    table = compare(*(lm(f"SepalLength ~ {right}", IRIS) for right in formulas), drop="plot")
    rows = table.to_pandas()
    assert list(rows.loc["plot"]) == ["No", "Yes", "Yes"]
    assert list(rows.loc["Species"]) == ["No", "No", "Yes"]
    assert list(rows.loc["r2_within"] == "") == [True, True, False]
    assert "Within R-squared" in str(lm("SepalLength ~ SepalWidth | plot", IRIS).summary())
    assert "cannot be compared" not in str(table)


def test_fits_without_errors_take_a_column():
    shrunk = lasso("SepalLength ~ SepalWidth + Species", IRIS, penalty=10)
    descended = ols(
        IRIS["SepalWidth"], IRIS["SepalLength"], names=["SepalWidth"], solver="gradient"
    )
    rows = compare({"a": SIMPLE, "b": shrunk, "c": descended}, drop="Species").to_pandas()
    assert list(rows.loc["SepalWidth"]) == ["-0.223", "0", "-0.223"]
    assert list(rows.loc["SepalWidth (se)"]) == ["(0.155)", "", ""]
    assert list(rows.loc["Method"]) == ["OLS", "lasso", "gradient descent"]
    assert list(rows.loc["penalty"]) == ["", "10.000", ""]
    with pytest.raises(LinmodError, match="coefficients=True"):
        compare(SIMPLE, shrunk)


def test_groups_are_named_by_their_keys():
    table = compare(lm_by("SepalLength ~ SepalWidth", IRIS, "Species"), coefficients=True)
    assert table.columns == ["setosa", "versicolor", "virginica"]


def test_an_instrumented_fit_has_no_likelihood():
    fit = lm("SepalLength ~ SepalWidth | PetalLength ~ PetalWidth", IRIS)
    rows = compare(SIMPLE, fit, coefficients=True).to_pandas()
    assert list(rows.loc["Method"]) == ["OLS", "2SLS"]
    assert rows.loc["aic", "(2)"] == rows.loc["first_stage_f", "(1)"] == ""
    assert "aic" not in compare(fit, coefficients=True).rows


def test_baselines_are_given_where_they_differ():
    fits = [lm("SepalLength ~ Species", IRIS, subset=x) for x in (None, "Species != 'setosa'")]
    notes = compare(*fits, coefficients=True).notes
    assert "(1): Baseline: Species = setosa." in notes
    assert "(2): Baseline: Species = versicolor." in notes
    for table in compare(*fits, drop="Species"), compare(DUMMIES, fits[0], coefficients=True):
        assert "Baseline" not in str(table)


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_rows_of_your_own_pair_by_name(labelled):
    stats = {"Sample": labelled({"full": "second", "simple": "first"})}
    table = compare({"simple": SIMPLE, "full": FULL}, stats=stats)
    assert [table["Sample", name] for name in table] == ["first", "second"]


def test_a_hidden_interaction_is_not_called_by_its_first_factor():
    fit = lm("SepalLength ~ interaction(Species, plot)", IRIS)
    assert "interaction(Species, plot)" in compare(fit, drop="interaction(Species, plot)").rows
    with pytest.raises(LinmodError, match="not a term"):
        compare(fit, drop="Species")
