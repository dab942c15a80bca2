"""Times robust covariances beside their peers.

python benches/covariances.py [WORD ...]
"""

import sys
import warnings

import fereg
import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import as_columns, best_time, duration, regression
from wildboottest.wildboottest import wildboottest

from linmod import lm

ROWS = 10**6
FORMULA = "y ~ " + " + ".join(f"x{j + 1}" for j in range(10))
RANDOM = np.random.default_rng(0)


def clustered(**counts):
    labels = {name: RANDOM.integers(count, size=ROWS) for name, count in counts.items()}
    return pd.DataFrame(as_columns(*regression(ROWS, 10)) | labels)


def two_way(first, second):
    data = clustered(g=first, h=second)
    return (
        lambda: lm(FORMULA, data, cluster=["g", "h"]).se.values,
        lambda: fereg.feols(FORMULA, data, vcov={"CRV1": "g+h"}).se(),
        1e-6,
    )


def jackknife():
    data = clustered(g=50)
    return (
        lambda: lm(FORMULA, data, vcov="CR3", cluster="g").se.values,
        # fereg multiplies by G / (G - 1), and we by its inverse.
        lambda: fereg.feols(FORMULA, data, vcov={"CRV3": "g"}).se() * 49 / 50,
        1e-4,
    )


def wild():
    data = clustered(g=50)
    data["y"] = data.y - (lm(FORMULA, data).coef["x1"] - 0.001) * data.x1
    x = sm.add_constant(data.drop(columns=["y", "g"]))

    def peer():
        options = {"param": "x1", "cluster": data.g, "B": 9999, "seed": 0, "show": False}
        return wildboottest(sm.OLS(data.y, x), **options)["p-value"].astype(float)

    return lambda: lm(FORMULA, data, cluster="g").wild_test("x1")["p"], peer, 0.1


RACES = [
    ("Two-way clusters, 1,000 by 100", 6, "fereg", lambda: two_way(1000, 100)),
    ("Two-way clusters, 10,000 by 1,000", 6, "fereg", lambda: two_way(10_000, 1000)),
    ("CR3, 50 clusters", 15, "fereg", jackknife),
    ("Wild bootstrap, 9,999 draws", 30, "wildboottest", wild),
]


def is_chosen(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


def main():
    warnings.simplefilter("ignore")
    print("| Fit of 1e6 × 10, and | linmod | Peer | Its time | Ratio | Target |")
    print("|---|--:|---|--:|--:|--:|")
    for name, target, peer, make in RACES:
        if is_chosen(name):
            *jobs, rtol = make()
            (ours, answer), (theirs, expected) = map(best_time, jobs)
            np.testing.assert_allclose(answer, expected, rtol)
            cells = name, duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}×"
            print("|", " | ".join(cells), f"| {target}× |", flush=True)


if __name__ == "__main__":
    main()
