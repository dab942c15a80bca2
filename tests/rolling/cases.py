"""Awkward series, and the comparison of their windows with `lm`."""

import warnings

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import linmod

TROUBLES = ("plain", "spikes", "offset", "trend", "gaps", "flat", "collinear", "units")


def series(rng, n, *troubles):
    x, z, noise = rng.normal(size=(3, n))
    if "trend" in troubles:
        x += np.arange(n) * 10.0
    if "flat" in troubles:
        z = np.where(np.arange(n) // 45 % 2, z, 0.1)
    if "collinear" in troubles:
        z = x + 1e-5 * z
    y = 1 + 2 * x - z + noise
    data = pd.DataFrame({"y": y, "x": x, "z": z})
    if "offset" in troubles:
        data += [1e9, 1e6, -1e8]
    if "spikes" in troubles:
        for name in "xy":
            data.loc[rng.choice(n, 1 + n // 400), name] = rng.choice([1e9, -1e12, 1e15])
    if "units" in troubles:
        data *= [1e150, 1e-100, 1e200]
    if "gaps" in troubles:
        data = data.mask(rng.random(data.shape) < 0.05)
        data.loc[n // 2 : n // 2 + n // 8, "y"] = np.nan
    weights = rng.exponential(size=n) * (rng.random(n) > 0.05)
    steps = rng.choice([0, 1, 1, 1, 2, 30], n, p=[0.2, 0.25, 0.25, 0.2, 0.095, 0.005])
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.cumsum(steps), "D")
    return data.assign(w=weights, g=rng.choice(list("abc"), n), t=times)


def assert_as_lm(fit, row, formula, window, weights, least):
    """Compares a row's results with `lm` on the rows of its window, to ten digits."""
    used = [name for name in "xyzg" if name in formula]
    complete = window[used].notna().all(axis=1).to_numpy()
    coef, se = (np.array([table[name][row] for name in table]) for table in (fit.coef, fit.se))
    if complete.sum() < least:
        assert np.isnan([*coef, *se, fit.r2[row], fit.sigma[row], fit.residuals[row]]).all()
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", linmod.LinmodWarning)
        own = linmod.lm(formula, window[weights > 0], weights=weights[weights > 0])
    assert fit.n[row] == own.n
    assert_allclose([fit.sigma[row], fit.r2[row]], [own.sigma, own.r2], rtol=1e-10, atol=1e-14)
    if own.names == fit.names:
        assert_allclose(se, own.se, rtol=1e-10)
        scale = np.nan_to_num(np.fmax(np.abs(own.coef.values), own.se.values))
        assert np.isclose(coef, own.coef.values, 0, 1e-10 * scale, equal_nan=True).all()
    return own
