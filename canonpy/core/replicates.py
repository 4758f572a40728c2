"""The sampling design that a survey's replicate weights stand for.

A statistic is computed again under each replicate's weights. Its variance is the sum over the
replicates of scale * (replicate - estimate)^2, as in ``svrepdesign`` of R's survey package. The
jackknife, balanced half-samples, Fay's method and the bootstrap differ only in the scales.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from canonpy.core.arrays import Array, Indices, Mask, column_norms, row_blocks
from canonpy.core.cross_products import CrossProducts
from canonpy.core.rank import independent
from canonpy.core.sampling import Clusters, Sampling, Terms

_LEAST_GAP = 0.25
"""Factors closer than this differ only by calibration. Fay's usual ones are 1 or more apart."""
_RANK_TOLERANCE = 1e-5
"""That of R's survey for the rank of replicate weights, so that the degrees of freedom agree."""
_ZERO_EIGENVALUE = 1e-15
"""An eigenvalue below this share of the largest is rounding, which a square root would magnify."""


@dataclass(frozen=True)
class Replicates(Sampling):
    """A survey's replicate weights.

    Attributes
    ----------
    factors : (replicates, rows)
        Each replicate's weights over the full sample's.
    scales : (replicates,)
        The variance is the sum of scale times (replicate - estimate)^2.
    stated_df : int or None
    mse : bool
        If False, the replicates' mean takes the estimate's place in that sum.
    """

    factors: Array
    scales: Array
    stated_df: int | None = None
    mse: bool = True

    @property
    def n_units(self) -> int:
        """The full sample, which comes first, and the replicates."""
        return 1 + len(self.scales)

    @cached_property
    def df(self) -> int:
        """The stated degrees of freedom, or else the weights' rank less 1, as in R's survey."""
        if self.stated_df is not None:
            return self.stated_df
        return max(self._rank - 1, 1)

    @cached_property
    def clusters(self) -> Clusters | None:
        """The sets of rows that every replicate treats alike, if the factors show them.

        A jackknife, a half-sample or a bootstrap gives a cluster one of a few distinct factors,
        which calibration only blurs. Factors without such gaps show no clusters.
        """
        blurred = np.unique(np.concatenate([np.unique(row.round(2)) for row in self.factors]))
        gaps = np.flatnonzero(np.diff(blurred) > _LEAST_GAP)
        edges = (blurred[gaps] + blurred[gaps + 1]) / 2
        # Equal patterns get equal sums of fixed random numbers, which are quicker to sort.
        tags = np.random.default_rng(0).integers(2**40, size=len(self.factors))
        patterns = sum(
            tag * np.searchsorted(edges, row) for tag, row in zip(tags, self.factors, strict=True)
        )
        distinct, of_row = np.unique(patterns, return_inverse=True)
        if len(distinct) < max(self._rank, 2):
            return None
        return Clusters(of_row, np.zeros(len(distinct), dtype=int), np.ones(1))

    @cached_property
    def _rank(self) -> int:
        """The number of linearly independent replicates."""
        values, vectors = np.linalg.eigh(self.factors @ self.factors.T)
        values = values * (values > _ZERO_EIGENVALUE * values[-1])
        root = (vectors * np.sqrt(values)).T
        norms = column_norms(root)
        return len(independent(root, norms, _RANK_TOLERANCE * norms).kept)

    def describe(self) -> str:
        """Count the replicates, and give their scale."""
        smallest = f"{self.scales.min():.4g}"
        largest = f"{self.scales.max():.4g}"
        scale = smallest if smallest == largest else f"{smallest} to {largest}"
        about = "" if self.mse else " about their mean"
        return f"{len(self.scales)} replicates of scale {scale}{about}"

    def centred(self, changes: Array) -> Array:
        """Return (..., replicates) changes from the estimate as departures from the centre."""
        if self.mse:
            return changes
        counted = self.scales > 0
        return np.asarray(changes - counted * changes[..., counted].mean(axis=-1, keepdims=True))

    def restricted(self, rows: Mask | Indices) -> Self:
        """Return the same replicates over some of the rows."""
        return replace(self, factors=self.factors[:, rows])

    def deviations(self, terms: Terms, width: int) -> Iterator[Array]:
        """Yield each replicate's change in the totals, scaled."""
        blocks = row_blocks(self.factors.shape[1], width + len(self.scales))
        changes = sum(terms(rows) @ (self.factors[:, rows] - 1).T for rows in blocks)
        yield self.centred(np.asarray(changes)) * np.sqrt(self.scales)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Add up the replicates' scaled changes under random signs.

        A total then varies from draw to draw by exactly its design-based variance.
        """
        signs = rng.choice([-1.0, 1.0], (size, len(self.scales))) * np.sqrt(self.scales)
        signs = self.centred(signs)
        return np.column_stack([1 - signs.sum(axis=1), signs])

    def row_multipliers(self, multipliers: Array) -> Array:
        """Combine the full sample's factors of 1 and the replicates' factors."""
        return np.asarray(multipliers[..., :1] + multipliers[..., 1:] @ self.factors)

    def cross_products(self, values: Array, weights: Array) -> CrossProducts:
        """Sum the rows under the full sample's weights, and under each replicate's."""
        replicates = (weights * factors for factors in self.factors)
        rows = np.ones((len(values), 1 + values.shape[1]))
        rows[:, 1:] = values
        return CrossProducts.by_weighting(rows, itertools.chain([weights], replicates))
