"""A panel for each variable: its fitted effect, with a band and the partial residuals."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from linmod.errors import LinmodError, as_names
from linmod.estimate.record import Estimate
from linmod.estimate.tails import check_level

from .canvas import figure_of, panel, panels
from .lines import Layers, draw_section
from .section import Section
from .text import caption, footnote

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 24


def effects(
    fit: Estimate, variables: str | Sequence[str] | None, level: float, ax: "Axes | None"
) -> "Figure":
    check_level(level)
    first = Section(fit, "plot_effects()")
    names = first.choices() if variables is None else as_names("variables", variables)
    if not names or (ax is not None and len(names) > 1):
        raise LinmodError(
            'ax= holds one panel, so name its variable, as in plot_effects("x", ax=ax).'
        )
    sections = [first.along(name, False) for name in names[:_MOST_PANELS]]

    across = (
        len(sections) if len(sections) < 4 else 2 if len(sections) == 4 else 3 + (len(sections) > 9)
    )
    down = math.ceil(len(sections) / across)
    grid = (
        [panel(ax)]
        if len(sections) == 1
        else panels(down, across, (3.1 * across + 0.4, 2.8 * down + 0.5)).ravel()
    )
    notes = ["Points are partial residuals: the effect plus each row's residual."]
    for position, own in enumerate(grid):
        if position >= len(sections):
            own.remove()
            continue
        if position:
            own.sharey(grid[0])
        notes += draw_section(
            own, sections[position], Layers(level, ("confidence",), is_small=True)
        )
        if position % across:
            own.set_ylabel("")
            own.tick_params(labelleft=False)
    if sections[0].is_adjusted:
        notes.insert(1, "Other numbers are held at their means, and factors at their commonest.")
    if len(names) > len(sections):
        notes.append(f"The first {len(sections)} of {len(names):,} variables; name any others.")
    if len(sections) == 1:
        caption(grid[0], notes)
    else:
        footnote(figure_of(grid[0]), list(dict.fromkeys(notes)))
    return figure_of(grid[0])
