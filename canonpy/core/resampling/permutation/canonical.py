"""All steps at once, for a classical fit of the sets or of their leading components.

Step k keeps each set's variates from the k-th onward. The sum of their squared correlations finds
many weak pairs, but spreads its power thin over a single one among many variables. There the
largest root is a second candidate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from canonpy.core.arrays import Array, reciprocal, transposed
from canonpy.core.method import Fit
from canonpy.core.resampling.permutation import kernels
from canonpy.core.resampling.permutation.arrangements import Arrangements, of_sets
from canonpy.core.resampling.permutation.moves import Moves
from canonpy.core.resampling.permutation.residuals import Residuals

MANY_ROOTS = 10
"""With fewer roots the sum is as powerful as the largest, and rows keep their exact shuffles."""


@runtime_checkable
class HasRoots(Protocol):
    """A method whose pairs may be the classical ones of some orthonormal columns."""

    def n_roots(self, fit: Fit) -> int:
        """Return the narrower set's number of those columns, or 0 if the fit has none."""


def has_many_roots(fit: Fit) -> bool:
    """Say whether the largest root is to be a candidate."""
    return isinstance(fit.method, HasRoots) and fit.method.n_roots(fit) >= MANY_ROOTS


@dataclass(frozen=True)
class CanonicalStatistic:
    """Each step's studentized sum of squared correlations, and perhaps its largest root.

    Attributes
    ----------
    arrangements : Arrangements
        Of each set's canonical variates. Kernel k leaves out the first k.
    n_rooted : int
        The leading steps at which the largest root is a candidate.
    """

    arrangements: Arrangements
    n_rooted: int
    uses_grid: bool = False

    @classmethod
    def of(cls, bases: Sequence[Array], rows: Residuals, n_steps: int) -> "CanonicalStatistic":
        """Return the statistic, given an orthonormal basis of each set."""
        u, v = bases
        weighted = u if rows.downweights is None else u * rows.downweights[:, None]
        left, cancorr, right = np.linalg.svd(weighted.T @ v)
        variates = [u @ left, v @ right.T]
        steps = [(each, np.triu(np.ones((n_steps, each.shape[1])))) for each in variates]
        n_rooted = 0
        n_units = 0 if rows.units is None else rows.units.max() + 1
        # With fewer groups than variables, the leading roots only count the groups.
        if len(cancorr) >= MANY_ROOTS and n_units > u.shape[1] + v.shape[1]:
            # Roots take time, so they stop at the first correlation that noise alone could give.
            # Those of unrelated sets end at Wachter's (1980) edge.
            a = u.shape[1] / rows.nuisance.df
            b = v.shape[1] / rows.nuisance.df
            edge = np.sqrt(a * (1 - b)) + np.sqrt(b * (1 - a))
            n_rooted = min(1 + int(np.sum(cancorr > edge)), len(cancorr), n_steps)
        return cls(of_sets(steps, rows), n_rooted)

    @property
    def name(self) -> str:
        """Its heading in a summary."""
        return "z of sum or largest root" if self.n_rooted else kernels.NAME

    @property
    def cells(self) -> int:
        """The numbers that one arrangement takes."""
        return self.arrangements.cells

    def __call__(self, moves: Sequence[Moves]) -> Array:
        """Return each arrangement's candidates: (b, steps, 1 or 2)."""
        ((_, link),) = self.arrangements.links(moves)
        moved = link.other
        cross = link.cross
        # Each moved variate's squared correlations, summed over the fixed ones that a step keeps.
        squares = np.square(cross)
        kept = moved.filter_factors
        by_variate = link.one.filter_factors @ squares
        total = np.einsum("bkj,kj->bk", by_variate, kept)
        # The data's variates are orthogonal to the earlier pairs, but moved ones are not. Rescale
        # those to their full length, since removing the earlier pairs shortens them.
        lost = squares.sum(axis=1) @ kept.T - total
        per_length = reciprocal(moved.trace - lost)
        sums = link.studentized(total * moved.trace * per_length, matched=True)
        if not self.n_rooted:
            return sums[:, :, None]
        roots = sums.copy()
        for k in range(self.n_rooted):
            roots[:, k] = _largest_root(cross[:, k:, k:]) * per_length[:, k]
        return np.stack([sums, roots], axis=2)


def _largest_root(cross: Array) -> Array:
    """Approximate each matrix's largest squared singular value by its squared Schatten 16-norm.

    That takes three products, in place of a decomposition.
    """
    power = transposed(cross) @ cross
    for _ in range(2):
        power = power @ power
    return np.asarray(np.einsum("bij,bij->b", power, power) ** (1 / 8))
