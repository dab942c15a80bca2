"""A least-squares problem in statsmodels' terms: its columns, its rows and its pseudo-inverse."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from statsmodels.tools import sm_exceptions

from linmod.caching import cached_property
from linmod.data import Array, Data, Floats, Frame, Mask, VectorLike
from linmod.design.refusals import missing_counts
from linmod.errors import DataError, LinmodWarning, listed, suggest, warn
from linmod.estimate.record import LeastSquares
from linmod.estimate.rows import Rows

from .columns import ExogColumns, columns_of, in_order, index_of


class MissingDataError(DataError, sm_exceptions.MissingDataError):  # type: ignore[misc]
    """Values are missing, and their rows were not to be dropped."""


class SingularMatrixWarning(LinmodWarning, sm_exceptions.SingularMatrixWarning):  # type: ignore[misc]
    """Some columns are aliased."""


# Rows to predict, as the core reads them or else as the model matrix's columns; and their labels.
NewRows: TypeAlias = tuple[Rows | ExogColumns, pd.Index | None]


def ignore(owner: str, options: Iterable[str], known: Iterable[str] = ()) -> None:
    """Warns of options that statsmodels accepts and silently ignores."""
    for name in options:
        warn(f"{owner} ignores {name}=, as it does in statsmodels.{suggest(name, known)}")


def each_weight(weights: VectorLike, frame: Frame) -> VectorLike:
    """A weight for each row, where one may stand for all."""
    is_single = isinstance(weights, int | float) or getattr(weights, "ndim", 1) == 0
    return np.full(frame.count_rows(), weights) if is_single else weights


class Problem(ABC):
    """What a model asks for, from matrices or from a formula. It is solved on first use."""

    missing: str
    response: Hashable
    names: Sequence[Hashable]
    given_names: Sequence[Hashable]  # the same if the user chose them, and otherwise none
    is_labelled: bool  # whether results are pandas objects
    input_index: pd.Index | None  # the labels of all rows, incomplete ones too
    constant: int | None  # which column is the fit's intercept
    constant_value = 1.0
    has_rows = True

    @abstractmethod
    def _solve(self) -> LeastSquares: ...

    @abstractmethod
    def _arguments(self) -> tuple[object, ...]:
        """What poses the same problem, with no column that it does not read."""

    @abstractmethod
    def matrices(self) -> tuple[Array, Array]:
        """`endog` and `exog`, in the complete rows."""

    def __reduce_ex__(self, protocol: object) -> str | tuple[object, ...]:
        if not self.has_rows:
            return super().__reduce_ex__(2)
        self.require_same_rows()  # since loading fits them again
        return type(self), self._arguments()

    def require_same_rows(self) -> None:
        """Refuses rows that have been changed in place since they were fitted."""
        if "fit" in vars(self):
            self.fit.reopened("This")

    def remove_rows(self) -> None:
        for name in ("names", "given_names", "response", "spans_constant"):
            getattr(self, name)  # these outlive the rows that they are worked out from
        self.fit, self.has_rows, self.input_index = self.fit.without_rows(), False, None
        vars(self).pop("complete", None)

    @cached_property
    def fit(self) -> LeastSquares:
        fit = self._solve()
        if self.missing != "drop" and fit.solution.moments.dropped:
            counts = missing_counts(fit.design, fit.solution.moments)
            raise MissingDataError(
                f'Values are missing ({counts}). Fill them in, or pass missing="drop".'
            )
        return fit

    def warn_of_aliasing(self) -> None:
        if self.null_space is not None:
            positions = self.reorder(np.arange(len(self.names))).argsort()
            aliased = listed(self.names[at] for at in positions[self.fit.aliased])
            warn(
                f"The design matrix is rank-deficient, since other columns determine {aliased}. "
                "The parameters are not unique: these are the ones of least norm.",
                SingularMatrixWarning,
            )

    @property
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

    def reorder(self, values: Array) -> Array:
        """Moves the intercept, first along the last axis, to the constant column's place."""
        if not self.constant:
            return values
        return np.insert(values[..., 1:], self.constant, values[..., 0], axis=-1)

    def as_parameters(self, values: Floats) -> Floats:
        """A copy of the fit's coefficients, along the last axis, for the user's own columns."""
        moved = self.reorder(values.copy())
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
    def root(self) -> Floats:
        """K, with K'K the pseudo-inverse of X'WX."""
        return self.least_norm(self.fit.inverse_root)

    def on_coefficients(self, matrix: Floats) -> Floats:
        """Combinations of the parameters, a row each, as those of the fit's own coefficients."""
        if self.null_space is None and not self.constant and self.constant_value == 1:
            return matrix
        return matrix @ self.least_norm(np.eye(len(self.names))).T

    @cached_property
    def complete(self) -> Mask | slice:
        """Picks the rows that were not dropped."""
        if self.missing != "drop" or not self.fit.solution.moments.dropped:
            return slice(None)
        return np.asarray(~np.isnan(self.fit.per_row("This", "residual")[0]))

    def per_row(self, *quantities: str) -> Floats:
        return self.fit.per_row("This", *quantities)[:, self.complete]

    def row_labels(self) -> pd.Index:
        index = self.input_index
        if index is None:
            index = pd.RangeIndex(self.fit.source.whole("This").count_rows())
        return index[self.complete]

    def new_rows(self, exog: Data, transform: bool) -> NewRows:
        """From a model matrix. A vector is one row, unless the model has one column."""
        exog, width = in_order(exog, self.given_names), len(self.names)
        columns = columns_of(np.atleast_1d(exog) if np.isscalar(exog) else exog)
        index = index_of(exog)
        if len(columns) == 1 < width and np.ndim(exog) < 2:  # type: ignore[arg-type]
            columns, index = np.transpose(columns), None if index is None else pd.Index([None])
        if len(columns) != width:
            raise DataError(
                f"The model has {width} columns, but exog has {len(columns)}. If it lacks the "
                'constant, call add_constant(exog, has_constant="add").'
            )
        return columns, index

    def core_rows(self, values: Rows | ExogColumns) -> Rows | None:
        """The rows for the core, if its coefficients predict them as the parameters do."""
        return values if isinstance(values, Rows) and self.null_space is None else None

    def matrix_of(self, values: Rows | ExogColumns) -> Floats:
        if isinstance(values, Rows):
            with self.fit.design.program.explaining(values.frame):
                values = self.fit.solution.model_matrix(values.inputs, values.role)
        return np.transpose(values)
