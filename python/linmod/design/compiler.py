"""From the expressions of a formula to the nodes of a program. Nothing is ever run as code."""

import math
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from linmod.data import MICROSECONDS_PER_DAY, Kind, level_name
from linmod.data.frames import no_such_column
from linmod.errors import FormulaError, listed, suggest
from linmod.formula import Binary, Call, Expr, Group, Logical, Name, Number, Text, Unary, error_at

from .inputs import KIND_WORDS, CallInput, MatchInput, NumberInput
from .learnt import KIND, WIDTH, Learnt, Topic
from .program import Program
from .sample import Sample

T = TypeVar("T")

_CONSTANTS = {"pi": math.pi, "Inf": math.inf, "NA": math.nan, "T": 1.0, "F": 0.0}
_CONSTANTS |= {"np.pi": math.pi, "np.inf": math.inf, "np.e": math.e, "np.nan": math.nan}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LOGICAL_OPERATORS = (*_COMPARISONS, "&", "|", "%in%")
_NUMPY_SPELLINGS = {
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "absolute": "abs",
    "fabs": "abs",
    "ceil": "ceiling",
    "isnan": "is.na",
    "std": "np.std",
    "array": "c",
}
# Whole powers up to this are products, which the precise pass carries exactly.
_LARGEST_EXACT_POWER = 64
# Each level of nesting takes several of the 1,000 calls that Python allows.
_LEVELS_AT_ONCE = 25


class _TooDeep(Exception):
    """Asks for an inner expression to be compiled first."""


class Compiler:
    """Compiles the expressions of one formula.

    The sample is asked only for what is not `known`. All that is used goes into `facts`.
    """

    # Functions that give one number for each row, by name. `functions.py` fills this in.
    library: Mapping[str, Callable[["Compiler", Call], int]] = {}
    # Functions that give a vector of constants, for knots, breaks and levels.
    vectors: Mapping[str, Callable[["Compiler", Call], list[float]]] = {}
    # Functions that must be a whole variable of the formula.
    variable_functions: tuple[str, ...] = ()

    def __init__(
        self,
        text: str,
        sample: Sample | None,
        known: Learnt,
        functions: Mapping[str, Callable[..., object]],
    ) -> None:
        self.text = text
        self.sample = sample
        self.known = known
        self.kinds: dict[str, Kind] = {}
        self.facts: dict[str, dict[str, Any]] = {KIND.name: self.kinds}
        self.warnings: list[str] = []
        self._known_kinds = known.of(KIND)
        self.functions = functions
        self.program = Program()
        self._compiled: dict[Expr, int] = {}
        self._depth = 0

    def error(self, expr: Expr, message: str) -> FormulaError:
        return error_at(self.text, expr.span, message)

    def learn(self, topic: Topic[T], subject: str, ask: Callable[[Sample], T]) -> T:
        facts: dict[str, T] = self.facts.setdefault(topic.name, {})
        if subject not in facts:
            if subject in (known := self.known.of(topic)):
                facts[subject] = known[subject]
            elif self.sample is None:
                raise FormulaError(f"The model lacks the {topic.name} of {subject}.")
            else:
                facts[subject] = ask(self.sample)
        return facts[subject]

    def kind_of(self, expr: Expr) -> Kind | None:
        """What a column holds, if the expression is the name of one."""
        if not isinstance(expr, Name):
            return self.kind_of(expr.inner) if isinstance(expr, Group) else None
        kind = self.kinds.get(expr.name)
        if kind is None:
            kind = self._known_kinds.get(expr.name)
            if kind is None and self.sample is not None:
                kind = self.sample.kind(expr.name)
            if kind is not None:
                self.kinds[expr.name] = kind
        return kind

    def unknown_column(self, expr: Name) -> FormulaError:
        return self.error(expr, no_such_column(expr.name, self.sample.names if self.sample else ()))

    def function_name(self, expr: Expr) -> str:
        """The built-in function that an expression calls, by its R name; or nothing."""
        if not isinstance(expr, Call) or expr.function in self.functions:
            return ""
        package, _, name = expr.function.partition(".")
        if package in ("np", "numpy"):
            return _NUMPY_SPELLINGS.get(name, name)
        return expr.function.rpartition("::")[2]

    def bind(self, call: Call, *parameters: str, required: int = 1) -> dict[str, Expr]:
        """A call's arguments by parameter: keywords first, then positions, as in R."""
        bound: dict[str, Expr] = {}
        for key, value in call.keywords:
            matches = [key] if key in parameters else [p for p in parameters if p.startswith(key)]
            if len(matches) != 1 or matches[0] in bound:
                takes = ", ".join(parameters)
                raise self.error(
                    value, f"{call.function}() has no argument {key!r}: it takes {takes}."
                )
            bound[matches[0]] = value
        free = [parameter for parameter in parameters if parameter not in bound]
        if len(call.args) > len(free):
            raise self.error(call.args[len(free)], f"{call.function}() has too many arguments.")
        bound.update(zip(free, call.args, strict=False))
        bound = {key: value for key, value in bound.items() if str(value) != "NULL"}
        for parameter in parameters[:required]:
            if parameter not in bound:
                raise self.error(call, f"{call.function}() needs its argument {parameter!r}.")
        return bound

    def is_logical(self, expr: Expr) -> bool:
        if isinstance(expr, Group):
            return self.is_logical(expr.inner)
        if isinstance(expr, Call):
            name, arguments = self.function_name(expr), expr.children()
            if name in ("I", "ifelse"):
                results = arguments[name == "ifelse" :]
                return bool(results) and all(map(self.is_logical, results))
            return name == "is.na"
        if isinstance(expr, Unary | Binary):
            return expr.op in ("!", *_LOGICAL_OPERATORS)
        return isinstance(expr, Logical) or self.kind_of(expr) == "logical"

    def column(self, name: str, kind: Kind) -> int:
        node = self.program.read(NumberInput(name, kind), name)
        if kind in ("date", "duration"):
            node = self.program.apply("/", node, self.program.constant(MICROSECONDS_PER_DAY))
            self.program.labels[node] = name
        return node

    def number(self, expr: Expr) -> int:
        """The node of an expression with one number in each row. Truth is 1 or 0."""
        if isinstance(expr, Name):
            return self._name(expr)
        if isinstance(expr, Number | Logical):
            return self.program.constant(expr.value)
        while expr not in self._compiled:
            if self._depth == _LEVELS_AT_ONCE:
                raise _TooDeep(expr)
            self._depth += 1
            try:
                self._compiled[expr] = self._compound(expr)
                break
            except _TooDeep as request:
                if self._depth > 1:
                    raise
                inner = request.args[0]
            finally:
                self._depth -= 1
            self.number(inner)
        return self._compiled[expr]

    def _compound(self, expr: Expr) -> int:
        program = self.program
        if isinstance(expr, Group):
            return self.number(expr.inner)
        if isinstance(expr, Unary):
            node = self.number(expr.operand)
            if expr.op == "!":
                node = program.apply("!", node)
            elif expr.op == "-":
                node = program.apply("-", program.constant(0), node)
        elif isinstance(expr, Binary):
            node = self._binary(expr)
        elif isinstance(expr, Call):
            node = self._call(expr)
        else:
            raise self.error(expr, "A number is needed here, not text. Back-quote a column's name.")
        program.labels[node] = expr
        return node

    def _name(self, expr: Name) -> int:
        kind = self.kind_of(expr)
        if kind is None:
            if expr.name not in _CONSTANTS:
                raise self.unknown_column(expr)
            node = self.program.constant(_CONSTANTS[expr.name])
            self.program.labels[node] = expr
            return node
        if kind in ("text", "category"):
            raise self.error(expr, self.not_numbers(expr, kind))
        return self.column(expr.name, kind)

    def not_numbers(self, expr: Name, kind: Kind) -> str:
        """The complaint about labels where numbers are needed, with the values to blame."""
        values = self.sample.examples(expr.name) if self.sample else []
        such_as = f", such as {listed(map(repr, values))}" if values else ""
        return (
            f"{expr.name!r} holds {KIND_WORDS[kind]}{such_as}, but numbers are needed here. "
            f'Convert it to numbers, or compare it with a level, as in I({expr} == "a").'
        )

    def _binary(self, expr: Binary) -> int:
        program, op = self.program, expr.op
        if op == "%in%" or (op in ("==", "!=") and self._compares_labels(expr)):
            node = self._membership(expr)
            return program.apply("!", node) if op == "!=" else node
        if op == ":":
            raise self.error(expr, "Inside a function, multiply with *, not with a colon.")
        left, right = self._operand(expr.left, expr.right), self._operand(expr.right, expr.left)
        if op == "^":
            return self.power(left, right)
        if op == "!=":
            return program.apply("!", program.apply("==", left, right))
        if op in (">", ">="):
            return program.apply(op.replace(">", "<"), right, left)
        if op == "%/%":
            whole = program.apply("-", left, program.apply("%%", left, right))
            return program.apply("round", program.apply("/", whole, right))
        return program.apply(op, left, right)

    def _operand(self, expr: Expr, other: Expr) -> int:
        is_date = isinstance(expr, Text) and self.kind_of(other) == "date"
        return self.date(expr) if is_date else self.number(expr)

    def date(self, expr: Expr) -> int:
        """A date written as ISO text, in days."""
        try:
            moment = np.datetime64(expr.value) if isinstance(expr, Text) else None
        except ValueError:
            moment = None
        if moment is None or np.isnat(moment):
            raise self.error(expr, 'Write a date as in "2024-01-31".')
        since_epoch = moment - np.datetime64(0, "D")
        return self.program.constant(since_epoch / np.timedelta64(1, "D"))

    def power(self, base: int, exponent: int) -> int:
        program = self.program
        value = program.at(exponent) if self.is_constant(exponent) else math.nan
        if not (1 <= abs(value) <= _LARGEST_EXACT_POWER and value.is_integer()):
            return program.apply("^", base, exponent)
        node = program.power(base, int(abs(value)))
        return node if value > 0 else program.apply("/", program.constant(1), node)

    def _compares_labels(self, expr: Binary) -> bool:
        return any(self.kind_of(side) in ("text", "category") for side in expr.children())

    def _membership(self, expr: Binary) -> int:
        subject, choices = expr.left, expr.right
        if expr.op != "%in%" and self.kind_of(subject) is None:
            subject, choices = choices, subject
        while isinstance(subject, Group):
            subject = subject.inner
        if isinstance(subject, Name) and self.kind_of(subject) in ("text", "category"):
            return self.match(subject.name, frozenset(map(level_name, self.literals(choices))))
        program, node = self.program, self.number(subject)
        found = program.constant(0)
        for value in self.constants(choices):
            found = program.apply("|", found, program.apply("==", node, program.constant(value)))
        return found

    def match(self, name: str, levels: frozenset[str]) -> int:
        return self.program.read(MatchInput(name, levels), (name, levels))

    def _call(self, call: Call) -> int:
        name = self.function_name(call)
        if call.function in self.functions:
            nodes = self.user_call(call)
            if len(nodes) == 1:
                return nodes[0]
        elif name in self.library:
            return self.library[name](self, call)
        elif name == "c" or name in self.vectors:
            raise self.error(call, f"{call.function}() can only give knots, breaks or levels.")
        elif name not in self.variable_functions:
            known = [*self.library, *self.variable_functions, *self.functions]
            raise self.error(
                call,
                f"There is no function {call.function!r} in formulas.{suggest(name, known)} "
                f"To use your own, pass functions={{{call.function!r}: ...}}.",
            )
        raise self.error(call, f"{call.function}() must be a whole variable, not part of one.")

    def user_call(self, call: Call) -> list[int]:
        """A node for each column that a user's function gives."""
        first, width = self.user_input(call)
        columns = range(width or 1)
        return [self.program.read(first._replace(position=i), (call, i)) for i in columns]

    def user_input(self, call: Call) -> tuple[CallInput, int]:
        """A call of a user's function, and how many columns it gives: 0 for labels or truth."""
        arguments = []
        for key, expr in [*((None, arg) for arg in call.args), *call.keywords]:
            if isinstance(expr, Name) and self.kind_of(expr) in ("text", "category"):
                argument: tuple[str, Any] = ("column", expr.name)
            elif isinstance(expr, Text | Logical):
                argument = ("value", expr.value)
            elif self.function_name(expr) == "c":
                argument = ("value", self.literals(expr))
            elif self.is_constant(node := self.number(expr)):
                value = self.program.at(node)
                argument = ("value", int(value) if value.is_integer() else value)
            else:
                argument = ("node", node)
            arguments.append((key, *argument))
        first = CallInput(str(call), self.functions[call.function], tuple(arguments))
        width = self.learn(WIDTH, str(call), lambda sample: sample.width(self.program, first))
        return first, width

    def is_constant(self, node: int) -> bool:
        return self.program.upstream([node]).isdisjoint(self.program.inputs)

    def varying(self, expr: Expr) -> int:
        """The node of an expression that a transform learns from."""
        node = self.number(expr)
        if self.is_constant(node):
            raise self.error(expr, "A column is needed here, not a constant.")
        return node

    def constant(self, expr: Expr) -> float:
        """The value of an expression that is the same in every row."""
        if isinstance(expr, Number | Logical):
            return float(expr.value)
        node = self.number(expr)
        if not self.is_constant(node):
            raise self.error(expr, "A constant is needed here, not a column.")
        return self.program.at(node)

    def whole(self, expr: Expr, what: str, least: int, most: int) -> int:
        value = self.constant(expr)
        if not (least <= value <= most and value.is_integer()):
            raise self.error(expr, f"{what} must be a whole number from {least} to {most:,}.")
        return int(value)

    def flag(self, expr: Expr | None, default: bool) -> bool:
        return default if expr is None else self.constant(expr) != 0

    def literal(self, expr: Expr) -> Any:
        """Text, a truth value or a constant."""
        return expr.value if isinstance(expr, Text | Logical) else self.constant(expr)

    def literals(self, expr: Expr) -> list[Any]:
        """The items of `c(...)`, of `a:b`, of another vector, or of a single value."""
        if isinstance(expr, Call) and (vector := self.vectors.get(self.function_name(expr))):
            return vector(self, expr)
        if isinstance(expr, Group):
            return self.literals(expr.inner)
        if self.function_name(expr) == "c":
            return list(chain.from_iterable(map(self.literals, expr.children())))
        if isinstance(expr, Binary) and expr.op == ":":
            first, last = (
                self.whole(end, "An end of a range", -10_000, 10_000) for end in expr.children()
            )
            step = 1 if last >= first else -1
            return [float(value) for value in range(first, last + step, step)]
        return [self.literal(expr)]

    def constants(self, expr: Expr) -> list[float]:
        values = self.literals(expr)
        if any(isinstance(value, str) or value != value for value in values):
            raise self.error(expr, "Numbers are needed here.")
        return [float(value) for value in values]
