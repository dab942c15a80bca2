"""Finding a row, a column or a coefficient by its name or its position."""

import operator
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from linmod.errors import LinmodError, listed, suggest

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")


class UnknownNameError(LinmodError, KeyError):
    """A name that matches nothing, or more than one thing."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the whole message in quotes


class PositionError(LinmodError, IndexError):
    """A position past either end."""


class KeyTypeError(LinmodError, TypeError):
    """A key that is neither a name nor a position."""


def checked_position(key: SupportsIndex, size: int, noun: str) -> int:
    """`key` as a position among `size` things, where negatives count from the end."""
    try:
        position = operator.index(key)
    except TypeError:
        raise KeyTypeError(f"A {noun} is chosen by its name or position, not by {key!r}.") from None
    if not -size <= position < size:
        raise PositionError(f"There is no {noun} at position {position}: there are {size:,}.")
    return position


class NameIndex:
    """An index of names. Spaces and back-quotes count only where they tell names apart."""

    def __init__(self, names: Sequence[str], noun: str) -> None:
        self._noun = noun
        self._names = [str(name) for name in names]
        self._exact: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._exact.setdefault(name, []).append(position)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._exact or len(self._matches(name)) == 1)

    def position(self, name: str) -> int:
        matches = self._matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            found = listed(f"{self._names[position]!r} at {position}" for position in matches)
            raise UnknownNameError(
                f"More than one {self._noun} matches {name!r}: {found}. Choose by position."
            )
        hint = suggest(name, self._exact) or f" The names are: {listed(map(repr, self._exact))}."
        raise UnknownNameError(f"There is no {self._noun} {name!r}.{hint if self._names else ''}")

    def _matches(self, name: str) -> list[int]:
        if name in self._exact:
            return self._exact[name]
        wanted = bare(name)
        return [position for position, known in enumerate(self._names) if bare(known) == wanted]


def bare(name: str) -> str:
    return name.replace(" ", "").replace("`", "")


def in_any_order(name: str) -> str:
    """What is the same for `a:b` and `b:a`."""
    return ":".join(sorted(bare(name).split(":")))


def paired(ours: list[str], theirs: list[str]) -> list[int]:
    """The position among `theirs` of each of `ours`. As in a formula, `a:b` is also `b:a`."""
    if ours == theirs:
        return list(range(len(ours)))
    for spelt in (str, in_any_order):
        wanted, found = list(map(spelt, ours)), {spelt(name): at for at, name in enumerate(theirs)}
        if len(ours) == len(theirs) == len(found) and found.keys() == set(wanted):
            return [found[key] for key in wanted]
    lone = set(ours) ^ set(theirs)
    shown = listed(repr(name) for name in dict.fromkeys(ours + theirs) if name in lone)
    cause = f"only one has {shown}" if lone else "some repeat"
    raise LinmodError(
        f"The two sides have different names: {cause}. "
        "Choose the same ones from both, as in a[b.names], or pair them by position with .values."
    )


def along(values: object, axis: Iterable[object], dtype: type | None = None) -> Array:
    """An array whose last axis follows some names: by position if that parts no name from itself.

    The names that count are the keys of a mapping, a Series or a vector, or a frame's columns.
    """
    keys = values.keys() if hasattr(values, "items") else getattr(values, "columns", ())  # type: ignore[attr-defined]
    array = np.asarray(list(values.values()) if isinstance(values, Mapping) else values, dtype)
    names, own = list(map(str, axis)), list(map(str, keys))
    places = {in_any_order(name): place for place, name in enumerate(names)}
    is_level = all(places.get(in_any_order(name), at) == at for at, name in enumerate(own))
    return array if is_level else array[..., paired(names, own)]


def array_of(values: Sequence[object] | Array) -> Array:
    return values if isinstance(values, np.ndarray) else np.fromiter(values, object)


def written(label: object) -> str:
    """A label as text. A date has no time of day."""
    return label if isinstance(label, str) else str(label).removesuffix(" 00:00:00")


def unused(name: str, taken: Container[str]) -> str:
    """The name, with as many underscores after it as set it apart."""
    return unused(name + "_", taken) if name in taken else name


def set_apart(columns: Iterable[tuple[str, T]], taken: Iterable[str] = ()) -> dict[str, T]:
    """Columns that the user named, under names that differ from each other and from the taken."""
    found, used = dict[str, T](), set(taken)
    for name, values in columns:
        used.add(name := unused(name, used))
        found[name] = values
    return found


def no_attribute(owner: object, name: str, pandas_class: str, hint: str = "") -> AttributeError:
    """The complaint about a method that pandas may have, and that a small result type lacks."""
    if not hint and not name.startswith("_"):
        pandas = sys.modules.get("pandas")
        if pandas is None or hasattr(getattr(pandas, pandas_class), name):
            hint = f" For the methods of pandas, use .to_pandas().{name}."
    return AttributeError(f"A {type(owner).__name__} has no attribute {name!r}.{hint}")
