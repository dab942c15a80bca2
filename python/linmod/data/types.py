"""Names for the kinds of array and input that pass between the layers."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linmod import _core

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.integer[Any]]
Codes: TypeAlias = NDArray[np.int32]
Array: TypeAlias = NDArray[Any]
"""An array whose type is known only when the program runs."""

Buffer: TypeAlias = Array | _core.ArrowColumn
"""Values that the core reads where they are."""
CoreInput: TypeAlias = Buffer | tuple[Buffer, NDArray[np.uint8] | None, Floats | None]
"""A buffer, perhaps with a mask of its missing rows and a table that recodes its values."""
Inputs: TypeAlias = list[CoreInput | None]
"""One for each input of a program; None for one that is not needed."""

Data: TypeAlias = object
"""What a user passes as data: a frame of any library, a mapping of columns, or batches."""
VectorLike: TypeAlias = object
"""What a user passes as one column: an array, a series of any library, or a list."""
UserFrame: TypeAlias = Any
"""A frame that goes back to the user, in the library of the one that came in."""

if TYPE_CHECKING:
    from pandas import Index as Index
else:
    Index = object  # pandas is optional
