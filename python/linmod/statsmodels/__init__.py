"""statsmodels, with linmod's OLS and WLS: put `linmod.` before each of its imports."""

import sys

from linmod.report.optional import require

from .views import ViewFinder, view_of

require("statsmodels", "linmod.statsmodels", '"linmod[statsmodels]"')
sys.meta_path.append(ViewFinder())
__getattr__, __dir__ = view_of(__name__)
