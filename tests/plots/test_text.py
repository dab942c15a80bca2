"""Names stay text, in a font that has their letters."""

import matplotlib as mpl
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import linmod
from linmod import LinmodWarning, lm
from linmod.plots.text import fallback_families
from tests.plots.drawn import X, Y, draw, words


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
