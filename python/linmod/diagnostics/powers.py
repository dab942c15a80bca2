"""Box and Cox's likelihood of each power of the response."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from linmod.data import Floats
from linmod.errors import DataError, LinmodError
from linmod.estimate.estimators import fit_terms
from linmod.estimate.record import LeastSquares
from linmod.estimate.rows import Rows
from linmod.estimate.tails import check_level
from linmod.formula import Binary, Call, Expr, Number

WIDEST_POWER = 5.0
_USUAL_POWERS = np.linspace(-2, 2, 17)


class Profile(NamedTuple):
    power: float
    lower: float  # infinite if the likelihood has not fallen far enough by the widest power
    upper: float
    cutoff: float  # the log-likelihood at the limits
    powers: Floats
    logliks: Floats


def profile(fit: LeastSquares, level: float) -> Profile:
    from scipy.optimize import brentq, minimize_scalar
    from scipy.special import chdtri

    check_level(level)
    design = fit.design
    if design.offset is not None:
        raise LinmodError(
            "An offset is on the response's present scale, so boxcox() cannot keep it."
        )
    if not fit.sigma > 0:
        raise LinmodError("boxcox() compares residuals, but this fit is perfect and leaves none.")
    mean_log = float(fit.over_rows("boxcox()", _sum_of_logs, np.add)) / fit.n
    tried: dict[float, float] = {}

    @cache
    def loglik(power: float) -> float:
        terms = replace(
            design.terms, response=_transformed(design.responses[0][0], mean_log, power)
        )
        refit = fit_terms(fit.reopened("boxcox()"), terms, design.recipe, design.learnt)
        # A power that fits perfectly must stay finite, for the search.
        tried[power] = min(refit.statistics.loglik, 1e3 * fit.n) - fit.n * mean_log
        return tried[power]

    best = max(_USUAL_POWERS.tolist(), key=loglik)
    near = (best - 0.25 if best > -2 else -WIDEST_POWER, best + 0.25 if best < 2 else WIDEST_POWER)
    found = minimize_scalar(lambda x: -loglik(float(x)), bounds=near, options={"xatol": 1e-7})
    power = max(best, float(found.x), key=loglik)
    cutoff = loglik(power) - chdtri(1, 1 - level) / 2

    def limit(side: int) -> float:
        beyond = sorted((x for x in tried if side * x > side * power), reverse=side < 0)
        outer = next((x for x in [*beyond, side * WIDEST_POWER] if loglik(x) < cutoff), None)
        if outer is None:
            return side * math.inf
        return float(brentq(lambda x: loglik(float(x)) - cutoff, power, outer, xtol=1e-8))

    lower, upper = limit(-1), limit(1)
    powers, logliks = np.array(sorted(tried.items())).T
    return Profile(power, lower, upper, cutoff, powers, logliks)


def _sum_of_logs(fit: LeastSquares, rows: Rows) -> float:
    is_used = fit.solution.per_row(rows.inputs, rows.role, ["weight"])[0] > 0
    values = fit.design.program.values(fit.design.response, rows.frame)
    if (is_bad := is_used & ~(values > 0)).any():
        raise DataError(
            f"boxcox() needs a positive response, but {fit.design.terms.response} is "
            f"{values[is_bad][0]:g} at {rows.frame.describe_row(int(is_bad.argmax()))}. "
            "Add a constant to it, or try asinh()."
        )
    return float(np.log(values[is_used]).sum())


def _transformed(response: Expr, mean_log: float, power: float) -> Expr:
    """(y^power - 1) / power, with y in units of its geometric mean."""
    centred = Binary("-", Call("base::log", (response,)), Number(mean_log))
    if not power:
        return centred
    return Binary("/", Call("base::expm1", (Binary("*", Number(power), centred),)), Number(power))
