"""Fits on a matrix and a vector, as a formula with one term for each column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from linmod import _core
from linmod.caching import cached_property
from linmod.data import (
    WEIGHTS,
    Array,
    Column,
    Data,
    Frame,
    Index,
    MatrixFrame,
    Numbers,
    VectorLike,
    as_frame,
    library_of,
)
from linmod.data.frames import has_index
from linmod.design import Design, Recipe, build_design
from linmod.design.learnt import as_numbers
from linmod.errors import DataError, as_names, choose
from linmod.formula import Name, Terms
from linmod.report.table import Table
from linmod.sources import InMemory

from .fitting import least_squares
from .options import make_recipe
from .record import LeastSquares


def fit_matrix(
    x: Data,
    y: VectorLike,
    intercept: bool,
    weights: VectorLike = None,
    names: Sequence[str] | None = None,
    missing: str = "drop",
) -> LeastSquares:
    if type(x) is type(y) is ndarray and names is None and str(missing) == "drop":
        arrays = (x, y) if weights is None else (x, y, weights)
        try:
            if type(last := arrays[-1]) is ndarray and y.ndim == last.ndim == 1:
                width = x.shape[1] if x.ndim == 2 else 1
                design, layout = _unnamed(width, intercept, weights is not None)
                return LeastSquares(layout.fit(arrays), design, _Unnamed(x, y, weights))
        except (DataError, TypeError):
            pass  # the general route converts what it can, and names what is wrong
    return least_squares(*matrix_model(x, y, intercept, weights, names, missing))


@lru_cache(maxsize=32, typed=True)
def _unnamed(width: int, intercept: bool, is_weighted: bool) -> tuple[Design, _core.Layout]:
    """The design of any matrix of this width. It takes longer than a small fit."""
    x, y = np.empty((0, width)), np.empty(0)
    source, terms, recipe = matrix_model(x, y, intercept, y if is_weighted else None)
    design = build_design(terms, recipe, None, as_numbers([*source.frame.names, WEIGHTS]))
    return design, design.layout()


class _Unnamed(InMemory):
    """Arrays whose columns are not split and named until they are read again."""

    def __init__(self, x: Array, y: Array, weights: VectorLike) -> None:
        self._arrays = x, y, weights

    @cached_property
    def frame(self) -> Frame:  # type: ignore[override]
        x, y, weights = self._arrays
        return matrix_model(x, y, True, weights)[0].frame


def as_matrix(values: Any, name: str = "X") -> Array:
    """A two-dimensional array. A vector is one column."""
    if hasattr(values, "tocsr"):
        raise DataError(f'{name} is sparse. Pass solver="gradient", or call .toarray() on it.')
    try:
        matrix = values if np.ma.isMaskedArray(values) else np.asarray(values)
    except ValueError:
        raise DataError(f"The rows of {name} differ in length.") from None
    if matrix.ndim not in (1, 2):
        raise DataError(f"{name} must have rows and columns, but its shape is {matrix.shape}.")
    if matrix.dtype.kind in "US":
        raise DataError(f"{name} holds text. Convert it to numbers, or use lm() with a formula.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def is_series(values: object) -> bool:
    is_vector = hasattr(type(values), "dtype") or hasattr(type(values), "type")
    return is_vector and bool(library_of(values))


def is_named(values: object) -> bool:
    if isinstance(values, ndarray):
        return bool(values.dtype.names)
    return isinstance(values, Mapping | Table) or (
        bool(library_of(values)) and not is_series(values)
    )


def checked_names(names: Sequence[str], width: int) -> list[str]:
    """A different name for each column of X."""
    chosen = as_names("names", names)
    if len(chosen) != width:
        raise DataError(f"X has {width:,} columns, but there are {len(chosen):,} names.")
    if len(set(chosen)) < width:
        repeated = Counter(chosen).most_common(1)[0][0]
        raise DataError(f"Several columns of X are named {repeated!r}. Rename them.")
    return chosen


def matrix_model(
    x: Data,
    y: VectorLike,
    intercept: bool,
    weights: VectorLike = None,
    names: Sequence[str] | None = None,
    missing: str = "drop",
) -> tuple[InMemory, Terms, Recipe]:
    choose("intercept", intercept, (True, False))
    if is_series(x):  # as an array it would lose its index, its nulls and its categories
        x = {"x1": x}
    given = as_frame(x) if is_named(x) else None
    matrix: Any = None if given is not None else as_matrix(x)
    own = given.names if given is not None else [f"x{j + 1}" for j in range(matrix.shape[1])]
    if len(own) + intercept > _core.MAX_COEFFICIENTS:
        raise DataError(
            f"X has {len(own):,} columns, and the direct solver stops at "
            f'{_core.MAX_COEFFICIENTS:,} coefficients. Pass solver="gradient".'
        )
    chosen = checked_names(own if names is None else names, len(own))
    if y is None or isinstance(y, str):
        raise DataError(f"y must have a value for each row of X, not be {y!r}.")
    response = label if isinstance(label := getattr(y, "name", None), str) and label else "y"
    while response in chosen:
        response += "_"

    frame: Frame
    index = y.index if has_index(y) else None
    if given is None:
        frame = MatrixFrame(matrix, chosen, {response: y}, index)
    else:
        frame = RenamedFrame(given, chosen, index if given.index is None else given.index)
        frame.columns[response] = frame.vector(y, "y")
    each, source = tuple((index,) for index in range(len(chosen))), InMemory(frame)
    terms = Terms("", Name(response), tuple(map(Name, chosen)), each, bool(intercept))
    recipe = make_recipe(source, weights, missing=missing)
    return source, terms, recipe._replace(matrix=tuple(chosen))


class RenamedFrame(Frame):
    def __init__(self, frame: Frame, names: list[str], index: Index | None) -> None:
        super().__init__(None, names, frame.count_rows())
        self._frame, self.index = frame, index

    def _convert(self, name: str, position: int) -> Column:
        column = self._frame.column(self._frame.names[position])
        if isinstance(column, Numbers) and column.kind == "logical":
            return Numbers(column.source, len(column))  # one column, under its own name
        return column
