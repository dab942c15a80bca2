"""Checks of a fit's assumptions.

With many rows every test rejects, so each check also measures the size of the departure, and
its verdict rests on both.
"""

import math
from typing import NamedTuple

import numpy as np

from linmod.data import Floats
from linmod.errors import LinmodError, listed
from linmod.report.table import Table

from .auxiliary import regress_on_columns
from .record import Record
from .tables import vif
from .tails import chi_squared_tail, f_tail

SIGNIFICANT = 0.05
# Shapiro and Wilk's approximation holds up to this many values.
SHAPIRO_ROWS = 5000
# Up to this many numbers in the model matrix, Durbin-Watson allows for the predictors exactly.
_EXACT_NUMBERS = 2_000_000


class Finding(NamedTuple):
    statistic: float
    p: float
    size: float
    verdict: str
    next_step: str = "None needed."


def _untestable(why: str) -> Finding:
    return Finding(math.nan, math.nan, math.nan, f"Cannot be tested: {why}.", "Look at plot().")


def _judge(
    statistic: float, p: float, size: float, *, matters: bool, what: str, measure: str, remedy: str
) -> Finding:
    if p >= SIGNIFICANT:
        return Finding(statistic, p, size, f"No clear sign of {what}.")
    if not matters:
        return Finding(
            statistic, p, size, f"Detectable but slight {what}: {measure}.", "Probably none."
        )
    return Finding(statistic, p, size, f"Signs of {what}: {measure}.", remedy)


def check(fit: Record) -> Table:
    fitted, residual, weight, cooks = fit._per_row(
        "check()", "fitted", "residual", "weight", "cooks_d"
    )
    if not fit.sigma > 0:
        raise LinmodError("check() reads the residuals, but this fit is perfect and leaves none.")
    used = weight > 0
    residual /= fit.sigma
    scaled = residual * np.sqrt(weight) if fit._design.weight is not None else residual
    values = scaled if fit.n == len(used) else scaled[used]
    findings = {
        "reset": _reset(fit, fitted, residual),
        "breusch_pagan": _breusch_pagan(fit, np.where(used, scaled * scaled, np.nan)),
        "shapiro_wilk": _shapiro_wilk(values),
        "durbin_watson": _durbin_watson(fit, values, weight),
        "vif": _collinearity(fit),
        "influence": _influence(fit, cooks, used),
    }
    notes = [
        "Size: for reset and breusch_pagan, the share of the residuals, or of their squares, that is "
        "explained; for shapiro_wilk, 1 − W; for durbin_watson, the lag-1 correlation; for vif, the "
        "growth of a standard error; for influence, the rows with Cook's distance over 0.5."
    ]
    if len(values) > SHAPIRO_ROWS:
        notes.append(f"Shapiro-Wilk uses a seeded random sample of {SHAPIRO_ROWS:,} rows.")
    if fit._design.weight is not None:
        notes.append("The checks use residuals times √w.")
    if fit._covariance is not None:
        notes.append(
            f"The checks read the residuals, which {fit._covariance.name} errors leave alone."
        )
    columns = dict(zip(Finding._fields, zip(*findings.values(), strict=True), strict=True))
    return Table(
        columns, list(findings), title="Assumption checks", notes=notes, index_name="check"
    )


def _reset(fit: Record, fitted: Floats, residual: Floats) -> Finding:
    if not fit.df_model or not fit.ss_model > 0:
        return _untestable("the fitted values do not vary")
    mean, norm = fit._core.moments.mean_and_norm(0)
    # With an intercept and no offset, centring changes nothing but the conditioning.
    centre = mean if fit._design.terms.intercept and fit._design.offset is None else 0.0
    powers = ((fitted - centre) / (norm or 1.0), (2, 3))
    wider = regress_on_columns(fit, residual, is_weighted=True, powers=powers)
    df, gained = np.sum(wider.sequential_squares()[-2:], axis=0)
    _, _, df_resid, *_, left = wider.statistics()
    if not df or not df_resid:
        return _untestable("the model leaves no room for a curve")
    f, share = gained / df / (left / df_resid) if left else math.inf, gained / (gained + left)
    return _judge(
        f,
        float(f_tail(f, df, df_resid)),
        share,
        matters=share >= 0.01,
        what="curvature",
        measure=f"a curve would explain {_percent(share)} of the residual variance",
        remedy="Try poly(x, 2), ns(x, df = 4), an interaction or a log.",
    )


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.995 else "100%"


def _breusch_pagan(fit: Record, squares: Floats) -> Finding:
    n, rank, _, _, r2, *_ = regress_on_columns(
        fit, squares, is_weighted=False, with_intercept=True
    ).statistics()
    if rank < 2 or math.isnan(r2):
        return _untestable("there is no predictor for the variance to follow")
    is_robust = fit._covariance is not None
    return _judge(
        n * r2,
        chi_squared_tail(n * r2, rank - 1),
        r2,
        matters=r2 >= 0.005,
        what="unequal variance",
        measure=f"the predictors explain {_percent(r2)} of the squared residuals",
        remedy="The robust errors allow for it."
        if is_robust
        else 'Use with_vcov("HC3"), or weights.',
    )


def _shapiro_wilk(values: Floats) -> Finding:
    from scipy.stats import shapiro

    if len(values) < 3 or np.ptp(values) == 0:
        return _untestable("it takes three different residuals")
    if len(values) > SHAPIRO_ROWS:
        values = np.random.default_rng(0).choice(values, SHAPIRO_ROWS, replace=False)
    w, p = shapiro(values)
    z = (values - values.mean()) / values.std()
    return _judge(
        w,
        p,
        1 - w,
        matters=w < 0.99,
        what="non-normal errors",
        measure=f"skewness {np.mean(z * z * z):.2f}, excess kurtosis {np.mean((z * z) ** 2) - 3:.2f}",
        remedy="See the Q-Q panel of plot(), and try a log. With many rows, only prediction intervals suffer.",
    )


def _durbin_watson(fit: Record, values: Floats, weight: Floats) -> Finding:
    from scipy.special import betainc

    steps = np.diff(values)
    statistic = float(np.square(steps).sum() / np.square(values).sum())
    mean, variance = _durbin_watson_moments(fit, weight)
    if not variance > 1e-12:
        return _untestable("there are too few rows")
    # The beta distribution on (0, 4) with that mean and variance.
    size = mean * (4 - mean) / variance - 1
    a, b = size * mean / 4, size * (1 - mean / 4)
    p = 2 * float(min(betainc(a, b, statistic / 4), betainc(b, a, 1 - statistic / 4)))
    correlation = 1 - statistic / 2
    return _judge(
        statistic,
        p,
        correlation,
        matters=abs(correlation) >= 0.05,
        what="dependence between neighbouring rows",
        measure=f"their errors correlate by {correlation:.2g}",
        remedy='If the order is time, use with_vcov("HAC"); if it is groups, with_vcov(cluster=...).',
    )


def _durbin_watson_moments(fit: Record, weight: Floats) -> tuple[float, float]:
    """The statistic's mean and variance under independent normal errors (Durbin and Watson)."""
    n, df = fit.n, fit.df_resid
    if len(weight) * len(fit._aliased) > _EXACT_NUMBERS:
        return 2.0, 4 / df
    basis = (fit._core.whitened(fit._need_rows("").inputs, "fitted") * np.sqrt(weight))[
        :, weight > 0
    ]
    steps = np.diff(basis)
    inner, twice = steps @ steps.T, np.diff(steps, prepend=0, append=0)
    first = 2 * (n - 1) - np.trace(inner)
    second = 2 * (3 * n - 4) - 2 * np.square(twice).sum() + np.square(inner).sum()
    return first / df, 2 * (second - first * first / df) / (df * (df + 2))


def _collinearity(fit: Record) -> Finding:
    table = vif(fit)
    if len(table) < 2:
        return Finding(1.0, math.nan, 1.0, "There are no two terms to be collinear.")
    worst = int(np.argmax(table["adjusted"]))
    growth, term = table["adjusted"][worst], table.rows[worst]
    numbers = (table["vif"][worst], math.nan, growth)
    if growth**2 <= 10:
        return Finding(*numbers, f"No strong collinearity. The largest VIF is that of {term}.")
    effect = (
        "aliased"
        if math.isinf(growth)
        else f"collinear, which widens its errors {growth:.1f} times"
    )
    remedy = "See vif(). Centre the variables of products, or try drop_collinear(). Prediction is unharmed."
    return Finding(*numbers, f"{term} is {effect}.", remedy)


def _influence(fit: Record, cooks: Floats, used: Floats) -> Finding:
    # Cook's distance is undefined at leverage 1, where a row decides a coefficient alone.
    distances = np.where(used, np.nan_to_num(cooks, nan=math.inf), -1.0)
    rows = np.flatnonzero(distances > 0.5)
    numbers = (float(np.fmax.reduce(cooks)), math.nan, float(rows.size))
    if not rows.size:
        return Finding(*numbers, "No single row sways the fit much.")
    frame = fit._need_rows("").frame
    worst = [frame.describe_row(int(row)) for row in rows[np.argsort(-distances[rows])][:3]]
    verdict = f"{rows.size:,} influential row{'s' * (rows.size > 1)}, most of all {listed(worst)}."
    return Finding(
        *numbers,
        verdict,
        "See influence() and dfbetas(). Check those rows, and refit without them.",
    )
