"""Score a grid of ridge penalties by the first pair's held-out correlation.

Each fold takes one eigendecomposition of each set. A penalty is then a diagonal rescaling, and
the whole grid is solved as one stack of small matrices.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from canonpy.core.arrays import EPS, Array, Indices, Tick, batches, column_norms, reciprocal, silent
from canonpy.core.dataset import Dataset
from canonpy.core.moments import Layout, Moments
from canonpy.core.rank import RANK_TOLERANCE, adjust, independent
from canonpy.core.resampling import mixomics
from canonpy.core.resampling.crossval import pooled_correlation, score_sums
from canonpy.core.resampling.folds import Folds, make_folds
from canonpy.core.ridge import Penalty, saturated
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
        return make_folds(cv, n_rows, groups, np.random.default_rng(self.seed))

    def scores(self, data: Dataset, folds: Folds, tick: Tick = silent) -> Array:
        """Return the score of every grid point: (len(grid_x), len(grid_y))."""
        if self.scoring == "mixomics":
            return mixomics.scores(data, folds, self.grid_x, self.grid_y, tick)
        whole = _FirstPairs.of(data, data.matrix[:0], self)
        sums = np.zeros((6, len(self.grid_x) * len(self.grid_y)))
        for rows, others in folds:
            train, test = data.split(rows, others)
            fold = _FirstPairs.of(train, test.matrix, self)
            signs = np.where(fold.agreement(whole, rows) < 0, -1.0, 1.0)
            for part in batches(len(test), sums.size):
                u, v = fold.x.held_out[part] @ fold.a, fold.y.held_out[part] @ fold.b
                sums += score_sums(u * signs, v * signs, test.row_weights[part])
            tick(1)
        return pooled_correlation(sums).reshape(len(self.grid_x), len(self.grid_y))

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


@dataclass(frozen=True)
class _Spectrum:
    """One set's r principal components in the training rows, scaled to unit length.

    `values` are their variances, and `held_out` are the other rows' scores on them.
    """

    vectors: Array
    values: Array
    held_out: Array
    full_rank: bool

    @classmethod
    def of(cls, train: Array, test: Array) -> "_Spectrum":
        wide = train.shape[1] > len(train)
        values, vectors = np.linalg.eigh(train @ train.T if wide else train.T @ train)
        first = np.count_nonzero(values <= values[-1] * len(values) * 4 * EPS)
        values, vectors = values[first:], vectors[:, first:]
        if wide:
            return cls(vectors, values, test @ train.T @ (vectors / values), False)
        vectors = vectors / np.sqrt(values)
        return cls(train @ vectors, values, test @ vectors, first == 0)

    def shrinkage(self, grid: Array) -> Array:
        """Return each component's squared length after whitening: (len(grid), r)."""
        shrinkage: Array = self.values / (self.values + grid[:, None])
        return shrinkage


@dataclass(frozen=True)
class _FirstPairs:
    """The first pair at each grid point, as unit columns `a` and `b` over the components."""

    x: _Spectrum
    y: _Spectrum
    a: Array
    b: Array

    @classmethod
    def of(cls, train: Dataset, test: Array, search: Search) -> "_FirstPairs":
        rows, others, df = _prepare(train, test, search.standardize)
        parts = train.layout.x, train.layout.y
        x, y = (_Spectrum.of(rows[:, part], others[:, part]) for part in parts)
        fx, fy = x.shrinkage(search.grid_x), y.shrinkage(search.grid_y)
        p, q, cross = len(x.values), len(y.values), x.vectors.T @ y.vectors
        if p == 0 or q == 0:
            raise CanonpyError("A set is constant in a training fold. Use more folds, or drop it.")
        if p <= q:
            a, b = _leading_pairs(cross, fx, fy)
        else:
            b, a = (each.swapaxes(0, 1) for each in _leading_pairs(cross.T, fy, fx))
        if not (search.grid_x.all() and search.grid_y.all()):
            for (i, j), _ in np.ndenumerate(a[:, :, 0]):
                at_x, at_y = search.grid_x.item(i), search.grid_y.item(j)
                singular = (at_x == 0 and not x.full_rank) or (at_y == 0 and not y.full_rank)
                if singular or saturated(p, q, at_x, at_y, df):
                    a[i, j] = np.nan
        a, b = a.reshape(-1, p).T, b.reshape(-1, q).T
        return cls(x, y, a * reciprocal(column_norms(a)), b * reciprocal(column_norms(b)))

    def agreement(self, whole: "_FirstPairs", rows: Indices) -> Array:
        """Return how this fold's variates covary with those fitted to all the rows."""
        x = self.x.vectors.T @ whole.x.vectors[rows] @ whole.a
        y = self.y.vectors.T @ whole.y.vectors[rows] @ whole.b
        agreement: Array = np.einsum("ij,ij->j", self.a, x) + np.einsum("ij,ij->j", self.b, y)
        return agreement


def _prepare(train: Dataset, test: Array, standardize: bool) -> tuple[Array, Array, int]:
    """Centre, adjust and scale both parts by the training rows, whose Gram is then a covariance."""
    weights = train.row_weights / train.row_weights.sum()
    mean = weights @ train.matrix
    rows, others, df = train.matrix - mean, test - mean, len(train) - 1
    if train.weights is not None:
        rows *= np.sqrt(weights * len(train))[:, None]
    norms = column_norms(rows)
    floor = np.maximum(RANK_TOLERANCE * norms, 16 * EPS * np.abs(mean) * np.sqrt(len(train)))
    if train.layout.n_z:
        z = train.layout.z
        basis = independent(rows[:, z], norms[z], floor[z])
        slopes = basis.inverse @ basis.project(rows)
        rows -= rows[:, basis.kept] @ slopes
        others -= others[:, basis.kept] @ slopes
        norms, df = column_norms(rows), df - len(basis.kept)
    scale = (norms > floor) * (reciprocal(norms) if standardize else 1 / np.sqrt(max(df, 1)))
    rows *= scale
    # Unit-length training variates have variance 1 / df, so this gives held-out rows their scale.
    others *= scale * np.sqrt(df)
    return rows, others, df


def _leading_pairs(cross: Array, fx: Array, fy: Array) -> tuple[Array, Array]:
    """Return the first pair over the components for each x and y shrinkage: (gx, gy, p or q)."""
    inner = (cross * fy[:, None, :]) @ cross.T
    root = np.sqrt(fx)[:, None, :]
    a = np.empty((len(fx), len(fy), len(cross)))
    for part in batches(len(fx), 8 * inner.size):
        stack = inner * (root[part, :, :, None] * root[part, :, None, :])
        vectors = _leading_vectors(stack.reshape(-1, *inner.shape[1:]))
        a[part] = vectors.reshape(-1, *a.shape[1:]) * root[part]
    return a, (a @ cross) * fy


def _leading_vectors(stack: Array) -> Array:
    """Return the leading eigenvector, up to scale, of each positive semidefinite matrix.

    Repeated squaring takes a fraction of the time of a full decomposition. At trace 1, the trace
    of the square reaches 1 only when a single direction is left.
    """
    result, active = np.empty(stack.shape[:2]), np.arange(len(stack))
    stack = stack * reciprocal(np.einsum("bii->b", stack))[:, None, None]
    for remaining in reversed(range(20)):
        for _ in range(3):
            stack = stack @ stack
        trace = np.einsum("bii->b", stack)
        # A share e of other directions lowers this trace by 8e, and is itself now e^8.
        done = (trace > 0.85) | (trace == 0) | (remaining == 0)
        if done.any():
            columns = np.einsum("bii->bi", stack)[done].argmax(axis=1)
            result[active[done]] = stack[done, columns]
            stack, trace, active = stack[~done], trace[~done], active[~done]
            if not len(active):
                break
        stack /= trace[:, None, None]
    return result
