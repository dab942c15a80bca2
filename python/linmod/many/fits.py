"""`Fits`: a mapping from keys to fits, with results over all of them."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Literal

import numpy as np

from linmod.caching import cached_property
from linmod.data import Array, Data, Floats, Frame, UserFrame, VectorLike
from linmod.errors import ChangedDataError, DataError, LinmodError, choose, counted, warn
from linmod.estimate.covariance import Rule
from linmod.estimate.notes import warn_of
from linmod.estimate.robust import with_covariance
from linmod.estimate.rules import make_rule, name_clusters, rule_of
from linmod.model.figures import Immutable
from linmod.model.fit import Fit
from linmod.report.table import Table
from linmod.sources import InMemory

from . import tables
from .fitter import Fitter
from .keys import Keys
from .results import Results


class Fits(Immutable, Mapping[Hashable, Fit]):
    """Many fits of one formula, as `lm_by` and `lm_each` return them.

    The tables cover them all, under one coding of the factors. `fits[key]` makes that one `Fit`
    from the data, with the levels, the warnings or the error that `lm` gives for it alone.
    Results for each row are arrays in the input's order; for `lm_each` they are tables, with a
    column for each response. They raise if the data have changed. A pickle keeps no rows.
    """

    # A pickle has no fitter, and one of version 0.1 has no rule either.
    _fitter: Fitter | None = None
    _rule = Rule()

    def __init__(
        self, keys: Keys, fitter: Fitter, rule: Rule | None = None, frame: Frame | None = None
    ) -> None:
        """`frame` holds the fitter's rows, with any clusters that the covariance's `rule` names."""
        self.formula = fitter.terms.formula
        self._intercept = fitter.terms.intercept
        self._keys, self._fitter = keys, fitter
        self._rule, self._frame = rule or rule_of(fitter.recipe), frame or fitter.frame
        self._made: dict[int, Fit] = {}
        if self._rule.kind != "classical":
            self._results = fitter.results(self._rule, self._frame)

    def _rows(self, purpose: str) -> Fitter:
        if self._fitter is None:
            raise DataError(
                f"{purpose} needs the rows, and a pickle of many fits keeps only their tables. "
                "Fit them again, or pickle each Fit that you need."
            )
        return self._fitter

    @cached_property
    def _results(self) -> Results:
        return self._rows("A table").results(self._rule, self._frame)

    def __len__(self) -> int:
        return self._keys.count

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._keys.numbers)

    def __contains__(self, key: object) -> bool:
        return self._keys.find(key) is not None

    def __getitem__(self, key: Hashable) -> Fit:
        number = self._keys.number_of(key)
        if number not in self._made:
            fitter = self._rows("A Fit")
            try:
                own = fitter.alone(number, self._frame)
                self._made[number] = Fit(with_covariance(warn_of(own), self._rule))
            except ChangedDataError:
                raise
            except LinmodError as error:
                raise DataError(f"There is no fit for {key!r}. {error}") from None
        return self._made[number]

    @property
    def errors(self) -> dict[Hashable, str]:
        """For each key at which `fits[key]` raises, the reason."""
        errors = self._results.errors | self._refusals
        return {key: errors[i] for key, i in self._keys.numbers.items() if i in errors}

    @cached_property
    def _refusals(self) -> dict[int, str]:
        """A group that lacks a level may have figures here, though `lm` refuses it alone."""
        refusals: dict[int, str] = {}
        for numbers in self._results.lacking_levels() if self._fitter else ():
            try:
                self._rows("errors").alone(numbers[0], self._frame)
            except LinmodError as error:
                refusals |= dict.fromkeys(numbers, str(error))
        return refusals

    @cached_property
    def coef(self) -> Table:
        """A row for each key, and a column for each coefficient; NaN where a fit has none."""
        return tables.wide(self._keys, self._results, "coef")

    @cached_property
    def se(self) -> Table:
        """The standard errors, likewise."""
        return tables.wide(self._keys, self._results, "se", tables.covariance_note(self._rule))

    def tidy(self, level: float = 0.95) -> Table:
        """A row for each coefficient: the key, `term`, the columns of `Fit.tidy`, and `status`."""
        return tables.tidy(self._keys, self._results, self._rule, level)

    def glance(self) -> Table:
        """A row for each fit: its key, the statistics of `Fit.glance`, and its `status`."""
        return tables.glance(self._keys, self._results, self._rule, self._intercept)

    def average(self, lags: int | None = None, level: float = 0.95) -> Table:
        """Fama and MacBeth's mean of each coefficient over the fits, with the columns of `tidy`.

        Each error comes from how the coefficient varies among the fits that have it.

        Args:
            lags: For Newey-West errors, as `with_vcov("HAC")` has them, in the order of the keys.
            level: The confidence level of the limits.
        """
        return tables.average(self._keys, self._results, lags, level)

    @cached_property
    def _per_row(self) -> tuple[Floats | Table, Floats | Table]:
        fitter = self._rows("A result for each row")
        return fitter.fitted_and_residuals(fitter.frame)

    @property
    def fitted(self) -> Floats | Table:
        """Each row's fitted value under its own fit; NaN if it is incomplete, or that failed."""
        return self._per_row[0]

    @property
    def residuals(self) -> Floats | Table:
        """Each row's residual, likewise."""
        return self._per_row[1]

    def predict(
        self, new: Data = None, *, by: VectorLike = None, unseen: Literal["error", "nan"] = "error"
    ) -> Floats | Table:
        """Predict each row by its own group's fit, or each response by its own.

        A row is NaN, with a warning, if that fit cannot estimate it, as for a level that it lacks.

        Args:
            new: Rows in memory, with the columns of the key. By default, the fitted rows.
            by: The new rows' keys, where those are not columns of the same names.
            unseen: Whether a key or a level that no fit has is an error, or gives NaN.
        """
        choose("unseen", unseen, ("error", "nan"))
        if new is None:
            return self.fitted
        values, is_inestimable = self._rows("predict()").predict(new, by, unseen == "nan")
        if count := int(np.count_nonzero(is_inestimable)):
            warn(
                f"{counted(count, 'row')} cannot be estimated and will be NaN, first row "
                f"{is_inestimable.argmax()} (counting from 0): its own fit lacks one of its "
                "levels, or had an aliasing relation that it breaks."
            )
        return values

    def augment(self) -> UserFrame:
        """The data, in their own kind of frame, with `fitted` and `residuals` added.

        For `lm_each` the columns are named as `fitted_y` and `residuals_y`.
        """
        fitter, columns = self._rows("augment()"), dict[str, Array]()
        frame = fitter.frame.reopened()
        if frame.count_rows() != fitter.frame.count_rows():
            raise ChangedDataError
        fitted, residuals = fitter.fitted_and_residuals(frame)
        for name, own in (("fitted", fitted), ("residuals", residuals)):
            each = {f"{name}_{y}": own[y] for y in own} if isinstance(own, Table) else {name: own}
            columns |= each
        return frame.with_columns(columns)

    def with_vcov(
        self,
        kind: str | None = None,
        *,
        lags: int | None = None,
        cluster: VectorLike = None,
        reps: int | None = None,
        seed: int | None = None,
    ) -> "Fits":
        """The same fits, each with the covariance that `Fit.with_vcov` would give it.

        Errors are NaN for a fit that can have none, as with one cluster. HC0 to HC3, one cluster
        variable, and HAC in the order of the rows are found for all the fits at once. The others,
        and any with effects or instruments, take about the time of an `lm` for each fit.
        """
        fitter = self._rows("with_vcov()")
        frame = fitter.frame if cluster is None else fitter.frame.reopened()
        rule = make_rule(kind, name_clusters(InMemory(frame), cluster), lags, reps, seed)
        return Fits(self._keys, fitter, rule, frame)

    def __repr__(self) -> str:
        return repr(tables.overview(self._keys, self._results, self.formula))

    def _repr_html_(self) -> str:
        return tables.overview(self._keys, self._results, self.formula)._repr_html_()

    # A mapping's own comparison would make every fit.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getstate__(self) -> dict[str, object]:
        """The tables and the fits that were made, and no rows."""
        kept = ("formula", "_intercept", "_keys", "_made", "_rule", "_results", "_refusals")
        return {name: getattr(self, name) for name in kept}
