"""The reweighted samples that the jackknife and a survey's replicates refit, as cross-products.

A refit needs only the weighted cross-products of the fit's coordinates. So a jackknife sample is
the full sample's matrix less one unit's, and no row is read again. In a stratum of m clusters, a
share f of its population, the other clusters are scaled by m / (m - 1), and the squared change in
an estimate adds (1 - f)(m - 1) / m of itself to the variance.
"""

from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, Indices, Mask, sums_by
from canonpy.core.cross_products import CrossProducts, LevelSums
from canonpy.core.inference.row_scores import RowScores
from canonpy.core.inference.sample import Sample
from canonpy.core.replicates import Replicates
from canonpy.core.sampling import Clusters

# To bound the time, the refitted units times the columns may be at most this.
_REFIT_COLUMNS = 20_000
# Covariates, absorbed or not, count among those columns only up to this many.
_COUNTED_COVARIATES = 50
# To bound the memory: all the refits' cross-products are held at once.
_MOST_PRODUCTS = 30_000_000


@dataclass(frozen=True)
class Reweighted:
    """b reweighted samples, each of which stands for one unit of the sampling design.

    Attributes
    ----------
    products : CrossProducts
        Those of the fit's coordinates in the full sample, and then in each of the b.
    scales : (b,)
        The variance is the sum of scale times (refit - full sample's)^2.
    copies : (b,)
        How many identical units each stands for. Its scale includes them.
    clusters : (b,) or None
        The cluster that each leaves out.
    """

    products: CrossProducts
    scales: Array
    copies: Array
    clusters: Indices | None = None


@dataclass(frozen=True)
class RefitRule:
    """Which units the jackknife refits: all, or past `most` only those of high leverage.

    Leaving out a unit of low leverage has nearly the effect that its influence function gives.
    """

    n_units: int
    most: int

    @classmethod
    def of(cls, sample: Sample) -> "RefitRule":
        """Return the rule for a sample's rows or clusters."""
        n_units = sample.count if sample.clusters is None else sample.clusters.n_units
        n_spent = sample.count - sample.fit.solution.df
        n_columns = sample.fit.p + sample.fit.q + min(n_spent, _COUNTED_COVARIATES)
        most = min(_REFIT_COLUMNS // n_columns, _MOST_PRODUCTS // sample.coordinates.size**2)
        return cls(n_units, max(most, 1))

    @property
    def takes_all(self) -> bool:
        """Whether every unit is refitted."""
        return self.n_units <= self.most

    def takes(self, leverage_shares: Array) -> Mask:
        """Mark the units to refit, given their shares of the leverage."""
        return (leverage_shares > 1 / self.most) | self.takes_all

    def takes_rows(self, rows: RowScores) -> Mask:
        """Mark the rows to refit."""
        return self.takes(_leverage_shares(rows) / rows.copies)


def by_replicates(sample: Sample, replicates: Replicates) -> Reweighted:
    """Sum the rows under each replicate's weights."""
    rows = sample.rows
    products = replicates.cross_products((rows.values[1:] / rows.values[0]).T, rows.shares)
    if rows.levels is not None and sample.level_shares is not None:
        levels = LevelSums.of(rows.levels, rows.values * rows.values[0], sample.level_shares)
        changes = (replicates.row_multipliers(each) - 1 for each in np.eye(replicates.n_units))
        products = levels.absorbed(products, changes)
    return Reweighted(products, replicates.scales, np.ones(len(replicates.scales)))


def without_rows(sample: Sample, rule: RefitRule) -> Reweighted | None:
    """Leave out, in turn, one observation of each row that is to be refitted."""
    parts = sample.reduce(lambda rows: [rows[np.flatnonzero(rule.takes_rows(rows))]])
    copies = np.concatenate([part.copies for part in parts])
    if not len(copies):
        return None
    values = np.hstack([part.values for part in parts]) / np.sqrt(copies)
    full = sample.total(lambda rows: rows.values @ rows.values.T, len(values))
    left_out = np.column_stack([np.zeros(len(values)), values]).T  # The full sample loses nothing.
    sums = np.einsum("bi,bj->bij", left_out, left_out, order="C")
    products = CrossProducts(np.subtract(full, sums, out=sums))
    if sample.level_shares is not None:
        of_rows = np.concatenate([part.levels for part in parts if part.levels is not None])
        levels = LevelSums.of(of_rows, values * values[0], sample.level_shares)
        # Each sample's changes in the rows' weights. The full sample, at -1, matches no row.
        rows = np.arange(len(copies))
        changes = (np.where(rows == at, -1.0, 0.0) for at in range(-1, len(copies)))
        products = levels.absorbed(products, changes)
    return Reweighted(products, copies * (1 - 1 / sample.count), copies)


def without_clusters(sample: Sample, design: Clusters, rule: RefitRule) -> Reweighted | None:
    """Leave out, in turn, each cluster that is to be refitted, and scale up its stratum's others.

    In a stratum of m the others gain 1 / (m - 1). A lone cluster is simply left out.
    """
    chosen = np.arange(design.n_units)
    if not rule.takes_all:
        shares = sample.by_cluster(lambda rows: _leverage_shares(rows)[None], 1)[0]
        chosen = chosen[rule.takes(shares)]
    if not len(chosen):
        return None
    cells = _Cells.of(design, chosen)
    sums = sample.cell_sums(cells.of_cluster, len(cells.strata))
    m = design.stratum_sizes[chosen]
    gains = np.where(m > 1, 1 / np.maximum(m - 1, 1), 0.0)
    if len(design.unsampled) == 1:  # In a single stratum all gain alike, which changes no estimate.
        gains[:] = 0.0
    own = sums.products.sums[: len(chosen)]
    _, of_strata = sums_by(cells.strata, sums.products.sums.reshape(len(cells.strata), -1).T)
    rest_of_stratum = of_strata.T[cells.strata[: len(chosen)]].reshape(own.shape) - own
    full = sums.products.sums.sum(axis=0, keepdims=True)
    products = CrossProducts(np.vstack([full, full - own + gains[:, None, None] * rest_of_stratum]))
    if sample.level_shares is not None:
        level_of_piece, cell_of_piece = sums.levels_and_units
        stratum_of_piece = cells.strata[cell_of_piece]

        def change(at: int) -> Array:
            """Return the relative change in each piece's weight, without one chosen cluster."""
            if at < 0:  # The full sample.
                return np.zeros(len(level_of_piece))
            gain = np.where(stratum_of_piece == cells.strata[at], gains[at], 0.0)
            return np.where(cell_of_piece == at, -1.0, gain)

        levels = LevelSums.of(level_of_piece, sums.pieces, sample.level_shares)
        products = levels.absorbed(products, map(change, range(-1, len(chosen))))
    scales = design.unsampled[design.strata[chosen]] * np.maximum(m - 1, 1) / m
    return Reweighted(products, scales, np.ones(len(chosen)), chosen)


@dataclass(frozen=True)
class _Cells:
    """Rows that every refit weighs alike.

    The cells are each chosen cluster, then the rest of each of their strata, and last all other
    strata together. `strata` numbers the cells' strata in the same way, from 0.
    """

    of_cluster: Indices
    strata: Indices

    @classmethod
    def of(cls, design: Clusters, chosen: Indices) -> "_Cells":
        touched, of_chosen = np.unique(design.strata[chosen], return_inverse=True)
        renumbered = np.full(len(design.unsampled), len(touched))
        renumbered[touched] = np.arange(len(touched))
        of_cluster = len(chosen) + renumbered[design.strata]
        of_cluster[chosen] = np.arange(len(chosen))
        return cls(of_cluster, np.concatenate([of_chosen, np.arange(len(touched) + 1)]))


def _leverage_shares(rows: RowScores) -> Array:
    """Return each row's share of the leverage on the constant and the two sets."""
    of_sets = rows.set_leverages[0] + rows.set_leverages[1]
    return np.asarray((rows.shares + of_sets * rows.copies) / (1 + len(rows.scores)))
