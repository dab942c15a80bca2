"""What a design learns from a stream. Each question that needs the rows takes a pass."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np

from linmod import _core
from linmod.data import Kind
from linmod.design import Program, Recipe, build_design
from linmod.design.inputs import CallInput, Origin
from linmod.design.sample import nothing_to_learn, regression_layout
from linmod.errors import CoreError, DataError, LinmodError
from linmod.formula import Call, Expr, Number, Terms
from linmod.formula.syntax import walk

from .batch import Batch
from .quantiles import Tally, Window, quantiles
from .reading import Reading
from .source import REREADABLE
from .sums import Levels, Portable

T = TypeVar("T")


class StreamSample:
    """Factors have no levels until the pass for the moments has met them and filled in `met`."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.names = reading.source.names
        self.met: Mapping[str, Levels] = {}
        self.checked: set[str] = set()

    def kind(self, name: str) -> Kind | None:
        return self._reading.kinds.get(name)

    def levels(self, program: Program, origin: Origin, is_asked_for: bool) -> list[str]:
        levels = self.met.get(origin.label, Levels([], {}))
        if not is_asked_for:
            self.checked.add(origin.label)
            levels.check(origin.label)
        return levels.in_order()

    def width(self, program: Program, call: CallInput) -> int:
        return self._reading.on_first(partial(_width, program, call))

    def _learn(
        self, program: Program, node: int, work: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        if not self._reading.source.can_reread:
            raise _cannot_learn(f"The transform of {program.label(node)}", _IN_GENERAL)
        return self._reading.reduce(work, merge, f"Learning from {program.label(node)}")

    def regress(self, program: Program, response: int, predictors: Sequence[int]) -> _core.Fit:
        layout = partial(regression_layout, program, response, predictors)
        work = partial(_regress, program, response, predictors)
        total: Portable = self._learn(program, response, work, partial(_merged, layout))
        moments = total.under(layout)
        if not moments.n:
            raise nothing_to_learn(program, response)
        return moments.solve()

    def quantiles(self, program: Program, node: int, shares: Sequence[float]) -> list[float]:
        def count(window: Window) -> Tally:
            return self._learn(program, node, partial(_count, program, node, window), Tally.merged)

        found = quantiles(count, shares)
        if found is None:
            raise nothing_to_learn(program, node)
        return found


def _regress(program: Program, response: int, predictors: Sequence[int], batch: Batch) -> Portable:
    inputs = program.columns(batch, program.upstream([response, *predictors, program.subset]))
    try:
        return Portable(regression_layout(program, response, predictors).moments(inputs, True))
    except CoreError as error:
        raise program.explain(error, batch) from None


def _merged(layout: Callable[[], _core.Layout], first: Portable, second: Portable) -> Portable:
    return Portable(first.under(layout).merged(second.under(layout)))


def _count(program: Program, node: int, window: Window, batch: Batch) -> Tally:
    if window.buckets is None:
        _regress(program, node, (), batch)  # refuses infinite values
    values = program.values(node, batch)
    kept = ~np.isnan(values)
    if program.subset is not None:
        kept &= program.values(program.subset, batch) == 1
    return window.tally(values[kept])


def _width(program: Program, call: CallInput, batch: Batch) -> int:
    """How many columns a user's function gives, having checked that it goes row by row."""
    whole = call.results(program, batch)
    if half := batch.count_rows() // 2:
        taken = batch.take(np.arange(half))
        for position in range(len(whole)):
            column = call._replace(position=position)
            own, part = (np.asarray(column.read(program, frame)) for frame in (batch, taken))
            if not np.allclose(own[:half], part, rtol=1e-9, atol=0, equal_nan=True):
                raise DataError(
                    f"The value of {call.label} in one row depends on the other rows, so it would "
                    "differ from batch to batch. Give the function its constants as arguments."
                )
    return len(whole)


_IN_GENERAL = "write the values that it would learn into the formula"
_INSTEAD = {
    "poly": "write poly({x}, degree, raw = TRUE), which gives the same predictions",
    "bs": "give its knots, as in bs({x}, knots = c(2, 5), Boundary.knots = c(0, 10))",
    "ns": "give its knots, as in ns({x}, knots = c(2, 5), Boundary.knots = c(0, 10))",
    "scale": "give its constants, as in scale({x}, center = 10, scale = 2)",
    "cut": "give its breaks, as in cut({x}, c(0, 5, 10))",
}


def _cannot_learn(what: object, instead: str) -> DataError:
    return DataError(
        f"{what} must learn from all the rows before the fit, but these data can be read only "
        f"once. Either {instead}, or use {REREADABLE}."
    )


class _NeedsRows(Exception):
    pass


class _Probe:
    """A sample of no data, which shows whether an expression would ask for a pass."""

    names: Sequence[str] = ()

    def kind(self, name: str) -> Kind | None:
        return None if name in ("T", "F", "pi", "Inf", "NA") or name[:3] == "np." else "number"

    def levels(self, *_: Any) -> list[str]:
        return []

    def width(self, *_: Any) -> int:
        return 1

    def regress(self, *_: Any) -> NoReturn:
        raise _NeedsRows

    quantiles = regress


def refuse_learning(terms: Terms, recipe: Recipe) -> None:
    """Refuses a transform that learns from the data, without reading any."""
    written = [*terms.variables, *terms.offsets, *([terms.response] if terms.response else [])]
    for expr in written:
        for call in reversed([node for node in walk(expr) if isinstance(node, Call)]):
            if _learns(call, terms.text, recipe):
                instead = _INSTEAD.get(call.function.rpartition("::")[2], _IN_GENERAL)
                raise _cannot_learn(call, instead.format(x=call.children()[0]))


def _learns(expr: Expr, text: str, recipe: Recipe) -> bool:
    alone, probe = Terms(text, Number(0.0), (expr,), ((0,),), True), _Probe()
    try:
        with warnings.catch_warnings(action="ignore"):
            build_design(alone, Recipe(functions=recipe.functions), probe)
    except _NeedsRows:
        return True
    except LinmodError:
        pass  # the real columns may be of other kinds; if not, the real design will say so
    return False
