"""The coefficients and the fit statistics as tables."""

import math
from dataclasses import replace
from functools import reduce
from typing import cast

import numpy as np

from linmod.data import Floats
from linmod.design import Factor
from linmod.estimate.arithmetic import FloatsLike, ratio
from linmod.estimate.effects import r2_within
from linmod.estimate.instruments import Instrumented
from linmod.estimate.notes import covariance_note, linear_text, notes
from linmod.estimate.record import Estimate, LeastSquares
from linmod.estimate.tails import t_multiplier, t_tails
from linmod.report.choice import Renaming, Selection, StarChoice, Style
from linmod.report.digits import STARS, check_digits
from linmod.report.equation import Equation
from linmod.report.summary import Summary, test_line
from linmod.report.table import Table

from .coefficients import coefficients_of, confounded

GLANCE = ("n", "rank", "df_resid", "sigma", "r2", "adj_r2", "f", "f_p", "loglik", "aic", "bic")


def inference(estimate: Floats, se: Floats, df: FloatsLike, level: float) -> dict[str, Floats]:
    """Estimates with their tests and limits."""
    t, reach = ratio(estimate, se), t_multiplier(level, df) * se
    limits = {"lower": estimate - reach, "upper": estimate + reach}
    return {"estimate": estimate, "se": se, "t": t, "p": t_tails(t, df)} | limits


def tidy(fit: Estimate, level: float) -> Table:
    columns = inference(fit.coef.values, fit.se.values, fit.df_tests, level)
    remarks = covariance_note(fit)
    return Table(columns, fit.design.names, notes=remarks, confounded=confounded(fit))


def confint(fit: Estimate, level: float) -> Table:
    table = tidy(fit, level)
    limits = {name: table[name] for name in ("lower", "upper")}
    return Table(limits, table.rows, title=f"{100 * level:g}% confidence limits", notes=table.notes)


def vcov(fit: Estimate) -> Table:
    names, title = fit.design.headings, "Covariance of the coefficients"
    columns = dict(zip(names, fit.cov, strict=True))
    return Table(columns, names, title=title, notes=covariance_note(fit), user_names=True)


def glance(fit: Estimate) -> Table:
    return Table({name: [figure(fit, name)] for name in GLANCE}, notes=covariance_note(fit))


def figure(fit: Estimate, name: str) -> float:
    """One of the fit statistics of `GLANCE`."""
    return cast(float, getattr(fit if hasattr(fit, name) else fit.statistics, name))


def summary(
    fit: Estimate,
    keep: Selection,
    drop: Selection,
    rename: Renaming,
    stars: StarChoice,
    digits: int | None,
) -> Summary:
    style = Style(STARS, keep, drop, rename, stars, digits)
    columns = {"estimate": fit.coef, "se": fit.se, "t": fit.t, "p": fit.p}
    remarks = notes(fit) + (joint_test_notes(fit, np.array([fit.f]))[1:] if fit.df_model else [])
    whole = Summary(
        formula=fit.design.terms.formula,
        coefficients=Table({name: own.values for name, own in columns.items()}, fit.design.names),
        sigma=fit.sigma,
        df_resid=fit.df_resid,
        r2=fit.statistics.r2,
        adj_r2=fit.statistics.adj_r2,
        r2_within=r2_within(fit) if fit.effects else None,
        f=fit.f,
        f_df=(fit.df_model, fit.df_tests) if fit.df_model else None,
        f_p=fit.f_p,
        n=fit.n,
        centred=fit.design.terms.has_constant,
        weighted=fit.design.weight is not None,
        covariance=None if fit.covariance.is_classical else fit.covariance.name,
        notes=remarks,
        confounded=confounded(fit),
        method=Summary.method if isinstance(fit, LeastSquares) else fit.method.capitalize(),
        figures=_test_lines(fit) if isinstance(fit, Instrumented) else (),
        digits=style.digits,
        stars=style.stars,
    )
    is_whole = keep is drop is None and rename is None
    return whole if is_whole else whole.showing(coefficients_of(fit.design), style)


def _test_lines(fit: Instrumented) -> list[list[str]]:
    table = fit.test_table()
    tests = zip(table.rows, fit.tests, table["p"], strict=True)
    return [test_line(str(name), own.statistic, own.degrees, p) for name, own, p in tests if own.df]


def joint_test_notes(fit: Estimate, f: Floats) -> list[str]:
    """Under a table of F tests: the robust covariance, and then why it leaves any undefined."""
    if fit.covariance.is_classical or not (fit.sigma > 0 and np.isnan(f).any()):
        return covariance_note(fit)
    is_clustered = fit.df_tests != fit.df_resid
    cause = "too few clusters" if is_clustered else "rows that decide their own fitted value"
    why = f"A test is NaN where its covariance is singular or undefined, here from {cause}."
    return [*covariance_note(fit), why]


def kron(matrices: list[Floats]) -> Floats:
    """The Kronecker product in which the first matrix varies fastest, as a term's columns do."""
    return reduce(lambda faster, slower: np.kron(slower, faster).astype(float), matrices)


def dummy_coef(fit: Estimate) -> Table:
    design, first = fit.design, int(fit.design.terms.intercept)
    coefficients = np.nan_to_num(fit.coef.values)
    names, values = design.names[:first], [coefficients[:first]]
    for term, span in enumerate(design.spans):
        coded = design.coded(term)
        codings = [
            v.coding(full) if isinstance(v, Factor) else np.eye(len(v.suffixes))
            for v, full in coded
        ]
        coding = kron(codings)
        is_unknown = (coding[:, fit.aliased[span]] != 0).any(axis=1)
        values.append(np.where(is_unknown, np.nan, coding @ coefficients[span]))
        names += design.name_columns(
            term, [v.levels if isinstance(v, Factor) else v.suffixes for v, _ in coded]
        )
    return Table({"estimate": np.concatenate(values)}, names, title="Coefficients of every level")


def standardized(fit: Estimate, level: float) -> Table:
    first = int(fit.design.terms.intercept)
    spreads = np.array([spread.norm for spread in fit.solution.column_spreads()])
    units = ratio(spreads, fit.solution.moments.response().norm)
    estimate, se = (np.array([fit.coef.values, fit.se.values]) * units)[:, first:]
    columns = inference(estimate, se, fit.df_tests, level)
    title = "Standardised coefficients, in standard deviations of the response and of each column"
    title += ", net of the absorbed effects" if fit.design.effects else ""
    return Table(columns, fit.design.names[first:], title=title, notes=covariance_note(fit))


def vif(fit: Estimate) -> Table:
    design, core = fit.design, fit.solution
    parts = design.parts
    if not design.terms.has_constant:
        parts = design.parts_of(replace(design.terms, intercept=True))
        core = core.submodel(True, parts)
    elif design.terms.instruments:
        core = core.submodel(design.terms.intercept, parts)
    widths = list(map(design.width, parts))
    values, df = np.array(core.vif()), np.array(widths, dtype=int)
    remarks = ["Inf marks a term in an aliasing relation."] if np.isinf(values).any() else []
    columns = {"vif": values, "df": df, "adjusted": values ** (1 / (2 * df))}
    return Table(columns, design.terms.labels, title="Variance inflation factors", notes=remarks)


def equation(fit: Estimate, digits: int) -> Equation:
    check_digits(digits, 1)
    terms = fit.design.terms
    pairs = [(value, name) for name, value in fit.coef.items() if not math.isnan(value)]
    pairs += [(1.0, f"offset({offset})") for offset in terms.offsets]
    pairs += [(1.0, f"effect({effect})") for effect in terms.effects]
    text = f"{terms.response} = {linear_text(pairs, digits)}"
    return Equation.of(text, str(terms.response), pairs, digits)
