"""A factor's levels as patsy has them: their values, their labels and their contrasts."""

from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta

import pandas as pd
import patsy

from linmod.data import Frame, Numbers
from linmod.errors import DataError, listed
from linmod.formula import Call, Expr, Name, Number

from .spelling import PatsyVariable

# These contrasts are dense, and polynomials of high degree lose their digits.
_MOST_LEVELS = {"Sum": 2000, "Helmert": 2000, "Diff": 2000, "Poly": 100}


def level_label(level: Hashable) -> str:
    if isinstance(level, datetime | timedelta):
        level = pd.Timestamp(level) if isinstance(level, datetime) else pd.Timedelta(level)
    return level if isinstance(level, str) else repr(level)


def position(label: str, levels: Sequence[Hashable], level: Hashable, default: int) -> int:
    """Where a level is. A whole number that is not a level is itself a position."""
    if level in levels:
        return levels.index(level)
    level = default if level is None else level
    if not (isinstance(level, int) and -len(levels) <= level < len(levels)):
        raise DataError(f"{label} has no level {level!r}. It has {listed(map(repr, levels))}.")
    return level % len(levels)


def contrast_matrix(
    variable: PatsyVariable, levels: Sequence[Hashable], is_full: bool
) -> patsy.ContrastMatrix:
    label, kind, count = variable.label, variable.contrast, len(levels)
    if count > _MOST_LEVELS.get(kind, count):
        raise DataError(f"{label} has {count:,} levels, too many for {kind} contrasts.")
    chosen = [] if variable.level is None else [position(label, levels, variable.level, 0)]
    contrast = getattr(patsy, kind)(*chosen)
    code = contrast.code_with_intercept if is_full else contrast.code_without_intercept
    return code(list(map(level_label, levels)))


def _held_as_objects(name: str, frame: Frame) -> str:
    """What a pandas column of objects holds, in pandas' words; nothing for any other column."""
    values = frame.data.get(name) if isinstance(frame.data, pd.DataFrame) else None
    return pd.api.types.infer_dtype(values) if getattr(values, "dtype", None) == "object" else ""


def is_factor(name: str, frame: Frame) -> bool:
    """patsy takes any objects for labels. Here fractions and decimals stay measurements."""
    column = frame.column(name)
    if not isinstance(column, Numbers) or column.kind == "date":
        return True
    is_borrowed = getattr(column.source, "base", None) is not None  # which objects never are
    return not is_borrowed and _held_as_objects(name, frame) == "integer"


def column_levels(name: str, frame: Frame) -> list[Hashable]:
    """In order: as declared for a category, and otherwise sorted."""
    column = frame.column(name)
    values = column.labels().values
    if column.kind == "date" and _held_as_objects(name, frame) == "date":
        values = [value.date() for value in values]
    return list(values) if column.kind == "category" else sorted(values)


def computed_levels(source: Expr, names: Sequence[str], frame: Frame) -> list[Hashable]:
    """The values that Python would have given, from the names of a computed factor's levels."""
    if set(names) <= {"FALSE", "TRUE"}:
        return [name == "TRUE" for name in names]
    try:
        numbers = [float(name) for name in names]
    except ValueError:
        return list(names)
    is_whole = all(map(float.is_integer, numbers)) and _is_integer(source, frame)
    return [int(number) if is_whole else number for number in numbers]


def _is_integer(node: Expr, frame: Frame) -> bool:
    """Whether NumPy would compute this in integers."""
    operands = node.children()
    if isinstance(node, Name):
        first = frame.column(node.name).labels().values[:1] if node.name in frame else [0.0]
        return all(isinstance(value, int) for value in first)
    if isinstance(node, Number):
        return node.value.is_integer()
    if isinstance(node, Call):
        if node.function not in ("I", "np.abs", "np.minimum", "np.maximum", "np.where"):
            return False
        operands = operands[node.function == "np.where" :]
    return getattr(node, "op", "") != "/" and all(_is_integer(each, frame) for each in operands)
