"""A least-squares problem in statsmodels' terms: its columns, its rows and its pseudo-inverse."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from linmod.data import Floats, Frame
from linmod.design.refusals import missing_counts
from linmod.errors import DataError, listed, warn
from linmod.estimate.record import LeastSquares
from linmod.report.optional import require


def pandas() -> Any:
    return require("pandas", "This result of linmod.statsmodels")


def each_weight(weights: Any, frame: Frame) -> Any:
    """A weight for each row, where one may stand for all."""
    is_single = isinstance(weights, int | float | np.number)
    return np.full(frame.count_rows(), weights) if is_single else weights


@lru_cache(maxsize=64)
def _index_of(names: tuple[str, ...]) -> Any:
    """Making an index of text takes as long as a small fit does."""
    return pandas().Index(names)


class Problem(ABC):
    """What a model asks for, from matrices or from a formula. It is solved on first use."""

    missing: str
    response: Hashable
    is_labelled: bool  # whether results are pandas objects
    input_index: Any  # the labels of all rows, incomplete ones too; or None
    constant: int | None  # which column is the fit's intercept
    constant_value = 1.0
    names: Sequence[Any]

    @abstractmethod
    def _solve(self) -> LeastSquares: ...

    @abstractmethod
    def new_rows(self, exog: Any) -> tuple[Floats, Any]:
        """The model matrix of new data, and its rows' labels or None."""

    @cached_property
    def fit(self) -> LeastSquares:
        fit = self._solve()
        if self.missing != "drop" and fit.solution.moments.dropped:
            counts = missing_counts(fit.design, fit.solution.moments)
            raise DataError(f'Values are missing ({counts}). Fill them in, or pass missing="drop".')
        return fit

    def warn_of_aliasing(self) -> None:
        if not self.fit.solution.is_ordinary and (relations := self.fit.solution.relations()):
            positions = self.reorder(np.arange(len(self.names))).argsort()
            aliased = listed(self.names[positions[relation.column]] for relation in relations)
            warn(
                f"The design matrix is rank-deficient, since other columns determine {aliased}. "
                "The parameters are not unique: these are the ones of least norm."
            )

    @cached_property
    def nobs(self) -> int:
        """statsmodels counts rows of zero weight too."""
        return self.fit.solution.moments.complete

    @cached_property
    def spans_constant(self) -> bool:
        """Whether a column is constant, or some columns add up to one, as dummies may."""
        if self.constant is not None:
            return True
        widened = self.fit.solution.submodel(True, self.fit.design.parts)
        return widened.statistics().rank == self.fit.rank

    def reorder(self, values: Any) -> Any:
        """Moves the intercept, first along the last axis, to the constant column's place."""
        if not self.constant:
            return values
        return np.insert(values[..., 1:], self.constant, values[..., 0], axis=-1)

    def as_parameters(self, values: Floats) -> Floats:
        """A copy of the fit's coefficients, along the last axis, for the user's own columns."""
        moved: Floats = self.reorder(values.copy())
        if self.constant_value != 1:
            moved[..., self.constant] /= self.constant_value
        return moved

    @cached_property
    def null_space(self) -> Floats | None:
        """Orthonormal columns along which the parameters can move and leave the fit unchanged."""
        core = self.fit.solution
        if core.is_ordinary or not (relations := core.relations()):
            return None
        directions = np.zeros((len(relations), len(self.names)))
        for direction, relation in zip(directions, relations, strict=True):
            direction[relation.column] = -1
            for other, multiple in relation.multiples:
                direction[other] = multiple
        basis: Floats = np.linalg.qr(self.as_parameters(directions).T).Q
        return basis

    def least_norm(self, values: Floats) -> Floats:
        """Of all the parameters that give the same fit as these coefficients, the shortest."""
        values, null = self.as_parameters(values), self.null_space
        if null is not None:
            values = np.nan_to_num(values, copy=False)
            values -= values @ null @ null.T
        return values

    @cached_property
    def params(self) -> Floats:
        return self.least_norm(self.fit.solution.coefficients())

    @cached_property
    def root(self) -> Floats:
        """K, with K'K the pseudo-inverse of X'WX."""
        return self.least_norm(self.fit.inverse_root)

    @property
    def inputs(self) -> list[Any]:
        return self.fit.all_rows("This").inputs

    @cached_property
    def complete(self) -> Any:
        """Picks the rows that were not dropped."""
        return ~np.isnan(self.fit.residuals) if self.fit.solution.moments.dropped else slice(None)

    def per_row(self, *quantities: str) -> Floats:
        values: Floats = self.fit.per_row("This", *quantities)[:, self.complete]
        return values

    @cached_property
    def exog(self) -> Floats:
        matrix = self.fit.solution.model_matrix(self.inputs, "fitted")[:, self.complete].T
        matrix = self.reorder(matrix)
        if self.constant is not None:
            matrix[:, self.constant] = self.constant_value
        return np.asarray(matrix)

    @cached_property
    def endog(self) -> Floats:
        design, frame = self.fit.design, self.fit.source.whole("This")
        values: Floats = design.program.values(design.response, frame)[self.complete]
        return values

    @cached_property
    def row_labels(self) -> Any:
        if self.input_index is not None:
            return self.input_index[self.complete]
        return pandas().RangeIndex(len(self.fit.residuals))[self.complete]

    @property
    def column_labels(self) -> Any:
        return _index_of(tuple(self.names)).view()

    def by_row(self, values: Floats) -> Any:
        return pandas().Series(values, self.row_labels, copy=False) if self.is_labelled else values

    def by_column(self, values: Floats, columns: Any = None) -> Any:
        """A vector or matrix with a row for each parameter."""
        if not self.is_labelled:
            return values
        if values.ndim == 1:
            return pandas().Series(values, self.column_labels, copy=False)
        return pandas().DataFrame(values, self.column_labels, columns)

    def by_columns(self, square: Floats) -> Any:
        return self.by_column(square, self.column_labels) if self.is_labelled else square
