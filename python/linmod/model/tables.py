"""The coefficients and the fit statistics as tables."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from linmod.data import Floats
from linmod.design import Factor
from linmod.report.summary import Summary
from linmod.report.table import Table

from .notes import covariance_note, notes
from .record import Record, ratio
from .tails import t_multiplier, t_tails

GLANCE = ("n", "rank", "df_resid", "sigma", "r2", "adj_r2", "f", "f_p", "loglik", "aic", "bic")


def inference(estimate: Floats, se: Floats, df: Any, level: float) -> dict[str, Floats]:
    """Estimates with their tests and limits."""
    t = ratio(estimate, se)
    # Many fits share a few degrees of freedom, and a quantile is slow.
    distinct, which = np.unique(df, return_inverse=True)
    reach = t_multiplier(level, distinct)[which].reshape(np.shape(df)) * se
    limits = {"lower": estimate - reach, "upper": estimate + reach}
    return {"estimate": estimate, "se": se, "t": t, "p": t_tails(t, df)} | limits


def tidy(fit: Record, level: float) -> Table:
    columns = inference(fit.coef.values, fit.se.values, fit._df_tests, level)
    return Table(columns, fit._design.names, notes=covariance_note(fit))


def confint(fit: Record, level: float) -> Table:
    table = tidy(fit, level)
    limits = {name: table[name] for name in ("lower", "upper")}
    return Table(limits, table.rows, title=f"{100 * level:g}% confidence limits", notes=table.notes)


def glance(fit: Record) -> Table:
    return Table({name: [getattr(fit, name)] for name in GLANCE}, notes=covariance_note(fit))


def summary(fit: Record) -> Summary:
    columns = {"estimate": fit.coef, "se": fit.se, "t": fit.t, "p": fit.p}
    remarks = notes(fit) + (joint_test_notes(fit, np.array([fit.f]))[1:] if fit.df_model else [])
    return Summary(
        formula=fit.formula,
        coefficients=Table(columns, fit._design.names),
        sigma=fit.sigma,
        df_resid=fit.df_resid,
        r2=fit.r2,
        adj_r2=fit.adj_r2,
        f=fit.f,
        f_df=(fit.df_model, fit._df_tests) if fit.df_model else None,
        f_p=fit.f_p,
        n=fit.n,
        centred=fit._design.terms.intercept,
        weighted=fit._design.weight is not None,
        covariance=None if fit._covariance is None else fit._covariance.name,
        notes=remarks,
    )


def undefined_test_note(fit: Record) -> str:
    is_clustered = fit._df_tests != fit.df_resid
    cause = "too few clusters" if is_clustered else "rows that decide their own fitted value"
    return f"A test is NaN where its covariance is singular or undefined, here from {cause}."


def joint_test_notes(fit: Record, f: Floats) -> list[str]:
    """Under a table of F tests: the robust covariance, and then why it leaves any undefined."""
    is_undefined = fit._covariance is not None and fit.sigma > 0 and np.isnan(f).any()
    return covariance_note(fit) + ([undefined_test_note(fit)] if is_undefined else [])


def kron(matrices: list[Floats]) -> Floats:
    """The Kronecker product in which the first matrix varies fastest, as a term's columns do."""
    return reduce(lambda faster, slower: np.kron(slower, faster).astype(float), matrices)


def dummy_coef(fit: Record) -> Table:
    design, first = fit._design, int(fit._design.terms.intercept)
    coefficients = np.nan_to_num(fit.coef.values)
    names, values = design.names[:first], [coefficients[:first]]
    for term, span in enumerate(design.spans):
        coded = design.coded(term)
        codings = [
            v.coding(full) if isinstance(v, Factor) else np.eye(len(v.suffixes))
            for v, full in coded
        ]
        coding = kron(codings)
        is_unknown = (coding[:, fit._aliased[span]] != 0).any(axis=1)
        values.append(np.where(is_unknown, np.nan, coding @ coefficients[span]))
        names += design.name_columns(
            term, [v.levels if isinstance(v, Factor) else v.suffixes for v, _ in coded]
        )
    return Table({"estimate": np.concatenate(values)}, names, title="Coefficients of every level")


def standardized(fit: Record, level: float) -> Table:
    first = int(fit._design.terms.intercept)
    spreads = np.array([norm for _, norm in fit._core.column_spreads()])
    units = ratio(spreads, fit._core.moments.mean_and_norm(0)[1])
    columns = inference((fit.coef * units)[first:], (fit.se * units)[first:], fit._df_tests, level)
    title = "Standardised coefficients, in standard deviations of the response and of each column"
    return Table(columns, fit._design.names[first:], title=title, notes=covariance_note(fit))


def vif(fit: Record) -> Table:
    design, core = fit._design, fit._core
    parts = design.parts
    if not design.terms.intercept:
        parts = design.parts_of(replace(design.terms, intercept=True))
        core = core.submodel(True, parts)
    widths = [
        math.prod(
            count or len(design.factors[index].levels) - (coding == "contrasts")
            for coding, index, count in term
        )
        for term in parts
    ]
    values, df = np.array(core.vif()), np.array(widths, dtype=int)
    remarks = ["Inf marks a term in an aliasing relation."] if np.isinf(values).any() else []
    columns = {"vif": values, "df": df, "adjusted": values ** (1 / (2 * df))}
    return Table(columns, design.terms.labels, title="Variance inflation factors", notes=remarks)
