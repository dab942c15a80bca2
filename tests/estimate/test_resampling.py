"""The jackknife and the bootstrap, against refits made one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linmod
from linmod import LinmodWarning, lm
from tests.panels import PANEL, Dense, in_batches, make_panel


def jackknife(formula, variable):
    dense, clusters = Dense(formula, PANEL), PANEL[variable].to_numpy()
    changes = np.array([dense.refit(clusters != each) - dense.coef for each in set(clusters)])
    return changes.T @ changes * (1 - 1 / len(changes))


@pytest.mark.parametrize("source", [lambda data: data, in_batches], ids=["memory", "batches"])
def test_cr3_leaves_out_each_cluster(source):
    fit = lm("y ~ x + z + g", source(PANEL), weights="w").with_vcov("CR3", cluster="firm")
    assert_allclose(fit.cov, jackknife("y ~ x + z + g", "firm"), 1e-10)
    assert fit.test("x")[0, "df_resid"] == 11 and "firm (12 clusters)" in fit.notes[-1]
    assert_array_equal(linmod.from_json(fit.to_json()).se, fit.se)


def test_cr3_with_a_cluster_for_each_row_is_hc3():
    with pytest.warns(LinmodWarning, match="aliased"):
        fit = lm("y ~ x + I(2 * x) + g", PANEL, weights="w")
    each = fit.with_vcov("CR3", cluster=np.arange(len(PANEL)))
    assert_allclose(each.cov, fit.with_vcov("HC3").cov * (1 - 1 / len(PANEL)), 1e-10)


@pytest.mark.parametrize("kind", ["CR3", "bootstrap"])
def test_dummies_of_the_clusters_are_undefined_and_slopes_are_not(kind):
    formula = "y ~ x + factor(firm) + factor(year)"
    with pytest.warns(LinmodWarning, match="NaN for what"):
        fit = lm(formula, PANEL, weights="w").with_vcov(kind, cluster="firm")
    is_undefined = ["firm" in name or "Intercept" in name for name in fit.names]
    assert np.isnan(fit.se.values).tolist() == is_undefined
    right = np.sqrt(jackknife(formula, "firm")[1, 1])
    assert_allclose(fit.se["x"], right, 1e-10 if kind == "CR3" else 0.2)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_the_bootstrap_agrees_with_refits_on_drawn_rows(cluster):
    dense, rng, reps = Dense("y ~ x + z", PANEL), np.random.default_rng(1), 3000
    units = list(PANEL.groupby(cluster or PANEL.index).indices.values())
    draws = rng.integers(len(units), size=(reps, len(units)))
    refits = [dense.refit(np.concatenate([units[at] for at in draw])) for draw in draws]
    fit = lm("y ~ x + z", PANEL, weights="w").with_vcov("bootstrap", cluster=cluster, reps=20_000)
    assert_allclose(fit.se, np.std(refits, axis=0), 4 / np.sqrt(reps))


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_the_draws_depend_on_the_seed_alone(cluster):
    data = make_panel(firms=3000)

    def errors(data, **options):
        return lm("y ~ x + g", data).with_vcov("bootstrap", cluster=cluster, reps=99, **options).se

    first = errors(data)
    try:
        linmod.set_threads(1)
        assert_array_equal(errors(data, seed=0), first)
    finally:
        linmod.set_threads(None)
    assert_allclose(errors(in_batches(data)), first, 1e-10)
    assert 1e-6 < np.abs(errors(data, seed=1).values / first.values - 1).max() < 0.4
    plain = lm("y ~ x + g", data).with_vcov("HC1", cluster=cluster).se
    assert_allclose(first, plain, 0.25)


def test_a_level_that_few_draws_miss_keeps_its_error():
    data = PANEL.assign(g=np.where(PANEL.index < 4, "rare", PANEL.g))
    fit = lm("y ~ x + g", data)
    assert_allclose(fit.with_vcov("bootstrap").se, fit.with_vcov("HC2").se, 0.15)


@pytest.mark.parametrize("options", [{"kind": "CR3", "cluster": "firm"}, {"kind": "bootstrap"}])
@pytest.mark.parametrize("formula", ["y ~ 0", "y ~ 1 | firm"])
def test_a_model_with_no_coefficient(formula, options):
    assert lm(formula, PANEL).with_vcov(**options).cov.shape == (0, 0)


@pytest.mark.filterwarnings("ignore:The bootstrap is NaN")
def test_rounding_does_not_decide_whether_a_tenth_of_the_draws_missed():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    data = {"g": list("ab" * 13 + "ccdd"), "x": x, "y": y}
    fits = [lm(f"y ~ g:I({unit} * x)", data) for unit in (1, 3, 7, 1e-9)]
    for seed in range(10):
        errors = (fit.with_vcov("bootstrap", reps=20, seed=seed).se.values for fit in fits)
        assert len({tuple(np.isnan(se)) for se in errors}) == 1
