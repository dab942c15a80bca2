"""A table as a container."""

import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from linmod.errors import LinmodError
from linmod.report.table import Table


@pytest.fixture
def table():
    columns = {
        "estimate": np.array([1.5, np.nan]),
        "df": np.array([1, 2]),
        "ok": np.array([True, False]),
        "status": np.array(["fine", None], dtype=object),
    }
    return Table(columns, ("x", "I(x - 5)"), title="Title", notes=["A note."])


def test_parts(table):
    assert table.rows == ["x", "I(x - 5)"]
    assert table.columns == list(table) == list(table.to_dict())
    assert (len(table), table.shape) == (2, (2, 4))
    assert "df" in table
    assert "x" not in table


def test_cells_are_python_scalars(table):
    assert [type(table["x", column]) for column in table] == [float, int, bool, str]
    assert table["I(x-5)", "df"] == table[-1, "df"] == table[np.int64(1), 1] == 2


def test_columns_are_read_only_views():
    source = np.arange(3.0)
    column = Table({"a": source})["a"]
    assert np.shares_memory(column, source)
    assert source.flags.writeable
    assert not column.flags.writeable


@pytest.mark.parametrize(
    ("key", "kind", "message"),
    [
        ("estimat", KeyError, "Did you mean 'estimate'"),
        (("X", "df"), KeyError, "no row 'X'. Did you mean 'x'"),
        ("zzz", KeyError, "names are: 'estimate', 'df'"),
        ((2, "df"), IndexError, "no row at position 2"),
    ],
)
def test_bad_keys(table, key, kind, message):
    with pytest.raises(kind, match=message) as caught:
        table[key]
    assert isinstance(caught.value, LinmodError)


def test_a_repeated_label_is_not_guessed():
    with pytest.raises(KeyError, match="More than one row"):
        Table({"a": [1, 2]}, ["x", "x"])["x", "a"]


def test_unequal_columns_are_refused():
    with pytest.raises(LinmodError, match="'b'"):
        Table({"a": [1, 2], "b": [1]})


def test_millions_of_rows_cost_nothing_until_exported():
    values = np.broadcast_to(0.5, 50_000_000)
    tracemalloc.start()
    table = Table({"fit": values})
    shown = [str(table), table._repr_html_()]
    assert table.rows == range(50_000_000)
    assert table[3, "fit"] == 0.5
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert all("of 50,000,000 rows" in text and "49999999" in text for text in shown)


def test_as_array():
    assert np.asarray(Table({"a": [1, 2, 3], "b": [4, 5, 6]})).tolist() == [[1, 4], [2, 5], [3, 6]]


def test_pickle(table):
    loaded = pickle.loads(pickle.dumps(table))
    assert str(loaded) == str(table)
    assert not loaded["df"].flags.writeable


def test_to_pandas(table):
    frame = table.to_pandas()
    assert (frame.index.name, list(frame.index)) == ("term", table.rows)
    frame.loc["x", "estimate"] = 0
    assert table["x", "estimate"] == 1.5


def test_to_polars(table):
    frame = table.to_polars()
    assert frame.columns == ["term", *table.columns]
    assert frame.row(0) == ("x", 1.5, 1, True, "fine")
    assert frame["status"].null_count() == 1
    assert Table({"term": [1.0]}, ["x"]).to_polars().columns == ["term_", "term"]
    assert Table({"fit": [1.0]}).to_polars().columns == ["fit"]


@pytest.mark.parametrize("package", ["pandas", "polars"])
def test_a_missing_package_gives_the_install_command(table, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        getattr(table, f"to_{package}")()


DAYS = pd.date_range("2024-03-01", periods=3, tz="Asia/Seoul", name="day")


@pytest.mark.parametrize(
    ("index", "last"),
    [
        (pd.Index([7, 3, 7]), "7"),
        (pd.RangeIndex(10, 40, 10, name="id"), "30"),
        (DAYS, "2024-03-03 00:00:00+09:00"),
        (pd.CategoricalIndex(["b", "a", "c"], ordered=True), "c"),
        (pd.MultiIndex.from_arrays([list("aab"), DAYS.tz_localize(None)]), "b, 2024-03-03"),
    ],
)
def test_a_pandas_index_is_kept_and_shown(index, last):
    table = Table({"fit": [0.5, 1.5, 2.5]}, index=index)
    pd.testing.assert_index_equal(table.to_pandas().index, index, exact=True)
    assert table.rows == list(index)
    assert str(table).splitlines()[-1].startswith(last + "  ")
    assert table.to_polars().width == 1 + index.nlevels
    assert table[2, "fit"] == 2.5


def test_rows_are_found_by_their_index():
    table = Table({"fit": [0.5, 1.5, 2.5]}, index=pd.Index(list("aba")))
    assert table["b", "fit"] == 1.5
    with pytest.raises(KeyError, match="2 rows have the label 'a'"):
        table["a", "fit"]
    assert Table({"fit": [0.5, 1.5, 2.5]}, index=DAYS)["2024-03-02", "fit"] == 1.5


def test_the_default_index_is_only_positions():
    table = Table({"fit": np.broadcast_to(0.5, 10**9)}, index=pd.RangeIndex(10**9))
    assert table.rows == range(10**9)
    assert "999999999" in str(table)
    assert Table({"fit": [1.0]}, index=pd.RangeIndex(1)).to_polars().columns == ["fit"]
