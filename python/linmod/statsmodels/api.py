"""In place of `statsmodels.api`."""

from typing import Any

from . import stats, tools
from .formula import api as formula
from .models import OLS, WLS
from .stats.outliers_influence import variance_inflation_factor
from .tools import add_constant
from .unsupported import lacking

__all__ = ["OLS", "WLS", "add_constant", "formula", "stats", "tools", "variance_inflation_factor"]


def __getattr__(name: str) -> Any:
    raise lacking("statsmodels.api", name)
