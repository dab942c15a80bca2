"""The source of rows that come in batches."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial, reduce
from typing import NoReturn, TypeVar

from linmod import _core
from linmod.data import SUBSET, Frame
from linmod.data.frames import no_such_column
from linmod.design import NOTHING, Design, Learnt, Recipe
from linmod.errors import DataError
from linmod.formula import Formula, Terms, column_names

from .absorbing import AbsorbingReading
from .audit import Audit, Passes, require_same
from .batch import Batch, Kinds
from .reading import BatchReading
from .sample import refuse_learning
from .scan import REREADABLE
from .source import Mark, Reading, RowSource

T = TypeVar("T")


class Batches(Passes, RowSource):
    def expand(self, formula: Formula, recipe: Recipe, taken: Container[str]) -> Terms:
        if not self.can_reread:  # before any rows are used up
            refuse_learning(formula.expand(["(any column)"]), recipe)
        return formula.expand([name for name in self.scan.names if name not in taken])

    def read(self, terms: Terms, recipe: Recipe, known: Learnt = NOTHING) -> Reading:
        names = set(self.scan.names)
        used = [*terms.with_response, *recipe.expressions(names)]
        wanted = [name for expr in used for name in column_names(expr)]
        # Inherited columns stay first, where their fingerprint expects them.
        self.kinds = {**self.kinds, **self.scan.kinds([name for name in wanted if name in names])}
        kinds = {**self.kinds, SUBSET: "logical"} if self._marks else self.kinds
        if terms.effects:
            return AbsorbingReading(self, kinds, terms, recipe, known)
        return BatchReading(self, kinds, terms, recipe, known)

    def reduce(
        self,
        purpose: str,
        work: Callable[[Frame], T],
        merge: Callable[[T, T], T],
        columns: Sequence[str] = (),
        is_ordered: bool = False,
    ) -> T:
        kinds = self._kinds_with(purpose, columns)
        if is_ordered and not self.seen and self.can_reread and not self.scan.keeps_order:
            self.run("Checking the order", _nothing, _nothing)
        return self.run("Reading", work, merge, kinds, is_ordered)

    def lazily(
        self,
        purpose: str,
        work: Callable[[Frame], object],
        columns: Sequence[str] | None = None,
        is_ordered: bool = False,
    ) -> object:
        kinds = self._kinds_with(purpose, columns or ())
        if columns is None:
            kinds = {**dict.fromkeys(self.scan.names), **kinds}
        marked = self._with_marks(work)
        if not self.is_lazy:
            return self._each(kinds, marked, is_ordered)
        seen = self.seen
        if seen and len(seen) != self.scan.count_partitions(kinds):
            # Dask splits the rows otherwise for these columns, so see each partition first.
            again = self._successor()
            again.run("Checking", _nothing, _nothing, kinds)
            seen = again.seen
        audit = Audit(tuple(self.kinds) if seen else None, self.program, True)
        return self.scan.lazily(kinds, partial(audit.of_partition, seen, is_ordered, marked))

    def _each(self, kinds: Kinds, work: Callable[[Batch], T], is_ordered: bool) -> Iterator[T]:
        audit = Audit(tuple(self.kinds), None, False)
        parts: list[_core.Fingerprint] = []
        for result, evidence in self.scan.results(kinds, partial(audit.alongside, work), "Reading"):
            parts = [reduce(_core.Fingerprint.followed_by, parts + evidence.fingerprints)]
            yield result
        require_same(self.seen, parts, is_ordered)

    def whole(self, purpose: str) -> NoReturn:
        raise DataError(
            f"{purpose} needs all the fitted rows in memory at once, but they came in batches. "
            "Fit a sample that does fit in memory, and call it on that."
        )

    def reopened(
        self, purpose: str, solution: _core.Solution, design: Design, keep: Mark | None = None
    ) -> "Batches":
        self._kinds_with(purpose, ())
        return self._successor(keep)

    def _successor(self, keep: Mark | None = None) -> "Batches":
        """A source whose first pass must see the rows that this one saw."""
        marks = self._marks if keep is None else (*self._marks, keep)
        return Batches(self.scan, self.kinds, None, marks, self.seen)

    def _kinds_with(self, purpose: str, columns: Sequence[str]) -> Kinds:
        """The columns of a pass that reads some more, if there can be such a pass."""
        if self.scan.is_spent:
            raise DataError(
                f"{purpose} needs the fitted rows again, but they came from data that can be read "
                f"only once. Fit on {REREADABLE}."
            )
        names = self.scan.names
        if absent := [name for name in columns if name not in names]:
            raise DataError(no_such_column(absent[0], names))
        return {**self.scan.kinds(columns), **self.kinds}


def _nothing(*_: object) -> None:
    pass
