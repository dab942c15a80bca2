"""What a design may ask of the data while it is being built."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

import numpy as np

from linmod import _core
from linmod.data import Floats, Frame, Kind, Labels, Mask
from linmod.data.times import zone_of
from linmod.errors import DataError

from .inputs import CallInput, LabelSource
from .program import Program
from .text import check_text, measurements

# With more declared levels than this, the unused ones are found before any sums are laid out.
MANY_LEVELS = 64

T = TypeVar("T")


class Sample(Protocol):
    """The rows that transforms learn from: those in the subset, complete or not."""

    @property
    def names(self) -> Sequence[str]: ...

    def kind(self, name: str) -> Kind | None:
        """What a column holds, or None if there is no such column."""

    def zone(self, name: str) -> str:
        """The time zone of a column, if it has one."""

    def is_short(self, name: str) -> bool:
        """Whether a column holds floats of under 64 bits."""

    def distinct(self, program: Program, node: int) -> int | None:
        """How many values a node takes, if that is known without a pass."""

    def examples(self, name: str) -> list[str]:
        """A few of a column's labels: if it is meant as numbers, those that kept it text."""

    def levels(self, program: Program, origin: LabelSource, is_asked_for: bool) -> list[str]:
        """A factor's levels in order. Text that was not asked for as a factor is checked."""

    def counts(self, program: Program, origin: LabelSource) -> Counter[str]:
        """How many rows each level has."""

    def width(self, program: Program, call: CallInput) -> int:
        """How many columns a user's function gives: 0 for labels or truth values."""

    def regress(self, program: Program, response: int, predictors: Sequence[int]) -> _core.Solution:
        """An unweighted fit of one node on an intercept and others."""

    def quantiles(self, program: Program, node: int, shares: Sequence[float]) -> list[float]:
        """A node's quantiles, by R's default rule."""

    def on_first(self, work: Callable[[Frame], T]) -> T:
        """The work's result for all the rows if they are in memory, or else for the first batch."""


def regression_layout(program: Program, response: int, predictors: Sequence[int]) -> _core.Layout:
    terms = [[("numeric", node, 1)] for node in predictors]
    return _core.Layout(program.nodes, [response], terms, subset=program.subset)


def regression_moments(
    program: Program, response: int, predictors: Sequence[int], frame: Frame
) -> _core.Moments:
    """The moments for regressing one node on others. Values that are not finite are refused."""
    inputs = program.columns(frame, program.upstream([response, *predictors, program.subset]))
    with program.explaining(frame):
        return regression_layout(program, response, predictors).moments(inputs, True)


def in_subset(program: Program, frame: Frame) -> Mask:
    if program.subset is None:
        return np.ones(frame.count_rows(), dtype=bool)
    return np.equal(program.values(program.subset, frame), 1)


def present_values(program: Program, node: int, frame: Frame) -> Floats:
    """A node's values in the subset, less the missing ones."""
    values = program.values(node, frame)
    is_present = ~np.isnan(values) & in_subset(program, frame)
    return values if is_present.all() else values[is_present]


def learnt_from(moments: _core.Moments, program: Program, node: int) -> _core.Solution:
    if not moments.n:
        raise nothing_to_learn(program, node)
    return moments.solve()


def nothing_to_learn(program: Program, node: int) -> DataError:
    return DataError(f"{program.label(node)} is missing in every row, so it cannot be transformed.")


def _refuse_too_many(name: str, labels: Labels, keep: Mask | None) -> None:
    count = len(labels.values) if keep is None else len(labels.used(keep))
    if count > _core.MAX_COEFFICIENTS:
        raise DataError(
            f"{name} has {count:,} levels, and a model can have {_core.MAX_COEFFICIENTS:,} "
            "coefficients. Merge levels, or leave it out of the formula."
        )


class FrameSample:
    """A frame in memory."""

    def __init__(self, frame: Frame, is_one_model: bool = False) -> None:
        self.frame = frame
        self._is_one_model = is_one_model  # rather than one for each group, with fewer levels
        self.names = frame.names

    def kind(self, name: str) -> Kind | None:
        return self.frame.column(name).kind if name in self.frame else None

    def zone(self, name: str) -> str:
        return zone_of(self.frame.column(name))

    def is_short(self, name: str) -> bool:
        return getattr(self.frame.column(name), "short", None) is not None

    def distinct(self, program: Program, node: int) -> int | None:
        return len(np.unique(present_values(program, node, self.frame)))

    def examples(self, name: str) -> list[str]:
        labels = self.frame.column(name).labels()
        return measurements(labels.names, len(labels)) or labels.names[:2]

    def on_first(self, work: Callable[[Frame], T]) -> T:
        return work(self.frame)

    def levels(self, program: Program, origin: LabelSource, is_asked_for: bool) -> list[str]:
        labels = origin.labels(program, self.frame)
        if origin.node is not None and (labels.code_array() < 0).any():
            self.regress(program, origin.node, ())  # refuses a NaN that the formula made
        if labels.kind == "text" and not is_asked_for:
            check_text(origin.label, labels)
        keep = None
        if len(labels.values) > MANY_LEVELS:
            if program.subset is not None or labels.kind == "category":
                keep = in_subset(program, self.frame)
        elif is_asked_for and labels.kind == "category":
            keep = np.ones(len(labels), dtype=bool)  # factor() labels and counts only those in use
        if len(labels.values) > _core.MAX_COEFFICIENTS and self._is_one_model:
            _refuse_too_many(origin.label, labels, keep)  # before the time is spent to name them
        return labels.levels(keep)

    def counts(self, program: Program, origin: LabelSource) -> Counter[str]:
        labels = origin.labels(program, self.frame)
        codes = labels.code_array()[in_subset(program, self.frame)]
        counts: Counter[str] = Counter()
        for name, count in zip(labels.names, np.bincount(codes + 1)[1:].tolist(), strict=False):
            counts[name] += count
        return counts

    def width(self, program: Program, call: CallInput) -> int:
        columns = call.results(program, self.frame)
        is_factor = len(columns) == 1 and columns[0].kind in ("text", "category", "logical")
        return 0 if is_factor else len(columns)

    def regress(self, program: Program, response: int, predictors: Sequence[int]) -> _core.Solution:
        return learnt_from(
            regression_moments(program, response, predictors, self.frame), program, response
        )

    def quantiles(self, program: Program, node: int, shares: Sequence[float]) -> list[float]:
        self.regress(program, node, ())  # refuses infinite values, and no values
        values = present_values(program, node, self.frame)
        if set(shares) <= {0, 1}:
            return [float(values.max() if share else values.min()) for share in shares]
        values.sort()  # NumPy's vectorised sort is faster than its selection of several ranks
        return [interpolate(values, len(values), share) for share in shares]


def interpolate(ordered: Floats | Mapping[int, float], count: int, share: float) -> float:
    """A quantile by R's default rule, given those of so many sorted values that it needs."""
    rank = (count - 1) * share
    low, high = float(ordered[int(rank)]), float(ordered[min(int(rank) + 1, count - 1)])
    return low if low == high else low + (rank - int(rank)) * (high - low)
