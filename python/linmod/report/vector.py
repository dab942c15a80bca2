"""A vector whose values have names."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from linmod.report.labels import (
    Array,
    NameIndex,
    PositionError,
    along,
    checked_position,
    no_attribute,
    paired,
    set_apart,
)
from linmod.report.optional import require

if TYPE_CHECKING:
    import pandas

    from linmod.report.grid import Page

_DIGITS = 7  # as in R
_MOST_SHOWN = 120
# What an array offers that has no use for the names.
_OF_THE_ARRAY = frozenset({
    "T", "all", "any", "argmax", "argmin", "argsort", "astype", "cumprod", "cumsum", "flatten",
    "item", "max", "mean", "min", "ndim", "nonzero", "prod", "ravel", "reshape", "size", "std",
    "sum", "var",
})  # fmt: skip

_One: TypeAlias = str | int | np.integer[Any]
_Several: TypeAlias = "slice | Sequence[str | int] | Array | Vector"


class Vector(NDArrayOperatorsMixin):
    """Numbers that can be looked up by name or by position. A fit's own are read-only.

    A name or a position gives a number; a slice, a list or a mask gives a shorter vector.
    Iteration goes over the values and `in` over the names. Arithmetic and functions such as
    `np.exp` keep the names. Two vectors, or a vector and a pandas Series or frame, pair by name
    and must have the same names; `values` pairs by position.
    """

    __pandas_priority__ = 5000  # above those of pandas, which would pair values by position

    # Small fits take microseconds, so `_index` stays unset until a name is looked up, and the
    # modules that print are imported when they are used.
    __slots__ = ("_index", "_names", "_values")
    _index: NameIndex

    def __init__(self, values: Array, names: Sequence[str]) -> None:
        self._values = values
        self._names = names

    @property
    def values(self) -> Array:
        """The values, as an array."""
        return self._values

    @property
    def names(self) -> list[str]:
        """The names, in order."""
        return list(self._names)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._values.dtype

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[float]:
        return iter(self.tolist())

    def __contains__(self, name: object) -> bool:
        return name in self._labels()

    def __bool__(self) -> bool:
        return bool(self._values)

    def __getattr__(self, name: str) -> Any:
        if name in _OF_THE_ARRAY:
            return getattr(self._values, name)
        raise no_attribute(self, name, "Series")

    @overload
    def __getitem__(self, key: _One) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: _Several) -> "Vector": ...
    def __getitem__(self, key: "_One | _Several") -> "float | Vector | Array":
        if key is None or (isinstance(key, tuple) and any(part is None for part in key)):
            return self._values[key]  # a new axis, which has no names
        where = self._positions(key)
        if isinstance(where, int):
            value: float = self._values.item(where)
            return value
        names = self.names
        return _frozen(self._values[where], [names[position] for position in where])

    def __setitem__(self, key: "_One | _Several", values: ArrayLike) -> None:
        where = self._positions(key)
        self._values[where] = values if isinstance(where, int) else _in_order(self[where], values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        # In `frame @ vector`, pandas defers to nothing but its own types, and asks for an array.
        caller = sys._getframe().f_back  # noqa: SLF001
        if caller and caller.f_code.co_qualname in ("DataFrame.dot", "Series.dot"):
            return np.asarray(along(self, caller.f_locals["self"].axes[-1]), dtype)
        return np.array(self._values, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        outputs = options.get("out", ())
        if outputs:
            options["out"] = tuple(x.values if isinstance(x, Vector) else x for x in outputs)
        if method != "__call__":
            plain = (x.values if isinstance(x, Vector) else x for x in inputs)
            return getattr(ufunc, method)(*plain, **options)
        if frames := [x for x in inputs if hasattr(x, "iloc") and x.ndim == 2]:
            if ufunc.signature:
                values = along(self, frames[0].index if inputs[0] is self else frames[0].columns)
            else:
                values = self._values[paired(list(map(str, frames[0].columns)), self.names)]
            return ufunc(*(values if x is self else x for x in inputs), **options)
        first = next((x for x in outputs if isinstance(x, Vector)), self)
        result = ufunc(*(_in_order(first, x) for x in inputs), **options)
        if outputs:
            return outputs[0] if len(outputs) == 1 else outputs
        if ufunc.signature:  # such as a matrix product, whose rows are not ours
            return result
        return tuple(map(self._named, result)) if ufunc.nout > 1 else self._named(result)

    def _named(self, result: object) -> object:
        is_ours = isinstance(result, np.ndarray) and result.shape == self.shape
        return Vector(np.asarray(result), self._names) if is_ours else result

    def dot(self, other: ArrayLike) -> Any:
        """The sum of products, as `@` gives it."""
        return self @ other if hasattr(other, "iloc") else self._values.dot(_in_order(self, other))

    def round(self, decimals: int = 0, out: None = None) -> "Vector":
        """The values rounded, under the same names."""
        return Vector(self._values.round(decimals, out), self._names)

    __round__ = round

    def clip(self, min: object = None, max: object = None, out: None = None) -> "Vector":
        """The values held within limits, under the same names."""
        limits = _in_order(self, min), _in_order(self, max)
        return Vector(self._values.clip(*limits, out), self._names)

    def copy(self) -> "Vector":
        """A vector that may be written to."""
        return Vector(self._values.copy(), self._names)

    def __reduce__(self) -> tuple[object, ...]:
        return _frozen, (self._values, self.names)

    def keys(self) -> list[str]:
        """The names, so that `dict(vector)` works."""
        return self.names

    def items(self) -> list[tuple[str, float]]:
        """Each name with its value."""
        return list(zip(self._names, self.tolist(), strict=True))

    def to_dict(self) -> dict[str, float]:
        """The values, by name. A name that repeats gets an underscore."""
        values = dict(self.items())
        return values if len(values) == len(self) else set_apart(self.items())

    def tolist(self) -> list[float]:
        """The values, as Python numbers."""
        values: list[float] = self._values.tolist()
        return values

    def to_numpy(self) -> Array:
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

    def _labels(self) -> NameIndex:
        if not hasattr(self, "_index"):
            self._index = NameIndex(self._names, "value")
        return self._index

    def _positions(self, key: Any) -> int | list[int]:
        if isinstance(key, slice):
            return list(range(len(self))[key])
        if isinstance(key, str) or np.ndim(key) == 0:
            return self._position(key)
        if np.asarray(key).dtype != bool:
            return [self._position(one) for one in key]
        mask = np.asarray(_in_order(self, key))
        if mask.shape != self.shape:
            raise PositionError(f"The mask has {mask.size} entries for {len(self)} values.")
        return list(map(int, np.flatnonzero(mask)))

    def _position(self, key: _One) -> int:
        if isinstance(key, str):
            return self._labels().position(key)
        return checked_position(key, len(self), "value")

    def _page(self) -> "Page":
        from linmod.report.digits import format_numbers
        from linmod.report.grid import Excerpt, Grid, GridColumn, Page

        window = Excerpt(len(self), _MOST_SHOWN)
        shown = list(window.positions)
        values = self._values[shown].tolist()
        is_float = self._values.dtype.kind == "f"
        cells = format_numbers(values, _DIGITS, _DIGITS) if is_float else list(map(str, values))
        labels = GridColumn("", [str(self._names[position]) for position in shown])
        notes = window.notes("values", "to_dict()") if shown else ["No values."]
        return Page("", window.with_gap(Grid(labels, [GridColumn("", cells, True)])), notes=notes)


def _frozen(values: Array, names: Sequence[str]) -> Vector:
    values.flags.writeable = False
    return Vector(values, names)


def _in_order(ours: Vector, other: Any) -> Any:
    """The values of something with names, in the order of ours; anything else as it is."""
    if other is ours:
        return ours.values
    if isinstance(other, Vector):
        return other.values[paired(ours.names, other.names)]
    if hasattr(other, "iloc") and other.ndim == 1:
        return np.asarray(other)[paired(ours.names, list(map(str, other.index)))]
    return other
