"""The added-variable plot: what a term explains once the others have had their say."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmod.data import Floats
from linmod.errors import LinmodError
from linmod.estimate.arithmetic import norms
from linmod.estimate.notes import covariance_note
from linmod.estimate.record import Estimate
from linmod.formula.syntax import unquoted
from linmod.inference.coefficients import coefficients_of
from linmod.report.choice import chosen

from .canvas import GUIDE, VERMILION, panel
from .points import largest, name_rows, scatter
from .text import caption, label_axes


def added_variable(fit: Estimate, term: str, ax: Axes | None) -> Figure:
    frame = fit.source.whole("plot_partial()")
    described = coefficients_of(fit.design)
    span = chosen(described, str(term), None, "term")
    span = [at for at in span if described[at].term == term] or span  # x1 may be x's level 1 too
    label = described[span[0]].name if len(span) == 1 else described[span[0]].term
    columns = [column for column in span if not fit.aliased[column]]
    if not columns:
        raise LinmodError(
            f"{label} is aliased: the other terms leave nothing of it to plot. "
            "The summary gives the relation."
        )
    weight, residuals = fit.per_row("plot_partial()", "weight", "residual")
    rows = np.flatnonzero(weight > 0)
    if len(columns) == 1:
        label, slope = fit.design.names[columns[0]], fit.coef.values[columns[0]]
        amounts = np.ones(1)
        notes = [f"Slope {slope:.4g}, standard error {fit.se.values[columns[0]]:.3g}."]
        notes += covariance_note(fit)
    else:
        label, slope, amounts = f"Effect of {label}", 1.0, fit.coef.values[columns]
        notes = [
            f"The {len(columns):,} columns are combined by their coefficients: the slope is 1."
        ]
    x = _left_by_others(fit, columns, amounts)[rows]
    y = slope * x + residuals[rows]

    ax = panel(ax, (5.0, 4.0))
    notes += scatter(ax, x, y, weights=weight[rows])
    ax.axhline(0, **GUIDE)
    ax.axvline(0, **GUIDE)
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, slope * ends, color=VERMILION, linewidth=1.5)
    label_axes(ax, f"{label} | others", f"{unquoted(fit.design.terms.response)} | others")
    # The rows that lie furthest from the line, and those that pull hardest on it.
    root = np.sqrt(weight[rows])
    extreme = np.union1d(largest(root * np.abs(residuals[rows]), 2), largest(root * np.abs(x), 2))
    name_rows(ax, frame, rows[extreme], x[extreme], y[extreme])
    return caption(ax, notes)


def _left_by_others(fit: Estimate, columns: list[int], amounts: Floats) -> Floats:
    """The residuals of a combination of some columns on all the others, with no second fit.

    With (X'WX)⁻¹ = K'K and C those columns of K, they are X K' C (C'C)⁻¹ `amounts`.
    """
    root = fit.whitened_columns(columns)
    lengths = norms(root)
    basis, triangle = np.linalg.qr(root / lengths)
    direction = basis @ np.linalg.solve(triangle.T, amounts / lengths)
    left: Floats = fit.solution.whitened(fit.all_rows("").inputs, "fitted", direction[None])[0]
    return left
