"""One set's columns under the constraint on its weights, and its best variate for a given target.

Both constraints become "the weights have length 1" in the set's `whitened` columns. The variate
that covaries most with a target then lies along those columns' products with it, soft-thresholded
if the set is sparse.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from canonpy.core.arrays import Array, column_norms, reciprocal
from canonpy.core.components import Components
from canonpy.core.lanczos import leading_eigenvectors
from canonpy.core.methods.sparse.thresholding import soft_threshold
from canonpy.core.methods.standardized import NEGLIGIBLE

START_TOLERANCE = 1e-4
"""A start only has to lead to the right local optimum, so it need be no more exact than this."""

Decompositions = dict[float, Components]
"""One set's principal components, by the tau that they were made accurate enough for."""


@dataclass(frozen=True)
class ShrunkenSet:
    """Columns with correlations R, whose weights a must have ``a'((1 - tau) R + tau I)a = 1``."""

    n_nonzero: ClassVar[None] = None

    columns: Array
    tau: float
    decompositions: Decompositions = field(default_factory=dict)

    @cached_property
    def whitened(self) -> Array:
        """(rows, r) columns whose weights meet the constraint when they have length 1."""
        return self._components.vectors * self._roots

    def weights(self, directions: Array) -> Array:
        """Turn (r, s) weights of the whitened columns into (k, s) weights of the set's own."""
        return self._components.coef(directions * self._roots[:, None])

    def first_axis(self) -> Array:
        """Return the first principal axis, as a direction among the whitened columns."""
        return np.eye(1, self.whitened.shape[1]).ravel()

    def variate_along(self, direction: Array) -> Array:
        """Return the variate in a direction among the whitened columns."""
        return np.asarray(self.whitened @ unit(direction))

    def weights_along(self, direction: Array) -> Array:
        """Return the weights of that variate."""
        return self.weights(unit(direction)[:, None])[:, 0]

    @cached_property
    def _components(self) -> Components:
        for tau, components in self.decompositions.items():
            # More shrinkage needs less accuracy, so a decomposition for a smaller tau will do.
            # One for a tau of 0 will not, since it has dropped its smallest components.
            if 0 < tau <= self.tau or tau == self.tau:
                return components
        components = Components.of(
            self.columns, np.ones(self.columns.shape[1]), self._filter_factors
        )
        self.decompositions[self.tau] = components
        return components

    @property
    def _roots(self) -> Array:
        return np.sqrt(self._filter_factors(self._components.variances))

    def _filter_factors(self, variances: Array) -> Array:
        if self.tau == 0:
            return np.sign(variances)
        return variances * reciprocal((1 - self.tau) * variances + self.tau)


@dataclass(frozen=True)
class SparseSet:
    """k columns whose weights have length 1, and are soft-thresholded.

    The threshold leaves `n_nonzero` weights or, without that, an L1 norm of at most `sparsity`
    times sqrt(k). The methods are those of `ShrunkenSet`, with a tau of 1.
    """

    tau: ClassVar[float] = 1.0

    whitened: Array
    sparsity: float | None
    n_nonzero: int | None

    def first_axis(self) -> Array:
        """Return the first principal axis."""
        columns = self.whitened
        size = columns.shape[1]
        axis = leading_eigenvectors(lambda a: a @ columns.T @ columns, 1, size, START_TOLERANCE)
        return axis.ravel()

    def variate_along(self, direction: Array) -> Array:
        """Return the variate of the sparse weights that are nearest to a direction."""
        weights = self.weights_along(direction)
        selected = np.flatnonzero(weights)
        return np.asarray(self.whitened[:, selected] @ weights[selected])

    def weights_along(self, direction: Array) -> Array:
        """Return the sparse weights that are nearest to a direction."""
        if np.abs(direction).max() < NEGLIGIBLE:
            # There is no signal, so favour the columns that still vary.
            direction = column_norms(self.whitened)
        shares = np.array([self.sparsity], dtype=float)
        return np.asarray(soft_threshold(direction[None], shares, self.n_nonzero)[0])


ConstrainedSet = ShrunkenSet | SparseSet


def unit(direction: Array) -> Array:
    """Scale to length 1. A set that has nothing in common with the rest takes its first axis."""
    length = np.sqrt(direction @ direction)
    if length <= NEGLIGIBLE:
        return np.eye(1, len(direction)).ravel()
    return np.asarray(direction / length)
