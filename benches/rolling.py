"""Workloads of rolling and grouped fits, which `compare.py` runs.

The peers subtract each row as it leaves the window, so their answers are compared loosely.
"""

import numpy as np
import polars as pl
import polars_ds
import polars_ols
from harness import as_columns, regression
from workloads import Race, workload

import linmod

ROWS, WINDOW = 10**6, 250


def series(width, **keys):
    data = as_columns(*regression(ROWS, width))
    names = list(data)[:-1]
    return pl.DataFrame(data | keys), names, "y ~ " + " + ".join(names)


def slope(window):
    return pl.rolling_cov("x1", "y", window_size=window) / pl.col("x1").rolling_var(window)


def race(frame, formula, peers, rows=slice(WINDOW, None), **options):
    """Each peer gives a column whose first field, if it has any, is the first slope."""

    def first_slope(result):
        column = result.to_series()
        column = column.struct[0] if column.dtype == pl.Struct else column
        return (column.list.first() if column.dtype == pl.List else column).to_numpy()[rows]

    return Race(
        lambda: linmod.lm_rolling(formula, frame, **{"window": WINDOW} | options).coef,
        {name: lambda peer=peer: frame.select(peer) for name, peer in peers.items()},
        rtol=1e-4,
        read_ours=lambda coef: coef["x1"][rows],
        read_peer=first_slope,
    )


@workload("Rolling, 1e6 × 1", 1.5)
def one_regressor():
    frame, _, formula = series(1)
    return race(frame, formula, {"polars": slope(WINDOW)})


@workload("Rolling, 1e6 × 1, window 100,000", 1)
def long_window():
    frame, _, formula = series(1)
    return race(frame, formula, {"polars": slope(10**5)}, slice(10**5, None), window=10**5)


@workload("Rolling, 1e6 × 1, 5,000 groups, window 60", 1.5)
def short_groups():
    frame, _, formula = series(1, g=np.arange(ROWS) // 200)
    whole = np.arange(ROWS) % 200 >= 60
    return race(frame, formula, {"polars": slope(60).over("g")}, whole, window=60, by="g")


@workload("Rolling, 1e6 × 10", 8, 10)
@workload("Rolling, 1e6 × 3", 15, 3)
def several_regressors(width):
    frame, names, formula = series(width)
    peers = {
        "polars-ds": polars_ds.rolling_lin_reg(
            *names, target="y", window_size=WINDOW, add_bias=True
        ),
        "polars-ols": polars_ols.compute_rolling_least_squares(
            "y",
            *names,
            add_intercept=True,
            mode="coefficients",
            rolling_kwargs=polars_ols.RollingKwargs(window_size=WINDOW),
        ),
    }
    return race(frame, formula, peers)


@workload("Residuals of 10,000 groups, 1e6 × 5", 1.5)
def residuals():
    frame, names, formula = series(5, g=np.random.default_rng(2).permutation(ROWS) // 100)
    peer = polars_ols.compute_least_squares("y", *names, add_intercept=True, mode="residuals")
    return Race(
        lambda: linmod.lm_by(formula, frame, "g").residuals,
        {"polars-ols": lambda: frame.select(peer.over("g")).to_series()},
    )
