"""Linear regression with R's formulas and summaries, more correct digits, and a fast core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import datasets
from ._core import VERSION as __version__
from .api import anova, compare, from_json, lm, ols, set_threads
from .errors import DataError, FormulaError, LinmodError, LinmodWarning
from .model.correlation import cor
from .model.fit import Fit
from .report.summary import Summary
from .report.table import Table
from .report.vector import Vector

if TYPE_CHECKING:
    from .gradient import GradientFit
    from .least_squares import lstsq
    from .many import Fits, lm_by, lm_each
    from .plots import pairs

# These load on first use, to keep `import linmod` quick.
_HOMES = {
    "Fits": "many",
    "GradientFit": "gradient",
    "lm_by": "many",
    "lm_each": "many",
    "lstsq": "least_squares",
    "pairs": "plots",
}

__all__ = [
    "DataError",
    "Fit",
    "Fits",
    "FormulaError",
    "GradientFit",
    "LinmodError",
    "LinmodWarning",
    "Summary",
    "Table",
    "Vector",
    "__version__",
    "anova",
    "compare",
    "cor",
    "datasets",
    "from_json",
    "lm",
    "lm_by",
    "lm_each",
    "lstsq",
    "ols",
    "pairs",
    "set_threads",
]


def __getattr__(name: str) -> Any:
    if name in ("sklearn", "statsmodels"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
