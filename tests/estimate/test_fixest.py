"""Each departure from fixest's numbers, by the step that leads from ours to its own.

The expected values are from R: fixest 0.14.2, ivreg and sandwich.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from linmod import datasets, lm

PANEL = pd.DataFrame(datasets.insurance())


def test_its_newey_west_has_small_sample_factors_and_fewer_degrees_of_freedom():
    fit = lm("uninsured ~ medicaid | state", PANEL, unit="state", time="year")
    periods = PANEL["year"].nunique()
    factor = (fit.n - 1) / fit.df_resid * periods / (periods - 1)
    se = fit.with_vcov("HAC", lags=2).se["medicaid"] * factor**0.5
    assert se == pytest.approx(0.03709113031033, rel=1e-10)
    p = 2 * stats.t.sf(abs(fit.coef["medicaid"]) / se, periods - 1)
    assert p == pytest.approx(6.978162501159e-11, rel=1e-9, abs=0)


def test_it_counts_unconnected_effects_as_if_they_were_connected():
    data = PANEL.assign(treated=PANEL["expansion"] == 2014)
    fit = lm("uninsured ~ medicaid | state + treated^year", data)
    assert fit.se["medicaid"] == pytest.approx(0.02755625916545, rel=1e-10)  # with K.exact = TRUE
    as_connected = fit.se["medicaid"] * (fit.df_resid / (fit.df_resid - 1)) ** 0.5
    assert as_connected == pytest.approx(0.02758453650400, rel=1e-10)


def test_its_tests_of_the_instruments_ignore_the_covariance():
    fit = lm("uninsured ~ year | medicaid ~ expanded + expansion", PANEL)
    classical = np.asarray(fit.iv_tests()["statistic"])
    assert classical[1:] == pytest.approx([112.8561013108, 0.0342959851267], rel=1e-9)
    clustered = np.asarray(fit.with_vcov(cluster="state").iv_tests()["statistic"])
    assert clustered[:2] == pytest.approx([20.2718964718058, 21.6172529870042], rel=1e-8)  # ivreg's
