"""A fit made again, with other terms or on other data."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np

from linmod import _core
from linmod.data import SUBSET, WEIGHTS, Numbers, frame_in_memory
from linmod.design import Design
from linmod.errors import DataError, LinmodError
from linmod.formula import Terms, parse_formula, update_formula

from .arrays import POSITIONAL, inherited_columns
from .compare import row_mismatch
from .fitting import expand, fit_frame
from .record import Record
from .scope import changed_data, require_unchanged

F = TypeVar("F", bound=Record)


def update(fit: F, formula: str, data: Any) -> F:
    refuse_robust(fit, "update()")
    if not isinstance(formula, str):
        raise LinmodError(
            'update() takes a formula such as ". ~ . + z" first. For new rows, pass data=.'
        )
    recipe = fit._design.recipe
    given = [name for name in (recipe.weights, recipe.subset) if name in (WEIGHTS, SUBSET)]
    if data is not None and given:
        raise DataError(
            f"This fit's {given[0][1:-1]}= has a value for each of its own rows, so it cannot go "
            "with new data. Call lm() on them, with this fit's formula."
        )
    if data is not None:
        frame = frame_in_memory(data)
    else:
        frame = None if fit._stream else fit._need_rows("update() with no data").frame.reopened()
    if frame is None:
        from linmod.streams import update_stream

        return update_stream(fit, formula, data)
    terms = expand(update_formula(fit._design.terms, formula), frame.names)
    learnt = inherited_columns(fit._design)
    return fit_frame(type(fit), terms, recipe.for_terms(terms), frame, fit._missing, learnt)


def refuse_robust(fit: Record, what: str) -> None:
    if fit._covariance is not None:
        raise LinmodError(
            f"{what} refits, which would lose the {fit._covariance.name} covariance. "
            'Call it on with_vcov("classical"), and with_vcov() on the result.'
        )


def refit(fit: F, core: _core.Fit, design: Design, chosen: Sequence[int]) -> F:
    """Some of a design's terms as a fit of their own, which needs no other column to predict."""
    if POSITIONAL in design.learnt:
        chosen = sorted(chosen)  # the coefficients stay in the order of the matrix's columns
    terms = parse_formula(design.terms.write(design.terms.terms[term] for term in chosen)).expand()
    if fit._stream is not None:
        result = fit._stream.narrowed(fit, terms, design.learnt)
    else:
        result = _refit_in_memory(fit, terms, design)
    if row_mismatch(result, fit):
        raise changed_data()
    require_unchanged(result, core, design, chosen)
    return result


def _refit_in_memory(fit: F, terms: Terms, design: Design) -> F:
    frame = fit._need_rows(f"The choice is {terms.formula!r}, but fitting it").frame.reopened()
    recipe = design.recipe.for_terms(terms)
    if frees_rows(fit, terms):
        complete = ~np.isnan(fit._per_row("", "weight")[0])
        frame.columns[SUBSET] = Numbers(complete, len(complete), "logical")
        recipe = recipe._replace(subset=SUBSET)
    learnt = deepcopy(design.learnt) | inherited_columns(fit._design)
    learnt["kinds"] = {}
    return fit_frame(type(fit), terms, recipe, frame, fit._missing, learnt)


def frees_rows(fit: Record, terms: Terms) -> bool:
    """Whether a variable that these terms lack has missing values, whose rows must stay out."""
    design = fit._design
    pairs = zip(design.terms.variables, design.variables, strict=True)
    lacking = [variable for expr, variable in pairs if expr not in terms.variables]
    nodes = design.program.upstream(node for variable in lacking for node in variable.nodes)
    inputs = zip(design.program.inputs, fit._core.moments.inputs(), strict=True)
    return any(missing and node in nodes for node, (*_, missing) in inputs)
