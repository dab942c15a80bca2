"""In place of `statsmodels.formula`."""

from ..views import view_of

__getattr__, __dir__ = view_of(__name__)
