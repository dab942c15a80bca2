"""What a fit is made of, and the figures that follow from that directly."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from operator import iadd
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np

from linmod._core import Fit as Solution
from linmod.data import Floats, Frame
from linmod.design import Design
from linmod.errors import DataError, LinmodError
from linmod.report.vector import Vector

from .covariance import Covariance, norms, wald
from .tails import f_tail, t_tails

if TYPE_CHECKING:
    from linmod.streams import Stream

T = TypeVar("T")


class Rows(NamedTuple):
    """The rows of a fit, borrowed from the user."""

    frame: Frame
    inputs: list[Any]  # as the core read them
    missing: str = "drop"
    role: Literal["fitted", "observed"] = "fitted"  # "observed" for one batch of a stream


class _Names(Sequence[str]):
    """A fit's coefficient names, worked out only if they are looked at."""

    __slots__ = ("_fit",)

    def __init__(self, fit: "Record") -> None:
        self._fit = fit

    def __len__(self) -> int:
        return len(self._fit._design.names)

    def __getitem__(self, index: Any) -> Any:
        return self._fit._design.names[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fit._design.names)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def read_only(array: Floats) -> Floats:
    array.flags.writeable = False
    return array


class Record:
    """The moments' solution, the design, the covariance and, if they are at hand, the rows."""

    _core: Solution
    _covariance: Covariance | None = None  # None for the classical one
    _remarks: tuple[str, ...] = ()  # notes that the rest does not imply
    _steps: Any = None
    _stream: "Stream | None" = None  # in place of `_rows`, for data that came in batches

    def __init__(self, *arguments: object, **options: object) -> None:
        raise LinmodError("A fit is made by lm(), ols() or from_json().")

    @classmethod
    def _of(cls, core: Solution, design: Design, rows: Rows | None) -> Self:
        fit = object.__new__(cls)
        fit.__dict__.update(_core=core, _design=design, _rows=rows)
        return fit

    def _with(self, **changes: Any) -> Self:
        """A fit that differs in these members."""
        fit = self._of(self._core, self._design, self._rows)
        kept = ("_covariance", "_remarks", "_steps", "_stream")
        fit.__dict__.update({name: getattr(self, name) for name in kept} | changes)
        return fit

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set.")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    # A small fit on arrays takes less time than describing it, so that waits until it is needed.
    @cached_property
    def _design(self) -> Design:
        design: Design = self._described[0]
        return design

    @cached_property
    def _rows(self) -> Rows | None:
        rows: Rows = self._described[1]
        return rows

    @cached_property
    def _described(self) -> Any:
        describe, *arguments = self.__dict__["_describe"]
        return describe(*arguments)

    @property
    def _has_rows(self) -> bool:
        """Whether `_over_rows` can run."""
        return self._rows is not None if self._stream is None else self._stream.source.can_reread

    @property
    def _missing(self) -> str:
        """What a refit does with incomplete rows."""
        origin = self._rows if self._stream is None else self._stream
        return "drop" if origin is None else origin.missing

    def _need_rows(self, purpose: str) -> Rows:
        """All the rows at once."""
        if self._stream is not None:
            raise DataError(
                f"{purpose or 'This'} needs all the fitted rows in memory at once, but they came "
                "in batches. Fit a sample that does fit in memory, and call it on that."
            )
        if self._rows is None:
            raise DataError(
                f"{purpose} needs the fitted rows, which a saved model does not keep. "
                "Fit it again on its data."
            )
        return self._rows

    def _over_rows(
        self,
        purpose: str,
        work: Callable[["Record", Rows], T],
        merge: Callable[[T, T], T],
        columns: Sequence[str] = (),
    ) -> T:
        """Does some work on the rows: all at once, or else batch by batch.

        `merge` joins the results of adjacent batches, and may change the first. `columns` are
        those that the work reads besides the model's own.
        """
        if self._stream is None:
            return work(self, self._need_rows(purpose))
        return self._stream.over_rows(self, purpose, work, merge, columns)

    def _gathered(self, purpose: str, work: Callable[["Record", Rows], Floats]) -> Floats:
        """The results of some work that has a column for each input row."""
        return joined(self._over_rows(purpose, partial(_as_piece, work), iadd))

    def _per_row(self, purpose: str, *quantities: str) -> Floats:
        """A row of the result for each quantity, and a column for each input row."""
        return self._gathered(purpose, partial(_quantities, quantities))

    def _vector(self, values: Floats) -> Vector:
        return Vector(read_only(values), _Names(self))

    @cached_property
    def _statistics(self) -> tuple[int, int, int, float, float, float, float, float, float, float]:
        return self._core.statistics()

    @cached_property
    def _inverse_root(self) -> Floats:
        """K, with (X'WX)⁻¹ = K'K."""
        return self._core.inverse_root()

    @cached_property
    def _aliased(self) -> Any:
        return np.isnan(self._core.coefficients())

    @property
    def _df_tests(self) -> float:
        """The denominator degrees of freedom of tests and intervals."""
        return self.df_resid if self._covariance is None else self._covariance.df

    def _errors_of(self, whitened: Floats) -> Floats:
        """The standard errors of combinations L of the coefficients, given the columns K L'."""
        spread = norms(whitened) if self._covariance is None else self._covariance.spread(whitened)
        return self.sigma * spread

    def _wald(self, whitened: Floats, departures: Floats) -> float:
        """The F statistic of hypotheses L b = c, given the columns K L' and L b - c."""
        if not self.sigma > 0 or not len(departures):
            return math.nan
        return wald(whitened, departures / self.sigma, self._covariance) / len(departures)

    def _wald_of(self, columns: Sequence[int]) -> tuple[int, float]:
        """The degrees of freedom and F statistic of some coefficients all being zero."""
        kept = [column for column in columns if not self._aliased[column]]
        return len(kept), self._wald(self._inverse_root[:, kept], self.coef.values[kept])

    @property
    def names(self) -> list[str]:
        """The coefficients' names, as R gives them."""
        return list(self._design.names)

    @property
    def terms(self) -> list[str]:
        """The terms' labels, in order."""
        return list(self._design.terms.labels)

    @property
    def formula(self) -> str:
        """The formula, term by term."""
        return self._design.terms.formula

    @property
    def coef(self) -> Vector:
        """The coefficients, by name or position. NaN where aliased."""
        return Vector(self._core.coefficients(), _Names(self))

    @property
    def se(self) -> Vector:
        """The standard errors, under the fit's covariance."""
        if self._covariance is None:
            return Vector(self._core.standard_errors(), _Names(self))
        return self._robust_se

    @cached_property
    def _robust_se(self) -> Vector:
        return self._vector(np.where(self._aliased, np.nan, self._errors_of(self._inverse_root)))

    @cached_property
    def t(self) -> Vector:
        """The t statistics. NaN for a perfect fit, which leaves only rounding to test against."""
        return self._vector(ratio(self.coef.values, self.se.values))

    @cached_property
    def p(self) -> Vector:
        """The two-sided p-values."""
        return self._vector(t_tails(self.t.values, self._df_tests))

    @cached_property
    def cov(self) -> Floats:
        """The coefficients' covariance matrix."""
        root = self._inverse_root
        root = self.sigma * (root if self._covariance is None else self._covariance.mix @ root)
        with np.errstate(over="ignore", invalid="ignore"):
            cov = root.T @ root
        undefined = np.isnan(self.se.values)
        cov[undefined] = cov[:, undefined] = np.nan
        return read_only(cov)

    @property
    def n(self) -> int:
        """The number of rows used: complete, in the subset and of positive weight."""
        return self._statistics[0]

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._statistics[1]

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return self._statistics[2]

    @property
    def df_model(self) -> int:
        """The rank, less one for an intercept."""
        return self.rank - self._design.terms.intercept

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return self._statistics[3]

    @property
    def r2(self) -> float:
        """R², about the mean if there is an intercept and about zero otherwise."""
        return self._statistics[4]

    @property
    def adj_r2(self) -> float:
        """R², adjusted for the degrees of freedom."""
        return self._statistics[5]

    @cached_property
    def f(self) -> float:
        """The F statistic of all the terms; a Wald test under a robust covariance."""
        if self._covariance is None:
            return self._statistics[6]
        return self._wald_of(range(self._design.terms.intercept, len(self._aliased)))[1]

    @property
    def f_p(self) -> float:
        """The p-value of `f`."""
        return float(f_tail(self.f, self.df_model, self._df_tests))

    @property
    def loglik(self) -> float:
        """The normal log-likelihood."""
        return self._statistics[7]

    @property
    def aic(self) -> float:
        """Akaike's criterion, with the error variance counted as in R."""
        return information(self.loglik, self.rank, 2)  # type: ignore[no-any-return]

    @property
    def bic(self) -> float:
        """Schwarz's criterion."""
        return information(self.loglik, self.rank, math.log(self.n))  # type: ignore[no-any-return]

    @property
    def ss_model(self) -> float:
        """The sum of squares that the terms explain."""
        return self._statistics[8]

    @property
    def ss_resid(self) -> float:
        """The residual sum of squares."""
        return self._statistics[9]

    @property
    def ss_total(self) -> float:
        """Their total."""
        return self.ss_model + self.ss_resid

    @property
    def digits(self) -> float:
        """The estimated correct digits of the coefficients, errors and sums of squares."""
        return self._core.digits

    @cached_property
    def fitted(self) -> Floats:
        """The fitted value of each input row; NaN where the row was left out."""
        return read_only(self._per_row("fitted", "fitted")[0])

    @cached_property
    def residuals(self) -> Floats:
        """The response less the fitted value; NaN where the row was left out."""
        return read_only(self._per_row("residuals", "residual")[0])


def _quantities(quantities: Sequence[str], fit: Record, rows: Rows) -> Floats:
    return fit._core.per_row(rows.inputs, rows.role, quantities)


def _as_piece(work: Callable[[Record, Rows], Floats], fit: Record, rows: Rows) -> list[Floats]:
    return [work(fit, rows)]


def joined(pieces: Sequence[Floats]) -> Floats:
    """Arrays with a column for each row, end to end. A single one is not copied."""
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)


def information(loglik: Any, rank: Any, penalty: Any) -> Any:
    return penalty * (rank + 1) - 2 * loglik


def ratio(top: Any, bottom: Any) -> Floats:
    """`top / bottom`, and NaN where `bottom` is not positive."""
    with np.errstate(all="ignore"):
        return np.where(np.asarray(bottom) > 0, np.divide(top, bottom), np.nan)
