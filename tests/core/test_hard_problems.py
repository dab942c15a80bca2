"""Problems of the kinds that NIST uses to break regression software, against exact arithmetic."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest

from linmod import lm
from tests.core.test_digits import correct_digits, exact_fit


def powers_of(x, degree):
    return f"y ~ poly(x, {degree}, raw = TRUE)", [
        [Fraction(value) ** k for value in x] for k in range(degree + 1)
    ]


def high_degree(rng):
    """As Filip: ten powers of values on one side of zero."""
    x = rng.uniform(-9, -3, 80).round(9)
    return {
        "x": x,
        "y": (0.85 + np.tanh(x + 6) / 14 + rng.normal(0, 3e-3, 80)).round(4),
    }, *powers_of(x, 10)


def large_residuals(rng):
    """As Wampler: whole numbers, with huge residuals that no polynomial of degree five can fit."""
    x, pattern = np.arange(21.0), [(-1) ** k * comb(6, k) for k in range(7)]
    noise = np.convolve(rng.integers(-(10**6), 10**6, 15), pattern)
    return {"x": x, "y": sum(x**k for k in range(6)) + noise}, *powers_of(x, 5)


def wide_range(rng):
    """As Pontius: a slight curve over loads in the millions."""
    x = np.tile(np.arange(1, 21) * 150_000.0, 2)
    y = 7e-4 + 7e-7 * x - 3e-15 * x**2 + rng.normal(0, 2e-4, 40)
    return {"x": x, "y": y.round(5)}, *powers_of(x, 2)


def common_trend(rng):
    """As Longley: a few years of series that all grow together."""
    year = np.arange(1947.0, 1963)
    sizes = {"a": 100, "b": 4e5, "c": 3e3, "d": 1e5}
    data = {
        k: (s * (1 + (year - 1955) / 20 + rng.normal(0, 2e-3, 16))).round(1)
        for k, s in sizes.items()
    }
    data["year"] = year
    columns = [list(map(Fraction, column)) for column in (np.ones(16), *data.values())]
    return (
        data | {"y": (6e4 + 700 * (year - 1955) + rng.normal(0, 300, 16)).round()},
        "y ~ .",
        columns,
    )


def constant_digits(rng):
    """As SmLs: groups whose values share their first thirteen digits."""
    g = np.arange(45) % 9
    y = 1e12 + (rng.integers(2, 7, 45) + g % 3) / 10
    columns = [[Fraction(int(k == 0 or level == k)) for level in g] for k in range(9)]
    return {"g": g, "y": y}, "y ~ factor(g)", columns


@pytest.mark.parametrize("copies", [1, 2500])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "problem", [high_degree, large_residuals, wide_range, common_trend, constant_digits]
)
def test_ten_digits_are_right(problem, seed, copies):
    data, formula, columns = problem(np.random.default_rng(seed))
    rows = len(data["y"])
    exact = exact_fit(columns, list(map(Fraction, data["y"])), [1] * rows)
    repeated = {name: np.tile(values, copies) for name, values in data.items()}
    halves = [{k: np.array_split(v, 2)[half] for k, v in repeated.items()} for half in (0, 1)]
    for source in (repeated, halves):
        assert correct_digits(lm(formula, source).record.solution, exact, rows, copies) >= 10
