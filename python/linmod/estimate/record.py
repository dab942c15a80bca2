"""`Estimate`: what an estimator hands to inference, diagnostics, plots and reports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import iadd
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from linmod import _core
from linmod.data import Floats, Frame, Mask
from linmod.design import Design
from linmod.errors import CoreError, LinmodError
from linmod.report.table import Table
from linmod.report.vector import Vector
from linmod.sources import ABSENT, Role, RowSource
from linmod.sources.source import Mark

from .arithmetic import Numeric, ratio, read_only
from .covariance import CLASSICAL, Covariance
from .rows import Rows, RowValues, joined
from .tails import f_tail, t_tails

T = TypeVar("T")


class History(NamedTuple):
    """How a fit was reached, where its formula does not show that."""

    remarks: tuple[str, ...] = ()
    steps: Table | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """A linear estimator's result.

    The solution holds the coefficients, the root K of the sandwich's bread and the degrees of
    freedom, and gives each row's residual and score. The covariance is σ² K' B K.
    """

    solution: _core.Solution
    design: Design
    source: RowSource
    covariance: Covariance = CLASSICAL
    history: History = History()  # noqa: RUF009, since it is a tuple

    method: ClassVar[str]  # the estimator's name, in messages and in saved models

    @classmethod
    def of_moments(cls, moments: _core.Moments, design: Design) -> Self:
        """The estimate with no rows, from the moments that were saved or sent."""
        return cls(moments.solve(), design, ABSENT)

    def __reduce__(self) -> tuple[object, ...]:
        """Dask sends the estimate to each worker."""
        return _received, (type(self), self.solution.moments.state(), self.design, self.covariance)

    def least_squares(self, purpose: str) -> "LeastSquares":
        """This estimate, for work that only ordinary or weighted least squares allows."""
        if not isinstance(self, LeastSquares):
            raise LinmodError(
                f"{purpose} rests on the sums of squares or the leverages of plain least squares, "
                f"which a fit by {self.method} lacks. Use test(), tidy() or the residuals."
            )
        return self

    @cached_property
    def statistics(self) -> _core.Statistics:
        return self.solution.statistics()

    @property
    def n(self) -> int:
        return self.statistics.n

    @property
    def rank(self) -> int:
        return self.statistics.rank

    @property
    def df_resid(self) -> int:
        return self.statistics.df_resid

    @property
    def df_model(self) -> int:
        return self.rank - self.design.terms.intercept

    @property
    def df_tests(self) -> float:
        """The denominator degrees of freedom of tests and intervals."""
        return self.df_resid if self.covariance.df is None else self.covariance.df

    @property
    def sigma(self) -> float:
        return self.statistics.sigma

    @property
    def ss_total(self) -> float:
        return self.statistics.ss_model + self.statistics.ss_resid

    @property
    def coef(self) -> Vector:
        return Vector(self.solution.coefficients(), self.design.names)

    @property
    def se(self) -> Vector:
        is_classical = self.covariance is CLASSICAL
        errors = self.solution.standard_errors() if is_classical else self._robust_errors
        return Vector(errors, self.design.names)

    @cached_property
    def _robust_errors(self) -> Floats:
        return read_only(np.where(self.aliased, np.nan, self.errors_of(self.inverse_root)))

    @cached_property
    def t(self) -> Vector:
        return Vector(read_only(ratio(self.coef.values, self.se.values)), self.design.names)

    @cached_property
    def p(self) -> Vector:
        return Vector(read_only(t_tails(self.t.values, self.df_tests)), self.design.names)

    @cached_property
    def aliased(self) -> Mask:
        """Which coefficients gave way to earlier ones, and are NaN."""
        return np.isnan(self.solution.coefficients())

    @cached_property
    def entangled(self) -> Mask:
        """Which coefficients take part in an aliasing relation, and so cannot be estimated."""
        entangled = self.aliased.copy()
        for relation in self.solution.relations():
            entangled[[column for column, _ in relation.multiples]] = True
        return entangled

    @cached_property
    def inverse_root(self) -> Floats:
        """K, with K'K the bread: for least squares, (X'WX)⁻¹."""
        return self.solution.inverse_root()

    @cached_property
    def cov(self) -> Floats:
        root = self.sigma * self.covariance.root_times(self.inverse_root)
        with np.errstate(over="ignore", invalid="ignore"):
            cov = root.T @ root
        undefined = np.isnan(self.se.values)
        cov[undefined] = cov[:, undefined] = np.nan
        return read_only(cov)

    def errors_of(self, whitened: Floats) -> Floats:
        """The standard errors of combinations L of the coefficients, given the columns K L'."""
        return self.sigma * self.covariance.spread(whitened)

    def wald(self, whitened: Floats, departures: Floats) -> float:
        """The F statistic of hypotheses L b = c, given the columns K L' and L b - c."""
        if not self.sigma > 0 or not len(departures):
            return math.nan
        return self.covariance.chi_squared(whitened, departures / self.sigma) / len(departures)

    def wald_of(self, columns: Sequence[int]) -> float:
        """The F statistic of some coefficients all being zero. Aliased ones do not count."""
        kept = [column for column in columns if not self.aliased[column]]
        return self.wald(self.inverse_root[:, kept], self.coef.values[kept])

    @cached_property
    def f(self) -> float:
        """The F statistic of all the terms."""
        if self.covariance.is_classical and isinstance(self, LeastSquares):
            return self.statistics.f
        return self.wald_of(range(self.design.terms.intercept, len(self.aliased)))

    @property
    def f_p(self) -> float:
        return float(f_tail(self.f, self.df_model, self.df_tests))

    @property
    def aic(self) -> float:
        return float(information(self.statistics.loglik, self.rank, 2))

    @property
    def bic(self) -> float:
        return float(information(self.statistics.loglik, self.rank, math.log(self.n)))

    @cached_property
    def fitted(self) -> Floats:
        return read_only(self.per_row("fitted", "fitted")[0])

    @cached_property
    def residuals(self) -> Floats:
        return read_only(self.per_row("residuals", "residual")[0])

    def without_rows(self) -> Self:
        """The same, for a result that should not keep the user's data alive."""
        return replace(self, source=ABSENT)

    def reopened(self, purpose: str, keep: Mark | None = None) -> RowSource:
        """The fitted rows, for another fit."""
        return self.source.reopened(purpose, self.solution, self.design, keep)

    def all_rows(self, purpose: str) -> Rows:
        """The fitted rows, all at once."""
        frame = self.source.whole(purpose)
        return Rows(frame, self.design.program.columns(frame), self.source.role)

    def on_rows(self, work: "Callable[[Self, Rows], T]") -> Callable[[Frame], T]:
        """Work on the core's inputs, as work on a batch of the source."""
        return partial(_on_rows, self, self.source.role, work)

    def over_rows(
        self,
        purpose: str,
        work: "Callable[[Self, Rows], T]",
        merge: Callable[[T, T], T],
        columns: Sequence[str] = (),
        is_ordered: bool = False,
    ) -> T:
        """One pass over the fitted rows, as in `RowSource.reduce`."""
        return self.source.reduce(purpose, self.on_rows(work), merge, columns, is_ordered)

    def gathered(self, purpose: str, work: "Callable[[Self, Rows], Floats]") -> RowValues:
        """The results of some work that has a column for each input row."""
        return joined(self.over_rows(purpose, partial(_piece, work), iadd, is_ordered=True))

    def per_row(self, purpose: str, *quantities: str) -> Floats:
        """A row of the result for each quantity, and a column for each input row."""
        return self.gathered(purpose, partial(quantities_of, quantities)).values


@dataclass(frozen=True, eq=False)
class LeastSquares(Estimate):
    """An estimate whose sums of squares add up, and whose rows have leverages."""

    method = "least squares"


def _received(
    cls: type[Estimate], state: dict[str, object], design: Design, covariance: Covariance
) -> Estimate:
    return replace(cls.of_moments(design.layout().restore(state), design), covariance=covariance)


E = TypeVar("E", bound=Estimate)


def _on_rows(fit: E, role: Role, work: Callable[[E, Rows], T], frame: Frame) -> T:
    program = fit.design.program
    try:
        return work(fit, Rows(frame, program.columns(frame), role))
    except CoreError as error:
        raise program.explain(error, frame) from None


def _piece(work: Callable[[E, Rows], Floats], fit: E, rows: Rows) -> list[RowValues]:
    return [RowValues(work(fit, rows), rows.frame.index)]


def quantities_of(quantities: Sequence[str], fit: Estimate, rows: Rows) -> Floats:
    return fit.solution.per_row(rows.inputs, rows.role, quantities)


def information(loglik: Numeric, rank: Numeric, penalty: Numeric) -> Numeric:
    """A criterion such as Akaike's, with the error variance counted as a parameter."""
    return penalty * (rank + 1) - 2 * loglik
