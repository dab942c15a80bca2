"""A model with no rows, as JSON or as a pickle. `docs/saved-models.md` gives the layout."""

import warnings
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from linmod import _core
from linmod.data import level_name
from linmod.design import Design, Recipe, build_design
from linmod.design.inputs import KIND_WORDS
from linmod.errors import LinmodError, LinmodWarning, listed
from linmod.formula import Call, Expr, Name, Number, Terms, parse_expression
from linmod.formula.syntax import walk
from linmod.report.table import Table

from .arrays import POSITIONAL, columns_in_use, matrix_columns
from .covariance import Covariance
from .envelope import damaged, seal, unseal
from .fitting import make_recipe
from .record import Record

F = TypeVar("F", bound=Record)
Functions = Mapping[str, Callable[..., Any]]


def to_json(fit: Record) -> str:
    covariance, steps = fit._covariance, fit._steps
    return seal(
        {
            "formula": fit.formula,
            "coefficients": {"names": fit.names, "estimates": fit.coef.values.tolist()},
            "terms": _terms_state(fit._design.terms),
            "design": _design_state(fit._design),
            "moments": fit._core.moments.state(),
            "covariance": None if covariance is None else _covariance_state(covariance),
            "remarks": fit._remarks,
            "steps": None if steps is None else _steps_state(steps),
        }
    )


def from_json(cls: type[F], text: str | bytes, functions: Functions | None) -> F:
    model, given = unseal(text), make_recipe(None, None, None, None, functions).functions
    try:
        needed = _texts(model["design"]["functions"])
        if not (absent := [name for name in needed if name not in given]):
            return _restore(cls, model, given)
    except KeyError as error:
        raise damaged(f"it lacks {error}") from None
    except _MISSHAPEN as error:
        raise damaged(str(error).partition("\n")[0].rstrip(".")) from None
    raise LinmodError(
        f"The model calls your own {listed(f'{name}()' for name in absent)}, and a saved model "
        f"holds no code. Pass functions={{{absent[0]!r}: ...}} to from_json()."
    )


# What building on values of the wrong type or size can raise.
_MISSHAPEN = (ValueError, TypeError, IndexError, AttributeError, ArithmeticError, RecursionError)


def reduce(fit: Record) -> tuple[Any, ...]:
    """The same state, for pickle, which stores the user's functions as it does any other."""
    return unpickle, (zlib.compress(to_json(fit).encode()), _own_functions(fit._design))


def unpickle(packed: bytes, functions: Functions) -> Record:
    """Pickles name this function, so it has to keep its name and its module."""
    from .fit import Fit

    try:
        text = zlib.decompress(packed)
    except zlib.error:
        raise damaged("its pickle cannot be unpacked") from None
    return from_json(Fit, text, functions)


def _restore(cls: type[F], model: dict[str, Any], functions: Functions) -> F:
    design = _read_design(model["design"], _read_terms(model["terms"]), functions)
    moments = design.layout().restore(model["moments"])
    _require(design.names == model["coefficients"]["names"], "its coefficients have other names")
    covariance, steps = model["covariance"], model["steps"]
    fit = cls._of(moments.solve(), design, None)._with(
        _covariance=None if covariance is None else _read_covariance(covariance, len(design.names)),
        _remarks=_texts(model["remarks"]),
        _steps=None if steps is None else Table(dict(steps["columns"]), title=str(steps["title"])),
    )
    saved = np.array(model["coefficients"]["estimates"], dtype=float).reshape(len(design.names))
    if fit.digits >= _core.PROMISED_DIGITS and fit.sigma > 0:
        # A later solver may differ in its last digits.
        slack = 1e-6 * np.maximum(np.abs(saved), fit._core.standard_errors())
        agree = np.isclose(saved, fit.coef.values, 0, np.nan_to_num(slack), equal_nan=True)
        _require(agree.all(), "its coefficients do not follow from its moments")
    return fit


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _texts(items: Any) -> tuple[str, ...]:
    _require(isinstance(items, list) and set(map(type, items)) <= {str}, "it lacks a list of text")
    return tuple(items)


def _terms_state(terms: Terms) -> dict[str, Any]:
    """The terms by index: a formula, parsed again, could number its variables otherwise."""

    def written(expr: Expr | None) -> dict[str, str]:
        if isinstance(expr, Name):
            return {"column": expr.name}
        assert expr is not None, "a fit has a response"
        return {"expression": _exact_text(expr)}

    return {
        "response": written(terms.response),
        "variables": [written(variable) for variable in terms.variables],
        "terms": terms.terms,
        "intercept": terms.intercept,
        "offsets": [written(offset) for offset in terms.offsets],
    }


def _exact_text(expr: Expr) -> str:
    """An expression's label, but with its numbers in full where that rounds them."""
    if isinstance(expr, Number) and float(str(expr)) != expr.value:
        return repr(expr.value)
    return "".join([x if isinstance(x, str) else _exact_text(x) for x in expr._pieces()])


def _read_terms(state: dict[str, Any]) -> Terms:
    def read(item: dict[str, Any]) -> Expr:
        if "column" in item:
            return Name(_texts([item["column"]])[0])
        return parse_expression(item["expression"])

    variables, terms = tuple(map(read, state["variables"])), tuple(map(tuple, state["terms"]))
    known = range(len(variables))
    _require(all(i in known for term in terms for i in term), "a term has an unknown variable")
    offsets = tuple(map(read, state["offsets"]))
    return Terms("", read(state["response"]), variables, terms, state["intercept"], offsets)


def _called(terms: Terms) -> set[str]:
    roots = [root for root in (terms.response, *terms.variables, *terms.offsets) if root]
    return {node.function for root in roots for node in walk(root) if isinstance(node, Call)}


def _own_functions(design: Design) -> dict[str, Callable[..., Any]]:
    called = _called(design.terms)
    return {name: f for name, f in design.recipe.functions.items() if name in called}


class _Watched(dict[str, Any]):
    """A dictionary that notes which of its keys are read."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self._read: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return super().get(key, default)

    def used(self) -> dict[str, Any]:
        return {key: value for key, value in self.items() if key in self._read}


def _rebuild(terms: Terms, recipe: Recipe, learnt: dict[str, Any]) -> Design:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinmodWarning)  # they were given at the fit
        return build_design(terms, recipe, None, learnt)


def _design_state(design: Design) -> dict[str, Any]:
    # A fit may have inherited what a wider model learnt, so see what building it really reads.
    kinds, recipe = _Watched(design.learnt["kinds"]), design.recipe
    learnt = _Watched({**design.learnt, "kinds": kinds})
    _rebuild(design.terms, recipe, learnt)
    return {
        "columns": list(kinds.used().items()),
        "learnt": {key: value for key, value in learnt.used().items() if key != "kinds"},
        "weights": recipe.weights,
        "subset": recipe.subset,
        "baseline": {key: level_name(level) for key, level in recipe.baseline.items()},
        "functions": list(_own_functions(design)),
        "positional": POSITIONAL in design.learnt,
        **_matrix_state(design),
    }


def _matrix_state(design: Design) -> dict[str, list[str]]:
    """After a change of terms, where each column is in the matrix that was first fitted."""
    if design.learnt.get(POSITIONAL, True) is True:
        return {}
    read = columns_in_use(design)
    return {"matrix": [name if name in read else "" for name in matrix_columns(design)]}


def _read_design(state: dict[str, Any], terms: Terms, functions: Functions) -> Design:
    kinds, learnt = dict(state["columns"]), dict(state["learnt"])
    _require(set(kinds.values()) <= KIND_WORDS.keys(), "a column is of an unknown kind")
    for key, value in learnt.items():
        if key.startswith(("levels of ", "unlabelled levels of ")):
            _require(len(set(_texts(value))) == len(value), f"the {key} repeat")
        elif key.startswith("width of "):
            _require(0 <= value <= _core.MAX_COEFFICIENTS, f"the {key} is impossible")
        else:
            _require(np.isfinite(np.array(value, dtype=float)).all(), f"the {key} is not finite")
    learnt["kinds"] = kinds
    if state["positional"]:
        learnt[POSITIONAL] = list(_texts(state["matrix"])) if "matrix" in state else True
    # A function given now must not take the place of a built-in one that the model was fitted with.
    built_in = _called(terms) - set(state["functions"])
    own = {name: f for name, f in functions.items() if name not in built_in}
    recipe = Recipe(state["weights"], state["subset"], dict(state["baseline"]), own)
    return _rebuild(terms, recipe, learnt)


def _covariance_state(covariance: Covariance) -> dict[str, Any]:
    return {
        "name": covariance.name,
        "df": np.asarray(covariance.df).item(),
        "meat": covariance.meat.tolist(),
        "undefined": covariance.undefined.tolist(),
        "notes": covariance.notes,
    }


def _read_covariance(state: dict[str, Any], width: int) -> Covariance:
    meat = np.array(state["meat"], dtype=float).reshape(width, width)
    undefined = np.array(state["undefined"], dtype=float).reshape(len(state["undefined"]), width)
    is_possible = np.isfinite(meat).all() and np.isfinite(undefined).all() and state["df"] >= 0
    _require(is_possible, "its covariance holds impossible numbers")
    return Covariance(str(state["name"]), meat, state["df"], undefined, _texts(state["notes"]))


def _steps_state(steps: Table) -> dict[str, Any]:
    return {"title": steps.title, "columns": [[name, steps[name].tolist()] for name in steps]}
