"""One variable in patsy's spelling: its label, and the expression that linmod compiles for it."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from patsy.mgcv_cubic_splines import CC, CR
from patsy.tokens import normalize_token_spacing

from linmod.data import Floats
from linmod.errors import FormulaError
from linmod.formula import Binary, Call, Expr, Group, Logical, Name, Number, Text, Unary, error_at
from linmod.formula.parser import check_depth

Literal: TypeAlias = str | float

# NumPy computes these row by row, since the core has no such functions.
_OF_NUMPY = {"pow": np.power} | {
    f"np.{name}": getattr(np, name)
    for name in (
        *("arcsin", "arccos", "arctan", "sinh", "cosh", "arcsinh", "arccosh", "arctanh"),
        *("cbrt", "clip", "deg2rad", "exp2", "radians", "reciprocal", "trunc"),
    )
}
_CONTRASTS = {"Treatment": ("reference",), "Sum": ("omit",), "Helmert": (), "Diff": (), "Poly": ()}
# The methods of a pandas Series, and the functions that mean the same.
_METHODS = {"shift": "lag", "diff": "diff", "pct_change": "diff", "std": "sd"}
_METHODS |= {name: name for name in ("mean", "median", "min", "max", "abs", "isin", "astype")}
_CASTS = {"int": "as.integer", "float": "as.numeric"}
_DEVIATIONS: dict[Literal, str] = {0: "np.std", 1: "sd"}  # by ddof
NO_VARIABLES = (
    "A formula is never run, so it cannot see Python's variables. Write a value into it, as in "
    'f"y ~ I(x - {cutoff})", or make a column, as in data.assign(z=z).'
)


class PatsyVariable(NamedTuple):
    label: str
    source: Expr
    as_factor: Expr  # the expression that makes a factor of it
    is_categorical: bool = False  # whether C() asks for that
    contrast: str = "Treatment"
    level: Literal | None = None  # the contrast's reference level, or the one that it omits
    levels: tuple[Literal, ...] | None = None


class Spline:
    """One call of `cr` or `cc`. It learns its knots from the first rows that it is given."""

    def __init__(self, name: str) -> None:
        self._name = name.partition(".")[0]
        self._learnt: dict[str, object] = {}  # the transform itself refuses to be pickled

    def __call__(self, x: Floats, *args: object, **options: object) -> Floats:
        transform, present = CR() if self._name == "cr" else CC(), np.isfinite(x)
        if not self._learnt:
            try:
                transform.memorize_chunk(x[present], *args, **options)
                transform.memorize_finish()
            except (TypeError, ValueError) as error:
                raise FormulaError(f"In {self._name}(): {error}") from None
            self._learnt = vars(transform)
        vars(transform).update(self._learnt)
        return np.where(present[:, None], transform.transform(np.where(present, x, 0)), np.nan)


def functions_of(borrowed: Iterable[str]) -> dict[str, Callable[..., object]]:
    return {name: _OF_NUMPY.get(name) or Spline(name) for name in borrowed}


class Speller:
    """Reads the variables of one formula. Functions named in `own` are the user's."""

    def __init__(self, text: str, own: Collection[str]) -> None:
        self.text, self.own = text, own
        self.borrowed: list[str] = []

    def variable(self, expr: Expr) -> PatsyVariable:
        check_depth(self.text, expr)
        label = self.label(expr)
        if not (isinstance(expr, Call) and expr.function == "C"):
            source = self.translate(expr)
            match source:
                case Call(function="I", args=(Name() as column,)):
                    source = column  # so that a date is still a factor
            return PatsyVariable(label, source, Call("factor", (source,), span=expr.span))
        given = self.bind(expr, "data", "contrast", "levels", required=1)
        source, levels = self.translate(given["data"]), None
        arguments: tuple[Expr, ...] = (source,)
        if "levels" in given:
            if getattr(given["levels"], "function", "") != "c":
                raise error_at(self.text, given["levels"].span, "Write the levels out in a list.")
            levels = tuple(map(self.literal, given["levels"].children()))
            arguments += (given["levels"],)
        contrast, level = self.contrast(given.get("contrast", Name("Treatment")))
        factor = Call("factor", arguments, span=expr.span)
        return PatsyVariable(label, source, factor, True, contrast, level, levels)

    def label(self, expr: Expr) -> str:
        """patsy keeps names and literals as they were written, and evens out the spaces."""
        written = " ".join(self.text[slice(*expr.span)].splitlines())
        is_python = isinstance(expr, Call | Binary) and "`" not in written
        return str(normalize_token_spacing(written)) if is_python else written

    def bind(self, call: Call, *parameters: str, required: int = 0) -> dict[str, Expr]:
        """A call's arguments by parameter, as in Python. None stands for the default."""
        given = dict(zip(parameters, call.args, strict=False))
        takes = f"{call.function}() takes {', '.join(parameters) or 'no arguments'} here"
        for key, value in call.keywords:
            if key in given or key not in parameters:
                raise error_at(self.text, value.span, f"{key}= is not supported: {takes}.")
            given[key] = value
        given = {key: value for key, value in given.items() if value != Name("None")}
        if len(call.args) > len(parameters) or not all(p in given for p in parameters[:required]):
            raise error_at(self.text, call.span, f"{takes}.")
        return given

    def literal(self, expr: Expr) -> Literal:
        if isinstance(expr, Text | Logical):
            return expr.value
        if isinstance(expr, Number):
            written = self.label(expr)
            return int(written) if written.isdigit() else expr.value
        if isinstance(expr, Unary) and expr.op == "-" and isinstance(expr.operand, Number):
            return -self.literal(expr.operand)  # type: ignore[operator]
        raise error_at(self.text, expr.span, f"A value is needed here. {NO_VARIABLES}")

    def contrast(self, expr: Expr) -> tuple[str, Literal | None]:
        name = expr.function if isinstance(expr, Call) else str(expr)
        if name not in _CONTRASTS:
            message = f"The supported contrasts are {', '.join(_CONTRASTS)}, not {name}."
            raise error_at(self.text, expr.span, message)
        given = self.bind(expr, *_CONTRASTS[name]) if isinstance(expr, Call) else {}
        return name, next(map(self.literal, given.values()), None)

    def translate(self, expr: Expr) -> Expr:
        """The same expression, with patsy's own functions in terms of linmod's."""
        if isinstance(expr, Binary):
            return Binary(expr.op, self.translate(expr.left), self.translate(expr.right), expr.span)
        if isinstance(expr, Unary):
            return Unary(expr.op, self.translate(expr.operand), expr.span)
        if isinstance(expr, Group):
            return Group(self.translate(expr.inner), expr.span)
        if not isinstance(expr, Call):
            return expr
        keywords = tuple((key, self.translate(value)) for key, value in expr.keywords)
        call = Call(expr.function, tuple(map(self.translate, expr.args)), keywords, expr.span)
        if call.function in self.own:
            return call
        if call.function in ("cr", "cc"):  # each call learns its own knots
            self.borrowed.append(f"{call.function}.{len(self.borrowed) + 1}")
            return Call(self.borrowed[-1], call.args, call.keywords, call.span)
        if call.function in _OF_NUMPY:
            self.borrowed.append(call.function)
        owner, dot, method = call.function.rpartition(".")
        if dot and method in _METHODS and owner not in ("np", "numpy"):
            first = (Name(owner, call.span),) if owner else ()
            return self._method(Call(method, first + call.args, call.keywords, call.span))
        if call.function == "Q":
            return Name(str(self.literal(self.bind(call, "name", required=1)["name"])), call.span)
        if call.function == "center":
            return _centred(self.bind(call, "x", required=1)["x"])
        if call.function in ("standardize", "scale"):
            return self._standardized(call)
        return self._spline(call) if call.function == "bs" else call

    def _method(self, call: Call) -> Expr:
        function, span = _METHODS[call.function], call.span
        if function == "isin":
            return Binary("%in%", *self._pair(call, "values"), span)
        if function == "astype":
            owner, kind = self._pair(call, "dtype")
            if (cast := _CASTS.get(getattr(kind, "value", str(kind)))) is None:
                raise error_at(self.text, kind.span, "Write int or float. For a factor, use C().")
            return Call(cast, (owner,), span=span)
        counts = ["periods"] if function in ("lag", "diff") else []
        given = self.bind(call, "self", *counts, required=1)
        arguments = (given.pop("self"), *given.values())
        result = Call(function, arguments, span=span)
        if call.function == "pct_change":
            return Binary("/", result, Call("lag", arguments, span=span), span)
        return result

    def _pair(self, call: Call, parameter: str) -> tuple[Expr, Expr]:
        given = self.bind(call, "self", parameter, required=2)
        return given["self"], given[parameter]

    def _standardized(self, call: Call) -> Expr:
        given = self.bind(call, "x", "center", "rescale", "ddof", required=1)
        x = given.pop("x")
        options = {key: self.literal(value) for key, value in given.items()}
        deviation = _DEVIATIONS.get(options.get("ddof", 0))
        if deviation is None:
            raise error_at(self.text, call.span, "ddof= must be 0 or 1.")
        top = _centred(x) if options.get("center", True) else x
        bottom = Call(deviation, (x,), span=call.span)
        return Binary("/", top, bottom, call.span) if options.get("rescale", True) else top

    def _spline(self, call: Call) -> Expr:
        ends = {"lower_bound": "min", "upper_bound": "max"}
        parameters = "x", "df", "knots", "degree", "include_intercept", *ends
        given = self.bind(call, *parameters, required=1)
        x = given.pop("x")
        if given.keys() & ends:
            bounds = [given.pop(end, Call(own, (x,), span=call.span)) for end, own in ends.items()]
            given["Boundary.knots"] = Call("c", tuple(bounds), span=call.span)
        keywords = tuple((key.removeprefix("include_"), value) for key, value in given.items())
        return Call("bs", (x,), keywords, call.span)


def _centred(x: Expr) -> Expr:
    return Binary("-", x, Call("mean", (x,), span=x.span), x.span)
