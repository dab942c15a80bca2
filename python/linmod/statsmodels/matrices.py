"""A problem that is posed as `endog` and `exog`."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from linmod.data import Floats, MappingFrame
from linmod.design import Recipe
from linmod.errors import DataError
from linmod.estimate.arrays import fit_matrix
from linmod.estimate.fitting import least_squares
from linmod.estimate.options import make_recipe
from linmod.estimate.record import LeastSquares
from linmod.formula import Name, Terms
from linmod.sources import InMemory

from .columns import as_vector, columns_of, constant_columns, index_of, new_matrix
from .problem import Problem, each_weight


class MatrixProblem(Problem):
    """A constant column becomes the fit's intercept, which the core handles exactly and fast."""

    def __init__(self, endog: Any, exog: Any, weights: Any, missing: str) -> None:
        if exog is None:
            raise DataError("exog is needed. For a mean alone, pass a column of ones.")
        self._endog, self._exog, self._weights, self.missing = endog, exog, weights, missing
        self._y, self._columns = as_vector(endog, "endog"), columns_of(exog)
        if not len(self._columns):
            raise DataError("exog has no columns.")
        if len(self._columns[0]) != len(self._y):
            raise DataError(
                f"endog has {len(self._y):,} rows, but exog has {len(self._columns[0]):,}."
            )
        indexes = [index for index in map(index_of, (exog, endog, weights)) if index is not None]
        if not all(indexes[0].equals(index) for index in indexes[1:]):
            raise DataError(
                "The indices of endog, exog and any weights are not aligned. Align them, or call "
                ".to_numpy() to pair the rows by position."
            )
        self.is_labelled = index_of(exog) is not None or index_of(endog) is not None
        self.input_index = indexes[0] if self.is_labelled else None
        self._find_constant(self._columns)
        if self.constant is None and missing == "drop" and self.fit.solution.moments.dropped:
            self._find_constant_among_complete_rows()

    def _find_constant(self, columns: Any) -> None:
        self.constant = None
        if constants := constant_columns(columns):
            self.constant = next((j for j in constants if columns[j][0] == 1), constants[0])
            self.constant_value = float(columns[self.constant][0])

    def _find_constant_among_complete_rows(self) -> None:
        self._find_constant([column[self.complete] for column in self._columns])
        if self.constant is not None:
            # The intercept has no gaps, so the response takes them over for a second fit.
            self._y = np.where(self.complete, self._y, np.nan)
            del self.fit
            self.__dict__.pop("names", None)

    @cached_property
    def response(self) -> Any:  # type: ignore[override]
        names = getattr(self._endog, "columns", [getattr(self._endog, "name", None)])
        return names[0] or "y"

    @cached_property
    def names(self) -> list[Any]:  # type: ignore[override]
        if hasattr(self._exog, "columns"):
            return list(getattr(self._exog, "column_names", self._exog.columns))
        if name := getattr(self._exog, "name", None):
            return [name]
        names = [f"x{j + 1}" for j in range(len(self._columns) - (self.constant is not None))]
        if self.constant is not None:
            names.insert(self.constant, "const")
        return names

    @property
    def column_labels(self) -> Any:
        is_frame = index_of(self._exog) is not None and self._exog.ndim == 2
        return self._exog.columns.view() if is_frame else super().column_labels

    def _solve(self) -> LeastSquares:
        columns, constant = self._columns, self.constant
        if self._weights is None and type(columns) is np.ndarray and constant in (None, 0):
            # A small fit takes less time than naming its columns, which only an error needs.
            with suppress(DataError):
                return fit_matrix(columns[constant == 0 :].T, self._y, constant == 0)
        return least_squares(*self._by_name())

    def _by_name(self) -> tuple[InMemory, Terms, Recipe]:
        vectors: dict[str, Any] = {"endog": self._y}
        for position, column in enumerate(self._columns):
            if position != self.constant:
                name = str(self.names[position])
                while name in vectors:
                    name += "_"
                vectors[name] = column.view(np.uint8) if column.dtype == bool else column
        response, *variables = map(Name, vectors)
        each = tuple((index,) for index in range(len(variables)))
        terms = Terms("", response, tuple(variables), each, self.constant is not None)
        frame = MappingFrame(vectors)
        source = InMemory(frame)
        return source, terms, make_recipe(source, each_weight(self._weights, frame))

    def new_rows(self, exog: Any) -> tuple[Floats, Any]:
        return new_matrix(exog, len(self._columns))
