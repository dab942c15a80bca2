"""`Fits`: a mapping from keys to fits, with tables over all of them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from linmod.errors import DataError, LinmodError, listed
from linmod.estimate.record import information
from linmod.estimate.tails import f_tail
from linmod.inference.tables import GLANCE, inference
from linmod.model.fit import Fit
from linmod.report.labels import UnknownNameError
from linmod.report.table import Table

from .keys import Keys
from .results import Batch, Results


class Fits(Mapping[Any, Fit]):
    """Many fits of one formula, as `lm_by` and `lm_each` return them.

    `tidy()` and `glance()` cover them all. `fits[key]` makes that one `Fit` from the data, with
    the warnings or the error that `lm` gives.
    """

    def __init__(
        self,
        formula: str,
        intercept: bool,
        keys: Keys,
        batches: Sequence[Batch],
        refit: Callable[[int], Fit],
    ) -> None:
        self.formula = formula
        self._intercept = intercept
        self._keys = keys
        self._batches = batches
        self._refit: Callable[[int], Fit] | None = refit
        self._made: dict[int, Fit] = {}

    @cached_property
    def _results(self) -> Results:
        return Results(self._keys.count, self._batches)

    def __len__(self) -> int:
        return self._keys.count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys.numbers)

    def __contains__(self, key: object) -> bool:
        return self._keys.find(key) is not None

    def __getitem__(self, key: Any) -> Fit:
        number = self._keys.find(key)
        if number is None:
            raise UnknownNameError(
                f"There is no fit for {key!r}. The keys are {listed(map(repr, self))}."
            )
        if number not in self._made:
            self._made[number] = self._make(key, number)
        return self._made[number]

    def _make(self, key: Any, number: int) -> Fit:
        if self._refit is None:
            raise DataError(
                "A Fit needs the rows, and a pickle of many fits keeps only their tables. "
                "Fit them again, or pickle each Fit that you need."
            )
        try:
            fit = self._refit(number)
        except LinmodError as error:
            if self._results.has_failed[number]:
                raise type(error)(f"There is no fit for {key!r}. {error}") from None
        else:
            if self._results.agrees_with(number, fit.record.solution):
                return fit
        raise DataError(f"The data of {key!r} were changed after the fit. Fit them again.")

    @property
    def errors(self) -> dict[Any, str]:
        """Why each fit that failed did so, by key. For these keys, `fits[key]` raises."""
        errors = self._results.errors
        return {key: errors[i] for key, i in self._keys.numbers.items() if i in errors}

    def tidy(self, level: float = 0.95) -> Table:
        """A row for each coefficient: the key, `term`, the columns of `Fit.tidy`, and `status`."""
        results, order = self._results, self._keys.order
        positions, names, coef, se = results.coefficients(order)
        df = results.statistics["df_resid"][order][positions]
        return self._table({"term": names} | inference(coef, se, df, level), positions)

    def glance(self) -> Table:
        """A row for each fit: its key, the statistics of `Fit.glance`, and its `status`."""
        order = self._keys.order
        figures = {name: values[order] for name, values in self._results.statistics.items()}
        n, rank, loglik = figures["n"], figures["rank"], figures["loglik"]
        figures["f_p"] = f_tail(figures["f"], rank - self._intercept, figures["df_resid"])
        figures["aic"] = information(loglik, rank, 2)
        figures["bic"] = information(loglik, rank, np.log(n))
        if not self._results.errors:
            figures |= {name: figures[name].astype(int) for name in ("n", "rank", "df_resid")}
        return self._table({name: figures[name] for name in GLANCE}, slice(None))

    def _table(self, figures: dict[str, Any], positions: Any) -> Table:
        figures["status"] = self._results.statuses()[self._keys.order][positions]
        keys: dict[str, Any] = {}
        for name, values in zip(self._keys.names, self._keys.arrays, strict=True):
            while name in figures or name in keys:
                name += "_"
            keys[name] = values[positions]
        return Table(keys | figures)

    def __repr__(self) -> str:
        counts = Counter(status.partition(":")[0] for status in self._results.statuses())
        return (
            f"Linear regressions: {self.formula}, for each {' and '.join(self._keys.names)}\n"
            f"{', '.join(f'{count:,} {status}' for status, count in counts.most_common())}\n\n"
            f"{self.glance()}"
        )

    # A mapping's own comparison would make every fit.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The tables, and no rows."""
        return self.__dict__ | {"_results": self._results, "_batches": (), "_refit": None}
