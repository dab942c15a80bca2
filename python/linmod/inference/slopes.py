"""Average marginal effects: the change in the model's rows, averaged over the fitted ones."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from linmod.data import Array, CoreInput, Floats, Inputs
from linmod.design import Design, Program
from linmod.design.calculus import Derivative, Substitution
from linmod.design.inputs import LevelInput
from linmod.errors import LinmodError, as_names, listed
from linmod.estimate import precise
from linmod.estimate.precise import Reals
from linmod.estimate.record import Estimate
from linmod.estimate.rows import Rows
from linmod.estimate.tails import check_level
from linmod.formula import column_names
from linmod.report.keyed import Keyed
from linmod.report.table import Table

from .model_rows import Averages, Change, Supplied, blank_statements, require_room, roots_of_terms
from .predictors import Predictor, Predictors, Values
from .statements import closing_notes, difference, evaluate
from .tables import inference

MAX_SLOPES = 10_000


class _Effect(NamedTuple):
    """A derivative, or levels against the baseline."""

    labels: list[str]
    terms: list[int]
    derivative: Change = int  # none, for a factor
    # For a factor that nothing else reads: a row for each level, which less the baseline it is.
    contrasts: Mapping[int, Floats] = {}
    # For any other, one level at a time: what its nodes are set to there, and at the baseline.
    settings: Sequence[dict[int, int]] = ({},)


class _Groups(NamedTuple):
    node: int
    size: int
    keys: dict[str, Array]


def slopes(
    fit: Estimate,
    x: str | Sequence[str] | None,
    by: str | Sequence[str] | None,
    at: Mapping[str, object] | None,
    level: float,
) -> Table:
    check_level(level)
    design, predictors = fit.design, Predictors(fit.design)
    program, settings = design.program.copy(), predictors.settings(at)
    is_fitted = program.read(Supplied("whether the row is fitted", np.empty(0)))
    groups = _groups(fit, predictors, program, by, settings)
    effects, notes = _effects(fit, predictors, program, x)
    sizes = [len(own.labels) for own in settings.values()]
    cells = [cell[::-1] for cell in np.ndindex(*reversed(sizes))]
    labels = [label for effect in effects for label in effect.labels]
    if (count := len(labels) * groups.size * len(cells)) > MAX_SLOPES:
        raise LinmodError(f"slopes() gives at most {MAX_SLOPES:,} slopes, not {count:,}.")
    statements = blank_statements(design, count, "slopes()")

    group = groups.node
    if has_gaps := _leaves_rows_out(fit):
        group = program.apply("ifelse", is_fitted, group, program.constant(np.nan))
    averages, asked = Averages(design, program, group, groups.size), []
    ends = list(accumulate(len(effect.labels) * groups.size for effect in effects))
    by_effect = np.split(statements.reshape(ends[-1], len(cells), -1), ends[:-1])
    for place, cell in enumerate(cells):
        fixed: dict[int, int] = {}
        for own, code in zip(settings.values(), cell, strict=True):
            fixed |= _replacements(program, own, code)
        for effect, rows in zip(effects, by_effect, strict=True):
            shares = {node: x.repeat(groups.size, axis=0) for node, x in effect.contrasts.items()}
            each = (Substitution(program, fixed | setting) for setting in effect.settings)
            blocks = [averages.ask(effect.terms, x, effect.derivative, shares) for x in each]
            asked.append((rows[:, place], blocks))
    has_rows = averages.take(_sums(fit, averages, program, groups.size > 1, has_gaps))
    for own_rows, blocks in asked:
        averages.read(blocks[0], own_rows)
        for baseline in blocks[1:]:
            averages.read(baseline, others := np.zeros_like(own_rows))
            own_rows[:] = difference(own_rows, others)

    which, group_of, cell_of = np.indices((len(labels), groups.size, len(cells))).reshape(3, -1)
    kept = np.flatnonzero(has_rows[group_of])
    estimate, se = evaluate(fit, statements[kept])
    keys = {name: values[group_of[kept]] for name, values in groups.keys.items()}
    for own, codes in zip(settings.values(), np.array(cells, int).T, strict=True):
        keys[own.predictor.name] = own.shown[codes[cell_of[kept]]]
    names = np.array(labels, dtype=object)[which[kept]]
    return Keyed.of(
        {"variable": names},
        keys,
        inference(estimate, se, fit.df_tests, level),
        title=f"Average slopes of {design.terms.response}, with {100 * level:g}% limits",
        notes=closing_notes(fit, estimate, notes),
    )


def _replacements(program: Program, values: Values, code: int) -> dict[int, int]:
    return dict(zip(values.predictor.nodes, map(program.constant, values.table[code]), strict=True))


def _effects(
    fit: Estimate, predictors: Predictors, program: Program, x: str | Sequence[str] | None
) -> tuple[list[_Effect], list[str]]:
    """What to estimate, and the notes on it. A variable that was named must have a slope."""
    chosen = [own for own in predictors.every if not (own.factor and predictors.is_implied(own))]
    if x is not None:
        chosen = [own for name in as_names("x", x) for own in predictors.find(name)]
    reads, effects, notes = predictors.reads, [], []
    for own in chosen:
        terms = [term for term, nodes in enumerate(reads) if not nodes.isdisjoint(own.nodes)]
        derivative = Derivative(program, dict.fromkeys(own.nodes, own.unit))
        jumps = [] if own.factor else _jumps(fit, derivative, own)
        if obstacle := _obstacle(fit, predictors, derivative, own, jumps):
            if x is not None:
                raise LinmodError(obstacle)
            notes.append(obstacle)
        elif own.factor is None:
            effects.append(_Effect([own.name], terms, derivative))
            notes += [f"The slope of {own.name} is per day."] if own.unit != 1 else []
            if jumps:
                notes.append(
                    f"A jump has no slope, so that of {own.name} leaves out any in {listed(jumps)}."
                )
        else:
            effects += _differences(fit.design, program, predictors.levels(own), terms)
    if not effects:
        raise LinmodError(" ".join(notes) or "The model has no variable to take a slope in.")
    return effects, notes


def _differences(
    design: Design, program: Program, values: Values, terms: list[int]
) -> list[_Effect]:
    own, names = values.predictor, values.labels
    assert own.factor is not None
    base = own.factor.contrast[1]
    codes = [code for code in range(len(names)) if code != base]
    labels = [f"{own.name}: {names[code]} - {names[base]}" for code in codes]
    others = [node for each in design.variables if each is not own.factor for node in each.nodes]
    if program.upstream([*others, own.factor.multiplier, design.offset]).isdisjoint(own.nodes):
        require_room(len(codes), len(names), "slopes()")
        contrasts = np.delete(np.eye(len(names)), base, axis=0)
        contrasts[:, base] = -1
        return [_Effect(labels, terms, contrasts={own.factor.node: contrasts})]
    baseline = _replacements(program, values, base)
    return [
        _Effect([label], terms, settings=(_replacements(program, values, code), baseline))
        for label, code in zip(labels, codes, strict=True)
    ]


def _jumps(fit: Estimate, derivative: Derivative, own: Predictor) -> list[str]:
    """The variables that are not continuous in a number."""
    design, found = fit.design, []
    for variable in design.variables:
        source = design.program.inputs.get(variable.node)
        # A factor such as factor(round(x)) is an input, whose labels come from a node.
        labelled = source.origin.node if isinstance(source, LevelInput) else None
        is_labelled = not design.program.upstream([labelled]).isdisjoint(own.nodes)
        if is_labelled or any(map(derivative.may_jump, variable.nodes)):
            found.append(variable.label)
    return found


def _obstacle(
    fit: Estimate, predictors: Predictors, derivative: Derivative, own: Predictor, jumps: list[str]
) -> str | None:
    """Why a variable has no slope, if it has none."""
    design = fit.design
    for effect in design.terms.effects:
        if any(own.name in column_names(expr) for expr in (*effect.factors, *effect.slopes)):
            return f"{own.name} is in the absorbed {effect} too, which slopes() cannot follow."
    if calls := predictors.hidden_in(own):
        return (
            f"{own.name} passes through your own {calls[0]}, whose derivative is not known. "
            "Write its arithmetic in the formula."
        )
    if own.factor or any(derivative(node) is not None for node in roots_of_terms(design)):
        return None
    if not jumps:
        return f"The model uses only whether {own.name} is missing, so it has no slope."
    factors = [factor.label for factor in design.factors if factor.label in jumps]
    way_out = f" For the size of the steps, use slopes({factors[0]!r})." if factors else ""
    return f"{own.name} enters only through {listed(jumps)}, and a jump has no slope.{way_out}"


def _groups(
    fit: Estimate,
    predictors: Predictors,
    program: Program,
    by: object,
    settings: Mapping[str, Values],
) -> _Groups:
    """The rows' groups: by the model's factors, or by any columns of data in memory."""
    node, count, keys = program.constant(0), 1, dict[str, Array]()
    for name in () if by is None else as_names("by", by):
        if name in settings:  # each of those values has its own slope already
            continue
        code, levels = _levels_by(fit, predictors, program, name)
        if count * len(levels) > MAX_SLOPES:
            raise LinmodError(
                f"by= makes over {MAX_SLOPES:,} groups. For some values of a number, use at=."
            )
        node = program.apply("+", node, program.apply("*", code, program.constant(count)))
        keys = {key: np.tile(values, len(levels)) for key, values in keys.items()}
        keys[name], count = np.repeat(np.array(levels, dtype=object), count), count * len(levels)
    return _Groups(node, count, keys)


def _levels_by(
    fit: Estimate, predictors: Predictors, program: Program, name: str
) -> tuple[int, Sequence[str]]:
    for own in predictors.every:
        if own.factor and own.is_called(name):
            return own.factor.node, own.factor.levels
    frame = fit.source.whole("slopes() by a column that is not among the factors").reopened()
    labels = frame.column(name).labels()
    levels = labels.levels()
    codes = {level: code for code, level in enumerate(levels)}
    return program.read(Supplied(name, labels.recoded([codes[x] for x in labels.names]))), levels


def _leaves_rows_out(fit: Estimate) -> bool:
    moments, design = fit.solution.moments, fit.design
    is_chosen = design.program.subset is not None or bool(design.terms.effects)
    return is_chosen or moments.dropped > 0 or moments.complete > moments.n


def _sums(
    fit: Estimate, averages: Averages, program: Program, is_grouped: bool, has_gaps: bool
) -> Reals:
    is_precise = fit.solution.is_ill_conditioned or fit.solution.is_precise
    _, *supplied = (own.values for own in program.inputs.values() if isinstance(own, Supplied))
    if not is_grouped and not averages.reads(own_inputs := fit.design.program.inputs):
        # Every row has the same slopes, so one will do, and a saved model can answer.
        row: Inputs = [*(None for _ in own_inputs), np.ones(1), *(np.zeros(1) for _ in supplied)]
        return averages.sums(row, 1, is_precise)
    work = partial(_of_rows, partial(averages.sums, is_precise=is_precise), supplied, has_gaps)
    return fit.over_rows("slopes()", work, precise.add)


def _of_rows(
    sums: "partial[Reals]", supplied: list[CoreInput], has_gaps: bool, fit: Estimate, rows: Rows
) -> Reals:
    # With no quantity wanted, this pass only checks that the data are unchanged.
    weights = fit.solution.per_row(rows.inputs, rows.role, ["weight"] if has_gaps else [])
    inputs = [*rows.inputs, weights[0] if has_gaps else None, *supplied]
    return sums(inputs, rows.frame.count_rows())
