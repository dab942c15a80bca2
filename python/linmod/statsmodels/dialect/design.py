"""Compiled variables, laid out in patsy's columns."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from linmod.design import Design, Factor, Numeric, Part
from linmod.formula import Name, Terms

from .levels import contrast_matrix, level_label, position
from .terms import PatsyFormula, coded_terms

# The values of each factor's levels, by its place among the variables.
LevelValues: TypeAlias = Mapping[int, Sequence[Hashable]]


class TermSpan(NamedTuple):
    """Where a term is, among the design's blocks and among the columns."""

    label: str
    variables: frozenset[int]
    blocks: range
    columns: range


class BlockDesign(Design):
    """A design whose terms are patsy's blocks. One of patsy's terms may have several, or none."""

    def __init__(self, compiled: Design, formula: PatsyFormula, levels: LevelValues) -> None:
        self.program, self.variables = compiled.program.copy(), list(compiled.variables)
        self.coded_terms = coded_terms(formula.terms, frozenset(levels))
        self.parts, members = [], []
        self.patsy_names, self.patsy_terms = list[str](), list[TermSpan]()
        code = cache(lambda *key: self._code(formula, levels, *key))
        for term, blocks in self.coded_terms:
            first_block, first_column = len(self.parts), len(self.patsy_names)
            for block in blocks if term else ():
                indices, parts, names = zip(*(code(*key) for key in block), strict=True)
                if all(names):  # a single level has no contrasts
                    members.append(indices)
                    self.parts.append(list(parts))
                    # The first variable varies fastest.
                    self.patsy_names += [":".join(x[::-1]) for x in product(*names[::-1])]
            self.patsy_names += [] if term else ["Intercept"]
            label = ":".join(formula.variables[index].label for index in term) or "Intercept"
            spans = range(first_block, len(self.parts)), range(first_column, len(self.patsy_names))
            self.patsy_terms.append(TermSpan(label, frozenset(term), *spans))
        plain = compiled.terms
        added = tuple(Name(own.label) for own in self.variables[len(plain.variables) :])
        sources = plain.variables + added
        terms = Terms(plain.text, plain.response, sources, tuple(members), plain.intercept)
        known = compiled.recipe, compiled.learnt, self.program, self.variables, compiled.responses
        super().__init__(terms, *known, None, compiled.weight)

    def parts_of(self, terms: Terms) -> list[list[Part]]:
        return self.parts

    def _code(
        self, formula: PatsyFormula, levels: LevelValues, index: int, is_full: bool
    ) -> tuple[int, Part, list[str]]:
        """A variable in a block: its place in the design, its part, and its columns' names."""
        variable, compiled = formula.variables[index], self.variables[index]
        label = variable.label
        if not isinstance(compiled, Factor):
            width = len(compiled.suffixes)
            is_basis = width > 1 or label.startswith(("bs(", "cr(", "cc("))
            names = [f"{label}[{column}]" for column in range(width)] if is_basis else [label]
            return index, ("numeric", compiled.node, width), names
        is_treated, own = variable.contrast == "Treatment", levels[index]
        baseline = position(label, own, variable.level if is_treated else None, 0)
        # As a logical factor does, it keeps the levels that have no rows.
        self.variables[index] = compiled._replace(contrast=("treatment", baseline), is_logical=True)
        if is_treated:
            names = [f"{label}[{'' if is_full else 'T.'}{level_label(x)}]" for x in own]
            if not is_full:
                del names[baseline]
            part = "indicators" if is_full else "contrasts", sorted(levels).index(index), 0
            return index, part, names
        # Any other contrast is a few numeric columns, each looked up by the level's code.
        coding = contrast_matrix(variable, own, is_full)
        matrix, suffixes = coding.matrix, coding.column_suffixes
        code, program = compiled.node, self.program
        tables = [[2, *(x for value in column for x in (0, value))] for column in matrix.T.tolist()]
        nodes = [program.apply("piecewise", code, code, numbers=table) for table in tables]
        first = program.consecutive(nodes)[0] if nodes else code
        self.variables.append(Numeric(label, first, suffixes))
        names = [label + suffix for suffix in suffixes]
        return len(self.variables) - 1, ("numeric", first, len(nodes)), names


_kept: WeakKeyDictionary[Design, tuple[str, BlockDesign]] = WeakKeyDictionary()


def laid_out(compiled: Design, formula: PatsyFormula, levels: LevelValues) -> BlockDesign:
    """It is kept as long as the compiled design is, since it takes longer than a small fit."""
    written = repr(levels)  # the levels 1 and 1.0 are equal, but have different names
    if _kept.get(compiled, ("",))[0] != written:
        _kept[compiled] = written, BlockDesign(compiled, formula, levels)
    return _kept[compiled][1]
