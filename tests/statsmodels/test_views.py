"""Under `linmod.statsmodels`, a name is ours wherever we have one, and otherwise statsmodels'."""

import subprocess
import sys
from importlib import import_module

import pytest
import statsmodels.api as their

import linmod.statsmodels.api as our


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("api", "Logit"),
        ("api", "__version__"),
        ("formula.api", "rlm"),
        ("formula.formulatools", "make_hypotheses_matrices"),
        ("stats.diagnostic", "het_white"),
        ("iolib.summary2", "summary_col"),
        ("regression.linear_model", "GLS"),
        ("sandbox.regression.predstd", "wls_prediction_std"),
    ],
)
def test_other_names_are_statsmodels_own(module, name):
    ours, theirs = (import_module(f"{top}statsmodels.{module}") for top in ("linmod.", ""))
    assert getattr(ours, name) == getattr(theirs, name)
    assert name in dir(ours)


def test_every_way_to_one_of_our_names_finds_it():
    from linmod.statsmodels.regression.linear_model import OLS
    from linmod.statsmodels.regression.rolling import RollingOLS
    from linmod.statsmodels.stats.anova import anova_lm
    from linmod.statsmodels.stats.outliers_influence import OLSInfluence
    from linmod.statsmodels.tools import add_constant

    everything = {}
    exec("from linmod.statsmodels.api import *", everything)
    assert everything["Logit"] is their.Logit
    assert OLS is our.OLS is our.regression.linear_model.OLS is everything["OLS"]
    assert anova_lm is our.stats.anova_lm
    assert add_constant is our.add_constant is our.tools.tools.add_constant
    for each in (OLS, RollingOLS, anova_lm, OLSInfluence, add_constant, our.formula.ols):
        assert each.__module__.startswith("linmod.")
    assert their.OLS.__module__ == "statsmodels.regression.linear_model"


def test_what_statsmodels_lacks_is_lacking():
    assert not hasattr(our, "Nothing")
    with pytest.raises(ModuleNotFoundError):
        import_module("linmod.statsmodels.stats.nothing")


def test_only_the_drop_in_needs_statsmodels():
    code = """if True:
        import sys
        sys.modules["statsmodels"] = None
        import linmod
        linmod.lm("y ~ x", {"y": [3, 5, 4], "x": [1, 2, 3]})
        import linmod.statsmodels.api
    """
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "linmod[statsmodels]"' in result.stderr
