"""`add_constant`."""

import numpy as np
import pandas as pd

from linmod.data import Data, UserFrame
from linmod.errors import DataError, choose, listed
from linmod.estimate.arrays import as_matrix

from .columns import Pandas, columns_of, constant_columns, own_copy


def add_constant(data: Data, prepend: bool = True, has_constant: str = "skip") -> UserFrame:
    """The data with a column of ones, which in a pandas frame is named `const`.

    Args:
        data: An array, a series or a frame.
        prepend: Whether the column comes first, or else last.
        has_constant: If a column is constant already: `"skip"`, `"add"` or `"raise"`.
    """
    choose("has_constant", has_constant, ("skip", "add", "raise"))
    is_pandas = isinstance(data, Pandas)
    table: UserFrame = (
        own_copy(pd.DataFrame(data)) if is_pandas else np.asarray(as_matrix(data, "data"))
    )
    if has_constant != "add":
        numbers = table.select_dtypes(["number", "bool"]) if is_pandas else table
        if constants := constant_columns(columns_of(numbers)):
            if has_constant == "skip":
                return table
            names = numbers.columns[constants] if is_pandas else constants
            raise DataError(
                f'Column {listed(names)} is constant already, and has_constant="raise".'
            )
    rows, width = table.shape
    if is_pandas:
        table.insert(0 if prepend else width, "const", 1.0, allow_duplicates=True)
        return table
    widened = np.empty_like(table, np.result_type(table, np.float64), shape=(rows, width + 1))
    widened[:, 0 if prepend else width] = 1
    widened[:, prepend : prepend + width] = table
    return widened
