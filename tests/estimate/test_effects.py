"""Absorbed fits against the same models with dummies, solved by NumPy or in exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linmod
from linmod import lm
from linmod.errors import DataError, LinmodError, LinmodWarning
from tests.panel_cases import dummies, panel, with_dummies, without_singletons

SHAPES = {
    "a": ["a"],
    "a + b": ["a", "b"],
    "b + a + c": ["a", "b", "c"],
    "a + b^c": ["a", "b^c"],
    "a + b + c + d + c^d": ["a", "b", "c", "d", "c^d"],
    "a[t]": ["a", "a*t"],
    "a[t, u] + c": ["a", "a*t", "a*u", "c"],
    "a + b[t]": ["a", "b", "b*t"],
    "a[t] + b[t] + c[[u]]": ["a", "a*t", "b", "b*t", "c*u"],
}


def assert_as_dummies(fit, data, columns, regressors=("x", "z"), weights=None):
    kept = without_singletons(data, [name for name in columns if "*" not in name], weights)
    expected = with_dummies(data[kept], regressors, columns, weights)
    assert (fit.n, fit.df_resid) == (kept.sum(), expected.df_resid)
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-10, atol=1e-10 * expected.se.min())
    np.testing.assert_allclose(fit.se, expected.se, rtol=1e-10)
    np.testing.assert_allclose(fit.residuals[kept], expected.residuals, atol=1e-10 * fit.sigma)
    np.testing.assert_allclose(fit.fitted[kept], data.y[kept] - expected.residuals, atol=1e-9)
    np.testing.assert_allclose([fit.r2, fit.r2_within], [expected.r2, expected.r2_within], 1e-10)
    assert fit.loglik == pytest.approx(expected.loglik, rel=1e-10)


@pytest.mark.parametrize("effects", SHAPES)
@pytest.mark.parametrize("seed", range(8))
def test_random_sparse_disconnected_and_weighted_designs(seed, effects):
    data = panel(seed, rows=300, levels=(40 + 10 * seed, 24, 6, 3), parts=1 + seed % 3)
    weights = None
    if seed % 2:
        weights = "w"
        data.loc[::23, "w"] = 0
    fit = lm(f"y ~ x + z | {effects}", data, weights=weights)
    assert_as_dummies(fit, data, SHAPES[effects], weights=weights)


@pytest.mark.parametrize("effects", ["a + b", "b + a + c", "a + b[t]"])
def test_the_fast_pass_on_many_rows(effects):
    data = panel(1, rows=20_000, levels=(150, 60, 6, 3), parts=2)
    assert_as_dummies(lm(f"y ~ x + z | {effects}", data), data, SHAPES[effects])


def chain(firms, seed=0):
    """Worker i has two rows in firm i and two in firm i + 1, so that one path joins them all."""
    random, rows = np.random.default_rng(seed), np.arange(4 * firms)
    data = pd.DataFrame({"a": rows // 4, "b": (rows + 2) // 4})
    data["x"] = random.normal(size=len(rows)) + np.sqrt(data.b)
    data["y"] = 2 * data.x + random.normal(size=len(rows)) + data.a / 100
    return data


def test_a_long_chain_keeps_its_digits():
    # A tree has an effect for each pair, so what is left is the difference within the pairs.
    data = chain(30_000)
    x, y = (np.diff(data[name].to_numpy().reshape(-1, 2)).ravel() for name in "xy")
    slope = x @ y / (x @ x)
    fit = lm("y ~ x | a + b", data.sample(frac=1, random_state=0))
    assert fit.df_resid == len(x) - 1
    assert fit.coef["x"] == pytest.approx(slope, rel=1e-12)
    residuals = lm("y ~ x | a + b", data).residuals
    np.testing.assert_allclose(residuals[1::2], (y - slope * x) / 2, atol=1e-10)


def test_effects_that_dwarf_the_rest_cost_no_digits():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(5000), 8)
    x = 1e7 * random.normal(size=5000)[groups] + random.normal(size=len(groups))
    y = 1e8 * random.normal(size=5000)[groups] + 3 * x + random.normal(size=len(groups))
    # Differences within a group are exact, and so is their mean.
    net_x, net_y = (v.reshape(-1, 8) - v[::8, None] for v in (x, y))
    net_x, net_y = ((v - v.mean(axis=1, keepdims=True)).ravel() for v in (net_x, net_y))
    fit = lm("y ~ x | g", {"y": y, "x": x, "g": groups})
    slope = net_x @ net_y / (net_x @ net_x)
    assert fit.coef["x"] == pytest.approx(slope, rel=1e-12)
    assert fit.ss_resid == pytest.approx(np.sum((net_y - slope * net_x) ** 2), rel=1e-11)


@pytest.mark.parametrize("gap", [0, 1e3, 1e7])
def test_slopes_on_a_timestamp_whose_levels_are_far_apart(gap):
    data = panel(0, rows=600, levels=(60, 20, 6, 3))
    data["stamp"] = data.t + 1.6e9 + gap * data.a
    fit = lm("y ~ x + z | a[stamp] + c", data)
    assert_as_dummies(fit, data, ["a", "a*t", "c"])
    expected = lm("y ~ x + z | a[t] + c", data).effects()["a[[t]]"].values
    slopes = linmod.from_json(fit.to_json()).effects()["a[[stamp]]"].values
    varies = data.groupby("a").t.nunique().to_numpy() > 1
    np.testing.assert_allclose(slopes[varies], expected[varies], rtol=1e-8)


def test_a_small_case_in_exact_arithmetic():
    x, y = [1, 2, 4, 3, 5, 9], [2, 3, 7, 1, 8, 6]
    net = [[v - Fraction(sum(c[i // 3 * 3 :][:3]), 3) for i, v in enumerate(c)] for c in (x, y)]
    slope = sum(a * b for a, b in zip(*net, strict=True)) / sum(a * a for a in net[0])
    fit = lm("y ~ x | g", {"x": x, "y": y, "g": list("aaabbb")})
    assert fit.coef.values[0] == float(slope)
    assert fit.names == ["x"]


def test_the_bits_do_not_depend_on_the_threads():
    data, results = panel(2, rows=300_000, levels=(20_000, 3000, 6, 3)), []
    try:
        for count in (1, 2, 5):
            linmod.set_threads(count)
            fit = lm("y ~ x + z | a + b + c", data, weights="w")
            results.append(np.concatenate([fit.coef, fit.se, fit.residuals]).tobytes())
    finally:
        linmod.set_threads(None)
    assert len(set(results)) == 1
    assert any("upper bound" in note for note in fit.notes)


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("unit", [1e-150, 1e-6, 1, 1e9, 1e150])
def test_units_never_decide_what_is_explained(unit, rows):
    data = panel(3, rows=rows, levels=(30, 12, 6, 3))
    data["own"], data["both"] = unit * np.sin(data.a), unit * (np.sin(data.a) + np.cos(data.b))
    with pytest.warns(LinmodWarning) as caught:
        fit = lm("y ~ own + x + both + z | b + a", data.assign(x=unit * data.x))
    assert [str(warning.message) for warning in caught] == [
        "own is explained by the effect a, so its coefficient is NaN.",
        "both is explained by the effects b + a together, so its coefficient is NaN.",
    ]
    expected = with_dummies(data, ["x", "z"], ["a", "b"])
    np.testing.assert_allclose(fit.coef.values[[1, 3]] * [unit, 1], expected.coef, rtol=1e-10)
    assert np.isfinite(fit.predict(data.assign(x=unit * data.x))).all()


def test_a_regressor_that_repeats_another_but_for_an_effect():
    data = panel(3, rows=300, levels=(30, 12, 6, 3))
    with pytest.warns(LinmodWarning, match=r"net of the effects: again = 2 \* x"):
        lm("y ~ x + again | a", data.assign(again=2 * data.x + data.a))


@pytest.mark.parametrize(
    "terms", ["f + x", "f * x", "f:x", "C(f, sum) + x", "ordered(d) + poly(x, 2)", "f * (x > 4)"]
)
def test_factors_among_the_regressors_are_coded_as_with_an_intercept(terms):
    data = panel(4, rows=400, levels=(20, 10, 4, 3))
    data["f"] = data.c.map("pqrs".__getitem__).astype(pd.CategoricalDtype(list("opqrs")))
    fit, plain = lm(f"y ~ {terms} | a", data), lm(f"y ~ factor(a) + {terms}", data)
    assert fit.names == [name for name in plain.names[1:] if not name.startswith("factor(a)")]
    for name in fit.names:
        assert fit.coef[name] == pytest.approx(plain.coef[name], rel=1e-10)
        assert fit.se[name] == pytest.approx(plain.se[name], rel=1e-10)
    np.testing.assert_allclose(fit.predict(data[:9]), plain.fitted[:9], rtol=1e-10)


def test_missing_rows_subsets_and_offsets():
    data = panel(5, rows=400, levels=(60, 10, 4, 3))
    holes = data.astype({"a": float, "b": str})
    holes.loc[::17, "a"], holes.loc[::19, "b"], holes.loc[::23, "x"] = np.nan, None, np.nan
    fit = lm("y ~ x + offset(z) | a + b^c", holes, subset=holes.d > 0)
    used = data[holes.notna().all(axis=1) & (data.d > 0)]
    kept = without_singletons(used, ["a", "b^c"])
    expected = with_dummies(used[kept].assign(y=used.y - used.z), ["x"], ["a", "b^c"])
    np.testing.assert_allclose([fit.coef[0], fit.se[0]], [*expected.coef, *expected.se], 1e-10)
    assert np.flatnonzero(~np.isnan(fit.residuals)).tolist() == used.index[kept].tolist()
    assert f"{(~kept).sum()} singleton rows dropped, each alone in a level." in fit.notes


@pytest.mark.parametrize(
    "recode",
    [
        lambda a: a.map("id {}".format),
        lambda a: a.astype("category"),
        lambda a: a * 10**15 + 2**53,
        lambda a: -a.astype(float),
        lambda a: pd.Timestamp("2020-01-01") + pd.to_timedelta(a, "D"),
    ],
)
def test_any_kind_of_id(recode):
    data = panel(6, rows=200, levels=(30, 10, 4, 3))
    data["id"] = recode(data.a)
    expected = lm("y ~ x | a + a^d", data)
    for frame in (data, pl.from_pandas(data)):
        fit = pickle.loads(pickle.dumps(lm("y ~ x | id + id^d", frame)))
        assert fit.coef[0] == pytest.approx(expected.coef[0], rel=1e-12)
        np.testing.assert_allclose(fit.predict(data[::-1])[::-1], expected.predict(data), 1e-12)


def test_effects_are_the_coefficients_of_the_dummies():
    data = panel(7, rows=500, levels=(20, 8, 4, 3))
    data["t"] += 2000
    effects = lm("y ~ x | b + a + c[[t]]", data).effects()
    plain = lm("y ~ 0 + factor(b) + factor(a) + factor(c):t + x", data).coef
    assert list(effects) == ["b", "a", "c[[t]]"]
    assert effects["a"]["0"] == 0
    for name, own in zip(
        ("factor(b){}", "factor(a){}", "factor(c){}:t"), effects.values(), strict=True
    ):
        for level, value in list(own.items())[name == "factor(a){}" :]:
            assert value == pytest.approx(plain[name.format(level)], rel=1e-8)


@pytest.mark.parametrize("effects", ["a + b", "b + a", "b + c + a[t]"])
def test_effects_add_up_to_the_fitted_values_in_each_connected_set(effects):
    data = panel(8, rows=600, levels=(30, 12, 4, 3), parts=3)
    fit = lm(f"y ~ x | {effects}", data)
    total = fit.coef[0] * data.x
    for name, own in fit.effects().items():
        total += data[name[0]].astype(str).map(dict(own.items())) * (data.t if "[" in name else 1)
    np.testing.assert_allclose(total, fit.fitted, atol=1e-10)
    if "c" not in effects:
        assert (fit.effects()[effects[-1]].values == 0).sum() == 3


def test_only_what_can_be_estimated_is_predicted():
    data = panel(8, rows=600, levels=(30, 12, 4, 3), parts=2)
    fit, new = lm("y ~ x | a + b", data), data[:40].assign(b=data.b[40:80].to_numpy())
    both = dummies(pd.concat([data, new]), ["a", "b"])
    design = np.column_stack([np.r_[data.x, new.x], both])
    expected = design[600:] @ np.linalg.lstsq(design[:600], data.y)[0]
    expected[new.a % 2 != new.b % 2] = np.nan
    with pytest.warns(LinmodWarning, match="no fitted rows connect"):
        np.testing.assert_allclose(fit.predict(new), expected, rtol=1e-10)
    with pytest.raises(DataError, match="never saw: '99'"):
        fit.predict(new.assign(a=99))
    assert np.isnan(fit.predict({"x": 1, "a": 99, "b": 0}, unseen="nan")).all()


def test_a_saved_model_keeps_its_effects():
    data = panel(9, rows=300, levels=(100, 10, 4, 3), parts=2)
    fit = lm("y ~ x + factor(d) | a + b^c + c[t]", data, weights="w")
    loaded = linmod.from_json(fit.to_json())
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.predict(data).tobytes() == fit.predict(data).tobytes()
    assert loaded.effects()["c[[t]]"].values.tolist() == fit.effects()["c[[t]]"].values.tolist()


def test_groups_and_responses_are_fitted_as_they_would_be_alone():
    data = panel(10, rows=900, levels=(40, 10, 4, 3))
    data.loc[::7, "u"] = np.nan
    each = linmod.lm_each(["y", "z", "u"], "~ x | a + b", data)
    by = linmod.lm_by("y ~ x | a + b", data, "d")
    alone = [lm(f"{name} ~ x | a + b", data) for name in "yzu"]
    alone += [lm("y ~ x | a + b", rows) for _, rows in data.groupby("d")]
    for column in ("n", "rank", "r2", "adj_r2", "f", "f_p", "aic"):
        figures = [*each.glance()[column], *by.glance()[column]]
        np.testing.assert_allclose(figures, [getattr(fit, column) for fit in alone], rtol=1e-10)
    errors = [*each.tidy()["se"], *by.tidy()["se"]]
    np.testing.assert_allclose(errors, [fit.se[0] for fit in alone], rtol=1e-10)


def test_effects_alone_and_update():
    data = panel(11, rows=200, levels=(20, 10, 4, 3))
    fit = lm("y ~ 1 | a", data)
    np.testing.assert_allclose(fit.fitted, data.groupby("a").y.transform("mean"), rtol=1e-12)
    assert "Absorbed: a (20 levels)." in str(fit.summary())
    assert_as_dummies(fit.update(". ~ . + x + z | . + b"), data, ["a", "b"])


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ x | z", r"'y ~ x \| e ~ z'"),
        ("y ~ x | a^z", r"factor\(z\)"),
        ("y ~ x | row", "alone in a level"),
        ("y ~ x | a[I(t + 2000), I((t + 2000)^2), I((t + 2000)^3)]", "Centre"),
        ("y ~ x | nope", "no column"),
        ("y ~ x | a[name]", "text"),
        ("y ~ x | blank", "no complete rows"),
    ],
)
def test_what_cannot_be_absorbed_is_refused(formula, advice):
    data = panel(12, rows=50, levels=(5, 4, 3, 2)).assign(row=range(50), name="n", blank=np.nan)
    with pytest.raises(LinmodError, match=advice):
        lm(formula, data)


@pytest.mark.parametrize("seed", range(6))
def test_a_level_with_no_weight_leaves_the_other_columns_alone(seed):
    data = panel(seed, rows=300, levels=(10, 5, 4, 3), parts=1)
    data["w"] *= data.c != data.c.max()
    data["off"] = 1.0 * (data.w == 0)
    with pytest.warns(LinmodWarning, match="off = 0") as warned:
        fit = lm("y ~ x + z + off | a + b", data, weights="w")
    expected = with_dummies(data[data.w > 0], ("x", "z"), ["a", "b"], "w")
    assert len(warned) == 1
    np.testing.assert_allclose(fit.slopes(["x", "z"])["estimate"], expected.coef, rtol=1e-10)


def test_a_spike_at_zero_weight_costs_no_digits():
    data = panel(0, rows=300, levels=(10, 5, 4, 3), parts=1)
    data.loc[0, ["x", "w"]] = 1e30, 0
    expected = with_dummies(data[1:], ("x", "z"), ["a"], "w")
    for formula in "y ~ x + z | a", "y ~ x + z + factor(a)":
        fit = lm(formula, data, weights="w")
        np.testing.assert_allclose([fit.coef["x"], fit.coef["z"]], expected.coef, rtol=1e-10)
