"""`linmod.lstsq` against `numpy.linalg.lstsq`, and against exact arithmetic."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linmod
from linmod import least_squares

EPSILON = np.finfo(float).eps


def problem(rows, columns, *sides, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(1, 2, (rows, columns)), rng.normal(size=(rows, *sides))


def assert_as_numpy(a, b, rcond=None, tolerance=1e-10):
    for ours, theirs in zip(linmod.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond), strict=True):
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        assert ours.flags.writeable == theirs.flags.writeable
        np.testing.assert_allclose(ours, theirs, 0, tolerance * np.abs(theirs).max(initial=1e-10))


@pytest.fixture(autouse=True, scope="module", params=[-1, least_squares._FEW_VALUES])  # noqa: SLF001
def with_and_without_the_shortcut_for_small_problems(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(least_squares, "_FEW_VALUES", request.param)
        yield


@pytest.fixture
def without_numpy_lstsq(monkeypatch):
    monkeypatch.setattr(least_squares, "_FEW_VALUES", -1)
    original = np.linalg.lstsq
    monkeypatch.delattr(np.linalg, "lstsq")
    return original


@given(
    rows=st.integers(0, 40),
    columns=st.integers(0, 8),
    sides=st.sampled_from([(), (0,), (1,), (3,)]),
    repeats=st.booleans(),
    rcond=st.sampled_from([None, 1e-10, 0.3]),
    seed=st.integers(0, 99),
)
def test_any_shape_and_rank(rows, columns, sides, repeats, rcond, seed):
    a, b = problem(rows, columns, *sides, seed=seed)
    assert_as_numpy(np.hstack([a, 2 * a[:, :1]]) if repeats else a, b, rcond)


@pytest.mark.parametrize("a_type", ["f8", "f4", "i8", "u1", "?", "c16", "c8", ">f8"])
@pytest.mark.parametrize("b_type", ["f8", "f4", "i2", "c8"])
def test_types(a_type, b_type):
    a, b = problem(30, 3)
    a, b = np.abs(a).round().astype(a_type), (5 * b).astype(b_type)
    assert_as_numpy(a, b, tolerance=1e-10 if b_type in ("f8", "i2") else 1e-6)


def test_layouts_and_lists():
    a, b = problem(60, 6, 4)
    assert_as_numpy(np.asfortranarray(a), np.asfortranarray(b))
    assert_as_numpy(a[::-2, ::2], b[::2, 1])
    assert_as_numpy(a.tolist(), b.tolist())


@pytest.mark.parametrize("rcond", [-1, 0, 1e-3, 0.9, 1, 2])
def test_rcond(rcond):
    a, b = problem(50, 3)
    assert_as_numpy(a * [1, 1e-2, 1e-4], b, rcond)


def test_a_column_in_tiny_units_is_lost_as_numpy_loses_it():
    a, b = problem(50, 3)
    assert linmod.lstsq(a * [1, 1, 1e-20], b)[2] == 2
    assert_as_numpy(a * [1, 1, 1e-20], b)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale):
    a, b = problem(50, 3)
    ours, theirs = (
        solve(a * [1, 1e2, 1e4] * scale, b) for solve in (linmod.lstsq, np.linalg.lstsq)
    )
    for part in range(4):
        np.testing.assert_allclose(ours[part], theirs[part], rtol=1e-10)


@pytest.mark.parametrize("sides", [(), (2,), (300,)])
def test_tall_problems_take_the_pass(without_numpy_lstsq, sides):
    a, b = problem(20_000 if sides != (300,) else 2000, 5, *sides)
    for ours, theirs in zip(linmod.lstsq(a, b), without_numpy_lstsq(a, b), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("kind", ["spread", "twins", "units", "far off"])
def test_ill_conditioned_problems_against_exact_arithmetic(without_numpy_lstsq, kind):
    a, b = problem(40, 6)
    if kind == "spread":
        left, _, right = np.linalg.svd(a, full_matrices=False)
        a = left * np.logspace(0, -8, 6) @ right
    elif kind == "twins":
        a[:, 1] = a[:, 0] + 1e-8 * a[:, 1]
    else:
        a = a * np.logspace(-6, 6, 6) if kind == "units" else a + 1e7
    x, residuals, rank, singular = linmod.lstsq(a, b)
    with mpmath.workdps(60):
        exact_x, exact_norm = mpmath.qr_solve(mpmath.matrix(a), mpmath.matrix(b))
        exact = np.array(mpmath.svd_r(mpmath.matrix(a), compute_uv=False).tolist(), float)[:, 0]
    assert rank == 6
    np.testing.assert_allclose(x, np.array(exact_x.tolist(), float)[:, 0], rtol=1e-10)
    np.testing.assert_allclose(residuals, float(exact_norm) ** 2, rtol=1e-10)
    np.testing.assert_allclose(singular, exact, rtol=0, atol=200 * EPSILON * exact[0])
    np.testing.assert_allclose(singular[-1], exact[-1], rtol=1e-10)


def test_a_perfect_fit_has_a_residual_of_zero():
    a, _ = problem(30, 3)
    x, residuals, *_ = linmod.lstsq(a, a @ [1, 2, 3])
    np.testing.assert_allclose(x, [1, 2, 3], rtol=1e-14)
    assert residuals.tolist() == [0]


@pytest.mark.parametrize("column", [0, 1])
def test_nan_in_b_spreads_and_drops_no_row(column):
    a, b = problem(30, 3, 2)
    b[4, column] = np.nan
    x = linmod.lstsq(a, b)[0]
    assert np.isnan(x[:, column]).all()
    np.testing.assert_array_equal(x, np.linalg.lstsq(a, b, None)[0])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.ones(5), np.ones(5)),
        (np.eye(5, 2), np.ones(4)),
        (np.eye(5, 2), np.ones(1)),
        (np.eye(5, 2), np.ones((5, 1, 1))),
        (np.eye(5, 2, dtype=np.float16), np.ones(5)),
        (np.eye(5, 2).astype(str), np.ones(5)),
        (np.vstack([np.eye(5, 2), [np.nan, 1]]), np.ones(6)),
    ],
)
def test_errors_are_numpys(a, b):
    with pytest.raises((np.linalg.LinAlgError, TypeError)) as expected:
        np.linalg.lstsq(a, b, None)
    with pytest.raises(expected.type):
        linmod.lstsq(a, b)


def test_a_small_problem_keeps_the_digits_that_numpy_loses():
    a = np.vander(np.arange(21.0), 8)
    np.testing.assert_allclose(linmod.lstsq(a, a.sum(axis=1))[0], 1, rtol=1e-12)
