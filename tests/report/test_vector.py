"""The labelled vector."""

import pickle

import numpy as np
import pytest

from linmod.errors import LinmodError
from linmod.report.vector import Vector

NAMES = ["(Intercept)", "I(x - 5)", "`a b`"]


@pytest.fixture
def v():
    values = np.array([1.0, 2.0, 3.0])
    values.flags.writeable = False
    return Vector(values, NAMES)


def test_one_value(v):
    assert v["I(x - 5)"] == v["I(x-5)"] == v[1] == v[np.int8(-2)] == 2
    assert v["a b"] == 3
    assert "I(x-5)" in v
    assert "x" not in v


@pytest.mark.parametrize(
    "key", [slice(1, None), [1, 2], ["I(x - 5)", -1], [False, True, True], np.array([1, 2])]
)
def test_several_values(v, key):
    assert v[key].items() == [("I(x - 5)", 2), ("`a b`", 3)]
    assert not v[key].values.flags.writeable


def test_bad_keys(v):
    with pytest.raises(KeyError, match=r"^There is no .* mean '\(Intercept\)'") as caught:
        v["Intercept"]
    assert isinstance(caught.value, LinmodError)
    for key in (3, [True, False]):
        with pytest.raises(IndexError):
            v[key]
    with pytest.raises(TypeError, match="name or position"):
        v[1.5]


def test_spaces_count_where_they_tell_names_apart():
    v = Vector(np.array([1.0, 2.0]), ["ga b", "gab "])
    assert v["gab "] == 2
    with pytest.raises(KeyError, match="More than one"):
        v["gab"]


def test_numbers_need_no_names():
    v = Vector(np.array([1.0, 2.0]), None)
    assert (len(v), v.shape, v[0], list(v), np.sum(v)) == (2, (2,), 1, [1, 2], 3)


def test_arithmetic_gives_plain_arrays(v):
    for result in (v + v, 2 * v, -v, v > 1, np.exp(v), np.eye(3) @ v, np.ones(3) / v):
        assert type(result) is np.ndarray
    assert v[v > 2].names == ["`a b`"]


def test_it_cannot_be_changed(v):
    with pytest.raises(ValueError, match="read-only"):
        v += 1
    np.array(v)[0] = v.to_numpy()[0] = 9
    assert np.asarray(v) is v.values
    assert v[0] == 1


def test_conversions(v):
    loaded = pickle.loads(pickle.dumps(v))
    assert dict(v) == v.to_dict() == v.to_pandas().to_dict() == loaded.to_dict()
    assert not loaded.values.flags.writeable


def test_prints_as_r_does():
    # coef(lm(y ~ x))
    v = Vector(np.array([27 / 28, 43 / 28]), ["(Intercept)", "x"])
    assert repr(v) == "(Intercept)           x\n  0.9642857   1.5357143"
    assert "1.5357143" in v._repr_html_()


def test_long_vectors_wrap_and_are_cut():
    text = repr(Vector(np.arange(5000) / 7, [f"x{i}" for i in range(5000)]))
    assert max(map(len, text.splitlines())) <= 100
    assert "x4999" in text
    assert "of 5,000 values" in text
