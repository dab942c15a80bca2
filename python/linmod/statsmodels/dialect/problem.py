"""A formula and its data, laid out in patsy's columns."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from linmod.data import Array, Data, Frame, VectorLike, as_frame, level_name
from linmod.design import NOTHING, Design, Factor
from linmod.design.design import Functions
from linmod.design.inputs import LevelInput
from linmod.design.kept import design_for
from linmod.design.learnt import LEVELS
from linmod.errors import DataError, FormulaError, listed
from linmod.estimate.fitting import solve
from linmod.estimate.options import make_recipe
from linmod.estimate.record import LeastSquares
from linmod.estimate.rows import Rows
from linmod.formula import Expr, Name, Terms, column_names
from linmod.formula.parser import require_text
from linmod.inference.new_rows import new_frame
from linmod.sources import InMemory
from linmod.sources.memory import FrameReading

from ..columns import snapshot
from ..problem import NewRows, Problem, each_weight
from .design import laid_out
from .levels import column_levels, computed_levels, is_factor
from .spelling import NO_VARIABLES, PatsyVariable, functions_of
from .terms import read_formula


@lru_cache(maxsize=256)
def _unlinked(text: str, response: Expr, variables: tuple[Expr, ...], intercept: bool) -> Terms:
    """Variables to compile, in no term yet. The same object finds the design that was kept."""
    return Terms(text, response, variables, (), intercept)


class FormulaProblem(Problem):
    is_labelled = True
    is_factor = staticmethod(is_factor)

    def __init__(
        self, text: str, data: Data, weights: VectorLike, missing: str, functions: Functions | None
    ) -> None:
        require_text(text)
        self.text, self.missing, self._functions = text, missing, functions
        self.frame, self._weights = as_frame(snapshot(data)), snapshot(weights)
        weights = each_weight(self._weights, self.frame)
        recipe = make_recipe(InMemory(self.frame), weights, functions=functions)
        self.formula = formula = read_formula(text, tuple(recipe.functions))
        if formula.borrowed:
            functions = functions_of(formula.borrowed) | dict(recipe.functions)
            recipe = recipe._replace(functions=functions)
        self.response, self.input_index = formula.response.label, self.frame.index
        self.constant = 0 if () in formula.terms else None

        self.levels: dict[int, list[Hashable]] = {}  # the values of each factor's levels
        learnt: dict[str, tuple[str, ...]] = {}
        sources = tuple(self._source(*pair, learnt) for pair in enumerate(formula.variables))
        plain = _unlinked(text, formula.response.source, sources, self.constant is not None)
        try:
            compiled = design_for(plain, recipe, self.frame, NOTHING.replacing(LEVELS, learnt))
        except FormulaError as error:
            written = plain.with_response
            if all(name in self.frame for expr in written for name in column_names(expr)):
                raise
            raise FormulaError(f"{error}\n{NO_VARIABLES}") from None
        self._settle_levels(compiled)
        self.design = laid_out(compiled, formula, self.levels)
        self.names = self.given_names = self.design.patsy_names

    def used_data(self) -> Data:
        """The columns that the formula reads."""
        data, kinds = self.frame.data, self.design.kinds
        if isinstance(data, pd.DataFrame):
            return data.loc[:, [name in kinds for name in self.frame.names]]
        keys = data if isinstance(data, Mapping) else self.frame.names
        return {key: data[key] for key in keys if str(key) in kinds}

    def _arguments(self) -> tuple[object, ...]:
        return self.text, self.used_data(), self._weights, self.missing, self._functions

    def remove_rows(self) -> None:
        super().remove_rows()
        del self.frame, self._weights

    def _source(
        self, index: int, variable: PatsyVariable, learnt: dict[str, tuple[str, ...]]
    ) -> Expr:
        """The expression to compile. patsy keeps every declared level, used or not."""
        source = variable.source
        levels: Sequence[Hashable] | None = variable.levels
        is_categorical = variable.is_categorical
        if levels is None and isinstance(source, Name) and source.name in self.frame:
            if self.frame.column(source.name).kind == "logical":
                return source
            if is_categorical := is_categorical or self.is_factor(source.name, self.frame):
                levels = column_levels(source.name, self.frame)
        if levels is not None:
            self.levels[index] = list(levels)
            learnt[str(variable.as_factor)] = tuple(map(level_name, levels))
        return variable.as_factor if is_categorical else source

    def _settle_levels(self, compiled: Design) -> None:
        for index, factor in enumerate(compiled.variables):
            variable = self.formula.variables[index]
            if not isinstance(factor, Factor):
                continue
            if not factor.levels:
                raise DataError(f"{variable.label} is missing in every row.")
            if index not in self.levels:
                self.levels[index] = computed_levels(variable.source, factor.levels, self.frame)
            if variable.levels is not None:
                self._refuse_unseen(compiled, index, self.frame)

    def _refuse_unseen(self, design: Design, index: int, frame: Frame) -> None:
        source = design.program.inputs.get(design.variables[index].node)
        if isinstance(source, LevelInput) and (new := source.unseen_levels(design.program, frame)):
            raise DataError(
                f"{self.formula.variables[index].label} has no level {listed(map(repr, new))}. "
                f"It has {listed(map(repr, source.codes))}."
            )

    def _solve(self) -> LeastSquares:
        reading = FrameReading(self.frame, self.design)
        return LeastSquares(*solve(reading, reading.solve), InMemory(self.frame))

    def matrices(self) -> tuple[Array, Array]:
        rows = self.fit.all_rows("This")
        endog = self.design.program.values(self.design.response, rows.frame)
        return endog[self.complete], self.matrix_of(rows)[self.complete]

    def new_frame(self, data: Data) -> Frame:
        """New rows, with no level that the fit lacked."""
        frame = new_frame(self.design, data)
        for index in self.levels:
            self._refuse_unseen(self.design, index, frame)
        return frame

    def new_rows(self, exog: Data, transform: bool) -> NewRows:
        if not transform:
            return super().new_rows(exog, transform)
        if isinstance(exog, pd.Series):  # one column by its name, or one row
            is_column = isinstance(exog.name, str) and exog.name in self.design.kinds
            exog = exog.to_frame() if is_column else exog.to_frame().T.infer_objects()
        if isinstance(exog, list | np.ndarray) and not np.asarray(exog).dtype.names:
            raise DataError(
                "A formula finds its columns by name, so pass a DataFrame. "
                "For the rows of a model matrix, pass transform=False."
            )
        frame = self.new_frame(exog)
        rows = Rows(frame, self.design.new_inputs(frame, True), "new")
        return rows, pd.RangeIndex(frame.count_rows()) if frame.index is None else frame.index
