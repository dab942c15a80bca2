"""The gradient solver, against the direct one and against NumPy."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import linmod
from linmod import DataError, LinmodError, LinmodWarning

KINDS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
both_kinds = pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])


def descend(x, y, **options):
    return linmod.ols(x, y, solver="gradient", **options)


def problem(rows=80, columns=5, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(1, 1, (rows, columns)) * (rng.random((rows, columns)) < 0.6)
    return x, 3 + x @ np.arange(1, columns + 1) + rng.normal(size=rows)


def sparse_problem(rows, columns, each):
    rng = np.random.default_rng(1)
    values, indices = rng.normal(1, 1, rows * each), rng.integers(0, columns, rows * each)
    x = sparse.csr_array((values, indices, np.arange(rows + 1) * each), (rows, columns))
    slopes = rng.normal(size=columns)
    return x, 2 + x @ slopes, slopes


@given(
    columns=st.integers(1, 12),
    kind=st.sampled_from(KINDS),
    intercept=st.booleans(),
    is_weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_matches_the_direct_solver(columns, kind, intercept, is_weighted, seed):
    x, y = problem(80, columns, seed)
    rng = np.random.default_rng(seed)
    x *= 10.0 ** rng.integers(-8, 9, columns)
    options = {"intercept": intercept, "weights": rng.integers(0, 5, 80) if is_weighted else None}
    fit, direct = descend(kind(x), y, **options), linmod.ols(x, y, **options)
    assert (fit.names, fit.n, fit.converged) == (direct.names, direct.n, True)
    np.testing.assert_allclose(fit.coef, direct.coef, rtol=1e-8)
    np.testing.assert_allclose(fit.r2, direct.r2, rtol=1e-8)
    np.testing.assert_allclose(fit.residuals, direct.residuals, atol=1e-8)
    np.testing.assert_allclose(fit.predict(kind(x[:7])), direct.predict(x[:7]), atol=1e-8)


@both_kinds
@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (0, 1e-200), (0, 1e200)])
def test_origin_and_units(kind, origin, unit):
    # R: coef(lm(c(3, 5, 4, 8, 7, 11, 10, 15) ~ I(1:8))) has the slope 43 / 28.
    x = origin + unit * np.arange(1.0, 9)[:, None]
    fit = descend(kind(x), [3, 5, 4, 8, 7, 11, 10, 15])
    assert fit.coef["x1"] * unit == pytest.approx(43 / 28, rel=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "i2", "?", object])
def test_types(dtype):
    x, y = problem()
    x = x.astype(dtype)
    np.testing.assert_allclose(descend(x, y).coef, linmod.ols(x.astype(float), y).coef, rtol=1e-8)


def test_history_falls_from_the_variance_to_the_mean_squared_residual():
    x, y = problem()
    fit = descend(x, y)
    assert len(fit.history) == fit.iterations + 1
    assert (np.diff(fit.history) <= 0).all()
    assert fit.history[[0, -1]] == pytest.approx([y.var(), linmod.ols(x, y).ss_resid / 80])
    assert f"converged after {fit.iterations} iterations" in repr(fit)


@both_kinds
def test_wide_data_get_the_shortest_solution_in_scaled_columns(kind):
    x, y = problem(20, 300)
    scaled = (x - x.mean(0)) / x.std(0)
    expected = np.linalg.lstsq(scaled, y - y.mean(), None)[0] / x.std(0)
    np.testing.assert_allclose(descend(kind(x), y).coef[1:], expected, rtol=1e-8, atol=1e-9)


@both_kinds
def test_constant_empty_and_repeated_columns(kind):
    x, y = problem(80, 2)
    fit = descend(kind(np.c_[x, np.full(80, 0.1), np.zeros(80), x[:, 1]]), y)
    intercept, first, second = linmod.ols(x, y).coef
    np.testing.assert_allclose(fit.coef, [intercept, first, second / 2, 0, 0, second / 2], 1e-8)


def test_constant_response_and_no_columns():
    x, y = problem()
    assert descend(x, np.full(80, 0.1)).coef.tolist() == [0.1, 0, 0, 0, 0, 0]
    assert descend(x[:, :0], y).coef.tolist() == pytest.approx([y.mean()])


@both_kinds
def test_missing_rows(kind):
    x, y = problem()
    weights = np.arange(80.0)
    x[3, 1] = y[5] = weights[9] = np.nan
    fit, direct = descend(kind(x), y, weights=weights), linmod.ols(x, y, weights=weights)
    np.testing.assert_allclose(fit.coef, direct.coef, rtol=1e-8)
    np.testing.assert_allclose(fit.fitted, direct.fitted, rtol=1e-8)
    assert np.flatnonzero(np.isnan(fit.predict(kind(x)))).tolist() == [3]
    with pytest.raises(DataError, match="2 rows have missing values"):
        descend(kind(x), y, missing="raise")


def test_masked_entries_are_missing():
    x, y = problem()
    assert descend(np.ma.masked_equal(x, x.max()), y).n == 79


@pytest.mark.parametrize("dtype", [float, pd.SparseDtype(float, 0)])
def test_frames_go_by_name_and_index(dtype):
    x, y = problem(80, 3)
    frame = pd.DataFrame(x, columns=list("abc")).astype(dtype)
    fit = descend(frame, pd.Series(y)[::-1])
    assert fit.names == ["(Intercept)", "a", "b", "c"]
    np.testing.assert_allclose(fit.predict(frame[list("cab")]), linmod.ols(x, y).fitted, rtol=1e-8)
    assert fit.predict(x[0]) == pytest.approx(fit.fitted[:1])
    with pytest.raises(DataError, match="no column 'c'"):
        fit.predict(frame[list("ab")])


def test_a_large_sparse_problem_stays_sparse_and_ignores_the_thread_count():
    x, y, slopes = sparse_problem(150_000, 15_000, 10)
    fits = []
    try:
        for threads in (1, 3):
            linmod.set_threads(threads)
            tracemalloc.start()
            fits.append(descend(x, y))
            assert tracemalloc.get_traced_memory()[1] < 4 * x.data.nbytes
            tracemalloc.stop()
    finally:
        tracemalloc.stop()
        linmod.set_threads(None)
    assert fits[0].coef.tolist() == fits[1].coef.tolist()
    np.testing.assert_allclose(fits[0].coef, [2, *slopes], rtol=0, atol=1e-9)


@pytest.mark.parametrize("columns", [12, 60])
def test_warns_if_it_does_not_converge(columns):
    x, y = problem(200, columns)
    left, _, right = np.linalg.svd(x, full_matrices=False)
    with pytest.warns(LinmodWarning, match="did not converge"):
        fit = descend(left * np.logspace(0, -10, columns) @ right, y)
    assert not fit.converged


def test_inference_is_refused_by_name():
    x, y = problem()
    fit = descend(x, y)
    for name in ("se", "p", "summary", "anova", "confint"):
        assert not hasattr(fit, name)
        with pytest.raises(LinmodError, match=f'no {name}.*solver="direct"'):
            getattr(fit, name)
    with pytest.raises(LinmodError, match="interval="):
        fit.predict(x, "confidence")


def test_a_pickle_predicts_and_holds_no_rows():
    x, y = problem(2000)
    fit = descend(x, y, names=list("abcde"))
    saved = pickle.dumps(fit)
    loaded = pickle.loads(saved)
    assert len(saved) < 2000
    assert loaded.predict(x).tolist() == fit.predict(x).tolist()
    with pytest.raises(DataError, match="does not keep its rows"):
        loaded.predict()


@both_kinds
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(3)}, "y has length 3"),
        ({"y": ["a"] * 80}, "y must hold numbers"),
        ({"y": np.full(80, np.nan)}, "no complete rows"),
        ({"y": np.r_[np.inf, np.ones(79)]}, "y is infinite at row 0"),
        ({"x": np.r_[np.ones(79), np.inf][:, None]}, "X is infinite at row 79"),
        ({"x": np.ones((80, 1), complex)}, "complex"),
        ({"weights": -np.ones(80)}, "must not be negative"),
        ({"weights": np.zeros(80)}, "weight of zero"),
        ({"names": ["a"]}, "5 columns, but there are 1 names"),
        ({"names": list("abcda")}, "named 'a'"),
        ({"names": set("abcde")}, "list of names"),
        ({"intercept": "no"}, "intercept must be"),
        ({"missing": "keep"}, "missing must be one of"),
    ],
)
def test_bad_input(kind, change, message):
    arguments = dict(zip("xy", problem(), strict=True)) | change
    with pytest.raises(LinmodError, match=message):
        descend(kind(arguments.pop("x")), **arguments)


def test_the_direct_solver_points_here():
    for x in (np.ones((2, 10_001)), sparse.eye(2)):
        with pytest.raises(DataError, match='solver="gradient"'):
            linmod.ols(x, [1, 2])


@both_kinds
@pytest.mark.parametrize("noise", [0, 1e-8, 1])
@pytest.mark.parametrize("digits", range(3, 13))
def test_nearly_equal_columns_are_told_apart_or_warned_of(kind, digits, noise):
    rng = np.random.default_rng(digits)
    x = rng.normal(size=(200, 4))
    x[:, 1] = x[:, 0] + 10.0**-digits * x[:, 1]
    y = 1 + x @ [1, 5, 2, 3] + noise * rng.normal(size=200)
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = descend(kind(x), y)
    assert fit.converged != bool(caught)
    assert fit.converged or noise or digits > 7
    with warnings.catch_warnings(action="ignore"):
        direct = linmod.ols(x, y)
    if fit.converged and direct.rank == 5:
        np.testing.assert_allclose(fit.coef, direct.coef, 0, 1e-5 * np.abs(direct.coef).max())


@pytest.mark.parametrize("dtype", ["u2", "i2", "f4", ">f8", "f2", "?"])
def test_a_column_far_from_zero_in_any_type_of_number(dtype):
    random = np.random.default_rng(5)
    x = np.c_[2000 + random.integers(-5, 6, 20_000), random.integers(2, size=20_000)]
    x[:1, 0] = 2000 * (dtype != "?")  # so that, as truth values, the column is almost constant
    x, y = x.astype(dtype), random.normal(size=20_000) + x[:, 0]
    expected = np.linalg.lstsq(np.c_[np.ones(len(y)), x.astype(float)], y)[0]
    np.testing.assert_allclose(linmod.ols(x, y, solver="gradient").coef, expected, rtol=1e-7)
