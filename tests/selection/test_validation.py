"""`Fit.cv` and `loo_rmse`, against fitting each training set with NumPy."""

from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, lm
from tests.sources.cases import FRAME, SOURCES


def rare_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(3, 1, 60), "w": rng.uniform(1, 3, 60)})
    frame["g"], frame["h"] = rng.choice(list("bcd"), 60), rng.choice(list("uv"), 60)
    frame.loc[[4, 9], "g"] = "a", "z"  # the baseline is among them
    frame.loc[[9, 20], "h"] = "w", "x"
    return frame.assign(y=frame.x + (frame.g == "c") + rng.normal(size=60), fold=np.arange(60) % 4)


def left_out_errors(frame, folds, is_crossed):
    errors = np.empty(len(frame))
    for fold in np.unique(folds):
        training = frame[folds != fold]

        def coded(name, training=training):
            shares = training.w.groupby(training[name]).sum() / training.w.sum()
            indicators = (frame[name].to_numpy()[:, None] == shares.index.to_numpy()).astype(float)
            indicators[~indicators.any(axis=1)] = shares
            return indicators

        slopes = coded("g") * frame.x.to_numpy()[:, None] if is_crossed else frame.x
        x, root = np.c_[coded("g"), coded("h"), slopes], np.sqrt(training.w.to_numpy())
        b = np.linalg.lstsq(x[folds != fold] * root[:, None], training.y * root)[0]
        errors[folds == fold] = (frame.y - x @ b)[folds == fold]
    return errors


def only_rare_baseline():
    frame = rare_levels()
    return frame.assign(h=frame.h.replace("w", "u"), g=frame.g.replace("z", "b"))


def test_a_level_that_training_lacks_is_predicted_at_its_factors_average():
    frame = only_rare_baseline()
    squares = left_out_errors(frame, frame.fold, False) ** 2
    sizes = frame.w.groupby(frame.fold).sum()
    by_fold, mse = (
        (frame.w * squares).groupby(frame.fold).sum() / sizes,
        np.average(squares, weights=frame.w),
    )
    se = np.sqrt(np.average((by_fold - mse) ** 2, weights=sizes) / 3)
    r2 = 1 - mse / np.cov(frame.y, aweights=frame.w, bias=True)
    table = lm("y ~ x + g + h", frame, weights="w").cv("fold")
    assert table.columns == ["mse", "se", "rmse", "r2"]
    assert_allclose(np.ravel(table), [mse, se, np.sqrt(mse), r2], rtol=1e-10)
    assert "2 levels" in " ".join(table.notes)


@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
def test_leaving_one_out_follows_the_same_rule():
    frame = only_rare_baseline()
    frame.loc[4, "h"] = "w"  # alone in two factors
    frame.loc[20, "h"] = "u"
    for formula, is_crossed in [("y ~ x + g + h", False), ("y ~ x * g + h", True)]:
        errors = left_out_errors(frame, np.arange(60), is_crossed)
        expected = np.sqrt(np.average(errors**2, weights=frame.w))
        fit = lm(formula, frame, weights="w")
        assert_allclose([linmod.compare(fit)["loo_rmse"][0], fit.cv(60)["rmse"][0]], expected, 1e-9)


def test_a_column_that_one_row_alone_has_counts_for_nothing():
    frame = rare_levels().assign(spike=np.arange(60) == 7).astype({"spike": float})
    fit, errors = lm("y ~ x + spike", frame), []
    for row in range(60):
        x = np.c_[np.ones(60), frame.x, frame.spike]
        errors.append(
            frame.y[row] - x[row] @ np.linalg.lstsq(np.delete(x, row, 0), frame.y.drop(row))[0]
        )
    expected = np.sqrt(np.mean(np.square(errors)))
    assert_allclose([linmod.compare(fit)["loo_rmse"][0], fit.cv(60)["rmse"][0]], expected, 1e-9)


def test_powers_of_a_year_keep_their_digits():
    rng = np.random.default_rng(0)
    year, fold = rng.integers(2000, 2012, 30_000), np.arange(30_000) % 3
    y = 0.1 * (year - 2005) ** 3 + rng.normal(size=30_000)
    x, squares = np.vander(year - 2005.5, 4), Fraction(0)
    for k in range(3):
        b = np.linalg.lstsq(x[fold != k], y[fold != k])[0]
        squares += Fraction(np.sum((y - x @ b)[fold == k] ** 2))
    fit = lm("y ~ year + I(year^2) + I(year^3)", {"y": y, "year": year})
    assert_allclose(fit.cv(fold)["mse"], float(squares / 30_000), rtol=1e-11)


@pytest.mark.parametrize("folds", [7, "firm"])
def test_folds_are_the_same_however_the_rows_are_batched(folds):
    expected = np.asarray(lm("y ~ x * g + z", FRAME).cv(folds, seed=2))
    for source in (
        SOURCES["list"](),
        SOURCES["lazy frame"](),
        dd.from_pandas(FRAME, npartitions=4),
    ):
        assert_allclose(np.asarray(lm("y ~ x * g + z", source).cv(folds, seed=2)), expected, 1e-10)


def test_a_chosen_model_and_an_index_level():
    frame = FRAME.dropna().set_index("firm")
    chosen = lm("y ~ x + noise + z + h", frame).step()
    assert_allclose(
        np.asarray(chosen.cv("firm")),
        np.asarray(lm(chosen.formula, frame).cv(frame.index.to_numpy())),
    )


def test_rows_that_are_gone_or_changed_are_refused():
    data = {"x": FRAME.x.to_numpy().copy(), "y": FRAME.y.to_numpy()}
    fit = lm("y ~ x", data)
    with pytest.raises(DataError, match="saved model"):
        linmod.from_json(fit.to_json()).cv()
    with pytest.raises(DataError, match="only once"):
        lm("y ~ x", SOURCES["generator"]()).cv()
    data["x"][3] += 1
    with pytest.raises(DataError, match="changed"):
        fit.cv()
