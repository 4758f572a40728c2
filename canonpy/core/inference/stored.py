"""What a saved file keeps of a fit's design-based errors and tests, in place of its rows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array
from canonpy.core.inference.significance import FTests
from canonpy.errors import CanonpyError


@dataclass(frozen=True)
class Stored:
    """A `Variance` that is worked out already, with the tests of dimension.

    Attributes
    ----------
    units : str
        The sampling design's units in words, if they are not the rows.
    test_name : str
        The name of `tests`, as ``sequential_tests`` takes it.
    errors : dict
        Each table's errors, (rows, leading pairs). A file of format 1 has only "coef".
    table_dfs : dict
        The degrees of freedom of each table and of "cancorr", if they are not just `df`. They are
        laid out as the errors are, or else (rows,) for all pairs alike.
    covs : (leading pairs, p + q, p + q)
    skewness : (p + q,) or None
        For the summary's note. Older files lack it.
    """

    df: int
    units: str
    test_name: str
    tests: FTests
    z_error: Array
    errors: dict[str, Array]
    table_dfs: dict[str, Array]
    covs: Array
    skewness: Array | None = None

    def std_errs(self, names: Collection[str], pairs: range) -> dict[str, Array]:
        """Return the errors of each table, with NaN for the pairs that were not stored."""
        if not self.errors.keys() >= set(names):
            raise CanonpyError(
                "This file, from release 0.1.0, holds errors only for the raw coefficients. Fit "
                "the rows again."
            )
        return {name: _of_pairs(self.errors[name], pairs) for name in names}

    def dfs(self, what: str, pairs: range) -> Array:
        """Return the degrees of freedom of each entry of a table."""
        dfs = self.table_dfs.get(what, np.array([float(self.df)]))
        if dfs.ndim == 1:  # All the pairs share them.
            return dfs[:, None]
        return _of_pairs(dfs, pairs)

    def cov_matrices(self, pairs: range) -> Array:
        """Return the covariance of each pair's coefficients, if they were stored."""
        if pairs.stop > len(self.covs):
            raise CanonpyError(
                f"The file has no covariance matrix for pair {pairs.stop}: with so many variables "
                "it keeps those of the leading pairs only. Fit the rows again."
            )
        return np.array(self.covs[pairs.start : pairs.stop])


def _of_pairs(table: Array, pairs: range) -> Array:
    stored = table[:, pairs.start : pairs.stop]
    absent = np.full((len(stored), len(pairs) - stored.shape[1]), np.nan)
    return np.hstack([stored, absent])
