"""Lags, leads and differences, against a join on the shifted time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, FormulaError, LinmodWarning, from_json, lasso, lm, lm_by, lm_each

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are dropped")
KEYS = {"unit": "firm", "time": "t"}


def panel(periods=14, seed=0):
    """Shuffled, with gaps. `k` counts the periods."""
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"firm": np.repeat(list("abcdef"), periods), "k": np.tile(range(periods), 6)})
    d["x"], d["y"] = rng.uniform(1, 5, len(d)), rng.normal(size=len(d))
    d["g"], d["t"] = rng.choice(list("pqr"), len(d)), 2000 + d.k
    return d.sample(frac=0.9, random_state=seed)


def shifted(d, name, back):
    earlier = d[["firm", "k", name]].assign(k=d.k + back)
    return d[["firm", "k"]].merge(earlier, how="left")[name].to_numpy()


def assert_same(fit, formula, data):
    expected = lm(formula, data)
    assert fit.n == expected.n
    assert_allclose(fit.coef.values, expected.coef.values, rtol=1e-10)


def test_lags_leads_and_differences_go_by_time_within_units():
    d = panel()
    fit = lm("diff(y) ~ lag(x, 1:3) + log(lead(x, 2)) + lag(diff(x^2))", d, **KEYS)
    d = d.assign(**{f"l{k}": shifted(d, "x", k) for k in (1, 2, 3)})
    d = d.assign(dy=d.y - shifted(d, "y", 1), f=shifted(d, "x", -2))
    assert_same(fit, "dy ~ l1 + l2 + l3 + log(f) + I(l1^2 - l2^2)", d)
    assert fit.names[1:4] == ["lag(x, 1)", "lag(x, 2)", "lag(x, 3)"]


@pytest.mark.parametrize("back", [0, 1, 2, 5, -1, -4])
def test_a_lag_reaches_across_a_gap(back):
    d = panel(seed=back + 9)
    fit = lm(f"y ~ lag(x, {back})", d, **KEYS)
    assert_same(fit, "y ~ l", d.assign(l=shifted(d, "x", back)))


def dates(frequency, start="2019-01-01", **options):
    return pd.date_range(start, periods=14, freq=frequency, **options)


@pytest.mark.parametrize(
    "times",
    [
        1950 + 5 * np.arange(14),
        10**15 * np.arange(14),
        np.round(1949 + np.arange(14) / 12, 3),
        *map(dates, ["D", "W", "28D", "45D", "MS", "ME", "BME", "QE", "YS", "15min"]),
        dates("D", "2021-03-20", tz="Europe/Paris"),
        dates("h", "2021-10-30 20:00", tz="Europe/Paris"),
        pd.period_range("2001Q3", periods=14, freq="Q"),
        pd.period_range("2001Q3", periods=14, freq="Q").astype(str),
        dates("MS").strftime("%Y-%m"),
        pd.Categorical(list("zyxwvutsrqponm"), list("zyxwvutsrqponm")),
    ],
    ids=lambda times: str(getattr(times, "freqstr", times[1])),
)
def test_a_period_is_found_from_the_times(times):
    d = panel()
    d["t"] = times[d.k.to_numpy()]
    fit = lm("y ~ lag(x, 2)", d, **KEYS)
    assert_same(fit, "y ~ l", d.assign(l=shifted(d, "x", 2)))
    assert_allclose(from_json(fit.to_json()).predict(d), fit.fitted)


def test_without_a_time_lags_go_by_row():
    d = panel()
    assert_same(lm("y ~ lag(x)", d), "y ~ l", d.assign(l=d.x.shift()))
    within = d.assign(l=d.groupby("firm").x.shift(-2))
    assert_same(lm("y ~ lead(x, 2)", pl.DataFrame(d.to_dict("list")), unit="firm"), "y ~ l", within)


def test_a_lag_reads_rows_that_are_not_fitted():
    d = panel().set_index(["firm", "t"], drop=False).drop(columns="t")
    d.iloc[::7, d.columns.get_loc("x")] = np.nan
    fit = lm("y ~ lag(x)", d, subset="k > 4", **KEYS)
    flat = d.reset_index(drop=True)
    assert_same(fit, "y ~ l", flat.assign(l=shifted(flat, "x", 1))[flat.k > 4])


def test_factors_and_conditions_are_lagged():
    d = panel()
    fit = lm("y ~ lag(g) + lag(x > 3)", d, **KEYS)
    assert_same(fit, "y ~ l + I(m > 3)", d.assign(l=shifted(d, "g", 1), m=shifted(d, "x", 1)))
    assert fit.names[1:] == ["lag(g)q", "lag(g)r", "lag(x > 3)TRUE"]


def test_a_prediction_says_what_rows_it_needs():
    d = panel().sort_values(["firm", "t"])
    fit = from_json(lm("y ~ lag(x)", d, **KEYS).to_json())
    new = {"firm": "z", "t": [2030, 2031], "x": [2.0, 9.0]}
    with pytest.warns(LinmodWarning, match="same firm whose t is 1 earlier, so 1 of the 2"):
        assert_allclose(fit.predict(new), [np.nan, fit.coef[0] + 2 * fit.coef[1]])
    with pytest.raises(DataError, match="hold no such row"):
        fit.predict(new | {"t": [2030, 2040]})
    with pytest.raises(DataError, match="lack 'firm', 't'"):
        fit.predict({"x": [1.0, 2.0]})
    with pytest.raises(DataError, match="other batches"):
        fit.predict([d, d])
    assert np.isfinite(lm("diff(y) ~ x", d, **KEYS).predict({"x": 1})).all()


@pytest.mark.parametrize(
    "fitter",
    [
        lambda d: from_json(lasso("y ~ lag(x)", d, penalty=0.01, **KEYS).to_json()),
        lambda d: lm_by("y ~ lag(x)", d, "firm", time="t"),
        lambda d: lm_each(["y", "k"], "~ lag(x)", d, **KEYS),
    ],
)
def test_so_does_that_of_every_other_fitter(fitter):
    fit, new = fitter(d := panel()), {"firm": "a", "t": [2030, 2031], "x": [2.0, 9.0]}
    with pytest.warns(LinmodWarning, match="so 1 of the 2 predictions are NaN"):
        fit.predict(new)
    with pytest.raises(DataError, match="hold no such row"):
        fit.predict(new | {"t": [2030, 2040]})
    assert len(fit.predict(d)) == len(d)  # with no warning


def test_bad_panels_are_refused():
    d = panel()
    with pytest.raises(DataError, match="same firm and t"):
        lm("y ~ x", pd.concat([d, d.tail(1)]), **KEYS)
    with pytest.raises(DataError, match="pass unit= too"):
        lm("y ~ lag(x)", d, time="t")
    with pytest.raises(DataError, match=r"For time=: .*'tt'"):
        lm("y ~ x", d, time="tt")
    with pytest.raises(DataError, match="has no order"):
        lm("y ~ x", d, unit="firm", time="g")
    with pytest.raises(FormulaError, match="not evenly spaced"):
        lm("y ~ lag(x)", d, unit="firm", time="x")
    with pytest.raises(DataError, match="other batches"):
        lm("y ~ lag(x)", [d.head(30), d.tail(30)], **KEYS)
    with pytest.raises(DataError, match="not finite"):
        lm("y ~ lag(log(x - 2))", d, **KEYS)
