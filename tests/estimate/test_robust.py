"""Robust covariances, and the tests and tables that use them."""

import numpy as np
import pytest

import linmod
from linmod import DataError, LinmodError, LinmodWarning, lm
from tests.r_cases import close, make_data, quietly, recorded, same_columns, small


def errors_test(name, *kind, **options):
    @recorded(name)
    def test(fit, r):
        se = fit.with_vcov(*kind, **options).se.values
        assert (np.isnan(se) == np.isnan(fit.coef.values)).all()
        close(se[~np.isnan(se)], r)

    return test


test_hc0, test_hc1, test_hc2, test_hc3 = (errors_test(f"HC{i}", f"HC{i}") for i in range(4))
test_newey_west = errors_test("HAC", "HAC", lags=3)
test_clusters = errors_test("cluster", cluster="id")


@recorded("type2_hc3", without=["mean_only"])
def test_type_two(fit, r):
    same_columns(fit.with_vcov("HC3").anova(2), "df f p", r, abs=1e-300)


@recorded("type3_hc3", without=["no_intercept", "origin"])
def test_type_three(fit, r):
    same_columns(fit.with_vcov("HC3").anova(3), "df f p", r, abs=1e-300)


@recorded("nested_hc3")
def test_nested_fits_and_drop1(fit, r):
    robust = fit.with_vcov("HC3")
    nested, dropped = linmod.anova(fit.update("~ . - z"), robust), robust.drop1()
    close([[nested[1, "f"]], [nested[1, "p"]]], r["columns"], abs=1e-300)
    close([[dropped["z", "f"]], [dropped["z", "p"]]], r["columns"], abs=1e-300)


def test_every_table_says_which_covariance_it_uses():
    fit = lm("y ~ x + g", make_data()).with_vcov(cluster="id")
    tables = [fit.tidy(), fit.confint(), fit.glance(), fit.anova(2), fit.anova(3), fit.drop1()]
    tables += [fit.test("x"), fit.means("g"), fit.means("g").pairs(), fit.standardized()]
    for table in [*tables, fit.summary(), fit.predict(make_data(), "confidence"), fit.check()]:
        assert "clustered" in str(table)
    assert fit.test("x")[0, "df_resid"] == 8
    close(fit.test("x")["p"], [fit.p["x"]])


def test_what_cannot_use_the_covariance_raises():
    fit = lm("y ~ x + g", make_data()).with_vcov("HC3")
    for ask in (fit.anova, lambda: fit.anova("overall"), fit.step, fit.drop_collinear):
        with pytest.raises(LinmodError, match="HC3"):
            ask()
    with pytest.raises(LinmodError, match="different covariances"):
        linmod.anova(lm("y ~ x", make_data()).with_vcov("HC0"), fit)
    with pytest.raises(LinmodError, match="aliased"):
        quietly(lm, "y ~ x + twice", make_data()).with_vcov("HC3").anova(2)


def test_a_mean_alone():
    fit = lm("y ~ 1", small()).with_vcov("HC3")
    close(fit.se, [1.5177521], 1e-7)  # sqrt(vcovHC(lm(y ~ 1), "HC3"))
    assert "F-statistic" not in str(fit.summary())


def test_leverage_one_leaves_only_its_own_coefficient_undefined():
    with pytest.warns(LinmodWarning, match="row 7"):
        fit = lm("y ~ x + lone", small(lone=[0] * 7 + [1])).with_vcov("HC3")
    assert np.isnan(fit.se.values).tolist() == [False, False, True]
    close(fit.se[:2], lm("y ~ x", small(), subset=np.arange(8) < 7).with_vcov("HC3").se)
    assert np.isnan(fit.anova(2)["f"]).tolist() == [False, True, True]
    assert "their own fitted value" in fit.anova(2).notes[1]


def test_too_few_clusters():
    fit = lm("y ~ x + z", small()).with_vcov(cluster="g")
    assert np.isnan(fit.f) and "too few clusters" in str(fit.summary())
    with pytest.warns(LinmodWarning, match="too few clusters"):
        assert np.isnan(fit.test("x, z")[0, "p"])
    with pytest.raises(DataError, match="one cluster"):
        fit.with_vcov(cluster=np.zeros(8))
    with pytest.raises(DataError, match="missing at row 2"):
        fit.with_vcov(cluster=[1, 1, None, 2, 2, 2, 3, 3])


@pytest.mark.parametrize("options", [{"kind": "HC3"}, {"kind": "HAC"}, {"cluster": "id"}])
@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 2.0**31)])
def test_units_and_origin_do_not_matter(options, unit, origin):
    data = make_data()
    plain, moved = (
        lm("y ~ t + g", d).with_vcov(**options)
        for d in (data, data | {"t": data["t"] * unit + origin})
    )
    close([*moved.t[1:], moved.f], [*plain.t[1:], plain.f])
