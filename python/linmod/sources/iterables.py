"""Any iterable of frames. Nothing is known of it until it has been read."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice

from linmod.caching import cached_property
from linmod.data import Kind
from linmod.errors import DataError

from .batch import Kinds, kinds_shown, run_on_batch
from .scan import Scan, up_to_rows


class Frames(Scan):
    """What is read to learn the columns is kept, so that the first pass loses nothing."""

    def __init__(self, frames: Iterable[object], empty: object = None) -> None:
        self.can_reread = not isinstance(frames, Iterator) and empty is None
        # An iterable that is not a list may be a reader in disguise.
        self.prefers_one_pass = not isinstance(frames, Sequence)
        self.keeps_order = isinstance(frames, Sequence)
        self.empty = empty  # if the frames have a schema
        self._frames = frames
        self._rest: Iterator[object] | None = None  # the reading that is under way
        self._ahead: list[object] = []  # its first batch
        self._kinds: dict[str, Kind] = {}

    def _started(self) -> tuple[list[object], Iterator[object]]:
        """A new reading: its first batch, in a list that can let go of it, and the rest."""
        rest = chain(self._frames, [] if self.empty is None else [self.empty])
        first = list(islice(rest, 1))
        if not first:
            raise DataError(
                "The data gave no batches. A reader or a generator can be read only once, so "
                "make a new one if this one has been used."
            )
        return first, rest

    def _first(self) -> object:
        if self._rest is None:
            self._ahead, self._rest = self._started()
        return self._ahead[0]

    @cached_property
    def names(self) -> list[str]:
        if self.empty is not None:
            return super().names
        return run_on_batch(lambda batch: batch.names, self._first(), {}, "batch 0", 0)[0]

    def _leading(self, kinds: Kinds) -> list[object]:
        first = self._first()
        assert self._rest is not None
        leading = up_to_rows(chain([first], self._rest), kinds)
        self._rest = chain(leading[1:], self._rest)
        return leading

    def kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        if self.empty is not None:
            return super().kinds(names)
        if any(name not in self._kinds for name in names):
            self._look_ahead(names)
        return {name: self._kinds[name] for name in names}

    def _look_ahead(self, names: Sequence[str]) -> None:
        """Reads on until each column has shown a value, since only that tells its kind."""

        def settles(number: int, data: object) -> bool:
            unknown = tuple(name for name in names if name not in self._kinds)
            work = partial(kinds_shown, names=unknown)
            self._kinds |= run_on_batch(work, data, dict.fromkeys(unknown), f"batch {number}")[0]
            return all(name in self._kinds for name in names)

        if not settles(0, self._first()):
            assert self._rest is not None
            self._rest = _replayed(self._rest, settles)
        for name in names:
            self._kinds.setdefault(name, "number")

    def batches(self, names: list[str]) -> Iterator[object]:
        ahead, rest = self._started() if self._rest is None else (self._ahead, self._rest)
        self._ahead, self._rest, self.is_spent = [], None, not self.can_reread
        yield ahead.pop()
        yield from rest


def _replayed(rest: Iterator[object], is_enough: Callable[[int, object], bool]) -> Iterator[object]:
    """Looks at batches until one is enough, then gives them all again.

    A column may be blank for most of a sorted stream, so they wait in a temporary file.
    """

    def replay() -> Iterator[object]:
        with file:
            yield None
            file.seek(0)
            for _ in range(count):
                yield pickle.load(file)
        yield from rest

    with ExitStack() as on_failure:
        file, count = on_failure.enter_context(tempfile.TemporaryFile()), 0
        for count, data in enumerate(rest, 1):
            is_last = is_enough(count, data)
            pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)
            if is_last:
                break
        on_failure.pop_all()
    batches = replay()
    next(batches)  # once it has started, the generator closes the file even if it is never read
    return batches
