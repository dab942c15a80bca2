"""Two-stage least squares against its definition, in exact arithmetic or on dense matrices."""

import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linmod
from linmod import DataError, LinmodError, LinmodWarning, lm
from tests.panels import in_batches
from tests.rational import exact, inverse, roots

FORMULA = "y ~ x + g | d + e ~ z + v + h"


def make_data(n=240, seed=0):
    rng = np.random.default_rng(seed)
    x, z, v, u, s, t = rng.normal(size=(6, n))
    g, h = rng.choice(list("abc"), n), rng.choice(list("pqr"), n)
    d, e = 2 * z + x + u + s, 2 * v - z + (h == "q") + u / 2 + t
    y = 1 + x + (g == "b") + d - e + u * (1 + np.abs(z))
    keys = {"firm": np.arange(n) // 8, "year": np.arange(n) % 8, "w": rng.uniform(0.5, 3, n)}
    return pd.DataFrame({"y": y, "x": x, "z": z, "v": v, "d": d, "e": e, "g": g, "h": h, **keys})


DATA = make_data()


def fitted(on, target):
    return on @ np.linalg.lstsq(on, target, rcond=None)[0]


class Dense:
    def __init__(self, data, weights=None):
        root = np.sqrt(data[weights].to_numpy())[:, None] if weights else np.ones((len(data), 1))
        exogenous = [np.ones(len(data)), data.x, data.g == "b", data.g == "c"]
        self.x = root * np.column_stack([*exogenous, data.d, data.e])
        self.z = root * np.column_stack([*exogenous, data.z, data.v, data.h == "q", data.h == "r"])
        self.y, self.projected = root[:, 0] * data.y.to_numpy(), fitted(self.z, self.x)
        self.coef = np.linalg.lstsq(self.projected, self.y, rcond=None)[0]
        self.residuals = self.y - self.x @ self.coef


def covariance(x, residuals, groups):
    """Classical with no groups. A group for each row gives HC1."""
    (n, k), bread = x.shape, np.linalg.inv(x.T @ x)
    if groups is None:
        return bread * (residuals @ residuals) / (n - k)
    totals = pd.DataFrame(x * residuals[:, None]).groupby(groups).sum().to_numpy()
    return bread @ totals.T @ totals @ bread * len(totals) / (len(totals) - 1) * (n - 1) / (n - k)


def wald(x, y, last, groups):
    coef = np.linalg.lstsq(x, y, rcond=None)[0]
    block = covariance(x, y - x @ coef, groups)[-last:, -last:]
    return coef[-last:] @ np.linalg.solve(block, coef[-last:]) / last


def hansen(dense, groups):
    """The criterion of two-step GMM at its minimum."""
    totals = pd.DataFrame(dense.z * dense.residuals[:, None]).groupby(groups).sum().to_numpy()
    root = np.linalg.inv(np.linalg.cholesky(totals.T @ totals)) @ dense.z.T
    return np.sum((root @ dense.y - fitted(root @ dense.x, root @ dense.y)) ** 2)


COVARIANCES = {
    "classical": ({"kind": "classical"}, None),
    "HC1": ({"kind": "HC1"}, np.arange(len(DATA))),
    "clustered": ({"cluster": "firm"}, DATA.firm.to_numpy()),
}
SOURCES = {"memory": lambda x: x, "batches": in_batches, "dask": lambda x: dd.from_pandas(x, 3)}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", COVARIANCES)
def test_estimates_and_tests(kind, weights, source):
    (options, groups), dense, n = COVARIANCES[kind], Dense(DATA, weights), len(DATA)
    fit = lm(FORMULA, SOURCES[source](DATA), weights=weights).with_vcov(**options)
    assert list(fit.coef.keys()) == ["(Intercept)", "x", "gb", "gc", "d", "e"]
    assert_allclose(fit.coef.values, dense.coef, 1e-11)
    expected = covariance(dense.projected, dense.residuals, groups)
    assert_allclose(fit.cov, expected, 1e-9)
    assert_allclose(fit.f, dense.coef[1:] @ np.linalg.solve(expected[1:, 1:], dense.coef[1:]) / 5)

    firsts = [wald(dense.z, dense.x[:, column], 4, groups) for column in (4, 5)]
    control = wald(np.hstack([dense.x, dense.projected[:, 4:]]), dense.y, 2, groups)
    sargan = n * np.sum(fitted(dense.z, dense.residuals) ** 2) / np.sum(dense.residuals**2)
    last, table = sargan if groups is None else hansen(dense, groups), fit.iv_tests()
    assert_allclose(table["statistic"], [*firsts, control, last], 1e-9)
    assert table["df"].tolist() == [4, 4, 2, 2]
    tails = stats.f.sf([*firsts, control], [4, 4, 2], 29 if kind == "clustered" else n - 8)
    assert_allclose(table["p"], [*tails, stats.chi2.sf(last, 2)], 1e-7)

    first, d = fit.first_stage["d"], dense.x[:, 4]
    assert_allclose(first.cov, covariance(dense.z, d - fitted(dense.z, d), groups), 1e-8)


@pytest.mark.parametrize(
    ("shift", "strength", "noise"), [(0, 1, 1), (1e8, 1, 1), (0, 1e-5, 1), (1e4, 1, 1e-7)]
)
@pytest.mark.parametrize(("n", "extra"), [(60, 0), (3000, 0), (60, 14)])
def test_ten_digits_far_from_zero_with_weak_instruments_and_near_a_perfect_fit(
    shift, strength, noise, n, extra
):
    rng = np.random.default_rng(1)
    x, z, v, u = rng.normal(size=(4, n))
    others = rng.integers(-9, 9, (extra, n)).astype(float)
    u -= fitted(np.column_stack([np.ones(n), x, z, v, *others]), u)
    d = strength * (z + v) + x + u + shift
    x, z = x + shift, z + shift
    y = 2 * d - x + noise * rng.normal(size=n)
    data = {"y": y, "x": x, "z": z, "v": v, "d": d} | {f"c{j}": c for j, c in enumerate(others)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The instruments are weak")
        fit = lm(f"y ~ x{''.join(f' + c{j}' for j in range(extra))} | d ~ z + v", data)
    xs, zs = (exact(np.column_stack([np.ones(n), x, *others, *own])) for own in ([d], [z, v]))
    cross = xs.T @ zs
    weighted = cross @ inverse(zs.T @ zs)
    bread = inverse(weighted @ cross.T)
    coef = bread @ (weighted @ (zs.T @ exact(y)))
    residuals = exact(y) - xs @ coef
    errors = roots(bread.diagonal() * (residuals @ residuals) / (n - len(coef)))
    assert_allclose(fit.se.values, errors, 1e-10)
    assert (np.abs(fit.coef.values - coef) <= 1e-10 * np.maximum(np.abs(coef), errors)).all()
    assert_allclose(fit.residuals, residuals.astype(float), 0, 1e-10 * fit.sigma)


def test_residuals_and_predictions_use_the_real_columns_and_no_instrument():
    fit, dense = lm(FORMULA, DATA), Dense(DATA)
    assert_allclose(fit.residuals, dense.residuals, atol=1e-12)
    assert_allclose(fit.r2, 1 - dense.residuals @ dense.residuals / (DATA.y.var() * 239))
    new = DATA[["x", "g", "d", "e"]]
    assert_allclose(fit.predict(new), dense.x @ dense.coef, atol=1e-12)
    assert_allclose(fit.predict(new.assign(h="unseen", z=np.nan)), dense.x @ dense.coef, atol=1e-12)
    errors = np.sqrt(
        (dense.x @ covariance(dense.projected, dense.residuals, None) * dense.x).sum(1)
    )
    assert_allclose(fit.predict(new, "confidence")["se"], errors)
    assert_allclose(fit.vif()["vif"], lm("y ~ x + g + d + e", DATA).vif()["vif"])
    assert np.isnan([fit.loglik, fit.aic]).all()


def test_a_row_that_lacks_anything_leaves_every_stage():
    data = DATA.assign(z=DATA.z.mask(DATA.index < 5), y=DATA.y.mask(DATA.index > 230))
    fit, whole = lm(FORMULA, data), data.dropna()
    assert_allclose(fit.coef.values, Dense(whole).coef)
    expected = lm("e ~ x + g + z + v + h", whole)
    assert_allclose(fit.first_stage["e"].coef.values, expected.coef.values)
    assert np.isnan(fit.residuals[:5]).all()


def test_coded_columns_have_first_stages():
    data = DATA.assign(high=np.where(DATA.d > 0, "yes", "no"), low=DATA.e < 0)
    fit = lm("y ~ x | high + low + e:x ~ z + v + v:x", data)
    assert list(fit.first_stage) == ["highyes", "lowTRUE", "x:e"]
    for first, column in zip(
        fit.first_stage.values(), [data.d > 0, data.low, data.e * data.x], strict=True
    ):
        expected = lm("column ~ x + z + v + v:x", data.assign(column=column))
        assert_allclose(first.coef.values, expected.coef.values)
    saved = linmod.from_json(fit.to_json())
    assert_allclose(saved.first_stage["x:e"].se, fit.first_stage["x:e"].se)
    with pytest.raises(KeyError, match="highyes"):
        fit.first_stage["high"]


def test_an_offset_belongs_to_the_second_stage():
    fit, moved = lm("y ~ offset(x) | d ~ z + v", DATA), lm("I(y - x) ~ 1 | d ~ z + v", DATA)
    assert_allclose(fit.coef.values, moved.coef.values)
    assert_allclose(fit.iv_tests()["statistic"], moved.iv_tests()["statistic"])
    assert_allclose(fit.first_stage["d"].coef.values, lm("d ~ z + v", DATA).coef.values)


def test_one_instrument_is_a_ratio_of_covariances_and_leaves_nothing_for_sargan():
    fit = lm("y ~ 1 | d ~ z", DATA)
    assert_allclose(fit.coef["d"], DATA.y.cov(DATA.z) / DATA.d.cov(DATA.z))
    for table in (fit.iv_tests(), fit.with_vcov("HC1").iv_tests()):
        assert np.isnan(table["p"][-1])
        assert table["df"][-1] == 0
    assert_allclose(lm("y ~ 0 | d ~ z", DATA).coef["d"], DATA.y @ DATA.z / (DATA.d @ DATA.z))


def test_a_repeated_instrument_counts_once():
    fit = lm("y ~ x | d ~ z + v + I(z - v) + I(2 * x)", DATA)
    expected = lm("y ~ x | d ~ z + v", DATA)
    assert_allclose(fit.se.values, expected.se.values)
    for column in ("statistic", "df"):
        assert_allclose(fit.iv_tests()[column], expected.iv_tests()[column])


def test_weak_instruments_warn_and_are_noted():
    with pytest.warns(LinmodWarning, match=r"weak: the first-stage F is [\d.]+ for d"):
        fit = lm("y ~ x | d ~ w", DATA)
    text = str(fit.summary())
    assert all(part in text for part in ("Two-stage least squares", "are weak", "Wu-Hausman"))


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("y ~ x + d:x | d ~ z", "x:d"),
        ("y ~ x + I(d^2) | d ~ z", r"I\(d\^2\)"),
        ("y ~ x | d ~ z + d:v", "d:v"),
    ],
)
def test_a_term_made_from_an_instrumented_variable_warns(formula, named):
    with pytest.warns(LinmodWarning, match=f"Taken as exogenous.*: {named}"):
        fit = lm(formula, DATA)
    assert "Taken as exogenous" in str(fit.summary())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "formula", ["y ~ x | d + d:x ~ z + z:x", "y ~ lag(d) | d ~ z", "y ~ I(x / w) | I(d / w) ~ z"]
)
def test_a_lag_or_a_shared_divisor_may_be_exogenous(formula):
    assert "Taken as exogenous" not in str(lm(formula, DATA, unit="firm", time="year").summary())


def test_instruments_are_judged_under_the_covariance_asked_for():
    few = DATA.assign(z=DATA.firm == 0, d=DATA.d.mask(DATA.firm == 0, 12.0 * (DATA.year % 2) - 2))
    assert lm("y ~ 1 | d ~ z", few).iv_tests()["statistic"][0] > 10
    with pytest.warns(LinmodWarning, match="weak"):
        lm("y ~ 1 | d ~ z", few, vcov="HC1")


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ x | d + e ~ z", "2 of the one and 1 of the other"),
        ("y ~ x | g ~ z", "2 of the one and 1 of the other"),
        ("y ~ x | d ~ I(2 * x)", "1 of the one and 0 of the other"),
        ("y ~ x | d + e ~ z + I(z + x)", "2 of the one and 1 of the other"),
        ("y ~ 1 | I(year %% 2) ~ firm", "cannot tell"),
    ],
)
def test_a_model_that_is_not_identified_is_refused(formula, cause):
    with pytest.raises(DataError, match=cause):
        lm(formula, DATA)


def test_what_rests_on_least_squares_is_refused():
    fit = lm(FORMULA, DATA)
    for call in (fit.anova, fit.influence, fit.step, lambda: fit.with_vcov("HC3")):
        with pytest.raises(LinmodError, match="two-stage least squares"):
            call()
    with pytest.raises(LinmodError, match="takes no absorbed effects or instruments"):
        linmod.lm_rolling("y ~ x | d ~ z", DATA, window=50)
    with pytest.raises(LinmodError, match="no instruments"):
        lm("y ~ x", DATA).iv_tests()


@pytest.mark.parametrize("kind", COVARIANCES)
def test_a_saved_model_keeps_its_tests(kind):
    fit = lm(FORMULA, DATA).with_vcov(**COVARIANCES[kind][0])
    for saved in (linmod.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert str(saved.summary()) == str(fit.summary())
        assert_allclose(saved.predict(DATA[["x", "g", "d", "e"]]), fit.fitted)
        assert str(saved.first_stage["d"].summary()) == str(fit.first_stage["d"].summary())
        assert_allclose(saved.first_stage["d"].predict(DATA), Dense(DATA).projected[:, 4])


def test_a_model_of_batches_saves_the_first_stages_that_were_asked_for():
    fit = lm(FORMULA, in_batches(DATA))
    first = fit.first_stage["d"]
    saved = linmod.from_json(fit.to_json())
    assert_allclose(saved.first_stage["d"].coef, first.coef)
    with pytest.raises(DataError, match="first_stage needs the fitted rows"):
        saved.first_stage["e"]


@pytest.mark.parametrize("kind", ["CR3", "bootstrap"])
def test_resampled_covariances_test_the_instruments_by_their_sandwich(kind):
    fit = lm(FORMULA, DATA)
    resampled = fit.with_vcov(kind, cluster="firm")
    assert_allclose(resampled.iv_tests()["p"], fit.with_vcov(cluster="firm").iv_tests()["p"])
    if kind == "CR3":
        moves = (
            np.array([Dense(DATA[DATA.firm != firm]).coef for firm in range(30)]) - fit.coef.values
        )
        assert_allclose(resampled.cov, moves.T @ moves * 29 / 30, 1e-8)


def test_many_dummies_as_controls_and_as_instruments():
    data = make_data(20_000).eval("cell = firm % 70").eval("judge = (firm * 7 + year) % 53")
    data = data.assign(d=data.d + data.judge % 5)
    fit = lm("y ~ x + factor(cell) | d ~ factor(judge)", data)
    cells, judges = (np.eye(70)[data[name]][:, 1:] for name in ("cell", "judge"))
    x = np.column_stack([np.ones(len(data)), data.x, cells, data.d])
    projected = fitted(np.hstack([x[:, :-1], judges[:, :52]]), x)
    coef = np.linalg.lstsq(projected, data.y, rcond=None)[0]
    assert_allclose(fit.coef.values, coef, 1e-9, 1e-11)
    residuals = data.y.to_numpy() - x @ coef
    for kind, groups in (("classical", None), ("HC1", np.arange(len(data)))):
        expected = covariance(projected, residuals, groups).diagonal()
        assert_allclose(fit.with_vcov(kind).se.values ** 2, expected, 1e-9)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", ["classical", "HC1"])
def test_absorbed_effects_equal_dummies(kind, source):
    data = DATA.assign(z=DATA.z.mask(DATA.index.isin([3, *range(9, 16)])))
    fit = lm("y ~ x + g | firm + year | d + e ~ z + v + h", SOURCES[source](data), weights="w")
    formula = "y ~ x + g + factor(firm) + factor(year) | d + e ~ z + v + h"
    dummies = lm(formula, data[data.firm != 1], weights="w")  # which has one row left
    fit, dummies = fit.with_vcov(kind), dummies.with_vcov(kind)
    for own, theirs in ((fit, dummies), (fit.first_stage["e"], dummies.first_stage["e"])):
        names = list(own.coef.keys())
        assert_allclose(own.coef.values, [theirs.coef[name] for name in names], 1e-9)
        assert_allclose(own.se.values, [theirs.se[name] for name in names], 1e-9)
        assert_allclose([own.r2, own.df_resid], [theirs.r2, theirs.df_resid], 1e-9)
    assert_allclose(fit.iv_tests()["p"], dummies.iv_tests()["p"], 1e-7)
    new = DATA.loc[100:110, ["x", "g", "d", "e", "firm", "year"]]
    for each in (fit, linmod.from_json(fit.to_json())):
        assert_allclose(each.predict(new), dummies.predict(new), 1e-9)
