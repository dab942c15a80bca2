"""Text that is probably not the factor that it would become."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from linmod.data import Labels
from linmod.errors import DataError, listed
from linmod.formula import quote_name

# A number as people type it: a sign or a bound, a currency, separators, an exponent, a percent.
_NUMBER = r"[<>~(]?\s*[-+−]?\s*[$€£¥₩₹]?\s*[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*[%$€£¥₩₹)-]?"
_WITH_UNIT = r"[-+−]?\d+[.,]\d+\s*[^\W\d]{1,4}"
_WHOLE_WITH_UNIT = rf"{_WITH_UNIT}|[-+−]?\d+\s+[^\W\d]{{1,6}}"
_MISSING_MARKS = {"", "?", "-", "--", ".", "..", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none"}
_DATE = r"\d{4}([-/.])\d\d?\1\d\d?([ T][\d:.+Z-]+)?|\d\d?([-/.])\d\d?\3(\d\d){1,2}( [\d:]+)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DATE += rf"|(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -](\d\d){{1,2}}"
# Marks that are seldom a category's own name, unlike "none" or "-".
_PLAINLY_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
# Whole numbers and dates are codes if there are at most this many.
FEW_CODES = 20
# Text is an id if it has at least this many values, and nearly one for each row.
MANY_ROWS = 20
# Enough distinct values to judge a column by.
_ENOUGH = 1000
_has_digit = re.compile(r"\d").search


def check_text(name: str, labels: Labels, rows: int | None = None) -> None:
    """Refuse text that looks like a measurement or an id."""
    as_factor = f"write factor({quote_name(name)})"
    distinct = len(labels.values)
    if _are_many(distinct, len(labels)) and _are_dates(labels.values[:_ENOUGH]):
        raise DataError(
            f"{name!r} is text, but it looks like dates, such as {labels.values[0]!r}. "
            f"Convert it to dates for a trend, or {as_factor} to give each a coefficient."
        )
    if examples := measurements(labels.values, len(labels)):
        raise DataError(
            f"{name!r} is text, but it looks like numbers: {listed(map(repr, examples), 5)}. "
            f"Convert it to numbers, or {as_factor} if each value really is a category."
        )
    if distinct >= MANY_ROWS:
        rows = int((labels.code_array() >= 0).sum()) if rows is None else rows
        if distinct >= 0.9 * rows:
            raise DataError(
                f"{name!r} has {distinct:,} different values in {rows:,} rows, so it looks like "
                f"an id. Leave it out of the formula, or {as_factor} to give each a coefficient."
            )


def _are_many(distinct: int, rows: int) -> bool:
    return distinct > FEW_CODES or distinct >= max(6, 0.75 * rows)


def _are_dates(values: Sequence[str]) -> bool:
    return sum(bool(re.fullmatch(_DATE, value.strip())) for value in values) > 0.75 * len(values)


def measurements(values: Sequence[str], rows: int) -> list[str]:
    """Values that show the column to be a measurement, those that kept it text first."""
    if len(values) > _ENOUGH:
        # A mark for a missing value is short, and may first come in any row.
        marks = [x for x in values[_ENOUGH:] if len(x) < 5 and x.casefold() in _MISSING_MARKS]
        values = [*values[:_ENOUGH], *marks]
    if not _has_digit("".join(values)):
        return []
    are_many = _are_many(len(values), rows)
    # A few values such as "10 mg" are the arms of a trial, but many are measurements.
    is_number = re.compile(f"{_NUMBER}|{_WHOLE_WITH_UNIT if are_many else _WITH_UNIT}").fullmatch
    numbers = [value for value in values if is_number(value.strip())]
    others = [value for value in values if not is_number(value.strip())]
    words = sum(value.strip().casefold() not in _MISSING_MARKS for value in others)
    decorated = [value for value in numbers if not re.fullmatch(r"[<>]?-?\d+", value.strip())]
    if decorated:
        is_measured = len(values) > 1 and len(numbers) > words
    elif any(re.match(r"0\d", value) for value in numbers):
        is_measured = False  # codes, padded with zeros
    else:
        has_gaps = len(others) > words and len(numbers) > 3
        is_measured = len(numbers) >= 2 * words and (has_gaps or _are_many(len(numbers), rows))
    shown = dict.fromkeys([*others[:2], *decorated[:5], *numbers[:5]])
    return list(shown)[:5] if is_measured else []


def missing_marks(levels: Sequence[str]) -> list[str]:
    """The levels that probably stand for a missing value."""
    return [level for level in levels if level.strip().casefold() in _PLAINLY_MISSING]


def twins_warning(name: str, levels: Sequence[str]) -> list[str]:
    """The warning, if any, of levels that differ only by case, spaces or Unicode form."""
    alike: dict[str, list[str]] = {}
    for level in levels:
        plain = level if level.isascii() and level.isprintable() else _visible(level)
        alike.setdefault("".join(plain.casefold().split()).removesuffix("."), []).append(level)
    if len(alike) == len(levels):
        return []
    groups = [group for group in alike.values() if len(group) > 1]
    shown = listed(" and ".join(map(_spelt_out(group), group)) for group in groups)
    return [
        f"{name} has levels that differ only by case, spaces or Unicode form, or by a full "
        f"stop: {shown}. They are kept apart. Clean the column if they mean the same."
    ]


def _visible(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    return "".join(char for char in text if unicodedata.category(char) not in ("Cc", "Cf"))


def _spelt_out(group: Sequence[str]) -> Callable[[str], str]:
    """`ascii` where the levels would print alike, and `repr` otherwise."""
    return ascii if len({unicodedata.normalize("NFC", x) for x in group}) < len(group) else repr
