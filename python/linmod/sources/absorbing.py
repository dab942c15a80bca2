"""Absorbing effects from batches, in memory that grows with the levels and their pairs.

Every batch must give a level the same code. Batches that come in turn add their new levels as they
go. Dask's partitions run side by side, so a pass of their own finds the levels first.
"""

from dataclasses import replace
from functools import partial

from linmod import _core
from linmod.data import Frame
from linmod.design import Design, Learnt, Recipe, build_design
from linmod.design.inputs import LevelInput
from linmod.design.learnt import EFFECT_LEVELS, LEVELS
from linmod.design.refusals import explain, no_rows
from linmod.errors import CoreError, DataError
from linmod.formula import Terms

from .audit import Passes
from .batch import Batch, Kinds
from .reading import BatchReading
from .sample import BatchSample
from .scan import REREADABLE
from .source import Portable, Reading, RowSource, merged

_Sums = Portable[_core.LevelSums]


class AbsorbingReading(Reading):
    def __init__(
        self, source: Passes, kinds: Kinds, terms: Terms, recipe: Recipe, known: Learnt
    ) -> None:
        self._source, sample = source, BatchSample(source, kinds)
        known = known.replacing(LEVELS, {}).replacing(EFFECT_LEVELS, {})
        design = build_design(terms, recipe, sample, known)
        sources = design.program.inputs.values()
        if factors := [each.label for each in sources if isinstance(each, LevelInput)]:
            if not source.scan.can_reread:
                raise DataError(
                    f"Beside absorbed effects, the levels of {factors[0]} must be known before the "
                    f"fit, but these data can be read only once. Absorb {factors[0]} too, write "
                    f"its dummies as comparisons, or use {REREADABLE}."
                )
            plain = replace(terms, effects=(), intercept=True)
            met = BatchReading(source, kinds, plain, recipe, design.learnt).design.learnt
            design = build_design(
                terms, recipe, sample, design.learnt.replacing(LEVELS, met.of(LEVELS))
            )
        found = [list(effect.source.levels) for effect in design.effects]
        if source.scan.is_lazy:
            found = source.run("Finding the levels", partial(_levels, design), _all_levels)
        levels = {effect.name: list(own) for effect, own in zip(terms.effects, found, strict=True)}
        self.design = build_design(
            terms, recipe, None, design.learnt.replacing(EFFECT_LEVELS, levels)
        )

    def solve(self, design: Design) -> _core.Solution:
        source, merge = self._source, partial(merged, design.layout)

        def summed(net: _core.Moments | None = None) -> _core.LevelSums:
            meets_levels = net is None and not source.is_lazy
            work = partial(_of_batch, design, self.design, meets_levels, net and Portable(net))
            total: _Sums = source.run("Fitting precisely" if net else "Fitting", work, merge)
            return total.under(design.layout)

        source.program = design.program
        sums, source.program = summed(), None
        if not (counts := sums.moments()).n:
            raise no_rows(design, counts)
        return sums.fit(summed if source.can_reread else None)


def level_sums(
    source: RowSource,
    solution: _core.Solution,
    design: Design,
    purpose: str,
    net: _core.Moments | None = None,
) -> _core.LevelSums:
    """A pass of an absorbed fit over again, since its sums by level hold too much to keep."""
    if source.role == "fitted":  # for its checksum alone
        solution.per_row(design.program.columns(source.whole(purpose)), "fitted", ())
    work = partial(_of_batch, design, design, False, net and Portable(net))
    total: _Sums = source.reduce(purpose, work, partial(merged, design.layout))
    return total.under(design.layout)


def _of_batch(
    design: Design,
    wider: Design,
    meets_levels: bool,
    net: Portable[_core.Moments] | None,
    batch: Frame,
) -> _Sums:
    """`wider` may have further levels of factors, which are in no complete row."""
    for effect in design.effects if meets_levels else ():
        effect.source.extend(effect.source.levels_in(design.program, batch))
    inputs, shares = design.inputs_within(wider, batch), net.under(design.layout) if net else None
    try:
        return Portable(_core.LevelSums(design.layout(), inputs, shares))
    except CoreError as error:
        raise explain(error, design, batch) from None


def _levels(design: Design, batch: Batch) -> list[list[object]]:
    return [list(effect.source.levels_in(design.program, batch)) for effect in design.effects]


def _all_levels(first: list[list[object]], second: list[list[object]]) -> list[list[object]]:
    return [list(dict.fromkeys(a + b)) for a, b in zip(first, second, strict=True)]
