"""The stepwise permutation test of Winkler, Renaud, Smith and Nichols (2020)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from canonpy.core.arrays import Array, Indices, Tick, batches, column_norms, transposed
from canonpy.core.classical import Classical
from canonpy.core.dataset import Dataset
from canonpy.core.moments import Layout
from canonpy.core.ridge import Ridge, whiten
from canonpy.core.solution import Solution
from canonpy.core.tuning import Search
from canonpy.errors import CanonpyError

_ROWS_PER_WEIGHT_CLASS = 10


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
class Exchangeable:
    """Both sets' residuals as m rows that may be shuffled within blocks.

    `rows` says which of the data's rows each stands for.
    """

    x: Array
    y: Array
    rows: Indices
    blocks: Indices | None

    @classmethod
    def of(cls, solution: Solution, data: Dataset, blocks: Indices | None) -> "Exchangeable":
        """Residualize the rows.

        Least-squares residuals are correlated, so with covariates or weights they give way to
        Theil's (1965): one row fewer for each column regressed out, and uncorrelated.
        """
        x, y = (solution.residuals(side, data.matrix) for side in (solution.x, solution.y))
        rows, weights = np.arange(len(data)), data.row_weights / data.row_weights.mean()
        weighted = np.ptp(weights) > 0
        if len(solution.covariates) or weighted:
            root = np.sqrt(weights)[:, None]
            nuisance = data.matrix[:, solution.covariates] - solution.covariate_mean
            basis = np.linalg.qr(np.hstack([root, nuisance * root]))[0]
            spent = linalg.qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
            rows = np.delete(rows, spent)
            left, values, right = np.linalg.svd(basis[spent])
            spill = basis[rows] @ (right.T / (1 + values)) @ left.T
            x, y = (each[rows] - spill @ each[spent] for each in (x * root, y * root))
        if blocks is not None:
            blocks = blocks[rows]
        if weighted:
            blocks = _weight_classes(weights[rows], blocks)
        if blocks is not None and np.bincount(blocks).max() < 2:
            raise CanonpyError(
                "Every block holds one row, so nothing can be shuffled. Rows are exchanged within "
                "blocks: give the same label to rows that are interchangeable."
            )
        return cls(x, y, rows, blocks)

    def shuffles(self, size: int, rng: np.random.Generator) -> Indices:
        """Draw permutations that keep each row in its block: (size, m)."""
        m = len(self.rows)
        if self.blocks is None:
            identity = np.tile(np.arange(m), (size, 1))
            return rng.permuted(identity, axis=1, out=identity)
        shuffled = np.empty((size, m), dtype=int)
        keys = self.blocks + rng.random((size, m)) / 2
        shuffled[:, np.argsort(self.blocks, kind="stable")] = np.argsort(keys, axis=1)
        return shuffled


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


def wilks(fit: Classical, data: Exchangeable) -> Statistic:
    """Step k: minus the log of Wilks' lambda between the variates from k onward."""
    a, b = fit.bases()
    u, v = data.x @ a, data.y @ b

    def step(cross: Array) -> Array:
        gram = transposed(cross) @ cross
        sign, log_wilks = np.linalg.slogdet(np.eye(gram.shape[1]) - gram)
        # Below this, lambda is a perfect fit's rounding error, and all such fits must tie.
        most = 30.0 * gram.shape[1]
        return np.asarray(np.where(sign > 0, np.minimum(-log_wilks, most), most))

    return _stepwise(u / column_norms(u), v / column_norms(v), len(fit.solution.cancorr), step)


def penalized(fit: Ridge, data: Exchangeable, df: int) -> Statistic:
    """Step k: the largest penalized correlation once the first k - 1 directions are removed."""
    u = whiten(data.x, df, fit.penalty.x, fit.penalty.standardize).vectors
    v = whiten(data.y, df, fit.penalty.y, fit.penalty.standardize).vectors
    left, _, right = np.linalg.svd(u.T @ v)

    def step(cross: Array) -> Array:
        largest: Array = np.linalg.eigvalsh(transposed(cross) @ cross)[:, -1]
        return np.sqrt(np.maximum(largest, 0.0))

    return _stepwise(u @ left, v @ right.T, len(fit.penalized), step)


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


def _weight_classes(weights: Array, blocks: Indices | None) -> Indices:
    """Split the blocks into classes of like weight.

    A sampling weight scales a row in both sets at once. Shuffling across unlike weights would
    break that link, narrow the null distribution and reject too often.
    """
    blocks = np.zeros(len(weights), dtype=int) if blocks is None else blocks
    order = np.lexsort((weights, blocks))
    classes, label, size = np.empty(len(order), dtype=int), 0, 0
    for previous, row in zip(np.roll(order, 1), order, strict=True):
        full = size >= _ROWS_PER_WEIGHT_CLASS and weights[row] != weights[previous]
        if full or blocks[row] != blocks[previous]:
            label, size = label + 1, 0
        classes[row], size = label, size + 1
    return classes
