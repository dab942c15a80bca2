"""Correlations, from the same pass as a fit."""

from collections.abc import Sequence

import numpy as np

from linmod import _core
from linmod.data import Data, Frame, NotAVectorError, Numbers, as_frame
from linmod.design import Design, Recipe
from linmod.design.learnt import as_numbers
from linmod.design.refusals import no_rows
from linmod.errors import DataError, as_names, listed
from linmod.estimate.arrays import as_matrix, is_named
from linmod.estimate.fitting import solve
from linmod.estimate.notes import dropped_note
from linmod.formula import Name, Terms
from linmod.report.table import Table
from linmod.sources import InMemory


def holds_numbers(frame: Frame, name: str) -> bool:
    try:
        return isinstance(frame.column(name), Numbers)
    except NotAVectorError:
        return False


def cor(data: Data, columns: Sequence[str] | None = None) -> Table:
    """Pearson's correlations of the numeric columns, over the rows that are complete in all.

    Args:
        data: A frame or mapping in memory, or a matrix, whose columns are `x1`, `x2` and so on.
        columns: The columns to use. By default, every one that holds numbers.
    """
    if isinstance(data, np.ndarray) and not is_named(data):
        data = {f"x{j + 1}": column for j, column in enumerate(as_matrix(data).T)}
    frame = as_frame(data)
    asked = frame.names if columns is None else list(dict.fromkeys(as_names("columns", columns)))
    names = [name for name in asked if holds_numbers(frame, name)]
    others = [name for name in asked if name not in names]
    if not names or (others and columns is not None):
        found = f"{listed(map(repr, others))} cannot be used" if others else "there are none"
        raise DataError(f"Correlations need numeric columns, so {found}.")
    # Truth values count as numbers here, not as factors.
    known = as_numbers(name for name in names if frame.column(name).kind == "logical")
    *predictors, last = map(Name, names)
    terms = Terms("", last, tuple(predictors), tuple((i,) for i in range(len(predictors))), True)
    reading = InMemory(frame).read(terms, Recipe(), known)

    def sum_rows(design: Design) -> _core.Moments:
        return design.layout().moments(reading.inputs(design), False)

    moments, design = solve(reading, sum_rows)
    if not moments.n:
        raise no_rows(design, moments)
    (gram,) = _core.Gram.of_each([moments])
    spreads, matrix = gram.standard_deviations(), gram.correlations().clip(-1, 1)
    matrix[spreads == 0] = matrix[:, spreads == 0] = np.nan
    notes = [f"Left out as not numeric: {listed(others)}."] if others else []
    notes += dropped_note(design, moments)
    if constant := [name for name, spread in zip(names, spreads, strict=True) if not spread]:
        notes.append(f"Constant, so with no correlations: {listed(constant)}.")
    return Table(
        dict(zip(names, matrix, strict=True)),
        names,
        title="Correlations",
        notes=notes,
        index_name="column",
        user_names=True,
    )
