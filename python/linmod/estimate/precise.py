"""Arrays in double-double, of about 31 digits, for the sums in which float64 would cancel.

Such an array has the dtype `DOUBLE`, so it slices, stacks and transposes as usual, and NumPy
refuses arithmetic on it. The functions here take either dtype, and use float64 if all do.
"""

from typing import TypeAlias

import numpy as np

from linmod import _core
from linmod.data import Array, Floats

DOUBLE = np.dtype([("hi", "f8"), ("lo", "f8")], align=True)
# An array of float64 or of `DOUBLE`.
Reals: TypeAlias = Array


def is_precise(array: Reals) -> bool:
    return array.dtype.names is not None


def joined(hi: Floats, lo: Floats | float) -> Reals:
    """The double-doubles with these halves."""
    result = np.empty(np.shape(hi), DOUBLE)
    result["hi"], result["lo"] = hi, lo
    return result


def widened(array: Reals | float) -> Reals:
    array = np.asarray(array)
    return array if is_precise(array) else joined(array, 0.0)


def rounded(array: Reals) -> Floats:
    """The nearest float64s."""
    return array["hi"] if is_precise(array) else array


def add(left: Reals | float, right: Reals | float) -> Reals:
    """The sum, entry by entry, with NumPy's broadcasting."""
    a, b = np.asarray(left), np.asarray(right)
    if not (is_precise(a) or is_precise(b)):
        return np.asarray(a + b)
    return _core.add(*np.broadcast_arrays(widened(a), widened(b)))


def subtract(left: Reals | float, right: Reals | float) -> Reals:
    return add(left, scaled(np.asarray(right), -1.0))


def scaled(array: Reals, powers_of_two: Floats | float) -> Reals:
    """The product with powers of two of either sign, which is exact."""
    if not is_precise(array):
        return np.asarray(array * powers_of_two)
    return joined(array["hi"] * powers_of_two, array["lo"] * powers_of_two)


def multiply(left: Reals | float, right: Reals | float) -> Reals:
    """The product, entry by entry, with NumPy's broadcasting."""
    a, b = np.asarray(left), np.asarray(right)
    if not (is_precise(a) or is_precise(b)):
        return np.asarray(a * b)
    return _core.multiply(*np.broadcast_arrays(widened(a), widened(b)))


def divide(top: Reals, bottom: Reals) -> Reals:
    """The quotient, entry by entry, of two arrays in double-double."""
    first = top["hi"] / bottom["hi"]
    left = rounded(subtract(top, multiply(bottom, first)))
    return add(widened(first), left / bottom["hi"])


def product(left: Reals, right: Reals) -> Reals:
    """The matrix product. It skips the zeros of `left`, and stops on Ctrl-C."""
    if is_precise(left) or is_precise(right):
        left, right = widened(left), widened(right)
    return _core.product(left, right)


def total(rows: Reals) -> Reals:
    """The sum of a matrix's rows."""
    return np.asarray(_core.sum_by(rows, np.zeros(len(rows), np.int64), 1)[0])
