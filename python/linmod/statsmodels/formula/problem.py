"""A formula and its data, laid out in patsy's columns."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from linmod.data import Floats, Frame, as_frame, level_name
from linmod.design import NOTHING, Design, Factor, FrameSample, Numeric, Part, build_design
from linmod.design import Variable as Compiled
from linmod.design.inputs import LevelInput
from linmod.design.learnt import LEVELS
from linmod.errors import CoreError, DataError, LinmodError, listed
from linmod.estimate.fitting import solve
from linmod.estimate.options import make_recipe
from linmod.estimate.record import LeastSquares
from linmod.formula import Call, Expr, Name, Number, Terms
from linmod.formula.parser import require_text
from linmod.sources import InMemory
from linmod.sources.memory import FrameReading

from ..columns import index_of
from ..problem import Problem, each_weight, pandas
from .contrasts import dense_coding, level_label, position
from .spelling import NUMPY_FUNCTIONS, Variable
from .terms import coded_terms, read_formula


class TermSpan(NamedTuple):
    """Where a term is, among the design's blocks and among the columns."""

    label: str
    variables: frozenset[int]
    blocks: range
    columns: range


class _BlockDesign(Design):
    """A design whose terms are patsy's blocks, already coded."""

    def __init__(self, compiled: Design, terms: Terms, variables: Any, parts: Any) -> None:
        self.parts = parts
        known = compiled.recipe, compiled.learnt, compiled.program
        super().__init__(terms, *known, variables, compiled.responses, None, compiled.weight)

    def parts_of(self, terms: Terms) -> list[list[Part]]:
        return self.parts


def rows_in(data: Any, subset: Any) -> Any:
    if subset is not None and index_of(data) is None:
        raise LinmodError("subset= needs a pandas frame. Filter other data before the fit.")
    return data if subset is None else data.loc[subset]


class FormulaProblem(Problem):
    is_labelled = True

    def __init__(self, text: str, data: Any, weights: Any, missing: str, functions: Any) -> None:
        require_text(text)
        self.missing, self._frame = missing, as_frame(data)
        recipe = make_recipe(
            InMemory(self._frame), each_weight(weights, self._frame), functions=functions
        )
        self._formula = formula = read_formula(text, tuple(recipe.functions))
        recipe = recipe._replace(functions={**NUMPY_FUNCTIONS, **recipe.functions})
        self.response, self.input_index = formula.response.label, self._frame.index
        self.constant = 0 if () in formula.terms else None

        self._levels: dict[int, list[Any]] = {}  # the values of each factor's levels
        learnt: dict[str, tuple[str, ...]] = {}
        sources = tuple(self._source(*pair, learnt) for pair in enumerate(formula.variables))
        plain = Terms(text, formula.response.source, sources, (), self.constant is not None)
        compiled = build_design(
            plain, recipe, FrameSample(self._frame), NOTHING.replacing(LEVELS, learnt)
        )
        self._program = compiled.program
        self._variables = [self._settled(*pair) for pair in enumerate(compiled.variables)]
        self._lay_out(compiled)

    def _source(self, index: int, variable: Variable, learnt: dict[str, tuple[str, ...]]) -> Expr:
        """The expression to compile. patsy keeps every declared level, used or not."""
        source, levels = variable.source, variable.levels
        is_factor = variable.is_categorical
        if levels is None and isinstance(source, Name) and source.name in self._frame:
            column = self._frame.column(source.name)
            if column.kind == "logical":
                return source
            if is_factor := is_factor or column.kind in ("text", "category"):
                values = column.labels().values
                levels = tuple(values if column.kind == "category" else sorted(values))
        if levels is not None:
            self._levels[index] = list(levels)
            learnt[str(variable.as_factor)] = tuple(map(level_name, levels))
        return variable.as_factor if is_factor else source

    def _settled(self, index: int, compiled: Compiled) -> Compiled:
        """A factor with patsy's baseline, and with its levels kept even if they have no rows."""
        if not isinstance(compiled, Factor):
            return compiled
        variable = self._formula.variables[index]
        if index not in self._levels:
            self._levels[index] = self._computed_levels(variable.source, compiled.levels)
        if not compiled.levels:
            raise DataError(f"{variable.label} is missing in every row.")
        if variable.levels is not None:
            self._refuse_unseen(index, compiled, self._frame)
        reference = variable.level if variable.contrast == "Treatment" else None
        baseline = position(variable.label, self._levels[index], reference, 0)
        return compiled._replace(contrast=("treatment", baseline), is_logical=True)

    def _computed_levels(self, source: Expr, names: Sequence[str]) -> list[Any]:
        """The values that Python would have given, from the names of a computed factor's levels."""
        if set(names) <= {"FALSE", "TRUE"}:
            return [name == "TRUE" for name in names]
        try:
            numbers = [float(name) for name in names]
        except ValueError:
            return list(names)
        is_whole = all(map(float.is_integer, numbers)) and self._is_integer(source)
        return [int(number) for number in numbers] if is_whole else numbers

    def _is_integer(self, node: Expr) -> bool:
        """Whether NumPy would compute this in integers."""
        operands = node.children()
        if isinstance(node, Name):
            return node.name in self._frame and all(
                isinstance(value, int)
                for value in self._frame.column(node.name).labels().values[:1]
            )
        if isinstance(node, Number):
            return node.value.is_integer()
        if isinstance(node, Call):
            if node.function not in ("I", "np.abs", "np.minimum", "np.maximum", "np.where"):
                return False
            operands = operands[node.function == "np.where" :]
        return getattr(node, "op", "") != "/" and all(map(self._is_integer, operands))

    def _refuse_unseen(self, index: int, factor: Factor, frame: Frame) -> None:
        source = self._program.inputs.get(factor.node)
        if isinstance(source, LevelInput):
            labels = source.origin.labels(self._program, frame)
            if not source.codes.keys() >= set(labels.names):
                present = labels.levels(labels.code_array() >= 0)
                if unseen := [name for name in present if name not in source.codes]:
                    raise DataError(
                        f"{self._formula.variables[index].label} has no level "
                        f"{listed(map(repr, unseen))}. It has {listed(map(repr, source.codes))}."
                    )

    def _lay_out(self, compiled: Design) -> None:
        variables, factors = self._formula.variables, sorted(self._levels)
        self._coded: dict[tuple[int, bool], tuple[int, Part, list[str]]] = {}
        self._blocks: list[list[list[str]]] = []  # the names of each variable's columns
        self._terms = coded_terms(self._formula.terms, frozenset(factors))
        self._counts, members = [], []
        parts: list[list[Part]] = []
        for term, blocks in self._terms:
            before = len(parts)
            for block in blocks if term else ():
                for key in block:
                    if key not in self._coded:
                        self._coded[key] = self._code(*key, factors)
                indices, own, names = zip(*[self._coded[key] for key in block], strict=True)
                if all(names):  # a single level has no contrasts
                    members.append(indices)
                    parts.append(list(own))
                    self._blocks.append(list(names))
            self._counts.append(len(parts) - before)
        sources = compiled.terms.variables
        sources += tuple(Name(added.label) for added in self._variables[len(variables) :])
        plain = compiled.terms
        terms = Terms(plain.text, plain.response, sources, tuple(members), plain.intercept)
        self.design = _BlockDesign(compiled, terms, self._variables, parts)

    def _code(self, index: int, is_full: bool, factors: list[int]) -> tuple[int, Part, list[str]]:
        """A variable in a block: its place in the design, its part, and its columns' names."""
        variable, compiled = self._formula.variables[index], self._variables[index]
        label = variable.label
        if isinstance(compiled, Numeric):
            width = len(compiled.suffixes)
            is_basis = width > 1 or label.startswith("bs(")
            names = [f"{label}[{column}]" for column in range(width)] if is_basis else [label]
            return index, ("numeric", compiled.node, width), names
        levels = self._levels[index]
        if variable.contrast == "Treatment":
            names = [f"{label}[{'' if is_full else 'T.'}{level_label(x)}]" for x in levels]
            if not is_full:
                del names[compiled.contrast[1]]
            return index, ("indicators" if is_full else "contrasts", factors.index(index), 0), names
        # Any other contrast is a few numeric columns, each looked up by the level's code.
        matrix, suffixes = dense_coding(label, variable.contrast, levels, variable.level, is_full)
        code, program = compiled.node, self._program
        tables = [[2, *(x for value in column for x in (0, value))] for column in matrix.T.tolist()]
        nodes = [program.apply("piecewise", code, code, numbers=table) for table in tables]
        first = program.consecutive(nodes)[0] if nodes else code
        self._variables.append(Numeric(label, first, suffixes))
        part = ("numeric", first, len(nodes))
        return len(self._variables) - 1, part, [label + suffix for suffix in suffixes]

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        names = [] if self.constant is None else ["Intercept"]
        for block in self._blocks:  # the first variable varies fastest
            names += [":".join(pieces[::-1]) for pieces in product(*block[::-1])]
        return names

    @cached_property
    def terms(self) -> list[TermSpan]:
        starts = [span.start for span in self.design.spans] + [len(self.names)]
        found, end = [], 0
        for (term, _), count in zip(self._terms, self._counts, strict=True):
            start, end = end, end + count
            label = ":".join(self._formula.variables[index].label for index in term) or "Intercept"
            columns = range(starts[start], starts[end]) if term else range(1)
            found.append(TermSpan(label, frozenset(term), range(start, end), columns))
        return found

    def _solve(self) -> LeastSquares:
        reading = FrameReading(self._frame, self.design)
        return LeastSquares(*solve(reading, reading.solve), InMemory(self._frame))

    def new_rows(self, exog: Any) -> tuple[Floats, Any]:
        if index_of(exog) is not None and exog.ndim == 1:  # one column by its name, or one row
            is_column = isinstance(exog.name, str) and exog.name in self.design.kinds
            exog = exog.to_frame() if is_column else exog.to_frame().T.infer_objects()
        frame = as_frame(exog)
        for index in self._levels:
            factor = self._variables[index]
            assert isinstance(factor, Factor)
            self._refuse_unseen(index, factor, frame)
        try:
            matrix = self.fit.solution.model_matrix(self.design.new_inputs(frame, True), "new").T
        except CoreError as error:
            raise self._program.explain(error, frame) from None
        return matrix, pandas().RangeIndex(len(matrix)) if frame.index is None else frame.index
