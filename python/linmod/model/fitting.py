"""From a formula and a frame in memory to a solved model."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, TypeVar

from linmod import _core
from linmod.data import SUBSET, WEIGHTS, Frame
from linmod.design import Design, FrameSample, Recipe, build_design
from linmod.design.text import warn_of_twins
from linmod.errors import CoreError, DataError, LinmodError, choose, listed, warn
from linmod.formula import Expr, Terms, parse_formula

from .notes import missing_counts, troubles
from .record import Record, Rows

F = TypeVar("F", bound=Record)
T = TypeVar("T")

_PLAIN = Recipe()


def expand(formula: str, names: Sequence[str]) -> Terms:
    """The terms of a formula, with its dot standing for these columns."""
    if not isinstance(formula, str):
        raise LinmodError(
            f'The formula comes first, as text such as "y ~ x", not {type(formula).__name__}.'
        )
    terms = parse_formula(formula).expand(names)
    for message in terms.warnings:
        warn(message)
    return terms


def make_recipe(
    frame: Frame | None, weights: Any, subset: Any, baseline: Any = None, functions: Any = None
) -> Recipe:
    """The options of a fit. Weights and a subset that are vectors join the frame."""
    if weights is None and subset is None and baseline is None and functions is None:
        return _PLAIN
    for option, value in (("baseline", baseline), ("functions", functions)):
        if not isinstance(value, Mapping | None):
            raise LinmodError(f"{option} must be a mapping by name, not {type(value).__name__}.")
    if uncallable := [name for name, f in (functions or {}).items() if not callable(f)]:
        raise LinmodError(
            f"functions= holds {listed(map(repr, uncallable))}, which cannot be called."
        )

    def column(values: Any, name: str) -> str | None:
        if values is None or isinstance(values, str):
            return values
        if frame is None:
            raise DataError(f"With data that come in batches, {name[1:-1]}= must name a column.")
        frame.columns[name] = frame.vector(values, f"{name[1:-1]}=")
        return name

    names = column(weights, WEIGHTS), column(subset, SUBSET)
    return Recipe(*names, dict(baseline or {}), dict(functions or {}))


def fit_frame(
    cls: type[F],
    terms: Terms,
    recipe: Recipe,
    frame: Frame,
    missing: str = "drop",
    learnt: dict[str, Any] | None = None,
) -> F:
    core, design, inputs = run_on_frame(_core.Layout.fit, terms, recipe, frame, learnt)
    return finish(cls._of(core, design, Rows(frame, inputs, missing)), missing)


def run_on_frame(
    run: Callable[[_core.Layout, list[Any]], T],
    terms: Terms,
    recipe: Recipe,
    frame: Frame,
    learnt: dict[str, Any] | None = None,
    responses: Sequence[Expr] = (),
) -> tuple[T, Design, list[Any]]:
    """Builds the design and runs a pass, again if some levels are in no complete row."""
    sample = FrameSample(frame, is_one_model=True)
    has_given_levels = learnt is not None and any(key.startswith("levels of ") for key in learnt)
    design = build_design(terms, recipe, sample, learnt, responses)
    inputs = design.program.columns(frame)
    try:
        return run(design.layout(), inputs), design, inputs
    except CoreError as error:
        if error.kind == "no_rows":
            raise no_rows(design, design.layout().moments(inputs, False)) from None
        if error.kind != "unused_levels":
            raise explain(error, design, frame) from None
        pairs = zip(design.factors, error.details[0], strict=True)
        learnt = design.learnt_with_levels([list(compress(f.levels, seen)) for f, seen in pairs])
    # Levels that came with `learnt` may leave out complete rows, which must stay left out.
    design = build_design(terms, recipe, sample, learnt, responses)
    inputs = (
        design.program.columns(frame)
        if has_given_levels
        else design.inputs_with_levels_dropped(frame)
    )
    try:
        return run(design.layout(), inputs), design, inputs
    except CoreError as error:
        raise explain(error, design, frame) from None


def finish(fit: F, missing: str) -> F:
    """Refuses or warns of what the user should not overlook."""
    if missing != "drop":
        choose("missing", missing, ("drop", "raise"))
        refuse_dropped(fit._design, fit._core.moments)
    for factor in fit._design.factors:
        warn_of_twins(factor.label, factor.levels)
    if not fit._core.is_ordinary:
        for message in troubles(fit):
            warn(message)
    return fit


def refuse_dropped(design: Design, moments: _core.Moments) -> None:
    if dropped := moments.dropped:
        rows = "1 row has" if dropped == 1 else f"{dropped:,} rows have"
        counts = missing_counts(design, moments)
        raise DataError(f'{rows} missing values ({counts}). Fill them in, or pass missing="drop".')


def no_rows(design: Design, moments: _core.Moments) -> DataError:
    if moments.complete:
        return DataError("Every complete row has a weight of zero, so there is nothing to fit.")
    if moments.dropped:
        return DataError(
            f"There are no complete rows: all {moments.dropped:,} have missing values "
            f"({missing_counts(design, moments)}). Leave such a column out, or fill it in."
        )
    return DataError(f"The {'subset has' if design.recipe.subset else 'data have'} no rows to fit.")


def explain(error: CoreError, design: Design, frame: Frame) -> DataError:
    """A refusal of the core, in the user's own names."""
    if error.kind == "one_level":
        factor = design.factors[error.details[0]]
        return DataError(
            f"{factor.label} has only one level, {factor.levels[0]!r}, in the rows that are used. "
            "A factor needs two, so leave it out of the formula."
        )
    if error.kind == "too_large":
        widths = [span.stop - span.start for span in design.spans]  # len() can overflow
        width, label = max(zip(widths, design.terms.labels, strict=True))
        way_out = (
            f"Its widest term, {label}, has {width:,} columns; merge levels or drop the term."
            if width > 1
            else 'For so many columns, use linmod.ols(X, y, solver="gradient").'
        )
        return DataError(f"{str(error).capitalize()}, which is the limit. {way_out}")
    return design.program.explain(error, frame)
