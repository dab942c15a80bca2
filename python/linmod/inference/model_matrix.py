"""The model's columns, written out."""

import numpy as np

from linmod import _core
from linmod.data import Data, Floats, Inputs
from linmod.design import Design, Factor
from linmod.errors import LinmodError
from linmod.estimate.record import Estimate
from linmod.report.table import Table

from .new_rows import is_at_hand, new_frame
from .predict import rows_to_predict

MAX_NUMBERS = 500_000_000


def model_matrix(fit: Estimate, new: Data) -> Table:
    design = fit.design
    if new is None:
        rows = fit.all_rows("model_matrix() with no new data")
        is_left_out = np.isnan(fit.per_row("model_matrix()", "weight")[0])
    elif is_at_hand(design, new):
        rows = rows_to_predict(fit, new_frame(design, new))
        is_left_out = np.isnan(fit.solution.per_row(rows.inputs, "new", ["fitted"])[0])
    else:
        raise LinmodError("model_matrix() takes rows in memory. Call it on each batch.")
    if len(is_left_out) * len(design.names) > MAX_NUMBERS:
        raise LinmodError(
            f"The model matrix would hold over {MAX_NUMBERS:,} numbers. Pass some of the rows."
        )
    columns = [np.ones(len(is_left_out))] * design.terms.intercept
    for term in range(len(design.parts)):
        columns += _columns_of(design, term, rows.inputs, len(is_left_out))
    if is_left_out.any():
        columns = [np.where(is_left_out, np.nan, column) for column in columns]
    named = dict(zip(design.headings, columns, strict=True))
    return Table(named, index=rows.frame.index, user_names=True)


def _columns_of(design: Design, term: int, inputs: Inputs, count: int) -> list[Floats]:
    def values(node: int) -> Floats:
        return _core.evaluate(design.program.nodes, node, inputs, count)[0]  # type: ignore[no-any-return]

    columns = [np.ones(count)]
    for variable, is_full in design.coded(term):
        own = list(map(values, variable.nodes))
        if isinstance(variable, Factor):
            codes, *multipliers = own
            places = np.nan_to_num(codes).astype(np.intp)
            own = [column[places] for column in variable.coding(is_full).T]
            own = [column * multipliers[0] for column in own] if multipliers else own
        with np.errstate(all="ignore"):  # in rows that are left out
            columns = [faster * slower + 0.0 for slower in own for faster in columns]
    return columns
