"""Test that several groups' estimates agree, under a sampling design whose units they may share.

The statistic is the weighted sum of squares of the groups' estimates about their weighted mean. A
Wald test would invert their covariance, for which a design may have too few units. So the sum is
divided by its null mean, and referred to an F whose df match its variance, as in Rao and Scott's
(1981) second-order correction. validation/calibration/groups.py measures its level.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from canonpy.core.arrays import Array, leverage_inflation, row_blocks
from canonpy.core.inference import overlap, pooled
from canonpy.core.inference.sample import OfRows, Sample
from canonpy.core.sampling import Independent, Terms


@dataclass(frozen=True)
class Totals:
    """The groups' k estimates each, one group after another, with their covariance.

    Attributes
    ----------
    values : (groups * k,)
    within, added : (groups * k, groups * k)
        Their covariance under the sampling design, and what imputation adds to it.
    df : float
        The sampling design's, in the group that has fewest.
    n_groups, n_imputations : int
    """

    values: Array
    within: Array
    added: Array
    df: float
    n_groups: int
    n_imputations: int

    @classmethod
    def of(
        cls,
        groups: Sequence[Sequence[Sample]],
        terms_of: Callable[[int, Sample], Terms],
        leverage: OfRows,
    ) -> "Totals":
        """Estimate by summing rows' terms.

        `groups` has each group's samples, one for each imputation. `terms_of` takes a group's
        number and one of its samples.
        """
        by_imputation = [
            _totals_and_cov(samples, terms_of, leverage) for samples in zip(*groups, strict=True)
        ]
        totals = np.array([total for total, _ in by_imputation])
        values = totals.mean(axis=0)
        within = np.mean([cov for _, cov in by_imputation], axis=0)
        n_imputations = len(totals)
        added = 0 * within
        if n_imputations > 1:
            added = pooled.added_variance((totals - values).T)
        df = min(samples[0].df for samples in groups)
        return cls(values, within, added, df, len(groups), n_imputations)

    def mapped(self, matrix: Array) -> "Totals":
        """Return linear combinations of the estimates."""
        within = matrix @ self.within @ matrix.T
        added = matrix @ self.added @ matrix.T
        return replace(self, values=matrix @ self.values, within=within, added=added)

    @property
    def pvalue(self) -> float:
        """The p-value of the hypothesis that all the groups have the same k values."""
        n_groups = self.n_groups
        k = len(self.values) // n_groups
        variances = np.diag(self.within + self.added).reshape(n_groups, k).sum(axis=1)
        if not (variances > 0).all():
            return np.nan
        # Take each group's difference from the precision-weighted mean, in units of its own error.
        weights = 1 / variances
        centring = np.sqrt(weights)[:, None] * (np.eye(n_groups) - weights / weights.sum())
        differences = self.mapped(np.kron(centring, np.eye(k)))
        cov = differences.within + differences.added
        null_mean = np.trace(cov)
        if not null_mean > 0:
            return np.nan
        f = differences.values @ differences.values / null_mean

        df = self.df
        n_contrasts = k * (n_groups - 1)
        df_num = float(
            overlap.numerator_df(null_mean, np.asarray(np.vdot(cov, cov)), n_contrasts, df)
        )
        if self.n_imputations > 1:  # Satterthwaite's df for the sum of the two parts.
            share = np.trace(differences.added) / null_mean
            df = min(df, 1 / ((1 - share) ** 2 / df + share**2 / (self.n_imputations - 1)))
        return float(special.fdtrc(df_num, df_num * df, f))


def deviations(terms: Terms, sample: Sample, width: int, leverage: OfRows) -> Iterator[Array]:
    """Return a sampling design's deviations of centred terms, allowing for each row's leverage.

    In a small group the fit shrinks the most extreme rows most, which no common factor undoes.
    """
    h = leverage(sample.rows)
    inflation = leverage_inflation(h)
    # That overstates the spread by the mean of 1 - leverage, as the jackknife does.
    inflation *= np.sqrt(np.average(1 - h, weights=sample.rows.copies * (inflation > 0)))
    return sample.sampling.deviations(lambda at: terms(at) * inflation[at], width)


def _totals_and_cov(
    samples: Sequence[Sample], terms_of: Callable[[int, Sample], Terms], leverage: OfRows
) -> tuple[Array, Array]:
    """Return the groups' totals in one table, and their covariance under the sampling design."""
    totals = []
    by_group = []
    for number, sample in enumerate(samples):
        total, blocks = _total_and_deviations(terms_of(number, sample), sample, leverage)
        totals.append(total)
        by_group.append(blocks)
    if isinstance(samples[0].sampling, Independent):  # The groups share no unit.
        covs = [np.asarray(sum(block @ block.T for block in blocks)) for blocks in by_group]
        return np.concatenate(totals), linalg.block_diag(*covs)
    # Every group has a deviation for every cluster or replicate, so the groups can covary.
    stacked = np.vstack([np.hstack(list(blocks)) for blocks in by_group])
    return np.concatenate(totals), stacked @ stacked.T


def _total_and_deviations(
    terms: Terms, sample: Sample, leverage: OfRows
) -> tuple[Array, Iterator[Array]]:
    shares = sample.rows.shares
    width = len(sample.rows.scores)
    total = np.sum([terms(at).sum(axis=1) for at in row_blocks(len(shares), width)], axis=0)

    def centred(at: slice) -> Array:
        return np.asarray(terms(at) - total[:, None] * shares[at])

    return total, deviations(centred, sample, width, leverage)
