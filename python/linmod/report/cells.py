"""How a table's column is shown, judged by its name and the type of its values."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from linmod.report.digits import MISSING, format_number, format_numbers, format_p, format_t, stars
from linmod.report.grid import Column


def format_column(
    name: str,
    array: NDArray[Any],
    *,
    starred: bool = False,
    untested: Sequence[int] = (),
    mixed_units: bool = False,
    user_names: bool = False,
) -> Column:
    """The column `name`. If `starred`, it holds p-values. The other options are a Table's."""
    values = array.tolist()
    if array.dtype.kind in "iu":
        return Column(name, [str(value) for value in values], numeric=True)
    if array.dtype.kind != "f":
        return Column(name, [_text(value) for value in values])

    meaning = "" if user_names else name
    if meaning == "p" or meaning.endswith("_p"):
        cells = format_p(values)
    elif mixed_units:
        cells = [format_number(value) for value in values]
    else:
        cells = format_t(values) if meaning == "t" else format_numbers(values)
    for row in untested:
        cells[row] = "" if cells[row] == MISSING else cells[row]
    marks = [mark and " " + mark for mark in map(stars, values)] if starred else []
    return Column(name, cells, numeric=True, marks=marks)


def _text(value: object) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return MISSING if missing else str(value)
