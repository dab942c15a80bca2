"""`FormulaRegressor`, against `lm` and scikit-learn's own checks."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from linmod import LinmodError, lm
from linmod.sklearn import FormulaRegressor
from tests.sources.cases import FRAME

X = FRAME[["x", "z", "g", "flag"]]


@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
@parametrize_with_checks([FormulaRegressor()])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or else the check of that interface is skipped
    check(estimator)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
@pytest.mark.parametrize("formula", ["~ bs(x, df = 4) + log(z) * g + flag", "y ~ .", "x + g"])
def test_it_is_lm(formula, convert):
    model = FormulaRegressor(formula).fit(convert(X), FRAME.y, FRAME.w)
    expected = lm(f"y ~ {formula.split('~')[-1]}", X.assign(y=FRAME.y), weights=FRAME.w)
    assert model.fit_.names == expected.names
    assert_allclose([model.intercept_, *model.coef_], expected.coef.values, rtol=1e-10)
    assert_allclose(model.predict(convert(X)), expected.predict(X), rtol=1e-10)


def test_a_search_among_formulas():
    complete = FRAME.dropna()
    grid = {"formula": ["~ noise", "~ x + z + g", "~ x"]}
    search = GridSearchCV(FormulaRegressor(), grid, cv=KFold(3, shuffle=True, random_state=0))
    assert search.fit(complete.drop(columns="y"), complete.y).best_params_ == {
        "formula": "~ x + z + g"
    }


def test_a_level_that_training_lacks_does_not_stop_a_cross_validation():
    frame, folds = FRAME.assign(g=FRAME.g.where(FRAME.index != 5, "rare")), np.arange(600) % 3
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(3)]
    predicted = cross_val_predict(
        FormulaRegressor("~ x + g"), frame[["x", "g"]], frame.y, cv=splits
    )
    assert_allclose(np.mean((frame.y - predicted) ** 2), lm("y ~ x + g", frame).cv(folds)["mse"])


def test_a_transformed_response_is_refused():
    with pytest.raises(LinmodError, match="TransformedTargetRegressor"):
        FormulaRegressor("log(y) ~ x").fit(X, FRAME.y)
