"""What tests and predictions return."""

import math
from numbers import Real
from typing import Any

import numpy as np

from linmod.data import Floats
from linmod.errors import LinmodError
from linmod.estimate.arithmetic import ratio
from linmod.estimate.tails import chi_squared_tail, f_tail, t_multiplier, t_tails

from .problem import pandas
from .summary import SimpleTable, coefficient_table
from .unsupported import Partial


def reach(alpha: float, df: float) -> float:
    """How many errors an interval reaches to each side. Infinite `df` gives normal tails."""
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise LinmodError(f"alpha must be between 0 and 1, as in 0.05, not {alpha!r}.")
    return float(t_multiplier(1 - alpha, df))


def limits(centres: Floats, errors: Floats, alpha: float, df: float) -> Floats:
    half = reach(alpha, df) * errors
    return np.column_stack([centres - half, centres + half])


class TTest(Partial):
    """A t or z test of each constraint."""

    def __init__(self, effect: Floats, sd: Floats, targets: Any, df: float, use_t: bool) -> None:
        self.effect, self.df_denom = effect, df
        self.distribution = "t" if use_t else "norm"
        self.c_names = [f"c{row}" for row in range(len(effect))]
        self._df, statistic = df if use_t else math.inf, ratio(effect - targets, sd)
        shape = (1, 1) if len(effect) == 1 else (-1,)  # as statsmodels has them
        self.sd = sd.reshape(shape)
        self.statistic = self.tvalue = statistic.reshape(shape)
        self.pvalue = np.squeeze(t_tails(statistic, self._df))

    def conf_int(self, alpha: float = 0.05) -> Floats:
        return limits(self.effect, self.sd.ravel(), alpha, self._df)

    def _table(self, alpha: float) -> Floats:
        columns = map(np.ravel, (self.effect, self.sd, self.tvalue, self.pvalue))
        return np.column_stack([*columns, self.conf_int(alpha)])

    def summary_frame(self, xname: Any = None, alpha: float = 0.05) -> Any:
        letter = "t" if self.distribution == "t" else "z"
        columns = ["coef", "std err", letter, f"P>|{letter}|", "Conf. Int. Low", "Conf. Int. Upp."]
        return pandas().DataFrame(self._table(alpha), xname or self.c_names, columns)

    def summary(
        self, xname: Any = None, alpha: float = 0.05, title: str | None = None
    ) -> SimpleTable:
        table = self._printed(xname or self.c_names, alpha)
        return table.titled(title or "Test for Constraints")

    def _printed(self, names: Any, alpha: float) -> SimpleTable:
        return coefficient_table(names, self._table(alpha), alpha, self.distribution == "t")

    def __repr__(self) -> str:
        return str(self.summary())


class WaldTest(Partial):
    """An F or chi-squared test of all the constraints at once."""

    def __init__(self, chi_squared: float, count: int, df: float, use_f: bool) -> None:
        self.distribution = "F" if use_f else "chi2"
        if use_f:
            self.statistic = self.fvalue = chi_squared / count
            self.df_num, self.df_denom = float(count), df
            self.pvalue = np.float64(f_tail(self.fvalue, count, df))
        else:
            self.statistic, self.df_denom = chi_squared, count
            self.pvalue = np.float64(chi_squared_tail(chi_squared, count))

    def summary(self) -> str:
        if self.distribution == "F":
            figures = f"F={self.fvalue}, p={self.pvalue}, df_denom={self.df_denom:.3g}"
            return f"<F test: {figures}, df_num={self.df_num:.3g}>"
        figures = f"statistic={self.statistic}, p-value={self.pvalue}, df_denom={self.df_denom}"
        return f"<Wald test (chi2): {figures}>"

    __repr__ = summary


class PredictionResults(Partial):
    """Predicted means, with their errors and those of new observations."""

    def __init__(
        self, mean: Floats, se: Floats, var_resid: Any, df: float, use_t: bool, row_labels: Any
    ) -> None:
        self.predicted_mean = self.predicted = mean
        self.se_mean = self.se = se
        self.var_pred_mean = self.var_pred = se**2
        self.var_resid, self.df, self.row_labels = var_resid, df, row_labels
        self._df = df if use_t else math.inf

    @property
    def se_obs(self) -> Floats:
        errors: Floats = np.sqrt(self.var_pred + self.var_resid)
        return errors

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """The limits of each mean or, with `obs`, of a new observation."""
        return limits(self.predicted, self.se_obs if obs else self.se, alpha, self._df)

    def summary_frame(self, alpha: float = 0.05) -> Any:
        columns = {"mean": self.predicted, "mean_se": self.se}
        for kind in ("mean", "obs"):
            lower, upper = self.conf_int(kind == "obs", alpha).T
            columns |= {f"{kind}_ci_lower": lower, f"{kind}_ci_upper": upper}
        return pandas().DataFrame(columns, self.row_labels)
