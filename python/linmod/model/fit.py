"""`Fit`: an estimate, with a method for each analysis."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias, Unpack, overload

from linmod.data import Data, Floats, UserFrame, VectorLike
from linmod.design.design import Functions
from linmod.estimate import notes
from linmod.estimate.options import Options
from linmod.report.table import Table
from linmod.report.vector import Vector

from . import analyses
from .meaning import Meaning
from .plotting import Plotting

if TYPE_CHECKING:
    from linmod.report.choice import Renaming, Selection, StarChoice
    from linmod.report.equation import Equation
    from linmod.report.summary import Summary
    from linmod.selection.subsets import Subsets

Unseen: TypeAlias = Literal["error", "nan", "average"]
Scale: TypeAlias = Literal["model", "response"]


class Fit(Meaning, Plotting):
    """A fitted linear model, as `lm` and `ols` return it. It never changes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Linear regression: {self.formula}\nObservations: {self.n:,}\n\n{self.coef}"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def notes(self) -> list[str]:
        """The remarks that the summary prints: baselines, dropped rows, aliasing and the like."""
        return notes.notes(self._record)

    @property
    def steps(self) -> Table | None:
        """The moves by which `step` or `drop_collinear` reached this fit."""
        return self._record.history.steps

    def summary(
        self,
        *,
        keep: Selection = None,
        drop: Selection = None,
        rename: Renaming = None,
        stars: StarChoice = True,
        digits: int | None = None,
    ) -> Summary:
        """The coefficients with their tests, the fit statistics and the notes, laid out as in R.

        The options choose and format the coefficients, as those of `compare` do.
        """
        return analyses.tables.summary(self._record, keep, drop, rename, stars, digits)

    def equation(self, digits: int = 5) -> Equation:
        """The fitted equation, to so many significant digits. A notebook typesets it."""
        return analyses.tables.equation(self._record, digits)

    def vcov(self) -> Table:
        """The coefficients' covariance, `cov`, with their names on its rows and columns."""
        return analyses.tables.vcov(self._record)

    def tidy(self, level: float = 0.95) -> Table:
        """A row for each coefficient: `estimate se t p lower upper`."""
        return analyses.tables.tidy(self._record, level)

    def glance(self) -> Table:
        """One row of fit statistics."""
        return analyses.tables.glance(self._record)

    def confint(self, level: float = 0.95) -> Table:
        """The coefficients' confidence limits, `lower` and `upper`."""
        return analyses.tables.confint(self._record, level)

    def dummy_coef(self) -> Table:
        """The `estimate` for every level of every factor, baselines included."""
        return analyses.tables.dummy_coef(self._record)

    def effects(self) -> dict[str, Vector]:
        """The absorbed effects' estimates by level, under names such as `"firm"` and `"id[[t]]"`.

        The first effect holds the constant, and each other is zero in its first level. Where no
        row connects two sets of levels, each set has its own zero, and they cannot be compared.
        """
        return analyses.effects.effects(self._record)

    def anova(self, type: int | str = 1) -> Table:
        """The analysis of variance: `df sum_sq mean_sq f p` for each term.

        Args:
            type: 1 tests each term after the earlier ones, 2 after all that do not contain it,
                and 3 after all, with sum-to-zero hypotheses. `"overall"` tests all at once.
                Under a robust covariance, 2 and 3 are Wald tests and have no sums of squares.
        """
        return analyses.anova.anova(self._record.least_squares("anova()"), type)

    def vif(self) -> Table:
        """Each term's variance inflation factor, as though the model had an intercept.

        For a term of several columns `vif` is the generalised one. `adjusted` is
        `vif ** (1 / (2 * df))`, the factor by which standard errors grow.
        """
        return analyses.tables.vif(self._record)

    @overload
    def predict(
        self,
        new: Data = None,
        interval: None = None,
        *,
        unseen: Unseen = "error",
        scale: Scale = "model",
    ) -> Floats: ...

    @overload
    def predict(
        self,
        new: Data = None,
        interval: Literal["confidence", "prediction"] = ...,
        level: float = 0.95,
        weights: VectorLike = None,
        *,
        unseen: Unseen = "error",
        scale: Scale = "model",
    ) -> Table: ...

    def predict(
        self,
        new: Data = None,
        interval: str | None = None,
        level: float = 0.95,
        weights: VectorLike = None,
        *,
        unseen: str = "error",
        scale: str = "model",
    ) -> object:
        """Predictions for new rows; NaN where a row is incomplete or cannot be estimated.

        Args:
            new: A frame or mapping, matched by name, or a matrix for a fit by `ols`. By default,
                the fitted rows.
            interval: With `"confidence"` or `"prediction"`, the result is a table of
                `fit se lower upper extrapolated`, where `se` is that of the mean.
            level: The intervals' coverage.
            weights: The new rows' inverse variances, for a weighted fit's prediction intervals.
            unseen: What a level that the fit never saw gets: an `"error"`, `"nan"`, or the
                `"average"` of the predictions at the fitted rows' levels, under their weights.
            scale: `"response"` undoes the response's transform, such as `log` or `sqrt`: the mean
                by Duan's smearing, and the limits by the inverse function.
        """
        return analyses.predict.predict(self._record, new, interval, level, weights, unseen, scale)

    def score(self, new: Data, y: VectorLike = None, *, unseen: Unseen = "error") -> Table:
        """`mse`, `rmse`, `mae` and `r2` on new rows, whose response is in `new` or else `y`."""
        return analyses.score.score(self._record, new, y, unseen)

    def influence(self) -> Table:
        """`leverage std_resid student_resid cooks_d dffits` for each input row."""
        return analyses.influence.influence(self._record.least_squares("influence()"))

    def dfbetas(self) -> Table:
        """For each input row, how far it moves each coefficient, in standard errors."""
        return analyses.influence.dfbetas(self._record.least_squares("dfbetas()"))

    def augment(self, data: Data = None) -> UserFrame:
        """The fitted frame, of its own kind, with `fitted`, `residuals` and the influence added."""
        return analyses.influence.augment(self._record.least_squares("augment()"), data)

    def with_vcov(
        self,
        kind: str | None = None,
        *,
        lags: int | None = None,
        cluster: VectorLike = None,
        reps: int | None = None,
        seed: int | None = None,
    ) -> Fit:
        """The same fit, with every test and interval under another covariance.

        Args:
            kind: `"HC0"` to `"HC3"`; `"HAC"` for Newey-West; `"DK"` for Driscoll-Kraay; `"CR3"`
                for the cluster jackknife; `"bootstrap"`; or `"classical"`.
            lags: For `"HAC"` and `"DK"`. By default `4 * (T / 100) ** (2 / 9)`, rounded down, for
                T periods or rows.
            cluster: A column's name or a label for each input row, or a list of up to four such.
                Tests then have one degree of freedom fewer than there are clusters.
            reps: How many times the bootstrap draws, 999 by default.
            seed: Of those draws, 0 by default.
        """
        return Fit(analyses.robust.with_vcov(self._record, kind, cluster, lags, reps, seed))

    def wild_test(
        self, hypothesis: object, *, reps: int = 9999, seed: int = 0, level: float = 0.95
    ) -> Table:
        """The wild cluster bootstrap test, for few or uneven clusters, with its limits.

        Args:
            hypothesis: A coefficient's name, or one equation as in `test`.
            reps: How many patterns of signs to draw. If there are no more, each is taken once.
            seed: Of those draws.
            level: The coverage of the limits, which enclose the values that are not rejected.
        """
        return analyses.wild.wild_test(self._record, hypothesis, reps, seed, level)

    def test(self, hypothesis: object, values: object = None, *, level: float = 0.95) -> Table:
        """The F test of linear hypotheses, all at once. A single one also gets its estimate.

        Args:
            hypothesis: Equations in the coefficients' names, such as `"x = z"` or
                `["x + 2 * z = 1", "w"]`; a term's label; or a matrix with a row for each.
            values: The right-hand sides that go with a matrix. By default, zeros.
            level: The coverage of a single estimate's limits.
        """
        return analyses.hypotheses.test(self._record, hypothesis, values, level)

    def iv_tests(self) -> Table:
        """`statistic df p` of each first stage's F, then of Wu-Hausman's test and of Sargan's.

        Under a robust covariance they are Wald tests, and Hansen's J takes the place of Sargan's.
        """
        return analyses.instruments.instrumented(self._record, "iv_tests()").test_table()

    @property
    def first_stage(self) -> Mapping[str, Fit]:
        """The fit of each instrumented column on the instruments, by the column's name."""
        return analyses.first_stages.FirstStages(self._record, Fit)

    def check(self) -> Table:
        """Checks linearity, equal variance, normality, independence, collinearity and influence.

        Each row has a `statistic`, its `p`, the `size` of the departure, a `verdict` in words and
        a `next_step`. It prints as a list of what was found, the worst first.
        """
        return analyses.checks.check(self._record.least_squares("check()"))

    def update(self, formula: str = ". ~ .", data: Data = None, **options: Unpack[Options]) -> Fit:
        """A refit with the same covariance and options, but for those of `lm` that are given.

        In `formula`, a dot stands for what was there.
        """
        return Fit(analyses.refit.update(self._record, formula, data, options))

    def drop1(self) -> Table:
        """The cost of dropping each term that no interaction needs: `df sum_sq rss aic f p`."""
        return analyses.stepwise.drop1(self._record.least_squares("drop1()"))

    def step(self, scope: object = None, *, direction: str = "both", criterion: str = "aic") -> Fit:
        """Stepwise selection, on the same rows. The result's `steps` shows the moves.

        Args:
            scope: The largest model, such as `"~ . + z"`, or a pair `(smallest, largest)`. By
                default, this model's own terms.
            direction: `"both"`, `"backward"` or `"forward"`. With nothing to add, a forward
                search starts from the smallest model.
            criterion: `"aic"` or `"bic"`.
        """
        fit = self._record.least_squares("step()")
        return Fit(analyses.stepwise.step(fit, scope, direction, criterion))

    def best_subsets(self, max_terms: int | None = None) -> Subsets[Fit]:
        """For each number of terms from 1, the model with the least residual sum of squares.

        The search is exact, by whole terms, and keeps each interaction's margins. The result is a
        table of `terms rss adj_r2 cp bic`, and its `.fit(k)` is the `Fit` with k terms.
        """
        fit = self._record.least_squares("best_subsets()")
        return analyses.subsets.best_subsets(fit, max_terms, Fit)

    def cv(self, folds: VectorLike = 10, seed: int = 0) -> Table:
        """The error of predicting each fold from the others, under the weights: `mse se rmse r2`.

        `se` is that of `mse`. A level that a training set lacks is predicted at its factor's
        average over the training rows, and the notes count such levels.

        Args:
            folds: A count, a column's name, or a label for each row.
            seed: How a count deals out the rows.
        """
        return analyses.validation.cv(self._record.least_squares("cv()"), folds, seed)

    def drop_collinear(self, threshold: float = 10) -> Fit:
        """Drops the term with the largest VIF until none is over the threshold.

        The result's `steps` and `notes` give what that costs in leave-one-out error.
        """
        fit = self._record.least_squares("drop_collinear()")
        return Fit(analyses.collinear.drop_collinear(fit, threshold))

    def to_json(self) -> str:
        """The model with no rows, as text that `linmod.from_json` loads."""
        return analyses.state.to_json(self._record)

    def __reduce__(self) -> tuple[object, ...]:
        """The same state, for pickle, which stores the user's functions as it does any other."""
        packed = zlib.compress(self.to_json().encode())
        return unpickle, (packed, analyses.state.own_functions(self._record.design))


def unpickle(packed: bytes, functions: Functions) -> Fit:
    """Pickles name this function, so it has to keep its name and its module."""
    try:
        text = zlib.decompress(packed)
    except zlib.error:
        raise analyses.envelope.damaged("its pickle cannot be unpacked") from None
    return Fit(analyses.state.restore(analyses.envelope.unseal(text), functions))
