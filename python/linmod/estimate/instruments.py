"""Two-stage least squares: its tests, and its first stages as fits of their own.

The core solves the model, and each regression behind a test, from the one set of moments.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from linmod.data import SUBSET, Floats
from linmod.design import Factor
from linmod.errors import LinmodError, listed
from linmod.formula import Expr, Name
from linmod.report.table import Table

from .covariance import CLASSICAL, Rule, SmallSample
from .fitting import least_squares
from .record import E, Estimate, in_fit
from .rows import Rows
from .tails import chi_squared_tail, f_tail

# Staiger and Stock's rule of thumb for a first stage's F.
WEAK = 10


class Test(NamedTuple):
    statistic: float
    df: int
    df_resid: float  # infinite for a chi-squared test

    @property
    def degrees(self) -> tuple[float, ...]:
        return (self.df,) if math.isinf(self.df_resid) else (self.df, self.df_resid)


@dataclass(frozen=True, eq=False)
class Instrumented(Estimate):
    method = "two-stage least squares"

    @property
    def instrumented(self) -> range:
        """The columns that the instruments stand in for."""
        first = self.design.spans[len(self.design.terms.exogenous)].start
        return range(first, len(self.design.names))

    def under_covariance(self) -> Self:
        """Robust tests read the rows, so they are taken now, and a saved model keeps them."""
        return replace(self, covariance=replace(self.covariance, tests=self._take_tests()))

    @cached_property
    def tests(self) -> list[Test]:
        """Each first stage's F, then Wu-Hausman's, then Sargan's or Hansen's."""
        return [Test(*test) for test in self.covariance.tests or self._take_tests()]

    def _take_tests(self) -> tuple[Test, ...]:
        columns, rule = self.instrumented, _for_tests(self.covariance.rule)
        firsts = [self._stage("first", rule, j).test_from(columns.start) for j in columns]
        control = self._stage("control", rule).test_from(columns.stop)
        return *firsts, control, self._overidentification(rule)

    def _overidentification(self, rule: Rule) -> Test:
        """The score test of the instruments left over, with no small-sample correction."""
        plain = rule._replace(small_sample=SmallSample(False, "none", rule.small_sample.clips))
        surplus = self._stage("surplus", plain._replace(kind=rule.kind.replace("HC1", "HC0")))
        if not (df := len(surplus.aliased)):
            return Test(math.nan, 0, math.inf)
        statistic = df * surplus.wald(np.eye(df), surplus.solution.coefficients())
        if rule.kind == "classical" and self.df_resid:
            statistic *= self.n / self.df_resid
        return Test(statistic, df, math.inf)

    def _stage(self, name: str, rule: Rule, column: int = 0) -> "_Stage":
        solution = self.solution.stage(name, column)
        stage = _Stage(solution, self.design, self.source, stage=(name, column))
        return _under(stage, rule) if len(stage.aliased) else stage

    def cautions(self) -> list[str]:
        names, columns = self.design.names, self.instrumented
        if self.covariance is CLASSICAL:  # the other tests can wait until they are wanted
            firsts = [self._stage("first", Rule(), j).test_from(columns.start) for j in columns]
        else:
            firsts = self.tests
        weak = [
            f"{test.statistic:.3g} for {names[column]}"
            for column, test in zip(columns, firsts, strict=False)
            if test.statistic < WEAK
        ]
        if not weak:
            return []
        return [
            f"The instruments are weak: the first-stage F is {listed(weak)}, under {WEAK}. The "
            "estimates lean towards those of least squares, and their intervals are too narrow."
        ]

    def test_table(self) -> Table:
        statistic, df, df_resid = map(np.array, zip(*self.tests, strict=True))
        is_classical = self.covariance.is_classical
        labels = [f"First-stage F ({self.design.names[column]})" for column in self.instrumented]
        labels += ["Wu-Hausman", "Sargan" if is_classical else "Hansen J"]
        p = f_tail(statistic[:-1], df[:-1], df_resid[:-1])
        columns = {"statistic": statistic, "df": df}
        columns["p"] = np.append(p, chi_squared_tail(statistic[-1], df[-1]))
        notes = [
            f"The F tests have {df_resid[0]:,.0f} and, for Wu-Hausman, {df_resid[-2]:,.0f} "
            "denominator degrees of freedom. A small p says that the instruments are relevant, "
            f"that least squares differs, and for {labels[-1]} that the instruments disagree."
        ]
        if not df[-1]:
            notes.append(f"{labels[-1]} needs more instruments than instrumented columns.")
        if not is_classical:
            kind = _for_tests(self.covariance.rule).kind
            notes.append(f"Uses the {kind.replace('cluster', 'clustered')} covariance.")
        return Table(columns, labels, title="Tests of the instruments", notes=notes)

    def first_stage(self, column: int) -> Estimate:
        """An instrumented column on the instruments, with the same rows and covariance."""
        design, name = self.design, self.design.names[column]
        source = self.reopened("first_stage", partial(in_fit, self.without_rows()))
        if (response := self._as_written(column)) is None:
            response, purpose = Name(name), f"The first stage of {name}, a coded column,"
            source.attach(_column_of(self, self.all_rows(purpose), column), name)
        terms = design.terms.first_stage(response)
        recipe = design.recipe.for_terms(terms)._replace(subset=SUBSET)
        fit = least_squares(source, terms, recipe, design.learnt)
        return _under(fit, self.covariance.rule)

    def _as_written(self, column: int) -> Expr | None:
        """The variable that is a column, if the column is no product and no coding of levels."""
        design = self.design
        pairs = zip(design.terms.terms, design.spans, strict=True)
        (first, *others), span = next(pair for pair in pairs if column in pair[1])
        variable = design.variables[first]
        is_number = (
            variable.is_logical if isinstance(variable, Factor) else not variable.suffixes[0]
        )
        return (
            design.terms.variables[first] if is_number and len(span) == 1 and not others else None
        )


def instrumented(fit: Estimate, purpose: str) -> Instrumented:
    if not isinstance(fit, Instrumented):
        raise LinmodError(f"This fit has no instruments for {purpose}. Write y ~ x | d ~ z.")
    return fit


@dataclass(frozen=True, eq=False)
class _Stage(Estimate):
    """A regression behind a test. It reads the rows of its model's design, and has no names."""

    stage: tuple[str, int] = ("", 0)

    def __reduce__(self) -> tuple[object, ...]:
        return _restaged, (super().__reduce__(), self.stage)

    def test_from(self, first: int) -> Test:
        """That the coefficients from this one on are zero."""
        statistic = self.wald_of(range(first, len(self.aliased)))
        return Test(statistic, int((~self.aliased[first:]).sum()), float(self.df_tests))


def _restaged(reduced: tuple[type[_Stage], tuple[object, ...]], stage: tuple[str, int]) -> _Stage:
    fit = reduced[0](*reduced[1])  # type: ignore[arg-type]
    staged = replace(fit, solution=fit.solution.stage(*stage), stage=stage)
    return staged.refined if fit.solution.is_precise else staged


def _for_tests(rule: Rule) -> Rule:
    """A score test refits nothing, so a covariance that resamples gives way to its sandwich."""
    if rule.kind in ("CR3", "bootstrap"):
        return rule._replace(kind="cluster" if rule.clusters else "HC1")
    return rule


def _column_of(fit: Estimate, rows: Rows, column: int) -> Floats:
    return np.array(fit.solution.model_matrix(rows.inputs, rows.role)[column])


def _under(fit: E, rule: Rule) -> E:
    from .robust import with_covariance  # which `lm` would otherwise load at its start

    return with_covariance(fit, rule)
