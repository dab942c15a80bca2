"""Absorbed effects: a code for each row's level, and the slopes that each level has.

There can be millions of levels, so they are matched by value, and named only when shown.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from linmod.caching import cached_property
from linmod.data import CoreInput, Floats, Frame, Labels, level_name
from linmod.errors import DataError, listed
from linmod.formula import Effect, Expr

from .compiler import Compiler
from .factors import inner_source, request_of
from .inputs import LabelSource
from .labels import joint_codes
from .learnt import EFFECT_LEVELS, SLOPE_UNITS
from .program import Program
from .sample import Sample

# How many rows a slope's centre and scale are judged by.
_SAMPLED_ROWS = 1000
# Differences under this share of their values lose most of their digits when those are squared.
_TOO_CLOSE = 1e-5


class EffectInput:
    """An effect's codes. A row whose level is not among `levels` is missing."""

    def __init__(self, label: str, origins: list[LabelSource], numbers: list[LabelSource]) -> None:
        self.label = label
        self.origins = origins
        self._numbers = numbers  # those of the origins that could be measurements
        self.levels: Sequence[object] = []  # a value each, or a tuple if there are several factors

    @cached_property
    def _codes(self) -> dict[object, int]:
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    def labels(self, program: Program, frame: Frame) -> Labels:
        """The levels that a frame holds, under codes of its own."""
        parts = [origin.labels(program, frame) for origin in self.origins]
        if len(parts) == 1 and _are_plain(parts[0].distinct):
            return parts[0]
        key = f"(levels of {self.origins})"
        if key not in frame.columns or any(origin.node is not None for origin in self.origins):
            frame.columns[key] = _combined(parts)
        return frame.columns[key].labels()

    def levels_in(self, program: Program, frame: Frame) -> Sequence[object]:
        """The levels of a frame that is to be fitted, if its values can be levels."""
        for origin in self.origins:
            if origin.node is not None:
                program.checked_values(origin.node, frame)
        for origin in self._numbers:
            if len(odd := fractions_in(origin.labels(program, frame))):
                raise _measurement(origin.label, odd[0])
        return self.labels(program, frame).distinct

    def read(self, program: Program, frame: Frame) -> CoreInput:
        labels = self.labels(program, frame)
        if labels.distinct is self.levels or labels.distinct == self.levels:
            if isinstance(labels.codes, np.ndarray) and labels.is_complete:
                return labels.codes
            return labels.recoded(np.arange(len(self.levels), dtype=float))
        return labels.recoded([self._codes.get(value, math.nan) for value in labels.values])

    def extend(self, values: Sequence[object]) -> None:
        """Adds any of these levels that are new."""
        assert isinstance(self.levels, list)
        codes = self._codes
        for value in values:
            if value not in codes:
                codes[value] = len(codes)
                self.levels.append(value)

    def refuse_unseen(self, program: Program, frame: Frame) -> None:
        labels = self.labels(program, frame)
        if labels.distinct is self.levels or all(map(self._codes.__contains__, labels.values)):
            return
        in_rows = (labels.values[code] for code in labels.used(np.ones(len(labels), dtype=bool)))
        if unseen := [repr(name_of(value)) for value in in_rows if value not in self._codes]:
            raise DataError(
                f"The effect {self.label} has a level that the fit never saw: {listed(unseen)}. "
                'Pass unseen="nan" to get NaN for such rows.'
            )


def name_of(level: object) -> str:
    return "^".join(map(level_name, level)) if isinstance(level, tuple) else level_name(level)


def _are_plain(values: Sequence[object]) -> bool:
    """Whether a column's values, which are all of one type, can be saved as they are."""
    return not values or type(values[0]) in (int, float, str)


def fractions_in(labels: Labels) -> Floats:
    """The values that are numbers, but not whole ones."""
    are_floats = labels.distinct and isinstance(labels.distinct[0], float)
    floats = np.array(labels.distinct if are_floats else [])
    return np.asarray(floats[(floats != np.floor(floats)) | np.isinf(floats)])


def _combined(parts: Sequence[Labels]) -> Labels:
    """The combinations of some columns' labels that are in some row."""
    values = [part.values if _are_plain(part.values) else part.names for part in parts]
    if len(parts) == 1:
        return Labels(parts[0].codes, values[0])
    joint, members = joint_codes(parts)
    pairs = zip(values, members, strict=True)
    columns = [map(own.__getitem__, member.tolist()) for own, member in pairs]
    return Labels(joint, list(zip(*columns, strict=True)))


class Slope(NamedTuple):
    """The core takes a slope's variable as `(x - centre) * scale`, to keep its digits."""

    label: str
    node: int
    centres: list[float]  # by level; the last serves for any further ones
    scale: float


class AbsorbedFactor(NamedTuple):
    """An effect, once it has met the data."""

    effect: Effect
    node: int
    source: EffectInput
    slopes: list[Slope]

    @property
    def nodes(self) -> list[int]:
        return [self.node, *(slope.node for slope in self.slopes)]

    @property
    def size(self) -> int:
        """How many coefficients it has."""
        return len(self.source.levels) * (self.effect.has_level + len(self.slopes))

    def for_core(self) -> tuple[int, int, bool, Sequence[int]]:
        """Its node, its number of levels, whether they have intercepts, and its slopes."""
        levels = len(self.source.levels) or 1  # with none, the pass reports that no row is complete
        return self.node, levels, self.effect.has_level, self.nodes[1:]


def build_effect(compiler: Compiler, effect: Effect) -> AbsorbedFactor:
    """The effect, with the levels that have been learnt, or else those of the sample's start."""
    requests = [request_of(compiler, expr) for expr in effect.factors]
    origins = [inner_source(compiler, expr) for expr in effect.factors]
    numbers = [origin for origin, own in zip(origins, requests, strict=True) if own is None]
    source = EffectInput(effect.name, origins, numbers)

    def found(sample: Sample) -> Sequence[object]:
        return sample.on_first(partial(source.levels_in, compiler.program))

    source.levels = compiler.learn(EFFECT_LEVELS, effect.name, found)
    codes = compiler.program.read(source)
    slopes = [_slope(compiler, expr, effect, codes) for expr in effect.slopes]
    if len(slopes) > 1 and compiler.sample is not None:
        compiler.sample.on_first(partial(_refuse_collinear, compiler.program, effect, slopes))
    return AbsorbedFactor(effect, codes, source, slopes)


def _measurement(name: str, example: float) -> DataError:
    return DataError(
        f"{name} holds measurements, such as {example:g}, so it cannot be absorbed as levels. "
        f"As a regressor it goes before the |. As an instrument for e, write 'y ~ x | e ~ {name}'. "
        f"For a slope in each level of g, write g[{name}]. If its values are levels, write "
        f"factor({name})."
    )


def _slope(compiler: Compiler, expr: Expr, effect: Effect, codes: int) -> Slope:
    program, node = compiler.program, compiler.number(expr)

    def found(sample: Sample) -> tuple[float, ...]:
        return sample.on_first(partial(_units, program, node, codes if effect.has_level else None))

    size, *centres = compiler.learn(SLOPE_UNITS, f"{effect.name}[{expr}]", found)
    centre, scale = program.constant(centres[0]), 2.0 ** -max(math.frexp(size)[1], -1000)
    if len(centres) > 1:
        pieces = [number for own in centres for number in (0.0, own)]
        centre = program.apply("piecewise", codes, codes, numbers=[2, *pieces])
    scaled = program.apply("*", program.apply("-", node, centre), program.constant(scale))
    program.labels[scaled] = expr
    return Slope(str(expr), scaled, centres, scale)


def _units(program: Program, node: int, codes: int | None, frame: Frame) -> tuple[float, ...]:
    """A node's usual distance from its centre, and then that centre, which is zero without `codes`.

    If a level's values are too close together for their distance from it, each has its own.
    """
    values = program.values(node, frame)
    levels = np.zeros(len(values)) if codes is None else program.values(codes, frame)
    if not (is_known := np.isfinite(values + levels)).all():
        values, levels = values[is_known], levels[is_known]
    if not len(values):
        return 1.0, 0.0
    sampled = np.sort(_sampled(values))
    centre = 0.0 if codes is None else float(sampled[len(sampled) // 2])
    places, own = levels.astype(np.intp), np.full(int(levels.max()) + 1, centre)
    own[places] = values
    ranges = np.zeros(len(own))
    np.maximum.at(ranges, places, np.abs(values - own[places]))
    if codes is not None and ((ranges > 0) & (ranges < _TOO_CLOSE * np.abs(own - centre))).any():
        return float(ranges.mean()), *own.tolist()
    return float(np.abs(sampled - centre).mean()) or 1.0, centre


def _sampled(values: Floats) -> Floats:
    return values[:: len(values) // _SAMPLED_ROWS | 1]  # an odd step avoids most panels' periods


def _refuse_collinear(program: Program, effect: Effect, slopes: list[Slope], frame: Frame) -> None:
    """Refuses slopes that differ, but by too little for the sums of a level to show it."""
    columns = np.column_stack([_sampled(program.values(slope.node, frame)) for slope in slopes])
    columns = columns[np.isfinite(columns).all(axis=1)]
    if len(columns) > len(slopes):
        columns -= columns.mean(axis=0) * effect.has_level
        left, norms = np.abs(np.linalg.qr(columns).R.diagonal()), np.linalg.norm(columns, axis=0)
        if ((left > 1e-12 * norms) & (left < _TOO_CLOSE * norms)).any():
            raise DataError(
                f"The slopes of {effect} are too nearly collinear to tell apart. Centre the "
                "variable before taking its powers, as in I((year - 2000)^3)."
            )
