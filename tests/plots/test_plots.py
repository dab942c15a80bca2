"""What the plots draw, against R. There, f is lm(y ~ x, weights = z) on `DATA`."""

import pickle
import subprocess
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

import linmod
from linmod import LinmodError, lm
from linmod.plots.smooth import lowess
from tests.plots.drawn import DATA, X, Y, Z, close, draw, points, words

# rstandard(f)
STANDARDISED = np.array(
    [0.6620969, 0.514543, -0.6290444, 0.7532604, -1.0227501, 0.7903779, -1.6163897, 1.7110088]
)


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
    assert event.get_ylabel().endswith(" on y")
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
    draw(linmod.pairs({"x": X, "y": Y, "lists": [[value] * 2 for value in X]}))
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
        (lambda fit: fit.plot_coef("w"), "not a term or a coefficient"),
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
import linmod
from linmod import *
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
