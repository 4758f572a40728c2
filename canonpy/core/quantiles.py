"""Normal scores and quantiles of values that may each stand for several observations."""

import numpy as np
from scipy import special

from canonpy.core.arrays import Array

OFFSETS = {"blom": 3 / 8, "tukey": 1 / 3, "van_der_waerden": 0.0, "rankit": 1 / 2}


def score_table(values: Array, counts: Array | None, method: str) -> tuple[Array, Array]:
    """Return the distinct values and their normal scores. Ties share their average rank."""
    distinct, position = np.unique(values, return_inverse=True)
    ties = np.bincount(position, counts)
    ranks, offset = np.cumsum(ties) - (ties - 1) / 2, OFFSETS[method]
    return distinct, special.ndtri((ranks - offset) / (ties.sum() + 1 - 2 * offset))


def interpolated(values: Array, counts: Array | None, levels: Array) -> Array:
    """Return linearly interpolated quantiles (R's default) as if each value were repeated."""
    if counts is None:
        return np.asarray(np.quantile(values, levels))
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    # Average the quantile function over one observation's width: exact for whole counts.
    area = np.append(0.0, np.cumsum(counts[order] * (values[order] - values[order[0]])))
    start, edges = levels * (ends[-1] - 1), np.append(0.0, ends)
    result: Array = np.interp(start + 1, edges, area) - np.interp(start, edges, area)
    return result + float(values[order[0]])
