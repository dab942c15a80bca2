"""Every kind of number, label and missing value."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from linmod import lm, ols
from tests.routes import (
    BASE,
    LINE,
    NAN,
    G,
    X,
    Y,
    Z,
    assert_close,
    line_through,
    on_each_route,
    without,
)

WHOLE = list(range(1, 9))
DECIMALS = [Decimal(k) for k in WHOLE]
WIDTHS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)] + [
    "f2",
    "f4",
    ">f8",
    ">i4",
    "g",
]


def unaligned(values):
    records = np.zeros(len(values), [("flag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


NUMBERS = {
    **{f"numpy {width}": X.astype(width) for width in WIDTHS},
    "list": WHOLE,
    "tuple": tuple(WHOLE),
    "range": range(1, 9),
    "decimals": DECIMALS,
    "mixed objects": [1, 2.0, Decimal(3), Fraction(4), np.int8(5), np.float32(6), 7, 8],
    "strided": np.repeat(X, 3)[::3],
    "reversed": X[::-1].copy()[::-1],
    "read-only": np.frombuffer(X.tobytes()),
    "unaligned": unaligned(X),
    "column": X[:, None],
    "masked": np.ma.array(X),
    "pandas index": pd.RangeIndex(1, 9),
    "pandas sparse": pd.Series(X, dtype=pd.SparseDtype(float, 1.0)),
    **{f"pandas {t}": pd.Series(WHOLE, dtype=t) for t in ("UInt8", "Float32", "int16[pyarrow]")},
    **{f"polars {t}": pl.Series(WHOLE).cast(t) for t in (pl.UInt8, pl.Int128, pl.Decimal(9, 2))},
    "polars object": pl.Series(DECIMALS, dtype=pl.Object),
    "polars slice": pl.Series([None, 0, *WHOLE, None])[2:10],
    "arrow slice": pa.array([None, 0, *WHOLE, None]).slice(2, 8),
    "arrow decimal": pa.array(DECIMALS, pa.decimal256(40, 3)),
    "arrow half": pa.array(X.astype("f2")),
    "arrow run ends": pa.RunEndEncodedArray.from_arrays(WHOLE, X),
}
FIRST_MISSING = {
    **{str(mark): [mark, *WHOLE[1:]] for mark in (None, NAN, pd.NA, pd.NaT)},
    "masked object": np.fromiter([np.ma.masked, *WHOLE[1:]], object),
    "decimal NaN": [Decimal("NaN"), *DECIMALS[1:]],
    "float32 NaN": np.array([np.float32("nan"), *WHOLE[1:]], dtype=object),
    "masked integers": np.ma.array(WHOLE, mask=X == 1),
    "masked infinity": np.ma.masked_invalid([np.inf, *X[1:]]),
    "masked reversed": np.ma.array(X[::-1].copy(), mask=X == 8)[::-1],
    "polars NaN": pl.Series([NAN, *X[1:]]),
    "arrow decimal": pa.array([None, *DECIMALS[1:]]),
    "NaT": np.array(["NaT", *WHOLE[1:]], dtype="M8[D]"),
    "NaT objects": np.array([np.datetime64("NaT", "D"), *np.array(WHOLE[1:], "M8[D]")], object),
}
LABELS = {
    "unicode": np.array(G),
    "bytes": np.array(G, "S"),
    "strided": np.repeat(G, 2)[::2],
    "unaligned objects": unaligned(np.array(G, object)),
    "string views": pa.array(G, pa.string_view()),
    "arrow bytes": pa.array(G, pa.binary()),
    "polars bytes": pl.Series(G).cast(pl.Binary),
    "pandas unused level": pd.Categorical(G, ["unused", "a", "b"]),
    "pandas ordered": pd.Categorical(G, ordered=True),
    "pandas many unused": pd.Categorical(G, [*map(str, range(20_000)), "a", "b"]),
    "polars unused level": pl.Series(G, dtype=pl.Enum(["unused", "a", "b"])),
    "arrow unused level": pa.DictionaryArray.from_arrays(
        [2 + (level == "b") for level in G], ["unused", None, "a", "b"]
    ),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_every_kind_of_number(kind):
    x = NUMBERS[kind]
    assert_close(lm("y ~ x", {"y": Y, "x": x}).coef, LINE, 1e-14)
    assert_close(ols(x, Y).coef, LINE, 1e-14)
    assert_close(ols(Z, x).coef, line_through(Z, X), 1e-12)
    assert_close(lm("y ~ x", BASE).predict({"x": x}), LINE[0] + LINE[1] * X, 1e-14)
    assert_close(lm("y ~ 1", BASE, weights=x).coef, [X @ Y / 36], 1e-14)


@pytest.mark.parametrize("kind", FIRST_MISSING)
def test_every_kind_of_missing_value(kind):
    for fit in lm("y ~ x", {"y": Y, "x": FIRST_MISSING[kind]}), ols(FIRST_MISSING[kind], Y):
        assert fit.n == 7
        assert_close(fit.coef, line_through(X[1:], Y[1:]), 1e-12)


@pytest.mark.parametrize("kind", LABELS)
def test_every_kind_of_label(kind):
    fit = lm("y ~ g", {"y": Y, "g": LABELS[kind]})
    assert fit.names == ["(Intercept)", "gb"]
    assert_close(fit.coef, [5.75, 4.25])
    assert_close(lm("y ~ g", BASE).predict({"g": LABELS[kind]}), fit.fitted)


@pytest.mark.parametrize("mark", [None, NAN, pd.NA, pd.NaT, np.float32("nan")], ids=repr)
def test_missing_labels(mark):
    assert_close(lm("y ~ g", {"y": Y, "g": [mark, *G[1:]]}).coef, [20 / 3, 10 / 3])


def test_nan_in_an_arrow_dictionary_is_missing():
    g = pa.array([NAN, *np.equal(G, "b")[1:] * 1.0]).dictionary_encode()
    assert_close(lm("y ~ g", {"y": Y, "g": g}).coef, [20 / 3, 10 / 3])


def test_levels_keep_their_declared_order_or_sort_by_value():
    def levels(values):
        return lm("y ~ 0 + factor(g)", {"y": Y, "g": values}).names

    assert levels(pd.Categorical(G, ["b", "a"])) == ["factor(g)b", "factor(g)a"]
    assert levels([10, 9] * 4) == ["factor(g)9", "factor(g)10"]
    assert levels(["a", "Z"] * 4) == ["factor(g)Z", "factor(g)a"]
    ids = [2**60, 2**60 + 1] * 4
    for values in ids, pl.Series(ids), pd.array([*ids[:7], None]), np.array(ids, "u8"):
        assert levels(values) == [f"factor(g){2**60}", f"factor(g){2**60 + 1}"]
    days = [dt.date(2024, 1, 2), dt.date(2023, 12, 31)] * 4
    assert levels(days) == ["factor(g)2023-12-31", "factor(g)2024-01-02"]


def test_numeric_levels_match_whatever_their_type():
    fit = lm("y ~ factor(c)", {"y": Y, "c": [100_000, 2] * 4})
    for new in [1e5, 2.0], pd.Categorical([100_000, 2]), [Decimal(100_000), 2]:
        assert_close(fit.predict({"c": new}), [6, 9.75])


@on_each_route
def test_booleans(route):
    assert_close(route.lm("b ~ x", b=Y > 7).coef, [-0.25, 1 / 6])
    assert_close(route.lm("y > 7 ~ x").coef, [-0.25, 1 / 6])
    fit = route.lm("y ~ b", b=without(np.equal(G, "b").tolist(), 0))
    assert fit.names == ["(Intercept)", "bTRUE"]
    assert_close(fit.coef, [20 / 3, 10 / 3])
