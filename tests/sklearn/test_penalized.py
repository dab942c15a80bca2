"""The penalised drop-ins against scikit-learn's own, run until they converge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, model_selection
from sklearn.utils.estimator_checks import parametrize_with_checks

import linmod.sklearn
from tests.sklearn.peer import VERSION

NAMES = ("Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV")
ATTRIBUTES = ("coef_", "intercept_", "alpha_", "alphas_", "l1_ratio_", "mse_path_", "best_score_")


def problem(rows=60, columns=5):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 2, (rows, columns)) * (rng.random((rows, columns)) < 0.5)
    return x, 3 + x[:, :3] @ [1, -2, 0.5] + rng.normal(size=rows), rng.uniform(0.5, 2, rows)


def public(estimator):
    return {name for name in vars(estimator) if not name.startswith("_")}


def grid_of(size):
    """The parameter that counts the alphas, which scikit-learn 1.7 renamed."""
    return {"n_alphas" if VERSION < (1, 7) else "alphas": size}


def assert_as_sklearn(name, x, y, weights=None, **parameters):
    ours = getattr(linmod.sklearn, name)(**parameters).fit(x, y, weights)
    tight = {} if "Ridge" in name else {"tol": 1e-13, "max_iter": 10**6}
    dense = x.toarray() if sparse.issparse(x) else x
    theirs = getattr(linear_model, name)(**parameters, **tight).fit(dense, y, weights)
    assert public(ours) == public(theirs)
    for attribute in (name for name in ATTRIBUTES if hasattr(theirs, name)):
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert np.shape(mine) == np.shape(expected), attribute
        assert_allclose(mine, expected, 1e-7, 1e-8, err_msg=attribute)


@parametrize_with_checks([getattr(linmod.sklearn, name)() for name in NAMES])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or else the check of that interface is skipped
    check(estimator)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_the_attributes_are_scikit_learns(name, intercept, container):
    x, y, weights = problem()
    grid = grid_of(7) if name in ("LassoCV", "ElasticNetCV") else {}
    for own in (None, weights):
        assert_as_sklearn(name, container(x), y, own, fit_intercept=intercept, **grid)


@pytest.mark.parametrize(
    "splitter",
    [
        7,
        model_selection.KFold(3, shuffle=True, random_state=0),
        model_selection.ShuffleSplit(3, random_state=0),
        model_selection.TimeSeriesSplit(3),
        [(np.arange(60) // 2, np.arange(60) > 20)],
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_any_splitter(splitter):
    x, y, weights = problem()
    assert_as_sklearn("ElasticNetCV", x, y, weights, cv=splitter, l1_ratio=[0.2, 1], **grid_of(5))
    if VERSION < (1, 7):  # its search weighted the training rows alone
        weights = None
    assert_as_sklearn("RidgeCV", x, y, weights, cv=splitter, alphas=[30, 0.1, 3])


def test_more_columns_than_rows():
    x, y, _ = problem(30, 250)
    assert_as_sklearn("LassoCV", x, y, alphas=[0.3, 1.0], cv=3)
    assert_as_sklearn("Ridge", sparse.csr_array(x), y)


def test_leave_one_out_over_many_alphas_and_unequal_units():
    x, y, weights = problem(700, 30)
    x *= np.resize([1, 1e3, 1e-2], 30)
    ours, theirs = (
        module.RidgeCV(np.geomspace(1e-3, 10, 40), gcv_mode="svd").fit(x, y, weights)
        for module in (linmod.sklearn, linear_model)
    )
    assert_allclose([ours.alpha_, ours.best_score_], [theirs.alpha_, theirs.best_score_], 1e-7)
    # Before 1.9, its RidgeCV loses digits here that its Ridge keeps.
    refit = linear_model.Ridge(theirs.alpha_).fit(x, y, weights)
    assert_allclose([ours.intercept_, *ours.coef_], [refit.intercept_, *refit.coef_], 1e-7, 1e-8)


def test_leave_one_out_ignores_what_rows_of_zero_weight_hold():
    x, y, _ = problem(80, 4)
    theirs = linear_model.RidgeCV().fit(x, y)
    filled = np.vstack([x, np.full(4, 1e300)]), np.append(y, 1e300), np.append(np.ones(80), 0)
    ours = linmod.sklearn.RidgeCV().fit(*filled)
    assert ours.alpha_ == theirs.alpha_
    # As in scikit-learn, the score is a mean over all the rows.
    assert_allclose(ours.best_score_ * 81, theirs.best_score_ * 80)


@pytest.mark.parametrize("name", ["Ridge", "Lasso"])
def test_several_targets_and_options_of_the_parent_class(name):
    x, y, _ = problem()
    assert_as_sklearn(name, x, np.c_[y, -y], alpha=0.1)
    assert_as_sklearn(name, x, y[:, None], alpha=0.1)
    assert getattr(linmod.sklearn, name)(0.1, positive=True).fit(x, y).coef_.min() == 0
