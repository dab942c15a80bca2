"""Data to try things on."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray


def iris() -> dict[str, NDArray[Any]]:
    """Four measurements, in centimetres, of 50 flowers from each of three species of iris.

    Edgar Anderson collected them (1935, Bulletin of the American Iris Society 59) and Ronald
    Fisher published them (1936, Annals of Eugenics 7). The values and names are those of R.
    The result is a mapping of columns, which `pandas.DataFrame` and `polars.DataFrame` take.
    """
    path = os.path.join(os.path.dirname(__file__), "iris.csv")
    *measurements, species = np.loadtxt(path, dtype=str, delimiter=",", encoding="ascii").T
    columns = {str(column[0]): column[1:].astype(np.float64) for column in measurements}
    return columns | {str(species[0]): species[1:].copy()}
