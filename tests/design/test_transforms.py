"""Every transform and option of a formula, against R. `recorded/transforms.R` records R's side."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, FormulaError, LinmodError, LinmodWarning, lm

RECORDED = json.loads((Path(__file__).parents[1] / "recorded" / "transforms.json").read_text())
DATA = RECORDED["data"]
X, Y = np.array(DATA["x"]), np.array(DATA["y"])
each_case = pytest.mark.parametrize("case", RECORDED["cases"], ids=lambda case: case["formula"])


def assert_close(ours, recorded):
    assert_allclose(np.asarray(ours), np.array(recorded, dtype=float), rtol=1e-9, atol=1e-11)


@each_case
def test_fit_and_prediction_match_r(case):
    fit = lm(case["formula"], DATA, **case["options"])
    assert fit.names == case["names"]
    assert_close(fit.coef, case["coef"])
    assert_close(fit.se, case["se"])
    new = RECORDED[case["rows"]]
    predicted = fit.predict(new, "confidence")
    assert_close(predicted["fit"], case["fit"])
    assert_close(predicted["se"], case["se_fit"])
    assert_close(fit.predict({name: values[2] for name, values in new.items()}), case["fit"][2:])


@pytest.fixture(scope="module")
def repeated():
    return pl.concat([pl.DataFrame(DATA, strict=False)] * 2500).sort("x").rechunk()


@each_case
def test_repeating_the_rows_keeps_the_predictions(case, repeated):
    formula = case["formula"]
    fit = lm(formula, repeated, **case["options"])
    assert_close(fit.predict(repeated[::997]), fit.predict(repeated)[::997])
    # Quantiles and standard deviations change a little with the number of rows.
    if not re.search(r"[bn]s\((?!x, knots = [c4]|x\))|quantile|scale\(y", formula):
        assert_close(fit.predict(RECORDED[case["rows"]]), case["fit"])


@pytest.mark.parametrize(
    ("numpy", "r"),
    [
        ("np.log(x) + np.sqrt(w) + np.abs(z)", "log(x) + sqrt(w) + abs(z)"),
        ("np.minimum(x, 4) + numpy.maximum(z, 0)", "pmin(x, 4) + pmax(z, 0)"),
        ("np.where(x > 4, z, 0) + np.sin(np.pi * x)", "ifelse(x > 4, z, 0) + sin(pi * x)"),
        ("np.power(x, 2) + np.square(z) + I(w**3)", "I(x^2) + I(z^2) + I(w^3)"),
        ("I((x - np.mean(x)) / np.std(x))", "I(scale(x) * sqrt(36 / 35))"),
        ("C(m) + C(g, Sum)", "factor(m) + C(factor(g), contr.sum)"),
        ("C(g, Treatment(reference='b'))", "relevel(g, 'b')"),
    ],
)
def test_python_spellings(numpy, r):
    assert_close(lm(f"y ~ {numpy}", DATA).coef, lm(f"y ~ {r}", DATA).coef)


def test_a_quantile_knot_moves_off_the_boundary():
    # The tertiles are 0 and 4.33..., and R 4.3 and later move the first an eighth of the way on.
    data = {"y": Y, "x": np.maximum(X - 4, 0)}
    second = np.quantile(data["x"], 2 / 3)
    by_hand = lm(f"y ~ ns(x, knots = c({second / 8}, {second}))", data)
    assert_close(lm("y ~ ns(x, df = 3)", data).coef, by_hand.coef)


@pytest.mark.parametrize("basis", ["poly(x, 5)", "bs(x, 6)", "ns(x, 2)", "scale(x)"])
@pytest.mark.parametrize("x", [1.7e9 + X, 1e200 * X, 1e-200 * X], ids=["far", "huge", "tiny"])
def test_bases_do_not_depend_on_origin_or_units(basis, x):
    assert_close(lm(f"y ~ {basis}", {"y": Y, "x": x}).coef, lm(f"y ~ {basis}", DATA).coef)


def test_a_spline_that_is_zero_in_every_row_is_aliased():
    with pytest.warns(LinmodWarning, match="aliased"):
        fit = lm("y ~ bs(x, knots = c(0.3, 0.6))", {"y": [1, 2, 4, 6], "x": [0, 0, 1, 1]})
    assert_close(fit.coef, [1.5, *[np.nan] * 4, 3.5])


def test_poly_of_a_high_degree_is_orthonormal():
    x = np.linspace(0, 1, 300)
    fit = lm("y ~ poly(x, 22)", {"x": x, "y": np.cos(np.arange(300.0) ** 2)})
    assert_allclose(fit.cov[1:, 1:] / fit.sigma**2, np.eye(22), atol=1e-9)


def test_labels_and_positions_skip_unused_categories():
    data = {"y": Y, "h": pl.Series(DATA["h"], dtype=pl.Enum(["unused", "v", "u"]))}
    assert lm("y ~ factor(h, labels = c('V', 'U'))", data).names[1].endswith(")U")
    assert lm("y ~ relevel(factor(h), 2)", data).names[1].endswith(")v")


def test_own_functions():
    functions = {
        "hinge": lambda x, at=0: np.maximum(x - at, 0),
        "wave": lambda x: np.column_stack([np.sin(x), np.cos(x)]),
        "upper": lambda g: np.array([level.upper() for level in g]),
        "big": lambda x: x > 4,
    }
    ours = lm("y ~ hinge(x, at = 4) + wave(z) + upper(g) + big(z)", DATA, functions=functions)
    built_in = lm("y ~ pmax(x - 4, 0) + sin(z) + cos(z) + g + I(z > 4)", DATA)
    assert ours.names[2:] == ["wave(z)1", "wave(z)2", "upper(g)B", "upper(g)C", "big(z)TRUE"]
    assert_close(ours.coef, built_in.coef)
    assert_close(ours.predict(RECORDED["new"]), built_in.predict(RECORDED["new"]))


def test_own_functions_keep_missing_values_and_make_none():
    assert lm("y ~ f(v)", DATA, functions={"f": np.cbrt}).n == 34
    with pytest.raises(DataError, match=r"f\(z\) is not finite at row 0"):
        lm("y ~ f(z)", DATA, functions={"f": np.log})
    with pytest.raises(DataError, match="a value for each"):
        lm("y ~ f(z)", DATA, functions={"f": np.mean})


def test_a_subset_shields_a_transform():
    positive = np.array(DATA["z"]) > 0
    kept = {"y": Y[positive], "z": np.array(DATA["z"])[positive]}
    for formula in ("y ~ log(z)", "y ~ poly(log(z), 2)", "y ~ ns(log(z), 2)", "y ~ f(z)"):
        fit = lm(formula, DATA, subset=positive, functions={"f": np.log})
        assert_close(fit.coef, lm(formula, kept, functions={"f": np.log}).coef)
        assert np.isnan(fit.residuals[~positive]).all()


def test_missing_raise():
    assert lm("y ~ x", DATA, missing="raise").n == 36
    with pytest.raises(DataError, match=r"2 rows have missing values \(v: 2\)"):
        lm("y ~ log(v + 9)", DATA, missing="raise")
    with pytest.raises(LinmodError, match="missing must be one of"):
        lm("y ~ x", DATA, missing="omit")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ('__import__("os")', None),
        ('eval("1")', "no function 'eval'"),
        ("os.system(x)", "no function"),
        ("np.load(x)", "no function"),
        ("x.__class__", "no column"),
        ("log(x).real", None),
        ("x[0]", None),
        ("(lambda: 1)()", None),
        ("lgo(x)", "Did you mean 'log'"),
        ("log()", "needs its argument"),
        ("log(x, 2, 3)", "too many"),
        ("log(x, bogus = 2)", "no argument 'bogus'"),
        ("log(g)", "holds text"),
        ("log(poly(x, 2))", "whole variable"),
        ("poly(m, 4)", "highest degree is 3"),
        ("poly(x, 2.5)", "whole number"),
        ("poly(x, 1e9)", "whole number"),
        ("poly(x, z, w, m, v, degree = 50)", "10,000"),
        ("bs(x, df = 1e9)", "whole number"),
        ("bs(x, knots = 20)", "inside the range"),
        ("bs(x, knots = z)", "constant"),
        ("ns(0 * x, 3)", "constant"),
        ("scale(0 * x)", "constant"),
        ("cut(x, c(1, 1))", "distinct"),
        ("cut(x, 1e9)", "whole number"),
        ("cut(x, seq(0, 1, by = 1e-12))", "10,000"),
        ("cut(x, 2, labels = 'a')", "2 labels"),
        ("factor(g, labels = c('A', 'B'))", "its 3 levels"),
        ("C(g, bogus)", "contrasts are"),
        ("poly(2)", "A column is needed"),
        ("max(x, z)", "pmax"),
        ("c(1, 2)", None),
        ("I(x:z)", "multiply with"),
    ],
)
def test_formulas_that_are_refused(right, message):
    with pytest.raises(LinmodError, match=message):
        lm(f"y ~ {right}", DATA)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ cut(x, c(1, 5, 9))", "within its breaks"),
        ("y ~ factor(g, levels = c('a', 'b'))", "does not list the level 'c'"),
        ("y ~ relevel(g, 'd')", "no level 'd'"),
        ("y ~ sqrt(z)", r"sqrt\(z\) is not a number at row 0"),
        ("y ~ factor(sqrt(z))", r"sqrt\(z\) is not a number at row 0"),
        ("y ~ I(sqrt(z) > 1)", "not a number at row 0"),
        ("y ~ ns(log(z), 3)", r"log\(z\) is not a number at row 0"),
        ("y ~ ifelse(z > 0, z, NA)", "not a number at row 0.*subset="),
        ("y ~ I(1/m)", r"infinite.* row 3"),
    ],
)
def test_rows_are_never_dropped_unseen(formula, message):
    with pytest.raises(DataError, match=message):
        lm(formula, DATA)


def test_a_guarded_transform_is_fine():
    z = np.array(DATA["z"])
    by_hand = lm("y ~ u", {"y": Y, "u": np.log(np.where(z > 0, z, 1))})
    assert_close(lm("y ~ ifelse(z > 0, log(z), 0)", DATA).coef, by_hand.coef)


@pytest.mark.parametrize(
    "nest", ["abs({})", "({})", "I(0 + {})", "pmax({}, 0)", "ifelse(b, {}, x)", "scale({}, 0, 1)"]
)
def test_nesting(nest):
    def formula(depth):
        text = "x"
        for _ in range(depth):
            text = nest.format(text)
        return f"y ~ {text}"

    assert_close(lm(formula(99 if "+" in nest else 198), DATA).coef, lm("y ~ x", DATA).coef)
    with pytest.raises(FormulaError, match="200"):
        lm(formula(201), DATA)


def test_nested_transforms_that_learn():
    fit = lm(f"y ~ {'scale(' * 150}x{')' * 150}", DATA)
    assert_close(fit.coef, lm("y ~ scale(x)", DATA).coef)


def test_five_thousand_terms():
    values = np.random.default_rng(0).normal(size=(5001, 12))
    data = {f"x{j}": column for j, column in enumerate(values)}
    with pytest.warns(LinmodWarning):
        fit = lm("x0 ~ " + " + ".join(list(data)[1:]), data)
    assert (len(fit.terms), fit.rank) == (5000, 12)
    square = np.column_stack([np.ones(12), values[1:12].T])
    assert_close(fit.coef.values[:12], np.linalg.solve(square, values[0]))


@pytest.mark.parametrize(
    "right",
    [
        "factor(i)",
        "factor(i %% 150) * factor(i %/% 150)",
        ":".join(f"factor(i %% {k})" for k in range(100, 120)),
        "(" + " + ".join(f"I(i + {k})" for k in range(40)) + ")^20",
        "bs(i, df = 200):ns(i, df = 200)",
    ],
    ids=range(5),
)
def test_too_many_coefficients_are_refused(right):
    with pytest.raises(LinmodError, match=r"10,?000"):
        lm(f"y ~ {right}", {"y": np.sin(np.arange(20_000)), "i": np.arange(20_000)})
