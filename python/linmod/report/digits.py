"""Numbers as text, a column at a time, so that the decimal points line up as they do in R."""

import math
from collections.abc import Sequence

MISSING = "NA"
STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))

_SMALLEST_FIXED = 1e-4
_LARGEST_FIXED = 1e12
_LARGEST_WHOLE = 1e15
_SMALLEST_P = 2.2e-16
# How many digits a column's largest value may gain for the sake of its smallest.
_SPARE_DIGITS = 6


def format_numbers(
    values: Sequence[float], least: int = 3, most: int = 5, *, trim: bool = True
) -> list[str]:
    """Common decimals that give the largest value `most` digits, and every value `least`.

    Very large and very small values are scientific, without forcing that on the others.
    With `trim`, zeros that end every value are dropped.
    """
    sizes = [abs(value) for value in values if math.isfinite(value)]
    if all(size < _LARGEST_WHOLE and size % 1 == 0 for size in sizes) and trim:
        return [format_fixed(value, 0) for value in values]

    sizes = [size for size in sizes if _is_ordinary(size)]
    decimals = 0
    if sizes:
        top, bottom = _whole_digits(max(sizes), most), _whole_digits(min(sizes), least)
        decimals = max(most - top, least - bottom, 0)
        if decimals and top + decimals > most + _SPARE_DIGITS:
            return [_scientific(value, most) for value in values]
    while trim and decimals and all(format_fixed(size, decimals).endswith("0") for size in sizes):
        decimals -= 1
    return [
        format_fixed(value, decimals)
        if _is_ordinary(abs(value)) or not value
        else _scientific(value, most)
        for value in values
    ]


def format_fixed(value: float, decimals: int) -> str:
    """One number to `decimals` places."""
    return f"{value:z.{decimals}f}" if math.isfinite(value) else _special(value)


def format_number(value: float, digits: int = 4) -> str:
    """One number to `digits` significant digits."""
    return format_numbers([value], digits, digits)[0]


def format_t(values: Sequence[float]) -> list[str]:
    """t statistics, whose scale is known: three decimals say all that there is to say."""
    return [
        format_fixed(value, 3) if abs(value) < 1e6 else _scientific(value, 4) for value in values
    ]


def format_p(values: Sequence[float]) -> list[str]:
    """p-values, with R's floor at the machine's precision."""
    smallest = min((p for p in values if _is_ordinary(p)), default=1.0)
    decimals = max(4, 3 - _whole_digits(smallest, 3))

    def one(p: float) -> str:
        if 0 <= p < _SMALLEST_P:
            return f"< {_SMALLEST_P}"
        return format_fixed(p, decimals) if _is_ordinary(p) else _scientific(p, 3)

    return [one(p) for p in values]


def stars(p: float, levels: Sequence[tuple[float, str]] = STARS) -> str:
    """The significance mark of a p-value."""
    return next((mark for level, mark in levels if p < level), "")


def star_legend(levels: Sequence[tuple[float, str]] = STARS) -> str:
    """What the marks mean, as papers put it."""
    return "; ".join(f"{mark} p < {level}" for level, mark in levels)


def _is_ordinary(size: float) -> bool:
    return _SMALLEST_FIXED <= size < _LARGEST_FIXED


def _whole_digits(size: float, digits: int) -> int:
    """Digits before the point, once rounded: 2 for 12.3, and -1 for 0.0123."""
    return int(f"{size:.{digits - 1}e}".partition("e")[2]) + 1


def _scientific(value: float, digits: int) -> str:
    return f"{value:z.{digits - 1}e}" if math.isfinite(value) else _special(value)


def _special(value: float) -> str:
    return MISSING if math.isnan(value) else "Inf" if value > 0 else "-Inf"
