"""A read-only vector whose values have names."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from linmod.report.labels import Labels, PositionError, checked_position
from linmod.report.optional import require

if TYPE_CHECKING:
    import pandas

    from linmod.report.grid import Page

_DIGITS = 7  # as in R
_MOST_SHOWN = 120


class Vector(NDArrayOperatorsMixin):
    """Numbers that can be looked up by name or by position.

    A name or a position gives a number; a slice, a list or a mask gives a shorter vector.
    Iteration goes over the values and `in` over the names. Arithmetic pairs values by position
    and gives plain arrays.
    """

    # Small fits take microseconds, so `_index` stays unset until a name is looked up, and the
    # modules that print are imported when they are used.
    __slots__ = ("_index", "_names", "_values")
    _index: Labels

    def __init__(self, values: NDArray[Any], names: Sequence[str]) -> None:
        self._values = values
        self._names = names

    @property
    def values(self) -> NDArray[Any]:
        """The values, as a read-only array."""
        return self._values

    @property
    def names(self) -> list[str]:
        """The names, in order."""
        return list(self._names)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._values.dtype

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[float]:
        return iter(self.tolist())

    def __contains__(self, name: object) -> bool:
        return name in self._labels()

    @overload
    def __getitem__(self, key: str | int | np.integer[Any]) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: slice | Sequence[str | int] | NDArray[Any]) -> "Vector": ...
    def __getitem__(self, key: Any) -> "float | Vector":
        if isinstance(key, slice):
            positions: Sequence[int] = range(len(self))[key]
        elif isinstance(key, str) or np.ndim(key) == 0:
            value: float = self._values.item(self._position(key))
            return value
        elif (mask := np.asarray(key)).dtype == bool:
            if mask.shape != self.shape:
                raise PositionError(f"The mask has {mask.size} entries for {len(self)} values.")
            positions = np.flatnonzero(mask).tolist()
        else:
            positions = [self._position(one) for one in key]
        names = self.names
        return _frozen(self._values[list(positions)], [names[position] for position in positions])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _frozen, (self._values, self.names)

    def keys(self) -> list[str]:
        """The names, so that `dict(vector)` works."""
        return self.names

    def items(self) -> list[tuple[str, float]]:
        """Each name with its value."""
        return list(zip(self._names, self.tolist(), strict=True))

    def to_dict(self) -> dict[str, float]:
        """The values, by name."""
        return dict(self.items())

    def tolist(self) -> list[float]:
        """The values, as Python numbers."""
        values: list[float] = self._values.tolist()
        return values

    def to_numpy(self) -> NDArray[Any]:
        """A copy of the values that may be written to."""
        return self._values.copy()

    def to_pandas(self) -> "pandas.Series":
        """A pandas series, indexed by the names."""
        return require("pandas", "to_pandas()").Series(self.to_numpy(), index=self.names)

    def __repr__(self) -> str:
        from linmod.report.as_text import render_across

        return render_across(self._page())

    def _repr_html_(self) -> str:
        from linmod.report.as_html import render

        return render(self._page())

    def _labels(self) -> Labels:
        if not hasattr(self, "_index"):
            self._index = Labels(self._names, "value")
        return self._index

    def _position(self, key: Any) -> int:
        if isinstance(key, str):
            return self._labels().position(key)
        return checked_position(key, len(self), "value")

    def _page(self) -> "Page":
        from linmod.report.digits import format_numbers
        from linmod.report.grid import Column, Grid, Page, Window

        window = Window(len(self), _MOST_SHOWN)
        shown = list(window.positions)
        cells = format_numbers(self._values[shown].tolist(), _DIGITS, _DIGITS)
        labels = Column("", [str(self._names[position]) for position in shown])
        grid = Grid(labels, [Column("", cells, numeric=True)])
        if window.gap is not None:
            grid = grid.with_gap(window.gap)
        return Page(
            "", grid, notes=window.notes("values", "to_dict()") if shown else ["No values."]
        )


def _frozen(values: NDArray[Any], names: Sequence[str]) -> Vector:
    values.flags.writeable = False
    return Vector(values, names)


def _plain(operand: Any) -> Any:
    return operand.values if isinstance(operand, Vector) else operand
