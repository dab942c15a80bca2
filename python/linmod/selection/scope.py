"""The terms that a stepwise search may move, and one fit that holds them all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from linmod import _core
from linmod.design import Design
from linmod.design.refusals import missing_counts
from linmod.errors import DataError, LinmodError, listed
from linmod.estimate.fitting import solve
from linmod.estimate.record import LeastSquares
from linmod.formula import Expr, Terms, parse_formula, update_formula


class Scope(NamedTuple):
    """The widest model, and some of its terms by position."""

    solution: _core.Solution
    design: Design
    start: list[int]
    lower: list[int]  # these must stay
    upper: list[int]  # these may be added


def variable_sets(terms: Terms) -> list[frozenset[Expr]]:
    """Each term as the set of its variables, so that `a:b` and `b:a` are equal."""
    return [frozenset(terms.variables[i] for i in term) for term in terms.terms]


def read_scope(fit: LeastSquares, scope: object) -> Scope:
    own = fit.design.terms
    lower, upper = _ends(own, scope)
    if lacking := _beyond(lower, own):
        raise LinmodError(
            f"The lower scope has {listed(lower.labels[term] for term in lacking)}, which the "
            "model lacks. Start from a model that has every term that must stay."
        )
    core, design = _widest(fit, upper)
    positions = {variables: at for at, variables in enumerate(variable_sets(design.terms))}
    located = [[positions[term] for term in variable_sets(terms)] for terms in (own, lower, upper)]
    return Scope(core, design, *located)


def _ends(own: Terms, scope: object) -> tuple[Terms, Terms]:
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
    new = parse_formula(update_formula(terms, change if "~" in change else f"~ {change}")).expand()
    if new.instruments or new.effects not in ((), terms.effects):
        raise LinmodError("A scope names terms only. To change the parts after a |, use update().")
    return new


def _beyond(terms: Terms, others: Terms) -> list[int]:
    """The positions of the terms that the others lack."""
    known = set(variable_sets(others))
    return [at for at, variables in enumerate(variable_sets(terms)) if variables not in known]


def _widest(fit: LeastSquares, upper: Terms) -> tuple[_core.Solution, Design]:
    """A fit with every term of the model and of its scope, on the same rows."""
    own = fit.design
    added = [upper.terms[term] for term in _beyond(upper, own.terms)]
    if not added:
        return fit.solution, own
    written = replace(upper, response=None, intercept=True, offsets=()).write(added)
    terms = _updated(own.terms, written.replace("~", "~ . +", 1))
    source = fit.reopened("step() with a wider scope")
    reading = source.read(terms, own.recipe, own.learnt)
    core, design = solve(reading, reading.solve)
    if core.moments.complete != fit.solution.moments.complete:
        raise DataError(
            "The scope has missing values that would change the rows "
            f"({missing_counts(design, core.moments)}). "
            "Drop those rows first, so that all the models can be compared."
        )
    return core, design
