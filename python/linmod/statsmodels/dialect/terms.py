"""patsy's terms. Their order, their variables' order and their coding all differ from R's."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import patsy
from patsy.redundancy import pick_contrasts_for_term

from linmod.errors import FormulaError
from linmod.formula import Binary, Call, Expr, Group, Name, Number, Unary, error_at
from linmod.formula.algebra import MAX_POWER, MAX_TERMS
from linmod.formula.parser import parse_sides

from .spelling import PatsyVariable, Speller

Term = tuple[int, ...]  # variables, in written order. The intercept has none.
# Some of a term's columns: its variables, and whether each has a column for every level.
CodedBlock = tuple[tuple[int, bool], ...]
_Sum = dict[frozenset[int], Term]

_MOST_PRODUCTS = 2_000_000
_MOST_FACTORS = 10  # in one term, whose coding looks at each subset of them


class PatsyFormula(NamedTuple):
    response: PatsyVariable
    variables: tuple[PatsyVariable, ...]
    terms: tuple[Term, ...]
    borrowed: tuple[str, ...]  # the functions that NumPy or patsy computes


@lru_cache(maxsize=256)
def read_formula(text: str, own_functions: tuple[str, ...]) -> PatsyFormula:
    left, right = parse_sides(text, is_python=True)
    if left is None:
        raise FormulaError("The formula needs a response before the ~, as in 'y ~ x'.")
    algebra = _Algebra(Speller(text, own_functions))
    responses = list(algebra.terms(left)[0].values())
    if list(map(len, responses)) != [1]:
        message = "Only one response is supported. Put arithmetic inside I(), as in I(a - b)."
        raise error_at(text, left.span, message)
    found, intercept = algebra.terms(right)
    terms, intercept = list(found.values()), intercept is not False
    if not terms and not intercept:
        raise error_at(text, right.span, "The formula has no terms, and no intercept.")
    used = {old: new for new, old in enumerate(dict.fromkeys(chain(*terms)))}
    renumbered = tuple(tuple(used[index] for index in term) for term in terms)
    variables = tuple(algebra.variables[index] for index in used)
    response, borrowed = algebra.variables[responses[0][0]], tuple(algebra.speller.borrowed)
    return PatsyFormula(response, variables, ((),) * intercept + renumbered, borrowed)


def _sum_of(terms: Iterable[Term]) -> _Sum:
    """Of `a:b` and `b:a`, the first stays."""
    found: _Sum = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return found


class _Algebra:
    def __init__(self, speller: Speller) -> None:
        self.speller = speller
        self.variables: list[PatsyVariable] = []
        self.index: dict[str, int] = {}
        self.products = 0

    def error(self, node: Expr, message: str) -> FormulaError:
        return error_at(self.speller.text, node.span, message)

    def terms(self, node: Expr) -> tuple[_Sum, bool | None]:
        """The terms, and whether the intercept is added, removed or not mentioned."""
        steps = []  # a long sum leans to the left, so it is walked by a loop
        while isinstance(node, Binary) and node.op in ("+", "-", "*", "/", ":", "^"):
            steps.append(node)
            node = node.left
        left, intercept = self.operand(node)
        for step in reversed(steps):
            right, mention = ({}, None) if step.op == "^" else self.terms(step.right)
            if step.op not in "+-":
                if intercept or mention:
                    raise self.error(step, "The intercept cannot be in an interaction.")
                intercept = None
            elif mention or isinstance(step.right, Number):  # not a removal within brackets
                intercept = mention == (step.op == "+")
            if step.op == "-":
                for key in right:
                    left.pop(key, None)
            elif step.op == ":":
                left = self.product(left, right, step)
            else:
                for key, term in self.added(left, right, step).items():
                    left.setdefault(key, term)
            if len(left) > MAX_TERMS:
                raise self.error(step, f"This expands to over {MAX_TERMS:,} terms.")
        return left, intercept

    def added(self, left: _Sum, right: _Sum, step: Binary) -> _Sum:
        """The terms that an operator puts after those on its left."""
        if step.op == "^":
            power = step.right.value if isinstance(step.right, Number) else 0
            if power not in range(1, MAX_POWER + 1):
                raise self.error(step, "** needs a whole number. For a power, write I(x ** 0.5).")
            powers = [left]
            for _ in range(min(int(power), len(left)) - 1):
                powers.append(self.product(left, powers[-1], step))
            return _sum_of(chain(*(terms.values() for terms in powers)))
        if step.op == "+":
            return right
        if step.op == "/":
            return self.product(_sum_of([tuple(chain(*left.values()))]), right, step)
        return _sum_of([*right.values(), *self.product(left, right, step).values()])

    def product(self, left: _Sum, right: _Sum, node: Expr) -> _Sum:
        self.products += len(left) * len(right)
        if self.products > _MOST_PRODUCTS:
            raise self.error(node, "The formula has too many interactions. Write a smaller model.")
        return _sum_of(a + b for a in left.values() for b in right.values())

    def operand(self, node: Expr) -> tuple[_Sum, bool | None]:
        if isinstance(node, Group):
            return self.terms(node.inner)
        if isinstance(node, Unary) and node.op == "+":
            return self.terms(node.operand)
        if isinstance(node, Unary) and node.op == "-" and isinstance(node.operand, Number):
            return {}, not self.operand(node.operand)[1]
        if isinstance(node, Number) and node.value in (0, 1):
            return {}, bool(node.value)
        if not isinstance(node, Name | Call | Binary) or node == Name("."):
            message = "This is not a term. Name a column, quote it with Q(), or compute it in I()."
            raise self.error(node, message)
        variable = self.speller.variable(node)
        index = self.index.setdefault(variable.label, len(self.variables))
        if index == len(self.variables):
            self.variables.append(variable)
        return _sum_of([(index,)]), None


@lru_cache(maxsize=256)
def coded_terms(
    terms: tuple[Term, ...], factors: frozenset[int]
) -> tuple[tuple[Term, tuple[CodedBlock, ...]], ...]:
    """The terms in patsy's order, each with the blocks of columns that no earlier term spans.

    Terms with the same numeric variables go together, by degree. Those with none come first.
    """
    families: dict[frozenset[int], list[Term]] = {frozenset(): []}
    for term in terms:
        families.setdefault(frozenset(term) - factors, []).append(term)
    coded = []
    for family in families.values():
        spanned: set[object] = set()
        for term in sorted(family, key=len):
            if len(factors.intersection(term)) > _MOST_FACTORS:
                raise FormulaError(f"A term can cross at most {_MOST_FACTORS} factors.")
            blocks = tuple(
                tuple((i, coding.get(i, False)) for i in term if i in coding or i not in factors)
                for coding in pick_contrasts_for_term(
                    patsy.Term(term), set(term) - factors, spanned
                )
            )
            coded.append((term, blocks))
    return tuple(coded)
