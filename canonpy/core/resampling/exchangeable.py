"""Rows that may be shuffled: what is left of both sets after covariates, weights and blocks."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from canonpy.core.arrays import Array, Indices, column_norms
from canonpy.core.dataset import Dataset
from canonpy.core.rank import RANK_TOLERANCE, independent
from canonpy.core.solution import Solution
from canonpy.errors import CanonpyError

_ROWS_PER_WEIGHT_CLASS = 10


@dataclass(frozen=True)
class Exchangeable:
    """Both sets' residuals as m rows that may be shuffled within blocks.

    `rows` says which of the data's rows each stands for.
    """

    x: Array
    y: Array
    rows: Indices
    blocks: Indices | None

    @classmethod
    def of(cls, solution: Solution, data: Dataset, blocks: Indices | None) -> "Exchangeable":
        """Residualize the rows.

        The blocks' means go too. No shuffle moves them, and they would leak through the covariates'
        slopes into both sets and pass for association within the blocks.
        """
        weights, c = data.row_weights / data.row_weights.mean(), len(solution.covariates)
        root, weighted = np.sqrt(weights)[:, None], np.ptp(weights) > 0
        parts = [solution.residuals(side, data.matrix) for side in (solution.x, solution.y)]
        covariates = data.matrix[:, solution.covariates] - solution.covariate_mean
        values = np.hstack([covariates, *parts])
        norms = column_norms(values * root)
        if blocks is not None:
            sums = np.zeros((blocks.max() + 1, len(norms)))
            np.add.at(sums, blocks, values * weights[:, None])
            values -= sums[blocks] / np.bincount(blocks, weights)[blocks, None]
        values *= root
        rows: Indices = np.arange(len(data))
        floor = RANK_TOLERANCE * norms
        if c or weighted:
            basis = independent(values[:, :c], norms[:c], floor[:c]).vectors(len(data))
            rows, values = _theil(values, np.hstack([root / np.sqrt(len(data)), basis]))
        varying, split = column_norms(values) > floor, c + parts[0].shape[1]
        x, y = (values[:, part][:, varying[part]] for part in (slice(c, split), slice(split, None)))
        if not (x.size and y.size):
            raise CanonpyError(
                "A set does not vary within the blocks, so nothing can be shuffled. Rows are "
                "exchanged within blocks: give the same label to rows that are interchangeable."
            )
        blocks = None if blocks is None else blocks[rows]
        return cls(x, y, rows, _weight_classes(weights[rows], blocks) if weighted else blocks)

    def shuffles(self, size: int, rng: np.random.Generator) -> Indices:
        """Draw permutations that keep each row in its block: (size, m)."""
        m = len(self.rows)
        if self.blocks is None:
            identity = np.tile(np.arange(m), (size, 1))
            return rng.permuted(identity, axis=1, out=identity)
        shuffled = np.empty((size, m), dtype=int)
        keys = self.blocks + rng.random((size, m)) / 2
        shuffled[:, np.argsort(self.blocks, kind="stable")] = np.argsort(keys, axis=1)
        return shuffled


def _theil(values: Array, basis: Array) -> tuple[Indices, Array]:
    """Return the rows that Theil's (1965) residuals stand for, and those residuals.

    Unlike least-squares residuals they are uncorrelated, at the cost of one row for each column of
    the orthonormal `basis`.
    """
    values = values - basis @ (basis.T @ values)
    spent = linalg.qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
    rows = np.delete(np.arange(len(values)), spent)
    left, singular, right = np.linalg.svd(basis[spent])
    return rows, values[rows] - basis[rows] @ (right.T / (1 + singular)) @ left.T @ values[spent]


def _weight_classes(weights: Array, blocks: Indices | None) -> Indices:
    """Split the blocks into classes of like weight.

    A sampling weight scales a row in both sets at once. Shuffling across unlike weights would
    break that link, narrow the null distribution and reject too often.
    """
    blocks = np.zeros(len(weights), dtype=int) if blocks is None else blocks
    order = np.lexsort((weights, blocks))
    classes, label, size = np.empty(len(order), dtype=int), 0, 0
    for previous, row in zip(np.roll(order, 1), order, strict=True):
        full = size >= _ROWS_PER_WEIGHT_CLASS and weights[row] != weights[previous]
        if full or blocks[row] != blocks[previous]:
            label, size = label + 1, 0
        classes[row], size = label, size + 1
    return classes
