"""Names stay text in every format."""

import html

import pytest

from linmod.report.table import Table

# A name, in Markdown and in LaTeX.
NAMES = [
    ("<b>", "&lt;b>", "$<$b$>$"),
    ("a|b", r"a\|b", "a$|$b"),
    ("50%_$", r"50%\_\$", r"50\%\_\$"),
    ("*x*", r"\*x\*", "{*}x{*}"),
    ("a\\b", r"a\\b", r"a\textbackslash{}b"),
    ("[1](u)", r"\[1\](u)", "{[}1](u)"),
    ("&amp;", "&amp;amp;", r"\&amp;"),
    ("a--b", "a--b", "a-{}-b"),
    ("y ~ a_b", "y ~ a_b", r"y $\sim$ a\_b"),
]


def everywhere(name):
    """A table with `name` as its title, a heading, a label, a cell and a note."""
    return Table({name: [name]}, [name], title=name, notes=[name])


@pytest.mark.parametrize(("name", "markdown", "latex"), NAMES)
def test_markup_is_escaped(name, markdown, latex):
    table = everywhere(name)
    assert str(table).count(name) == 5
    assert table.to_html().count(f">{html.escape(name)}<") == 5
    assert table.to_markdown().count(markdown) == 5
    assert table.to_latex().count(latex) == 5


@pytest.mark.parametrize("method", ["to_text", "to_markdown", "to_latex", "to_html"])
@pytest.mark.parametrize("control", ["\n", "\r", "\t", "\x1b", "\x9b", "\u202e", "\u2028"])
def test_control_characters_are_spelt_out(method, control):
    assert f"a{control}b" not in getattr(everywhere(f"a{control}b"), method)()


@pytest.mark.parametrize(
    ("note", "expected"), [("# a", r"\# a"), ("1. a", r"1\. a"), ("- a", r"\- a"), ("1.5", "1.5")]
)
def test_a_note_opens_no_markdown_block(note, expected):
    assert Table({"a": [1]}, notes=[note]).to_markdown().endswith(f"\n\n{expected}")


def test_markdown_table():
    assert Table({"se": [0.25], "status": ["ok"]}, ["x"]).to_markdown().splitlines() == [
        "|     |   se | status |",
        "| :-- | ---: | :----- |",
        "| x   | 0.25 | ok     |",
    ]


def test_latex_sets_numbers_and_signs_as_mathematics():
    latex = Table({"t": [-4.5], "p": [2.41e-05]}, ["x"], notes=["² × − ± √ ≥ ≤"]).to_latex()
    assert r"x & $-4.500$ & $2.41{\times}10^{-5}$\rlap{\,$^{***}$} \\" in latex
    assert latex.isascii()


def test_long_latex_tables_can_break_across_pages():
    assert Table({"a": range(100)}).to_latex().count(r"\begin{tabular}") == 3


def test_wide_latex_tables_shrink_and_sentences_go_beneath_their_row():
    assert r"\small" not in Table({"a": [1.5]}).to_latex()
    assert r"{\footnotesize\setlength" in Table({f"column {i}": [1.5] for i in range(8)}).to_latex()
    assert r"\multicolumn{3}" in Table({"a": [1.5], "verdict": ["many words " * 5]}).to_latex()


def test_latex_columns_that_do_not_fit_continue_below_with_their_labels():
    table = Table({f"column {i}": [1.5] for i in range(12)}, ["x"])
    first, second = table.to_latex().split(r"\begin{tabular}")[1:]
    assert "column 0" in first and "column 11" in second and "x & 1.5" in second
    assert table.to_latex().count("1.5") == 12
    assert table.to_latex(bare=True).count(r"\begin{tabular}") == 1
    long = Table({"a": [1.5]}, [":".join(["NeighborhoodNorthridge"] * 4)]).to_latex()
    assert r"\parbox" in long and r":\allowbreak" in long


def test_latex_with_a_caption_is_a_numbered_table():
    table = Table({"a": [1.5]}, ["x"], title="Title", notes=["A note."])
    latex = table.to_latex(caption="Wages & 5%", label="tab:wages_1")
    assert latex.startswith(r"\begin{table}")
    assert r"\caption{Wages \& 5\%}\label{tab:wages_1}" in latex
    assert "A note." in latex
    assert r"\caption{Title}" in table.to_latex(label="tab:1")
    assert r"\begin{table}" not in Table({"a": range(100)}).to_latex(caption="Too long to float")
    with pytest.raises(ValueError, match="A label has"):
        table.to_latex(label=r"}\input{x")
    with pytest.raises(ValueError, match="must be text"):
        table.to_latex(caption=3)


def test_bare_latex_is_one_tabular():
    latex = Table({"a": range(100)}, title="Title", notes=["A note."]).to_latex(bare=True)
    assert latex.startswith(r"\begin{tabular}")
    assert latex.count("tabular") == 2
    assert latex.endswith(r"\end{tabular}")
