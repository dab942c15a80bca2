"""In place of `statsmodels.formula.api`."""

from typing import Any

from ..models import OLS, WLS
from ..unsupported import lacking

__all__ = ["ols", "wls"]

ols = OLS.from_formula
wls = WLS.from_formula


def __getattr__(name: str) -> Any:
    raise lacking("statsmodels.formula.api", name)
