"""A section through a model: one column varies, one factor splits, and the rest are held."""

from copy import copy
from typing import NamedTuple

import numpy as np

from linmod.caching import cached_property
from linmod.data import Column, Floats, Frame, Indices, Labels, Numbers
from linmod.design import Factor
from linmod.design.inputs import LevelInput
from linmod.errors import LinmodError, listed, suggest
from linmod.estimate.record import Estimate
from linmod.formula import column_names
from linmod.formula.syntax import unquoted
from linmod.report.labels import bare

from .canvas import PALETTE, axis_unit

# A numeric column with more values than this is a measurement, not a set of groups.
_MOST_VALUES = 12


class Split(NamedTuple):
    """The rows of a plot, by the levels of a factor or the values of a column."""

    label: str
    levels: list[str]
    codes: Indices  # for each row of the plot
    columns: list[str]  # those that decide a row's level


def split_by(frame: Frame, name: str, rows: Indices) -> Split:
    """A column's distinct values among some rows, in the order that a factor would have."""
    labels = frame.column(name).labels().take(rows)
    levels = labels.levels(np.ones(len(rows), dtype=bool))
    positions = {level: position for position, level in enumerate(levels)}
    table = np.array([*(positions.get(level, 0) for level in labels.names), len(levels)])
    codes = table[labels.code_array()]
    return Split(name, [*levels, "(missing)"][: codes.max() + 1], codes, [name])


class Section:
    """A model's fitted rows and columns; and once `along` has chosen it, one way through them."""

    x: str
    """The name of the column that varies."""
    across: Split | None
    """Its levels, if it is a factor."""
    by: Split | None
    """The levels that get a line each."""
    codes: Indices
    """Each row's line."""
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
        new.x = x = self._only_column() if x is None else self._column(x, "x")
        new.across = self._by_column(x) if self._is_factor(x) else None
        if isinstance(by, bool | None):
            new.by = None if by is False else self._own_split(x)
        else:
            new.by = self._named_split(x, by)
        new.codes = new.by.codes if new.by else np.zeros(len(self.rows), dtype=np.intp)
        held = [name for name in self.names if name not in (x, *(new.by.columns if new.by else ()))]
        known = self._typical_values  # which the sections of one fit share
        known |= {name: self._typical(name) for name in held if name not in known}
        new.held = {name: known[name] for name in held}
        return new

    def choices(self) -> list[str]:
        """The columns that could be `x`."""
        if not self.names:
            raise LinmodError("The model has no column to plot against. Try plot() or plot_coef().")
        return self.names

    def floats(self, name: str) -> Floats:
        column = self.frame.column(name)
        stored = column.floats() if isinstance(column, Numbers) else column.code_array()
        values = stored.astype(float, copy=False)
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

    def _examples(self, split: Split) -> dict[str, Column]:
        """The columns of one row from each level: its middle one, if the level is a range."""
        rows = np.full(len(split.levels), self.rows[0])
        if self._is_factor(split.columns[0]) or split.label == split.columns[0]:
            rows[split.codes] = self.rows
        else:
            order = np.lexsort((self.floats(split.columns[0]), split.codes))
            counts = np.bincount(split.codes, minlength=len(rows))
            rows = self.rows[order[np.cumsum(counts) - counts // 2 - 1]]
        return {name: self.frame.column(name).take(rows) for name in split.columns}

    def _typical(self, name: str) -> Column:
        """A factor's commonest level, or a number's mean."""
        column = self.frame.column(name)
        if self._is_factor(name):
            codes = split_by(self.frame, name, self.rows).codes
            return column.take(self.rows[[np.argmax(codes == np.bincount(codes).argmax())]])
        values = self.floats(name)
        values = values[~np.isnan(values)]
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

    def _by_factor(self, factor: Factor, label: str) -> Split:
        codes = self.design.program.values(factor.node, self.frame)[self.rows].astype(np.intp)
        return Split(label, list(factor.levels), codes, self.reads[factor.label])

    def _by_column(self, name: str) -> Split:
        factor = self._factor_of(name)
        return self._by_factor(factor, name) if factor else split_by(self.frame, name, self.rows)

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
                if bare(label) == bare(asked) and len(names) == 1 and names[0] in self.names:
                    return names[0]
        shown = repr(asked) if isinstance(asked, str) else f"a value of type {type(asked).__name__}"
        raise LinmodError(
            f"{option} must name a column among the model's predictors, not {shown}."
            f"{suggest(asked, self.names)} It has {listed(self.names) or 'none'}."
        )

    def _can_split(self, label: str) -> bool:
        return bool(self.reads[label]) and self.absorbed.isdisjoint(self.reads[label])

    def _named_split(self, x: str, by: str) -> Split:
        factors = [factor for factor in self.design.factors if self._can_split(factor.label)]
        if self._is_factor(x):  # its levels are on the axis already
            factors = [factor for factor in factors if x not in self.reads[factor.label]]
        for factor in factors:
            if bare(factor.label) == bare(str(by)):
                return self._by_factor(factor, factor.label)
        name = self._column(by, "by")
        if name == x:
            raise LinmodError(f"x and by are both {name!r}. Leave by= out, or name another column.")
        split = self._by_column(name)
        if self._is_factor(name) or len(split.levels) <= _MOST_VALUES:
            return split
        for factor in factors:
            if self.reads[factor.label] == [name]:
                return self._by_factor(factor, factor.label)
        raise LinmodError(
            f"by={name!r} has {len(split.levels):,} values, too many for a line each. "
            f"Name a factor, or make one in the formula, as in cut({name}, 3)."
        )

    def _own_split(self, x: str) -> Split | None:
        """The model's first 0/1 column or factor of a few levels, above all one that x meets."""
        variables, terms = self.design.variables, self.design.terms
        with_x = {i for i, v in enumerate(variables) if x in self.reads[v.label]}
        partners = {i for term in terms.terms if with_x.intersection(term) for i in term}
        for index in sorted(range(len(variables)), key=lambda i: i not in partners):
            variable, names = variables[index], self.reads[variables[index].label]
            if index in with_x or not self._can_split(variable.label):
                continue
            if isinstance(variable, Factor) and len(variable.levels) > len(PALETTE):
                continue
            if isinstance(variable, Factor):
                is_plain = self._factor_of(names[0]) is variable
                label = names[0] if is_plain else unquoted(terms.variables[index])
                return self._by_factor(variable, label)
            if len(names) == 1 and self._is_dummy(names[0]):
                return self._by_column(names[0])
        return None
