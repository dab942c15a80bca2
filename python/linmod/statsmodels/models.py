"""`OLS` and `WLS`."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

from linmod.errors import LinmodError, choose

from .formula.problem import FormulaProblem, rows_in
from .matrices import MatrixProblem
from .problem import Problem
from .results import RegressionResults
from .unsupported import Partial, refuse


class WLS(Partial):
    """Weighted least squares.

    Args:
        endog: The response.
        exog: A column for each parameter. No constant is added: see `add_constant`.
        weights: Inverse variances.
        missing: `"drop"` leaves out incomplete rows. `"none"` and `"raise"` refuse them.
        hasconst: Whether the columns span a constant. By default, that is found out.
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        weights: Any = 1.0,
        missing: str = "none",
        hasconst: bool | None = None,
        **unsupported: Any,
    ) -> None:
        refuse(type(self).__name__, **unsupported)
        self._pose(MatrixProblem, (endog, exog, weights, missing), hasconst)

    def _pose(self, kind: Callable[..., Problem], given: tuple[Any, ...], hasconst: Any) -> None:
        self._posed, self._hasconst = (kind, given, hasconst), hasconst
        self._problem = kind(*given)
        choose("missing", self._problem.missing, ("none", "drop", "raise"))
        if self._problem.missing == "raise":
            self._problem.fit  # noqa: B018, since the refusal is due now

    def __getstate__(self) -> Any:
        return self._posed

    def __setstate__(self, posed: Any) -> None:
        self._pose(*posed)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        weights: Any = None,
        missing: str = "drop",
        hasconst: bool | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        **unsupported: Any,
    ) -> Self:
        """A model from a formula in patsy's spelling.

        Args:
            formula: Such as `"y ~ np.log(x) * C(g)"`. It is parsed, and never run as code.
            data: A frame or a mapping of columns.
            subset: The rows of a pandas frame to use, as `data.loc` takes them.
            weights: For WLS, inverse variances.
            missing: `"drop"` leaves out incomplete rows. `"none"` and `"raise"` refuse them.
            hasconst: Whether the columns span a constant. By default, that is found out.
            functions: Your own functions by name, for the formula to call.
        """
        refuse(f"{cls.__name__}.from_formula()", **unsupported)
        if issubclass(cls, OLS):
            _refuse_weights(weights)
        model, data = object.__new__(cls), rows_in(data, subset)
        model._pose(FormulaProblem, (formula, data, weights, missing, functions), hasconst)
        model.__dict__["formula"] = formula
        return model

    def fit(
        self,
        method: str = "pinv",
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        **unsupported: Any,
    ) -> RegressionResults:
        """Fits the model.

        Args:
            method: `"pinv"` or `"qr"`. Both name the same solution, which one solver finds.
            cov_type: `"nonrobust"`, `"HC0"` to `"HC3"`, `"HAC"` or `"cluster"`.
            cov_kwds: `maxlags` and `use_correction` for HAC; `groups`, `use_correction` and
                `df_correction` for clusters.
            use_t: Whether tests have t or normal tails. By default, t only if nonrobust.
        """
        refuse("fit()", **unsupported)
        choose("method", method, ("pinv", "qr"))
        if cov_kwds is not None and not isinstance(cov_kwds, Mapping):
            raise LinmodError('cov_kwds must be a dict, such as {"maxlags": 4}.')
        options = dict(cov_kwds or {})
        use_t = options.pop("use_t", use_t)
        self._problem.warn_of_aliasing()
        use_t = cov_type == "nonrobust" if use_t is None else bool(use_t)
        return RegressionResults(self, cov_type, options, use_t)

    endog = property(lambda self: self._problem.endog)
    exog = property(lambda self: self._problem.exog)
    endog_names = property(lambda self: self._problem.response)
    exog_names = property(lambda self: list(self._problem.names))
    nobs = property(lambda self: float(self._problem.nobs))
    rank = property(lambda self: self._problem.fit.rank)
    df_model = property(lambda self: float(self.rank - self.k_constant))
    df_resid = property(lambda self: self.nobs - self.rank)

    @property
    def k_constant(self) -> int:
        return int(self._problem.spans_constant if self._hasconst is None else self._hasconst)

    @cached_property
    def weights(self) -> Any:
        return self._problem.per_row("weight")[0]


class OLS(WLS):
    """Ordinary least squares. The arguments are those of `WLS`, less the weights."""

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        missing: str = "none",
        hasconst: bool | None = None,
        **unsupported: Any,
    ) -> None:
        _refuse_weights(unsupported.pop("weights", None))
        super().__init__(endog, exog, None, missing, hasconst, **unsupported)


def _refuse_weights(weights: Any) -> None:
    if weights is not None:
        raise LinmodError("OLS takes no weights=. Use WLS, or wls with a formula.")
