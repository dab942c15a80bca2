"""Model choice by whole terms, on the same rows."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np

from linmod.data import SUBSET, WEIGHTS, Numbers, frame_in_memory
from linmod.design import Design, Factor
from linmod.errors import DataError, LinmodError, choose, listed
from linmod.formula import Terms, parse_formula, update_formula
from linmod.report.table import Table

from . import search
from .arrays import POSITIONAL
from .compare import row_mismatch
from .fitting import expand, fit_frame
from .influence import loo_rmse
from .record import Record, ratio
from .scope import read_scope
from .squares import ExtraSquares, containing, require_representable, robust_chi_squared
from .tables import joint_test_notes, vif
from .tails import f_tail, is_number

F = TypeVar("F", bound=Record)

# A note lists at most this many moves.
_MOST_MOVES = 20


def update(fit: F, formula: str, data: Any) -> F:
    _refuse_robust(fit, "update()")
    if not isinstance(formula, str):
        raise LinmodError(
            'update() takes a formula such as ". ~ . + z" first. For new rows, pass data=.'
        )
    recipe = fit._design.recipe
    given = [name for name in (recipe.weights, recipe.subset) if name in (WEIGHTS, SUBSET)]
    if data is not None and given:
        raise DataError(
            f"This fit's {given[0][1:-1]}= has a value for each of its own rows, so it cannot go "
            "with new data. Call lm() on them."
        )
    if data is not None:
        frame = frame_in_memory(data)
    else:
        frame = None if fit._stream else fit._need_rows("update() with no data").frame.reopened()
    if frame is None:
        from linmod.streams import update_stream

        return update_stream(fit, formula, data)
    terms = expand(update_formula(fit._design.terms, formula), frame.names)
    return fit_frame(type(fit), terms, recipe.for_terms(terms), frame, fit._missing)


def drop1(fit: Record) -> Table:
    require_representable(fit)
    free, squares = _free_terms(fit), ExtraSquares(fit)
    df, lost = np.array([(0, 0.0), *map(squares.of, free)], dtype=float).T
    rss = fit.ss_resid + lost
    # In a perfect fit, the log of a sum of squares would be that of rounding.
    aic = search.criterion(fit.n, rss, fit.rank - df, 2) if fit.sigma > 0 else rss * math.nan
    if fit._covariance is None:
        f = ratio(ratio(lost, df), ratio(fit.ss_resid, fit.df_resid))
    else:
        f = ratio(np.array([0, *(robust_chi_squared(fit, [term]) for term in free)]), df)
    df[0] = lost[0] = math.nan
    p = f_tail(f, df, fit._df_tests)
    return Table(
        {"df": df, "sum_sq": lost, "rss": rss, "aic": aic, "f": f, "p": p},
        ["<none>", *(fit._design.terms.labels[term] for term in free)],
        title=f"Single term deletions: {fit._design.terms.response}",
        notes=joint_test_notes(fit, f[1:]),
        untested=[0],
    )


def step(fit: F, scope: Any, direction: str, criterion: str) -> F:
    _refuse_robust(fit, "step()")
    choose("direction", direction, ("both", "backward", "forward"))
    criterion = criterion.lower() if isinstance(criterion, str) else criterion
    choose("criterion", criterion, ("aic", "bic"))
    require_representable(fit)
    core, design, start, lower, upper = read_scope(fit, scope)
    if direction == "forward" and set(upper) <= set(start):
        start = lower  # with nothing to add, the search would be empty: build the model up
    penalty = 2.0 if criterion == "aic" else math.log(fit.n)
    chosen, path = search.Search(core, design, penalty).run(
        start,
        droppable=set() if direction == "forward" else {*start, *upper} - set(lower),
        addable=set() if direction == "backward" else set(upper),
    )
    moves, ranks, sums, scores = zip(*path, strict=True)
    if not sums[0] > 0:
        raise LinmodError(
            f"The fit is perfect, so its {criterion.upper()} is infinite and there is nothing to "
            'choose by. Start from fewer terms, or use direction="forward".'
        )
    columns = {"move": moves, "df_resid": fit.n - np.array(ranks), "rss": sums, criterion: scores}
    remark = (
        f"Chosen by {criterion.upper()} ({listed(moves[1:], _MOST_MOVES) or 'no change'}). "
        "P-values and intervals do not allow for that choice."
    )
    is_same = design is fit._design and chosen == list(range(len(design.parts)))
    result = fit if is_same else _refit(fit, design, chosen)
    return _with_history(result, fit, Table(columns, title=f"Steps by {criterion.upper()}"), remark)


def drop_collinear(fit: F, threshold: float) -> F:
    _refuse_robust(fit, "drop_collinear()")
    if not (is_number(threshold) and threshold >= 1):
        raise LinmodError(f"threshold must be a VIF, so at least 1, not {threshold!r}.")
    current, path = fit, [("start", math.nan, fit.adj_r2, loo_rmse(fit))]
    while len(labels := current.terms) > 1:
        # Squared, the adjusted VIF of a term with several columns is on the scale of a plain one.
        inflation = vif(current)["adjusted"] ** 2
        # Two terms alone have the same VIF but for rounding. The later gives way, as in aliasing.
        free = _free_terms(current)
        largest = inflation[free].max()
        if not largest > threshold:
            break
        worst = max(term for term in free if inflation[term] >= largest * (1 - 1e-9))
        current = _refit(current, current._design, [t for t in range(len(labels)) if t != worst])
        path.append((f"- {labels[worst]}", largest, current.adj_r2, loo_rmse(current)))
    columns = dict(zip(("move", "vif", "adj_r2", "loo_rmse"), zip(*path, strict=True), strict=True))
    steps = Table(columns, title="Steps by VIF", untested=[0])
    return _with_history(current, fit, steps, _cost(fit, current, steps, threshold))


def _cost(before: Record, after: Record, steps: Table, threshold: float) -> str:
    """What `drop_collinear` did, in words."""
    if len(steps) == 1:
        return f"No term that can be dropped has a VIF over {threshold:g}."
    moves = zip(steps["move"][1:], steps["vif"][1:], strict=True)
    dropped = listed((f"{move[2:]} (VIF {value:.3g})" for move, value in moves), _MOST_MOVES)
    first, last = steps["loo_rmse"][[0, -1]]
    remark = f"Dropped for collinearity: {dropped}. "
    if math.isnan(first + last):
        remark += "Leave-one-out RMSE is undefined, as a row has leverage 1."
    else:
        remark += f"Leave-one-out RMSE went from {first:.3g} to {last:.3g}."
    signs = dict(zip(before.names, np.sign(before.coef.values), strict=True))
    flipped = [name for name, value in after.coef.items() if value * signs.get(name, 0) < 0]
    flipped = [name for name in flipped if name != "(Intercept)"]
    return f"{remark} The sign changed for {listed(flipped)}." if flipped else remark


def _refuse_robust(fit: Record, what: str) -> None:
    if fit._covariance is not None:
        raise LinmodError(
            f"{what} refits, which would lose the {fit._covariance.name} covariance. "
            'Call it on with_vcov("classical"), and with_vcov() on the result.'
        )


def _free_terms(fit: Record) -> list[int]:
    """The terms that no interaction needs."""
    return [term for term, others in enumerate(containing(fit._design.terms)) if not others]


def _with_history(result: F, origin: Record, steps: Table, remark: str) -> F:
    remarks = [*origin._remarks, remark]
    if result._core.moments.dropped < origin._core.moments.dropped:
        remarks.append(f"Fitted to the same {origin.n:,} rows as the model that it came from.")
    return result._with(_steps=steps, _remarks=tuple(remarks))


def _refit(fit: F, design: Design, chosen: Sequence[int]) -> F:
    """Some of a design's terms as a fit of their own, which needs no other column to predict."""
    if POSITIONAL in design.learnt:
        chosen = sorted(chosen)  # a new matrix has its columns in the order of the old
    terms = parse_formula(design.terms.write(design.terms.terms[term] for term in chosen)).expand()
    if fit._stream is not None:
        result = fit._stream.narrowed(fit, terms, design.learnt)
    else:
        result = _refit_in_memory(fit, terms, design)
    if row_mismatch(result, fit):
        raise DataError("The data were changed after the fit. Fit them again.")
    return result


def _refit_in_memory(fit: F, terms: Terms, design: Design) -> F:
    frame = fit._need_rows("Refitting the chosen terms").frame.reopened()
    recipe = design.recipe.for_terms(terms)
    if _frees_rows(fit, terms):
        complete = ~np.isnan(fit._per_row("", "weight")[0])
        frame.columns[SUBSET] = Numbers(complete, len(complete), "logical")
        recipe = recipe._replace(subset=SUBSET)
    learnt: dict[str, Any] = deepcopy(design.learnt) | {"kinds": {}}
    return fit_frame(type(fit), terms, recipe, frame, fit._missing, learnt)


def _frees_rows(fit: Record, terms: Terms) -> bool:
    """Whether a variable that these terms lack has missing values, whose rows must stay out."""
    design = fit._design
    pairs = zip(design.terms.variables, design.variables, strict=True)
    roots: list[int | None] = []
    for expr, variable in pairs:
        if expr not in terms.variables:
            width = 1 if isinstance(variable, Factor) else len(variable.suffixes)
            roots += range(variable.node, variable.node + width)
    nodes = design.program.upstream(roots)
    inputs = zip(design.program.inputs, fit._core.moments.inputs(), strict=True)
    return any(missing and node in nodes for node, (*_, missing) in inputs)
