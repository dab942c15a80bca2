"""A parsed formula, which gives its terms once the data's columns are known."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .algebra import expand
from .parser import parse_sides, require_text
from .syntax import column_names
from .terms import Terms

_KEPT_EXPANSIONS = 8


class Formula:
    """The text of a formula and its two sides. Make one with `parse_formula`."""

    __slots__ = ("_by_columns", "_right", "_terms", "has_dot", "response", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.response, self._right = parse_sides(text)
        sides = [side for side in (self.response, self._right) if side is not None]
        self.has_dot = "." in text and any("." in column_names(side) for side in sides)
        self._terms = None if self.has_dot else expand(text, self.response, self._right, ())
        self._by_columns: dict[tuple[str, ...], Terms] = {}

    def expand(self, columns: Sequence[str] = ()) -> Terms:
        """The terms, where a dot is each of `columns` that the response does not name."""
        if self._terms is not None:
            return self._terms
        key = tuple(columns)
        terms = self._by_columns.get(key)
        if terms is None:
            if len(self._by_columns) >= _KEPT_EXPANSIONS:
                self._by_columns.clear()
            terms = self._by_columns[key] = expand(self.text, self.response, self._right, key)
        return terms

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_formula, (self.text,)


_parse = lru_cache(maxsize=256)(Formula)


def parse_formula(text: str) -> Formula:
    """Read a formula such as "y ~ a * b". A repeat costs one look-up."""
    if type(text) is not str:
        require_text(text)  # before the cache, which would fail to hash a list
    return _parse(text)
