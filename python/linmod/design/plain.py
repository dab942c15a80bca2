"""Designs whose variables are all bare columns of numbers.

They learn nothing, so one serves any data. It is kept, since building it takes longer than a
small fit does.
"""

from linmod.formula import Expr, Name, Terms

from .build import build_design
from .design import Design, Recipe
from .learnt import as_numbers
from .sample import Sample

PLAIN = Recipe()

_MOST_KEPT = 256
# By the identity of the terms, which the entry keeps alive. None if they need more than that.
_kept: dict[int, tuple[Terms, Design | None]] = {}


def plain_design(terms: Terms, sample: Sample) -> Design | None:
    """The design of terms with no options, if it is a plain one for this sample."""
    if (entry := _kept.get(id(terms))) is None:
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        entry = _kept[id(terms)] = terms, _build(terms)
    if (design := entry[1]) is not None:
        for name in design.kinds:
            if sample.kind(name) != "number":
                return None
    return design


def _build(terms: Terms) -> Design | None:
    used: tuple[Expr | None, ...] = (*terms.variables, terms.response)
    names = [expr.name for expr in used if isinstance(expr, Name)]
    if len(names) < len(used) or terms.offsets or terms.removed or terms.effects:
        return None
    return build_design(terms, PLAIN, None, as_numbers(names))
