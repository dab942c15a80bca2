"""Model choice by whole terms, on the same rows. Candidates are solved from the moments."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from linmod import _core
from linmod.data import SUBSET, WEIGHTS, Numbers, as_frame
from linmod.design import Design
from linmod.errors import DataError, LinmodError, choose, listed
from linmod.formula import Terms, parse_formula, update_formula
from linmod.report.table import Table

from .anova import containing
from .compare import row_mismatch
from .fitting import expand, fit_frame, run_on_frame
from .influence import loo_rmse
from .notes import covariance_note, missing_counts
from .record import Record, ratio
from .tables import vif
from .tails import f_tail

F = TypeVar("F", bound=Record)


def _refuse_robust(fit: Record, what: str) -> None:
    if fit._covariance is not None:
        raise LinmodError(
            f"{what} refits, which would lose the {fit._covariance.name} covariance. "
            'Call it on with_vcov("classical"), and with_vcov() on the result.'
        )


def update(fit: F, formula: str, data: Any) -> F:
    _refuse_robust(fit, "update()")
    recipe = fit._design.recipe
    if data is None:
        frame = fit._need_rows("update() with no data").frame.reopened()
    else:
        frame = as_frame(data)
        if given := [name for name in (recipe.weights, recipe.subset) if name in (WEIGHTS, SUBSET)]:
            raise DataError(
                f"The fit's {given[0][1:-1]} belong to its own rows. For new data, call lm()."
            )
    terms = expand(update_formula(fit._design.terms, formula), frame.names)
    missing = "drop" if fit._rows is None else fit._rows.missing
    return fit_frame(type(fit), terms, recipe.for_terms(terms), frame, missing)


def _criterion(n: int, rss: Any, rank: Any, penalty: float) -> Any:
    """As R's `extractAIC`, which leaves out what all the models of these rows share."""
    with np.errstate(divide="ignore"):
        return n * np.log(rss / n) + penalty * rank


def drop1(fit: Record) -> Table:
    design = fit._design
    free = [term for term, others in enumerate(containing(design.terms)) if not others]
    extra = np.array([(0, 0), *(fit._core.extra_squares(term, []) for term in free)], dtype=float)
    df, gained = extra.T
    rss = fit.ss_resid + gained
    aic = _criterion(fit.n, rss, fit.rank - df, 2)
    if fit._covariance is None:
        f = ratio(ratio(gained, df), fit.sigma**2)
    elif fit._aliased.any():
        raise LinmodError("Robust tests of terms need a model with no aliased coefficient.")
    else:
        f = np.array([math.nan, *(fit._wald_of(design.spans[term])[1] for term in free)])
    df[0] = gained[0] = math.nan
    columns = {
        "df": df,
        "sum_sq": gained,
        "rss": rss,
        "aic": aic,
        "f": f,
        "p": f_tail(f, df, fit._df_tests),
    }
    rows = ["<none>", *(design.terms.labels[term] for term in free)]
    return Table(columns, rows, title="Single term deletions", notes=covariance_note(fit))


def _as_sets(terms: Terms) -> list[frozenset[Any]]:
    return [frozenset(terms.variables[i] for i in term) for term in terms.terms]


def _scope(fit: Record, scope: Any) -> tuple[Terms | None, Terms]:
    """The terms that must stay, and those that may be in the model."""
    if isinstance(scope, Mapping) and set(scope) <= {"lower", "upper"}:
        scope = scope.get("lower"), scope.get("upper")
    ends = scope if isinstance(scope, tuple | list) else (None, scope)
    if len(ends) != 2 or not all(isinstance(end, str | None) for end in ends):
        raise LinmodError(
            'scope must be a formula such as "~ . + z", or a pair (lower, upper) of them.'
        )
    own = fit._design.terms
    lower, upper = (
        end and parse_formula(update_formula(own, end if "~" in end else f"~ {end}")).expand()
        for end in ends
    )
    return lower or None, upper or own


def _widest(fit: Record, upper: Terms) -> tuple[_core.Fit, Design]:
    """A fit with every term of the model and of its scope, on the same rows."""
    own = fit._design.terms
    known = set(_as_sets(own))
    added = [
        term
        for term, variables in zip(upper.terms, _as_sets(upper), strict=True)
        if variables not in known
    ]
    if not added:
        return fit._core, fit._design
    right = upper.write(added).partition("~")[2].removesuffix(" - 1")
    terms = parse_formula(update_formula(own, f". ~ . + {right.split(' + offset(')[0]}")).expand()
    frame = fit._need_rows("step() with a wider scope").frame.reopened()
    core, design, _ = run_on_frame(
        _core.Layout.fit, terms, fit._design.recipe, frame, dict(fit._design.learnt)
    )
    if core.moments.complete != fit._core.moments.complete:
        raise DataError(
            f"The scope has missing values that would change the rows ({missing_counts(design, core.moments)}). "
            "Drop those rows first, so that all the models can be compared."
        )
    return core, design


def step(fit: F, scope: Any, direction: str, criterion: str) -> F:
    _refuse_robust(fit, "step()")
    choose("direction", direction, ("both", "backward", "forward"))
    criterion = criterion.lower() if isinstance(criterion, str) else criterion
    choose("criterion", criterion, ("aic", "bic"))
    if not fit.sigma > 0:
        raise LinmodError(
            "The fit is perfect, so its AIC is infinite and there is nothing to choose by."
        )
    lower, upper = _scope(fit, scope)
    core, design = _widest(fit, upper)
    every = _as_sets(design.terms)

    def among(terms: Terms | None) -> set[int]:
        wanted = set(_as_sets(terms)) if terms else set()
        return {index for index, variables in enumerate(every) if variables in wanted}

    start, fixed = among(fit._design.terms), among(lower)
    if len(fixed & start) < len(lower.terms if lower else ()):
        raise LinmodError(
            "The lower scope has terms that the model lacks. Start from a model with them."
        )
    search = _Search(core, design, 2.0 if criterion == "aic" else math.log(fit.n))
    # With nothing to add, a forward search would be empty, so it builds the model up instead.
    start = fixed if direction == "forward" and among(upper) <= start else start
    chosen, path = search.run(
        start,
        set() if direction == "forward" else set(range(len(every))) - fixed,
        set() if direction == "backward" else among(upper),
    )
    moves, ranks, sums, scores = zip(*path, strict=True)
    columns = {"move": moves, "df_resid": fit.n - np.array(ranks), "rss": sums, criterion: scores}
    steps = Table(columns, title=f"Steps by {criterion.upper()}")
    remark = f"Chosen by {criterion.upper()} ({listed(moves[1:], 20) or 'no change'})."
    return _refit(fit, design, chosen)._with(_steps=steps, _remarks=(remark, _CHOSEN))


_CHOSEN = "P-values and intervals do not allow for that choice."


class _Search:
    """A greedy search among the terms of one design."""

    def __init__(self, core: _core.Fit, design: Design, penalty: float) -> None:
        self._core, self._design, self._penalty = core, design, penalty
        self._n = core.moments.n
        self._above = [set(others) for others in containing(design.terms)]
        self._below: list[set[int]] = [set() for _ in self._above]
        for term, others in enumerate(self._above):
            for other in others:
                self._below[other].add(term)

    def _solve(self, chosen: set[int]) -> _core.Fit:
        design = self._design
        if design.factors:  # their coding depends on the other terms
            parts = design.parts_of(design.terms.select(list(chosen)))
        else:
            parts = [design.parts[term] for term in sorted(chosen)]
        return self._core.submodel(design.terms.intercept, parts)

    def _score(self, rank: int, rss: float) -> float:
        return self._n * math.log(rss / self._n) + self._penalty * rank if rss > 0 else -math.inf

    def run(
        self, chosen: set[int], droppable: set[int], addable: set[int]
    ) -> tuple[set[int], list[Any]]:
        path: list[Any] = []
        move, seen = "", {frozenset(chosen)}
        while True:
            current = self._solve(chosen)
            _, rank, *_, rss = current.statistics()
            score = self._score(rank, rss)
            path.append((move or "start", rank, rss, score))
            options = []
            for position, term in enumerate(sorted(chosen)):
                if term in droppable and not self._above[term] & chosen:
                    df, gained = current.extra_squares(position, [])
                    # A wholly aliased term goes first, the latest of them, as in R.
                    options.append(
                        (self._score(rank - df, rss + gained), term)
                        if df
                        else (-math.inf, -term - 1)
                    )
            for term in addable - chosen:
                if self._below[term] <= chosen:
                    _, wider_rank, *_, wider_rss = self._solve(chosen | {term}).statistics()
                    if wider_rank > rank:
                        options.append((self._score(wider_rank, wider_rss), term))
            best, term = min(options, default=(math.inf, 0))
            term = term if term >= 0 else -term - 1
            if not best < score - 1e-7 or frozenset(chosen ^ {term}) in seen:
                return chosen, path
            move = f"{'-' if term in chosen else '+'} {self._design.terms.labels[term]}"
            chosen = chosen ^ {term}
            seen.add(frozenset(chosen))


def _refit(fit: F, design: Design, chosen: set[int]) -> F:
    """Some of a design's terms as a fit of their own, which needs no other column to predict."""
    rows = fit._need_rows("Choosing terms")
    terms = parse_formula(design.terms.select(list(chosen)).formula).expand()
    frame, recipe = rows.frame.reopened(), design.recipe.for_terms(terms)
    learnt = {**design.learnt, "kinds": {}}
    if fit._core.moments.dropped:
        # A dropped term's missing values must not let their rows back in.
        complete = ~np.isnan(fit._per_row("", "weight")[0])
        frame.columns[SUBSET] = Numbers(complete, len(complete), "logical")
        recipe = recipe._replace(subset=SUBSET)
    result = fit_frame(type(fit), terms, recipe, frame, rows.missing, learnt)
    if row_mismatch(result, fit):
        raise DataError("The data were changed after the fit. Fit them again.")
    return result


def drop_collinear(fit: F, threshold: float) -> F:
    _refuse_robust(fit, "drop_collinear()")
    if not (isinstance(threshold, Real) and threshold >= 1):
        raise LinmodError(f"threshold must be a VIF, so at least 1, not {threshold!r}.")
    current, path = fit, [("start", math.nan, fit.adj_r2, loo_rmse(fit))]
    while len(current.terms) > 1:
        # Squared, the adjusted VIF of a term with several columns is on the scale of a plain one.
        inflation = vif(current)["adjusted"] ** 2
        free = [term for term, others in enumerate(containing(current._design.terms)) if not others]
        worst = max(reversed(free), key=lambda term: inflation[term])
        if not inflation[worst] > threshold:
            break
        label = current.terms[worst]
        current = _refit(current, current._design, set(range(len(inflation))) - {worst})
        path.append((f"- {label}", inflation[worst], current.adj_r2, loo_rmse(current)))
    moves, *figures = zip(*path, strict=True)
    columns = {"move": moves} | dict(zip(("vif", "adj_r2", "loo_rmse"), figures, strict=True))
    remarks = [f"No term that can be dropped has a VIF over {threshold:g}."]
    if len(path) > 1:
        dropped = listed((f"{move[2:]} (VIF {value:.3g})" for move, value, *_ in path[1:]), 20)
        remarks = [
            f"Dropped for collinearity: {dropped}. Leave-one-out RMSE went from {path[0][3]:.3g} to {path[-1][3]:.3g}."
        ]
        before = fit.coef.to_dict()
        if flipped := [
            name for name, value in current.coef.items() if value * before.get(name, 0) < 0
        ]:
            remarks.append(f"The sign changed for {listed(flipped)}.")
    return current._with(_steps=Table(columns, title="Steps by VIF"), _remarks=tuple(remarks))
