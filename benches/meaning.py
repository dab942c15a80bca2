"""What reading a model costs, and what lags do, each against the plain fit."""

import numpy as np
from harness import as_columns, best_time, duration, regression

from linmod import lm

ROWS = 10**6


def row(name, job, base, limit=""):
    time = best_time(job, 0.3, 0)[0]
    print(f"| {name} | {duration(time)} | {time / base:.1f}× | {limit} |")


def main():
    random = np.random.default_rng(0)
    data = as_columns(*regression(ROWS, 10))
    data |= {"g": random.integers(0, 5, ROWS), "h": random.integers(0, 200, ROWS)}
    data["x3"] = np.abs(data["x3"]) + 1
    print("| On 1e6 rows | Time | Over the fit's | At most |\n|---|--:|--:|--:|")
    for terms, options in [
        ("x1 * x2", {}),
        ("x1 * factor(g) + I(x1^2) + log(x3)", {}),
        ("x1 * factor(g) + I(x1^2) + log(x3)", {"by": "g", "at": {"x3": [1, 2, 3]}}),
        ("bs(x1, df = 8) * x2 + poly(x3, 3)", {}),
        ("(x1 + x2 + x3 + x4 + x5)^2 + x6 + x7 + x8 + x9 + x10", {}),
        ("x1 * factor(h) + x2", {}),
    ]:
        base, fit = best_time(lambda terms=terms: lm(f"y ~ {terms}", data), 0.3, 0)
        name = f"Every slope of `{terms}`{', by group and at values' * bool(options)}"
        row(name, lambda fit=fit, options=options: fit.slopes(**options), base, "3×")

    base = best_time(lambda: lm("y ~ x1 + x2", data), 0.3, 0)[0]
    data |= {"id": np.arange(ROWS) // 10, "t": 2000 + np.arange(ROWS) % 10}
    order = random.permutation(ROWS)
    for name, own in [("sorted", data), ("shuffled", {k: v[order] for k, v in data.items()})]:
        formula = "y ~ lag(x1) + lag(x2, 2)"
        row(
            f"Two lags in a {name} panel",
            lambda own=own, formula=formula: lm(formula, own, unit="id", time="t"),
            base,
        )


if __name__ == "__main__":
    main()
