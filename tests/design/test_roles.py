"""Weights and subsets as expressions and positions, against the vectors that they stand for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, FormulaError, from_json, lm
from tests.r_cases import make_data

D = pd.DataFrame(make_data())


def test_expressions_equal_their_vectors():
    options = {"subset": "x > median(x) & g != 'c'", "weights": "1 / half(w)"}
    functions = {"half": lambda w: w / 2}
    formula = "y ~ I(x - median(x)) + z"
    expected = lm(formula, D, subset=(D.x > D.x.median()) & (D.g != "c"), weights=2 / D.w)
    for data in (D, [D.head(30), D.tail(50)]):
        fit = lm(formula, data, functions=functions, **options)
        for same in (fit, from_json(fit.to_json(), functions=functions), fit.update(data=D)):
            assert_allclose(same.tidy()["estimate"], expected.coef.values)
            assert_allclose(same.sigma, expected.sigma)
            assert_allclose(same.predict(D[["x", "z"]]), expected.predict(D))


def test_a_column_comes_before_an_expression():
    d = D.assign(**{"1 / w": D.s})
    assert lm("y ~ x", d, weights="1 / w").sigma == lm("y ~ x", d, weights="s").sigma


@pytest.mark.parametrize("positions", [np.arange(79, 0, -3), range(0, 80, 2), [4, 9, 1, 30]])
def test_positions_choose_rows(positions):
    d = D.set_index(D.index[::-1])
    expected = lm("y ~ x", d.iloc[list(positions)])
    assert_allclose(lm("y ~ x", d, subset=positions).coef.values, expected.coef.values)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        (np.arange(80) % 2, "positions or a mask"),
        ([1, 2, 80], "position 80"),
        ([-1, 2, 3], "position -1"),
        ([1, 2, 2, 3], "repeats"),
        (pd.Index([5, 6, 7]), "positions or labels"),
        ("kept", "no column 'kept'"),
        ("x + 1", "must be a condition"),
        ("xx > 1", "no column 'xx'"),
    ],
)
def test_doubtful_subsets_are_refused(subset, message):
    with pytest.raises((DataError, FormulaError), match=message):
        lm("y ~ x", D.set_index(D.index[::-1]), subset=subset)
