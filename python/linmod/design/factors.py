"""Factors: their levels, their baselines and their contrasts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from linmod.data import level_name
from linmod.errors import DataError, listed, suggest
from linmod.formula import Call, Expr, Name, Terms, Text, column_names
from linmod.formula.syntax import ungrouped, walk

from . import cut
from .compiler import Compiler
from .contrasts import Contrast, contrast_of, level_of, level_position, with_contrast
from .inputs import Computation, LabelSource, LevelInput
from .labels import MISSING, AsText, Crossed, Excluding, Merger, Reordered
from .learnt import COMMON_LEVELS, LEVELS, UNLABELLED_LEVELS
from .sample import Sample
from .variables import Factor

# These make labels of other labels.
_DERIVED = ("addNA", "lump", "interaction", "as.character")
FACTOR_FUNCTIONS = (
    "factor",
    "as.factor",
    "ordered",
    "as.ordered",
    "relevel",
    "C",
    "cut",
    *_DERIVED,
)
OTHER = "Other"
_PARAMETERS = {"relevel": ("x", "ref"), "C": ("x", "contr", "how.many", "base")}


class Request(NamedTuple):
    """What a formula asks of a factor, before its levels are known."""

    source: Expr  # a column, a number to be labelled, or a call of `cut` or `ifelse`
    is_asked_for: bool = False
    order: list[str] | None = None
    labels: list[str] | None = None  # other names for the levels, in order
    first: str | int | None = None  # by name, or by position from 0
    contrast: Contrast = Contrast()
    excluded: frozenset[str] | None = None


def request_of(compiler: Compiler, expr: Expr) -> Request | None:
    """The request that an expression makes, or None if it is numeric."""
    expr = ungrouped(expr)
    if isinstance(expr, Call) and expr.function in compiler.functions:
        return None if compiler.user_input(expr)[1] else Request(expr, True)
    name = compiler.function_name(expr)
    if name in _DERIVED:
        return Request(expr, True)
    if name in ("lag", "lead") and expr.children() and not compiler.is_logical(expr):
        inner = request_of(compiler, expr.children()[0])
        is_labels = inner is not None and not compiler.is_logical(inner.source)
        return Request(expr, inner.is_asked_for) if inner and is_labels else None
    if not isinstance(expr, Call) or name not in FACTOR_FUNCTIONS:
        if isinstance(expr, Call) and name == "I" and len(expr.args) == 1 and not expr.keywords:
            return request_of(compiler, expr.args[0])
        is_labels = compiler.kind_of(expr) in ("text", "category") or _gives_text(compiler, expr)
        return Request(expr) if is_labels or compiler.is_logical(expr) else None
    if name == "cut":
        given = cut.arguments(compiler, expr)
        contrast = Contrast(
            "poly" if compiler.flag(given.get("ordered_result"), False) else "treatment"
        )
        return None if cut.gives_numbers(given) else Request(expr, True, contrast=contrast)
    parameters = _PARAMETERS.get(name, ("x", "levels", "labels", "ordered", "exclude"))
    given = compiler.bind(expr, *parameters, required=2 if name == "relevel" else 1)
    request = (request_of(compiler, given["x"]) or Request(given["x"]))._replace(is_asked_for=True)
    if name == "relevel":
        return request._replace(first=level_of(compiler, given["ref"]))
    if name == "C":
        return request._replace(contrast=contrast_of(compiler, given))
    if "levels" in given:
        order = dict.fromkeys(map(level_name, compiler.literals(given["levels"])))
        request = request._replace(order=list(order))
    if "exclude" in given or "exclude" in dict(expr.keywords):  # NULL is not bound
        excluded = compiler.literals(given["exclude"]) if "exclude" in given else []
        names = (MISSING if value != value else level_name(value) for value in excluded)
        request = request._replace(excluded=frozenset(names))
    if "labels" in given:
        request = request._replace(labels=list(map(level_name, compiler.literals(given["labels"]))))
    is_ordered = compiler.flag(given.get("ordered"), name.endswith("ordered"))
    return request._replace(contrast=Contrast("poly")) if is_ordered else request


def _gives_text(compiler: Compiler, expr: Expr) -> bool:
    if compiler.function_name(expr) == "ifelse":
        return any(_gives_text(compiler, branch) for branch in expr.children()[1:])
    return isinstance(expr, Text)


def build_factor(compiler: Compiler, expr: Expr, request: Request, baseline: str | None) -> Factor:
    """The factor, with the levels in `learnt` if they are there."""
    label, source = str(expr), ungrouped(request.source)
    request = request if baseline is None else request._replace(first=baseline)
    if (
        not request.is_asked_for
        and request.first in (None, "FALSE")
        and compiler.is_logical(source)
    ):
        return Factor(label, compiler.number(source), ("FALSE", "TRUE"), is_logical=True)
    is_cut = compiler.function_name(source) == "cut" and request.excluded is None
    if is_cut and isinstance(source, Call) and request_of(compiler, source):
        node, levels = _from_intervals(compiler, label, source, request)
    else:
        node, levels = from_labels(compiler, label, _origin(compiler, source), request)
    if isinstance(request.first, str) and levels:  # it may have been only in dropped rows
        level_position(label, levels, request.first)
    return with_contrast(compiler, expr, Factor(label, node, levels), request.contrast)


def _from_intervals(
    compiler: Compiler, label: str, call: Call, request: Request
) -> tuple[int, Sequence[str]]:
    if request.labels is not None:
        raise compiler.error(call, "Give the labels to cut() itself.")
    piece, names = cut.intervals(compiler, call)
    distinct = list(dict.fromkeys(names))
    levels = compiler.learn(LEVELS, label, lambda _: _arranged(label, distinct, request))
    codes = {level: code for code, level in enumerate(levels)}
    return cut.coded(compiler, call, piece, [codes.get(name, math.nan) for name in names]), levels


def from_labels(
    compiler: Compiler, label: str, origin: LabelSource, request: Request
) -> tuple[int, Sequence[str]]:
    """The node of a factor's codes, and its levels."""
    origin, request = _as_requested(compiler, label, origin, request)

    def found(sample: Sample) -> tuple[str, ...]:
        return _arranged(
            label, sample.levels(compiler.program, origin, request.is_asked_for), request
        )

    levels = compiler.learn(LEVELS, label, found)
    return compiler.program.read(LevelInput(origin, levels)), levels


def _as_requested(
    compiler: Compiler, label: str, origin: LabelSource, request: Request
) -> tuple[LabelSource, Request]:
    """The labels without those that are excluded, and under the names that they are given."""
    if request.excluded is not None:
        origin = LabelSource(label, call=Excluding(origin, request.excluded))
    if request.labels is None:
        return origin, request

    def found(sample: Sample) -> tuple[str, ...]:
        return tuple(sample.levels(compiler.program, origin, request.is_asked_for))

    own = request.order or compiler.learn(UNLABELLED_LEVELS, label, found)
    if not own:  # as for data in batches, whose levels are met one by one
        raise DataError(f"The levels of {label} are not known yet, so list them in levels =.")
    if len(own) != len(request.labels):
        raise DataError(f"{label} needs one label for each of its {len(own)} levels.")
    renamed = origin._replace(renamed=tuple(zip(own, request.labels, strict=True)))
    return renamed, request._replace(order=list(dict.fromkeys(request.labels)))


def inner_source(compiler: Compiler, expr: Expr) -> LabelSource:
    """The labels of any expression, for a function that makes others from them."""
    request = request_of(compiler, expr) or Request(expr)
    origin, request = _as_requested(compiler, str(expr), _origin(compiler, request.source), request)
    if isinstance(request.first, int):
        raise compiler.error(expr, "Here the first level must be given by its name, in quotes.")
    leading = (*([] if request.first is None else [request.first]), *(request.order or ()))
    return LabelSource(str(expr), call=Reordered(origin, leading)) if leading else origin


def _derived(compiler: Compiler, call: Call) -> Computation | None:
    """How a call makes labels from other labels, if it does."""
    name = compiler.function_name(call)
    if name == "interaction":
        given = compiler.bind(call.with_args(()), "drop", "sep", "lex.order", required=0)
        if not call.args:
            raise compiler.error(call, "interaction() needs one or more factors.")
        parts = tuple(inner_source(compiler, part) for part in call.args)
        separator = level_name(compiler.literal(given.get("sep", Text("."))))
        return Crossed(parts, separator, compiler.flag(given.get("lex.order"), False))
    if name == "addNA":
        return Excluding(inner_source(compiler, compiler.bind(call, "x", "ifany")["x"]))
    if name == "as.character":
        return AsText(inner_source(compiler, compiler.bind(call, "x")["x"]))
    if name == "lump":
        return _lumped(compiler, call)
    if name == "cut" and request_of(compiler, call):
        piece, names = cut.intervals(compiler, call)
        node = cut.coded(compiler, call, piece, range(len(names)))
        return Reordered(LabelSource(str(call), node, tuple(names)), tuple(names))
    if name in ("lag", "lead") and request_of(compiler, call):
        from .lags import ShiftedLabels, shifts_of

        x, (shift, *others) = shifts_of(compiler, call)
        if others:
            raise compiler.error(call, "Write each lag of a factor as a term of its own.")
        return ShiftedLabels(shift, inner_source(compiler, x))
    return None


def _lumped(compiler: Compiler, call: Call) -> Crossed:
    given = compiler.bind(call, "x", "min")
    origin, least = inner_source(compiler, given["x"]), 10
    if "min" in given:
        least = compiler.whole(given["min"], "min", 1, 10**15)

    def common(sample: Sample) -> tuple[str, ...]:
        counts = sample.counts(compiler.program, origin)
        return tuple(sorted(name for name, count in counts.items() if count >= least))

    kept = frozenset(compiler.learn(COMMON_LEVELS, str(call), common))
    return Crossed((origin,), mergers=(Merger(kept=kept),), merged=OTHER)


def baseline_keys(expr: Expr) -> list[str]:
    """The keys of `baseline=` that name a variable: its label, or its first column."""
    return [str(expr), *column_names(expr)[:1]]


def baselines_of(compiler: Compiler, terms: Terms, given: Mapping[str, object]) -> dict[Expr, str]:
    """By variable. Beside the factor `g`, one made from it shares no baseline but TRUE."""
    if not given:
        return {}
    sources = {x: own.source for x in terms.variables if (own := request_of(compiler, x))}
    known = dict.fromkeys(key for expr in sources for key in baseline_keys(expr))
    if (key := next((key for key in given if key not in known), None)) is not None:
        factors = f"Its factors are {listed(known)}." if known else "It has none."
        way_out = " In i(), write ref =." * ("i" in map(compiler.function_name, terms.variables))
        raise DataError(
            f"baseline= names {key!r}, which is not a factor of the model."
            f"{suggest(key, known)} {factors}{way_out}"
        )
    columns = {source.name for source in sources.values() if isinstance(source, Name)}
    found: dict[Expr, str] = {}
    for expr, source in sources.items():
        for key, level in ((x, level_name(given[x])) for x in baseline_keys(expr) if x in given):
            if isinstance(source, Name) or key not in columns or level == "TRUE":
                found.setdefault(expr, level)
    return found


def _origin(compiler: Compiler, source: Expr) -> LabelSource:
    source = ungrouped(source)
    if isinstance(source, Call) and (derived := _derived(compiler, source)):
        is_lumped = any(compiler.function_name(part) == "lump" for part in walk(source))
        return LabelSource(str(source), call=derived, is_lumped=is_lumped)
    if isinstance(source, Name):
        if compiler.kind_of(source) is None:
            raise compiler.unknown_column(source)
        return LabelSource(source.name, zone=compiler.zone_of(source))
    if isinstance(source, Call) and source.function in compiler.functions:
        call, width = compiler.user_input(source)
        if not width:
            return LabelSource(str(source), call=call)
    if _gives_text(compiler, source):
        names: list[str] = []
        node = _choice(compiler, source, names)
        return LabelSource(str(source), node, tuple(names))
    names = ["FALSE", "TRUE"] if compiler.is_logical(source) else []
    return LabelSource(str(source), compiler.number(source), tuple(names))


def _choice(compiler: Compiler, expr: Expr, names: list[str]) -> int:
    """Nested `ifelse` calls with text for results, as a node that indexes `names`."""
    if isinstance(expr, Call) and compiler.function_name(expr) == "ifelse":
        given = compiler.bind(expr, "test", "yes", "no", required=3)
        branches = [_choice(compiler, given[branch], names) for branch in ("yes", "no")]
        return compiler.program.apply("ifelse", compiler.number(given["test"]), *branches)
    name = level_name(compiler.literal(expr))
    if name not in names:
        names.append(name)
    return compiler.program.constant(names.index(name))


def _arranged(label: str, levels: Sequence[str], request: Request) -> tuple[str, ...]:
    if request.order is not None:
        if unlisted := [level for level in levels if level not in request.order]:
            raise DataError(
                f"{label} does not list the level {listed(map(repr, unlisted))}. "
                "List it, or make it missing to drop its rows."
            )
        levels = [level for level in request.order if level in levels]
    if request.first is None or not levels:
        return tuple(levels)
    first = level_position(label, levels, request.first)
    return (levels[first], *levels[:first], *levels[first + 1 :])
