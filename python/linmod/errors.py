"""Every error and warning that linmod raises."""

import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any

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


class TooLargeError(CoreError):
    """Work past a stated limit."""


class LinmodWarning(UserWarning):
    """The result stands, but it may not be the one that you meant."""


def warn(message: str) -> None:
    """Issue a `LinmodWarning` at the first caller outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LinmodWarning, stacklevel=level)


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, with a leading space; or nothing."""
    from difflib import get_close_matches

    folded = {str(candidate).casefold().strip(): str(candidate) for candidate in known}
    nearest = get_close_matches(str(name).casefold().strip(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def listed(items: Iterable[object], most: int = 6) -> str:
    """Items joined by commas, with a count in place of those past `most`."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def choose(option: str, value: object, allowed: Iterable[object]) -> None:
    """Refuse a value of an option that is not among those allowed."""
    choices = list(allowed)
    if not isinstance(value, _SIMPLE) or value not in choices:
        offered = ", ".join(map(repr, choices))
        raise LinmodError(f"{option} must be one of {offered}, not {value!r}.")


def as_names(option: str, value: Any) -> list[str]:
    """The value of an option that takes one name or several."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, Iterable) or isinstance(value, set | frozenset):
        raise LinmodError(f"{option} must be a list of names, not {type(value).__name__}.")
    return list(map(str, value))
