"""The syntax tree of an expression, which prints as R deparses it.

A sum of n terms is a tree n levels deep, so nothing here recurses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .literals import CONSTANTS, format_number, is_bare_name, quote, quote_name
from .tokens import Span

# R's precedence: the higher binds the tighter.
BINARY = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    "^": 10,
}
UNARY = {"!": 3, "+": 9, "-": 9}
_UNSPACED = ("/", "^", ":", "%%", "%/%")


class Expr:
    """A node. Nodes are equal when their structure is, wherever they were written."""

    span: Span

    def children(self) -> tuple["Expr", ...]:
        """The nodes directly below this one."""
        return ()

    def own(self) -> tuple[Any, ...]:
        """What the node holds besides its children and its span."""
        raise NotImplementedError

    def pieces(self) -> "list[str | Expr]":
        """The node in print, with its children left to be printed."""
        raise NotImplementedError

    @cached_property
    def _label(self) -> str:
        printed = []
        waiting: list[str | Expr] = [self]
        while waiting:
            piece = waiting.pop()
            if isinstance(piece, str):
                printed.append(piece)
            else:
                waiting.extend(reversed(piece.pieces()))
        return "".join(printed)

    @cached_property
    def _structure(self) -> tuple[tuple[type, tuple[Any, ...]], ...]:
        return tuple((type(node), node.own()) for node in walk(self))

    def __str__(self) -> str:
        return self._label

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._label}>"

    def __hash__(self) -> int:
        return hash(self._label)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self._structure == other._structure)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, ([(type(n), n.own(), len(n.children()), n.span) for n in walk(self)],)


@dataclass(frozen=True, eq=False, repr=False)
class Name(Expr):
    name: str
    span: Span = (0, 0)

    def own(self) -> tuple[Any, ...]:
        return (self.name,)

    def pieces(self) -> list[str | Expr]:
        return [self.name if self.name in CONSTANTS else quote_name(self.name)]


@dataclass(frozen=True, eq=False, repr=False)
class Number(Expr):
    value: float
    span: Span = (0, 0)

    def own(self) -> tuple[Any, ...]:
        return (self.value,)

    def pieces(self) -> list[str | Expr]:
        return [format_number(self.value)]


@dataclass(frozen=True, eq=False, repr=False)
class Text(Expr):
    value: str
    span: Span = (0, 0)

    def own(self) -> tuple[Any, ...]:
        return (self.value,)

    def pieces(self) -> list[str | Expr]:
        return [quote(self.value, '"')]


@dataclass(frozen=True, eq=False, repr=False)
class Logical(Expr):
    value: bool
    span: Span = (0, 0)

    def own(self) -> tuple[Any, ...]:
        return (self.value,)

    def pieces(self) -> list[str | Expr]:
        return ["TRUE" if self.value else "FALSE"]


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Expr):
    op: str
    operand: Expr
    span: Span = (0, 0)

    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    def own(self) -> tuple[Any, ...]:
        return (self.op,)

    def pieces(self) -> list[str | Expr]:
        return [self.op, _operand(self.operand, UNARY[self.op], on_right=True)]


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr
    span: Span = (0, 0)

    def children(self) -> tuple[Expr, ...]:
        return (self.left, self.right)

    def own(self) -> tuple[Any, ...]:
        return (self.op,)

    def pieces(self) -> list[str | Expr]:
        rank, from_right = BINARY[self.op], self.op == "^"
        return [
            _operand(self.left, rank + from_right, on_right=False),
            self.op if self.op in _UNSPACED else f" {self.op} ",
            _operand(self.right, rank + (not from_right), on_right=True),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Group(Expr):
    inner: Expr
    span: Span = (0, 0)

    def children(self) -> tuple[Expr, ...]:
        return (self.inner,)

    def own(self) -> tuple[Any, ...]:
        return ()

    def pieces(self) -> list[str | Expr]:
        return ["(", self.inner, ")"]


@dataclass(frozen=True, eq=False, repr=False)
class Call(Expr):
    function: str
    args: tuple[Expr, ...] = ()
    keywords: tuple[tuple[str, Expr], ...] = ()
    span: Span = (0, 0)
    # Where each keyword stood, if not after the other arguments: labels keep the written order.
    places: tuple[int, ...] = ()

    def _written(self) -> list[tuple[str | None, Expr]]:
        written: list[tuple[str | None, Expr]] = [(None, arg) for arg in self.args]
        for i, keyword in enumerate(self.keywords):
            written.insert(self.places[i] if self.places else len(written), keyword)
        return written

    def children(self) -> tuple[Expr, ...]:
        return tuple(value for _, value in self._written())

    def own(self) -> tuple[Any, ...]:
        return (self.function, tuple(key for key, _ in self._written()))

    def pieces(self) -> list[str | Expr]:
        package, colons, name = self.function.replace(":::", "::", 1).partition("::")
        packaged = colons and is_bare_name(package) and is_bare_name(name)
        pieces: list[str | Expr] = [self.function if packaged else quote_name(self.function), "("]
        for i, (key, value) in enumerate(self._written()):
            pieces += [", " if i else "", "" if key is None else f"{quote_name(key)} = ", value]
        return [*pieces, ")"]


def call(function: str, written: list[tuple[str | None, Expr]], span: Span) -> Call:
    """A call from its arguments in written order, each with its keyword or None."""
    args = tuple(value for key, value in written if key is None)
    keywords = tuple((key, value) for key, value in written if key is not None)
    places = tuple(i for i, (key, _) in enumerate(written) if key is not None)
    return Call(function, args, keywords, span, places if places and places[0] < len(args) else ())


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, each before its children, from left to right."""
    waiting = [expr]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.children()))


def column_names(expr: Expr) -> list[str]:
    """The names in an expression, each once, in written order."""
    names = [node.name for node in walk(expr) if isinstance(node, Name)]
    if isinstance(expr, Call) and expr.function == "i":  # in which `i.g` is the column g
        names += [name[2:] for name in names if name.startswith("i.")]
    return list(dict.fromkeys(names))


def _operand(node: Expr, rank: int, on_right: bool) -> Expr:
    """Bracket an operand that binds too loosely, as one in a tree built by hand may."""
    if isinstance(node, Binary) and BINARY[node.op] < rank:
        return Group(node)
    if isinstance(node, Unary) and UNARY[node.op] < rank and not on_right:
        return Group(node)
    return node


def _rebuild(nodes: list[tuple[Any, tuple[Any, ...], int, Span]]) -> Expr:
    """Unpickle a tree from its nodes in the order of `walk`."""
    built: list[Expr] = []
    for kind, own, count, span in reversed(nodes):
        children = [built.pop() for _ in range(count)]
        if kind is Call:
            built.append(call(own[0], list(zip(own[1], children, strict=True)), span))
        else:
            built.append(kind(*own, *children, span))
    return built[0]
