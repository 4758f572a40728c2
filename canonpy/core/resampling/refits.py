"""Refit a batch of bootstrap resamples, each given as a count for every row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canonpy.core import ridge
from canonpy.core.arrays import Array, Mask, transposed
from canonpy.core.classical import Classical
from canonpy.core.dataset import Dataset
from canonpy.core.moments import from_rows
from canonpy.core.resampling.crossval import pooled_correlation, score_sums
from canonpy.errors import CanonpyError

_MOST_PRODUCTS = 8_000_000


@dataclass(frozen=True)
class Refits:
    """The b usable refits of a batch: `cancorr` is (b, s), the other arrays (b, p + q, s).

    `held_out` says that the correlations are those of the rows that each resample left out.
    """

    cancorr: Array
    coef: Array
    loadings: Array
    cross_loadings: Array
    held_out: bool = False


Refitter = Callable[[Array], Refits]
"""Refits once for each row of a matrix of resampling counts, leaving out degenerate ones."""


def classical_refitter(fit: Classical, data: Dataset) -> Refitter:
    """Refit in the fit's own coordinates, where every Gram matrix is close to the identity."""
    solution, weights = fit.solution, data.row_weights / data.row_weights.mean()
    nuisance = np.ones((len(data), 1 + len(solution.covariates)))
    nuisance[:, 1:] = data.matrix[:, solution.covariates] - solution.covariate_mean
    root_weights = np.sqrt(weights)[:, None]
    nuisance = np.linalg.qr(nuisance * root_weights)[0]
    variates = np.hstack(fit.variates(data.matrix)) * (root_weights / np.sqrt(fit.n - 1))
    grams = _gram_maker(np.hstack([nuisance, variates]))
    c, bases = nuisance.shape[1], fit.bases()
    parts = slice(fit.p), slice(fit.p, None)
    structures = [np.linalg.inv(a / np.abs(a).max(axis=1, keepdims=True)).T for a in bases]

    def refit(counts: Array) -> Refits:
        gram = grams(counts)
        gram /= gram[:, :1, :1].copy()  # Resamples differ in their total weight.
        # The jitter lets a covariate that a resample lacks drop out, which harms nothing.
        slopes = np.linalg.solve(gram[:, :c, :c] + 1e-11 * np.eye(c), gram[:, :c, c:])
        cov = gram[:, c:, c:] - gram[:, c:, :c] @ slopes
        (wx, x_ok), (wy, y_ok) = (_whitener(cov[:, part, part]) for part in parts)
        left, r, right = _stacked_svd(wx @ cov[:, parts[0], parts[1]] @ transposed(wy))
        ok = x_ok & y_ok & ((r[:, 0] < 1 - 1e-8) | (solution.cancorr[0] > 1 - 1e-6))
        coef, loadings = [], []
        for part, w, turn, basis, structure in zip(
            parts, (wx, wy), (left, right), bases, structures, strict=True
        ):
            direction = (transposed(w) @ turn)[ok]
            covariances = structure @ cov[ok, part, part]
            sd = np.sqrt(np.einsum("bij,ij->bi", covariances, structure))
            coef.append(basis @ direction)
            loadings.append(covariances @ direction / sd[:, :, None])
        own = np.concatenate(loadings, axis=1)
        return Refits(r[ok], np.concatenate(coef, axis=1), own, own * r[ok, None, :])

    return refit


def ridge_refitter(fit: ridge.Ridge, data: Dataset) -> Refitter:
    """Refit each resample at the fit's penalties, and correlate its pairs in the rows left out."""
    columns, n_pairs = fit.solution.columns, len(fit.penalized)
    penalties = np.repeat([fit.penalty.x, fit.penalty.y], [data.layout.n_x, data.layout.n_y])
    unpenalized = columns[penalties[columns - data.layout.n_z] == 0]

    def one(counts: Array) -> tuple[Array, Array] | None:
        drawn = np.flatnonzero(counts)
        train, test = data.split(drawn, np.flatnonzero(counts == 0))
        weights = counts[drawn] * train.row_weights
        moments = from_rows([train.matrix], weights * len(data) / weights.sum(), True)
        try:
            solution = ridge.solve(moments, data.layout, fit.penalty, n_pairs).solution
        except CanonpyError:
            return None
        u, v = (solution.scores(side, test.matrix) for side in (solution.x, solution.y))
        held_out = pooled_correlation(score_sums(u, v, test.row_weights))
        scored = (np.abs(held_out) < 1 - 1e-12).all()
        if not (scored and np.isin(unpenalized, solution.columns).all()):
            return None
        # A penalty sets the coefficient of a column that does not vary in the resample to 0.
        tables = np.zeros((3, data.matrix.shape[1], n_pairs))
        tables[:, solution.columns] = [
            solution.stacked(name) for name in ("coef", "loadings", "cross_loadings")
        ]
        return held_out, tables[:, columns]

    def refit(counts: Array) -> Refits:
        usable = [each for each in map(one, counts) if each is not None]
        cancorr = np.reshape([each[0] for each in usable], (-1, n_pairs))
        tables = np.reshape([each[1] for each in usable], (-1, 3, len(columns), n_pairs))
        return Refits(cancorr, tables[:, 0], tables[:, 1], tables[:, 2], held_out=True)

    return refit


def _gram_maker(rows: Array) -> Callable[[Array], Array]:
    """Return a function from counts (b, n) to the rows' weighted Gram matrices (b, k, k)."""
    n, k = rows.shape
    if n * k * k > _MOST_PRODUCTS:
        return lambda counts: np.array([(rows.T * count) @ rows for count in counts])
    i, j = np.triu_indices(k)
    products, place = rows[:, i] * rows[:, j], np.empty((k, k), dtype=int)
    place[i, j] = place[j, i] = np.arange(len(i))
    return lambda counts: np.take(counts @ products, place, axis=1)


def _whitener(cov: Array) -> tuple[Array, Mask]:
    """Invert a stack's Cholesky factors, and mark the matrices that have full rank."""
    size = cov.shape[-1]
    lower = np.linalg.cholesky(cov + 1e-11 * np.eye(size))
    pivots = np.diagonal(lower, axis1=1, axis2=2)
    # Substitution across the whole stack beats one LAPACK call for each small matrix.
    inverse = np.zeros_like(lower)
    for j in range(size):
        inverse[:, j, :j] = -np.einsum("bi,bij->bj", lower[:, j, :j], inverse[:, :j, :j])
        inverse[:, j, j] = 1.0
        inverse[:, j] /= pivots[:, j, None]
    return inverse, np.einsum("bij,bij->b", inverse, inverse) < 1e8


def _stacked_svd(stack: Array) -> tuple[Array, Array, Array]:
    """Return left vectors, values and right vectors, by way of the smaller Gram matrix."""
    if stack.shape[1] < stack.shape[2]:
        return _stacked_svd(transposed(stack))[::-1]
    right = np.linalg.eigh(transposed(stack) @ stack)[1][:, :, ::-1].copy()
    left = stack @ right
    values = np.sqrt(np.einsum("bij,bij->bj", left, left))
    return left / np.maximum(values, 1e-300)[:, None, :], np.minimum(values, 1.0), right
