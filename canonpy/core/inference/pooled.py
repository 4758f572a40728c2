"""Errors and tests for a fit to the mean of M imputations' covariance matrices.

By Rubin's (1987) rules an estimate's variance is W + (1 + 1/M) B. W is the mean of the variances
that complete data would have (`WithinImputations`), and B is the variance of the M estimates
(`BetweenImputations`). The degrees of freedom are Barnard and Rubin's (1999).

No imputation is fitted on its own, so no pair or sign needs matching. Its estimates are the delta
method applied to its matrix's departure from the mean. That, and the pooling of the tests of
dimension, are our own. validation/calibration/imputation.py measures their coverage and level, and
validation/imputation checks the rules against mice.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from canonpy.core.arrays import Array, reciprocal, transposed
from canonpy.core.inference import overlap
from canonpy.core.inference.delta_method import DeltaMethod, MatrixPerturbations
from canonpy.core.inference.dimension import Reference
from canonpy.core.inference.products import Directions
from canonpy.core.inference.significance import FTests, remaining
from canonpy.core.inference.variance import Variance
from canonpy.core.methods.classical import ClassicalFit
from canonpy.core.moments import Moments
from canonpy.core.rank import regress_out

# A smaller change in a covariance is rounding error. In the fit's coordinates variances are 1.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Rubin:
    """The variance of estimates pooled over `count` imputations.

    Attributes
    ----------
    within : array
        The mean of the variances that complete data would have.
    added : array
        The variance between imputations, times 1 + 1 / `count`.
    complete_df : array or float
    """

    within: Array
    added: Array
    count: float
    complete_df: Array | float

    @property
    def std_err(self) -> Array:
        """The square root of the total variance."""
        return np.asarray(np.sqrt(self.within + self.added))

    @property
    def share(self) -> Array:
        """The share of the variance that is due to the missing values."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.added * reciprocal(self.within + self.added))

    @property
    def df(self) -> Array:
        """Barnard and Rubin's degrees of freedom; with nothing missing, the complete data's."""
        share = self.share
        df = self.complete_df
        observed_df = (1 - share) * df * (df + 1) / (df + 3)
        # The reciprocal of 1 / observed_df + share^2 / (M - 1).
        combined_df = observed_df / (1 + observed_df * share**2 / (self.count - 1))
        return np.where(share > 0, combined_df, df)

    @property
    def fmi(self) -> Array:
        """The fraction of missing information, as mice has it."""
        share = self.share
        return np.where(share == 0, 0.0, share + 2 * (1 - share) / (self.df + 3))


def departures(fit: ClassicalFit, moments: Sequence[Moments]) -> Array:
    """Return each imputation's covariance less their mean, in the fit's coordinates."""
    solution = fit.solution
    bases = DeltaMethod(fit).bases
    slopes = np.hstack([fitted_set.slopes for fitted_set in solution.sets])
    factors = (
        regress_out(one.root, solution.columns, solution.covariates, slopes) @ bases
        for one in moments
    )
    covariances = np.array([factor.T @ factor for factor in factors])
    # These are sums of squares. Rescale them so that the mean matrix has variances of 1.
    covariances /= np.trace(covariances.mean(axis=0)) / len(bases)
    changes = np.subtract(covariances, covariances.mean(axis=0), out=covariances)
    # Identical imputations must give exactly the complete data's results.
    return np.where(np.abs(changes).max() < _ROUNDING, 0.0, changes)


def added_variance(changes: Array) -> Array:
    """Return 1 + 1 / M times the covariance of M imputations' centred (m, M) estimates."""
    count = changes.shape[-1]
    return np.asarray(changes @ transposed(changes) * _inflation(count))


@dataclass(frozen=True)
class WithinImputations:
    """The `Variance` that complete data would have: the mean of each imputation's."""

    each: Sequence[Variance]

    @property
    def df(self) -> int:
        """The sampling design's degrees of freedom."""
        return self.each[0].df

    @cached_property
    def z_error(self) -> Array:
        """Each correlation's standard error on Fisher's scale."""
        return _root_mean_square([one.z_error for one in self.each])

    def std_errs(self, names: Collection[str], pairs: range) -> dict[str, Array]:
        """Return the errors of each table."""
        found = [one.std_errs(names, pairs) for one in self.each]
        return {name: _root_mean_square([one[name] for one in found]) for name in names}

    def dfs(self, what: str, pairs: range) -> Array:
        """Return the degrees of freedom of each entry of a table."""
        return np.asarray(np.mean([one.dfs(what, pairs) for one in self.each], axis=0))

    def cov_matrices(self, pairs: range) -> Array:
        """Return the covariance of each pair's coefficients."""
        return np.asarray(np.mean([one.cov_matrices(pairs) for one in self.each], axis=0))


@dataclass(frozen=True)
class BetweenImputations:
    """What the M imputations' differences add to errors and tests.

    Attributes
    ----------
    fit : ClassicalFit
    departures : (M, p + q, p + q)
        As `departures` gives them.
    """

    fit: ClassicalFit
    departures: Array

    def of_table(self, errors: Array, df: Array, what: str, pairs: range) -> Rubin:
        """Return Rubin's rules for a table, given complete data's (rows, pairs) errors and df."""
        with np.errstate(invalid="ignore", over="ignore"):
            squares = np.column_stack([np.sum(self._changes(what, k) ** 2, axis=1) for k in pairs])
        if what.endswith("loadings"):
            # The loading of a set's only variable is always 1, and moves by rounding alone.
            squares[squares < _ROUNDING**2] = 0.0
        return Rubin(errors**2, squares * _inflation(self._count), self._count, df)

    def of_cancorr(self, z_error: Array, df: Array) -> Rubin:
        """Return Rubin's rules for the correlations, on Fisher's scale."""
        r = self.fit.solution.cancorr
        perturbations = MatrixPerturbations(self.departures)
        changes = self._delta.cancorr(perturbations, range(len(r)))
        squares = np.sum(changes**2, axis=1) * reciprocal(1 - r**2) ** 2
        return Rubin(z_error**2, squares * _inflation(self._count), self._count, df)

    def cov(self, pair: int) -> Array:
        """Return what is added to the covariance of one pair's coefficients."""
        return added_variance(self._changes("coef", pair))

    def pool(self, each: Sequence[Reference], directions: Directions) -> Reference:
        """Pool the robust tests, adding the products' variance between imputations."""
        within = np.mean([one.expected for one in each], axis=0)
        df_num = 1 / np.mean([1 / one.df_num for one in each], axis=0)
        added, df_added = _cross_variance(self.departures, self.fit.p, directions)
        total = within + added
        share = added * reciprocal(total)
        # Each df is Satterthwaite's for a sum of two parts. Missing values in a few variables add
        # their variance in few directions, which lowers the numerator's.
        inverse_df_num = (1 - share) ** 2 / df_num + share**2 / df_added
        inverse_df_num += 2 * share * (1 - share) / np.maximum(df_num, df_added)
        inverse_df_denom = np.mean([1 / one.df_denom for one in each], axis=0) * (1 - share) ** 2
        inverse_df_denom += share**2 / ((self._count - 1) * df_added)
        with np.errstate(divide="ignore"):
            df_denom = 1 / inverse_df_denom
        return Reference(total, 1 / inverse_df_num, df_denom)

    @property
    def effective_rows(self) -> Array:
        """Each step's effective n: complete normal data of that size would be as precise."""
        fit = self.fit
        added, _ = self._own_cross_variance
        a, b = remaining(len(added), fit.p, fit.q)
        # One null correlation has the variance 1 / (n - 1), plus its part of the added variance.
        variance = 1 / (fit.n - 1) + added / (a * b)
        return np.maximum(1 + 1 / variance, fit.p + fit.q + 1)

    def with_fewer_df(self, tests: FTests, steps: slice) -> FTests:
        """Allow for `effective_rows` being an estimate, in normal-theory tests made with it."""
        if not self.departures.any():
            return tests
        share = 1 - (self.effective_rows - 1) / (self.fit.n - 1)
        _, df_added = self._own_cross_variance
        inverse_df = share**2 / ((self._count - 1) * df_added)
        kind = tuple("approximate" if each == "exact" else each for each in tests.kind)
        return replace(tests, df_denom=1 / (1 / tests.df_denom + inverse_df[steps]), kind=kind)

    @property
    def _count(self) -> int:
        return len(self.departures)

    @cached_property
    def _delta(self) -> DeltaMethod:
        return DeltaMethod(self.fit)

    @cached_property
    def _own_cross_variance(self) -> tuple[Array, Array]:
        return _cross_variance(self.departures, self.fit.p)

    def _changes(self, what: str, pair: int) -> Array:
        """Return each imputation's change in one pair's column of a table: (rows, M)."""
        response = self._delta.of_pair(pair)
        return response(MatrixPerturbations(self.departures), [what])[what]


def _inflation(count: int) -> float:
    """Return what turns a sum of squares over imputations into Rubin's added variance."""
    return (1 + 1 / count) / (count - 1)


def _cross_variance(changes: Array, p: int, directions: Directions = None) -> tuple[Array, Array]:
    """Return the variance that imputation adds to each step's cross-correlations, and its df."""
    count = len(changes)
    cross = changes[:, :p, p:]
    if directions is not None:
        cross = directions[0].T @ cross @ directions[1]
    blocks = [cross[:, k:, k:].reshape(count, -1) for k in range(min(cross.shape[1:]))]
    # These M by M matrices have the same nonzero eigenvalues as the blocks' far larger covariances.
    grams = np.array([block @ block.T for block in blocks])
    trace = np.einsum("kii->k", grams)
    sizes = np.array([block.shape[1] for block in blocks])
    df = overlap.numerator_df(trace, np.sum(grams**2, axis=(1, 2)), sizes, count - 1)
    return trace * _inflation(count), df


def _root_mean_square(errors: Sequence[Array]) -> Array:
    return np.asarray(np.sqrt(np.mean(np.square(errors), axis=0)))
