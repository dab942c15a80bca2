"""How a table's column is shown, judged by its name and the type of its values."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from linmod.report.digits import MISSING, format_numbers, format_p, format_t, stars
from linmod.report.grid import Column

# An analysis of variance has no test on these rows, so NaN there is no missing value.
_UNTESTED_ROWS = ("Residuals", "Total")
_TEST_COLUMNS = ("f", "p", "mean_sq")


def format_column(
    name: str, array: NDArray[Any], labels: Sequence[str], *, starred: bool = False
) -> Column:
    """The column `name`, whose rows have these `labels`. If `starred`, it holds p-values."""
    values = array.tolist()
    if array.dtype.kind in "iu":
        return Column(name, [str(value) for value in values], numeric=True)
    if array.dtype.kind != "f":
        return Column(name, [_text(value) for value in values])

    if name == "p" or name.endswith("_p"):
        cells = format_p(values)
    else:
        cells = format_t(values) if name == "t" else format_numbers(values)
    if name in _TEST_COLUMNS:
        cells = [
            "" if cell == MISSING and label in _UNTESTED_ROWS else cell
            for cell, label in zip(cells, labels, strict=True)
        ]
    marks = [mark and " " + mark for mark in map(stars, values)] if starred else []
    return Column(name, cells, numeric=True, marks=marks)


def _text(value: object) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return MISSING if missing else str(value)
