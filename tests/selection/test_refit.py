"""Fits that come from other fits, and data that change between the two."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import linmod


@pytest.fixture
def arrays():
    random = np.random.default_rng(1)
    X = random.normal(size=(60, 4))
    X[:, 3] = X[:, 0] + 0.01 * X[:, 3]
    return X, 2 * X[:, 2] + random.normal(size=60)


@pytest.fixture
def frame(arrays):
    X, y = arrays
    return pd.DataFrame(X, columns=list("abcd")).assign(y=y)


CHANGES = {
    "step": lambda fit: fit.step(criterion="bic"),
    "wider step": lambda fit: fit.step("~ . + I(x2^2) + x1:x3"),
    "drop_collinear": lambda fit: fit.drop_collinear(),
    "update": lambda fit: fit.update(". ~ x3 + I(x2^2) + x1"),
    "there and back": lambda fit: fit.update(". ~ x3").update(". ~ . + x1").step("~ . + x4"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_refit_of_arrays_takes_the_matrix_that_was_fitted(arrays, change):
    X, y = arrays
    fit = change(linmod.ols(X, y))
    for model in (fit, linmod.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_allclose(model.predict(X), fit.fitted, atol=1e-13)
        np.testing.assert_allclose(model.predict(X[0]), fit.fitted[:1], atol=1e-13)
        assert model.score(X, y)[0, "r2"] == pytest.approx(fit.r2)


def test_a_refit_of_arrays_takes_the_kept_columns_too(arrays):
    X, y = arrays
    fit = linmod.ols(X, y).update(". ~ x3 + x1")
    np.testing.assert_allclose(fit.predict(X[:, [0, 2]]), fit.fitted, atol=1e-13)
    with pytest.raises(
        linmod.DataError, match="4 columns, of which it uses 2, but the new X has 3"
    ):
        fit.predict(X[:, :3])
    assert json.loads(fit.to_json())["model"]["design"]["matrix"] == ["x1", "", "x3", ""]


def test_a_saved_model_names_its_choice(frame):
    loaded = linmod.from_json(linmod.lm("y ~ .", frame).to_json())
    with pytest.raises(linmod.DataError, match="The choice is 'y ~ c', but fitting it needs"):
        loaded.step(criterion="bic")


@pytest.mark.parametrize("column", ["y", "c"])
@pytest.mark.parametrize(
    "choose",
    [lambda fit: fit.step(), lambda fit: fit.step("~ . + b"), lambda fit: fit.drop_collinear()],
)
def test_choice_refuses_a_column_that_was_shuffled_after_the_fit(frame, column, choose):
    fit = linmod.lm("y ~ a + c + d", frame)
    frame[column] = frame[column].to_numpy()[::-1]
    with pytest.raises(linmod.DataError, match="changed"):
        choose(fit)


def test_augment_refuses_rows_that_moved_among_equal_predictors(frame):
    frame = frame.assign(g=["u"] * 30 + ["v"] * 30)
    fit = linmod.lm("y ~ g", frame)
    with pytest.raises(linmod.DataError, match="in the same order"):
        fit.augment(frame.sort_values(["g", "y"]))
    assert np.array_equal(fit.augment(frame[["g"]])["residuals"], fit.residuals)


def test_a_fit_on_arrays_augments_the_frame_that_they_came_from(frame):
    fit = linmod.ols(frame[["a", "c"]].to_numpy(), frame["y"])
    assert np.array_equal(fit.augment(frame)["fitted"], fit.fitted)
    for other in (frame[::-1], frame[:5]):
        with pytest.raises(linmod.DataError, match="in the same order"):
            fit.augment(other)
