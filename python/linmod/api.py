"""The functions that make and compare fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, overload

from . import _core
from .data import Data, VectorLike, level_name
from .design.design import Functions
from .errors import LinmodError, choose, is_whole
from .estimate.arrays import fit_matrix
from .estimate.estimators import estimate_under
from .estimate.notes import warn_of
from .estimate.options import expand, make_recipe, open_rows
from .estimate.record import Estimate
from .estimate.rules import rule_of
from .model.fit import Fit
from .report.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .gradient import GradientFit
    from .penalized import PenalizedFit
    from .report.choice import Renaming, Selection, StarChoice
    from .report.side_by_side import Model
    from .selection.regression_table import Stats


def lm(
    formula: str,
    data: Data,
    *,
    weights: VectorLike = None,
    subset: VectorLike = None,
    baseline: Mapping[str, object] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    functions: Functions | None = None,
    unit: str | Sequence[str] | None = None,
    time: str | None = None,
    vcov: str | None = None,
    cluster: VectorLike = None,
) -> Fit:
    """Fit a linear model, given as an R formula.

    Args:
        formula: Such as `"y ~ x + log(z) * g"`. It is parsed, and never run as code.
        data: A pandas or polars frame, an Arrow table, or a mapping of columns. Or data
            in batches: a polars `LazyFrame`, a DuckDB relation, an Arrow reader or dataset, a
            Dask frame, or any iterable of frames.
        weights: Inverse variances, as a column's name, an expression or a vector.
        subset: The rows to use: a mask, a column that holds one, a condition such as
            `"year > 75"`, or integer positions.
        baseline: The level that each named factor's others are measured from.
        missing: Whether incomplete rows are dropped and counted, or refused.
        functions: Your own functions by name, for the formula to call on NumPy arrays.
        unit: The column that names a panel's units, for lags and serial covariances.
        time: The column of periods or dates. The rows may then be in any order.
        vcov: A kind of covariance, as in `Fit.with_vcov`.
        cluster: The clusters, as there. A row that has none is dropped and counted.
    """
    source = open_rows(data)
    recipe = make_recipe(
        source, weights, subset, baseline, missing, functions, unit, time, vcov, cluster
    )
    terms = expand(formula, source, recipe, with_parts=True)
    return Fit(estimate_under(rule_of(recipe), source, terms, recipe))


@overload
def ols(
    X: Data,
    y: VectorLike,
    *,
    intercept: bool = True,
    weights: VectorLike = None,
    names: Sequence[str] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    solver: Literal["direct"] = "direct",
) -> Fit: ...


@overload
def ols(
    X: Data,
    y: VectorLike,
    *,
    intercept: bool = True,
    weights: VectorLike = None,
    names: Sequence[str] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    solver: Literal["gradient"],
) -> GradientFit: ...


def ols(
    X: Data,
    y: VectorLike,
    *,
    intercept: bool = True,
    weights: VectorLike = None,
    names: Sequence[str] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    solver: Literal["direct", "gradient"] = "direct",
) -> Fit | GradientFit:
    """Fit a vector on the columns of a matrix, in any layout. Each column is one term.

    Args:
        X: A row for each observation. It is read in place, never copied.
        y: The response.
        intercept: Whether to add a column of ones.
        weights: Inverse variances.
        names: The columns' names. By default a frame's own, or `x1`, `x2` and so on.
        missing: Whether rows with NaN are dropped and counted, or refused.
        solver: `"gradient"` takes very wide or sparse X. It returns a `GradientFit`, with
            coefficients, predictions and the cost per iteration but no inference.
    """
    if solver != "direct":
        from .estimate.matrices import read_regression
        from .gradient import fit_gradient

        choose("solver", solver, ("direct", "gradient"))
        rows = read_regression(X, y, intercept, weights, names, missing)
        return fit_gradient(rows, bool(intercept))
    return Fit(warn_of(fit_matrix(X, y, intercept, weights, names, missing)))


def _records(fits: Sequence[object], function: str) -> list[Estimate]:
    records = [fit.record for fit in fits if isinstance(fit, Fit)]
    if not fits or len(records) < len(fits):
        has_coef = any(hasattr(fit, "coef") for fit in fits if not isinstance(fit, Fit))
        hint = " compare(..., coefficients=True) takes other kinds." * has_coef
        raise LinmodError(
            f"{function}() takes fits by lm() or ols(), each as an argument: "
            f"{function}(first, second).{hint}"
        )
    return records


def anova(*fits: Fit) -> Table:
    """F tests of nested fits, given in any order: `df_resid rss df sum_sq f p`.

    The fits are checked to be nested and to use the same rows. One fit gives its own table.
    """
    if len(fits) == 1 and isinstance(fits[0], Fit):
        return fits[0].anova()
    from .selection.compare import nested_tests

    return nested_tests([fit.least_squares("anova()") for fit in _records(fits, "anova")])


def compare(
    *fits: Fit | PenalizedFit | GradientFit | Mapping[str, Fit | PenalizedFit],
    names: Sequence[str] | None = None,
    coefficients: bool = False,
    keep: Selection = None,
    drop: Selection = None,
    rename: Renaming = None,
    stars: StarChoice = True,
    digits: int | None = None,
    stats: Stats | None = None,
) -> Table:
    """A row for each fit, with `adj_r2`, `aic`, `bic` and the leave-one-out `loo_rmse`.

    Args:
        fits: The fits, or one mapping of them by name, such as `lm_by` gives. Penalised ones go
            only in a regression table.
        names: What to call each. By default, its formula, or its number in a regression table.
        coefficients: Give the regression table instead, with a column for each fit, as papers
            set it. Any of the options below implies this.
        keep: The terms or coefficients to show, in this order. A factor goes by its column's
            name too, and a compiled regular expression is searched for in the coefficients' names.
        drop: Those to hide. A hidden factor gets a row of Yes and No, as an absorbed effect does.
        rename: New names for coefficients, variables, outcomes, effects and statistics, as a
            mapping or a function. A variable is also renamed within its interactions.
        stars: `False` for none; the p-values that earn them, such as `(0.1, 0.05, 0.01)`; or a
            mapping from marks to p-values.
        digits: The decimals of every estimate and error. By default three, or what a row needs.
        stats: The rows at the foot: any of the columns of `glance()`, `"clusters"`, `"r2_within"`,
            `"first_stage_f"` and `"penalty"`. A mapping among them adds rows of your own, each
            with a value for every fit.
    """
    from .selection import compare as comparisons

    given: list[object] = list(fits)
    if len(given) == 1 and isinstance(named := given[0], Mapping):
        given = list(named.values())
        names = list(map(level_name, named)) if names is None else names
    names = comparisons.checked_names(names, len(given))
    is_plain = stars is True and all(x is None for x in (keep, drop, rename, digits, stats))
    if is_plain and not coefficients:
        return comparisons.compare(_records(given, "compare"), names)
    from .report.choice import Style
    from .report.side_by_side import PAPER_STARS
    from .selection.regression_table import regression_table

    style = Style(PAPER_STARS, keep, drop, rename, stars, digits)
    columns = list(map(_column_of, given or [None]))
    names = names or [f"({number + 1})" for number in range(len(given))]
    mismatch = comparisons.mismatch_note([fit.record for fit in given if isinstance(fit, Fit)])
    return regression_table(dict(zip(names, columns, strict=True)), stats, style, mismatch)


def _column_of(fit: object) -> Model:
    from .gradient import GradientFit
    from .penalized import PenalizedFit
    from .selection.regression_table import column_of, column_without_errors

    if isinstance(fit, PenalizedFit):
        figures = {"n": fit.n, "r2": fit.r2, "penalty": fit.penalty}
        return column_without_errors(fit.coef, fit.design, fit.method, figures)
    if isinstance(fit, GradientFit):
        return column_without_errors(fit.coef, None, "gradient descent", {"n": fit.n, "r2": fit.r2})
    return column_of(_records([fit], "compare")[0])


def pairs(data: Data, columns: Sequence[str] | None = None, *, by: str | None = None) -> Figure:
    """Each numeric column against each other, with histograms and correlations.

    A panel uses the rows that have both of its columns. This needs the extra `plot`.

    Args:
        data: Any frame that `lm` takes.
        columns: The columns to show. By default, every one that holds numbers.
        by: A column whose levels colour the points.
    """
    from .plots import matrix

    return matrix.pairs(data, columns, by)


def from_json(text: str | bytes, *, functions: Functions | None = None) -> Fit | PenalizedFit:
    """Load a model from its `to_json`. Loading runs no code.

    Args:
        text: The JSON.
        functions: Your own functions again, if the formula calls any.
    """
    from .saving import envelope, state

    model = envelope.unseal(text)
    if "shrinkage" not in model:
        return Fit(state.restore(model, functions))
    from .penalized import PenalizedFit, saved

    return PenalizedFit(*saved.restore(model, functions))


def set_threads(n: int | None) -> None:
    """Cap the threads that linmod uses. Results have the same bits for any number.

    `None` restores the default: `LINMOD_THREADS`, else `OMP_NUM_THREADS`, else every core.
    """
    if n is not None and not is_whole(n, 1, 4096):
        raise LinmodError(
            f"The number of threads must be a whole number from 1 to 4096, not {n!r}."
        )
    _core.set_threads(n or 0)
