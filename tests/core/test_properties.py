"""What must hold of any fit, in both precisions. Tolerances follow from the conditioning."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linmod
from linmod import lm, ols
from linmod.design.learnt import LEVELS

EPSILON = np.finfo(float).eps
generators = st.integers(0, 2**32).map(np.random.default_rng)
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    lambda x: x[::-1].copy()[::-1],
]
each_precision = pytest.mark.parametrize("precise", [False, True], ids=["fast", "precise"])


def solved(fit, precise):
    """The core's fit of the same design and rows, in one precision."""
    return fit.record.design.layout().moments(fit.record.all_rows("").inputs, precise).solve()


def conditioned(rng, rows, columns, condition):
    """Columns of about unit size, whose singular values span `condition`."""
    rotation = np.linalg.qr(rng.normal(size=(columns, columns))).Q
    return rng.normal(size=(rows, columns)) * np.geomspace(1, 1 / condition, columns) @ rotation


def assert_matches_lstsq(core, matrix, y, weights=None, units=1.0):
    """`core` was fitted on `matrix * units`."""
    if weights is not None:
        matrix, y = matrix * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    norms = np.linalg.norm(matrix, axis=0)
    left, singular, right = np.linalg.svd(matrix / norms, full_matrices=False)
    expected = np.linalg.lstsq(matrix / norms, y, rcond=None)[0]
    residual, condition = np.linalg.norm(y - left @ (left.T @ y)), singular[0] / singular[-1]
    # Wedin's bound on lstsq's own error, plus what the core admits to.
    rounding, admitted = 50 * EPSILON * condition, 10**-core.digits
    slack = rounding * (np.linalg.norm(expected) + residual / singular[-1])
    se = np.linalg.norm(right.T / singular, axis=1) * residual / np.sqrt(len(y) - len(norms))
    error = np.abs(core.coefficients() * units * norms - expected)
    assert (error <= slack + admitted * np.maximum(np.abs(expected), se)).all()
    rtol = rounding * (1 + np.linalg.norm(y) / residual) + admitted
    assert_allclose(core.standard_errors() * units * norms, se, rtol=rtol)


@given(
    generators,
    st.sampled_from([2, 7, 250, 1021, 9000]),
    st.integers(1, 20),
    st.sampled_from([1, 1e2, 1e4, 1e6]),
    st.sampled_from(LAYOUTS),
    st.booleans(),
    st.booleans(),
)
def test_against_lstsq(rng, spare, columns, condition, arrange, intercept, is_weighted):
    rows = columns + 1 + spare
    x = conditioned(rng, rows, columns, condition) + rng.normal(size=columns)
    y = x @ rng.normal(size=columns) + rng.normal(size=rows)
    weights = rng.uniform(0.1, 10, rows) if is_weighted else None
    units = 2.0 ** rng.integers(-300, 300, columns)
    fit = ols(arrange(x * units), y, intercept=intercept, weights=weights)
    if intercept:
        x, units = np.column_stack([np.ones(rows), x]), np.append(1, units)
    assert fit.digits >= 10
    for core in fit.record.solution, solved(fit, True), *[solved(fit, False)] * (condition < 1e6):
        assert_matches_lstsq(core, x, y, weights, units)


@each_precision
@pytest.mark.parametrize("columns", [45, 46, 47, 48, 49, 189, 190, 191, 192, 193, 256])
def test_widths_where_kernels_hand_over(columns, precise):
    rng = np.random.default_rng(columns)
    x, y = conditioned(rng, 701, columns, 10) + 1, rng.normal(size=701)
    weights = rng.uniform(0.1, 10, 701) if columns % 2 else None
    y[rng.integers(0, 701, 5)] = np.nan
    core = solved(ols(LAYOUTS[columns % 4](x), y, weights=weights), precise)
    kept = ~np.isnan(y)
    matrix = np.column_stack([np.ones(701), x])[kept]
    assert_matches_lstsq(core, matrix, y[kept], None if weights is None else weights[kept])


def mixed_data(rng, rows):
    """Two numbers and three factors, with several rows in every cell."""
    cells = np.array(list(itertools.product(range(3), range(2), range(4))))
    cells = rng.permutation(np.vstack([*[cells] * 5, cells[rng.integers(0, 24, rows)]]))
    x, z, noise = rng.normal(size=(3, len(cells)))
    data = {name: np.array(list("abcd"))[codes] for name, codes in zip("ghk", cells.T, strict=True)}
    y = x + cells @ [1, 2, -1] + noise
    return data | {"x": x + 5, "z": x + z, "y": y, "w": rng.uniform(0.1, 10, len(x))}


# Each model's columns by hand. A capital is a factor with all its levels.
MODELS = {
    "x + g + h": "1 x g h",
    "g * h * k": "1 g h k gh gk hk ghk",
    "g * x + z": "1 g x z gx",
    "0 + g:h + x": "x GH",
    "0 + x + k + g": "x K g",
    "g / h / x": "1 g Gh GHx",
    "x:g + z:k + h:x:z": "1 xG zK xzH",
    "(x + g + k)^2": "1 x g k xg xk gk",
}


def by_hand(data, columns):
    def coded(letter):
        if letter in "1xz":
            return [data.get(letter, np.ones(len(data["y"])))]
        values = data[letter.lower()]
        return [values == level for level in np.unique(values)[letter.islower() :]]

    products = (itertools.product(*map(coded, term[::-1])) for term in columns.split())
    return np.column_stack([np.prod(parts, axis=0) for term in products for parts in term]) * 1.0


models = st.sampled_from(sorted(MODELS))
sizes = st.sampled_from([0, 300, 5000])
weightings = st.sampled_from([None, "w"])


@given(generators, sizes, models, weightings)
def test_factors_against_a_matrix_built_by_hand(rng, rows, model, weights):
    data = mixed_data(rng, rows)
    fit = lm(f"y ~ {model}", data, weights=weights)
    matrix = by_hand(data, MODELS[model])
    for precise in False, True:
        assert_matches_lstsq(solved(fit, precise), matrix, data["y"], data.get(weights))
    assert_allclose(fit.fitted, matrix @ fit.coef.values, atol=1e-11)


@given(generators, sizes, models, weightings)
def test_sums_of_squares_add_up(rng, rows, model, weights):
    data = mixed_data(rng, rows)
    fit = lm(f"y ~ {model}", data, weights=weights)
    y, w = data["y"], data.get(weights, np.ones(len(data["y"])))
    total = w @ (y - (0 if model.startswith("0") else np.average(y, weights=w))) ** 2
    assert_allclose([fit.anova()["sum_sq"].sum(), fit.ss_total], total, rtol=1e-10)
    assert_allclose(w @ fit.residuals**2, fit.ss_resid, rtol=1e-10)
    for precise in False, True:
        core = solved(fit, precise)
        degrees, squares = np.sum([(t.df, t.sum_sq) for t in core.sequential_squares()], axis=0)
        assert degrees == fit.df_model
        assert_allclose(squares + core.statistics().ss_resid, total, rtol=1e-10)


@given(generators, st.integers(2, 8), st.sampled_from([1, 30, 1000]), st.booleans())
def test_vif_is_that_of_the_auxiliary_regression(rng, columns, condition, precise):
    x = conditioned(rng, 400, columns, condition) + 3
    centred = x - x.mean(axis=0)
    expected = [
        column @ column / np.linalg.lstsq(np.delete(centred, j, axis=1), column, rcond=None)[1][0]
        for j, column in enumerate(centred.T)
    ]
    growth = condition if precise else condition**2
    vif = solved(ols(x, rng.normal(size=400)), precise).vif()
    assert_allclose(vif, expected, rtol=200 * EPSILON * growth)


@given(generators, st.lists(st.integers(1, 400), min_size=1, max_size=4), weightings, st.booleans())
def test_merged_moments_equal_one_pass(rng, cuts, weights, precise):
    data = mixed_data(rng, 300)
    # Sorted rows give each part its own shift, scale and levels.
    order = np.lexsort([data["x"], data["g"]])
    data = {name: values[order] for name, values in data.items()}
    data["z"] = data["z"] * np.geomspace(1e-3, 1e3, len(order)) + 1e4
    whole = lm("y ~ g * x + z + k", data, weights=weights)
    design, merged = whole.record.design, None
    for rows in np.split(np.arange(len(order)), sorted(set(cuts))):
        part = linmod.data.as_frame({name: values[rows] for name, values in data.items()})
        levels = [part.column(name).levels()[::-1] for name in "gk"]
        learnt = design.learnt.replacing(LEVELS, dict(zip("gk", levels, strict=True)))
        own = linmod.design.build_design(design.terms, design.recipe, None, learnt)
        moments = own.layout().moments(own.program.columns(part), precise)
        moments = moments.with_levels([list(map("abcd".index, names)) for names in levels], [3, 4])
        merged = moments if merged is None else merged.merged(moments)
    core, once = merged.solve(), solved(whole, precise)
    rtol = 10**-core.digits + 10**-once.digits
    assert rtol < 1e-10
    reach = rtol * np.maximum(np.abs(once.coefficients()), once.standard_errors())
    assert (np.abs(core.coefficients() - once.coefficients()) <= reach).all()
    assert_allclose(core.standard_errors(), once.standard_errors(), rtol=rtol)


@settings(max_examples=8)
@given(generators, st.sampled_from([60_001, 140_000]), models, weightings)
def test_the_thread_count_changes_no_bit(rng, rows, model, weights):
    data = mixed_data(rng, rows)
    data["y"][rng.integers(0, rows, 100)] = np.nan

    def bits(threads):
        linmod.set_threads(threads)
        fit = lm(f"y ~ {model}", data, weights=weights)
        cores = [solved(fit, precise) for precise in (False, True)]
        results = [(core.coefficients(), core.standard_errors()) for core in cores]
        return np.array(results).tobytes() + fit.residuals.tobytes()

    try:
        assert bits(1) == bits(2) == bits(7)
    finally:
        linmod.set_threads(None)
