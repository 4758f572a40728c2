"""The stepwise permutation test of Winkler, Renaud, Smith and Nichols (2020)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, Indices, Tick, batches, reciprocal, transposed
from canonpy.core.dataset import Dataset
from canonpy.core.moments import Layout
from canonpy.core.resampling.exchangeable import Exchangeable
from canonpy.core.resampling.tuning import Search
from canonpy.core.ridge import Penalty, Ridge, whiten


@dataclass(frozen=True)
class Permutation:
    """Each step's observed statistic (s,), and its value in each permutation (b, s)."""

    observed: Array
    null: Array

    @property
    def pvalues(self) -> Array:
        """Stepwise p-values. The data counts as one permutation, so none is 0."""
        # Rounding must not decide whether an arrangement that ties with the data counts.
        reached = ~(self.null < self.observed - 1e-10 * np.abs(self.observed))
        return np.maximum.accumulate((1 + reached.sum(axis=0)) / (1 + len(self.null)))


@dataclass(frozen=True)
class Statistic:
    """A map from permutations (b, m) to each step's statistic (b, s), and its memory for one."""

    compute: Callable[[Indices], Array]
    cells: int


def run(
    data: Exchangeable, statistic: Statistic, n_resamples: int, rng: np.random.Generator, tick: Tick
) -> Permutation:
    """Compute the statistic for the data and for shuffles of it."""
    null = []
    for batch in batches(n_resamples, statistic.cells):
        null.append(statistic.compute(data.shuffles(batch.stop - batch.start, rng)))
        tick(batch.stop - batch.start)
    return Permutation(statistic.compute(np.arange(len(data.rows))[None])[0], np.concatenate(null))


def wilks(data: Exchangeable, n_pairs: int) -> Statistic:
    """Step k: minus the log of Wilks' lambda between the variates from k onward, studentized.

    Shuffling also breaks up rows that are far out in both sets at once, so with heavy tails the
    plain statistic rejects pairs that are uncorrelated. Dividing it by the mean product of the two
    sets' squared distances mends that, and is near 1 for sets that are independent.
    """
    fixed, moving = _variates(data, Penalty(0, 0, True), 1, n_pairs)
    far = (_from_k_onward(len(fixed), n_pairs) @ fixed**2) * len(moving)
    later = _from_k_onward(moving.shape[1], n_pairs)

    def step(cross: Array) -> Array:
        gram = transposed(cross) @ cross
        sign, log_wilks = np.linalg.slogdet(np.eye(gram.shape[1]) - gram)
        # Below this, lambda is a perfect fit's rounding error, and all such fits must tie.
        most = 30.0 * gram.shape[1]
        return np.asarray(np.where(sign > 0, np.minimum(-log_wilks, most), most))

    def compute(shuffles: Indices) -> Array:
        moved = np.take(moving, shuffles, axis=0)
        plain = _stepwise(fixed @ moved, n_pairs, step)
        return plain * reciprocal(np.einsum("bkj,kj->bk", far @ np.square(moved, out=moved), later))

    return Statistic(compute, 2 * moving.size)


def penalized(fit: Ridge, data: Exchangeable, df: int) -> Statistic:
    """Step k: the largest penalized correlation once the first k - 1 directions are removed."""
    n_pairs = len(fit.penalized)
    fixed, moving = _variates(data, fit.penalty, df, n_pairs)

    def step(cross: Array) -> Array:
        largest: Array = np.linalg.eigvalsh(transposed(cross) @ cross)[:, -1]
        return np.sqrt(np.maximum(largest, 0.0))

    def compute(shuffles: Indices) -> Array:
        return _stepwise(fixed @ np.take(moving, shuffles, axis=0), n_pairs, step)

    return Statistic(compute, moving.size)


def retuned(later: Statistic, search: Search, data: Exchangeable) -> Statistic:
    """Replace the first step by the grid's best held-out score, searched anew each time.

    The penalties were chosen for the first pair, so that is the step they would flatter.
    """
    layout = Layout(0, data.x.shape[1], data.y.shape[1])
    folds = search.folds(len(data.rows), data.rows)

    def compute(shuffles: Indices) -> Array:
        values = later.compute(shuffles)
        for k, shuffle in enumerate(shuffles):
            scores = search.scores(Dataset(np.hstack([data.x[shuffle], data.y]), layout), folds)
            values[k, 0] = np.fmax.reduce(scores, axis=None)
        return values

    # Tuning is slow, so batches stay small enough for the progress bar to move.
    return Statistic(compute, max(later.cells, 100_000))


def _variates(data: Exchangeable, penalty: Penalty, df: int, n_pairs: int) -> tuple[Array, Array]:
    """Return all variates of the wider set as rows, and of the narrower, which moves, as columns.

    Zeros stand in for pairs that do not vary within the blocks.
    """
    u = whiten(data.x, df, penalty.x, penalty.standardize).vectors
    v = whiten(data.y, df, penalty.y, penalty.standardize).vectors
    left, _, right = np.linalg.svd(u.T @ v)
    narrow, wide = (
        np.pad(each, ((0, 0), (0, max(n_pairs - each.shape[1], 0))))
        for each in sorted((u @ left, v @ right.T), key=np.size)
    )
    return np.ascontiguousarray(wide.T), np.ascontiguousarray(narrow)


def _stepwise(cross: Array, n_pairs: int, step: Callable[[Array], Array]) -> Array:
    """Apply `step` to the cross-products of the variates from k onward, for each k."""
    return np.stack([step(cross[:, k:, k:]) for k in range(n_pairs)], axis=1)


def _from_k_onward(size: int, n_pairs: int) -> Array:
    """Return the matrix whose row k averages entries k onward."""
    return np.triu(np.ones((n_pairs, size))) / (size - np.arange(n_pairs))[:, None]
