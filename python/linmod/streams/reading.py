"""Passes over the columns and the rows of a source that a model uses."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from linmod.data import SUBSET, Kind, Numbers
from linmod.model.record import Record

from .batch import Batch
from .source import Source

T = TypeVar("T")


class Reading(NamedTuple):
    source: Source
    columns: dict[str, Kind | None]
    # Earlier fits, each narrowed from the last. The column SUBSET marks their complete rows.
    within: tuple[Record, ...] = ()

    @classmethod
    def of(cls, source: Source, names: Iterable[str], within: tuple[Record, ...]) -> "Reading":
        """Of those names that are columns of the source."""
        inherited = [name for fit in within for name in fit._design.learnt["kinds"]]
        known = set(source.names)
        present = [name for name in dict.fromkeys([*names, *inherited]) if name in known]
        return cls(source, dict(source.kinds(present)), within)

    @property
    def kinds(self) -> dict[str, Kind | None]:
        return {**self.columns, SUBSET: "logical"} if self.within else self.columns

    def reduce(self, work: Callable[[Batch], T], merge: Callable[[T, T], T], task: str) -> T:
        return self.source.reduce(self.columns, partial(_marked, self.within, work), merge, task)

    def on_first(self, work: Callable[[Batch], T]) -> T:
        return self.source.on_first(self.columns, partial(_marked, self.within, work))

    def lazily(self, work: Callable[[Batch], Any]) -> Any:
        return self.source.lazily(self.columns, partial(_marked, self.within, work))


def _marked(within: tuple[Record, ...], work: Callable[[Batch], T], batch: Batch) -> T:
    for fit in within:
        weight = fit._core.per_row(fit._design.program.columns(batch), "observed", ["weight"])[0]
        batch.columns[SUBSET] = Numbers(~np.isnan(weight), len(weight), "logical")
    return work(batch)
