"""From predictions of a transformed response back to the response itself."""

import math
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from linmod import _core
from linmod.data import Floats
from linmod.design import Design, Program
from linmod.design.calculus import Derivative
from linmod.design.inputs import NumberInput
from linmod.errors import LinmodError
from linmod.estimate.record import Estimate, Smearing
from linmod.estimate.rows import Rows
from linmod.formula import Name

from .model_rows import Supplied

_INVERSES = {"log": "exp", "log1p": "expm1", "asinh": "sinh", "atanh": "tanh", "asin": "sin"}
_INVERSES |= {"exp": "log", "expm1": "log1p", "sinh": "asinh"}
_LOGARITHMS = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}
# So many points share the residuals' first 23 moments.
_POINTS = 12


class Inverse:
    """A response's transform, undone step by step, as a program of one input."""

    def __init__(self, design: Design, is_monotone: bool = False) -> None:
        self._program = Program()
        self._node = self._program.read(Supplied("prediction", np.empty(0)))
        self._is_monotone = is_monotone  # whether a root below zero counts as zero
        self._curves: list[str] = []
        self._slope = 1.0  # of the steps before the first curve
        model, node = design.program.copy(), design.response
        while (inner := self._undo(model, node)) is not None:
            node = inner
        function, operands, _ = model.nodes[node] or ("", (node,), ())
        # What is left is a column, or a ratio or the like of two.
        sources = [model.inputs.get(operand) for operand in operands]
        is_plain = all(isinstance(own, NumberInput) and own.kind == "number" for own in sources)
        if not (is_plain and function in ("", "+", "-", "*", "/")):
            raise LinmodError(
                f"The response {design.terms.response} has no inverse that is known here. "
                "Predict on its own scale, and undo that yourself."
            )

    @property
    def is_linear(self) -> bool:
        return not self._curves

    @property
    def rate(self) -> float | None:
        """For a logarithm, the r for which the response is linear in exp(r * prediction)."""
        is_logarithm = len(self._curves) == 1 and self._curves[0] in _LOGARITHMS
        return self._slope * _LOGARITHMS[self._curves[0]] if is_logarithm else None

    def _undo(self, model: Program, node: int) -> int | None:
        """Undoes a node's own function, and gives its operand."""
        function, operands, _ = model.nodes[node] or ("", (), ())
        varying = [operand for operand in operands if not model.is_constant(operand)]
        apply, number, value = self._program.apply, self._program.constant, self._node
        if function == "*" and len(varying) == 2:
            powers = ((base, k) for base in sorted(model.upstream(varying)) for k in range(2, 9))
            base, k = next((own for own in powers if model.power(*own) == node), (None, 1))
            return None if base is None else self._curved(function, self._root(k), base)
        if len(varying) != 1:
            return None
        if function in _INVERSES:
            return self._curved(function, apply(_INVERSES[function], value), *varying)
        if function in _LOGARITHMS:
            return self._curved(function, apply("^", number(float(function[3:])), value), *varying)
        if function == "sqrt":
            value = apply("pmax", value, number(0)) if self._is_monotone else value
            return self._curved(function, apply("*", value, value), *varying)
        if function not in ("+", "-", "*", "/", "^"):
            return None
        is_first = operands[0] == varying[0]
        constant = model.at(operands[is_first])
        if not constant and function not in "+-":
            return None
        if function == "^":
            return self._curved(function, self._root(constant), *varying) if is_first else None
        if function == "/" and not is_first:
            return self._curved(function, apply("/", number(constant), value), *varying)
        if function == "-" and not is_first:
            self._node, slope = apply("-", number(constant), value), -1.0
        else:
            opposite = {"+": "-", "-": "+", "*": "/", "/": "*"}[function]
            self._node = apply(opposite, value, number(constant))
            slope = constant if function == "/" else 1 / constant if function == "*" else 1.0
        self._slope *= 1 if self._curves else slope
        return varying[0]

    def _root(self, power: float) -> int:
        apply, number = self._program.apply, self._program.constant
        is_polynomial = (1 / power).is_integer() and power > 0 and not self._is_monotone
        base = self._node if is_polynomial else apply("pmax", self._node, number(0))
        return apply("^", base, number(1 / power))

    def _curved(self, function: str, undone: int, operand: int) -> int:
        self._curves.append(function)
        self._node = undone
        return operand

    def __call__(self, values: Floats) -> Floats:
        return self._at(self._node, values)

    def slope(self, values: Floats) -> Floats:
        node = Derivative(self._program, {0: 1.0})(self._node)
        assert node is not None
        return self._at(node, values)

    def _at(self, node: int, values: Floats) -> Floats:
        return _core.evaluate(self._program.nodes, node, [values], len(values))[0]  # type: ignore[no-any-return]


class ResponseScale(NamedTuple):
    inverse: Inverse
    monotone: Inverse
    smearing: Smearing

    def means(self, predictions: Floats) -> Floats:
        """Duan's estimate: the mean of the inverse at the prediction plus each residual."""
        pairs = zip(*self.smearing, strict=True)
        return np.asarray(sum(share * self.inverse(predictions + at) for at, share in pairs))

    def intervals(self, limits: Floats) -> Floats:
        """From and to the rows `fit se lower upper`."""
        centre, se, *ends = limits
        pairs = zip(*self.smearing, strict=True)
        slope = sum(share * self.inverse.slope(centre + at) for at, share in pairs)
        lower, upper = np.sort(list(map(self.monotone, ends)), axis=0)
        # The inverse of a reciprocal passes through infinity where an interval holds zero.
        median = self.monotone(centre)
        is_broken = (median < lower) | (median > upper)
        kept = np.where(is_broken, np.nan, [lower, upper])
        return np.array([self.means(centre), np.abs(slope) * se, *kept])


def response_scale(fit: Estimate) -> ResponseScale | None:
    """None if the response is a bare column."""
    if isinstance(fit.design.terms.response, Name):
        return None
    inverse = Inverse(fit.design)
    smearing = Smearing((0.0,), (1.0,)) if inverse.is_linear else _smearing(fit, inverse)
    return ResponseScale(inverse, Inverse(fit.design, is_monotone=True), smearing)


def smearing_to_save(fit: Estimate) -> Smearing | None:
    """None if there is no call for it, or if the residuals are not to be had."""
    try:
        scale = response_scale(fit)
    except LinmodError:
        return None
    return None if scale is None or scale.inverse.is_linear else scale.smearing


_known: WeakKeyDictionary[Estimate, Smearing] = WeakKeyDictionary()


def _smearing(fit: Estimate, inverse: Inverse) -> Smearing:
    if fit.smearing is None and fit not in _known:
        rate, purpose = inverse.rate, 'predict(scale="response")'
        points, weights = fit.over_rows(purpose, partial(_of_rows, rate), partial(_merged, rate))
        # With as many points as rows, a saved model would hold the residuals themselves.
        points, weights = _condensed(points, weights, rate, min(_POINTS, max(fit.n // 4, 2)))
        _known[fit] = Smearing(tuple(points.tolist()), tuple((weights / weights.sum()).tolist()))
    return fit.smearing or _known[fit]


def _of_rows(rate: float | None, fit: Estimate, rows: Rows) -> Floats:
    residuals, weights = fit.solution.per_row(rows.inputs, rows.role, ["residual", "weight"])
    return _condensed(residuals[weights > 0], weights[weights > 0], rate)


def _merged(rate: float | None, first: Floats, second: Floats) -> Floats:
    points, weights = np.concatenate([first, second], axis=1)
    return _condensed(points, weights, rate)


def _condensed(points: Floats, weights: Floats, rate: float | None, count: int = _POINTS) -> Floats:
    """A few points over their weights, with the same mean of exp(rate * point) or of low powers."""
    if not len(points):
        return np.empty((2, 0))
    total = weights.sum()
    if rate is not None:
        top = (rate * points).max()
        mean = np.sum(weights * np.exp(rate * points - top)) / total
        return np.array([[(top + math.log(mean)) / rate], [total]])
    # Gauss's quadrature, from the recurrence of the polynomials that are orthonormal over them.
    unit = np.abs(points).max() or 1.0
    x, now, before = points / unit, np.sqrt(weights / total), np.zeros(len(points))
    centres, norms = list[float](), [0.0]
    while len(centres) < count and (len(norms) == 1 or norms[-1] > 1e-8):
        raised = x * now - norms[-1] * before
        centres.append(np.sum(raised * now))
        raised -= centres[-1] * now
        norms.append(math.sqrt(np.sum(raised * raised)))
        now, before = raised / (norms[-1] or 1.0), now
    roots, vectors = np.linalg.eigh(np.diag(centres) + np.diag(norms[1:-1], -1))
    return np.array([roots * unit, vectors[0] ** 2 * total])
