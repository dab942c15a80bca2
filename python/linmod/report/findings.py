"""Checks of a fit, which print as a list of what they found."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from linmod.report.digits import format_p
from linmod.report.grid import Page
from linmod.report.table import Table

NOTHING_TO_DO = "Nothing to do."


class Finding(NamedTuple):
    statistic: float
    p: float
    size: float
    verdict: str
    next_step: str = NOTHING_TO_DO
    severity: float = 0.0
    """The size, over that from which a departure is worth acting on."""


class Findings(Table):
    """A row for each check. It prints those that found something, the worst first."""

    def __init__(self, findings: Mapping[str, Finding], title: str, notes: Sequence[str]) -> None:
        columns = dict(zip(Finding._fields, zip(*findings.values(), strict=True), strict=True))
        del columns["severity"]
        super().__init__(
            columns, list(findings), title=title, notes=notes, index_name="check", mixed_units=True
        )
        self._findings = findings

    def _page(self, *, cut: bool) -> Page:
        ranked = sorted(self._findings.items(), key=lambda item: -item[1].severity)
        items = [_item(*item) for item in ranked if item[1].next_step != NOTHING_TO_DO]
        quiet = {name: found for name, found in ranked if found.next_step == NOTHING_TO_DO}
        passed = [name for name, found in quiet.items() if not math.isnan(found.statistic)]
        if passed:
            items.append(f"Nothing {'else ' * bool(items)}found: {', '.join(passed)}.")
        items += [f"{name}: {found.verdict}" for name, found in quiet.items() if name not in passed]
        return Page(self.title, None, notes=self.notes, items=items)


def _item(name: str, finding: Finding) -> str:
    (p,) = format_p([finding.p])
    test = name if math.isnan(finding.p) else f"{name}, p {'' if '<' in p else '= '}{p}"
    return f"{finding.verdict.removesuffix('.')} ({test}). {finding.next_step}"
