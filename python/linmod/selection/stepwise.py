"""Model choice by whole terms, on the same rows."""

import math
from dataclasses import replace

import numpy as np

from linmod.errors import LinmodError, choose, listed
from linmod.estimate.arithmetic import ratio
from linmod.estimate.notes import warn_of
from linmod.estimate.record import History, LeastSquares
from linmod.estimate.tails import f_tail
from linmod.inference.squares import containing, extra_squares, require_representable, robust_test
from linmod.inference.tables import joint_test_notes
from linmod.report.table import Table

from . import search
from .refit import refit, refuse_robust
from .scope import read_scope

# A note lists at most this many moves.
MOST_MOVES = 20


def drop1(fit: LeastSquares) -> Table:
    require_representable(fit)
    free = [term for term, wider in enumerate(containing(fit.design.terms)) if not wider]
    df, lost = np.array([(0, 0.0), *(extra_squares(fit, term) for term in free)], dtype=float).T
    rss = fit.statistics.ss_resid + lost
    # In a perfect fit, the log of a sum of squares would be that of rounding.
    aic = search.criterion(fit.n, rss, fit.rank - df, 2) if fit.sigma > 0 else rss * math.nan
    if fit.covariance.is_classical:
        f = ratio(ratio(lost, df), ratio(fit.statistics.ss_resid, fit.df_resid))
    else:
        f = ratio(np.array([0, *(robust_test(fit, term)[1] for term in free)]), df)
    df[0] = lost[0] = math.nan
    p = f_tail(f, df, fit.df_tests)
    return Table(
        {"df": df, "sum_sq": lost, "rss": rss, "aic": aic, "f": f, "p": p},
        ["<none>", *(fit.design.terms.labels[term] for term in free)],
        title=f"Single term deletions: {fit.design.terms.response}",
        notes=joint_test_notes(fit, f[1:]),
        untested=[0],
    )


def step(fit: LeastSquares, scope: object, direction: str, criterion: str) -> LeastSquares:
    refuse_robust(fit, "step()")
    choose("direction", direction, ("both", "backward", "forward"))
    criterion = criterion.lower() if isinstance(criterion, str) else criterion
    choose("criterion", criterion, ("aic", "bic"))
    require_representable(fit)
    _, design, start, lower, upper = terms = read_scope(fit, scope)
    if direction == "forward" and set(upper) <= set(start):
        start = lower  # with nothing to add, the search would be empty: build the model up
    penalty = 2.0 if criterion == "aic" else math.log(fit.n)
    chosen, path = search.search(
        terms._replace(start=start),
        droppable=set() if direction == "forward" else {*start, *upper} - set(lower),
        addable=set() if direction == "backward" else set(upper),
        penalty=penalty,
    )
    moves, ranks, sums, scores = zip(*path, strict=True)
    if not sums[0] > 0:
        raise LinmodError(
            f"The fit is perfect, so its {criterion.upper()} is infinite and there is nothing to "
            'choose by. Start from fewer terms, or use direction="forward".'
        )
    columns = {"move": moves, "df_resid": fit.n - np.array(ranks), "rss": sums, criterion: scores}
    remark = (
        f"Chosen by {criterion.upper()} ({listed(moves[1:], MOST_MOVES) or 'no change'}). "
        "P-values and intervals do not allow for that choice."
    )
    is_same = design is fit.design and chosen == list(range(len(design.parts)))
    result = fit if is_same else refit(fit, design, chosen)
    return with_history(result, fit, Table(columns, title=f"Steps by {criterion.upper()}"), remark)


def with_history(
    result: LeastSquares, origin: LeastSquares, steps: Table | None, remark: str
) -> LeastSquares:
    remarks = [*origin.history.remarks, remark]
    if result.solution.moments.dropped < origin.solution.moments.dropped:
        remarks.append(f"Fitted to the same {origin.n:,} rows as the model that it came from.")
    return warn_of(replace(result, history=History(tuple(remarks), steps)), origin)
