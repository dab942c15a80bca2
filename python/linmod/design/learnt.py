"""What a design learnt from its data. Given that again, it can be built with no data at all."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, cast, get_args

from linmod import _core
from linmod.data import MICROSECONDS_PER_DAY, Kind

T = TypeVar("T")


class Spread(NamedTuple):
    rows: int
    mean: float
    norm: float  # about the mean


class Recurrence(NamedTuple):
    """Each orthonormal polynomial is the last times x less a centre, over a norm."""

    centres: tuple[float, ...]
    norms: tuple[float, ...]


class Step(NamedTuple):
    """How long a period is. Dates go by the microsecond, by the local clock or by the month."""

    scale: str  # "number", "microsecond", "day" or "month"; "rank" for uneven numbers
    length: float  # for "day", in microseconds too

    def __str__(self) -> str:
        count, unit = self.length, self.scale
        if unit in ("number", "rank"):
            return f"{count:g}"
        if unit != "month":
            is_long = count >= MICROSECONDS_PER_DAY
            count, unit = (
                (count / MICROSECONDS_PER_DAY, "day") if is_long else (count / 1e6, "second")
            )
        return f"{count:g} {unit}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Topic(Generic[T]):
    """One sort of thing that can be learnt."""

    name: str
    restore: Callable[[Any], T]  # from a saved model's value; a ValueError if that is impossible


def _kind(saved: object) -> Kind:
    if saved not in get_args(Kind):
        raise ValueError("a column is of an unknown kind")
    return cast(Kind, saved)


def _levels(saved: object) -> tuple[str, ...]:
    if not isinstance(saved, list) or len({x for x in saved if type(x) is str}) < len(saved):
        raise ValueError("a factor's levels repeat, or are not text")
    return tuple(saved)


def _numbers(saved: Iterable[float]) -> tuple[float, ...]:
    if not all(map(math.isfinite, saved)):
        raise ValueError("what a transform learnt is not finite")
    return tuple(saved)


def _spread(saved: Iterable[float]) -> Spread:
    rows, mean, norm = _numbers(saved)
    return Spread(int(rows), mean, norm)


def _zone(saved: object) -> str:
    if not isinstance(saved, str):
        raise ValueError("a time zone is not text")
    return saved


def _step(saved: tuple[str, float]) -> Step:
    step = Step(*saved)
    if (
        step.scale not in ("number", "microsecond", "day", "month")
        or not 0 < step.length < math.inf
    ):
        raise ValueError("the length of a period is impossible")
    return step


def _width(saved: int) -> int:
    if not 0 <= saved <= _core.MAX_COEFFICIENTS:
        raise ValueError("a function's width is impossible")
    return saved


def _effect_levels(saved: Iterable[object]) -> list[object]:
    levels = [tuple(level) if isinstance(level, list) else level for level in saved]
    if len(set(levels)) < len(levels):
        raise ValueError("an effect's levels repeat")
    return levels


KIND = Topic("kind", _kind)
LEVELS = Topic("levels", _levels)
UNLABELLED_LEVELS = Topic("unlabelled levels", _levels)  # before `labels =` renames them
SPREAD = Topic("spread", _spread)
QUANTILES = Topic("quantiles", _numbers)
KNOTS = Topic("knots", _numbers)
RECURRENCE = Topic("recurrence", lambda saved: Recurrence(*map(_numbers, saved)))
WIDTH = Topic("width", _width)  # the columns that a user's function gives; 0 for labels
ZONE = Topic("zone", _zone)  # of a column of times; "" if they have none
EFFECT_LEVELS = Topic("effect's levels", _effect_levels)
SLOPE_UNITS = Topic("slope's units", _numbers)  # its usual size, and then its centres
STEP = Topic("step", _step)  # of the column of times
COMMON_LEVELS = Topic("common levels", _levels)  # those that `lump` keeps

_TOPICS = (
    KIND,
    ZONE,
    STEP,
    LEVELS,
    UNLABELLED_LEVELS,
    COMMON_LEVELS,
    SPREAD,
    QUANTILES,
    KNOTS,
    RECURRENCE,
    WIDTH,
    EFFECT_LEVELS,
    SLOPE_UNITS,
)


class Learnt(NamedTuple):
    """Facts by topic, and then by their subject as the formula writes it."""

    facts: Mapping[str, Mapping[str, object]] = {}

    def of(self, topic: Topic[T]) -> Mapping[str, T]:
        return cast("Mapping[str, T]", self.facts.get(topic.name, {}))

    def replacing(self, topic: Topic[T], facts: Mapping[str, T]) -> "Learnt":
        return Learnt({**self.facts, topic.name: facts})

    @classmethod
    def restore(cls, saved: Mapping[str, Mapping[str, object]]) -> "Learnt":
        restore = {topic.name: topic.restore for topic in _TOPICS}
        return cls({t: {key: restore[t](saved[t][key]) for key in saved[t]} for t in saved})


NOTHING = Learnt()


def as_numbers(columns: Iterable[str]) -> Learnt:
    """Has these columns read as numbers, even if they hold truth values."""
    return Learnt({KIND.name: dict.fromkeys(columns, "number")})
