"""What the fits of every method have in common: variates and all that follows from them.

A method finds a direction a for each set X and each pair. `assemble` scales it so that the variate
u = Xa has variance 1, and signs the pair so that its largest loading is positive. A loading is a
variable's correlation with its own set's variate, and a cross-loading that with the other set's.
All are net of the covariates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canonpy.core import factors
from canonpy.core.arrays import Array, Indices, Mask, column_norms, columns_at, spans_of
from canonpy.core.outcome import Outcome, Responses
from canonpy.core.rank import RANK_TOLERANCE, Adjusted, regress_out
from canonpy.errors import FitError

DEFAULT_PAIRS = 10
"""The most pairs that a penalized or reduced fit finds unless it is asked for more."""
_ROUNDING = 1e-12
"""A variance or covariance of variates that is smaller than this is rounding error."""
_UNCORRELATED = 1e-13
"""A pair's correlation below this is 0, so its sign says nothing."""
_NEGATIVE = -1e-9
"""A correlation of two variates is negative, and not a rounded 0, only below this."""
_TIED_LOADINGS = 1e-6
"""Loadings this close are equally large, so that rounding does not decide a pair's sign."""


@dataclass(frozen=True)
class FittedSet:
    """One set's part of a solution with s pairs, k variables and c covariates.

    Attributes
    ----------
    columns : (k,)
        Where the variables stand in the layout.
    mean, sd : (k,)
        The standard deviations are those left after the covariates.
    slopes : (c, k)
        The variables' regressions on the covariates.
    coef, loadings : (k, s)
    cross_loadings : (k, s)
        Correlations with the other set's variate or, among more sets, with the sum of the others'.
    variate_corr : (s, s)
        Correlations among this set's variates: the identity unless there is a penalty.
    terms : tuple of CodedTerm
        The factors and their interactions. A format 1 file has none.
    chosen : (k, s) or None
        Each pair's own selection, if its coefficients also undo earlier pairs' variables.
    other_corr : (s, s) or None
        Correlations among the variates of the `cross_loadings`. None where every pair's shares of
        variance are taken alone: in a classical fit, and in a file that was saved without it.
    """

    columns: Indices
    mean: Array
    sd: Array
    slopes: Array
    coef: Array
    loadings: Array
    cross_loadings: Array
    variate_corr: Array
    terms: tuple[factors.CodedTerm, ...] = ()
    chosen: Mask | None = None
    other_corr: Array | None = None

    @property
    def selected(self) -> Mask:
        """The variables that each pair selects: (k, s)."""
        return np.asarray(self.coef != 0) if self.chosen is None else self.chosen

    @property
    def coef_std(self) -> Array:
        """The coefficients of the standardized variables."""
        return self.coef * self.sd[:, None]

    @property
    def level_map(self) -> Array:
        """The (levels, k) matrix that turns the variables' loadings into every factor level's."""
        return factors.level_map(self.terms, len(self.sd))

    def semipartial_loadings(self) -> tuple[Array, Array]:
        """Return the loadings and cross-loadings on each variate's residual on earlier ones."""
        if self.other_corr is None:
            return self.loadings, self.cross_loadings
        return (
            _semipartial(self.loadings, self.variate_corr),
            _semipartial(self.cross_loadings, self.other_corr),
        )

    def netting(self, covariances: Array) -> Array:
        """Return the (s, s) matrix that takes the earlier pairs out of each of the set's variates.

        A variate is regressed on the set's earlier ones, with the other sets' as the instruments:
        u2 - u1 cov(v1, u2) / cov(v1, u1), and so on in turn (Wedderburn's rank reduction). Least
        squares would leave in u2 whatever u1 misses of the first pair's association.

        `covariances` are those of v[k] with u[j].
        """
        netting = np.eye(len(covariances))
        if (np.abs(np.triu(covariances, 1)) < _ROUNDING).all():
            return netting
        for k in range(len(netting) - 1):
            with_instrument = covariances[k] @ netting
            if abs(with_instrument[k]) > RANK_TOLERANCE:
                slopes = with_instrument[k + 1 :] / with_instrument[k]
                netting[:, k + 1 :] -= np.outer(netting[:, k], slopes)
        # A variate that only repeats earlier ones leaves rounding error, which is set to 0.
        variances = np.sum(netting * (self.variate_corr @ netting), axis=0)
        return np.asarray(netting * (variances > _ROUNDING))


@dataclass(frozen=True)
class Solution:
    """Canonical pairs of m sets. With more than two, a pair is one variate from each.

    Attributes
    ----------
    cancorr : (s,)
        Each pair's `strength`: for two sets, its correlation.
    sets : tuple of FittedSet
    correlations : (s, m, m)
        Those among each pair's variates.
    connections : (m, m)
        How much each two sets' correlation counts.
    covariates, covariate_mean : (c,)
        The independent covariates' columns, and their means.
    df : int
        Observations less covariates less 1.
    unused_y : Responses or None
        The y columns that were left out as constant or redundant, which can still be predicted.
    named_outcome : Outcome or None
        The set that a fit of several was told to predict.
    """

    cancorr: Array
    sets: tuple[FittedSet, ...]
    correlations: Array
    connections: Array
    covariates: Indices
    covariate_mean: Array
    df: int
    unused_y: Responses | None = None
    named_outcome: Outcome | None = None

    @property
    def x(self) -> FittedSet:
        """The first set."""
        return self.sets[0]

    @property
    def y(self) -> FittedSet:
        """The second set."""
        return self.sets[1]

    def strength(self, correlations: Array) -> Array:
        """Average (..., s, m, m) correlations over the connected sets, signed as in this fit."""
        links = _links(self.correlations, self.connections)
        return _mean_over_links(correlations, links, self.connections)

    def variates(self, matrix: Array) -> Array:
        """Return every set's variates for the rows: (rows, s, m)."""
        return np.stack([self.scores(fitted_set, matrix) for fitted_set in self.sets], axis=2)

    def net(self, variates: Array, as_in: Array | None = None) -> Array:
        """Return (rows, s, m) variates net of the earlier pairs, as new rows should judge them.

        A later sparse or multi-set pair can contain the first, and would replicate on its strength.
        The slopes are the fitted rows', so that a single new row can be scored. Those of classical,
        ridge and PCA pairs are 0. To use other rows' slopes, pass their centred variates as
        `as_in`, times the square roots of their shares of the weight.
        """
        by_set = []
        for k, each in enumerate(self.sets):
            if as_in is None:
                covariances = each.cross_loadings.T @ each.coef_std
            else:
                links = _links(self.correlations, self.connections)[:, k]
                instruments = np.einsum("sj,isj->si", links, as_in)
                covariances = instruments @ as_in[:, :, k]
            by_set.append(variates[:, :, k] @ each.netting(covariances))
        return np.stack(by_set, axis=2)

    def residuals(self, fitted_set: FittedSet, matrix: Array, offset: int = 0) -> Array:
        """Centre and adjust one set, in rows that lack `offset` columns of the sets before it."""
        return regress_out(
            matrix,
            fitted_set.columns - offset,
            self.covariates,
            fitted_set.slopes,
            mean=fitted_set.mean,
            covariate_mean=self.covariate_mean,
        )

    def scores(self, fitted_set: FittedSet, matrix: Array, offset: int = 0) -> Array:
        """Return one set's variates for the rows."""
        return self.residuals(fitted_set, matrix, offset) @ fitted_set.coef

    @property
    def outcome(self) -> Outcome:
        """The set to predict: the one that was named, or else the y set, from the x variates."""
        if self.named_outcome is not None:
            return self.named_outcome
        y = self.y
        responses = Responses(y.columns, y.mean, y.slopes, y.cross_loadings * y.sd[:, None])
        if self.unused_y is not None:
            responses = responses.joined(self.unused_y)
        return Outcome(1, responses, self.x.variate_corr)

    @property
    def columns(self) -> Indices:
        """Where the variables of each set in turn stand in the layout."""
        return self.stacked("columns").astype(int, copy=False)

    @property
    def spans(self) -> list[slice]:
        """Each set's rows in a `stacked` array."""
        return spans_of(len(fitted_set.sd) for fitted_set in self.sets)

    def stacked(self, name: str) -> Array:
        """Return one of `FittedSet`'s arrays for the variables of each set in turn."""
        return np.concatenate([getattr(fitted_set, name) for fitted_set in self.sets])

    def over(self, other: "Solution", name: str) -> Array:
        """Return a `stacked` table for another solution's variables and pairs; 0 where absent."""
        own = self.columns
        wanted = other.columns
        n_pairs = len(other.cancorr)
        table = np.zeros((max(own[-1], wanted[-1]) + 1, n_pairs))
        table[own, : len(self.cancorr)] = self.stacked(name)[:, :n_pairs]
        return table[wanted]

    def redundancy(self, standardized: bool = True) -> Array:
        """Return each set's adequacy and redundancy in turn: (2 m, s).

        Redundancy is the mean squared cross-loading. Without a penalty that is adequacy times r^2.
        Where variates correlate, each pair has what it adds to the earlier ones' R^2.
        """
        shares = []
        for fitted_set in self.sets:
            for table in fitted_set.semipartial_loadings():
                if standardized:
                    shares.append(factors.mean_square(table, fitted_set.terms))
                else:
                    shares.append(factors.raw_mean_square(table, fitted_set.terms, fitted_set.sd))
        return np.array(shares)


def assemble(
    adjusted: Adjusted,
    columns: Sequence[Indices],
    directions: Sequence[Array],
    cancorr: Array | None = None,
    connections: Array | None = None,
    outcome: int | None = None,
) -> Solution:
    """Scale and sign each pair of directions, and derive the loadings.

    Parameters
    ----------
    adjusted : Adjusted
    columns, directions : an array for each set
        The variables kept, and their coefficients up to scale. No direction may be zero.
    cancorr : (s,), optional
        A classical fit's correlations, which it has more exactly than the variates give them.
    connections : (m, m), optional
        The default connects each set with every other.
    outcome : int, optional
        Which of several sets is to be predicted.
    """
    if connections is None:
        connections = 1 - np.eye(len(columns))
    sets = [_Variables(adjusted, kept) for kept in columns]

    # The variates, at length 1 in the rows of the square-root factor: (m, rows, s).
    variates = np.array([each.root @ a for each, a in zip(sets, directions, strict=True)])
    lengths = column_norms(variates)[:, None, :]
    variates /= lengths
    correlations = np.clip(np.einsum("jis,kis->sjk", variates, variates), -1.0, 1.0)
    links = _links(correlations, connections)
    is_classical = cancorr is not None
    if cancorr is None:
        cancorr = np.maximum(_mean_over_links(correlations, links, connections), 0.0)

    loadings = [each.correlations(own) for each, own in zip(sets, variates, strict=True)]
    for k, signs in enumerate(_signs(sets, loadings, cancorr)):
        loadings[k] *= signs
        variates[k] *= signs
        lengths[k] *= signs

    fitted_sets = []
    for k, variables in enumerate(sets):
        # The other set's variates or, among more sets, the sum of the connected ones'.
        others = np.einsum("sk,kis->is", links[:, k], variates)
        others /= column_norms(others)
        coef = directions[k] * (np.sqrt(adjusted.divisor) / lengths[k])
        fitted_sets.append(variables.fitted(coef, loadings[k], variates[k], others, is_classical))
    return Solution(
        cancorr=cancorr,
        sets=tuple(fitted_sets),
        correlations=correlations,
        connections=connections,
        covariates=adjusted.covariates,
        covariate_mean=adjusted.mean[adjusted.covariates],
        df=adjusted.df,
        unused_y=_unused_y(adjusted, columns[1], variates[0]),
        named_outcome=None if outcome is None else Outcome.of(adjusted, outcome, variates),
    )


@dataclass(frozen=True)
class _Variables:
    """The columns of one set that were fitted, after the covariates."""

    adjusted: Adjusted
    columns: Indices

    @cached_property
    def root(self) -> Array:
        return columns_at(self.adjusted.root, self.columns)

    @cached_property
    def lengths(self) -> Array:
        return self.adjusted.lengths[self.columns]

    @property
    def priority(self) -> Indices:
        priority = self.adjusted.layout.priority
        return self.columns if priority is None else priority[self.columns]

    def correlations(self, variates: Array) -> Array:
        """Return the (k, s) correlations with (rows, s) variates of length 1."""
        table: Array = (variates.T @ self.root).T
        table /= self.lengths[:, None]
        return np.clip(table, -1.0, 1.0, out=table)

    def fitted(
        self, coef: Array, loadings: Array, variates: Array, others: Array, is_classical: bool
    ) -> FittedSet:
        """Describe the set, given its own variates and the other sets', each of length 1."""
        adjusted = self.adjusted
        return FittedSet(
            columns=self.columns,
            mean=adjusted.mean[self.columns],
            sd=self.lengths / np.sqrt(adjusted.divisor),
            slopes=adjusted.slopes[:, self.columns],
            coef=coef,
            loadings=loadings,
            cross_loadings=self.correlations(others),
            variate_corr=variates.T @ variates,
            terms=factors.coded_terms(adjusted, self.columns),
            other_corr=None if is_classical else others.T @ others,
        )


def _signs(sets: Sequence[_Variables], loadings: Sequence[Array], cancorr: Array) -> list[Array]:
    """Return each set's (s,) signs, which make each pair's largest loading of all positive."""
    joint = leading_signs(np.vstack(loadings), np.concatenate([each.priority for each in sets]))
    # Nothing ties the signs of an uncorrelated pair together, so there each set picks its own.
    return [
        np.where(cancorr < _UNCORRELATED, leading_signs(table, each.priority), joint)
        for each, table in zip(sets, loadings, strict=True)
    ]


def _unused_y(adjusted: Adjusted, y_columns: Indices, x_variates: Array) -> Responses | None:
    """Describe the second set's columns that the fit left out, if there are any."""
    y = list(adjusted.layout.sets.values())[1]
    if len(y_columns) == y.stop - y.start:
        return None
    left_out = np.setdiff1d(np.arange(y.start, y.stop), y_columns)
    return Responses.of(adjusted, left_out, x_variates)


def _semipartial(loadings: Array, corr: Array) -> Array:
    """Turn correlations with variates into those with their Gram-Schmidt residuals."""
    # The jitter lets a variate that repeats earlier ones add nothing.
    lower = np.linalg.cholesky(corr + _ROUNDING * np.eye(len(corr)))
    return np.asarray(loadings @ np.linalg.inv(lower).T)


def _links(correlations: Array, connections: Array) -> Array:
    """Return the connections, negated where a pair's variates correlate negatively: (s, m, m)."""
    return np.where(correlations < _NEGATIVE, -connections, connections)


def _mean_over_links(correlations: Array, links: Array, connections: Array) -> Array:
    return np.asarray(np.sum(links * correlations, axis=(-2, -1)) / connections.sum())


def require_variation(name: str, rank: int) -> None:
    """Refuse a set that has nothing left to correlate."""
    if rank == 0:
        raise FitError(
            f"Every variable of the {name} set is constant, or fully explained by the covariates, "
            "in the rows used",
            "Add a variable that varies.",
        )


def leading_signs(loadings: Array, priority: Indices) -> Array:
    """Return the sign of each pair's largest loading; `priority` breaks ties."""
    size = np.abs(loadings)
    order = np.argsort(priority)
    is_largest = size >= size.max(axis=0) - _TIED_LOADINGS
    leaders = order[is_largest[order].argmax(axis=0)]
    return np.where(loadings[leaders, np.arange(size.shape[1])] < 0, -1.0, 1.0)
