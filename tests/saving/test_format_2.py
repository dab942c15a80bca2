"""Models saved in format 2 open as the models that they were."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import lm

SAMPLES = Path(__file__).parents[1] / "saved"

ROW = np.arange(48)
DATA = {"x": ROW * 7 % 11, "z": ROW * 5 % 13, "firm": ROW // 6, "year": ROW % 6}
DATA |= {"g": np.array(list("abcb"))[ROW % 4], "d": 2 * DATA["z"] + ROW * ROW % 5}
DATA |= {"y": 1 + ROW * ROW * 5 % 17 + DATA["d"] / 2}

MODELS = {
    "lagged.json": lambda: lm("log(y) ~ lag(x) + g", DATA, unit="firm", time="year", vcov="HAC"),
    "panel.json": lambda: lm("y ~ x | firm + year | d ~ z + I(z^2)", DATA, cluster="firm"),
    "panel.pickle": lambda: lm("y ~ x | firm[z] + year", DATA, vcov="HC1"),
    "lasso.json": lambda: linmod.lasso("y ~ x + d + g", DATA, penalty=[1, 0.1], folds="year"),
    "ridge.pickle": lambda: linmod.ridge("y ~ x + d + g", DATA, penalty=0.5),
    "groups.pickle": lambda: linmod.lm_by("y ~ x + d", DATA, "g"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_sample_equals_a_new_fit(name):
    load = linmod.from_json if name.endswith("json") else pickle.loads
    saved, new = load((SAMPLES / f"format-2-{name}").read_bytes()), MODELS[name]()
    assert repr(saved) == repr(new)
    if isinstance(new, linmod.Fits):  # whose pickle keeps the tables alone
        assert_allclose(saved.tidy()["se"], new.tidy()["se"], rtol=1e-10)
    else:
        assert_allclose(saved.predict(DATA), new.predict(DATA), rtol=1e-10)
    if isinstance(new, linmod.Fit):
        assert str(saved.summary()) == str(new.summary())
