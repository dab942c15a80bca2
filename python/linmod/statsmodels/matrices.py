"""A problem that is posed as `endog` and `exog`."""

from collections.abc import Hashable
from contextlib import suppress

import numpy as np

from linmod.caching import cached_property
from linmod.data import Array, Data, MappingFrame, VectorLike, library_of
from linmod.errors import DataError
from linmod.estimate.arrays import fit_matrix
from linmod.estimate.fitting import least_squares
from linmod.estimate.options import make_recipe
from linmod.estimate.record import LeastSquares
from linmod.estimate.rows import Rows
from linmod.formula import Name, Terms
from linmod.report.labels import unused
from linmod.sources import InMemory

from .columns import (
    ExogColumns,
    Vectors,
    as_vector,
    columns_of,
    constant_columns,
    index_of,
    names_of,
    snapshot,
)
from .problem import Problem, each_weight

_LABELLED = ("pandas", "polars")


class MatrixProblem(Problem):
    """A constant column becomes the fit's intercept, which the core handles exactly and fast."""

    def __init__(self, endog: Data, exog: Data, weights: VectorLike, missing: str) -> None:
        self.given = endog, exog, weights = snapshot(endog), snapshot(exog), snapshot(weights)
        self.missing = missing
        self._y, self._columns = as_vector(endog, "endog"), columns_of(exog)
        if not len(self._columns):
            raise DataError("exog has no columns.")
        if len(self._columns[0]) != len(self._y):
            raise DataError(
                f"endog has {len(self._y):,} rows, but exog has {len(self._columns[0]):,}."
            )
        if weights is not None and np.ndim(weights) and (count := np.size(weights)) != len(self._y):  # type: ignore[arg-type]
            raise DataError(f"endog has {len(self._y):,} rows, but there are {count:,} weights.")
        indexes = [index for index in map(index_of, (exog, endog, weights)) if index is not None]
        if not all(indexes[0].equals(index) for index in indexes[1:]):
            raise DataError(
                "The indices of endog, exog and any weights are not aligned. Align them, or call "
                ".to_numpy() to pair the rows by position."
            )
        self.is_labelled = not {library_of(endog), library_of(exog)}.isdisjoint(_LABELLED)
        self.input_index = indexes[0] if indexes and self.is_labelled else None
        self._find_constant(self._columns)
        if self.constant is None and missing == "drop" and self.fit.solution.moments.dropped:
            self._find_constant_among_complete_rows()

    def _find_constant(self, columns: ExogColumns) -> None:
        self.constant = None
        if constants := constant_columns(columns):
            self.constant = next((j for j in constants if columns[j][0] == 1), constants[0])
            self.constant_value = float(columns[self.constant][0])

    def _find_constant_among_complete_rows(self) -> None:
        self._find_constant(Vectors(column[self.complete] for column in self._columns))
        if self.constant is not None:
            # The intercept has no gaps, so the response takes them over for a second fit.
            self._y = np.where(np.asarray(self.complete), self._y, np.nan)
            del self.fit
            self.__dict__.pop("names", None)

    def _arguments(self) -> tuple[object, ...]:
        return *self.given, self.missing

    def remove_rows(self) -> None:
        super().remove_rows()
        del self.given, self._y, self._columns

    def matrices(self) -> tuple[Array, Array]:
        self.require_same_rows()
        return self._y[self.complete], np.transpose(self._columns)[self.complete]

    @cached_property
    def response(self) -> Hashable:  # type: ignore[override]
        return next(iter(names_of(self.given[0])), "y")

    @cached_property
    def given_names(self) -> list[Hashable]:  # type: ignore[override]
        return names_of(self.given[1])

    @cached_property
    def names(self) -> list[Hashable]:  # type: ignore[override]
        if self.given_names:
            return self.given_names
        names: list[Hashable] = [
            f"x{j + 1}" for j in range(len(self._columns) - (self.constant is not None))
        ]
        if self.constant is not None:
            names.insert(self.constant, "const")
        return names

    def _solve(self) -> LeastSquares:
        columns, constant = self._columns, self.constant
        if self.given[2] is None and type(columns) is np.ndarray and constant in (None, 0):
            # A small fit takes less time than naming its columns, which only an error needs.
            with suppress(DataError):
                fit = fit_matrix(columns[constant == 0 :].T, self._y, constant == 0)
                if self.missing == "drop" or not fit.solution.moments.dropped:
                    return fit
        vectors: dict[str, Array] = {"endog": self._y}
        for position, column in enumerate(self._columns):
            if position != self.constant:
                name = unused(str(self.names[position]), vectors)
                vectors[name] = column.view(np.uint8) if column.dtype == bool else column
        response, *variables = map(Name, vectors)
        each = tuple((index,) for index in range(len(variables)))
        terms = Terms("", response, tuple(variables), each, self.constant is not None)
        source = InMemory(frame := MappingFrame(vectors))
        return least_squares(source, terms, make_recipe(source, each_weight(self.given[2], frame)))

    def core_rows(self, values: Rows | ExogColumns) -> Rows | None:
        if isinstance(values, Rows) or self.null_space is not None:
            return super().core_rows(values)
        others, design = list(values), self.fit.design
        if self.constant is not None and (others.pop(self.constant) != self.constant_value).any():
            return None
        frame = MappingFrame(dict(zip(design.columns(), others, strict=True)))
        return Rows(frame, design.new_inputs(frame), "new") if others else None
