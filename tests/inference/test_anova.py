"""Sums of squares of each type, nested tests and comparisons."""

import numpy as np
import pytest

import linmod
from linmod import DataError, LinmodError, LinmodWarning, lm
from tests.meaning_cases import D, R
from tests.r_cases import close, make_data, quietly, recorded, same_columns, small
from tests.routes import assert_close, on_each_label_route


@recorded("type2", without=["mean_only"])
def test_type_two(fit, r):
    table, columns = fit.anova(2), np.array(r["columns"], float)
    tested = columns[1] > 0  # car keeps a row for a term that adds nothing
    assert table.rows == np.array(r["rows"])[tested].tolist()
    same_columns(table, "sum_sq df f p", {"columns": columns[:, tested]}, abs=1e-300)


@recorded("type3", without=["no_intercept", "origin"])
def test_type_three(fit, r):
    assert fit.anova(3).rows == r["rows"]
    same_columns(fit.anova("III"), "sum_sq df f p", r, abs=1e-300)


@recorded("nested", without=["mean_only"])
def test_nested_fits(fit, r):
    gone = "".join(f" - {term}" for term in ("x", "z", "twice", "x:g") if term in fit.terms)
    smaller = [quietly(fit.update, f". ~ .{change}") for change in (gone, " - z")]
    table = linmod.anova(smaller[1], fit, smaller[0])
    same_columns(table, "df_resid rss df sum_sq f p", r, abs=1e-300)


@recorded("loo")
def test_compare_gives_the_leave_one_out_error(fit, r):
    table = linmod.compare(fit, names=["only"])
    close(table["loo_rmse"], r)
    assert (table["only", "aic"], table["only", "adj_r2"]) == (fit.aic, fit.adj_r2)


def test_small_tables():
    # anova(lm(...)), and car::Anova(type = 3) under contr.sum
    close(lm("y ~ x + g", small()).anova()["sum_sq"][:2], [99.053571, 0.446429], 1e-6)
    nested = quietly(lm, "y ~ g/k", small()).anova()
    close([nested["g:k", "df"], nested["g:k", "sum_sq"]], [2, 36.25])
    close(lm("y ~ g*h", small()).anova(3)["sum_sq"][:3], [40.04167, 5.04167, 5.04167], 1e-6)
    close(lm("y ~ x", small(), weights="z").anova("overall")["Regression", "f"], 31.619762, 1e-7)
    assert lm("y ~ 1", small()).anova(2).rows == ["Residuals"]


def test_nesting_is_judged_by_what_the_fits_span():
    def f(first, second):
        return linmod.anova(lm(first, small()), lm(second, small()))["f"][1]

    # anova(lm(smaller), lm(larger))
    close([f("y ~ x + z", "y ~ x"), f("y ~ x", "y ~ x + z")], [30.88255] * 2, 1e-6)
    close(f("y ~ g + x", "y ~ 0 + g/x"), 2.184971, 1e-6)
    close(f("y ~ x + offset(z)", "y ~ x + z"), lm("y ~ x + z", small()).test("z = 1")["f"][0])
    assert np.isnan(f("y ~ x + I(x^2)", "y ~ poly(x, 2)"))
    for first, second in [("y ~ x", "y ~ z + g"), ("y ~ x + offset(z)", "y ~ x + g")]:
        with pytest.raises(LinmodError, match="not nested"):
            f(first, second)


def test_fits_of_other_rows_are_refused():
    wide = lm("y ~ x + z", small())
    for other, cause in [
        (lm("y ~ x", small(), subset=np.arange(8) > 0), "different rows"),
        (lm("log(y) ~ x", small()), "different responses"),
        (lm("log(y) ~ x + offset(z)", small()), "different responses"),
        (lm("y ~ x", small(), weights="z"), "different weights"),
        (lm("y ~ x", small(y=small()["y"][::-1])), "different responses or rows"),
    ]:
        with pytest.raises(DataError, match=cause):
            linmod.anova(other, wide)
    with pytest.warns(linmod.LinmodWarning, match="cannot be compared"):
        linmod.compare(wide, lm("log(y) ~ x", small()))
    with pytest.raises(LinmodError, match="each as an argument"):
        linmod.anova([wide, wide])


@pytest.mark.parametrize("formula", ["y ~ g * k", "y ~ g + g:h", "y ~ 0 + g + x"])
def test_type_three_points_to_type_two_where_it_is_undefined(formula):
    with pytest.raises(LinmodError, match="type=2"):
        quietly(lm, formula, make_data()).anova(3)


def test_type_three_ignores_the_coding():
    plain, other = (
        lm(f"y ~ x * {g} * {h}", make_data()).anova(3)["sum_sq"]
        for g, h in [("g", "h"), ("ordered(g)", "C(h, helmert)")]
    )
    close(other, plain)


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 2.0**31)])
def test_tests_ignore_units_and_origin(kind, unit, origin):
    data = make_data()
    moved = data | {"t": data["t"] * unit + origin, "y": data["y"] * 1e100}
    close(*(lm("y ~ t + g * h", d).anova(kind)["f"] for d in (data, moved)))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_squares_out_of_range_are_refused(unit):
    fit = lm("y ~ x + z", small(y=small()["y"] * unit))
    for analysis in (fit.anova, fit.drop1, fit.step):
        with pytest.raises(LinmodError, match="Rescale"):
            analysis()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + factor(many) + g * h",
        "y ~ x * factor(many) + g",
        "y ~ x + C(many, contr.sum) + g",
        "y ~ x + twice + z + factor(many) + g * k",
    ],
)
def test_wide_models_agree_with_sequential_squares(formula):
    """Their shortcuts must give what the term adds last, after those that do not contain it."""
    data = make_data(1500) | {"many": np.arange(1500) % 70}
    fit = quietly(lm, formula, data)
    table = fit.anova(2)
    for term in fit.terms:
        others = [t for t in fit.terms if not set(term.split(":")) <= set(t.split(":"))]
        before, after = (
            quietly(lm, f"y ~ {' + '.join(terms)}", data) for terms in (others, [*others, term])
        )
        if after.rank == before.rank:
            assert term not in table.rows
        else:
            assert table[term, "df"] == after.rank - before.rank
            close(table[term, "sum_sq"], before.ss_resid - after.ss_resid)


def test_the_moments_alone_answer():
    fit = lm("y ~ x + g * h", make_data())
    saved, smaller = (linmod.from_json(one.to_json()) for one in (fit, fit.update("~ g")))
    for ask in (
        lambda f: f.anova(2),
        lambda f: f.anova(3),
        lambda f: f.vif(),
        lambda f: f.drop1(),
        lambda f: f.test("g"),
        lambda f: f.means("g").pairs(),
        lambda f: f.standardized(),
        lambda f: f.dummy_coef(),
        lambda f: linmod.anova(smaller, f),
    ):
        close(ask(saved), ask(fit))


def test_effect_sizes():
    table = lm("y ~ g * h + x", D).with_vcov("HC3").effect_sizes()
    sums, left, total = np.array(R["sum_sq"][:-1]), R["sum_sq"][-1], 71 * D.y.var()
    close(table["eta2"], sums / total)
    close(table["partial_eta2"], sums / (sums + left))
    close(table["omega2"], (sums - np.array([2, 1, 1, 2]) * left / 65) / (total + left / 65))
    close(table["cohens_f"], np.sqrt(sums / left))


@on_each_label_route
def test_sequential_squares_and_vif(route):
    assert_close(route.lm("y ~ x + g").anova()["sum_sq"][:2] / route.copies, [99.053571, 25 / 56])
    with pytest.warns(LinmodWarning, match="aliased"):
        nested = route.lm("y ~ g/k").anova()
    assert_close([nested["g:k", "df"], nested["g:k", "sum_sq"] / route.copies], [2, 36.25])
    assert_close(route.lm("y ~ x + z").vif()["vif"], [3.042484] * 2)
    assert_close(route.lm("y ~ 0 + g + x").vif()["vif"], [1.75] * 2)


def test_robust_tests_pass_over_a_column_that_the_effects_explain():
    random = np.random.default_rng(3)
    unit, (x, z, noise) = np.arange(120) % 20, random.normal(size=(3, 120))
    data = {"y": x + noise, "x": x, "z": z, "size": np.sin(unit), "unit": unit}
    with pytest.warns(LinmodWarning, match="size is explained"):
        fit = lm("y ~ size + x + z | unit", data, vcov="HC0")
    columns = np.column_stack([x, z, np.eye(20)[unit]])
    weights = np.linalg.pinv(columns)
    coef = weights @ data["y"]
    expected = (coef**2 / (weights**2 @ (data["y"] - columns @ coef) ** 2))[:2]
    assert fit.anova(2).rows == ["x", "z", "Residuals"]
    close(fit.anova(2)["f"][:2], expected)
    close(fit.drop1()["f"][2:], expected)
    assert fit.drop1()["size", "df"] == 0
    with pytest.warns(LinmodWarning), pytest.raises(LinmodError, match="aliased with others"):
        lm("y ~ x + I(2 * x) | unit", data, vcov="HC0").anova(2)


def test_robust_tests_with_an_empty_cell_are_those_of_the_columns_that_are_left():
    random = np.random.default_rng(4)
    g, h = np.array([(g, h) for g in range(3) for h in range(3) if g + h < 4] * 6).T
    y = g + random.normal(size=len(g)) * (1 + h)
    with pytest.warns(LinmodWarning, match="aliased"):
        table = lm("y ~ factor(g) * factor(h)", {"y": y, "g": g, "h": h}, vcov="HC0").anova(2)
    cells = [(g == a) & (h == b) for a, b in [(1, 1), (2, 1), (1, 2)]]
    columns = np.column_stack([g >= 0, h == 1, h == 2, g == 1, g == 2, *cells]).astype(float)
    weights = np.linalg.pinv(columns)
    coef = weights @ y
    cov = weights * (y - columns @ coef) ** 2 @ weights.T
    both, held = (coef[k:] @ np.linalg.solve(cov[k:, k:], coef[k:]) for k in (3, 5))
    assert table["df"][:3].tolist() == [2, 2, 3]
    close(table["f"][[0, 2]], [(both - held) / 2, held / 3])


def test_a_term_that_others_span_is_named():
    data = {"y": [1.0, 3, 2, 5, 4, 7, 9, 6], "g": list("aabbccdd"), "h": list("uuuuvvvv")}
    with pytest.warns(LinmodWarning, match="aliased"):
        table = lm("y ~ h + g", data).anova(2)
    assert table.rows == ["g", "Residuals"]
    assert table.notes[-1] == "Wholly aliased, and so not tested: h."
