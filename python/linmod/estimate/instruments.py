"""Two-stage least squares: its tests, and its first stages as fits of their own.

The core solves the model, and each regression behind a test, from the one set of moments.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from linmod.caching import cached_property
from linmod.data import SUBSET, Floats
from linmod.design import Factor
from linmod.errors import LinmodError, listed
from linmod.formula import Expr, Name
from linmod.report.table import Table

from .covariance import Rule, SmallSample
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


class Instrumented(Estimate):
    method = "two-stage least squares"

    @cached_property
    def first_stages(self) -> dict[int, Estimate]:
        """By column: those that have been asked for, or that a saved model holds."""
        return {}

    @property
    def instrumented(self) -> range:
        """The columns that the instruments stand in for."""
        first = self.design.spans[len(self.design.terms.exogenous)].start
        return range(first, len(self.design.names))

    def under_covariance(self) -> Self:
        """Robust tests read the rows, so they are taken now, and a saved model keeps them."""
        return replace(self, covariance=replace(self.covariance, tests=tuple(self.tests)))

    @cached_property
    def tests(self) -> list[Test]:
        """Each first stage's F, then Wu-Hausman's, then Sargan's or Hansen's."""
        if self.covariance.tests:
            return [Test(*test) for test in self.covariance.tests]
        rule = _for_tests(self.covariance.rule)
        control = _test_from(self._stage("control", rule), self.instrumented.stop)
        return [*self._first_stage_tests, control, self._overidentification(rule)]

    @cached_property
    def _first_stage_tests(self) -> list[Test]:
        """The warning needs these alone, so the other classical tests can wait."""
        columns, rule = self.instrumented, _for_tests(self.covariance.rule)
        if self.covariance.tests:
            return self.tests[: len(columns)]
        return [_test_from(self._stage("first", rule, j), columns.start) for j in columns]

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

    def _stage(self, name: str, rule: Rule, column: int = 0) -> Estimate:
        """A regression behind a test. It reads the rows of this design, and has no names."""
        stage = Estimate(self.solution.stage(name, column), self.design, self.source)
        return _under(stage, rule) if len(stage.aliased) else stage

    def cautions(self) -> list[str]:
        weak = [
            f"{test.statistic:.3g} for {self.design.names[column]}"
            for column, test in zip(self.instrumented, self._first_stage_tests, strict=True)
            if test.statistic < WEAK
        ]
        found = []
        if weak:
            found.append(
                f"The instruments are weak: the first-stage F is {listed(weak)}, under {WEAK}. The "
                "estimates lean towards those of least squares, and their intervals are too narrow."
            )
        if doubtful := self.design.terms.doubtfully_exogenous:
            found.append(
                f"Taken as exogenous, though made from an instrumented variable: {listed(doubtful)}"
                ". Such a term usually needs an instrument too, as in y ~ x | d + d:x ~ z + z:x."
            )
        return found

    def test_table(self) -> Table:
        statistic, df, df_resid = map(np.array, zip(*self.tests, strict=True))
        is_classical = self.covariance.is_classical
        labels = [f"First-stage F ({self.design.names[column]})" for column in self.instrumented]
        labels += ["Wu-Hausman", "Sargan" if is_classical else "Hansen J"]
        p = f_tail(statistic[:-1], df[:-1], df_resid[:-1])
        columns = {"statistic": statistic, "df": df}
        columns["p"] = np.append(p, chi_squared_tail(statistic[-1], df[-1]))
        denominators = " and ".join(dict.fromkeys(f"{df:,.0f}" for df in df_resid[[0, -2]]))
        meanings = ["the instruments are relevant (F)", "least squares differs (Wu-Hausman)"]
        meanings += [f"the instruments disagree ({labels[-1]})"] * bool(df[-1])
        notes = [
            f"A small p says that {'; that '.join(meanings)}.",
            f"The F tests have {denominators} denominator degrees of freedom.",
        ]
        if not df[-1]:
            notes.append(f"{labels[-1]} needs a spare instrument.")
        if not is_classical:
            kind = _for_tests(self.covariance.rule).kind
            notes.append(f"Uses the {kind.replace('cluster', 'clustered')} covariance.")
        return Table(columns, labels, title="Tests of the instruments", notes=notes)

    def first_stage(self, column: int) -> Estimate:
        """An instrumented column on the instruments, with the same rows and covariance."""
        if column not in self.first_stages:
            self.first_stages[column] = self._fit_first_stage(column)
        return self.first_stages[column]

    def first_stages_to_save(self) -> dict[int, Estimate]:
        """All of them, if the rows are in memory and unchanged. Batches are not read again."""
        with suppress(LinmodError):
            for column in self.instrumented if self.source.role == "fitted" else ():
                self.first_stage(column)
        return self.first_stages

    def _fit_first_stage(self, column: int) -> Estimate:
        design, name = self.design, self.design.names[column]
        source = self.reopened("first_stage", partial(in_fit, self.without_rows()))
        if (response := self._as_written(column)) is None:
            response, purpose = Name(name), f"The first stage of {name}, a coded column,"
            source.attach(_column_of(self, self.all_rows(purpose), column), name)
        terms = design.terms.first_stage(response)
        recipe = design.recipe_for(terms)._replace(subset=SUBSET)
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


def _test_from(stage: Estimate, first: int) -> Test:
    """That the coefficients from this one on are zero."""
    statistic = stage.wald_of(range(first, len(stage.aliased)))
    return Test(statistic, int((~stage.aliased[first:]).sum()), float(stage.df_tests))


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
