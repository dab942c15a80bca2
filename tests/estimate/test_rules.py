"""`vcov=` and `cluster=` as options of `lm`, and what `update` keeps."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, LinmodError, lm
from tests.panels import PANEL, in_batches

HOLED = PANEL.assign(firm=PANEL.firm.astype(str).mask(PANEL.index % 20 == 3))
WHOLE = HOLED.dropna()


def assert_same(fit, other):
    assert (fit.n, fit.names) == (other.n, other.names)
    assert_allclose([fit.coef, fit.se, fit.p], [other.coef, other.se, other.p], 1e-9)


@pytest.mark.parametrize(
    "source", [lambda d: d, in_batches, lambda d: dd.from_pandas(d, npartitions=3)]
)
@pytest.mark.parametrize(
    ("vcov", "cluster"),
    [(None, "firm"), ("CR3", "firm"), ("bootstrap", "firm"), (None, ["year", "firm"])],
)
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | state + year"])
def test_a_row_with_no_cluster_is_dropped_and_counted(formula, vcov, cluster, source):
    fit = lm(formula, source(HOLED), vcov=vcov, cluster=cluster)
    assert_same(fit, lm(formula, WHOLE).with_vcov(vcov, cluster=cluster))
    assert any("5 rows" in note and "firm: 5" in note for note in fit.notes)


def test_the_clusters_are_no_part_of_a_prediction_or_of_a_later_choice():
    fit = lm("y ~ x + z", HOLED, cluster=HOLED.firm)
    saved, new = linmod.from_json(fit.to_json()), {"x": [1.0], "z": [2.0]}
    assert_same(saved, lm("y ~ x + z", WHOLE, cluster="firm"))
    assert_allclose(saved.predict(new), fit.predict(new))
    assert fit.score(PANEL[["x", "z", "y"]])[0, "mse"] > 0
    assert fit.with_vcov("classical").step().n == len(WHOLE)
    assert_same(fit.with_vcov(cluster=HOLED.year), lm("y ~ x + z", WHOLE, cluster="year"))


def test_refusals_come_before_the_rows_are_used_up():
    batches = iter(in_batches(PANEL))
    with pytest.raises(DataError, match="only once"):
        lm("y ~ x", batches, vcov="HC1")
    assert len(list(batches)) >= 3
    with pytest.raises(LinmodError, match="HC3"):
        lm("y ~ x", PANEL, vcov="HC9")
    with pytest.raises(DataError, match="Did you mean 'firm'"):
        lm("y ~ x", PANEL, cluster="frim")
    with pytest.raises(DataError, match="firm: 5"):
        lm("y ~ x", HOLED, cluster="firm", missing="raise")


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "HC3"},
        {"kind": "HAC", "lags": 5},
        {"kind": "HC0", "cluster": ["firm", "year"]},
        {"kind": "CR3", "cluster": PANEL.firm},
        {"kind": "bootstrap", "reps": 50, "seed": 3},
    ],
)
def test_update_keeps_the_covariance(options):
    fit, right = (lm(text, PANEL).with_vcov(**options) for text in ("y ~ x", "y ~ x + z"))
    assert_same(fit.update(". ~ . + z"), right)
    saved = linmod.from_json(fit.to_json())
    if options["kind"] == "CR3":
        with pytest.raises(DataError, match="Pass cluster= again"):
            saved.update(data=PANEL)
    else:
        assert_same(saved.update(". ~ . + z", PANEL), right)


@pytest.mark.parametrize(
    ("changes", "result"),
    [
        ({"weights": None}, {"vcov": "CR3", "cluster": "firm"}),
        (
            {"subset": "year > 2001"},
            {"weights": "w", "subset": "year > 2001", "vcov": "CR3", "cluster": "firm"},
        ),
        ({"cluster": "year"}, {"weights": "w", "vcov": "CR3", "cluster": "year"}),
        ({"vcov": "cluster"}, {"weights": "w", "cluster": "firm"}),
        ({"vcov": "HC3"}, {"weights": "w", "vcov": "HC3"}),
        ({"cluster": None}, {"weights": "w"}),
        ({"vcov": None, "baseline": {"g": "c"}}, {"weights": "w", "baseline": {"g": "c"}}),
        ({"vcov": "DK", "time": "year"}, {"weights": "w", "vcov": "DK", "time": "year"}),
    ],
)
@pytest.mark.parametrize("source", [lambda d: d, in_batches], ids=["memory", "batches"])
def test_update_takes_the_options_of_lm(changes, result, source):
    fit = lm("y ~ x + g", source(PANEL), weights="w", vcov="CR3", cluster="firm")
    assert_same(fit.update(**changes), lm("y ~ x + g", PANEL, **result))


def test_update_follows_the_latest_covariance():
    fit = lm("y ~ x", PANEL, vcov="HC3").with_vcov("classical")
    assert_same(fit.update(weights=np.asarray(PANEL.w)), lm("y ~ x", PANEL, weights="w"))
    with pytest.raises(LinmodError, match="Did you mean 'weights'"):
        fit.update(weight="w")


@pytest.mark.parametrize("fitter", [linmod.lasso, linmod.lm_rolling])
def test_fitters_with_no_robust_errors_refuse_the_options(fitter):
    for options in ({"vcov": "HC1"}, {"cluster": "firm"}):
        with pytest.raises(LinmodError, match="so it takes no"):
            fitter("y ~ x + z", PANEL, **options)


def test_a_dot_leaves_out_a_lone_level_under_any_covariance():
    data = {"y": [3.0, 5, 4, 8, 7, 11], "x": [1.0, 2, 3, 4, 5, 6], "site": ["a"] * 6}
    fit = lm("y ~ .", data, vcov="HC1")
    assert fit.se.values.tolist() == lm("y ~ x", data, vcov="HC1").se.values.tolist()
    assert any("site" in note for note in fit.notes)
