"""Which transforms learn from the rows, for the fitters that cannot let them."""

from collections.abc import Iterable

from linmod.errors import LinmodError
from linmod.formula import Call, Expr, Number, Terms
from linmod.formula.syntax import walk

from .build import build_design
from .design import Recipe
from .sample import Sample

IN_GENERAL = "write a number in place of each statistic"
_INSTEAD = {
    "poly": "write poly({x}, 2, raw = TRUE), which gives the same predictions",
    "bs": "give its knots, as in bs({x}, knots = c(2, 5), Boundary.knots = c(0, 10))",
    "ns": "give its knots, as in ns({x}, knots = c(2, 5), Boundary.knots = c(0, 10))",
    "scale": "give its constants, as in scale({x}, center = 10, scale = 2)",
    "lump": "merge the rare levels of {x} first, or with ifelse()",
    "cut": "give its breaks, as in cut({x}, breaks = c(0, 5, 10))",
}


class LearnsError(Exception):
    """The design depends on the values in the rows, and not only on their levels."""


def first_to_learn(exprs: Iterable[Expr], recipe: Recipe, sample: Sample) -> tuple[str, str] | None:
    """The first call for which the sample raises `LearnsError`, and what to do instead."""
    plain = recipe._replace(weights=None, subset=None, baseline={}, cluster=())
    for expr in exprs:
        for call in reversed([node for node in walk(expr) if isinstance(node, Call)]):
            try:
                build_design(Terms("", Number(0.0), (call,), ((0,),), True), plain, sample)
            except LearnsError:
                instead = _INSTEAD.get(call.function.rpartition("::")[2], IN_GENERAL)
                return str(call), instead.format(x=call.children()[0])
            except LinmodError:
                pass  # if it is a fault in its place too, the whole design will say so
    return None
