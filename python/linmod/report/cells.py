"""How a table's column is shown, judged by its name and the type of its values."""

import math
from collections.abc import Iterable, Sequence

from linmod.report import digits
from linmod.report.digits import MISSING, STARS, Stars
from linmod.report.grid import GridColumn
from linmod.report.labels import Array, written

CONFOUNDED = "(!)"
CONFOUNDED_LEGEND = (
    f"{CONFOUNDED} Cannot be estimated by itself: it takes part in an aliasing relation, and its "
    "value depends on which column was left out."
)


def format_column(
    name: str, array: Array, untested: Sequence[int] = (), mixed_units: bool = False, role: str = ""
) -> GridColumn:
    """The options are a Table's. `role` is the name that says what the numbers are, if any does."""
    if array.dtype.kind == "M":
        return GridColumn(name, [text_of(value) for value in array.astype("M8[us]").tolist()])
    values = array.tolist()
    if array.dtype.kind in "iu":
        return GridColumn(name, [str(value) for value in values], numeric=True)
    if array.dtype.kind != "f":
        return GridColumn(name, [text_of(value) for value in values])

    if role == "p" or role.endswith("_p"):
        cells = digits.format_p(values)
    elif role == "t":
        cells = digits.format_t(values)
    else:
        own = [digits.format_number(value) for value in values] if mixed_units else []
        is_apart = own and "e" not in "".join(own)
        cells = digits.aligned(own if is_apart else digits.format_numbers(values))
    for row in untested:
        cells[row] = "" if cells[row] == MISSING else cells[row]
    return GridColumn(name, cells, numeric=True)


def significance(
    p: Iterable[float], confounded: Iterable[bool], levels: Stars = STARS
) -> list[str]:
    """What hangs beside each p-value: stars, unless its coefficient cannot be estimated."""
    pairs = zip(p, confounded, strict=True)
    marks = [CONFOUNDED if is_marked else digits.stars(x, levels) for x, is_marked in pairs]
    return [mark and " " + mark for mark in marks]


def text_of(value: object) -> str:
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return MISSING if is_missing else written(value)
