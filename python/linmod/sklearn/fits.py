"""The `Fit` of each target of an estimator, made only if it is asked for."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Array, Floats
from linmod.errors import LinmodError, UnavailableError
from linmod.estimate.arrays import matrix_model
from linmod.estimate.record import History, LeastSquares
from linmod.gradient.fit import GradientFit
from linmod.model.fit import Fit
from linmod.reduced import fit_columns

from .solvers import Settings, SolvedTargets

AnyFit: TypeAlias = Fit | GradientFit

# A pickle stays small and quick: past these, it has the coefficients and no fits.
_MOST_PICKLED_TARGETS = 100
_MOST_PICKLED_MOMENTS = 1_000_000

_CONSTRAINED = (
    "The slopes were kept from being negative, and columns held at zero are left out. "
    "Errors and tests take no account of that choice."
)


class KnownFits:
    """Fits that are made already, or the reason why there are none."""

    def __init__(self, fits: Sequence[AnyFit] = (), reason: str = "") -> None:
        self._fits, self._reason = list(fits), reason

    def get(self) -> list[AnyFit]:
        if self._reason:
            raise UnavailableError(
                f"This estimator has no fit_, because {self._reason}. Use linmod.ols(X, y)."
            )
        return self._fits

    def __reduce__(self) -> tuple[object, ...]:
        return KnownFits, (self._fits, self._reason)


class LazyFits:
    """It borrows the rows, as a `Fit` does, and leaves them out of its pickle."""

    def __init__(
        self,
        rows: tuple[Array, Array, Floats | None],
        names: Sequence[str] | None,
        options: Settings,
        solution: SolvedTargets,
    ) -> None:
        self._x, self._y, self._weights = rows
        self._names, self._intercept = names, options.intercept
        self._free = solution.slopes > 0 if options.positive else None
        self._first = solution.first if self._y.shape[1] == 1 else None
        self._fingerprint = self._take_fingerprint()
        self._known: KnownFits | None = None

    def _take_fingerprint(self) -> _core.Fingerprint:
        """What shows a change in the rows, if they will have to be read again."""
        parts = [part for part in (self._x, self._y, self._weights) if part is not None]
        return _core.Fingerprint.of(parts if self._first is None else [], len(self._x))

    def _settle(self) -> KnownFits:
        if self._known is None and not self._take_fingerprint().has_same_order(self._fingerprint):
            return KnownFits(reason="its data have changed since it was fitted")
        if self._known is None:
            try:
                self._known = KnownFits([self._fit(target) for target in range(self._y.shape[1])])
            except LinmodError as error:
                self._known = KnownFits(reason=f"its data make no model ({error})")
        return self._known

    def get(self) -> list[AnyFit]:
        return self._settle().get()

    def _fit(self, target: int) -> Fit:
        x, y = self._x, self._y[:, target]
        names = self._names or [f"x{column + 1}" for column in range(x.shape[1])]
        if self._free is not None:
            free = np.flatnonzero(self._free[:, target]).tolist()
            x, names = x[:, free], [names[column] for column in free]
        source, terms, recipe = matrix_model(x, y, self._intercept, self._weights, names)
        solution = self._first or fit_columns(x, y, self._intercept, self._weights)
        history = History(() if self._free is None else (_CONSTRAINED,))
        design = source.read(terms, recipe).design
        return Fit(LeastSquares(solution, design, source, history=history))

    def __reduce__(self) -> tuple[object, ...]:
        width, targets = self._x.shape[1], self._y.shape[1]
        if targets > _MOST_PICKLED_TARGETS or targets * width**2 > _MOST_PICKLED_MOMENTS:
            return KnownFits, ((), "so many fits, or such wide ones, are not pickled")
        return self._settle().__reduce__()
