"""`ridge`, `lasso` and `elastic_net` as a user meets them. scikit-learn gives the answers."""

import copy
import json
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet

import linmod
from linmod import DataError, LinmodError
from tests.sources.cases import FRAME, SOURCES, chunks

FORMULA = "y ~ x * g + log(z) + h"
COMPLETE = FRAME.dropna(subset=["z", "h"]).query("w > 0")


def columns_of(frame):
    g = (frame.g.to_numpy()[:, None] == np.array(["b", "c", "d"])).astype(float)
    return np.c_[frame.x, g, np.log(frame.z), frame.h == "v", g * frame.x.to_numpy()[:, None]]


def by_sklearn(frame, penalty, l1_ratio):
    x, w = columns_of(frame), frame.w.to_numpy()
    spreads = np.sqrt(np.cov(x.T, aweights=w, bias=True).diagonal())
    model = ElasticNet(penalty, l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6)
    model.fit(x / spreads, frame.y, w)
    return np.r_[model.intercept_, model.coef_ / spreads]


def assert_same(fit, expected):
    assert (fit.names, fit.n, fit.notes) == (expected.names, expected.n, expected.notes)
    assert_allclose(np.asarray(fit.path), np.asarray(expected.path), rtol=1e-9)
    assert_allclose(fit.coef.values, expected.coef.values, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_each_fold_is_fitted_and_scaled_by_its_own_training_rows(l1_ratio):
    penalties, folds = [0.5, 0.05], COMPLETE.firm % 4
    errors = np.empty((4, 2))
    for fold, at in np.ndindex(4, 2):
        test, b = (
            COMPLETE[folds == fold],
            by_sklearn(COMPLETE[folds != fold], penalties[at], l1_ratio),
        )
        errors[fold, at] = np.average(
            (test.y - b[0] - columns_of(test) @ b[1:]) ** 2, weights=test.w
        )
    sizes = COMPLETE.w.groupby(folds).sum()
    mse = np.average(errors, axis=0, weights=sizes)
    se = np.sqrt(np.average((errors - mse) ** 2, axis=0, weights=sizes) / 3)

    options = {"penalty": penalties[::-1], "folds": FRAME.firm % 4, "weights": "w"}
    fit = linmod.elastic_net(FORMULA, FRAME, l1_ratio=l1_ratio, **options)
    assert fit.path.columns == ["penalty", "nonzero", "cv_mse", "cv_se"]
    assert_allclose(np.asarray(fit.path)[:, [0, 2, 3]].T, [penalties, mse, se], rtol=1e-7)
    assert (fit.penalty, fit.n) == (penalties[mse.argmin()], len(COMPLETE))
    assert fit.names == linmod.lm(FORMULA, FRAME).names
    assert_allclose(fit.at(0.2).coef.values, by_sklearn(COMPLETE, 0.2, l1_ratio), atol=1e-8)


def test_the_grid_and_the_one_standard_error_rule():
    fit = linmod.lasso(FORMULA, FRAME)
    path = fit.path.to_pandas()
    assert len(path) == 100 and path.penalty.is_monotonic_decreasing
    assert path.nonzero.iloc[0] == 0 < path.nonzero.iloc[1]
    best = path.loc[path.cv_mse.idxmin()]
    assert fit.penalty == best.penalty == fit.at("1se").at("min").penalty
    assert fit.at("1se").penalty == path.penalty[path.cv_mse <= best.cv_mse + best.cv_se].max()


@pytest.mark.parametrize("fitter", [linmod.ridge, linmod.lasso, linmod.elastic_net])
def test_the_grid_reaches_least_squares_in_any_units(fitter):
    frame = FRAME.assign(y=1e6 * FRAME.y)
    fit, plain = fitter("y ~ x + z", frame), linmod.lm("y ~ x + z", frame)
    assert_allclose(fit.at(fit.path["penalty"][-1]).coef.values, plain.coef.values, rtol=1e-2)


def test_no_penalty_is_least_squares_under_every_option():
    formula = "y ~ bs(x, df = 4) + g + h + offset(z)"
    options = {"weights": "w", "subset": FRAME.keep & (FRAME.g != "c"), "baseline": {"g": "b"}}
    fit, plain = (
        linmod.lasso(formula, FRAME, penalty=0, **options),
        linmod.lm(formula, FRAME, **options),
    )
    new = FRAME[FRAME.keep & (FRAME.g != "c") & (FRAME.w > 0)]
    assert (fit.names, fit.n) == (plain.names, plain.n)
    assert_allclose(fit.coef.values, plain.coef.values, rtol=1e-9)
    assert_allclose(fit.predict(new), plain.predict(new), rtol=1e-9)
    assert_allclose(fit.residuals, plain.residuals, atol=1e-9)
    assert_allclose(np.asarray(fit.score(new)), np.asarray(plain.score(new)), rtol=1e-9)


def test_a_wide_formula_works_on_its_rows():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(50, 230)), rng.choice(list("abc"), 50)
    frame = (
        pd.DataFrame(x).add_prefix("v").assign(g=g, y=x[:, 0] + (g == "b") + rng.normal(size=50))
    )
    frame.loc[3, ["y", "g"]] = np.nan, "only in an incomplete row"
    frame["fold"] = np.arange(50) % 5
    fit = linmod.lasso("y ~ .", frame, folds="fold")
    expected = linmod.lasso(np.c_[x, g == "b", g == "c"], frame.y, folds=frame.fold)
    assert fit.names[-3:] == ["v229", "gb", "gc"] and fit.n == expected.n == 49
    assert_allclose(np.asarray(fit.path), np.asarray(expected.path), rtol=1e-8)
    assert_allclose(fit.fitted, expected.fitted, atol=1e-9)


@pytest.mark.parametrize("folds", [5, "firm"])
@pytest.mark.parametrize("source", ["list", "generator", "lazy frame", "reader"])
def test_batches_give_the_answer_of_one_frame(source, folds):
    options = {"folds": folds, "seed": 3, "weights": "w"}
    expected = linmod.lasso(FORMULA, FRAME, **options)
    assert_same(linmod.lasso(FORMULA, SOURCES[source](), **options), expected)


@pytest.mark.parametrize("folds", [5, "firm"])
def test_dask_reads_each_partition_once(folds):
    reads = []

    def load(number):
        reads.append(number)
        return chunks()[number]

    frame = dd.from_map(load, range(len(chunks())), meta=FRAME.iloc[:0])
    with dask.config.set(scheduler="synchronous"):
        fit = linmod.ridge("y ~ x * factor(k) + z", frame, folds=folds)
    assert_same(fit, linmod.ridge("y ~ x * factor(k) + z", FRAME, folds=folds))
    assert sorted(reads) == list(range(len(chunks())))


def test_nulls_and_chunks_are_read_by_fold():
    frame = pl.concat(map(pl.from_pandas, chunks()), rechunk=False)
    assert_same(linmod.lasso("y ~ z + flag + h", frame), linmod.lasso("y ~ z + flag + h", FRAME))


def test_a_new_level_can_be_predicted_at_the_average():
    fit, new = linmod.ridge(FORMULA, FRAME, penalty=0.1, weights="w"), COMPLETE[:3]
    shares = COMPLETE.w.groupby(COMPLETE.g).sum() / COMPLETE.w.sum()
    expected = sum(share * fit.predict(new.assign(g=level)) for level, share in shares.items())
    for own in (fit, linmod.from_json(fit.to_json())):
        assert_allclose(own.predict(new.assign(g="new"), unseen="average"), expected)
    with pytest.raises(DataError, match="never saw"):
        fit.predict(new.assign(g="new"))


def test_predictions_for_batches():
    fit = linmod.lasso(FORMULA, FRAME)
    assert_allclose(fit.predict(chunks()), fit.fitted)
    assert_allclose(fit.predict(dd.from_pandas(FRAME, npartitions=3)).compute(), fit.fitted)
    assert_allclose(linmod.lasso(FORMULA, chunks()).residuals, fit.residuals, atol=1e-9)


def test_a_dot_leaves_out_a_column_of_one_level():
    fit = linmod.lasso("y ~ .", FRAME[["y", "x"]].assign(same="a"))
    assert fit.names == ["(Intercept)", "x"] and "same" in fit.notes[0]


def test_the_seed_deals_the_folds():
    first, again, other = (linmod.ridge(FORMULA, FRAME, seed=s).path["cv_mse"] for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other, rtol=1e-6)


def wide():
    x = sparse.random(40, 300, density=0.2, format="csr", random_state=0)
    return x, x[:, :3].sum(axis=1).A1


@pytest.mark.parametrize(
    "reload",
    [lambda fit: linmod.from_json(fit.to_json()), lambda fit: pickle.loads(pickle.dumps(fit))],
)
def test_a_saved_model_is_whole(reload):
    x, y = wide()
    for fit, new in [(linmod.lasso(FORMULA, FRAME).at("1se"), FRAME), (linmod.lasso(x, y), x)]:
        loaded = reload(fit)
        assert str(loaded.summary()) == str(fit.summary())
        assert_array_equal(loaded.predict(new), fit.predict(new))
        assert_array_equal(loaded.at("min").coef.values, fit.at("min").coef.values)
        with pytest.raises(DataError, match="saved model"):
            _ = loaded.residuals
    with pytest.raises(DataError, match="on its path"):
        loaded.at(0.123)
    fit = linmod.ridge(FORMULA, FRAME, penalty=1)
    assert_allclose(reload(fit).at(0.123).coef.values, fit.at(0.123).coef.values, rtol=1e-12)


def test_a_damaged_model_is_refused():
    text = json.loads(linmod.lasso(FORMULA, FRAME).to_json())
    text["model"]["penalty"] = 1.0
    with pytest.raises(LinmodError, match="damaged"):
        linmod.from_json(json.dumps(text))


def test_the_summary_has_no_tests():
    fit = linmod.lasso(FORMULA, FRAME, penalty=0.3)
    assert "Pr(" not in str(fit.summary()) and "Lasso" in repr(fit)
    for name in ("p", "se", "anova"):
        with pytest.raises(LinmodError, match="no p-values"):
            getattr(fit, name)


def test_changed_data_are_noticed():
    data = {"x": FRAME.x.to_numpy().copy(), "y": FRAME.y.to_numpy()}
    fit = linmod.ridge("y ~ x", data)
    data["x"][5] += 1
    with pytest.raises(DataError, match="changed"):
        _ = fit.fitted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": -1}, "penalty must"),
        ({"penalty": []}, "penalty must"),
        ({"penalty": "1se"}, "penalty must"),
        ({"penalty": [1, np.nan]}, "penalty must"),
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 601}, "601 folds"),
        ({"folds": 10**12}, "folds"),
        ({"folds": np.zeros(600)}, "two folds"),
        ({"folds": "noise"}, "no fold"),
        ({"folds": "frim"}, "firm"),
        ({"folds": [1, 2]}, "600"),
        ({"seed": -1}, "seed"),
        ({"missing": "raise"}, "missing values"),
        ({"intercept": False}, "formula"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(LinmodError, match=words):
        linmod.elastic_net(FORMULA, FRAME, **options)


def test_an_infinite_value_is_named_by_its_own_row():
    frame = FRAME.assign(x=FRAME.x.where(FRAME.index != 321, np.inf))
    with pytest.raises(DataError, match="321"):
        linmod.lasso(FORMULA, frame)


def test_plots_draw_the_path_and_the_error():
    import matplotlib.pyplot as plt

    fit = linmod.lasso("y ~ x + `$z$`", FRAME.rename(columns={"z": "$z$"}))
    (path,), (error,) = fit.plot_path().axes, fit.plot_cv().axes
    drawn = {text.get_text(): text.get_parse_math() for text in path.get_legend().get_texts()}
    assert drawn == {"x": False, "`$z$`": False}
    slopes = fit.coef_path["x"] * FRAME.x[FRAME.z.notna()].std(ddof=0)
    assert any(
        np.shape(line.get_ydata()) == (100,) and np.allclose(line.get_ydata(), slopes)
        for line in path.lines
    )
    assert_array_equal(error.lines[-1].get_xydata().T, [fit.path["penalty"], fit.path["cv_mse"]])
    plt.close("all")
    with pytest.raises(LinmodError, match="several penalties"):
        linmod.lasso(FORMULA, FRAME, penalty=1).plot_path()


def test_a_copy_keeps_the_rows():
    fit = linmod.ridge("y ~ x", COMPLETE, penalty=0.1)
    assert_array_equal(copy.deepcopy(fit).residuals, fit.residuals)


@pytest.mark.parametrize("dtype", ["f2", ">f8", ">i4", "unaligned"])
def test_a_wide_matrix_in_any_type_of_number(dtype):
    random = np.random.default_rng(5)
    x, y = random.integers(9, size=(30, 250)).astype(float), random.normal(size=30)
    expected = ElasticNet(0.1, tol=1e-13, max_iter=100_000).fit(x, y).coef_
    unaligned = np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)
    stored = unaligned if dtype == "unaligned" else x.astype(dtype)
    fit = linmod.elastic_net(stored, y, penalty=0.1, standardize=False)
    assert_allclose(fit.coef.values[1:], expected, atol=1e-8)
