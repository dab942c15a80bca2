"""The optimality conditions, worked out from the rows, on problems that are hard for a solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import linmod

KINDS = ("plain", "correlated", "duplicated", "constant", "large means", "units", "binary")


def generate(kind, rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    if kind == "correlated":
        x = 1e-3 * x + x[:, :1]
    if kind == "duplicated":
        x[:, 1], x[:, 2], x[:, 3] = x[:, 0], -3 * x[:, 0], x[:, 4] + x[:, 5]
    if kind == "constant":
        x[:, 1], x[:, 2] = 0.1, 0
    if kind == "binary":
        x = (x > 1.2).astype(float)
    y = x[:, :6] @ rng.normal(size=6) + rng.normal(size=rows)
    if kind == "large means":
        x, y = x + 1e9, y - 1e7
    if kind == "units":
        x = x * 10.0 ** rng.integers(-3, 4, columns)
    return x, y


def violation(fit, x, y, weights=None, intercept=True):
    """The most by which the gradient misses its conditions, in standardised units."""
    x = x.toarray() if sparse.issparse(x) else x
    shares = np.ones(len(y)) if weights is None else weights
    shares = shares / shares.sum()
    about_mean = (x - x[0]) - shares @ (x - x[0])
    spreads = np.sqrt(shares @ about_mean**2)
    slopes = fit.coef.values[int(intercept) :]
    if intercept:
        mean = shares @ x @ slopes
        assert_allclose(fit.coef[0] + mean, shares @ y, atol=1e-12 * (abs(x[0]) @ abs(slopes) + 1))
        x, y = about_mean, (y - y[0]) - shares @ (y - y[0])
    norms = np.sqrt(shares @ x**2)
    units = np.where(spreads > 0, spreads, norms) if fit.standardize else 1.0
    l1, l2 = fit.penalty * fit.l1_ratio * units, fit.penalty * (1 - fit.l1_ratio) * units**2
    pull = (shares * (y - x @ slopes)) @ x - l2 * slopes
    missed = np.where(slopes == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(slopes)))
    assert not slopes[norms == 0].any()
    size = np.sqrt(shares @ y**2) + np.abs(slopes) @ norms
    return np.max(missed[norms > 0] / norms[norms > 0]) / size


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(80, 12), (20, 60), (16, 210)])
@pytest.mark.parametrize("kind", KINDS)
def test_every_fit_on_the_path_is_optimal(kind, shape, l1_ratio):
    x, y = generate(kind, *shape)
    weights = np.random.default_rng(1).integers(1, 4, len(y)).astype(float)
    for options in ({}, {"weights": weights, "standardize": False}):
        fit = linmod.elastic_net(x, y, l1_ratio=l1_ratio, folds=3, **options)
        penalties = fit.path["penalty"]
        for penalty in (*penalties[::11], 0.37 * penalties[-1]):
            assert violation(fit.at(penalty), x, y, options.get("weights")) < 1e-11


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(80, 12), (30, 260)])
@pytest.mark.parametrize("kind", ["duplicated", "constant", "binary"])
def test_without_an_intercept(kind, shape, l1_ratio):
    x, y = generate(kind, *shape)
    fit = linmod.elastic_net(x, y + 2, l1_ratio=l1_ratio, penalty=0.02, intercept=False)
    assert violation(fit, x, y + 2, intercept=False) < 1e-11


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(300, 40), (60, 300)])
def test_sparse_columns_give_the_dense_answer(shape, l1_ratio):
    x, y = generate("plain", *shape)
    x[np.abs(x) < 1.3] = 0
    x[:, 7] += 1e6
    options = {"l1_ratio": l1_ratio, "folds": 4, "weights": np.arange(len(y)) % 3}
    fit, expected = (linmod.elastic_net(own, y, **options) for own in (sparse.csr_array(x), x))
    assert_allclose(np.asarray(fit.path), np.asarray(expected.path), rtol=1e-8)
    assert_allclose(fit.predict(sparse.coo_array(x[:5])), expected.predict(x[:5]), atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [0.1, 1])
def test_too_many_slopes_to_factor(l1_ratio):
    rng = np.random.default_rng(0)
    x = sparse.random(2000, 2500, density=0.003, format="csr", random_state=0)
    y = x @ rng.normal(size=2500) + rng.normal(size=2000)
    fit = linmod.elastic_net(x, y, l1_ratio=l1_ratio, penalty=0.008)
    assert fit.path["nonzero"][0] > 1000
    assert violation(fit, x, y) < 1e-11


@pytest.mark.parametrize("shape", [(80, 12), (30, 260)])
def test_extreme_units_change_only_the_units(shape):
    x, y = generate("plain", *shape)
    units = 10.0 ** np.resize([150, -150, 0], shape[1])
    fit, expected = (linmod.lasso(own, y, penalty=0.05) for own in (x * units, x))
    assert_allclose(fit.coef.values[1:] * units, expected.coef.values[1:], atol=1e-12)


@pytest.mark.parametrize("shape", [(80, 12), (20, 60), (30, 260)])
def test_no_penalty_gives_the_shortest_least_squares(shape):
    x, y = generate("duplicated", *shape)
    expected = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]
    fit = linmod.ridge(x, y, penalty=0, standardize=False)
    assert_allclose(fit.coef.values[1:], expected, atol=1e-10)


@pytest.mark.parametrize("shape", [(30_000, 30), (60, 400)])
def test_threads_change_no_bit(shape):
    x, y = generate("plain", *shape)
    fits = []
    try:
        for threads in (1, 3):
            linmod.set_threads(threads)
            fits.append(linmod.lasso(x, y))
    finally:
        linmod.set_threads(None)
    assert_array_equal(*(np.asarray(fit.path) for fit in fits))
    assert_array_equal(*(fit.coef.values for fit in fits))


@pytest.mark.parametrize("fill", [1e20, 1e300])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("density", [0.3, 1])
@pytest.mark.parametrize("shape", [(60, 200), (300, 5)])
def test_rows_of_zero_weight_may_hold_anything(shape, density, form, fill):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) * (rng.random(shape) < density)
    y, counts = x[:, 0] + rng.normal(size=len(x)), rng.random(len(x)) < 0.4
    filled = np.where(counts[:, None], x, fill * (x != 0))
    fit = linmod.lasso(form(filled), np.where(counts, y, fill), weights=1.0 * counts, penalty=0.1)
    assert violation(fit, x[counts], y[counts]) < 1e-11


def test_light_rows_that_lie_far_out_leave_a_wide_fit_its_column():
    x, y = generate("plain", 60, 200)
    x[:40, 0] += 1e12
    weights = np.where(np.arange(60) < 40, 1e-40, 1.0)
    fit = linmod.lasso(x, y + x[:, 0], weights=weights, penalty=0.1)
    assert fit.coef.values[1] != 0
    assert violation(fit, x[40:], (y + x[:, 0])[40:]) < 1e-11
