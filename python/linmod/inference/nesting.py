"""Factors whose levels belong to those of others, as classes do to schools."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from linmod.data import Mask
from linmod.estimate.record import Estimate

from .predictors import Predictor


class Nest(NamedTuple):
    parents: list[str]
    is_present: Mask  # by its own level, and then by each parent's
    is_implied: list[bool]  # for each parent, whether the factor's own level tells it


def nests(fit: Estimate, factors: Sequence[Predictor]) -> dict[str, Nest]:
    """As in emmeans, a factor is nested in another if each of its levels has just one of the
    other's, or if it is in no term without the other. That matters only where cells are empty.
    """
    if not fit.aliased.any():
        return {}
    design, moments = fit.design, fit.solution.moments
    index = {own.name: design.factors.index(own.factor) for own in factors if own.factor}
    terms = {
        name: {
            t
            for t, parts in enumerate(design.parts)
            for p in parts
            if p[0] != "numeric" and p[1] == i
        }
        for name, i in index.items()
    }
    entangled = {t for t, span in enumerate(design.spans) if fit.entangled[span].any()}
    names = [name for name in index if terms[name] & entangled]
    sizes = {name: len(design.factors[index[name]].levels) for name in names}

    def present(*crossed: str) -> Mask:
        weights = moments.cell_weights([index[name] for name in crossed])
        assert weights is not None, "two factors, or those of one term, are always crossed"
        return weights.reshape([sizes[name] for name in crossed], order="F") > 0

    by_data = {
        (inner, outer)
        for inner, outer in permutations(names, 2)
        if sizes[inner] > sizes[outer] and (present(inner, outer).sum(axis=1) <= 1).all()
    }
    found = {}
    for inner in names:
        written = [x for x in names if terms[inner] < terms[x] and (x, inner) not in by_data]
        implied = [x for x in names if (inner, x) in by_data and x not in written]
        is_present = present(inner, *written)
        for outer in implied:
            shape = (sizes[inner], *[1] * (is_present.ndim - 1), sizes[outer])
            is_present = is_present[..., None] & present(inner, outer).reshape(shape)
        if is_present.ndim > 1 and not np.all(is_present):
            parents = written + implied
            found[inner] = Nest(parents, is_present, [(inner, x) in by_data for x in parents])
    return found
