"""Any call of any function gives a fit that predicts its own rows, or a `LinmodError`."""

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
def test_random_calls(seed):
    rng = random.Random(seed)
    for _ in range(1000):
        check(f"y ~ {expression(rng, 3)}")
