"""What holds for any formula. `fuzz.py` runs `check` too."""

import pickle
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linmod.errors import FormulaError
from linmod.formula import Name, Text, parse_expression, parse_formula

COLUMNS = ("y", "a", "b", "c d")
ATOMS = ["a", "b", "x", "z", "`c d`", ".", "0", "1", "log(x)", "offset(z)", "(x > 0)"]
OPERATORS = ["+", "-", "*", ":", "/", "%in%"]
SCRAPS = [*ATOMS, *OPERATORS, *"()[]~^,=!<&|'\"`\\ \n2.e", "f(", "TRUE", "Inf", "::", "%%", "가"]


def check(text):
    """Any text gives an error that points at a place, or terms that survive printing."""
    try:
        terms = parse_formula(text).expand(COLUMNS)
    except FormulaError as error:
        assert set(str(error).rsplit("\n", 1)[1].strip()) == {"^"}
        return
    check_printing(terms)
    assert pickle.loads(pickle.dumps(terms)) == terms
    for variable in terms.variables:
        assert str(parse_expression(str(variable))) == str(variable)


def check_printing(terms):
    again = parse_formula(terms.formula).expand()
    assert (again.labels, again.intercept) == (terms.labels, terms.intercept)
    assert list(map(str, again.offsets)) == list(map(str, terms.offsets))
    assert str(again.response) == str(terms.response)
    assert list(map(str, again.effects)) == list(map(str, terms.effects))
    assert len(again.instrumented) == len(terms.instrumented)
    assert replace(again, terms=again.instruments).labels == (
        replace(terms, terms=terms.instruments).labels
    )


def combined(atoms, operators, *wrappers):
    def extend(inner):
        joined = st.tuples(inner, st.sampled_from(operators), inner).map(" ".join)
        return joined | st.builds(str.format, st.sampled_from(wrappers), joined | inner)

    return st.recursive(st.sampled_from(atoms), extend, max_leaves=12)


models = combined(ATOMS, OPERATORS, "({})", "({})^2", "-{}")
expressions = combined(
    ["x", "`a b`", "1e5", ".25", "'t'", "True", "NA"],
    [*OPERATORS, "^", "**", "%%", "&", "|"],
    *("({})", "-{}", "!{}", "f({})", "f(k = {}, 1)", "({} >= 1)"),
)


@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(SCRAPS), max_size=12).map("".join))
def test_any_text(text):
    check(text)
    check(f"y ~ {text}")


@settings(max_examples=300)
@given(models, st.data())
def test_a_model_and_its_selections_survive_printing(right, data):
    terms = parse_formula(f"y ~ {right}").expand(COLUMNS)
    check_printing(terms)
    check_printing(terms.select([i for i in range(len(terms.terms)) if data.draw(st.booleans())]))


@settings(max_examples=200)
@given(
    models,
    st.sampled_from(["", "| g", "| g^h + k[t, log(u)] + h[[t]]", "| (t > 0) + g:`c d` - g"]),
    combined(["e", "f", "a"], ["+", ":", "*"], "({})"),
    combined(["v", "w", "b"], ["+", ":", "*"], "({})"),
)
def test_effects_and_instruments_survive_printing(right, effects, instrumented, instruments):
    check(f"y ~ {right} {effects}")
    check(f"y ~ {right} {effects} | {instrumented} ~ {instruments}")


@settings(max_examples=300)
@given(expressions)
def test_an_expression_survives_printing(text):
    expr = parse_expression(text)
    assert parse_expression(str(expr)) == expr == pickle.loads(pickle.dumps(expr))


@given(st.text())
def test_any_name_or_text_can_be_written(text):
    for node in (Name(text), Text(text)):
        assert parse_expression(str(node)) == node


def test_an_expansion_that_could_not_be_read_back_is_refused():
    crossed = "*".join(f"x{i}" for i in range(13))
    check(f"y ~ {crossed}")
    assert len(parse_formula(f"y ~ {crossed}").expand().terms) == 2**13 - 1
    with pytest.raises(FormulaError, match="term by term"):
        parse_formula(f"y ~ ({crossed}):a:b").expand()
