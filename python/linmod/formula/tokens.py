"""Cut a formula into tokens, and point at a place in it."""

import re
from typing import Literal, NamedTuple

from ..errors import FormulaError
from ..report.strings import width
from .literals import is_bare_name, unquote

Span = tuple[int, int]

# Room for the largest model written out in full, yet quick to refuse.
MAX_CHARACTERS = 1_000_000
MAX_TOKENS = 120_000
_CONTEXT = 40  # characters shown on each side of an error


class Token(NamedTuple):
    kind: Literal["name", "quoted", "number", "text", "sign", "end"]
    value: str
    span: Span


# Anything outside ASCII is taken into a word and checked later, as \w omits combining marks.
_LETTER = r"[^\s\x00-\x2d/:-@\[-^`{-\x7f]"
_TOKEN = rf"""
      (?P<number> (?> 0[xX][0-9a-fA-F]+ | (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? )
                  L? (?!{_LETTER}) )
    | (?P<name>   {_LETTER}++ (?: :::? {_LETTER}++ (?=\s*\() )? )
    | (?P<sign>   \*\* | [=!<>]= | %in% | %/% | %% | [-+*/^:~(),=<>!\[\]] | &(?!&) | \|(?!\|) )
    | (?P<quoted> `(?:[^`\\]|\\.)*+` )
    | (?P<text>   "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' )
    | (?P<other>  \S )
"""
# Python's own signs come first, and each is read as the R sign that means the same.
_PYTHON_TOKEN = rf"(?P<python> // | [%^] ) | {_TOKEN}"
_FROM_PYTHON = {"//": "%/%", "%": "%%"}
_BACK_QUOTE = "If it is part of a column's name, put the name in back-quotes: `like this`."
_ADVICE = {
    "`": "This back-quote is never closed.",
    "\"'": "This quotation mark is never closed.",
    "“”‘’„´": "This is a typographic quote. Write \" around text, or ` around a column's name.",
    "−–—": "This dash is not a minus sign. Write - instead.",
    "∼˜～": "This only looks like a tilde. Write ~ instead.",
    "×": "This is not an operator. Write * instead.",
    "$": "A formula takes its columns from the data: write x, not data$x. " + _BACK_QUOTE,
    "%": "The operators written with % are %in%, %% and %/%. " + _BACK_QUOTE,
    "&": "Write a single & for 'and'.",
    "|": "Write a single | for 'or'. Random effects are not supported; 'y ~ x | g' absorbs g.",
}


def tokenize(text: str, is_python: bool = False) -> list[Token]:
    """The tokens of `text`, closed by one of kind "end"."""
    if len(text) > MAX_CHARACTERS:
        raise _too_long(text, MAX_CHARACTERS)
    tokens = []
    for match in re.finditer(_PYTHON_TOKEN if is_python else _TOKEN, text, re.VERBOSE | re.DOTALL):
        kind, value, span = match.lastgroup, match[0], match.span()
        if kind == "sign":
            tokens.append(Token("sign", "^" if value == "**" else value, span))
        elif kind == "name":
            if not is_bare_name(value):
                _check_name(text, value, span)
            tokens.append(Token("name", value, span))
        elif kind == "number":
            tokens.append(Token("number", value, span))
        elif kind == "python":
            if value == "^":
                raise error_at(text, span, "In Python ^ is not a power. Write ** instead.")
            tokens.append(Token("sign", _FROM_PYTHON[value], span))
        elif kind == "other":
            raise _stray(text, span[0])
        else:
            try:
                value = unquote(value)
            except ValueError as escape:
                message = f"{escape} is not a known escape. Write a backslash as \\\\."
                raise error_at(text, span, message) from None
            tokens.append(Token("text" if kind == "text" else "quoted", value, span))
        if len(tokens) > MAX_TOKENS:
            raise _too_long(text, span[0])
    end = len(text.rstrip())
    return [*tokens, Token("end", "", (end, end))]


def split_at(sign: str, tokens: list[Token]) -> list[list[Token]]:
    """The runs of tokens between those signs that are outside all brackets."""
    runs: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        if token.kind == "sign":
            depth += (token.value in ("(", "[")) - (token.value in (")", "]"))
            if token.value == sign and depth == 0:
                runs.append([])
                continue
        runs[-1].append(token)
    return runs


def _check_name(text: str, word: str, span: Span) -> None:
    for offset, char in enumerate(word):
        if char not in ".:" and not f"a{char}".isidentifier():
            raise _stray(text, span[0] + offset)
    if not all(is_bare_name(part) for part in re.split(":+", word)):
        message = "This is neither a number nor a name. Put a column's name in back-quotes: `2nd`."
        raise error_at(text, span, message)


def _stray(text: str, place: int) -> FormulaError:
    char = text[place]
    general = f"{char!r} has no meaning in a formula. {_BACK_QUOTE}"
    message = next((advice for chars, advice in _ADVICE.items() if char in chars), general)
    return error_at(text, (place, place + 1), message)


def _too_long(text: str, place: int) -> FormulaError:
    message = "The formula is too long. Write . for every column, or pass arrays to ols()."
    return error_at(text, (place, place + 1), message)


def error_at(text: str, span: Span, message: str) -> FormulaError:
    """An error that shows the formula, with carets under `span`."""
    start = min(span[0], len(text))
    end = max(start, min(span[1], start + _CONTEXT))
    first, last = max(0, start - _CONTEXT), end + _CONTEXT
    before = ("... " if first else "") + _one_line(text[first:start])
    marked = _one_line(text[start:end])
    after = _one_line(text[end:last]) + (" ..." if last < len(text) else "")
    carets = " " * width(before) + "^" * max(1, width(marked))
    return FormulaError(f"{message}\n    {before}{marked}{after}\n    {carets}")


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)
