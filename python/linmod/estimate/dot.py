"""A column that only the dot brought in is left out if it has one level."""

from collections.abc import Callable
from typing import TypeVar

from linmod.errors import LoneLevelsError, listed
from linmod.formula import Name, Terms, parse_formula
from linmod.formula.tokens import tokenize
from linmod.sources import RowSource

T = TypeVar("T")


def without_lone_levels(
    source: RowSource, terms: Terms, fit: Callable[[Terms], T]
) -> tuple[T, tuple[str, ...]]:
    """A fitter's result, and the remark on what was left out, if anything was."""
    text, left_out = terms.text, list[str]()
    while True:
        try:
            result = fit(terms)
        except LoneLevelsError as error:
            written = {token.value for token in tokenize(text)}
            lone = {
                index: expr.name
                for index, expr in enumerate(terms.variables)
                if isinstance(expr, Name) and expr.name not in written and str(expr) in error.labels
            }
            if "." not in written or not lone or not source.can_reread:
                raise
            left_out += lone.values()
            kept = [term for term in terms.terms if lone.keys().isdisjoint(term)]
            terms = parse_formula(terms.write(kept)).expand()
            continue
        remark = f"Left out of the dot, with one level each: {listed(left_out, 30)}."
        return result, (remark,) if left_out else ()
