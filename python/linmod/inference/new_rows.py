"""The rows that a fit is asked to predict, in whatever form they come."""

from collections.abc import Mapping, Sequence, Sized
from typing import TypeGuard

import numpy as np

from linmod.data import Column, Data, Frame, Labels, Numbers, as_column, as_frame, is_in_batches
from linmod.data.frames import MappingFrame, MatrixFrame, has_index
from linmod.design import Design
from linmod.design.lags import refuse_batches
from linmod.errors import DataError, warn
from linmod.estimate.arrays import as_matrix, is_named, is_series
from linmod.sources import InMemory, RowSource


def is_at_hand(design: Design, new: Data) -> bool:
    """Whether new rows are in memory. For a fit on a matrix, a list holds rows, not batches."""
    return not is_in_batches(new) or (
        design.recipe.matrix is not None and isinstance(new, Sequence)
    )


def new_rows(design: Design, new: Data, with_response: bool = False) -> RowSource:
    if is_at_hand(design, new):
        return InMemory(new_frame(design, new))
    from linmod.sources.batches import Batches
    from linmod.sources.libraries import open_scan

    if shifts := design.program.shifts if with_response else design.shifts:
        refuse_batches(shifts[0].call)
    scan = open_scan(new)
    read = [name for name in design.columns(with_response) if name in scan.names]
    return Batches(scan, dict.fromkeys(read), design.program)


def new_frame(design: Design, new: Data) -> Frame:
    """Rows in memory: by name, or by position for a fit on a matrix."""
    if type(new) is dict or isinstance(new, Mapping):
        return _BroadcastFrame(new, design.kinds)
    if hasattr(type(new), "columns"):
        return as_frame(new)
    index = new.index if has_index(new) else None
    if is_series(new):
        if has_index(new) and any(name in new.index for name in design.kinds):
            return as_frame(new.to_dict())  # one row of a pandas frame
        if isinstance(name := getattr(new, "name", None), str) and name in design.columns():
            return as_frame({name: new})
    names = design.recipe.matrix
    if names is None and (is_series(new) or (isinstance(new, np.ndarray) and not is_named(new))):
        raise DataError(
            "This fit matches new rows by name, so pass a frame, a mapping of columns or a Series "
            "that is named as a predictor. Only a fit by ols() takes a matrix."
        )
    if names is None or isinstance(new, Frame) or is_named(new):
        return as_frame(new)
    matrix = as_matrix(new)
    if np.asarray(new).ndim == 1 and len(names) > 1:
        matrix, index = matrix.T, None  # one row
    if matrix.shape[1] == len(names):
        return MatrixFrame(matrix, names, {}, index)
    read = set(design.columns())
    kept = [name for name in names if name in read]
    if matrix.shape[1] == len(kept):
        return MatrixFrame(matrix, kept, {}, index)
    fewer = f", of which it uses {len(kept)}" if len(kept) < len(names) else ""
    raise DataError(
        f"The fit has {len(names)} columns{fewer}, but the new X has {matrix.shape[1]}."
    )


def require_history(design: Design, frame: Frame, fitted_rows: int) -> None:
    """Says what a lag needs, where new rows lack it. All the fitted rows hold their own history."""
    for shift in design.shifts:
        rows = frame.count_rows()
        if not (lacking := int((shift.rows(frame)[1] < 0).sum())):
            continue
        advice = "Include those rows in the new data."
        if lacking == rows:
            raise DataError(f"{shift.need}, and the new data hold no such row. {advice}")
        if rows < fitted_rows:
            warn(f"{shift.need}, so {lacking:,} of the {rows:,} predictions are NaN. {advice}")
            return


def is_vector(values: object) -> TypeGuard[Sized]:
    """Whether something is several values, and not one."""
    return (
        hasattr(values, "__len__")
        and not isinstance(values, str | bytes)
        and getattr(values, "ndim", 1) != 0
    )


class _BroadcastFrame(MappingFrame):
    """A mapping in which a single value stands for every row of the vectors beside it."""

    _rows = 1

    def __init__(self, data: Mapping[str, object], used: Mapping[str, object]) -> None:
        super().__init__(data)
        for name, values in data.items():
            if type(values) is not float and name in used and is_vector(values):
                self._rows = len(values)
                break

    def _convert(self, name: str, position: int) -> Column:
        values = self._values[position]
        if type(values) is float and self._rows == 1:  # one row takes microseconds
            return Numbers(np.array((values,)), 1)
        if type(values) is str:
            return Labels(np.zeros(self._rows, np.int32), [values])
        if self._rows == 1 or is_vector(values):
            return super()._convert(name, position)
        return as_column(values, name).take(np.zeros(self._rows, np.intp))
