"""The wording of errors, and of all that linmod prints."""

import ast
from pathlib import Path

import pytest

import linmod
from linmod.errors import suggest

FUNCTIONS = ["log", "log10", "sin", "cos", "tan", "tanh", "sqrt", "sign", "exp", "mean", "factor"]
COLUMNS = ["x1", "wage", "weight", "year", "education", "Sepal.Length", "Sepal.Width", "매출액"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("lgo", "log"),
        ("logg", "log"),
        ("sqr", "sqrt"),
        ("facter", "factor"),
        ("X1", "x1"),
        ("yaer", "year"),
        ("wieght", "weight"),
        ("educ", "education"),
        ("edcuaton", "education"),
        ("sepal_width", "Sepal.Width"),
        ("Sepal.Lenght", "Sepal.Length"),
        ("매출", "매출액"),
    ],
)
def test_a_slip_gets_a_suggestion(written, meant):
    assert suggest(written, FUNCTIONS + COLUMNS) == f" Did you mean {meant!r}?"


@pytest.mark.parametrize(
    "written",
    [
        "lag",
        "asinh",
        "asin",
        "sinh",
        "cosh",
        "atanh",
        "signif",
        "median",
        "x2",
        "x11",
        "age",
        "height",
        "",
    ],
)
def test_another_word_gets_none(written):
    assert suggest(written, FUNCTIONS + COLUMNS) == ""


# These read what users write, or draw in a font that has the signs.
READ_OR_DRAWN = (
    "design/text.py",
    "formula/tokens.py",
    "report/as_latex.py",
    "report/strings.py",
    "report/as_word.py",
    "saving/envelope.py",
    "plots/",
)


def test_what_we_print_is_ascii():
    """So that it survives any Windows code page."""
    package, found = Path(linmod.__file__).parent, []
    for path in package.rglob("*.py"):
        if not path.relative_to(package).as_posix().startswith(READ_OR_DRAWN):
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            constants = [
                n for n in nodes if isinstance(n, ast.Constant) and id(n) not in docstrings
            ]
            found += [(path.name, n.value) for n in constants if not str(n.value).isascii()]
    assert not found
