"""A fitted equation: a string, which a notebook sets as mathematics."""

import re
from collections.abc import Sequence
from typing import Self

from linmod.report.strings import visible

_MOST_TERMS = 60
_LINE = 60  # letters
# MathJax and KaTeX agree on these in mathematics, but not within \text.
_ESCAPES = {sign: "\\" + sign for sign in "&%$#_{} "} | {
    "\\": r"{\backslash}", "^": r"{\wedge}", "~": r"{\sim}", "<": "{<}", ">": "{>}",
    "'": r"{\prime}", ":": "{:}", "`": "",
}  # fmt: skip


class Equation(str):
    """The equation as text. `to_latex()` gives it as mathematics."""

    _latex: str

    @classmethod
    def of(cls, text: str, response: str, terms: Sequence[tuple[float, str]], digits: int) -> Self:
        """`terms` are the multiples of named columns that `text` adds up."""
        equation = cls(text)
        equation._latex = _mathematics(response, terms, digits)
        return equation

    def to_latex(self) -> str:
        """Mathematics without its delimiters, for MathJax, KaTeX or LaTeX with amsmath."""
        return self._latex

    def _repr_latex_(self) -> str:
        return f"$${self._latex}$$"


def _mathematics(response: str, terms: Sequence[tuple[float, str]], digits: int) -> str:
    lines, used = [""], len(response)
    for value, name in terms[:_MOST_TERMS]:
        if lines[-1] and used + len(name) + digits > _LINE:
            lines, used = [*lines, ""], 0
        size = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", f"{abs(value):.{digits}g}")
        named = _name(name) if size == "1" else rf"{size}\,{_name(name)}"
        lines[-1] += f" {'-' if value < 0 else '+'} {size if name == '(Intercept)' else named}"
        used += len(name) + len(size) + 3
    lines[0] = lines[0].removeprefix(" +") or " 0"
    lines[-1] += r" + \cdots" * (len(terms) > _MOST_TERMS)
    right = r" \\ &\quad".join(lines)
    if len(lines) == 1:
        return rf"\widehat{{{_name(response)}}} ={right}"
    return rf"\begin{{aligned}}\widehat{{{_name(response)}}} &={right}\end{{aligned}}"


def _name(name: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        if found[1]:
            return f"{{}}^{{{found[1]}}}"
        return _ESCAPES.get(found[0], found[0] if found[0].isascii() else rf"\text{{{found[0]}}}")

    return r"\mathrm{" + re.sub(r"\^(\d+)|[^\x00-\x7f]+|.", spelt, visible(name)) + "}"
