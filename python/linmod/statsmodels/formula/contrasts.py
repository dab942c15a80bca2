"""patsy's contrasts, and what it calls their columns."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.errors import DataError, listed

from ..problem import pandas

PARAMETERS = {"Treatment": ("reference",), "Sum": ("omit",), "Helmert": (), "Diff": (), "Poly": ()}
_DEGREES = {1: ".Linear", 2: ".Quadratic", 3: ".Cubic"}
# These contrasts are dense, and polynomials of high degree lose their digits.
_MOST_LEVELS = {"Sum": 2000, "Helmert": 2000, "Diff": 2000, "Poly": 100}


def level_label(level: Any) -> str:
    if type(level) is datetime:
        level = pandas().Timestamp(level)
    return level if isinstance(level, str) else repr(level)


def position(label: str, levels: Sequence[Any], level: Any, default: int) -> int:
    """Where a level is. A whole number that is not a level is itself a position."""
    if level in levels:
        return levels.index(level)
    level = default if level is None else level
    if not (isinstance(level, int) and -len(levels) <= level < len(levels)):
        raise DataError(f"{label} has no level {level!r}. It has {listed(map(repr, levels))}.")
    return level % len(levels)


def dense_coding(
    label: str, contrast: str, levels: Sequence[Any], level: Any, is_full: bool
) -> tuple[Floats, list[str]]:
    """Any contrast but `Treatment`: a matrix with a row for each level, and its columns' names."""
    count, names = len(levels), [level_label(level) for level in levels]
    if count > _MOST_LEVELS[contrast]:
        raise DataError(f"{label} has {count:,} levels, too many for {contrast} contrasts.")
    if contrast == "Sum":
        omitted = position(label, levels, level, -1)
        matrix = np.insert(np.eye(count - 1), omitted, -1, axis=0)
        suffixes = ["[mean]", *(f"[S.{name}]" for at, name in enumerate(names) if at != omitted)]
    elif contrast == "Diff":
        steps = np.arange(1, count)
        matrix = steps / count - (np.arange(count)[:, None] < steps)
        suffixes = [f"[D.{name}]" for name in (names if is_full else ["", *names[:-1]])]
    else:
        matrix = _core.contrast_matrix((contrast.lower(), 0), count)
        suffixes = [f"[H.{name}]" for name in ["intercept", *names[1:]]]
        if contrast == "Poly":
            suffixes = [".Constant", *(_DEGREES.get(k, f"^{k}") for k in range(1, count))]
    if is_full:
        return np.column_stack([np.ones(count), matrix]), suffixes
    return matrix, suffixes[1:]
