"""Times robust covariances beside their peers, and awkward ones beside easy ones of their size.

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

from linmod import lm, lm_each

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


def with_levels(rows, levels, formula="y ~ x + factor(g)", batches=0, clusters=1, **options):
    columns = {"x": RANDOM.normal(size=rows), "y": RANDOM.normal(size=rows)}
    columns |= {"t": RANDOM.uniform(1990, 2020, rows), "g": RANDOM.integers(levels, size=rows)}
    data = pd.DataFrame(columns | {"id": RANDOM.integers(clusters, size=rows)})
    source = [data[part::batches].copy() for part in range(batches)] if batches else data
    return lambda: lm(formula, source).with_vcov(**options).se


RACES = [
    ("Two-way clusters, 1,000 by 100", 6, "fereg", lambda: two_way(1000, 100)),
    ("Two-way clusters, 10,000 by 1,000", 6, "fereg", lambda: two_way(10_000, 1000)),
    ("CR3, 50 clusters", 15, "fereg", jackknife),
    ("Wild bootstrap, 9,999 draws", 30, "wildboottest", wild),
]
CLIFFS = [
    ("2,000 levels and 2e5 clusters, over 2,000 clusters", 4, (400_000, 2000),
     {"clusters": 200_000, "cluster": "id"}, {"clusters": 2000, "cluster": "id"}),
    ("HAC with 300 levels, over HC1", 8, (ROWS, 300), {"kind": "HAC"}, {"kind": "HC1"}),
    ("HC1 beside a year's square and 2,000 levels, over no square", 4, (200_000, 2000),
     {"formula": "y ~ t + I(t^2) + factor(g)", "kind": "HC1"},
     {"formula": "y ~ t + factor(g)", "kind": "HC1"}),
    ("HC1 with 1,000 levels in 80 batches, over one", 8, (400_000, 1000),
     {"batches": 80, "kind": "HC1"}, {"batches": 1, "kind": "HC1"}),
]  # fmt: skip


def responses(count):
    data = {f"y{k}": RANDOM.normal(size=60_000) for k in range(count)}
    names, levels = list(data), {"g": np.arange(60_000) % 3000, "x": RANDOM.normal(size=60_000)}
    return lambda: lm_each(names, "~ x + factor(g)", data | levels).se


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
    print("\n| Awkward work | Its time | Ratio | At most |\n|---|--:|--:|--:|")
    for name, most, size, *cases in CLIFFS:
        if is_chosen(name):
            awkward, easy = (best_time(with_levels(*size, **case))[0] for case in cases)
            print(f"| {name} | {duration(awkward)} | {awkward / easy:.1f} | {most} |", flush=True)
    if is_chosen(name := "128 responses with 3,000 levels, over one"):
        awkward, easy = (best_time(responses(count))[0] for count in (128, 1))
        print(f"| {name} | {duration(awkward)} | {awkward / easy:.1f} | 30 |")


if __name__ == "__main__":
    main()
