"""95% intervals cover the truth 95% of the time, in seeded simulations."""

import numpy as np

import linmod

RUNS = 2000
# Three standard errors of a share near 0.95.
SLACK = 3 * np.sqrt(0.95 * 0.05 / RUNS)
TRUTH = np.array([1.0, 2.0, -1.0])


def coverage(rows, spread, kinds):
    rng = np.random.default_rng(2024)
    covered = np.zeros((len(kinds), len(TRUTH)))
    for _ in range(RUNS):
        x = rng.uniform(-1, 1, (rows, 2))
        fit = linmod.ols(x, TRUTH[0] + x @ TRUTH[1:] + spread(x) * rng.normal(size=rows))
        for count, kind in zip(covered, kinds, strict=True):
            limits = fit.with_vcov(kind).confint()
            count += (limits["lower"] < TRUTH) & (limits["upper"] > TRUTH)
    return covered / RUNS


def test_plain_intervals_are_exact_even_with_few_rows():
    (plain,) = coverage(8, lambda x: 1.0, ["classical"])
    assert np.abs(plain - 0.95).max() < SLACK


def test_hc3_intervals_cover_where_plain_ones_fail():
    plain, robust = coverage(150, lambda x: 0.1 + x[:, 0] ** 2, ["classical", "HC3"])
    assert plain[1] < 0.9
    assert np.abs(robust - 0.95).max() < SLACK
