"""Plots. matplotlib is imported only when one is drawn, so the package loads without it."""

from .adjusted import means
from .diagnostic import diagnostics
from .effects import effects
from .intervals import coefficients
from .lines import fitted_line
from .matrix import pairs
from .partial import added_variable
from .squares import sums_of_squares

__all__ = [
    "added_variable",
    "coefficients",
    "diagnostics",
    "effects",
    "fitted_line",
    "means",
    "pairs",
    "sums_of_squares",
]
