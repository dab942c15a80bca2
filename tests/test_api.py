"""Calls that are spelt a little otherwise than the examples, rightly or wrongly."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import linmod
from linmod import DataError, FormulaError, LinmodWarning, datasets, lm, ols
from tests.routes import BASE, LINE, G, X, Y, Z, assert_close, without

DATA = pd.DataFrame(
    {"y": [3, 5, 4, 8, 7, 11, 10, 15], "x": range(1, 9), "z": [2, 1, 4, 3, 7, 5, 9, 6]}
)
MATRIX = np.c_[X, Z]
FIT = lm("y ~ x + z", DATA)

MISTAKES = {
    "intercept must be one of True, False": lambda: ols(MATRIX, Y, intercept="no"),
    "not None": lambda: ols(MATRIX, Y, intercept=None),
    "names must be a list of names, not int": lambda: ols(MATRIX, Y, names=3),
    "not set": lambda: ols(MATRIX, Y, names={"a", "b"}),
    "names must be a list": lambda: linmod.compare(FIT, names=3),
    "columns must be a list": lambda: linmod.cor(DATA, 5),
    "digits must be a whole number": lambda: FIT.equation(-1),
    "come after the formula": lambda: lm(DATA, "y ~ x"),
    "Read a file": lambda: lm("y ~ x", Path("data.csv")),
    "collect them first": lambda: linmod.cor(pl.LazyFrame({"x": [1, 2]})),
    "no column .zz. for the weights": lambda: lm("y ~ x", DATA, weights="zz"),
    "matches new rows by name": lambda: FIT.predict(MATRIX),
    r"score\(X, y\)": lambda: ols(MATRIX, Y).score(MATRIX),
    "y is infinite at row 7": lambda: ols(MATRIX, Y).score(MATRIX, [*Y[:7], np.inf]),
    "chosen by its name or position": lambda: FIT.anova()[["f", "p"]],
    "made by lm": lambda: linmod.Fit("y ~ x", DATA),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_its_own_message(message):
    with pytest.raises(linmod.LinmodError, match=message):
        MISTAKES[message]()


def test_options_may_be_numpy_or_pandas_values():
    assert FIT.anova(np.int64(2)).title == FIT.anova(2).title
    assert ols(MATRIX, Y, intercept=np.False_, names=DATA.columns[1:]).names == ["x", "z"]
    for names in (np.array(["a", "b"]), pd.Index(["a", "b"])):
        assert linmod.compare(FIT, FIT, names=names).rows == ["a", "b"]


def test_a_record_array_is_a_matrix_with_names():
    assert ols(np.rec.fromarrays(MATRIX.T, names="x,z"), Y).coef["z"] == pytest.approx(-0.8518519)


def test_correlations_take_a_matrix_and_pass_over_nested_columns():
    expected = np.corrcoef(MATRIX.T)[0, 1]
    assert linmod.cor(MATRIX)["x1", "x2"] == pytest.approx(expected, rel=1e-13)
    assert linmod.cor(DATA.assign(tags=[["a"]] * 8))["x", "z"] == pytest.approx(expected, rel=1e-13)


def test_masked_objects_may_be_missing_too():
    x = np.ma.array([1, 2, None, 4, 5, 6, 7, 8], mask=[0] * 7 + [1], dtype=object)
    kept = [0, 1, 3, 4, 5, 6]
    expected = np.polyfit(MATRIX[kept, 0], Y[kept], 1)[::-1]
    np.testing.assert_allclose(lm("y ~ x", {"y": Y, "x": x}).coef, expected, rtol=1e-13)


@pytest.mark.parametrize(
    "data",
    [
        {"unused": DATA["z"][::-1], "y": Y, "x": DATA["x"]},
        {"unused": DATA["z"][:3], "y": DATA["y"], "x": DATA["x"]},
        {"y": DATA["y"][:5], "x": DATA["x"]},
    ],
)
def test_one_series_of_a_mapping_does_not_reorder_or_cut_the_others_unseen(data):
    with pytest.raises(linmod.DataError, match="cannot be paired"):
        lm("y ~ x", data)


def test_columns_called_p_and_t_are_not_printed_as_tests():
    def printed(first, second):
        data = {"y": Y, first: -MATRIX[:, 0], second: MATRIX[:, 1]}
        return f"{linmod.cor(data)}{lm('y ~ .', data).dfbetas()}"

    same_letters = str.maketrans("pt", "qw")
    assert printed("p", "t").translate(same_letters) == printed("q", "w").translate(same_letters)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lm("y ~ x", {"y": Y, "x": X[1:]}), "length"),
        (lambda: lm("y ~ x", BASE, weights=X[1:]), "weights= has length 7"),
        (lambda: lm("y ~ x", BASE, weights="ww"), "no column 'ww'"),
        (lambda: lm("y ~ x", BASE, weights=G), "weights must be numbers"),
        (lambda: lm("y ~ x", BASE, weights=0 * X), "weight of zero"),
        (lambda: lm("y ~ x", BASE, subset=list(range(1, 9))), "holds the position 8"),
        (lambda: lm("y ~ x", BASE, subset=X < 0), "subset has no rows"),
        (lambda: lm("y ~ g", BASE, baseline={"g": "c"}), "no level 'c'"),
        (lambda: lm("y ~ g", BASE, baseline={"h": "u"}), "not a factor of the model"),
        (lambda: lm("y ~ x", pd.DataFrame(np.c_[Y, X, Z], columns=list("yxx"))), "several col"),
        (lambda: lm("y ~ .", pa.table([Y, X, Z], names=list("yxx"))), "several columns"),
        (lambda: lm("y ~ x", {"y": Y, "x": X + 1j}), "complex"),
        (lambda: lm("y ~ x", {"y": Y, "x": (X + 1j).astype(object)}), "complex"),
        (lambda: lm("y ~ x", {"y": Y, "x": np.c_[X, Z]}), "shape"),
        (lambda: lm("y ~ x", {"y": Y, "x": [10**400, *range(2, 9)]}), "'x'"),
        (lambda: lm("y ~ x", pl.DataFrame({"y": Y, "x": [[1]] * 8})), "one number or label"),
        (lambda: lm("y ~ x", np.c_[Y, X]), "ols"),
        (lambda: ols(X, Y[1:]), "length"),
        (lambda: ols(X + 1j, Y), "complex"),
        (lambda: ols(X, np.c_[Y, Z]), "shape"),
        (lambda: ols(np.ones((8, 2, 2)), Y), "shape"),
        (lambda: ols(np.array(1.0), Y), "shape"),
        (lambda: ols(G, Y), "text"),
        (lambda: ols(X, G), "response"),
        (lambda: ols(np.c_[X, Z], Y, names=["a", "a"]), "named 'a'"),
        (lambda: ols(np.c_[X, Z], Y, names=["a"]), "names"),
        (lambda: ols(np.ones((3, 10_001)), Y[:3]), "gradient"),
        (lambda: ols(without(X, 0), Y, missing="raise"), "x1: 1"),
        (lambda: ols(np.c_[X, Z], Y).predict(np.ones((2, 3))), "2 columns"),
        (lambda: lm("y ~ x", BASE).predict({"z": X}), "no column 'x'"),
        (lambda: lm("y ~ x", BASE).predict({"x": ["1"]}), "holds text"),
        (lambda: lm("y ~ x", BASE).predict({"x": [np.inf]}), "infinite"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_slips_in_a_formula():
    with pytest.raises(FormulaError, match=r"Did you mean 'Sepal.Width'") as caught:
        lm("Sepal.Length ~ Sepal.Widht", datasets.iris())
    assert "^" * len("Sepal.Widht") in str(caught.value)
    with pytest.raises(FormulaError, match="Did you mean 'Species'"):
        lm("Sepal.Length ~ . - species", datasets.iris())
    with pytest.warns(LinmodWarning, match=r"I\(x\^2\)"):
        assert_close(lm("y ~ x + x^2", BASE).coef, LINE)


def test_numpy_integers_serve_as_counts():
    iris = linmod.datasets.iris() | {"plot": np.arange(150) % 10}
    formula = "Sepal.Length ~ Petal.Width"
    calls = [
        lambda k: linmod.lm_rolling(formula, iris, window=k).coef,
        lambda k: linmod.lm_rolling(formula, iris, half_life=k).coef,
        lambda k: linmod.lm_by(formula, iris, "plot").average(lags=k),
        lambda k: lm(formula, iris, cluster="plot").wild_test("Petal.Width", reps=k, seed=k),
    ]
    for call in calls:
        assert str(call(np.int64(5))) == str(call(5))


@pytest.mark.parametrize("kind", ["", 0, np.array(["HC1", "HC3"])])
def test_a_covariance_must_be_named(kind):
    with pytest.raises(linmod.LinmodError, match="must be one of"):
        lm("y ~ x", BASE, vcov=kind)
