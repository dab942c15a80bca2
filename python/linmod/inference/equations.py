"""Hypotheses written as equations in the coefficients' names."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from linmod.data import Floats
from linmod.errors import LinmodError, listed, suggest
from linmod.formula import quote_name
from linmod.report.labels import along

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MAX_NESTING = 50
_MOST_REORDERED = 6  # parts of an interaction


def restrictions(
    hypotheses: object, values: object, names: Sequence[str], terms: dict[str, range]
) -> tuple[Floats, Floats]:
    """L and c of L b = c, from equations in the coefficients' names, terms' labels or a matrix."""
    texts = [hypotheses] if isinstance(hypotheses, str) else hypotheses
    if isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts):
        if values is not None:
            raise LinmodError('values= goes with a matrix. In text, write the value: "x = 1".')
        rows = np.array([row for text in texts for row in _Equations(text, names, terms).rows()])
        matrix, targets = rows[:, :-1], -rows[:, -1]
    else:
        try:
            rows = np.atleast_2d(np.asarray(hypotheses, float))
            targets = np.full(len(rows), 0 if values is None else values, float)
        except (TypeError, ValueError):
            message = "Give hypotheses as text, or as a matrix with a value per row."
            raise LinmodError(message) from None
        matrix = np.atleast_2d(along(hypotheses, names, float))
    is_finite = np.isfinite(matrix).all() and np.isfinite(targets).all()
    if matrix.shape[1:] != (len(names),) or not matrix.size or not is_finite:
        raise LinmodError(
            f"Each hypothesis needs {len(names)} finite numbers, one per coefficient."
        )
    return matrix, targets


def with_names_quoted(text: str, names: Sequence[str]) -> str:
    """An expression with each coefficient's name in back-quotes, for the formula's parser."""
    known, ambiguous = _spellings(text, names, {})
    longest_first, rest = sorted(known, key=len, reverse=True), _squeezed(text)
    pieces: list[str] = []
    while rest:
        is_start = not pieces or pieces[-1] in "+-*/^(,"
        name = _name_at(rest, longest_first, "+-*/^,)") if is_start else ""
        if name in ambiguous:
            raise LinmodError(f"In {text!r}: several coefficients are named like {name!r}.")
        pieces.append(quote_name(names[known[name][0]]) if name else rest[0])
        rest = rest[len(name) or 1 :]
    return "".join(pieces)


def _spellings(
    text: str, names: Sequence[str], terms: dict[str, range]
) -> tuple[dict[str, range], set[str]]:
    """The coefficients of each name that may be in a text, and the names that several have."""
    known = {_squeezed(label): span for label, span in terms.items()}
    if "(Intercept)" in names:
        known.setdefault("Intercept", range(1))
    ambiguous, labels, text = set(), set(known), _squeezed(text)
    for column, name in enumerate(names):
        key = _squeezed(name)
        if key in known and key not in labels:
            ambiguous.add(key)
        known[key] = range(column, column + 1)
    for key, span in list(known.items()) if ":" in text else ():
        parts = re.split(r"(?<!:):(?!:)", key)
        if 1 < len(parts) <= _MOST_REORDERED and all(part in text for part in parts):
            for order in permutations(parts):
                known.setdefault(":".join(order), span)
    return {key: span for key, span in known.items() if key in text}, ambiguous


def _name_at(text: str, longest_first: Sequence[str], endings: str) -> str:
    """The known name that a text starts with, if any."""
    whole = (x for x in longest_first if text.startswith(x) and text[len(x) :][:1] in endings)
    return next(whole, "")


class _Equations:
    """Reads `2 * x - z = 1, w`. A sum is an array of multiples with its constant last.

    Names such as `factor(cyl)6` or `I(x >= 5)TRUE` follow no grammar, so the longest known name
    is matched at each point, ignoring spaces, back-quotes and the order of an interaction's parts.
    """

    def __init__(self, text: str, names: Sequence[str], terms: dict[str, range]) -> None:
        self._text, self._names, self._rest = text, names, _squeezed(text)
        self._known, self._ambiguous = _spellings(text, names, terms)
        self._longest_first = sorted(self._known, key=len, reverse=True)

    def _error(self, why: str) -> LinmodError:
        return LinmodError(f"In the hypothesis {self._text!r}: {why}")

    def _take(self, *symbols: str) -> str:
        for symbol in symbols:
            if self._rest.startswith(symbol):
                self._rest = self._rest[len(symbol) :]
                return symbol
        return ""

    def _name(self) -> str:
        return _name_at(self._rest, self._longest_first, "+-*/=,;)")

    def _unit(self, column: int) -> Floats:
        return np.eye(1, len(self._names) + 1, column).ravel()

    def rows(self) -> Iterator[Floats]:
        while True:
            name = self._name()
            if len(self._known.get(name, ())) > 1 and re.fullmatch(
                r"(==?0)?([,;].*)?", self._rest[len(name) :]
            ):
                self._take(f"{name}==0", f"{name}=0", name)
                yield from map(self._unit, self._known[name])
            else:
                sides = [self._sum(0)]
                while self._take("==", "="):
                    sides.append(self._sum(0))
                yield from [side - sides[-1] for side in sides[:-1]] or sides
            if not self._take(",", ";"):
                break
        if self._rest:
            raise self._error(
                f"{self._rest[:20]!r} cannot be read. Write it as in 'x - 2 * z = 1'."
            )

    def _sum(self, depth: int) -> Floats:
        self._take("+")
        total = self._product(depth)
        while sign := self._take("+", "-"):
            total += self._product(depth) * (-1 if sign == "-" else 1)
        return total

    def _product(self, depth: int) -> Floats:
        product = self._atom(depth)
        while (operator := self._take("*", "/")) or (self._name() and not product[:-1].any()):
            other = self._atom(depth)
            if operator != "/" and not product[:-1].any():
                product, other = other, product
            if other[:-1].any() or (operator == "/" and not other[-1]):
                raise self._error(
                    "it must be linear in the coefficients. Otherwise use estimate()."
                )
            product = product / other[-1] if operator == "/" else product * other[-1]
        return product

    def _atom(self, depth: int) -> Floats:
        if name := self._name():
            span = self._known[self._take(name)]
            if name in self._ambiguous:
                raise self._error(f"several coefficients are named like {name!r}. Pass a matrix.")
            if len(span) != 1:
                raise self._error(
                    f"{name} has several coefficients: {listed(self._names[j] for j in span)}."
                )
            return self._unit(span[0])
        if number := _NUMBER.match(self._rest):
            constant = self._unit(len(self._names))
            constant[-1] = float(self._take(number[0]))
            if np.isinf(constant[-1]):
                raise self._error(f"{number[0]} is too large.")
            return constant
        if depth < _MAX_NESTING and self._take("-"):
            return -self._atom(depth + 1)
        if depth < _MAX_NESTING and self._take("("):
            inner = self._sum(depth + 1)
            if not self._take(")"):
                raise self._error("a bracket is not closed.")
            return inner
        word = re.split(r"[-+*/=,;]", self._rest)[0]
        if not word:
            raise self._error("a coefficient or a number is missing.")
        if re.search("[<>]|!$", word):
            raise self._error("it must be an equation. Halve a p-value for a one-sided test.")
        hint = f"{suggest(word, self._names)} They are {listed(self._names, 12)}."
        raise self._error(f"there is no coefficient {word!r}.{hint}")


def _squeezed(text: str) -> str:
    return "".join(text.split()).replace("`", "")
