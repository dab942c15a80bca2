"""The absorbed effects' part of the leverages. It takes a pass and an inverse, so it waits."""

from functools import partial

from linmod import _core
from linmod.data import Frame
from linmod.design import Design
from linmod.errors import DataError
from linmod.sources import Role, RowSource


def obstacle(design: Design, source: RowSource) -> str:
    """Why they cannot be found, if they cannot."""
    sizes = sorted(effect.size for effect in design.effects)
    if sizes and source.is_lazy:
        return "Dask's workers cannot share them"
    if sum(sizes[:-1]) > _core.MAX_INVERTED:
        return f"they have over {_core.MAX_INVERTED:,} levels beside those of the largest"
    return ""


def find(solution: _core.Solution, design: Design, source: RowSource, purpose: str) -> None:
    """Readies a solution for the passes that need them."""
    if reason := obstacle(design, source):
        raise DataError(
            f"{purpose} needs the leverages of the absorbed effects, but {reason}. "
            "HC1, clustered errors, residuals and predictions without intervals need none."
        )
    sums = source.reduce(purpose, partial(_level_sums, solution, design, source.role), _added)
    _core.Effects(solution).find_leverages(sums)


def _level_sums(
    solution: _core.Solution, design: Design, role: Role, frame: Frame
) -> _core.LevelSums:
    inputs = design.program.columns(frame)
    if role == "fitted":
        solution.per_row(inputs, role, ())  # for its checksum alone
    return _core.LevelSums(design.layout(), inputs)


def _added(total: _core.LevelSums, more: _core.LevelSums) -> _core.LevelSums:
    total.add(more)
    return total
