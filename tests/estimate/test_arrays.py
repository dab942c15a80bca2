"""Fits on a matrix, however it is held."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from linmod import DataError, ols
from tests.routes import MANY, G, X, Y, Z, assert_close, line_through


@pytest.mark.parametrize("copies", [1, MANY])
@pytest.mark.parametrize(
    "arrange",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">i2"),
        lambda x: x.astype(object),
        np.ma.array,
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_every_layout_of_a_matrix(arrange, copies):
    matrix = arrange(np.repeat(np.column_stack([X, Z]), copies, axis=0))
    fit = ols(matrix, np.repeat(Y, copies))
    expected = np.linalg.lstsq(np.column_stack([np.ones(8), X, Z]), Y, rcond=None)[0]
    assert_close(fit.coef, expected, 1e-11)
    assert_close(fit.predict(matrix), fit.fitted, 1e-13)


def test_matrices_of_booleans_and_masks():
    is_b = np.equal(G, "b")
    for x in is_b, is_b.tolist(), pd.DataFrame({"x1": is_b}):
        fit = ols(x, Y)
        assert fit.names == ["(Intercept)", "x1"]
        assert_close([*fit.coef.values, *fit.predict(x)[1:3]], [5.75, 4.25, 5.75, 10])
    assert_close(ols(np.ma.array(X, mask=X == 1)[:, None], Y).coef, line_through(X[1:], Y[1:]))


@pytest.mark.parametrize("dtype", [float, np.float32, int, bool])
def test_an_array_of_weights_is_like_any_other_vector(dtype):
    random = np.random.default_rng(3)
    x, y = random.normal(size=(40, 2)), random.normal(size=40)
    weights = random.integers(4, size=40).astype(dtype)
    roots = np.sqrt(weights.astype(float))
    expected = np.linalg.lstsq(np.c_[np.ones(40), x] * roots[:, None], y * roots)[0]
    fit, listed = ols(x, y, weights=weights), ols(x, y, weights=weights.tolist())
    np.testing.assert_allclose(fit.coef, expected, rtol=1e-12)
    np.testing.assert_array_equal(fit.with_vcov("HC3").se, listed.with_vcov("HC3").se)
    np.testing.assert_array_equal(fit.update(". ~ . - x1").coef, listed.update(". ~ . - x1").coef)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(x), listed.predict(x))
    for bad, cause in [(weights[1:], "length 39"), (-1.0 - weights, "negative")]:
        with pytest.raises(DataError, match=cause):
            ols(x, y, weights=bad)


def test_an_array_for_missing_is_refused_by_name():
    with pytest.raises(ValueError, match="missing must be"):
        ols(np.eye(4)[:, :2], np.arange(4.0), missing=np.array(["drop", "raise"]))
