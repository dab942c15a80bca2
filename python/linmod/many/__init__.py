"""Many fits at once: one for each group of rows, or one for each response."""

from .by import lm_by
from .each import lm_each
from .fits import Fits

__all__ = ["Fits", "lm_by", "lm_each"]
