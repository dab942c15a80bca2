"""Any sound formula fits as NumPy computes it, and any other gets a `LinmodError`."""

import random
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linmod import LinmodError, LinmodWarning, lm
from linmod.design.factors import FACTOR_FUNCTIONS
from linmod.design.functions import LIBRARY
from tests.design.test_transforms import DATA

FUNCTIONS = [*LIBRARY, *["poly", "bs", "ns", "seq", "c", "own", "offset", *FACTOR_FUNCTIONS] * 3]
COLUMNS = ["x", "x", "x", "z", "v", "m", "g", "b", "day"]
CONSTANTS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1e300",
    "Inf",
    "NA",
    "NULL",
    "TRUE",
    "F",
    "'a'",
    "''",
]
CONSTANTS += ["c()", "c(0, 5, 10)", "c('a', 'b', 'c')", "1:3", "sum", "'2024-01-09'"]
KEYWORDS = ["df", "knots", "degree", "raw", "labels", "levels", "ref", "base", "by", "center", "B"]
OPERATORS = ["+", "-", "*", "/", "^", "%%", "%/%", "%in%", "==", "!=", "<", ">=", "&", "|"]
COLUMNS_OF_EVERY_KIND = DATA | {"day": np.datetime64("2024-01-01") + np.arange(36)}


def expression(rng, depth):
    if depth == 0:
        return rng.choice(COLUMNS if rng.random() < 0.8 else CONSTANTS)
    first = expression(rng, rng.randrange(depth))
    others = [
        rng.choice(CONSTANTS) if rng.random() < 0.7 else expression(rng, depth - 1)
        for _ in range(rng.choice([0, 0, 1, 1, 2]))
    ]
    if others and rng.random() < 0.3:
        return f"({first} {rng.choice(OPERATORS)} {others[0]})"
    named = [f"{rng.choice(KEYWORDS)} = {x}" if rng.random() < 0.3 else x for x in others]
    return f"{rng.choice(FUNCTIONS)}({', '.join([first, *named])})"


def check(formula):
    try:
        with warnings.catch_warnings(action="ignore", category=LinmodWarning):
            fit = lm(formula, COLUMNS_OF_EVERY_KIND, functions={"own": lambda x, *_, **__: x})
            used = ~np.isnan(fit.fitted)
            predicted = fit.predict(COLUMNS_OF_EVERY_KIND, unseen="nan")
    except LinmodError:
        return
    assert_allclose(predicted[used], fit.fitted[used], err_msg=formula)
    assert len(fit.names) == len(fit.coef)


@pytest.mark.parametrize("seed", range(4))
def test_arbitrary_calls_fit_or_are_refused(seed):
    rng = random.Random(seed)
    for _ in range(1000):
        check(f"y ~ {expression(rng, 3)}")


def _scaled(v):
    return (v - v.mean()) / v.std(ddof=1)


# Each is defined for any numbers, and is smooth or acts on whole ones.
SOUND = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "({} / (1 + {}^2))": lambda a, b: a / (1 + b**2),
    "pmin({}, {})": np.minimum,
    "np.maximum({}, {})": np.maximum,
    "log(2 + abs({}))": lambda a: np.log(2 + abs(a)),
    "log1p(sqrt(abs({}) + 1))": lambda a: np.log1p(np.sqrt(abs(a) + 1)),
    "exp(tanh({}))": lambda a: np.exp(np.tanh(a)),
    "sin(tanh({}))": lambda a: np.sin(np.tanh(a)),
    "({0} - mean({0} + x))": lambda a: a - (a + SOUND_DATA["x"]).mean(),
    "scale({} / 100 + x)": lambda a: _scaled(a / 100 + SOUND_DATA["x"]),
    "({0} - median({0} + z))": lambda a: a - np.median(a + SOUND_DATA["z"]),
    "ifelse(g == 'a' | k %% 2 == 1, {}, {})": lambda a, b: np.where(
        (SOUND_DATA["g"] == "a") | (SOUND_DATA["k"] % 2 == 1), a, b
    ),
    "({} * (k %in% c(1, 4)))": lambda a: a * np.isin(SOUND_DATA["k"], (1, 4)),
    "own({}, by = 3)": lambda a: a / 3,
}
_x, _z, _y = np.random.default_rng(0).normal(size=(3, 40))
SOUND_DATA = {"x": _x, "z": _z, "y": _y, "k": np.arange(40) % 5, "g": np.resize(list("abc"), 40)}


def sound_expression(rng, depth):
    """Its text and its values."""
    if depth == 0:
        name = rng.choice("xzk")
        return name, SOUND_DATA[name] * 1.0
    template = rng.choice(list(SOUND))
    parts = [sound_expression(rng, rng.randrange(depth)) for _ in range(template.count("{}") or 1)]
    texts, values = zip(*parts, strict=True)
    return template.format(*texts), SOUND[template](*values)


@pytest.mark.parametrize("seed", range(2))
def test_every_sound_formula_fits_as_numpy_computes_it(seed):
    rng = random.Random(seed)
    for _ in range(250):
        text, values = sound_expression(rng, 4)
        values = values + SOUND_DATA["x"] / 7  # so that nothing is constant
        term, degree = rng.choice([("I({})", 1), ("poly({}, 2)", 2), ("bs({}, degree = 2)", 2)])
        formula = f"y ~ {term.format(f'{text} + x / 7')}"
        fit = lm(formula, SOUND_DATA, functions={"own": lambda x, by: x / by})
        expected = np.polynomial.Polynomial.fit(values, SOUND_DATA["y"], degree)(values)
        for actual in (fit.fitted, fit.predict(SOUND_DATA)):
            assert_allclose(actual, expected, atol=1e-9, err_msg=formula)
