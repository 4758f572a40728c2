"""Weights under which no single unit dominates, for what is estimated on the way to a test.

A unit is a row or a group. One that is far out in every set, or has much of the weight, draws the
means, the covariates' slopes and the first pair towards itself. That writes its own deviation into
the residuals of all the other units, where it would pass for association. So those estimates are
made under these weights. The tests themselves count every unit in full.

The rule is our own. validation/calibration/outliers.py measures the tests that use it.
"""

from collections.abc import Sequence

import numpy as np

from canonpy.core.arrays import Array, Indices, column_norms, reciprocal

_TYPICAL_ROW = 0.9
"""The quantile of the rows' sizes that counts as typical. Where one factor dominates the variables,
the median is small, and ordinary rows would be far beyond it."""
_TYPICAL_GROUP = 0.5
"""A group averages over its rows, and there may be too few groups for a higher quantile."""
_LEAST_LIMIT = 4.0
"""Normal rows seldom have over so many times the typical size."""
_DOMINANT_SHARE = 1 / 3
"""Either of two gross outliers has more. Each of three rows that share two rare levels has less."""


def downweights(sets: Sequence[Array], groups: Indices | None = None) -> Array | None:
    """Return what to multiply each row's weight by, or None if no unit is outlying.

    `sets` are residual (rows, columns), times the square roots of their weights. The further a unit
    is beyond the limit, the less it adds.
    """
    sizes = _sizes(sets, groups)
    limit = _limit(sizes, _TYPICAL_ROW if groups is None else _TYPICAL_GROUP)
    if sizes.max() <= limit:
        return None
    by_unit: Array = (limit / np.maximum(sizes, limit)) ** 2
    return by_unit if groups is None else by_unit[groups]


def dominates(sets: Sequence[Array]) -> bool:
    """Say whether one outlying row gives much of the variance of the sets' cross-products."""
    sizes = _sizes(sets, None)
    largest = sizes.max()
    is_outlying = largest > _limit(sizes, _TYPICAL_ROW)
    return bool(is_outlying and largest**2 > _DOMINANT_SHARE * (sizes @ sizes))


def _sizes(sets: Sequence[Array], groups: Indices | None) -> Array:
    """Return the product of each unit's lengths in two standardized sets.

    For a row, that is the norm of its cross-products. More sets give the geometric mean of those.
    """
    squares = [np.square(each) @ reciprocal(column_norms(each) ** 2) for each in sets]
    if groups is not None:
        squares = [np.bincount(groups, each).astype(float) for each in squares]
    return np.asarray(np.prod(np.power(squares, 1 / len(sets)), axis=0))


def _limit(sizes: Array, quantile: float) -> float:
    """Return half of what n units' cross-products add up to by chance: sqrt(n) typical sizes."""
    present = sizes[sizes > 0]
    if not len(present):
        return np.inf
    return float(np.quantile(present, quantile) * max(np.sqrt(len(present)) / 2, _LEAST_LIMIT))
