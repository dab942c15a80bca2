"""Rows in memory are borrowed, and may change."""

import numpy as np
import pytest

from linmod import DataError, lm, ols
from tests.routes import MANY, X, Y


@pytest.mark.parametrize("copies", [1, MANY])
@pytest.mark.parametrize("row", [0, -1])
@pytest.mark.parametrize("name", ["y", "x", "w"])
def test_changed_arrays_never_give_wrong_residuals(copies, row, name):
    data = {"y": np.repeat(Y, copies), "x": np.repeat(X, copies), "w": np.ones(8 * copies)}
    fits = [lm("y ~ x", data, weights="w"), *[ols(data["x"], data["y"])] * (name != "w")]
    data[name][row] += 1
    for fit in fits:
        with pytest.raises(DataError, match="changed"):
            _ = fit.residuals


def test_a_change_shows_in_a_column_whose_gaps_the_formula_fills():
    x = np.where(X == 3, np.nan, X)
    fit = lm("y ~ ifelse(is.na(x), 0, x)", {"y": Y, "x": x})
    x[0] += 1
    with pytest.raises(DataError, match="changed"):
        _ = fit.residuals
