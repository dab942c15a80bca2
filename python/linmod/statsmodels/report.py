"""What the summary of a regression says."""

import math
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from linmod.data import Floats
from linmod.estimate.tails import chi_squared_tail

from .summary import SimpleTable, Summary, two_columns

if TYPE_CHECKING:
    from .results import RegressionResults

_FEWEST_FOR_OMNIBUS = 8
_OMITTED_IF_SLIM = ("Method", "Date", "Time", "Df Residuals", "Df Model")


def summarise(
    results: "RegressionResults", yname: Any, xname: Any, title: Any, alpha: float, slim: bool
) -> Summary:
    model = results.model
    about = {
        "Dep. Variable": yname or model.endog_names,
        "Model": type(model).__name__,
        "Method": "Least Squares",
        "Date": time.strftime("%a, %d %b %Y"),
        "Time": time.strftime("%H:%M:%S"),
        "No. Observations": int(results.nobs),
        "Df Residuals": int(results.df_resid),
        "Df Model": int(results.df_model),
        "Covariance Type": results.cov_type,
    }
    kind = "" if results.k_constant else " (uncentered)"
    figures = [
        (f"R-squared{kind}", f"{results.rsquared:.3f}"),
        (f"Adj. R-squared{kind}", f"{results.rsquared_adj:.3f}"),
        ("F-statistic", f"{results.fvalue:#.4g}"),
        ("Prob (F-statistic)", f"{results.f_pvalue:#.3g}"),
        ("Log-Likelihood", f"{results.llf:#.5g}"),
        ("AIC", f"{results.aic:#.4g}"),
        ("BIC", f"{results.bic:#.4g}"),
    ]
    shown = [pair for pair in about.items() if not (slim and pair[0] in _OMITTED_IF_SLIM)]
    top = two_columns(shown, figures[:4] if slim else figures)
    tables = [
        top.titled(title or f"{about['Model']} Regression Results"),
        results._tests._printed(model.exog_names if xname is None else xname, alpha),
    ]
    if not slim:
        tables.append(_diagnostics(np.asarray(results.wresid), results.condition_number))
    return Summary(tables, _notes(results))


def _diagnostics(residuals: Floats, condition_number: float) -> SimpleTable:
    from scipy.stats import normaltest

    count, centred = len(residuals), residuals - residuals.mean()
    with np.errstate(all="ignore"):  # a perfect fit has no residuals to describe
        standard = centred / centred.std()
        squares = standard * standard
        skew, kurtosis = squares @ standard / count, squares @ squares / count
        durbin_watson = np.sum(np.diff(residuals) ** 2) / (residuals @ residuals)
    is_testable = count >= _FEWEST_FOR_OMNIBUS and math.isfinite(skew)
    omnibus, omnibus_p = normaltest(standard) if is_testable else (math.nan, math.nan)
    jarque_bera = count / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    left = {"Omnibus": omnibus, "Prob(Omnibus)": omnibus_p, "Skew": skew, "Kurtosis": kurtosis}
    right = [
        ("Durbin-Watson", f"{durbin_watson:.3f}"),
        ("Jarque-Bera (JB)", f"{jarque_bera:.3f}"),
        ("Prob(JB)", f"{chi_squared_tail(jarque_bera, 2):#.3g}"),
        ("Cond. No.", f"{condition_number:#.3g}"),
    ]
    return two_columns([(name, f"{value:.3f}") for name, value in left.items()], right)


def _notes(results: "RegressionResults") -> list[str]:
    notes = [results.cov_kwds["description"]]
    if not results.k_constant:
        notes.insert(0, "R-squared is uncentered, since the model has no constant.")
    if math.isinf(results.condition_number):
        notes.append("The design matrix is singular. These are the parameters of least norm.")
    elif results.condition_number > 1000:
        notes.append(
            f"The condition number is large, {results.condition_number:.3g}: the columns are "
            "nearly collinear, or differ greatly in scale."
        )
    return notes
