"""Dates that a formula writes, in days since 1970."""

import math
import re
from datetime import datetime, timedelta

import numpy as np

from linmod.data import MICROSECONDS_PER_DAY
from linmod.data.times import microseconds_at

_HAS_OFFSET = re.compile(r"[T ][\d:.]+\s?(Z|[+-][\d:]+)$")


def days_of(text: str, zone: str = "") -> float:
    """ISO text as the clocks of a zone tell it, unless it has an offset. NaN if it is no date."""
    try:
        if _HAS_OFFSET.search(text):
            return microseconds_at(datetime.fromisoformat(text), zone) / MICROSECONDS_PER_DAY
        since_epoch = np.datetime64(text) - np.datetime64(0, "D")
    except ValueError:
        return math.nan
    return days_in(zone, float(since_epoch / np.timedelta64(1, "D")))


def days_in(zone: str, days: float) -> float:
    """When the clocks of a zone show a time."""
    if not zone or not -700_000 < days < 2_900_000:  # the years that Python's dates cover
        return days
    return microseconds_at(datetime(1970, 1, 1) + timedelta(days), zone) / MICROSECONDS_PER_DAY
