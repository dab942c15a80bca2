"""A fit's summary, in the layout of R's `summary.lm`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from linmod.errors import listed
from linmod.report.cells import CONFOUNDED_LEGEND, significance
from linmod.report.choice import Coefficient, Style, chosen
from linmod.report.digits import (
    STARS,
    Stars,
    aligned,
    format_fixed,
    format_number,
    format_numbers,
    format_p,
    format_t,
)
from linmod.report.grid import Excerpt, Grid, GridColumn, Numeral, Page, Sheet
from linmod.report.printable import Printable
from linmod.report.strings import abridged
from linmod.report.table import Table

if TYPE_CHECKING:
    import pandas
    import polars

_MOST_COEFFICIENTS = 240  # that are displayed whole


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Summary(Printable):
    """The coefficients with their tests, the figures for the whole fit, and remarks on it.

    `formula`, `sigma`, `df_resid`, `r2`, `adj_r2`, `f`, `f_p`, `n` and `notes` are the fit's own.
    """

    formula: str
    coefficients: Table
    """Columns `estimate`, `se`, `t` and `p`. An aliased coefficient's row is NaN."""
    sigma: float
    df_resid: float
    r2: float
    adj_r2: float
    f: float
    f_df: tuple[int, float] | None
    """The F test's degrees of freedom; None where the model has nothing to test."""
    f_p: float
    n: int
    centred: bool
    """Whether R-squared measures variation about the mean, as it does with an intercept."""
    weighted: bool
    covariance: str | None
    """The name of the robust covariance behind the errors and tests, if there is one."""
    notes: Sequence[str]
    r2_within: float | None = None
    """R-squared net of the absorbed effects, if there are any."""
    method: str = "Linear regression"
    confounded: Sequence[int] = ()
    """The rows that take part in an aliasing relation, and so cannot be estimated."""
    figures: Sequence[Sequence[str]] = ()
    """More lines under the usual ones, each a run of words and `Number`s."""
    digits: int | None = None
    """The decimals of the estimates and their errors, if they are chosen."""
    stars: Stars = STARS

    def showing(self, described: Sequence[Coefficient], style: Style) -> Self:
        """The same with the coefficients that the user chose, under the user's names."""
        rows, table = chosen(described, style.keep, style.drop), self.coefficients
        names = [style.rename.coefficient(described[row]) for row in rows]
        shown = {described[row].term for row in rows}
        hidden = [described[row] for row in sorted(set(range(len(described))) - set(rows))]
        counts = Counter(own.name if own.term in shown else own.term for own in hidden)
        each = (f"{term} ({n:,} coefficients)" if n > 1 else term for term, n in counts.items())
        return replace(
            self,
            coefficients=Table({name: table[name][rows] for name in table}, names),
            confounded=np.flatnonzero(np.isin(rows, self.confounded)).tolist(),
            notes=[f"Not shown: {listed(each, 30)}.", *self.notes] if hidden else self.notes,
        )

    def to_pandas(self) -> "pandas.DataFrame":
        """The coefficients, as a pandas frame."""
        return self.coefficients.to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        """The coefficients, as a polars frame."""
        return self.coefficients.to_polars()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.coefficients.__arrow_c_stream__(requested_schema)

    def _sheet(self, *, formats: bool) -> Sheet:
        columns = list(self.coefficients.to_dict(labels=True).items())
        return Sheet(self._title(cut=False), columns, [*map("".join, self._lines()), *self.notes])

    def _page(self, *, cut: bool) -> Page:
        window = Excerpt(len(self.coefficients), _MOST_COEFFICIENTS if cut else None)
        grid = window.with_gap(self._grid(list(window.positions)))
        legend = [CONFOUNDED_LEGEND] if len(self.confounded) else []
        notes = [*window.notes("coefficients"), *legend, *self.notes]
        return Page(self._title(cut=cut), grid, self._lines(), notes)

    def _title(self, *, cut: bool) -> str:
        formula = abridged(self.formula) if cut else self.formula
        return f"{f'Weighted {self.method.lower()}' if self.weighted else self.method}: {formula}"

    def _grid(self, rows: list[int]) -> Grid:
        table, names = self.coefficients, self.coefficients.rows
        labels = [str(names[row]) for row in rows]
        # An estimate is read against its error, so the two share their decimals.
        values = table["estimate"][rows].tolist() + table["se"][rows].tolist()
        if self.digits is None:
            both = format_numbers(values, 4, 4)
        else:
            both = [format_fixed(value, self.digits) for value in values]
        p, confounded = table["p"][rows].tolist(), set(self.confounded)
        marks = significance(p, [row in confounded for row in rows], self.stars)
        columns = [
            GridColumn("Estimate", aligned(both[: len(rows)]), numeric=True),
            GridColumn("Std. Error", aligned(both[len(rows) :]), numeric=True),
            GridColumn("t value", format_t(table["t"][rows].tolist()), numeric=True),
            GridColumn("Pr(>|t|)", format_p(p), numeric=True, marks=marks),
        ]
        return Grid(
            GridColumn("", labels), columns, self._caption(), self.stars if any(marks) else ()
        )

    def _caption(self) -> str:
        caption = "Coefficients:"
        if self.covariance:
            caption = f"Coefficients, with {self.covariance} standard errors:"
        if aliased := np.isnan(self.coefficients["estimate"]).sum():
            caption += f" ({aliased} not defined because of singularities)"
        return caption

    def _lines(self) -> list[list[str]]:
        uncentred = "" if self.centred else " (uncentred)"
        degrees = "degree" if self.df_resid == 1 else "degrees"
        freedom = f" on {format_number(self.df_resid)} {degrees} of freedom"
        adjusted = f",  Adjusted R-squared{uncentred}: ", _figure(self.adj_r2)
        lines = [
            ["Residual standard error: ", _figure(self.sigma), freedom],
            [f"Multiple R-squared{uncentred}: ", _figure(self.r2), *adjusted],
        ]
        if self.r2_within is not None:
            lines.append(["Within R-squared: ", _figure(self.r2_within)])
        if self.f_df is not None:
            name = f"Wald F-statistic ({self.covariance})" if self.covariance else "F-statistic"
            lines.append(test_line(name, self.f, self.f_df, self.f_p))
        return [*lines, *map(list, self.figures), [f"Observations: {self.n}"]]


def test_line(name: str, statistic: float, degrees: Sequence[float], p: float) -> list[str]:
    df, shown = " and ".join(map(format_number, degrees)), Numeral(format_p([p])[0])
    return [f"{name}: ", _figure(statistic, 5), f" on {df} DF,  p-value: ", shown]


def _figure(value: float, digits: int = 4) -> Numeral:
    return Numeral(format_number(value, digits))
