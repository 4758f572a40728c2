"""Ridge CCA from moments. No p x p matrix is formed when p exceeds the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from canonpy.core.arrays import EPS, Array, Indices, column_norms
from canonpy.core.moments import Layout, Moments
from canonpy.core.rank import RANK_TOLERANCE, adjust
from canonpy.core.solution import Solution, assemble, require_variation
from canonpy.errors import CanonpyError, check_count

DEFAULT_PAIRS = 10


@dataclass(frozen=True)
class Penalty:
    """What is added to the diagonal of each set's covariance or, if standardized, correlation."""

    x: float
    y: float
    standardize: bool


@dataclass(frozen=True)
class Ridge:
    """A ridge solution, and the penalized correlations that it maximizes."""

    solution: Solution
    penalty: Penalty
    penalized: Array


@dataclass(frozen=True)
class Whitened:
    """One set in coordinates where its penalized covariance is the identity.

    ``block @ coef`` is `vectors` up to scale, for the `block` given to `whiten`.
    """

    vectors: Array
    coef: Array


def whiten(block: Array, divisor: float, penalty: float, standardize: bool) -> Whitened:
    """Whiten one set by a thin SVD of a root of its cross-products. No column may be zero."""
    # Scale does not alter an unpenalized fit, and unit columns keep units out of its rank.
    scale = column_norms(block) if standardize or penalty == 0 else np.sqrt(divisor)
    scaled = block / scale
    if scaled.shape[0] < scaled.shape[1]:  # LAPACK is several times faster on a tall matrix.
        right, values, left = np.linalg.svd(scaled.T, full_matrices=False)
        left = left.T
    else:
        left, values, right = np.linalg.svd(scaled, full_matrices=False)
        right = right.T
    tolerance = RANK_TOLERANCE if penalty == 0 else max(block.shape) * EPS * values[0]
    rank = np.count_nonzero(values > tolerance)
    shrink = 1 / np.sqrt(values[:rank] ** 2 + penalty)
    coef = right[:, :rank] * shrink
    coef /= np.reshape(scale, (-1, 1))
    return Whitened(left[:, :rank] * (values[:rank] * shrink), coef)


def solve(
    moments: Moments,
    layout: Layout,
    penalty: Penalty,
    n_pairs: int | None = None,
    priority: Indices | None = None,
    fewer_ok: bool = False,
) -> Ridge:
    """Find the pairs that maximize the penalized correlation.

    `n_pairs` defaults to all of them without a penalty, and to at most `DEFAULT_PAIRS` with one.
    Asking for more than the data holds is an error unless `fewer_ok`.
    """
    adjusted = adjust(moments, layout)
    columns, sets = [], []
    for name, part, size in (("x", layout.x, penalty.x), ("y", layout.y, penalty.y)):
        kept = adjusted.varying(part) + part.start
        require_variation(name, len(kept))
        columns.append(kept)
        sets.append(whiten(adjusted.root[:, kept], adjusted.divisor, size, penalty.standardize))
    x, y = sets
    ranks = x.coef.shape[1], y.coef.shape[1]
    if saturated(*ranks, penalty.x, penalty.y, moments.count - 1 - len(adjusted.covariates)):
        raise CanonpyError(
            f"With lambda_x={penalty.x:g} and lambda_y={penalty.y:g}, {moments.count} rows are too "
            f"few for {layout.n_x} x and {layout.n_y} y variables: the unpenalized variables fit "
            "any rows exactly. Give the larger set a positive penalty, or leave it out to tune it."
        )
    if n_pairs is None:
        n_pairs = min(*ranks, DEFAULT_PAIRS) if penalty.x or penalty.y else min(ranks)
    lead = slice(check_count("n_pairs", n_pairs, high=None if fewer_ok else min(ranks)))
    left, penalized, right = np.linalg.svd(x.vectors.T @ y.vectors, full_matrices=False)
    directions = (x.coef @ left[:, lead], y.coef @ right[lead].T)
    solution = assemble(adjusted, (columns[0], columns[1]), directions, priority)
    return Ridge(solution, penalty, np.minimum(penalized[lead], 1.0))


def saturated(p: Any, q: Any, penalty_x: Any, penalty_y: Any, df: Any) -> Any:
    """Say whether the sets that have no penalty, of ranks p and q, can fit any rows exactly."""
    free_x, free_y = penalty_x == 0, penalty_y == 0
    return (free_x & (p >= df)) | (free_y & (q >= df)) | (free_x & free_y & (p + q > df))
