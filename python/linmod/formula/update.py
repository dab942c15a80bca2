"""R's `update.formula`: a new formula in which dots stand for the sides of an old one."""

from ..errors import listed, suggest, warn
from .formula import parse_formula
from .syntax import Binary, Unary
from .terms import Terms
from .tokens import Token, error_at, tokenize


def update_formula(old: Terms, change: str) -> str:
    """The formula that results from a change such as ". ~ . - x", "~ . + z" or "log(.) ~ ."."""
    parse_formula(change)  # so that a mistake is shown in the user's own text
    tokens = tokenize(change)
    tilde = next(i for i, token in enumerate(tokens) if token[:2] == ("sign", "~"))
    left, right = tokens[:tilde], tokens[tilde + 1 : -1]

    if not left or (len(left) == 1 and _is_dot(left[0])):
        response = "" if old.response is None else str(old.response)
    elif old.response is None and any(map(_is_dot, left)):
        raise error_at(change, left[0].span, "There is no response for the dot to stand for.")
    else:
        response = _fill(change, left, str(old.response), isinstance(old.response, Binary | Unary))
    old_right = old.formula.removeprefix(str(old.response or "")).lstrip(" ~")
    compound = len(tokenize(old_right)) > 2
    new = parse_formula(f"{response} ~ {_fill(change, right, old_right, compound)}").expand()

    # The text returned no longer shows these slips, so they are reported here.
    for message in new.warnings:
        warn(message)
    known = {*old.variables, old.response}
    if unknown := [variable for variable in new.removed if variable not in known]:
        hint = suggest(unknown[0], old.variables)
        warn(f"Removing {listed(unknown)} changes nothing: the model has no such term.{hint}")

    # R writes the terms by degree and reads them afresh, which can turn a:b into b:a.
    return parse_formula(new.write(new.terms)).expand().formula


def _is_dot(token: Token) -> bool:
    return token.value == "." and token.kind in ("name", "quoted")


def _fill(text: str, side: list[Token], old: str, compound: bool) -> str:
    """One side of `text` with `old` for each dot, in brackets where an operator could split it."""
    pieces, start = [], side[0].span[0]
    for i, token in enumerate(side):
        if _is_dot(token):
            beside = side[max(0, i - 1) : i] + side[i + 1 : i + 2]
            alone = all(other.value in ("(", ")", ",", "=") for other in beside)
            pieces += [text[start : token.span[0]], f"({old})" if compound and not alone else old]
            start = token.span[1]
    return "".join([*pieces, text[start : side[-1].span[1]]])
