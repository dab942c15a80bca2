"""A variable of a formula, once it has met the data."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Floats


class Numeric(NamedTuple):
    """One column of numbers, or several consecutive nodes for a basis."""

    label: str
    node: int
    suffixes: Sequence[str] = ("",)

    @property
    def nodes(self) -> range:
        return range(self.node, self.node + len(self.suffixes))


class Factor(NamedTuple):
    """A node of level codes."""

    label: str
    node: int
    levels: Sequence[str]
    contrast: tuple[str, int] = ("treatment", 0)  # its name, and the baseline's index
    is_logical: bool = False  # both levels stay even if one is in no row, as in R
    is_numbered: bool = False  # R names the columns by position if the base was given so

    @property
    def nodes(self) -> range:
        return range(self.node, self.node + 1)

    @property
    def suffixes(self) -> Sequence[str]:
        """What R appends to the label to name each contrast."""
        kind, base = self.contrast
        if kind == "treatment":
            names = self.levels
            if self.is_numbered:
                names = [str(position + 1) for position in range(len(names))]
            return [*names[:base], *names[base + 1 :]]
        degrees = range(1, len(self.levels))
        if kind == "poly":
            return [{1: ".L", 2: ".Q", 3: ".C"}.get(degree, f"^{degree}") for degree in degrees]
        return [str(degree) for degree in degrees]

    def coding(self, is_full: bool) -> Floats:
        """A row for each level, and a column for each coefficient."""
        count = len(self.levels)
        return np.eye(count) if is_full else _core.contrast_matrix(self.contrast, count)


Variable: TypeAlias = Numeric | Factor
