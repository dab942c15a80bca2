"""Exact quantiles of more values than memory holds.

Each value becomes an integer key with the same order. A pass counts the keys by their leading
bits, keeping as many bits as a fixed number of buckets allows. The next pass looks only inside
the buckets that hold the wanted ranks, until the buckets are single values.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linmod.data import Floats
from linmod.design.sample import interpolate
from linmod.errors import ChangedDataError

SortKeys: TypeAlias = NDArray[np.uint64]

# Far more than there can be wanted ranks, so that every pass gains several bits.
BUCKETS = 1 << 15
_SIGN = np.uint64(1 << 63)


def _keys(values: Floats) -> SortKeys:
    bits = (values + 0.0).view(np.uint64)  # adding zero turns -0 into 0
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _values(keys: SortKeys) -> Floats:
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


class Tally(NamedTuple):
    """How many keys are in each bucket. A key's bucket is the key less its last `shift` bits."""

    shift: int
    buckets: SortKeys  # ascending
    counts: NDArray[np.int64]

    def merged(self, other: "Tally") -> "Tally":
        shift = max(self.shift, other.shift)
        buckets = np.concatenate([t.buckets >> np.uint64(shift - t.shift) for t in (self, other)])
        order = np.argsort(buckets, kind="stable")
        return _tally(shift, buckets[order], np.concatenate([self.counts, other.counts])[order])


def _tally(shift: int, buckets: SortKeys, counts: NDArray[np.int64]) -> Tally:
    """Joins equal buckets, having widened them all if there would be too many."""
    if not len(buckets):
        return Tally(shift, buckets, counts)
    changes, more = buckets[1:] ^ buckets[:-1], 0
    if len(changes) >= BUCKETS:
        more = int(np.sort(changes)[-BUCKETS]).bit_length()
    starts = np.append(0, np.flatnonzero(changes >> np.uint64(more)) + 1)
    return Tally(shift + more, buckets[starts] >> np.uint64(more), np.add.reduceat(counts, starts))


class Focus(NamedTuple):
    """The buckets that a pass looks inside. With none, it looks at everything."""

    shift: int = 0
    buckets: SortKeys | None = None

    def tally(self, values: Floats) -> Tally:
        keys = _keys(values)
        if self.buckets is not None:
            keys = keys[np.isin(keys >> np.uint64(self.shift), self.buckets)]
        keys.sort()
        return _tally(0, keys, np.ones(len(keys), np.int64))


def quantiles(count: Callable[[Focus], Tally], shares: Sequence[float]) -> list[float] | None:
    """R's default quantiles, or None if there are no values. `count` makes one pass."""
    tally = count(Focus())
    total = int(tally.counts.sum())
    if not total:
        return None
    lows = [int((total - 1) * share) for share in shares]
    wanted = sorted({min(low + step, total - 1) for low in lows for step in (0, 1)})
    ranks = np.array(wanted)  # among the values that the latest pass looked at
    while True:
        ends = np.cumsum(tally.counts)
        places = np.searchsorted(ends, ranks, side="right")
        if not tally.shift:
            known = dict(zip(wanted, _values(tally.buckets[places]).tolist(), strict=True))
            return [interpolate(known, total, share) for share in shares]
        kept, among_kept = np.unique(places, return_inverse=True)
        ranks = ranks - ends[places] + np.cumsum(tally.counts[kept])[among_kept]
        expected = tally.counts[kept].sum()
        tally = count(Focus(tally.shift, tally.buckets[kept]))
        if tally.counts.sum() != expected:
            raise ChangedDataError
