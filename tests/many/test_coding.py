"""One name means one thing, in groups and responses that lack some levels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import linmod
from linmod import lm_by, lm_each

# The levels of f in each group. The last also has no row with both of the first levels of f and h.
GROUPS = ["abcd", "bcd", "acd", "abc", "c", "a", "dcba"]
# Each formula as linmod and as patsy write it, with the columns in the same order.
FORMULAS = {
    "x + f": "x + f",
    "x * f": "x + f + x:f",
    "0 + f + x": "0 + f + x",
    "0 + h + f + x": "0 + h + f + x",
    "x + f * h": "x + f * h",
    "f + f:x": "f + f:x",
    "x + C(f, sum)": "x + C(f, Sum)",
    "x + C(f, helmert)": "x + C(f, Helmert)",
    "x + ordered(f)": "x + C(f, Poly)",
    "x + C(f, contr.treatment(4, base = 3))": "x + C(f, Treatment(2))",
    "x + relevel(f, 2)": "x + C(f, Treatment(1))",
    "x + factor(f, labels = c('A', 'B', 'C', 'D'))": "x + f",
    "x * I(f != 'a')": "x * I(f != 'a')",
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    rows = [(g, f, h) for g, own in enumerate(GROUPS) for f in own * 4 for h in "uv"]
    data = pd.DataFrame([row for row in rows if row != (6, "a", "u")], columns=["g", "f", "h"])
    return data.assign(x=rng.normal(1, size=len(data)), y=rng.normal(size=len(data)))


def expected(data, patsy):
    """Each group's estimates and errors under the coding of all the rows, where estimable."""
    model = smf.ols(f"y ~ {patsy}", data)
    pooled = model.fit().params.to_numpy()
    for group in range(len(GROUPS)):
        x, y = model.exog[data.g == group], model.endog[data.g == group]
        inverse = np.linalg.pinv(x, 1e-10)
        coef, is_estimable = inverse @ y, np.isclose(np.diag(inverse @ x), 1)
        sigma = np.linalg.norm(y - x @ coef) / np.sqrt(len(y) - np.linalg.matrix_rank(x))
        figures = [coef, sigma * np.linalg.norm(inverse, axis=1)]
        yield pooled, np.where(is_estimable, figures, np.nan)


@pytest.mark.parametrize("route", ["shared", "learning", "responses"])
@pytest.mark.parametrize("right", FORMULAS)
def test_a_coefficient_is_that_of_the_common_coding_or_nan(right, route, data):
    if route == "responses":
        wide = data.assign(**{f"y{g}": data.y.where(data.g == g) for g in range(len(GROUPS))})
        fits = lm_each([f"y{g}" for g in range(len(GROUPS))], f"~ {right}", wide)
    else:
        fits = lm_by(f"y ~ {right}" + " + offset(0 * mean(x))" * (route == "learning"), data, "g")
    own = linmod.lm(f"y ~ {right}", data).coef
    assert fits.coef.columns == list(own.names)
    statuses = fits.glance()["status"]
    for group, (pooled, (coef, se)) in enumerate(expected(data, FORMULAS[right])):
        columns = np.abs(own.values[:, None] - pooled).argmin(axis=1)  # patsy has another order
        assert_allclose(np.asarray(fits.coef)[group], coef[columns], rtol=1e-9)
        assert_allclose(np.asarray(fits.se)[group], se[columns], rtol=1e-9)
    is_ok = fits.tidy()["status"] == "ok"
    assert statuses[0] == "ok" and not np.isnan(fits.tidy()["estimate"][is_ok]).any()


def test_statuses_and_each_groups_own_fit(data):
    fits = lm_by("y ~ x + f", data, "g")
    ok, lacking = "ok", "no baseline"
    assert list(fits.glance()["status"]) == [ok, lacking, ok, ok, lacking, "one level", ok]
    assert lm_by("y ~ C(f, sum)", data, "g").glance()[2, "status"] == "missing level"
    assert fits[1].names == ["(Intercept)", "x", "fc", "fd"]
    assert list(fits.errors) == [4, 5]
    robust = fits.with_vcov("HC3").se
    assert_allclose(robust[1, "x"], fits[1].with_vcov("HC3").se["x"], rtol=1e-10)
    assert np.isnan(robust[1, "fc"])
    assert_allclose(fits.residuals[data.g == 4], linmod.lm("y ~ x", data[data.g == 4]).residuals)


@pytest.mark.parametrize("right", ["x + f", "scale(x) + f"])
def test_a_level_in_no_complete_row_is_no_baseline(right, data):
    data = data[data.g == 0].assign(y=data.y.where(data.f != "a"), z=lambda d: 2 * d.y)
    own = linmod.lm(f"y ~ {right}", data)
    for fits in (lm_by(f"y ~ {right}", data, "g"), lm_each(["y", "z"], f"~ {right}", data)):
        assert fits.coef.columns == own.names
        assert_allclose(np.asarray(fits.coef)[0], own.coef)
