"""Ten digits in what follows a fit, on data where float64 would keep few or none."""

from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import lm
from linmod.estimate import precise
from tests.rational import RationalFit, diagonal, exact, inverse, roots

ROWS = 30
KINDS = [
    "ordinary",
    "quiet",
    "quiet later",
    "timestamps",
    "far origin",
    "wild x",
    "wild y",
    "close",
]
COVARIANCES = {
    "classical": {},
    "HC0": {},
    "HC3": {},
    "HAC": {"lags": 2},
    "cluster": {"cluster": "id"},
    "CR3": {"cluster": "id"},
}


@cache
def problem(kind):
    """A formula, its data and its exact fit."""
    rng = np.random.default_rng([*KINDS, "both"].index(kind))
    # Few bits keep the exact arithmetic quick.
    x, z, noise = rng.integers(-2000, 2000, (3, ROWS)) / 1024
    g, y, right = np.arange(ROWS) % 3, x + z + noise, "x + z"
    if kind.startswith("quiet"):
        y, right = (1 + noise) * np.where(g == (kind != "quiet"), 1e-8, 1), "factor(g)"
    elif kind == "timestamps":
        x, right = 1.7e9 + x * 153_600, "x + I(x^2) + I(x^3)"
    elif kind == "both":
        x, y = 1.7e9 + x * 153_600, (1 + noise) * np.where(g == 1, 1e-8, 1)
        right = "factor(g) + x + I(x^2) + I(x^3)"
    elif kind == "far origin":
        x = x + 1e10
    elif kind == "wild x":
        x[7] = 9999999
    elif kind == "wild y":
        y[7] = 999999999
    elif kind == "close":
        z, y = x + z / 2**23, x + noise / 2**20
    w = rng.integers(1, 5, ROWS)
    data = pd.DataFrame({"x": x, "z": z, "g": g, "y": y, "w": w, "id": np.arange(ROWS) // 4})
    terms = {"x": [exact(x)], "z": [exact(z)], "factor(g)": [exact(g == 1), exact(g == 2)]}
    terms |= {f"I(x^{power})": [exact(x) ** power] for power in (2, 3)}
    columns = [column for term in right.split(" + ") for column in terms[term]]
    matrix = np.column_stack([exact(np.ones(ROWS)), *columns])
    return f"y ~ {right}", data, RationalFit(matrix, exact(y), exact(w))


@cache
def fitted(kind, route):
    formula, data, _ = problem(kind)
    data = data.assign(kept=True)
    if route != "short":  # with rows that are left out, so that the fast pass goes first
        data = pd.concat([data, data.iloc[[0] * 60_000].assign(kept=False)], ignore_index=True)
    if route == "batches":
        data = [data[:9], data[9:10], data[10:]]
    elif route == "dask":
        data = dd.from_pandas(data, npartitions=2)
    return lm(formula, data, weights="w", subset="kept")


@cache
def exact_covariance(kind, name):
    _, data, fit = problem(kind)
    clusters = data["id"].to_numpy() if "cluster" in COVARIANCES[name] else None
    return fit.covariance(name, clusters, COVARIANCES[name].get("lags", 0))


def agree(ours, right, scale=0.0):
    """To ten digits of the right value, or of its scale if that is larger."""
    ours, right = np.asarray(ours), np.asarray(right, dtype=float)
    assert (np.abs(ours - right) <= 1e-10 * np.maximum(np.abs(right), scale)).all(), (
        ours / right - 1
    )


def check_inference(fit, kind, name):
    (_, data, right), cov = problem(kind), exact_covariance(kind, name)
    se = roots(cov.diagonal())
    agree(fit.se, se)
    agree(fit.coef, right.coef, se)
    agree(fit.cov, cov, np.outer(se, se))
    slopes = right.coef[1:]
    agree(fit.f, slopes @ inverse(cov[1:, 1:]) @ slopes / len(slopes))
    jointly = fit.test(np.eye(len(se)))["f"]
    agree(jointly, right.coef @ inverse(cov) @ right.coef / len(se))

    errors = roots(diagonal(right.x, cov))
    limits = fit.predict(data, "confidence")
    agree(limits["se"], errors)
    agree(limits["fit"], right.x @ right.coef, errors)
    rows = right.x[:3].astype(float)  # rounded, so these are other combinations
    for row, variance in zip(rows, diagonal(exact(rows), cov), strict=True):
        test = fit.test([row])
        agree(test["se"], roots([variance]))
        agree(test["estimate"], exact(row) @ right.coef, test["se"])


@pytest.mark.parametrize("route", ["short", "long", "batches"])
@pytest.mark.parametrize("name", COVARIANCES)
@pytest.mark.parametrize("kind", KINDS)
def test_errors_tests_and_intervals(kind, name, route):
    check_inference(fitted(kind, route).with_vcov(name, **COVARIANCES[name]), kind, name)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("quiet", "HAC"), ("wild x", "HC3"), ("timestamps", "cluster"), ("wild x", "CR3")],
)
def test_on_dask_and_once_saved(kind, name):
    fit = fitted(kind, "dask").with_vcov(name, **COVARIANCES[name])
    check_inference(fit, kind, name)
    check_inference(linmod.from_json(fit.to_json()), kind, name)


@pytest.mark.parametrize(
    ("kind", "route"),
    [(kind, route) for kind in KINDS for route in ("short", "long", "batches")]
    + [("wild y", "dask")],
)
def test_influence(kind, route):
    fit, right = fitted(kind, route), problem(kind)[2]
    h, squares = right.leverage, right.weights * right.residuals**2 / (1 - right.leverage)
    variances = (right.rss - squares) / (right.df - 1)
    signs = np.sign(right.residuals).astype(float)
    table = fit.augment().compute() if route == "dask" else fit.influence()
    agree(table["leverage"][:ROWS], h)
    # A residual has ten digits of σ.
    agree(table["std_resid"][:ROWS], signs * roots(squares * right.df / right.rss), 1)
    agree(table["student_resid"][:ROWS], signs * roots(squares / variances), 1)
    agree(table["dffits"][:ROWS], signs * roots(squares / variances * h / (1 - h)), 1)
    cooks = squares * right.df / right.rss * h / (1 - h) / len(right.coef)
    agree(table["cooks_d"][:ROWS], cooks, 1)
    changes = fit.dfbetas()
    for name, pulls, unit in zip(fit.names, right.pulls.T, right.bread.diagonal(), strict=True):
        agree(changes[name][:ROWS], (pulls / (1 - h)).astype(float) / roots(variances * unit), 1)
    left_out = (squares / (1 - h)).sum() / right.weights.sum()
    agree(linmod.compare(fit)["loo_rmse"], roots([left_out]))


@pytest.mark.parametrize("route", ["short", "long", "batches", "dask"])
@pytest.mark.parametrize("name", ["classical", "HC3", "cluster"])
def test_means_of_a_quiet_group_beside_powers_of_a_timestamp(name, route):
    fit = fitted("both", route).with_vcov(name, **COVARIANCES[name])
    (_, data, right), means = problem("both"), fit.means("g")
    at = exact(data["x"]).sum() / ROWS
    rows = np.array([[1, g == 1, g == 2, at, at**2, at**3] for g in range(3)], dtype=object)
    errors = roots(diagonal(rows, exact_covariance("both", name)))
    agree(means["se"], errors)
    agree(means["estimate"], rows @ right.coef, errors)


@pytest.mark.parametrize("options", [{"kind": "HC3"}, {"kind": "HAC"}, {"cluster": "id"}])
def test_ordinary_data_stay_in_float64(options):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 50_000))
    data = {"x": x + 2000, "z": x + z, "g": np.arange(len(x)) % 7, "y": x + np.exp(x) * noise}
    fit = lm("y ~ x + z + factor(g)", data | {"id": np.arange(len(x)) // 50}).with_vcov(**options)
    assert not fit.record.covariance.is_precise and not fit.record.solution.is_precise


def test_a_wide_model_keeps_a_quiet_level():
    rng = np.random.default_rng(0)
    g = np.arange(6000) % 60
    y = rng.normal(size=len(g)) * np.where(g == 17, 1e-9, 1)
    fit = lm("y ~ factor(g)", {"g": g, "y": y}).with_vcov("HC0")
    for each in (fit, linmod.from_json(fit.to_json())):
        assert_allclose(each.predict({"g": [17]}, "confidence")["se"], y[g == 17].std() / 10, 1e-10)


def test_arithmetic_keeps_both_halves():
    a, b = np.random.default_rng(0).normal(size=(2, 3, 3)) * [[[1e150]], [[1e-30]]]

    def value(array):
        return exact(array["hi"]) + exact(array["lo"])

    product = precise.multiply(precise.widened(a), b)
    assert (value(product) == exact(a) * exact(b)).all()
    assert (value(precise.subtract(product, a * b)) == exact(a) * exact(b) - exact(a * b)).all()
    gaps = value(precise.product(precise.widened(a), b)) - exact(a) @ exact(b)
    assert np.abs(gaps).max() < 1e-30 * 1e120
