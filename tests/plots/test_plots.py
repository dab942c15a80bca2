"""What the plots draw, against R. There, f is lm(y ~ x, weights = z) on `DATA`."""

import io
import pickle
import subprocess
import sys
from functools import partial

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.text import Text

import linmod
from linmod import LinmodError, LinmodWarning, lm
from linmod.plots.smooth import lowess
from linmod.plots.text import fallback_families

close = partial(np.testing.assert_allclose, atol=1e-6)

X = np.arange(1.0, 9)
Y = np.array([3.0, 5, 4, 8, 7, 11, 10, 15])
Z = np.array([2.0, 1, 4, 3, 7, 5, 9, 6])
DATA = {"x": X, "y": Y, "z": Z, "g": list("aabaabbb"), "h": list("uvuvvuvu")}
# rstandard(f)
STANDARDISED = np.array(
    [0.6620969, 0.514543, -0.6290444, 0.7532604, -1.0227501, 0.7903779, -1.6163897, 1.7110088]
)


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")
    yield
    plt.close("all")


def points(ax):
    clouds = [c for c in ax.collections if isinstance(c, mpl.collections.PathCollection)]
    return np.concatenate([cloud.get_offsets() for cloud in clouds]).T


def limits(ax, band, x):
    """The lower and upper edge of a band at one x."""
    vertices = ax.collections[band].get_paths()[0].vertices
    heights = vertices[vertices[:, 0] == x, 1]
    return heights.min(), heights.max()


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def draw(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure


def test_diagnostics_match_r():
    residuals, qq, scale, leverage = lm("y ~ x", DATA, weights="z").plot().axes
    # fitted(f); weighted.residuals(f); qnorm(ppoints(8)); hatvalues(f)
    close(points(residuals)[:, [0, 7]], [[1.6589133, 13.1280238], [1.896583, 4.5853865]])
    close(points(qq)[0, :4], [-1.4342002, -0.852495, -0.4727891, -0.152506])
    close(points(qq)[1], np.sort(STANDARDISED))
    close(points(scale)[1], np.sqrt(np.abs(STANDARDISED)))
    close(points(leverage)[0, :3], [0.3345739, 0.1120208, 0.282099])
    # order(-cooks.distance(f))[1:3] - 1
    assert [text.get_text() for text in leverage.texts[:3]] == ["7", "6", "4"]
    contours = [line.get_data() for line in leverage.lines if line.get_linestyle() == "--"]
    for (h, r), distance in zip(contours, [0.5, 0.5, 1, 1], strict=True):
        close(r**2 * h / (2 * (1 - h)), distance)


def test_smoother_matches_r():
    # lowess(x, y)$y
    expected = [3.2024232, 4.241034, 5.4446248, 6.5687922, 8.4319272, 9.5830559, 11.9038612]
    close(lowess(X, Y)[1][:7], expected)


def test_rows_keep_their_names_when_others_are_dropped():
    data = DATA | {"y": [np.nan, 5, 4, 8, 70, 11, 10, 15], "z": [1, 0, 1, 1, 1, 1, 1, 1]}
    for frame, name in [(data, "4"), (pd.DataFrame(data, index=list("ABCDEFGH")), "E")]:
        (ax,) = lm("y ~ x", frame, weights="z").plot("residuals", labels=1).axes
        assert points(ax).shape == (2, 6)
        assert [text.get_text() for text in ax.texts] == [name]


def test_leverage_one_is_counted():
    figure = lm("y ~ x + I(x == 3)", DATA).plot("leverage")
    assert points(figure.axes[0]).shape == (2, 7)
    assert "1 row of leverage 1" in words(figure)


@pytest.mark.filterwarnings("ignore::linmod.errors.LinmodWarning")
@pytest.mark.parametrize("formula", ["I(2 * x) ~ x", "I(0 * x) ~ x", "y ~ factor(x)"])
def test_exact_fits_draw(formula):
    fit = lm(formula, DATA)
    assert "exact" in words(fit.plot())
    draw(fit.plot_fit())
    fit.plot_coef()
    fit.plot_partial(fit.terms[0])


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


def test_adjusted_means_have_a_line_for_each_other_level():
    means = lm("y ~ g * h + x", DATA).means("g", by="h")
    (ax,) = draw(means.plot()).axes
    close(np.concatenate([line.get_ydata() for line in ax.lines]), means["estimate"])
    bars = np.concatenate([bars.get_segments() for bars in ax.collections])[:, :, 1]
    close(bars.T, [means["lower"], means["upper"]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["u", "v"]


def test_a_held_level_keeps_its_exact_value():
    ids = pl.Series([10**20, 10**20 + 1] * 4, dtype=pl.Int128)
    fit = lm("y ~ x + factor(id) + factor(r)", DATA | {"id": ids, "r": np.float32(Z > 4) / 10})
    assert np.isfinite(fit.plot_fit("x", by=False).axes[0].lines[0].get_ydata()).all()


def test_coefficients_can_be_chosen_and_standardised():
    fit = lm("y ~ x + z + g", DATA)
    (ax,) = fit.plot_coef(["g", "x"], standardized=True).axes
    assert [name.get_text() for name in ax.get_yticklabels()] == ["gb", "x"]
    spreads = np.std([np.equal(DATA["g"], "b"), X], axis=1) / Y.std()
    close(ax.lines[1].get_xdata(), fit.coef[["gb", "x"]].values * spreads)


@pytest.mark.parametrize(
    ("times", "reference", "places"),
    [
        ([-2, -1, 0, 3], "-1", [-2, 0, 3, -1]),
        ([-1000, -1, 0, 1], "c(-1, -1000)", [2, 3, 1, 0]),
        (list("abcd"), '"b"', [0, 2, 3, 1]),
        (np.arange(4).astype("M8[D]"), '"1970-01-02"', [0, 2, 3, 1]),
    ],
)
def test_an_event_study_has_its_own_axis(times, reference, places):
    random = np.random.default_rng(0)
    data = dict(zip("xyd", random.normal(size=(3, 24)), strict=True)) | {"t": np.tile(times, 6)}
    fit = lm(f"y ~ x + i(t, d, ref = {reference})", data)
    event, others = draw(fit.plot_coef()).axes
    drawn = np.hstack([line.get_data() for line in event.lines if line.get_marker() == "o"])
    close(drawn, [places, [*fit.coef.values[2:], 0, 0][:4]])
    assert [name.get_text() for name in others.get_yticklabels()] == ["x"]
    assert len(fit.plot_coef("t").axes) == 1


def test_added_variable_matches_r():
    x, y = points(lm("y ~ x + g", DATA, weights="z").plot_partial("x").axes[0])
    # resid(lm(x ~ g, weights = z)); resid(lm(y ~ g, weights = z))
    close(x[:4], [-2.9230769, -1.9230769, -3.375, 0.0769231])
    close(y[:4], [-3.4615385, -1.4615385, -6.4583333, 1.5384615])
    x, y = points(lm("y ~ poly(x, 2) + z", DATA).plot_partial("poly(x,2)").axes[0])
    # resid(lm(y ~ z))
    close(y[:4], [-2.5789474, 0.2957393, -3.3283208, 1.5463659])
    close(x @ y / (x @ x), 1)


def test_coefficients_match_r():
    fit = lm("y ~ x + z", DATA)
    (ax,) = fit.plot_coef(level=0.9).axes
    # confint(lm(y ~ x + z), level = 0.9)
    intervals = np.array(ax.collections[0].get_segments())[:, :, 0]
    close(intervals, [[1.9596997, 2.6328929], [-1.1607341, -0.5429696]])
    assert "(Intercept)" not in words(ax)
    assert "(Intercept)" in words(fit.plot_coef(intercept=True))


def test_pairs_uses_the_rows_that_each_panel_has():
    figure = draw(linmod.pairs(DATA | {"z": [np.nan, *Z[1:]]}, by="g"))
    assert len(figure.axes) == 9
    assert "r = 0.94" in words(figure.axes[1])  # cor(x, y)
    assert points(figure.axes[3]).shape == (2, 8)
    assert points(figure.axes[6]).shape == (2, 7)
    draw(linmod.pairs({"a": X, "same": np.ones(8), "none": X * np.nan}))


def test_fits_on_arrays():
    fit = linmod.ols(np.column_stack([X, Z]), Y)
    close(points(fit.plot_fit("x1").axes[0])[1], Y + 0.8518519 * (Z - Z.mean()))
    close(points(fit.plot_partial("x1").axes[0])[1, 0], -2.5789474)
    assert len(fit.plot().axes) == 4


def test_a_loaded_model_plots_only_its_coefficients():
    fit = pickle.loads(pickle.dumps(lm("y ~ x", DATA)))
    for plot in (fit.plot, fit.plot_fit, partial(fit.plot_partial, "x")):
        with pytest.raises(LinmodError, match="needs the fitted rows"):
            plot()
    close(fit.plot_coef().axes[0].lines[1].get_xdata(), [1.5357143])


def test_large_data_keep_their_extremes():
    x, y = np.random.default_rng(0).normal(size=(2, 60_000))
    y[123] = 9
    fit = lm("y ~ x", {"x": x, "y": y})
    across, up = points(draw(fit.plot_fit()).axes[0])
    assert len(up) < 5_000
    close([across.min(), across.max(), up.min(), up.max()], [x.min(), x.max(), y.min(), 9])
    for ax in fit.plot().axes:
        assert points(ax).shape[1] < 5_000
        assert "123" in words(ax)


def every_plot(levels, name):
    data = pd.DataFrame({name: X, "y": Y, "g": levels * 4}, index=levels * 4)
    fit = lm(f"y ~ `{name}` + g", data)
    lines = [fit.plot_fit(name), fit.plot_fit("g"), linmod.pairs(data, by="g")]
    return [*lines, fit.plot("qq"), fit.plot_coef(), fit.plot_partial(name)]


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text_and_style_stays_put():
    before = dict(mpl.rcParams)
    figures = every_plot(["_50%_$", r"$\nope$"], "$x^$")
    for figure in figures:
        draw(figure)  # these names are not valid mathematics
    for figure in figures[:3]:
        assert "_50%_$" in words(figure)
    assert dict(mpl.rcParams) == before


@pytest.fixture
def system_fonts(monkeypatch):
    """A machine with only matplotlib's own fonts, and the list of those installed later."""
    manager, later = font_manager.fontManager, []
    own = [font for font in manager.ttflist if font.fname.startswith(mpl.get_data_path())]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: later)
    fallback_families.cache_clear()
    yield later
    fallback_families.cache_clear()


def write_font(path, letters):
    """A font that draws each of these letters as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    font, names = FontBuilder(1000), [".notdef", "triangle"]
    font.setupGlyphOrder(names)
    font.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (900, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangles", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)


@pytest.mark.filterwarnings("error::UserWarning")
def test_hangul_is_set_in_a_font_that_has_it(system_fonts, tmp_path):
    system_fonts.append(str(tmp_path / "triangles.ttf"))
    write_font(system_fonts[0], "서울부산매출액")
    for figure in every_plot(["서울", "부산"], "매출액"):
        draw(figure)  # matplotlib warns of any missing letter


@pytest.mark.filterwarnings("ignore:Glyph .* missing")
def test_hangul_with_no_font_warns(system_fonts):
    with pytest.warns(LinmodWarning, match="No installed font"):
        every_plot(["서울", "부산"], "매출액")


def test_panels_go_on_the_given_axes():
    figure = plt.figure()
    axes = figure.subfigures(1, 2)[0].subplots(4)
    fit = lm("y ~ x", DATA)
    assert fit.plot("scale", ax=axes[0]) is fit.plot_fit(ax=axes[1]) is figure
    assert fit.plot_partial("x", ax=axes[2]) is fit.plot_coef(ax=axes[3]) is figure
    assert all(ax.has_data() for ax in axes)
    assert len(plt.get_fignums()) == 1


def test_a_figure_that_a_notebook_has_displayed_is_not_shown_again(monkeypatch):
    figure = lm("y ~ x", DATA).plot_coef()
    figure._repr_mimebundle_()
    assert plt.get_fignums() == [figure.number]
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.plot("cook"), "which must be one of"),
        (lambda fit: fit.plot(ax=object()), "name it"),
        (lambda fit: fit.plot(labels=-1), "labels must be"),
        (lambda fit: fit.plot_fit(), "Name the column"),
        (lambda fit: fit.plot_fit("X"), "Did you mean 'x'"),
        (lambda fit: fit.plot_fit(X), "must name a column"),
        (lambda fit: fit.plot_fit("x", by="h"), "by must name a column"),
        (lambda fit: fit.plot_fit("x", by="x"), "both"),
        (lambda fit: fit.plot_fit("x", level=95), "level"),
        (lambda fit: fit.plot_fit("x", interval="wide"), "interval must be"),
        (lambda fit: fit.plot_effects("w"), "must name a column"),
        (lambda fit: fit.plot_effects(ax=object()), "one panel"),
        (lambda fit: fit.plot_coef("w"), "no term or coefficient"),
        (lambda fit: fit.update("y ~ lag(x)").plot_fit(), "reads other rows"),
        (lambda fit: fit.plot_coef(ax=[]), "one matplotlib Axes"),
        (lambda fit: fit.plot_partial("w"), "not a term"),
        (lambda fit: fit.update("y ~ 1").plot_fit(), "no column"),
        (lambda _: linmod.pairs(DATA, ["x", "g"]), "as by="),
        (lambda _: linmod.pairs({"x": X}), "from 2 to 12"),
        (lambda _: linmod.pairs({"x": X, "y": Y * np.inf}), "infinite at row 0"),
    ],
)
def test_bad_requests_leave_no_figure(call, message):
    with pytest.raises(LinmodError, match=message):
        call(lm("y ~ x + z", DATA))
    assert not plt.get_fignums()


def test_a_missing_matplotlib_gives_the_install_command():
    script = """
import sys
sys.modules["matplotlib"] = None
import linmod, linmod.plots
data = {"x": [1, 2, 3], "y": [1, 3, 2]}
fit = linmod.lm("y ~ x", data)
for plot in (fit.plot, fit.plot_fit, fit.plot_coef, lambda: fit.plot_partial("x"),
             lambda: linmod.pairs(data)):
    try:
        plot()
    except linmod.LinmodError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.count('pip install "linmod[plot]"') == 5, result.stderr


def test_shaded_pairs_count_complete_rows_and_keep_the_lone_ones():
    x, y = np.random.default_rng(0).random((2, 30_000))
    x[:1000], y[500:1500], x[-1], y[-1] = np.nan, np.nan, 9, -7
    figure = draw(linmod.pairs({"x": x, "y": y, "g": np.arange(30_000) % 3}, by="g"))
    assert "density of 28,500 rows" in words(figure)
    assert [9, -7] in points(figure.axes[2]).T.tolist()


def test_pairs_of_tiny_numbers():
    draw(linmod.pairs({"x": X * 1e-310, "y": Y}))
