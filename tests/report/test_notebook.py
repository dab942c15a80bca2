"""What a notebook shows of a fit."""

import pickle

import numpy as np

from linmod import datasets, lm

IRIS = datasets.iris()
FIT = lm("Sepal.Length ~ Sepal.Width", IRIS)


def test_a_bare_fit_is_html():
    assert "<td" in FIT._repr_html_()
    assert "-0.2234" in FIT._repr_html_()  # coef(lm(Sepal.Length ~ Sepal.Width, iris))


def test_an_equation_is_a_string_that_is_typeset():
    equation = pickle.loads(pickle.dumps(FIT.equation(3)))
    assert equation == "Sepal.Length = 6.53 - 0.223 * Sepal.Width"
    typeset = r"$$\widehat{\mathrm{Sepal.Length}} = 6.53 - 0.223\,\mathrm{Sepal.Width}$$"
    assert equation._repr_latex_() == typeset


def test_names_stay_text_in_an_equation():
    data = {"y": [1, 3, 2], "x": [0, 1, 2], "g": [r"$\input{a}_%", "!", "!"]}
    latex = lm("y ~ I(x^2) + g", data).equation().to_latex()
    assert r"\mathrm{g\${\backslash}input\{a\}\_\%}" in latex
    assert r"\mathrm{I(x{}^{2})}" in latex


def test_the_covariance_has_names():
    table = FIT.vcov()
    assert table.rows == table.columns == FIT.names
    # vcov(lm(Sepal.Length ~ Sepal.Width, iris))
    np.testing.assert_allclose(table["Sepal.Width", "Sepal.Width"], 0.1550809**2, rtol=1e-6)
    np.testing.assert_array_equal(table, FIT.cov)


def test_checks_print_what_they_found_worst_first():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    data = {"x": x, "z": x + 0.01 * z, "y": x + 0.2 * x**2 + noise}
    checks = lm("y ~ x + z", data).check()
    items = [line for line in str(checks).splitlines() if line.startswith("- ")]
    assert "collinear" in items[0]
    assert "curvature" in items[1]
    assert items[-1].startswith("- Nothing else found")
    assert "Nothing to do" not in str(checks)
    assert checks._repr_html_().count("<li>") == len(items)
    assert checks.rows[0] == "reset"
