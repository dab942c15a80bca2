"""The gradient solver against scikit-learn, on a sparse problem of 1e6 by 1e5.

scikit-learn runs at its default tolerance, and then at the loosest one that is as accurate as
linmod. An error is the largest in any coefficient, against the largest coefficient of
scikit-learn's solution at a tolerance of 1e-15.

    python benches/gradient.py [rows]
"""

import sys
import time

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression

import linmod

VALUES_PER_ROW = 10
ROWS_PER_COLUMN = 10


def problem(rows):
    rng = np.random.default_rng(0)
    columns, stored = rows // ROWS_PER_COLUMN, rows * VALUES_PER_ROW
    indices = rng.integers(0, columns, stored, dtype=np.int32)
    starts = np.arange(0, stored + 1, VALUES_PER_ROW, dtype=np.int32)
    x = sparse.csr_array((rng.normal(1, 1, stored), indices, starts), (rows, columns))
    x.sum_duplicates()
    return x, 2 + x @ rng.normal(size=columns) + rng.normal(size=rows)


def timed(solve, *arguments):
    time.sleep(0.3)  # for the last contender's BLAS threads to go idle
    start = time.perf_counter()
    coefficients = solve(*arguments)
    return time.perf_counter() - start, coefficients


def compare(rows=1_000_000):
    """The name, seconds and error of linmod, of scikit-learn, and of it at equal accuracy."""
    x, y = problem(rows)

    def ours():
        return linmod.ols(x, y, solver="gradient").coef.values

    def theirs(tol):
        model = LinearRegression(tol=tol).fit(x, y)
        return np.r_[model.intercept_, model.coef_]

    reference = theirs(1e-15)

    def row(name, solve, *arguments):
        seconds, coefficients = timed(solve, *arguments)
        return name, seconds, np.abs(coefficients - reference).max() / np.abs(reference).max()

    own, default = row("linmod", ours), row("scikit-learn, default", theirs, 1e-6)
    for tol in (1e-10, 1e-11, 1e-12, 1e-13, 1e-14):
        equal = row(f"scikit-learn, tol={tol:g}", theirs, tol)
        if equal[2] <= own[2]:
            break
    return own, default, equal


if __name__ == "__main__":
    results = compare(*(int(float(text)) for text in sys.argv[1:]))
    for name, seconds, error in results:
        print(f"{name:26}{seconds:7.2f} s   error {error:.0e}   {seconds / results[0][1]:.2f}×")
