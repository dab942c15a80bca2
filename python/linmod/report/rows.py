"""What a table's rows are known by: names, the pandas index of input rows, or only positions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from linmod.caching import cached_property
from linmod.report.labels import Array, NameIndex, UnknownNameError, array_of, written
from linmod.report.optional import require

if TYPE_CHECKING:
    import pandas


class Positions:
    """Rows that are only counted. The subclasses give them labels."""

    def __init__(self, count: int) -> None:
        self.count = count

    def labels(self) -> Sequence[object]:
        return range(self.count)

    def shown(self, rows: Sequence[int]) -> list[str]:
        """The labels of some rows, as text."""
        return list(map(str, rows)) if self.count > 1 else [""] * len(rows)

    def position(self, name: str) -> int:
        raise UnknownNameError(f"There is no row {name!r}: these rows have only positions.")

    def take(self, rows: Array) -> "Positions":
        if np.array_equal(rows, np.arange(len(rows))):
            return Positions(len(rows))
        return KeyedRows({"row": rows.tolist()})

    def to_pandas(self) -> "pandas.Index | None":
        return None

    def to_columns(self) -> list[tuple[str, Array]]:
        """The labels as named columns, for a format that has no index."""
        return []


class KeyedRows(Positions):
    """Rows with a key each: a coefficient's name, or a group's value in one or more columns."""

    def __init__(self, parts: Mapping[str, Sequence[object] | Array]) -> None:
        super().__init__(len(next(iter(parts.values()))))
        self.parts = parts

    def _lists(self) -> list[list[object]]:
        return [x.tolist() if isinstance(x, np.ndarray) else list(x) for x in self.parts.values()]

    def labels(self) -> Sequence[object]:
        parts = self._lists()
        return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))

    def shown(self, rows: Sequence[int]) -> list[str]:
        return [", ".join(written(part[row]) for part in self.parts.values()) for row in rows]

    @cached_property
    def _lookup(self) -> NameIndex:
        return NameIndex(self.shown(range(self.count)), "row")

    def position(self, name: str) -> int:
        return self._lookup.position(name)

    def take(self, rows: Array) -> "KeyedRows":
        return KeyedRows({name: part[rows] for name, part in self.to_columns()})

    def to_pandas(self) -> "pandas.Index":
        pd, names = require("pandas", "to_pandas()"), list(self.parts)
        if len(names) == 1:
            return pd.Index(self.labels(), name=names[0])
        return pd.MultiIndex.from_arrays(self._lists(), names=names)

    def to_columns(self) -> list[tuple[str, Array]]:
        return [(name, array_of(part)) for name, part in self.parts.items()]


class Indexed(Positions):
    """The rows of a pandas frame. Only those on display are ever turned into text."""

    def __init__(self, index: "pandas.Index") -> None:
        super().__init__(len(index))
        self.index = index.copy()  # it shares the labels, but not the names, which can be changed

    @property
    def _is_default(self) -> bool:
        counted = require("pandas", "A pandas index").RangeIndex(self.count)
        return self.index.names == [None] and bool(self.index.equals(counted))

    def labels(self) -> Sequence[object]:
        return range(self.count) if self._is_default else list(self.index)

    def shown(self, rows: Sequence[int]) -> list[str]:
        taken = self.index.take(np.asarray(rows, dtype=np.intp))
        # pandas writes a whole level at once, so that dates lose a time of day that all share.
        levels = [taken.get_level_values(level).astype(str) for level in range(taken.nlevels)]
        return [", ".join(map(str, parts)) for parts in zip(*levels, strict=True)]

    def position(self, name: str) -> int:
        found = np.arange(self.count)[self.index.get_loc(name)] if name in self.index else []
        if np.size(found) != 1:
            raise UnknownNameError(
                f"{np.size(found):,} rows have the label {name!r}. Choose one by its position."
            )
        return int(np.ravel(found)[0])

    def take(self, rows: Array) -> "Indexed":
        return Indexed(self.index.take(rows))

    def to_pandas(self) -> "pandas.Index":
        return self.index.copy()

    def to_columns(self) -> list[tuple[str, Array]]:
        if self._is_default:
            return []
        unnamed = "index" if self.index.nlevels == 1 else "level_{}"  # as reset_index() has them
        levels = map(self.index.get_level_values, range(self.index.nlevels))
        return [
            (unnamed.format(at) if level.name is None else str(level.name), _as_array(level))
            for at, level in enumerate(levels)
        ]


def _as_array(level: "pandas.Index") -> Array:
    if isinstance(level.dtype, np.dtype) and level.dtype.kind != "O":
        return np.asarray(level)
    return np.asarray(level.to_numpy(object, na_value=None))
