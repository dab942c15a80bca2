"""What R said about one data set under many kinds of fit. recorded/inference.R wrote it down."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import linmod

RECORDED = json.loads((Path(__file__).parent / "recorded" / "inference.json").read_text())

SMALL = {
    "y": [3.0, 5, 4, 8, 7, 11, 10, 15],
    "x": [1.0, 2, 3, 4, 5, 6, 7, 8],
    "z": [2.0, 1, 4, 3, 7, 5, 9, 6],
    "g": list("aabaabbb"),
    "h": list("uvuvvuvu"),
    "k": list("pqrpqsrs"),
}


def small(**more):
    return {name: np.array(values) for name, values in (SMALL | more).items()}


def make_data(n=80):
    """The same arithmetic as in the R script."""
    i, prime = np.arange(1, n + 1), 1000003

    def u(k):
        return (i * i % prime * (7919 * k * k + 104729) + i * 15485 * k) % prime / prime

    x, s, w = 10 * u(1), u(4), 0.5 + 2 * u(5)
    z = 0.4 * x + 4 * u(2)
    g, h = np.array(list("abc"))[(3 * u(6)).astype(int)], np.where(u(7) < 0.5, "p", "q")
    y = 2 + 0.5 * x - 0.4 * z + (g == "b") * (1 + 0.3 * x) + 0.8 * (h == "q")
    y += (u(9) + u(10) + u(11) - 1.5) * (1 + 0.3 * x)
    return {
        **{"y": y, "x": x, "z": z, "v": u(3), "s": s, "w": w, "t": i, "g": g, "h": h},
        "id": (9 * u(8)).astype(int),
        "w0": np.where(i % 7 == 0, 0, w),
        "gappy": np.where(i % 11 == 3, np.nan, s),
        "keep": i % 5 != 0,
        "twice": 2 * x,
        "k": np.where(g == "c", "p", h),
    }


def quietly(function, *arguments, **options):
    """For calls whose aliasing is meant."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*aliased", linmod.LinmodWarning)
        return function(*arguments, **options)


@cache
def _fit(call, n):
    formula, _, option = call.removeprefix("lm(").removesuffix(")").partition(", d")
    options = dict([option[2:].split(" = ")]) if option else {}
    return quietly(linmod.lm, formula, make_data(n), **options)


def recorded(name, without=()):
    """Runs a test on the `fit` and R's value `r`, for each case in which R gave one."""
    entries = [e for e in RECORDED if e["name"] == name and e["case"] not in without]
    assert entries

    def decorate(test):
        @pytest.mark.parametrize("entry", entries, ids=[e["case"] for e in entries])
        def run(entry):
            test(_fit(entry["fit"], entry["n"][0]), entry["value"])

        return run

    return decorate


def close(ours, theirs, rel=1e-8, abs=0.0):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rel, abs)


def same_columns(table, names, r, rel=1e-8, abs=0.0):
    for name, column in zip(names.split(), r["columns"], strict=True):
        close(table[name], column, rel, abs)
