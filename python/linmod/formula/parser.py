"""Read tokens into a syntax tree, with R's precedence or, for patsy's formulas, Python's."""

from collections.abc import Mapping

from ..errors import FormulaError
from .literals import LOGICALS, quote_name
from .syntax import (
    BINARY,
    UNARY,
    Binary,
    Call,
    Expr,
    Group,
    Logical,
    Name,
    Number,
    Text,
    Unary,
    call,
)
from .tokens import Token, error_at, tokenize

MAX_DEPTH = 200
_LARGEST = 1e308  # a little under the largest float, whose 15-digit label would read as infinite
# Python binds | and & between comparisons and sums, % and // as products, and ~ as a minus sign.
_PYTHON_BINARY = BINARY | {"|": 4.3, "&": 4.6, "%%": BINARY["*"], "%/%": BINARY["*"]}
_PYTHON_UNARY = dict.fromkeys("+-~", UNARY["-"])
_COMPARISON = BINARY["=="]
_WORDS = {"and": "&", "or": "|", "not": "!", "in": "%in%", "if": "ifelse(test, yes, no)"}
_EXAMPLE = "Write it as 'y ~ x + z'."
_NO_INDEXING = "A formula has no indexing or lists. Name a column alone, and write c(1, 2)."


def parse_expression(text: str) -> Expr:
    """One expression, such as `log(x + 1)`."""
    parser = Parser(text)
    expr = parser.expression()
    parser.finish()
    check_depth(text, expr)
    return expr


def parse_sides(text: str, is_python: bool = False) -> tuple[Expr | None, Expr]:
    """What stands on the left of the ~, if anything, and what stands on its right.

    Python's spellings give R's nodes: `[1, 2]` is `c(1, 2)`, `a % b` is `a %% b`, `~a` is `!a`.
    """
    parser = Parser(text, is_python)
    left, right = parser.response(), parser.expression()
    if parser.at("~"):
        raise parser.error("A formula has only one ~.")
    parser.finish()
    return left, right


def require_text(text: object) -> None:
    if not isinstance(text, str):
        raise FormulaError(f"A formula must be a string, not {type(text).__name__}. {_EXAMPLE}")


def check_depth(text: str, expr: Expr) -> None:
    """Refuse an expression too deep to evaluate. Each step of `a + b + c` is a level."""
    level = expr.children()
    for _ in range(MAX_DEPTH):
        if not level:
            return
        level = tuple(child for node in level for child in node.children())
    if level:
        message = (
            f"This expression has over {MAX_DEPTH} levels of nesting or chained operations. "
            "Compute it as a column of the data."
        )
        raise error_at(text, expr.span, message)


class Parser:
    """A place in a formula's tokens, from which expressions are read."""

    def __init__(self, text: str, is_python: bool = False) -> None:
        require_text(text)
        self.text, self.is_python = text, is_python
        self.binary: Mapping[str, float] = _PYTHON_BINARY if is_python else BINARY
        self.unary = _PYTHON_UNARY if is_python else UNARY
        self.waiting = tokenize(text, is_python)[::-1]
        self.last = self.next = self.waiting.pop()

    def take(self) -> Token:
        self.last, self.next = self.next, self.waiting.pop()
        return self.last

    def at(self, sign: str) -> bool:
        return self.next.value == sign and self.next.kind == "sign"

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected()

    def response(self) -> Expr | None:
        """What stands before the first ~, which is taken too."""
        if not self.text.strip():
            raise self.error(f"The formula is empty. {_EXAMPLE}")
        left = None if self.at("~") else self.expression()
        if self.next.kind == "end" or self.at("="):
            raise self.error(f"A formula needs a ~ after the response. {_EXAMPLE}")
        if not self.at("~"):
            raise self.unexpected()
        self.take()
        return left

    def expression(self, above: float = 0, depth: int = 0) -> Expr:
        """An expression whose operators all have a precedence over `above`."""
        if depth > MAX_DEPTH:
            raise self.error(f"The formula has over {MAX_DEPTH} levels of nesting.")
        left, previous = self.operand(depth), 0.0
        while self.is_python and self.next.kind == "name" and self.next.value.startswith("."):
            left = self.method(left, depth)
        while self.next.kind == "sign" and (rank := self.binary.get(self.next.value, 0)) > above:
            if rank == previous == _COMPARISON:
                raise self.error("Comparisons cannot be chained. Write a < x & x < b.")
            op = self.take().value
            right = self.expression(rank - (op == "^"), depth + 1)  # ^ groups from the right
            left, previous = Binary(op, left, right, (left.span[0], right.span[1])), rank
        return left

    def operand(self, depth: int) -> Expr:
        kind, value, span = self.next
        if kind == "end":
            raise self.error("The formula ends where a term or a value should follow.")
        if kind == "sign" and value not in ("(", "[", *self.unary):
            raise self.error(f"A term or a value is missing before this {value!r}.")
        if self.at("[") and not self.is_python:
            raise self.error(_NO_INDEXING)
        token = self.take()
        if kind == "number":
            return Number(self.number(token), span)
        if kind == "text":
            return Text(value, span)
        if kind != "sign":
            if self.at("("):
                return self.call(token, depth)
            if kind == "name" and value in LOGICALS:
                return Logical(LOGICALS[value], span)
            return Name(value, span)
        if value == "(":
            inner = self.expression(0, depth + 1)
            if self.is_python and self.at(","):
                self.take()
                return self.list_literal(token, depth, ")", inner)
            return Group(inner, (span[0], self.close(token)))
        if value == "[":
            return self.list_literal(token, depth, "]")
        operand = self.expression(self.unary[value], depth + 1)
        return Unary(value.replace("~", "!"), operand, (span[0], operand.span[1]))

    def method(self, owner: Expr, depth: int) -> Expr:
        """Python's `owner.name(...)`, as a call of `.name` with the owner first."""
        name = self.take()
        if not self.at("("):
            raise error_at(self.text, name.span, "A formula has no attribute access.")
        called = self.call(name, depth)
        span = owner.span[0], called.span[1]
        return Call(called.function, (owner, *called.args), called.keywords, span)

    def list_literal(self, opening: Token, depth: int, closing: str, *read: Expr) -> Expr:
        """A list, or a tuple whose first item has been read."""
        items: list[tuple[str | None, Expr]] = [(None, item) for item in read]
        while not self.at(closing) and self.next.kind != "end":
            items.append((None, self.expression(0, depth + 1)))
            if not self.at(","):
                break
            self.take()
        return call("c", items, (opening.span[0], self.close(opening, closing)))

    def number(self, token: Token) -> float:
        digits = token.value.removesuffix("L").lower()
        value = int(digits, 16) if digits.startswith("0x") else float(digits)
        if value > _LARGEST:
            raise error_at(self.text, token.span, "This number is too large.")
        return float(value)

    def call(self, function: Token, depth: int) -> Call:
        opening = self.take()
        written: list[tuple[str | None, Expr]] = []
        keys = set()
        more = not self.at(")") and self.next.kind != "end"
        while more:
            key = None
            if self.next.kind in ("name", "quoted") and self.waiting[-1][:2] == ("sign", "="):
                key = self.next.value
                if key in keys:
                    raise self.error(f"The argument {key!r} is given twice.")
                keys.add(key)
                self.take()
                self.take()
            written.append((key, self.expression(0, depth + 1)))
            if more := self.at(","):
                self.take()
        return call(function.value, written, (function.span[0], self.close(opening)))

    def close(self, opening: Token, bracket: str = ")") -> int:
        if self.next.kind == "end":
            raise error_at(self.text, opening.span, "This bracket is never closed.")
        if not self.at(bracket):
            raise self.unexpected()
        return self.take().span[1]

    def error(self, message: str) -> FormulaError:
        return error_at(self.text, self.next.span, message)

    def unexpected(self) -> FormulaError:
        """Explain a token that follows a complete expression."""
        last, (kind, value, span) = self.last, self.next
        if self.at(")") or self.at("]"):
            return self.error("This bracket was never opened.")
        if self.at("["):
            return self.error(_NO_INDEXING)
        if self.at(","):
            return self.error("Terms are joined by +, not by commas.")
        if self.at("="):
            return self.error("A single = only names an argument. Write == to compare.")
        if self.at("~"):
            return self.error(
                "A ~ belongs only between the response and the terms, or before instruments, "
                "with no brackets around them: 'y ~ x | e ~ z'."
            )
        if kind == "name" and value.startswith(".") and last.span[1] == span[0]:
            return self.error("A formula has no attribute access: write mean(x), not (x).mean().")
        message = "An operator such as + is missing here."
        if last.kind == "name" and kind in ("name", "number"):
            name = quote_name(self._spaced_name()[:80])
            message += f" A column's name with spaces goes in back-quotes: {name}."
        for token in (last, self.next):
            if token.kind == "name" and token.value in _WORDS:
                message += f" For {token.value!r}, write {_WORDS[token.value]}."
        return self.error(message)

    def _spaced_name(self) -> str:
        end = self.next.span[1]
        for token in reversed(self.waiting):
            if token.kind not in ("name", "number"):
                break
            end = token.span[1]
        return self.text[self.last.span[0] : end]
