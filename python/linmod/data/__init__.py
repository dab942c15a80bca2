"""Frames and arrays of every kind, as columns that the core can borrow."""

from .columns import MICROSECONDS_PER_DAY, Column, Floats, Kind, Labels, Numbers, level_name
from .convert import as_column, library_of
from .frames import (
    SUBSET,
    WEIGHTS,
    Frame,
    MappingFrame,
    MatrixFrame,
    as_frame,
    frame_in_memory,
    is_in_batches,
)

__all__ = [
    "MICROSECONDS_PER_DAY",
    "SUBSET",
    "WEIGHTS",
    "Column",
    "Floats",
    "Frame",
    "Kind",
    "Labels",
    "MappingFrame",
    "MatrixFrame",
    "Numbers",
    "as_column",
    "as_frame",
    "frame_in_memory",
    "is_in_batches",
    "level_name",
    "library_of",
]
