"""Rearrangements of one set's rows that leave their distribution as it is under the null."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canonpy.core.arrays import Array, Indices, batches


@dataclass(frozen=True)
class Moves:
    """A batch of b rearrangements.

    Attributes
    ----------
    table : (b, n) or (b, units)
        Each row's source or, if there are `units`, each unit's sign.
    units : (n,) or None
    """

    table: NDArray[Any]
    units: Indices | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, k: int) -> "Moves":
        return Moves(self.table[[k]], self.units)

    def apply(self, values: Array) -> Array:
        """Rearrange (n, r) values: (b, n, r)."""
        if self.units is None:
            return np.take(values, self.table, axis=0)
        return np.asarray(self.table[:, self.units, None] * values)

    def undo(self, values: Array) -> Array:
        """Reverse each rearrangement on its own row of (b, n) values."""
        if self.units is not None:
            return np.asarray(values * self.table[:, self.units])
        undone = np.empty_like(values)
        np.put_along_axis(undone, self.table, values, axis=1)
        return undone


@dataclass(frozen=True)
class Scheme:
    """How n rows are rearranged: by the `given` orders, else by signs of `units`, else by shuffles.

    Attributes
    ----------
    count : int
        The rearrangements to make.
    blocks : (n,) or None
        A shuffle keeps each row in its block.
    units : (n,) or None
        The rows of a unit change sign together. Unlike a shuffle, that needs neither equal weights
        nor groups of equal size.
    given : (count, n) or None
    stops_early : bool
        Whether a pair that is plainly not significant may do with fewer than `count`.
    """

    n_rows: int
    count: int
    seed: int
    blocks: Indices | None = None
    units: Indices | None = None
    given: Indices | None = None
    stops_early: bool = False

    @property
    def keeps_blocks(self) -> bool:
        """Whether every rearrangement leaves the blocks' means, or the mean, at zero."""
        return self.units is None and self.given is None

    @property
    def n_units(self) -> int:
        """The number of groups, or else of rows."""
        return self.n_rows if self.units is None else int(self.units.max()) + 1

    @property
    def has_groups(self) -> bool:
        """Whether some rows change sign together."""
        return self.n_units < self.n_rows

    def sizes(self, cells_each: int, start: int = 0, stop: int | None = None) -> list[slice]:
        """Cut the rearrangements, or a range of them, into batches."""
        if stop is None:
            stop = self.count
        count = stop - start
        return [slice(start + each.start, start + each.stop) for each in batches(count, cells_each)]

    def identity(self, n_moving: int) -> list[Moves]:
        """Return the data's own arrangement."""
        if self.units is None:
            return [Moves(np.arange(self.n_rows)[None])] * n_moving
        return [Moves(np.ones((1, self.n_units)), self.units)] * n_moving

    def draw(self, sizes: Iterable[slice], n_moving: int) -> Iterator[list[Moves]]:
        """Yield a batch for each moving set. They are the same on every call, however cut."""
        streams = [np.random.default_rng([self.seed, k]) for k in range(n_moving)]
        for batch in sizes:
            yield [self._batch(batch, k, rng) for k, rng in enumerate(streams)]

    def _batch(self, batch: slice, shift: int, rng: np.random.Generator) -> Moves:
        size = batch.stop - batch.start
        if self.given is not None:
            # Each moving set starts at another of the given orders, so the sets do not move as one.
            return Moves(self.given[np.arange(batch.start, batch.stop) - shift])
        if self.units is not None:
            heads = rng.random((size, self.n_units)) < 0.5
            return Moves(np.where(heads, 1.0, -1.0), self.units)
        if self.blocks is None:
            identity = np.tile(np.arange(self.n_rows), (size, 1))
            return Moves(rng.permuted(identity, axis=1, out=identity))
        order = np.empty((size, self.n_rows), dtype=int)
        # Sorting by block plus a random fraction shuffles the rows within each block.
        keys = self.blocks + rng.random((size, self.n_rows)) / 2
        order[:, np.argsort(self.blocks, kind="stable")] = np.argsort(keys, axis=1)
        return Moves(order)
