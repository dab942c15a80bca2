"""How a table's column is shown, judged by its name and the type of its values."""

import math
from collections.abc import Sequence

from linmod.report.digits import (
    MISSING,
    STARS,
    Stars,
    aligned,
    format_number,
    format_numbers,
    format_p,
    format_t,
    stars,
)
from linmod.report.grid import Column
from linmod.report.labels import Array

CONFOUNDED = "(!)"
CONFOUNDED_LEGEND = (
    f"{CONFOUNDED} Cannot be estimated by itself: it takes part in an aliasing relation, and its "
    "value depends on which column was left out."
)


def format_column(
    name: str,
    array: Array,
    *,
    untested: Sequence[int] = (),
    mixed_units: bool = False,
    user_names: bool = False,
) -> Column:
    """The column `name`. The options are a Table's."""
    if array.dtype.kind == "M":
        return Column(name, [text_of(value) for value in array.astype("M8[us]").tolist()])
    values = array.tolist()
    if array.dtype.kind in "iu":
        return Column(name, [str(value) for value in values], numeric=True)
    if array.dtype.kind != "f":
        return Column(name, [text_of(value) for value in values])

    meaning = "" if user_names else name
    if meaning == "p" or meaning.endswith("_p"):
        cells = format_p(values)
    elif meaning == "t":
        cells = format_t(values)
    else:
        own = [format_number(value) for value in values] if mixed_units else []
        cells = aligned(own if own and "e" not in "".join(own) else format_numbers(values))
    for row in untested:
        cells[row] = "" if cells[row] == MISSING else cells[row]
    return Column(name, cells, numeric=True)


def significance(p: Array, confounded: Array, levels: Stars = STARS) -> list[str]:
    """What hangs beside each p-value: stars, unless its coefficient cannot be estimated."""
    marks = (
        CONFOUNDED if lost else stars(x, levels) for x, lost in zip(p, confounded, strict=True)
    )
    return [mark and " " + mark for mark in marks]


def text_of(value: object) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return (
        MISSING
        if missing
        else value
        if isinstance(value, str)
        else str(value).removesuffix(" 00:00:00")
    )
