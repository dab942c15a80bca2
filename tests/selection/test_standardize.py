"""Standardised coefficients from a refit, against R's."""

import numpy as np
import pytest

from linmod import lm
from tests.meaning_cases import D, R
from tests.r_cases import close


def test_variables_are_scaled_before_their_products():
    for data in (D, [D.head(9), D.tail(-9)]):
        fit = lm("y ~ x * z + I(x^2) + log(m) + h + z:h", data)
        table = fit.standardized(method="refit")
        close([*table["estimate"], *table["se"]], R["refit"])
    assert table.rows == fit.names[1:] and 'method="refit"' in fit.standardized().notes[0]
    plain = lm("y ~ x + log(m) + I(2 * z)", D, weights="w").with_vcov(cluster="class")
    assert len(plain.standardized().notes) == 1  # that on the covariance
    close(np.asarray(plain.standardized(method="refit")), np.asarray(plain.standardized()))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("name", ["y", "z"])
def test_units_do_not_matter(name, unit):
    random = np.random.default_rng(0)
    data = dict(zip("xyz", random.normal(size=(3, 40)), strict=True))
    expected = lm("y ~ x * z", data).standardized(method="refit")
    data[name] = data[name] * unit
    for given in (data, [{key: x[part::2] for key, x in data.items()} for part in (0, 1)]):
        close(np.asarray(lm("y ~ x * z", given).standardized(method="refit")), np.asarray(expected))
