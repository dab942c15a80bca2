"""Saved models: what a loaded fit can do, what the file holds, and files that are refused."""

import contextlib
import copy
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linmod
from linmod import DataError, LinmodError, LinmodWarning
from linmod.saving.envelope import seal, unseal

SAMPLES = Path(__file__).parents[1] / "saved"


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    n = 120
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=["y", "x", "z", "매출 액"])
    frame["y"] += frame["x"]
    frame["w"] = rng.uniform(0.5, 2, n)
    frame["g"] = rng.choice(["NaN", "b", 'c"\\'], n)
    frame["h"] = pd.Categorical(rng.choice(["v", "u"], n), ["unused", "v", "u"])
    frame["flag"] = rng.random(n) < 0.5
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D")
    frame["k"] = np.arange(n) % 12
    frame.loc[3, "z"] = np.nan
    return frame


def through_json(fit):
    return linmod.from_json(fit.to_json())


def through_pickle(fit):
    return pickle.loads(pickle.dumps(fit))


def assert_same(loaded, fit, new):
    assert type(loaded) is linmod.Fit
    assert str(loaded.summary()) == str(fit.summary())
    assert_array_equal(loaded.cov, fit.cov)
    for table in ("tidy", "glance", "dummy_coef", "vif"):
        assert_array_equal(getattr(loaded, table)(), getattr(fit, table)())
    assert_array_equal(loaded.anova(2), fit.anova(2))
    for options in (("confidence",), ("prediction", 0.9, np.ones(len(new)))):
        assert_array_equal(loaded.predict(new, *options), fit.predict(new, *options))
    assert loaded.to_json() == fit.to_json()


@pytest.mark.parametrize("reload", [through_json, through_pickle])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .",
        "y ~ . - g - x + x:z",
        "y ~ g*h - g",
        "y ~ z + x:z:w + w:x",
        "y ~ 0 + g/x + flag",
        "y ~ factor(g, labels = c('A', 'B', 'C')) + relevel(factor(k), 2)",
        "log(w) ~ bs(x, df = 5) + ns(z, 3) + poly(`매출 액`, 3)",
        "y ~ scale(x) + I(z - median(z)) + cut(w, 3) + offset(w / 3)",
        "y ~ C(g, sum) * ordered(h) + factor(k) + day",
        "y ~ I(exp(x * 0.12345678901234567)) + (z > 0) + I(g == 'b')",
        "y ~ cut(x, c(-Inf, 0, Inf)) + relevel(g, 'b') + ifelse(w > 1, 'hi', 'lo')",
    ],
)
def test_a_loaded_model_has_the_same_bits(formula, reload, data):
    fit = linmod.lm(formula, data)
    assert_same(reload(fit), fit, data)


@pytest.mark.parametrize(
    "options", [{"kind": "HC3"}, {"kind": "HAC", "lags": 2}, {"cluster": "k"}], ids=str
)
def test_a_robust_covariance_is_kept_with_its_degrees_of_freedom(options, data):
    fit = linmod.lm("y ~ x + g", data, weights="w").with_vcov(**options)
    loaded = through_pickle(fit)
    assert_same(loaded, fit, data)
    assert_array_equal(loaded.with_vcov("classical").se, fit.with_vcov("classical").se)


def test_options_are_kept(data):
    fit = linmod.lm(
        "y ~ x + factor(k)",
        data,
        weights=data["w"].to_numpy(),
        subset=data["k"] != 4,
        baseline={"k": np.int64(7)},
    )
    assert_same(through_json(fit), fit, data[data["k"] != 4])


def test_a_loaded_model_can_be_refitted_on_data(data):
    fit = linmod.lm("y ~ x + g", data, weights="w", baseline={"g": "b"})
    refit = through_json(fit).update(". ~ . + z", data)
    assert refit.coef.to_dict() == fit.update(". ~ . + z").coef.to_dict()


@pytest.mark.parametrize("names", [None, ["", ".", "TRUE"], ["a`b", "Inf", "y"]])
def test_fits_on_arrays_still_predict_by_position(names):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    fit = linmod.ols(x, y, names=names)
    assert_same(through_pickle(fit), fit, x)


def test_aliasing_is_strict_json_and_does_not_warn_again(data):
    with pytest.warns(LinmodWarning, match="aliased"):
        fit = linmod.lm("y ~ x + I(2 * x) + g", data)
    json.loads(fit.to_json(), parse_constant=pytest.fail)
    assert_same(through_json(fit), fit, data)


def test_a_chosen_model_keeps_its_steps_and_nothing_of_the_dropped_terms(data):
    fit = linmod.lm("y ~ x + g + bs(w, df = 4)", data).step(criterion="bic")
    loaded = through_json(fit)
    assert (str(loaded.steps), loaded.notes) == (str(fit.steps), fit.notes)
    design = json.loads(fit.to_json())["model"]["design"]
    assert design["learnt"] == {"kind": {"x": "number", "y": "number"}}


def test_no_rows_unused_columns_or_unused_levels_are_kept(data):
    text = linmod.lm("y ~ . - day - flag", data).to_json()
    assert not any(word in text for word in ("day", "flag", "unused"))
    rng = np.random.default_rng(2)
    large = linmod.ols(rng.normal(size=(200_000, 20)), rng.normal(size=200_000))
    assert len(pickle.dumps(large)) < 20_000
    assert_array_equal(through_pickle(large).se, large.se)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.residuals,
        lambda fit: fit.predict(),
        lambda fit: fit.influence(),
        lambda fit: fit.with_vcov("HC1"),
        lambda fit: fit.update(". ~ . + z"),
    ],
)
def test_what_needs_rows_says_so(ask, data):
    with pytest.raises(DataError, match="rows"):
        ask(through_pickle(linmod.lm("y ~ x", data)))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_keep_their_rows(duplicate, data):
    fit = linmod.lm("y ~ x", data)
    assert_array_equal(duplicate(fit).residuals, fit.residuals)


def test_own_functions_may_give_labels_or_several_columns(data):
    functions = {"side": lambda x: np.where(x > 0, "up", "down"), "two": lambda x: np.c_[x, x**2]}
    fit = linmod.lm("y ~ side(x) + two(w)", data, functions=functions)
    assert_same(linmod.from_json(fit.to_json(), functions=functions), fit, data)


def test_own_functions_are_passed_again_or_pickled_by_name(data):
    fit = linmod.lm("y ~ f(x) + log(w)", data, functions={"f": np.arctan, "idle": lambda x: x})
    with pytest.raises(LinmodError, match=r"your own f\(\).*functions="):
        through_json(fit)
    loaded = linmod.from_json(fit.to_json(), functions={"f": np.arctan, "log": np.sqrt})
    assert_same(loaded, fit, data)
    assert_same(through_pickle(fit), fit, data)


@pytest.mark.parametrize("name", ["format-1.json", "format-1.pickle"])
def test_the_samples_of_format_1_open(name):
    # i <- 1:24
    # d <- data.frame(x = i, z = (i * 7) %% 11, g = c("a", "b", "c")[i %% 3 + 1], w = 1 + i %% 4,
    #                 id = (i - 1) %/% 4, y = (i * i * 5) %% 17 + i / 2)
    # m <- lm(y ~ g + bs(x, df = 4) + poly(z, 2) + offset(z / 4), d, weights = w)
    # coef(m); sqrt(diag(vcovCL(m, cluster = d$id, type = "HC1"))); sigma(m); anova(m)
    # predict(m, data.frame(x = c(2.5, 20), z = c(3, 8), g = c("c", "a")))
    load = linmod.from_json if name.endswith("json") else pickle.loads
    fit = load((SAMPLES / name).read_bytes())
    expected = [
        (3.94802369355758, 1.61844754797445),
        (-0.732992354975047, 2.54239508287043),
        (-0.680753383492807, 1.46217708190432),
        (8.55074496316883, 4.39599164820871),
        (12.2143710060006, 4.63196298783943),
        (5.52448603170601, 5.80033981583719),
        (19.6642364490434, 1.92249350346319),
        (-0.107310538741498, 3.01164078782168),
        (3.98343390288274, 3.18180931669506),
    ]
    assert_allclose(np.column_stack([fit.coef, fit.se]), expected, rtol=1e-10)
    assert_allclose(fit.sigma, 5.51720493485186, rtol=1e-10)
    squares = [15.025, 835.817991084349, 44.6512545183455, 456.593254397305]
    assert_allclose(fit.with_vcov("classical").anova()["sum_sq"], squares, rtol=1e-10)
    new = {"x": [2.5, 20], "z": [3, 8], "g": ["c", "a"]}
    assert_allclose(fit.predict(new), [6.52466262845412, 16.2905912499191], rtol=1e-10)


@pytest.fixture
def text():
    return (SAMPLES / "format-1.json").read_text()


def test_a_file_survives_other_json_tools(text):
    def shortened(number):
        return int(float(number)) if float(number).is_integer() else float(number)

    rewritten = json.dumps(json.loads(text, parse_float=shortened), indent=2, sort_keys=True)
    for version in (rewritten, "\ufeff" + rewritten, rewritten.encode("utf-16")):
        assert_array_equal(linmod.from_json(version).tidy(), linmod.from_json(text).tidy())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: "model.json", "not its name"),
        (lambda text: SAMPLES / "format-1.json", "its contents"),
        (lambda text: b"\xff\xfe\xfd", "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[1, NaN]", "bare NaN"),
        (lambda text: '{"a": 1}', "not a linmod model"),
        (lambda text: text.replace('"version":1', '"version":3'), "version 3.*newer.*Upgrade"),
        (lambda text: text.replace('"version":1', '"version":"1"'), "format version"),
        (lambda text: text.replace('"complete":24', '"complete":25'), "checksum"),
        (lambda text: text.replace('"complete":24', '"complete":1' + "0" * 400), "checksum"),
    ],
)
def test_bad_files_are_refused(change, message, text):
    with pytest.raises(LinmodError, match=message):
        linmod.from_json(change(text))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("design", "learnt", "levels", "g"), ["a", "b"], "not those of this design"),
        (("design", "learnt", "levels", "g"), ["a", "a", "c"], "repeat"),
        (("design", "learnt", "levels", "g"), ["a", "c", "b"], "other names"),
        (("design", "learnt", "levels", "g"), list(map(str, range(20_000))), "coefficients"),
        (("design", "learnt", "width"), {"f(x)": 10**12}, "impossible"),
        (("design", "learnt", "levels"), {}, "lacks"),
        (("terms", "terms", 0), [-1], "unknown variable"),
        (("terms", "variables", 0), {"expression": "__import__('os')"}, "inconsistent"),
        (("coefficients", "estimates", 0), 5.0, "do not follow"),
        (("moments", "scales", 1), 0.3, "impossible"),
        (("covariance", "meat"), [[1.0]], "inconsistent"),
        (("covariance", "df"), -1, "impossible"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_inconsistent_model_is_refused_despite_its_checksum(path, value, message, text):
    with pytest.raises(LinmodError, match=message):
        linmod.from_json(with_value(text, path, value))


@pytest.mark.parametrize("partner", [1, 2])
def test_an_effect_cannot_overlap_itself_or_one_that_is_not_there(partner, data):
    text = linmod.lm("y ~ x | k + g", data).to_json()
    path = ("moments", "absorption", "effects", 1, "partner")
    with pytest.raises(LinmodError, match="not those of this design"):
        linmod.from_json(with_value(text, path, partner))


def with_value(text, path, value):
    model = place = unseal(text)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return seal(model)


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 3)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def test_any_wrong_value_gives_a_model_or_a_clear_error(text):
    values = [None, -1, 0, 2**70, 1e308, np.nan, "x", [], [[]], {}, True]
    rng = random.Random(3)
    for path in paths(unseal(text)):
        for value in rng.sample(values, 4):
            with contextlib.suppress(LinmodError), np.errstate(all="ignore"):
                str(linmod.from_json(with_value(text, path, value)).summary())
