"""Linear combinations of the parameters, with their errors and tests."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from linmod.data import Floats
from linmod.errors import LinmodError, warn
from linmod.model.covariance import Covariance, norms, wald
from linmod.model.equations import restrictions
from linmod.model.record import ratio
from linmod.model.tails import chi_squared_tail, f_tail, t_multiplier, t_tails

from .covariance import Sandwich
from .problem import Problem, pandas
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


def _split(text: str, sign: str) -> list[str]:
    """The pieces between signs that are outside all brackets, since names may hold signs too."""
    depths = accumulate((char in "([") - (char in ")]") for char in text)
    cuts = [at for at, depth in enumerate(depths) if text[at] == sign and not depth]
    return [text[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(text)])]


def _equations(text: str) -> Iterator[str]:
    """patsy may bracket an equation, and it reads `a = b = c` as `a = b, b = c`."""
    for piece in _split(text, ","):
        is_bracketed = piece[:1] + piece[-1:] == "()" and len(_split(piece, "=")) == 1
        sides = _split(piece[1:-1] if is_bracketed else piece, "=")
        yield from [" = ".join(pair) for pair in pairwise(sides)] or [piece]


class Estimates(NamedTuple):
    """The parameters under one covariance. Each row of a `matrix` is a combination of them."""

    problem: Problem
    sandwich: Sandwich

    def read(self, hypotheses: Any) -> tuple[Floats, Floats]:
        """R and q of R b = q, from text, R alone, or the pair."""
        is_pair = type(hypotheses) is tuple and len(hypotheses) == 2
        matrix, values = hypotheses if is_pair else (hypotheses, None)
        texts = [matrix] if isinstance(matrix, str) else matrix
        if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
            matrix = [equation for text in texts for equation in _equations(text)]
        names = [str(name) for name in self.problem.names]
        return restrictions(matrix, None if values is None else np.ravel(values), names, {})

    def covariance(self) -> Floats:
        root, meat = self.problem.fit.sigma * self.problem.root, self.sandwich.meat
        covariance = root.T @ (root if meat is None else meat @ root)
        undefined = self.sandwich.is_undefined(root)
        covariance[undefined] = covariance[:, undefined] = np.nan
        return covariance

    def errors(self, matrix: Floats | None = None) -> Floats:
        """The standard errors of the combinations, or by default of the parameters."""
        problem, meat = self.problem, self.sandwich.meat
        if matrix is None and meat is None and problem.null_space is None:
            return np.abs(problem.as_parameters(problem.fit._core.standard_errors()))
        whitened = problem.root if matrix is None else problem.root @ matrix.T
        lengths = norms(whitened)
        if meat is not None:
            unit = whitened / np.where(lengths > 0, lengths, 1)
            variances = np.einsum("ij,ij->j", unit, meat @ unit)
            # Two-way clustering can give a variance that is negative by more than rounding.
            lengths *= np.sqrt(np.where(variances < -1e-12, np.nan, np.abs(variances)))
            lengths[self.sandwich.is_undefined(whitened)] = np.nan
        return problem.fit.sigma * lengths

    def chi_squared(self, matrix: Floats, targets: Any = 0.0) -> tuple[float, int]:
        """Wald's statistic, and the number of independent constraints."""
        problem, meat, count = self.problem, self.sandwich.meat, len(matrix)
        whitened = problem.root @ matrix.T
        if not (count and problem.fit.sigma > 0) or self.sandwich.is_undefined(whitened).any():
            return math.nan, count
        departures = (matrix @ problem.params - targets) / problem.fit.sigma
        lengths = norms(whitened)
        if lengths.all() and np.linalg.matrix_rank(whitened / lengths, 1e-12) == count:
            robust = None if meat is None else Covariance("", meat, self.sandwich.df)
            if not math.isnan(statistic := wald(whitened, departures, robust)):
                return statistic, count
        values, vectors = np.linalg.eigh(
            whitened.T @ (whitened if meat is None else meat @ whitened)
        )
        kept = np.abs(values) > 1e-13 * np.abs(values).max()
        if (rank := int(kept.sum())) < count:
            warn(
                f"The covariance of the {count} constraints has rank {rank}, so {rank} are tested."
            )
        statistic = float(np.sum((departures @ vectors[:, kept]) ** 2 / values[kept]))
        return (statistic, rank) if rank else (math.nan, count)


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
