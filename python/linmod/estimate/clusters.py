"""Which cluster each row is in, and sums by cluster that merge across batches."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Array, Codes, Labels, Mask
from linmod.data.frames import is_attached
from linmod.errors import DataError, counted

from .precise import Reals
from .record import Estimate
from .rows import Rows
from .scores import Scores

# Sums a batch's rows, given each one's code and the number of codes. Says which codes have a row.
Summer: TypeAlias = Callable[[Estimate, Rows, Codes, int], tuple[Scores, Mask]]


def name_of(variable: str) -> str:
    return "the given labels" if is_attached(variable) else variable


def columns_to_read(fit: Estimate, variables: Sequence[str]) -> Sequence[str]:
    """The columns that a pass must ask for. In memory they are at hand, and already coded."""
    return variables if fit.source.role == "observed" else ()


def rows_in_use(fit: Estimate, rows: Rows) -> Mask | None:
    """Which rows count in the fit, unless all do."""
    if rows.role == "fitted" and fit.n == rows.frame.count_rows():
        return None
    return np.asarray(fit.solution.per_row(rows.inputs, rows.role, ["weight"])[0] > 0)


def labels_of(variable: str, fit: Estimate, rows: Rows) -> Labels:
    labels = rows.frame.column(variable).labels()
    if not labels.is_complete:
        codes, used = labels.code_array(), rows_in_use(fit, rows)
        if (missing := np.flatnonzero(codes < 0 if used is None else (codes < 0) & used)).size:
            is_key = variable in (*fit.design.recipe.unit, fit.design.recipe.time)
            raise DataError(
                f"{'The key' if is_key else 'The cluster'} is missing at "
                f"{rows.frame.describe_row(int(missing[0]))}, which the fit uses. Fill in "
                f"{name_of(variable)}, or leave the row out, as cluster= does in lm()."
            )
    return labels


def crossed(codes: Sequence[Array], counts: Sequence[int]) -> tuple[Array, int]:
    """A code for each row's combination of codes, in ascending order of those; and how many."""
    cells, count = codes[0], counts[0]
    for more, levels in zip(codes[1:], counts[1:], strict=True):
        # One place is kept for the missing code, -1.
        keys, size = np.multiply(cells, levels + 1, dtype=np.int64), (count + 1) * (levels + 1)
        keys += more
        keys += levels + 2
        if size <= 8 * len(keys):
            is_seen = np.zeros(size, dtype=bool)
            is_seen[keys] = True
            ranks = np.cumsum(is_seen, dtype=np.int32)
            cells, count = ranks[keys] - 1, int(ranks[-1])
        else:
            distinct, cells = np.unique(keys, return_inverse=True)
            count = len(distinct)
    return cells, count


class Totals(NamedTuple):
    """Sums with a row for each combination of some variables' labels that has a fitted row."""

    labels: list[Sequence[object]]  # of each variable
    keys: Array  # a row for each variable, of indices into its labels
    sums: Scores

    @classmethod
    def of_rows(
        cls, labels: Sequence[Labels], summer: Summer, fit: Estimate, rows: Rows
    ) -> "Totals":
        codes, counts = (
            [each.code_array() for each in labels],
            [len(each.distinct) for each in labels],
        )
        if is_grid := len(codes) == 1 or math.prod(counts) <= len(codes[0]) / 4:
            # Every cell gets a place. Rows with a missing code do not count, wherever they fall.
            cells, count = codes[0], math.prod(counts)
            for more, levels in zip(codes[1:], counts[1:], strict=True):
                cells = cells * levels + more
        else:
            cells, count = crossed(codes, counts)
        sums, is_used = summer(fit, rows, np.ascontiguousarray(cells, np.int32), count)
        if not is_grid:
            keys = _keys_of(cells, count, codes)[:, is_used]
        elif len(codes) > 1:
            keys = np.array(np.unravel_index(np.flatnonzero(is_used), counts))
        else:
            keys = np.flatnonzero(is_used)[None]
        return cls([each.distinct for each in labels], keys, sums.where(is_used))

    @classmethod
    def merged(cls, parts: Sequence["Totals"]) -> "Totals":
        if len(parts) == 1:
            return parts[0]
        labels: list[Sequence[object]] = []
        keys = []
        for variable in range(len(parts[0].labels)):
            known: dict[object, int] = {}
            pieces = []
            for part in parts:
                used, which = np.unique(part.keys[variable], return_inverse=True)
                own = part.labels[variable]
                places = [known.setdefault(own[code], len(known)) for code in used.tolist()]
                pieces.append(np.array(places, dtype=np.int64)[which])
            labels.append(list(known))
            keys.append(np.concatenate(pieces))
        cells, count = crossed(keys, [len(each) for each in labels])
        sums = Scores.stacked([part.sums for part in parts]).regrouped(
            cells.astype(np.int64), count
        )
        return cls(labels, _keys_of(cells, count, keys), sums)

    def margin(self, variables: Sequence[int]) -> Scores:
        """The sums for the combinations of only some of the variables, given by their places."""
        if len(variables) == len(self.labels):
            return self.sums
        cells, count = crossed(
            list(self.keys[variables]), [len(self.labels[at]) for at in variables]
        )
        is_used = np.bincount(cells, minlength=count) > 0
        return self.sums.regrouped(cells.astype(np.int64), count).where(is_used)

    def in_order(self) -> Scores:
        """One variable's sums by sorted label, so that random draws ignore the rows' order."""
        labels = [self.labels[0][code] for code in self.keys[0].tolist()]
        order = sorted(range(len(labels)), key=lambda at: str(labels[at]))
        return self.sums.regrouped(np.argsort(order), len(order))


def _keys_of(cells: Array, count: int, codes: Sequence[Array]) -> Array:
    keys = np.zeros((len(codes), count), np.int32)
    for key, own in zip(keys, codes, strict=True):
        key[cells] = own
    return keys


def pooled(earlier: list[Totals], later: list[Totals]) -> list[Totals]:
    """Batches' totals, merged whenever the new ones outgrow the rest, so that time stays linear."""
    earlier += later
    if sum(part.sums.count + 64 for part in earlier[1:]) < earlier[0].sums.count:
        return earlier
    return [Totals.merged(earlier)]


def cluster_scores(
    is_precise: bool,
    fit: Estimate,
    rows: Rows,
    codes: Codes,
    count: int,
    combinations: Sequence[Reals] = (),
) -> tuple[Scores, Mask]:
    """A `Summer` of the scores. Each further set of codes may have a combination of full
    columns, to replace the residual."""
    dense, places, sparse, is_used = _core.cluster_scores(
        fit.solution, rows.inputs, rows.role, codes, count, is_precise, combinations
    )
    return Scores.of(dense, places, sparse, fit.solution.full_columns), is_used


def totals_by(fit: Estimate, variables: Sequence[str], summer: Summer, purpose: str) -> Totals:
    """One pass, for the sums within each combination of the variables."""
    work = partial(_totals, variables, summer)
    return Totals.merged(fit.over_rows(purpose, work, pooled, columns_to_read(fit, variables)))


def _totals(variables: Sequence[str], summer: Summer, fit: Estimate, rows: Rows) -> list[Totals]:
    labels = [labels_of(variable, fit, rows) for variable in variables]
    return [Totals.of_rows(labels, summer, fit, rows)]


def require_two(count: int, variable: str) -> int:
    if count < 2:
        raise DataError(
            f"By {name_of(variable)}, the fitted rows are all in one cluster, but clustered "
            "errors need two."
        )
    return count


def cluster_note(clusters: Sequence[tuple[str, int]]) -> str:
    each = " and ".join(f"{name} ({count:,} clusters)" for name, count in clusters)
    df = min(count for _, count in clusters) - 1
    return f"Errors are clustered by {each}, so tests have {counted(df, 'degree')} of freedom."
