"""The functions that make and compare fits."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, overload

from numpy import ndarray

from . import _core
from .data import frame_in_memory
from .errors import CoreError, LinmodError, choose
from .model import arrays
from .model import compare as comparisons
from .model.fit import Fit
from .model.fitting import expand, finish, fit_frame, make_recipe
from .report.table import Table

if TYPE_CHECKING:
    from .gradient import GradientFit


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    baseline: Mapping[str, Any] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Fit:
    """Fit a linear model, given as an R formula.

    Args:
        formula: Such as `"y ~ x + log(z) * g"`. It is parsed, and never run as code.
        data: A pandas or polars frame, an Arrow table, or a mapping of columns. Or data
            in batches: a polars `LazyFrame`, a DuckDB relation, an Arrow reader or dataset, a
            Dask frame, or any iterable of frames.
        weights: Inverse variances, as a column's name or a vector.
        subset: The rows to use, as a mask or the name of a column that holds one.
        baseline: The level that each named factor's others are measured from.
        missing: Whether incomplete rows are dropped and counted, or refused.
        functions: Your own functions by name, for the formula to call on NumPy arrays.
    """
    frame = frame_in_memory(data)
    if frame is None:
        from .streams import fit_stream

        recipe = make_recipe(None, weights, subset, baseline, functions)
        return fit_stream(formula, data, recipe, missing)
    terms = expand(formula, frame.names)
    return fit_frame(
        Fit, terms, make_recipe(frame, weights, subset, baseline, functions), frame, missing
    )


@overload
def ols(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    names: Sequence[str] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    solver: Literal["direct"] = "direct",
) -> Fit: ...


@overload
def ols(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    names: Sequence[str] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    solver: Literal["gradient"],
) -> "GradientFit": ...


def ols(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    names: Sequence[str] | None = None,
    missing: Literal["drop", "raise"] = "drop",
    solver: Literal["direct", "gradient"] = "direct",
) -> Any:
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
        from .gradient import fit_gradient

        choose("solver", solver, ("direct", "gradient"))
        return fit_gradient(X, y, intercept, weights, names, missing)
    if type(X) is type(y) is ndarray and y.ndim == 1 and weights is None and names is None:
        try:
            core = _core.fit_arrays(X, y, intercept)
        except (CoreError, TypeError):
            pass  # the general route converts what it can, and names what is wrong
        else:
            fit = object.__new__(Fit)
            fit.__dict__.update(_core=core, _describe=(arrays.describe, X, y, intercept))
            return fit if core.is_ordinary and missing == "drop" else finish(fit, missing)
    terms, frame = arrays.terms_and_frame(X, y, names, intercept)
    recipe = make_recipe(frame, weights, None)
    return fit_frame(Fit, terms, recipe, frame, missing, {arrays.POSITIONAL: True})


def anova(*fits: Fit) -> Table:
    """F tests of nested fits, given in any order: `df_resid rss df sum_sq f p`.

    The fits are checked to be nested and to use the same rows. One fit gives its own table.
    """
    if len(fits) == 1 and isinstance(fits[0], Fit):
        return fits[0].anova()
    return comparisons.nested_tests(fits)


def compare(*fits: Fit, names: Sequence[str] | None = None, coefficients: bool = False) -> Table:
    """A row for each fit, with `adj_r2`, `aic`, `bic` and the leave-one-out `loo_rmse`.

    Args:
        fits: The fits.
        names: What to call each. By default, its formula.
        coefficients: Set the coefficients side by side instead, as papers do.
    """
    return comparisons.compare(fits, names, coefficients)


def from_json(
    text: str | bytes, *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Fit:
    """Load a model from `Fit.to_json`. Loading runs no code.

    Args:
        text: The JSON.
        functions: Your own functions again, if the formula calls any.
    """
    from .model import saved

    return saved.from_json(Fit, text, functions)


def set_threads(n: int | None) -> None:
    """Cap the threads that linmod uses. Results have the same bits for any number.

    `None` restores the default: `LINMOD_THREADS`, else `OMP_NUM_THREADS`, else every core.
    """
    if n is not None and not (isinstance(n, Integral) and 1 <= n <= 4096):
        raise LinmodError(
            f"The number of threads must be a whole number from 1 to 4096, not {n!r}."
        )
    _core.set_threads(n or 0)
