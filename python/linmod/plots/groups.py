"""The rows of a plot, split by the levels of a factor or the values of a column."""

from typing import NamedTuple

import numpy as np

from linmod.data import Frame, Indices


class Groups(NamedTuple):
    label: str
    levels: list[str]
    codes: Indices  # for each row of the plot
    columns: list[str]  # those that decide a row's level


def groups_of(frame: Frame, name: str, rows: Indices) -> Groups:
    """A column's distinct values among some rows, in the order that a factor would have."""
    labels = frame.column(name).labels().take(rows)
    levels = labels.levels(np.ones(len(rows), dtype=bool))
    positions = {level: position for position, level in enumerate(levels)}
    table = np.array([*(positions.get(level, 0) for level in labels.names), len(levels)])
    codes = table[labels.code_array()]
    return Groups(name, [*levels, "(missing)"][: codes.max() + 1], codes, [name])
