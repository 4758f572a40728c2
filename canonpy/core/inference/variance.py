"""What a variance estimator is.

They are `normal_theory.NormalTheory`, `design_based.DesignBased`, `pooled.WithinImputations` and
`stored.Stored`. `cov_types` says which of them gives each error.
"""

from collections.abc import Collection
from typing import Protocol

from canonpy.core.arrays import Array


class Variance(Protocol):
    """One way to estimate the errors of a classical fit. Pairs are numbered from 0."""

    @property
    def df(self) -> int:
        """The degrees of freedom of t, for an estimate that has none of its own."""

    @property
    def z_error(self) -> Array:
        """Each correlation's standard error on Fisher's scale."""

    def std_errs(self, names: Collection[str], pairs: range) -> dict[str, Array]:
        """Return new (rows, pairs) errors of some of `STATISTICS`; NaN where there are none."""

    def dfs(self, what: str, pairs: range) -> Array:
        """Return the df of a table's or "cancorr"'s entries, to broadcast to (rows, pairs)."""

    def cov_matrices(self, pairs: range) -> Array:
        """Return the covariance of each pair's coefficients: (pairs, p + q, p + q)."""


def row_dots(one: Array, other: Array) -> Array:
    """Return the dot product of each row with the same row of `other`, without a temporary copy."""
    return (one[:, None, :] @ other[:, :, None])[:, 0, 0]
