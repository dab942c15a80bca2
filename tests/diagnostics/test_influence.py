"""Each row's influence."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linmod
from linmod import lm
from tests.r_cases import close, make_data, recorded, small


def first_rows(table, r):
    """R's rows count from 1, and leave out those that the fit does not use."""
    return np.asarray(table)[np.array(r["rows"], int) - 1].T


@recorded("influence")
def test_measures(fit, r):
    close(first_rows(fit.influence(), r), r["columns"], 1e-7)


@recorded("dfbetas")
def test_dfbetas(fit, r):
    close(first_rows(fit.dfbetas(), r), r["columns"], 1e-7, 1e-12)


def test_weighted_cooks_distance():
    # cooks.distance(lm(y ~ x, weights = z))[8]
    close(lm("y ~ x", small(), weights="z").influence()[7, "cooks_d"], 1.049429, 1e-6)


def test_leverage_one_gives_nan():
    fit = lm("y ~ x + lone", small(lone=[0] * 7 + [1]))
    close(np.asarray(fit.influence())[7], [1, *[np.nan] * 4])
    assert np.isfinite(np.asarray(fit.influence())[:7]).all()
    assert np.isnan(np.asarray(fit.dfbetas())[7]).all()


def test_a_dropped_row_keeps_its_place():
    data = make_data()
    fit = lm("y ~ x + gappy", data)
    for column in (fit.influence()["leverage"], fit.dfbetas()["x"]):
        assert (np.isnan(column) == np.isnan(data["gappy"])).all()


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_augment_returns_the_same_kind_of_frame(kind):
    data = kind(make_data())
    fit = lm("y ~ x + gappy + g", data, weights="w0")
    augmented = fit.augment(data)
    assert type(augmented) is kind
    close(augmented["cooks_d"], fit.influence()["cooks_d"])
    with pytest.raises(linmod.DataError, match="same order"):
        fit.augment(kind({name: values[::-1] for name, values in make_data().items()}))


def test_arrays_in_extreme_units_give_the_same():
    data = make_data()
    plain = lm("y ~ x + t", data)
    moved = linmod.ols(np.column_stack([data["x"] * 1e200, data["t"] + 2.0**31]), data["y"] / 1e200)
    close(moved.influence(), plain.influence())
    close(np.asarray(moved.dfbetas())[:, 1:], np.asarray(plain.dfbetas())[:, 1:])
