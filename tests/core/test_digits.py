"""`fit.digits` against exact arithmetic: it must not claim digits that are not there.

Repeating every row gives a large problem whose exact answer is that of the small one.
"""

import math
import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from linmod import LinmodWarning, _core, lm


def exact_fit(columns, y, weights):
    """The coefficients, the diagonal of (X'WX)⁻¹ and the residual sum of squares."""
    everything, w = [*columns, y], list(map(Fraction, weights))
    weighted = [[a * b for a, b in zip(w, column, strict=True)] for column in everything]
    gram = [[sum(map(Fraction.__mul__, u, v)) for v in everything] for u in weighted]
    for k in range(len(columns)):  # the sweep operator
        pivot, row = gram[k][k], gram[k]
        for i, other in enumerate(gram):
            if i != k:
                multiple = other[k] / pivot
                gram[i] = [a - multiple * b for a, b in zip(other, row, strict=True)]
                gram[i][k] = -multiple
        gram[k] = [a / pivot for a in row]
        gram[k][k] = 1 / pivot
    return [row[-1] for row in gram[:-1]], [gram[k][k] for k in range(len(columns))], gram[-1][-1]


def correct_digits(core, exact, rows, copies):
    coefficients, variances, rss = exact
    df = rows * copies - len(coefficients)
    errors = [abs(Fraction(core.statistics().ss_resid) / (rss * copies) - 1)]
    for ours, our_se, b, variance in zip(
        core.coefficients(), core.standard_errors(), coefficients, variances, strict=True
    ):
        squared_se = variance * rss / df
        errors.append(abs(Fraction(our_se) ** 2 / squared_se - 1) / 2)
        errors.append(abs(Fraction(ours) - b) / max(abs(b), math.sqrt(squared_se)))
    return -math.log10(max(*errors, 1e-17))


def generate(kind, rng, rows=40):
    """A formula, its data, and its columns in exact numbers."""
    x, z, noise = rng.normal(size=(3, rows))
    g, size = np.arange(rows) % 3, 10.0 ** rng.integers(1, 8)
    right = "x + z"
    if kind == "large means":
        x, z = x + size, z - size / 3
    elif kind == "collinear":
        z = x + z / size
    elif kind == "nearly perfect":
        noise /= size * 100
    elif kind == "discrete":
        x, z, noise = (x > 0) * 0.1 + size, np.round(z) / 3, np.round(noise) / 10
    elif kind == "outlier":
        x[0] = size
    elif kind == "powers":
        x, right = x + size**0.3, "x + I(x^2) + I(x^3)"
    elif kind == "distant groups":
        x, right = x + size * g, "factor(g) + x + z"
    elif kind == "interaction":
        x, right = x + size / 10, "factor(g) * x"
    elif kind == "no intercept":
        x, z, right = x + size, z + size, "0 + x + z"
    data = {"x": x, "z": z, "g": g, "y": 0.3 + 0.7 * x + noise + (0 if kind == "powers" else z)}
    x, z, one, g1, g2 = (
        np.array([Fraction(float(value)) for value in column])
        for column in (x, z, np.ones(rows), g == 1, g == 2)
    )
    columns = {
        "powers": [one, x, x**2, x**3],
        "distant groups": [one, g1, g2, x, z],
        "interaction": [one, g1, g2, x, g1 * x, g2 * x],
        "no intercept": [x, z],
    }
    return f"y ~ {right}", data, columns.get(kind, [one, x, z])


KINDS = ["plain", "large means", "collinear", "nearly perfect", "discrete", "outlier", "powers"]
KINDS += ["distant groups", "interaction", "no intercept"]
PASSES = ("fast", "precise")


def check(kind, seed, copies):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    formula, data, columns = generate(kind, rng)
    rows = len(data["y"])
    data["w"] = 10 ** rng.uniform(-2, 2, rows) if seed % 2 else np.ones(rows)
    exact = exact_fit(columns, list(map(Fraction, data["y"])), data["w"])
    repeat = np.tile if seed % 4 < 2 else np.repeat  # sorted rows mislead a shift from the first
    data = {name: repeat(values, copies) for name, values in data.items()}
    fit = lm(formula, data, weights="w" if seed % 2 else None)
    assert fit.digits >= 10
    layout = fit.record.design.layout()
    cores = {"chosen": fit.record.solution}
    cores |= {
        name: layout.moments(fit.record.all_rows("").inputs, name == "precise").solve()
        for name in PASSES
    }
    for name, core in cores.items():
        # The fast pass cannot tell a tiny leftover from none, and then says that it is unsure.
        if name == "fast" and (core.relations() or core.statistics().ss_resid == 0):
            assert not core.is_accurate
        else:
            assert correct_digits(core, exact, rows, copies) >= core.digits, (kind, seed, name)


@pytest.mark.parametrize("copies", [1, 3001])
@pytest.mark.parametrize("kind", KINDS)
def test_claimed_digits_are_there(kind, copies):
    for seed in range(8):
        check(kind, seed, copies)


@pytest.mark.parametrize(
    ("kind", "seed", "copies"),
    [
        ("nearly perfect", 63, 512),
        ("nearly perfect", 139, 5003),
        ("nearly perfect", 238, 5003),
        ("collinear", 123, 5003),
        ("distant groups", 111, 512),
        ("outlier", 211, 5003),
    ],
)
def test_identical_rows_whose_roundings_all_go_one_way(kind, seed, copies):
    check(kind, seed, copies)


def test_ordinary_data_take_the_fast_pass():
    formula, data, _ = generate("plain", np.random.default_rng(0))
    fit = lm(formula, {name: np.tile(values, 5000) for name, values in data.items()})
    assert not fit.record.solution.moments.is_precise


def test_a_fit_that_cannot_keep_the_promise_warns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    with pytest.warns(LinmodWarning, match="Only about"):
        assert lm("y ~ x", {"x": x, "y": x + 1e-13 * rng.normal(size=40)}).digits < 10


@pytest.mark.parametrize("level", ["portable", "avx2", "avx512"])
def test_each_instruction_set(level):
    environment = os.environ | {"LINMOD_SIMD": level}
    used = subprocess.check_output([sys.executable, __file__], env=environment, text=True)
    # The variable is a cap, so a processor may fall short of it.
    assert level != "portable" or used.strip() == "portable"


if __name__ == "__main__":
    for number, kind in enumerate(KINDS):
        check(kind, number, 1001)
    print(_core.simd_level())
