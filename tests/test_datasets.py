"""Fisher's iris data, as the textbooks analyse them. Expected values are R's."""

import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

from linmod import datasets, lm


def test_the_data_are_those_of_r():
    iris = datasets.iris()
    species = iris.pop("Species").tolist()
    assert species == ["setosa"] * 50 + ["versicolor"] * 50 + ["virginica"] * 50
    # colSums(iris[1:4])
    assert_allclose([column.sum() for column in iris.values()], [876.5, 458.6, 563.7, 179.9])


def test_one_predictor():
    fit = lm("Sepal.Length ~ Sepal.Width", datasets.iris())
    assert (round(fit.f, 4), round(fit.f_p, 4)) == (2.0744, 0.1519)
    assert fit.anova("overall")["Regression", "f"] == pytest.approx(fit.f)


def test_every_measurement():
    fit = lm("Sepal.Length ~ . - Species", datasets.iris())
    assert_allclose(fit.coef.values, [1.85600, 0.65084, 0.70913, -0.55648], atol=5e-6)
    assert round(fit.adj_r2, 4) == 0.8557
    assert fit.vif()["vif"].round(2).tolist() == [1.27, 15.10, 14.23]  # car::vif
    assert fit.equation(3) == (
        "Sepal.Length = 1.86 + 0.651 * Sepal.Width + 0.709 * Petal.Length - 0.556 * Petal.Width"
    )


def test_leaving_out_a_collinear_predictor_turns_a_sign():
    fit = lm("Sepal.Length ~ . - Species - Petal.Length", datasets.iris())
    assert round(fit.coef["Petal.Width"], 5) == 0.97213


def test_species_from_another_baseline():
    fit = lm("Sepal.Length ~ Species", datasets.iris(), baseline={"Species": "virginica"})
    assert fit.names == ["(Intercept)", "Speciessetosa", "Speciesversicolor"]
    assert_allclose(fit.coef.values, [6.588, -1.582, -0.652])
    assert round(fit.f, 2) == 119.26
    assert fit.notes == ["Baseline: Species = virginica."]


def test_no_frame_library_is_needed():
    program = """
import sys
sys.modules.update(pandas=None, polars=None, pyarrow=None)
import linmod
print(linmod.lm("Sepal.Length ~ .", linmod.datasets.iris()).summary())
"""
    assert b"Speciesvirginica" in subprocess.check_output([sys.executable, "-c", program])
