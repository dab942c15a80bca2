"""`lm_by`: every result is that of a separate `lm`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linmod
from linmod import DataError, LinmodError, lm_by, lm_each
from tests.many.cases import KINDS, SMALL, assert_as_separate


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


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ 1", {}),
        ("y ~ 0 + f + x + offset(z)", {"weights": "w"}),
        ("y ~ x * f + flag", {}),
        ("y ~ x + f", {"baseline": {"f": "b"}}),
        ("y ~ x + f", {"subset": "flag"}),
        ("y ~ C(f, contr.treatment(4, base = 3))", {}),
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
        (lambda: lm_by("y ~ x", SMALL, "g", missing=np.ones(2)), "missing must be"),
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


def test_lags_stay_within_groups():
    data = pd.DataFrame(SMALL)
    shifted = data.assign(before=data.groupby("g").x.shift())
    assert_allclose(lm_by("y ~ lag(x)", data, "g").coef, lm_by("y ~ before", shifted, "g").coef)
    with pytest.raises(LinmodError, match="must name columns"):
        lm_by("y ~ lag(x)", data, data.g)


@pytest.mark.parametrize("right", ["x + z | firm", "x + f | firm + year"])
def test_absorbed_effects(right):
    rng = np.random.default_rng(5)
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=["y", "x", "z"])
    data = data.assign(g=np.arange(300) % 3, firm=rng.integers(0, 30, 300), f=list("abccb") * 60)
    data = data.assign(year=rng.integers(0, 4, 300), other=data.y.where(data.g > 0) ** 2)
    data.loc[(data.g == 1) & (data.f == "a"), "f"] = "b"
    fits = lm_by(f"y ~ {right}", data, "g")
    assert_as_separate(fits, "g", lambda k: linmod.lm(f"y ~ {right}", data[data.g == k]))
    assert "fc" not in fits.coef or np.isnan(fits.coef["fc"]).tolist() == [False, True, False]
    own = linmod.lm(f"y ~ {right}", data[data.g == 2])
    assert_allclose(fits.fitted[data.g == 2], own.fitted)
    used = data[data.g == 2][~np.isnan(own.fitted)]
    assert_allclose(fits.predict(used), own.predict(used))
    for options in ({"kind": "HC1"}, {"kind": "HC3"}, {"cluster": "firm"}):
        assert_allclose(np.asarray(fits.with_vcov(**options).se)[2], own.with_vcov(**options).se)
    responses = lm_each(["y", "other", "exp(y)"], f"~ {right}", data)
    assert_as_separate(responses, "response", lambda y: linmod.lm(f"{y} ~ {right}", data))


@pytest.mark.parametrize("right", ["f | x ~ z", "1 | x ~ z + f"])
def test_instruments(right, data):
    data = data[data.site.isin(["plain", "no a", "no b"])].assign(x=lambda d: d.x + 3 * d.z)
    fits = lm_by(f"y ~ {right}", data, "site")
    assert_as_separate(fits, "site", lambda k: linmod.lm(f"y ~ {right}", data[data.site == k]))
    own = linmod.lm(f"y ~ {right}", data[data.site == "no a"], vcov="HC1")
    assert_allclose(fits.with_vcov("HC1").se["no a", "x"], own.se["x"])
    assert_allclose(fits.residuals[data.site == "no a"], own.residuals)
    responses = lm_each(["y", "w"], f"~ {right}", data)
    assert_as_separate(responses, "response", lambda y: linmod.lm(f"{y} ~ {right}", data))
