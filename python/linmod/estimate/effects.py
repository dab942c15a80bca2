"""What a fit says of its absorbed effects: their estimates by level, and its notes on them."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from linmod import _core
from linmod.data import Floats, Frame, Indices, Mask
from linmod.design.effects import AbsorbedFactor, name_of
from linmod.errors import LinmodError, counted, listed
from linmod.formula.parts import INSTRUMENTS_EXAMPLE
from linmod.report.vector import Vector

from .arithmetic import ratio
from .record import Estimate

_MOST_SHOWN = 10


def effects(fit: Estimate) -> dict[str, Vector]:
    """Each effect's intercepts, and each of its slopes, by level."""
    if fit.effects is None:
        raise LinmodError(
            "This fit absorbs no effects. Write them after a |, as in 'y ~ x | g'. "
            "For a factor among the terms, use dummy_coef()."
        )
    factors = fit.design.effects
    tables, constant = fit.effects.coefficients()
    pairs = zip(factors, tables, strict=True)
    tables = [table.reshape(factor.for_core()[1], -1) for factor, table in pairs]
    orders = list(map(_in_order, factors, fit.effects.seen()))
    for factor, table in zip(factors, tables, strict=True):
        for position, slope in enumerate(factor.slopes, factor.effect.has_level):
            table[:, position] *= slope.scale
            centres = np.take(slope.centres, np.arange(len(table)), mode="clip")
            table[:, 0] -= centres * table[:, position]
    intercepts = {i: tables[i][:, 0] for i, own in enumerate(factors) if own.effect.has_level}
    _choose_references(fit.effects, intercepts, orders, constant)
    found: dict[str, Vector] = {}
    for factor, table, order in zip(factors, tables, orders, strict=True):
        names, effect = [name_of(factor.source.levels[code]) for code in order], factor.effect
        labels = [effect.name] * effect.has_level + [f"{effect.name}[[{x}]]" for x in effect.slopes]
        found |= {label: Vector(table[order, i] + 0.0, names) for i, label in enumerate(labels)}
    return found


def _in_order(factor: AbsorbedFactor, is_seen: Mask) -> Indices:
    """The codes of the levels that have an estimate, by their values."""
    codes, levels = np.flatnonzero(is_seen).tolist(), cast(list[str], factor.source.levels)
    try:
        return np.array(sorted(codes, key=levels.__getitem__))
    except TypeError:  # categories of several types
        return np.array(codes)


def _choose_references(
    effects: _core.Effects, intercepts: dict[int, Floats], orders: list[Indices], constant: float
) -> None:
    """Gives the first effect the constant, and makes each other zero in its first level.

    Where two effects fall into sets that no row connects, one of them is zero in each set.
    """
    overlaps = {i: overlap for i, overlap in enumerate(effects.overlaps()) if overlap is not None}
    first = next(iter(intercepts))

    def depth(index: int) -> int:
        return 1 + depth(overlaps[index][0]) if index in overlaps else 0

    for index in sorted(overlaps, key=depth, reverse=True):
        partner, *sets = overlaps[index]
        if len(sets[0]):
            both = list(zip((index, partner), sets, strict=True))
            (zeroed, own_sets), (other, other_sets) = both[::-1] if index == first else both
            references, backwards = np.zeros(len(sets[0])), orders[zeroed][::-1]
            references[own_sets[backwards]] = intercepts[zeroed][backwards]
            intercepts[zeroed] -= references[own_sets]
            intercepts[other] += references[other_sets]
    for index, own in intercepts.items():
        if index != first:
            reference = own[orders[index][0]]
            own -= reference
            constant += reference
    intercepts[first] += constant


def sum_in_rows(fit: Estimate, tables: Sequence[Floats], frame: Frame) -> Floats:
    """Each row's sum of effects, given their coefficients as the core has them."""
    program, total = fit.design.program, np.zeros(frame.count_rows())
    for factor, table in zip(fit.design.effects, tables, strict=True):
        own = table.reshape(factor.for_core()[1], -1)[levels_in_rows(fit, factor, frame)]
        for position, slope in enumerate(factor.slopes, factor.effect.has_level):
            own[:, position] *= program.values(slope.node, frame)
        total += own.sum(axis=1)
    return total


def levels_in_rows(fit: Estimate, factor: AbsorbedFactor, frame: Frame) -> Indices:
    """The code of each row's level; zero where it has none."""
    return np.nan_to_num(fit.design.program.values(factor.node, frame)).astype(np.intp)


def r2_within(fit: Estimate) -> float:
    if fit.effects is None:
        raise LinmodError("r2_within is net of absorbed effects, and this fit has none. Use r2.")
    return float(ratio(fit.statistics.ss_model, fit.ss_total))


def effect_notes(fit: Estimate) -> list[str]:
    if fit.effects is None:
        return []
    pairs = zip(fit.design.terms.effects, fit.effects.levels(), strict=True)
    absorbed = (f"{effect} ({counted(count, 'level')})" for effect, count in pairs)
    found = [f"Absorbed: {listed(absorbed, 30)}."]
    if count := fit.effects.singletons:
        found.append(f"{counted(count, 'singleton row')} dropped, each alone in a level.")
    if not fit.effects.is_rank_exact:
        found.append(
            f"The effects' rank, {fit.effects.rank:,}, is an upper bound from taking them in "
            "pairs, so there may be a few more residual degrees of freedom."
        )
    return found


def explained_columns(fit: Estimate) -> tuple[set[int], list[str]]:
    """The columns that the effects explain, and the warnings that say so."""
    explained = [] if fit.effects is None else fit.effects.explained_columns()
    by_effect: dict[int | None, list[str]] = {}
    for column, index in explained:
        by_effect.setdefault(index, []).append(fit.design.names[column])
    messages, written = [], list(map(str, fit.design.terms.effects))
    for index, names in by_effect.items():
        if index is None and len(written) > 1:
            cause = f"the effects {' + '.join(written)} together"
        else:
            cause = f"the effect {written[index or 0]}"
        verb, result = ("is", "its coefficient is")
        if len(names) > 1:
            verb, result = ("are", "their coefficients are")
        message = f"{listed(names, _MOST_SHOWN)} {verb} explained by {cause}, so {result} NaN."
        if index is not None and written[index] in names and len(written) > 1:
            message += f" If instruments were meant, write {INSTRUMENTS_EXAMPLE}."
        messages.append(message)
    return {column for column, _ in explained}, messages
