"""Family-wise p-values of cross-loadings, by the maximum statistic.

Each rearrangement is fitted, and each set's largest absolute cross-loading is noted. A variable's
p-value is the share of those maxima that reach its own, which allows for all the set's variables
and for their having been chosen by the fit. validation/calibration/noise.py measures the level.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from canonpy.core.arrays import (
    BATCH_CELLS,
    Array,
    column_norms,
    leading_vectors,
    reciprocal,
    transposed,
)
from canonpy.core.dataset import Dataset
from canonpy.core.layout import Layout
from canonpy.core.method import Fit, settings_of
from canonpy.core.resampling.permutation.arrangements import narrowest_first
from canonpy.core.resampling.permutation.moves import Moves, Scheme
from canonpy.core.resampling.permutation.reduction import steps_of
from canonpy.core.resampling.permutation.residuals import Residuals
from canonpy.core.resampling.permutation.tally import tail
from canonpy.core.runner import Runner
from canonpy.errors import CanonpyError

_HOPELESS = 0.5
"""A variable's p-value is at least its pair's, so a pair above this is not worth the refits."""
_REFITS_PER_BATCH = 4
"""Refits are slow, and the progress bar should move."""
_SAME_PAIR = 1e-3
"""Fits whose largest cross-loadings differ by less have reached the same optimum."""

Largest = Callable[[Sequence[Moves]], Array]
"""Fits each of b rearrangements, and returns each set's largest cross-loading on pair 1: (b, m)."""


@runtime_checkable
class Whitens(Protocol):
    """A method of two sets whose first pair is that of whitened columns' cross-products."""

    def whitened(self, fit: Fit, rows: Residuals) -> list[Array]:
        """Return those columns for each set."""


@runtime_checkable
class FitsRoughly(Protocol):
    """A method that searches among local optima, and can cut that search short."""

    def fit_roughly(self, data: Dataset) -> Fit:
        """Fit by the short search, which may end at another optimum than `fit` does."""


def pvalues(
    fit: Fit, data: Dataset, scheme: Scheme, of_pairs: Array, counts: Sequence[int], run: Runner
) -> Array:
    """Return (variables, s) p-values, none of them below its pair's.

    Each pair takes the `counts` of rearrangements that its own test took. One whose p-value is
    above `_HOPELESS` is not refitted, and its variables get 1.
    """
    solution = fit.solution
    observed = np.abs(solution.stacked("cross_loadings"))
    table = np.ones(observed.shape)
    n_hopeful = int(np.sum(of_pairs <= _HOPELESS))
    for k, rows in enumerate(itertools.islice(steps_of(fit, data, scheme), n_hopeful)):
        if isinstance(fit.method, Whitens):
            largest = in_batches(fit.method.whitened(fit, rows), rows)
            cells = len(observed) + len(data) * min(len(observed), len(data))
        else:
            largest = by_refitting(fit, rows, data.layout)
            cells = BATCH_CELLS // _REFITS_PER_BATCH
        sizes = scheme.sizes(cells, stop=counts[k])
        moves = scheme.draw(sizes, len(solution.sets) - 1)
        null = np.vstack(list(run(largest, moves, len(sizes))))
        for index, span in enumerate(solution.spans):
            table[span, k] = tail(null[:, index], observed[span, k])
    return np.asarray(np.maximum(table, of_pairs))


def by_refitting(fit: Fit, rows: Residuals, layout: Layout) -> Largest:
    """Refit each rearrangement, which serves any method. Tuned settings are not tuned again.

    The data and its rearrangements must be fitted alike. So a short search is used only if it
    finds the full search's pair in the data.
    """
    method = fit.method
    if "n_pairs" in settings_of(method):
        method = replace(method, n_pairs=1)
    widths = [each.shape[1] for each in rows.sets]
    layout = Layout(0, dict(zip(layout.sizes, widths, strict=True)))
    movable = {k: rows.movable(rows.sets[k]) for k in narrowest_first(rows.sets)[:-1]}

    def largest_of(sets: Sequence[Array], refit: Callable[[Dataset], Fit]) -> Array:
        try:
            refitted = refit(Dataset(np.hstack(sets), layout)).solution.sets
        except CanonpyError:  # Such as a sparse fit that selects nothing.
            return np.ones(len(sets))
        return np.array([np.abs(each.cross_loadings[:, 0]).max() for each in refitted])

    refit = method.fit
    if isinstance(method, FitsRoughly):
        difference = largest_of(rows.sets, method.fit_roughly) - largest_of(rows.sets, method.fit)
        if np.abs(difference).max() < _SAME_PAIR:
            refit = method.fit_roughly

    def largest(moves: Sequence[Moves]) -> Array:
        found = np.empty((len(moves[0]), len(widths)))
        for k in range(len(found)):
            sets = list(rows.sets)
            for index, each in zip(movable, moves, strict=True):
                moved = each[k].apply(movable[index])
                rows.adjust(moved)
                sets[index] = moved[0]
            found[k] = largest_of(sets, refit)
        return found

    return largest


def in_batches(whitened: Sequence[Array], rows: Residuals) -> Largest:
    """Solve a batch of rearrangements at once, for a method that `Whitens` each set only once."""
    moving, fixed = narrowest_first(whitened)
    columns = [rows.standardized(index) for index in (0, 1)]
    movable = rows.movable(whitened[moving])

    def largest_cross_loading(index: int, variates: Array) -> Array:
        """Return one set's largest correlation with each of the other's (b, n) variates."""
        variates = rows.nuisance.removed(np.array(variates.T))
        largest_products = np.abs(variates.T @ columns[index]).max(axis=1)
        return np.asarray(largest_products * reciprocal(column_norms(variates)))

    def largest(moves: Sequence[Moves]) -> Array:
        moved = moves[0].apply(movable)
        cross = whitened[fixed].T @ moved
        # The first pair's directions are the leading singular vectors of `cross`.
        moving_direction = leading_vectors(transposed(cross) @ cross)[:, :, None]
        fixed_direction = (cross @ moving_direction)[:, :, 0]
        moving_variates = (moved @ moving_direction)[:, :, 0]
        # Moving the fixed set's variate back is cheaper than moving all the other set's columns.
        fixed_variates = moves[0].undo(fixed_direction @ whitened[fixed].T)
        found = np.empty((len(cross), 2))
        found[:, fixed] = largest_cross_loading(fixed, moving_variates)
        found[:, moving] = largest_cross_loading(moving, fixed_variates)
        return found

    return largest
