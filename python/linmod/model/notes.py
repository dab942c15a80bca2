"""The remarks that go with a fit, and its equation."""

import math
from collections.abc import Iterable
from numbers import Integral

from linmod import _core
from linmod.design import Design
from linmod.design.text import missing_marks
from linmod.errors import LinmodError, listed

from .record import Record

# At most this many aliasing relations, and terms in each, are written out.
_MOST_SHOWN = 10


def linear_text(pairs: Iterable[tuple[float, str]], digits: int, most: int | None = None) -> str:
    """A sum of multiples of named columns, such as `1.5 - 2 * x`."""
    pieces = []
    for value, name in pairs:
        size = f"{abs(value):.{digits}g}"
        product = size if name == "(Intercept)" else name if size == "1" else f"{size} * {name}"
        pieces.append(f"{'-' if value < 0 else '+'} {product}")
    if most is not None and len(pieces) > most:
        pieces[most:] = [f"+ ... ({len(pieces) - most:,} more)"]
    text = " ".join(pieces) or "0"
    return "-" + text[2:] if text.startswith("- ") else text.removeprefix("+ ")


def equation(fit: Record, digits: int) -> str:
    if not (isinstance(digits, Integral) and 1 <= digits <= 17):
        raise LinmodError(f"digits must be a whole number from 1 to 17, not {digits!r}.")
    terms = fit._design.terms
    pairs = [(value, name) for name, value in fit.coef.items() if not math.isnan(value)]
    pairs += [(1.0, f"offset({offset})") for offset in terms.offsets]
    return f"{terms.response} = {linear_text(pairs, digits)}"


def missing_counts(design: Design, moments: _core.Moments) -> str:
    sources = design.program.inputs.values()
    counts = {
        s.label: missing
        for s, (*_, missing) in zip(sources, moments.inputs(), strict=True)
        if missing
    }
    return listed((f"{label}: {count:,}" for label, count in counts.items()), _MOST_SHOWN)


def dropped_note(design: Design, moments: _core.Moments) -> list[str]:
    if not (dropped := moments.dropped):
        return []
    counts = missing_counts(design, moments)
    return [f"{dropped:,} row{'s' * (dropped > 1)} dropped for missing values ({counts})."]


def troubles(fit: Record) -> list[str]:
    """What a new fit warns of."""
    found = []
    if relations := fit._core.relations():
        found.append(_aliasing(fit, relations))
    if fit.sigma == 0:
        cause = "This is a perfect fit:"
        if math.isnan(fit.r2):
            cause = "The response is constant, so R² is undefined and"
        found.append(
            f"{cause} the residuals are zero to within rounding, and there is nothing to test."
        )
    if fit.digits < _core.PROMISED_DIGITS:
        found.append(
            f"Only about {math.floor(fit.digits)} digits of the results are certain: the columns "
            "are nearly collinear or the fit is nearly perfect. Centre them, or use poly()."
        )
    return found


def _aliasing(fit: Record, relations: list[tuple[int, list[tuple[int, float]]]]) -> str:
    names = fit._design.names
    aliased = [names[column] for column, _ in relations]
    written = (
        f"{names[column]} = {linear_text(((x, names[j]) for j, x in multiples), 7, _MOST_SHOWN)}"
        for column, multiples in relations[:_MOST_SHOWN]
    )
    verb = (
        "is aliased, so its coefficient is"
        if len(aliased) == 1
        else "are aliased, so their coefficients are"
    )
    message = f"{listed(aliased, _MOST_SHOWN)} {verb} NaN: {'; '.join(written)}."
    if len(names) > fit.n:
        return f"{message} There are {len(names):,} coefficients and only {fit.n:,} rows."
    if any("^" in name or "raw =" in name for name in aliased):
        return f"{message} For powers of values far from zero, centre the variable or use poly()."
    return message


def notes(fit: Record) -> list[str]:
    design, moments = fit._design, fit._core.moments
    found = []
    contrasted = {
        index for term in design.parts for coding, index, _ in term if coding == "contrasts"
    }
    baselines = [
        f"{factor.label} = {factor.levels[factor.contrast[1]]}"
        for index, factor in enumerate(design.factors)
        if index in contrasted and factor.contrast[0] == "treatment" and not factor.is_logical
    ]
    if baselines:
        found.append(f"Baseline{'s' * (len(baselines) > 1)}: {listed(baselines, 30)}.")
    found += dropped_note(design, moments)
    for factor in design.factors:
        if marks := missing_marks(factor.levels):
            shown = listed(map(repr, marks))
            found.append(f"{factor.label} counts {shown} as a level, not as missing.")
    if zeros := moments.complete - moments.n:
        found.append(f"{zeros:,} row{'s' * (zeros > 1)} of zero weight not counted.")
    used = {source.label for source in design.program.inputs.values() if hasattr(source, "kind")}
    for kind, unit in (("date", "days since 1970-01-01"), ("duration", "days")):
        if timed := [
            name for name, own in design.learnt["kinds"].items() if own == kind and name in used
        ]:
            found.append(f"Counted in {unit}: {listed(timed)}.")
    if fit.df_resid == 0:
        found.append("There are no residual degrees of freedom, so errors and tests are undefined.")
    if fit._covariance is not None:
        found += fit._covariance.notes
    return [*found, *troubles(fit), *fit._remarks]


def covariance_note(fit: Record) -> list[str]:
    """The remark under every table that uses a robust covariance."""
    covariance = fit._covariance
    if covariance is None:
        return []
    return [f"Uses {covariance.name} standard errors, on {covariance.df:,.0f} degrees of freedom."]
