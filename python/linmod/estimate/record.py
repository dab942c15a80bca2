"""`Estimate`: what an estimator hands to inference, diagnostics, plots and reports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import iadd
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from linmod import _core
from linmod.caching import cached_property
from linmod.data import Floats, Frame, Mask
from linmod.design import Design
from linmod.errors import CoreError, LinmodError, NeedsLeveragesError, NeedsPrecisionError
from linmod.report.table import Table
from linmod.report.vector import Vector
from linmod.sources import ABSENT, Role, RowSource
from linmod.sources.source import Mark, Portable, merged

from . import joint, leverages
from .arithmetic import FloatsLike, ratio, read_only, unit_rows
from .combinations import Combined, is_estimable, standardized_departures, whiten
from .covariance import CLASSICAL, Covariance, normalized
from .folding import Folded, arrangements
from .precise import Reals, rounded
from .rows import Rows, RowValues, concatenated
from .tails import f_tail, t_tails

T = TypeVar("T")


class History(NamedTuple):
    """How a fit was reached, where its formula does not show that."""

    remarks: tuple[str, ...] = ()
    steps: Table | None = None


class Smearing(NamedTuple):
    """A few points that stand for the residuals, in a mean on the response's own scale."""

    points: tuple[float, ...]
    shares: tuple[float, ...]


@dataclass(frozen=True, eq=False, init=False)
class Estimate:
    """A linear estimator's result.

    The solution holds the coefficients, the root K of the sandwich's bread and the degrees of
    freedom, and gives each row's residual and score. The covariance is σ² K' B K.
    """

    solution: _core.Solution
    design: Design
    source: RowSource
    covariance: Covariance
    history: History
    smearing: Smearing | None  # only of a saved model; others have their residuals

    method: ClassVar[str]  # the estimator's name, in messages and in saved models

    def __init__(
        self,
        solution: _core.Solution,
        design: Design,
        source: RowSource,
        covariance: Covariance = CLASSICAL,
        history: History = History(),  # noqa: B008, since it is a tuple
        smearing: Smearing | None = None,
    ) -> None:
        # The constructor that a frozen dataclass is given would take a tenth of a small fit.
        own = vars(self)
        own["solution"], own["design"], own["source"] = solution, design, source
        own["covariance"], own["history"], own["smearing"] = covariance, history, smearing

    @classmethod
    def of_moments(cls, moments: _core.Moments, design: Design) -> Self:
        """The estimate with no rows, from the moments that were saved or sent."""
        return cls(moments.solve(), design, ABSENT)

    def __reduce__(self) -> tuple[object, ...]:
        """Dask sends the estimate to each worker."""
        own = self.solution
        solved = own.moments.state(), own.staged, own.is_precise, own.has_blocks
        return _received, (type(self), self.design, self.covariance, *solved)

    def in_order(self) -> Self:
        """The same, with a wide factor whitened in its turn, so that K is lower-triangular."""
        if not self.solution.has_blocks:
            return self
        return replace(self, solution=self.solution.in_order(), covariance=CLASSICAL)

    @cached_property
    def refined(self) -> Self:
        """The same estimate in double-double throughout, for results that cancel many digits."""
        if self.solution.is_precise:
            return self
        moments = self.solution.moments
        if self.effects and not moments.is_precise:
            from linmod.sources.absorbing import level_sums

            summed = partial(level_sums, self.source, self.solution, self.design, "This")
            moments = self.effects.corrected(summed(), summed)
        elif not moments.is_precise:
            sums = self.over_rows("This", _precise_moments, partial(merged, self.design.layout))
            moments = sums.under(self.design.layout)
        return replace(self, solution=self.solution.refined(moments))

    def under_covariance(self) -> Self:
        """The same, with whatever else the estimator takes from a new robust covariance."""
        return self

    def cautions(self) -> list[str]:
        """What only this estimator has to warn of."""
        return []

    def least_squares(self, purpose: str, instead: str = "test() or tidy()") -> "LeastSquares":
        """This estimate, for work that only ordinary or weighted least squares allows."""
        if not isinstance(self, LeastSquares):
            raise LinmodError(
                f"{purpose} rests on the sums of squares or the leverages of plain least squares, "
                f"which a fit by {self.method} lacks. Use {instead}."
            )
        return self

    @cached_property
    def statistics(self) -> _core.Statistics:
        return self.solution.statistics()

    @cached_property
    def effects(self) -> _core.Effects | None:
        """What became of the absorbed effects, if there are any."""
        return _core.Effects(self.solution) if self.design.effects else None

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
        return self.rank - (self.effects.rank if self.effects else self.design.terms.intercept)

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
        errors = self.solution.standard_errors() if is_classical else self.robust_errors[0]
        return Vector(errors, self.design.names)

    @cached_property
    def robust_errors(self) -> tuple[Floats, Floats | float]:
        """The coefficients' standard errors, and those that rounding alone would give."""
        root = self.whitened_coefficients(self.covariance.is_precise)
        errors, noise = self.covariance.spread(root)
        return read_only(np.where(self.aliased, np.nan, self.sigma * errors)), self.sigma * noise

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

    def whitened_coefficients(self, is_precise: bool) -> Reals | Folded:
        """K, folded if there is a wide factor."""
        root = _core.folded_inverse_root(self.solution, is_precise)
        if not self.solution.has_blocks:
            return root
        at, _ = arrangements(self.solution)
        return Folded(root, at, at)

    def whitened_columns(self, columns: Sequence[int]) -> Floats:
        """Some columns of K."""
        if isinstance(root := self.whitened_coefficients(False), Folded):
            return root.transposed_after(unit_rows(columns, len(self.aliased))).T
        return root[:, columns]

    @cached_property
    def cov(self) -> Floats:
        root = self.inverse_root
        if self.covariance.is_precise:
            root = whiten(self.solution, self.covariance, np.eye(len(root)))[1]
        unit, lengths = normalized(root)
        with np.errstate(over="ignore", invalid="ignore"):
            cov = self.covariance.between(unit) * np.outer(*[self.sigma * lengths] * 2)
        for kind, value in ((self.se.values == 0, 0.0), (np.isnan(self.se.values), np.nan)):
            cov[kind] = cov[:, kind] = value
        return read_only(cov)

    def errors_of(self, whitened: Reals | Folded) -> Floats:
        """The standard errors of combinations L of the coefficients, given the columns K L'."""
        return self.sigma * self.covariance.spread(whitened)[0]

    def combine(self, rows: Reals) -> Combined:
        """Linear combinations of the coefficients, a row each, with aliased ones taken as zero.

        Rows that hold powers or products of large values should be in double-double.
        """
        values, whitened = whiten(self.solution, self.covariance, rows)
        estimable = is_estimable(self.solution, rounded(rows))
        return Combined(rounded(values).copy(), self.errors_of(whitened), estimable)

    def wald(self, rows: Reals, targets: Floats | float = 0.0, given: int = 0) -> float:
        """The F statistic of independent hypotheses L b = c, with the first `given` held true."""
        if not self.sigma > 0 or len(rows) == given:
            return math.nan
        departures = standardized_departures(self.solution, self.covariance, rows, targets)
        return float(np.mean((departures[given:] / self.sigma) ** 2))

    def wald_of(self, columns: Sequence[int], given: int = 0) -> float:
        """The same for some coefficients being zero. Aliased ones do not count."""
        kept = np.array(columns, dtype=int)
        kept = kept[~self.aliased[kept]]
        f = joint.wald(self.solution, self.design, self.covariance, kept, given)
        return self.wald(unit_rows(kept, len(self.aliased)), 0.0, given) if f is None else f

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
        """One pass over the fitted rows, as in `RowSource.reduce`; more if a row is extreme."""
        try:
            return self.source.reduce(purpose, self.on_rows(work), merge, columns, is_ordered)
        except NeedsLeveragesError:
            self.find_leverages(purpose)
            return self.over_rows(purpose, work, merge, columns, is_ordered)
        except NeedsPrecisionError:
            work_on_rows = self.refined.on_rows(work)
        return self.source.reduce(purpose, work_on_rows, merge, columns, is_ordered)

    @property
    def has_leverages(self) -> bool:
        """Whether the rows' leverages are within reach."""
        return self.source.can_reread and not leverages.obstacle(self.design, self.source)

    def find_leverages(self, purpose: str) -> None:
        """Readies the absorbed effects' part of leverages and of predictions' errors."""
        if self.effects and not self.effects.has_leverages:
            leverages.find(self.solution, self.design, self.source, purpose)

    def gathered(self, purpose: str, work: "Callable[[Self, Rows], Floats]") -> RowValues:
        """The results of some work that has a column for each input row."""
        return concatenated(self.over_rows(purpose, partial(_piece, work), iadd, is_ordered=True))

    def per_row(self, purpose: str, *quantities: str) -> Floats:
        """A row of the result for each quantity, and a column for each input row."""
        return self.gathered(purpose, partial(quantities_of, quantities)).values


class LeastSquares(Estimate):
    """An estimate whose sums of squares add up, and whose rows have leverages."""

    method = "least squares"


def _received(
    cls: type[Estimate],
    design: Design,
    covariance: Covariance,
    state: dict[str, object],
    stage: tuple[str, int] | None,
    is_precise: bool,
    has_blocks: bool,
) -> Estimate:
    solution = design.layout().restore(state).solve()
    solution = solution.stage(*stage) if stage else solution
    fit = cls(solution if has_blocks else solution.in_order(), design, ABSENT, covariance)
    return fit.refined if is_precise else fit


def _precise_moments(fit: Estimate, rows: Rows) -> Portable[_core.Moments]:
    return Portable(fit.solution.precise_moments(rows.inputs, rows.role))


def in_fit(fit: Estimate, frame: Frame) -> Mask:
    """Which of a frame's rows a fit used, those of zero weight included."""
    inputs = fit.design.program.columns(frame)
    return ~np.isnan(fit.solution.per_row(inputs, "observed", ["weight"]).ravel())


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


def information(loglik: FloatsLike, rank: FloatsLike, penalty: FloatsLike) -> FloatsLike:
    """A criterion such as Akaike's, with the error variance counted as a parameter."""
    return penalty * (rank + 1) - 2 * loglik
