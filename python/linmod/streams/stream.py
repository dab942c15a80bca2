"""Fits on data that come in batches, and what such a fit keeps in place of its rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from linmod import _core
from linmod.data import SUBSET
from linmod.design import Design, Recipe
from linmod.errors import CoreError, DataError, choose, suggest
from linmod.formula import Terms, column_names, parse_formula, update_formula
from linmod.model.fit import Fit
from linmod.model.fitting import expand, finish
from linmod.model.record import Record, Rows
from linmod.model.refit import frees_rows

from .batch import Batch
from .opening import open_source
from .reading import Reading
from .sample import expressions_in, refuse_learning
from .solving import solve
from .source import REREADABLE, Source

F = TypeVar("F", bound=Record)
T = TypeVar("T")


def fit_stream(formula: str, data: Any, recipe: Recipe, missing: str) -> Fit:
    choose("missing", missing, ("drop", "raise"))
    stream = Stream(open_source(data), missing)
    return stream.fit(Fit, stream.expand(formula, recipe), recipe)


def update_stream(fit: F, formula: str, data: Any) -> F:
    """A refit on other data in batches or, with none, on the fit's own."""
    if data is None:
        assert fit._stream is not None
        stream = fit._stream.again("update() with no data")
        stream = stream._replace(source=stream.source.reopened())
    else:
        stream = Stream(open_source(data), fit._missing)
    recipe = fit._design.recipe
    terms = stream.expand(update_formula(fit._design.terms, formula), recipe)
    return stream.fit(type(fit), terms, recipe.for_terms(terms))


class Stream(NamedTuple):
    source: Source
    missing: str
    within: tuple[Record, ...] = ()  # see `Reading`

    def expand(self, formula: str, recipe: Recipe) -> Terms:
        """The formula's terms. What cannot be fitted in one pass is refused before any reading."""
        if not self.source.can_reread:
            refuse_learning(parse_formula(formula).expand(["(any column)"]), recipe)
        return expand(formula, self.source.names)

    def _solve(
        self, terms: Terms, recipe: Recipe, learnt: dict[str, Any]
    ) -> tuple[_core.Fit, Design]:
        names = [name for expr in expressions_in(terms) for name in column_names(expr)]
        names += [name for name in (recipe.weights, recipe.subset) if name is not None]
        reading = Reading.of(self.source, names, self.within)
        return solve(reading, terms, recipe, {**learnt, "kinds": {}})

    def fit(
        self, cls: type[F], terms: Terms, recipe: Recipe, learnt: dict[str, Any] | None = None
    ) -> F:
        core, design = self._solve(terms, recipe, learnt or {})
        return finish(cls._of(core, design, None)._with(_stream=self), self.missing)

    def again(self, purpose: str) -> "Stream":
        """This stream, if it can be read again."""
        if not self.source.can_reread:
            raise DataError(
                f"{purpose or 'This'} needs the fitted rows again, but they came from data that "
                f"can be read only once. Fit on {REREADABLE}."
            )
        return self

    def widened(self, fit: Record, terms: Terms) -> tuple[_core.Fit, Design]:
        """The solution with more terms, under what the fit has learnt."""
        design = fit._design
        return self.again("step() with a wider scope")._solve(terms, design.recipe, design.learnt)

    def narrowed(self, fit: F, terms: Terms, learnt: dict[str, Any]) -> F:
        """A fit of other terms on the same rows."""
        stream, recipe = self.again("Choosing terms"), fit._design.recipe.for_terms(terms)
        if frees_rows(fit, terms):
            # A dropped term's missing values must not let their rows back in.
            stream = stream._replace(within=(*self.within, fit))
            recipe = recipe._replace(subset=SUBSET)
        return stream.fit(type(fit), terms, recipe, learnt)

    def _reading(self, fit: Record, purpose: str, columns: Sequence[str]) -> Reading:
        names = self.again(purpose).source.names
        if absent := [name for name in columns if name not in names]:
            raise DataError(f"The data have no column {absent[0]!r}.{suggest(absent[0], names)}")
        return Reading.of(self.source, [*fit._design.learnt["kinds"], *columns], self.within)

    def over_rows(
        self,
        fit: Record,
        purpose: str,
        work: Callable[[Record, Rows], T],
        merge: Callable[[T, T], T],
        columns: Sequence[str],
    ) -> T:
        """Another pass over the fitted rows, which checks that they are still the same."""
        result: T
        result, count, squares = self._reading(fit, purpose, columns).reduce(
            partial(_audited, fit, work), partial(_merge_audited, merge), "Reading again"
        )
        expected, tolerance = (
            fit.df_resid if fit.sigma > 0 else 0,
            max(1e-8, 10 ** (2 - fit.digits)),
        )
        if count != fit.n or not math.isclose(squares, expected, rel_tol=tolerance, abs_tol=1e-12):
            raise DataError("The data were changed after the fit. Fit them again.")
        return result

    def lazily(
        self,
        fit: Record,
        purpose: str,
        work: Callable[[Record, Rows], Any],
        columns: Sequence[str] | None = None,
    ) -> Any:
        """The work's result for each batch, on demand. By default, batches have every column."""
        reading = self._reading(fit, purpose, columns or ())
        if columns is None:
            reading = reading._replace(columns=dict.fromkeys(self.source.names) | reading.columns)
        return reading.lazily(partial(_on_rows, fit, work))


def _on_rows(fit: Record, work: Callable[[Record, Rows], T], batch: Batch) -> T:
    program = fit._design.program
    try:
        return work(fit, Rows(batch, program.columns(batch), role="observed"))
    except CoreError as error:
        raise program.explain(error, batch) from None


def _audited(fit: Record, work: Callable[[Record, Rows], T], batch: Batch) -> tuple[T, int, float]:
    """The work's result, with the count and the residual sum of squares that vouch for the rows."""

    def both(fit: Record, rows: Rows) -> tuple[T, int, float]:
        residual, weight = fit._core.per_row(rows.inputs, rows.role, ["residual", "weight"])
        moments, used = fit._core.moments, weight > 0
        mean, norm = moments.mean_and_norm(0)
        # A perfect fit's residuals are rounding, which is small beside the response.
        size = math.hypot(norm, mean * math.sqrt(moments.total_weight)) or 1.0
        residual /= fit.sigma if fit.sigma > 0 else size
        return work(fit, rows), int(used.sum()), float(np.sum(weight * residual**2, where=used))

    return _on_rows(fit, both, batch)


def _merge_audited(
    merge: Callable[[T, T], T], first: tuple[T, int, float], second: tuple[T, int, float]
) -> tuple[T, int, float]:
    return merge(first[0], second[0]), first[1] + second[1], first[2] + second[2]
