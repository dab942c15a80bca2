"""Fits on a matrix and a vector, as a formula with one term for each column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linmod import _core
from linmod.data import Frame, MatrixFrame, Numbers, as_frame, library_of
from linmod.data.frames import has_index
from linmod.design import Design, FrameSample, Recipe, build_design
from linmod.errors import DataError, as_names, choose
from linmod.formula import Name, Terms, column_names

from .record import Rows

# In a design's learnt state: new rows may come as a matrix, with the columns in order. It
# holds their names, or True if they are just the design's variables.
POSITIONAL = "positional"


def as_matrix(values: Any, name: str = "X") -> Any:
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


def is_series(values: Any) -> bool:
    is_vector = hasattr(type(values), "dtype") or hasattr(type(values), "type")
    return is_vector and bool(library_of(values))


def is_named(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return bool(values.dtype.names)
    return isinstance(values, Mapping) or (bool(library_of(values)) and not is_series(values))


def checked_names(names: Sequence[str], width: int) -> list[str]:
    """A different name for each column of X."""
    chosen = as_names("names", names)
    if len(chosen) != width:
        raise DataError(f"X has {width:,} columns, but there are {len(chosen):,} names.")
    if len(set(chosen)) < width:
        repeated = Counter(chosen).most_common(1)[0][0]
        raise DataError(f"Several columns of X are named {repeated!r}. Rename them.")
    return chosen


def terms_and_frame(
    x: Any, y: Any, names: Sequence[str] | None, intercept: bool
) -> tuple[Terms, Frame]:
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
    variables = tuple(map(Name, chosen))
    terms = tuple((index,) for index in range(len(chosen)))
    return Terms("", Name(response), variables, terms, bool(intercept)), frame


class RenamedFrame(Frame):
    def __init__(self, frame: Frame, names: list[str], index: Any) -> None:
        super().__init__(None, names, frame.count_rows())
        self._frame, self._index = frame, index

    def _convert(self, name: str, position: int) -> Any:
        column = self._frame.column(self._frame.names[position])
        if isinstance(column, Numbers) and column.kind == "logical":
            return Numbers(column.source, len(column))  # one column, under its own name
        return column

    @property
    def index(self) -> Any:
        return self._index


def describe(x: Any, y: Any, intercept: bool) -> tuple[Design, Rows]:
    """The design and rows of a fit that the core has made straight from the arrays."""
    terms, frame = terms_and_frame(x, y, None, intercept)
    design = build_design(terms, Recipe(), FrameSample(frame), {POSITIONAL: True})
    return design, Rows(frame, design.program.columns(frame))


def new_frame(design: Design, new: Any) -> Frame:
    """New rows as a frame: by name, or by position for a fit on arrays."""
    if type(new) is dict:
        return as_frame(new)
    if (
        has_index(new)
        and new.ndim == 1
        and any(name in new.index for name in design.learnt["kinds"])
    ):
        return as_frame(new.to_dict())  # one row of a pandas frame
    is_positional = POSITIONAL in design.learnt
    if isinstance(new, np.ndarray) and not is_positional and not is_named(new):
        raise DataError(
            "This fit matches new rows by name, so pass a frame or a mapping of columns, not an "
            "array. Only a fit by ols() takes a matrix."
        )
    if not is_positional or isinstance(new, Frame) or is_named(new):
        return as_frame(new)
    names, matrix = matrix_columns(design), as_matrix(new)
    if np.ndim(new) == 1 and len(names) > 1:
        matrix = matrix.T  # one row
    if matrix.shape[1] == len(names):
        return MatrixFrame(matrix, names, {})
    read = columns_in_use(design)
    kept = [name for name in names if name in read]
    if matrix.shape[1] == len(kept):
        return MatrixFrame(matrix, kept, {})
    fewer = f", of which it uses {len(kept)}" if len(kept) < len(names) else ""
    raise DataError(
        f"The fit has {len(names)} columns{fewer}, but the new X has {matrix.shape[1]}."
    )


def matrix_columns(design: Design) -> list[str]:
    """The names of all the columns of the matrix that a fit on arrays came from."""
    names: list[str] | bool = design.learnt[POSITIONAL]
    if isinstance(names, list):
        return names
    return [variable.name for variable in design.terms.variables if isinstance(variable, Name)]


def inherited_columns(design: Design) -> dict[str, Any]:
    """What lets a refit with other terms still take the matrix that was first fitted."""
    return {POSITIONAL: matrix_columns(design)} if POSITIONAL in design.learnt else {}


def columns_in_use(design: Design) -> set[str]:
    terms = design.terms
    return {name for expr in (*terms.variables, *terms.offsets) for name in column_names(expr)}
