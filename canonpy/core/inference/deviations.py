"""Three ways to find each unit's deviation: how far it moves a statistic, scaled for the design.

The squared deviations sum to the statistic's variance. `Linearized` takes them from the influence
function, `Replicated` from refits, and `Jackknife` from refits wherever the two would differ.

For a regression on independent rows, `Linearized` is HC1 and `Jackknife` is HC3 times (n - 1) / n
(MacKinnon and White 1985). validation/survey compares the errors with those of R's survey package.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canonpy.core.arrays import Array, leverage_inflation
from canonpy.core.inference import degrees_of_freedom, reweighting
from canonpy.core.inference.reweighting import RefitRule, Reweighted
from canonpy.core.inference.row_scores import RowScores
from canonpy.core.inference.sample import OfRows, Sample
from canonpy.core.inference.variance import row_dots
from canonpy.core.replicates import Replicates
from canonpy.core.stacked_cca import CholeskyFactors
from canonpy.core.stages import Stages


@dataclass(frozen=True)
class Statistic:
    """m estimates, and how they respond to the rows.

    Attributes
    ----------
    influence : callable
        Gives some rows' (m, rows) terms of the influence function, each row's times a multiplier.
        They come in pieces of a few estimates, so that each can be summed while in the cache.
    leverage : callable
        Gives each row's leverage. Leaving a row out moves the estimates by -term / (1 - leverage).
    changes : callable
        Gives the (m, b) changes in the estimates, from the full sample to each reweighted one.
    n_spent : int
        The degrees of freedom that the estimates take from independent rows.
    width : int
        The size of one row's working arrays.
    """

    influence: Callable[[RowScores, Array], Iterable[Array]]
    leverage: OfRows
    changes: Callable[[Reweighted], Array]
    n_spent: int
    width: int

    @property
    def of_rows(self) -> "RowInfluence":
        """The part that may be sent to a worker. `changes` refers to the whole sample."""
        return RowInfluence(self.influence, self.leverage)


@dataclass(frozen=True)
class RowInfluence:
    """A `Statistic`'s influence function and leverage."""

    influence: Callable[[RowScores, Array], Iterable[Array]]
    leverage: OfRows

    def terms(self, rows: RowScores, multipliers: Array | None = None) -> Array:
        """Return all the pieces of `influence` together."""
        if multipliers is None:
            multipliers = np.ones(len(rows))
        return np.vstack(list(self.influence(rows, multipliers)))

    def without_each_row(self, rows: RowScores) -> Array:
        """Return minus the one-step effect of leaving out each row."""
        return self.terms(rows, leverage_inflation(self.leverage(rows)))


@dataclass(frozen=True)
class Deviations:
    """Some units' (m, units) deviations.

    A unit with `copies` stands for so many units, and its square is the sum of theirs.
    `corrections` are m / (m - 1) in a stratum of m units, and 0 for a unit that does not count
    towards the df.
    """

    values: Array
    copies: Array
    corrections: Array | float = 1.0

    def squares(self) -> Array:
        """Return each estimate's sums of a, c a and c a^2 over the units: (3, m).

        Here a is a squared deviation, and c its correction. The first sum is the variance, and the
        other two give Satterthwaite's df.
        """
        squares = self.values**2
        weights = self.corrections / self.copies
        variance = squares @ np.ones(len(weights))
        if np.size(self.corrections) == 1 and (weights == weights[0]).all():
            # Units that all count alike, as plain rows do, need no weighted copy.
            fourth = row_dots(squares, squares)
            return np.array([variance, variance * self.corrections, fourth * weights[0]])
        corrected = squares @ (weights * self.copies)
        return np.array([variance, corrected, row_dots(squares * weights, squares)])


Summary = Callable[[Deviations], Array]
"""Reduces some units to an array that adds up over the units.

If a `Statistic` has several pieces, the array's last axis must be the estimates.
"""


class Scheme(ABC):
    """One way to find a sample's deviations."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @abstractmethod
    def total(self, statistic: Statistic, summary: Summary) -> Array:
        """Summarize the deviations of all the units."""

    def dfs(self, squares: Array) -> Array:
        """Return each estimate's df, given the total of `Deviations.squares`."""
        return np.full(squares.shape[1], float(self.sample.df))

    def allowed_dfs(self, of_regressors: Array) -> Array:
        """Return the cap on the estimates' df, given Bell and McCaffrey's for their regressors."""
        return of_regressors

    def _of_later_stages(self, terms: OfRows, width: int, summary: Summary) -> list[Array]:
        """Summarize the linearized deviations of any stages after the first, which cost no df."""
        design = self.sample.design
        if not isinstance(design, Stages):
            return []
        rows = self.sample.rows
        summaries = []
        for stage in design.later:
            values = next(stage.deviations(lambda at: terms(rows[at]), width))
            summaries.append(summary(Deviations(values, np.ones(values.shape[1]), corrections=0.0)))
        return summaries


class Linearized(Scheme):
    """The sandwich, as in R's survey: the design's variance of the influence function's total."""

    def total(self, statistic: Statistic, summary: Summary) -> Array:
        """Summarize each cluster's total or each row's term, the second as HC1."""
        sample = self.sample
        influence = statistic.of_rows
        if sample.clusters is not None:
            values = sample.clusters.centred(sample.by_cluster(influence.terms, statistic.width))
            first_stage = summary(Deviations(values, np.ones(values.shape[1])))
            later_stages = self._of_later_stages(influence.terms, statistic.width, summary)
            return np.asarray(sum(later_stages, start=first_stage))
        hc1_factor = sample.count / (sample.count - statistic.n_spent)

        def of_rows(rows: RowScores) -> Array:
            return _of_pieces(influence, summary, rows, np.sqrt(hc1_factor / rows.copies))

        return sample.total(of_rows, statistic.width)

    def allowed_dfs(self, of_regressors: Array) -> Array:
        """Return the sampling design's, as R does, for all but a regressor of a single unit."""
        return np.where(np.isnan(of_regressors), np.nan, self.sample.df)


class Replicated(Scheme):
    """The spread of refits under a survey's replicate weights."""

    def total(self, statistic: Statistic, summary: Summary) -> Array:
        """Summarize each replicate's change in the estimates."""
        reweighted = self._reweighted
        changes = self._replicates.centred(statistic.changes(reweighted))
        return summary(Deviations(changes * np.sqrt(reweighted.scales), reweighted.copies))

    @property
    def _replicates(self) -> Replicates:
        assert isinstance(self.sample.design, Replicates)
        return self.sample.design

    @cached_property
    def _reweighted(self) -> Reweighted:
        return reweighting.by_replicates(self.sample, self._replicates)


class Jackknife(Scheme):
    """The spread of refits without each row or cluster, with Satterthwaite's df.

    A unit that its `RefitRule` does not refit has its rows' influence, each over 1 - its leverage.
    For a regression on rows that equals the refit.
    """

    def total(self, statistic: Statistic, summary: Summary) -> Array:
        """Summarize the refitted units and the others."""
        parts = self._of_later_stages(statistic.of_rows.without_each_row, statistic.width, summary)
        reweighted = self._reweighted
        if reweighted is not None:
            corrections = self._corrections
            if reweighted.clusters is not None:
                corrections = corrections[reweighted.clusters]
            values = statistic.changes(reweighted) * np.sqrt(reweighted.scales)
            parts.append(summary(Deviations(values, reweighted.copies, corrections)))
        if not self._rule.takes_all:
            of_others = self._of_rows if self.sample.clusters is None else self._of_clusters
            parts.append(of_others(statistic, summary))
        return np.asarray(sum(parts))

    def dfs(self, squares: Array) -> Array:
        """Return 2 v^2 / sum c (a - mean a)^2: a is a unit's square, and c its correction."""
        variance, corrected, corrected_fourth = squares
        corrections = self._corrections
        # Each cluster has its own correction, but all the rows share one.
        repeats = self.sample.count if self.sample.clusters is None else 1
        mean = variance / max(np.count_nonzero(corrections) * repeats, 1)
        variance_of_variance = (
            corrected_fourth - 2 * mean * corrected + mean**2 * corrections.sum() * repeats
        )
        return degrees_of_freedom.satterthwaite(variance, variance_of_variance, self.sample.df)

    def allowed_dfs(self, of_regressors: Array) -> Array:
        """Give a regressor of a single unit 1 df, if the refit without that unit shows its error.

        It does for an outlier. It cannot for a level that vanishes when the unit is left out.
        """
        if not np.isnan(of_regressors).any() or self._reweighted is None:
            return of_regressors
        fit = self.sample.fit
        # Such a unit has a leverage of over a half, out of a total of 1 + p + q.
        least_leverage_share = np.array(0.5 / (1 + fit.p + fit.q))
        is_refitted = self._rule.takes(least_leverage_share)
        loses_no_variable = CholeskyFactors.of(self._reweighted.products.sums).full_rank.all()
        if is_refitted and loses_no_variable:
            return np.nan_to_num(of_regressors, nan=1.0)
        return of_regressors

    @cached_property
    def _rule(self) -> RefitRule:
        return RefitRule.of(self.sample)

    @cached_property
    def _reweighted(self) -> Reweighted | None:
        if self.sample.clusters is None:
            return reweighting.without_rows(self.sample, self._rule)
        return reweighting.without_clusters(self.sample, self.sample.clusters, self._rule)

    @cached_property
    def _corrections(self) -> Array:
        """Those of `Deviations`: one for each cluster, or one that all rows share."""
        design = self.sample.clusters
        if design is None:
            return np.array([self.sample.count / (self.sample.count - 1)])
        # A stratum adds no variance if it has no rows in the fit, or was sampled completely.
        varies = np.isin(design.strata, design.strata[design.occupied])
        varies &= design.unsampled[design.strata] > 0
        m = design.stratum_sizes
        return np.where(varies, m / np.maximum(m - 1, 1), 0.0)

    def _of_rows(self, statistic: Statistic, summary: Summary) -> Array:
        influence = statistic.of_rows
        rule = self._rule
        correction = self._corrections

        def of_rows(rows: RowScores) -> Array:
            # The refitted rows are counted already.
            scale = np.where(rule.takes_rows(rows), 0.0, 1 / (correction * rows.copies))
            multipliers = np.sqrt(scale) * leverage_inflation(influence.leverage(rows))
            return _of_pieces(influence, summary, rows, multipliers, correction)

        return self.sample.total(of_rows, statistic.width)

    def _of_clusters(self, statistic: Statistic, summary: Summary) -> Array:
        design = self.sample.clusters
        assert design is not None
        totals = self.sample.by_cluster(statistic.of_rows.without_each_row, statistic.width)
        values = design.centred(totals)
        if self._reweighted is not None:  # Those clusters are counted already.
            values[:, self._reweighted.clusters] = 0.0
        return summary(Deviations(values, np.ones(design.n_units), self._corrections))


def _of_pieces(
    of_rows: RowInfluence,
    summary: Summary,
    rows: RowScores,
    multipliers: Array,
    corrections: Array | float = 1.0,
) -> Array:
    """Summarize rows that are units, whose deviations are their terms times the multipliers."""
    pieces = of_rows.influence(rows, multipliers)
    each = [summary(Deviations(piece, rows.copies, corrections)) for piece in pieces]
    return np.concatenate(each, axis=-1)
