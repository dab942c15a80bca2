"""The options that `lm_by` and `lm_each` share with `lm`."""

from typing import Any

from linmod import _core
from linmod.data import Frame, frame_in_memory
from linmod.design import Design
from linmod.errors import CoreError, DataError
from linmod.model.fitting import refuse_dropped


def whole_frame(data: Any, caller: str) -> Frame:
    frame = frame_in_memory(data)
    if frame is None:
        raise DataError(
            f"{caller}() needs its data in memory, not in batches. "
            "Collect them into one frame, or call lm() for each fit."
        )
    return frame


def refuse_incomplete_rows(design: Design, frame: Frame) -> None:
    """What `missing="raise"` asks, for all the fits at once."""
    program = design.program
    nodes = [*(variable.node for variable in design.variables), *design.responses]
    roles = design.offset, design.weight, program.subset
    layout = _core.Layout(program.nodes, [], True, [], nodes, roles)
    try:
        moments = layout.moments(program.columns(frame), False)
    except CoreError as error:
        raise program.explain(error, frame) from None
    refuse_dropped(design, moments)
