"""The terms that a stepwise search may move, and one fit that holds them all."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from linmod import _core
from linmod.design import Design
from linmod.errors import DataError, LinmodError, listed
from linmod.formula import Expr, Terms, parse_formula, update_formula

from .fitting import run_on_frame
from .notes import missing_counts
from .record import Record


class Scope(NamedTuple):
    """The widest model, and some of its terms by position."""

    core: _core.Fit
    design: Design
    start: list[int]
    lower: list[int]  # these must stay
    upper: list[int]  # these may be added


def variable_sets(terms: Terms) -> list[frozenset[Expr]]:
    """Each term as the set of its variables, so that `a:b` and `b:a` are equal."""
    return [frozenset(terms.variables[i] for i in term) for term in terms.terms]


def read_scope(fit: Record, scope: Any) -> Scope:
    own = fit._design.terms
    lower, upper = _ends(own, scope)
    if lacking := _beyond(lower, own):
        raise LinmodError(
            f"The lower scope has {listed(lower.labels[term] for term in lacking)}, which the "
            "model lacks. Start from a model that has every term that must stay."
        )
    core, design = _widest(fit, upper)
    positions = {variables: at for at, variables in enumerate(variable_sets(design.terms))}
    located = [[positions[term] for term in variable_sets(terms)] for terms in (own, lower, upper)]
    if design is not fit._design:
        require_unchanged(fit, core, design, located[0])
    return Scope(core, design, *located)


def changed_data() -> DataError:
    return DataError("The data were changed after the fit. Fit them again.")


def require_unchanged(fit: Record, core: _core.Fit, design: Design, terms: Sequence[int]) -> None:
    """Refuses a fit that is not what these terms give in another reading of the same rows."""
    parts = design.parts_of(design.terms.select(terms))
    _, rank, _, sigma, *_ = core.submodel(design.terms.intercept, parts).statistics()
    # A column at the edge of aliasing can fall either way, and a perfect fit leaves only rounding.
    if rank == fit.rank and sigma > 0 and fit.sigma > 0:
        tolerance = max(1e-7, 10 ** (2 - min(core.digits, fit.digits)))
        if not math.isclose(sigma, fit.sigma, rel_tol=tolerance):
            raise changed_data()


def _ends(own: Terms, scope: Any) -> tuple[Terms, Terms]:
    if isinstance(scope, Mapping) and set(scope) <= {"lower", "upper"}:
        scope = scope.get("lower"), scope.get("upper")
    ends = scope if isinstance(scope, tuple | list) else (None, scope)
    if len(ends) != 2 or not all(isinstance(end, str | None) for end in ends):
        raise LinmodError(
            'scope must be a formula such as "~ . + z", or a pair (lower, upper) of them.'
        )
    lower, upper = ends
    return (
        own.select([]) if lower is None else _updated(own, lower),
        own if upper is None else _updated(own, upper),
    )


def _updated(terms: Terms, change: str) -> Terms:
    return parse_formula(update_formula(terms, change if "~" in change else f"~ {change}")).expand()


def _beyond(terms: Terms, others: Terms) -> list[int]:
    """The positions of the terms that the others lack."""
    known = set(variable_sets(others))
    return [at for at, variables in enumerate(variable_sets(terms)) if variables not in known]


def _widest(fit: Record, upper: Terms) -> tuple[_core.Fit, Design]:
    """A fit with every term of the model and of its scope, on the same rows."""
    own = fit._design
    added = [upper.terms[term] for term in _beyond(upper, own.terms)]
    if not added:
        return fit._core, own
    written = replace(upper, response=None, intercept=True, offsets=()).write(added)
    terms = _updated(own.terms, written.replace("~", "~ . +", 1))
    if fit._stream is not None:
        core, design = fit._stream.widened(fit, terms)
    else:
        frame = fit._need_rows("step() with a wider scope").frame.reopened()
        learnt = deepcopy(own.learnt)
        core, design, _ = run_on_frame(_core.Layout.fit, terms, own.recipe, frame, learnt)
    if core.moments.complete != fit._core.moments.complete:
        raise DataError(
            "The scope has missing values that would change the rows "
            f"({missing_counts(design, core.moments)}). "
            "Drop those rows first, so that all the models can be compared."
        )
    return core, design
