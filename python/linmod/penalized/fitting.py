"""`ridge`, `lasso` and `elastic_net`."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import NamedTuple, TypeAlias, Unpack

import numpy as np

from linmod import _core
from linmod.data import Data, VectorLike, as_frame
from linmod.design import Recipe
from linmod.design.folds import Folds
from linmod.design.refusals import refuse_dropped
from linmod.errors import LinmodError, choose, counted, listed, warn
from linmod.estimate.arrays import as_matrix, is_named, matrix_model
from linmod.estimate.estimators import without_lone_levels
from linmod.estimate.matrices import is_sparse_data, read_regression
from linmod.estimate.notes import data_notes, data_warnings
from linmod.estimate.options import Options, expand, make_recipe, open_rows
from linmod.formula import Terms
from linmod.inference.new_rows import is_vector
from linmod.sources import RowSource

from .columns import DesignColumns, MatrixColumns, PenalizedColumns
from .fit import PenalizedFit
from .path import Regression, cross_validated, grid, read_penalties, solve
from .problem import Shrinkage, TallOrWide, is_tall, of_arrays, read_problem

_FOLDS = "(folds)"
_FOR_INFERENCE = ("vcov", "cluster", "lags")

Penalty: TypeAlias = float | Sequence[float] | VectorLike


class PenaltyOptions(Options, total=False):
    """`lm`'s options, and for a matrix those of `ols`."""

    intercept: bool
    names: Sequence[str] | None


class _Data(NamedTuple):
    problem: TallOrWide
    columns: PenalizedColumns
    n: int
    notes: list[str]


def elastic_net(
    formula: Data,
    data: Data,
    *,
    l1_ratio: float = 0.5,
    penalty: Penalty = None,
    folds: VectorLike = 10,
    seed: int = 0,
    standardize: bool = True,
    **options: Unpack[PenaltyOptions],
) -> PenalizedFit:
    """Fit a linear model with a penalty on the size of its coefficients.

    It minimises `RSS / 2n + penalty * (l1_ratio * sum(abs(b)) + (1 - l1_ratio) * sum(b**2) / 2)`
    exactly. The intercept is free, weights are scaled to sum to n, and coefficients come back in
    the data's units.

    Args:
        formula: A formula, as for `lm`; or a matrix X, dense or sparse, as for `ols`.
        data: The data, in memory or in batches; or with a matrix, the response.
        l1_ratio: From 0, which is ridge, to 1, which is the lasso.
        penalty: A number gives that fit. Of a sequence, or by default of 100 values that suit the
            data, the one with the least cross-validated error is chosen.
        folds: A count, a column's name, or a label for each row. Each fold is scaled by its own
            training rows. A dot in the formula leaves the column out.
        seed: How a count deals out the rows.
        standardize: Whether b is measured on columns with a standard deviation (over n) of 1.
        options: Those of `lm`; or with a matrix, those of `ols`.
    """
    return _fit(l1_ratio, formula, data, penalty, folds, seed, standardize, options)


def ridge(
    formula: Data,
    data: Data,
    *,
    penalty: Penalty = None,
    folds: VectorLike = 10,
    seed: int = 0,
    standardize: bool = True,
    **options: Unpack[PenaltyOptions],
) -> PenalizedFit:
    """`elastic_net` with `l1_ratio=0`: it shrinks all coefficients, and steadies collinear ones."""
    return _fit(0, formula, data, penalty, folds, seed, standardize, options)


def lasso(
    formula: Data,
    data: Data,
    *,
    penalty: Penalty = None,
    folds: VectorLike = 10,
    seed: int = 0,
    standardize: bool = True,
    **options: Unpack[PenaltyOptions],
) -> PenalizedFit:
    """`elastic_net` with `l1_ratio=1`: it sets some coefficients to exactly zero."""
    return _fit(1, formula, data, penalty, folds, seed, standardize, options)


def _fit(
    l1_ratio: float,
    formula: Data,
    data: Data,
    penalty: Penalty,
    folds: VectorLike,
    seed: int,
    standardize: bool,
    options: PenaltyOptions,
) -> PenalizedFit:
    if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
        raise LinmodError(f"l1_ratio must be a number from 0 to 1, not {l1_ratio!r}.")
    choose("standardize", standardize, (True, False))
    shrinkage, plan = Shrinkage(float(l1_ratio), bool(standardize)), Folds.of(folds, seed)
    given = None if penalty is None else read_penalties(penalty)
    is_chosen = penalty is None or is_vector(penalty)
    problem, columns, n, notes = _read(formula, data, plan if is_chosen else None, options)
    whole, count = problem.whole, len(problem.fold_weights) if is_chosen else 0
    path = solve(whole, shrinkage, grid(whole, shrinkage, n) if given is None else given)
    path = cross_validated(problem, shrinkage, path) if is_chosen else path
    scales = whole.means(), whole.standard_deviations()
    regression = Regression(columns, shrinkage, path, count, n, *scales, notes, whole)
    return PenalizedFit(regression, path.only(path.best))


def _read(formula: Data, data: Data, folds: Folds | None, options: PenaltyOptions) -> _Data:
    if refused := [f"{name}=" for name in _FOR_INFERENCE if name in options]:
        raise LinmodError(
            f"A penalised fit has no standard errors, so it takes no {listed(refused)}. "
            "To keep groups of rows together, pass their column as folds=."
        )
    if unknown := options.keys() - PenaltyOptions.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}. The penalty's size is penalty=.")
    if not isinstance(formula, str):
        return _of_matrix(formula, data, folds, options)
    if "intercept" in options or "names" in options:
        raise LinmodError("intercept= and names= go with a matrix. In a formula, write + 0 or - 1.")
    source = open_rows(data)
    recipe = make_recipe(source, **options)  # type: ignore[misc]
    terms = expand(formula, source, recipe, () if folds is None else folds.columns)
    read, remarks = without_lone_levels(source, terms, partial(_of_design, source, recipe, folds))
    return read._replace(notes=[*read.notes, *remarks])


def _of_design(source: RowSource, recipe: Recipe, folds: Folds | None, terms: Terms) -> _Data:
    if folds is not None and folds.labels is not None and not folds.columns:
        source.attach(folds.labels, _FOLDS)
        folds = Folds(_FOLDS)
    if source.role == "observed":
        recipe = recipe._replace(folds=folds)
    problem, design, census = read_problem(source.read(terms, recipe), folds)
    if recipe.missing == "raise":
        refuse_dropped(design, census)
    for message in data_warnings(design, census):
        warn(message)
    weights = [census.cell_weights([factor]) for factor in range(len(design.factors))]
    columns = DesignColumns(design, weights, census.n, source)
    return _Data(problem, columns, census.n, data_notes(design, census))


def _of_matrix(x: Data, y: VectorLike, folds: Folds | None, options: PenaltyOptions) -> _Data:
    if refused := options.keys() - {"intercept", "names", "weights", "missing"}:
        raise LinmodError(f"{min(refused)}= goes with a formula, and not with a matrix.")
    intercept, names = options.get("intercept", True), options.get("names")
    weights, missing = options.get("weights"), options.get("missing", "drop")
    if _suits_a_design(x):
        source, terms, recipe = matrix_model(x, y, intercept, weights, names, missing)
        return _of_design(source, recipe, folds, terms)
    rows = read_regression(x, y, intercept, weights, names, missing)
    is_used, codes = slice(None) if rows.weights is None else rows.weights > 0, None
    if folds is not None:
        codes, labels = folds.assign(rows.frame)
        codes = codes[rows.is_complete]
        folds.used(folds.sizes(codes[is_used], labels))
    problem = of_arrays(rows.x, rows.y, rows.weights, bool(intercept), codes)
    own = rows.x, rows.y, rows.weights, rows.is_complete
    dropped = int(np.count_nonzero(~rows.is_complete))
    notes = [f"{counted(dropped, 'row')} dropped for missing values."] * (dropped > 0)
    return _Data(problem, MatrixColumns(rows.names, bool(intercept), own), rows.n, notes)


def _suits_a_design(x: Data) -> bool:
    """A frame may hold factors, which need one. A wide matrix is quicker without."""
    if is_sparse_data(x):
        return False
    if is_named(x):
        return len(as_frame(x).names) < _core.MAX_COEFFICIENTS
    rows, columns = as_matrix(x).shape
    return is_tall(rows, columns, 1)
