"""What a design learns from batches. Each question that needs the rows takes a pass."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import add
from typing import NoReturn, TypeVar

from linmod import _core
from linmod.data import Frame, Kind
from linmod.design import FrameSample, Program, Recipe
from linmod.design.inputs import CallInput, LabelSource
from linmod.design.learning import IN_GENERAL, LearnsError, first_to_learn
from linmod.design.sample import (
    learnt_from,
    nothing_to_learn,
    present_values,
    regression_layout,
    regression_moments,
)
from linmod.errors import DataError
from linmod.formula import Terms

from .audit import Passes
from .batch import Batch, Kinds
from .quantiles import Focus, Tally, quantiles
from .scan import REREADABLE
from .source import Portable, merged
from .sums import LevelsMet

T = TypeVar("T")


def key_of(origin: LabelSource) -> object:
    return origin.label, origin.renamed


class BatchSample:
    """Factors have no levels until the pass for the moments has met them and filled in `met`."""

    def __init__(self, source: Passes, kinds: Kinds) -> None:
        self._source, self._kinds = source, kinds
        self.names = source.scan.names
        self.met: Mapping[object, LevelsMet] = {}  # by `key_of` each origin
        self.checked: set[str] = set()

    def kind(self, name: str) -> Kind | None:
        return self._kinds.get(name)

    def zone(self, name: str) -> str:
        return self.on_first(_asking(FrameSample.zone, name)) if self.kind(name) == "date" else ""

    def is_short(self, name: str) -> bool:
        return self.on_first(_asking(FrameSample.is_short, name))

    def distinct(self, program: Program, node: int) -> None:
        return None

    def examples(self, name: str) -> list[str]:
        return self.on_first(_asking(FrameSample.examples, name))

    def levels(self, program: Program, origin: LabelSource, is_asked_for: bool) -> list[str]:
        levels = self.met.get(key_of(origin), LevelsMet([], {}))
        if not is_asked_for:
            self.checked.add(origin.label)
            levels.check(origin.label)
        return levels.in_order()

    def counts(self, program: Program, origin: LabelSource) -> Counter[str]:
        if not self._source.scan.can_reread:
            raise _cannot_learn(f"Lumping {origin.label}", "merge its rare levels first")
        return self._source.run(
            f"Counting {origin.label}", _asking(FrameSample.counts, program, origin), add
        )

    def width(self, program: Program, call: CallInput) -> int:
        return self.on_first(_asking(FrameSample.width, program, call))

    def on_first(self, work: Callable[[Frame], T]) -> T:
        return self._source.on_first(work)

    def _learn(
        self, program: Program, node: int, work: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        if not self._source.scan.can_reread:
            raise _cannot_learn(f"The transform of {program.label(node)}", IN_GENERAL)
        return self._source.run(f"Learning from {program.label(node)}", work, merge)

    def regress(self, program: Program, response: int, predictors: Sequence[int]) -> _core.Solution:
        layout = partial(regression_layout, program, response, predictors)
        work = partial(_moments, program, response, predictors)
        total = self._learn(program, response, work, partial(merged, layout))
        return learnt_from(total.under(layout), program, response)

    def quantiles(self, program: Program, node: int, shares: Sequence[float]) -> list[float]:
        def count(window: Focus) -> Tally:
            return self._learn(program, node, partial(_count, program, node, window), Tally.merged)

        found = quantiles(count, shares)
        if found is None:
            raise nothing_to_learn(program, node)
        return found


def _count(program: Program, node: int, window: Focus, batch: Batch) -> Tally:
    if window.buckets is None:
        regression_moments(program, node, (), batch)  # refuses infinite values
    return window.tally(present_values(program, node, batch))


def _asking(question: Callable[..., T], *arguments: object) -> Callable[[Frame], T]:
    """One of a `FrameSample`'s methods, as work on a batch that can be sent to a worker."""
    return partial(_answer, question, arguments)


def _answer(question: Callable[..., T], arguments: tuple[object, ...], batch: Frame) -> T:
    return question(FrameSample(batch), *arguments)


def _moments(
    program: Program, response: int, predictors: Sequence[int], batch: Batch
) -> Portable[_core.Moments]:
    return Portable(regression_moments(program, response, predictors, batch))


def _cannot_learn(what: object, instead: str) -> DataError:
    return DataError(
        f"{what} must learn from all the rows before the fit, but these data can be read only "
        f"once. Either {instead}, or use {REREADABLE}."
    )


class _NoData:
    """A sample of no data, which shows whether an expression would ask for a pass."""

    names: Sequence[str] = ()

    def kind(self, name: str) -> Kind | None:
        return None if name in ("T", "F", "pi", "Inf", "NA") or name[:3] == "np." else "number"

    def levels(self, *_: object) -> list[str]:
        return []

    examples = levels

    def width(self, *_: object) -> int:
        return 1

    def is_short(self, name: str) -> bool:
        return False

    def regress(self, *_: object) -> NoReturn:
        raise LearnsError

    counts = quantiles = zone = distinct = on_first = regress


def refuse_learning(terms: Terms, recipe: Recipe) -> None:
    """Refuses a transform that learns from the data, without reading any."""
    if found := first_to_learn(terms.with_response, recipe, _NoData()):
        raise _cannot_learn(*found)
