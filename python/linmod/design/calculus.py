"""New nodes from a program's own: the same at other values, and their derivatives."""

import math
from collections.abc import Callable, Mapping
from functools import reduce

from .program import Program

# These are flat between their jumps.
_STEPS = ("<", "<=", "==", "&", "|", "!", "floor", "ceiling", "round", "sign", "interval")


class Substitution:
    """Gives a node as it is when some nodes that it reads are replaced by others."""

    def __init__(self, program: Program, replaced: Mapping[int, int]) -> None:
        self._program, self._known = program, dict(replaced)

    def __call__(self, node: int) -> int:
        program, known = self._program, self._known
        for each in () if node in known else sorted(program.upstream([node]) - known.keys()):
            function, operands, numbers = program.nodes[each] or ("", (), ())
            changed = tuple(known[operand] for operand in operands)
            is_same = changed == operands
            known[each] = each if is_same else program.apply(function, *changed, numbers=numbers)
        return known[node]


class Derivative:
    """Gives a node's derivative, or None where it is zero. `rates` has those of some inputs.

    At a kink, as of `abs` and `pmax`, it is the mean of those on either side.
    """

    def __init__(self, program: Program, rates: Mapping[int, float]) -> None:
        self._program = program
        self._known: dict[int, int | None] = {x: program.constant(r) for x, r in rates.items()}
        self._varying = set(rates)
        self._jumping: set[int] = set()

    def __call__(self, node: int) -> int | None:
        program, known = self._program, self._known
        for each in () if node in known else sorted(program.upstream([node]) - known.keys()):
            function, operands, numbers = program.nodes[each] or ("", (), ())
            known[each] = None
            if function == "is.na" or self._varying.isdisjoint(operands):
                continue
            self._varying.add(each)
            # A spline's pieces meet, although the choice between them jumps.
            read = operands[:1] if function == "piecewise" else operands
            if function in (*_STEPS, "%%") or not self._jumping.isdisjoint(read):
                self._jumping.add(each)
            if function not in _STEPS:
                known[each] = self._chained(each, function, operands, numbers)
        return known[node]

    def may_jump(self, node: int) -> bool:
        self(node)
        return node in self._jumping

    def _chained(
        self, node: int, function: str, operands: tuple[int, ...], numbers: tuple[float, ...]
    ) -> int | None:
        program, inner = self._program, [self._known[operand] for operand in operands]
        if function == "ifelse":
            if inner[1] is inner[2] is None:
                return None
            branches = [program.constant(0) if own is None else own for own in inner[1:]]
            return program.apply("ifelse", operands[0], *branches)
        one, parts = program.constant(1), []
        for position, own in enumerate(inner):
            if own is not None:
                outer = _partial(program, node, function, operands, numbers, position)
                parts.append(
                    own if outer == one else outer if own == one else program.apply("*", outer, own)
                )
        return reduce(lambda a, b: program.apply("+", a, b), parts) if parts else None


def _partial(
    program: Program,
    node: int,
    function: str,
    operands: tuple[int, ...],
    numbers: tuple[float, ...],
    position: int,
) -> int:
    """The derivative of a function in one of its operands."""
    apply, number = program.apply, program.constant
    x, other, one = operands[position], operands[position - 1], number(1)

    def over(denominator: int, numerator: float = 1) -> int:
        return apply("/", number(numerator), denominator)

    def negative(value: int) -> int:
        return apply("-", number(0), value)

    def one_less_square() -> int:
        return apply("*", apply("-", one, x), apply("+", one, x))

    def one_plus_square(value: int) -> int:
        return apply("+", one, apply("*", value, value))

    def share_if_below(low: int, high: int) -> int:
        return apply("/", apply("+", apply("<", low, high), apply("<=", low, high)), number(2))

    def of_power() -> int:
        if position:
            return apply("*", node, apply("log", other))
        return apply("*", other, apply("^", x, apply("-", other, one)))

    def of_pieces() -> int:
        width, table = int(numbers[0]), []
        for start in range(1, len(numbers), width):
            origin, *coefficients = numbers[start : start + width]
            powers = range(width - 2, 0, -1)
            table += [origin, 0.0, *(k * c for k, c in zip(powers, coefficients, strict=False))]
        return apply("piecewise", *operands, numbers=[width, *table])

    rules: dict[str, Callable[[], int]] = {
        "+": lambda: one,
        "-": lambda: number(-1) if position else one,
        "*": lambda: other,
        "/": lambda: negative(apply("/", node, x)) if position else over(other),
        "^": of_power,
        "%%": lambda: negative(apply("floor", apply("/", other, x))) if position else one,
        "pmin": lambda: share_if_below(x, other),
        "pmax": lambda: share_if_below(other, x),
        "piecewise": of_pieces,
        "abs": lambda: apply("sign", x),
        "log": lambda: over(x),
        "log2": lambda: over(x, 1 / math.log(2)),
        "log10": lambda: over(x, 1 / math.log(10)),
        "log1p": lambda: over(apply("+", one, x)),
        "exp": lambda: node,
        "expm1": lambda: apply("exp", x),
        "sqrt": lambda: over(node, 0.5),
        "sin": lambda: apply("cos", x),
        "cos": lambda: negative(apply("sin", x)),
        "tan": lambda: one_plus_square(node),
        "asin": lambda: over(apply("sqrt", one_less_square())),
        "acos": lambda: over(apply("sqrt", one_less_square()), -1),
        "atan": lambda: over(one_plus_square(x)),
        "sinh": lambda: apply("cosh", x),
        "cosh": lambda: apply("sinh", x),
        "tanh": lambda: over(program.power(apply("cosh", x), 2)),
        "asinh": lambda: over(apply("cosh", node)),
        "acosh": lambda: over(apply("sqrt", negative(one_less_square()))),
        "atanh": lambda: over(one_less_square()),
    }
    return rules[function]()
