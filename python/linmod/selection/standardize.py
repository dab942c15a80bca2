"""Standardised coefficients: of each column, or of a refit on standardised variables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from linmod.data import Floats
from linmod.design import Design, Numeric, Program, build_design
from linmod.errors import LinmodError, choose
from linmod.estimate.arithmetic import ratio
from linmod.estimate.estimators import fit_terms
from linmod.estimate.notes import covariance_note
from linmod.estimate.record import Estimate
from linmod.estimate.robust import with_covariance
from linmod.estimate.rows import Rows
from linmod.formula import Binary, Call, Expr, Group, Number, Terms, column_names
from linmod.inference import tables
from linmod.report.table import Table

_BASES = ("poly", "polym", "bs", "ns")
_DIFFERS = (
    "Each product, power and dummy is scaled as a column of its own. The results differ with "
    'method="refit", which scales variables before they are multiplied, and no dummy.'
)


def standardized(fit: Estimate, level: float, method: str) -> Table:
    choose("method", method, ("columns", "refit"))
    if method == "refit":
        return _by_refitting(fit, level)
    table, design = tables.standardized(fit, level), fit.design
    is_additive = all(len(term) == 1 for term in design.terms.terms) and not design.factors
    if not is_additive or design.effects or _parts(design) != list(design.terms.variables):
        table.notes = (*table.notes, _DIFFERS)
    return table


def _by_refitting(fit: Estimate, level: float) -> Table:
    design, purpose = fit.design, 'standardized(method="refit")'
    terms, response = design.terms, design.responses[0][0]
    parts = list(dict.fromkeys([response, *_parts(design)]))
    alone = build_design(
        Terms(terms.text, response, (), (), True), design.recipe, None, design.learnt, parts
    )
    work = partial(_spreads, alone.program, [node for _, node in alone.responses])
    weights, means, norms = fit.over_rows(purpose, work, _merged)
    deviations = ratio(norms, np.sqrt(weights * (fit.n - 1) / fit.n))
    if not (deviations > 0).all():
        raise LinmodError(
            f"{parts[np.argmin(deviations > 0)]} is constant, so it cannot be scaled."
        )
    scaled = {
        part: Call("base::scale", (part, Number(mean), Number(deviation)))
        for part, mean, deviation in zip(parts, means.tolist(), deviations.tolist(), strict=True)
    }
    terms = replace(
        terms,
        response=scaled[response],
        variables=tuple(_rewritten(design, scaled.__getitem__)),
        offsets=tuple(Binary("/", own, Number(float(deviations[0]))) for own in terms.offsets),
    )
    refit = fit_terms(fit.reopened(purpose), terms, design.recipe, design.learnt)
    refit = with_covariance(refit, fit.covariance.rule)
    first = int(terms.intercept)
    return Table(
        tables.inference(refit.coef.values[first:], refit.se.values[first:], refit.df_tests, level),
        design.names[first:],
        title="Standardised coefficients, of a refit with each numeric variable scaled",
        notes=covariance_note(refit),
    )


def _parts(design: Design) -> list[Expr]:
    """What the numeric variables are products and powers of."""
    found: list[Expr] = []

    def noted(part: Expr) -> Expr:
        found.append(part)
        return part

    _rewritten(design, noted)
    return found


def _rewritten(design: Design, scaled: Callable[[Expr], Expr]) -> list[Expr]:
    """The variables with their parts scaled. Splines and `poly` stay as they are."""

    def varies(expr: Expr) -> bool:
        return any(name in design.kinds for name in column_names(expr))

    def is_product(expr: Expr) -> bool:
        if isinstance(expr, Binary) and expr.op == "^" and isinstance(expr.right, Number):
            return expr.right.value > 1 and expr.right.value.is_integer()
        return isinstance(expr, Binary) and expr.op == "*"

    def within(expr: Expr) -> Expr:
        if isinstance(expr, Group):
            return Group(within(expr.inner))
        if isinstance(expr, Binary) and is_product(expr):
            return Binary(expr.op, within(expr.left), within(expr.right))
        return scaled(expr) if varies(expr) else expr

    def whole(expr: Expr, is_one_column: bool) -> Expr:
        if isinstance(expr, Call) and expr.function not in design.recipe.functions:
            is_raw = str(dict(expr.keywords).get("raw")) in ("T", "TRUE")
            inner = expr.args[0] if expr.function == "I" and expr.args else expr
            is_multiple = not all(map(varies, inner.children())) and getattr(inner, "op", "") == "*"
            if is_raw or (is_product(inner) and not is_multiple):
                return expr.with_args(map(within, expr.args))
        is_basis = isinstance(expr, Call) and expr.function.rpartition("::")[2] in _BASES
        return scaled(expr) if is_one_column and not is_basis else expr

    pairs = zip(design.terms.variables, design.variables, strict=True)
    return [whole(x, len(own.nodes) == 1) if isinstance(own, Numeric) else x for x, own in pairs]


def _spreads(program: Program, nodes: Sequence[int], fit: Estimate, rows: Rows) -> Floats:
    """For each node: the total weight, its mean and its norm about that."""
    weights = fit.solution.per_row(rows.inputs, rows.role, ["weight"])[0]
    is_used, found = weights > 0, np.zeros((3, len(nodes)))
    weights = weights[is_used]
    for column, node in zip(found.T, nodes, strict=True) if (total := weights.sum()) else ():
        values = program.values(node, rows.frame)[is_used]
        values -= (mean := (values * weights).sum() / total)
        values /= (unit := np.ptp(values) or 1.0)  # so that no square overflows or vanishes
        column[:] = total, mean, unit * np.sqrt((weights * np.square(values, out=values)).sum())
    return found


def _merged(first: Floats, second: Floats) -> Floats:
    total, gap = first[0] + second[0], second[1] - first[1]
    share = second[0] / np.where(total > 0, total, 1)
    norms = np.hypot.reduce([first[2], second[2], gap * np.sqrt(share * first[0])])
    return np.array([total, first[1] + gap * share, norms])
