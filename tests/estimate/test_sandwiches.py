"""Clustered covariances against their definitions, on dense matrices."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, LinmodError, lm
from tests.panels import PANEL, Dense, in_batches, make_panel


def by_definition(dense, data, variables):
    count, total = min(data[name].nunique() for name in variables), 0
    for size in range(1, len(variables) + 1):
        for subset in combinations(variables, size):
            totals = pd.DataFrame(dense.pulls).groupby([data[x].to_numpy() for x in subset]).sum()
            total = total - (-1) ** size * totals.to_numpy().T @ totals.to_numpy()
    values, vectors = np.linalg.eigh(total * count / (count - 1) * (len(data) - 1) / dense.df)
    return vectors * np.maximum(values, 0) @ vectors.T, values.min() < -1e-12


@pytest.mark.parametrize("source", [lambda data: data, in_batches], ids=["memory", "batches"])
@pytest.mark.parametrize(
    "variables",
    [["firm"], ["firm", "year"], ["state", "year"], ["firm", "year", "k"], ["k", "state"]],
)
def test_several_clusters(variables, source):
    fit = lm("y ~ x + z + g", source(PANEL), weights="w").with_vcov(cluster=variables)
    right, has_negatives = by_definition(Dense("y ~ x + z + g", PANEL), PANEL, variables)
    assert_allclose(fit.cov, right, atol=1e-12)
    counts = [PANEL[name].nunique() for name in variables]
    assert fit.test("x")[0, "df_resid"] == min(counts) - 1
    assert all(
        f"{name} ({n} clusters)" in str(fit.notes)
        for name, n in zip(variables, counts, strict=True)
    )
    assert any("negative eigenvalues" in note for note in fit.notes) == has_negatives
    assert_allclose(linmod.from_json(fit.to_json()).cov, right, atol=1e-12)


def test_some_case_has_negative_eigenvalues():
    assert by_definition(Dense("y ~ x + z + g", PANEL), PANEL, ["k", "state"])[1]


def test_every_way_to_give_two_variables():
    fit, both = lm("y ~ x", PANEL), PANEL[["firm", "year"]]
    right = fit.with_vcov(cluster=["firm", "year"]).se
    for cluster in (both, both.to_numpy(), (PANEL.firm, "year"), [list(PANEL.firm), PANEL.year]):
        assert_allclose(fit.with_vcov(cluster=cluster).se, right)
    indexed = lm("y ~ x", PANEL.set_index(["firm", "year"]))
    assert_allclose(indexed.with_vcov(cluster=("firm", "year")).se, right)
    labels = [f"firm {firm}" for firm in PANEL.firm]
    assert_allclose(fit.with_vcov(cluster=labels).se, fit.with_vcov(cluster=["firm"]).se)


@pytest.mark.parametrize("source", [lambda data: data, in_batches], ids=["memory", "batches"])
def test_a_wide_factor_with_many_clusters(source):
    data = make_panel(firms=300, years=4).assign(g=lambda d: np.arange(len(d)) * 7 % 101)
    dense, fit = (
        Dense("y ~ x + factor(g)", data),
        lm("y ~ x + factor(g)", source(data), weights="w"),
    )
    assert_allclose(
        fit.with_vcov(cluster="firm").cov, by_definition(dense, data, ["firm"])[0], atol=1e-12
    )


@pytest.mark.parametrize("source", [lambda data: data, in_batches], ids=["memory", "batches"])
def test_dummies_within_clusters_keep_their_count_and_get_a_note(source):
    fit = lm("y ~ x + factor(firm) + g", source(PANEL), weights="w")
    dense = Dense("y ~ x + factor(firm) + g", PANEL)
    for variable in ("firm", "state"):
        clustered = fit.with_vcov(cluster=variable)
        assert_allclose(clustered.se**2, by_definition(dense, PANEL, [variable])[0].diagonal())
        assert "factor(firm) lies within one cluster" in clustered.notes[-1]
        assert "y ~ x | firm" in clustered.notes[-1]
    assert "within one" not in str(fit.with_vcov(cluster="year").notes)


def test_a_variance_that_is_zero_by_construction_is_reported_as_zero():
    fit = lm("y ~ factor(firm)", PANEL).with_vcov(cluster="firm")
    assert not fit.se.values.any() and np.isnan(fit.p.values).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "CR3"}, "needs the clusters"),
        ({"kind": "CR3", "cluster": ["firm", "year"]}, "at most 1"),
        ({"kind": "HC3", "cluster": "firm"}, "CR3"),
        ({"cluster": []}, "empty"),
        ({"cluster": ["firm", "yaer"]}, "Did you mean 'year'"),
        ({"cluster": ["firm", "year", "k", "g", "state"]}, "at most 4"),
        ({"kind": "HC1", "seed": 1}, "bootstrap"),
        ({"kind": "bootstrap", "reps": 1}, "reps="),
        ({"kind": "bootstrap", "seed": -1}, "seed="),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LinmodError, match=message):
        lm("y ~ x", PANEL).with_vcov(**options)


def test_sums_that_would_not_fit_are_refused_first():
    rng = np.random.default_rng(0)
    fit = linmod.ols(rng.normal(size=(40_000, 130)), rng.normal(size=40_000))
    with pytest.raises(DataError, match="sums for its clusters"):
        fit.with_vcov("CR3", cluster=np.arange(40_000))
