"""Figures that have a limit and no peer: memory, start-up, scaling and latency."""

import os
import subprocess
import sys

import numpy as np
from harness import as_columns, best_time, duration, regression

import linmod

MEMORY = """
import re, numpy as np, linmod
random = np.random.default_rng(0)
data = {name: random.random(5_000_000) for name in [*"abcdefghij", "y", "w"]}
data["a"][::100] = np.nan
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
fit, before = linmod.lm, peak()
fit("y ~ . - w", data, weights="w").se
print((peak() - before) / 1024)
"""
START_UP = """
import time, numpy
start = time.perf_counter()
from linmod import lm
print(time.perf_counter() - start)
"""


def in_new_process(code):
    # An installed package has its bytecode, so the first run is allowed to write it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def time_of(job):
    return best_time(job)[0]


def budgets():
    """Each figure's name, its value and its limit, as text."""
    yield (
        "Memory added by a weighted fit of 5e6 × 10 with missing values",
        f"{in_new_process(MEMORY):.1f} MB",
        "16 MB",
    )
    yield (
        "`from linmod import lm` after NumPy",
        duration(min(in_new_process(START_UP) for _ in range(5))),
        "30 ms",
    )

    small, large = regression(2 * 10**6, 10), regression(2 * 10**7, 10)
    growth = time_of(lambda: linmod.ols(*large)) / time_of(lambda: linmod.ols(*small))
    yield "Time of 2e7 × 10 over that of 2e6 × 10", f"{growth:.1f}×", "11×"

    fit = linmod.lm("y ~ x1 + x2 + x3", as_columns(*regression(150, 3)))
    row = {"x1": 1.0, "x2": 2.0, "x3": 3.0}
    yield "Predicting one row from a mapping", duration(time_of(lambda: fit.predict(row))), "20 µs"

    data = as_columns(*regression(10**5, 20))
    text, noise = (
        "~ " + " + ".join(list(data)[:-1]),
        np.random.default_rng(1).standard_normal((100, 10**5)),
    )
    responses = {f"y{k}": data["y"] + noise[k] for k in range(100)}
    data |= responses
    many = time_of(lambda: linmod.lm_each(list(responses), text, data))
    one = time_of(lambda: linmod.lm(f"y {text}", data).se)
    yield "Time of 100 responses over that of one, 1e5 × 20", f"{many / one:.1f}×", "10×"
