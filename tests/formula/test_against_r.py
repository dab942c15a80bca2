"""The formula layer against values recorded from R 4.2.

d <- expand.grid(a = factor(1:2), b = factor(1:2), c = factor(1:2)); d$x <- 1:8; d$y <- 1:8
"""

from itertools import product

import pytest

from linmod.formula import (
    format_number,
    full_coding,
    parse_expression,
    parse_formula,
    update_formula,
)

# t <- terms(f, data = d); attr(t, "term.labels"); attr(t, "intercept")
TERMS = [
    ("y ~ 1", "", True),
    ("y ~ 0", "", False),
    ("y ~ a*b*c", "a; b; c; a:b; a:c; b:c; a:b:c", True),
    ("y ~ b:a + a + b", "a; b; b:a", True),
    ("y ~ a:b + b", "b; a:b", True),
    ("y ~ (a + b):(c + x)", "a:c; a:x; b:c; b:x", True),
    ("y ~ (a + b + c)^2", "a; b; c; a:b; a:c; b:c", True),
    ("y ~ (a + b + c)^3 - a:b", "a; b; c; a:c; b:c; a:b:c", True),
    ("y ~ (a + b:c + x)^2", "a; x; a:x; b:c; a:b:c; b:c:x", True),
    ("y ~ a^2.5", "a", True),
    ("y ~ a/b/c", "a; a:b; a:b:c", True),
    ("y ~ (a + b)/c", "a; b; a:b:c", True),
    ("y ~ a/(b + c)", "a; a:b; a:c", True),
    ("y ~ a + b %in% a", "a; a:b", True),
    ("y ~ (a + b) %in% (c + x)", "a:c:x; b:c:x", True),
    ("y ~ a*b - a", "b; a:b", True),
    ("y ~ a - a + b:c + a:b", "b:c; a:b", True),
    ("y ~ -a + b", "b", True),
    ("y ~ -a:b", "", True),
    ("y ~ a:a", "a", True),
    ("y ~ a - 1", "a", False),
    ("y ~ -1 + a", "a", False),
    ("y ~ 0 + a + 1", "a", True),
    ("y ~ a - 0", "a", True),
    ("y ~ a - (b - 1)", "a", True),
    ("y ~ a - (0 + b)", "a", True),
    ("y ~ 1*a", "", True),
    ("y ~ a*1", "a", True),
    ("y ~ 1/a", "", True),
    ("y ~ a:1", "", True),
    ("y ~ a %in% 1", "a", True),
    ("y ~ TRUE + a", "a", True),
    ("y ~ .", "a; b; c; x", True),
    ("y ~ . - c", "a; b; x", True),
    ("y ~ .^2", "a; b; c; x; a:b; a:c; a:x; b:c; b:x; c:x", True),
    ("y ~ x:a + .", "a; b; c; x; x:a", True),
    ("y ~ a*.", "a; b; c; x; a:b; a:c; a:x", True),
    ("y ~ a + offset(x)", "a", True),
    ("y ~ a*offset(x)", "a", True),
    ("y ~ a:(x > 1)", "a:x > 1", True),
    ("y ~ log(x) + log( x )", "log(x)", True),
    ("y ~ y:a + a", "a; y:a", True),
    ("log(y/x) ~ .", "a; b; c", True),
    ("~ .", "a; b; c; x; y", True),
]

# colnames(model.matrix(f, d))
COLUMNS = [
    ("y ~ a*b", "(Intercept) a2 b2 a2:b2"),
    ("y ~ a:b", "(Intercept) a1:b1 a2:b1 a1:b2 a2:b2"),
    ("y ~ a + a:b", "(Intercept) a2 a1:b2 a2:b2"),
    ("y ~ a:x", "(Intercept) a1:x a2:x"),
    ("y ~ x + a:x", "(Intercept) x x:a2"),
    ("y ~ 0 + a + b", "a1 a2 b2"),
    ("y ~ 0 + x + a", "x a1 a2"),
    ("y ~ 0 + x + a:x", "x x:a1 x:a2"),
    ("y ~ 0 + a*b", "a1 a2 b2 a2:b2"),
    ("y ~ a/b/c", "(Intercept) a2 a1:b2 a2:b2 a1:b1:c2 a2:b1:c2 a1:b2:c2 a2:b2:c2"),
    ("y ~ a:b + a:c", "(Intercept) a1:b1 a2:b1 a1:b2 a2:b2 a1:c2 a2:c2"),
    ("y ~ a:x + a:b", "(Intercept) a1:x a2:x a1:b2 a2:b2"),
    ("y ~ a*b*c - a:b", "(Intercept) a2 b2 c2 a2:c2 b2:c2 a2:b2:c1 a2:b2:c2"),
    ("y ~ 0 + x:a + b", "b1 b2 x:a1 x:a2"),
]

# update(old, change)
UPDATES = [
    ("y ~ a*b", ". ~ . - a:b", "y ~ a + b"),
    ("y ~ a*b", ". ~ . - a", "y ~ b + a:b"),
    ("y ~ a + b", "~ . + x", "y ~ a + b + x"),
    ("y ~ a + b", "log(.) ~ .", "log(y) ~ a + b"),
    ("y ~ a + b", ". ~ .^2", "y ~ a + b + a:b"),
    ("y ~ a + b", ". ~ .*x", "y ~ a + b + x + a:x + b:x"),
    ("y ~ a - 1", ". ~ . + b", "y ~ a + b - 1"),
    ("y ~ a - 1", ". ~ . + 1", "y ~ a"),
    ("y ~ a - 1", ". ~ . - a", "y ~ 1 - 1"),
    ("y ~ 1", ". ~ . + a", "y ~ a"),
    ("y ~ a + offset(x)", ". ~ . + b", "y ~ a + b + offset(x)"),
    ("y ~ a", "x ~ b", "x ~ b"),
    ("y + x ~ a", "I(2*.) ~ .", "I(2 * (y + x)) ~ a"),
    ("y ~ x", ". ~ . + I(.^2)", "y ~ x + I(x^2)"),
    ("~ a", "~ . + b", "~a + b"),
]

# deparse(str2lang(text))
LABELS = [
    ("I(x**2)", "I(x^2)"),
    ("I(100 / mpg)", "I(100/mpg)"),
    ("I(-0.03*hp)", "I(-0.03 * hp)"),
    ("I(a%%b+a%/%b)", "I(a%%b + a%/%b)"),
    ("a%in%b", "a %in% b"),
    ("I(x>=5&!z|w!=1)", "I(x >= 5 & !z | w != 1)"),
    ("2^-x", "2^-x"),
    ("-x^2", "-x^2"),
    ("poly(x,3,raw=T)", "poly(x, 3, raw = T)"),
    ("bs(df=4,x)", "bs(df = 4, x)"),
    ("splines::bs(x,knots=c(2500,1e5))", "splines::bs(x, knots = c(2500, 1e+05))"),
    ("np.log(x)", "np.log(x)"),
    ("relevel(g,ref='M')", 'relevel(g, ref = "M")'),
    ("f('a\"b\\n\\\\')", 'f("a\\"b\\n\\\\")'),
    ("cut(x,c(-Inf,.5,1e-4,0x1F))", "cut(x, c(-Inf, 0.5, 1e-04, 31))"),
    ("`a b`+`ab`+`if`+`2nd`+`_x`", "`a b` + ab + `if` + `2nd` + `_x`"),
    ("log(매출액)", "log(매출액)"),
    ("((x))", "((x))"),
]

# as.character(x)
NUMBERS = [
    (0.0, "0"),
    (-1.5, "-1.5"),
    (100000.0, "1e+05"),
    (10000.0, "10000"),
    (123456.0, "123456"),
    (120000.0, "120000"),
    (0.0001, "1e-04"),
    (0.001, "0.001"),
    (0.00012, "0.00012"),
    (0.30000000000000004, "0.3"),
    (0.3333333333333333, "0.333333333333333"),
    (1e15, "1e+15"),
    (1e-300, "1e-300"),
    (1234567.125, "1234567.125"),
    (99999.99999999999, "1e+05"),
]


@pytest.mark.parametrize(("text", "labels", "intercept"), TERMS)
def test_terms(text, labels, intercept):
    terms = parse_formula(text).expand(["a", "b", "c", "x", "y"])
    for found in (terms, parse_formula(terms.formula).expand()):
        assert ("; ".join(found.labels), found.intercept) == (labels, intercept)


@pytest.mark.parametrize(("text", "columns"), COLUMNS)
def test_coding(text, columns):
    terms = parse_formula(text).expand()
    is_factor = tuple(str(variable) != "x" for variable in terms.variables)
    names = ["(Intercept)"] if terms.intercept else []
    for term, coding in zip(terms.terms, full_coding(terms, is_factor), strict=True):
        parts = []
        for i, full in zip(term, coding, strict=True):
            assert is_factor[i] or not full
            levels = ["1", "2"] if full else ["2"] if is_factor[i] else [""]
            parts.append([f"{terms.variables[i]}{level}" for level in levels])
        names += [":".join(reversed(cell)) for cell in product(*reversed(parts))]
    assert " ".join(names) == columns


@pytest.mark.parametrize(("old", "change", "new"), UPDATES)
def test_update(old, change, new):
    assert (
        update_formula(parse_formula(old).expand(), change) == parse_formula(new).expand().formula
    )


@pytest.mark.parametrize(("text", "label"), LABELS)
def test_deparse(text, label):
    assert str(parse_expression(text)) == label


@pytest.mark.parametrize(("x", "text"), NUMBERS)
def test_format_number(x, text):
    assert format_number(x) == text
