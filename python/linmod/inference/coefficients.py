"""What a report needs to know of a model's coefficients to choose, rename and mark them."""

from itertools import product

import numpy as np

from linmod.design import Design, Factor
from linmod.design.factors import FACTOR_FUNCTIONS
from linmod.estimate.record import Estimate
from linmod.formula import Call, Expr, Name
from linmod.report.choice import Coefficient, Piece

_KEEP_LEVELS = set(FACTOR_FUNCTIONS) - {"cut", "interaction"}


def coefficients_of(design: Design) -> list[Coefficient]:
    """Each coefficient with the variables and the levels that it is made from."""
    intercept: tuple[Piece, ...] = (Piece("(Intercept)", "(Intercept)"),)
    found = [intercept] * design.terms.intercept
    for term, indices in enumerate(design.terms.terms):
        pieces = []
        for index, suffixes in zip(indices, design.suffixes(term), strict=True):
            own, factor, baseline = design.variables[index], "", None
            if isinstance(own, Factor) and not own.is_logical:
                factor, (kind, base) = _column_of(design.terms.variables[index]), own.contrast
                if kind == "treatment" and len(suffixes) < len(own.levels):
                    baseline = own.levels[base]
            pieces.append([Piece(own.name(x), own.label, x, factor, baseline) for x in suffixes])
        found += [parts[::-1] for parts in product(*reversed(pieces))]  # the first varies fastest
    return list(map(Coefficient, design.names, found))


def _column_of(factor: Expr) -> str:
    """`year` for `factor(year)`, whose levels are its values, but not for `cut(year, 3)`."""
    source = factor
    while isinstance(source, Call) and source.args and source.function in _KEEP_LEVELS:
        source = source.args[0]
    return str(source if isinstance(source, Name) else factor)


def confounded(fit: Estimate) -> list[int]:
    """The coefficients that have a value only because an aliased one gave way to them."""
    if fit.solution.is_ordinary:
        return []
    return list(map(int, np.flatnonzero(fit.entangled & ~fit.aliased)))
