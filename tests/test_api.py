"""Calls that are spelt a little otherwise than the examples, rightly or wrongly."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linmod
from linmod import lm, ols

DATA = pd.DataFrame(
    {"y": [3, 5, 4, 8, 7, 11, 10, 15], "x": range(1, 9), "z": [2, 1, 4, 3, 7, 5, 9, 6]}
)
X, Y = DATA[["x", "z"]].to_numpy(float), DATA["y"].to_numpy(float)
FIT = lm("y ~ x + z", DATA)

MISTAKES = {
    "intercept must be one of True, False": lambda: ols(X, Y, intercept="no"),
    "not None": lambda: ols(X, Y, intercept=None),
    "names must be a list of names, not int": lambda: ols(X, Y, names=3),
    "not set": lambda: ols(X, Y, names={"a", "b"}),
    "names must be a list": lambda: linmod.compare(FIT, names=3),
    "columns must be a list": lambda: linmod.cor(DATA, 5),
    "digits must be a whole number": lambda: FIT.equation(-1),
    "come after the formula": lambda: lm(DATA, "y ~ x"),
    "Read a file": lambda: lm("y ~ x", Path("data.csv")),
    "collect them first": lambda: linmod.cor(pl.LazyFrame({"x": [1, 2]})),
    "no column .zz. for the weights": lambda: lm("y ~ x", DATA, weights="zz"),
    "matches new rows by name": lambda: FIT.predict(X),
    r"score\(X, y\)": lambda: ols(X, Y).score(X),
    "y is infinite at row 7": lambda: ols(X, Y).score(X, [*Y[:7], np.inf]),
    "chosen by its name or position": lambda: FIT.anova()[["f", "p"]],
    "made by lm": lambda: linmod.Fit("y ~ x", DATA),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_its_own_message(message):
    with pytest.raises(linmod.LinmodError, match=message):
        MISTAKES[message]()


def test_options_may_be_numpy_or_pandas_values():
    assert FIT.anova(np.int64(2)).title == FIT.anova(2).title
    assert ols(X, Y, intercept=np.False_, names=DATA.columns[1:]).names == ["x", "z"]
    for names in (np.array(["a", "b"]), pd.Index(["a", "b"])):
        assert linmod.compare(FIT, FIT, names=names).rows == ["a", "b"]


def test_a_record_array_is_a_matrix_with_names():
    assert ols(np.rec.fromarrays(X.T, names="x,z"), Y).coef["z"] == pytest.approx(-0.8518519)


def test_correlations_take_a_matrix_and_pass_over_nested_columns():
    expected = np.corrcoef(X.T)[0, 1]
    assert linmod.cor(X)["x1", "x2"] == pytest.approx(expected, rel=1e-13)
    assert linmod.cor(DATA.assign(tags=[["a"]] * 8))["x", "z"] == pytest.approx(expected, rel=1e-13)


def test_masked_objects_may_be_missing_too():
    x = np.ma.array([1, 2, None, 4, 5, 6, 7, 8], mask=[0] * 7 + [1], dtype=object)
    kept = [0, 1, 3, 4, 5, 6]
    expected = np.polyfit(X[kept, 0], Y[kept], 1)[::-1]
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
        data = {"y": Y, first: -X[:, 0], second: X[:, 1]}
        return f"{linmod.cor(data)}{lm('y ~ .', data).dfbetas()}"

    same_letters = str.maketrans("pt", "qw")
    assert printed("p", "t").translate(same_letters) == printed("q", "w").translate(same_letters)
