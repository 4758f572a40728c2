"""The search for ridge penalties: its grid, its folds and its best point."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from canonpy.core.arrays import Array, Indices, Tick, column_norms, silent
from canonpy.core.dataset import Dataset
from canonpy.core.moments import Layout, Moments
from canonpy.core.rank import adjust
from canonpy.core.resampling import grid, mixomics
from canonpy.core.resampling.folds import Folds, make_folds
from canonpy.core.ridge import Penalty
from canonpy.errors import CanonpyError

_MOST_LEAVE_ONE_OUT = 50


@dataclass(frozen=True)
class Search:
    """All that decides a tuning, so that it can be repeated on other rows."""

    grid_x: Array
    grid_y: Array
    standardize: bool
    scoring: str
    cv: Any
    groups: Indices | None
    seed: int

    def folds(self, n_rows: int, rows: Indices | None = None) -> Folds:
        """Divide all the rows, or the `n_rows` of them at `rows`."""
        groups = self.groups if rows is None or self.groups is None else self.groups[rows]
        n_units, cv = n_rows if groups is None else len(np.unique(groups)), self.cv
        if cv is None:
            few = n_units <= _MOST_LEAVE_ONE_OUT or self.scoring == "mixomics"
            cv = "loo" if few else 10
        elif rows is not None and isinstance(cv, int):
            cv = min(cv, n_units)
        try:
            return make_folds(cv, n_rows, groups, np.random.default_rng(self.seed))
        except CanonpyError as error:
            if rows is None:
                raise
            raise CanonpyError(
                f"The tuning's folds cannot be made again from {n_rows} of the rows, in "
                f"{n_units} units. Tune with a number of folds as cv, and at least three groups."
            ) from error

    def scores(self, data: Dataset, folds: Folds, tick: Tick = silent) -> Array:
        """Return the score of every grid point: (len(grid_x), len(grid_y))."""
        if self.scoring == "mixomics":
            return mixomics.scores(data, folds, self.grid_x, self.grid_y, tick)
        return grid.scores(data, folds, self.grid_x, self.grid_y, self.standardize, tick)

    def best(self, scores: Array) -> Penalty:
        """Return the penalties with the highest score."""
        if np.isnan(scores).all():
            raise CanonpyError(
                "No grid point could be scored: each is singular in some fold. Give a set with "
                "many or collinear variables positive penalties, and check that both sets vary."
            )
        i, j = np.unravel_index(np.nanargmax(scores), scores.shape)
        return Penalty(float(self.grid_x[i]), float(self.grid_y[j]), self.standardize)


def default_grids(moments: Moments, layout: Layout, standardize: bool) -> list[Array]:
    """Return for each set seven decades about the mean nonzero eigenvalue of its covariance."""
    adjusted, grids = adjust(moments, layout), []
    for part in (layout.x, layout.y):
        kept = adjusted.varying(part) + part.start
        variances = column_norms(adjusted.root)[kept] ** 2 / adjusted.divisor
        trace = len(kept) if standardize else variances.sum()
        typical = trace / max(min(len(kept), moments.count - 1), 1)
        grids.append(np.array([float(f"{typical * 10.0**power:.2g}") for power in range(-3, 4)]))
    return grids
