"""From terms and batches to a solution. A factor's levels are met as the rows are summed."""

from linmod import _core
from linmod.design import Design, Learnt, Recipe, build_design
from linmod.design.folds import FoldMoments, Folds
from linmod.design.learnt import LEVELS
from linmod.design.refusals import no_rows
from linmod.formula import Terms

from .audit import Passes
from .batch import Kinds
from .sample import BatchSample, key_of
from .source import Reading
from .sums import Summing, Sums


class BatchReading(Reading):
    def __init__(
        self, source: Passes, kinds: Kinds, terms: Terms, recipe: Recipe, known: Learnt
    ) -> None:
        self._source, self._sample = source, BatchSample(source, kinds)
        self._draft = build_design(terms, recipe, self._sample, known.replacing(LEVELS, {}))
        source.program = self._draft.program
        self._sum(source.scan.prefers_one_pass, "Fitting")
        source.program = None
        self.design = self._with_levels_met()

    def _sum(self, is_precise: bool, task: str) -> None:
        self._summing = summing = Summing(self._draft, self._sample.checked, is_precise)
        folds = self._draft.recipe.folds
        is_ordered = folds is not None and folds.labels is None
        self._sums: Sums = self._source.run(
            task, summing.of_batch, summing.merged, is_ordered=is_ordered
        )

    def _with_levels_met(self) -> Design:
        """The design with the levels in order, and with their baselines."""
        draft, moments = self._draft, self._summing.moments(self._sums)
        if not moments.n:
            raise no_rows(draft, moments)
        pairs = zip(self._summing.origins, self._sums.levels, strict=True)
        self._sample.met = {key_of(origin): own for origin, own in pairs if origin is not None}
        known = draft.learnt.replacing(LEVELS, {})
        return build_design(draft.terms, draft.recipe, self._sample, known)

    def solve(self, design: Design) -> _core.Solution:
        layout, levels = design.layout(), [list(factor.levels) for factor in design.factors]

        def moments(is_precise: bool) -> _core.Moments:
            if is_precise and not self._summing.moments(self._sums).is_precise:
                self._sum(True, "Fitting precisely")
            return self._summing.recoded(self._sums, levels).under(layout)

        return layout.fit_passes(moments)

    def by_fold(self, design: Design, folds: Folds | None) -> FoldMoments:
        """Each fold's moments, or those of all the rows. The folds must be the recipe's."""
        sums, levels = self._sums, [list(factor.levels) for factor in design.factors]
        parts = {name: sums.of_fold(name) for name in sums.folds} if folds else {0: sums}
        return {
            name: self._summing.recoded(own, levels).under(design.layout())
            for name, own in parts.items()
        }
