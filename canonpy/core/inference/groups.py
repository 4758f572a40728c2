"""Tests of whether groups differ in a pair's correlation, and in its loadings.

A small group's own estimates are biased and, for a weak pair, far from normal. So the usual Wald
tests are changed in two ways, and `equality` then compares the groups:

- Correlations are compared on Fisher's scale. Their bias, and the factor by which their variance
  exceeds the delta method's, come from simulating normal groups of the same effective sizes.
- Loadings are compared by how far each group's rows would move them from the groups' common fit.
  That is the influence function at the common fit, which is linear in the rows' cross-products.

Both tests are our own. validation/calibration/groups.py measures their level and power.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from canonpy.core import matching, wishart
from canonpy.core.arrays import TINY, Array, descending_ranks, reciprocal, row_blocks, transposed
from canonpy.core.inference.correlations import fisher_z
from canonpy.core.inference.delta_method import DeltaMethod, RowPerturbations
from canonpy.core.inference.equality import Totals, deviations
from canonpy.core.inference.row_scores import RowScores
from canonpy.core.inference.sample import OfRows, Sample
from canonpy.core.layout import Layout
from canonpy.core.methods.classical import Classical, ClassicalFit
from canonpy.core.moments import from_covariance
from canonpy.core.sampling import Terms, variances
from canonpy.core.stacked_cca import StackedCCA

# A group has as many draws as fit in so many array cells, within these limits.
_DRAW_CELLS = 2_000_000
_FEWEST_DRAWS = 128
_MOST_DRAWS = 512
# A difference in correlation is clear past this chi-square, the 5% point on 1 df.
_CLEAR_CHI2 = special.chdtri(1, 0.05)
# Keeps a group's effective size finite when its products do not vary.
_LARGEST_SIZE = 1e12
# The cap on a simulated population's correlations, which keeps its covariance invertible.
_LARGEST_CORRELATION = 1 - 1e-9
# A combination of loadings with a smaller relative variance is constant but for rounding.
_LEAST_EIGENVALUE = 1e-12


@dataclass(frozen=True)
class Group:
    """One group's fit, with its pairs matched.

    Attributes
    ----------
    each : sequence of Sample
        Its rows under its sampling design, once for each imputation.
    n_free : int
        How many leading pairs the matching could move.
    """

    each: Sequence[Sample]
    n_free: int

    @property
    def fit(self) -> ClassicalFit:
        """The group's fit."""
        return self.each[0].fit

    @cached_property
    def structure(self) -> Array:
        """The standardized variables as combinations of the fit's directions."""
        return np.asarray(block_diag(*self.fit.structures()))

    @cached_property
    def size(self) -> float:
        """The effective sample size: the number of normal rows that would be as precise."""
        fit = self.fit
        r = fit.solution.cancorr
        within = [variances(self._product_deviations(sample)) for sample in self.each]
        variance = np.mean(within, axis=0).sum()
        if len(self.each) > 1:  # Rubin's variance between imputations.
            sums = [u @ v.T for u, v in (sample.rows.sets for sample in self.each)]
            variance += np.var(sums, axis=0, ddof=1).sum() * (1 + 1 / len(sums))
        # In one normal row a product of variates has the variance 1 + their squared correlation.
        of_one_row = fit.p * fit.q + r @ r
        size = of_one_row / max(variance, TINY)
        return float(np.clip(size, fit.p + fit.q + 1, _LARGEST_SIZE))

    def _product_deviations(self, sample: Sample) -> Iterator[Array]:
        """Return the units' deviations in all p q products of an x variate and a y variate."""
        fit = self.fit
        r = fit.solution.cancorr
        rows = sample.rows
        mean = np.pad(np.diag(r), [(0, fit.p - len(r)), (0, fit.q - len(r))]).reshape(-1, 1)

        def centred_products(at: slice) -> Array:
            u = rows.scores[: fit.p, at]
            v = rows.scores[fit.p :, at]
            products = (u[:, None] * v).reshape(len(mean), -1)
            return np.asarray(products - mean * rows.shares[at])

        return deviations(centred_products, sample, len(mean), _covariate_leverage)

    def correlations(self, cancorr: Array) -> Array:
        """Return the variables' correlation matrix, were these the pairs' correlations."""
        factor = wishart.correlated(np.eye(len(self.structure)), cancorr, self.fit.p)
        return _gram(factor @ self.structure.T)


@dataclass(frozen=True)
class Comparison:
    """Groups of the same variables, matched to the one numbered `anchor`."""

    groups: Sequence[Group]
    anchor: int

    @cached_property
    def cancorr_pvalues(self) -> Array:
        """For each pair, the p-value of equal correlations."""
        return np.array([self._cancorr_pvalue(pair) for pair in range(self._cancorr.shape[1])])

    @cached_property
    def pattern_pvalues(self) -> Array:
        """For each pair, the p-value of equal loadings, whether or not its correlation is equal."""
        # Pooling groups whose correlations clearly differ could tie distinct pairs. So each group's
        # z is first shifted towards the anchor's, by more as the evidence of a difference grows.
        unbiased_z, _ = self._calibrated
        chi2 = special.chdtri(1, np.nan_to_num(self.cancorr_pvalues, nan=1.0))
        believed_share = 1 - _CLEAR_CHI2 / np.maximum(chi2, _CLEAR_CHI2)
        shifts = (unbiased_z - unbiased_z[self.anchor]) * believed_share
        common = self._common(np.tanh(fisher_z(self._cancorr) - shifts))
        anchor = self.groups[self.anchor]
        match = matching.across_groups(anchor.fit.solution, common.solution, anchor.n_free)
        solution = match.applied(common.solution)
        # Each group is linearized at the common directions, with its own shift put back.
        delta_methods = []
        for z in fisher_z(solution.cancorr) + shifts:
            shifted = replace(solution, cancorr=np.tanh(z))
            delta_methods.append(DeltaMethod(replace(common, solution=shifted)))
        pairs = range(len(solution.cancorr))
        return np.array([self._pattern_pvalue(delta_methods, pair) for pair in pairs])

    def _cancorr_pvalue(self, pair: int) -> float:
        unbiased_z, variance_ratio = self._calibrated
        # The derivative of Fisher's z, times the factor by which the delta method falls short.
        slopes = reciprocal(1 - self._cancorr[:, pair] ** 2) * np.sqrt(variance_ratio[pair])

        def influence(_: int, sample: Sample) -> Terms:
            pairs = range(pair, pair + 1)
            return lambda at: sample.delta.cancorr(sample.rows[at].perturbations(), pairs)

        # The influence is at the group's own fit, which an extreme row has drawn to itself.
        totals = self._totals(influence, RowScores.pair_leverage)
        on_fisher_scale = totals.mapped(np.diag(slopes))
        return replace(on_fisher_scale, values=unbiased_z[:, pair]).pvalue

    def _pattern_pvalue(self, delta_methods: list[DeltaMethod], pair: int) -> float:
        def influence(number: int, sample: Sample) -> Terms:
            rows = sample.rows
            response = delta_methods[number].of_pair(pair)
            to_common = delta_methods[number].bases.T @ self.groups[number].structure

            def terms(at: slice) -> Array:
                perturbations = RowPerturbations(to_common @ rows.scores[:, at], rows.shares[at])
                return response(perturbations, ["loadings"])["loadings"]

            return terms

        with np.errstate(invalid="ignore", over="ignore"):
            totals = self._totals(influence, _covariate_leverage)
            metric = self._mean_square(influence)
        if not np.isfinite(metric).all():  # The pair ties with another.
            return np.nan
        # The loadings are whitened by all the rows together, since a sampling design may have too
        # few units to invert its own covariance. A set's only variable has a fixed loading, and
        # drops out.
        values, vectors = np.linalg.eigh(metric)
        kept = values > _LEAST_EIGENVALUE * max(values[-1], 1.0)
        whiten = (vectors[:, kept] / np.sqrt(values[kept])).T
        return totals.mapped(np.kron(np.eye(len(self.groups)), whiten)).pvalue

    def _mean_square(self, terms_of: Callable[[int, Sample], Terms]) -> Array:
        """Return the mean cross-products of a row's influence on the loadings, over all groups.

        It is summed over any imputations, since its scale does not matter.
        """
        size = len(self.groups[0].structure)
        total = np.zeros((size, size))
        for samples in zip(*(group.each for group in self.groups), strict=True):
            for number, sample in enumerate(samples):
                terms = terms_of(number, sample)
                shares = sample.rows.shares
                for at in row_blocks(len(shares), size):
                    total += self._shares[number] * _gram((terms(at) / np.sqrt(shares[at])).T)
        return total

    @property
    def _cancorr(self) -> Array:
        return np.array([group.fit.solution.cancorr for group in self.groups])

    @cached_property
    def _shares(self) -> Array:
        sizes = np.array([group.size for group in self.groups])
        return np.asarray(sizes / sizes.sum())

    def _common(self, cancorr: Array) -> ClassicalFit:
        """Fit the mean of the groups' correlation matrices, each weighted by its precision."""
        fit = self.groups[0].fit
        each = [group.correlations(r) for group, r in zip(self.groups, cancorr, strict=True)]
        mean = np.tensordot(self._shares, each, 1)
        moments = from_covariance(mean, fit.n, np.zeros(len(mean)))
        return Classical().from_moments(moments, Layout(0, {"x": fit.p, "y": fit.q}))

    @cached_property
    def _calibrated(self) -> tuple[Array, Array]:
        """The (groups, s) Fisher's z less its bias, and each pair's variance over theory's."""
        exact, linear = self._draws()
        bias = np.mean(exact - linear, axis=1, keepdims=True)

        def between_groups(z: Array) -> Array:
            """Return the weighted variance between the groups, in each draw."""
            mean = np.tensordot(self._shares, z, 1)
            return np.tensordot(self._shares, (z - mean) ** 2, 1)

        # The linear part is a control variate: its expected variance between the groups is known,
        # and regressing on it takes most of the noise out of the draws' mean.
        expected = (len(self.groups) - 1) / sum(group.size for group in self.groups)
        observed = between_groups(exact - bias)
        control = between_groups(linear)
        slope = np.mean((observed - observed.mean(axis=0)) * control, axis=0) / control.var(axis=0)
        variance = observed.mean(axis=0) - slope * (control.mean(axis=0) - expected)
        return fisher_z(self._cancorr) - bias[:, 0], variance / expected

    def _draws(self) -> tuple[Array, Array]:
        """Split the common matrix at random, as normal rows would split if the groups were alike.

        Return each part's change in Fisher's z, exactly and to first order: (groups, draws, s).
        """
        fit = self.groups[0].fit
        r = np.minimum(self._common(self._cancorr).solution.cancorr, _LARGEST_CORRELATION)
        size = fit.p + fit.q
        paired = np.arange(len(r))
        n_draws = int(np.clip(_DRAW_CELLS // size**2, _FEWEST_DRAWS, _MOST_DRAWS))
        exact = np.empty((len(self.groups), n_draws, len(r)))
        linear = np.empty_like(exact)
        # Fixed seeds make the p-values repeatable. They go by size, so the names do not matter.
        seeds = descending_ranks(self._shares).tolist()
        streams = [wishart.noise(np.random.default_rng(seed), n_draws, size) for seed in seeds]
        for batch in zip(*streams, strict=True):
            at = batch[0][0]  # Each group's batch is the draws' places, and then their noise.
            by_group = [
                wishart.cholesky_factors(group.size, *noise)
                for group, (_, *noise) in zip(self.groups, batch, strict=True)
            ]
            factors = np.array(by_group)
            # Rescale the groups' Wishart matrices so that they add up to the common matrix.
            of_total = transposed(np.linalg.cholesky(_gram(factors).sum(axis=0)))
            factors = wishart.correlated(factors @ np.linalg.inv(of_total), r, fit.p)
            exact[:, at] = self._matched_z(factors)
            u = factors[..., paired]
            v = factors[..., fit.p + paired]
            influence = np.sum(u * v - r * (u**2 + v**2) / 2, axis=2) / self._shares[:, None, None]
            linear[:, at] = influence / (1 - r**2)
        ranks = descending_ranks(self.groups[self.anchor].fit.solution.cancorr)
        return (exact - fisher_z(r))[..., ranks], linear[..., ranks]

    def _matched_z(self, factors: Array) -> Array:
        """Fit each simulated group, match its pairs to the anchor's, and return Fisher's z."""
        p = self.groups[0].fit.p
        solved = [StackedCCA.from_factors(factor, p).solve() for factor in factors]
        _, anchor_x_coef, anchor_y_coef = solved[self.anchor]
        # The variables' covariances with the anchor's variates.
        x_cov = _gram(factors[self.anchor][..., :p]) @ anchor_x_coef
        y_cov = _gram(factors[self.anchor][..., p:]) @ anchor_y_coef
        z = []
        for group, (cancorr, x_coef, y_coef) in zip(self.groups, solved, strict=True):
            similarity = transposed(x_cov) @ x_coef + transposed(y_cov) @ y_coef
            match = matching.Matching.among(similarity, group.n_free)
            z.append(fisher_z(match.reordered(cancorr)))
        return np.array(z)

    def _totals(self, terms_of: Callable[[int, Sample], Terms], leverage: OfRows) -> Totals:
        return Totals.of([group.each for group in self.groups], terms_of, leverage)


def _covariate_leverage(rows: RowScores) -> Array:
    return rows.leverage


def _gram(factor: Array) -> Array:
    return np.asarray(transposed(factor) @ factor)
