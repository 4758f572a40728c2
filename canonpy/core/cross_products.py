"""Cross-products by unit, where a unit is a cluster, a fold, a replicate or a single row.

Each unit's rows reduce to one small matrix. A resample, a jackknife replicate or a training fold
is then a weighted sum of those matrices, and needs no further pass over the rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canonpy.core.arrays import Array, Indices, reciprocal, row_blocks, sums_of_runs, transposed

_EMPTIED = 1e-12
"""A level that keeps less than this share of its weight has none, but for rounding."""


@dataclass(frozen=True)
class CrossProducts:
    """Each unit's weighted cross-products of a constant and k columns.

    Unlike `Moments`, they are not centred, so that they simply add up. The columns should
    therefore have means near 0, as variates and residuals do.

    Attributes
    ----------
    sums : (units, ..., 1 + k, 1 + k)
        Entry [0, 0] is the unit's weight, and the rest of row 0 its weighted column sums.
    """

    sums: Array

    @classmethod
    def of(cls, values: Array, weights: Array) -> "CrossProducts":
        """Reduce (rows, ..., k) values to one unit. The weights are (rows,) or (rows, ...)."""
        columns = _with_constant(values)
        weighted = columns * np.moveaxis(weights, 0, -1)[..., None, :]
        return cls((weighted @ transposed(columns))[None])

    @classmethod
    def by_row(cls, values: Array, weights: Array) -> "CrossProducts":
        """Make each row of (rows, k) values a unit."""
        rows = _with_constant(values).T
        return cls(np.einsum("ni,nj->nij", rows * weights[:, None], rows, order="C"))

    @classmethod
    def by_cluster(
        cls, values: Array, weights: Array, clusters: Indices, n_clusters: int
    ) -> "CrossProducts":
        """Sum the rows of each cluster, numbered from 0. One without rows has zeros."""
        return cls.of_roots(_with_constant(values) * np.sqrt(weights), clusters, n_clusters)

    @classmethod
    def of_roots(cls, columns: Array, clusters: Indices, n_clusters: int) -> "CrossProducts":
        """Do as `by_cluster`, given (1 + k, rows) values times the square roots of the weights."""
        sums = np.zeros((n_clusters, len(columns), len(columns)))
        for alike, rows in clusters_by_size(clusters):
            members = columns.T[rows]
            sums[alike] = transposed(members) @ members
        return cls(sums)

    @classmethod
    def by_weighting(cls, rows: Array, weightings: Iterable[Array]) -> "CrossProducts":
        """Sum (rows, 1 + k) values, with ones first, once under each unit's weights.

        They are read row by row, and so should be stored that way.
        """
        each = []
        for weights in weightings:
            # A linear combination of replicates can give a row a negative weight.
            each.append(_weighted_gram(rows, weights) - _weighted_gram(rows, -weights))
        return cls(np.array(each))

    def merge(self, other: "CrossProducts") -> "CrossProducts":
        """Add the same units' cross-products in other rows, such as the next chunk's."""
        return CrossProducts(self.sums + other.sums)

    def combined(self, multipliers: Array) -> "CrossProducts":
        """Return b new units, given how often each counts each of these: (b, units)."""
        triangles, places = self._triangles
        return CrossProducts(np.take(multipliers @ triangles, places, axis=1))

    def correlations(self) -> Array:
        """Return the columns' (..., k, k) correlations over all the units together."""
        total = self.sums.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            means = total / total[..., :1, :1]
            cov = means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:]
            sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
            return np.asarray(cov / sd[..., None] / sd[..., None, :])

    @cached_property
    def _triangles(self) -> tuple[Array, Indices]:
        """The upper triangles, which halve the work of combining, and each entry's place there."""
        size = self.sums.shape[-1]
        i, j = np.triu_indices(size)
        places = np.empty((size, size), dtype=int)
        places[i, j] = places[j, i] = np.arange(len(i))
        return self.sums[:, i, j], places


@dataclass(frozen=True)
class LevelSums:
    """The sums by level that are needed to absorb a covariate again in reweighted rows.

    A piece is some rows of one level that are always reweighted alike. Before any reweighting,
    every column has a mean of 0 in every level.

    Attributes
    ----------
    order : (pieces,)
        Sorts the pieces by level. The next two are in that order.
    levels : (pieces,)
    sums : (pieces, 1 + k)
        Each piece's weight, and its weighted column sums.
    weights : (levels,)
        Each whole level's weight, before any reweighting.
    """

    order: Indices
    levels: Indices
    sums: Array
    weights: Array

    @classmethod
    def of(cls, levels: Indices, sums: Array, weights: Array) -> "LevelSums":
        """Sort pieces by level, given their (1 + k, pieces) sums."""
        order = np.argsort(levels, kind="stable")
        return cls(order, levels[order], np.take(sums.T, order, axis=0), weights)

    def absorbed(self, products: CrossProducts, changes: Iterable[Array]) -> CrossProducts:
        """Move each level's means to the overall ones, in each reweighted sample's products.

        For each sample, `changes` has what was added to each piece's multiplier of 1. Only a level
        with a changed piece has a mean other than 0, so only those levels are read.
        """
        absorbed = products.sums.copy()
        for sample, change in zip(absorbed, changes, strict=True):
            by_level = change[self.order]
            moved = np.flatnonzero(by_level != 0)
            levels, added = sums_of_runs(self.levels[moved], moved, by_level[moved], self.sums)
            weights = self.weights[levels] + added[:, 0]
            weights *= np.abs(weights) > _EMPTIED * self.weights[levels]
            # Take out the cross-products of the levels' means, and put in the overall mean's.
            between = (added[:, 1:].T * reciprocal(weights)) @ added[:, 1:]
            overall = np.outer(sample[0, 1:], sample[0, 1:]) * reciprocal(sample[0, :1])
            sample[1:, 1:] += overall - between
        return CrossProducts(absorbed)


def clusters_by_size(clusters: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield the clusters of each size and their (clusters, size) rows, for one stacked product."""
    sizes = np.bincount(clusters)
    # Small integers are sorted by radix, in linear time.
    order = np.argsort(clusters.astype(np.min_scalar_type(len(sizes))), kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        yield alike, order[starts[alike, None] + np.arange(size)]


def _weighted_gram(rows: Array, weights: Array) -> Array:
    """Sum the rows of positive weight. A bootstrap resample has only 63% of them."""
    kept = np.flatnonzero(weights > 0)
    roots = np.sqrt(weights[kept])[:, None]
    gram = np.zeros((rows.shape[1], rows.shape[1]))
    for some in row_blocks(len(kept), len(gram)):
        block = np.take(rows, kept[some], axis=0)
        block *= roots[some]
        gram += block.T @ block
    return gram


def _with_constant(values: Array) -> Array:
    """Turn (rows, ..., k) values into (..., 1 + k, rows), with ones first."""
    columns = np.ones((*values.shape[1:-1], 1 + values.shape[-1], len(values)))
    columns[..., 1:, :] = np.moveaxis(values, 0, -1)
    return columns
