"""Cleveland's robust local regression, with the defaults of R's `lowess`."""

import numpy as np

from linmod.data import Floats

_SPAN = 2 / 3
_ROBUST_PASSES = 3
_MOST_ROWS = 5_000
_MOST_KNOTS = 60


def lowess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The smooth curve of y on x. A large sample is thinned at random, the same way each time."""
    if len(x) > _MOST_ROWS:
        rows = np.random.default_rng(0).choice(len(x), _MOST_ROWS, replace=False)
        rows = np.union1d(rows, [x.argmin(), x.argmax()])
        x, y = x[rows], y[rows]
    knots = np.unique(x)
    if len(knots) < 2:
        return np.empty(0), np.empty(0)
    if len(knots) > _MOST_KNOTS:
        shares = np.linspace(0, 1, _MOST_KNOTS // 2)
        even = np.linspace(knots[0], knots[-1], len(shares))
        knots = np.union1d(np.quantile(x, shares), even)

    offsets = (x - knots[:, None]) / (knots[-1] - knots[0])
    distances = np.abs(offsets)
    neighbours = max(2, int(_SPAN * len(x) + 1e-7))
    radii = np.partition(distances, neighbours - 1, axis=1)[:, neighbours - 1, None]
    ratios = np.minimum(distances / radii.clip(1e-300), 1)
    nearness = 1 - ratios * ratios * ratios
    nearness *= nearness * nearness

    curve = _local_lines(offsets, y, nearness, np.zeros(len(knots)))
    for _ in range(_ROBUST_PASSES):
        misses = np.abs(y - np.interp(x, knots, curve))
        limit = 6 * np.median(misses)
        if limit <= 1e-7 * misses.mean():
            break
        trust = (1 - np.minimum(misses / limit, 1) ** 2) ** 2
        curve = _local_lines(offsets, y, nearness * trust, curve)
    return knots, curve


def _local_lines(offsets: Floats, y: Floats, weights: Floats, otherwise: Floats) -> Floats:
    """The height at each knot of its weighted line; `otherwise` where no row has weight."""
    totals = weights.sum(axis=1)
    weights = weights / totals.clip(1e-300)[:, None]
    moments = weights * offsets
    centre, mean = moments.sum(axis=1), weights @ y
    variance = np.einsum("ij,ij->i", moments, offsets) - centre**2
    # Rows that are nearly at one x give a height but no slope.
    slope = (moments @ y - centre * mean) / np.where(variance > 1e-6, variance, np.inf)
    return np.where(totals > 0, mean - slope * centre, otherwise)
