"""The links between the sets in each arrangement: from the rows, or from cross-products by unit."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, transposed
from canonpy.core.cross_products import clusters_by_size
from canonpy.core.resampling.permutation.links import Kernels, Link, Spectra
from canonpy.core.resampling.permutation.moves import Moves
from canonpy.core.resampling.permutation.null_mean import NullMean
from canonpy.core.resampling.permutation.residuals import Residuals

_MOST_UNIT_CELLS = 4_000_000
"""The most numbers that a step keeps by unit."""
_MOST_TIMES_THE_ROWS = 20
"""Sums by unit that are so many times the size of the rows take longer to read than those."""


def narrowest_first(sets: Sequence[Array]) -> list[int]:
    """Order the sets by width. The last stays where it is, since moving it would cost most."""
    return sorted(range(len(sets)), key=lambda k: sets[k].shape[1])


@dataclass(frozen=True)
class ByRows:
    """Moves the rows of every set but the last.

    Attributes
    ----------
    sets : Kernels, narrowest first
    connections : (m, m)
        In the same order.
    """

    sets: Sequence[Kernels]
    rows: Residuals
    connections: Array

    @property
    def cells(self) -> int:
        """The numbers that one arrangement takes."""
        return sum(each.cells for each in self.sets[:-1])

    def links(self, moves: Sequence[Moves]) -> Iterator[tuple[float, Link]]:
        """Yield each two connected sets' connection and link."""
        *moving, fixed = self.sets
        sets = [own.moved(each, self.rows) for own, each in zip(moving, moves, strict=True)]
        sets.append(fixed)
        for j, k in itertools.combinations(range(len(sets)), 2):
            if self.connections[j, k]:
                yield self.connections[j, k], Link.of(sets[k], sets[j])


@dataclass(frozen=True)
class ByUnits:
    """Changes the signs of one of two sets by unit, without reading the rows again.

    With U the fixed columns, V the others, Q the nuisance and S the signs, the moved columns are
    M = SV - QT, where T = Q'SV. Then U'M = U'SV, and for each matrix B of null weights,
    M'BM = V'BV - 2 T'(BQ)'SV + T'Q'BQT. Each product with SV is a signed sum over the units.

    Attributes
    ----------
    sums : (units, p + c + k c, r)
        Each unit's cross-products of U, Q and the k matrices BQ with V.
    unmoved : (k, r)
        The diagonals of V'BV.
    nuisance : (k, c, c)
        Q'BQ.
    """

    fixed: Spectra
    moving: Spectra
    sums: Array
    unmoved: Array
    nuisance: Array

    @classmethod
    def of(cls, fixed: Kernels, moving: Kernels, rows: Residuals) -> "ByUnits":
        """Reduce the rows."""
        assert rows.units is not None
        basis = rows.nuisance.basis()
        weighted = [fixed.null_mean.applied(each, basis) for each in fixed.weights]
        left = np.hstack([fixed.columns, basis, *weighted])
        sums = np.zeros((rows.units.max() + 1, left.shape[1], moving.columns.shape[1]))
        for alike, members in clusters_by_size(rows.units):
            sums[alike] = transposed(left[members]) @ moving.columns[members]
        nuisance = np.array([basis.T @ each for each in weighted])
        return cls(fixed.spectra, moving.spectra, sums, fixed.weights @ moving.products, nuisance)

    @staticmethod
    def suits(sets: Sequence[Kernels], rows: Residuals) -> bool:
        """Say whether two sets' rows change sign, and the sums are few enough."""
        if rows.units is None or len(sets) != 2:
            return False
        moving, fixed = sets
        n_rows, p = fixed.columns.shape
        r = moving.columns.shape[1]
        n_nuisance = n_rows - rows.nuisance.df
        width = p + n_nuisance * (1 + len(fixed.weights))
        n_sums = (rows.units.max() + 1) * width * r
        if n_sums > _MOST_UNIT_CELLS:
            return False
        return bool(max(n_sums, n_rows * width) <= _MOST_TIMES_THE_ROWS * n_rows * (p + r))

    @property
    def cells(self) -> int:
        """The numbers that one arrangement takes."""
        return len(self.sums) + 2 * int(self.sums[0].size)

    def links(self, moves: Sequence[Moves]) -> Iterator[tuple[float, Link]]:
        """Yield the one link."""
        signs = moves[0].table
        n_weights, width, _ = self.nuisance.shape
        p = len(self.fixed.gram)
        totals = np.tensordot(signs, self.sums, axes=1)
        # In the notation above, these are U'SV, T and (BQ)'SV.
        cross, taken, weighted = np.split(totals, [p, p + width], axis=1)
        weighted = weighted.reshape(len(signs), n_weights, width, -1)
        change = self.nuisance @ taken[:, None] - 2 * weighted
        null_terms = self.unmoved + np.einsum("bkcr,bcr->bkr", change, taken)
        yield 1.0, Link(self.fixed, self.moving.less(taken), cross, null_terms)


Arrangements = ByRows | ByUnits


def of_sets(
    sets: Sequence[tuple[Array, Array]], rows: Residuals, connections: Array | None = None
) -> Arrangements:
    """Prepare to move some sets, given each one's (n, r) columns and (g, r) filter factors."""
    null_mean = NullMean.of(rows, [columns.shape[1] for columns, _ in sets])
    order = narrowest_first([columns for columns, _ in sets])
    kernels = []
    for index in order:
        columns, filter_factors = sets[index]
        if index != order[-1]:
            columns = rows.movable(columns)
        columns = np.ascontiguousarray(columns)
        spectra = Spectra(filter_factors, columns.T @ columns, rows.nuisance.df)
        kernels.append(Kernels(columns, spectra, null_mean))
    if ByUnits.suits(kernels, rows):
        return ByUnits.of(kernels[1], kernels[0], rows)
    if connections is None:
        connections = 1 - np.eye(len(sets))
    return ByRows(kernels, rows.without_sets(), connections[np.ix_(order, order)])
