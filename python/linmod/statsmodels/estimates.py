"""Linear combinations of the parameters, with their errors and tests."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from linmod.data import Floats
from linmod.errors import warn
from linmod.estimate.arithmetic import norms
from linmod.estimate.combinations import whiten
from linmod.estimate.precise import multiply
from linmod.inference.equations import restrictions

from .covariance import Sandwich
from .problem import Problem


def _split(text: str, sign: str) -> list[str]:
    """The pieces between signs that are outside all brackets, since names may hold signs too."""
    depths = accumulate((char in "([") - (char in ")]") for char in text)
    cuts = [at for at, depth in enumerate(depths) if text[at] == sign and not depth]
    return [text[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(text)])]


def _equations(text: str) -> Iterator[str]:
    """patsy may bracket an equation, and it reads `a = b = c` as `a = b, b = c`."""
    for piece in _split(text, ","):
        is_bracketed = piece[:1] + piece[-1:] == "()" and len(_split(piece, "=")) == 1
        sides = _split(piece[1:-1] if is_bracketed else piece, "=")
        yield from [" = ".join(pair) for pair in pairwise(sides)] or [piece]


class Estimates(NamedTuple):
    """The parameters under one covariance. Each row of a `matrix` is a combination of them."""

    problem: Problem
    sandwich: Sandwich

    def read(self, hypotheses: Any) -> tuple[Floats, Floats]:
        """R and q of R b = q, from text, R alone, or the pair."""
        is_pair = type(hypotheses) is tuple and len(hypotheses) == 2
        matrix, values = hypotheses if is_pair else (hypotheses, None)
        texts = [matrix] if isinstance(matrix, str) else matrix
        if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
            matrix = [equation for text in texts for equation in _equations(text)]
        names = [str(name) for name in self.problem.names]
        return restrictions(matrix, None if values is None else np.ravel(values), names, {})

    def _rows(self, matrix: Floats | None) -> Floats:
        """Combinations of the parameters, as combinations of the fit's own coefficients."""
        each = self.problem.least_norm(np.eye(len(self.problem.names))).T
        return each if matrix is None else matrix @ each

    def covariance(self, matrix: Floats | None = None) -> Floats:
        fit = self.sandwich.fit
        whitened = whiten(fit.solution, fit.covariance, self._rows(matrix))[1]
        covariance = fit.covariance.between(multiply(whitened, fit.sigma))
        undefined = fit.covariance.is_undefined(whitened)
        covariance[undefined] = covariance[:, undefined] = np.nan
        return covariance

    def errors(self, matrix: Floats | None = None) -> Floats:
        """The standard errors of the combinations, or by default of the parameters."""
        if matrix is None and self.problem.null_space is None:
            return np.abs(self.problem.as_parameters(self.sandwich.fit.se.values))
        return self.sandwich.fit.combine(self._rows(matrix)).errors

    def chi_squared(self, matrix: Floats, targets: Any = 0.0) -> tuple[float, int]:
        """Wald's statistic, and the number of independent constraints."""
        problem, fit, count = self.problem, self.sandwich.fit, len(matrix)
        whitened = problem.root @ matrix.T
        if not (count and fit.sigma > 0) or fit.covariance.is_undefined(whitened).any():
            return math.nan, count
        lengths = norms(whitened)
        if lengths.all() and np.linalg.matrix_rank(whitened / lengths, 1e-12) == count:
            statistic = count * fit.wald(self._rows(matrix), targets)
            if not math.isnan(statistic):
                return statistic, count
        departures = matrix @ problem.params - targets
        values, vectors = np.linalg.eigh(self.covariance(matrix))
        kept = np.abs(values) > 1e-13 * np.abs(values).max()
        if (rank := int(kept.sum())) < count:
            warn(
                f"The covariance of the {count} constraints has rank {rank}, so {rank} are tested."
            )
        statistic = float(np.sum((departures @ vectors[:, kept]) ** 2 / values[kept]))
        return (statistic, rank) if rank else (math.nan, count)
