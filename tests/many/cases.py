"""Awkward groups, and the comparison of many fits with separate ones."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from linmod import LinmodError, LinmodWarning

SMALL = {
    "y": [3, 5, 4, 8, 7, 11, 10, 15],
    "x": [1, 2, 3, 4, 5, 6, 7, 8],
    "z": [2, 1, 4, 3, 7, 5, 9, 6],
    "g": list("aabaabbb"),
    "h": list("uvuvvuvu"),
}
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "mapping": lambda frame: {name: frame[name].to_numpy() for name in frame},
}


def awkward_groups():
    """Shuffled groups, most of them awkward in some way."""
    rng = np.random.default_rng(7)
    sizes = dict.fromkeys(["plain", "no a", "no b", "only c", "flat", "flat x", "empty", "inf"], 30)
    site = rng.permutation(np.repeat([*sizes, "one", "two"], [*sizes.values(), 1, 2]))
    n = len(site)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["y", "x", "z"])
    frame = frame.assign(site=site, w=rng.integers(0, 9, n) / 4, f=rng.choice(list("abcd"), n))
    frame["flag"] = (rng.random(n) < 0.5) & (site != "no b")
    frame.loc[(site == "no a") & (frame["f"] == "a"), "f"] = "c"
    frame.loc[(site == "no b") & (frame["f"] == "b"), "f"] = "d"
    frame.loc[site == "only c", "f"] = "c"
    frame.loc[site == "flat", "y"] = 2.0
    frame.loc[site == "flat x", "x"] = 1.0
    frame.loc[site == "empty", "y"] = np.nan
    frame.loc[np.argmax(site == "inf"), "x"] = np.inf
    frame.loc[::17, "z"] = np.nan
    return frame


def assert_as_separate(fits, column, separate):
    """Every figure is that of a separate `lm`, and is NaN only if the status says why."""
    tidy, glance = fits.tidy(0.9).to_pandas(), fits.glance().to_pandas().set_index(column)
    assert list(glance.index) == list(fits)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinmodWarning)
        for key in fits:
            rows, row = tidy[tidy[column] == key], glance.loc[key]
            lacks_levels = row["status"] in ("no baseline", "missing level", "one level")
            assert set(rows["status"]) == {row["status"]}
            try:
                fit = separate(key)
            except LinmodError:
                assert key in fits.errors
                with pytest.raises(LinmodError, match="There is no fit for"):
                    fits[key]
                if row["status"].startswith("failed: "):
                    assert rows["estimate"].isna().all()
                    assert row.drop("status").isna().all()
                else:  # test_coding.py checks what such a group keeps
                    assert lacks_levels or len(rows) < len(fits.coef.columns)
                continue
            assert key not in fits.errors
            assert fits[key].names == fit.names
            assert_allclose(fits[key].residuals, fit.residuals, rtol=1e-9, atol=1e-12)
            own, statistics = fit.tidy(0.9).to_pandas(), fit.glance()
            assert_allclose(row[statistics.columns].astype(float), np.ravel(statistics), 1e-9)
            rows = rows.set_index("term")[own.columns]
            if lacks_levels or list(rows.index) != fit.names:
                rows = rows.filter(["x", "z"], axis=0).dropna(subset="estimate")
            assert_allclose(rows, own.loc[rows.index], rtol=1e-9, atol=1e-12)
