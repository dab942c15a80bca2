"""`Means`: adjusted means, and the comparisons between them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from linmod.data import Floats, level_name
from linmod.errors import LinmodError, choose, listed
from linmod.estimate.record import Estimate
from linmod.estimate.tails import check_level, t_multiplier
from linmod.inference import statements
from linmod.inference.means import reference_grid
from linmod.report.keyed import Keyed
from linmod.report.labels import set_apart
from linmod.report.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_COMPARED = 500

_RESULTS = ("estimate", "se", "lower", "upper")
_METHODS = {"tukey": "Tukey's", "holm": "Holm's", "bonferroni": "Bonferroni's"}


class Means(Keyed):
    """Adjusted means, as `Fit.means` gives them: a column for each factor, then the results."""

    def __init__(
        self,
        fit: Estimate,
        compared: object,
        within: object,
        at: Mapping[str, object] | None,
        level: float,
    ) -> None:
        grid = reference_grid(fit, compared, within, at)
        self._fit, self._means, self.level = fit.without_rows(), grid, level
        factors, by = (set_apart(keys.items(), _RESULTS) for keys in (grid.factors, grid.by))
        self.factors, self.by = list(factors), list(by)
        self.response = str(fit.design.terms.response)
        estimate, se = statements.evaluate(fit, grid.statements)
        reach = t_multiplier(level, fit.df_tests) * se
        results = dict(
            zip(_RESULTS, (estimate, se, estimate - reach, estimate + reach), strict=True)
        )
        super().__init__(
            factors | by | results,
            grid.labels,
            title=f"Adjusted means of {self.response}, with {100 * level:g}% limits",
            notes=statements.closing_notes(fit, estimate, grid.notes),
            index_name=":".join([*factors, *by]),
        )

    def pairs(
        self,
        level: float | None = None,
        *,
        adjust: Literal["tukey", "holm", "bonferroni", "none"] = "tukey",
    ) -> Table:
        """Every difference of two means, within each group of `by`.

        Args:
            level: The limits' coverage. By default, that of the means.
            adjust: How the p-values and limits allow for the number of pairs in a group. Holm's
                method has no limits, so it takes Bonferroni's.
        """
        choose("adjust", adjust, statements.ADJUSTMENTS)
        fit, grid = self._fit, self._means
        if (most := np.bincount(grid.families).max()) > MAX_COMPARED or most < 2:
            raise LinmodError(f"pairs() compares from 2 to {MAX_COMPARED} means, not {most:,}.")

        def compare(rows: range) -> tuple[list[str], Floats]:
            own, names = grid.statements[rows.start : rows.stop], grid.names[rows.start : rows.stop]
            firsts = range(len(own) - 1)
            found = [
                statements.evaluate(fit, statements.difference(own[i], own[i + 1 :]))
                for i in firsts
            ]
            labels = [f"{names[i]} - {other}" for i in firsts for other in names[i + 1 :]]
            return labels, np.concatenate([np.empty((2, 0)), *found], axis=1)

        return self._compared("pair", "Differences", self._families(), compare, level, adjust)

    def contrast(
        self,
        weights: object,
        level: float | None = None,
        *,
        adjust: Literal["holm", "bonferroni", "none"] = "none",
    ) -> Table:
        """Weighted sums of the means, such as planned contrasts.

        Args:
            weights: A weight for each mean of a group, such as `[-1, 2, -1]`, or a mapping from
                some of their labels. For several sums, a list of those or a mapping by name.
                With a weight for every row, a sum runs across the groups of `by`.
            level: The limits' coverage. By default, that of the means.
            adjust: How the p-values and limits allow for the number of sums in a group.
        """
        choose("adjust", adjust, statements.ADJUSTMENTS[1:])
        grid, named, families = self._means, _named(_by_label(weights)), self._families()
        is_across = len(families) > 1 and all(
            set(own) <= set(grid.labels)
            if isinstance(own, Mapping)
            else np.asarray(own).size == len(self)
            for own in named.values()
        )

        def compare(rows: range) -> tuple[list[str], Floats]:
            labels = (grid.labels if is_across else grid.names)[rows.start : rows.stop]
            matrix = np.array([_weights_of(own, labels) for own in named.values()])
            sums = statements.weighted(matrix, grid.statements[rows.start : rows.stop])
            return list(named), statements.evaluate(self._fit, sums)

        families = [range(len(self))] if is_across else families
        return self._compared("contrast", "Contrasts", families, compare, level, adjust, is_across)

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """The means and their limits along the first factor, with a line for each of the rest."""
        from linmod.plots.adjusted import means

        return means(self, self.factors, self.by, self.response, self.level, ax)

    def _families(self) -> list[range]:
        starts = np.unique(self._means.families, return_index=True)[1].tolist()
        return list(map(range, starts, [*starts[1:], len(self)]))

    def _compared(
        self,
        heading: str,
        title: str,
        families: Sequence[range],
        compare: Callable[[range], tuple[list[str], Floats]],
        level: float | None,
        adjust: str,
        is_across: bool = False,
    ) -> Table:
        level = self.level if level is None else level
        check_level(level)
        labels, firsts, parts = [], [], []
        for rows in families:
            names, (estimate, se) = compare(rows)
            if names:
                parts.append(statements.adjusted(self._fit, estimate, se, level, adjust, len(rows)))
                labels += names
                firsts += [rows.start] * len(names)
        results = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        by, notes = {} if is_across else self._means.by, []
        if adjust != "none" and any(len(part["p"]) > 1 for part in parts):
            counts = map(len, families) if adjust == "tukey" else (len(x["p"]) for x in parts)
            family = f"{listed(dict.fromkeys(counts))} {'means' if adjust == 'tukey' else 'tests'}"
            family += f" within each {' and '.join(by)}" if by else ""
            limits = f"{100 * level:g}% limits"
            notes = [f"P-values and {limits} use {_METHODS[adjust]} method for {family}."]
            if adjust == "holm":
                notes = [f"P-values use Holm's method for {family}, and {limits} Bonferroni's."]
        return Keyed.of(
            {heading: np.array(labels, dtype=object)},
            {name: values[firsts] for name, values in by.items()},
            results,
            title=f"{title} of adjusted means: {self.response}",
            notes=statements.closing_notes(self._fit, results["estimate"], notes),
        )


def _by_label(weights: object) -> object:
    """The same, with a mapping in place of each Series, vector or frame that has labels."""
    if not hasattr(weights, "items"):
        return list(map(_by_label, weights)) if isinstance(weights, list | tuple) else weights
    found = {label: _by_label(own) for label, own in weights.items()}
    is_unlabelled = not isinstance(weights, Mapping) and list(found) == list(range(len(found)))
    return list(found.values()) if is_unlabelled else found


def _named(weights: object) -> dict[str, object]:
    """Each sum's weights, by the user's name for it or else by the weights themselves."""

    def is_several(values: object) -> bool:
        return isinstance(values, Mapping) or np.ndim(values) > 0  # type: ignore[arg-type]

    def written(own: object) -> str:
        if isinstance(own, Mapping):
            return ", ".join(f"{key}: {value}" for key, value in own.items())
        return ", ".join(f"{x:.4g}" if isinstance(x, float) else str(x) for x in np.ravel(own))  # type: ignore[call-overload]

    if isinstance(weights, Mapping) and weights and all(map(is_several, weights.values())):
        return {str(name): own for name, own in weights.items()}
    is_list = isinstance(weights, list | np.ndarray) and np.shape(weights[:1]) != (0,)
    sums = list(weights) if is_list and is_several(weights[0]) else [weights]  # type: ignore[call-overload, index]
    return {written(own): own for own in sums}


def _weights_of(given: object, labels: Sequence[str]) -> Floats:
    if isinstance(given, Mapping):
        by_label = {level_name(key): value for key, value in given.items()}
        if unknown := by_label.keys() - set(labels):
            raise LinmodError(f"There is no mean {min(unknown)!r}. They are {listed(labels, 12)}.")
        given = [by_label.get(label, 0) for label in labels]
    try:
        weights = np.array(given, dtype=float)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (len(labels),) or not np.isfinite(weights).all() or not weights.any():
        raise LinmodError(
            f"A contrast needs {len(labels)} finite weights, not all 0, for {listed(labels, 12)}."
        )
    return weights
