"""Samples for designs that many fits share."""

from typing import NoReturn

from linmod.data import Frame
from linmod.design import FrameSample, Program
from linmod.design.inputs import CallInput, LabelSource


class LearnsError(Exception):
    """The design depends on the values in the rows, and not only on their levels."""


class NothingLearnt(FrameSample):
    """A sample that tells the factors' levels, and nothing for a transform to learn."""

    def __init__(self, frame: Frame, calls_functions: bool = False) -> None:
        super().__init__(frame)
        self._calls_functions = calls_functions  # which may learn too, as `x - x.mean()` does

    def regress(self, *_: object, **__: object) -> NoReturn:
        raise LearnsError

    quantiles = regress

    def width(self, program: Program, call: CallInput) -> int:
        if not self._calls_functions:
            raise LearnsError
        return super().width(program, call)

    def levels(self, program: Program, origin: LabelSource, is_asked_for: bool) -> list[str]:
        return FrameSample(self.frame).levels(program, origin, is_asked_for)
