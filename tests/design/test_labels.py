"""Labels made from labels, contrasts and further functions. recorded/formulas.R has R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, FormulaError, from_json, lm, lm_by

R = json.loads((Path(__file__).parents[1] / "recorded" / "formulas.json").read_text())
D = pd.DataFrame(R["data"])


@pytest.mark.filterwarnings("ignore:.*rows are dropped")
@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["terms"])
def test_formulas_give_the_coefficients_of_r(case):
    for data in (D, [D[D.g == "c"], D[D.g != "c"]]):
        fit = lm(f"y ~ {case['terms']}", data)
        assert fit.names == case["names"]
        assert_allclose(fit.coef.values, case["coef"], rtol=1e-9, atol=1e-12)
    assert_allclose(from_json(fit.to_json()).predict(D.dropna()), fit.predict(D.dropna()))


def test_rare_and_new_levels_are_lumped():
    counts = D.k.value_counts()
    by_hand = D.assign(k=D.k.where(D.k.map(counts) >= 13, "other"))
    assert by_hand.k.nunique() < D.k.nunique()
    expected = lm("y ~ k", by_hand)
    for data in (D, [D.head(9), D.tail(-9)]):
        fit = from_json(lm("y ~ lump(k, min = 13)", data).to_json())
        assert fit.names[-1] == "lump(k, min = 13)Other"
        assert_allclose(fit.coef.values, expected.coef.values)
        assert_allclose(fit.predict({"k": ["new", None]}), expected.predict({"k": ["other", None]}))
    with pytest.raises(DataError, match="merge the rare levels of k first"):
        lm("y ~ lump(k)", iter([D]))


def test_given_contrasts_serve_each_group():
    formula = "y ~ C(g, cbind(c(1, -1, 0), c(1, 1, -2)))"
    assert_allclose(lm_by(formula, D, "h")["u"].coef.values, lm(formula, D[D.h == "u"]).coef.values)
    assert lm("y ~ C(k, poly, 1) + x", D).vif()["df"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("C(g, c(1, -1))", "2 rows, but the fitted rows have 3 levels"),
        ("C(g, cbind(c(1, -1, 0), c(2, -2, 0)))", "follows from the others"),
        ("C(g, cbind(c(1, -1, 0), c(2, -2)))", "one finite number for every level"),
        ("g + Error(h/g)", "mixed model"),
        ("s(x)", r"use ns\("),
    ],
)
def test_what_cannot_be_fitted_says_why(terms, message):
    with pytest.raises(FormulaError, match=message):
        lm(f"y ~ {terms}", D)


def test_numpy_spellings_of_inverse_functions():
    assert_allclose(lm("y ~ np.arcsinh(z)", D).coef[1], np.polyfit(np.arcsinh(D.z), D.y, 1)[0])


@pytest.mark.parametrize("derived", ["I(k > 1)", "cut(k, 2)", "interaction(k, k > 1)", "i(k)", "k"])
@pytest.mark.filterwarnings("ignore:.*aliased")
def test_a_baseline_goes_to_the_factor_that_has_it(derived):
    random = np.random.default_rng(0)
    data = {"k": np.arange(40) % 4, "x": random.normal(size=40), "y": random.normal(size=40)}
    fit = lm(f"y ~ factor(k) + {derived}:x", data, baseline={"k": 2})
    assert fit.names[1:4] == ["factor(k)0", "factor(k)1", "factor(k)3"]
    assert from_json(fit.to_json()).names == fit.names
    assert fit.update(". ~ . - factor(k)").names == lm(f"y ~ {derived}:x", data).names


def test_a_baseline_is_not_ignored_by_indicators():
    with pytest.raises(DataError, match="write ref ="):
        lm("y ~ i(g)", {"y": [1.0, 2, 3, 5], "g": list("aabb")}, baseline={"g": "b"})
