"""What the formula layer adds to R's: nodes, messages, canonical text and limits."""

import copy
import pickle
import time

import pytest

from linmod.errors import FormulaError, LinmodWarning
from linmod.formula import (
    Binary,
    Call,
    Group,
    Logical,
    Name,
    Number,
    Unary,
    column_names,
    error_at,
    full_coding,
    parse_expression,
    parse_formula,
    quote_name,
    update_formula,
)
from linmod.formula.parser import parse_sides
from linmod.formula.syntax import walk


def expand(text, columns=()):
    return parse_formula(text).expand(columns)


def chain(n, op="+"):
    return op.join(f"x{i}" for i in range(n))


def test_nodes_are_values_whatever_their_place():
    x = Name("x")
    built = Call("f", (Unary("-", Binary("^", x, Number(2.0))),), (("raw", Logical(True)),))
    parsed = parse_expression("  f(-x ** 2,\n raw = True)")
    assert parsed == built and hash(parsed) == hash(built)
    assert parsed.args[0].span == (4, 11)
    assert Number(1.0) != Logical(True)
    with pytest.raises(AttributeError):
        x.name = "z"


def test_a_built_tree_prints_the_brackets_that_it_needs():
    total = Binary("+", Name("a"), Name("b"))
    assert str(Binary("-", Binary("*", total, Name("c")), total)) == "(a + b) * c - (a + b)"


def test_column_names():
    assert column_names(parse_expression("f(b, k = a + b, 'c') * T")) == ["b", "a", "T"]


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "매출액", "e\u0301", "आय", "_x", ".x", "C", "I", "log", "in"]
)
def test_bare_names(name):
    assert expand(f"y ~ {name}").variables == (Name(name),)


@pytest.mark.parametrize("name", ["a b", "", "a`b\\", "1", ".5", "TRUE", "True", "a\n", "x²", "~"])
def test_quoted_names(name):
    assert parse_expression(quote_name(name)) == Name(name)
    assert expand(expand("y ~ .", [name]).formula).variables == (Name(name),)


def test_removed_variables_leave_the_model():
    terms = expand("y ~ . - c - typo + offset(log(n))", ["y", "c", "a"])
    assert terms.variables == (Name("a"),)
    assert terms.removed == (Name("c"), Name("typo"))
    assert terms.removed[0].span == (8, 9)
    assert terms.offsets == (parse_expression("log(n)"),)


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("y~a*b", "y ~ a + b + a:b"),
        ("y ~ 0 + offset(z) + a", "y ~ a + offset(z) - 1"),
        ("~ 1", "~ 1"),
        ("y ~ b:a + a + b", "y ~ b:a + a + b"),
        ("y ~ (x > 0):a", "y ~ (x > 0):a"),
        ("y ~ (a + b):(c + d)", "y ~ a:b - a:b + a:c + a:d + b:c + b:d"),
    ],
)
def test_canonical_text(text, formula):
    assert expand(text).formula == formula


def test_select_keeps_variables_and_order():
    terms = expand("y ~ a*b + c")
    chosen = terms.select([3, 1])
    assert chosen.variables is terms.variables
    assert (chosen.terms, chosen.labels) == (((1,), (0, 1)), ("b", "a:b"))
    assert chosen.formula == "y ~ a:b + b"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ x + x^2", "I(x^2)"),
        ("y ~ y + x", "response y"),
        ("y ~ x - offset(z)", "neither removes nor negates offset(z)"),
        ("y ~ x*offset(z)", "interaction"),
    ],
)
def test_warnings(text, words):
    terms = expand(text)
    (warning,) = terms.warnings
    assert words in warning and terms.labels == ("x",)


def test_update_reports_slips():
    old = expand("y ~ weight + z")
    with pytest.warns(LinmodWarning, match="Did you mean 'weight'"):
        assert update_formula(old, ". ~ . - wieght") == old.formula
    with pytest.warns(LinmodWarning, match=r"I\(z\^2\)"):
        update_formula(old, ". ~ . + z^2")
    with pytest.raises(FormulaError, match="no response"):
        update_formula(expand("~ x"), "log(.) ~ .")


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("", "", "empty"),
        ("y + x", "", "needs a ~"),
        ("y = x", "=", "needs a ~"),
        ("y ~ x +", "", "ends where"),
        ("y ~ x ~ z", "~", "only one ~"),
        ("y ~ x * * z", "*", "missing before"),
        ("y ~ log(x", "(", "never closed"),
        ("y ~ x)", ")", "never opened"),
        ("y ~ `a b", "`", "never closed"),
        ("y ~ x, z", ",", "joined by +"),
        ("y ~ body mass index", "mass", "`body mass index`"),
        ("y ~ 2nd", "2nd", "back-quotes"),
        ("y ~ d$x", "$", "not data$x"),
        ("y ~ x[1]", "[", "indexing"),
        ("y ~ __import__('os').system('ls')", ".system", "attribute access"),
        ("y ~ x + (1|g)", "1|g", "Random effects"),
        ("y ~ I(g == “a”)", "“", "typographic"),
        ("y ~ x − 1", "−", "minus"),
        ("y ~ I(a and b)", "and", "write &"),
        ("y ~ I(a && b)", "&", "single &"),
        ("y ~ I(1 < x < 2)", "<", "chained"),
        ("y ~ f(k = 1, k = 2)", "k", "twice"),
        ("y ~ f('\\d')", "'\\d'", "escape"),
        ("y ~ 2*x", "2", "I(2 * x)"),
        ("y ~ 'a b'", "'a b'", "`a b`"),
        ("y ~ x^0.5", "x^0.5", "I(x^0.5)"),
        ("y ~ I(1e999)", "1e999", "too large"),
        ("y ~ log(.)", "log(.)", "dot"),
        ("y ~ offset(a, b)", "offset(a, b)", "one argument"),
        ("1 ~ x", "1", "response"),
    ],
)
def test_errors_point_at_the_place(text, marked, words):
    with pytest.raises(FormulaError) as caught:
        expand(text)
    message, shown, carets = str(caught.value).split("\n")
    assert words in message
    assert shown[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize("text", [None, 3, b"y ~ x", ["y ~ x"]])
def test_a_formula_is_a_string(text):
    with pytest.raises(FormulaError, match="must be a string"):
        parse_formula(text)


def test_carets_follow_display_width():
    lines = str(error_at("매출 ~ e\u0301 +\n가격", (10, 12), "Here.")).split("\n")
    assert lines[2] == " " * (4 + 11) + "^^^^"
    assert len(str(error_at("x" * 10_000, (5_000, 9_000), "Here."))) < 300


def test_the_largest_model():
    terms = expand(f"y ~ {chain(10_000)} - 1")
    assert len(terms.labels) == 10_000
    assert expand(terms.formula) == terms == pickle.loads(pickle.dumps(terms))
    assert sum(map(sum, full_coding(terms, (True,) * 10_000))) == 1
    assert update_formula(terms, "~ . - x0").startswith("y ~ x1 + x2")
    assert len(expand(f"y ~ ({chain(13)})^13").terms) == 2**13 - 1


@pytest.mark.parametrize("opening", ["(", "f(", "f(k = "])
def test_the_deepest_nesting(opening):
    terms = expand("y ~ " + opening * 200 + "x" + ")" * 200)
    assert pickle.loads(pickle.dumps(terms)) == copy.deepcopy(terms) == expand(terms.formula)


TOO_LARGE = {
    "terms": chain(10_001),
    "text": "x" * 5_000_000,
    "tokens": chain(100_000),
    "brackets": "(" * 201 + "x" + ")" * 201,
    "signs": "-" * 5_000 + "x",
    "tower": "x" + "^2" * 5_000,
    "arithmetic": f"I({chain(5_000)})",
    "power": f"({chain(50)})^50",
    "exponent": "x^1e9",
    "crossing": chain(40, "*"),
    "product": f"({chain(5_000)}):({chain(5_000)})",
    "nesting": chain(9_000, "/"),
    "repeats": "+".join([f"({chain(10)})^9"] * 500),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_too_large_is_refused_quickly(kind):
    start = time.process_time()
    with pytest.raises(FormulaError):
        expand("y ~ " + TOO_LARGE[kind])
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("f([1, 'a',], [])", "f(c(1, 'a'), c())"),
        ("I(a * b % 2 // c)", "I(((a * b) %% 2) %/% c)"),
        ("I(a & b > c | d)", "I((a & b) > (c | d))"),
        ("I(~a & b)", "I((!a) & b)"),
    ],
)
def test_python_spellings_give_the_same_nodes(python, r):
    def nodes(text, is_python):
        tree = parse_sides(f"y ~ {text}", is_python)[1]
        return [node.own() for node in walk(tree) if not isinstance(node, Group)]

    assert nodes(python, True) == nodes(r, False)
