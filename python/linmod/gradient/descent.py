"""Conjugate gradients for least squares (CGLS), on columns that are centred and scaled unseen."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from linmod.data import Floats
from linmod.estimate.matrices import DenseOrSparse

from .blocks import Block, Total, dot, split, totals_over

# A column whose mean is this many standard deviations from zero is shifted in a copy, since
# centring it within each product would cancel digits. A sparse one is all but full anyway.
_FAR_OFF = 100
# Where X explains less than this share of y's norm, the tolerance applies to this share.
_WEAKEST_SIGNAL = 1e-2
_MOST_ITERATIONS = 10_000
_EPSILON = float(np.finfo(np.float64).eps)
_ROUNDING = 1e-14  # no share that is smaller can be aimed for


class ScaledColumns:
    """The columns of a finite X, with the means and spreads that the descent works by."""

    def __init__(self, x: DenseOrSparse, weights: Floats | None, intercept: bool) -> None:
        self.blocks, self.intercept = split(x), intercept
        self.length, self.width = x.shape
        self.is_weighted = weights is not None
        relative = np.ones(self.length) if weights is None else weights / weights.max()
        self.shares: Floats = relative / relative.sum()
        self.shifts = np.zeros(self.width)
        self._measure()
        is_far_off = np.abs(self.means) > _FAR_OFF * self.spreads
        if is_far_off.any():
            # A value of its own, rather than its mean, leaves nothing of a constant column.
            row = x[[int(self.shares.argmax())]]
            self.shifts += is_far_off * (row.toarray() if sparse.issparse(row) else row)[0]
            self.blocks = [block.less(self.shifts) for block in self.blocks]
            self._measure()

    def _measure(self) -> None:
        with totals_over(self.blocks) as total:

            def mean(of: Callable[[Block], Block]) -> Floats:
                return total(lambda block: of(block).transposed_times(self.shares[block.rows]))

            # In units of its mean size, no column's squares overflow or vanish.
            units = mean(lambda block: block.sizes())
            units[units == 0] = 1
            squares = mean(lambda block: block.squares(units))
            self.means: Floats = mean(lambda block: block) * self.intercept
        self.spreads: Floats = units * np.sqrt(np.maximum(squares - (self.means / units) ** 2, 0))

    def scales(self, each_its_own: bool) -> Floats:
        """What to multiply each column by. Zero leaves out one that does not vary."""
        spreads = self.spreads if each_its_own else self.spreads.max(initial=0)
        scales: Floats = np.divide(1, spreads, out=np.zeros(self.width), where=self.spreads > 0)
        return scales


class Descent:
    """The search for one response's coefficients. It starts from zero."""

    def __init__(self, columns: ScaledColumns, y: Floats) -> None:
        self._columns = columns
        origin = float(y[columns.shares.argmax()]) * columns.intercept
        residuals = y - origin
        mean = dot(residuals, columns.shares) * columns.intercept
        residuals -= mean
        self._mean = origin + mean
        self._unit = float(np.abs(residuals).max()) or 1.0
        self._residuals = residuals / self._unit
        self._slopes = np.zeros(columns.width)
        self._change = np.zeros(columns.length)  # in the fitted values, for a step of one
        with totals_over(columns.blocks) as total:
            self._costs: list[float] = []
            self._first_downhill = self._downhill = self._step(total, 0.0)
        self.converged = False
        self.error = 0.0  # in the scaled coefficients, relative to their norm: an estimate

    def run(self, tolerance: float, scaled: bool = True) -> None:
        """Descends until the gradient is flat to `tolerance`, or for too long.

        Of several solutions it finds the nearest: in the scaled columns, or else the user's own.
        """
        columns = self._columns
        scales = columns.scales(scaled)
        first = scales * self._first_downhill
        first_size = max(math.sqrt(dot(first, first)), _WEAKEST_SIGNAL * math.sqrt(self._costs[0]))
        tolerance = max(tolerance, _ROUNDING)
        negligible = max(tolerance / 100, _ROUNDING) ** 2 * self._costs[0]

        def has_arrived() -> bool:
            # Small residuals give a small gradient even if they could all be explained, as by the
            # difference of two nearly equal columns. So it must be small beside them too.
            cost = self._costs[-1]
            return cost <= negligible or steepness <= tolerance**2 * min(first_size**2, cost)

        direction = scales * self._downhill
        steepness, flattest = dot(direction, direction), math.inf
        with totals_over(columns.blocks) as total:
            for _ in range(min(100 + 20 * min(columns.length, columns.width), _MOST_ITERATIONS)):
                if has_arrived() or not (curvature := self._aim(total, scales * direction)):
                    break
                flattest = min(flattest, curvature / dot(direction, direction))
                length = steepness / curvature
                self._slopes += length * scales * direction
                self._downhill = self._step(total, length)
                downhill = scales * self._downhill
                previous, steepness = steepness, dot(downhill, downhill)
                direction = downhill + steepness / previous * direction
        self.converged = has_arrived()
        size = np.abs(self._slopes * columns.spreads).max(initial=_WEAKEST_SIGNAL)
        # The fitted values are off by no more than the residuals, or than the gradient allows.
        slope, root = np.abs(scales * self._downhill).max(initial=0), math.sqrt(flattest)
        self.error = float(min(slope / root, math.sqrt(self._costs[-1])) / size + _EPSILON) / root

    def _weighted(self, values: Floats, block: Block) -> Floats:
        """The values times their rows' shares, times the number of rows."""
        columns = self._columns
        if not columns.is_weighted:
            return values
        weighted: Floats = values * (columns.shares[block.rows] * columns.length)
        return weighted

    def _aim(self, total: Total, slopes: Floats) -> float:
        """Finds how these slopes change the fitted values, and returns the mean square of that."""
        mean = dot(self._columns.means, slopes)

        def work(block: Block) -> float:
            change = np.subtract(block.times(slopes), mean, out=self._change[block.rows])
            return dot(change, self._weighted(change, block))

        return float(total(work) / self._columns.length)

    def _step(self, total: Total, length: float) -> Floats:
        """Moves as aimed, records the cost, and returns the way downhill from there."""

        def work(block: Block) -> Floats:
            residuals = self._residuals[block.rows]
            residuals -= length * self._change[block.rows]
            weighted = self._weighted(residuals, block)
            sums = weighted.sum(), dot(weighted, residuals)
            return np.append(block.transposed_times(weighted), sums)

        means = total(work) / self._columns.length
        self._costs.append(float(means[-1]))
        downhill: Floats = means[:-2] - means[-2] * self._columns.means
        return downhill

    @property
    def slopes(self) -> Floats:
        return self._slopes * self._unit

    @property
    def intercept(self) -> float:
        return self._mean - dot(self._columns.means + self._columns.shifts, self.slopes)

    @property
    def residuals(self) -> Floats:
        return self._residuals * self._unit

    @property
    def history(self) -> Floats:
        """The weighted mean squared residual at the start and after each iteration."""
        # The last steps gain less than the rounding of the sum, which could show as a rise.
        with np.errstate(over="ignore"):
            return np.minimum.accumulate(self._costs) * self._unit * self._unit

    @property
    def r2(self) -> float:
        return 1 - self._costs[-1] / self._costs[0] if self._costs[0] else math.nan
