"""Fits on Dask frames, on the local scheduler and on a real cluster of two worker processes."""

import os
import pickle
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from linmod import DataError, lm
from linmod.sources import partitions, progress
from tests.sources.cases import FRAME, assert_same, assert_same_table

FORMULA = "y ~ x * g + log(z) + h + factor(k)"


def partitioned(frame=FRAME, count=11):
    return dd.from_pandas(frame, npartitions=count)


@pytest.fixture(scope="module")
def cluster_client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "memory_limit": None}
    quiet = {"dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(
            host="127.0.0.1", scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options, **quiet,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


@pytest.fixture
def client(cluster_client):
    # By name, since a restarted worker is sent the configuration, and a client does not pickle.
    with cluster_client.as_current(), dask.config.set(scheduler="distributed"):
        yield cluster_client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


def test_fits_and_robust_errors(scheduler):
    options = {"weights": "w", "subset": "keep", "baseline": {"g": "b"}}
    fit, expected = lm(FORMULA, partitioned(), **options), lm(FORMULA, FRAME, **options)
    assert_same(fit, expected)
    for kind in ({"kind": "HC3"}, {"cluster": "firm"}, {"kind": "HAC", "lags": 70}):
        assert_allclose(fit.with_vcov(**kind).cov, expected.with_vcov(**kind).cov, 1e-7, 1e-12)
    assert_allclose(fit.residuals, expected.residuals, atol=1e-10)


def test_instruments_and_their_robust_tests(scheduler):
    formula = "y ~ g | x ~ I(x^3) + log(z)"
    with pytest.warns(UserWarning, match="Taken as exogenous"):
        fit, expected = (lm(formula, x).with_vcov(cluster="firm") for x in (partitioned(), FRAME))
    assert_allclose(fit.cov, expected.cov, 1e-7, 1e-12)
    assert_same_table(fit.iv_tests(), expected.iv_tests())


def test_transforms_and_functions(scheduler):
    formula = "y ~ poly(x, 2) + bs(z, df = 4) + twice(noise)"
    functions = {"twice": lambda x: 2 * x}
    fit, expected = (lm(formula, d, functions=functions) for d in (partitioned(count=3), FRAME))
    assert_same(fit, expected)
    assert_same(fit.with_vcov("HC1"), expected.with_vcov("HC1"))


def test_errors_name_the_partition(scheduler):
    frame = FRAME.assign(z=FRAME.z.mask(FRAME.index == 310, -1))
    with pytest.raises(DataError, match=r"log\(z\).*row 10 of partition 2"):
        lm(FORMULA, partitioned(frame, 4))


def test_the_bar_counts_partitions(scheduler, monkeypatch, capsys):
    for module in (progress, partitions):
        monkeypatch.setattr(module, "is_watched", lambda: True)
    monkeypatch.setattr(progress, "DELAY", 0)
    assert_same(lm(FORMULA, partitioned()), lm(FORMULA, FRAME))
    assert "/11 [" in capsys.readouterr().err


def test_predictions_are_lazy(scheduler):
    fit = lm(FORMULA, FRAME)
    unseen = fit.predict(partitioned(FRAME.assign(g="new")))  # nothing is computed yet
    with pytest.raises(DataError, match="never saw"):
        unseen.compute()
    frame = FRAME.drop(columns="y").set_index(FRAME.index * 2)
    series = fit.predict(partitioned(frame))
    assert isinstance(series, dd.Series)
    pd.testing.assert_series_equal(
        series.compute(), pd.Series(fit.predict(frame), frame.index, name="fit")
    )
    table = fit.predict(partitioned(frame), "prediction").compute()
    assert_allclose(table.upper, fit.predict(frame, "prediction")["upper"])


def test_other_results_of_a_dask_fit():
    fit, expected = lm(FORMULA, partitioned()), lm(FORMULA, FRAME)
    assert_allclose(fit.predict().compute(), expected.predict())
    assert_allclose(fit.augment().compute().cooks_d, expected.augment().cooks_d)
    assert list(fit.augment().columns) == list(expected.augment().columns)
    assert_same_table(fit.score(partitioned()), expected.score(FRAME))
    assert_same(*(each.update(". ~ . + noise").step() for each in (fit, expected)))
    with pytest.raises(DataError, match="no column 'x'"):
        fit.predict(partitioned(FRAME.drop(columns="x")))


def test_empty_partitions_objects_and_categories():
    data, late = partitioned(), FRAME[FRAME.k < 33]
    assert_same(lm(FORMULA, data[data.k < 33]), lm(FORMULA, late))
    with dask.config.set({"dataframe.convert-string": False}):
        objects = FRAME.astype({"g": object, "x": object})
        objects.loc[:100, "g"] = None
        assert_same(lm("y ~ x + g", partitioned(objects)), lm("y ~ x + g", objects))
    unknown = data.astype({"g": "category"})
    assert_same(lm(FORMULA, unknown), lm(FORMULA, FRAME.astype({"g": "category"})))


def test_only_the_used_columns_are_read(tmp_path):
    asked = []

    def load(start, columns=None):
        asked.append(columns)
        return FRAME.iloc[start : start + 300][columns or list(FRAME)]

    lm("y ~ x", dd.from_map(load, [0, 300], meta=FRAME.iloc[:0]))
    assert [sorted(columns) for columns in asked] == [["x", "y"]] * 2


def test_what_travels_does_not_grow_with_the_rows(monkeypatch):
    sizes, merge = {}, partitions._merge_results  # noqa: SLF001

    def measured(how, *results):
        sizes[results[0][1]] = len(pickle.dumps(results[0]))
        return merge(how, *results)

    monkeypatch.setattr(partitions, "_merge_results", measured)
    for rows in (200, 100_000):
        values = np.random.default_rng(0).normal(size=(rows, 11))
        lm("y ~ .", partitioned(pd.DataFrame(values, columns=list("abcdefghijy")), 2))
    assert len(sizes) == 2
    assert max(sizes.values()) < 3000


def test_a_worker_is_killed_in_the_middle_of_a_fit(client, tmp_path):
    marker, frame, tester = tmp_path / "killed", FRAME, os.getpid()
    workers = set(client.run(os.getpid).values())

    def load(start):
        if start == 330 and not marker.exists() and os.getpid() != tester:
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL if os.name == "posix" else signal.SIGTERM)
        return frame.iloc[start : start + 30]

    data = dd.from_map(load, range(0, len(FRAME), 30), meta=FRAME.iloc[:0])
    survived = lm(FORMULA, data)
    assert int(marker.read_text()) in workers
    assert_same(survived, lm(FORMULA, FRAME))
    assert survived.coef.values.tolist() == lm(FORMULA, data).coef.values.tolist()
    client.wait_for_workers(2, timeout=60)  # so that the cluster does not close mid-restart
