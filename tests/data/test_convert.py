"""Every library's column has the value that was written in it."""

import datetime as dt
import uuid
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from linmod import DataError, lm, lm_by
from linmod.data import as_column, as_frame

Y = np.random.default_rng(0).normal(size=12)


def names(values):
    """The level of each row."""
    labels = as_column(values, "x").labels()
    return [labels.names[code] if code >= 0 else None for code in labels.code_array()]


def decimal_columns(values, precision, scale):
    arrow = pa.array(values, pa.decimal128(precision, scale))
    wide = pa.array(values, pa.decimal256(70, scale))
    return [values, arrow, wide, pl.Series(arrow), pd.arrays.ArrowExtensionArray(arrow)]


@pytest.mark.parametrize(("precision", "scale"), [(4, 2), (15, 7), (18, 3), (38, 18), (38, 30)])
def test_decimals_round_to_the_nearest_float(precision, scale):
    digits = np.random.default_rng(0).integers(0, 10, (300, precision))
    values = [Decimal(f"{'-' * (d[0] % 2)}{''.join(map(str, d))}e-{scale}") for d in digits]
    nearest = [float(Fraction(value)) for value in values]
    for column in decimal_columns([None, *values], precision, scale):
        np.testing.assert_array_equal(as_column(column, "x").floats(), [np.nan, *nearest])


def test_decimal_levels_are_named_as_written():
    written = ["0.35", "2", "0.1000000000000000001", "0.1", "0.35"]
    for column in decimal_columns(list(map(Decimal, written)), 30, 20):
        assert names(column) == written
    assert names(pd.Categorical(list(map(Decimal, written)))) == written


def lossless(query):
    with duckdb.connect(config={"arrow_lossless_conversion": True}) as connection:
        return connection.sql(query).to_arrow_table()


ID_TYPES = {
    "list": (10**30, list),
    "list with NaN": (2**60, lambda ids: [*ids[:-1], np.nan]),
    "objects": (10**20, lambda ids: pd.Series(ids, dtype=object)),
    "Decimal objects": (10**30, lambda ids: [x and Decimal(x) for x in ids]),
    "uint64": (2**64 - 9, lambda ids: pd.array(ids, dtype="UInt64")),
    "arrow uint64": (2**64 - 9, lambda ids: pa.array(ids, pa.uint64())),
    "Int128": (-(10**30), lambda ids: pl.Series(ids, dtype=pl.Int128)),
    "polars decimal": (10**18, lambda ids: pl.Series(ids, dtype=pl.Int128).cast(pl.Decimal(30, 2))),
    "decimal256": (10**50, lambda ids: pa.array(ids, pa.decimal256(60, 0))),
    "dictionary": (10**20, lambda ids: pa.array(ids, pa.decimal128(38, 0)).dictionary_encode()),
}


@pytest.mark.parametrize("kind", ID_TYPES)
def test_long_ids_stay_apart(kind):
    start, make = ID_TYPES[kind]
    ids = [start + row % 3 for row in range(11)]
    data = {"y": Y, "id": make([*ids, None])}
    assert names(data["id"]) == [*map(str, ids), None]
    assert list(lm_by("y ~ 1", data, "id")) == [*ids[:3], None]
    taken = as_column(data["id"], "id").take(np.array([2, 1])).labels()
    assert [taken.values[code] for code in taken.code_array()] == [ids[2], ids[1]]
    fit = lm("y ~ 1", data, subset=np.arange(12) < 11)
    assert_allclose(fit.with_vcov(cluster="id").se, fit.with_vcov(cluster=np.arange(12) % 3).se)


def test_integers_that_no_one_type_holds():
    ids = [-1, 2**63, 2**63 + 1]
    assert names(ids) == list(map(str, ids))


@pytest.mark.parametrize("short", [np.float32, np.float16])
def test_short_floats_are_named_as_written(short):
    values = np.array([0.1, 0.7, np.nan, 2], short)
    columns = [values, list(values), values.astype(object).astype(short), pa.array(values)]
    if short is np.float32:
        columns += [pl.Series(values), pd.array(values), pd.Categorical(values)]
        columns += [pa.array(values).dictionary_encode()]
    for column in columns:
        assert names(column) == ["0.1", "0.7", None, "2"]


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize(
    "kind", ["date", "timestamp", "timestamptz", "timestamp_ms", "timestamp_ns"]
)
def test_infinite_dates_are_refused(kind, sign):
    query = f"select 1 y, unnest(['2020-01-01', null, '{sign}infinity']::{kind}[]) t"
    table = duckdb.sql(query).to_arrow_table()
    for data in table, pl.from_arrow(table), duckdb.sql(query):
        with pytest.raises(DataError, match="'t' is infinite at row 2"):
            lm("y ~ t", data)


def test_times_too_close_for_labels_are_refused():
    with pytest.raises(DataError, match="under a microsecond apart"):
        names(np.array([1, 2], "M8[ns]"))


IDS = [uuid.UUID(int=row % 3) for row in range(12)]
WORDS = ["a", "b", None] * 4
DAYS = [dt.date(2024, 1, 1 + row % 3) for row in range(12)]


def arrow_columns():
    """Each column, and the levels of its first three rows."""
    counts, days = pa.array(np.arange(12, dtype="i4") % 3), [str(day) for day in DAYS[:3]]
    ids, hours = [str(x) for x in IDS[:3]], ["0:00:00", "1:00:00", "2:00:00"]
    times = [dt.time(row % 3) for row in range(12)]
    for text in "string", "large_string", "string_view", "binary", "large_binary", "binary_view":
        column = pa.array(WORDS, text)
        yield column, WORDS[:3]
        yield pa.DictionaryArray.from_arrays(counts, column[:3]), WORDS[:3]
        yield pa.RunEndEncodedArray.from_arrays(range(1, 13), column), WORDS[:3]
    for unit in pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"):
        yield pa.array(times, unit), hours
    for unit in pa.date32(), pa.date64():
        yield pa.array(DAYS, unit), days
    yield pa.array([pa.MonthDayNano([0, 0, 3600 * 10**9 * t.hour]) for t in times]), hours
    yield pa.array(DAYS).dictionary_encode(), days
    yield pa.RunEndEncodedArray.from_arrays([4, 5, 14], [1.5, None, 2.5])[2:], ["1.5", "1.5", None]
    yield pa.array([b"ab", b"cd", None] * 4, pa.binary(2)), ["ab", "cd", None]
    yield pa.table(pd.DataFrame({"x": pd.PeriodIndex(DAYS, freq="D")}))["x"].chunk(0), days
    if hasattr(pa, "json_"):
        yield pa.array([x.bytes for x in IDS], pa.uuid()), ids
        yield pa.array(WORDS, pa.json_()), WORDS[:3]
        yield (
            pa.ExtensionArray.from_storage(pa.bool8(), counts.cast("int8")),
            ["FALSE", "TRUE", "TRUE"],
        )
        yield (
            pa.array([Decimal(k.as_py()) / 4 for k in counts], pa.decimal32(5, 2)),
            ["0", "0.25", "0.5"],
        )


@pytest.mark.parametrize(
    ("column", "levels"), list(arrow_columns()), ids=lambda x: str(getattr(x, "type", ""))
)
@pytest.mark.filterwarnings("ignore:.*rows are dropped")
def test_every_arrow_type_reads_alike_whole_in_chunks_and_empty(column, levels):
    chunked = pa.chunked_array([column[:5], column[5:5], column[5:]])
    assert names(column)[:3] == levels
    assert names(chunked) == names(column)
    kinds = {
        as_column(x, "x").kind for x in (column, column[:0], pa.chunked_array([], column.type))
    }
    assert len(kinds) == 1
    table = pa.table({"y": Y, "x": chunked})
    whole = lm("y ~ factor(x)", table)
    assert_allclose(lm("y ~ factor(x)", table.to_batches()).coef, whole.coef)
    assert_allclose(lm("y ~ factor(x)", ds.dataset(table)).coef, whole.coef)
    assert sum(fit.n for fit in lm_by("y ~ 1", table, "x").values()) == 12


@pytest.mark.parametrize(("values", "kind"), [(IDS, "uuid"), ([-(10**30), 1 - 10**30], "hugeint")])
def test_duckdbs_own_types_are_named_as_pythons_are(values, kind):
    table = lossless(f"select unnest({list(map(str, values))}::{kind}[]) x")
    labels = as_frame(table).column("x").labels()
    assert [labels.names[code] for code in labels.code_array()] == names(values)


def test_empty_polars_columns_keep_their_kind():
    frame = pl.DataFrame({"b": [b"a"], "t": [dt.time(1)], "d": DAYS[:1], "r": [Decimal("0.5")]})
    for name in frame.columns:
        assert as_column(frame[name], name).kind == as_column(frame[name][:0], name).kind


class Cents(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.int64(), "example.cents")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls()


def test_an_unknown_extension_type_is_not_read_as_its_storage(tmp_path):
    table = pa.table({"y": Y, "x": pa.ExtensionArray.from_storage(Cents(), pa.array(range(12)))})
    pq.write_table(table, path := tmp_path / "cents.parquet")
    for data in table, pq.read_table(path), ds.dataset(path):
        with pytest.raises(DataError, match=r"'x' holds .* extension type example\.cents"):
            lm("y ~ x", data)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[1]] * 12),
        pa.array([{"a": 1}] * 12),
        pa.array([pa.MonthDayNano([1, 0, 0])] * 12),
        pa.DictionaryArray.from_arrays([0] * 12, pa.array([[1]])),
        pa.UnionArray.from_sparse(pa.array([0] * 12, "int8"), [pa.array(Y)]),
    ],
    ids=lambda column: str(column.type)[:12],
)
def test_other_arrow_types_are_refused_by_name(column):
    with pytest.raises(DataError, match="'x' holds"):
        lm("y ~ x", pa.table({"y": Y, "x": column}))


def test_each_chunk_has_its_own_dictionary():
    chunks = ["b", None, "a"], ["c", "a", None]
    column = pa.chunked_array([pa.array(c).dictionary_encode("encode") for c in chunks])
    assert names(column) == [*chunks[0], *chunks[1]]
    assert as_column(column, "x").levels() == ["b", "a", "c"]


def test_a_level_of_the_index_serves_as_a_column():
    flat = pd.DataFrame({"y": Y, "firm": list("abc") * 4, "year": np.repeat(range(4), 3)})
    panel = flat.set_index(["firm", "year"])
    assert list(lm_by("y ~ 1", panel, ["firm", "year"])) == list(
        lm_by("y ~ 1", flat, ["firm", "year"])
    )
    ours, theirs = (lm("y ~ year", data).with_vcov(cluster="firm").se for data in (panel, flat))
    assert_allclose(ours, theirs)
    assert lm("y ~ .", panel).names == ["(Intercept)"]
    assert as_frame(panel.assign(year=7)).column("year").labels().values == [7]
    with pytest.raises(DataError, match="Did you mean 'firm'"):
        lm_by("y ~ 1", panel, "Firm")


@pytest.mark.parametrize("order", "CF")
def test_pandas_columns_are_borrowed_however_they_are_held(order):
    matrix = np.array(np.arange(12.0).reshape(4, 3), order=order)
    whole = pd.DataFrame(matrix, columns=list("abc"), copy=False)
    mixed = whole.assign(b=2**60 + np.arange(4))
    for data in whole, whole, mixed, whole[["c", "b", "a"]], mixed:
        frame = as_frame(data)
        for name in "abc":
            assert frame.column(name).labels().values == data[name].tolist()
    assert np.shares_memory(as_frame(whole).column("c").floats(), matrix)


def test_intervals_of_pandas_keep_their_names_in_arrow():
    frame = pd.DataFrame({"y": Y, "g": pd.cut(np.arange(12), [0, 5, 10, 12], right=False)})
    assert lm("y ~ g", pa.table(frame)).names == ["(Intercept)", "g[5, 10)", "g[10, 12)"]
