"""Effect sizes, refitted standardisation, Box-Cox and the model matrix, against R."""

import numpy as np
import pytest

from linmod import DataError, lm
from tests.meaning_cases import D, R
from tests.r_cases import close


def test_effect_sizes():
    table = lm("y ~ g * h + x", D).with_vcov("HC3").effect_sizes()
    sums, left, total = np.array(R["sum_sq"][:-1]), R["sum_sq"][-1], 71 * D.y.var()
    close(table["eta2"], sums / total)
    close(table["partial_eta2"], sums / (sums + left))
    close(table["omega2"], (sums - np.array([2, 1, 1, 2]) * left / 65) / (total + left / 65))
    close(table["cohens_f"], np.sqrt(sums / left))


def test_variables_are_scaled_before_their_products():
    for data in (D, [D.head(9), D.tail(-9)]):
        fit = lm("y ~ x * z + I(x^2) + log(m) + h + z:h", data)
        table = fit.standardized(method="refit")
        close([*table["estimate"], *table["se"]], R["refit"])
    assert table.rows == fit.names[1:] and 'method="refit"' in fit.standardized().notes[0]
    plain = lm("y ~ x + log(m) + I(2 * z)", D, weights="w").with_vcov(cluster="class")
    assert len(plain.standardized().notes) == 1  # that on the covariance
    close(np.asarray(plain.standardized(method="refit")), np.asarray(plain.standardized()))


def test_box_cox():
    fit = lm("y ~ g * h + x", D)
    found = fit.boxcox()
    close([found.power, found.lower, found.upper], R["boxcox"], 0, 1e-4)
    close(found.profile["loglik"][found.profile["power"] == 1], fit.loglik)
    close(lm("y ~ x | g^h", D).boxcox().power, found.power, 0, 1e-6)
    assert found.plot().axes[0].get_xlabel() == "Power of y"
    with pytest.raises(DataError, match="positive response, but z is"):
        lm("z ~ x", D).boxcox()


def test_the_model_matrix():
    d = D.set_index(D.index + 100)
    fit = lm("y ~ ordered(g) * poly(x, 2) + h:z", d.assign(y=d.y.mask(d.index == 110)))
    matrix = fit.model_matrix()
    assert matrix.columns == fit.names and matrix.index.equals(d.index)
    close(np.asarray(matrix)[:4].T.ravel(), R["matrix"], 1e-9, 1e-14)
    assert np.isnan(np.asarray(matrix)[10]).all()
    close(np.asarray(fit.model_matrix(d)) @ fit.coef.values, fit.predict(d))
    close(lm("y ~ x | g", D).model_matrix()["x"], D.x)
