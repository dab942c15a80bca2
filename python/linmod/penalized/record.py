"""What all the fits along one path share."""

from typing import NamedTuple

import numpy as np

from linmod.data import Floats

from .columns import Columns
from .path import Path
from .problem import Shrinkage, Whole


class Regression(NamedTuple):
    columns: Columns
    shrinkage: Shrinkage
    path: Path
    folds: int  # zero if the path is not cross-validated
    n: int
    means: Floats  # of the columns and, last, the response
    spreads: Floats  # their standard deviations
    notes: list[str]
    whole: Whole | None  # for other penalties. A saved model of wide data has none

    @property
    def method(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.shrinkage.l1_ratio, "elastic net")

    def coefficients(self, path: Path) -> Floats:
        """A row for each penalty, with any intercept and with the zeros that a path leaves out."""
        first = int(self.columns.intercept)
        values = np.zeros((len(path.penalties), len(self.columns.names)))
        values[:, :first], values[:, first + path.columns] = path.intercepts[:, None], path.slopes
        return values
