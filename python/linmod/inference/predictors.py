"""What a user can name and set in a model: a column of numbers, or a factor.

Setting one sets every node that reads it, so that `x` and `I(x^2)` move together, as do
`factor(cyl)` and `cyl:x`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linmod.data import MICROSECONDS_PER_DAY, Array, Floats, Kind, as_frame, level_name
from linmod.design import Design, Factor
from linmod.design.inputs import CallInput, LevelInput, MatchInput, NumberInput, calls_among
from linmod.design.program import Input
from linmod.errors import LinmodError, listed, suggest
from linmod.formula import column_names
from linmod.report.labels import bare

from .new_rows import is_vector


class Predictor(NamedTuple):
    name: str
    nodes: tuple[int, ...]
    factor: Factor | None = None
    aliases: tuple[str, ...] = ()
    kind: Kind = "number"

    @property
    def unit(self) -> float:
        """Of its nodes. Times count in days."""
        return MICROSECONDS_PER_DAY if self.kind in ("date", "duration") else 1.0

    def is_called(self, name: str) -> bool:
        """By its column or its label, whatever the spaces and back-quotes."""
        return bare(name) in map(bare, (self.name, *self.aliases[:1]))

    def written(self, value: float) -> str:
        if self.kind == "date":
            return str(np.datetime64(round(value / 1e6), "s")).removesuffix("T00:00:00")
        value /= self.unit
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


class Values(NamedTuple):
    """Some values of a predictor."""

    predictor: Predictor
    labels: list[str]
    shown: Array  # as a table's column
    table: Floats  # a row for each value, and a column for each of the predictor's nodes


def _column_read(source: Input | None) -> str | None:
    """The column that an input reads as it is."""
    if isinstance(source, LevelInput):
        origin = source.origin
        is_plain = origin.node is None and origin.call is None and not origin.renamed
        return origin.label if is_plain else None
    return source.label if isinstance(source, NumberInput | MatchInput) else None


class Predictors:
    """Those of a design, in the formula's order."""

    def __init__(self, design: Design) -> None:
        self._design, program = design, design.program
        # The nodes that each term is computed from, and then those of the offset.
        variables = design.variables
        roots = ([node for i in term for node in variables[i].nodes] for term in design.terms.terms)
        self.reads = [*map(program.upstream, roots), program.upstream([design.offset])]
        used = set().union(*self.reads)
        self._inputs = {node: own for node, own in program.inputs.items() if node in used}
        by_column: dict[str | None, list[int]] = {}
        for node, source in self._inputs.items():
            by_column.setdefault(_column_read(source), []).append(node)

        found: dict[str, Predictor] = {}
        for expr, variable in zip(design.terms.variables, design.variables, strict=True):
            if not isinstance(variable, Factor) or variable.node not in used:
                continue
            read = program.inputs.get(variable.node)
            column = None if isinstance(read, MatchInput) else _column_read(read)
            is_tied = column is not None and design.kinds[column] not in ("date", "duration")
            nodes = dict.fromkeys([variable.node, *(by_column[column] if is_tied else ())])
            name = column or variable.label
            own = found.setdefault(name, Predictor(name, tuple(nodes), variable))
            # A function of several columns, such as interaction(g, h), goes by none of them.
            columns = [x for x in column_names(expr) if x in design.kinds]
            short = columns[:1] if len(columns) == 1 or variable.indicated else []
            found[name] = own._replace(aliases=(*own.aliases, variable.label, *short))
        self._factors = list(found.values())
        owned = {node for factor in self._factors for node in factor.nodes}
        numbers: dict[str, Predictor] = {}
        for node, source in self._inputs.items():
            if node not in owned and not isinstance(source, LevelInput | MatchInput):
                name, kind = source.label, getattr(source, "kind", "number")
                if isinstance(source, CallInput) and (source.position or self._has_more(source)):
                    name += str(source.position + 1)
                earlier = numbers[name].nodes if name in numbers else ()
                numbers[name] = Predictor(name, (*earlier, node), kind=kind)  # type: ignore[arg-type]
        self._numbers = numbers
        self.every = sorted([*self._factors, *numbers.values()], key=lambda own: own.nodes[0])

    def _has_more(self, call: CallInput) -> bool:
        return call._replace(position=1) in self._inputs.values()

    def sources(self, predictor: Predictor) -> set[int]:
        """The inputs that a predictor is computed from."""
        return self._design.program.upstream(predictor.nodes[:1]) & self._inputs.keys()

    def is_implied(self, predictor: Predictor, given: Iterable[int] = ()) -> bool:
        """Whether a factor such as `I(g == "a")` is decided by other factors and these nodes."""
        others = (own for own in self._factors if own is not predictor)
        known = {node for own in others for node in own.nodes}
        is_column = len(predictor.nodes) > 1 or predictor.name in self._design.kinds
        return not is_column and self.sources(predictor) <= known.union(given)

    def hidden_in(self, predictor: Predictor) -> list[str]:
        """The user's own functions that read a column of numbers."""
        program, found = self._design.program, []
        for call in calls_among(self._inputs.values()):
            read = program.upstream(x for _, kind, x in call.arguments if kind == "node")
            found += [call.label] if not read.isdisjoint(predictor.nodes) else []
        return list(dict.fromkeys(found))

    def find(self, name: str, wants_factor: bool = False) -> list[Predictor]:
        """By its column or its label, or several joined as in `g:h`."""
        numbers = [own for own in self._numbers.values() if own.is_called(name)]
        exact = [own for own in self._factors if own.is_called(name)]
        near = [own for own in self._factors if bare(name) in map(bare, own.aliases)]
        for found in (exact, near) if wants_factor else (numbers, exact, near):
            if len(found) == 1:
                return found
        if ":" in name:
            return [own for part in name.split(":") for own in self.find(part, wants_factor)]
        what, known = ("factor", self._factors) if wants_factor else ("variable", self.every)
        names = [own.name for own in known]
        way_out = f"Its {what}s are {listed(names, 12)}." if names else "It has none."
        if numbers:
            way_out += f" For a number, give its values too: at={{{name!r}: [...]}}."
        raise LinmodError(f"{name!r} is not a {what} of the model.{suggest(name, names)} {way_out}")

    def levels(self, predictor: Predictor, chosen: Sequence[str] | None = None) -> Values:
        """Some of a factor's levels; by default, all."""
        assert predictor.factor is not None
        levels = predictor.factor.levels
        codes = {level: code for code, level in enumerate(levels)}
        names = list(levels if chosen is None else chosen)
        if unknown := [name for name in names if name not in codes]:
            raise LinmodError(
                f"{predictor.name} has no level {unknown[0]!r}.{suggest(unknown[0], levels)} "
                f"Its levels are {listed(map(repr, levels))}."
            )
        tied = [[_at_level(self._inputs[node], x) for x in names] for node in predictor.nodes[1:]]
        table = np.array([[codes[name] for name in names], *tied], dtype=float).T
        return Values(predictor, names, np.array(names, dtype=object), table)

    def settings(self, at: Mapping[str, object] | None) -> dict[str, Values]:
        """The values that `at=` gives, by predictor."""
        if not isinstance(at, Mapping | None):
            raise LinmodError('at= gives values by name, as in at={"x": [1, 2]}.')
        found = {}
        for name, given in (at or {}).items():
            values = list(given) if is_vector(given) else [given]  # type: ignore[call-overload]
            predictor, *others = self.find(str(name))
            if others or not values:
                raise LinmodError(f"at= needs one or more values of one variable for {name!r}.")
            if calls := self.hidden_in(predictor):
                raise LinmodError(
                    f"at= cannot set {name} inside your own {calls[0]}. Write the function's "
                    "arithmetic in the formula, or use predict()."
                )
            if predictor.factor is None:
                found[predictor.name] = self._numbers_at(predictor, values)
            else:
                found[predictor.name] = self.levels(predictor, list(map(level_name, values)))
        return found

    def _numbers_at(self, predictor: Predictor, values: list[object]) -> Values:
        try:
            if predictor.kind in ("date", "duration"):
                times = [np.datetime64(x, "us") if isinstance(x, str) else x for x in values]
                frame = as_frame({predictor.name: times})
                numbers = self._design.program.values(predictor.nodes[0], frame)
                labels = [level_name(value) for value in values]
                shown = np.array(labels, dtype=object)
            else:
                shown = numbers = np.array(values, dtype=float).reshape(len(values))
                labels = [level_name(value) for value in numbers.tolist()]
        except (TypeError, ValueError):
            numbers = np.array([math.nan])
        if not np.isfinite(numbers).all():
            what = "finite numbers" if predictor.unit == 1 else f"{predictor.kind}s"
            raise LinmodError(
                f"at= needs {what} for {predictor.name}, not {listed(map(repr, values))}."
            )
        return Values(
            predictor, labels, shown, np.repeat(numbers[:, None], len(predictor.nodes), 1)
        )


def _at_level(source: Input, name: str) -> float:
    """What an input reads where its column has this level."""
    if isinstance(source, LevelInput):
        return source.codes.get(name, math.nan)
    if isinstance(source, MatchInput):
        return name in source.names
    return float({"TRUE": 1, "FALSE": 0}.get(name, name))
