"""Adjusted means and their comparisons, against emmeans."""

import numpy as np
import pandas as pd
import pytest

import linmod
from linmod import LinmodError, from_json, lm
from tests.meaning_cases import D, R
from tests.r_cases import close, make_data, quietly, recorded, same_columns, small
from tests.rational import RationalFit, diagonal, exact, roots


@recorded("means")
def test_means(fit, r):
    same_columns(fit.means("g"), "estimate se lower upper", r)


@recorded("cells")
def test_means_of_cells(fit, r):
    same_columns(fit.means(["g", "h"]), "estimate se", r)
    assert fit.means("g:h").rows == ["a p", "b p", "c p", "a q", "b q", "c q"]


@recorded("pairs")
def test_tukey_pairs(fit, r):
    pairs = fit.means("g").pairs()
    estimate, se, lower, upper, t_ratio, p = r["columns"]
    same_columns(pairs, "estimate se t", {"columns": [estimate, se, t_ratio]})
    # R's qtukey is good to four decimals, and its ptukey to about seven.
    same_columns(pairs, "lower upper", {"columns": [lower, upper]}, 0, 1e-4)
    close(pairs["p"], p, 0, 1e-6)


@recorded("pairs_hc3", without=["aliased", "empty_cell"])
def test_robust_pairs(fit, r):
    same_columns(fit.with_vcov("HC3").means("g").pairs(), "estimate se p", r, abs=1e-6)


def numbers(means):
    return [means[name] for name in ("estimate", "se", "lower", "upper")]


def test_means_ignore_the_coding():
    plain = numbers(lm("y ~ x * g + h", make_data()).means("g"))
    for formula in ("y ~ x * C(g, sum) + h", "y ~ x * ordered(g) + h", "y ~ 0 + g + g:x + h"):
        close(numbers(lm(formula, make_data()).means("g")), plain)


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e6)])
def test_means_ignore_units_and_origin(unit, origin):
    data = make_data()
    plain, moved = (
        lm("y ~ t * g", d).means("g") for d in (data, data | {"t": data["t"] * unit + origin})
    )
    close(numbers(moved), numbers(plain))
    close(moved.pairs(), plain.pairs(), 1e-7)


def test_bad_requests_for_means():
    fit = lm("y ~ x + g", small())
    for asked, cause in [("x", "factors are g"), ("G", "Did you mean 'g'"), ([], "name of a")]:
        with pytest.raises(LinmodError, match=cause):
            fit.means(asked)
    with pytest.raises(LinmodError, match="level"):
        fit.means("g").pairs(95)


def test_means_of_a_saturated_fit_have_no_tests():
    pairs = quietly(lm, "y ~ factor(x)", small()).means("x").pairs()
    assert pairs["1 - 2", "estimate"] == pytest.approx(-2) and np.isnan(pairs["p"]).all()


def test_a_condition_on_numbers_follows_their_means():
    data = {"y": [3, 5, 4, 8, 7, 11, 10, 15], "x": range(1, 9), "g": list("aabaabbb")}
    means = linmod.lm("y ~ I(x >= 4) + x + g", data).means("g")
    # emmeans::emmeans(lm(y ~ I(x >= 4) + x + g, data), "g")
    assert means["estimate"] == pytest.approx([8.0625, 6.9375], rel=1e-12)
    assert means.notes == ("Held at the mean: x = 4.5.",)


@pytest.mark.parametrize("case", R["means"], ids=lambda case: f"{case['formula']}: {case['call']}")
def test_means_equal_those_of_emmeans(case):
    fit = quietly(lm, case["formula"], D)
    for same in (fit, from_json(fit.to_json())):
        table = eval(f"fit.{case['call']}", {"fit": same})
        for name, column in zip(("estimate", "se", "lower", "p"), case["columns"], strict=True):
            if name in table:
                close(table[name], column, 1e-9, 1e-12)


def test_the_table_names_its_factors_and_says_where_the_rest_are_held():
    d = D.assign(flag=(D.w > 1) * 1.0)
    means = lm("y ~ g * h + x + z + flag", d).means("g", by="h", at={"x": 2})
    assert means.columns == ["g", "h", "estimate", "se", "lower", "upper"]
    assert means.to_polars().columns == means.columns
    assert list(means["h"]) == list("uuuvvv") and means["a v", "se"] == means["se"][3]
    assert means.notes == (
        "Held at x = 2.",
        f"Held at the mean: z = {D.z.mean():.4g}, flag = 0.75.",
    )
    assert means.pairs().rows[3] == "a - b | v" and "a v" not in str(means)
    assert means.plot().axes[0].get_xlabel() == "g"


@pytest.mark.parametrize("kind", ["classical", "HC3"])
@pytest.mark.parametrize(("start", "span"), [(1_700_000_000, 7 * 86400), (0, 50)])
def test_ten_digits_beside_the_square_of_a_timestamp(start, span, kind):
    rng = np.random.default_rng(0)
    t, b = rng.integers(0, span, 31), np.arange(31) % 2
    y = 50 * (t / span) ** 2 + b + rng.normal(size=31)
    fit = lm("y ~ g * t + I(t^2)", {"y": y, "t": t + start, "g": np.array(list("ab"))[b]})
    fit, t, b = fit.with_vcov(kind), exact(t + start), exact(b)
    truth = RationalFit(np.column_stack([t**0, b, t, t * t, b * t]), exact(y), t**0)
    mean, now = t.sum() / 31, start + 7
    for table, rows in [
        (fit.means("g"), [[1, g, mean, mean**2, g * mean] for g in (0, 1)]),
        (fit.means("g", at={"t": now}).pairs(), [[0, -1, 0, 0, -now]]),
        (fit.slopes(), [[0, 1, 0, 0, mean], [0, 0, 1, 2 * mean, b.sum() / 31]]),
        (fit.estimate(f"Intercept + {now} * t + {now}^2 * I(t^2)"), [[1, 0, now, now**2, 0]]),
    ]:
        rows = np.array(rows, dtype=object)
        close(table["estimate"], rows @ truth.coef, 1e-10)
        close(table["se"], roots(diagonal(rows, truth.covariance(kind))), 1e-10)


def test_a_timestamp_is_held_at_its_exact_mean():
    t = np.arange(72) ** 2 % 7
    far, near = (lm("y ~ g * t", D.assign(y=D.y + 9 * t, t=t + start)) for start in (1.7e12, 0))
    close(far.means("g")["estimate"], near.means("g")["estimate"], 1e-12)


def test_dates_are_set_and_shown_as_dates():
    d = D.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(D.w, "D"))
    fit, plain = lm("y ~ g * day", d), lm("y ~ g * w", d)
    close(fit.means("g", at={"day": "2024-01-04"})["se"], plain.means("g", at={"w": 3})["se"])
    close(fit.slopes("day")["estimate"], plain.slopes("w")["estimate"])
    assert "day = 2024-01-03T12:00:00" in str(fit.means("g"))


def test_an_empty_cell_of_crossed_factors_cannot_be_estimated():
    means = quietly(lm, "y ~ g * h", D[(D.g != "a") | (D.h != "v")]).means("g")
    assert np.isnan(means["estimate"]).tolist() == [True, False, False]
    assert np.isnan(means.pairs(adjust="holm")["p"]).tolist() == [True, True, False]


def test_bad_requests():
    fit = lm("y ~ g * h + x + f(z)", D, functions={"f": np.tanh})
    for request, message in [
        (lambda: fit.means("g", by="g"), "both compared"),
        (lambda: fit.means("g", at={"h": "w"}), "no level 'w'"),
        (lambda: fit.means("g", at={"x": "high"}), "finite numbers"),
        (lambda: fit.means("g", at={"xx": 1}), "not a variable"),
        (lambda: fit.means("g").contrast([1, -1]), "3 finite weights"),
        (lambda: fit.means("g").contrast({"a": 1, "d": -1}), "no mean 'd'"),
        (lambda: fit.means("g").pairs(adjust="sidak"), "adjust must be"),
        (lambda: lm("y ~ g | h", D).means("g"), r"use slopes\(\)"),
    ]:
        with pytest.raises(LinmodError, match=message):
            request()


def test_a_number_with_gaps_is_held_at_what_fills_them():
    fit = lm("y ~ g + ifelse(is.na(x), 3, x)", D.assign(x=D.x.mask(D.w == 1)))
    close(fit.means("g")["estimate"], fit.predict({"g": list("abc"), "x": 3}))
    assert "Taken as missing" in fit.means("g").notes[0]


@pytest.mark.parametrize(
    "labelled",
    [
        pd.Series,
        lambda own: [pd.Series(own)],
        lambda own: {"one": pd.Series(own)},
        lambda own: pd.DataFrame({"one": own}),
        lambda own: linmod.Vector(np.array(list(own.values())), list(own)),
        lambda own: pd.Series([own[name] for name in sorted(own)]),
    ],
)
def test_labelled_weights_pair_by_label(labelled):
    means = lm("Sepal.Length ~ Species", linmod.datasets.iris()).means("Species")
    weights = labelled({"virginica": 1, "setosa": -1, "versicolor": 0})
    close(means.contrast(weights)["estimate"], [6.588 - 5.006])


def test_by_takes_an_index_of_names():
    fit = lm("strength ~ batch + grit + speed", linmod.datasets.ceramics())
    by = pd.Index(["grit", "speed"])
    assert len(fit.means("batch", by=by)) == 8
    assert len(fit.slopes("batch", by=by)) == 4
