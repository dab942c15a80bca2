"""A section through a model: one column varies, one factor splits, and the rest are held."""

from copy import copy
from functools import cached_property

import numpy as np

from linmod.data import Column, Floats, Frame, Indices, Labels, Numbers
from linmod.design import Factor
from linmod.design.inputs import LevelInput
from linmod.errors import LinmodError, listed, suggest
from linmod.estimate.record import Estimate
from linmod.formula import column_names

from .canvas import PALETTE, axis_unit
from .groups import Groups, groups_of
from .text import name_of

# A numeric column with more values than this is a measurement, not a set of groups.
_MOST_VALUES = 12


class Section:
    """A model's fitted rows and columns; and once `along` has chosen it, one way through them."""

    x: str
    """The name of the column that varies."""
    across: Groups | None
    """Its levels, if it is a factor."""
    by: Groups | None
    """The levels that get a line each."""
    held: dict[str, Column]

    def __init__(self, fit: Estimate, purpose: str) -> None:
        self.fit, self.design = fit, fit.design
        self.frame = fit.source.whole(purpose)
        weights = fit.per_row(purpose, "weight")[0]
        self.rows: Indices = np.flatnonzero(weights > 0)
        self.weights = weights[self.rows]

        terms, kinds = self.design.terms, self.design.kinds
        self.reads = {
            str(expr): [name for name in column_names(expr) if name in kinds]
            for expr in (*terms.variables, *terms.offsets)
        }
        in_terms = {index for term in terms.terms for index in term}
        for index in set(range(len(terms.variables))) - in_terms:  # an instrument has no effect
            self.reads[str(terms.variables[index])] = []
        absorbed = (expr for effect in terms.effects for expr in effect.factors + effect.slopes)
        self.absorbed = {name for expr in absorbed for name in column_names(expr) if name in kinds}
        read = dict.fromkeys(name for own in self.reads.values() for name in own)
        self.names = [name for name in read if name not in self.absorbed]
        self._typical_values: dict[str, Column] = {}

    def along(self, x: str | None, by: str | bool | None) -> "Section":
        """None leaves the choice of `x` or of `by` to the model, and `by=False` gives one line."""
        if self.design.program.shifts:
            raise LinmodError(
                "A lag reads other rows, so this model is no curve in one row's columns. "
                "Use plot_partial(), or make the lag a column first."
            )
        new = copy(self)
        new.choose(x, by)
        return new

    def choose(self, x: str | None, by: str | bool | None) -> None:
        self.x = self._only_column() if x is None else self._column(x, "x")
        self.across = self._by_column(self.x) if self._is_factor(self.x) else None
        if isinstance(by, bool | None):
            self.by = None if by is False else self._own_groups()
        else:
            self.by = self._named_groups(by)
        varied = [self.x, *(self.by.columns if self.by else ())]
        self.held = {name: self._held(name) for name in self.names if name not in varied}

    def choices(self) -> list[str]:
        """The columns that could be `x`."""
        if not self.names:
            raise LinmodError("The model has no column to plot against. Try plot() or plot_coef().")
        return self.names

    def _held(self, name: str) -> Column:
        if name not in self._typical_values:
            self._typical_values[name] = self._typical(name)
        return self._typical_values[name]

    def floats(self, name: str) -> Floats:
        column = self.frame.column(name)
        values = (
            column.floats() if isinstance(column, Numbers) else column.code_array().astype(float)
        )
        return values if len(values) == len(self.rows) else values[self.rows]

    def frame_at(self, x: Floats, codes: Indices) -> Frame:
        """New rows with these values of x, or codes of its levels, and these codes of `by`."""
        frame, first = Frame(None, self.names, len(x)), np.zeros(len(x), dtype=np.intp)
        frame.columns = {name: value.take(first) for name, value in self.held.items()}
        # The effects are held at those of one fitted row, since not all levels go together.
        frame.columns |= {
            name: self.frame.column(name).take(self.rows[first]) for name in self.absorbed
        }
        frame.columns |= {name: own.take(codes) for name, own in self._by_examples.items()}
        if self.across is None:
            frame.columns[self.x] = Numbers(x, len(x), self.frame.column(self.x).kind)
        else:
            frame.columns[self.x] = self._x_examples.take(x.astype(np.intp))
        return frame

    def describe_held(self) -> str:
        def describe(name: str, value: Column) -> str:
            if isinstance(value, Labels) or value.kind in ("logical", "date"):
                shown = "".join(value.labels().levels(np.ones(1, dtype=bool)))
                return f"{name} = {shown[:10] if value.kind == 'date' else shown}"
            days = " days" * (value.kind == "duration")
            return f"{name} = {value.floats()[0] / axis_unit(value):.4g}{days}"

        held = [describe(name, value) for name, value in self.held.items()]
        return listed([*["the average of the effects"] * bool(self.absorbed), *held])

    @property
    def is_adjusted(self) -> bool:
        """Whether anything is held, so that the line differs from the fitted values."""
        return bool(self.held or self.absorbed)

    def typical_x(self) -> float:
        """The commonest level's code, or the mean."""
        if self.across:
            return float(np.bincount(self.across.codes).argmax())
        return float(np.nanmean(self.floats(self.x)))

    @cached_property
    def _by_examples(self) -> dict[str, Column]:
        return self._examples(self.by) if self.by else {}

    @cached_property
    def _x_examples(self) -> Column:
        assert self.across is not None
        return self._examples(self.across)[self.x]

    def _examples(self, groups: Groups) -> dict[str, Column]:
        """The columns of one row from each level: its middle one, if the level is a range."""
        rows = np.full(len(groups.levels), self.rows[0])
        if self._is_factor(groups.columns[0]) or groups.label == groups.columns[0]:
            rows[groups.codes] = self.rows
        else:
            order = np.lexsort((self.floats(groups.columns[0]), groups.codes))
            counts = np.bincount(groups.codes, minlength=len(rows))
            rows = self.rows[order[np.cumsum(counts) - counts // 2 - 1]]
        return {name: self.frame.column(name).take(rows) for name in groups.columns}

    def _typical(self, name: str) -> Column:
        """A factor's commonest level, or a number's mean."""
        column = self.frame.column(name)
        if self._is_factor(name):
            codes = groups_of(self.frame, name, self.rows).codes
            return column.take(self.rows[[np.argmax(codes == np.bincount(codes).argmax())]])
        values = self.floats(name)
        values = values[~np.isnan(values)] if np.isnan(values).any() else values
        if any(name in self.reads[factor.label] for factor in self.design.factors):
            # The mean could fall in a level that the fit never saw.
            return Numbers(np.quantile(values, [0.5], method="lower"), 1, column.kind)
        return Numbers(values.mean(keepdims=True), 1, column.kind)

    def _factor_of(self, name: str) -> Factor | None:
        """The factor whose levels are a column's own values."""
        for factor in self.design.factors:
            source = self.design.program.inputs.get(factor.node)
            if isinstance(source, LevelInput) and source.origin[:2] == (name, None):
                return factor
        return None

    def _is_factor(self, name: str) -> bool:
        is_labels = self.frame.column(name).kind in ("text", "category", "logical")
        return is_labels or self._factor_of(name) is not None

    def _is_dummy(self, name: str) -> bool:
        values = self.floats(name)
        return set(values[:100]) <= {0, 1} and set(np.unique(values)) == {0, 1}

    def _by_factor(self, factor: Factor, label: str) -> Groups:
        codes = self.design.program.values(factor.node, self.frame)[self.rows].astype(np.intp)
        return Groups(label, list(factor.levels), codes, self.reads[factor.label])

    def _by_column(self, name: str) -> Groups:
        factor = self._factor_of(name)
        return self._by_factor(factor, name) if factor else groups_of(self.frame, name, self.rows)

    def _only_column(self) -> str:
        numeric = [n for n in self.choices() if not self._is_factor(n) and not self._is_dummy(n)]
        if len(choices := numeric or self.names) > 1:
            raise LinmodError(
                f"Name the column to plot against, as in plot_fit({choices[0]!r}). "
                f"The model has {listed(self.names)}."
            )
        return choices[0]

    def _column(self, asked: str, option: str) -> str:
        """A column of the model, given by its name or by a variable that is made from it alone."""
        if isinstance(asked, str):
            if asked in self.names:
                return asked
            for label, names in self.reads.items():
                if (
                    label.replace(" ", "") == asked.replace(" ", "")
                    and len(names) == 1
                    and names[0] in self.names
                ):
                    return names[0]
        shown = repr(asked) if isinstance(asked, str) else f"a value of type {type(asked).__name__}"
        raise LinmodError(
            f"{option} must name a column among the model's predictors, not {shown}."
            f"{suggest(asked, self.names)} It has {listed(self.names) or 'none'}."
        )

    def _named_groups(self, by: str) -> Groups:
        factors = [
            f
            for f in self.design.factors
            if self.reads[f.label] and not self.absorbed.intersection(self.reads[f.label])
        ]
        if self.across:  # its levels are on the axis already
            factors = [f for f in factors if self.x not in self.reads[f.label]]
        for factor in factors:
            if factor.label.replace(" ", "") == str(by).replace(" ", ""):
                return self._by_factor(factor, factor.label)
        name = self._column(by, "by")
        if name == self.x:
            raise LinmodError(f"x and by are both {name!r}. Leave by= out, or name another column.")
        groups = self._by_column(name)
        if self._is_factor(name) or len(groups.levels) <= _MOST_VALUES:
            return groups
        for factor in factors:
            if self.reads[factor.label] == [name]:
                return self._by_factor(factor, factor.label)
        raise LinmodError(
            f"by={name!r} has {len(groups.levels):,} values, too many for a line each. "
            f"Name a factor, or make one in the formula, as in cut({name}, 3)."
        )

    def _own_groups(self) -> Groups | None:
        """The model's first 0/1 column or factor of a few levels, above all one that x meets."""
        variables, terms = self.design.variables, self.design.terms
        with_x = {i for i, v in enumerate(variables) if self.x in self.reads[v.label]}
        partners = {i for term in terms.terms if with_x.intersection(term) for i in term}
        for index in sorted(range(len(variables)), key=lambda i: i not in partners):
            variable, names = variables[index], self.reads[variables[index].label]
            if index in with_x or not names or self.absorbed.intersection(names):
                continue
            if isinstance(variable, Factor) and len(variable.levels) > len(PALETTE):
                continue
            if isinstance(variable, Factor):
                is_plain = self._factor_of(names[0]) is variable
                label = names[0] if is_plain else name_of(terms.variables[index])
                return self._by_factor(variable, label)
            if len(names) == 1 and self._is_dummy(names[0]):
                return self._by_column(names[0])
        return None
