"""Matrices with a block for each level of a wide factor, in room that is linear in the levels.

An index is *shared*, or else *local*: it has a *slot* in one block. A *folded* matrix holds its
shared rows, and then a row for each slot, with that row of every block side by side. So a local
row keeps only its entries within its own block.
"""

from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from linmod import _core
from linmod.data import Indices

from . import precise
from .precise import Reals


class Arrangement(NamedTuple):
    """Which indices are shared, and which are in each block."""

    shared: Indices
    local: Indices  # a row for each block; -1 in a slot that is not used

    @property
    def width(self) -> int:
        return len(self.shared) + int((self.local >= 0).sum())

    def split(self, rows: Reals) -> Reals:
        """Some rows' local entries, as a matrix for each block."""
        blocks = rows[:, self.local]
        blocks[:, self.local < 0] = 0
        return blocks.swapaxes(0, 1)

    def joined(self, blocks: Reals, shared: Reals | None = None) -> Reals:
        """The reverse, with these shared entries."""
        rows = np.zeros((blocks.shape[1], self.width + 1), blocks.dtype)
        rows[:, self.local] = blocks.swapaxes(0, 1)
        if shared is not None:
            rows[:, self.shared] = shared
        return rows[:, :-1]

    def diagonal(self) -> Indices:
        """For each index, its row in a folded matrix."""
        slots = np.broadcast_to(np.arange(self.local.shape[1]), self.local.shape)
        return self.joined(len(self.shared) + slots[:, None], np.arange(len(self.shared))).ravel()


def arrangements(solution: _core.Solution) -> tuple[Arrangement, Arrangement]:
    """Those of the whitened columns, and of the full columns."""
    whitened, full = solution.arrangements()
    return Arrangement(*whitened), Arrangement(*full)


def each_product(left: Reals, right: Reals) -> Reals:
    """The products of two stacks of matrices, pair by pair."""
    if not left.shape[2]:
        return precise.multiply(
            np.zeros((*left.shape[:2], 1), left.dtype), np.zeros(right.shape[2])
        )
    parts = (precise.multiply(left[:, :, k, None], right[:, None, k]) for k in range(left.shape[2]))
    return reduce(precise.add, parts)


class Folded(NamedTuple):
    """A folded matrix A."""

    matrix: Reals
    rows: Arrangement
    columns: Arrangement

    @property
    def shared(self) -> Reals:
        return self.matrix[: len(self.rows.shared)]

    @property
    def blocks(self) -> Reals:
        return self.columns.split(self.matrix[len(self.rows.shared) :])

    def after(self, left: Reals) -> Reals:
        """`left` A."""
        shared = precise.product(left[:, self.rows.shared], self.shared)
        local = self.columns.joined(each_product(self.rows.split(left), self.blocks))
        return precise.add(shared, local)

    def transposed_after(self, left: Reals) -> Reals:
        """`left` A'."""
        if not self.rows.local.size:
            return precise.product(left, self.matrix.T)
        blocks = each_product(self.columns.split(left), self.blocks.swapaxes(1, 2))
        return self.rows.joined(blocks, precise.product(left, self.shared.T))

    def symmetric_after(self, left: Reals) -> Reals:
        """`left` A, where the local rows also mirror the shared ones."""
        shared = precise.product(left, self.shared.T)
        out = self.after(left)
        out[:, self.rows.shared] = shared
        return out


def whitening(
    solution: _core.Solution, columns: Literal["scored", "regressors"], is_precise: bool
) -> Folded:
    """Each whitened column, as a combination of the full columns."""
    matrix = _core.whitening(solution, columns, is_precise, folded=True)
    return Folded(matrix, *arrangements(solution))
