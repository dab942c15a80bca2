"""A Dask frame. Each partition is reduced on its worker, and a tree merges the results."""

import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from importlib import import_module
from operator import add, or_
from typing import Any, TypeVar
from uuid import uuid4

from linmod.data import Kind

from .batch import Batch, Kinds, kinds_shown, run_on_batch
from .progress import is_watched, progress
from .scan import Scan

T = TypeVar("T")

# How many results each task of the tree merges.
_FAN_IN = 8


class Partitions(Scan):
    is_lazy = True

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.empty = import_module("dask.dataframe.utils").make_meta(frame)

    def _selected(self, kinds: Kinds) -> Any:
        labels = dict(zip(self.names, self._frame.columns, strict=True))
        columns = self._frame[[labels[name] for name in dict.fromkeys(self._wanted(kinds))]]
        return columns.optimize()  # which settles how the rows are split

    def kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        kinds, dtypes = super().kinds(names), dict(zip(self.names, self.empty.dtypes, strict=True))
        # Only their values tell what columns of Python objects hold.
        if unknown := tuple(name for name in names if str(dtypes[name]) == "object"):
            columns, work = dict.fromkeys(unknown), partial(kinds_shown, names=unknown)
            shown = self.on_first(columns, work)
            if len(shown) < len(unknown):
                shown = self.reduce(columns, work, or_, "Reading types") | shown
            kinds |= shown
        return kinds

    def _leaves(
        self, kinds: Kinds, work: Callable[[Batch], object], is_ordered: bool = False
    ) -> list[Any]:
        from dask.delayed import delayed

        # As a task of its own, the work goes to each worker once, not with every partition.
        shared = delayed(partial(_Run, work, kinds), pure=False)()
        leaves, start = [], 0 if is_ordered else None
        for number, data in enumerate(self._selected(kinds).to_delayed()):
            leaves.append(shared(data, number, start))
            # The lengths are tasks of the same graph, so each partition is still computed once.
            start = delayed(add)(start, delayed(len)(data)) if is_ordered else None
        return leaves

    def reduce(
        self,
        kinds: Kinds,
        work: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        task: str,
        is_ordered: bool = False,
    ) -> T:
        from dask.delayed import delayed

        level = leaves = self._leaves(kinds, work, is_ordered)
        merge_all = delayed(partial(_merge_results, merge), name="merge-results", pure=False)
        while len(level) > 1:
            level = [merge_all(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        result: T
        result, _ = _watch(level[0], leaves, task) if is_watched() else level[0].compute()
        return result

    def on_first(self, kinds: Kinds, work: Callable[[Batch], T]) -> T:
        result: T
        for leaf in self._leaves(kinds, work):
            result, rows = leaf.compute()
            if rows:
                break
        return result

    def count_partitions(self, kinds: Kinds) -> int:
        return int(self._selected(kinds).npartitions)

    def lazily(self, kinds: Kinds, work: Callable[[Batch], object]) -> object:
        frame, run = self._selected(kinds), _Run(work, kinds)
        meta = run(self.empty[frame.columns], 0)[0]
        return frame.map_partitions(_map_partition, run, meta=meta)


class _Run:
    """The work on one partition. Dask gets a name for it, and does not look inside."""

    def __init__(self, work: Callable[[Batch], object], kinds: Kinds) -> None:
        self._work, self._kinds, self._name = work, dict(kinds), uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._name

    def __call__(self, data: object, number: int, start: int | None = None) -> tuple[object, int]:
        return run_on_batch(self._work, data, self._kinds, f"partition {number}", start)


def _map_partition(data: object, run: _Run, partition_info: dict[str, int] | None = None) -> object:
    return run(data, partition_info["number"] if partition_info else 0)[0]


def _merge_results(merge: Callable[[T, T], T], *results: tuple[T, int]) -> tuple[T, int]:
    # A merge may change its first argument, which Dask needs intact if it has to run this again.
    total = deepcopy(results[0][0])
    for result, _ in results[1:]:
        total = merge(total, result)
    return total, sum(rows for _, rows in results)


def _watch(root: Any, leaves: list[Any], task: str) -> Any:
    """Computes the root, with a progress bar of the leaves."""
    dask = sys.modules["dask"]
    client: Any = getattr(dask.base.get_scheduler(collections=[root]), "__self__", None)
    # Each mark follows a leaf, so that waiting for it does not keep the leaf's result in memory.
    marks = [dask.delayed(len)(leaf) for leaf in leaves]
    with progress(task, "partitions", len(marks)) as advance:
        if not hasattr(client, "cancel"):
            keys = {mark.key for mark in marks}
            callbacks = import_module("dask.callbacks")
            with callbacks.Callback(posttask=lambda key, *_: advance(key in keys)):
                return dask.compute(root, *marks)[0]
        futures = client.compute([root, *marks])
        try:
            for future in sys.modules["distributed"].as_completed(futures, loop=client.loop):
                if future.key == futures[0].key:
                    break
                advance(1)
            return futures[0].result()
        finally:
            client.cancel(futures)
