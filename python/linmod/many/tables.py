"""The tables of many fits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from linmod.data import Array, Floats, Indices
from linmod.errors import DataError, LinmodError, counted, listed
from linmod.estimate.arrays import fit_matrix
from linmod.estimate.covariance import Rule
from linmod.estimate.record import information
from linmod.estimate.robust import with_covariance
from linmod.estimate.rules import make_rule
from linmod.estimate.tails import f_tail
from linmod.inference.tables import GLANCE, inference
from linmod.report.labels import set_apart
from linmod.report.table import Table

from .keys import Keys
from .results import Results

# The most cells in a table with a row for each fit and a column for each coefficient: 2 GB.
MAX_CELLS = 250_000_000
# A printed overview has at most this many coefficients, and reasons for failing.
_MOST_PRINTED = 12
_MOST_REASONS = 3


def _with_keys(
    keys: Keys, results: Results, figures: dict[str, Array], fits: Indices | slice, notes: list[str]
) -> Table:
    figures["status"] = results.statuses()[keys.order][fits]
    columns = {name: values[fits] for name, values in keys.as_columns(figures).items()}
    return Table(columns | figures, notes=notes)


def covariance_note(rule: Rule) -> list[str]:
    if rule.kind == "classical":
        return []
    kind = {"cluster": "clustered", "HAC": "Newey-West (HAC)"}.get(rule.kind, rule.kind)
    return [f"Uses {kind} standard errors."]


def tidy(keys: Keys, results: Results, rule: Rule, level: float) -> Table:
    fits, _, coef, se = own = results.coefficients(keys.order)
    tests = inference(coef, se, results.statistics["df_tests"][keys.order][fits], level)
    figures = {"term": results.terms(own)} | tests
    return _with_keys(keys, results, figures, fits, covariance_note(rule))


def glance(keys: Keys, results: Results, rule: Rule, intercept: bool) -> Table:
    figures: dict[str, Array] = {name: own[keys.order] for name, own in results.statistics.items()}
    n, rank, loglik = figures["n"], figures["rank"], figures["loglik"]
    notes = []
    if rule.kind != "classical":
        figures["f"] = np.full(len(n), np.nan)
        notes = ["The robust F test is left out here. Each fits[key] has its own."]
    figures["f_p"] = f_tail(figures["f"], figures["estimated"] - intercept, figures["df_resid"])
    figures["aic"] = np.asarray(information(loglik, rank, 2))
    figures["bic"] = np.asarray(information(loglik, rank, np.log(n)))
    if not results.errors:
        figures |= {name: figures[name].astype(int) for name in ("n", "rank", "df_resid")}
    return _with_keys(keys, results, {name: figures[name] for name in GLANCE}, slice(None), notes)


def _by_name(
    keys: Keys, results: Results, figure: str, most: int | None = None
) -> dict[str, Floats]:
    """`coef` or `se`, as a column for each name; or for the `most` that the most fits have."""
    own, (names, columns) = results.coefficients(keys.order), results.columns()
    columns = columns[own.names]
    kept = np.sort(np.argsort(-np.bincount(columns, minlength=len(names)), kind="stable")[:most])
    if len(kept) * keys.count > MAX_CELLS:
        raise DataError(
            f"{keys.count:,} fits with {len(kept):,} different coefficients make a table of over "
            f"{MAX_CELLS:,} cells, which is the limit. tidy() lists only those that each fit has."
        )
    places = np.full(len(names), -1)  # the others go to a spare row
    places[kept] = np.arange(len(kept))
    values = np.full((len(kept) + 1, keys.count), np.nan)
    values[places[columns], own.fits] = getattr(own, figure)
    return {names[column]: row for column, row in zip(kept, values, strict=False)}


def wide(keys: Keys, results: Results, figure: str, notes: Sequence[str] = ()) -> Table:
    columns = _by_name(keys, results, figure)
    return Table(columns, keys=keys.as_columns(), notes=notes, user_names=True)


def overview(keys: Keys, results: Results, formula: str) -> Table:
    """The coefficients with each fit's size and status. Why any failed goes underneath."""
    columns: dict[str, Array] = dict(_by_name(keys, results, "coef", _MOST_PRINTED))
    statuses = results.statuses()[keys.order]
    short = [status.partition(":")[0] for status in statuses]
    notes = []
    if hidden := len(results.columns()[0]) - len(columns):
        notes.append(f"{hidden:,} more coefficient{'s are' if hidden > 1 else ' is'} in coef.")
    reasons: dict[str, list[object]] = {}
    for key, status in zip(keys.numbers, statuses, strict=True) if results.errors else ():
        if status.startswith("failed: "):
            reasons.setdefault(status.removeprefix("failed: "), []).append(key)
    for reason, failed in list(reasons.items())[:_MOST_REASONS]:
        notes.append(f"{listed(failed, 3)} failed: {reason}.")
    if len(reasons) > _MOST_REASONS:
        notes.append("The other reasons are in errors.")
    n, r2 = (results.statistics[name][keys.order] for name in ("n", "r2"))
    figures = {"n": np.nan_to_num(n).astype(int), "r2": r2, "status": np.array(short)}
    columns |= set_apart(figures.items(), columns)
    counts = ", ".join(f"{count:,} {status}" for status, count in Counter(short).most_common())
    title = f"Linear regressions: {formula}, for each {' and '.join(keys.names)}"
    notes.insert(0, f"{counts}.")
    return Table(columns, keys=keys.as_columns(), title=title, notes=notes, user_names=True)


def average(keys: Keys, results: Results, lags: int | None, level: float) -> Table:
    """Each coefficient's mean is a fit on an intercept, with the fits as its rows."""
    rule = make_rule("classical" if lags is None else "HAC", lags=lags)
    if lags is not None and lags >= keys.count:
        raise LinmodError(f"lags= must be less than the {keys.count:,} fits.")
    columns = _by_name(keys, results, "coef")
    figures = np.full((3, len(columns)), np.nan)
    counts = [np.count_nonzero(~np.isnan(values)) for values in columns.values()]
    for own, values, count in zip(figures.T, columns.values(), counts, strict=True):
        if count:
            mean = fit_matrix(np.empty((keys.count, 0)), values, intercept=True)
            own[0] = mean.coef.values[0]
            if count > (lags or 1):
                own[1:] = with_covariance(mean, rule).se.values[0], count - 1
    notes = [] if lags is None else [f"Newey-West errors, with {counted(lags, 'lag')}."]
    pairs = zip(columns, counts, strict=True)
    if fewer := [f"{name}: {count:,}" for name, count in pairs if count < keys.count]:
        notes.append(f"Some are the mean of fewer, since the others have NaN ({listed(fewer)}).")
    title = f"Mean coefficients of {keys.count:,} fits (Fama-MacBeth)"
    tests = inference(figures[0], figures[1], figures[2], level)
    return Table(tests, list(columns), title=title, notes=notes)
