"""A fit for each row, on the window of rows that ends there."""

from .fit import RollingFit
from .fitting import lm_rolling

__all__ = ["RollingFit", "lm_rolling"]
