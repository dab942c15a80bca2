"""Linear hypotheses about the coefficients."""

import math
from typing import Any

import numpy as np

from linmod.data import Floats
from linmod.errors import LinmodError, listed, warn
from linmod.report.table import Table

from .covariance import norms
from .equations import restrictions
from .notes import covariance_note, linear_text
from .record import Record
from .tables import inference, undefined_test_note
from .tails import f_tail


def is_estimable(fit: Record, combinations: Floats) -> Any:
    """Whether each row gives the same value whichever aliased columns give way."""
    estimable = np.ones(len(combinations), dtype=bool)
    for column, multiples in fit._core.relations():
        others, values = [j for j, _ in multiples], np.array([x for _, x in multiples])
        implied = combinations[:, others] * values
        size = np.abs(implied).sum(axis=1) + np.abs(combinations[:, column])
        estimable &= np.abs(implied.sum(axis=1) - combinations[:, column]) <= 1e-6 * size
    return estimable


def test(fit: Record, hypotheses: Any, values: Any, level: float) -> Table:
    names = fit._design.names
    matrix, targets = restrictions(hypotheses, values, names, _columns_by_term(fit))
    texts = [_written(row, target, names) for row, target in zip(matrix, targets, strict=True)]
    for text, row, estimable in zip(texts, matrix, is_estimable(fit, matrix), strict=True):
        if not row.any():
            raise LinmodError(f"The hypothesis {text} says nothing about the coefficients.")
        if not estimable:
            aliased = listed(name for name, flag in zip(names, fit._aliased, strict=True) if flag)
            raise LinmodError(
                f"The hypothesis {text} cannot be estimated, as {aliased} is aliased."
            )
    whitened, estimates = fit._inverse_root @ matrix.T, matrix @ np.nan_to_num(fit.coef.values)
    kept = _independent(whitened, estimates - targets, np.abs(estimates) + np.abs(targets))
    f = fit._wald(whitened[:, kept], (estimates - targets)[kept])
    columns: dict[str, Any] = {"df": [len(kept)], "df_resid": [int(fit._df_tests)], "f": [f]}
    columns["p"] = [f_tail(f, len(kept), fit._df_tests)]
    if len(texts) == 1:
        single = inference(estimates - targets, fit._errors_of(whitened), fit._df_tests, level)
        shifted = {name: single[name] + targets for name in ("lower", "upper")}
        columns = {"estimate": estimates, "se": single["se"], "t": single["t"]} | shifted | columns
    notes = covariance_note(fit)
    if notes and math.isnan(f) and fit.sigma > 0:
        notes.append(undefined_test_note(fit))
        warn(notes[-1])
    return Table(
        columns, [listed(texts, 4)], title="Linear hypothesis", notes=notes, index_name="hypothesis"
    )


def _written(row: Floats, target: float, names: list[str]) -> str:
    pairs = [(row[j], names[j].replace("(Intercept)", "Intercept")) for j in np.flatnonzero(row)]
    return f"{linear_text(pairs, 7)} = {target + 0.0:g}"


def _columns_by_term(fit: Record) -> dict[str, range]:
    return dict(zip(fit._design.terms.labels, fit._design.spans, strict=True))


def _independent(whitened: Floats, departures: Floats, sizes: Floats) -> list[int]:
    """The hypotheses that do not follow from earlier ones."""
    lengths = norms(whitened)
    unit, kept = whitened / lengths, []
    basis, effects = np.empty((len(unit), 0)), np.empty(0)
    for index, column in enumerate(unit.T):
        overlap = basis.T @ column
        overlap += basis.T @ (column - basis @ overlap)
        rest, surprise = (
            column - basis @ overlap,
            departures[index] / lengths[index] - overlap @ effects,
        )
        if (length := np.linalg.norm(rest)) > 1e-10:
            basis, effects = (
                np.column_stack([basis, rest / length]),
                np.append(effects, surprise / length),
            )
            kept.append(index)
        elif abs(surprise) > 1e-7 * (sizes / lengths).max():
            raise LinmodError("The hypotheses contradict each other.")
    return kept
