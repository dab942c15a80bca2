"""Regressions of other values on a fit's own columns."""

from collections.abc import Sequence
from dataclasses import replace

from linmod import _core
from linmod.data import Floats
from linmod.estimate.record import LeastSquares


def regress_on_columns(
    fit: LeastSquares,
    response: Floats,
    *,
    is_weighted: bool,
    with_intercept: bool = False,
    powers: tuple[Floats, Sequence[int]] | None = None,
) -> _core.Solution:
    """Fits a value for each input row, NaN where it is left out. `powers` adds terms at the end."""
    design = fit.design
    program, inputs = design.program.copy(), [*fit.all_rows("This").inputs, response]
    terms = replace(
        design.terms, intercept=design.terms.intercept or (with_intercept and not design.effects)
    )
    parts = design.parts_of(terms)
    program.nodes.append(None)
    target = len(program.nodes) - 1
    if powers is not None:
        program.nodes.append(None)
        inputs.append(powers[0])
        parts += [[("numeric", program.power(target + 1, power), 1)] for power in powers[1]]
    # A level may have only rows that are left out here; its column is then aliased.
    factors = [(node, count, contrast, True) for node, count, contrast, _ in design.core_factors()]
    return _core.Layout(
        program.nodes,
        [target],
        parts,
        intercept=terms.intercept,
        factors=factors,
        weight=design.weight if is_weighted else None,
        effects=[effect.for_core() for effect in design.effects],
    ).fit(inputs)
