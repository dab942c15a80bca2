"""Fitted lines and their bands, against R. There, f is lm(y ~ x, weights = z) on `DATA`."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest

from linmod import LinmodError, LinmodWarning, lm
from tests.plots.drawn import DATA, X, Y, Z, close, draw, limits, points, words


def test_bands_match_r():
    (ax,) = lm("y ~ x", DATA, weights="z").plot_fit().axes
    close(points(ax), [X, Y])
    close(ax.lines[0].get_ydata()[[0, -1]], [1.6589133, 13.1280238])
    # predict(f, data.frame(x = 8), interval = "confidence"), and "prediction" at weights = mean(z)
    close(limits(ax, 0, 8), [10.8612632, 15.3947845])
    close(limits(ax, 1, 8), [8.5343746, 17.721673])


def test_bands_use_a_robust_covariance():
    (ax,) = lm("y ~ x", DATA).with_vcov("HC3").plot_fit().axes
    # qt(0.975, 6) * sqrt(c(1, 8) %*% sandwich::vcovHC(lm(y ~ x)) %*% c(1, 8))
    close(np.ptp(limits(ax, 0, 8)) / 2, 3.7776385)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_each_level_has_a_line_over_its_own_range(kind):
    (ax,) = lm("y ~ x * g", kind(DATA)).plot_fit().axes
    # coef(lm(y ~ x * g))
    for line, ends, (a, b) in zip(ax.lines, [(1, 5), (3, 8)], [(2.45, 1.1), (-2, 2)], strict=True):
        x, y = line.get_data()
        close(x[[0, -1]], ends)
        close(y, a + b * x)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]


@pytest.mark.parametrize(
    ("formula", "by", "levels"),
    [
        ("y ~ h + x * g", None, ["a", "b"]),
        ("y ~ h + x * g", "h", ["u", "v"]),
        ("y ~ x + I(z > 4)", None, ["FALSE", "TRUE"]),
        ("y ~ x + cut(z, c(0, 4, 9))", None, ["(0,4]", "(4,9]"]),
        ("y ~ x + treated", None, ["0", "1"]),
        ("y ~ x + flag", None, ["FALSE", "TRUE"]),
        ("y ~ x + factor(treated) + h", "factor(treated)", ["0", "1"]),
        ('y ~ x + I(g == "a")', "g", ["a", "b"]),
    ],
)
def test_the_lines_pass_through_the_fit(formula, by, levels):
    fit = lm(formula, DATA | {"treated": (Z > 4) * 1, "flag": Z > 4})
    (ax,) = fit.plot_fit("x", by=by).axes
    assert [text.get_text() for text in ax.get_legend().get_texts()] == levels
    for line, cloud in zip(ax.lines, ax.collections[-2:], strict=True):
        x, y = cloud.get_offsets().T
        close(y - np.interp(x, *line.get_data()), fit.residuals[x.astype(int) - 1])


def test_other_columns_are_held_at_their_means():
    figure = lm("y ~ x + z", DATA).plot_fit("x")
    # coef(lm(y ~ x + z))
    close(points(figure.axes[0])[1], Y + 0.8518519 * (Z - Z.mean()))
    assert "z = 4.625" in words(figure)


def test_transforms_and_splines():
    (ax,) = lm("log(y) ~ x", DATA).plot_fit().axes
    close(points(ax)[1], np.log(Y))
    assert ax.get_ylabel() == "log(y)"
    # predict(lm(y ~ bs(x, df = 4)), data.frame(x = c(1, 8)))
    (line,) = lm("y ~ bs(x, df = 4)", DATA).plot_fit().axes[0].lines
    close(line.get_ydata()[[0, -1]], [3.2570332, 14.6964272])
    assert np.isfinite(line.get_ydata()).all()


def test_a_line_stops_outside_the_domain_of_its_transform():
    (ax,) = lm("y ~ sqrt(abs(x - 4.5) - 0.4)", DATA).plot_fit().axes
    x, y = ax.lines[0].get_data()
    assert (np.isnan(y) == (np.abs(x - 4.5) < 0.4)).all()


@pytest.mark.parametrize("term", ["I(x >= 4.3)", "cut(x, c(0, 4.3, 9))", "after(x)"])
def test_a_discontinuity_is_a_break(term):
    data = {"x": X, "y": X + 5 * (X > 4.3) + [1, -1, -1, 1, 1, -1, -1, 1]}
    fit = lm(f"y ~ x + {term}", data, functions={"after": lambda x: (x > 4.3) * 1.0})
    x, y = fit.plot_fit().axes[0].lines[0].get_data()
    (gap,) = np.flatnonzero(np.isnan(y))
    close([x[gap - 1], y[gap - 1], x[gap + 1], y[gap + 1]], [4.3, 4.3, 4.3, 9.3])


def test_dates_get_a_date_axis():
    days = np.datetime64("2024-03-01") + np.arange(8)
    (ax,) = draw(lm("y ~ t", {"y": Y, "t": days}).plot_fit()).axes
    close(points(ax)[0], mpl.dates.date2num(days))
    close(ax.lines[0].get_ydata()[[0, -1]], [2.5, 13.25])
    assert "Mar" in words(ax)
    assert "t = 2024-03-04" in words(lm("y ~ t + z", DATA | {"t": days}).plot_fit("z"))


def test_a_factor_on_x():
    (ax,) = lm("y ~ g", DATA).plot_fit().axes
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]
    # predict(lm(y ~ g), data.frame(g = c("a", "b")), interval = "confidence")
    intervals = np.array(ax.collections[0].get_segments())[:, :, 1]
    close(intervals, [[1.3742561, 10.1257439], [5.6242561, 14.3757439]])


def test_aliasing():
    with pytest.warns(LinmodWarning):
        fit = lm("y ~ x + x2", DATA | {"x2": 2 * X})
    assert "Aliased coefficients count as 0" in words(fit.plot_fit("x"))
    assert "aliased" in words(fit.plot_coef())
    close(points(fit.plot_partial("x").axes[0]), [X - X.mean(), Y - Y.mean()])
    with pytest.raises(LinmodError, match="x2 is aliased"):
        fit.plot_partial("x2")
    with pytest.warns(LinmodWarning):
        empty_cell = lm("y ~ g * h", DATA | {"h": list("uvuvvuuu")})
    close(empty_cell.plot_fit("g").axes[0].lines[1].get_ydata(), [20 / 3, np.nan])


def bands(ax):
    return [c for c in ax.collections if isinstance(c, mpl.collections.PolyCollection)]


def with_levels(count):
    random = np.random.default_rng(0)
    data = dict(zip("xy", random.normal(size=(2, 10 * count)), strict=True))
    return lm("y ~ x + factor(g)", data | {"g": np.arange(10 * count) % count})


@pytest.mark.parametrize(("levels", "lines", "shaded"), [(3, 3, 3), (5, 5, 0), (9, 1, 2)])
def test_the_default_stays_readable(levels, lines, shaded):
    (ax,) = with_levels(levels).plot_fit().axes
    assert (len(ax.lines), len(bands(ax))) == (lines, shaded)


def test_many_levels_when_they_are_asked_for():
    fit = with_levels(70)
    figure = fit.plot_fit(by="g")
    assert "60 commonest of the 70 levels" in words(figure)
    assert figure.axes[0].get_legend().get_texts()[-1].get_text() == "54 others"
    assert "One in 2 of the 70 names" in words(fit.plot_fit("g"))
    assert [name.get_text() for name in fit.plot_coef().axes[0].get_yticklabels()] == fit.names[1:]


def test_one_line_and_the_choice_of_bands():
    fit = lm("y ~ x + g", DATA)
    for interval, count in (None, 0), ("confidence", 1), ("prediction", 1), ("both", 2):
        (ax,) = fit.plot_fit(by=False, interval=interval).axes
        assert (len(ax.lines), len(bands(ax))) == (1, count)
        if count == 1:
            at = fit.predict({"x": [8], "g": ["a"]}, interval)
            close(limits(ax, 0, 8), [at[0, "lower"], at[0, "upper"]])


def lengths(ax):
    (segments,) = [c for c in ax.collections if isinstance(c, mpl.collections.LineCollection)]
    return np.diff(np.array(segments.get_segments())[:, :, 1]).ravel()


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x * g + z"])
def test_residuals_are_segments(formula):
    fit = lm(formula, DATA)
    close(lengths(fit.plot_fit("x", residuals=True).axes[0]), fit.residuals)


@pytest.mark.parametrize("weights", [None, Z])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + g", "y ~ 0 + x", "y ~ x + offset(z)"])
def test_the_total_sum_of_squares_is_split(formula, weights):
    fit = lm(formula, DATA, weights=weights)
    sums = [
        np.sum((1 if weights is None else Z) * lengths(ax) ** 2) for ax in fit.plot_squares().axes
    ]
    close(sums, [fit.ss_model + fit.ss_resid, fit.ss_model, fit.ss_resid])


def test_effects_have_partial_residuals():
    fit = lm("y ~ x + z + g", DATA)
    by_x, by_z, by_g = draw(fit.plot_effects()).axes
    assert [ax.get_xlabel() for ax in (by_x, by_z, by_g)] == ["x", "z", "g"]
    for ax, name in (by_x, "x"), (by_z, "z"):
        across, up = points(ax)
        close(np.ptp(up - fit.coef[name] * across - fit.residuals), 0)
        close(up - np.interp(across, *ax.lines[0].get_data()), fit.residuals)
        assert len(bands(ax)) == 1
    close(np.diff(by_g.lines[0].get_ydata()), fit.coef["gb"])
    assert len(fit.plot_effects("z").axes) == 1


@pytest.mark.parametrize("covariance", ["classical", "HC1"])
def test_absorbed_effects_are_averaged_and_the_band_is_for_a_difference(covariance):
    absorbed, dummies = (lm(f"y ~ x + z {sign} g + h", DATA).with_vcov(covariance) for sign in "|+")
    (ax,) = absorbed.plot_fit("x").axes
    x, line = ax.lines[0].get_data()
    close(line, Y.mean() + dummies.coef["x"] * (x - X.mean()))
    close(points(ax)[1] - np.interp(X, x, line), dummies.residuals)
    width = dummies.confint()["x", "upper"] - dummies.confint()["x", "lower"]
    close(np.ptp(limits(ax, 0, 8)), width * (8 - X.mean()))
    assert len(absorbed.plot_effects().axes) == 2
    close(lengths(absorbed.plot_squares().axes[1]), dummies.fitted - Y.mean())


@pytest.mark.filterwarnings("ignore:The instruments are weak")
@pytest.mark.parametrize("instrument", ["log(z)", "g"])
def test_an_instrument_is_not_drawn(instrument):
    fit = lm(f"y ~ 1 | x ~ {instrument}", DATA)
    (ax,) = fit.plot_effects().axes
    at = fit.predict({"x": [8]}, "confidence")
    close(limits(ax, 0, 8), [at[0, "lower"], at[0, "upper"]])
    assert len(fit.plot_fit().axes[0].lines) == 1
    _, qq, _ = fit.plot().axes
    close(points(qq)[1], np.sort(fit.residuals) / fit.sigma)
    with pytest.raises(LinmodError, match="leverages"):
        fit.plot("leverage")
