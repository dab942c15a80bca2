"""scikit-learn's linear estimators, on linmod's solvers."""

from linmod.report.optional import require

require("sklearn", "linmod.sklearn", "'linmod[sklearn]'")

from .estimator import LinearRegression  # noqa: E402
from .formula import FormulaRegressor  # noqa: E402
from .lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV  # noqa: E402
from .ridge import Ridge, RidgeCV  # noqa: E402

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "FormulaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
]
