"""Predictions for levels that a fit never saw: the average of those at the levels that it did."""

from collections.abc import Callable, Iterator

import numpy as np

from linmod import _core
from linmod.data import Floats, Frame, Indices, Inputs, Mask, Numbers
from linmod.design import Design
from linmod.design.inputs import LevelInput
from linmod.errors import DataError, warn
from linmod.estimate.precise import Reals, rounded
from linmod.estimate.record import Estimate
from linmod.estimate.rows import Rows

from .model_rows import Averages, Supplied, blank_statements, roots_of_terms
from .statements import evaluate

# The model's rows are made this many numbers at a time.
_NUMBERS_AT_ONCE = 1 << 18


def fill_in(fit: Estimate, rows: Rows, unseen: str, results: Floats) -> Indices:
    """Writes the predictions for new levels, over their errors if there is a row for those."""
    for effect in fit.design.effects if unseen == "average" else ():
        try:
            effect.source.refuse_unseen(fit.design.program, rows.frame)
        except DataError as error:
            raise DataError(f"{error} An absorbed effect has no average to give.") from None

    def breaks_relation(inputs: Inputs) -> Mask:
        return np.asarray(fit.solution.per_row(inputs, "new", ["inestimable"])[0] == 1)

    filled: list[Indices] = [np.empty(0, np.intp)]
    check = breaks_relation if fit.aliased.any() else None
    moments, coefficients = fit.solution.moments, np.append(np.nan_to_num(fit.coef.values), 1)
    for places, own in averaged_rows(
        fit.design, moments.cell_weights, rows.frame, rows.inputs, unseen, check
    ):
        if len(results) == 1 and not (check or fit.solution.is_ill_conditioned):
            results[0, places] = rounded(own) @ coefficients
        else:
            results[:, places] = evaluate(fit, own)[: len(results)]
        filled.append(places)
    places = np.concatenate(filled)
    if count := np.isnan(results[0, places]).sum():
        warn(f"{count:,} of the predictions for new levels cannot be estimated, and will be NaN.")
    return places


def averaged_rows(
    design: Design,
    cell_weights: Callable[[list[int]], Floats | None],
    frame: Frame,
    inputs: Inputs,
    unseen: str,
    breaks_relation: Callable[[Inputs], Mask] | None = None,
) -> Iterator[tuple[Indices, Reals]]:
    """The complete rows whose level is to be averaged, and a statement for each, in pieces.

    Levels weigh as they did in the fitted rows. Those at which a row would break an aliasing
    relation are left out, so that a new class gets the average of its own school's.
    """
    program, flags = design.program, {}
    for index, factor in enumerate(design.factors):
        source = program.inputs.get(factor.node) if factor.node in design.predictor_nodes else None
        if not (isinstance(source, LevelInput) and source.is_averaged(unseen)):
            continue
        if (is_unseen := source.find_unseen(program, frame)).any():
            flags[index] = is_unseen
    if not flags:
        return
    weights = {index: cell_weights([index]) for index in flags}
    rows, count = np.flatnonzero(np.logical_or.reduce(list(flags.values()))), frame.count_rows()
    values = [None if own is None else Numbers(own, count).floats()[rows] for own in inputs]
    step = max(_NUMBERS_AT_ONCE // len(design.names), 1)
    for piece in (slice(start, start + step) for start in range(0, len(rows), step)):
        own = {
            node: None if x is None else x[piece]
            for node, x in zip(program.inputs, values, strict=True)
        }
        shares = {}
        for index, is_unseen in flags.items():
            if (weight := weights[index]) is None:
                raise DataError(
                    f"{design.factors[index].label} has a new level, and a fit with absorbed "
                    'effects does not keep the sizes of its levels. Pass unseen="nan".'
                )
            node, is_new = design.factors[index].node, is_unseen[rows[piece]]
            own[node] = codes = np.where(is_new, weight.argmax(), np.asarray(own[node]))
            shares[node] = np.where(
                is_new[:, None], weight, np.equal.outer(codes, range(len(weight)))
            )
        if breaks_relation is not None:
            shares = {
                at: _keeping_relations(x, at, own, breaks_relation) for at, x in shares.items()
            }
        statements, is_complete = _statements(design, list(own.values()), shares)
        yield rows[piece][is_complete], statements[is_complete]


def _keeping_relations(
    shares: Floats,
    node: int,
    inputs: dict[int, Floats | None],
    breaks_relation: Callable[[Inputs], Mask],
) -> Floats:
    kept = shares.copy()
    for code, column in enumerate(kept.T):
        column[
            breaks_relation(list((inputs | {node: np.full(len(kept), float(code))}).values()))
        ] = 0
    return np.where(kept.any(axis=1, keepdims=True), kept, shares)


def _statements(design: Design, inputs: Inputs, shares: dict[int, Floats]) -> tuple[Reals, Mask]:
    program, count = design.program.copy(), len(next(iter(shares.values())))
    is_complete = np.ones(count, dtype=bool)
    for node in roots_of_terms(design):
        is_complete &= np.isfinite(_core.evaluate(program.nodes, node, inputs, count)[0])
    places = np.arange(count, dtype=float)
    averages = Averages(design, program, program.read(Supplied("row", places)), count)
    totals = {node: own.sum(axis=1, keepdims=True) for node, own in shares.items()}
    shares = {
        node: own / np.where(totals[node] > 0, totals[node], 1) for node, own in shares.items()
    }
    blocks = averages.ask(range(len(design.parts) + 1), int, shares=shares)
    statements = blank_statements(design, count, "predict()", intercept=True)
    averages.take(averages.sums([*inputs, places], count))
    averages.read(blocks, statements)
    return statements, is_complete
