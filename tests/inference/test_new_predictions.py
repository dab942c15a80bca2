"""Predictions on the response's own scale, and for levels that a fit never saw."""

import pickle

import numpy as np
import pandas as pd
import pytest

from linmod import DataError, LinmodError, from_json, lm
from tests.meaning_cases import D
from tests.r_cases import close, quietly

NEW = D.head(4)


@pytest.mark.parametrize(
    ("response", "inverse"),
    [
        ("y", lambda t: t),
        ("log(y)", np.exp),
        ("np.log1p(y)", np.expm1),
        ("I(100 * log10(y + 3))", lambda t: 10 ** (t / 100) - 3),
        ("log(y / w, 2)", lambda t: 2**t),
        ("sqrt(y)", np.square),
        ("I(y^(1/3))", lambda t: t**3),
        ("asinh(y)", np.sinh),
        ("I(5 - log(y))", lambda t: np.exp(5 - t)),
        ("I(1 / (y + 30))", lambda t: 1 / t - 30),
        ("I((y + 30)^2)", lambda t: np.sqrt(t) - 30),
        ("scale(y)", lambda t: D.y.mean() + t * D.y.std()),
    ],
)
def test_means_are_smeared_and_limits_are_inverted(response, inverse):
    fit = lm(f"{response} ~ x + g", D, weights="w")
    own = fit.predict(NEW, "prediction", weights=2)

    def smeared(centre):
        return np.average(inverse(centre[:, None] + fit.residuals), axis=1, weights=D.w)

    in_batches = lm(f"{response} ~ x + g", [D.head(30), D.tail(-30)], weights="w")
    for same in (fit, from_json(fit.to_json()), pickle.loads(pickle.dumps(in_batches))):
        close(same.predict(NEW, scale="response"), smeared(own["fit"]), 1e-10)
    table = fit.predict(NEW, "prediction", weights=2, scale="response")
    close(
        [table["lower"], table["upper"]],
        np.sort(inverse(np.array([own["lower"], own["upper"]])), axis=0),
    )
    step = 1e-4 * own["se"]
    close(table["se"], np.abs(smeared(own["fit"] + step) - smeared(own["fit"] - step)) / 2e-4, 1e-6)
    close(fit.predict(scale="response")[:4], table["fit"])


def test_a_root_below_zero_is_a_response_of_zero():
    table = lm("sqrt(y) ~ x", D).predict({"x": [-14]}, "prediction", scale="response")
    assert table["lower"][0] == 0 < table["upper"][0]


def test_what_cannot_be_undone_is_refused():
    for response in ("abs(y)", "log(y / (100 - y))", "diff(log(y))"):
        with pytest.raises(LinmodError, match="no inverse"):
            lm(f"{response} ~ x", D).predict(NEW, scale="response")
    saved = from_json(lm("log(y) ~ x", iter([D])).to_json())
    with pytest.raises(DataError, match="fitted rows"):
        saved.predict(NEW, scale="response")


def test_a_new_level_gets_the_average_of_the_fitted_ones():
    fit = from_json(lm("y ~ C(g, sum) * x + h * g:z", D, weights="w").with_vcov("HC1").to_json())
    new = NEW.assign(g=["new", "a", "new", "new"], h=["u", "u", "new", None])
    shares = {name: D.groupby(name).w.sum() / D.w.sum() for name in "gh"}

    def row(at, g, h):
        return np.asarray(fit.model_matrix(NEW.assign(g=g, h=h)))[at]

    rows = np.array(
        [
            sum(share * row(0, g, "u") for g, share in shares["g"].items()),
            row(1, "a", "u"),
            sum(
                p * q * row(2, g, h) for g, p in shares["g"].items() for h, q in shares["h"].items()
            ),
            np.full(len(fit.names), np.nan),
        ]
    )
    close(fit.predict(new, unseen="average"), rows @ fit.coef.values)
    table = fit.predict(new, "confidence", unseen="average")
    close(table["se"], np.sqrt(np.sum(rows @ fit.cov * rows, axis=1)))
    close(fit.score(new, unseen="average")["mae"], np.nanmean(np.abs(new.y - table["fit"])))
    assert fit.score(new, unseen="nan")["n"][0] == 1
    with pytest.raises(DataError, match='unseen="average"'):
        fit.score(new)


def test_a_new_class_gets_the_average_of_its_own_school():
    fit = quietly(lm, "y ~ g + class", D)
    close(fit.predict({"g": "b", "class": "new"}, unseen="average"), D.y[D.g == "b"].mean())


def test_a_messy_frame_needs_no_cleaning():
    d = pd.DataFrame({"y": D.y, "g": D.g.mask(D.index % 6 == 0), "h": D.h, "town": "Ames"})
    fit = lm("y ~ . - g + lump(addNA(g), min = 5)", d)
    assert fit.terms == ["h", "lump(addNA(g), min = 5)"]
    assert "Left out of the dot, with one level each: town." in from_json(fit.to_json()).notes
    predicted = from_json(fit.to_json()).predict({"h": "u", "g": ["new", None]})
    close(predicted[0], fit.predict(d.assign(h="u")).mean())
    assert np.isfinite(predicted[1])
    with pytest.raises(DataError, match="town has only one level"):
        lm("y ~ . + town", d)
