"""Plots. matplotlib is imported only when one is drawn, so the package loads without it."""

from .diagnostic import diagnostics
from .intervals import coefficients
from .lines import fitted_line
from .matrix import pairs
from .partial import added_variable

__all__ = ["added_variable", "coefficients", "diagnostics", "fitted_line", "pairs"]
