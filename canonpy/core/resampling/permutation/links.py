"""Two sets' kernels side by side: all that a statistic needs of one arrangement of their rows.

A set enters as columns W and filter factors f, which give it the n x n kernel K = W diag(f) W'.
That is never formed. Moved rows are adjusted for the covariates again, which changes their kernel,
so each arrangement's inner product is centred and scaled by the null mean of its own kernels.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from canonpy.core.arrays import Array, reciprocal, transposed
from canonpy.core.resampling.permutation.moves import Moves
from canonpy.core.resampling.permutation.null_mean import NullMean
from canonpy.core.resampling.permutation.residuals import Residuals

_SINGLE_PRECISION_CELLS = 2000
"""A table of so many cross-products takes most of the time, and half as much in single precision.

That moves a statistic in its seventh digit. It could matter only in a tie between two different
arrangements, which takes a few discrete variables.
"""
_NO_SPREAD = 1e-12
"""A kernel whose traceless part has less than this share of its squares is a multiple of I."""


@dataclass(frozen=True)
class Spectra:
    """The sizes of one set's g kernels, in one arrangement or in b of them.

    Attributes
    ----------
    filter_factors : (g, r)
    gram : (r, r) or (b, r, r)
        The columns' cross-products.
    df : int
        The dimension of the space that they lie in.
    """

    filter_factors: Array
    gram: Array
    df: int

    def less(self, taken: Array) -> "Spectra":
        """Return the spectra once (b, c, r) coordinates along the nuisance are regressed out."""
        return replace(self, gram=self.gram - transposed(taken) @ taken) if taken.size else self

    @cached_property
    def trace(self) -> Array:
        """Each kernel's trace: (..., g)."""
        return np.diagonal(self.gram, axis1=-2, axis2=-1) @ self.filter_factors.T

    @cached_property
    def trace_over_norm(self) -> Array:
        """Each kernel's trace over the Frobenius norm of its traceless part: (..., g)."""
        squares = np.sum(self.filter_factors @ np.square(self.gram) * self.filter_factors, axis=-1)
        traceless = squares - self.trace**2 / self.df
        traceless = np.where(traceless > _NO_SPREAD * squares, traceless, 0.0)
        return self.trace * reciprocal(np.sqrt(traceless))


@dataclass(frozen=True)
class Kernels:
    """One set's (n, r) columns, or (b, n, r) arrangements of them, with their `Spectra`."""

    columns: Array
    spectra: Spectra
    null_mean: NullMean

    @property
    def cells(self) -> int:
        """The numbers that one arrangement of this set takes."""
        return 3 * len(self.null_mean.inflation) * max(self.columns.shape[-1], 1)

    def moved(self, moves: Moves, rows: Residuals) -> "Kernels":
        """Rearrange the rows, and adjust them again."""
        columns = moves.apply(self.columns)
        taken = rows.adjust(columns)
        return Kernels(columns, self.spectra.less(taken), self.null_mean)

    @cached_property
    def single(self) -> Array:
        """The columns in single precision."""
        return self.columns.astype(np.float32)

    @cached_property
    def products(self) -> Array:
        """Each column's share of the kernels' entries within units."""
        return self.null_mean.products(self.columns)

    @cached_property
    def weights(self) -> Array:
        """What multiplies another kernel's entries within units to give the null mean."""
        # A set that stays is kept for the whole test, so it does not keep its products too.
        is_fixed = self.columns.ndim == 2
        products = self.null_mean.products(self.columns) if is_fixed else self.products
        return self.null_mean.weights(self.spectra.filter_factors @ transposed(products))


@dataclass(frozen=True)
class Link:
    """Two sets in b arrangements.

    Attributes
    ----------
    cross : (b, r of one, r of other)
        Their columns' cross-products.
    null_terms : (b, g or 2 g, r of other)
        The first set's `Kernels.weights` times the other's `Kernels.products`.
    """

    one: Spectra
    other: Spectra
    cross: Array
    null_terms: Array

    @classmethod
    def of(cls, one: Kernels, moved: Kernels) -> "Link":
        """Link a moved set to another, which may have moved too."""
        if one.columns.shape[-1] * moved.columns.shape[-1] < _SINGLE_PRECISION_CELLS:
            cross = transposed(one.columns) @ moved.columns
        else:
            cross = (transposed(one.single) @ moved.single).astype(float)
        return cls(one.spectra, moved.spectra, cross, one.weights @ moved.products)

    def association(self, matched: bool) -> Array:
        """Return the kernels' inner products as z scores: (b, g) if `matched`, else (b, g, g')."""
        by_column = self.one.filter_factors @ np.square(self.cross)
        return self.studentized(_paired(by_column, self.other.filter_factors, matched), matched)

    def studentized(self, total: Array, matched: bool) -> Array:
        """Turn inner products into z scores under the null.

        They are of the sets' k-th kernels if `matched`, and otherwise of every two.
        """
        g = len(self.one.filter_factors)
        filter_factors = self.other.filter_factors
        null_mean = _paired(self.null_terms[..., :g, :], filter_factors, matched)
        # The null sd is taken in proportion to the mean's row-by-row approximation. Rows far out
        # in both sets then widen it, which a shuffle would not show.
        rough_mean = _paired(self.null_terms[..., -g:, :], filter_factors, matched)
        first = self.one.trace_over_norm[..., None]
        second = self.other.trace_over_norm[..., None]
        relative_excess = (total - null_mean) * reciprocal(rough_mean)
        return np.asarray(relative_excess * _paired(first, second, matched) / np.sqrt(2))


def _paired(first: Array, second: Array, matched: bool) -> Array:
    """Return the inner products of two stacks' rows: of the k-th rows, or of every two."""
    if matched:
        return np.asarray(np.einsum("...kj,...kj->...k", first, second))
    return first @ transposed(second)
