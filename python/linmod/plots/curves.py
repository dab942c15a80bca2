"""A model's predictions along a section, with their limits and their breaks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linmod.data import Floats, Indices, Inputs, Mask
from linmod.design import Factor
from linmod.estimate.tails import t_multiplier

from .section import Section

_STEPS = 150
# A step in a curve shows if it is this share of the curve's height.
_VISIBLE = 2e-3
_HALVINGS = 40


class Curve(NamedTuple):
    """One level's predictions. NaN in `x` is a break."""

    code: int
    x: Floats
    fitted: Floats
    is_estimable: Mask


def _inputs(section: Section, x: Floats, codes: Indices) -> Inputs:
    """The core's inputs. Rows outside a transform's domain are made missing."""
    design, frame = section.design, section.frame_at(x, codes)
    inputs = design.new_inputs(frame, allow_unseen=True)
    nodes = [
        v.node for v in design.variables if not isinstance(v, Factor) and section.reads[v.label]
    ]
    is_defined = np.ones(len(x), dtype=bool)
    for node in [*nodes, design.offset]:
        if node is not None and design.program.nodes[node] is not None:
            is_defined &= np.isfinite(design.program.values(node, frame))
    if is_defined.all() or section.across is not None:
        return inputs
    frame = section.frame_at(np.where(is_defined, x, np.nan), codes)
    return design.new_inputs(frame, allow_unseen=True)


def heights(section: Section, x: Floats, codes: Indices) -> Floats:
    """The predictions, with aliased coefficients as zero."""
    fitted: Floats = section.fit.solution.per_row(_inputs(section, x, codes), "new", ["fitted"])[0]
    return fitted


def reaches(
    section: Section, curve: Curve, level: float, kinds: Sequence[str]
) -> dict[str, Floats]:
    """Half the width of the confidence band, or of that for a new row of mean weight, or both."""
    if not kinds:
        return {}
    fit = section.fit
    inputs = _inputs(section, curve.x, np.full(len(curve.x), curve.code))
    whitened = fit.solution.whitened(inputs, "new")
    if section.absorbed:  # the effects' own errors are unknown, but cancel in a difference
        typical = _inputs(section, np.array([section.typical_x()]), np.array([curve.code]))
        whitened = whitened - fit.solution.whitened(typical, "new")
    se = fit.errors_of(np.nan_to_num(whitened))
    noise = {"confidence": 0.0, "prediction": fit.sigma / np.sqrt(section.weights.mean())}
    return {kind: t_multiplier(level, fit.df_tests) * np.hypot(se, noise[kind]) for kind in kinds}


def curve_of(section: Section, code: int, seen: Floats) -> Curve:
    """A level's curve, over the values of x that are `seen` in its rows."""
    if section.across is not None:
        x = np.arange(len(section.across.levels), dtype=float)
    else:
        seen = seen[~np.isnan(seen)]
        x = _with_breaks(section, code, _grid(seen)) if len(seen) else np.full(1, np.nan)
    inputs = _inputs(section, x, np.full(len(x), code))
    fitted, inestimable = section.fit.solution.per_row(inputs, "new", ["fitted", "inestimable"])
    is_estimable = inestimable != 1
    if section.across is not None:
        is_empty = ~is_estimable & (np.bincount(seen.astype(np.intp), minlength=len(x)) == 0)
        fitted[is_empty], is_estimable[is_empty] = np.nan, True
    return Curve(code, x, fitted, is_estimable)


def _grid(seen: Floats) -> Floats:
    """Even steps, and more where the rows crowd, as a curve such as log(x) bends most there."""
    sample = np.sort(seen[:: 1 + len(seen) // 5_000])
    return np.union1d(
        np.linspace(seen.min(), seen.max(), _STEPS), sample[:: 1 + len(sample) // _STEPS]
    )


def _with_breaks(section: Section, code: int, x: Floats) -> Floats:
    """The grid, with both sides of each jump and a NaN between them.

    Halving an interval shrinks a slope's rise, but never a jump. So this finds the jumps of any
    formula, those of the user's own functions included.
    """
    y = heights(section, x, np.full(len(x), code))
    if np.isnan(y).all():
        return x
    height = np.nanmax(y) - np.nanmin(y)
    least = max(_VISIBLE * height, 1e-9 * np.nanmax(np.abs(y)))
    intervals = np.array([x[:-1], x[1:], y[:-1], y[1:]])
    for _ in range(_HALVINGS):
        left, right, start, end = intervals[:, np.abs(intervals[3] - intervals[2]) > least]
        if not len(left):
            return x
        middle = left + (right - left) / 2
        between = heights(section, middle, np.full(len(middle), code))
        is_first = np.abs(between - start) > np.abs(end - between)
        intervals = np.where(
            is_first, [left, middle, start, between], [middle, right, between, end]
        )
    left, right, start, end = intervals
    is_step = np.abs(end - start) < 10 * height  # a pole's sides would dwarf the plot
    x = np.union1d(x, [left[is_step], right[is_step]])
    return np.insert(x, np.searchsorted(x, left, side="right"), np.nan)
