"""Every error and warning that linmod raises."""

import math
import os
import sys
import warnings
from collections.abc import Iterable
from typing import TypeGuard

import numpy as np

# The types of an option's value that compare with a plain yes or no.
_SIMPLE = (str, int, type(None), np.integer, np.bool_)


class LinmodError(ValueError):
    """A request that linmod cannot answer. The message names the cause."""


class FormulaError(LinmodError):
    """A formula that cannot be read, or that does not suit the data."""


class DataError(LinmodError):
    """Data that cannot be fitted or predicted as they are."""


class ChangedDataError(DataError):
    """Rows that are no longer those that were fitted."""

    def __init__(self, how: str = "") -> None:
        super().__init__(how)

    def __str__(self) -> str:
        return f"The data were changed after the fit{self.args[0]}. Fit them again, or fit a copy."


class UnavailableError(LinmodError, AttributeError):
    """A result that this kind of fit does not have."""


class LoneLevelsError(DataError):
    """Factors that have one level in the rows that are used."""

    def __init__(self, message: str, labels: Iterable[str] = ()) -> None:
        self.args, self.labels = (message,), list(labels)


class CoreError(DataError):
    """A refusal from the Rust core, which knows indices and no names."""

    def __str__(self) -> str:
        return str(self.args[0])  # the others are a subclass's details


class NotFiniteError(CoreError):
    def __init__(self, message: str, node: int, row: int, value: float) -> None:
        self.node, self.row, self.value = node, row, value


class NegativeWeightError(CoreError):
    def __init__(self, message: str, row: int, value: float) -> None:
        self.row, self.value = row, value


class OneLevelError(CoreError):
    def __init__(self, message: str, factor: int) -> None:
        self.factor = factor


class UnusedLevelsError(CoreError):
    def __init__(self, message: str, seen: list[list[bool]]) -> None:
        self.seen = seen  # for each factor, which levels are in a complete row


class NoRowsError(CoreError):
    """No complete row has a positive weight."""


class NeedsLeveragesError(LookupError):
    """A pass needs the absorbed effects' part of the leverages, which `over_rows` finds."""


class NeedsPrecisionError(ArithmeticError):
    """A row's influence needs more digits. `Estimate.over_rows` catches this and provides them."""


class TooLargeError(CoreError):
    """Work past a stated limit."""


class LinmodWarning(UserWarning):
    """The result stands, but it may not be the one that you meant."""


def warn(message: str, category: type[LinmodWarning] = LinmodWarning) -> None:
    """Issue a `LinmodWarning` at the first caller outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1  # noqa: SLF001
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers a known name, with a leading space, if one is plausibly meant."""
    written = _letters(name)
    slips = [
        (_slip(written, _letters(other)), str(other)) for other in known if str(other) != str(name)
    ]
    size, meant = min(slips, default=(math.inf, ""), key=lambda slip: slip[0])
    return f" Did you mean {meant!r}?" if size < math.inf else ""


def _letters(name: object) -> str:
    """A name without its case, accents, spaces and punctuation."""
    from unicodedata import normalize

    return "".join(filter(str.isalnum, normalize("NFKD", str(name).casefold()))) or str(name)


def _slip(written: str, meant: str) -> float:
    """How large a slip makes one name of the other. Short names that differ are other words."""
    from difflib import SequenceMatcher

    if written == meant:
        return 0
    longest = max(len(written), len(meant))
    if len(written) >= 4 and meant.startswith(written) and not written[-1].isdigit():
        return 3 - len(written) / longest if longest > len(written) + 1 else 1  # an abbreviation
    if abs(len(written) - len(meant)) > 2 or (written[:1] != meant[:1] and longest < 7):
        return math.inf
    blocks = SequenceMatcher(None, written, meant, autojunk=False).get_matching_blocks()
    wrong = longest - sum(block.size for block in blocks)
    is_swapped_or_doubled = wrong == 1 and set(written) == set(meant) and not written[-1].isdigit()
    if len(written) == len(meant) and sorted(written) != sorted(meant):
        wrong = min(2 * wrong, sum(map(str.__ne__, written, meant)))
    allowed = 2 if longest >= 9 else int(len(meant) >= 4)
    return wrong if wrong <= allowed or is_swapped_or_doubled else math.inf


def listed(items: Iterable[object], most: int = 6) -> str:
    """Items joined by commas, with a count in place of those past `most`."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def counted(count: float, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def infinite_at(name: str, row: str | int) -> DataError:
    """The refusal of a value, in a row that is given by its description or its position."""
    place = row if isinstance(row, str) else f"row {row} (counting from 0)"
    return DataError(
        f"{name} is infinite at {place}. Correct the value, or make it missing to drop the row."
    )


def is_whole(value: object, least: int, most: float = math.inf) -> TypeGuard[int]:
    """Whether an option's value is a whole number in a range."""
    return (
        isinstance(value, int | np.integer)
        and type(value) is not bool
        and least <= int(value) <= most
    )


def choose(option: str, value: object, allowed: Iterable[object]) -> None:
    """Refuse a value of an option that is not among those allowed."""
    choices = list(allowed)
    if not isinstance(value, _SIMPLE) or value not in choices:
        offered = ", ".join(map(repr, choices))
        raise LinmodError(f"{option} must be one of {offered}, not {value!r}.")


def as_names(option: str, value: object) -> list[str]:
    """The value of an option that takes one name or several."""
    if isinstance(value, str):
        return [str(value)]
    if not isinstance(value, Iterable) or isinstance(value, set | frozenset):
        raise LinmodError(f"{option} must be a list of names, not {type(value).__name__}.")
    return list(map(str, value))
