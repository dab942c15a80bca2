"""R's `update.formula`: a new formula in which dots stand for the sides of an old one."""

from ..errors import listed, suggest, warn
from .formula import parse_formula
from .syntax import Binary, Unary
from .terms import Terms
from .tokens import Token, error_at, split_at, tokenize


def update_formula(old: Terms, change: str) -> str:
    """The formula that results from a change such as ". ~ . - x", "~ . + z" or "log(.) ~ .".

    After a bar, a dot stands for the old effects, instrumented terms or instruments, as in
    ". ~ . | . + year". Parts that are not written are kept, unless the regressors have no dot.
    """
    parse_formula(change)  # so that a mistake is shown in the user's own text
    left, regressors, effects, instrumented, instruments = _parts(change)

    if not left or (len(left) == 1 and _is_dot(left[0])):
        response = "" if old.response is None else str(old.response)
    elif old.response is None and any(map(_is_dot, left)):
        raise error_at(change, left[0].span, "There is no response for the dot to stand for.")
    else:
        response = _fill(change, left, str(old.response), isinstance(old.response, Binary | Unary))
    keeps_parts = any(map(_is_dot, regressors))
    _, *olds = _parts(old.formula)

    def updated(part: int, tokens: list[Token]) -> str:
        was = olds[part]
        text = old.formula[was[0].span[0] : was[-1].span[1]] if was else ""
        if not tokens:
            return text if keeps_parts else ""
        # Effects take no brackets, and need none: they are only added and removed.
        return _fill(change, tokens, text or "1", len(was) > 1 and tokens is not effects)

    right = [updated(0, regressors), updated(1, effects)]
    if first_stage := updated(2, instrumented):
        right.append(f"{first_stage} ~ {updated(3, instruments)}")
    new = parse_formula(f"{response} ~ {' | '.join(filter(None, right))}").expand()

    # The text returned no longer shows these slips, so they are reported here.
    for message in new.warnings:
        warn(message)
    known = {*old.variables, old.response, *(v for effect in old.effects for v in effect.factors)}
    if unknown := [variable for variable in new.removed if variable not in known]:
        hint = suggest(unknown[0], old.variables)
        warn(f"Removing {listed(unknown)} changes nothing: the model has no such term.{hint}")
    later = {str(v) for effect in new.effects for v in effect.factors}
    later |= {str(new.variables[i]) for t in new.instrumented + new.instruments for i in t}
    before = {str(old.variables[i]) for term in old.exogenous for i in term}
    if stayed := [name for name in _subtracted(regressors) if name in later - before]:
        warn(f"{listed(stayed)} stays in the model. Remove it after its |, as in '. ~ . | . - g'.")

    # R writes the terms by degree and reads them afresh, which can turn a:b into b:a.
    return parse_formula(new.write(new.terms)).expand().formula


def _parts(text: str) -> list[list[Token]]:
    """The tokens of the response, regressors, effects, instrumented terms and instruments."""
    tokens = tokenize(text)[:-1]
    response = split_at("~", tokens)[0]
    regressors, *others = split_at("|", tokens[len(response) + 1 :])
    first_stage = split_at("~", others[-1]) if others else []
    if len(first_stage) == 2:
        others.pop()
    else:
        first_stage = [[], []]
    return [response, regressors, others[0] if others else [], *first_stage]


def _subtracted(tokens: list[Token]) -> list[str]:
    return [run[0].value for run in split_at("-", tokens)[1:] if run]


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
