"""Linear hypotheses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linmod
from linmod import LinmodError, lm
from tests.r_cases import close, make_data, quietly, recorded, same_columns, small

JOINT = ["x = z", "x + 3 * z = -0.5"]


@recorded("one")
def test_one(fit, r):
    table = fit.test("2 * z = -1")
    same_columns(table, "f p", r, abs=1e-300)
    close(
        [table[0, "lower"], table[0, "upper"]], 2 * np.asarray(fit.confint())[fit.names.index("z")]
    )
    close(table["t"] ** 2, table["f"])


@recorded("joint")
def test_several(fit, r):
    same_columns(fit.test(JOINT), "f p", r, abs=1e-300)


@recorded("joint_hc3")
def test_several_under_hc3(fit, r):
    same_columns(fit.with_vcov("HC3").test(JOINT), "f p", r, abs=1e-300)


@pytest.mark.parametrize(
    ("text", "matrix", "values"),
    [
        ("x", [0, 1, 0, 0, 0, 0], None),
        ("2x - z/4 == 1e-1", [0, 2, -0.25, 0, 0, 0], 0.1),
        ("-(x - 1) * 2 = Intercept", [1, 2, 0, 0, 0, 0], 2),
        ("(Intercept) + `I(x^2)` = 3", [1, 0, 0, 1, 0, 0], 3),
        ("g", [[0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1]], None),
        ("gb = gc = 1", [[0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1]], [1, 1]),
        ("x = 1, z = 2; x + z = 3, 2 * x = 2", [[0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0]], [1, 2]),
    ],
)
def test_text_means_what_the_matrix_does(text, matrix, values):
    fit = lm("y ~ x + z + I(x^2) + g", make_data())
    written, given = fit.test(text), fit.test(matrix, values)
    close([written["f"], written["df"]], [given["f"], given["df"]])


def test_only_what_can_be_estimated_is_tested():
    fit = quietly(lm, "y ~ x + twice", make_data())
    close(fit.test("x + 2 * twice")["t"], [lm("y ~ x", make_data()).t["x"]])
    with pytest.raises(LinmodError, match=r"cannot be estimated.*twice"):
        fit.test("x")


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 2.0**31)])
def test_units_and_origin_do_not_matter(unit, origin):
    data = small()
    fit = linmod.ols(np.c_[data["x"] * unit + origin, data["z"]], data["y"])
    close(fit.test("x1, x2")["f"], [lm("y ~ x + z", data).f])


@pytest.mark.parametrize(
    ("hypothesis", "cause"),
    [
        ("xx = 1", "Did you mean 'x'"),
        ("x * z = 1", "linear"),
        ("x / 0", "linear"),
        ("x = 1, x = 2", "contradict"),
        ("x = x", "says nothing"),
        ("k = 1", "several coefficients"),
        ("(x + z", "bracket"),
        ("x =", "missing"),
        ("", "missing"),
        ("x > 0", "equation"),
        ("x = 1e999", "too large"),
        ([1, 2], "6 finite numbers"),
        ([], "6 finite numbers"),
        ({"x": 1}, "as text"),
    ],
)
def test_bad_hypotheses(hypothesis, cause):
    with pytest.raises(LinmodError, match=cause):
        lm("y ~ x + z + k", small()).test(hypothesis)


@pytest.mark.parametrize(
    "labelled",
    [pd.Series, lambda row: pd.DataFrame([row]), lambda row: pl.DataFrame([row])],
)
def test_a_matrix_with_names_pairs_by_name(labelled):
    fit = lm("Sepal.Length ~ Species", linmod.datasets.iris())
    row = {"Speciesvirginica": 1, "Speciesversicolor": -1, "(Intercept)": 0}
    close(fit.test(labelled(row))["estimate"], [6.588 - 5.936])
    with pytest.raises(LinmodError, match="different names"):
        fit.test(labelled({"Speciesvirginica": 1, "b": 0, "c": 0}))
