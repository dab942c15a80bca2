"""Newey-West and Driscoll-Kraay errors, against a weight for every pair of rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, LinmodError, lm
from linmod.estimate import serial
from tests.panels import PANEL, Dense, in_batches, make_panel

SOURCES = pytest.mark.parametrize("source", [lambda d: d, in_batches], ids=["memory", "batches"])
# Shuffled and unbalanced, with a year that no firm has.
GAPPED = PANEL[PANEL.year != 2004].assign(y=lambda d: d.y.mask(d.index % 11 == 0))
COMPLETE = GAPPED.dropna()


def bartlett(times, lags, units):
    weights = np.maximum(1 - np.abs(np.subtract.outer(*[np.asarray(times)] * 2)) / (lags + 1), 0)
    return weights if units is None else weights * np.equal.outer(*[np.asarray(units)] * 2)


def by_pairs(formula, data, times, lags, units=None):
    pulls = Dense(formula, data).pulls
    return pulls.T @ bartlett(times, lags, units) @ pulls


@SOURCES
@pytest.mark.parametrize("lags", [0, 2, 7])
@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_panels_go_by_time_across_gaps(kind, lags, source):
    fit = lm("y ~ x + g", source(GAPPED), weights="w", unit="firm", time="year")
    fit = fit.with_vcov(kind, lags=lags)
    units = COMPLETE.firm if kind == "HAC" else None
    assert_allclose(fit.cov, by_pairs("y ~ x + g", COMPLETE, COMPLETE.year, lags, units), 1e-10)
    assert fit.test("x")[0, "df_resid"] == (fit.df_resid if kind == "HAC" else 7)
    assert "year" in fit.notes[-1] and f"{lags} lags" in fit.notes[-1]
    assert_allclose(linmod.from_json(fit.to_json()).p, fit.p)


@SOURCES
@pytest.mark.parametrize("kind", ["HAC", "DK"])
def test_dates_count_in_their_own_periods(kind, source):
    dated = GAPPED.assign(
        year=pd.to_datetime(GAPPED.year.astype(str)), firm=GAPPED.firm.astype(str)
    )
    by_date, by_year = (
        lm("y ~ x", source(data), unit="firm", time="year", vcov=kind) for data in (dated, GAPPED)
    )
    assert_allclose(by_date.se, by_year.se)


@SOURCES
def test_a_series_is_sorted_by_its_time(source):
    data = PANEL.assign(t=PANEL.firm * 9 + PANEL.year)
    fit = lm("y ~ x", source(data), weights="w", time="t").with_vcov("HAC", lags=3)
    assert_allclose(fit.cov, by_pairs("y ~ x", data, data.t, 3), 1e-10)


@SOURCES
@pytest.mark.parametrize("lags", [3, 40, 700])
def test_a_wide_factor_in_long_and_short_batches(lags, source, monkeypatch):
    monkeypatch.setattr(serial, "_HELD", 100)
    data = make_panel(firms=100).assign(g=lambda d: np.arange(len(d)) * 7 % 31)
    fit = lm("y ~ x + factor(g)", source(data), weights="w").with_vcov("HAC", lags=lags)
    assert_allclose(fit.cov, by_pairs("y ~ x + factor(g)", data, data.index, lags), atol=1e-13)


@SOURCES
def test_refusals(source):
    with pytest.raises(LinmodError, match="time="):
        lm("y ~ x", source(PANEL)).with_vcov("DK")
    with pytest.raises(LinmodError, match="time="):
        lm("y ~ x", source(PANEL), unit="firm").with_vcov("HAC")
    with pytest.raises(LinmodError, match="less than the 9 periods"):
        lm("y ~ x", source(PANEL), time="year").with_vcov("DK", lags=9)
    with pytest.raises(DataError, match="same year"):
        lm("y ~ x", source(PANEL), time="year").with_vcov("HAC")
    holed = PANEL.assign(year=PANEL.year.mask(PANEL.index == 0))
    for kind in ("HAC", "DK"):
        with pytest.raises(DataError, match=r"missing at row 0 .* Fill in year"):
            lm("y ~ x", source(holed), unit="firm", time="year", vcov=kind)


@SOURCES
@pytest.mark.parametrize("kind", ["HAC", "DK"])
@pytest.mark.parametrize("right", ["x | firm + k", "1 | firm + k | x ~ z"])
def test_absorbed_and_instrumented_fits(right, kind, source):
    dense, first = (
        Dense(f"y ~ factor(firm) + factor(k) + {x}", PANEL)
        for x in ("x", right[-1] if "~" in right else "x")
    )
    projected = first.x @ first.bread @ first.x.T @ dense.x
    slopes = np.linalg.pinv(projected)
    pulls = slopes[-1] * (dense.y - dense.x @ slopes @ dense.y)
    weights = bartlett(PANEL.year, 2, PANEL.firm if kind == "HAC" else None)
    fit = lm(f"y ~ {right}", source(PANEL), weights="w", unit="firm", time="year")
    assert_allclose(fit.with_vcov(kind, lags=2).cov, pulls @ weights @ pulls, 1e-10)
