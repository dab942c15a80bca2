"""Windows, from the lengths that a user writes to counts of rows and of clock ticks."""

import math
import re
from datetime import timedelta
from fractions import Fraction
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linmod import _core
from linmod.data import Column, Frame, Mask, Numbers
from linmod.data.times import Times
from linmod.design import Design
from linmod.design.panel import as_times
from linmod.errors import DataError, LinmodError, counted, is_whole
from linmod.many.keys import Keys

Duration: TypeAlias = str | timedelta | np.timedelta64
Length: TypeAlias = float | Duration
"""A number of rows, or a duration."""

_SECOND = 10**9
_NANOSECONDS = {
    **{"ns": 1, "us": 10**3, "ms": 10**6, "s": _SECOND, "m": 60 * _SECOND, "min": 60 * _SECOND},
    **{"h": 3600 * _SECOND, "d": 86_400 * _SECOND, "w": 604_800 * _SECOND},
}
_UNITS = _NANOSECONDS | {unit.upper(): _NANOSECONDS[unit] for unit in "shdw"}
_PIECE = r"(\d{1,20}(?:\.\d{1,20})?) ?([A-Za-z]+) ?"
_LONGEST = 2**63


class Clock(NamedTuple):
    """Each row's time, as integers that sort as the times do."""

    name: str
    column: Numbers
    ticks: NDArray[np.int64]
    is_missing: Mask
    tick: Fraction | None = None  # in nanoseconds, if these are dates or durations
    counts_steps: bool = False  # whether the times are whole numbers, such as years


class Window(NamedTuple):
    """What the core takes. Durations are in ticks."""

    rows: int | None
    duration: int | None
    half_life_rows: float | None
    half_life_duration: float | None
    min_rows: int


class Series(NamedTuple):
    """The rows that windows pass over."""

    core: _core.Rolling
    design: Design
    frame: Frame
    keys: Keys | None
    clock: Clock | None


def read_clock(name: str, column: Column) -> Clock:
    column = as_times(column, name)
    if isinstance(column, Times):
        unit, count = np.datetime_data(column.ticks.dtype)
        ticks = np.require(column.ticks, requirements=["C", "A"]).view(np.int64)
        finer = {"ps": 10**3, "fs": 10**6, "as": 10**9}
        tick = Fraction(count * _UNITS.get(unit, 1), finer.get(unit, 1))
        return Clock(name, column, ticks, np.isnat(column.ticks), tick)
    values = column.floats()
    is_missing = np.isnan(values)
    if np.isinf(values).any():
        raise DataError(f"{name!r} is infinite in some rows. Correct it, or make it missing.")
    present = np.where(is_missing, 0, values)
    if np.abs(present).max() < 2**53:
        if ((whole := present.astype(np.int64)) == present).all():
            if column.kind in ("date", "duration"):
                return Clock(name, column, whole, is_missing, Fraction(_NANOSECONDS["us"]))
            return Clock(name, column, whole, is_missing, counts_steps=True)
        return Clock(name, column, np.unique(present, return_inverse=True)[1], is_missing)
    labels = column.labels()  # long integers, which floats would merge
    ranks = np.argsort(np.argsort(np.array(labels.values, dtype=object)))
    return Clock(name, column, ranks[labels.code_array()], is_missing)


def make_window(
    window: Length | None,
    half_life: Length | None,
    min_rows: int | None,
    clock: Clock | None,
    coefficients: int,
) -> Window:
    rows = duration = half_life_rows = half_life_duration = None
    if isinstance(window, Duration):
        duration = min(math.ceil(_in_ticks("window", window, clock)), 2 * _LONGEST - 1)
    elif window is not None:
        rows = _count("window", window, ', a duration such as "90d", or None')
    if isinstance(half_life, Duration):
        half_life_duration = float(_in_ticks("half_life", half_life, clock))
    elif half_life is not None:
        if isinstance(half_life, bool) or not (isinstance(half_life, Real) and half_life > 0):
            raise LinmodError(
                'half_life must be a positive number of rows, or a duration such as "30d", '
                f"not {half_life!r}."
            )
        half_life_rows = float(half_life)
    least = (rows or coefficients + 1) if min_rows is None else _count("min_rows", min_rows)
    if rows is not None and least > rows:
        raise LinmodError(f"min_rows is {least:,}, but a window has only {rows:,} rows.")
    return Window(rows, duration, half_life_rows, half_life_duration, least)


def describe(window: Length | None, half_life: Length | None) -> str:
    def words(length: Length) -> str:
        return str(length) if isinstance(length, Duration) else counted(length, "row")

    span = "all rows so far" if window is None else f"windows of {words(window)}"
    return span if half_life is None else f"{span}, with a half-life of {words(half_life)}"


def _count(option: str, value: object, others: str = "") -> int:
    if not is_whole(value, 1):
        raise LinmodError(
            f"{option} must be a whole number of rows, 1 or more{others}, not {value!r}."
        )
    return min(int(value), _LONGEST // 4)


def _in_ticks(option: str, duration: object, clock: Clock | None) -> Fraction:
    steps = re.fullmatch(r"(\d{1,20})i", duration) if isinstance(duration, str) else None
    length = Fraction(steps[1]) if steps else _nanoseconds(option, duration)
    if length <= 0:
        raise LinmodError(f"{option} must be a positive duration, not {duration!r}.")
    if clock is None:
        raise LinmodError(
            f"{option}={duration!r} is a duration, so it needs time= to name the times."
        )
    if steps and clock.counts_steps:
        return length
    if steps or clock.tick is None:
        needed = "whole numbers" if steps else "dates or durations"
        hint = ' For so many of its own units, write one such as "5i".' * clock.counts_steps
        raise DataError(f"{option}={duration!r} needs {clock.name!r} to hold {needed}.{hint}")
    return length / clock.tick


def _nanoseconds(option: str, duration: object) -> Fraction:
    if isinstance(duration, timedelta):
        whole = duration // timedelta(microseconds=1)
        return Fraction(1000 * whole + getattr(duration, "nanoseconds", 0))
    if isinstance(duration, np.timedelta64):
        unit, count = np.datetime_data(duration.dtype)
        pieces = [(str(count * int(duration.astype(np.int64))), unit)]
    else:
        is_valid = re.fullmatch(f"(?:{_PIECE}){{1,9}}", str(duration))
        pieces = re.findall(_PIECE, str(duration)) if is_valid else []
    if not pieces or any(unit not in _UNITS for _, unit in pieces):
        raise LinmodError(
            f'{option}={duration!r} is not a duration such as "90d" or "1h30m". The units are '
            f"{', '.join(_NANOSECONDS)}. Months and years vary in length, so give them in days."
        )
    return sum((Fraction(count) * _UNITS[unit] for count, unit in pieces), Fraction(0))
