"""`i()`. The names are those that fixest 0.14.2 gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, from_json, lm

RNG = np.random.default_rng(1)
D = pd.DataFrame({"y": RNG.normal(size=60), "x": RNG.normal(size=60), "f": [1, 2, 3] * 20})
D = D.assign(g=["a"] * 30 + ["b"] * 30, l=D.x > 0)


def column(name):
    """The column that a name describes."""
    product = np.ones(len(D))
    for part in name.replace("::", "=").split(":") if name != "(Intercept)" else ():
        variable, _, level = part.partition("=")
        product *= D[variable].astype(str).str.lower() == level.lower() if level else D[variable]
    return product


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("i(f)", "f::2 f::3"),
        ("0 + i(f)", "f::1 f::2 f::3"),
        ("0 + i(f, ref = 2)", "f::1 f::3"),
        ("i(f, 2)", "f::1 f::3"),
        ("i(g, 'b')", "g::a"),
        ("i(l)", "l::TRUE"),
        ("i(f, ref = c(1, 3))", "f::2"),
        ("i(f, keep = 2:3)", "f::2 f::3"),
        ("i(f, x)", "f::1:x f::2:x f::3:x"),
        ("i(f, x, ref = 2)", "f::1:x f::3:x"),
        ("i(f, x, ref = TRUE)", "f::2:x f::3:x"),
        ("i(f, l, ref = 1)", "f::2:l f::3:l"),
        ("x:i(f, ref = 1)", "x:f::2 x:f::3"),
        ("i(f, g)", "f::1:g::b f::2:g::a f::2:g::b f::3:g::a f::3:g::b"),
        ("i(f, g, ref = 2)", "f::1:g::a f::1:g::b f::3:g::a f::3:g::b"),
        ("i(f, g, ref = 2, ref2 = 'a')", "f::1:g::b f::3:g::b"),
        ("i(g, i.f, ref2 = 1)", "g::a:f::2 g::a:f::3 g::b:f::2 g::b:f::3"),
    ],
)
def test_columns_are_those_that_their_names_describe(terms, names):
    fit = lm(f"y ~ {terms}", D)
    assert [name for name in fit.names if name != "(Intercept)"] == names.split()
    expected = np.linalg.lstsq(np.column_stack(list(map(column, fit.names))), D.y)[0]
    assert_allclose(fit.coef.values, expected)
    assert_allclose(from_json(fit.to_json()).predict(D), fit.fitted)
    in_batches = lm(f"y ~ {terms}", [D[D.f == 3], D[D.f < 3]])
    assert in_batches.names == fit.names
    assert_allclose(in_batches.coef.values, expected)


def test_a_level_with_no_complete_row_has_no_column():
    d = D.assign(f=np.where(D.index == 0, 0, D.f), y=D.y.mask(D.index == 0))
    assert lm("y ~ i(f, x, ref = 2)", d).names[1:] == ["f::1:x", "f::3:x"]


def test_a_reference_must_be_a_level():
    with pytest.raises(DataError, match="f has no level '7'"):
        lm("y ~ i(f, x, ref = 7)", D)
