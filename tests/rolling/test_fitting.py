"""`lm_rolling` as it is called: its inputs, its results and its refusals."""

import copy
import gc
import pickle
import weakref
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linmod import DataError, FormulaError, LinmodError, lm_rolling

SMALL = {
    "y": [3.0, 5, 4, 8, 7, 11, 10, 15],
    "x": [1.0, 2, 3, 4, 5, 6, 7, 8],
    "g": list("aabbabab"),
    "year": [2001, 2002, 2003, 2005, 2006, 2007, 2008, 2011],
    "day": [date(2024, 1, day) for day in (1, 2, 3, 5, 6, 7, 8, 11)],
}
NAN = np.nan


def test_a_slope_is_that_of_pandas():
    data = pd.DataFrame(SMALL).set_index(pd.DatetimeIndex(SMALL["day"], name="when"))
    for window in (4, "4D"):
        rolling = data.x.rolling(window, min_periods=3)
        fit = lm_rolling("y ~ x", data, window=window, time="when", min_rows=3)
        assert_allclose(fit.coef["x"], rolling.cov(data.y) / rolling.var(), rtol=1e-12)
        assert_array_equal(fit.n, data.x.rolling(window, min_periods=0).count())
        assert fit.coef.to_pandas().index.equals(data.index)
        assert fit.se.to_pandas().index.equals(data.index)


def test_a_fading_mean_is_that_of_pandas():
    data = pd.DataFrame(SMALL).assign(day=pd.to_datetime(SMALL["day"]))
    by_rows = lm_rolling("y ~ 1", data, half_life=1.5, min_rows=1)
    assert_allclose(by_rows.coef[0], data.y.ewm(halflife=1.5).mean(), rtol=1e-13)
    by_time = lm_rolling("y ~ 1", data, half_life="36h", time="day", min_rows=1)
    assert_allclose(by_time.coef[0], data.y.ewm(halflife="36h", times=data.day).mean(), rtol=1e-13)


@pytest.mark.parametrize(
    ("window", "time"),
    [
        ("3d", "day"),
        ("2d 1h30m", "day"),
        (timedelta(days=3), "day"),
        (pd.Timedelta(days=2, nanoseconds=1), "day"),
        (np.timedelta64(72, "h"), "day"),
        ("3d", [str(day) for day in SMALL["day"]]),
        ("3d", pd.to_datetime(SMALL["day"]).tz_localize("Asia/Seoul")),
        ("3ns", np.array(SMALL["year"], "datetime64[ns]") + np.timedelta64(50 * 365, "D")),
        ("3s", np.array(SMALL["year"], "timedelta64[s]")),
        ("3i", "year"),
    ],
)
@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_durations_and_times(window, time, kind):
    fit = lm_rolling("y ~ 1", kind(SMALL), window=window, time=time)
    assert fit.n.tolist() == [1, 2, 3, 2, 2, 3, 3, 1]


@pytest.mark.parametrize(
    "time",
    [
        [0.5, -1.5, 2.25, 0.25],
        [2**62 + 2, 2**62, 2**62 + 3, 2**62 + 1],
        pd.Categorical(["Mar", "Jan", "Apr", "Feb"], ["Jan", "Feb", "Mar", "Apr"]),
        pd.PeriodIndex(["2020-03", "2020-01", "2020-04", "2020-02"], freq="M"),
        ["2020-03", "2020-01", "2020-04", "2020-02"],
    ],
)
def test_any_ordered_time_orders_a_counted_window(time):
    fit = lm_rolling("y ~ 1", {"y": [4.0, 0, 6, 2]}, window=2, time=time)
    assert_array_equal(fit.coef[0], [3, NAN, 5, 1])


def test_tied_rows_share_a_window_unless_rows_are_counted():
    data = {"y": [8.0, 0, 4, 3], "t": [2, 1, 2, 3]}
    together = lm_rolling("y ~ 1", data, time="t", min_rows=1)
    assert_array_equal(together.coef[0], [4, 0, 4, 3.75])
    assert_array_equal(together.forecasts, [0, NAN, 0, 4])
    assert_array_equal(together.residuals, [4, 0, 0, -0.75])
    assert_array_equal(lm_rolling("y ~ 1", data, time="t", window=2).coef[0], [4, NAN, 6, 3.5])


def test_incomplete_rows_take_a_place_and_rows_left_out_do_not():
    data = {"y": [0, 2, NAN, 4, 8], "t": [1, 2, NAN, 4, 5], "used": [True, True, False, True, True]}
    assert_array_equal(lm_rolling("y ~ 1", data, window=2).coef[0], [NAN, 1, NAN, NAN, 6])
    assert_array_equal(lm_rolling("y ~ 1", data, window=2, min_rows=1).coef[0], [0, 1, 2, 4, 6])
    for options in ({"subset": "used"}, {"time": "t"}):
        fit = lm_rolling("y ~ 1", data, window=2, **options)
        assert_array_equal(fit.coef[0], [NAN, 1, NAN, 3, 6])
        assert fit.n.tolist() == [1, 2, 0, 2, 2]


def test_a_constant_or_aliased_column_alone_is_nan():
    data = pd.DataFrame(SMALL).assign(z=[0.1, 0.1, 0.1, 0.1, 1.5, 1.8, 2.1, 2.4])
    fit = lm_rolling("y ~ x + z", data, window=4)
    assert np.isnan(fit.coef["z"][3:]).tolist() == [True, False, False, False, True]
    for row in (3, 7):
        line = np.polyfit(data.x[row - 3 : row + 1], data.y[row - 3 : row + 1], 1)
        assert_allclose([fit.coef[row, "x"], fit.coef[row, 0]], line, rtol=1e-12)
    assert np.isnan(fit.forecasts[4])  # z has moved, and its coefficient is unknown


@pytest.mark.parametrize(
    ("terms", "last", "known"),
    [
        ("x + g", "bcbcbcbc", ["x"]),
        ("x + g", "bbbbbbbb", ["x"]),
        ("x + g", "acacacac", ["(Intercept)", "x", "gc"]),
        ("x + C(g, sum)", "acacacac", ["x"]),
        ("x * g", "bcbcbcbc", []),
        ("x + x:g", "bcbcbcbc", ["(Intercept)"]),
        ("h + g", "bcbcbcbc", ["hv"]),
        ("0 + g + x", "bcbcbcbc", ["gb", "gc", "x"]),
        ("0 + h + g + x", "bcbcbcbc", ["x"]),
        ("g * h", "abbacbab", ["(Intercept)", "gb", "gc", "hv", "gb:hv"]),
        ("g * h", "bcaabcaa", []),
        # `lm` itself fits these windows, and leaves out the last column alone.
        ("x + I(g == 'b')", "bbbbbbbb", ["(Intercept)", "x"]),
        ("h + g", "aabbaabb", ["(Intercept)", "hv"]),
    ],
)
def test_no_coefficient_changes_its_meaning_in_a_window_that_lacks_a_level(terms, last, known):
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    data = pd.DataFrame({"y": y, "x": x + 1e6, "g": list("abc" * 4 + last), "h": list("uuvv" * 5)})
    fit = lm_rolling(f"y ~ {terms}", data, window=8)
    for table in (fit.coef, fit.se):
        assert [name for name in table if not np.isnan(table[19, name])] == known
    if terms == "x + g":
        columns = np.column_stack([x[12:], pd.get_dummies(data.g[12:])])
        assert_allclose(fit.coef[19, "x"], np.linalg.lstsq(columns, y[12:])[0][0], rtol=1e-8)


def test_too_few_rows_do_not_hide_that_the_baseline_is_gone():
    fit = lm_rolling("y ~ g", {"y": [1, 2, 4], "g": list("abc")}, window=2)
    assert_array_equal(np.asarray(fit.coef)[1:], [[1, 1, NAN], [NAN, NAN, NAN]])


@pytest.mark.parametrize("window", [None, 30, 700])
def test_faded_rows_count_for_what_they_are_worth(window):
    random = np.random.default_rng(1)
    y, t = random.normal(size=3000), np.cumsum(random.integers(1, 4, 3000))
    y[random.integers(3000, size=300)] = NAN
    options = {"window": window, "half_life": "40i", "time": "t", "min_rows": 5}
    fit = lm_rolling("y ~ 1", {"y": y, "t": t}, **options)
    for row in (10, 800, 2999):
        rows = np.flatnonzero(~np.isnan(y[: row + 1]))
        rows = rows[rows > row - (window or 3000)]
        weights = 0.5 ** ((t[row] - t[rows]) / 40)
        worth = weights.sum() ** 2 / (weights @ weights)
        assert_allclose(fit.effective_df[row], worth - 1, rtol=1e-10)
        variance = np.cov(y[rows], aweights=weights)
        assert_allclose(fit.effective_se[row, 0], np.sqrt(variance / worth), rtol=1e-10)


def test_effective_errors_are_as_large_as_the_estimates_vary():
    x, y = np.random.default_rng(2).normal(size=(2, 40_000))
    fit = lm_rolling("y ~ x", {"y": y, "x": x}, half_life=20)
    assert 0.9 < np.nanstd(fit.coef["x"] / fit.effective_se["x"]) < 1.1
    plain = lm_rolling("y ~ x", SMALL, window=4)
    assert_array_equal(plain.effective_se, plain.se)


def test_the_next_row_needs_no_response_for_its_forecast():
    fit = lm_rolling("y ~ x", {"y": [1, 3, 5, None], "x": [0, 1, 2, 10]}, window=3)
    assert_allclose(fit.forecasts, [NAN, NAN, NAN, 21])
    assert_array_equal(fit.sigma, [NAN, NAN, 0, NAN])


def test_levels_in_no_complete_row_have_no_column():
    data = SMALL | {
        "g": pd.Categorical(list("bbcbccbz"), list("abcz")),
        "y": [*SMALL["y"][:7], None],
    }
    assert lm_rolling("y ~ g", data).names == ["(Intercept)", "gc"]


def test_a_dot_leaves_out_the_keys():
    data = pd.DataFrame(SMALL).drop(columns="day")
    fit = lm_rolling("y ~ .", data, by="g", time="year")
    assert fit.names == ["(Intercept)", "x"]
    levels = lm_rolling("y ~ .", data.set_index(["g", "year"]), by="g", time="year")
    assert_array_equal(levels.coef, fit.coef)
    assert "y ~ x, on all rows so far, for each g" in repr(fit)
    assert "<table" in fit._repr_html_()


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_augment(kind):
    fit = lm_rolling("y ~ x", kind(SMALL), window=3)
    added = fit.augment()
    assert type(added) is type(kind(SMALL))
    for name, values in {"coef_x": fit.coef["x"], "se_x": fit.se["x"], "n": fit.n}.items():
        assert_array_equal(np.asarray(added[name]), values)
    with pytest.raises(DataError, match="already have 'r2'"):
        lm_rolling("y ~ x", kind(SMALL | {"r2": SMALL["x"]})).augment()


def test_changed_data_are_noticed():
    data = {name: np.array(SMALL[name]) for name in "xy"}
    fit = lm_rolling("y ~ x", data, window=3)
    data["y"][0] += 1
    with pytest.raises(DataError, match="changed"):
        len(fit.se)
    frame = pd.DataFrame(SMALL)
    fit = lm_rolling("y ~ x", frame, window=3)
    frame["x"] = frame.x[::-1].to_numpy()
    with pytest.raises(DataError, match="changed"):
        fit.augment()


def test_results_and_pickles_keep_no_rows():
    x = np.array(SMALL["x"]) + 0.123456789
    fit, alive = lm_rolling("y ~ x", SMALL | {"x": x}, window=3), weakref.ref(x)
    saved, kept = pickle.dumps(fit), (fit.coef, fit.se, fit.r2)
    assert x.tobytes() not in saved
    assert_array_equal(pickle.loads(saved).forecasts, copy.deepcopy(fit).forecasts)
    with pytest.raises(DataError, match="pickle"):
        pickle.loads(saved).augment()
    gc.disable()
    try:
        del x, fit
        assert alive() is None and len(kept[0]) == 8
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("term", "advice", "fixed"),
    [
        ("scale(x)", r"scale\(x, center =", "scale(x, center = 10, scale = 2)"),
        ("poly(x, 2)", "raw = TRUE", "poly(x, 2, raw = TRUE)"),
        ("bs(x, df = 4)", "Boundary.knots", "bs(x, knots = 4, Boundary.knots = c(0, 9))"),
        ("ns(x, knots = 4)", "Boundary.knots", "ns(x, knots = 4, Boundary.knots = c(0, 9))"),
        ("cut(x, 2)", "breaks =", "cut(x, breaks = c(-Inf, 4, Inf))"),
        ("I(x > median(x))", "each statistic", "I(x > 4)"),
        ("offset(x - mean(x))", "each statistic", "offset(x - 4)"),
        ("lump(g, min = 2)", "ifelse", 'ifelse(g == "a", "a", "Other")'),
        ("lead(x)", "put lag", "lag(x)"),
        ("centred(x)", "later rows", "total(x)"),
    ],
)
def test_what_would_look_ahead_is_refused_with_the_way_out(term, advice, fixed):
    functions = {"centred": lambda x: x - x.mean(), "total": np.cumsum}
    with pytest.raises(LinmodError, match=f"(?s)look ahead.*{advice}|{advice}.*look ahead"):
        lm_rolling(f"y ~ year + {term}", SMALL, functions=functions)
    assert lm_rolling(f"y ~ {fixed}", SMALL, functions=functions).r2[-1] >= 0


def test_lags_go_by_time_within_groups():
    data = pd.DataFrame({"y": np.sin(np.arange(24)), "t": np.arange(24) // 2, "g": [0, 1] * 12})
    shifted = data.assign(before=data.groupby("g").y.shift())[::-1]
    fit = lm_rolling("y ~ lag(y)", data[::-1], window=5, time="t", by="g")
    assert_array_equal(fit.coef, lm_rolling("y ~ before", shifted, window=5, time="t", by="g").coef)


def test_a_function_that_reads_earlier_rows_needs_them_in_order():
    with pytest.raises(DataError, match="later rows"):
        lm_rolling("y ~ total(x)", SMALL, time=-np.arange(8), functions={"total": np.cumsum})
    with pytest.raises(FormulaError, match=r"scale\(y\) learns"):
        lm_rolling("scale(y) ~ x", SMALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "whole number of rows"),
        ({"window": 2.5}, "whole number of rows"),
        ({"window": True}, "whole number of rows"),
        ({"window": "3d"}, "needs time="),
        ({"window": "3mo", "time": "day"}, "give them in days"),
        ({"window": "0d", "time": "day"}, "positive"),
        ({"window": timedelta(-1), "time": "day"}, "positive"),
        ({"window": "3d", "time": "year"}, "to hold dates"),
        ({"window": "3i", "time": "day"}, "to hold whole numbers"),
        ({"window": 3, "min_rows": 4}, "only 3 rows"),
        ({"min_rows": 0}, "min_rows must"),
        ({"half_life": 0}, "half_life must"),
        ({"half_life": NAN}, "half_life must"),
        ({"time": "g"}, "has no order"),
        ({"time": [np.inf] * 8}, "infinite"),
        ({"time": [None, *range(7)], "missing": "raise"}, "missing in 1"),
        ({"weights": [None, *range(7)], "missing": "raise"}, "1 row has missing"),
        ({"weights": [-1.0] * 8}, "negative"),
        ({"unit": "g"}, "pass by="),
        ({"by": "firm"}, "no column 'firm'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LinmodError, match=message):
        lm_rolling("y ~ x", SMALL, **options)


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ log(x - 1)", SMALL, "infinite .* at row 0"),
        ("y ~ x", pl.LazyFrame(SMALL), "in memory"),
        ("y ~ x", {"y": [], "x": []}, "no rows"),
        ("y ~ x", {"y": [1e-30, 2e-30, 1e300], "x": [1, 2, 3]}, "too extreme"),
        ("y ~ g", {"y": [1, 2, 3], "g": list("aaa")}, "only one level"),
        ("y ~ factor(g)", {"y": np.arange(400.0), "g": np.arange(400)}, "over 300 coefficients"),
    ],
)
def test_bad_data(formula, data, message):
    with pytest.raises(LinmodError, match=message):
        lm_rolling(formula, data)


def test_times_that_are_not_aligned_in_memory():
    days = np.frombuffer(b"." + np.arange(9).tobytes(), "M8[D]", offset=1)
    fit = lm_rolling("y ~ 1", {"y": np.arange(9.0), "day": days}, window="3d", time="day")
    np.testing.assert_allclose(fit.coef["(Intercept)"][2:], np.arange(1.0, 8.0), rtol=1e-12)
