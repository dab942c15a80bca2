"""What float32's rounding means for aliasing and for perfect fits."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import LinmodWarning, lm


def columns(rows):
    rng = np.random.default_rng(0)
    a, b, e = rng.normal(size=(3, rows)).astype("f4")
    p, q = np.exp(a), np.exp(b)
    data = {"a": a, "b": b, "total": a + b, "p": p, "q": q, "pq": p * q, "g": np.arange(rows) % 3}
    return data | {"far": a + np.float32(300), "y": (a + e).astype(float)}


def routes(data):
    yield data
    yield [
        {name: column[part] for name, column in data.items()} for part in (slice(9), slice(9, None))
    ]


@pytest.mark.parametrize("rows", [200, 30_000])
@pytest.mark.parametrize(
    ("right", "lost"),
    [
        ("a + b + I(total / 1000)", 1),
        ("I(a * 3) + I(b - 7) + total", 1),
        ("scale(a) + scale(b) + scale(total)", 1),
        ("log(p) + log(q) + log(pq)", 1),
        ("a + log(p)", 1),
        ("p:q + pq", 1),
        ("sqrt(pq) + I(sqrt(p) * sqrt(q))", 1),
        ("poly(a, 2) + poly(far, 2)", 2),
        ("factor(g) * (a + b + I(2 * total))", 3),
        # Functions of one stored column stay exactly what the formula says.
        ("far + I(far^2) + I(far^3)", 0),
        ("factor(g) * (far + I(far^2) + I(far^3))", 0),
        ("log(p) + log(q) + pq + a:b", 0),
    ],
)
def test_rounding_carries_through_transforms(right, lost, rows):
    for data in routes(columns(rows)):
        with warnings.catch_warnings(action="ignore"):
            fit = lm(f"y ~ {right}", data)
        assert len(fit.coef) - fit.rank == lost
    assert linmod.from_json(fit.to_json()).rank == fit.rank


@pytest.mark.parametrize("rows", [200, 30_000])
@pytest.mark.parametrize(
    "formula",
    ["total ~ a + b", "I(total / 7) ~ a + b", "log(pq) ~ log(p) + log(q)", "far ~ a", "a ~ far"],
)
def test_residuals_that_are_only_rounding_make_a_perfect_fit(formula, rows):
    for data in routes(columns(rows)):
        with pytest.warns(LinmodWarning, match="perfect"):
            assert np.isnan(lm(formula, data).p.values).all()


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ I(a / 3) + b"])
def test_residuals_a_little_above_the_rounding_stay(formula):
    data = columns(5000)
    noise = 1e-6 * np.random.default_rng(1).normal(size=5000)
    fit = lm(formula, data | {"y": (data["a"] + data["b"] + noise).astype("f4")})
    assert_allclose(fit.sigma, 1e-6, 0.05)


@pytest.mark.parametrize("step", [1, 0.25])
def test_exact_values_carry_no_rounding(step):
    rng = np.random.default_rng(0)
    t = rng.integers(2020, 2024, 500) if step == 1 else 100 + rng.integers(0, 4, 500) * step
    exact = {"t": t * 1.0, "t2": t * t * 1.0, "y": 1e4 * (t - t[0]) + 1e-3 * rng.normal(size=500)}
    single = exact | {name: exact[name].astype("f4") for name in ("t", "t2")}
    for data in routes(single):
        assert_allclose(lm("y ~ t + t2", data).se, lm("y ~ t + t2", exact).se, 1e-9)
