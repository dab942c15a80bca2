"""Robust errors that differ by more than double-double can square, and those that are zero."""

from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import LinmodWarning, lm
from linmod.estimate.robust import with_vcov
from tests.rational import RationalFit, diagonal, exact, inverse, roots

ROWS = 24
RULES = {
    "HC0": {},
    "HC2": {},
    "HC3": {},
    "HAC": {"lags": 2},
    "cluster": {"cluster": "id"},
    "CR3": {"cluster": "id"},
}
UNEVEN = [
    "heavy and quiet",
    "heavy level",
    "heavy dummy",
    "heavy cluster",
    "quiet level",
    "quiet line",
    "far and heavy",
]


@cache
def problem(kind):
    """A formula, its data and its exact fit."""
    rng = np.random.default_rng(len(kind))
    # Few bits keep the exact arithmetic quick.
    x, z, y = rng.integers(-200, 200, (3, ROWS)) / 128
    g, b, clusters = np.arange(ROWS) % 3, np.arange(ROWS) % 2, np.arange(ROWS) // 3
    w, right = 2.0 ** (20 * g), "factor(g)"
    if kind == "heavy dummy":
        w, right = 2.0 ** (40 * b), "b * x"
    elif kind == "heavy cluster":  # whose scores all but cancel
        w, right = 2.0 ** (40 * (clusters == 2)), "x"
    elif kind == "quiet level":
        w, y = g * 0 + 1, y * 2.0 ** (-40 * (g == 1))
    elif kind == "quiet line":
        w, y, right = g * 0 + 1, y * 2.0 ** (-43 * b), "b * x"
    elif kind == "heavy and quiet":  # float64 could sum these scores, but not whiten them
        w, y, right = 2.0 ** (30 * b), y * 2.0 ** (-30 * b), "factor(g) * b"
    elif kind == "far and heavy":
        x, right = x + 2**30, "factor(g) * x"
    elif kind == "timestamps":
        w, x, right = g + 1, x + 2**30, "factor(g) + z + x"
    elif kind == "close":
        w, z, right = g + 1, x + z / 2**23, "factor(g) + x + z"
    data = pd.DataFrame({"x": x, "z": z, "b": b, "g": g, "y": y, "w": w, "id": clusters})
    matrix = np.asarray(lm(f"y ~ {right}", data).model_matrix())
    return f"y ~ {right}", data, RationalFit(exact(matrix), exact(y), exact(w))


def check_errors(fit, data, right, cov):
    assert_allclose(fit.se, roots(cov.diagonal()), rtol=1e-10)
    assert_allclose(fit.predict(data, "confidence")["se"], roots(diagonal(right.x, cov)), 1e-10)


def check_all(fit, kind, name):
    _, data, right = problem(kind)
    clusters = data["id"].to_numpy() if "cluster" in RULES[name] else None
    cov = right.covariance(name, clusters, RULES[name].get("lags", 0))
    check_errors(fit, data, right, cov)
    jointly = right.coef @ inverse(cov) @ right.coef / len(cov)
    assert fit.test(np.eye(len(cov)))["f"][0] == pytest.approx(float(jointly), rel=2e-10)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("kind", UNEVEN)
def test_ten_digits_however_uneven_the_rows(kind, name):
    formula, data, _ = problem(kind)
    check_all(lm(formula, data, weights="w").with_vcov(name, **RULES[name]), kind, name)


@pytest.mark.parametrize("name", ["HC3", "HAC", "cluster"])
@pytest.mark.parametrize("route", ["batches", "dask"])
def test_a_turn_in_batches_and_once_saved(route, name):
    formula, data, _ = problem("quiet line")
    rows = [data[:9], data[9:10], data[10:]] if route == "batches" else dd.from_pandas(data, 2)
    fit = lm(formula, rows, weights="w").with_vcov(name, **RULES[name])
    assert fit.record.covariance.turn is not None
    for each in (fit, linmod.from_json(fit.to_json())):
        check_all(each, "quiet line", name)


def cell_errors(y, cells):
    """HC0 of each cell's mean, which weights that are equal within it do not change."""
    return np.array([y[cells == cell].std() / (cells == cell).sum() ** 0.5 for cell in cells])


@pytest.mark.parametrize("levels", [13, 70])
@pytest.mark.parametrize("heavy", ["g", "b"])
def test_weights_that_span_1e12_on_either_route(levels, heavy):
    cells = np.arange(8 * levels) % (2 * levels)
    data = {"g": cells // 2, "b": cells % 2, "y": np.random.default_rng(0).normal(size=len(cells))}
    weights = 10.0 ** (data["g"] % 13 if heavy == "g" else 12 * data["b"])
    fit = lm("y ~ factor(g) * b", data, weights=weights, vcov="HC0")
    errors = cell_errors(data["y"], cells)
    assert_allclose(fit.predict(data, "confidence")["se"], errors, rtol=1e-10)
    assert_allclose(fit.se.values[1:levels], np.hypot(errors[0], errors[2 : 2 * levels : 2]), 1e-10)


def test_errors_beyond_every_route_warn():
    g = np.arange(30) % 3
    y = np.random.default_rng(0).normal(size=30) * np.where(g == 0, 1e-9, 1)
    with pytest.warns(LinmodWarning, match="under 10 correct digits"):
        fit = lm("y ~ factor(g)", {"y": y, "g": g}, weights=1e12 ** (g > 0), vcov="HC0")
    assert fit.se.values[0] == pytest.approx(cell_errors(y, g)[0], rel=1e-3, abs=0)
    assert "under 10 correct digits" in fit.notes[-1]


@pytest.mark.parametrize("levels", [5, 70])
@pytest.mark.parametrize("options", [{"kind": "HC0"}, {"kind": "HAC"}, {"cluster": "id"}])
@pytest.mark.parametrize("right", ["factor(g)", "factor(g) + x", "factor(g) * x"])
def test_a_prediction_that_cannot_vary_has_no_error(right, options, levels):
    """Level 0 or 3 is fitted exactly, so no score moves the prediction at its rows."""
    rng = np.random.default_rng(levels)
    for level in (0, 3):
        g = np.arange(12 * levels) % levels
        g = np.r_[[level] * (1 + ("*" in right)), g[g != level]]
        x, y = rng.normal(size=(2, len(g)))
        data = {"g": g, "x": x, "y": y, "id": rng.integers(0, len(g) // 2, len(g))}
        errors = lm(f"y ~ {right}", data).with_vcov(**options).predict(data, "confidence")["se"]
        assert errors[0] < 1e-12 and errors[g != level].min() > 1e-3


@pytest.mark.parametrize("is_dense", [False, True])
def test_both_routes_tell_quiet_directions_from_singular_ones(is_dense):
    """Some cells have one row, a third of the levels are very quiet, and clusters are few."""
    rng = np.random.default_rng(0)
    cells = np.r_[np.arange(140), np.arange(0, 140, 2).repeat(2), rng.integers(0, 140, 500)]
    (g, b), clusters = np.divmod(cells, 2), rng.permutation(len(cells)) % 200
    y = rng.normal(size=len(g)) * np.where(g % 3 == 1, 1e-7, 1)
    fit = lm("y ~ factor(g) * b", {"y": y, "g": g, "b": b, "id": clusters}).record
    assert fit.solution.has_blocks
    fit = with_vcov(fit.in_order() if is_dense else fit, "HC0", "id", None, None, None)
    assert np.isnan(fit.f)

    # The effect of b, given no interaction, is the generalised mean of the levels' own effects.
    counts, pulls = np.bincount(cells), np.zeros((200, 70))
    means = np.bincount(cells, y) / counts
    np.add.at(pulls, (clusters, g), (2 * b - 1) * (y - means[cells]) / counts[cells])
    sizes = np.linalg.norm(pulls, axis=0)
    weights = np.linalg.solve((pulls / sizes).T @ (pulls / sizes), 1 / sizes) / sizes
    expected = (weights @ (means[1::2] - means[::2])) ** 2 / weights.sum() * 199 / 200
    assert fit.wald_of([*range(71, 140), 70], 69) == pytest.approx(expected, rel=1e-10)


def without_negatives(cov):
    """By Jacobi's rotations, to 100 digits."""
    with localcontext(prec=100):
        matrix = np.vectorize(lambda x: Decimal(x.numerator) / x.denominator)(cov)
        vectors = np.eye(len(cov), dtype=int).astype(object)
        for i, j in list(combinations(range(len(cov)), 2)) * 10:
            if matrix[i, j]:
                slope = (matrix[j, j] - matrix[i, i]) / (2 * matrix[i, j])
                tangent = (1 / (abs(slope) + (slope**2 + 1).sqrt())).copy_sign(slope)
                rotation = np.array([[1, tangent], [-tangent, 1]]) / (tangent**2 + 1).sqrt()
                for each in (matrix, matrix.T, vectors):
                    each[:, [i, j]] = each[:, [i, j]] @ rotation
        assert matrix.diagonal().min() < 0
        return np.vectorize(Fraction)(vectors * np.maximum(matrix.diagonal(), 0) @ vectors.T)


@pytest.mark.parametrize("kind", ["timestamps", "close", "heavy level"])
def test_negative_eigenvalues_go_to_zero_whatever_the_units(kind):
    formula, data, right = problem(kind)
    data = data.assign(other=np.arange(ROWS) % 5)

    def squares(*names):
        groups = data.groupby(list(names)).indices.values()
        totals = np.array([right.pulls[rows].sum(axis=0) for rows in groups])
        return totals.T @ totals

    cov = squares("id") + squares("other") - squares("id", "other")
    cov = without_negatives(cov * Fraction(5, 4) * Fraction(ROWS - 1, right.df))
    check_errors(lm(formula, data, weights="w", cluster=["id", "other"]), data, right, cov)
