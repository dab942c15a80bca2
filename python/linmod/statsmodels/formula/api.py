"""In place of `statsmodels.formula.api`."""

from ..models import OLS, WLS
from ..views import view_of

ols = OLS.from_formula
wls = WLS.from_formula
__getattr__, __dir__ = view_of(__name__)
