"""fixest's `i()`: a column for each level of a factor, perhaps times a second variable."""

from linmod.data import level_name
from linmod.formula import Call, Expr, Logical, Name

from .compiler import Compiler
from .contrasts import level_position
from .factors import Request, from_labels, inner_source, request_of
from .inputs import LabelSource
from .labels import Crossed, Merger
from .variables import Factor, Indicated

_OTHERS = "(reference)"


def indicators(compiler: Compiler, call: Call) -> Factor:
    given = compiler.bind(call, "factor_var", "var", "ref", "keep", "ref2", "keep2")
    first, second = given["factor_var"], given.get("var")
    if second is not None and "ref" not in given and not _reads_a_column(compiler, second):
        given["ref"], second = second, None  # i(year, 2010)
    is_first_level = isinstance(given.get("ref"), Logical) and not compiler.is_logical(first)
    forced = None if second is None else _factor_in(compiler, second)
    if forced is None and ("ref2" in given or "keep2" in given):
        raise compiler.error(
            call, "ref2 and keep2 need a second factor, as in i(f, i.g, ref2 = 1)."
        )
    if is_first_level and (forced is not None or not compiler.flag(given.pop("ref"), True)):
        raise compiler.error(call, "Give the reference by its value, as in ref = 2010.")

    references = _levels(compiler, given.get("ref")) or ()
    parts, mergers = [inner_source(compiler, first)], [_merger(compiler, given, "")]
    if forced is not None:
        parts.append(inner_source(compiler, forced))
        mergers.append(_merger(compiler, given, "2"))
    origin, base = parts[0], next(iter(references), None)
    if forced is not None or len(references) > 1 or "keep" in given:
        base = _OTHERS if any(merger != Merger() for merger in mergers) else None
        crossed = Crossed(tuple(parts), f":{forced}::", True, tuple(mergers), _OTHERS)
        origin = LabelSource(str(call), call=crossed)
    node, levels = from_labels(compiler, str(call), origin, Request(call, True))

    place = 0
    if base is not None and base in levels:
        place = levels.index(base)
    elif references and levels:
        level_position(str(first), levels, references[0])  # refuses it
    elif levels:
        base = None  # every level was kept
    is_times = second is not None and forced is None
    indicated = Indicated(
        str(first),
        references,
        second=str(second) if is_times else None,
        node=compiler.varying(second) if second is not None and is_times else None,
        is_full=False if base is not None or is_first_level else is_times or None,
    )
    return Factor(str(call), node, levels, ("treatment", place), indicated=indicated)


def _reads_a_column(compiler: Compiler, expr: Expr) -> bool:
    if isinstance(expr, Name):
        return expr.name not in ("T", "F", "Inf")
    return any(_reads_a_column(compiler, child) for child in expr.children())


def _factor_in(compiler: Compiler, expr: Expr) -> Expr | None:
    """The second variable, if it is a factor. The prefix `i.` makes a column of numbers one."""
    if isinstance(expr, Name) and expr.name.startswith("i.") and compiler.kind_of(expr) is None:
        return Name(expr.name[2:], expr.span)
    return expr if request_of(compiler, expr) and not compiler.is_logical(expr) else None


def _levels(compiler: Compiler, expr: Expr | None) -> tuple[str, ...] | None:
    return None if expr is None else tuple(dict.fromkeys(map(level_name, compiler.literals(expr))))


def _merger(compiler: Compiler, given: dict[str, Expr], suffix: str) -> Merger:
    listed, kept = (_levels(compiler, given.get(key + suffix)) for key in ("ref", "keep"))
    return Merger(frozenset(listed or ()), None if kept is None else frozenset(kept))
