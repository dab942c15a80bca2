"""scikit-learn's `LinearRegression`, on linmod's solvers."""

from linmod.report.optional import require

require("sklearn", "linmod.sklearn", "'linmod[sklearn]'")

from .estimator import LinearRegression  # noqa: E402

__all__ = ["LinearRegression"]
