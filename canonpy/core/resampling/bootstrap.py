"""The bootstrap: resample, refit in batches, match pairs to the fit, and keep running sums."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canonpy.core import ridge
from canonpy.core.arrays import Array, Indices, Mask, Tick, batches, transposed
from canonpy.core.classical import Classical
from canonpy.core.dataset import Clusters, Dataset
from canonpy.core.inference.correlations import fisher_z, z_interval
from canonpy.core.moments import from_rows
from canonpy.core.solution import Solution, redundancy
from canonpy.errors import CanonpyError

_MOST_PRODUCTS = 4_000_000


@dataclass(frozen=True)
class Refits:
    """The b usable refits of a batch: `cancorr` is (b, s), the others (b, p + q, s)."""

    cancorr: Array
    coef: Array
    loadings: Array
    cross_loadings: Array


Refitter = Callable[[Array], Refits]
"""Refits once for each row of a matrix of resampling counts, leaving out degenerate ones."""


@dataclass
class Spread:
    """The running mean and standard deviation of resampled values about their estimate."""

    estimate: Array
    count: int = 0
    total: Array | float = 0.0
    squares: Array | float = 0.0

    def add(self, values: Array) -> None:
        """Take in a batch."""
        deviations = values - self.estimate
        self.count += len(values)
        self.total = self.total + deviations.sum(axis=0)
        self.squares = self.squares + np.einsum("b...,b...->...", deviations, deviations)

    @property
    def bias(self) -> Array:
        """The mean resampled value less the estimate."""
        return np.asarray(self.total / self.count)

    @property
    def sd(self) -> Array:
        """The standard deviation of the resampled values."""
        spread: Array = np.maximum(self.squares - self.count * self.bias**2, 0.0)
        return np.sqrt(spread / (self.count - 1))


@dataclass(frozen=True)
class Bootstrap:
    """What the b usable resamples showed, with their s pairs matched to the fit's.

    Attributes
    ----------
    cancorr, redundancy : (b, s) and (b, 4, s)
    ranked : (b, s)
        The correlations in each resample's own order. The k-th correlation is the k-th largest, so
        its bias shows only here.
    likeness : (s,)
        The mean covariance of a resample's variates with the fit's.
    swapped : (s,)
        The share of resamples in which a pair changed rank.
    """

    solution: Solution
    cancorr: Array
    ranked: Array
    redundancy: Array
    coef: Spread
    loadings: Spread
    likeness: Array
    swapped: Array
    n_degenerate: int

    def std_err(self, what: str) -> Array:
        """Return the standard error of one statistic."""
        values = getattr(self, what)
        if isinstance(values, Spread):
            # Unit variance shortens each resample that turns from the fit, which hides its spread.
            return values.sd / np.minimum(self.likeness, 1.0)
        return np.asarray(np.std(values, axis=0, ddof=1))

    def corrected_cancorr(self) -> Array:
        """Return the correlations less their bias."""
        return self.interval("cancorr", 0.0)[0]

    def interval(self, what: str, critical: float) -> tuple[Array, Array]:
        """Return normal intervals; those of correlations and shares are corrected for bias."""
        if what == "cancorr":
            return _corrected(self.solution.cancorr, self.ranked, self.cancorr, critical)
        if what == "redundancy":  # The root of a mean squared correlation behaves like one.
            roots = np.sqrt(self.redundancy)
            lower, upper = _corrected(np.sqrt(self.solution.redundancy()), roots, roots, critical)
            return lower**2, upper**2
        estimate, half_width = self.solution.stacked(what), critical * self.std_err(what)
        limit = 1.0 if what == "loadings" else np.inf
        return np.maximum(estimate - half_width, -limit), np.minimum(estimate + half_width, limit)


def run(
    solution: Solution,
    refit: Refitter,
    n_rows: int,
    clusters: Clusters | None,
    n_resamples: int,
    rng: np.random.Generator,
    tick: Tick,
) -> Bootstrap:
    """Resample rows, or whole clusters within strata."""
    coef, loadings = Spread(solution.stacked("coef")), Spread(solution.stacked("loadings"))
    # Times any coefficients, this gives their variates' covariances with the fit's variates.
    probe = (loadings.estimate * solution.stacked("sd")[:, None]).T
    cancorr, ranked, shares, swapped = [], [], [], np.zeros(len(probe))
    for batch in batches(n_resamples, 4 * max(n_rows, 4 * probe.size)):
        refits = refit(_counts(n_rows, clusters, batch.stop - batch.start, rng))
        order, signs = _match(probe @ refits.coef)
        # This matrix puts each resample's pairs in the fit's order, with the fit's signs.
        align = (order[:, None, :] == np.arange(len(probe))[:, None]) * signs[:, None, :]
        coef.add(refits.coef @ align)
        loadings.add(refits.loadings @ align)
        swapped += np.sum(order != np.arange(len(probe)), axis=0)
        ranked.append(refits.cancorr)
        cancorr.append(np.take_along_axis(refits.cancorr, order, axis=1))
        shares.append(redundancy(refits.loadings, refits.cross_loadings, len(solution.x.sd)))
        shares[-1] = shares[-1] @ np.abs(align)
        tick(batch.stop - batch.start)
    if coef.count < max(2, n_resamples / 10):
        raise CanonpyError(
            f"{n_resamples - coef.count} of {n_resamples} resamples were degenerate: they lost a "
            "rare level or value, or had too few distinct rows. Merge rare levels or use fewer "
            "variables."
        )
    return Bootstrap(
        solution=solution,
        cancorr=np.concatenate(cancorr),
        ranked=np.concatenate(ranked),
        redundancy=np.concatenate(shares),
        coef=coef,
        loadings=loadings,
        likeness=np.diag(probe @ (coef.estimate + coef.bias)) / 2,
        swapped=swapped / coef.count,
        n_degenerate=n_resamples - coef.count,
    )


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
    """Refit each resample at the fit's penalties."""
    shape = fit.solution.stacked("coef").shape

    def one(counts: Array) -> Solution | None:
        drawn = np.flatnonzero(counts)
        weights = (counts * data.row_weights)[drawn]
        moments = from_rows([data.matrix[drawn]], weights * len(data) / weights.sum(), True)
        try:
            solution = ridge.solve(moments, data.layout, fit.penalty, shape[1]).solution
        except CanonpyError:
            return None
        return solution if solution.stacked("coef").shape == shape else None

    def refit(counts: Array) -> Refits:
        usable = [solution for solution in map(one, counts) if solution is not None]
        tables = (
            np.reshape([solution.stacked(name) for solution in usable], (-1, *shape))
            for name in ("coef", "loadings", "cross_loadings")
        )
        return Refits(np.reshape([each.cancorr for each in usable], (-1, shape[1])), *tables)

    return refit


def _corrected(
    estimate: Array, for_bias: Array, for_spread: Array, critical: float
) -> tuple[Array, Array]:
    """Return the bias-corrected normal interval on Fisher's scale."""
    centre = 2 * fisher_z(estimate) - fisher_z(for_bias).mean(axis=0)
    return z_interval(centre, critical * fisher_z(for_spread).std(axis=0, ddof=1))


def _counts(n_rows: int, clusters: Clusters | None, size: int, rng: np.random.Generator) -> Array:
    """Draw how often each row enters each of `size` resamples: (size, n_rows)."""
    if clusters is None:
        return _tally(rng.integers(n_rows, size=(size, n_rows)), n_rows)
    # Rao and Wu (1988): m - 1 draws from a stratum of m, scaled up, are right even for m = 2.
    members = np.argsort(clusters.strata, kind="stable")
    sizes = np.bincount(clusters.strata)
    starts, spans = np.repeat(np.cumsum(sizes) - sizes, sizes - 1), np.repeat(sizes, sizes - 1)
    drawn = members[starts + rng.integers(spans, size=(size, len(spans)))]
    counts = _tally(drawn, len(members)) * (sizes / (sizes - 1))[clusters.strata]
    return counts[:, clusters.of_row]


def _tally(drawn: Indices, n_units: int) -> Array:
    drawn += n_units * np.arange(len(drawn))[:, None]
    counts = np.bincount(drawn.ravel(), minlength=len(drawn) * n_units)
    return counts.reshape(-1, n_units).astype(float)


def _gram_maker(rows: Array) -> Callable[[Array], Array]:
    """Return a function from counts (b, n) to the rows' weighted Gram matrices (b, k, k)."""
    n, k = rows.shape
    if n * k * k > 2 * _MOST_PRODUCTS:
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


def _match(similarity: Array) -> tuple[Indices, Array]:
    """Return, for each of the fit's pairs, the resample's pair most like it and their sign."""
    from scipy.optimize import linear_sum_assignment  # A slow import that only this needs.

    order = np.array([linear_sum_assignment(cost)[1] for cost in -np.abs(similarity)], dtype=int)
    order = order.reshape(similarity.shape[:2])
    matched = np.take_along_axis(similarity, order[:, :, None], axis=2)[:, :, 0]
    return order, np.where(matched < 0, -1.0, 1.0)
