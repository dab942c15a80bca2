"""In place of `statsmodels.stats`."""

from typing import TYPE_CHECKING

from ..unsupported import lacking
from .anova import anova_lm
from .outliers_influence import variance_inflation_factor

__all__ = ["anova_lm", "variance_inflation_factor"]

if not TYPE_CHECKING:

    def __getattr__(name):
        raise lacking("statsmodels.stats", name)
