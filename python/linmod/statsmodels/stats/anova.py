"""In place of `statsmodels.stats.anova`."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from linmod.errors import DataError, LinmodError, choose
from linmod.estimate.arithmetic import ratio
from linmod.estimate.tails import f_tail

from ..formula.problem import FormulaProblem
from ..problem import pandas
from ..unsupported import refuse, refuse_foreign

if TYPE_CHECKING:
    from ..results import RegressionResults

_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def anova_lm(
    *fits: "RegressionResults",
    typ: int | str = 1,
    test: str = "F",
    robust: str | None = None,
    scale: float | None = None,
    **unsupported: Any,
) -> Any:
    """The analysis of variance of one fit of a formula, or F tests of several nested fits.

    Args:
        fits: One fit, or several from the smallest to the largest.
        typ: 1 tests each term after the earlier ones, 2 after all that do not contain it, and 3
            after all. As in statsmodels, type 3 depends on the contrasts.
        test: Only `"F"`.
        robust: `"hc0"` to `"hc3"`, for types 2 and 3.
        scale: The error variance for several fits. By default, that of the last.
    """
    refuse("anova_lm()", **unsupported)
    refuse_foreign("anova_lm()", *fits)
    choose("typ", typ, _TYPES)
    choose("test", test, ("F",))
    kind = _TYPES[typ]
    if not fits:
        raise LinmodError("anova_lm() needs at least one fit.")
    if len(fits) > 1:
        refuse("anova_lm() of several fits", robust=robust, typ=None if kind == 1 else typ)
        return _nested(fits, scale)
    refuse("anova_lm() of one fit", scale=scale)
    fit, problem = fits[0], fits[0]._problem
    if not isinstance(problem, FormulaProblem):
        raise LinmodError("anova_lm() of one fit needs terms, so fit it from a formula.")
    if kind == 1:
        refuse("anova_lm() of type 1", robust=robust)
        return _sequential(fit, problem)
    if robust is not None:
        choose("robust", str(robust).lower(), ("hc0", "hc1", "hc2", "hc3"))
        fit = fit.get_robustcov_results(robust)
    return _marginal(fit, problem, kind)


def _sequential(fit: "RegressionResults", problem: FormulaProblem) -> Any:
    blocks = np.reshape(
        [(t.df, t.sum_sq) for t in problem.fit.solution.sequential_squares()], (-1, 2)
    )
    rows = {term.label: blocks[term.blocks].sum(axis=0) for term in problem.terms if term.variables}
    df, sum_sq = np.array([*rows.values(), (fit.df_resid, fit.ssr)]).T
    mean_sq = ratio(sum_sq, df)
    f = np.append(ratio(mean_sq[:-1], fit.scale), math.nan)
    columns = {"df": df, "sum_sq": sum_sq, "mean_sq": mean_sq, "F": f}
    return pandas().DataFrame(columns | {"PR(>F)": f_tail(f, df, df[-1])}, [*rows, "Residual"])


def _marginal(fit: "RegressionResults", problem: FormulaProblem, kind: int) -> Any:
    if problem.null_space is not None and (kind == 3 or fit.cov_type != "nonrobust"):
        raise LinmodError(
            "These tests are undefined with empty cells or other aliased columns. "
            "Use typ=1, or typ=2 with the nonrobust covariance."
        )
    parameters = np.eye(len(problem.names))

    def explained(terms: Sequence[Any]) -> Any:
        """The degrees of freedom of some terms, and what they add to all the others."""
        if not any(term.columns for term in terms):
            return np.zeros(2)
        if problem.null_space is None:
            columns = [column for term in terms for column in term.columns]
            return np.array([len(columns), fit._estimates.chi_squared(parameters[columns])[0]])
        dropped = {block for term in terms for block in term.blocks}
        parts = [part for at, part in enumerate(problem.design.parts) if at not in dropped]
        rest = problem.fit.solution.submodel(problem.constant is not None, parts).statistics()
        return np.array([problem.fit.rank - rest.rank, ratio(rest.ss_resid - fit.ssr, fit.scale)])

    rows = {}
    for term in problem.terms:
        if kind == 3:
            rows[term.label] = explained([term])
        elif term.variables:
            wider = [other for other in problem.terms if term.variables < other.variables]
            rows[term.label] = explained([term, *wider]) - explained(wider)
    df, statistic = np.array([*rows.values(), (fit.df_resid, fit.df_resid)]).T
    f = np.append(ratio(statistic, df)[:-1], math.nan)
    p = f_tail(f, df, fit.df_resid_inference)
    columns = {"sum_sq": statistic * fit.scale, "df": df, "F": f, "PR(>F)": p}
    return pandas().DataFrame(columns, [*rows, "Residual"])


def _nested(fits: Sequence["RegressionResults"], scale: float | None) -> Any:
    if len({fit.nobs for fit in fits}) > 1:
        raise DataError("The models have different rows. Fit them all to the complete ones.")
    df_resid, ssr = np.array([(fit.df_resid, fit.ssr) for fit in fits]).T
    df_diff, ss_diff = np.append(0.0, -np.diff(df_resid)), np.append(math.nan, -np.diff(ssr))
    with np.errstate(all="ignore"):
        f = ss_diff / df_diff / (scale or fits[-1].scale)
    columns = {"df_resid": df_resid, "ssr": ssr, "df_diff": df_diff, "ss_diff": ss_diff, "F": f}
    return pandas().DataFrame(columns | {"Pr(>F)": f_tail(f, df_diff, df_resid)})
