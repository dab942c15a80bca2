"""Why some rows cannot be fitted under a design, in the user's own names."""

from linmod import _core
from linmod.data import Frame
from linmod.errors import (
    CoreError,
    DataError,
    LoneLevelsError,
    OneLevelError,
    TooLargeError,
    listed,
)

from .design import Design


def missing_counts(design: Design, moments: _core.Moments) -> str:
    pairs = zip(design.program.inputs.values(), moments.inputs(), strict=True)
    counts = {source.label: summary.missing for source, summary in pairs if summary.missing}
    return listed((f"{label}: {count:,}" for label, count in counts.items()), 10)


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


def explain(error: CoreError, design: Design, frame: Frame | None = None) -> DataError:
    """A refusal of the core. One that is about a row needs the frame."""
    if isinstance(error, OneLevelError):
        factor = design.factors[error.factor]
        return LoneLevelsError(
            f"{factor.label} has only one level, {factor.levels[0]!r}, in the rows that are used. "
            "A factor needs two, so leave it out of the formula.",
            (each.label for each in design.factors if len(each.levels) == 1),
        )
    if isinstance(error, TooLargeError) and design.effects:
        return DataError(
            f"{str(error).capitalize()}, which is the limit. Each level of an effect has a sum "
            "for every column, so absorb any wide factor too, or use fewer terms."
        )
    if isinstance(error, TooLargeError):
        widths = [span.stop - span.start for span in design.spans]  # len() can overflow
        width, label = max(zip(widths, design.terms.labels, strict=True))
        way_out = (
            f"Its widest term, {label}, has {width:,} columns; merge levels or drop the term."
            if width > 1
            else 'For so many columns, use linmod.ols(X, y, solver="gradient").'
        )
        return DataError(f"{str(error).capitalize()}, which is the limit. {way_out}")
    return design.program.explain(error, frame or Frame(None, [], 0))
