"""The variance estimators for normal rows: Anderson's (1999), and Stata's conditional one.

The covariance of pair k's coefficients is the sum of w_j a_j a_j' over its set's directions a_j.
Anderson has (n - 1) w_k = 1/2, and for the other directions

    (n - 1) w_j = (1 - r_k^2) (r_k^2 + r_j^2 - 2 r_k^2 r_j^2) / (r_k^2 - r_j^2)^2.

The conditional errors are those of regressing the other variate on the set's p variables, so every
w_j is (1 - r_k^2) / (r_k^2 (n - 1 - p)). Either way the variances of all pairs take one matrix
product, and a full matrix is built only for the pair that is asked for.

The other tables' errors come from the delta method, with the fourth moments of normal rows.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from canonpy.core.arrays import Array
from canonpy.core.inference.correlations import normal_z_error
from canonpy.core.inference.delta_method import DeltaMethod, VariableChanges
from canonpy.core.inference.variance import row_dots
from canonpy.core.methods.classical import ClassicalFit


@dataclass(frozen=True)
class NormalTheory:
    """The `Variance` of normal rows.

    If `conditional`, the raw coefficients' errors take the other set's variate as known.
    """

    fit: ClassicalFit
    conditional: bool = False

    @property
    def df(self) -> int:
        """Rows less covariates less 1."""
        return self.fit.solution.df

    @property
    def z_error(self) -> Array:
        """One over the square root of `df`, for every pair."""
        return normal_z_error(self.fit.solution.cancorr, self.fit.n)

    def std_errs(self, names: Collection[str], pairs: range) -> dict[str, Array]:
        """Return the errors of each table."""
        return {name: np.sqrt(self._variances(name, pairs)) for name in names}

    def dfs(self, what: str, pairs: range) -> Array:
        """Return `df`, which every entry has."""
        return np.array([[float(self.df)]])

    def cov_matrices(self, pairs: range) -> Array:
        """Return the covariance of each pair's coefficients."""
        return np.array([_coef_cov(self.fit, pair, self.conditional) for pair in pairs])

    def _variances(self, what: str, pairs: range) -> Array:
        if what == "coef":
            return _coef_variances(self.fit, self.conditional, pairs)
        return _table_variances(self._delta, what, pairs)

    @cached_property
    def _delta(self) -> DeltaMethod:
        return DeltaMethod(self.fit)


def rotation_variances(fit: ClassicalFit, pairs: range) -> Array:
    """Return how far each set's variate is expected to rotate from the true one: (2, pairs).

    It is the summed variance of the variate's coefficients along the set's other directions.
    """
    by_set = [_weights(fit, size, conditional=False) for size in (fit.p, fit.q)]
    for weights in by_set:
        np.fill_diagonal(weights, 0.0)
    return np.array([weights.sum(axis=0)[pairs.start : pairs.stop] for weights in by_set])


def _coef_variances(fit: ClassicalFit, conditional: bool, pairs: range) -> Array:
    """Return the coefficients' variances: (p + q, pairs), x first."""
    at = slice(pairs.start, pairs.stop)
    with np.errstate(invalid="ignore"):
        by_set = []
        for basis in fit.bases():
            squares = np.square(basis, out=basis)  # `bases` returns copies.
            by_set.append(squares @ _weights(fit, len(basis), conditional)[:, at])
    return np.vstack(by_set)


def _coef_cov(fit: ClassicalFit, pair: int, conditional: bool) -> Array:
    """Return the covariance of one pair's coefficients, numbered from 0: (p + q, p + q).

    Conditional errors say nothing of how the two sets covary, so that block is zero.
    """
    a, b = fit.bases()
    r = fit.solution.cancorr
    # The sets covary only along the two directions of one pair, by these weights over n - 1.
    across = np.zeros(len(r))
    with np.errstate(divide="ignore", invalid="ignore"):
        if not conditional:
            own = r[pair]
            across = (1 - own**2) * own * r * (2 - own**2 - r**2) / (own**2 - r**2) ** 2
            across[pair] = own**2 / 2
        cross = (a[:, : len(r)] * across / (fit.n - 1)) @ b[:, : len(r)].T
        xx = (a * _weights(fit, fit.p, conditional)[:, pair]) @ a.T
        yy = (b * _weights(fit, fit.q, conditional)[:, pair]) @ b.T
    return np.block([[xx, cross], [cross.T, yy]])


def _table_variances(delta: DeltaMethod, what: str, pairs: range) -> Array:
    """Return the variances of some pairs' columns of any table, for normal rows.

    When the covariance matrix S changes by E, an entry moves by a'E u + b'E v + c x'E x. Here u and
    v pick out the pair's variates, x is the entry's own variable, and a, b and c are the delta
    method's slopes. For normal rows, and any four vectors,

        (n - 1) Cov(e'E f, g'E h) = (e'S g)(f'S h) + (e'S h)(f'S g).
    """
    fit = delta.fit
    r = fit.solution.cancorr
    size = fit.p + fit.q
    cov = np.eye(size)
    paired = np.arange(len(r))
    cov[paired, fit.p + paired] = r
    cov[fit.p + paired, paired] = r
    x_cov = block_diag(*delta.structures(what)) @ cov
    variances = np.empty((len(x_cov), len(pairs)))
    for at, pair in enumerate(pairs):
        u = pair
        v = fit.p + pair
        slopes = delta.of_pair(pair)(_UnitChanges(size, u), [what])[what]
        a = slopes[:, :size]
        b = slopes[:, size:-1]
        c = slopes[:, -1]
        with np.errstate(invalid="ignore", over="ignore"):
            a_cov = a @ cov
            b_cov = b @ cov
            # The variances of the first two terms, and twice their covariance.
            total = row_dots(a_cov, a) + 2 * r[pair] * row_dots(a_cov, b) + row_dots(b_cov, b)
            total += a_cov[:, u] ** 2 + b_cov[:, v] ** 2 + 2 * a_cov[:, v] * b_cov[:, u]
            # Twice their covariances with the third term, and then its own variance.
            total += 4 * c * (row_dots(a, x_cov) * x_cov[:, u] + row_dots(b, x_cov) * x_cov[:, v])
            variances[:, at] = total + 2 * c**2
    return np.asarray(np.maximum(variances, 0.0) / (fit.n - 1))


@dataclass(frozen=True)
class _UnitChanges:
    """Unit `Perturbations`, to which the delta method responds with its slopes.

    There are 2 `size` + 1: one for each entry in the covariance matrix's column of the pair's x
    variate, which is number `first`; the same for its y variate; and one of the variable's
    variance.
    """

    size: int
    first: int

    @property
    def added_weight(self) -> Array:
        return np.zeros(2 * self.size + 1)

    def column(self, rows: slice, own: int, other: int, slope: float, out: Array) -> None:
        at = np.arange(self.size)[rows]
        out[:] = 0.0
        for variate, weight in ((own, 1.0), (other, -slope)):
            out[np.arange(len(at)), at + self._start(variate)] += weight

    def diagonal(self, rows: slice, own: slice, slopes: Array) -> Array:
        entries = np.empty((1, 2 * self.size + 1))  # Only this pair's is ever asked for.
        self.column(rows, own.start, rows.start, slopes[0], entries)
        return entries

    def of_variables(self, structure: Array, rows: slice) -> VariableChanges:
        variances = np.zeros((len(structure), 2 * self.size + 1))
        variances[:, -1] = 1.0

        def covariances(own: int) -> Array:
            entries = np.zeros(variances.shape)
            entries[:, self._start(own) + np.arange(self.size)[rows]] = structure
            return entries

        return VariableChanges(variances, covariances)

    def _start(self, variate: int) -> int:
        """Return the first of the changes in a variate's column."""
        return 0 if variate == self.first else self.size


def _weights(fit: ClassicalFit, size: int, conditional: bool) -> Array:
    """Return the variance of each pair's coefficients along each direction: (size, s)."""
    own = fit.solution.cancorr**2
    other = np.pad(own, (0, size - len(own)))[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        if conditional:
            return np.tile((1 - own) / (own * (fit.n - 1 - size)), (size, 1))
        weights: Array = (1 - own) * (own + other - 2 * own * other) / (own - other) ** 2
    np.fill_diagonal(weights, 0.5)
    return weights / (fit.n - 1)
