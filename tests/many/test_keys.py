"""The keys of many fits."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linmod import DataError, lm_by
from tests.many.cases import KINDS, SMALL


@pytest.mark.parametrize("kind", KINDS)
def test_several_keys_are_sorted_tuples_and_missing_ones_come_last(kind):
    data = pd.DataFrame({"y": np.arange(12.0) ** 2, "n": np.int32([10, 9] * 6)})
    data["s"] = np.repeat(np.array(["b", None, "a"], dtype=object), 4)
    fits = lm_by("y ~ .", KINDS[kind](data), ["s", "n"])
    assert repr(list(fits)) == repr([(s, n) for s in ("a", "b", None) for n in (9, 10)])
    assert_allclose(fits.tidy()["estimate"], [101, 82, 5, 2, 37, 26])
    assert fits[np.nan, 9].coef[0] == fits[None, 9].coef[0] == 37
    assert fits.glance().to_polars().columns[:3] == ["s", "n_", "n"]
    with pytest.raises(DataError, match="'s' is missing in 4"):
        lm_by("y ~ 1", KINDS[kind](data), ["s", "n"], missing="raise")


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        (pd.Categorical(list("aabaabbb"), ["b", "unused", "a"]), ["b", "a"]),
        (np.arange(8) < 4, [False, True]),
        (np.repeat([2**62 + 1, 2**62], 4), [2**62, 2**62 + 1]),
        (np.repeat([np.nan, 0.5], 4), [0.5, None]),
        (pd.array([None] * 4 + [3] * 4, "Int64"), [3, None]),
        ([None] * 8, [None]),
        (list("qqqqpppp"), ["p", "q"]),
    ],
)
def test_types_of_key(by, keys):
    assert repr(list(lm_by("y ~ x", SMALL, by))) == repr(keys)


def test_looking_up():
    fits = lm_by("y ~ x", pl.DataFrame(SMALL | {"day": [date(2024, 1, 2)] * 8}), "day")
    assert fits[date(2024, 1, 2)] is fits[np.datetime64("2024-01-02")]
    assert "c" not in fits
    assert [] not in fits
    assert fits.get("c") is None
    with pytest.raises(KeyError, match="The keys are"):
        fits["c"]


def test_index_levels_names_and_vectors_mix():
    data = pd.DataFrame(SMALL).set_index("g")
    fits = lm_by("y ~ 1", data, ["g", data.x > 4, np.zeros(8, int)])
    assert list(fits) == [("a", False, 0), ("a", True, 0), ("b", False, 0), ("b", True, 0)]
    means = data.groupby(["g", data.x > 4, np.zeros(8, int)]).y.mean()
    coef = fits.coef.to_pandas()
    assert list(coef.index.names) == ["g", "x", "group"]
    assert_allclose(coef["(Intercept)"], means[coef.index])


@pytest.mark.parametrize("first", [10**18, 2**63 + 1, 10**30])
@pytest.mark.parametrize("kind", ["integers", "decimals", "objects"])
def test_long_ids_stay_apart(first, kind):
    ids = [first + i % 4 for i in range(8)]
    by = {
        "integers": pl.Series("id", ids, pl.Int128),
        "decimals": pl.Series("id", list(map(Decimal, ids)), pl.Decimal(38, 0)),
        "objects": pd.Series(ids, name="id"),
    }[kind]
    data = (pd if kind == "objects" else pl).DataFrame({"y": np.arange(8.0), "id": by})
    fits = lm_by("y ~ 1", data, "id")
    assert list(fits) == ids[:4] == fits.coef.to_pandas().index.tolist()
    assert fits.coef.to_polars()["id"].to_list() == ids[:4]
    assert fits[first + 1].coef[0] == 3
    assert_array_equal(fits.predict(data[::-1]), [5, 4, 3, 2] * 2)
