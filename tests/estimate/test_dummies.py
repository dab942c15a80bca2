"""What follows an absorbed fit is what follows the same model with dummies."""

import numpy as np
import pytest

import linmod
from linmod import lm
from linmod.errors import LinmodError
from tests.panel_cases import panel, with_dummies, without_singletons

DATA = panel(0, rows=500, levels=(25, 9, 5, 3))
DATA["half"] = DATA.a // 2
PAIRS = {
    "a": "factor(a)",
    "a + b": "factor(a) + factor(b)",
    "b + c^d": "factor(b) + interaction(c, d)",
    "a[t] + b + c[[u]]": "factor(a) * t + factor(b) + factor(c):u",
}


def both(effects, data=DATA, **options):
    fit = lm(f"y ~ x + z | {effects}", data, **options)
    return fit, lm(f"y ~ {PAIRS[effects]} + x + z", data, **options)


def assert_same_errors(fit, plain):
    np.testing.assert_allclose(fit.se, [plain.se["x"], plain.se["z"]], rtol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", PAIRS)
def test_leverages_and_all_that_rests_on_them(effects, weights):
    fit, plain = both(effects, weights=weights)
    for kind in ("HC1", "HC2", "HC3"):
        assert_same_errors(fit.with_vcov(kind), plain.with_vcov(kind))
    ours, theirs = fit.influence(), plain.influence()
    for name in theirs.columns:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9)
    np.testing.assert_allclose(fit.dfbetas()["x"], plain.dfbetas()["x"], rtol=1e-8, atol=1e-12)
    new = DATA[:20].assign(x=1.0, t=2)
    ours, theirs = (each.predict(new, "prediction", weights=2) for each in (fit, plain))
    for name in ("fit", "se", "lower", "upper"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9)


@pytest.mark.parametrize("folds", [5, "half"])
@pytest.mark.parametrize("effects", ["a", "a + b"])
def test_cross_validation(effects, folds):
    ours, theirs = (each.cv(folds) for each in both(effects, weights="w"))
    for name in theirs.columns:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9)
    assert ours.notes == theirs.notes


def test_cross_validation_refuses_levels_that_only_the_held_rows_connect():
    data = DATA.assign(fold=np.where(DATA.a % 2 == DATA.b % 2, DATA.d, 9))
    with pytest.raises(LinmodError, match="of fold 9: the other folds do not connect"):
        lm("y ~ x | a + b", data).cv("fold")


def test_intervals_refuse_weights_that_changed_after_the_fit():
    data = {name: DATA[name].to_numpy().copy() for name in "yxaw"}
    fit = lm("y ~ x | a", data, weights="w")
    data["w"][0] = 99
    with pytest.raises(LinmodError, match="changed"):
        fit.predict(DATA, "confidence")


def test_leverages_of_a_sparse_panel_reach_one():
    data = panel(1, rows=150, levels=(60, 50, 5, 3), parts=2)
    kept = without_singletons(data, ["a", "b"])
    expected = with_dummies(data[kept], ["x", "z"], ["a", "b"]).leverage
    leverage = lm("y ~ x + z | a + b", data).influence()["leverage"][kept]
    np.testing.assert_allclose(leverage, expected, rtol=1e-10)
    assert ((leverage == 1) == (expected > 1 - 1e-9)).all()


@pytest.mark.parametrize("cluster", ["a", "half", "t"])
@pytest.mark.parametrize("effects", PAIRS)
def test_leaving_clusters_out_estimates_the_effects_again(effects, cluster):
    fit, plain = both(effects, weights="w")
    refits = [fit.update(data=DATA[DATA[cluster] != g]).coef.values for g in set(DATA[cluster])]
    squares = ((np.array(refits) - fit.coef.values) ** 2).sum(axis=0)
    expected = np.sqrt(squares * (1 - 1 / len(refits)))
    np.testing.assert_allclose(fit.with_vcov("CR3", cluster=cluster).se, expected, rtol=1e-8)
    ours, theirs = (x.with_vcov(cluster=cluster).wild_test("z = -1.1") for x in (fit, plain))
    assert ours["p"][0] == theirs["p"][0]


@pytest.mark.parametrize(("cluster", "free"), [("a", 24), ("half", 24), ("c", 0)])
def test_effects_within_the_clusters_cost_no_degrees_of_freedom(cluster, free):
    fit, plain = (each.with_vcov(cluster=cluster) for each in both("a + b"))
    shrinkage = np.sqrt(plain.df_resid / (plain.df_resid + free))
    assert fit.se["x"] == pytest.approx(plain.se["x"] * shrinkage, rel=1e-10)


def test_tests_of_terms_and_of_effects():
    terms = "factor(c) * x + z"
    fit, plain = lm(f"y ~ {terms} | a", DATA), lm(f"y ~ factor(a) + {terms}", DATA)
    for kind in (1, 2):
        np.testing.assert_allclose(fit.anova(kind)["f"], plain.anova(kind)["f"][1:], rtol=1e-9)
    np.testing.assert_allclose(fit.anova(3)["f"][-5:], plain.anova(3)["f"][-5:], rtol=1e-9)
    np.testing.assert_allclose(fit.drop1()["aic"][-2:], plain.drop1()["aic"][-2:], rtol=1e-10)
    net = DATA[["x", "z"]] - DATA.groupby("a")[["x", "z"]].transform("mean")
    np.testing.assert_allclose(both("a")[0].vif()["vif"], 1 / (1 - net.x.corr(net.z) ** 2))
    assert fit.test("x = z")["f"][0] == pytest.approx(plain.test("x = z")["f"][0], rel=1e-9)
    assert fit.step(". ~ . + u").terms == plain.step(". ~ . + u").terms[1:]

    (one, plain_one), (two, plain_two), pooled = both("a"), both("a + b"), lm("y ~ x + z", DATA)
    expected = linmod.anova(pooled, plain_one, plain_two)["f"]
    np.testing.assert_allclose(linmod.anova(pooled, one, two)["f"], expected, rtol=1e-9)
    with pytest.raises(LinmodError, match="not nested"):
        linmod.anova(lm("y ~ x | c", DATA), one)
    for column in ("rank", "adj_r2", "aic", "loo_rmse"):
        ours, theirs = linmod.compare(one, two), linmod.compare(plain_one, plain_two)
        np.testing.assert_allclose(ours[column], theirs[column], rtol=1e-9)


def test_no_leave_one_out_error_is_given_for_a_row_that_the_others_cannot_predict():
    data = DATA.assign(g=np.where(np.arange(len(DATA)) == 7, "lone", DATA.c.astype(str)))
    table = linmod.compare(lm("y ~ x + g | a", data), lm("y ~ x | a", data))
    assert np.isnan(table["loo_rmse"]).tolist() == [True, False]
    assert "With absorbed effects" in " ".join(str(table).split())


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda fit: fit.with_vcov("HC1").predict(DATA, "confidence"), "classical"),
        (lambda fit: linmod.from_json(fit.to_json()).predict(DATA, "confidence"), "saved model"),
        (lambda _: lm("y ~ x | a", [DATA[:9], DATA[9:]]).cv(), "absorbed effects"),
        (lambda fit: fit.best_subsets(), "absorb"),
        (lambda fit: fit.step(". ~ . | . + c"), "terms only"),
        (lambda fit: linmod.ridge(fit.formula, DATA), r"after a \|"),
        (lambda fit: linmod.lm_rolling(fit.formula, DATA, window=50), r"after a \|"),
        (lambda _: lm("y ~ x", DATA).effects(), "absorbs no effects"),
        (lambda _: lm("y ~ x", DATA).r2_within, "has none"),
    ],
)
def test_what_is_undefined_is_refused(call, advice):
    with pytest.raises(LinmodError, match=advice):
        call(both("a + b")[0])


def test_what_would_be_too_large_is_refused():
    data = panel(2, rows=60_000, levels=(9000, 6000, 5, 3))
    fit = lm("y ~ x | a + b", data)
    with pytest.raises(LinmodError, match=r"5,000 levels beside.*HC1"):
        fit.with_vcov("HC3")
    with pytest.raises(LinmodError, match="estimate b again"):
        fit.with_vcov("CR3", cluster="a")
    assert list(fit.augment())[-2:] == ["fitted", "residuals"]
    assert np.isnan(linmod.compare(fit, fit.update(". ~ . + z"))["loo_rmse"]).all()


def test_plots():
    fit, plain = both("a + b")
    for draw in (lambda x: x.plot_partial("x"), lambda x: x.plot("leverage")):
        ours, theirs = (draw(x).axes[0].collections[0].get_offsets() for x in (fit, plain))
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    assert [text.get_text() for text in fit.plot_coef().axes[0].get_yticklabels()] == ["x", "z"]
