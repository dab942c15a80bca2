"""Samples for designs that many fits share."""

from typing import NoReturn, TypeAlias

from linmod.data import Frame
from linmod.design import FrameSample, Program
from linmod.design.inputs import CallInput, LabelSource
from linmod.design.learning import LearnsError

# The levels of each source of labels, before and after the formula renames them.
FoundLevels: TypeAlias = dict[tuple[str, bool], dict[str, None]]


class NothingLearnt(FrameSample):
    """A sample that tells the factors' levels, and nothing for a transform to learn."""

    def __init__(self, frame: Frame, calls_functions: bool = False) -> None:
        super().__init__(frame)
        self._calls_functions = calls_functions  # which may learn too, as `x - x.mean()` does

    def regress(self, *_: object, **__: object) -> NoReturn:
        raise LearnsError

    quantiles = counts = on_first = regress

    def width(self, program: Program, call: CallInput) -> int:
        if not self._calls_functions:
            raise LearnsError
        return super().width(program, call)

    def levels(self, program: Program, origin: LabelSource, is_asked_for: bool) -> list[str]:
        return FrameSample(self.frame).levels(program, origin, is_asked_for)


class NoLevels(NothingLearnt):
    """A sample that reads no rows, so that a formula's error cannot be due to them."""

    def levels(self, *_: object, **__: object) -> list[str]:
        return []


class CommonLevels(FrameSample):
    """Some of the rows, whose factors take the levels of all the rows where those cover theirs.

    The first sample with these `levels` must be that of all the rows, and fills them in.
    """

    def __init__(self, frame: Frame, levels: FoundLevels) -> None:
        super().__init__(frame)
        self._levels = levels

    def levels(self, program: Program, origin: LabelSource, is_asked_for: bool) -> list[str]:
        own = super().levels(program, origin, is_asked_for)
        common = self._levels.setdefault((origin.label, bool(origin.renamed)), dict.fromkeys(own))
        return list(common) if all(level in common for level in own) else own
