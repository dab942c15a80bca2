"""The wild cluster bootstrap, against a refit for every pattern of signs."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, LinmodError, lm
from tests.panels import PANEL, Dense, in_batches, make_panel

FEW = PANEL[PANEL.firm < 8]
FORMULA = "y ~ x + z + g"


def by_refits(dense, clusters, row, target, projected=None):
    row, members = np.array(row, float), clusters[:, None] == np.unique(clusters)
    solver = np.linalg.pinv(dense.x if projected is None else projected)
    toward, estimate = solver @ solver.T @ row, solver @ dense.y

    def t(y):
        residuals = y - dense.x @ solver @ y
        return abs(row @ solver @ y - target) / np.linalg.norm(row @ solver * residuals @ members)

    null = dense.x @ (estimate - toward * (row @ estimate - target) / (row @ toward))
    patterns = product([-1, 1], repeat=members.shape[1])
    drawn = [t(null + members @ signs * (dense.y - null)) for signs in patterns]
    return np.mean(np.array(drawn) >= t(dense.y) * (1 - 1e-12))


@pytest.mark.parametrize("source", [lambda data: data, in_batches], ids=["memory", "batches"])
@pytest.mark.parametrize(
    ("hypothesis", "row", "target"),
    [("x", [0, 1, 0, 0, 0], 0), ("z - 2 * gb = 0.5", [0, 0, 1, -2, 0], 0.5)],
)
def test_every_pattern(hypothesis, row, target, source):
    fit = lm(FORMULA, source(FEW), weights="w").with_vcov(cluster="firm")
    table, dense = fit.wild_test(hypothesis, level=0.9), Dense(FORMULA, FEW)

    def p(value):
        return by_refits(dense, FEW.firm.to_numpy(), row, value)

    assert (table[0, "p"], table[0, "reps"]) == (p(target), 256)
    assert_allclose(table["t"], fit.test(hypothesis)["t"])
    for limit, outward in (("lower", -1e-6), ("upper", 1e-6)):
        assert p(table[0, limit] + outward) <= 0.1 < p(table[0, limit] - outward)


def test_random_draws_are_seeded_and_near_every_pattern():
    fit = lm(FORMULA, PANEL, weights="w").with_vcov(cluster="firm")
    every, drawn = fit.wild_test("z", reps=4096), fit.wild_test("z", reps=4095)
    assert "all 4,096 patterns" in every.notes[0] and "4,095 draws" in drawn.notes[0]
    assert abs(drawn[0, "p"] - every[0, "p"]) < 0.03
    shuffled = lm(FORMULA, in_batches(PANEL[::-1]), weights="w").with_vcov(cluster="firm")
    assert shuffled.wild_test("z", reps=4095)[0, "p"] == drawn[0, "p"]
    assert fit.wild_test("z", reps=4095, seed=1)[0, "p"] != drawn[0, "p"]


def test_a_huge_statistic_still_ties_with_the_sample():
    fit = lm("y ~ x", FEW.assign(y=FEW.y + 1e7 * FEW.x)).with_vcov(cluster="firm")
    assert fit.wild_test("x")[0, "p"] == 2 / 256


def test_too_few_clusters_reject_nothing():
    table = lm("y ~ x", PANEL).with_vcov(cluster="state").wild_test("x")
    assert (table[0, "lower"], table[0, "upper"]) == (-np.inf, np.inf)


def test_refusals():
    fit = lm(FORMULA, PANEL)
    for other in (fit, fit.with_vcov("HC1"), fit.with_vcov(cluster=["firm", "year"])):
        with pytest.raises(LinmodError, match="clustered by one variable"):
            other.wild_test("x")
    with pytest.raises(LinmodError, match="one hypothesis"):
        fit.with_vcov(cluster="firm").wild_test("g")
    with pytest.raises(DataError, match="saved model"):
        linmod.from_json(fit.with_vcov(cluster="firm").to_json()).wild_test("x")


def test_intervals_cover_when_errors_are_clustered():
    """Each should miss 5% of the time. Classical intervals show that the design is hard."""
    runs, missed = 300, dict.fromkeys(["classical", "cluster", "CR3", "bootstrap", "wild"], 0)
    data, rng = make_panel(firms=40, years=6), np.random.default_rng(0)
    x, firm = data.x.to_numpy(), data.firm.to_numpy()
    for _ in range(runs):
        noise = rng.normal(size=40)[firm] * (1 + x / 4) + rng.normal(size=len(x))
        fit = lm("y ~ x", {"x": x, "y": noise, "firm": firm})
        for kind in missed:
            options = {} if kind == "classical" else {"cluster": "firm"}
            options |= {"reps": 199} if kind == "bootstrap" else {}
            robust = fit.with_vcov("cluster" if kind == "wild" else kind, **options)
            table = robust.wild_test("x", reps=199) if kind == "wild" else robust.test("x")
            missed[kind] += not table[0, "lower"] <= 0 <= table[0, "upper"]
    assert missed.pop("classical") > 0.15 * runs
    spread = 3 * np.sqrt(0.05 * 0.95 * runs)
    assert all(abs(count - 0.05 * runs) < spread for count in missed.values()), missed


@pytest.mark.parametrize(
    ("formula", "exogenous"),
    [("y ~ g | x ~ z", "g"), ("y ~ 1 | firm + k | x ~ z", "factor(firm) + factor(k)")],
)
def test_instruments_keep_their_first_stage(formula, exogenous):
    dense, instruments = (Dense(f"y ~ {exogenous} + {last}", FEW) for last in "xz")
    projected = instruments.x @ instruments.bread @ instruments.x.T @ dense.x
    row = np.eye(len(dense.coef))[-1]
    fit = lm(formula, FEW, weights="w", cluster="firm")
    for target in (0, 1):
        right = by_refits(dense, FEW.firm.to_numpy(), row, target, projected)
        assert fit.wild_test(f"x = {target}")[0, "p"] == right
