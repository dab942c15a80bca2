"""The checks of assumptions: their numbers, and what they advise."""

import numpy as np
import pytest

import linmod
from linmod import lm
from tests.r_cases import close, make_data, quietly, recorded, small


def numbers(fit, name):
    table = fit.check()
    return [table[name, "statistic"], table[name, "p"]]


@recorded("reset", without=["mean_only"])
def test_reset(fit, r):
    close(numbers(fit, "reset"), np.ravel(r["columns"]), 1e-7, 1e-300)


@recorded("breusch_pagan", without=["mean_only"])
def test_breusch_pagan(fit, r):
    close(numbers(fit, "breusch_pagan"), r, abs=1e-300)


@recorded("shapiro_wilk")
def test_shapiro_wilk(fit, r):
    close(numbers(fit, "shapiro_wilk"), r, 1e-5)


@recorded("durbin_watson")
def test_durbin_watson(fit, r):
    statistic, p = numbers(fit, "durbin_watson")
    close(statistic, r[0])
    close(p, r[1], 1e-5 if fit.n < 100 else 1e-3)  # from 100 rows, both sides approximate


def sample(n, seed=1):
    rng = np.random.default_rng(seed)
    return rng.uniform(1, 3, n), rng.normal(size=n), rng


def test_each_fault_is_found_and_given_a_remedy():
    x, noise, rng = sample(400)
    for name, y, remedy in [
        ("reset", 3 * x**2 + noise, "poly"),
        ("breusch_pagan", x + x**2 * noise, 'with_vcov("HC3")'),
        ("shapiro_wilk", x + np.exp(noise), "log"),
        ("durbin_watson", x + np.convolve(noise, [1, 1, 1], "same"), "HAC"),
    ]:
        table = linmod.ols(x, y).check()
        assert table[name, "verdict"].startswith("Signs of") and remedy in table[name, "next_step"]
    twin = x + rng.normal(0, 0.05, 400)
    assert "collinear with" in linmod.ols(np.c_[x, twin], noise).check()["vif", "verdict"]
    x[17], noise[17] = 15, 30
    assert "row 17" in linmod.ols(x, noise).check()["influence", "verdict"]


def test_many_rows_tell_a_slight_departure_from_a_serious_one():
    x, noise, _ = sample(300_000)
    fit = linmod.ols(x, x + 0.05 * x**2 + (1 + 0.02 * x) * noise)
    table = fit.check()
    for name in ("reset", "breusch_pagan"):
        assert table[name, "p"] < 1e-4 and "slight" in table[name, "verdict"]
    assert "sample of 5,000" in str(table) and str(table) == str(fit.check())


def test_a_sorted_factor_of_many_levels_raises_no_false_alarm():
    """Fitting a mean to every five rows makes neighbouring residuals correlate by -0.2."""
    x, noise, _ = sample(4000)
    fit = lm("y ~ x + factor(g)", {"y": noise, "x": x, "g": np.arange(4000) // 5})
    table = fit.check()
    assert table["durbin_watson", "statistic"] > 2.3 and table["durbin_watson", "p"] > 0.05
    assert not table["breusch_pagan", "verdict"].startswith("Signs")


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 2.0**31)])
def test_units_and_origin_do_not_matter(unit, origin):
    data = make_data()
    moved = data | {"t": data["t"] * unit + origin, "y": data["y"] * unit}
    close(*(lm("y ~ t + x + g", d).check()["statistic"] for d in (data, moved)))


@pytest.mark.parametrize(
    "formula", ["y ~ 1", "y ~ 0", "y ~ g", "y ~ 0 + g", "y ~ g * k", "y ~ poly(x, 6)", "y ~ 0 + x"]
)
def test_every_model_gets_six_verdicts(formula):
    table = quietly(lm, formula, small()).check()
    assert all(table["verdict"]) and all(table["next_step"]) and len(table) == 6
    assert "nan" not in str(table).split() and "prove" not in str(table)


def test_aliasing_leverage_one_and_a_perfect_fit_are_named():
    assert "exact" in quietly(lm, "y ~ x + twice", make_data()).check()["vif", "verdict"]
    lone = lm("y ~ x + lone", small(lone=[0] * 7 + [1])).check()
    assert "row 7" in lone["influence", "verdict"] and "leverage 1" in lone["influence", "verdict"]
    with pytest.warns(linmod.LinmodWarning), pytest.raises(linmod.LinmodError, match="perfect"):
        lm("I(2 * x) ~ x", small()).check()
