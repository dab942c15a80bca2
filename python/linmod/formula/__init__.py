"""R's formula language, from text to terms. Nothing here sees data or runs code."""

from .coding import full_coding
from .effects import Effect
from .formula import Formula, parse_formula
from .literals import format_number, quote_name
from .parser import parse_expression
from .syntax import Binary, Call, Expr, Group, Logical, Name, Number, Text, Unary, column_names
from .terms import Terms
from .tokens import error_at
from .update import update_formula

__all__ = [
    "Binary",
    "Call",
    "Effect",
    "Expr",
    "Formula",
    "Group",
    "Logical",
    "Name",
    "Number",
    "Terms",
    "Text",
    "Unary",
    "column_names",
    "error_at",
    "format_number",
    "full_coding",
    "parse_expression",
    "parse_formula",
    "quote_name",
    "update_formula",
]
