"""A fit on batches equals the fit on the same rows in memory."""

import copy
import io
import pickle
import warnings

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, LinmodError, LinmodWarning, lm
from linmod.streams import quantiles, scans


def make_frame(n=600):
    """Sorted so that the baseline of g and the least k arrive last."""
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(
        {
            "x": rng.normal(5, 2, n),
            "z": rng.gamma(2, 1, n),
            "g": np.sort(rng.choice(list("abcd"), n, p=[0.05, 0.35, 0.3, 0.3]))[::-1],
            "h": rng.choice(["u", "v"], n),
            "k": np.sort(rng.choice([2, 10, 33], n))[::-1],
            "flag": rng.random(n) < 0.4,
            "keep": rng.random(n) < 0.8,
            "w": rng.integers(0, 4, n).astype(float),
            "firm": rng.integers(0, 25, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "noise": rng.normal(size=n),
        }
    )
    frame["y"] = 1 + frame.x - frame.z + (frame.g == "b") + rng.normal(size=n) * (1 + frame.z)
    frame.loc[::41, "z"] = np.nan
    frame.loc[5::97, "h"] = None
    frame.loc[7::53, "noise"] = np.nan
    return frame


FRAME = make_frame()


def chunks(frame=FRAME, size=130):
    return [frame.iloc[start : start + size] for start in range(0, len(frame), size)]


def arrow(frame=FRAME):
    return pa.Table.from_pandas(frame, preserve_index=False)


def assert_same(fit, expected):
    assert fit.names == expected.names
    assert (fit.n, fit.df_resid, fit.notes) == (expected.n, expected.df_resid, expected.notes)
    assert_allclose(fit.coef.values, expected.coef.values, rtol=1e-9, atol=1e-11)
    assert_allclose(fit.se.values, expected.se.values, rtol=1e-9)
    assert_allclose([fit.r2, fit.loglik], [expected.r2, expected.loglik], rtol=1e-9, atol=1e-14)


def assert_same_table(table, expected):
    assert table.columns == expected.columns
    for name in table.columns:
        assert_allclose(table[name], expected[name], rtol=1e-8, atol=1e-12)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scans, "batch_rows", lambda names: 130)


SOURCES = {
    "list": chunks,
    "generator": lambda: iter(chunks()),
    "mixed": lambda: [chunks()[0], pl.from_pandas(chunks()[1]), *map(arrow, chunks()[2:])],
    "lazy frame": lambda: pl.concat([pl.from_pandas(chunk).lazy() for chunk in chunks()]),
    "dataset": lambda: ds.dataset(arrow()),
    "scanner": lambda: ds.dataset(arrow()).scanner(batch_size=99),
    "reader": lambda: arrow().to_reader(130),
    "relation": lambda: duckdb.connect().from_arrow(arrow()),
    "executed": lambda: duckdb.connect().execute("select * from FRAME"),
    "csv": lambda: pd.read_csv(io.StringIO(FRAME.to_csv()), chunksize=130),
}


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@pytest.mark.parametrize("source", SOURCES)
def test_every_source(source):
    formula, options = "y ~ x * g + log(z) + h + factor(k) + flag", {"weights": "w"}
    assert_same(lm(formula, SOURCES[source](), **options), lm(formula, FRAME, **options))


@pytest.mark.parametrize("source", ["lazy frame", "dataset", "relation", "reader"])
def test_a_source_with_no_rows(source):
    empty = arrow().slice(0, 0)
    data = {
        "lazy frame": pl.from_arrow(empty).lazy(),
        "dataset": ds.dataset(empty),
        "relation": duckdb.connect().from_arrow(empty),
        "reader": empty.to_reader(),
    }[source]
    with pytest.raises(DataError, match="no rows"):
        lm("y ~ x + g", data)


def test_parquet_files_are_read_by_column(tmp_path):
    """The unused column is overwritten on disk, so reading it would fail."""
    path = tmp_path / "rows.parquet"
    FRAME.to_parquet(path)
    chunk = pa.parquet.read_metadata(path).row_group(0).column(list(FRAME).index("noise"))
    with open(path, "r+b") as file:
        file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    with pytest.raises(OSError):
        pa.parquet.read_table(path)
    for data in (pl.scan_parquet(path), ds.dataset(path), duckdb.read_parquet(str(path))):
        assert_same(lm("y ~ x + g", data), lm("y ~ x + g", FRAME))


def test_datasets_that_are_partitioned_filtered_or_not_parquet(tmp_path):
    for form in ("parquet", "ipc"):
        options = {"format": form, "max_rows_per_group": 40, "partitioning_flavor": "hive"}
        ds.write_dataset(arrow(), tmp_path / form, partitioning=["g"], **options)
        whole = ds.dataset(tmp_path / form, format=form, partitioning="hive")
        for data in (whole, whole.filter(ds.field("x") > 4)):
            fit, expected = lm("y ~ x * g", data), lm("y ~ x * g", data.to_table())
            assert_same(fit, expected)
            assert_allclose(fit.residuals, expected.residuals, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {}),
        ("y ~ 1", {}),
        ("y ~ 0 + g + g:x + offset(z)", {}),
        ("y ~ g * h + day", {"subset": "keep", "weights": "w"}),
        ("y ~ g + flag", {"baseline": {"g": "b", "flag": True}}),
        ("y ~ relevel(g, 'b') + C(k, sum)", {}),
        ("y ~ factor(g, levels = c('c', 'a', 'd', 'b')) + ordered(k)", {}),
        ("y ~ C(g, treatment, base = 2) + C(k, Treatment('2'))", {}),
        ("y ~ cut(x, c(-100, -50, 4, 6, 100)) + ifelse(z > 2, 'hi', 'lo')", {}),
        ("y ~ factor(k, levels = c(33, 2, 10), labels = c('p', 'q', 'p')) + relevel(g, 2)", {}),
        ("y ~ factor(round(late))", {"subset": "keep"}),
        ("y ~ sized(x)", {"functions": {"sized": lambda x: np.where(x > 5, "large", "small")}}),
        ("y ~ I(g == 'b') + is.na(h) + factor(round(x / 5))", {}),
        ("y ~ poly(x, 3) + scale(z) + cut(noise, 3)", {}),
        ("scale(y) ~ bs(x, df = 6) * h + ns(z, 3)", {"subset": "keep"}),
        ("y ~ I(x - median(x)) + bs(z, df = 5, Boundary.knots = c(0.5, 6))", {}),
        ("y ~ twice(x) + powers(z)", {"functions": {
            "twice": lambda x: 2 * x, "powers": lambda x: np.column_stack([x, x * x])
        }}),
    ],
)  # fmt: skip
def test_formulas(formula, options):
    frame = FRAME.assign(late=(FRAME.x / 4).where(FRAME.index > 200))
    frame = frame if "late" in formula else FRAME
    fit, expected = lm(formula, chunks(frame), **options), lm(formula, frame, **options)
    assert_same(fit, expected)
    assert_allclose(fit.residuals, expected.residuals, atol=1e-9)


def test_batches_of_one_row_and_of_none():
    rows = FRAME.iloc[::9]
    batches = [rows.iloc[:0], *chunks(rows, 1), rows.iloc[:0]]
    assert_same(lm("y ~ g * x + h + z", iter(batches)), lm("y ~ g * x + h + z", rows))


def test_levels_that_are_only_in_dropped_rows():
    frame = FRAME.assign(x=FRAME.x.where(FRAME.g != "a"))
    fit, expected = lm("y ~ x + g", iter(chunks(frame))), lm("y ~ x + g", frame)
    assert fit.names == ["(Intercept)", "x", "gc", "gd"]
    assert_same(fit, expected)
    with pytest.raises(DataError, match="no level 'a'"):
        lm("y ~ x + g", chunks(frame), baseline={"g": "a"})
    with pytest.raises(DataError, match="only one level"):
        lm("y ~ x + g", chunks(FRAME[FRAME.g == "b"]))


def test_categories_keep_their_order():
    frame = FRAME.assign(g=pd.Categorical(FRAME.g, ["c", "unused", "a", "d", "b"]))
    assert lm("y ~ g", chunks(frame)).names == ["(Intercept)", "ga", "gd", "gb"]
    text = FRAME.to_csv()
    whole = pd.read_csv(io.StringIO(text), dtype={"g": "category"})
    reader = pd.read_csv(io.StringIO(text), dtype={"g": "category"}, chunksize=100)
    assert_same(lm("y ~ g", reader), lm("y ~ g", whole))
    tables = [pa.table({"y": c.y, "g": pa.array(c.g).dictionary_encode()}) for c in chunks(size=20)]
    assert_same(lm("y ~ g", tables), lm("y ~ g", pa.concat_tables(tables)))


def test_types_that_change_from_chunk_to_chunk():
    frame = FRAME.sample(frac=1, random_state=0, ignore_index=True)
    frame = frame.astype({"k": "Int64", "flag": "boolean"})
    frame.loc[:260, "h"] = None  # blank from the start, so its kind is unknown for a while
    frame.loc[400:520, ["g", "flag"]] = None
    frame.loc[350, "k"] = None
    text, formula = frame.to_csv(), "y ~ x + g + h + factor(k) + flag"
    expected = lm(formula, pd.read_csv(io.StringIO(text)))
    assert_same(lm(formula, pd.read_csv(io.StringIO(text), chunksize=50)), expected)
    assert_same(lm(formula, list(pd.read_csv(io.StringIO(text), chunksize=50))), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: c.drop(columns="x"), r"batch 2.*no column 'x'"),
        (lambda c: c.assign(x=["1.5", "?"] * 65), r"batch 2.*'x' holds text, such as '\?'"),
        (lambda c: c.assign(k="ten"), r"batch 2.*'k' holds text"),
        (lambda c: c.assign(g=1), r"batch 2.*'g' holds numbers"),
        (lambda c: c.assign(x=c.x.mask(c.index == 300, -1)), r"log\(x\).*row 300 .*batch 2"),
        (lambda c: c.assign(w=c.w.mask(c.index == 301, -1)), r"negative.*row 301 .*batch 2"),
        (lambda c: 3, r"batch 2.*not int"),
    ],
)
def test_errors_name_the_batch(spoil, message):
    batches = chunks(FRAME.assign(x=FRAME.x.abs()))
    batches[2] = spoil(batches[2])
    with pytest.raises(DataError, match=message):
        lm("y ~ log(x) + g + factor(k)", iter(batches), weights="w")


def test_text_is_checked_as_a_whole():
    frame = FRAME.assign(id=[f"p{i}" for i in FRAME.index], price=FRAME.x.round(1).astype(str))
    with pytest.raises(DataError, match="600 different values in 600 rows"):
        lm("y ~ id", chunks(frame))
    with pytest.raises(DataError, match="looks like numbers"):
        lm("y ~ price", chunks(frame))
    many = ({"y": np.zeros(4000), "id": [f"p{b}-{i}" for i in range(4000)]} for b in range(99))
    with pytest.raises(DataError, match="looks like an id"):
        lm("y ~ id", many)
    assert next(many)  # it stopped early
    # Within a small batch these would look like ids.
    pairs = FRAME.assign(pair=[f"p{i % 30}" for i in FRAME.index])
    assert_same(lm("y ~ pair", chunks(pairs, 25)), lm("y ~ pair", pairs))


def test_other_refusals_and_warnings():
    with pytest.raises(DataError, match="missing values"):
        lm("y ~ z", chunks(), missing="raise")
    with pytest.raises(DataError, match="no complete rows"):
        lm("y ~ x + h", iter(chunks(FRAME.assign(h=None))))
    with pytest.raises(DataError, match="must name a column"):
        lm("y ~ x", chunks(), weights=FRAME.w)
    with pytest.raises(LinmodError, match="must be a string"):
        lm(3, iter(chunks()))
    with pytest.raises(DataError, match="no batches"):
        lm("y ~ x", iter([]))
    with pytest.raises(LinmodError, match="Did you mean 'noise'"):
        lm("y ~ nose", chunks())
    with pytest.raises(DataError, match="depends on the other rows"):
        lm("y ~ centre(x)", chunks(), functions={"centre": lambda x: x - x.mean()})
    with pytest.warns(LinmodWarning, match="aliased"):
        lm("y ~ x + I(2 * x)", chunks())


@pytest.mark.parametrize(
    ("term", "way_out"),
    [
        ("poly(x, 2)", "raw = TRUE"),
        ("bs(x, df = 5):g", "Boundary.knots"),
        (". + scale(log(z))", r"scale\(log\(z\), center ="),
        ("ifelse(g == 'a', x - mean(x), 0)", r"mean\(x\) must learn"),
        ("cut(x, 3)", "breaks"),
    ],
)
def test_learning_is_refused_before_any_reading(term, way_out):
    batches = iter(chunks())
    with pytest.raises(DataError, match=way_out):
        lm(f"y ~ {term}", batches)
    assert len(list(batches)) == len(chunks())


def test_the_ways_out_take_one_pass():
    formula = (
        "y ~ poly(x, 2, raw = TRUE) + bs(z, knots = c(2, 5), Boundary.knots = c(0, 20)) "
        "+ scale(noise, center = 10, scale = 2)"
    )
    assert_same(lm(formula, iter(chunks())), lm(formula, FRAME))


@pytest.mark.parametrize("seed", range(4))
def test_quantiles_are_exact_in_bounded_memory(seed, monkeypatch):
    monkeypatch.setattr(quantiles, "BUCKETS", 64)
    rng = np.random.default_rng(seed)
    values = [
        rng.normal(size=5000),
        1.7e9 + rng.integers(0, 900, 5000) * 2.0**-22,
        rng.standard_cauchy(5000) * 10.0 ** rng.integers(-200, 200, 5000),
        np.append(np.zeros(4000) * rng.choice([-1, 1], 4000), rng.normal(size=1000)),
    ][seed]

    def count(window):
        total = window.tally(values[:0])
        for part in np.array_split(values, 7):
            total = total.merged(window.tally(part))
            assert len(total.buckets) <= 64
        return total

    shares = [0, 0.01, 1 / 3, 0.5, 0.95, 1]
    assert_allclose(quantiles.quantiles(count, shares), np.quantile(values, shares), rtol=1e-14)


class Counted(list):
    passes = 0

    def __iter__(self):
        self.passes += 1
        return super().__iter__()


def test_the_precise_pass_is_taken_only_where_it_is_needed():
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, 120_000))
    frame = pd.DataFrame({"x": x, "near": x + 1e-6 * noise, "y": x + rng.normal(size=len(x))})
    easy, hard = Counted(chunks(frame, 50_000)), Counted(chunks(frame, 50_000))
    assert_same(lm("y ~ x", easy), lm("y ~ x", frame))
    expected = lm("y ~ x + near", frame)
    assert_same(lm("y ~ x + near", hard), expected)
    assert (easy.passes, hard.passes) == (1, 2)
    assert_same(lm("y ~ x + near", iter(chunks(frame, 50_000))), expected)


FORMULA = "y ~ x + z + g"


@pytest.fixture(scope="module")
def both():
    options = {"weights": "w", "subset": "keep"}
    return lm(FORMULA, chunks(size=70), **options), lm(FORMULA, FRAME, **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"kind": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HAC")),
        *({"kind": "HAC", "lags": lags} for lags in (0, 1, 150)),
        {"cluster": "firm"},
        {"cluster": "day", "kind": "HC0"},
        {"cluster": "g"},
    ],
)
def test_robust_covariances(both, options):
    fit, expected = (fit.with_vcov(**options) for fit in both)
    assert fit.notes == expected.notes
    assert_allclose(fit.cov, expected.cov, rtol=1e-8, atol=1e-13)


def test_robust_refusals(both):
    with pytest.raises(DataError, match="must name a column"):
        both[0].with_vcov(cluster=FRAME.firm)
    with pytest.raises(DataError, match="Did you mean 'firm'"):
        both[0].with_vcov(cluster="frm")
    with pytest.raises(DataError, match="cluster is missing at row 5 "):
        lm("y ~ x", chunks()).with_vcov(cluster="h")
    frame = FRAME.assign(g=FRAME.g.mask(FRAME.index == 400, "single"))
    with pytest.warns(LinmodWarning, match="leverage 1.*row 400 "):
        assert np.isnan(lm("y ~ g", chunks(frame)).with_vcov("HC3").se["gsingle"])


def test_results_for_each_row(both):
    fit, expected = both
    assert_allclose(fit.fitted, expected.fitted)
    assert_allclose(fit.predict(), expected.predict())
    assert_same_table(fit.influence(), expected.influence())
    assert_same_table(fit.dfbetas(), expected.dfbetas())
    assert_same_table(*(each.predict(interval="prediction") for each in both))
    pd.testing.assert_frame_equal(pd.concat(fit.augment()), expected.augment())
    assert_same_table(linmod.compare(fit), linmod.compare(expected))
    with pytest.raises(DataError, match=r"check\(\) needs all the fitted rows in memory"):
        fit.check()


@pytest.mark.parametrize("source", ["generator", "lazy frame", "dataset", "relation"])
def test_predictions_and_scores_for_batches(source, both):
    fit, new = both[1], SOURCES[source]
    assert_allclose(fit.predict(new()), fit.predict(FRAME))
    assert_same_table(*(fit.predict(d, "prediction", weights="z") for d in (new(), FRAME)))
    assert_same_table(fit.score(new()), fit.score(FRAME))
    assert_allclose(lm("y ~ 1", FRAME).predict(new()), np.full(len(FRAME), FRAME.y.mean()))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_errors_in_extreme_units(unit):
    scaled = chunks(FRAME.assign(y=FRAME.y * unit))
    fit, plain = lm(FORMULA, scaled), lm(FORMULA, FRAME)
    errors = (FRAME.y - plain.fitted).dropna()
    assert_allclose(fit.score(scaled)["rmse"] / unit, np.sqrt(np.mean(errors**2)))
    assert_allclose(fit.score(scaled)["r2"], plain.r2)
    assert_allclose(linmod.compare(fit)["loo_rmse"] / unit, linmod.compare(plain)["loo_rmse"])


def test_refits(both):
    for refit in (
        lambda fit: fit.update(". ~ . - g + poly(noise, 2)"),
        lambda fit: fit.update(data=chunks(FRAME[100:])),
        lambda fit: fit.update(data=FRAME[100:]),
        lambda fit: fit.step("~ . + flag + x:g"),
        lambda fit: fit.update(". ~ . + noise").step(criterion="bic"),
        lambda fit: fit.update(". ~ . + noise").step(criterion="bic").update(". ~ . + h").step(),
        lambda fit: fit.update(". ~ . + I(x + noise / 50)").drop_collinear(),
    ):
        fit, expected = map(refit, both)
        assert_same(fit, expected)
        assert_allclose(fit.residuals, expected.residuals, atol=1e-9)
    assert_same_table(*(linmod.anova(fit, fit.update(". ~ . - g")) for fit in both))


def test_what_needs_the_rows_again_is_refused_on_a_source_read_once():
    fit = lm(FORMULA, iter(chunks()))
    assert_same_table(fit.drop1(), lm(FORMULA, FRAME).drop1())
    str(fit.summary())
    for ask in (
        lambda: fit.residuals,
        lambda: fit.with_vcov("HC1"),
        lambda: fit.update(". ~ x"),
        fit.influence,
        fit.augment,
        fit.predict,
        lambda: fit.step("~ . + flag"),
        fit.drop_collinear,
    ):
        with pytest.raises(DataError, match=r"can be read only once.*scan_csv"):
            ask()


def test_a_reader_in_disguise_is_fitted_and_then_found_out():
    class Reader:
        def __init__(self):
            self.batches = iter(chunks())

        def __iter__(self):
            yield from self.batches

    fit = lm(FORMULA, Reader())
    assert_same(fit, lm(FORMULA, FRAME))
    with pytest.raises(DataError, match="read only once"):
        fit.with_vcov("HC1")


def test_changed_data_are_noticed():
    batches = [chunk.copy() for chunk in chunks()]
    fit = lm(FORMULA, batches)
    batches[1].loc[200, "y"] += 1
    with pytest.raises(DataError, match="changed after the fit"):
        fit.with_vcov("HC1")
    batches.pop()
    with pytest.raises(DataError, match=r"gave 600 rows.*now 520"):
        fit.influence()
    assert_same(fit.update(), lm(FORMULA, pd.concat(batches)))


def test_a_perfect_fit_can_be_read_again():
    with warnings.catch_warnings(action="ignore"):
        fit = lm("I(1e6 + 2 * x) ~ x", chunks())
    assert_allclose(fit.residuals, 0, atol=1e-9)


def test_a_saved_fit_is_a_plain_model():
    fit = lm(FORMULA, duckdb.connect().from_arrow(arrow())).with_vcov("HC3")
    assert copy.deepcopy(fit) is fit
    for loaded in (pickle.loads(pickle.dumps(fit)), linmod.from_json(fit.to_json())):
        assert_same(loaded, fit)
        with pytest.raises(DataError, match="saved model"):
            loaded.influence()
