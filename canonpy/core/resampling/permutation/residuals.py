"""The rows that are rearranged: each set's weighted residuals on the nuisance.

The nuisance is all that the sets may share under the null: the mean or the blocks' means, the
covariates and, at a later step, the earlier pairs' variates. Rearranged residuals are no longer
orthogonal to it, so it is regressed out again from each rearrangement.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from canonpy.core.arrays import Array, Indices, column_norms, reciprocal, transposed
from canonpy.core.dataset import Dataset
from canonpy.core.rank import RANK_TOLERANCE, independent
from canonpy.core.resampling import outlying
from canonpy.core.resampling.permutation.moves import Scheme
from canonpy.core.solution import Solution
from canonpy.errors import CanonpyError


@dataclass(frozen=True)
class Nuisance:
    """Orthonormal columns to regress out: the blocks' indicators, or the mean, and the rest.

    Attributes
    ----------
    blocks : (n, G), sparse if there are blocks
    others : (n, c)
    """

    blocks: sparse.csr_array | Array
    others: Array

    @classmethod
    def of(cls, root: Array, blocks: Indices | None) -> "Nuisance":
        """Return the mean, or the blocks' means, of rows that were multiplied by `root`."""
        none = np.empty((len(root), 0))
        if blocks is None:
            return cls(root[:, None] / np.linalg.norm(root), none)
        entries = root / np.sqrt(np.bincount(blocks, root**2))[blocks]
        return cls(sparse.csr_array((entries, (np.arange(len(root)), blocks))), none)

    @property
    def df(self) -> int:
        """The dimensions that are left."""
        return int(len(self.others) - self.blocks.shape[1] - self.others.shape[1])

    @cached_property
    def leverage(self) -> Array:
        """The share of each row that is regressed out."""
        return np.asarray((self.blocks**2).sum(axis=1) + (self.others**2).sum(axis=1))

    def leverage_with(self, combinations: sparse.csr_array | None) -> Array:
        """Return the rows' `leverage`, and then that of some combinations of length 1."""
        if combinations is None:
            return self.leverage
        parts: list[Any] = [combinations @ self.blocks, combinations @ self.others]
        return np.append(self.leverage, sum((each**2).sum(axis=1) for each in parts))

    def basis(self) -> Array:
        """Return all the columns as one dense matrix."""
        blocks = self.blocks if isinstance(self.blocks, np.ndarray) else self.blocks.toarray()
        return np.hstack([blocks, self.others])

    def extended(self, values: Array) -> "Nuisance":
        """Add some columns, leaving out those that are linear combinations of the ones here."""
        norms = column_norms(values)
        basis = independent(self.removed(values.copy()), norms, RANK_TOLERANCE * norms)
        return replace(self, others=np.hstack([self.others, basis.vectors(len(values))]))

    def scaled(self, scale: Array) -> "Nuisance":
        """Return the same columns, for rows that were multiplied by (n, 1) positive numbers."""
        blocks: Any = self.blocks * scale
        blocks = blocks * (1 / np.sqrt((blocks**2).sum(axis=0)))
        if not isinstance(blocks, np.ndarray):
            blocks = blocks.tocsr()
        return Nuisance(blocks, self.others[:, :0]).extended(self.others * scale)

    def removed(self, values: Array) -> Array:
        """Regress the columns out of (..., n, r) values, in place."""
        self.remove(values)
        return values

    def remove(self, values: Array, blocks_too: bool = True) -> Array:
        """Do as `removed`, but return the coordinates (..., columns, r) of what was taken."""
        dense = self.others
        taken = []
        if blocks_too and isinstance(self.blocks, np.ndarray):
            dense = np.hstack([self.blocks, dense])
        elif blocks_too:
            rows = np.moveaxis(values, -2, 0)
            sums = self.blocks.T @ rows.reshape(len(rows), -1)
            rows -= (self.blocks @ sums).reshape(rows.shape)
            taken.append(np.moveaxis(sums.reshape(len(sums), *rows.shape[1:]), 0, -2))
        taken.append(transposed(dense) @ values)
        if dense.size:
            values -= dense @ taken[-1]
        return np.concatenate(taken, axis=-2)


@dataclass(frozen=True)
class Residuals:
    """Each set's residual rows, times the square root of their weights.

    Attributes
    ----------
    sets : list of (n, k)
        A column that is used up is zero.
    floors : list of (k,)
        The length at which it counts as used up.
    nuisance : Nuisance
        What was removed.
    keeps_blocks : bool
        Whether moves leave the blocks' means at zero, so that those need not be removed again.
    units : (n,) or None
        The groups that move as one.
    group_means : (groups, n) or None
        The combinations of the rows that give the mean of each unit that has several.
    downweights : (n,) or None
        If some units are `outlying`, what limits their rows' weights.
    reduced : Residuals or None
        At a later step, the same rows before the earlier variates were regressed out.
    """

    sets: list[Array]
    floors: list[Array]
    nuisance: Nuisance
    keeps_blocks: bool
    units: Indices | None
    group_means: sparse.csr_array | None
    downweights: Array | None = None
    reduced: "Residuals | None" = None

    @classmethod
    def of(cls, solution: Solution, data: Dataset, scheme: Scheme) -> "Residuals":
        """Residualize the rows. The blocks' means go too, since no shuffle moves them."""
        root = np.sqrt(data.row_weights / data.row_weights.mean())[:, None]
        covariates = (data.matrix[:, solution.covariates] - solution.covariate_mean) * root
        sets = [solution.residuals(fitted_set, data.matrix) * root for fitted_set in solution.sets]
        floors = [RANK_TOLERANCE * column_norms(each) for each in sets]
        nuisance = Nuisance.of(root[:, 0], scheme.blocks)
        means = _group_means(root[:, 0], scheme)
        rows = cls(sets, floors, nuisance, scheme.keeps_blocks, scheme.units, means)
        rows = rows.without(covariates)
        if not rows.vary:
            raise CanonpyError(
                "A set does not vary within the blocks, so nothing can be shuffled. Rows are "
                "exchanged within blocks: give the same label to rows that are interchangeable."
            )
        return replace(rows, downweights=outlying.downweights(rows.sets, scheme.units))

    @property
    def vary(self) -> bool:
        """Whether every set still has a column that varies."""
        return self.nuisance.df > 1 and all(each.any() for each in self.sets)

    def without(self, values: Array) -> "Residuals":
        """Remove some more columns."""
        nuisance = self.nuisance.extended(values)
        sets = []
        for each, floor in zip(self.sets, self.floors, strict=True):
            residuals = nuisance.removed(each.copy())
            residuals *= column_norms(residuals) > floor
            sets.append(residuals)
        return replace(self, sets=sets, nuisance=nuisance)

    def without_sets(self) -> "Residuals":
        """Return only what `adjust` needs, so that each step need not keep a copy of the rows."""
        return replace(self, sets=[], reduced=None)

    def standardized(self, index: int) -> Array:
        """Return one set with columns of length 1, or 0."""
        return self.sets[index] * reciprocal(column_norms(self.sets[index]))

    def movable(self, values: Array) -> Array:
        """Return (n, r) residuals of a regression under the `downweights`.

        Least squares follows an outlying unit, and so writes that unit's own deviation into the
        residuals of all the others, where changes of sign would scatter it. These residuals are
        nearer to independent between units. `adjust` turns them back into `values`.
        """
        if self.units is None or self.downweights is None:
            return values
        scale = np.sqrt(self.downweights)[:, None]
        return self.nuisance.scaled(scale).removed(values * scale) / scale

    def adjust(self, moved: Array) -> Array:
        """Regress the nuisance out of moved (b, n, r) values, in place; return what was taken."""
        return self.nuisance.remove(moved, blocks_too=not self.keeps_blocks)


def with_combinations(values: Array, combinations: sparse.csr_array | None) -> Array:
    """Put some (k, n) combinations of the rows of (..., n, r) values under those rows."""
    if combinations is None:
        return values
    rows = np.moveaxis(values, -2, 0)
    combined = (combinations @ rows.reshape(len(rows), -1)).reshape(-1, *rows.shape[1:])
    return np.concatenate([values, np.moveaxis(combined, 0, -2)], axis=-2)


def _group_means(root: Array, scheme: Scheme) -> sparse.csr_array | None:
    """Return the combinations of length 1 that give the means of the units of several rows."""
    units = scheme.units
    if units is None or not scheme.has_groups:
        return None
    entries = root / np.sqrt(np.bincount(units, root**2))[units]
    means = sparse.csr_array((entries, (units, np.arange(len(units)))))
    return sparse.csr_array(means[np.flatnonzero(np.bincount(units) > 1)])
