"""The level 1 of `g` and a column `g1` give two coefficients of one name. No table may lose one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from linmod import anova, lasso, lm, lm_by, lm_each, lm_rolling

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(RANDOM.normal(size=(90, 3)), columns=["y", "y2", "g1"])
DATA["g"], DATA["k"] = pd.Categorical(RANDOM.integers(3, size=90)), np.arange(90) % 2
PLAIN = DATA.rename(columns={"g1": "g1_"})
RESULTS = {
    "vcov": lambda terms, d: lm(f"y ~ {terms}", d).vcov(),
    "dfbetas": lambda terms, d: lm(f"y ~ {terms}", d).dfbetas(),
    "model_matrix": lambda terms, d: lm(f"y ~ {terms}", d).model_matrix(),
    "to_dict": lambda terms, d: lm(f"y ~ {terms}", d).coef,
    "path": lambda terms, d: lasso(f"y ~ {terms}", d).coef_path,
    "rolling": lambda terms, d: lm_rolling(f"y ~ {terms}", d, window=40).effective_se,
    "each": lambda terms, d: lm_each(["y", "y2"], f"~ {terms}", d).coef,
    "by": lambda terms, d: lm_by(f"y ~ {terms}", d, "k").with_vcov("bootstrap", reps=20).se,
    "lacking": lambda terms, d: lm_by(f"y ~ {terms}", d[(d.g != 1) | (d.k == 1)], "k").coef,
}


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_the_later_name_gets_an_underscore(result):
    found, expected = result("g + g1", DATA).to_dict(), result("g + g1_", PLAIN).to_dict()
    assert list(found) == ["(Intercept)", "g1", "g2", "g1_"]
    assert_allclose(list(found.values()), list(expected.values()))


def test_a_robust_nested_test_tells_them_apart():
    small, large = (lm(f"y ~ {terms}", DATA, vcov="HC3") for terms in ("g", "g + g1 + y2"))
    expected = lm("y ~ g + g1_ + y2", PLAIN, vcov="HC3").test("g1_, y2")
    assert_allclose(anova(small, large)["f"][1], expected["f"][0])
