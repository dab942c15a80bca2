"""Threads, forks and Ctrl-C."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linmod

needs_unix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


def run(program):
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True, timeout=120)


def test_fits_from_many_threads_agree():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100_000)
    data = {"x": x, "g": rng.choice(list("abc"), len(x)), "y": x + rng.normal(size=len(x))}
    shared = linmod.lm("y ~ x * g", data)

    def work(_):
        fit = linmod.lm("y ~ poly(x, 2) * g", data)
        return np.concatenate([fit.coef.values, fit.residuals, shared.predict(data)]).tobytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(16))) == {work(0)}


@needs_unix
def test_a_forked_child_can_fit():
    run("""
import os, signal, numpy as np, linmod
linmod.set_threads(4)
values = np.random.default_rng(0).normal(size=(300_000, 6))
def fit():
    return linmod.ols(values[:, 1:], values[:, 0]).residuals.tobytes()
before = fit()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(fit() != before)
assert os.waitpid(child, 0)[1] == 0 and fit() == before
""")


@needs_unix
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_fit_that_would_take_hours(threads):
    run(f"""
import os, signal, threading, numpy as np, linmod
signal.signal(signal.SIGINT, signal.default_int_handler)
linmod.set_threads({threads})
rows = 10**11  # every row is the same one, so they take no memory
x, y = np.broadcast_to(np.arange(30.0), (rows, 30)), np.broadcast_to(1.0, rows)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    linmod.ols(x, y)
except KeyboardInterrupt:
    assert linmod.ols([1, 2, 3, 4], [1, 3, 2, 4]).n == 4
else:
    raise SystemExit("the fit was not interrupted")
""")
