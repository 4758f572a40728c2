"""The null mean of two kernels' inner product: what it averages if the sets are not associated.

A unit, that is a row or a group, may be large in both sets, which is no correlation. Regressing the
nuisance out then spreads that over every entry of both kernels: with R the residual projector, each
is R B R on average, for some B that is zero between units. So the part of their inner product that
lies in the span of such matrices is the null mean. It depends only on their entries within units.

An *entry* here is f'Kf, for a kernel K and a combination f of one unit's rows. Each row is one such
f. Small groups add the sum of every two rows, which allows for any B. Large ones would have too
many of those, and add only their means, which allows for what all their rows share.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from canonpy.core.arrays import Array, Indices, invert_triangle, leverage_inflation
from canonpy.core.resampling.permutation.residuals import Nuisance, Residuals, with_combinations

_MOST_ENTRIES = 5000
"""The exact null mean factors a matrix with a row and a column for each entry: 200 MB at this."""
_NEGLIGIBLE = 0.05
"""The exact null mean is skipped if it could move the statistic by less than so many sds."""
_JITTER = 1e-8
"""Keeps the metric invertible where the nuisance ties entries together, as in blocks of two."""
_MOST_LEVERAGE = 0.4
"""Woodbury's identity divides by 1 - 2 * leverage, which must stay well above 0."""


@dataclass(frozen=True)
class NullMean:
    """The N entries, and the metric among them. The first n are those of the rows.

    Attributes
    ----------
    combinations : (N - n, n) or None
    inflation : (N,)
        What multiplies each entry in the rough null mean.
    metric
        Without one, the rough null mean stands in for the exact one.
    """

    combinations: sparse.csr_array | None
    inflation: Array
    metric: "_DenseMetric | _LowRankMetric | None"

    @classmethod
    def of(cls, rows: Residuals, widths: list[int]) -> "NullMean":
        """Prepare for sets of these widths, exactly if that could matter and memory allows."""
        nuisance = rows.nuisance
        n_rows = len(nuisance.others)
        # About how far the approximation by leverages could shift the statistic.
        n_block_columns = 1 if rows.keeps_blocks else nuisance.blocks.shape[1]
        n_nuisance = nuisance.others.shape[1] + n_block_columns
        two_widest = sorted(widths)[-2:]
        shift = n_nuisance * np.sqrt(np.prod(two_widest)) / nuisance.df
        means = rows.group_means
        if shift < _NEGLIGIBLE or n_rows > _MOST_ENTRIES:
            return cls(means, leverage_inflation(nuisance.leverage_with(means)), None)
        inflation = leverage_inflation(nuisance.leverage)
        if means is None or rows.units is None:
            if _LowRankMetric.suits(nuisance):
                return cls(None, inflation, _LowRankMetric.of(nuisance))
            return cls(None, inflation, _DenseMetric.of(nuisance, None))
        sizes = np.bincount(rows.units)
        has_few_pairs = np.sum(sizes * (sizes + 1) // 2) <= _MOST_ENTRIES
        combinations = _sums_of_two(rows.units) if has_few_pairs else means
        inflation = np.pad(inflation, (0, combinations.shape[0]))
        return cls(combinations, inflation, _DenseMetric.of(nuisance, combinations))

    def products(self, columns: Array) -> Array:
        """Return each of (..., n, r) columns' share of a kernel's entries: (..., N, r)."""
        return np.square(with_combinations(columns, self.combinations))

    def weights(self, entries: Array) -> Array:
        """Return what to multiply another kernel's entries by, given (..., g, N) of one's own.

        The first g rows give the null mean. The last g give the rough one, which is never negative.
        Without a `metric` they are the same g.
        """
        rough = entries * self.inflation
        if self.metric is None:
            return rough
        exact = self.metric.solve(entries.reshape(-1, len(self.inflation)))
        return np.concatenate([exact.reshape(entries.shape), rough], axis=-2)

    def applied(self, weights: Array, values: Array) -> Array:
        """Multiply (n, r) values by the B for which v'Bv is (N,) `weights` times v's `products`."""
        weighted = weights[:, None] * with_combinations(values, self.combinations)
        if self.combinations is None:
            return np.asarray(weighted)
        return np.asarray(weighted[: len(values)] + self.combinations.T @ weighted[len(values) :])


def _sums_of_two(units: Indices) -> sparse.csr_array:
    """Return the combinations that add up every two rows of a unit."""
    first, second = np.nonzero(np.triu(units[:, None] == units, 1))
    identity = sparse.csr_array(sparse.identity(len(units)))
    return sparse.csr_array(identity[first] + identity[second])


@dataclass(frozen=True)
class _DenseMetric:
    """The metric (f'Rg)^2 between the entries of combinations f and g, by its Cholesky factor."""

    lower: Array

    @classmethod
    def of(cls, nuisance: Nuisance, combinations: sparse.csr_array | None) -> "_DenseMetric":
        r = nuisance.removed(np.eye(len(nuisance.others)))
        r = with_combinations(with_combinations(r, combinations).T, combinations)
        metric = np.square(r, out=r)
        metric[np.diag_indices(len(metric))] += _JITTER / 2
        return cls(linalg.cholesky(metric.T, lower=True, overwrite_a=True, check_finite=False))

    def solve(self, entries: Array) -> Array:
        return np.asarray(linalg.cho_solve((self.lower, True), entries.T, check_finite=False).T)


@dataclass(frozen=True)
class _LowRankMetric:
    """The same for the diagonal entries alone, inverted by Woodbury's identity.

    With R = I - QQ' and leverages h, it is D + FF': D is diag(1 - 2h), and F holds the products of
    every two columns of Q. Its inverse is 1 / D - GG', where G is `correction`.
    """

    diagonal: Array
    correction: Array

    @staticmethod
    def suits(nuisance: Nuisance) -> bool:
        """Say whether F is narrow, and D far from 0."""
        n = len(nuisance.others)
        width = n - nuisance.df
        return width * (width + 1) < n and nuisance.leverage.max() < _MOST_LEVERAGE

    @classmethod
    def of(cls, nuisance: Nuisance) -> "_LowRankMetric":
        basis = nuisance.basis()
        first, second = np.triu_indices(basis.shape[1])
        products = basis[:, first] * basis[:, second] * np.where(first == second, 1, np.sqrt(2))
        diagonal = 1 - 2 * nuisance.leverage + _JITTER / 2
        scaled = products / diagonal[:, None]
        lower = np.linalg.cholesky(np.eye(len(first)) + products.T @ scaled)
        return cls(diagonal, scaled @ invert_triangle(lower.T))

    def solve(self, entries: Array) -> Array:
        return np.asarray(entries / self.diagonal - entries @ self.correction @ self.correction.T)
