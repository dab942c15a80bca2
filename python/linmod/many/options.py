"""What the fitters of many models do alike with their data."""

from collections.abc import Mapping

from linmod.data import Array, Data, Frame, UserFrame, frame_in_memory
from linmod.design import Design
from linmod.design.refusals import refuse_dropped
from linmod.errors import CoreError, DataError, listed


def whole_frame(data: Data, caller: str) -> Frame:
    frame = frame_in_memory(data)
    if frame is None:
        raise DataError(
            f"{caller}() needs its data in memory, not in batches. "
            "Collect them into one frame, or call lm() for each fit."
        )
    return frame


def with_added(frame: Frame, columns: Mapping[str, Array]) -> UserFrame:
    if taken := [name for name in columns if name in frame]:
        raise DataError(f"The data already have {listed(map(repr, taken))}. Rename or drop them.")
    return frame.with_columns(columns)


def refuse_incomplete_rows(design: Design, frame: Frame) -> None:
    """What `missing="raise"` asks, for all the fits at once."""
    program = design.program
    nodes = [
        *(variable.node for variable in design.variables),
        *(node for _, node in design.responses),
    ]
    layout = program.layout(
        nodes, offset=design.offset, weight=design.weight, subset=program.subset
    )
    try:
        moments = layout.moments(program.columns(frame), False)
    except CoreError as error:
        raise program.explain(error, frame) from None
    refuse_dropped(design, moments)
