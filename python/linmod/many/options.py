"""What the fitters of many models do alike with their data."""

from linmod import _core
from linmod.data import Data, Frame, frame_in_memory
from linmod.design import Design, Recipe
from linmod.design.refusals import refuse_dropped
from linmod.errors import DataError, LinmodError
from linmod.formula import Call, Terms
from linmod.formula.syntax import SHIFTS, walk
from linmod.inference.new_rows import new_frame, require_history

from .keys import Groups


def whole_frame(data: Data, caller: str) -> Frame:
    frame = frame_in_memory(data)
    if frame is None:
        raise DataError(
            f"{caller}() needs its data in memory, not in batches. "
            "Collect them into one frame, or call lm() for each fit."
        )
    return frame


def rows_to_predict(design: Design, new: Data, fitted: Frame) -> Frame:
    frame = new_frame(design, new) if isinstance(new, dict) else whole_frame(new, "predict")
    require_history(design, frame, fitted.count_rows())
    return frame


def refuse_incomplete_rows(design: Design, frame: Frame) -> None:
    """What `missing="raise"` asks, for all the fits at once."""
    program = design.program
    nodes = [node for each in (*design.variables, *design.effects) for node in each.nodes]
    layout = _core.Layout(
        program.nodes,
        [*nodes, *(node for _, node in design.responses)],
        offset=design.offset,
        weight=design.weight,
        subset=program.subset,
        required=program.required,
    )
    with program.explaining(frame):
        moments = layout.moments(program.columns(frame), False)
    refuse_dropped(design, moments)


def has_lags(terms: Terms) -> bool:
    parts = (part for expr in terms.with_response for part in walk(expr))
    return any(isinstance(x, Call) and x.function in SHIFTS for x in parts)


def with_lags_in_groups(terms: Terms, recipe: Recipe, groups: Groups | None) -> Recipe:
    """Unless the user has named the units, a lag stays within its row's group."""
    if groups is None or recipe.unit or not has_lags(terms):
        return recipe
    if groups.vectors:
        raise LinmodError("Lags stay within groups, so by= must name columns. Or pass unit=.")
    return recipe._replace(unit=tuple(groups.keys.names))
