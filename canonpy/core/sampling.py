"""How the rows were sampled, and so how a total over them varies from sample to sample.

A smooth statistic varies as the total of its rows' influence values does (linearization). For
clusters drawn within strata, the variance of a total is the sum over the strata of

    (1 - f) * m / (m - 1) * sum of (t - mean t)^2,

where the stratum has m clusters with totals t, and f is its sampling fraction. validation/survey
compares this with R's survey package. Arrays here have the rows on their last axis.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from canonpy.core.arrays import Array, Indices, Mask, batches, row_blocks, sums_by
from canonpy.core.cross_products import CrossProducts

Terms = Callable[[slice], Array]
"""Returns some rows' terms of m totals: (m, rows). Over all rows, each total is about 0."""

_DRAW_BATCHES = 32
"""The usual batch of resamples is cut into so many, since small arrays reuse their memory."""


class Sampling(ABC):
    """A sampling design over the fitted rows.

    Its units are the rows, the clusters, or the full sample and its replicates. A resample is a
    multiplier for each unit.
    """

    @property
    @abstractmethod
    def n_units(self) -> int:
        """The number of units."""

    @property
    @abstractmethod
    def df(self) -> int:
        """The degrees of freedom of a variance."""

    @property
    def clusters(self) -> "Clusters | None":
        """The largest sets of rows that were drawn together, if any are known."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """Count the units in words, if they are not the rows."""

    @abstractmethod
    def restricted(self, rows: Mask | Indices) -> Self:
        """Return the sampling design of a subpopulation, with all its units."""

    @abstractmethod
    def deviations(self, terms: Terms, width: int) -> Iterator[Array]:
        """Yield linearized deviations: (m, any) blocks D whose ``D @ D.T`` sum to the covariance.

        `width` is the size of one row's working arrays.
        """

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draw `size` bootstrap resamples: (size, units)."""

    @abstractmethod
    def row_multipliers(self, multipliers: Array) -> Array:
        """Turn the units' (..., units) multipliers into those of the rows' weights: (..., rows)."""

    @abstractmethod
    def cross_products(self, values: Array, weights: Array) -> CrossProducts:
        """Reduce (rows, k) values to each unit's cross-products."""


@dataclass(frozen=True)
class Independent(Sampling):
    """Rows drawn one by one.

    Attributes
    ----------
    n_rows : int
    n_spent : int
        The degrees of freedom that the means and covariates took.
    copies : (rows,) or None
        How many observations each row stands for.
    """

    n_rows: int
    n_spent: int = 1
    copies: Array | None = None

    @property
    def n_units(self) -> int:
        """The number of rows, each of which is a unit."""
        return self.n_rows

    @cached_property
    def df(self) -> int:
        """The observations, less the means and covariates that were estimated."""
        nobs = self.n_rows if self.copies is None else round(self.copies.sum())
        return nobs - self.n_spent

    def describe(self) -> str:
        """Return no description, since the units are simply the rows."""
        return ""

    def restricted(self, rows: Mask | Indices) -> Self:
        """Return the sampling design of some of the rows."""
        copies = None if self.copies is None else self.copies[rows]
        return replace(self, n_rows=len(np.arange(self.n_rows)[rows]), copies=copies)

    def deviations(self, terms: Terms, width: int) -> Iterator[Array]:
        """Yield the rows' own terms, a block at a time."""
        for rows in row_blocks(self.n_rows, width):
            if self.copies is None:
                yield terms(rows)
            else:  # A row's term is that of c observations, whose squares sum to 1 / c of its own.
                yield terms(rows) / np.sqrt(self.copies[rows])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draw observations with replacement. A row's multiplier is its draws over its copies."""
        if self.copies is not None:
            total = round(self.copies.sum())
            return np.asarray(rng.multinomial(total, self.copies / total, size) / self.copies)
        counts = np.empty((size, self.n_rows))
        for some in batches(size, _DRAW_BATCHES * self.n_rows):
            counts[some] = _tally(rng.integers(self.n_rows, size=counts[some].shape), self.n_rows)
        return counts

    def left_out(self, multipliers: Array) -> Array | None:
        """Return how many of each row's `copies` one resample did not draw.

        That is the number of empty cells in the occupancy problem. An exact draw would take a step
        for each observation, so it is a gamma variable with the same mean and variance.
        """
        if self.copies is None:
            return None
        copies = self.copies
        draws = np.rint(multipliers * copies)
        # The chances that one given copy is missed, (1 - 1/c)^draws, and that two given ones are.
        one_missed = np.exp(special.xlog1py(draws, -np.minimum(1 / copies, 1)))
        two_missed = np.exp(special.xlog1py(draws, -np.minimum(2 / copies, 1)))
        mean = copies * one_missed
        variance = copies * (copies - 1) * two_missed + mean - mean**2
        varies = (draws > 1) & (variance > 0)
        scale = variance[varies] / mean[varies]
        # Seeded by the resample itself, so that it is the same on any worker.
        rng = np.random.default_rng(zlib.crc32(draws.tobytes()))
        mean[varies] = rng.gamma(mean[varies] / scale, scale)
        return np.asarray(mean)

    def row_multipliers(self, multipliers: Array) -> Array:
        """Return the same multipliers, since the units are the rows."""
        return multipliers

    def cross_products(self, values: Array, weights: Array) -> CrossProducts:
        """Return each row's outer product with itself."""
        return CrossProducts.by_row(values, weights)


@dataclass(frozen=True)
class Clusters(Sampling):
    """Clusters drawn within strata. Those without a fitted row are part of the sampling design too.

    Attributes
    ----------
    of_row, strata : (rows,) and (clusters,)
        Each row's cluster, and each cluster's stratum, numbered from 0.
    unsampled : (strata,)
        The share of each stratum's clusters that were not drawn. A stratum of one cluster is
        compared with the grand mean, unless this is 0.
    """

    of_row: Indices
    strata: Indices
    unsampled: Array

    @property
    def n_units(self) -> int:
        """The clusters of the whole sampling design."""
        return len(self.strata)

    @property
    def clusters(self) -> "Clusters":
        """The design itself, since it has one stage."""
        return self

    @cached_property
    def occupied(self) -> Indices:
        """The clusters that have fitted rows."""
        return np.flatnonzero(np.bincount(self.of_row))

    @property
    def units(self) -> Indices:
        """Each row's cluster, numbered among the `occupied`."""
        return np.searchsorted(self.occupied, self.of_row)

    @cached_property
    def df(self) -> int:
        """Clusters less strata, of those that have fitted rows."""
        return max(len(self.occupied) - len(np.unique(self.strata[self.occupied])), 1)

    def describe(self) -> str:
        """Count the clusters and strata, and name what else changes the variance."""
        counts = f"{self.n_units} clusters"
        if len(self.occupied) < self.n_units:
            counts += f" ({len(self.occupied)} with rows used)"
        n_strata = len(self.unsampled)
        if n_strata > 1:
            counts += f" in {n_strata} strata"
        parts = [counts]

        used_strata = np.unique(self.strata[self.occupied])
        unsampled = self.unsampled[used_strata]
        lone = np.bincount(self.strata)[used_strata] == 1
        certain = lone & (unsampled == 0)
        if (unsampled[~certain] < 1).any():
            parts.append("finite population correction")
        rules = {"taken as certain": certain, "compared with the grand mean": lone & ~certain}
        for rule, strata in rules.items():
            count = int(strata.sum())
            if count:
                noun = "cluster" if count == 1 else "clusters"
                parts.append(f"{count} lone {noun} {rule}")
        return ", ".join(parts)

    def restricted(self, rows: Mask | Indices) -> Self:
        """Return the same clusters and strata over some of the rows."""
        return replace(self, of_row=self.of_row[rows])

    @cached_property
    def stratum_sizes(self) -> Indices:
        """For each cluster, the number of clusters in its stratum."""
        return np.bincount(self.strata)[self.strata]

    def deviations(self, terms: Terms, width: int) -> Iterator[Array]:
        """Yield all the clusters at once."""
        yield self.centred(cluster_totals(terms, width, self.of_row, self.n_units))

    def centred(self, totals: Array) -> Array:
        """Return each cluster's (m, clusters) totals less its stratum's mean, and scaled."""
        m = self.stratum_sizes
        _, stratum_totals = sums_by(self.strata, totals)
        # A lone cluster is compared with the grand mean, which is about 0.
        means = stratum_totals.T[self.strata].T
        means *= (m > 1) / m
        deviations = np.subtract(totals, means, out=means)
        deviations *= np.sqrt(self.unsampled[self.strata] * m / np.maximum(m - 1, 1))
        return np.asarray(deviations)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draw the rescaled bootstrap of Rao and Wu (1988), which is right even for 2 clusters.

        From a stratum of m clusters, m - 1 are drawn with replacement. One that is drawn r times
        has the multiplier 1 + sqrt(1 - f) * (r m / (m - 1) - 1).
        """
        by_stratum = np.argsort(self.strata, kind="stable")
        sizes = np.bincount(self.strata)
        # For each draw, where its stratum starts in that order, and how many clusters it has.
        starts = np.repeat(np.cumsum(sizes) - sizes, sizes - 1)
        spans = np.repeat(sizes, sizes - 1)
        drawn = by_stratum[starts + rng.integers(spans, size=(size, len(spans)))]
        rescaling = sizes / np.maximum(sizes - 1, 1)
        counts = _tally(drawn, self.n_units) * rescaling[self.strata]
        # A lone cluster counts 0 or 2 times, which gives it its variance about the grand mean.
        lone = self.stratum_sizes == 1
        counts[:, lone] = 2 * rng.integers(2, size=(size, np.count_nonzero(lone)))
        return np.asarray(1 + (counts - 1) * np.sqrt(self.unsampled)[self.strata])

    def row_multipliers(self, multipliers: Array) -> Array:
        """Give each row its cluster's multiplier."""
        return multipliers[..., self.of_row]

    def cross_products(self, values: Array, weights: Array) -> CrossProducts:
        """Sum within each cluster."""
        return CrossProducts.by_cluster(values, weights, self.of_row, self.n_units)


def variances(deviations: Iterator[Array]) -> Array:
    """Return the variances that `Sampling.deviations` stand for."""
    return np.asarray(sum(np.einsum("ij,ij->i", each, each) for each in deviations))


def cluster_totals(terms: Terms, width: int, clusters: Indices, n_clusters: int) -> Array:
    """Sum the terms within each cluster, given each row's: (m, clusters)."""
    totals = np.zeros((n_clusters, len(terms(slice(1)))))
    for rows in row_blocks(len(clusters), width):
        present, sums = sums_by(clusters[rows], terms(rows))
        totals[present] += sums.T
    return totals.T


def _tally(drawn: Indices, n_units: int) -> Indices:
    """Count each unit in each row of `drawn`, which is overwritten: (resamples, units)."""
    drawn += n_units * np.arange(len(drawn))[:, None]
    counts = np.bincount(drawn.ravel(), minlength=len(drawn) * n_units)
    return counts.reshape(-1, n_units)
