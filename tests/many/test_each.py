"""`lm_each`: every result is that of a separate `lm`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import FormulaError, lm_each
from tests.many.cases import SMALL, assert_as_separate


def test_responses_keep_their_own_rows():
    # coef(lm(y ~ x, d)); d$z[1] <- NA; coef(lm(z ~ x, d))
    fits = lm_each(["y", "z"], "~ x", SMALL | {"z": [None, *SMALL["z"][1:]]})
    assert list(fits.glance()["n"]) == [8, 7]
    assert_allclose(fits.tidy()["estimate"], np.array([27, 43, 5, 27]) / 28, rtol=1e-13)


@pytest.mark.parametrize("right", ["~ x + f", "~ 0 + poly(x, 2) + z + offset(w)"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "flag"}], ids=str)
def test_each_response_equals_its_own_lm(right, options, data):
    data = data[data.site != "inf"].assign(
        gaps=lambda d: d.y.where(d.f != "a"),
        same_gaps=lambda d: d.z.where(d.gaps.notna()).fillna(d.gaps),
        few=lambda d: d.y.where(d.f == "c"),
        none=np.nan,
        flat=1.0,
    )
    responses = ["y", "gaps", "none", "exp(y)", "few", "z", "log(y)", "same_gaps", "flat"]
    fits = lm_each(responses, right, data, **options)
    assert list(fits) == responses
    assert_as_separate(fits, "response", lambda y: linmod.lm(f"{y} {right}", data, **options))


def test_many_responses_and_a_dot_match_numpy():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(400, 2)), rng.normal(size=(400, 300))
    responses = {f"gene {j}": y[:, j] for j in range(300)}
    fits = lm_each(responses, "~ .", responses | {"a": x[:, 0], "b": x[:, 1]})
    expected = np.linalg.lstsq(np.column_stack([np.ones(400), x]), y)[0]
    assert_allclose(fits.tidy()["estimate"], expected.T.ravel(), atol=1e-13)
    assert fits["gene 299"].formula == "`gene 299` ~ a + b"


@pytest.mark.parametrize("formula", ["z ~ x", "x + z", None])
def test_a_formula_for_each_response_has_one_side(formula):
    with pytest.raises(FormulaError, match="start the formula with ~"):
        lm_each(["y"], formula, SMALL)


@pytest.mark.parametrize("right", ["~ x + h", "~ x + z"])
def test_results_for_each_row_have_a_column_for_each_response(right):
    data = pd.DataFrame(SMALL | {"gaps": [None, 2, 1, 5, 3, 9, 4, 4]}, index=list("stuvwxyz"))
    fits = lm_each(["y", "gaps", "log(y)"], right, data)
    added, robust, new = fits.augment(), fits.with_vcov("HC1"), data[::-2]
    assert fits.residuals.to_pandas().index.equals(data.index)
    for name in fits:
        fit = linmod.lm(f"{name} {right}", data)
        assert_allclose(fits.fitted[name], fit.fitted)
        assert_allclose(added[f"residuals_{name}"], fit.residuals)
        assert_allclose(fits.predict(new)[name], fit.predict(new))
        assert_allclose(robust.se.to_pandas().loc[name], fit.with_vcov("HC1").se)
