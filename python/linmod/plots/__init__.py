"""Plots. This package needs matplotlib, so the others import it only when they draw."""

from linmod.report.optional import require

require("matplotlib", "Plotting", '"linmod[plot]"')
