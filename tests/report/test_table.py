"""A table as a container."""

import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from linmod import LinmodError, lm, ols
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


def test_head_and_sort():
    table = Table({"a": [2, np.nan, 1, 2], "b": np.array(["x", "y", None, "z"])}, list("pqrs"))
    assert table.sort("a").rows == list("rpsq")
    assert table.sort("a", descending=True).rows == list("psrq")
    assert table.sort(["a", "b"], descending=True).head(2).rows == list("sp")
    assert table.sort("b").head(-1)["b"].tolist() == list("xyz")
    assert table.head(9).rows == table.rows


def test_sorted_rows_say_where_they_were():
    counted, indexed = (Table({"a": [2, 3, 1]}, index=index) for index in (None, DAYS))
    assert counted.sort("a").to_pandas().index.tolist() == [2, 0, 1]
    assert counted.head(2).rows == range(2)
    assert indexed.sort("a").to_pandas().index.equals(DAYS[[2, 0, 1]])


def test_other_libraries_take_a_table_through_arrow(table):
    expected = {"term": table.rows, "df": [1, 2], "ok": [True, False], "status": ["fine", None]}
    assert pa.table(table).drop_columns("estimate").to_pydict() == expected
    assert pl.DataFrame(table).equals(table.to_polars())
    odd = Table(
        {"id": np.array([10**30, None]), "mixed": np.array([1, "a"], object)}, index=DAYS[:2]
    )
    for read in pa.table(odd).to_pydict(), odd.to_polars().to_dict(as_series=False):
        assert read == {"day": list(DAYS[:2]), "id": [10**30, None], "mixed": ["1", "a"]}


def test_a_fitter_takes_a_table():
    assert ols(Table({"a": [0, 1, 2]}), [1, 3, 2]).names == ["(Intercept)", "a"]
    columns = {"y": [1.0, 3, 2], "x": [0, 1, 2]}
    np.testing.assert_allclose(lm("y ~ .", Table(columns, index=DAYS)).coef, [1.5, 0.5])
    np.testing.assert_allclose(lm("y ~ term", Table(columns, list("aab"))).coef, [2, 0], atol=1e-15)
    assert lm("y ~ x", Table(columns, index=DAYS)).augment().to_pandas().index.equals(DAYS)


def test_a_method_of_pandas_points_there(table):
    with pytest.raises(AttributeError, match=r"to_pandas\(\)\.loc"):
        _ = table.loc
    with pytest.raises(AttributeError, match=r"table\['df'\]"):
        _ = table.df
