"""patsy's natural and cyclic cubic splines, as functions that a formula can call."""

import numpy as np
from patsy.mgcv_cubic_splines import CC, CR

from linmod.data import Floats
from linmod.errors import FormulaError


class Spline:
    """One call of `cr` or `cc`. It learns its knots from the first rows that it is given."""

    def __init__(self, name: str) -> None:
        self._name = name.partition(".")[0]
        self._learnt: dict[str, object] = {}  # the transform itself refuses to be pickled

    def __call__(self, x: Floats, *args: object, **options: object) -> Floats:
        transform, present = CR() if self._name == "cr" else CC(), np.isfinite(x)
        if not self._learnt:
            try:
                transform.memorize_chunk(x[present], *args, **options)
                transform.memorize_finish()
            except (TypeError, ValueError) as error:
                raise FormulaError(f"In {self._name}(): {error}") from None
            self._learnt = vars(transform)
        vars(transform).update(self._learnt)
        return np.where(present[:, None], transform.transform(np.where(present, x, 0)), np.nan)
