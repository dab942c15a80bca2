"""How much of the response's variation each term explains."""

from dataclasses import replace

import numpy as np

from linmod.errors import choose
from linmod.estimate.arithmetic import ratio
from linmod.estimate.covariance import CLASSICAL
from linmod.estimate.record import LeastSquares
from linmod.report.table import Table

from .anova import anova


def effect_sizes(fit: LeastSquares, type: int | str) -> Table:
    choose("type", type, (1, 2, 3, "I", "II", "III"))
    table = anova(replace(fit, covariance=CLASSICAL), type)
    sums, df = table["sum_sq"][:-1], table["df"][:-1]
    left, variance, total = table["sum_sq"][-1], table["mean_sq"][-1], fit.ss_total
    columns = {
        "eta2": ratio(sums, total),
        "partial_eta2": ratio(sums, sums + left),
        "omega2": ratio(sums - df * variance, total + variance),
        "cohens_f": np.sqrt(ratio(sums, left)),
    }
    notes = ["The total is net of the absorbed effects."] if fit.design.terms.effects else []
    title = table.title.replace("Analysis of variance", "Effect sizes")
    return Table(columns, table.rows[:-1], title=title, notes=notes)
