"""Small real data sets, on which the manual works its examples.

Each is a mapping of columns, which `lm`, `pandas.DataFrame` and `polars.DataFrame` all take.
"""

from importlib.resources import files
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["ceramics", "crime", "economy", "insurance", "iris"]

Dataset: TypeAlias = dict[str, NDArray[np.generic]]


def iris() -> Dataset:
    """Four measurements, in centimetres, of 50 flowers from each of three species of iris.

    Edgar Anderson collected them (1935, Bulletin of the American Iris Society 59) and Ronald
    Fisher published them (1936, Annals of Eugenics 7). The values and names are those of R.
    """
    return _read("iris", Species="U")


def crime() -> Dataset:
    """A cross-section: crime in 2009 in the 50 United States and the District of Columbia.

    `violent` and `murder` are crimes per 100,000 people; `violent` leaves out rape in Illinois and
    Minnesota. The rest are percentages: high-school `graduates`, people in `poverty`, families
    with a `single` householder, people who are `white`, and those in `urban` areas in 2010.

    The figures are the US Census Bureau's, from its Statistical Abstract, American Community
    Survey and census. statsmodels compiled them as `statecrime`, and states that they are in the
    public domain.
    """
    return _read("crime", state="U")


def ceramics() -> Dataset:
    """A factorial experiment: the `strength` of silicon nitride, ground in each of 32 ways.

    Five factors have two levels each: the table's `speed` (0.025 or 0.125 m/s), the down `feed`
    (0.05 or 0.125 mm), the wheel's `grit` (140/170 is fine, 80/100 coarse), the `direction` of
    grinding and the `batch`. Each strength is a mean of 15, and `run` is the randomised order.

    Said Jahanmir ran the experiment at the US National Institute of Standards and Technology. This
    is the modified portion in section 5.4.7.1 of the NIST/SEMATECH e-Handbook of Statistical
    Methods, with names for the levels. As a work of the US government, it is in the public domain.
    """
    factors = dict.fromkeys(("speed", "feed", "grit", "direction", "batch"), "U")
    return _read("ceramics", **factors, run="int64")


def insurance() -> Dataset:
    """A panel: health insurance in each `state` and `year`, from 2008 to 2018.

    Of the civilian `population` outside institutions, in thousands, the percentages `uninsured`
    and on `medicaid`. `expansion` is the year in which the state opened Medicaid to poor adults
    under the Affordable Care Act, or 0 if it had not by 2018. `expanded` is 1 from that year on.
    The District of Columbia counts as a state. Delaware's figures for 2017 were withdrawn.

    The figures are from table HIC-4_ACS of the US Census Bureau's American Community Survey. As a
    work of the US government, they are in the public domain. The years of expansion are a matter
    of public record, as KFF lists them.
    """
    whole = dict.fromkeys(("year", "population", "expansion", "expanded"), "int64")
    return _read("insurance", state="U", **whole)


def economy() -> Dataset:
    """A time series: the US economy in each `quarter`, by its first day, from 1959 to 2009.

    `gdp`, `consumption`, `investment`, federal `government` spending and disposable `income` are
    yearly rates in billions of 2005 dollars. `cpi` is the consumer price index, and `money` is M1.
    The `interest` on three-month Treasury bills and `unemployment` are percentages.

    These are US government statistics, as the Federal Reserve Bank of St. Louis and the Bureau of
    Labor Statistics gave them in December 2009. Skipper Seabold compiled them for statsmodels as
    `macrodata`, which states that they are in the public domain.
    """
    return _read("economy", quarter="datetime64[D]")


def _read(name: str, **types: str) -> Dataset:
    """The columns of a CSV file beside this one. Those that `types` does not name are floats."""
    lines = files(__name__).joinpath(f"{name}.csv").read_text("ascii").splitlines()
    columns = zip(*(line.split(",") for line in lines), strict=True)
    return {head: np.array(rest).astype(types.get(head, "float64")) for head, *rest in columns}
