"""Origins, units and widths, which must not change a fit."""

import numpy as np
import pandas as pd
import pytest

from linmod import DataError, lm, ols
from tests.routes import LINE, X, Y, Z, assert_close, line_through, on_each_route


@on_each_route
@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (0, 1e-200), (0, 1e200), (-1.7e15, 1)])
def test_origin_and_units_do_not_matter(route, origin, unit):
    t = origin + unit * X
    # t² is proportional to the residual degrees of freedom: 43 with 6 of them.
    statistic = np.sqrt(43 * (8 * route.copies - 2) / 6)
    for fit in route.lm("y ~ t", t=t), ols(t[route.rows], Y[route.rows]):
        assert_close([fit.coef[1] * unit, fit.t[1]], [43 / 28, statistic], rtol=1e-10)
        assert_close(fit.fitted, (LINE[0] + LINE[1] * X)[route.rows], rtol=1e-10)


@on_each_route
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_of_the_response(route, unit):
    fit = route.lm("y ~ x", y=Y * unit)
    assert_close([*fit.coef.values / unit, fit.r2], [*LINE, 43 / 49], rtol=1e-10)


@on_each_route
def test_columns_of_very_different_sizes(route):
    assert_close(route.lm("y ~ u + z", u=1e6 * X).coef["z"], -0.8518519)
    cubic = route.lm("y ~ u + I(u^2) + I(u^3)", u=100 * X)
    assert cubic.rank == 4
    assert_close(cubic.coef[0], 1.2142857)


@on_each_route
@pytest.mark.parametrize("dtype", [np.int16, np.int64])
def test_integers_do_not_wrap_around(route, dtype):
    unit = np.iinfo(dtype).max // 16 + 1
    columns = {"u": X.astype(dtype) * unit, "v": Z.astype(dtype) * unit}
    for term, values in ("I(u^2)", X * X), ("I(u**2)", X * X), ("u:v", X * Z):
        fit = route.lm(f"y ~ {term}", **columns)
        assert_close(fit.coef.values * [1, float(unit) ** 2], line_through(values, Y), 1e-10)


def test_subnormal_weights_count_in_the_likelihood():
    x, y = np.arange(8.0), np.array([3.0, 5, 4, 8, 7, 11, 10, 15])
    w = np.array([1, 1, 1, 1, 1, 1, 1e-310, 5e-324])
    rss = np.polyfit(x[:6], y[:6], 1, full=True)[1][0]
    expected = (np.log(w).sum() - 8 * (np.log(2 * np.pi * rss / 8) + 1)) / 2
    assert ols(x, y, weights=w).loglik == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("weight", [1e-310, 1e305])
def test_weights_that_are_all_extreme_are_refused(weight):
    with pytest.raises(DataError, match=r"weights.*rescale"):
        ols(np.arange(8.0), np.arange(8.0) ** 2, weights=np.full(8, weight))


@pytest.mark.parametrize("decades", [12, 24])
@pytest.mark.parametrize(("rows", "batches"), [(200, 0), (100_000, 0), (200, 2), (200, 50)])
def test_light_rows_that_lie_far_out_cost_no_digits(decades, rows, batches):
    x = np.geomspace(10.0**decades, 1, rows)
    y = 3 + x * np.random.default_rng(0).normal(2, 0.05, rows)
    frame = pd.DataFrame({"x": x, "y": y, "w": x**-2})
    parts = [frame.iloc[part] for part in np.array_split(np.arange(rows), batches or 1)]
    fit = lm("y ~ x", parts if batches else frame, weights="w")
    # Dividing each row by x gives the same fit with no weights.
    assert_close(fit.coef, np.polyfit(1 / x, y / x, 1), 1e-11)
    assert fit.digits >= 10


@pytest.mark.parametrize("fill", [1e20, 1e300])
def test_rows_of_zero_weight_do_not_choose_the_units(fill):
    x, y = np.append(X * 1e-200, fill), np.append(Y, fill)
    assert_close(ols(x, y, weights=[1] * 8 + [0]).coef.values * [1, 1e-200], LINE, 1e-12)
