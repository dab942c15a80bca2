"""Reading a model: adjusted means, every level's coefficient, scores and correlations."""

import numpy as np
import pytest
from scipy.stats import studentized_range, t

import linmod
from linmod import LinmodError, lm
from linmod.estimate.tails import tukey_multiplier, tukey_tail
from tests.r_cases import close, make_data, quietly, recorded, same_columns, small


@recorded("means")
def test_means(fit, r):
    same_columns(fit.means("g"), "estimate se lower upper", r)


@recorded("cells")
def test_means_of_cells(fit, r):
    same_columns(fit.means(["g", "h"]), "estimate se", r)
    assert fit.means("g:h").rows == ["a p", "b p", "c p", "a q", "b q", "c q"]


@recorded("pairs")
def test_tukey_pairs(fit, r):
    pairs = fit.means("g").pairs()
    estimate, se, lower, upper, t_ratio, p = r["columns"]
    same_columns(pairs, "estimate se t", {"columns": [estimate, se, t_ratio]})
    # R's qtukey is good to four decimals, and its ptukey to about seven.
    same_columns(pairs, "lower upper", {"columns": [lower, upper]}, 0, 1e-4)
    close(pairs["p"], p, 0, 1e-6)


@recorded("pairs_hc3", without=["aliased", "empty_cell"])
def test_robust_pairs(fit, r):
    same_columns(fit.with_vcov("HC3").means("g").pairs(), "estimate se p", r, abs=1e-6)


def numbers(means):
    return [means[name] for name in ("estimate", "se", "lower", "upper")]


def test_means_ignore_the_coding():
    plain = numbers(lm("y ~ x * g + h", make_data()).means("g"))
    for formula in ("y ~ x * C(g, sum) + h", "y ~ x * ordered(g) + h", "y ~ 0 + g + g:x + h"):
        close(numbers(lm(formula, make_data()).means("g")), plain)


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e6)])
def test_means_ignore_units_and_origin(unit, origin):
    data = make_data()
    plain, moved = (
        lm("y ~ t * g", d).means("g") for d in (data, data | {"t": data["t"] * unit + origin})
    )
    close(numbers(moved), numbers(plain))
    close(moved.pairs(), plain.pairs(), 1e-7)


@pytest.mark.parametrize(("groups", "df"), [(3, 1), (3, 2), (5, 10), (50, 40), (200, 5000)])
def test_the_studentised_range(groups, df):
    q = [0.5, 3, 6]
    close(tukey_tail(q, groups, df), studentized_range.sf(q, groups, df), 1e-6, 1e-10)
    close(studentized_range.cdf(tukey_multiplier(0.95, groups, df), groups, df), 0.95, 1e-7)
    far = np.linspace(0, 20, 1200)  # for two groups it is a t test
    close(tukey_tail(far * np.sqrt(2), 2, df), 2 * t.sf(far, df), 1e-6)


def test_bad_requests_for_means():
    fit = lm("y ~ x + g", small())
    for asked, cause in [("x", "factors are g"), ("G", "Did you mean 'g'"), ([], "name of a")]:
        with pytest.raises(LinmodError, match=cause):
            fit.means(asked)
    with pytest.raises(LinmodError, match="level"):
        fit.means("g").pairs(95)


def test_means_of_a_saturated_fit_have_no_tests():
    pairs = quietly(lm, "y ~ factor(x)", small()).means("x").pairs()
    assert pairs["1 - 2", "estimate"] == pytest.approx(-2) and np.isnan(pairs["p"]).all()


@recorded("dummy_coef", without=["bases", "offset", "contrasts"])
def test_dummy_coef(fit, r):
    ours = fit.dummy_coef()["estimate"]
    assert np.isnan(ours).sum() == np.isnan(fit.coef.values).sum()
    close(np.nan_to_num(ours), r)  # R shows an aliased coefficient as zero


def test_dummy_coef_of_other_contrasts():
    table = lm("y ~ C(g, sum)", small()).dummy_coef()  # the groups' means are 5.75 and 10
    close(table["estimate"], [7.875, -2.125, 2.125])


@recorded("standardized")
def test_standardized(fit, r):
    table = fit.standardized()
    close(table["estimate"], r)
    close(table["t"], [fit.t[name] for name in table.rows])


def test_vif():
    # car::vif(lm(y ~ x + z)), and of lm(y ~ g + x)
    close(lm("y ~ x + z", small()).vif()["vif"], [3.042484] * 2, 1e-6)
    close(lm("y ~ 0 + g + x", small()).vif()["vif"], [1.75] * 2)
    assert np.isinf(quietly(lm, "y ~ x + twice", make_data()).vif()["vif"]).all()


def test_score():
    # e <- y[6:8] - predict(lm(y ~ x, subset = 1:5), d[6:8, ]), which is 2.3, 0.2, 4.1
    fit = lm("y ~ x", small(), subset=np.arange(8) < 5)
    table = fit.score({"x": [6, 7, 8, 9], "y": [11, 10, 15, None]})
    close(np.asarray(table)[0], [7.38, np.sqrt(7.38), 2.2, 1 - 22.14 / 14, 3])


@pytest.mark.parametrize("n", [80, 60_000])
def test_correlations(n):
    data = make_data(n)
    names = ["y", "x", "gappy", "t", "keep"]
    expected = np.corrcoef([data[name][~np.isnan(data["gappy"])] for name in names])
    moved = data | {"x": data["x"] * 1e200, "y": data["y"] / 1e200, "t": data["t"] + 2.0**40}
    close(linmod.cor(moved, names), expected, 0, 1e-12)


def test_correlations_name_what_they_leave_out():
    table = linmod.cor(small(c=[0.1] * 8))
    assert table.rows == ["y", "x", "z", "c"] and np.isnan(table["c"]).all()
    assert "not numeric: g, h, k" in str(table) and "no correlations: c" in str(table)
    with pytest.raises(LinmodError, match="'g'"):
        linmod.cor(small(), ["x", "g"])


def test_a_condition_on_numbers_follows_their_means():
    data = {"y": [3, 5, 4, 8, 7, 11, 10, 15], "x": range(1, 9), "g": list("aabaabbb")}
    means = linmod.lm("y ~ I(x >= 4) + x + g", data).means("g")
    # emmeans::emmeans(lm(y ~ I(x >= 4) + x + g, data), "g")
    assert means["estimate"] == pytest.approx([8.0625, 6.9375], rel=1e-12)
    assert means.notes == ("Held at the mean: x = 4.5.",)
