"""Random panels, and their fits with dummies by NumPy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd


def panel(seed, rows, levels, parts=1):
    """Factors a to d of uneven sizes. No row connects the `parts` of a and b."""
    random = np.random.default_rng(seed)
    part = random.integers(parts, size=rows)
    codes = [(count * random.random(rows) ** 1.5).astype(int) for count in levels]
    codes[:2] = [own // parts * parts + part for own in codes[:2]]
    data = pd.DataFrame(dict(zip("abcd", codes, strict=True)))
    shared = np.sin(data.a) + np.cos(data.b) + data.c / 3
    for name in "xzu":
        data[name] = random.normal(3, 1, rows) + shared
    data["t"], data["w"] = random.integers(6, size=rows), random.lognormal(size=rows)
    data["y"] = 1.5 * data.x - data.z + 2 * shared + random.normal(size=rows)
    return data


def codes_of(data, name):
    return data.groupby(name.split("^")).ngroup().to_numpy()


def dummies(data, columns):
    """`a^b` is a dummy for each pair, and `a*t` is each dummy of a times t."""
    blocks = []
    for column in columns:
        name, _, slope = column.partition("*")
        codes = codes_of(data, name)
        block = (codes[:, None] == np.arange(codes.max() + 1)).astype(float)
        blocks.append(block * data[slope].to_numpy()[:, None] if slope else block)
    return np.hstack(blocks)


def without_singletons(data, names, weights=None):
    kept = np.ones(len(data), bool) if weights is None else (data[weights] > 0).to_numpy().copy()
    factors = [codes_of(data, name) for name in names]
    while True:
        alone = [kept & (np.bincount(codes, kept)[codes] == 1) for codes in factors]
        if not np.any(alone):
            return kept
        kept &= ~np.any(alone, axis=0)


def with_dummies(data, regressors, columns, weights=None):
    w = np.ones(len(data)) if weights is None else data[weights].to_numpy()
    root, y = np.sqrt(w)[:, None], data.y.to_numpy()
    basis, sizes, _ = np.linalg.svd(dummies(data, columns) * root, full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    net = data[[*regressors, "y"]].to_numpy() * root
    for _ in range(2):
        net = net - basis @ (basis.T @ net)
    x, net_y = net[:, :-1], net[:, -1]
    coef = np.linalg.lstsq(x, net_y)[0]
    left, bread = net_y - x @ coef, np.linalg.inv(x.T @ x)
    n, rss = len(y), left @ left
    df_resid = n - basis.shape[1] - len(coef)
    return SimpleNamespace(
        coef=coef,
        se=np.sqrt(np.diag(bread) * rss / df_resid),
        df_resid=df_resid,
        residuals=left / root[:, 0],
        leverage=(basis**2).sum(axis=1) + ((x @ bread) * x).sum(axis=1),
        r2=1 - rss / (w @ (y - np.average(y, weights=w)) ** 2),
        r2_within=1 - rss / (net_y @ net_y),
        loglik=(np.log(w).sum() - n * (np.log(2 * np.pi * rss / n) + 1)) / 2,
    )
