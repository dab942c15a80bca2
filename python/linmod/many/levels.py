"""Groups that lack some of a shared design's levels."""

from linmod.design import Design, Factor, with_levels_seen
from linmod.design.learnt import UNLABELLED_LEVELS
from linmod.errors import LinmodError
from linmod.formula import Call, Expr, Text
from linmod.formula.syntax import walk

# For each factor, which of its levels a group has.
Seen = list[list[bool]]


def names_with(design: Design, seen: Seen) -> list[str]:
    """The coefficients' names with only these levels; none if a chosen baseline is then gone."""
    try:
        return with_levels_seen(design, seen).names
    except LinmodError:
        return []


def coded_otherwise(design: Design, lacking: dict[int, Seen]) -> set[int]:
    """The groups for which `lm` would do more than leave out the levels that they lack."""
    if not lacking:
        return set()
    pairs = zip(design.terms.variables, design.variables, strict=True)
    written = [expr for expr, variable in pairs if isinstance(variable, Factor)]
    needed = {i: part for i, expr in enumerate(written) if (part := _needed(design, i, expr))}
    return {
        group
        for group, seen in (lacking.items() if needed else ())
        if not all(all(seen[index][part]) for index, part in needed.items())
    }


def _needed(design: Design, index: int, written: Expr) -> slice | None:
    """The levels that a factor's coding rests on."""
    factor = design.factors[index]
    is_labelled = factor.label in design.learnt.of(UNLABELLED_LEVELS)
    if is_labelled or factor.is_numbered or any(map(_relevels_by_position, walk(written))):
        return slice(None)
    base = factor.contrast[1]
    seen = [[True] * len(each.levels) for each in design.factors]
    seen[index][base : base + 1] = [False]
    return None if names_with(design, seen) else slice(base, base + 1)


def _relevels_by_position(expr: Expr) -> bool:
    is_relevel = isinstance(expr, Call) and expr.function.endswith("relevel")
    return is_relevel and not any(isinstance(argument, Text) for argument in expr.children())
