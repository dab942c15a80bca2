"""Where each row stands in a panel or a time series: its unit, and its period."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from linmod.caching import cached_property
from linmod.data import MICROSECONDS_PER_DAY, Codes, Column, Floats, Frame, Labels, Numbers
from linmod.data.times import times_in
from linmod.errors import DataError

from .labels import joint_codes
from .learnt import Step

Integers = NDArray[np.int64]

# The gap before a unit's first row.
APART = 2**62
_SHORTEST_MONTH = 25 * MICROSECONDS_PER_DAY  # between its last working day and the next's
_SHORTEST_DAY = 23 / 24 * MICROSECONDS_PER_DAY  # when the clocks go forward
# Times that were printed to a few decimals, such as 1949.083, miss their period by less than this.
_SLACK = 0.05


class Sorted(NamedTuple):
    rows: Integers  # by unit and then by time, without those that lack either
    gaps: Integers  # the periods since the row before


class Panel:
    """With no time, a unit's rows follow one another in the data's order."""

    def __init__(
        self, frame: Frame, unit: Sequence[str], time: str | None, step: Step | None
    ) -> None:
        self.count = frame.count_rows()
        self.units: Codes = np.zeros(self.count, np.int32)  # -1 where missing
        if unit:
            self.units = joint_codes([frame.column(name).labels() for name in unit])[0]
        self.step = step
        if time is None:
            self.periods: Integers = np.arange(self.count)  # whole steps from 0; -1 where missing
        else:
            self.step = step or _step_of(frame.column(time), time)
            self.periods = _periods(frame, time, self.step)
        self._has_time = time is not None
        self._keys = " and ".join([*unit, *([time] if time else [])])
        self._way_out = "Correct or combine them." if unit else "For a panel, pass unit= too."

    @cached_property
    def sorted(self) -> Sorted:
        """The rows in order. Two of a unit in one period are refused."""
        units, periods = self.units, self.periods
        rows = np.flatnonzero((units >= 0) & (periods >= 0))
        if len(rows) < self.count:
            units, periods = units[rows], periods[rows]
        if (order := self._order(units, periods)) is not None:
            rows, units, periods = rows[order], units[order], periods[order]
        gaps = np.full(len(rows), APART)
        np.copyto(gaps[1:], np.diff(periods) if self._has_time else 1, where=np.diff(units) == 0)
        if not gaps.all():
            second = int(gaps.argmin())
            raise DataError(
                f"Rows {rows[second - 1]} and {rows[second]} (counting from 0) have the same "
                f"{self._keys}, so neither comes first. {self._way_out}"
            )
        return Sorted(rows, gaps)

    @cached_property
    def _grid(self) -> tuple[Integers, Integers] | None:
        """Each row's cell, and each unit's row in each period, or -1. This takes no sorting, but
        it needs a panel that is well filled, with no key missing or repeated."""
        if not (self._has_time and self.count) or min(self.units.min(), self.periods.min()) < 0:
            return None
        shape = int(self.units.max()) + 1, int(self.periods.max()) + 1
        if math.prod(shape) > 4 * self.count:
            return None
        cells, grid = self.units * np.int64(shape[1]), np.full(shape, -1)
        cells += self.periods
        grid.reshape(-1)[cells] = np.arange(self.count)
        return (cells, grid) if np.count_nonzero(grid >= 0) == self.count else None

    def _order(self, units: Codes, periods: Integers) -> Integers | None:
        """What sorts the rows that have both keys; None if they are sorted."""
        if not len(units):
            return None
        if (span := int(periods.max()) + 1) * (int(units.max()) + 1) > APART:
            return np.lexsort((periods, units))
        keys = units * np.int64(span) + periods
        if (keys[1:] >= keys[:-1]).all():
            return None
        return self._grid[1][self._grid[1] >= 0] if self._grid else np.argsort(keys, kind="stable")

    def refuse_repeats(self) -> None:
        _ = self._grid or self.sorted

    def rows_at(self, offset: int) -> Integers:
        """For each row, that of its unit so many periods later; -1 if there is none."""
        if self._grid:
            cells, grid = self._grid
            moved, kept = np.full_like(grid, -1), max(grid.shape[1] - abs(offset), 0)
            early, late = slice(kept), slice(grid.shape[1] - kept, None)
            moved[:, late if offset < 0 else early] = grid[:, early if offset < 0 else late]
            return moved.take(cells)
        (rows, gaps), back = self.sorted, abs(offset)
        # On this line the rows keep their distances, but for those too long to matter.
        line = np.cumsum(np.minimum(gaps, back + 1))
        later, earlier = rows[back:], rows[: max(len(rows) - back, 0)]
        is_pair = line[back:] - line[: len(earlier)] == back
        later, earlier = later[is_pair], earlier[is_pair]
        if back > 1:  # a gap can bring a pair's rows closer together
            rest = np.flatnonzero(np.append(np.ones(len(rows) - len(is_pair), bool), ~is_pair))
            places = np.searchsorted(line, line[rest] - back)
            is_pair = line[places] == line[rest] - back
            later = np.append(later, rows[rest[is_pair]])
            earlier = np.append(earlier, rows[places[is_pair]])
        found = np.full(self.count, -1)
        found[later if offset < 0 else earlier] = earlier if offset < 0 else later
        return found


_panels: WeakKeyDictionary[Frame, dict[object, Panel]] = WeakKeyDictionary()


def panel_of(
    frame: Frame, unit: Sequence[str], time: str | None, step: Step | None = None
) -> Panel:
    """A frame's panel, worked out once. By default, its own times show how long a period is."""
    known, key = _panels.setdefault(frame, {}), (*unit, time)
    if key not in known or step not in (None, known[key].step):
        known[key] = Panel(frame, unit, time, step)
    return known[key]


def _periods(frame: Frame, name: str, step: Step) -> Integers:
    times = _times(frame.column(name), name, step.scale)
    if step.scale == "rank":
        times = np.where(np.isnan(times), np.nan, np.unique(times, return_inverse=True)[1])
    steps = times - np.fmin.reduce(times, initial=np.inf)
    steps /= step.length
    periods: Floats = np.rint(steps)
    steps -= periods
    if (is_off := np.abs(steps, out=steps) > _SLACK).any():
        raise DataError(
            f"The {name} of {frame.describe_row(int(is_off.argmax()))} is not a whole number of "
            f"periods after the earliest. In the fit, a period was {step}."
        )
    periods[np.isnan(periods)] = -1
    return periods.astype(np.int64)


def _times(column: Column, name: str, scale: str) -> Floats:
    """Numbers, or microseconds, or months. Days and months go by the local clock."""
    column = as_times(column, name)
    if scale not in ("day", "month"):
        times = column.floats()
        if np.isinf(times).any():
            raise DataError(f"The time, {name!r}, has an infinite value. Correct it.")
        return times
    if column.kind != "date":
        raise DataError(f"The time, {name!r}, held dates in the fit. Convert the column.")
    times = Numbers(times_in("", column), len(column)).floats()
    return times if scale == "day" else np.where(np.isnan(times), np.nan, _months(times))


def _months(microseconds: Floats) -> Integers:
    return _dates(np.nan_to_num(microseconds)).astype("M8[M]").view(np.int64)


def _dates(microseconds: Floats) -> NDArray[np.datetime64]:
    return (microseconds // MICROSECONDS_PER_DAY).astype(np.int64).view("M8[D]")


def as_times(column: Column, name: str) -> Numbers:
    """Labels as the numbers or the dates that they spell, or else as their declared places."""
    if isinstance(column, Numbers):
        return column
    for read, kind in ((float, "number"), (_date_in, "date")):
        try:
            return Numbers(column.recoded(list(map(read, column.names))), len(column), kind)  # type: ignore[arg-type]
        except ValueError:
            continue
    if column.kind == "category":
        return Numbers(column.recoded(range(len(column.values))), len(column))
    raise _not_times(column, name)


def _date_in(text: str) -> float:
    if quarter := re.fullmatch(r"(\d{4})[- ]?[Qq]([1-4])", text):
        text = f"{quarter[1]}-{3 * int(quarter[2]):02}"
    if not re.fullmatch(r"\d{4}-\d\d(-\d\d([ T][\d:.]+)?)?", text):
        raise ValueError(text)
    return float(np.datetime64(text, "us").astype(np.int64))


def _not_times(column: Labels, name: str) -> DataError:
    return DataError(
        f"The time, {name!r}, is text such as {column.names[0]!r}, which has no order. Convert it "
        "to numbers, to dates, or to categories that are declared in order."
    )


def _step_of(column: Column, name: str) -> Step:
    """The longest period that the distance between any two times is a multiple of."""
    column = as_times(column, name)
    scale, times = "number", _distinct(column, name, "number")
    if column.kind == "date" and np.diff(times).min(initial=np.inf) >= _SHORTEST_DAY:
        scale, times = "day", _distinct(column, name, "day")
        if _are_monthly(times):
            scale, times = "month", _months(times).astype(float)
    elif column.kind in ("date", "duration"):
        scale = "microsecond"
    gaps = np.diff(times)
    if not len(gaps):
        return Step(scale, 1.0)
    if (gaps == np.rint(gaps)).all() and gaps.sum() < APART:
        is_even = not (gaps % gaps.min()).any()
        return Step(scale, float(gaps.min() if is_even else np.gcd.reduce(gaps.astype(np.int64))))
    length = float(gaps.sum() / np.rint(gaps / gaps.min()).sum())
    steps = (times - times[0]) / length
    is_even = steps[-1] < 2**52 and (np.abs(steps - np.rint(steps)) <= _SLACK).all()
    return Step(scale, length) if is_even else Step("rank", 1.0)


def _distinct(column: Numbers, name: str, scale: str) -> Floats:
    times = np.sort(_times(column, name, scale))
    return np.append(times[:1][times[:1] == times[:1]], times[1:][times[1:] > times[:-1]])


def _are_monthly(times: Floats) -> bool:
    """Whether dates go by the calendar's months, and not by some fixed number of days."""
    gaps = np.diff(times)
    if not len(gaps) or gaps.min() < _SHORTEST_MONTH or not np.diff(_months(times)).all():
        return False
    days = [dates - dates.astype("M8[M]") for dates in (_dates(times), _dates(times) + 1)]
    return any((own == own[0]).all() for own in days) or bool((gaps % gaps.min()).any())
