"""Numbers, names and text, written as R writes them."""

import math
import re

CONSTANTS = frozenset({"NA", "NaN", "NULL", "Inf"})
LOGICALS = {"TRUE": True, "FALSE": False, "True": True, "False": False}
_RESERVED = {
    *CONSTANTS,
    *LOGICALS,
    *("if", "else", "repeat", "while", "function", "for", "in", "next", "break"),
    *("NA_integer_", "NA_real_", "NA_character_", "NA_complex_"),
}
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_CONTROL_LETTERS = {char: letter for letter, char in _CONTROLS.items()}
_ESCAPE = re.compile(
    r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|.)", re.DOTALL
)


def format_number(x: float, digits: int = 15) -> str:
    """R's `as.character`: the fewest digits, in whichever notation is the shorter."""
    if not math.isfinite(x):
        return "NaN" if math.isnan(x) else "Inf" if x > 0 else "-Inf"
    if x == 0:
        return "0"
    mantissa, exponent = f"{x:.{digits - 1}e}".split("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    fixed, scientific = f"{x:.{decimals}f}", f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) else scientific


def is_bare_name(name: str) -> bool:
    """Whether these characters read as one name without back-quotes."""
    return name.replace(".", "_").isidentifier() and not (name[0] == "." and name[1:2].isdigit())


def quote_name(name: str) -> str:
    """A column's name as it must be written in an R formula."""
    if is_bare_name(name) and name[0] != "_" and name not in _RESERVED:
        return name
    return quote(name, "`")


def quote(text: str, mark: str) -> str:
    """Text between a pair of quotation marks, with R's escapes."""
    text = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    if not text.isprintable():
        text = "".join(char if char.isprintable() else _escape(char) for char in text)
    return mark + text + mark


def _escape(char: str) -> str:
    code = ord(char)
    if char in _CONTROL_LETTERS:
        return "\\" + _CONTROL_LETTERS[char]
    if code < 0x80:
        return f"\\{code:03o}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def unquote(quoted: str) -> str:
    """The reverse of `quote`. Raises `ValueError` on an escape that R does not have."""
    return _ESCAPE.sub(_unescape, quoted[1:-1])


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1 and int(code[1:], 16) <= 0x10FFFF:
        return chr(int(code[1:], 16))
    if code in _CONTROLS:
        return _CONTROLS[code]
    if code in "\\\"'` \n":
        return code
    raise ValueError(match[0])
