"""`OLS` and `WLS`: statsmodels' own classes, with the fit done by linmod."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from statsmodels.regression import linear_model

from linmod.caching import cached_property
from linmod.data import Data, Floats, VectorLike, library_of
from linmod.design.design import Functions
from linmod.errors import LinmodError, choose

from .columns import Vectors, in_order
from .data import WithRows, data_of
from .dialect.problem import FormulaProblem
from .matrices import MatrixProblem
from .problem import Problem, ignore
from .results import OLSResults, WLSResults, Wrapper


def _is_plain(endog: Data, exog: Data) -> bool:
    """Whether these are one response and a matrix, of kinds that linmod reads."""
    return getattr(endog, "shape", ())[1:] in ((), (1,)) and all(
        isinstance(each, np.ndarray | list | tuple | range) or library_of(each)
        for each in (endog, exog)
    )


def pose_formula(
    formula: str,
    data: Data,
    subset: VectorLike,
    weights: VectorLike,
    missing: str,
    eval_env: object,
    functions: Functions | None,
) -> FormulaProblem:
    if subset is not None:
        if not isinstance(data, pd.DataFrame):
            raise LinmodError("subset= needs a pandas frame. Filter other data before the fit.")
        data = data.loc[subset]
    if isinstance(eval_env, Mapping):
        functions = {k: v for k, v in eval_env.items() if callable(v)} | dict(functions or {})
    return FormulaProblem(formula, data, weights, missing, functions)


class WLS(WithRows, linear_model.WLS):  # type: ignore[misc]
    """Weighted least squares, as in statsmodels. Its arrays are made when first asked for.

    statsmodels itself fits a model that has several responses, further options, a subclass's
    own `whiten`, or arrays that were assigned to it.
    """

    row_attributes = ("endog", "exog", "weights", "wendog", "wexog", "pinv_wexog")
    problem: Problem | None = None  # None if statsmodels does the fitting
    _df_model = _df_resid = None

    def __init__(
        self,
        endog: Data,
        exog: Data,
        weights: VectorLike = 1.0,
        missing: str = "none",
        hasconst: bool | None = None,
        **options: object,
    ) -> None:
        is_weighted = not isinstance(self, OLS)
        is_standard = type(self).whiten in (WLS.whiten, OLS.whiten)
        if isinstance(endog, Problem):
            problem = endog
        elif is_standard and not options and _is_plain(endog, exog):
            problem = MatrixProblem(endog, exog, weights if is_weighted else None, missing)
        else:
            options |= {"weights": weights} if is_weighted else {}
            self._check_kwargs(options, ["weights", "offset"])
            super().__init__(endog, exog, missing=missing, hasconst=hasconst, **options)
            return
        choose("missing", problem.missing, ("none", "drop", "raise"))
        if problem.missing == "raise":
            problem.fit  # noqa: B018, since the refusal is due now
        keys = ["weights"] * is_weighted + ["hasconst"] * (hasconst is not None)
        self.__dict__.update(data=data_of(problem, hasconst), hasconst=hasconst, _init_keys=keys)
        self.problem = problem if is_standard else None
        if isinstance(problem, FormulaProblem):
            self.formula = problem.text
            keys.append("formula")

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        subset: VectorLike = None,
        drop_cols: Collection[str] | None = None,
        *,
        weights: VectorLike = None,
        missing: str = "drop",
        hasconst: bool | None = None,
        eval_env: object = None,
        functions: Functions | None = None,
        **options: Any,
    ) -> Self:
        """A model from a formula in patsy's spelling, which is parsed and never run as code.

        `functions` holds your own functions by name, as `eval_env` may if it is a mapping.
        With `drop_cols` or further options, the result is a model of the formula's matrices.
        """
        if issubclass(cls, OLS):
            _refuse_weights(weights)
        problem = pose_formula(formula, data, subset, weights, missing, eval_env, functions)
        model = cls(problem, None, hasconst=hasconst)
        if not options and (drop_cols is None or not len(drop_cols)):
            return model
        exog = model.data.orig_exog
        exog = exog.loc[:, ~exog.columns.isin([] if drop_cols is None else drop_cols)]
        options |= {} if weights is None else {"weights": model.weights}
        return cls(model.data.orig_endog, exog, hasconst=hasconst, **options)

    def fit(
        self,
        method: str = "pinv",
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        **options: object,
    ) -> Wrapper:
        """Fits the model. Both methods, `"pinv"` and `"qr"`, name the same solution."""
        ignore("fit()", options, ("method", "cov_type", "cov_kwds", "use_t"))
        if hasattr(self, "offset"):
            raise LinmodError("fit() would ignore offset=. Subtract it from the response.")
        if self.problem is None:
            return super().fit(method, cov_type, cov_kwds, use_t)
        choose("method", method, ("pinv", "qr"))
        if cov_kwds is not None and not isinstance(cov_kwds, Mapping):
            raise LinmodError('cov_kwds must be a dict, such as {"maxlags": 4}.')
        self.problem.warn_of_aliasing()
        kind = OLSResults if isinstance(self, OLS) else WLSResults
        return Wrapper(kind(self, cov_type, dict(cov_kwds or {}), use_t))

    def predict(self, params: VectorLike, exog: Data = None) -> Floats:
        names = self.problem.given_names if self.problem else ()
        columns = in_order(exog, names)
        exog = np.transpose(columns) if isinstance(columns, Vectors) else columns
        return np.asarray(super().predict(in_order(params, names), exog))

    def fit_regularized(self, *args: object, **options: object) -> Wrapper:
        """statsmodels' own, on a model of its own class, since it builds results from that."""
        kind = linear_model.OLS if isinstance(self, OLS) else linear_model.WLS
        model = kind(self.endog, self.exog, **self._get_init_kwds())
        model.data = self.data
        if hasattr(self, "formula"):
            model.formula = self.formula
        return model.fit_regularized(*args, **options)

    endog = cached_property(lambda self: self.data.endog)
    exog = cached_property(lambda self: self.data.exog)
    weights = cached_property(lambda self: self.data.problem.per_row("weight")[0])
    wendog = cached_property(lambda self: self.whiten(self.endog))
    wexog = cached_property(lambda self: self.whiten(self.exog))
    k_constant = cached_property(lambda self: self.data.k_constant)
    nobs = cached_property(lambda self: float(self.data.problem.nobs))
    rank = cached_property(lambda self: self.data.problem.fit.rank)
    _data_attr = cached_property(lambda self: list(self.row_attributes))

    @cached_property
    def normalized_cov_params(self) -> Floats:
        root: Floats = self.data.problem.root
        return root.T @ root

    @cached_property
    def pinv_wexog(self) -> Floats:
        root: Floats = self.data.problem.root
        return np.asarray(root.T @ (root @ self.wexog.T))

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.row_attributes:
            self.__dict__["problem"] = None
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ if self.problem is None else super().__getstate__()

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):  # from version 0.1.0
            kind, arguments, hasconst = state
            WLS.__init__(self, kind(*arguments), None, hasconst=hasconst)
        else:
            super().__setstate__(state)


class OLS(WLS, linear_model.OLS):  # type: ignore[misc]
    """Ordinary least squares. The arguments are those of `WLS`, less the weights."""

    def __init__(
        self,
        endog: Data,
        exog: Data = None,
        missing: str = "none",
        hasconst: bool | None = None,
        **options: object,
    ) -> None:
        _refuse_weights(options.pop("weights", None))
        super().__init__(endog, exog, None, missing, hasconst, **options)


def _refuse_weights(weights: VectorLike) -> None:
    if weights is not None:
        raise LinmodError("OLS takes no weights=. Use WLS, or wls with a formula.")
