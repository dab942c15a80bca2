"""The rows that windows pass over."""

from typing import NamedTuple

from linmod import _core
from linmod.data import Frame
from linmod.design import Design
from linmod.many.keys import Keys

from .windows import Clock


class Series(NamedTuple):
    core: _core.Rolling
    design: Design
    frame: Frame
    keys: Keys | None
    clock: Clock | None
