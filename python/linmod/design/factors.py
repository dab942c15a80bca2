"""Factors: their levels, their baselines and their contrasts."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from linmod.data import level_name
from linmod.errors import DataError, listed, suggest
from linmod.formula import Call, Expr, Group, Name, Text, column_names

from .compiler import Compiler
from .functions import quantiles
from .inputs import LevelInput, Origin
from .variables import Factor

FACTOR_FUNCTIONS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "C", "cut")
_CONTRASTS = ("treatment", "sum", "helmert", "poly")
# Polynomial and Helmert contrasts are dense, so they suit only so many levels.
_MAX_DENSE_LEVELS = {"poly": 100, "helmert": 1000}


class Request(NamedTuple):
    """What a formula asks of a factor, before its levels are known."""

    source: Expr  # a column, a number to be labelled, or a call of `cut` or `ifelse`
    is_asked_for: bool = False
    order: list[str] | None = None
    first: str | None = None
    contrast: str = "treatment"
    base: int | str | None = None


def request_of(compiler: Compiler, expr: Expr) -> Request | None:
    """The request that an expression makes, or None if it is numeric."""
    if isinstance(expr, Group):
        return request_of(compiler, expr.inner)
    name = compiler.function_name(expr)
    if not isinstance(expr, Call) or name not in FACTOR_FUNCTIONS:
        if isinstance(expr, Call) and name == "I" and len(expr.args) == 1 and not expr.keywords:
            return request_of(compiler, expr.args[0])
        is_labels = compiler.kind_of(expr) in ("text", "category") or _gives_text(compiler, expr)
        return Request(expr) if is_labels or compiler.is_logical(expr) else None
    if name == "cut":
        return Request(expr, True)
    parameters = {"relevel": ("x", "ref"), "C": ("x", "contr", "base")}.get(
        name, ("x", "levels", "ordered")
    )
    given = compiler.bind(expr, *parameters, required=2 if name == "relevel" else 1)
    request = (request_of(compiler, given["x"]) or Request(given["x"]))._replace(is_asked_for=True)
    if name == "relevel":
        return request._replace(first=level_name(compiler.literal(given["ref"])))
    if name == "C":
        return _with_contrast(compiler, request, given)
    if "levels" in given:
        order = dict.fromkeys(map(level_name, compiler.literals(given["levels"])))
        request = request._replace(order=list(order))
    is_ordered = compiler.flag(given.get("ordered"), name.endswith("ordered"))
    return request._replace(contrast="poly") if is_ordered else request


def _gives_text(compiler: Compiler, expr: Expr) -> bool:
    if compiler.function_name(expr) == "ifelse":
        return any(_gives_text(compiler, branch) for branch in expr.children()[1:])
    return isinstance(expr, Text)


def _with_contrast(compiler: Compiler, request: Request, given: dict[str, Expr]) -> Request:
    contrast, base = given.get("contr", Name("treatment")), given.get("base")
    if isinstance(contrast, Call):  # contr.treatment(3, base = 2), or patsy's Treatment("b")
        is_patsy = contrast.function[0].isupper()
        inner = compiler.bind(
            contrast, *(("reference",) if is_patsy else ("n", "base")), required=0
        )
        base = inner.get("reference", inner.get("base", base))
    written = getattr(contrast, "function", None) or str(getattr(contrast, "value", contrast))
    kind = written.removeprefix("contr.").lower()
    if kind not in _CONTRASTS or (base is not None and kind != "treatment"):
        raise compiler.error(
            contrast, f"The contrasts are {', '.join(_CONTRASTS)}, and only the first has a base."
        )
    if base is None or isinstance(base, Text):
        return request._replace(contrast=kind, base=base and base.value)
    return request._replace(base=compiler.whole(base, "base", 1, 10_000) - 1, contrast=kind)


def build_factor(
    compiler: Compiler, expr: Expr, request: Request, baseline: Mapping[str, Any]
) -> Factor:
    """The factor, with the levels in `learnt` if they are there."""
    label, program, source = str(expr), compiler.program, request.source
    while isinstance(source, Group):
        source = source.inner
    first = next(
        (level_name(baseline[k]) for k in baseline_keys(expr) if k in baseline), request.first
    )
    key = f"levels of {label}"
    if compiler.is_logical(source) and not request.is_asked_for and first in (None, "FALSE"):
        return Factor(label, compiler.number(source), ("FALSE", "TRUE"), is_logical=True)
    if isinstance(source, Call) and compiler.function_name(source) == "cut":
        piece, names = _cut(compiler, source)
        found = [name for name in names if name is not None]
        levels = compiler.learn(
            key, lambda _: _arranged(label, list(dict.fromkeys(found)), request, first)
        )
        codes = [levels.index(name) if name in levels else math.nan for name in names]
        table = [2, *(number for code in codes for number in (0, code))]
        node = program.apply("piecewise", piece, piece, numbers=table)
        program.labels[node] = f"{label}, which covers only values within its breaks,"
    else:
        origin = _origin(compiler, source)
        levels = compiler.learn(
            key,
            lambda sample: _arranged(
                label, sample.levels(program, origin, request.is_asked_for), request, first
            ),
        )
        node = program.read(LevelInput(origin, levels))
    if first is not None and levels:
        _position(label, levels, first)  # it may have been only in rows that were dropped
    if len(levels) > _MAX_DENSE_LEVELS.get(request.contrast, math.inf):
        raise compiler.error(expr, f"{len(levels):,} levels are too many for these contrasts.")
    return Factor(label, node, levels, (request.contrast, _base(compiler, label, levels, request)))


def baseline_keys(expr: Expr) -> list[str]:
    """The keys of `baseline=` that name a variable: its label, or its first column."""
    return [str(expr), *column_names(expr)[:1]]


def _origin(compiler: Compiler, source: Expr) -> Origin:
    if isinstance(source, Name):
        if compiler.kind_of(source) is None:
            raise compiler.unknown_column(source)
        return Origin(source.name)
    if _gives_text(compiler, source):
        names: list[str] = []
        node = _choice(compiler, source, names)
        return Origin(str(source), node, tuple(names))
    names = ["FALSE", "TRUE"] if compiler.is_logical(source) else []
    return Origin(str(source), compiler.number(source), tuple(names))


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


def _arranged(label: str, levels: list[str], request: Request, first: str | None) -> list[str]:
    if request.order is not None:
        if unlisted := [level for level in levels if level not in request.order]:
            raise DataError(
                f"{label} does not list the level {listed(map(repr, unlisted))}. "
                "List it, or make it missing to drop its rows."
            )
        levels = [level for level in request.order if level in levels]
    if first is None:
        return levels
    return [levels[_position(label, levels, first)], *(level for level in levels if level != first)]


def _position(label: str, levels: list[str], level: str) -> int:
    if level not in levels:
        raise DataError(
            f"{label} has no level {level!r} in the rows that are used, so it cannot be the baseline."
            f"{suggest(level, levels)} Its levels are {listed(map(repr, levels))}."
        )
    return levels.index(level)


def _base(compiler: Compiler, label: str, levels: list[str], request: Request) -> int:
    if isinstance(request.base, str):
        return _position(label, levels, request.base)
    if request.base and request.base >= len(levels):
        raise DataError(f"{label} has only {len(levels)} levels, so that base does not exist.")
    return request.base or 0


def _cut(compiler: Compiler, call: Call) -> tuple[int, list[str | None]]:
    """The node of each row's interval, and each interval's name; None outside the breaks."""
    given = compiler.bind(
        call, "x", "breaks", "labels", "include.lowest", "right", "dig.lab", required=2
    )
    breaks = sorted(compiler.constants(given["breaks"]))
    if len(breaks) == 1:
        count = compiler.whole(given["breaks"], "The number of intervals", 2, 1000)
        low, high = quantiles(compiler, given["x"], [0.0, 1.0])
        breaks = np.linspace(low, high, count + 1).tolist()
        breaks[0], breaks[-1] = low - (high - low) / 1000, high + (high - low) / 1000
    if len(set(breaks)) < max(len(breaks), 2):
        raise compiler.error(given["breaks"], "The breaks must be two or more distinct numbers.")
    is_right = compiler.flag(given.get("right"), True)
    closes_end = compiler.flag(given.get("include.lowest"), False)
    digits = compiler.whole(given["dig.lab"], "dig.lab", 1, 17) if "dig.lab" in given else 3
    names = _interval_names(breaks, is_right, closes_end, digits)
    if "labels" in given:
        names = [level_name(name) for name in compiler.literals(given["labels"])]
        if len(names) != len(breaks) - 1:
            raise compiler.error(
                given["labels"], f"Give {len(breaks) - 1} labels, one per interval."
            )
    # The core closes intervals on the left, so a break that closes the one below moves up a bit.
    closes_below = [is_right] * len(breaks)
    if closes_end:
        closes_below[0 if is_right else -1] = not is_right
    moved = [
        math.nextafter(x, math.inf) if up else x for x, up in zip(breaks, closes_below, strict=True)
    ]
    piece = compiler.program.apply("interval", compiler.number(given["x"]), numbers=moved)
    return piece, [None, *names, None]


def _interval_names(
    breaks: list[float], is_right: bool, closes_end: bool, digits: int
) -> list[str]:
    for precision in range(digits, 18):
        ends = [
            f"{x + 0.0:.{precision}g}".replace("-inf", "-Inf").replace("inf", " Inf")
            for x in breaks
        ]
        if len(set(ends)) == len(ends):
            break
    names = [f"({a},{b}]" if is_right else f"[{a},{b})" for a, b in pairwise(ends)]
    if closes_end:
        index = 0 if is_right else -1
        names[index] = f"[{names[index][1:-1]}]"
    return names
