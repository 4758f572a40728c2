"""One table's rows as a classical fit sees them, under their sampling design.

Every design-based error and test is a sum over rows or clusters. `Sample.reduce` takes such sums in
the same way from a table, from chunks and from Dask, so the statistics never ask which it is.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from canonpy.core import skewness
from canonpy.core.arrays import Array, Indices, batches, row_blocks
from canonpy.core.dataset import Dataset
from canonpy.core.inference.delta_method import DeltaMethod
from canonpy.core.inference.row_scores import RowScores, UnitSums
from canonpy.core.methods.classical import ClassicalFit
from canonpy.core.methods.classical.coordinates import Coordinates
from canonpy.core.row_source import RowSource
from canonpy.core.sampling import Clusters, Independent, Sampling, cluster_totals

_Summary = TypeVar("_Summary")
OfRows = Callable[[RowScores], Array]
"""Works on some rows. It may run on a Dask worker, so it must not hold the `Sample`."""


class Sample:
    """What every design-based error and test is made from, by summing over the rows.

    Parameters
    ----------
    fit : ClassicalFit
    source : RowSource
    design : Sampling or None
        None means independent rows.
    sums_powers : bool
        Whether the first pass over the rows also prepares `skewness`, which a summary will ask for.
    """

    def __init__(
        self,
        fit: ClassicalFit,
        source: RowSource,
        design: Sampling | None = None,
        sums_powers: bool = True,
    ) -> None:
        self.fit = fit
        self.source = source
        self.design = design
        self.delta = DeltaMethod(fit)
        self._sums_powers = sums_powers
        self._power_sums: Array | None = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle without what can be worked out again, which is as large as the data."""
        return Sample, (self.fit, self.source, self.design)

    @property
    def count(self) -> int:
        """The number of observations."""
        return self.source.moments.count

    @property
    def df(self) -> int:
        """The sampling design's degrees of freedom."""
        return self.fit.solution.df if self.design is None else self.design.df

    @property
    def units(self) -> str:
        """The sampling design's units in words, if they are not the rows."""
        return "" if self.design is None else self.design.describe()

    @property
    def clusters(self) -> Clusters | None:
        """The sampling design's clusters, or those that its replicates show."""
        return None if self.design is None else self.design.clusters

    @property
    def units_are_rows(self) -> bool:
        """Whether each observation is a unit of its own, as under strata without clusters."""
        if self.clusters is None:
            return self.design is None
        return len(self.clusters.occupied) == self.count

    @cached_property
    def coordinates(self) -> Coordinates:
        """The fit's coordinates."""
        return Coordinates.of(self.fit, self.source.moments)

    @cached_property
    def level_shares(self) -> Array | None:
        """Each absorbed level's share of the weight."""
        weights = self.source.level_weights()
        return None if weights is None else weights / self.source.moments.weight

    # Only for rows in memory.

    @cached_property
    def rows(self) -> RowScores:
        """All the rows."""
        assert self.source.in_memory
        rows: RowScores = self._read(self._scorer(), operator.add)
        return rows if self.clusters is None else replace(rows, clusters=self.clusters.of_row)

    def in_clusters(self, design: Clusters) -> "Sample":
        """Return the same `rows` in other clusters, without reading them again."""
        other = Sample(self.fit, self.source, design)
        other.rows = replace(self.rows, clusters=design.of_row)
        return other

    @property
    def sampling(self) -> Sampling:
        """How the `rows` were drawn."""
        if self.design is not None:
            return self.design
        return Independent(len(self.rows), self.count - self.df, self.rows.copies)

    # For rows anywhere. Beyond memory, each call reads them once.

    def reduce(
        self,
        visit: Callable[[RowScores], _Summary],
        merge: Callable[[_Summary, _Summary], _Summary] = operator.add,
    ) -> _Summary:
        """Summarize each part of the rows, and merge the summaries."""
        if self.source.in_memory:
            return visit(self.rows)
        score = self._scorer()
        return self._read(lambda data: visit(score(data)), merge)

    def skewness(self) -> Array:
        """Return each variable's weighted skewness, x first, or NaN if it has two values."""
        if self._power_sums is None:
            self._power_sums = self.source.reduce(self._powers(), operator.add)
        return skewness.skewness(self._power_sums, self.source.moments.weight)

    def total(self, of_rows: OfRows, width: int) -> Array:
        """Add up what each block of rows gives. `width` is the size of a row's working arrays."""

        def visit(rows: RowScores) -> Array:
            return np.asarray(sum(of_rows(rows[at]) for at in row_blocks(len(rows), width)))

        return self.reduce(visit)

    def by_cluster(self, terms: OfRows, width: int) -> Array:
        """Sum the rows' (m, rows) terms within each of the `clusters`: (m, clusters)."""
        assert self.clusters is not None
        count = self.clusters.n_units

        def visit(rows: RowScores) -> Array:
            assert rows.clusters is not None
            return cluster_totals(lambda at: terms(rows[at]), width, rows.clusters, count)

        return self.reduce(visit)

    def cluster_sums(self) -> Iterator[UnitSums]:
        """Yield the clusters' sums: all at once, or in batches if they would outgrow the rows."""
        assert self.clusters is not None
        size = self.coordinates.size
        if self._keeps_cluster_sums:
            yield self._all_cluster_sums
            return
        order = np.argsort(self.clusters.of_row, kind="stable")
        ascending = self.clusters.of_row[order]
        for some in batches(self.clusters.n_units, size**2 // 4):
            start, stop = np.searchsorted(ascending, [some.start, some.stop])
            if stop > start:
                units = ascending[start:stop] - some.start
                yield UnitSums.of(self.rows[order[start:stop]], units, some.stop - some.start)

    def cell_sums(self, of_cluster: Indices, n_cells: int) -> UnitSums:
        """Return the sums of some cells that are made of whole clusters, given each cluster's."""
        if self._keeps_cluster_sums:
            return self._all_cluster_sums.pooled(of_cluster, n_cells)
        return UnitSums.of(self.rows, of_cluster[self.rows.clusters], n_cells)

    @property
    def _keeps_cluster_sums(self) -> bool:
        """Whether they are no larger than the rows, or the rows would be costly to read again."""
        assert self.clusters is not None
        n_cells = self.clusters.n_units * self.coordinates.size
        return not self.source.in_memory or n_cells <= len(self.rows)

    @cached_property
    def _all_cluster_sums(self) -> UnitSums:
        assert self.clusters is not None
        visit = functools.partial(_cluster_sums, n_clusters=self.clusters.n_units)
        return self.reduce(visit, UnitSums.merge)

    def _read(
        self, visit: Callable[[Dataset], _Summary], merge: Callable[[_Summary, _Summary], _Summary]
    ) -> _Summary:
        """Reduce the source. The first pass also sums the powers, so `skewness` needs no pass."""
        if self._power_sums is not None or not self._sums_powers:
            return self.source.reduce(visit, merge)
        powers = self._powers()
        summary, self._power_sums = self.source.reduce(
            lambda data: (visit(data), powers(data)),
            lambda one, other: (merge(one[0], other[0]), one[1] + other[1]),
        )
        return summary

    def _powers(self) -> Callable[[Dataset], Array]:
        solution = self.fit.solution
        moments = self.source.moments
        return functools.partial(
            skewness.power_sums,
            columns=solution.columns,
            mean=moments.mean[solution.columns],
            scale=np.concatenate([each.sd for each in solution.sets]),
        )

    def _scorer(self) -> Callable[[Dataset], RowScores]:
        return functools.partial(
            RowScores.of,
            coordinates=self.coordinates,
            weight=self.source.moments.weight,
            level_weights=self.source.level_weights(),
        )


def _cluster_sums(rows: RowScores, n_clusters: int) -> UnitSums:
    assert rows.clusters is not None
    return UnitSums.of(rows, rows.clusters, n_clusters)
