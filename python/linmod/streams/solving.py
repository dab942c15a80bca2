"""From terms and a stream to a solved model: the same design and solver as in memory."""

from itertools import compress
from typing import Any

from linmod import _core
from linmod.data import Frame
from linmod.design import Design, Recipe, build_design
from linmod.errors import CoreError
from linmod.formula import Terms
from linmod.model.fitting import explain, no_rows

from .reading import Reading
from .sample import StreamSample, key_of
from .sums import Summing, Sums


def solve(
    reading: Reading, terms: Terms, recipe: Recipe, learnt: dict[str, Any]
) -> tuple[_core.Fit, Design]:
    sample = StreamSample(reading)
    draft = build_design(terms, recipe, sample, _without_levels(learnt))

    def one_pass(is_precise: bool, task: str) -> tuple[_core.Fit, Design]:
        summing = Summing(draft, sample.checked, is_precise)
        sums = reading.reduce(summing.of_batch, summing.merged, task)
        design = _with_levels_met(draft, sample, summing, sums)
        moments = summing.recoded(sums, [list(factor.levels) for factor in design.factors])
        try:
            return design.layout().restore(moments.state()).solve(), design
        except CoreError as error:
            raise explain(error, design, Frame(None, [], 0)) from None

    core, design = one_pass(reading.source.prefers_one_pass, "Fitting")
    if core.is_accurate or core.moments.is_precise:
        return core, design
    return one_pass(True, "Fitting precisely")


def _without_levels(learnt: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in learnt.items() if not key.startswith("levels of ")}


def _with_levels_met(draft: Design, sample: StreamSample, summing: Summing, sums: Sums) -> Design:
    """The design with the levels of the complete rows, in order and with their baselines."""
    moments = summing.moments(sums)
    if not moments.n:
        raise no_rows(draft, moments)
    pairs = zip(summing.origins, sums.levels, strict=True)
    sample.met = {key_of(origin): levels for origin, levels in pairs if origin is not None}
    if not draft.factors:
        return draft
    design = build_design(draft.terms, draft.recipe, sample, _without_levels(draft.learnt))
    kept = []
    for factor, levels, seen in zip(design.factors, sums.levels, moments.levels_seen, strict=True):
        in_rows = set(compress(levels.coded, seen))
        kept.append([level for level in factor.levels if level in in_rows])
    return build_design(draft.terms, draft.recipe, sample, design.learnt_with_levels(kept))
