"""What `Fits` gives for all its fits at once."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linmod
from linmod import DataError, LinmodError, LinmodWarning, lm_by, lm_each
from tests.many.cases import SMALL


def test_changed_data_are_noticed():
    data = {name: np.array(values) for name, values in SMALL.items()}
    groups, responses = lm_by("y ~ x", data, "g"), lm_each(["y", "z"], "~ x", data)
    data["y"][0] += 1
    assert groups["b"].n == 4
    for fits, key in ((groups, "a"), (responses, "y")):
        with pytest.raises(DataError, match="changed after the fit"):
            fits[key]
    frame = pd.DataFrame(SMALL)
    groups = lm_by("y ~ x", frame, "g")
    frame.loc[7, "x"] = 0
    with pytest.raises(DataError, match="changed after the fit"):
        groups["b"]


def test_a_pickle_keeps_the_tables_and_a_copy_keeps_the_rows(data):
    fits = lm_by("y ~ x + f", data, "site")
    loaded = pickle.loads(pickle.dumps(fits))
    assert loaded.tidy().to_pandas().equals(fits.tidy().to_pandas())
    with pytest.raises(DataError, match="needs the rows"):
        loaded["plain"]
    assert len(copy.deepcopy(fits)["plain"].residuals) == 30


@pytest.fixture
def panel():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(240, 3)), columns=["y", "x", "z"])
    data = data.assign(year=rng.integers(2000, 2006, 240), firm=rng.integers(0, 9, 240))
    data = data.assign(w=rng.integers(0, 9, 240) / 4, f=rng.choice(list("abc"), 240))
    data.loc[::19, "x"] = np.nan
    return data.set_axis(rng.permutation(240) + 1000)


FORMULAS = [
    "y ~ x + z",
    "y ~ x * f + offset(z)",
    "y ~ poly(z, 2) + f",
    "y ~ I(z + 1e7) + I((z + 1e7)^2)",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("order", [[], ["year"]], ids=["shuffled", "sorted"])
def test_each_row_has_its_own_groups_fit(formula, order, panel):
    panel = panel.sort_values(order)
    fits, new = lm_by(formula, panel, "year", weights="w"), panel[::-3].drop(columns=["y", "w"])
    added, predicted = fits.augment(), fits.predict(new)
    assert added.index.equals(panel.index)
    assert_array_equal(added["fitted"], fits.predict())
    for year, rows in panel.groupby("year"):
        fit, own = linmod.lm(formula, rows, weights="w"), panel.year == year
        assert_allclose(fits.fitted[own], fit.fitted, rtol=1e-10)
        assert_allclose(fits.residuals[own], fit.residuals, rtol=1e-10)
        assert_allclose(predicted[new.year == year], fit.predict(new[new.year == year]), 1e-10)
        assert_allclose(fits.coef.to_pandas().loc[year], fit.coef, rtol=1e-10)
        assert_allclose(fits.se.to_pandas().loc[year], fit.se, rtol=1e-10)


# Far from zero, setting a negative eigenvalue to zero can leave almost nothing of an error.
@pytest.mark.filterwarnings("ignore:The smallest robust errors")
@pytest.mark.parametrize("formula", FORMULAS[1:])
@pytest.mark.parametrize(
    "options",
    [
        *({"kind": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HAC", "classical")),
        {"kind": "HAC", "lags": 7},
        {"cluster": "firm"},
        {"cluster": ["firm", "f"]},
        {"kind": "CR3", "cluster": "firm"},
        {"kind": "HC0", "cluster": "firm"},
    ],
    ids=str,
)
def test_robust_errors_are_each_groups_own(formula, options, panel):
    fits = lm_by(formula, panel, "year", weights="w").with_vcov("HC0").with_vcov(**options)
    tidy = fits.tidy().to_pandas()
    for year in (2000, 2005):
        own = linmod.lm(formula, panel[panel.year == year], weights="w").with_vcov(**options).tidy()
        assert_allclose(tidy[tidy.year == year][own.columns], own, rtol=1e-9)
        assert_allclose(fits[year].se, own["se"], rtol=1e-10)


def test_robust_errors_beside_a_quiet_level_and_a_row_alone():
    noise = np.tile([1.0, -1], 6) * np.repeat([1e-9, 1], 6)
    data = {"y": [*noise, 5], "f": [*"aaaaaabbbbbb", "c"], "g": np.zeros(13)}
    fits = lm_by("y ~ f", data, "g")
    assert_allclose(fits.with_vcov("HC0").se[0, 0], 1e-9 / np.sqrt(6), rtol=1e-10)
    assert np.isnan(fits.with_vcov("HC3").se).tolist() == [[False, False, True]]


def test_clusters(panel):
    fits = lm_by("y ~ x", panel, "year")
    by_name = fits.with_vcov(cluster="firm")
    by_vector = fits.with_vcov(cluster=panel.firm.where(panel.x.notna())[::-1])
    assert_array_equal(by_vector.se, by_name.se)
    assert_array_equal(by_vector[2001].se, by_name[2001].se)
    assert np.isnan(fits.with_vcov(cluster="year").se).all()
    with pytest.raises(DataError, match="cluster is missing"):
        fits.with_vcov(cluster=panel.firm.where(panel.firm > 0))


def test_a_covariance_asked_for_at_the_fit_drops_rows_with_no_cluster(panel):
    panel["firm"] = panel.firm.where(panel.firm > 0)
    own = linmod.lm("y ~ x", panel[panel.year == 2003], cluster="firm")
    fits = lm_by("y ~ x", panel, "year", cluster="firm")
    assert_allclose([fits.se.to_pandas().loc[2003], fits[2003].se], [own.se] * 2, rtol=1e-10)
    responses = lm_each(["y", "z"], "~ x", panel, vcov="HC2")
    assert_allclose(responses.se["y", "x"], linmod.lm("y ~ x", panel, vcov="HC2").se["x"])


def test_the_average_is_fama_and_macbeths(panel):
    import statsmodels.api as sm

    panel.loc[panel.year == 2002, "z"] = 1.0
    fits = lm_by("y ~ x + z", panel, "year")
    for name, values in fits.coef.to_pandas().items():
        model = sm.OLS(values.dropna(), np.ones(values.count()))
        for lags, own in {
            None: model.fit(),
            2: model.fit("pinv", "HAC", {"maxlags": 2}, True),
        }.items():
            expected = [*own.params, *own.bse, *own.tvalues, *own.pvalues, *own.conf_int().iloc[0]]
            assert_allclose(fits.average(lags).to_pandas().loc[name], expected, rtol=1e-10)
    assert "z: 5" in repr(fits.average())
    for lags in (-1, 1.5, 6):
        with pytest.raises(LinmodError, match="lags="):
            fits.average(lags)


def test_new_rows_that_no_fit_covers(data):
    fits = lm_by("y ~ x + f", data, "site")
    new = {"site": ["plain", "no a", "no b", "empty", "no a"], "f": list("aabac"), "x": 0.0}
    with pytest.warns(LinmodWarning, match="2 rows cannot be estimated"):
        assert np.isnan(fits.predict(new)).tolist() == [False, True, True, True, False]
    for odd in ({"site": "new", "f": "a"}, {"site": "plain", "f": "q"}):
        with pytest.raises(DataError, match='unseen="nan"'):
            fits.predict(odd | {"x": 0.0})
        assert np.isnan(fits.predict(odd | {"x": 0.0}, unseen="nan")).tolist() == [True]
    with pytest.raises(DataError, match=r"infinite.* row 1"):
        fits.predict({"site": ["plain", "flat"], "f": "a", "x": [0, np.inf]})
    assert len(fits.predict(data[:0])) == 0
    with pytest.warns(LinmodWarning, match="1 row cannot be estimated"):
        lm_by("y ~ lump(h, min = 1)", SMALL, "g").predict({"g": ["a", "a"], "h": ["u", "new"]})


def test_groups_given_as_a_vector_are_given_again_to_predict():
    fits = lm_by("y ~ x", SMALL, np.array(SMALL["g"]))
    assert_allclose(fits.predict({"x": [0, 0]}, by=np.array(["b", "a"])), [-2, 2.45])
    assert_allclose(lm_by("y ~ 1", SMALL, "g").predict({"g": ["b", "a"]}), [10, 5.75])
    with pytest.raises(LinmodError, match="by="):
        fits.predict({"x": [0]})


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ scale(x)"])
def test_every_later_result_notices_changed_data(formula):
    data = {name: np.array(SMALL[name]) for name in "yxg"}
    data["g"] = np.sort(data["g"])
    frame = pd.DataFrame(data)
    fits, of_frame = lm_by(formula, data, "g"), lm_by(formula, frame, "g")
    data["y"][0] += 1
    frame["y"] = frame.y[::-1].to_numpy()
    calls = (lambda: fits.residuals, lambda: fits.predict(data), lambda: fits.with_vcov("HC1"))
    for call in (*calls, of_frame.augment, lambda: of_frame.with_vcov(cluster="x")):
        with pytest.raises(DataError, match="changed after the fit"):
            call()


@pytest.mark.parametrize("options", [{"cluster": ["firm", "f"]}, {"kind": "HAC"}])
def test_errors_found_group_by_group_notice_rows_that_moved(options, panel):
    data = {name: panel[name].to_numpy() for name in panel} | {"t": np.arange(len(panel))}
    fits = lm_by("y ~ x", data, "year", weights=data["t"] + 1.0, time="t")
    assert_allclose(fits.with_vcov(**options).se[0, "x"], fits[2000].with_vcov(**options).se["x"])
    for rows in (slice(None, None, -1), slice(50)):
        data |= {name: values[rows] for name, values in data.items()}
        with pytest.raises(DataError, match=r"changed after the fit|has length"):
            fits.with_vcov(**options)


def test_results_do_not_keep_the_data_alive():
    x = np.array(SMALL["x"], float)
    fits, alive = lm_by("y ~ x + h", SMALL | {"x": x}, "g"), weakref.ref(x)
    kept = [fits.coef, fits.tidy(), fits.residuals, fits.average(), fits["a"].coef]
    gc.disable()
    try:
        del x, fits
        assert alive() is None and len(kept[0]) == 2
    finally:
        gc.enable()


def test_printing(data):
    fits = lm_by("y ~ x + f", data.assign(site=data.site.replace("plain", "<b>")), "site")
    lines = repr(fits).splitlines()
    assert lines[0] == "Linear regressions: y ~ x + f, for each site"
    assert max(map(len, lines)) <= 100
    assert next(line for line in lines if line.startswith("inf")).split()[-1] == "failed"
    assert "empty failed: There are no complete rows to fit." in lines
    assert "&lt;b&gt;" in fits._repr_html_()
    assert "<b>" not in fits._repr_html_()
