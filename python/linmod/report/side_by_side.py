"""Several models' coefficients in one table, as papers set them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linmod.errors import LinmodError, listed
from linmod.report.cells import CONFOUNDED, CONFOUNDED_LEGEND
from linmod.report.choice import Coefficient, Renamer, Style, chosen
from linmod.report.digits import MISSING, STARS, format_fixed, format_numbers, star_legend, stars
from linmod.report.grid import Words
from linmod.report.labels import along, in_any_order
from linmod.report.regression_table import BLANK, Entry, RegressionTable, Row

# R's fourth mark is a full stop, which after a number would read as part of it.
PAPER_STARS = STARS[:3]
HEADINGS = {
    "n": "Observations", "clusters": "Clusters", "r2": "R-squared", "adj_r2": "Adj. R-squared",
    "r2_within": "Within R-squared", "sigma": "Residual std. error", "f": "F statistic",
    "f_p": "p-value of F", "first_stage_f": "First-stage F", "df_resid": "Residual df",
    "rank": "Rank", "loglik": "Log likelihood", "aic": "AIC", "bic": "BIC", "penalty": "Penalty",
}  # fmt: skip
_USUAL_METHOD, _USUAL_ERRORS = "least squares", "classical"
_SHORT = {_USUAL_METHOD: "OLS", "two-stage least squares": "2SLS"}


class Result(NamedTuple):
    """A coefficient's numbers. A penalised one has no error and no test."""

    estimate: float
    se: float | None = None
    p: float = math.nan
    is_confounded: bool = False


@dataclass(frozen=True, kw_only=True)
class Model:
    """What one column says."""

    outcome: str
    results: Mapping[Coefficient, Result]
    absorbed: Sequence[str] = ()
    method: str = _USUAL_METHOD
    weights: str | None = None
    errors: str = _USUAL_ERRORS
    clusters: Sequence[str] = ()
    statistics: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()


def side_by_side(
    models: Mapping[str, Model],
    statistics: Mapping[str, Sequence[object]],
    style: Style,
    notes: Sequence[str] = (),
) -> RegressionTable:
    """A column for each model. Each statistic has a value for every model, or None."""
    columns, rename = list(models.values()), style.rename
    everything = [own for model in columns for own in model.results]
    shown = [everything[position] for position in chosen(everything, style.keep, style.drop)]
    keys = {own.key for own in shown}
    effects, unlisted = _effects(columns, keys, rename)
    outcomes = [rename.name(model.outcome) for model in columns]
    figures = [_statistic(name, values, models, style) for name, values in statistics.items()]
    blocks = [_coefficients(models, shown, style), effects, _methods(columns, rename) + figures]

    results = [result for m in columns for own, result in m.results.items() if own.key in keys]
    legend = []
    if any(result.se is not None for result in results):
        marks = f" {star_legend(style.stars)}." if style.stars else ""
        legend.append(f"Standard errors are in brackets.{marks}")
    legend += [CONFOUNDED_LEGEND] * any(result.is_confounded for result in results)
    legend += [f"Not shown: {listed(unlisted, 30)}."] * bool(unlisted)
    return RegressionTable(
        list(models),
        _words("Outcome", outcomes),
        blocks,
        title=f"Regressions of {listed(dict.fromkeys(outcomes))}",
        notes=[*legend, *_grouped_notes(models, keys), *notes],
    )


def _coefficients(models: Mapping[str, Model], shown: list[Coefficient], style: Style) -> list[Row]:
    """Two rows for each label. Coefficients that are given one label share them."""
    labels: dict[tuple[str, ...], str] = {}
    for own in shown:
        labels.setdefault(own.key, style.rename.coefficient(own))
    found: dict[str, dict[str, Result]] = {label: {} for label in labels.values()}
    for name, model in models.items():
        for own, result in model.results.items():
            if own.key in labels and found[labels[own.key]].setdefault(name, result) is not result:
                raise LinmodError(
                    f"Two coefficients of {name} are called {labels[own.key]!r}. Rename one."
                )
    rows = []
    for label, results in found.items():
        tops, bottoms = zip(*(_pair(results.get(name), style) for name in models), strict=True)
        rows.append(Row(label, label, tops))
        if any(result.se is not None for result in results.values()):
            p = [results[name].p if name in results else None for name in models]
            rows.append(Row(f"{label} (se)", "", bottoms, p))
    return rows


def _pair(result: Result | None, style: Style) -> tuple[Entry, Entry]:
    if result is None or math.isnan(result.estimate):
        return (BLANK if result is None else Entry(MISSING)), BLANK
    estimate, se, p, is_confounded = result
    # Terms have their own units, so each pair has its own decimals: three, if they will do.
    size = abs(estimate) or 1 if se is None else se
    if style.digits is not None or (0.01 <= size < 1000 and abs(estimate) < 1e5):
        decimals = 3 if style.digits is None else style.digits
        texts = [format_fixed(value, decimals) for value in (estimate, se or 0)]
    else:
        texts = format_numbers([estimate, estimate if se is None else se], 2, 3, trim=False)
    top = "0" if se is None and estimate == 0 else texts[0]  # as a lasso leaves it
    mark = CONFOUNDED if is_confounded else stars(p, style.stars)
    return Entry(top, mark, estimate), BLANK if se is None else Entry(f"({texts[1]}", ")", se)


def _effects(
    models: list[Model], shown: set[tuple[str, ...]], rename: Renamer
) -> tuple[list[Row], list[str]]:
    """A row of Yes and No for each absorbed effect or hidden factor, and what else is hidden."""
    absorbed = [{in_any_order(e.replace("^", ":")): e for e in model.absorbed} for model in models]
    labels = {key: rename.name(effect) for own in absorbed for key, effect in own.items()}
    terms = [{own: in_any_order(own.plain_term) for own in model.results} for model in models]
    on_show = {key for own in terms for each, key in own.items() if each.key in shown}
    unlisted: dict[tuple[str, ...], str] = {}
    for own, key in (item for model in terms for item in model.items() if item[0].key not in shown):
        if own.has_factor and (key in labels or key not in on_show):
            labels.setdefault(key, rename.term(own))
        else:
            unlisted.setdefault(own.key, rename.coefficient(own))
    factors = [{key for own, key in model.items() if own.has_factor} for model in terms]
    held = [{*effects, *own} for effects, own in zip(absorbed, factors, strict=True)]
    rows = [_words(x, ["Yes" if key in own else "No" for own in held]) for key, x in labels.items()]
    return rows, list(unlisted.values())


def _methods(models: list[Model], rename: Renamer) -> list[Row]:
    """How the fits were made, unless all were made in the usual way."""
    rows = []
    if any(model.method != _USUAL_METHOD for model in models):
        rows.append(_words("Method", [_SHORT.get(m.method, m.method) for m in models]))
    if any(model.weights for model in models):
        names = ["Yes" if m.weights == "(weights)" else m.weights or "No" for m in models]
        rows.append(_words("Weights", list(map(rename.name, names))))
    if any(model.errors not in (_USUAL_ERRORS, "") for model in models):
        by = [" and ".join(map(rename.name, model.clusters)) for model in models]
        kinds = [f"{m.errors} by {x}" if x else m.errors for m, x in zip(models, by, strict=True)]
        rows.append(_words("Standard errors", kinds))
        if all(m.errors in ("clustered", "") for m in models):  # which need be said only once
            rows[-1] = _words("Standard errors", by)._replace(label="Errors clustered by")
    return [row._replace(label=rename.name(row.label)) for row in rows]


def _words(heading: str, texts: Sequence[str]) -> Row:
    return Row(heading, heading, [Entry(Words(text), "", text or None) for text in texts])


def _statistic(name: str, values: object, models: Collection[str], style: Style) -> Row:
    if (values := along(values, models, object)).shape != (count := len(models),):
        raise LinmodError(f"{name!r} needs a list with a value for each of the {count} fits.")

    def entry(value: object) -> Entry:
        if value is None or isinstance(value, str | bool | np.bool_):
            text = {None: "", True: "Yes", False: "No"}.get(value, str(value))  # type: ignore[arg-type]
            return Entry(Words(text), "", text or None)
        number = value.item() if isinstance(value, np.generic) else value
        if not isinstance(number, int | float):
            raise LinmodError(f"{name!r} must hold numbers or text, not {type(value).__name__}.")
        return Entry(_figure(name, number, style.digits), "", number)

    heading = new if (new := style.rename.name(name)) != name else HEADINGS.get(name, name)
    return Row(name, heading, list(map(entry, values)))


def _figure(name: str, value: float, digits: int | None) -> str:
    if isinstance(value, int) or name == "df_resid":
        return format_fixed(value, 0)
    if name in ("aic", "bic", "loglik", "first_stage_f"):  # which are read on a scale of one
        return format_fixed(value, 1)
    if digits is not None or "r2" in name or 0.1 <= abs(value) < 1e4:
        return format_fixed(value, 3 if digits is None else digits)
    return format_numbers([value], 3, 3)[0]


def _grouped_notes(models: Mapping[str, Model], shown: set[tuple[str, ...]]) -> list[str]:
    """Each note once, after the models that it is about. Baselines are given where they differ."""
    parts = ((x for y in m.results if y.key in shown for x in y.parts) for m in models.values())
    baselines = [{x.variable: x.baseline for x in own if x.baseline is not None} for own in parts]
    owners: dict[str, list[str]] = {}
    for (name, model), own in zip(models.items(), baselines, strict=True):
        differing = [x for x in own if any(other.get(x, own[x]) != own[x] for other in baselines)]
        for note in (*(f"Baseline: {x} = {own[x]}." for x in differing), *model.notes):
            owners.setdefault(note, []).append(name)
    return [
        note if len(names) == len(models) else f"{', '.join(names)}: {note}"
        for note, names in owners.items()
    ]
