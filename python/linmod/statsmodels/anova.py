"""`anova_lm`."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import RegressionResults
from statsmodels.stats import anova

from linmod.errors import DataError, LinmodError, choose
from linmod.estimate.arithmetic import ratio
from linmod.estimate.tails import f_tail
from linmod.inference.squares import without

from .dialect.design import TermSpan
from .dialect.problem import FormulaProblem
from .problem import ignore

_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def anova_lm(
    *fits: RegressionResults,
    typ: int | str = 1,
    test: str = "F",
    robust: str | None = None,
    scale: float | None = None,
    **options: object,
) -> pd.DataFrame:
    """The analysis of variance of one fit of a formula, or F tests of several nested fits.

    Args:
        fits: One fit, or several in any order. Each is compared with the one before it.
        typ: 1 tests each term after the earlier ones, 2 after all that do not contain it, and 3
            after all. As in statsmodels, type 3 depends on the contrasts.
        test: Any but `"F"` is left to statsmodels.
        robust: `"hc0"` to `"hc3"`, for types 2 and 3.
        scale: The error variance for several fits. By default, that of the largest.
    """
    ignore("anova_lm()", options, ("typ", "test", "robust", "scale"))
    if not fits or not all(hasattr(fit, "ssr") for fit in fits):
        raise LinmodError("anova_lm() takes results of least squares, each as its own argument.")
    choose("typ", typ, _TYPES if len(fits) == 1 else (1, "I"))
    if robust is not None:
        choose("robust", str(robust).lower(), ("hc0", "hc1", "hc2", "hc3"))
        if _TYPES[typ] == 1:
            raise LinmodError("robust= needs typ=2 or typ=3, since sums of squares are not robust.")
    fit = fits[0]
    if test == "F" and len(fits) > 1:
        return _nested(fits, scale)
    if len(fits) == 1 and not hasattr(fit.model, "formula"):
        raise LinmodError("anova_lm() of one fit needs terms, so fit it from a formula.")
    problem = getattr(fit, "problem", None)
    if test == "F" and isinstance(problem, FormulaProblem):
        if _TYPES[typ] == 1:
            return _sequential(fit, problem)
        tested = fit if robust is None else fit.get_robustcov_results(robust)
        if tested.estimate is not None:
            return _marginal(tested, problem, _TYPES[typ])
    return anova.anova_lm(*fits, typ=typ, test=test, robust=robust, scale=scale)


def _sequential(fit: RegressionResults, problem: FormulaProblem) -> pd.DataFrame:
    blocks = np.reshape(
        [(t.df, t.sum_sq) for t in problem.fit.solution.sequential_squares()], (-1, 2)
    )
    terms = problem.design.patsy_terms
    rows = {term.label: blocks[term.blocks].sum(axis=0) for term in terms if term.variables}
    df, sum_sq = np.array([*rows.values(), (fit.df_resid, fit.ssr)]).T
    mean_sq = ratio(sum_sq, df)
    f = np.append(ratio(mean_sq[:-1], mean_sq[-1]), math.nan)
    columns = {"df": df, "sum_sq": sum_sq, "mean_sq": mean_sq, "F": f}
    return pd.DataFrame(columns | {"PR(>F)": f_tail(f, df, df[-1])}, [*rows, "Residual"])


def _marginal(fit: RegressionResults, problem: FormulaProblem, kind: int) -> pd.DataFrame:
    if problem.null_space is not None and (kind == 3 or fit.cov_type != "nonrobust"):
        raise LinmodError(
            "These tests are undefined with empty cells or other aliased columns. "
            "Use typ=1, or typ=2 with the nonrobust covariance."
        )
    estimate, scale, every = fit.estimate, fit.mse_resid, problem.design.patsy_terms

    def tested(term: TermSpan) -> tuple[float, float]:
        """A term's degrees of freedom and its F, in type 2 without the terms that contain it."""
        wider = [other for other in every if kind == 2 and term.variables < other.variables]
        if problem.null_space is None:
            given = [column for other in wider for column in other.columns]
            return len(term.columns), estimate.wald_of([*given, *term.columns], len(given))
        left_out = [block for other in wider for block in other.blocks]
        larger, smaller = (without(problem.fit, x) for x in (left_out, [*left_out, *term.blocks]))
        df = larger.rank - smaller.rank
        return df, float(ratio(smaller.ss_resid - larger.ss_resid, df * scale))

    rows = {term.label: tested(term) for term in every if term.variables or kind == 3}
    df, f = np.array([*rows.values(), (fit.df_resid, math.nan)]).T
    sum_sq = np.append(np.where(df > 0, f * df * scale, 0)[:-1], fit.ssr)
    p = f_tail(f, df, fit.df_resid_inference)
    return pd.DataFrame({"sum_sq": sum_sq, "df": df, "F": f, "PR(>F)": p}, [*rows, "Residual"])


def _nested(fits: Sequence[RegressionResults], scale: float | None) -> pd.DataFrame:
    if len({fit.nobs for fit in fits}) > 1:
        raise DataError("The models have different rows. Fit them all to the complete ones.")
    df_resid, ssr = np.array([(fit.df_resid, fit.ssr) for fit in fits]).T
    df_diff, ss_diff = np.append(0.0, -np.diff(df_resid)), np.append(math.nan, -np.diff(ssr))
    largest = min(reversed(fits), key=lambda fit: fit.df_resid)
    f = ratio(ss_diff * np.sign(df_diff), np.abs(df_diff) * (scale or largest.scale))
    # As in statsmodels, each test has the residual degrees of freedom of the larger of its pair.
    p = f_tail(f, np.abs(df_diff), df_resid + np.minimum(df_diff, 0))
    columns = {"df_resid": df_resid, "ssr": ssr, "df_diff": df_diff, "ss_diff": ss_diff, "F": f}
    return pd.DataFrame(columns | {"Pr(>F)": p})
