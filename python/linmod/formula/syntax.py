"""The syntax tree of an expression, which prints as R deparses it.

A sum of n terms is a tree n levels deep, so nothing here recurses.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from linmod.caching import cached_property

from .literals import CONSTANTS, format_number, is_bare_name, quote, quote_name
from .tokens import Span

T = TypeVar("T")

SHIFTS = ("lag", "lead", "diff")  # the functions that read other rows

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

    _own: tuple[object, ...]
    _children: tuple["Expr", ...]
    span: Span

    def __init__(self, own: tuple[object, ...], children: tuple["Expr", ...], span: Span) -> None:
        vars(self).update(_own=own, _children=children, span=span)

    def children(self) -> tuple["Expr", ...]:
        """The nodes directly below this one, in written order."""
        return self._children

    def own(self) -> tuple[object, ...]:
        """What the node holds besides its children and its span."""
        return self._own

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
    def _structure(self) -> tuple[object, ...]:
        return tuple((type(node), node.own()) for node in walk(self))

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):  # parsed formulas are kept, and shared between fits
            raise AttributeError("A node never changes.")
        vars(self)[name] = value

    def __str__(self) -> str:
        return self._label

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._label}>"

    def __hash__(self) -> int:
        return hash(self._label)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self._structure == other._structure)

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild, ([(type(n), n.own(), len(n.children()), n.span) for n in walk(self)],)


class Name(Expr):
    def __init__(self, name: str, span: Span = (0, 0)) -> None:
        super().__init__((name,), (), span)
        self.name = name

    def pieces(self) -> list[str | Expr]:
        return [self.name if self.name in CONSTANTS else quote_name(self.name)]


class _Literal(Expr, Generic[T]):
    def __init__(self, value: T, span: Span = (0, 0)) -> None:
        super().__init__((value,), (), span)
        self.value = value


class Number(_Literal[float]):
    def pieces(self) -> list[str | Expr]:
        return [format_number(self.value)]


class Text(_Literal[str]):
    def pieces(self) -> list[str | Expr]:
        return [quote(self.value, '"')]


class Logical(_Literal[bool]):
    def pieces(self) -> list[str | Expr]:
        return ["TRUE" if self.value else "FALSE"]


class Unary(Expr):
    def __init__(self, op: str, operand: Expr, span: Span = (0, 0)) -> None:
        super().__init__((op,), (operand,), span)
        self.op, self.operand = op, operand

    def pieces(self) -> list[str | Expr]:
        return [self.op, _operand(self.operand, UNARY[self.op], on_right=True)]


class Binary(Expr):
    def __init__(self, op: str, left: Expr, right: Expr, span: Span = (0, 0)) -> None:
        super().__init__((op,), (left, right), span)
        self.op, self.left, self.right = op, left, right

    def pieces(self) -> list[str | Expr]:
        rank, from_right = BINARY[self.op], self.op == "^"
        return [
            _operand(self.left, rank + from_right, on_right=False),
            self.op if self.op in _UNSPACED else f" {self.op} ",
            _operand(self.right, rank + (not from_right), on_right=True),
        ]


class Group(Expr):
    def __init__(self, inner: Expr, span: Span = (0, 0)) -> None:
        super().__init__((), (inner,), span)
        self.inner = inner

    def pieces(self) -> list[str | Expr]:
        return ["(", self.inner, ")"]


class Call(Expr):
    """`places` says where each keyword stood, if not after the other arguments."""

    def __init__(
        self,
        function: str,
        args: tuple[Expr, ...] = (),
        keywords: tuple[tuple[str, Expr], ...] = (),
        span: Span = (0, 0),
        places: tuple[int, ...] = (),
    ) -> None:
        self.function, self.args, self.keywords, self._places = function, args, keywords, places
        written: list[tuple[str | None, Expr]] = [(None, arg) for arg in args]
        for i, keyword in enumerate(keywords):
            written.insert(places[i] if places else len(written), keyword)
        self.keys = tuple(key for key, _ in written)  # of the children; None for no keyword
        super().__init__((function, self.keys), tuple(value for _, value in written), span)

    def with_args(self, args: Iterable[Expr]) -> "Call":
        """The same call with other arguments beside its keywords."""
        return Call(self.function, tuple(args), self.keywords, self.span, self._places)

    def pieces(self) -> list[str | Expr]:
        package, colons, name = self.function.replace(":::", "::", 1).partition("::")
        packaged = colons and is_bare_name(package) and is_bare_name(name)
        pieces: list[str | Expr] = [self.function if packaged else quote_name(self.function), "("]
        for i, (key, value) in enumerate(zip(self.keys, self.children(), strict=True)):
            pieces += [", " if i else "", "" if key is None else f"{quote_name(key)} = ", value]
        return [*pieces, ")"]


def call(function: str, written: list[tuple[str | None, Expr]], span: Span) -> Call:
    """A call from its arguments in written order, each with its keyword or None."""
    args = tuple(value for key, value in written if key is None)
    keywords = tuple((key, value) for key, value in written if key is not None)
    places = tuple(i for i, (key, _) in enumerate(written) if key is not None)
    return Call(function, args, keywords, span, places if places and places[0] < len(args) else ())


def ungrouped(expr: Expr) -> Expr:
    """An expression without the brackets around it."""
    while isinstance(expr, Group):
        expr = expr.inner
    return expr


def walk(expr: Expr, closed: tuple[str, ...] = ()) -> Iterator[Expr]:
    """Every node, each before its children, from left to right. `closed` calls are not entered."""
    waiting = [expr]
    while waiting:
        node = waiting.pop()
        yield node
        if not (isinstance(node, Call) and node.function in closed):
            waiting.extend(reversed(node.children()))


def unquoted(node: Expr | None) -> str:
    """An expression as written, but a plain column without its back quotes."""
    return node.name if isinstance(node, Name) else str(node)


def column_names(expr: Expr) -> list[str]:
    """The names in an expression, each once, in written order."""
    if isinstance(expr, Name):
        return [expr.name]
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
