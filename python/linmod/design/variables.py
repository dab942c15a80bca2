"""A variable of a formula, once it has met the data."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Floats

from .program import CoreContrast


class Numeric(NamedTuple):
    """One column of numbers, or several consecutive nodes for a basis."""

    label: str
    node: int
    suffixes: Sequence[str] = ("",)
    is_prefixed: bool = True  # whether a column's name is the label and then its suffix

    def name(self, suffix: str) -> str:
        return self.label + suffix if self.is_prefixed else suffix

    @property
    def nodes(self) -> range:
        return range(self.node, self.node + len(self.suffixes))


class Indicated(NamedTuple):
    """What `i()` adds to a factor."""

    axis: str  # the factor, as it was written
    references: tuple[str, ...]  # as `ref =` gave them; several share one level
    second: str | None  # the numeric variable that multiplies each column
    node: int | None  # and its node
    is_full: bool | None  # whether every level has a column; None leaves that to R's rule


class Coding(NamedTuple):
    """A contrast matrix that the core has no rule for."""

    matrix: Floats  # a row for each level
    suffixes: Sequence[str]


class Factor(NamedTuple):
    """A node of level codes."""

    label: str
    node: int
    levels: Sequence[str]
    contrast: tuple[str, int] = ("treatment", 0)  # its name, and the baseline's index
    is_logical: bool = False  # both levels stay even if one is in no row, as in R
    is_numbered: bool = False  # R names the columns by position if the base was given so
    indicated: Indicated | None = None
    given: Coding | None = None  # with the contrast "given"

    @property
    def core_contrast(self) -> CoreContrast:
        if self.given is None:
            return self.contrast
        return [[(at, x) for at, x in enumerate(own) if x] for own in self.given.matrix.T.tolist()]

    @property
    def multiplier(self) -> int | None:
        """The node that multiplies each column, if there is one."""
        return self.indicated.node if self.indicated else None

    @property
    def nodes(self) -> list[int]:
        return [self.node] if self.multiplier is None else [self.node, self.multiplier]

    def name(self, suffix: str) -> str:
        if self.indicated is None:
            return self.label + suffix
        axis, second = self.indicated.axis, self.indicated.second
        return f"{axis}::{suffix}:{second}" if second else f"{axis}::{suffix}"

    @property
    def suffixes(self) -> Sequence[str]:
        """What R appends to the label to name each contrast."""
        kind, base = self.contrast
        if self.given is not None:
            return self.given.suffixes
        if kind == "treatment":
            names = self.levels
            if self.is_numbered:
                names = [str(position + 1) for position in range(len(names))]
            return [*names[:base], *names[base + 1 :]]
        degrees = range(1, len(self.levels))
        if kind == "poly":
            return [{1: ".L", 2: ".Q", 3: ".C"}.get(degree, f"^{degree}") for degree in degrees]
        return [str(degree) for degree in degrees]

    def width(self, is_full: bool) -> int:
        return len(self.levels if is_full else self.suffixes)

    def under(self, levels: Sequence[str]) -> "Factor":
        """The same variable with other levels, and with contrasts that suit any."""
        return Factor(self.label, self.node, levels, indicated=self.indicated)

    def coding(self, is_full: bool) -> Floats:
        """A row for each level, and a column for each coefficient."""
        count = len(self.levels)
        return np.eye(count) if is_full else _core.contrast_matrix(self.core_contrast, count)


Variable: TypeAlias = Numeric | Factor
