"""Each row equals `lm` on its window, whatever came before, and ignores whatever comes after."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linmod
from linmod import lm_rolling
from tests.rolling.cases import TROUBLES, assert_as_lm, series

MIXTURES = [(trouble,) for trouble in TROUBLES] + [("spikes", "offset", "trend", "gaps")]
WINDOWS = [
    {"window": 9},
    {"window": 40, "min_rows": 6},
    {"window": 700, "min_rows": 20},
    {"window": "30d", "time": "t"},
    {"window": "900d", "time": "t"},
    {},
    {"time": "t"},
    {"half_life": 4.5},
    {"half_life": "60d", "window": "800d", "time": "t"},
    {"half_life": 15, "window": 100, "min_rows": 10},
]


def window_of(data, row, window=None, half_life=None, time=None, min_rows=None):
    """The definition: the rows of a window, and their fading weights."""
    counts_rows = isinstance(window, int) or isinstance(half_life, int | float)
    age = (data.t[row] - data.t) / pd.Timedelta("1D")
    rows_back = row - np.arange(len(data))
    inside = rows_back >= 0 if counts_rows or not time else age >= 0
    if window is not None:
        inside &= rows_back < window if isinstance(window, int) else age < int(window[:-1])
    ages = (
        age / int(half_life[:-1])
        if isinstance(half_life, str)
        else rows_back / (half_life or np.inf)
    )
    return data[inside], 0.5 ** np.asarray(ages)[inside]


def check_windows(rng, data, formula, options, weights=None, tries=8):
    fit = lm_rolling(formula, data, weights=weights, **options)
    window = options.get("window")
    least = options.get("min_rows", window if isinstance(window, int) else len(fit.names) + 1)
    extreme = data[["x", "y"]].abs().idxmax().to_numpy()[:, None] + [0, 1, 9, 40]
    for row in {*rng.integers(0, len(data) - 1, tries), *extreme.ravel() % (len(data) - 1)}:
        rows, fading = window_of(data, row, **options)
        own_weights = rows.get(weights, rows.w * 0 + 1) * fading
        own = assert_as_lm(fit, row, formula, rows, own_weights, least)
        if own is None or not own.sigma > 0:
            continue
        if own_weights[row] > 0:
            residual = own.residuals[rows.index[own_weights > 0].get_loc(row)]
            assert_allclose(fit.residuals[row], residual, rtol=1e-10, atol=1e-10 * own.sigma)
        if (after := rows.index[-1] + 1) < len(data):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", linmod.LinmodWarning)
                forecast = own.predict(data.loc[[after]], unseen="nan")[0]
            assert_allclose(fit.forecasts[after], forecast, rtol=1e-9, atol=1e-9 * own.sigma)


@pytest.mark.parametrize("options", WINDOWS, ids=str)
@pytest.mark.parametrize("troubles", MIXTURES, ids="+".join)
def test_each_window_equals_lm(troubles, options):
    rng = np.random.default_rng([MIXTURES.index(troubles), WINDOWS.index(options)])
    data = series(rng, 1500, *troubles)
    check_windows(rng, data, "y ~ x + z", options, rng.choice([None, "w"]), tries=4)


FORMULAS = [
    "y ~ 1",
    "y ~ x",
    "y ~ 0 + x + z",
    "y ~ x * z + offset(z)",
    "y ~ x + I(x^2) + z",
    "y ~ x * g + z",
    "y ~ 0 + g + g:x",
    "y ~ C(g, sum) * z + log(abs(x))",
    "y ~ ordered(g) + poly(z, 2, raw = TRUE):g",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("options", [WINDOWS[1], WINDOWS[4], WINDOWS[-1]], ids=str)
def test_every_kind_of_term(formula, options):
    rng = np.random.default_rng(FORMULAS.index(formula))
    check_windows(rng, series(rng, 1400, "offset", "gaps"), formula, options, "w", tries=3)


def everything(fit):
    arrays = [fit.r2, fit.sigma, fit.n, fit.residuals, fit.forecasts]
    return np.column_stack([fit.coef, fit.se, *arrays])


@pytest.mark.parametrize("options", WINDOWS, ids=str)
def test_no_later_row_changes_a_bit_of_an_earlier_result(options):
    rng = np.random.default_rng(WINDOWS.index(options))
    data = series(rng, 5000, "trend", "gaps").assign(firm=rng.integers(0, 3, 5000))
    whole = everything(lm_rolling("y ~ x + z", data, by="firm", **options))
    for cut in rng.integers(100, 4900, 3):
        early = data[data.t < data.t[cut]]
        late = series(rng, 900, "spikes", "offset").assign(firm=rng.integers(-1, 3, 900))
        late["t"] += data.t[cut] - late.t[0]
        for changed in (early, pd.concat([early, late])):
            again = everything(lm_rolling("y ~ x + z", changed, by="firm", **options))
            assert_array_equal(again[: len(early)], whole[: len(early)])


@pytest.mark.parametrize("options", WINDOWS, ids=str)
def test_groups_in_any_order_equal_each_group_alone(options):
    rng = np.random.default_rng(WINDOWS.index(options))
    data = series(rng, 3000, "spikes", "gaps").drop_duplicates("t")
    data["firm"] = rng.choice(4, len(data), p=[0.7, 0.25, 0.048, 0.002])
    shuffled = data.sample(frac=1, random_state=1)
    together = lm_rolling("y ~ x", shuffled, by="firm", **options | {"time": "t"})
    together = pd.DataFrame(everything(together), shuffled.index)
    for _, rows in data.groupby("firm"):
        if rows.y.notna().any():
            alone = everything(lm_rolling("y ~ x", rows, **options))
            assert_array_equal(together.loc[rows.index], alone)


@pytest.mark.parametrize("options", [{"window": 50}, {"window": 3000}, {"half_life": 30}], ids=str)
def test_long_series_have_the_same_bits_on_any_threads(options):
    rng = np.random.default_rng(5)
    data = series(rng, 30_000, "spikes")
    try:
        linmod.set_threads(1)
        one = everything(lm_rolling("y ~ x + z", data, **options))
        linmod.set_threads(3)
        assert_array_equal(everything(lm_rolling("y ~ x + z", data, **options)), one)
    finally:
        linmod.set_threads(None)
    if "window" in options:
        check_windows(rng, data, "y ~ x + z", options, tries=3)
