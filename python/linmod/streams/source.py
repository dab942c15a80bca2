"""What every source of batches can do, and how one in this process does it."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from copy import copy
from typing import Any, Self, TypeVar

from linmod.data import Kind, as_frame
from linmod.errors import DataError

from .batch import Batch, Kinds, run_on_batch
from .progress import progress

T = TypeVar("T")

REREADABLE = (
    "a source that can be read again, such as polars.scan_csv(), polars.scan_parquet(), "
    "a DuckDB relation, an Arrow dataset or a list of frames"
)


class Source:
    can_reread = True
    prefers_one_pass = False  # to be precise at once, and not only if the fast pass falls short
    is_lazy = False  # whether its users expect results that are computed later, as Dask's do
    empty: Any  # a frame with the source's columns and no rows
    _rows: int | None = None  # as the first pass counted them

    @property
    def names(self) -> list[str]:
        return as_frame(self.empty).names

    def reopened(self) -> Self:
        """The same source, which may have gained or lost rows since it was read."""
        fresh = copy(self)
        fresh._rows = None
        return fresh

    def kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        """What these columns hold."""
        frame = as_frame(self.empty)
        return {name: frame.column(name).kind for name in names}

    def read(self, names: list[str]) -> Generator[Any, None, None]:
        """One or more frames with at least these columns."""
        raise NotImplementedError

    def _wanted(self, kinds: Kinds) -> list[str]:
        """The columns to ask for. It takes one, at least, to count the rows."""
        return [name for name in self.names if name in kinds] or self.names[:1]

    def _results(
        self, kinds: Kinds, work: Callable[[Batch], T], task: str
    ) -> Generator[T, None, None]:
        start = 0
        with (
            closing(self.read(self._wanted(kinds))) as batches,
            progress(task, "rows", self._rows) as advance,
        ):
            for number, data in enumerate(batches):
                result, rows = run_on_batch(work, data, kinds, f"batch {number}", start)
                start += rows
                advance(rows)
                yield result
        self._count(start)

    def _count(self, rows: int) -> None:
        if self._rows not in (None, rows):
            raise DataError(
                f"The data gave {self._rows:,} rows when they were first read, and now {rows:,}. "
                f"This takes another pass, so it needs unchanged data from {REREADABLE}."
            )
        self._rows = rows

    def reduce(
        self, kinds: Kinds, work: Callable[[Batch], T], merge: Callable[[T, T], T], task: str
    ) -> T:
        """One pass: the work's results for all the batches, merged in order.

        `merge` may change its first argument. `task` titles the progress bar.
        """
        results = self._results(kinds, work, task)
        with closing(results):
            total = next(results)
            for result in results:
                total = merge(total, result)
        return total

    def on_first(self, kinds: Kinds, work: Callable[[Batch], T]) -> T:
        """The work's result for the first batch."""
        with closing(self.read(self._wanted(kinds))) as batches:
            return run_on_batch(work, next(batches), kinds, "batch 0", 0)[0]

    def lazily(self, kinds: Kinds, work: Callable[[Batch], Any]) -> Any:
        """The work's result for each batch, made when it is asked for."""
        return self._results(kinds, work, "Reading")
