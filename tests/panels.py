"""A small, unbalanced panel, and least squares on its dense model matrix."""

from itertools import pairwise

import numpy as np
import pandas as pd


def make_panel(firms=12, years=9, seed=0):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    x, z, noise = rng.normal(size=(3, len(firm))) + rng.normal(size=(3, firms))[:, firm]
    columns = {"firm": firm, "year": 2000 + year, "state": firm // 3, "x": x, "z": z + x / 2}
    columns |= {"g": rng.choice(list("abc"), len(x)), "k": rng.integers(3, size=len(x))}
    data = pd.DataFrame(columns | {"w": rng.uniform(0.5, 2, len(x)), "y": 0.3 * x + noise})
    return data.sample(frac=0.9, random_state=seed, ignore_index=True)


PANEL = make_panel()


def in_batches(data):
    cuts = [0, 1, len(data) // 3, len(data) // 3, len(data) // 2, len(data)]
    return [data[start:end] for start, end in pairwise(cuts)]


class Dense:
    """The weighted fit of a sum of numbers and factors, with the weights taken into the rows."""

    def __init__(self, formula, data):
        columns = [np.ones((len(data), 1))]
        for term in formula.removeprefix("y ~ ").split(" + "):
            column = data[term.removeprefix("factor(").removesuffix(")")]
            columns.append(column if column.dtype == float else pd.get_dummies(column).iloc[:, 1:])
        root = np.sqrt(data["w"].to_numpy())
        self.x, self.y = np.column_stack(columns) * root[:, None], data["y"].to_numpy() * root
        self.bread, self.df = np.linalg.inv(self.x.T @ self.x), len(data) - self.x.shape[1]
        self.coef = self.refit(slice(None))
        self.pulls = (self.x.T * (self.y - self.x @ self.coef)).T @ self.bread

    def refit(self, rows):
        return np.linalg.lstsq(self.x[rows], self.y[rows])[0]
