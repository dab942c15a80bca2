"""The forms that new rows take, and the labels that results keep."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, LinmodWarning, lm, ols
from tests.inference.cases import DATA
from tests.routes import BASE, NAN, G, X, Y, assert_close, on_each_label_route

LINE = np.polynomial.Polynomial.fit(DATA.x, DATA.y, 1)


@pytest.mark.parametrize("form", [lambda d: d, lambda d: [d[:5], d[5:]]], ids=["whole", "batches"])
def test_tables_of_rows_keep_the_index(form):
    fit = lm("y ~ x", form(DATA))
    tables = fit.predict(form(DATA), "prediction"), fit.predict(interval="confidence")
    for table in (*tables, fit.influence(), fit.dfbetas()):
        pd.testing.assert_index_equal(table.to_pandas().index, DATA.index)


def test_a_fit_on_arrays_keeps_the_index_too():
    fit = ols(DATA.x, DATA.y)
    for table in (fit.influence(), fit.predict(DATA.x, "confidence")):
        pd.testing.assert_index_equal(table.to_pandas().index, DATA.index)


@pytest.mark.parametrize("series", [DATA.x[::-1], pl.Series("x", DATA.x[::-1].to_numpy())])
def test_one_named_series_is_a_column(series):
    assert_allclose(lm("y ~ x", DATA).predict(series), LINE(DATA.x[::-1].to_numpy()), rtol=1e-12)


def test_a_series_of_another_name_is_refused():
    with pytest.raises(DataError, match="named as a predictor"):
        lm("y ~ x", DATA).predict(DATA.z)


def test_a_single_value_goes_with_every_row_of_a_vector():
    fit = lm("y ~ x + z + g", DATA)
    matrix = np.column_stack([np.ones(12), DATA.x, DATA.z, DATA.g == "b"])
    expected = [[1, 1, 5, 1], [1, 2, 5, 1]] @ np.linalg.lstsq(matrix, DATA.y)[0]
    for x in ([1, 2], np.array([1, 2]), pd.Series([1, 2]), range(1, 3)):
        assert_allclose(fit.predict({"g": "b", "z": np.float64(5), "x": x}), expected, rtol=1e-12)
    with pytest.raises(DataError, match="length"):
        fit.predict({"x": [1, 2], "z": [5], "g": "b"})


def test_a_row_that_cannot_be_estimated_is_told_which_relation_it_breaks():
    x, z, y = np.random.default_rng(0).normal(size=(3, 20))
    with pytest.warns(LinmodWarning, match="aliased"):
        fit = lm("y ~ x + z + u + v", {"x": x, "z": z, "u": 2 * x, "v": x - z, "y": y})
    for u, v, relation in [(2, 0, "v = x - z"), (3, -2, r"u = 2 \* x")]:
        with pytest.warns(LinmodWarning, match=f"rows, {relation}\\."):
            found = fit.predict({"x": 1, "z": 3, "u": [2, u], "v": [-2, v]})
        assert np.isnan(found).tolist() == [False, True]


@on_each_label_route
def test_prediction_matches_by_name_and_level(route):
    assert_close(
        lm("y ~ x", BASE).predict(route.frame(x=[1, None, 3, 1, 1, 1, 1, 1])),
        np.array([2.5, NAN, 5.571429, *[2.5] * 5])[route.rows],
    )
    fit = lm("y ~ x + g", BASE)
    reordered = route.frame(g=G[::-1], x=X[::-1].astype(np.int8))
    assert_close(fit.predict(reordered), fit.fitted[::-1][route.rows], 1e-12)
    assert_close(route.lm("y ~ x + g").predict({"g": "b", "x": 8}), fit.fitted[7:], 1e-10)
    unseen = route.frame(g=[*G[:6], None, "c"])
    with pytest.raises(DataError, match=r"'g' has a level that the fit never saw: 'c'"):
        fit.predict(unseen)
    assert_close(
        fit.predict(unseen, unseen="nan"), np.array([*fit.fitted[:6], NAN, NAN])[route.rows]
    )


def test_one_row_of_a_pandas_frame_is_predicted_by_name():
    frame = pd.DataFrame(BASE)
    for fit in lm("y ~ x + g", frame), ols(frame[["z", "x"]], Y):
        assert_close(fit.predict(frame.iloc[2]), fit.fitted[2:3])


def test_weighted_prediction():
    fit = lm("y ~ x", BASE, weights="z")
    table = fit.predict({"x": [9]}, "prediction", weights=1)
    assert_close([table[k][0] for k in ("fit", "lower", "upper")], [14.766468, 5.710797, 23.822140])
    assert_close(fit.f, 31.619762)


def test_gaps_that_the_formula_fills_do_not_hide_a_range():
    x = np.concatenate([X, np.full(32, NAN), np.full(24, 4.0)])
    fit = lm("y ~ ifelse(is.na(x), 0, x)", {"y": np.tile(Y, 8), "x": x})
    new = np.concatenate([[0.5, 1, 8, 8.5], np.full(60, NAN)])
    table = fit.predict({"x": new}, "confidence")
    assert_close(table["extrapolated"], (new < 1) | (new > 8))
