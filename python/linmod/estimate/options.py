"""What every fitter does first: find its rows, and read its formula and its options."""

from collections.abc import Container, Mapping, Sequence
from typing import Literal, TypedDict

from linmod.data import SUBSET, WEIGHTS, Data, VectorLike, frame_in_memory
from linmod.design import Recipe
from linmod.design.design import PLAIN, Functions
from linmod.errors import LinmodError, choose, listed, warn
from linmod.formula import Terms, parse_formula
from linmod.sources import InMemory, RowSource

from .rules import name_clusters


class UntimedOptions(TypedDict, total=False):
    """For a fitter that has its own use for `time`."""

    weights: VectorLike
    subset: VectorLike
    baseline: Mapping[str, object] | None
    missing: Literal["drop", "raise"]
    functions: Functions | None
    unit: str | Sequence[str] | None
    vcov: str | None
    cluster: VectorLike


class Options(UntimedOptions, total=False):
    """The options of `lm`, which every fitter that takes a formula shares."""

    time: str | None


def open_rows(data: Data) -> RowSource:
    """The source of any data. This reads no rows."""
    frame = frame_in_memory(data)
    if frame is not None:
        return InMemory(frame)
    from linmod.sources.batches import Batches
    from linmod.sources.libraries import open_scan

    return Batches(open_scan(data))


def make_recipe(
    source: RowSource,
    weights: VectorLike = None,
    subset: VectorLike = None,
    baseline: Mapping[str, object] | None = None,
    missing: str = "drop",
    functions: Functions | None = None,
    unit: str | Sequence[str] | None = None,
    time: str | None = None,
    vcov: str | None = None,
    cluster: VectorLike = None,
) -> Recipe:
    """Checks the options. Those that are vectors join the source as columns."""
    is_plain = weights is subset is baseline is functions is None and isinstance(missing, str)
    if is_plain and missing == "drop" and unit is time is vcov is cluster is None:
        return PLAIN
    choose("missing", missing, ("drop", "raise"))
    for option, value in (("baseline", baseline), ("functions", functions)):
        if not isinstance(value, Mapping | None):
            raise LinmodError(f"{option} must be a mapping by name, not {type(value).__name__}.")
    if uncallable := [name for name, f in (functions or {}).items() if not callable(f)]:
        raise LinmodError(
            f"functions= holds {listed(map(repr, uncallable))}, which cannot be called."
        )
    units = tuple(unit) if isinstance(unit, list | tuple) else () if unit is None else (unit,)
    if not all(isinstance(key, str) for key in units) or not isinstance(time, str | None):
        raise LinmodError('unit= and time= name columns, as in unit="firm", time="year".')

    def column(values: VectorLike, name: str) -> str | None:
        if values is None or isinstance(values, str):
            return values
        source.attach(values, name)
        return name

    names = column(weights, WEIGHTS), column(subset, SUBSET)
    recipe = Recipe(*names, dict(baseline or {}), dict(functions or {}), missing, None, units, time)
    return recipe._replace(vcov=vcov, cluster=name_clusters(source, cluster))


def expand(
    formula: str,
    source: RowSource,
    recipe: Recipe,
    taken: Container[str] = (),
    *,
    with_parts: bool = False,
) -> Terms:
    """The terms of a formula, with its dot standing for the source's columns that are not taken.

    Only a fitter that can deal with the parts after a | asks for them.
    """
    if not isinstance(formula, str):
        raise LinmodError(
            f'The formula comes first, as text such as "y ~ x", not {type(formula).__name__}.'
        )
    terms = source.expand(parse_formula(formula), recipe, taken)
    if (terms.instruments or terms.effects) and not with_parts:
        raise LinmodError(
            "This fitter takes no absorbed effects or instruments, which are written after a |. "
            "Use lm(), or make each effect a term, as factor(g)."
        )
    for message in terms.warnings:
        warn(message)
    return terms
