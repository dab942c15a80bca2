"""`lm_by` and `lm_each`: every result is that of a separate `lm`."""

import copy
import pickle
import warnings
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, FormulaError, LinmodError, LinmodWarning, lm_by, lm_each

SMALL = {
    "y": [3, 5, 4, 8, 7, 11, 10, 15],
    "x": [1, 2, 3, 4, 5, 6, 7, 8],
    "z": [2, 1, 4, 3, 7, 5, 9, 6],
    "g": list("aabaabbb"),
    "h": list("uvuvvuvu"),
}
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "mapping": lambda frame: {name: frame[name].to_numpy() for name in frame},
}


@pytest.fixture
def data():
    """Shuffled groups, most of them awkward in some way."""
    rng = np.random.default_rng(7)
    sizes = dict.fromkeys(["plain", "no a", "no b", "only c", "flat", "flat x", "empty", "inf"], 30)
    site = rng.permutation(np.repeat([*sizes, "one", "two"], [*sizes.values(), 1, 2]))
    n = len(site)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["y", "x", "z"])
    frame = frame.assign(site=site, w=rng.integers(0, 9, n) / 4, f=rng.choice(list("abcd"), n))
    frame["flag"] = (rng.random(n) < 0.5) & (site != "no b")
    frame.loc[(site == "no a") & (frame["f"] == "a"), "f"] = "c"
    frame.loc[(site == "no b") & (frame["f"] == "b"), "f"] = "d"
    frame.loc[site == "only c", "f"] = "c"
    frame.loc[site == "flat", "y"] = 2.0
    frame.loc[site == "flat x", "x"] = 1.0
    frame.loc[site == "empty", "y"] = np.nan
    frame.loc[np.argmax(site == "inf"), "x"] = np.inf
    frame.loc[::17, "z"] = np.nan
    return frame


def assert_as_separate(fits, column, separate):
    tidy, glance = fits.tidy(0.9).to_pandas(), fits.glance().to_pandas().set_index(column)
    assert list(glance.index) == list(fits)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinmodWarning)
        for key in fits:
            rows, row = tidy[tidy[column] == key], glance.loc[key]
            assert set(rows["status"]) == {row["status"]}
            try:
                fit = separate(key)
            except LinmodError:
                assert row["status"].startswith("failed: ")
                assert key in fits.errors
                assert rows["estimate"].isna().all()
                assert row.drop("status").isna().all()
                with pytest.raises(LinmodError, match="There is no fit for"):
                    fits[key]
                continue
            assert list(rows["term"]) == fit.names == fits[key].names
            own, statistics = fit.tidy(0.9), fit.glance()
            assert_allclose(rows[own.columns], own, rtol=1e-9, atol=1e-12)
            assert_allclose(row[statistics.columns].astype(float), np.ravel(statistics), 1e-9)
            assert_allclose(fits[key].residuals, fit.residuals, rtol=1e-9, atol=1e-12)


def test_groups_match_r():
    # for (k in c("a", "b")) { m <- lm(y ~ x, d[d$g == k, ]); summary(m); confint(m); AIC(m) }
    fits = lm_by("y ~ x", SMALL, "g")
    tidy, glance = fits.tidy(), fits.glance()
    assert tidy.columns == ["g", "term", "estimate", "se", "t", "p", "lower", "upper", "status"]
    assert_allclose(tidy["estimate"], [2.45, 1.1, -2, 2], rtol=1e-12)
    assert_allclose(tidy["p"][1::2], [0.094274333448120, 0.0496180733770171], rtol=1e-12)
    assert_allclose(tidy["upper"][1::2], [2.66618923439944, 3.99174118977164], rtol=1e-12)
    assert_allclose(glance["aic"], [15.7045693811503, 18.97336869807], rtol=1e-12)
    assert glance["n"].dtype.kind == "i"
    assert "for each g\n2 ok" in repr(fits)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ 1", {}),
        ("y ~ 0 + f + x + offset(z)", {"weights": "w"}),
        ("y ~ x * f + flag", {}),
        ("y ~ x + f", {"baseline": {"f": "b"}}),
        ("y ~ x + f", {"subset": "flag"}),
        ("y ~ C(f, treatment, 3)", {}),
        ("y ~ C(f, contr.treatment(4, base = 'a'))", {}),
        ("y ~ C(f, sum) + cut(w, c(-1, 1, 3))", {}),
        ("y ~ C(f, contr.treatment(4, base = 'c'))", {}),
        ("y ~ relevel(f, 2)", {}),
        ("y ~ factor(f, labels = c('A', 'B', 'C', 'D'))", {}),
        ("y ~ ordered(f)", {}),
        ("y ~ poly(x, 2) + f", {"weights": "w"}),
        ("scale(y) ~ bs(x, df = 4) + cut(z, 2)", {}),
        ("y ~ centred(w)", {"functions": {"centred": lambda x: x - x.mean()}}),
    ],
)
def test_each_group_equals_its_own_lm(formula, options, data):
    fits = lm_by(formula, data, "site", **options)
    assert_as_separate(fits, "site", lambda k: linmod.lm(formula, data[data.site == k], **options))


@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ scale(x) + f"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_with_vectors_beside_it(kind, formula, data):
    keep = np.arange(len(data)) % 7 > 0
    fits = lm_by(formula, KINDS[kind](data), "site", weights=data["w"].to_numpy(), subset=keep)
    data["keep"] = keep
    assert_as_separate(
        fits, "site", lambda k: linmod.lm(formula, data[data.site == k], weights="w", subset="keep")
    )


@pytest.mark.parametrize("missing", ["drop", "raise"])
@pytest.mark.parametrize(
    ("term", "failed"),
    [
        ("factor(f, levels = c('a', 'b', 'c'))", [0]),
        ("factor(f, labels = c('A', 'B', 'C'))", [0]),
        ("factor(own, labels = c('A', 'B', 'C'))", []),
        ("ordered(own)", []),
        ("misread", [*range(30)]),
    ],
)
def test_levels_that_suit_only_some_groups(term, failed, missing):
    rows = np.arange(40 * 9)
    data = pd.DataFrame({"y": np.sin(rows), "site": rows // 9, "own": rows // 3})
    data["f"] = ["odd", *np.array(list("abc"))[rows[1:] % 3]]
    data["misread"] = np.where(data.site < 30, (rows / 8).astype(str), data.f)
    formula = f"y ~ {term}"
    fits = lm_by(formula, data, "site", missing=missing)
    assert list(fits.errors) == failed
    assert_as_separate(fits, "site", lambda k: linmod.lm(formula, data[data.site == k]))
    with pytest.raises(DataError, match="1 row has missing values"):
        lm_by(formula, data.assign(y=data.y.shift(-1)), "site", missing="raise")


def test_statuses(data):
    glance = lm_by("y ~ x", data, "site").glance()
    status = dict(zip(glance["site"], glance["status"], strict=True))
    assert status.pop("inf").startswith("failed: x is infinite")
    assert {key: value for key, value in status.items() if value != "ok"} == {
        "empty": "failed: There are no complete rows to fit",
        "flat": "constant response",
        "flat x": "aliased",
        "one": "too few rows",
        "two": "too few rows",
    }


@pytest.mark.parametrize("groups", [12, 200])
@pytest.mark.parametrize("kind", ["pandas", "mapping"])
def test_levels_nested_in_groups(kind, groups):
    rng, rows = np.random.default_rng(1), np.arange(groups * 24)
    data = pd.DataFrame({"y": rng.normal(size=len(rows)), "school": rows // 24})
    data["room"] = [f"room {i}" for i in rows // 8]
    fits = lm_by("y ~ 0 + room", KINDS[kind](data), "school")
    means = data.groupby(["school", "room"])["y"].mean()
    assert_allclose(fits.tidy()["estimate"], means, atol=1e-13)
    assert fits[1].names == ["roomroom 3", "roomroom 4", "roomroom 5"]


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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lm_by("y ~ x", SMALL, "gg"), "Did you mean 'g'"),
        (lambda: lm_by("y ~ x", SMALL, []), "by must name"),
        (lambda: lm_by("y ~ x", SMALL, ["g", "g"]), "by must name"),
        (lambda: lm_by("y ~ x", SMALL, [1, 2]), "length 2"),
        (lambda: lm_by("y ~ xx", SMALL, "g"), "no column 'xx'"),
        (lambda: lm_by("y ~ scale(x) + xx", SMALL, "g"), "no column 'xx'"),
        (lambda: lm_by("y ~ h", SMALL, "g", baseline={"h": "q"}), "no level 'q'"),
        (lambda: lm_by("y ~ x", SMALL, "g", missing="keep"), "missing must be"),
        (lambda: lm_by("y ~ x", pd.DataFrame(SMALL)[:0], "g"), "no rows"),
        (lambda: lm_by("y ~ x", pl.LazyFrame(SMALL), "g"), "in memory"),
        (lambda: lm_each([], "~ x", SMALL), "list of names"),
        (lambda: lm_each(["y", "y"], "~ x", SMALL), "repeat 'y'"),
        (lambda: lm_each(["y", "zz"], "~ x", SMALL), "no column 'zz'"),
        (lambda: lm_each(["y", "z z"], "~ x", SMALL), "no column 'z z'"),
        (lambda: lm_each(["y", "g"], "~ x", SMALL), "holds text"),
        (lambda: lm_each(["y", "z"], "~ xx", SMALL), "no column 'xx'"),
    ],
)
def test_a_fault_in_the_call_is_raised(call, message):
    with pytest.raises(LinmodError, match=message):
        call()


def test_missing_raise_covers_all_the_fits():
    data = SMALL | {"z": [None, *SMALL["z"][1:]]}
    assert len(lm_by("y ~ x + h", data, "g", missing="raise")) == 2
    with pytest.raises(DataError, match=r"1 row has missing values \(z: 1\)"):
        lm_by("y ~ z", data, "g", missing="raise")
    with pytest.raises(DataError, match=r"1 row has missing values \(z: 1\)"):
        lm_each(["y", "z"], "~ x", data, missing="raise")


def test_changed_data_are_noticed():
    data = {name: np.array(values) for name, values in SMALL.items()}
    groups, responses = lm_by("y ~ x", data, "g"), lm_each(["y", "z"], "~ x", data)
    data["y"][0] += 1
    assert groups["b"].n == 4
    for fits, key in ((groups, "a"), (responses, "y")):
        with pytest.raises(DataError, match="changed after the fit"):
            fits[key]
    frame = pd.DataFrame(SMALL)
    groups = lm_by("y ~ x", frame, "g")
    frame.loc[7, "x"] = 0
    with pytest.raises(DataError, match="changed after the fit"):
        groups["b"]


def test_a_pickle_keeps_the_tables_and_a_copy_keeps_the_rows(data):
    fits = lm_by("y ~ x + f", data, "site")
    loaded = pickle.loads(pickle.dumps(fits))
    assert loaded.tidy().to_pandas().equals(fits.tidy().to_pandas())
    with pytest.raises(DataError, match="needs the rows"):
        loaded["plain"]
    assert len(copy.deepcopy(fits)["plain"].residuals) == 30


def test_responses_keep_their_own_rows():
    # coef(lm(y ~ x, d)); d$z[1] <- NA; coef(lm(z ~ x, d))
    fits = lm_each(["y", "z"], "~ x", SMALL | {"z": [None, *SMALL["z"][1:]]})
    assert list(fits.glance()["n"]) == [8, 7]
    assert_allclose(fits.tidy()["estimate"], np.array([27, 43, 5, 27]) / 28, rtol=1e-13)


@pytest.mark.parametrize("right", ["~ x + f", "~ 0 + poly(x, 2) + z + offset(w)"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "flag"}], ids=str)
def test_each_response_equals_its_own_lm(right, options, data):
    data = data[data.site != "inf"].assign(
        gaps=lambda d: d.y.where(d.f != "a"),
        same_gaps=lambda d: d.z.where(d.gaps.notna()).fillna(d.gaps),
        few=lambda d: d.y.where(d.f == "c"),
        none=np.nan,
        flat=1.0,
    )
    responses = ["y", "gaps", "none", "exp(y)", "few", "z", "log(y)", "same_gaps", "flat"]
    fits = lm_each(responses, right, data, **options)
    assert list(fits) == responses
    assert_as_separate(fits, "response", lambda y: linmod.lm(f"{y} {right}", data, **options))


def test_many_responses_and_a_dot_match_numpy():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(400, 2)), rng.normal(size=(400, 300))
    responses = {f"gene {j}": y[:, j] for j in range(300)}
    fits = lm_each(responses, "~ .", responses | {"a": x[:, 0], "b": x[:, 1]})
    expected = np.linalg.lstsq(np.column_stack([np.ones(400), x]), y)[0]
    assert_allclose(fits.tidy()["estimate"], expected.T.ravel(), atol=1e-13)
    assert fits["gene 299"].formula == "`gene 299` ~ a + b"


@pytest.mark.parametrize("formula", ["z ~ x", "x + z", None])
def test_a_formula_for_each_response_has_one_side(formula):
    with pytest.raises(FormulaError, match="start the formula with ~"):
        lm_each(["y"], formula, SMALL)
