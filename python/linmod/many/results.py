"""The figures of many fits, held in a few flat arrays."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Array, Floats, Indices
from linmod.design import Design
from linmod.estimate.record import Estimate

# What a fit's rows can lack that the common coding needs, in the order of the core's `Lack`.
_LACKS = ("", "one level", "missing level", "no baseline")
_COUNTS = ("n", "rank", "estimated", "df_resid", "df_tests")
_STATISTICS = (*_COUNTS, "sigma", "r2", "adj_r2", "f", "loglik", "ss_resid", "digits")


class JointFits(NamedTuple):
    """Fits that were made together. One that failed has no coefficients, and NaN statistics."""

    numbers: Indices  # among all the fits
    widths: Indices
    coef: Floats
    se: Floats
    statistics: Mapping[str, Floats]
    lacks: Indices
    names: Sequence[Sequence[str]]  # the different lists of coefficient names
    which: Indices  # the list of each fit
    errors: Mapping[int, str]  # by position among these

    @classmethod
    def of(
        cls,
        numbers: Indices,
        core: _core.Summaries,
        names: Sequence[Sequence[str]],
        errors: Mapping[int, str],
    ) -> "JointFits":
        figures = core.widths, core.coef, core.se, core.statistics, core.lacks
        return cls(numbers, *figures, names, core.coding, errors)

    @classmethod
    def of_errors(cls, errors: Mapping[int, str], names: Sequence[str]) -> "JointFits":
        """Fits that failed before they had a design, by their numbers."""
        numbers, zeros, none = np.array(list(errors), int), np.zeros(len(errors), int), np.empty(0)
        statistics = dict.fromkeys(_STATISTICS, zeros * np.nan)
        by_position = dict(enumerate(errors.values()))
        return cls(numbers, zeros, none, none, statistics, zeros, [names], zeros, by_position)


def headings_of(design: Design) -> list[str]:
    """None, if all the groups' levels together make too many to list."""
    width = design.spans[-1].stop if design.spans else 0
    return design.headings if width <= 10 * _core.MAX_COEFFICIENTS else []


def _starts(lengths: Indices) -> Indices:
    starts: Indices = np.cumsum(lengths) - lengths
    return starts


class Coefficients(NamedTuple):
    """Those of several fits, end to end."""

    fits: Indices  # the position of each one's fit
    names: Indices  # into every list of names, end to end
    coef: Floats
    se: Floats


class Results:
    """All the figures, by the fits' numbers. A `design` of all the rows orders the names."""

    def __init__(self, count: int, parts: Sequence[JointFits], design: Design | None) -> None:
        slots, which = np.empty(count, int), np.empty(count, int)
        names: list[Sequence[str]] = []
        self.errors: dict[int, str] = {}
        self.order, filled = headings_of(design) if design else [], 0
        for part in parts:
            slots[part.numbers] = np.arange(filled, filled + len(part.numbers))
            which[part.numbers] = len(names) + part.which
            filled += len(part.numbers)
            names += part.names
            self.errors |= {int(part.numbers[i]): text for i, text in part.errors.items()}

        self.statistics = {
            name: np.concatenate([part.statistics[name] for part in parts])[slots]
            for name in _STATISTICS
        }
        self.has_failed = np.isnan(self.statistics["n"])
        self.lacks = np.concatenate([part.lacks for part in parts])[slots] * ~self.has_failed
        # Every coefficient of a failed fit is read from the NaN at the end.
        self._coef = np.concatenate([*(part.coef for part in parts), [np.nan]])
        self._se = np.concatenate([*(part.se for part in parts), [np.nan]])
        self._se[np.isnan(self._coef)] = np.nan
        self._starts = _starts(np.concatenate([part.widths for part in parts]))[slots]
        lengths = np.array([len(own) for own in names])
        self._names = np.array([name for own in names for name in own], dtype=object)
        self._name_starts, self._widths = _starts(lengths)[which], lengths[which]

    def __setstate__(self, state: dict[str, object]) -> None:
        """The pickles of version 0.1 lack some figures."""
        self.__dict__.update({"order": (), "lacks": np.zeros_like(state["_widths"])} | state)
        self.statistics.setdefault("df_tests", self.statistics["df_resid"])
        self.statistics.setdefault("estimated", self.statistics["rank"])

    def coefficients(self, numbers: Indices) -> Coefficients:
        widths = self._widths[numbers]
        positions = np.repeat(np.arange(len(numbers)), widths)
        within, owners = np.arange(len(positions)) - _starts(widths)[positions], numbers[positions]
        places = np.where(self.has_failed[owners], -1, self._starts[owners] + within)
        names = self._name_starts[owners] + within
        return Coefficients(positions, names, self._coef[places], self._se[places])

    def terms(self, coefficients: Coefficients) -> Array:
        return self._names[coefficients.names]

    def take_errors(self, number: int, alone: Estimate | None) -> None:
        """From a fit's own `lm`, for the coefficients that mean the same there."""
        width, places = self._widths[number], {}
        coef, se = (values[self._starts[number] :][:width] for values in (self._coef, self._se))
        own = np.full((2, 1), np.nan)
        if alone is not None:
            places = {name: place for place, name in enumerate(alone.design.headings)}
            own = np.hstack([[alone.coef.values, alone.se.values], own])
        names = self._names[self._name_starts[number] :][:width]
        own_coef, own_se = own[:, [places.get(name, -1) for name in names]]
        is_same = np.abs(own_coef - coef) <= 1e-7 * (np.abs(coef) + np.fmax(se, 0))
        se[:] = np.where(is_same, own_se, np.nan)
        self.statistics["df_tests"][number] = alone.df_tests if alone else np.nan

    def columns(self) -> tuple[list[str], Indices]:
        """The different names in order, and the position among them of each that is listed."""
        met = dict.fromkeys(self._names.tolist())
        ordered = dict.fromkeys(name for name in self.order if name in met) | met
        positions = {name: position for position, name in enumerate(ordered)}
        return list(ordered), np.array([positions[name] for name in self._names], int)

    def lacking_levels(self) -> list[list[int]]:
        """The fits that may lack some level, in sets that are known to lack the same."""
        is_short, sets = self._widths < len(self.columns()[0]), dict[object, list[int]]()
        for number in np.flatnonzero((is_short | (self.lacks != 0)) & ~self.has_failed).tolist():
            alike = ("alone", number) if self.lacks[number] else self._name_starts[number]
            sets.setdefault(alike, []).append(number)
        return list(sets.values())

    def statuses(self) -> Array:
        """For each fit, "ok" or the gravest of its troubles."""
        figures = self.statistics
        troubles = {
            "few digits": figures["digits"] < _core.PROMISED_DIGITS,
            "aliased": figures["estimated"] < self._widths,
            "perfect fit": figures["sigma"] == 0,
            "constant response": np.isnan(figures["r2"]),
            "too few rows": figures["df_resid"] == 0,
            **{text: self.lacks == code for code, text in enumerate(_LACKS) if code},
        }
        gravest = np.zeros(len(self._widths), int)
        for index, has_it in enumerate(troubles.values(), 1):
            gravest[has_it] = index
        statuses: Array = np.array(["ok", *troubles], dtype=object)[gravest]
        for number, error in self.errors.items():
            statuses[number] = f"failed: {error.splitlines()[0].partition('. ')[0].rstrip('.')}"
        return statuses
