"""What `Fits` asks of the fits that it stands for."""

from typing import Protocol

from linmod.data import Array, Data, Floats, Frame, VectorLike
from linmod.design import Recipe
from linmod.estimate.covariance import Rule
from linmod.estimate.record import Estimate
from linmod.formula import Terms
from linmod.report.table import Table

from .results import Results


class Fitter(Protocol):
    """The rows and the designs of many fits, which are known by their numbers."""

    terms: Terms
    recipe: Recipe
    frame: Frame

    def results(self, rule: Rule, frame: Frame) -> Results:
        """The figures under a covariance. `frame` has the same rows, and any clusters."""

    def alone(self, number: int, frame: Frame) -> Estimate:
        """One fit, as `lm` would make it from that frame."""

    def fitted_and_residuals(self, frame: Frame) -> tuple[Floats | Table, Floats | Table]:
        """From a frame that must hold the fitted rows."""

    def predict(
        self, new: Data, by: VectorLike, allow_unseen: bool
    ) -> tuple[Floats | Table, Array]:
        """The predictions, and which rows have one that cannot be estimated."""
