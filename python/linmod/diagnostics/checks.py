"""Checks of a fit's assumptions.

With many rows every test rejects, so each check also measures the size of the departure, and
its verdict rests on both.
"""

import math

import numpy as np
from numpy.typing import NDArray

from linmod import _core
from linmod.data import Floats
from linmod.errors import DataError, LinmodError
from linmod.estimate.arithmetic import ratio
from linmod.estimate.effects import sum_in_rows
from linmod.estimate.record import LeastSquares
from linmod.estimate.tails import chi_squared_tail, f_tail
from linmod.inference.tables import vif
from linmod.report.findings import Finding, Findings
from linmod.report.table import Table

from .auxiliary import regress_on_columns
from .serial import SerialTest, breusch_godfrey, chains_of, durbin_watson, wooldridge

SIGNIFICANT = 0.05
# The sizes from which a departure is worth acting on.
CURVATURE = 0.01
UNEQUAL_VARIANCE = 0.005
NON_NORMALITY = 0.01
CORRELATION = 0.05
VIF = 10
COOKS_DISTANCE = 0.5
# Fitting ties the residuals together, which inflates Breusch-Pagan by n / df_resid. That shows
# from about this many columns.
MANY_COLUMNS = 30
# Shapiro and Wilk's approximation holds up to this many values.
SHAPIRO_ROWS = 5000
_NO_LEVERAGES = "the effects have too many levels for their leverages"


def check(fit: LeastSquares) -> Table:
    frame = fit.source.whole("check()")
    if not fit.sigma > 0:
        raise LinmodError("check() reads the residuals, but this fit is perfect and leaves none.")
    wanted = ["fitted", "residual", "weight", *["cooks_d"] * fit.has_leverages]
    fitted, residual, weight, *cooks = fit.per_row("check()", *wanted)
    used = weight > 0
    residual /= fit.sigma
    scaled = residual if fit.design.weight is None else residual * np.sqrt(weight)
    values = scaled if fit.n == len(used) else scaled[used]
    index = fitted
    if fit.effects:  # whose estimates hold each row's own error, so that their powers would too
        index = fitted - sum_in_rows(fit, fit.effects.coefficients()[0], frame)
    findings = {
        "reset": _linearity(fit, index, residual),
        "breusch_pagan": _equal_variance(fit, np.where(used, scaled * scaled, np.nan)),
        "shapiro_wilk": _normality(values),
        **_independence(fit, scaled, weight),
        "vif": _collinearity(fit),
        "influence": _influence(fit, cooks[0], used) if cooks else _untestable(_NO_LEVERAGES),
    }
    if fit.design.offset is None and ((fitted + residual * fit.sigma)[used] > 0).all():
        _point_to_boxcox(findings)
    return Findings(findings, f"Assumption checks: {fit.design.terms.response}", _notes(fit))


def _point_to_boxcox(findings: dict[str, Finding]) -> None:
    """Of the faults that a power of a positive response can mend, the worst says so."""
    name = max(("reset", "breusch_pagan", "shapiro_wilk"), key=lambda own: findings[own].severity)
    if (worst := findings[name]).severity >= 1:
        advice = f"{worst.next_step} boxcox() finds a power of the response that may help."
        findings[name] = worst._replace(next_step=advice)


def _notes(fit: LeastSquares) -> list[str]:
    notes = []
    if fit.n > SHAPIRO_ROWS:
        notes.append(f"Shapiro-Wilk uses a seeded random sample of {SHAPIRO_ROWS:,} rows.")
    if fit.effects:
        notes.append("Curvature and variance are tested within the levels of the effects.")
    if fit.design.weight is not None:
        notes.append("The checks use residuals times the root of the weight.")
    if not fit.covariance.is_classical:
        notes.append(f"The residuals are the same under {fit.covariance.name} errors.")
    return notes


def _untestable(why: str) -> Finding:
    return Finding(math.nan, math.nan, math.nan, f"Cannot be tested: {why}.", "Look at plot().")


def _judge(
    statistic: float, p: float, size: float, *, limit: float, what: str, measure: str, remedy: str
) -> Finding:
    if p >= SIGNIFICANT:
        return Finding(statistic, p, size, f"No clear sign of {what}.")
    if abs(size) < limit:
        verdict = f"Detectable but slight {what}: {measure}."
        return Finding(statistic, p, size, verdict, "Probably nothing to do.", abs(size) / limit)
    return Finding(statistic, p, size, f"Signs of {what}: {measure}.", remedy, abs(size) / limit)


def _percent(share: float) -> str:
    if share < 1e-4:
        return "under 0.01%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def _linearity(fit: LeastSquares, fitted: Floats, residual: Floats) -> Finding:
    """Ramsey's RESET: whether the square and the cube of the fitted values add anything."""
    design = fit.design
    if not fit.df_model or not fit.statistics.r2 > 0:
        return _untestable("the fitted values do not vary")
    is_cell_means = len(design.factors) == len(design.variables) and design.offset is None
    if is_cell_means and len(design.terms.terms[-1]) == len(design.factors):
        return Finding(math.nan, math.nan, math.nan, "Does not apply: each cell has its own mean.")
    response = fit.solution.moments.response()
    # With an intercept and no offset, centring changes nothing but the conditioning.
    centre = response.mean if design.terms.intercept and design.offset is None else 0.0
    centre = float(np.nanmean(fitted)) if fit.effects else centre
    powers = ((fitted - centre) / (response.norm or 1.0), (2, 3))
    wider = regress_on_columns(fit, residual, is_weighted=True, powers=powers)
    square, cube = wider.sequential_squares()[-2:]
    df, gained = square.df + cube.df, square.sum_sq + cube.sum_sq
    df_resid, left = wider.statistics().df_resid, wider.statistics().ss_resid
    if not df or not df_resid:
        return _untestable("the model leaves no room for a curve")
    f = gained / df / (left / df_resid) if left else math.inf
    share = gained / (gained + left)
    return _judge(
        f,
        float(f_tail(f, df, df_resid)),
        share,
        limit=CURVATURE,
        what="curvature",
        measure=f"a curve explains {_percent(share)} of the residuals",
        remedy="Try poly(x, 2), ns(x, df = 4), an interaction or a log.",
    )


def _equal_variance(fit: LeastSquares, squares: Floats) -> Finding:
    """Koenker's studentised Breusch-Pagan test: n R² of the squared residuals on the columns."""
    if not fit.df_model:
        return _untestable("there is no predictor for the variance to follow")
    auxiliary = regress_on_columns(fit, squares, is_weighted=False, with_intercept=True)
    own = auxiliary.statistics()
    n, rank, r2 = fit.n, own.rank, own.r2
    if fit.effects:  # the squares' own effects are taken out too, and count for nothing
        absorbed = _core.Effects(auxiliary).rank
        n, rank = n - absorbed, rank - absorbed + 1
        r2 = float(ratio(own.ss_model, own.ss_model + own.ss_resid))
    if rank < 2 or fit.df_resid < 2 or math.isnan(r2):
        return _untestable("the residuals or the predictors vary too little")
    # Many columns explain a large share by chance alone.
    share = max(0.0, r2 - (rank - 1) / fit.df_resid)
    p = chi_squared_tail(n * r2, rank - 1)
    if rank > MANY_COLUMNS and p < SIGNIFICANT <= chi_squared_tail(fit.df_resid * r2, rank - 1):
        verdict = "No clear sign of unequal variance: with so many columns, p is too small."
        return Finding(n * r2, p, share, verdict)
    is_robust = not fit.covariance.is_classical
    return _judge(
        n * r2,
        p,
        share,
        limit=UNEQUAL_VARIANCE,
        what="unequal variance",
        measure=f"the predictors explain {_percent(share)} of the squared residuals",
        remedy="The robust errors allow for it; prediction intervals do not."
        if is_robust
        else 'Use with_vcov("HC3"), or weights.',
    )


def _normality(values: Floats) -> Finding:
    from scipy.stats import shapiro

    if len(values) > SHAPIRO_ROWS:
        values = np.random.default_rng(0).choice(values, SHAPIRO_ROWS, replace=False)
    if len(values) < 3 or np.ptp(values) < 1e-9:
        return _untestable("it takes three different residuals")
    w, p = shapiro(values)
    z = (values - values.mean()) / values.std()
    skewness, kurtosis = np.mean(z**3), np.mean(z**4) - 3
    advice = ", and try a log" if skewness > 0.5 else ""
    return _judge(
        w,
        p,
        1 - w,
        limit=NON_NORMALITY,
        what="non-normal errors",
        measure=f"skewness {skewness:z.2f}, excess kurtosis {kurtosis:z.2f}",
        remedy=f'See plot("qq"){advice}. With many rows, only prediction intervals suffer.',
    )


def _independence(fit: LeastSquares, residuals: Floats, weight: Floats) -> dict[str, Finding]:
    tests = {"durbin_watson": durbin_watson}
    if fit.design.recipe.time is not None:
        tests["breusch_godfrey"] = breusch_godfrey
    if fit.effects:
        tests = {"wooldridge": wooldridge}
        if not fit.design.recipe.unit or any(effect.slopes for effect in fit.design.effects):
            why = "serial correlation beside absorbed effects needs unit=, and no absorbed slopes"
            return dict.fromkeys(tests, _untestable(why))
    try:
        chains = chains_of(fit, weight > 0)
    except DataError as error:  # as when rows share a time, and no unit tells them apart
        return dict.fromkeys(tests, _untestable(str(error)[:1].lower() + str(error)[1:-1]))
    return {
        name: _serial(fit, test(fit, residuals, weight, chains)) for name, test in tests.items()
    }


def _serial(fit: LeastSquares, test: SerialTest) -> Finding:
    statistic, p, correlation = test
    if math.isnan(p):
        return _untestable("too few rows follow one another")
    allowed_for = not fit.covariance.is_classical and not fit.covariance.name.startswith("HC")
    return _judge(
        statistic,
        p,
        correlation,
        limit=CORRELATION,
        what="dependence between neighbouring rows",
        measure=f"their errors correlate by {correlation:.2g}",
        remedy="The robust errors allow for it, if it stays within their lags or clusters."
        if allowed_for
        else 'For rows in time, use with_vcov("HAC"); for groups, with_vcov(cluster=...).',
    )


def _collinearity(fit: LeastSquares) -> Finding:
    table = vif(fit)
    if len(table) < 2 and not fit.aliased.any():
        return Finding(1.0, math.nan, 1.0, "Does not apply: it takes two terms.")
    worst = int(np.argmax(table["adjusted"]))
    growth, term = table["adjusted"][worst], table.rows[worst]
    numbers = (table["vif"][worst], math.nan, growth)
    if growth**2 <= VIF:
        return Finding(*numbers, f"No strong collinearity. The largest VIF is that of {term}.")
    if math.isinf(growth):
        verdict = f"{term} is in an exact linear relation with other columns."
        return Finding(
            *numbers, verdict, "See the relation in summary(), and drop one side of it.", math.inf
        )
    return Finding(
        *numbers,
        f"{term} is collinear with others, which widens its limits {growth:,.1f} times.",
        "See vif(). It blurs coefficients, not predictions. Centre, ridge() or drop_collinear().",
        growth**2 / VIF,
    )


def _influence(fit: LeastSquares, cooks: Floats, used: NDArray[np.bool_]) -> Finding:
    # Cook's distance is undefined at leverage 1, where a row decides a coefficient alone.
    rows = np.flatnonzero(used & ~(cooks <= COOKS_DISTANCE) if fit.rank else [])
    numbers = (float(np.fmax.reduce(cooks)), math.nan, float(rows.size))
    if not rows.size:
        return Finding(*numbers, "No single row sways the fit much.")
    worst = int(rows[np.argmax(cooks[rows])])  # a NaN counts as the largest
    row = fit.source.whole("").describe_row(worst)
    why = "leverage 1" if math.isnan(cooks[worst]) else f"a Cook's distance of {cooks[worst]:.3g}"
    count = "One row sways the fit:"
    if rows.size > 1:
        count = f"{rows.size:,} rows sway the fit, above all"
    return Finding(
        *numbers,
        f"{count} {row}, with {why}.",
        "See influence() and dfbetas(). Check the data there, and compare a fit without.",
        float(np.nan_to_num(cooks[worst], nan=math.inf)) / COOKS_DISTANCE,
    )
