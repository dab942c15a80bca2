"""What a fit tells its user, and what it keeps alive."""

import gc
import warnings
import weakref

import numpy as np
import pytest

from linmod import LinmodWarning, lm, ols


@pytest.fixture
def data():
    x, z, w, e = np.random.default_rng(0).normal(size=(4, 40))
    return {"x": x, "z": z, "w": w, "y": x + e, "g": np.resize(["a", "b", "c"], 40)}


def test_losing_over_a_quarter_of_the_rows_warns(data):
    data["z"][:10] = np.nan
    assert "Observations: 30" in repr(lm("y ~ x + z", data))
    data["z"][10] = np.nan
    with pytest.warns(LinmodWarning, match=r"11 of the 40 rows.*z: 11"):
        lm("y ~ x + z", data)
    with pytest.warns(LinmodWarning, match=r"11 of the 40 rows.*x1: 11"):
        ols(data["z"], data["y"])


@pytest.mark.parametrize("refit", ["step", "drop_collinear"])
def test_internal_refits_repeat_no_warning(data, refit):
    data["g"] = np.resize(["a", "A", "b"], 40)
    data["y"] += 5 * (data["g"] == "b") + 9 * data["w"] - data["x"]
    data["v"] = data["z"] + data["x"] / 99
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chosen = getattr(lm("y ~ g + bs(w, df = 2) + z + v", data), refit)()
    assert len(chosen.terms) < 4
    assert ["fewest" in str(each.message) for each in caught] == [True, False]


@pytest.mark.parametrize(
    ("theirs", "ours"), [("params", "coef"), ("resid", "residuals"), ("rsquared", "r2")]
)
def test_another_librarys_attribute_names_ours(data, theirs, ours):
    with pytest.raises(AttributeError, match=f"fit.{ours} "):
        getattr(lm("y ~ x", data), theirs)


def test_a_fit_cannot_be_changed(data):
    for name in ("coef", "anything"):
        with pytest.raises(AttributeError):
            setattr(lm("y ~ x", data), name, 1)


RESULTS = {
    "vectors": lambda fit: (fit.coef, fit.se, fit.p, fit.with_vcov("HC3").se),
    "tables": lambda fit: (fit.tidy(), fit.summary(), fit.anova(), fit.influence(), fit.check()),
    "means": lambda fit: fit.means("g"),
    "rows": lambda fit: (fit.fitted, fit.residuals, fit.predict(interval="confidence")),
}


@pytest.mark.parametrize("result", RESULTS)
def test_results_do_not_keep_the_data_alive(data, result):
    gc.disable()
    try:
        x = data["x"].copy()
        alive, kept = weakref.ref(x), RESULTS[result](lm("y ~ x + g", data | {"x": x}))
        del x
        assert alive() is None and kept is not None
    finally:
        gc.enable()
