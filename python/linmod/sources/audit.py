"""The checks of a pass over batches: that the rows are as before, and that batching is harmless."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from linmod import _core
from linmod.data import SUBSET, Array, Column, Indices, Labels, Numbers
from linmod.design import Program
from linmod.design.inputs import CallInput, calls_among
from linmod.errors import ChangedDataError, DataError

from .batch import Batch, Kinds
from .scan import Scan
from .source import Mark

T = TypeVar("T")

# How many rows a user's function is tried on again, away from their neighbours.
_TRIED_ROWS = 32


def require_same(
    before: Sequence[_core.Fingerprint], now: Sequence[_core.Fingerprint], is_ordered: bool
) -> None:
    """Refuses rows that have changed or, where that matters, have moved."""
    old, new = (reduce(_core.Fingerprint.followed_by, parts) for parts in (before, now))
    if old.rows != new.rows:
        raise ChangedDataError(
            f": they gave {old.rows:,} rows when first read, and now {new.rows:,}"
        )
    if not old.has_same_rows(new):
        raise ChangedDataError
    if is_ordered and not old.has_same_order(new):
        raise DataError(
            "This depends on the order of the rows, but the data give them in another order each "
            "time, as joins, group_by and shuffles may. Sort them by a unique key, or collect "
            "them. augment() needs no order, since it gives each row with its results."
        )


class Trial(NamedTuple):
    """A few rows of a call of a user's function: its arguments, and what it gave in their batch."""

    arguments: list[Array]
    results: list[Array]

    @classmethod
    def of(cls, call: CallInput, program: Program, batch: Batch) -> "Trial":
        if not call.was_made(batch):  # as for the response, in a prediction
            return cls([], [np.empty(0)])
        rows = _scattered(batch.count_rows())
        results = [comparable(column.take(rows)) for column in call.results(program, batch)]
        return cls([vector[rows] for vector in call.vectors(program, batch)], results)

    def merged(self, other: "Trial") -> "Trial":
        if not len(self.results[0]) or not len(other.results[0]):
            return self if len(self.results[0]) else other
        rows = _scattered(len(self.results[0]) + len(other.results[0]))
        pairs = (zip(mine, theirs, strict=False) for mine, theirs in zip(self, other, strict=True))
        return Trial(*([np.concatenate(both)[rows] for both in part] for part in pairs))

    def check(self, call: CallInput) -> None:
        if not (rows := len(self.results[0])):
            return
        again = map(comparable, call.on([vector.copy() for vector in self.arguments], rows))
        if not all(map(agree, self.results, again)):
            raise DataError(
                f"The value of {call.label} in one row depends on the other rows, so it would "
                "differ from batch to batch. Give the function its constants as arguments, or "
                "compute it as a column of the data."
            )


def _scattered(count: int) -> Indices:
    return np.random.default_rng(count).choice(count, min(count, _TRIED_ROWS), replace=False)


def comparable(column: Column) -> Array:
    if isinstance(column, Labels):
        return np.array([*column.names, np.nan], dtype=object)[column.code_array()]
    return column.floats()


def agree(first: Array, second: Array) -> bool:
    if object in (first.dtype, second.dtype):
        return list(map(str, first)) == list(map(str, second))
    return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)


class Evidence(NamedTuple):
    fingerprints: list[_core.Fingerprint]
    trials: list[Trial]  # one for each of the audit's calls


class Audit:
    """Gathers evidence alongside the work of a pass."""

    def __init__(
        self, names: tuple[str, ...] | None, program: Program | None, by_partition: bool
    ) -> None:
        self._names = names  # the columns to fingerprint, if there will be another pass
        self._program = program or Program()
        self._by_partition = by_partition
        self._calls = calls_among(self._program.inputs.values())

    def alongside(self, work: Callable[[Batch], T], batch: Batch) -> tuple[T, Evidence]:
        batch.watched = self._names
        result = work(batch)
        fingerprints = [] if self._names is None else [batch.fingerprint]
        trials = [Trial.of(call, self._program, batch) for call in self._calls]
        self.check_functions(evidence := Evidence(fingerprints, trials))
        return result, evidence

    def merged(
        self, merge: Callable[[T, T], T], first: tuple[T, Evidence], second: tuple[T, Evidence]
    ) -> tuple[T, Evidence]:
        parts = first[1].fingerprints + second[1].fingerprints
        if parts and not self._by_partition:
            parts = [reduce(_core.Fingerprint.followed_by, parts)]
        trials = list(map(Trial.merged, first[1].trials, second[1].trials))
        return merge(first[0], second[0]), Evidence(parts, trials)

    def check_functions(self, evidence: Evidence) -> None:
        """Refuses a function that gives a row another value among other rows."""
        for call, trial in zip(self._calls, evidence.trials, strict=True):
            trial.check(call)

    def of_partition(
        self,
        seen: Sequence[_core.Fingerprint],
        is_ordered: bool,
        work: Callable[[Batch], T],
        batch: Batch,
    ) -> T:
        """The work's result for a partition, which must be one of those that were seen."""
        result, evidence = self.alongside(work, batch)
        for now in evidence.fingerprints if batch.count_rows() else ():
            before = next(filter(now.has_same_order, seen), None)
            before = before or next(filter(now.has_same_rows, seen), None)
            if before is None:
                raise ChangedDataError
            require_same([before], [now], is_ordered)
        return result


class Passes:
    """Audited passes over a scan. The first leaves a fingerprint, which later ones must match."""

    def __init__(
        self,
        scan: Scan,
        kinds: Kinds | None = None,
        program: Program | None = None,
        marks: Sequence[Mark] = (),
        inherited: Sequence[_core.Fingerprint] = (),
    ) -> None:
        self.scan = scan
        self.can_reread, self.is_lazy = scan.can_reread, scan.is_lazy
        self.kinds = kinds or {}  # the columns that every pass reads and fingerprints
        self.program = program  # if its calls of the user's functions are yet to be checked
        self._marks = marks
        # What the first pass saw: of each partition if they are lazy, and else of all the rows.
        self.seen: Sequence[_core.Fingerprint] = ()
        self._inherited = inherited  # the same, of the fit that this one refits

    def run(
        self,
        task: str,
        work: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        kinds: Kinds | None = None,
        is_ordered: bool = False,
    ) -> T:
        """One audited pass. `task` titles its progress bar."""
        audit = Audit(tuple(self.kinds) if self.can_reread else None, self.program, self.is_lazy)
        result: T
        result, evidence = self.scan.reduce(
            self.kinds if kinds is None else kinds,
            partial(audit.alongside, self._with_marks(work)),
            partial(audit.merged, merge),
            task,
            is_ordered,
        )
        for earlier in filter(None, (self._inherited, self.seen)):
            require_same(earlier, evidence.fingerprints, is_ordered and earlier is self.seen)
        audit.check_functions(evidence)
        self.seen, self._inherited = self.seen or evidence.fingerprints, ()
        return result

    def on_first(self, work: Callable[[Batch], T]) -> T:
        """The work's result for the first batch that has rows."""
        return self.scan.on_first(self.kinds, self._with_marks(work))

    def _with_marks(self, work: Callable[[Batch], T]) -> Callable[[Batch], T]:
        return partial(_marked, self._marks, work)


def _marked(marks: Sequence[Mark], work: Callable[[Batch], T], batch: Batch) -> T:
    for mark in marks:
        batch.columns[SUBSET] = Numbers(mark(batch), batch.count_rows(), "logical")
    return work(batch)
