"""Ridge, lasso and elastic net, solved exactly and cross-validated in one pass over the rows."""

from .fit import PenalizedFit
from .fitting import elastic_net, lasso, ridge

__all__ = ["PenalizedFit", "elastic_net", "lasso", "ridge"]
