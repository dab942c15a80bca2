"""The figures of many fits, held in a few flat arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linmod import _core
from linmod.data import Floats, Indices

# The columns of the core's statistics.
_STATISTICS = (
    "n",
    "rank",
    "df_resid",
    "sigma",
    "r2",
    "adj_r2",
    "f",
    "loglik",
    "ss_model",
    "ss_resid",
    "digits",
)


class Wording(NamedTuple):
    """The text that goes with a batch. It waits until a table is asked for."""

    names: Sequence[Sequence[str]]  # the different lists of coefficient names
    which: Indices  # the list of each fit
    errors: dict[int, str]  # by position in the batch


class Batch(NamedTuple):
    """Fits that were made together. One that failed has no coefficients, and NaN statistics."""

    numbers: Indices
    widths: Indices
    coef: Floats
    se: Floats
    statistics: Floats
    wording: Callable[[], Wording]

    @classmethod
    def of_table(
        cls, numbers: Any, table: dict[str, Any], wording: Callable[[], Wording]
    ) -> "Batch":
        arrays = (table[name] for name in ("widths", "coef", "se", "statistics"))
        return cls._make((np.asarray(numbers), *arrays, wording))

    @classmethod
    def of_fit(cls, number: int, solution: _core.Solution, names: Sequence[str]) -> "Batch":
        own = solution.statistics()
        statistics = np.array(
            [[*(getattr(own, name) for name in _STATISTICS[:-1]), solution.digits]]
        )
        figures = solution.coefficients(), solution.standard_errors(), statistics
        return cls(np.array([number]), np.array([len(names)]), *figures, alike(names, 1))

    @classmethod
    def of_error(cls, number: int, error: str, names: Sequence[str]) -> "Batch":
        figures = np.empty(0), np.empty(0), np.full((1, len(_STATISTICS)), np.nan)
        return cls(np.array([number]), np.array([0]), *figures, alike(names, 1, error))


def alike(names: Sequence[str], count: int, error: str = "") -> Callable[[], Wording]:
    """The wording of fits that share their coefficients' names."""
    return lambda: Wording([names], np.zeros(count, int), {0: error} if error else {})


def _starts(lengths: Any) -> Indices:
    starts: Indices = np.cumsum(lengths) - lengths
    return starts


class Results:
    """Batches joined, by the fits' numbers. A later batch replaces what an earlier one has."""

    def __init__(self, count: int, batches: Sequence[Batch]) -> None:
        slots, which = np.empty(count, int), np.empty(count, int)
        names: list[Sequence[str]] = []
        self.errors: dict[int, str] = {}
        filled = 0
        for batch in batches:
            wording = batch.wording()
            slots[batch.numbers] = np.arange(filled, filled + len(batch.numbers))
            which[batch.numbers] = len(names) + wording.which
            filled += len(batch.numbers)
            names += wording.names
            self.errors |= {int(batch.numbers[i]): text for i, text in wording.errors.items()}

        statistics = np.concatenate([batch.statistics for batch in batches])[slots]
        self.statistics = dict(zip(_STATISTICS, statistics.T, strict=True))
        self.has_failed = np.isnan(self.statistics["n"])
        self.errors = {i: text for i, text in self.errors.items() if self.has_failed[i]}
        # Every coefficient of a failed fit is read from the NaN at the end.
        self._coef = np.concatenate([*(batch.coef for batch in batches), [np.nan]])
        self._se = np.concatenate([*(batch.se for batch in batches), [np.nan]])
        self._starts = _starts(np.concatenate([batch.widths for batch in batches]))[slots]
        lengths = np.array([len(own) for own in names])
        self._names = np.array([name for own in names for name in own], dtype=object)
        self._name_starts, self._widths = _starts(lengths)[which], lengths[which]

    def coefficients(self, numbers: Indices) -> tuple[Indices, NDArray[Any], Floats, Floats]:
        """For each coefficient of these fits: the fit's position, its name, estimate and error."""
        widths = self._widths[numbers]
        positions = np.repeat(np.arange(len(numbers)), widths)
        within, owners = np.arange(len(positions)) - _starts(widths)[positions], numbers[positions]
        places = np.where(self.has_failed[owners], -1, self._starts[owners] + within)
        names = self._names[self._name_starts[owners] + within]
        return positions, names, self._coef[places], self._se[places]

    def statuses(self) -> NDArray[Any]:
        """For each fit, "ok" or the gravest of its troubles."""
        figures = self.statistics
        troubles = {
            "few digits": figures["digits"] < _core.PROMISED_DIGITS,
            "aliased": figures["rank"] < self._widths,
            "perfect fit": figures["sigma"] == 0,
            "constant response": np.isnan(figures["r2"]),
            "too few rows": figures["df_resid"] == 0,
        }
        gravest = np.zeros(len(self._widths), int)
        for index, has_it in enumerate(troubles.values(), 1):
            gravest[has_it] = index
        statuses: NDArray[Any] = np.array(["ok", *troubles], dtype=object)[gravest]
        for number, error in self.errors.items():
            statuses[number] = f"failed: {error.splitlines()[0].partition('. ')[0].rstrip('.')}"
        return statuses

    def agrees_with(self, number: int, solution: _core.Solution) -> bool:
        """Whether a fit that was made again is the same, to within the digits that both have."""
        _, _, coef, se = self.coefficients(np.array([number]))
        n, sigma = solution.statistics().n, solution.statistics().sigma
        if n != self.statistics["n"][number] or len(coef) != len(solution.coefficients()):
            return False
        digits = min(solution.digits, self.statistics["digits"][number], _core.PROMISED_DIGITS)
        # A perfect fit has no errors to measure its zero coefficients against.
        floor = se if sigma > 0 else np.fmax.reduce(np.abs(coef), initial=0)
        slack = np.nan_to_num(10 ** (1 - digits) * np.fmax(np.abs(coef), floor))
        pairs = (coef, solution.coefficients()), (se, solution.standard_errors())
        return all(np.isclose(old, new, 0, slack, equal_nan=True).all() for old, new in pairs)
