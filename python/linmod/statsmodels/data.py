"""`model.data`: statsmodels' record of a model's arrays and labels, filled in when asked."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np
import pandas as pd
from statsmodels.base.data import ModelData, PandasData

from linmod.caching import cached_property
from linmod.data import Data, Floats

from .columns import Pandas, constant_columns
from .dialect.problem import FormulaProblem
from .dialect.spec import model_spec
from .matrices import MatrixProblem
from .problem import Problem


class WithRows:
    """An object whose attributes in `row_attributes` are made from the rows on first use."""

    row_attributes: tuple[str, ...]

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if v is None or k not in self.row_attributes}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)

    def remove_rows(self) -> None:
        vars(self).update(dict.fromkeys(self.row_attributes))


@lru_cache(maxsize=64, typed=True)
def _index_of(*names: Hashable) -> pd.Index:
    """Making an index of text takes as long as a small fit does."""
    return pd.Index(list(names))


class ArrayData(WithRows, ModelData):  # type: ignore[misc]
    row_attributes: tuple[str, ...] = ("_matrices", "endog", "exog", "orig_endog", "orig_exog")
    row_attributes += ("row_labels",)

    def __init__(self, problem: Problem, hasconst: bool | None) -> None:
        self.problem, self._hasconst = problem, hasconst

    _matrices = cached_property(lambda self: self.problem.matrices())
    endog = cached_property(lambda self: self._matrices[0])
    exog = cached_property(lambda self: self._matrices[1])
    orig_endog = cached_property(lambda self: self._original(0))
    orig_exog = cached_property(lambda self: self._original(1))
    xnames = cached_property(lambda self: list(self.problem.names))
    ynames = cached_property(lambda self: self.problem.response)
    row_labels = cached_property(lambda self: self.problem.row_labels() if self.is_pandas else None)
    is_pandas = False

    def _original(self, side: int) -> Data:
        assert isinstance(self.problem, MatrixProblem)
        given = self.problem.given[side]
        if isinstance(given, Pandas):
            return given.iloc[self.problem.complete]
        return self._matrices[side]

    @cached_property
    def k_constant(self) -> int:
        return int(self.problem.spans_constant if self._hasconst is None else self._hasconst)

    @cached_property
    def const_idx(self) -> int | None:
        """Which column is constant. One that a formula names is not the fit's intercept."""
        position = self.problem.constant
        if position is None and self.k_constant and isinstance(self.problem, FormulaProblem):
            return next(iter(constant_columns(self.exog.T)), None)
        return position if self.k_constant else None

    @property
    def missing_row_idx(self) -> list[int]:
        complete = self.problem.complete
        return [] if isinstance(complete, slice) else np.flatnonzero(~complete).tolist()


class LabelledData(ArrayData, PandasData):  # type: ignore[misc]
    is_pandas = True

    def attach_columns(self, result: Floats) -> Pandas:
        index = _index_of(*self.param_names).view()
        return (pd.Series if result.ndim <= 1 else pd.DataFrame)(result.copy(), index, copy=False)


class FormulaData(LabelledData):
    problem: FormulaProblem
    row_attributes = (*ArrayData.row_attributes, "frame")

    formula = property(lambda self: self.problem.text)
    model_spec = cached_property(lambda self: model_spec(self.problem))
    frame = cached_property(lambda self: self.problem.frame.data)

    def _original(self, side: int) -> Data:
        names = self.problem.names if side else [self.problem.response]
        return pd.DataFrame(self._matrices[side], self.row_labels, names)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in super().__getstate__().items() if key != "model_spec"}


def data_of(problem: Problem, hasconst: bool | None) -> ArrayData:
    if isinstance(problem, FormulaProblem):
        return FormulaData(problem, hasconst)
    return (LabelledData if problem.is_labelled else ArrayData)(problem, hasconst)
