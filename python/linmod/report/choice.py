"""Choosing, ordering and renaming the coefficients that a table or a plot shows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from linmod.errors import LinmodError, listed, suggest
from linmod.report.digits import Stars, check_digits, chosen_stars
from linmod.report.labels import in_any_order

Selector: TypeAlias = str | re.Pattern[str]
Selection: TypeAlias = Selector | Sequence[Selector] | None
"""Names of terms or of coefficients, or compiled patterns to search the coefficients' names for."""
Renaming: TypeAlias = Mapping[str, str] | Callable[[str], str] | None
StarChoice: TypeAlias = bool | Sequence[float] | Mapping[str, float]


class Piece(NamedTuple):
    """One variable of a coefficient, such as the `factor(year)1990` of `x:factor(year)1990`."""

    name: str
    variable: str
    suffix: str = ""
    factor: str = ""
    """If it is a factor, the column that it is made from, or else the variable again."""
    baseline: str | None = None  # the level that it is measured from


class Coefficient(NamedTuple):
    name: str
    parts: tuple[Piece, ...]

    @property
    def key(self) -> tuple[str, ...]:
        """What is the same for `a:b` and `b:a`."""
        return tuple(sorted(part.name for part in self.parts))

    @property
    def term(self) -> str:
        return ":".join(part.variable for part in self.parts)

    @property
    def plain_term(self) -> str:
        """The term with each factor called by its column: `year` for `factor(year)`."""
        return ":".join(part.factor or part.variable for part in self.parts)

    @property
    def has_factor(self) -> bool:
        return any(part.factor for part in self.parts)


def chosen(
    coefficients: Sequence[Coefficient], keep: Selection, drop: Selection, keep_option: str = "keep"
) -> list[int]:
    """The positions of those to show: in the order of `keep`, if it is given."""
    kept = range(len(coefficients)) if keep is None else _matches(coefficients, keep, keep_option)
    dropped = set(() if drop is None else _matches(coefficients, drop, "drop"))
    return [position for position in kept if position not in dropped]


def _matches(coefficients: Sequence[Coefficient], selection: Selection, option: str) -> list[int]:
    selectors = [selection] if isinstance(selection, str | re.Pattern) else selection
    if not isinstance(selectors, Iterable):
        raise LinmodError(f"{option} must be a list of names, not {type(selection).__name__}.")
    spellings: dict[str, list[int]] = {}
    for position, own in enumerate(coefficients):
        for spelling in {own.name, *map(in_any_order, (own.name, own.term, own.plain_term))}:
            spellings.setdefault(spelling, []).append(position)
    found, names = list[int](), [own.name for own in coefficients]
    for selector in selectors:
        if isinstance(selector, re.Pattern):
            matches = [at for at, name in enumerate(names) if selector.search(name)]
        else:
            matches = spellings.get(str(selector)) or spellings.get(in_any_order(str(selector)), [])
            # The columns of i(year) are year::2010 and so on.
            matches = matches or [at for at, x in enumerate(names) if x.startswith(f"{selector}::")]
        if not matches:
            terms = dict.fromkeys(own.term for own in coefficients)
            hint = suggest(selector, [*terms, *names])
            raise LinmodError(
                f"{option}= has {selector!r}, which is not a term or a coefficient."
                f"{hint or f' The terms are {listed(terms, 12)}.'}"
            )
        found += matches
    return list(dict.fromkeys(found))


class Renamer:
    """New names for whole coefficients, or for the variables and levels within them."""

    def __init__(self, rename: Renaming) -> None:
        if not (rename is None or callable(rename) or isinstance(rename, Mapping)):
            raise LinmodError(
                f"rename must map old names to new, not be a {type(rename).__name__}."
            )
        self._function = rename if callable(rename) else None
        self._exact = dict(rename) if isinstance(rename, Mapping) else {}
        self._loose = {in_any_order(str(old)): new for old, new in self._exact.items()}

    def name(self, old: str) -> str:
        if self._function:
            return str(self._function(old))
        return str(self._exact.get(old, self._loose.get(in_any_order(old), old)))

    def coefficient(self, coefficient: Coefficient) -> str:
        return self._joined(coefficient.name, coefficient.parts)

    def term(self, coefficient: Coefficient) -> str:
        parts = [part._replace(name=part.variable, suffix="") for part in coefficient.parts]
        return self._joined(coefficient.term, parts)

    def _joined(self, whole: str, parts: Sequence[Piece]) -> str:
        if (new := self.name(whole)) != whole or self._function:
            return new
        names = list(map(self._part, parts))
        is_same = names == [part.name for part in parts]
        return whole if is_same else " x ".join(names)

    def _part(self, part: Piece) -> str:
        whole = part.name
        if (new := self.name(whole)) != whole:
            return new
        for old in filter(None, (part.variable, part.factor)):
            if (new := self.name(old)) != old:
                return f"{new}: {part.suffix}" if part.suffix else new
        return whole


class Style:
    """The user's choices for a table of coefficients."""

    def __init__(
        self,
        usual_stars: Stars,
        keep: Selection,
        drop: Selection,
        rename: Renaming,
        stars: StarChoice,
        digits: int | None,
    ) -> None:
        if digits is not None:
            check_digits(digits)
        self.keep, self.drop, self.rename = keep, drop, Renamer(rename)
        self.stars, self.digits = chosen_stars(stars, usual_stars), digits
