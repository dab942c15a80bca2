"""Later passes refuse rows that changed or moved, and functions that read other rows."""

from contextlib import suppress
from itertools import pairwise

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, lm


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "z", "y"])
    return frame.assign(g=rng.choice(list("abc"), 300), k=np.arange(300) % 17)


class Unordered:
    """Gives its rows in another order, and in other batches, every time."""

    def __init__(self, frame):
        self.frame, self.rng = frame, np.random.default_rng(1)

    def __iter__(self):
        shuffled, cut = self.frame.sample(frac=1, random_state=self.rng), self.rng.integers(300)
        return iter([shuffled[:cut], shuffled[cut:]])


ORDERED = {
    "residuals": lambda fit: fit.residuals,
    "fitted": lambda fit: fit.fitted,
    "influence": lambda fit: fit.influence(),
    "dfbetas": lambda fit: fit.dfbetas(),
    "predict": lambda fit: fit.predict(),
    "HAC": lambda fit: fit.with_vcov("HAC"),
}


@pytest.mark.parametrize("result", ORDERED)
def test_what_needs_an_order_refuses_rows_that_move(data, result):
    with pytest.raises(DataError, match=r"order.*Sort them"):
        ORDERED[result](lm("y ~ x + g", Unordered(data)))


def test_rows_that_move_among_equal_responses_are_noticed(data):
    class Ties(Unordered):
        def __iter__(self):
            return iter([pd.concat(super().__iter__()).sort_values("y", kind="stable")])

    with pytest.raises(DataError, match="order"):
        ORDERED["residuals"](lm("y ~ x", Ties(data.assign(y=1.0 * (data.y > 0)))))


def test_predictions_for_rows_with_no_order_are_refused(data):
    with pytest.raises(DataError, match="order"):
        lm("y ~ x", data).predict(Unordered(data))


def test_sums_need_no_order(data):
    fit, whole = lm("y ~ x + g", Unordered(data)), lm("y ~ x + g", data)
    assert_allclose(fit.with_vcov("HC3").se, whole.with_vcov("HC3").se, rtol=1e-11)
    assert_allclose(fit.with_vcov(cluster="k").se, whole.with_vcov(cluster="k").se, rtol=1e-11)
    assert_allclose(fit.update(". ~ . + z").coef, whole.update(". ~ . + z").coef, rtol=1e-11)
    assert_allclose(pd.concat(fit.augment()).sort_index().residuals, whole.residuals, rtol=1e-9)


def test_other_batches_and_other_last_bits_are_the_same_rows(data):
    class Recomputed(Unordered):
        def __iter__(self):
            frame = self.frame.assign(y=self.frame.y * (1 + 2e-16 * self.rng.integers(3, size=300)))
            cut = self.rng.integers(300)
            return iter([frame[:cut], frame[cut:]])

    assert_allclose(lm("y ~ x + g", Recomputed(data)).fitted, lm("y ~ x + g", data).fitted)


def test_a_sorted_join_gives_its_rows(data):
    rates = pl.LazyFrame({"k": range(17), "rate": np.sqrt(np.arange(17))})
    joined = pl.from_pandas(data).lazy().join(rates, on="k").sort("x")
    fit = lm("y ~ x + rate", joined)
    assert_allclose(fit.fitted + fit.residuals, joined.collect()["y"], atol=1e-12)


CHANGES = {
    "a value": lambda frame: frame.x.mask(frame.index == 5, 0.5),
    "a gap": lambda frame: frame.x.mask(frame.index == 5),
    "a shuffle": lambda frame: frame.x.to_numpy()[::-1],
    "a multiple": lambda frame: frame.x * -100,
}
REFITS = {
    "update": lambda fit: fit.update(". ~ . - z"),
    "step": lambda fit: fit.step(criterion="bic"),
    "a wider step": lambda fit: fit.step("~ . + g"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("refit", REFITS)
@pytest.mark.parametrize("is_batched", [False, True])
def test_a_refit_notices_changed_data(data, change, refit, is_batched):
    data["y"] += data.x
    fit = lm("y ~ x + z", [data] if is_batched else data)
    data["x"] = CHANGES[change](data)
    with pytest.raises(DataError, match="changed after the fit"):
        REFITS[refit](fit)


def test_a_changed_label_is_noticed(data):
    fit = lm("y ~ g", [data])
    data.loc[0, "g"] = "a" if data.g[0] != "a" else "b"
    with pytest.raises(DataError, match="changed after the fit"):
        fit.with_vcov("HC1")


def test_lazy_results_notice_changed_data(data, tmp_path):
    def write(frame):
        for part in range(3):
            frame[part::3].to_csv(tmp_path / f"{part}.csv", index=False, float_format="%+.6f")

    write(data)
    fits = lm("y ~ x", dd.read_csv(tmp_path / "*.csv")), lm("y ~ x", pl.scan_csv(tmp_path / "*"))
    predicted, augmented, batches = fits[0].predict(), fits[0].augment(), fits[1].augment()
    assert len(predicted.compute()) == len(augmented.compute()) == 300
    write(data.assign(x=-data.x))
    for compute in (predicted.compute, augmented.compute, lambda: list(batches)):
        with pytest.raises(DataError, match="changed after the fit"):
            compute()


def test_duckdb_loses_no_rows_to_another_query():
    connection = duckdb.connect()
    relation = connection.sql("select i x, i % 7 y from range(600000) t(i)")

    def with_a_query(x):
        connection.sql("select 1").fetchall()
        return x

    with suppress(DataError, duckdb.Error):  # a refusal loses nothing
        assert lm("y ~ f(x)", relation, functions={"f": with_a_query}).n == 600_000


FUNCTIONS = {
    "cumsum": np.cumsum,
    "lag": lambda v: np.r_[v[:1], v[:-1]],
    "lead": lambda v: np.r_[v[1:], v[-1:]],
    "centre": lambda v: v - v.mean(),
    "rank": lambda v: v.argsort().argsort(),
    "winsorise": lambda v: v.clip(*np.quantile(v, [0.01, 0.99])),
    "labels": lambda v: np.where(v > np.median(v), "high", "low"),
}


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("cuts", [(0, 0, 120), (40, 120), range(1, 60)], ids=str)
def test_a_function_of_other_rows_is_refused(data, function, cuts):
    ends = [0, *cuts, 300 if len(cuts) < 9 else 60]
    batches = [data[start:end] for start, end in pairwise(ends)]
    functions = {"f": FUNCTIONS[function]}
    with pytest.raises(DataError, match="depends on the other rows"):
        lm("y ~ f(x)", batches, functions=functions)
    with pytest.raises(DataError, match="depends on the other rows"):
        lm("y ~ f(x)", data, functions=functions).predict(batches)


def test_a_function_of_its_own_row_survives_empty_batches(data):
    functions = {"f": np.vectorize(lambda x: "high" if x > 0 else "low")}
    batches = [data[:0], data[:100], data[:0], data[100:]]
    expected = lm("y ~ f(x)", data, functions=functions).coef
    for source in (batches, iter(batches)):
        assert_allclose(lm("y ~ f(x)", source, functions=functions).coef, expected, rtol=1e-11)
