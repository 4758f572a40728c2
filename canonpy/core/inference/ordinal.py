"""Errors and tests for a fit to polychoric and polyserial correlations.

Those correlations are estimated by maximum likelihood and are not sums over the rows, so the
errors are found in three steps:

1. `Latent.terms` gives each row's influence on the correlation matrix R, with the estimation of
   the thresholds allowed for.
2. The sampling design turns the influences into one change D for each row, cluster or replicate,
   scaled so that the squared changes sum to the variance of R. For a row or cluster, D is one
   scoring step towards the estimate without it.
3. The CCA is refitted to each R + D, as it would be to a survey's replicates. The refits' spread
   gives the errors, and the spread of the D gives the robust test of dimension.

This one-step jackknife is our own construction. validation/calibration/ordinal.py measures its
level and coverage, and validation/ordinal compares the correlations with lavaan's.
"""

from collections.abc import Iterable

import numpy as np

from canonpy.core.arrays import Array, Indices
from canonpy.core.cross_products import CrossProducts
from canonpy.core.inference import degrees_of_freedom, dimension
from canonpy.core.inference.delta_method import STATISTICS
from canonpy.core.inference.design_based import DesignBased
from canonpy.core.inference.deviations import Deviations, Scheme, Statistic, Summary
from canonpy.core.inference.products import ReplicateProducts
from canonpy.core.inference.reweighting import Reweighted
from canonpy.core.inference.sample import Sample
from canonpy.core.inference.stored import Stored
from canonpy.core.methods.classical import ClassicalFit
from canonpy.core.ordinal.latent import Latent
from canonpy.core.replicates import Replicates
from canonpy.core.sampling import Independent, Sampling

N_GROUPS = 200
"""More units than this are put into so many groups, which adds a noise of 5% to an error."""
# Rows with frequency weights are split into about so many pieces at most: 100 for each group.
_MOST_PIECES = 100 * N_GROUPS
# Keeps the inflation finite for a cluster that has all the weight.
_LEAST_OTHER_SHARE = 1e-12


def evidence(sample: Sample, latent: Latent, copies: Array | None) -> Stored:
    """Work out every error and test. `copies` are any frequency weights."""
    fit = sample.fit
    changes, df = _changes(sample, latent, copies)
    directions = _standardized_directions(fit, len(latent.corr))
    changes = directions.T @ changes @ directions
    corr = directions.T @ latent.corr @ directions
    estimator = _LatentErrors(_OneStepRefits(sample, corr, changes, df))
    products = ReplicateProducts(sample, changes[:, : fit.p, fit.p :], df)
    pairs = range(len(fit.solution.cancorr))
    return Stored(
        df=df,
        units=sample.units,
        test_name="robust",
        tests=dimension.of_products([products], None),
        errors=estimator.std_errs(STATISTICS, pairs),
        z_error=estimator.z_error,
        table_dfs={name: estimator.dfs(name, pairs) for name in (*STATISTICS, "cancorr")},
        covs=estimator.cov_matrices(pairs),
    )


def _standardized_directions(fit: ClassicalFit, n_columns: int) -> Array:
    """Return the fit's directions as combinations of the standardized columns: (columns, p + q)."""
    directions = np.zeros((n_columns, fit.p + fit.q))
    for fitted, basis, span in zip(fit.solution.sets, fit.bases(), fit.solution.spans, strict=True):
        directions[fitted.columns, span] = basis * fitted.sd[:, None]
    return directions


def _changes(sample: Sample, latent: Latent, copies: Array | None) -> tuple[Array, int]:
    """Return (b, k, k) changes whose squares sum to the matrix's variance, and their df."""
    k = len(latent.corr)
    design: Sampling
    if sample.design is None:
        order, design, inflation = _independent_rows(latent, copies)
    else:
        design = sample.design
        order = np.arange(len(latent.shares))
        inflation = _cluster_inflation(design, latent.shares)
    # The matrices are symmetric, so only their upper triangles are carried.
    i, j = np.triu_indices(k)

    def influence(at: slice) -> Array:
        rows = order[at]
        return np.asarray(latent.terms(rows)[i, j] * inflation[rows])

    triangles, n_units = _grouped(design.deviations(influence, k * k), len(i))
    changes = np.empty((len(triangles), k, k))
    changes[:, i, j] = triangles
    changes[:, j, i] = triangles
    if n_units > N_GROUPS:
        return changes, min(design.df, N_GROUPS)
    return changes, design.df


def _grouped(deviations: Iterable[Array], width: int) -> tuple[Array, int]:
    """Deal the units in turn to `N_GROUPS` groups. Return the groups' sums, and count the units.

    `deviations` come in (width, units) blocks. Each unit gets a random sign, so that a group's
    expected square is the sum of its units' squares, however the units are sorted.
    """
    rng = np.random.default_rng(0)
    sums = np.zeros((N_GROUPS, width))
    n_units = 0
    for block in deviations:
        units = block.T[block.any(axis=0)]  # A unit that changes nothing takes no place.
        signs = rng.choice([-1.0, 1.0], (len(units), 1))
        groups = (n_units + np.arange(len(units))) % N_GROUPS
        np.add.at(sums, groups, units * signs)
        n_units += len(units)
    return sums[:n_units], n_units


def _independent_rows(latent: Latent, copies: Array | None) -> tuple[Indices, Independent, Array]:
    """Return the rows sorted by their values, their design, and each row's multiplier.

    Sorting makes the groups independent of the table's order. A row with a frequency weight is
    listed in several pieces, which fall into different groups, as its observations would.
    """
    if copies is None:
        copies = np.ones(len(latent.shares))
    pieces_per_copy = min(_MOST_PIECES / copies.sum(), 1.0)
    n_pieces = np.ceil(copies * pieces_per_copy).astype(int)
    order = latent.by_value()
    order = np.repeat(order, n_pieces[order])
    design = Independent(len(order), 1, (copies / n_pieces)[order])
    leverage = latent.shares / copies  # One observation's, on the mean.
    return order, design, 1 / (n_pieces * (1 - leverage))


def _cluster_inflation(design: Sampling, shares: Array) -> Array:
    """Return what turns each row's influence into the step without its cluster: 1 / (1 - share)."""
    if isinstance(design, Replicates) or design.clusters is None:
        return np.ones(len(shares))
    cluster_of_row = design.clusters.of_row
    cluster_share = np.bincount(cluster_of_row, shares)[cluster_of_row]
    # The design's deviations already allow for a cluster of the mean share.
    mean_share = 1 / design.n_units
    return np.asarray((1 - mean_share) / np.maximum(1 - cluster_share, _LEAST_OTHER_SHARE))


class _OneStepRefits(Scheme):
    """The spread of refits to the correlation matrix plus each of its changes."""

    def __init__(self, sample: Sample, corr: Array, changes: Array, df: int) -> None:
        super().__init__(sample)
        self.df = df
        matrices = np.vstack([corr[None], corr + changes])
        # Cross-products start with the constant. Here its weight is 1, and the means are 0.
        sums = np.pad(matrices, [(0, 0), (1, 0), (1, 0)])
        sums[:, 0, 0] = 1.0
        ones = np.ones(len(changes))
        self._reweighted = Reweighted(CrossProducts(sums), scales=ones, copies=ones)

    def total(self, statistic: Statistic, summary: Summary) -> Array:
        return summary(Deviations(statistic.changes(self._reweighted), self._reweighted.copies))

    def dfs(self, squares: Array) -> Array:
        """Return Satterthwaite's df, which are few if a few units carry an estimate."""
        variance, _, fourth_powers = squares
        if isinstance(self.sample.design, Replicates):
            return np.full(len(variance), float(self.df))
        n_units = len(self._reweighted.copies)
        variance_of_variance = fourth_powers - variance**2 / n_units
        return degrees_of_freedom.satterthwaite(variance, variance_of_variance, self.df)


class _LatentErrors(DesignBased):
    """Errors without Bell and McCaffrey's cap on their df, which needs a variable's values."""

    def _max_dfs(self, what: str) -> Array:
        return np.full(self.sample.delta.n_rows(what), np.inf)
