"""Several fits at once: nested F tests, and a table to choose by."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linmod.data import Array
from linmod.design import Design
from linmod.diagnostics.auxiliary import regress_on_columns
from linmod.diagnostics.influence import loo_rmse
from linmod.errors import DataError, LinmodError, as_names, warn
from linmod.estimate.arithmetic import ratio
from linmod.estimate.record import Estimate, LeastSquares
from linmod.estimate.tails import f_tail
from linmod.inference.squares import require_representable
from linmod.inference.tables import figure, joint_test_notes
from linmod.report.table import Table

from .scope import variable_sets

_OTHER_ROWS, _NOT_NESTED = "have different responses or rows", "are not nested"


def nested_tests(fits: Sequence[LeastSquares]) -> Table:
    fits = sorted(fits, key=lambda fit: fit.rank)
    for small, large in pairwise(fits):
        require_representable(large)
        _require_nested(small, large)
    largest = fits[-1]
    rss = np.array([fit.statistics.ss_resid for fit in fits])
    df_resid = np.array([fit.df_resid for fit in fits])
    df = np.abs(np.diff(df_resid, prepend=np.nan))
    gained = np.where(df == 0, 0.0, np.maximum(-np.diff(rss, prepend=np.nan), 0))
    columns: dict[str, Array] = {"df_resid": df_resid, "rss": rss, "df": df, "sum_sq": gained}
    if all(fit.covariance.is_classical for fit in fits):
        columns["f"] = ratio(ratio(gained, df), ratio(rss[-1], df_resid[-1]))
    else:
        columns["f"] = np.array(
            [math.nan, *(_wald(small, large, largest) for small, large in pairwise(fits))]
        )
    columns["p"] = f_tail(columns["f"], df, largest.df_tests)
    labels = _distinct([fit.design.terms.formula for fit in fits])
    notes = joint_test_notes(largest, columns["f"][df > 0])
    return Table(
        columns, labels, title="Nested F tests", notes=notes, index_name="model", untested=[0]
    )


def _distinct(labels: list[str]) -> list[str]:
    is_unique = len(set(labels)) == len(labels)
    return labels if is_unique else [f"{i + 1}: {label}" for i, label in enumerate(labels)]


def _wald(small: Estimate, large: Estimate, largest: Estimate) -> float:
    first, name, last = (fit.covariance.name for fit in (small, large, largest))
    if large.covariance.is_classical or name != last or first not in ("classical", name):
        raise LinmodError("The fits have different covariances. Give all the same with_vcov().")

    def columns(design: Design) -> list[tuple[frozenset[str], ...]]:
        """Each one's term and name, with their parts in any order."""
        spans = zip(design.terms.labels, design.spans, strict=True)
        terms = {column: label for label, span in spans for column in span}
        pairs = ((terms.get(column, ""), name) for column, name in enumerate(design.names))
        return [(frozenset(term.split(":")), frozenset(name.split(":"))) for term, name in pairs]

    kept, every = set(columns(small.design)), columns(large.design)
    same_effects = set(small.design.terms.effects) == set(large.design.terms.effects)
    if not (same_effects and kept <= set(every)) or large.aliased.any():
        raise LinmodError(
            "Under a robust covariance, the smaller fit must only leave out coefficients of the "
            "larger, which must have none aliased. Use test() on the larger fit."
        )
    return large.wald_of([j for j, name in enumerate(every) if name not in kept])


def _row_mismatch(first: Estimate, second: Estimate) -> str:
    """How two fits differ in their rows, as far as their moments show."""
    if first.n != second.n:
        return f"use different rows ({first.n:,} and {second.n:,}), perhaps through missing values"
    one, other = first.solution.moments, second.solution.moments
    if not math.isclose(one.total_weight, other.total_weight, rel_tol=1e-9):
        return "have different weights"
    y, other_y = one.response(), other.response()
    slack = 1e-9 * (y.norm / math.sqrt(one.total_weight)) + 1e-15 * abs(y.mean)
    is_same = abs(y.mean - other_y.mean) <= slack and math.isclose(y.norm, other_y.norm)
    terms, other_terms = first.design.terms, second.design.terms
    # The moments are of the response less the offset, and net of the effects, so
    # where those differ only its name can tell.
    if (terms.offsets, terms.effects) != (other_terms.offsets, other_terms.effects):
        is_same = terms.response == other_terms.response
    return "" if is_same else _OTHER_ROWS


def _require_nested(small: LeastSquares, large: LeastSquares) -> None:
    both = f"The fits {small.design.terms.formula!r} and {large.design.terms.formula!r}"
    mismatch = _row_mismatch(small, large)
    if not (mismatch or _is_submodel(small, large)):
        mismatch = _mismatch_in_rows(small, large)
    if mismatch == _NOT_NESTED:
        raise LinmodError(f"{both} are not nested, so there is no F test. Use compare().")
    if mismatch:
        raise DataError(f"{both} {mismatch}. Fit both to the same response on the same rows.")


def _is_submodel(small: LeastSquares, large: LeastSquares) -> bool:
    """Whether the large fit's moments give the small fit, which settles it without the rows."""
    wide, narrow = large.design.terms, small.design.terms
    positions = {variables: at for at, variables in enumerate(variable_sets(wide))}
    wanted = variable_sets(narrow)
    is_within = all(term in positions for term in wanted) and narrow.intercept <= wide.intercept
    if not is_within or (narrow.offsets, narrow.effects) != (wide.offsets, wide.effects):
        return False
    terms = replace(wide.select([positions[term] for term in wanted]), intercept=narrow.intercept)
    submodel = large.solution.submodel(terms.intercept, large.design.parts_of(terms))
    again = submodel.statistics()
    if again.rank != small.rank or not math.isclose(again.sigma, small.sigma, rel_tol=1e-10):
        return False
    # Rows in another order can leave sigma alone. Slopes show it, but only where no coding enters.
    if small.design.factors or small.aliased.any():
        return True
    return np.allclose(np.sort(submodel.coefficients()), np.sort(small.coef.values), 1e-6, 0)


def _mismatch_in_rows(small: LeastSquares, large: LeastSquares) -> str:
    purpose = "Checking that these fits are nested"
    (fitted, residual, weight), (wide_fitted, wide_residual, wide_weight) = (
        fit.per_row(purpose, "fitted", "residual", "weight") for fit in (small, large)
    )
    used, wide_used = weight > 0, wide_weight > 0
    y, wide_y = (fitted + residual)[used], (wide_fitted + wide_residual)[wide_used]
    slack = 1e-9 * y.std() + 1e-14 * np.abs(y).max()
    has_same_weights = np.allclose(weight[used], wide_weight[wide_used], 1e-12, 0)
    if not (has_same_weights and np.abs(y - wide_y).max() <= slack):
        return _OTHER_ROWS
    # The larger model holds the smaller if it holds an arbitrary one of its fitted vectors.
    arbitrary = np.random.default_rng(0).uniform(1, 2, (1, len(small.aliased)))
    member = small.solution.whitened(small.all_rows("").inputs, "fitted", arbitrary)[0][used]
    one, other = small.design.terms, large.design.terms
    if one.offsets != other.offsets or not set(one.effects) <= set(other.effects):
        gap = fitted[used] - wide_fitted[wide_used]
        member = member + gap / (np.linalg.norm(gap * np.sqrt(weight[used])) or 1.0)
    response = np.full(len(wide_used), np.nan)
    response[wide_used] = member
    left = regress_on_columns(large, response, is_weighted=True).statistics().ss_resid
    return "" if left < 1e-12 else _NOT_NESTED


def checked_names(names: Sequence[str] | None, count: int) -> list[str] | None:
    names = None if names is None else as_names("names", names)
    if names is not None and not len(names) == len(set(names)) == count:
        raise LinmodError(f"names= needs {count} different names, one for each fit.")
    return names


def mismatch_note(fits: Sequence[Estimate]) -> str:
    """Why some fits' statistics cannot be compared, if they cannot."""
    mismatch = next(filter(None, (_row_mismatch(fits[0], fit) for fit in fits[1:])), "")
    return mismatch and f"The fits {mismatch}, so their fit statistics cannot be compared."


def compare(fits: Sequence[Estimate], names: Sequence[str] | None) -> Table:
    notes = []
    if mismatch := mismatch_note(fits):
        notes.append(mismatch)
        warn(mismatch)
    columns = {
        key: [figure(fit, key) for fit in fits] for key in ("n", "rank", "adj_r2", "aic", "bic")
    }
    plain = [fit for fit in fits if isinstance(fit, LeastSquares) and fit.has_leverages]
    errors: dict[Estimate, float] = {fit: loo_rmse(fit, "compare()") for fit in plain}
    columns["loo_rmse"] = [errors.get(fit, math.nan) for fit in fits]
    if any(map(math.isnan, columns["loo_rmse"])):
        notes.append(
            "loo_rmse needs the fitted rows and the leverages of least squares, and is NaN without."
            + " With absorbed effects, none may be 1." * any(map(math.isnan, errors.values()))
        )
    labels = list(names or _distinct([fit.design.terms.formula for fit in fits]))
    title = "Fits compared: smaller aic, bic and loo_rmse are better"
    return Table(columns, labels, title=title, notes=notes, index_name="model")
