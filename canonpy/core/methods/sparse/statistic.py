"""A permutation statistic with power against sparse association, which needs no fit.

A sparse pair leaves a small block of raised cross-correlations. Soft-thresholding removes most of
the noise about it, and the leading singular value of what is left then finds the block (after
Deshpande and Montanari 2016). The largest single correlation and the usual ridge statistic, for a
dense pair, are candidates too. The test takes the strongest of them.

This combination is our own. validation/sparse/level.py measures its level.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from canonpy.core.arrays import Array, batches, column_norms, leverage_inflation
from canonpy.core.resampling.permutation import kernels
from canonpy.core.resampling.permutation.arrangements import narrowest_first
from canonpy.core.resampling.permutation.moves import Moves
from canonpy.core.resampling.permutation.residuals import Residuals, with_combinations

_THRESHOLDS = (0.3, 0.55)
"""As shares of sqrt(2 log pq), the largest t expected under the null hypothesis."""

_MOST_VARIABLES = 256
"""The singular value takes so many variables of a set: those most beyond the higher threshold."""

_POWER_STEPS = 5
"""The power method need not converge, since any function of the data is a valid statistic."""

_LEAST_VARIANCE = 1e-16
"""Added to a t statistic's variance, so that a column of zeros gives 0 and not NaN."""

_WORKING_COPIES = 5
"""About how many arrays of a rearranged set's size are in memory at once."""

_LEAST_COLUMNS_AT_ONCE = 256


class SparseStatistic:
    """Several measures of association, with the rows of all sets but the widest rearranged."""

    name = "z of strongest pattern"
    uses_grid = False

    def __init__(self, rows: Residuals, connections: Array) -> None:
        # A later pair is tested on the `reduced` columns, with no earlier variate regressed out:
        # the error that an inexact earlier pair leaves is in proportion to those columns' spread.
        # The ridge statistic cannot take them, so it serves only the first pair.
        self._dense = None if rows.reduced else kernels.across_ridges(rows, connections)
        rows = rows.reduced or rows
        self._rows = rows.without_sets()
        self._order = narrowest_first(rows.sets)
        self._sets = [rows.standardized(k) for k in range(len(rows.sets))]
        for k in self._order[:-1]:
            self._sets[k] = rows.movable(self._sets[k])
        self._links = [
            (j, k) for j, k in itertools.combinations(self._order, 2) if connections[j, k]
        ]
        leverage = rows.nuisance.leverage_with(rows.group_means)
        self._inflation = leverage_inflation(leverage)[:, None].astype(np.float32)
        self._widest = self._with_squares(self._sets[self._order[-1]])

    @property
    def cells(self) -> int:
        """The numbers that one arrangement takes."""
        return _WORKING_COPIES * sum(self._sets[k].size for k in self._order[:-1])

    def __call__(self, moves: Sequence[Moves]) -> Array:
        """Return each arrangement's candidates: (b, 1, any)."""
        count = len(moves[0])
        sets = {}  # For each set and arrangement, the values and their squares.
        for k, each in zip(self._order, moves, strict=False):
            moved = each.apply(self._sets[k])
            self._rows.adjust(moved)
            sets[k] = list(zip(*self._with_squares(moved), strict=True))
        sets[self._order[-1]] = [self._widest] * count
        sparse = []
        for b in range(count):
            for j, k in self._links:
                sparse.append(_patterns(*sets[j][b], *sets[k][b]))
        patterns = np.reshape(sparse, (count, 1, -1))
        # Every pair must have the same number of candidates. Without the ridge statistic, repeat
        # another, which leaves their maximum as it is.
        dense = patterns[:, :, :1] if self._dense is None else self._dense(moves)
        return np.concatenate([dense, patterns], axis=2)

    def _with_squares(self, values: Array) -> tuple[Array, Array]:
        """Return values and their squares in single precision, which halves the time.

        Two sets' squares together carry 1 / (1 - leverage), as in an HC2 sandwich error. Any
        groups' means are among the squares, so that what a group shares counts little too.
        """
        single = values.astype(np.float32)
        squares = np.square(with_combinations(single, self._rows.group_means), dtype=np.float32)
        return single, squares * np.sqrt(self._inflation)


def _patterns(x: Array, x_squares: Array, y: Array, y_squares: Array) -> list[float]:
    """Return the largest t, and each threshold's singular value. The second set is the wider."""
    p = x.shape[1]
    q = y.shape[1]
    thresholds = [share * float(np.sqrt(2 * np.log(p * q))) for share in _THRESHOLDS]
    largest = 0.0
    if q > _MOST_VARIABLES:
        # Screen the variables by how far their t statistics exceed the higher threshold.
        x_excess = np.zeros(p)
        y_excess = np.empty(q)
        for part in batches(q, 4 * p, at_least=_LEAST_COLUMNS_AT_ONCE):
            size = _t_statistics(x, x_squares, y[:, part], y_squares[:, part])
            np.abs(size, out=size)
            largest = max(largest, float(size.max()))
            size -= np.minimum(size, thresholds[-1])
            x_excess += column_norms(size.T) ** 2
            y_excess[part] = column_norms(size)
        i = np.argsort(-x_excess)[:_MOST_VARIABLES]
        j = np.argsort(-y_excess)[:_MOST_VARIABLES]
        t = _t_statistics(x[:, i], x_squares[:, i], y[:, j], y_squares[:, j])
    else:
        t = _t_statistics(x, x_squares, y, y_squares)
    patterns = [max(largest, float(np.abs(t).max()))]
    for threshold in thresholds:
        soft_thresholded = t - np.clip(t, -threshold, threshold)
        patterns.append(_largest_singular_value(soft_thresholded))
    return patterns


def _t_statistics(x: Array, x_squares: Array, y: Array, y_squares: Array) -> Array:
    """Divide each sum of products by its sandwich error, so that an outlying row counts little."""
    t = x.T @ y
    variance = x_squares.T @ y_squares
    variance += _LEAST_VARIANCE
    t /= np.sqrt(variance, out=variance)
    return np.asarray(t)


def _largest_singular_value(matrix: Array) -> float:
    """Approximate it by the power method, starting from the longest row."""
    vector = matrix[column_norms(matrix.T).argmax()]
    length = 0.0
    for _ in range(_POWER_STEPS):
        length = float(np.sqrt(vector @ vector))
        if length == 0:
            break
        vector = matrix @ (vector / length) @ matrix
    return float(np.sqrt(length))
