"""Absorbed fits of batches against the same fits in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest

from linmod import _core, lm
from linmod.errors import DataError, LinmodWarning
from tests.panel_cases import panel
from tests.sources.cases import FRAME, SOURCES, assert_same, chunks

# At first b has the more levels, and a few rows of a are singletons only in their own batch.
PANEL = panel(0, rows=900, levels=(250, 30, 5, 3), parts=2).sort_values("a", ignore_index=True)
PANEL["name"] = PANEL.b.map("firm {}".format).where(np.arange(900) % 50 > 0)
FORMULAS = ["y ~ x + z | a + name", "y ~ x | a + b^d + c[t]", "y ~ x * factor(c) | b[t, u] + a"]


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source(kind):
    formula = "y ~ z + noise | firm + g^h + k[x]"
    fit = lm(formula, SOURCES[kind](), weights="w", subset="keep")
    expected = lm(formula, FRAME, weights="w", subset="keep")
    assert_same(fit, expected)
    for name, own in expected.effects().items():
        np.testing.assert_allclose(fit.effects()[name], own, atol=1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("is_dask", [False, True])
def test_what_follows_the_fit(formula, is_dask):
    expected = lm(formula, PANEL)
    with dask.config.set(scheduler="synchronous"):
        fit = lm(formula, dd.from_pandas(PANEL, npartitions=10) if is_dask else chunks(PANEL, 70))
        assert_same(fit, expected)
        assert_same(fit.with_vcov(cluster="a"), expected.with_vcov(cluster="a"))
        np.testing.assert_allclose(fit.residuals, expected.residuals, atol=1e-10)
        np.testing.assert_allclose(fit.predict(PANEL.dropna()), expected.predict(PANEL.dropna()))
        if is_dask:
            with pytest.raises(DataError, match="Dask"):
                fit.with_vcov("HC3")
        else:
            np.testing.assert_allclose(fit.with_vcov("HC3").se, expected.with_vcov("HC3").se, 1e-9)


def test_cancelled_digits_are_restored_by_another_pass_or_warned_of():
    data = PANEL.assign(y=PANEL.y + 1e6 * np.sin(PANEL.b))
    expected = lm("y ~ x | a + b", data)
    with dask.config.set(scheduler="synchronous"):
        for batches in (chunks(data), dd.from_pandas(data, npartitions=3)):
            assert_same(lm("y ~ x | a + b", batches), expected)
    with pytest.warns(LinmodWarning, match="read again"):
        lm("y ~ x | a + b", iter(chunks(data)))


def test_repeated_pairs_take_no_more_room():
    batch = panel(1, rows=200_000, levels=(2000, 100, 5, 3))
    record = lm("y ~ x | a + b", batch).record
    layout, inputs = record.design.layout(), record.all_rows("").inputs
    total, more = _core.LevelSums(layout, inputs), _core.LevelSums(layout, inputs)
    for _ in range(30):
        total = total.merged(more)
    ((_, lists),) = total.state()["by_level"][1]
    assert sum(len(columns) // 4 for _, columns, _ in lists) < 1_500_000
    np.testing.assert_allclose(total.fit().coefficients(), record.coef.values, rtol=1e-11)


def test_a_measurement_in_a_later_batch_is_refused():
    with pytest.raises(DataError, match="measurements"):
        lm("y ~ x | a", [*chunks(PANEL), PANEL[:5].assign(a=0.5)])
