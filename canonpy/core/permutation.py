"""The stepwise permutation test of Winkler, Renaud, Smith and Nichols (2020)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, Indices, Tick, batches, reciprocal, transposed
from canonpy.core.dataset import Dataset
from canonpy.core.exchangeable import Exchangeable
from canonpy.core.moments import Layout
from canonpy.core.ridge import Penalty, Ridge, whiten
from canonpy.core.tuning import Search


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
    u, v = _variates(data, Penalty(0, 0, True), 1, n_pairs)

    def step(cross: Array) -> Array:
        gram = transposed(cross) @ cross
        sign, log_wilks = np.linalg.slogdet(np.eye(gram.shape[1]) - gram)
        # Below this, lambda is a perfect fit's rounding error, and all such fits must tie.
        most = 30.0 * gram.shape[1]
        return np.asarray(np.where(sign > 0, np.minimum(-log_wilks, most), most))

    plain = _stepwise(u, v, n_pairs, step)
    far_x, far_y = (_trailing_means(each**2)[:, :n_pairs] for each in (u, v))

    def compute(shuffles: Indices) -> Array:
        spread = len(u) * np.einsum("bik,ik->bk", np.take(far_x, shuffles, axis=0), far_y)
        return plain.compute(shuffles) * reciprocal(spread)

    return Statistic(compute, plain.cells)


def penalized(fit: Ridge, data: Exchangeable, df: int) -> Statistic:
    """Step k: the largest penalized correlation once the first k - 1 directions are removed."""
    n_pairs = len(fit.penalized)

    def step(cross: Array) -> Array:
        largest: Array = np.linalg.eigvalsh(transposed(cross) @ cross)[:, -1]
        return np.sqrt(np.maximum(largest, 0.0))

    return _stepwise(*_variates(data, fit.penalty, df, n_pairs), n_pairs, step)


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
    """Return the residuals' variates along all directions, padded for pairs that blocks took."""
    u = whiten(data.x, df, penalty.x, penalty.standardize).vectors
    v = whiten(data.y, df, penalty.y, penalty.standardize).vectors
    left, _, right = np.linalg.svd(u.T @ v)
    u, v = (
        np.pad(each, ((0, 0), (0, max(n_pairs - each.shape[1], 0))))
        for each in (u @ left, v @ right.T)
    )
    return u, v


def _stepwise(u: Array, v: Array, n_pairs: int, step: Callable[[Array], Array]) -> Statistic:
    """Shuffle the narrower set's variates, and apply `step` to the trailing cross-products."""
    swapped = u.shape[1] < v.shape[1]
    wide, narrow = (v, u) if swapped else (u, v)
    wide, narrow = np.ascontiguousarray(wide.T), np.ascontiguousarray(narrow)

    def compute(shuffles: Indices) -> Array:
        if not swapped:  # Moving y by the inverse pairs the same rows as moving x.
            inverse = np.empty_like(shuffles)
            np.put_along_axis(inverse, shuffles, np.arange(len(narrow))[None], axis=1)
            shuffles = inverse
        cross = wide @ np.take(narrow, shuffles, axis=0)
        return np.stack([step(cross[:, k:, k:]) for k in range(n_pairs)], axis=1)

    return Statistic(compute, narrow.size)


def _trailing_means(values: Array) -> Array:
    """Return, in column k, the mean of columns k onward."""
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1] / np.arange(values.shape[1], 0, -1)
