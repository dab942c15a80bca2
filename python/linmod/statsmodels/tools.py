"""`add_constant`."""

from typing import Any

import numpy as np

from linmod.errors import DataError, choose, listed
from linmod.estimate.arrays import as_matrix

from .columns import columns_of, constant_columns, index_of
from .problem import pandas


def add_constant(data: Any, prepend: bool = True, has_constant: str = "skip") -> Any:
    """The data with a column of ones, which in a pandas frame is named `const`.

    Args:
        data: An array, a series or a frame.
        prepend: Whether the column comes first, or else last.
        has_constant: If a column is constant already: `"skip"`, `"add"` or `"raise"`.
    """
    choose("has_constant", has_constant, ("skip", "add", "raise"))
    is_pandas = index_of(data) is not None
    if is_pandas:
        # From pandas 3, copies share their columns until one is written to.
        is_shared = int(pandas().__version__.partition(".")[0]) >= 3
        data = pandas().DataFrame(data).copy(deep=not is_shared)
    else:
        data = np.asarray(as_matrix(data, "data"))
    if has_constant != "add":
        numbers = data.select_dtypes(["number", "bool"]) if is_pandas else data
        if constants := constant_columns(columns_of(numbers)):
            if has_constant == "skip":
                return data
            names = numbers.columns[constants] if is_pandas else constants
            raise DataError(
                f'Column {listed(names)} is constant already, and has_constant="raise".'
            )
    rows, width = data.shape
    if is_pandas:
        data.insert(0 if prepend else width, "const", 1.0, allow_duplicates=True)
        return data
    widened = np.empty_like(data, np.result_type(data, np.float64), shape=(rows, width + 1))
    widened[:, 0 if prepend else width] = 1
    widened[:, prepend : prepend + width] = data
    return widened
