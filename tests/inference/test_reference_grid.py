"""Adjusted means with `by`, `at`, nesting and contrasts, against emmeans."""

import numpy as np
import pandas as pd
import pytest

from linmod import LinmodError, from_json, lm
from tests.meaning_cases import D, R
from tests.r_cases import close, quietly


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


def test_means_keep_their_digits_beside_powers_of_a_timestamp():
    rng = np.random.default_rng(0)
    t = rng.integers(0, 7 * 86400, 2000) * 1.0
    data = {"g": np.resize(list("abc"), len(t)), "y": (t / t.std()) ** 3 + rng.normal(size=len(t))}

    def tables(start):
        fit = lm("y ~ g * t + I(t^2) + I(t^3)", data | {"t": t + start})
        at, now = {"t": [start + 5000]}, start + 3e5
        turn = f"t + 2 * {now} * I(t^2) + 3 * {now}^2 * I(t^3)"
        means = fit.means("g", at=at)
        return (
            fit.means("g"),
            means,
            means.pairs(),
            fit.slopes(),
            fit.slopes(by="g"),
            fit.estimate(turn),
        )

    for far, near in zip(tables(1.7e9), tables(0), strict=True):
        close(far["estimate"] / near["se"], near["estimate"] / near["se"], 1e-10, 1e-10)
        close(far["se"], near["se"], 1e-10)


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
