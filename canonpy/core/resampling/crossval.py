"""Held-out correlations: refit without each fold, score it, and pool the scores."""

from collections.abc import Callable

import numpy as np

from canonpy.core import ridge
from canonpy.core.arrays import Array, Indices, Tick, silent
from canonpy.core.dataset import Dataset
from canonpy.core.resampling.folds import Folds
from canonpy.core.solution import Solution
from canonpy.errors import CanonpyError, warn

Learner = Callable[[Dataset, Indices], Solution]
"""Fits training rows, given also their positions among all the rows."""


def ridge_learner(penalty: ridge.Penalty, n_pairs: int) -> Learner:
    """Return the way to fit training rows at fixed penalties."""

    def learn(train: Dataset, _: Indices) -> Solution:
        return ridge.solve(train.moments(), train.layout, penalty, n_pairs, fewer_ok=True).solution

    return learn


def score_sums(u: Array, v: Array, weights: Array) -> Array:
    """Return the six weighted sums, over the first axis, that pool into a correlation."""
    terms = np.stack([np.ones_like(u), u, v, u * u, v * v, u * v])
    sums: Array = np.einsum("i,ki...->k...", weights, terms)
    return sums


def pooled_correlation(sums: Array) -> Array:
    """Return the correlation that `score_sums`, added over folds, stand for."""
    with np.errstate(divide="ignore", invalid="ignore"):
        u, v, uu, vv, uv = sums[1:] / sums[0]
        correlation: Array = (uv - u * v) / np.sqrt((uu - u * u) * (vv - v * v))
    return correlation


def check_adjustable(data: Dataset, folds: Folds) -> None:
    """Warn of held-out rows that cannot be adjusted for the covariates, or refuse if most are."""
    if not data.layout.n_z:
        return
    adjustable = np.concatenate([data.adjustable(*fold) for fold in folds])
    problem = (
        f"{np.sum(~adjustable)} of {len(adjustable)} held-out rows have a level of a covariate "
        "that their training rows lack, so they cannot be adjusted for it"
    )
    if adjustable.mean() < 0.5:
        raise CanonpyError(
            f"{problem}. Leave that covariate out, or use folds that do not follow its levels."
        )
    if not adjustable.all():
        warn(f"{problem} and are not scored. Merge rare levels.")


def held_out(
    data: Dataset, folds: Folds, learn: Learner, reference: Solution, tick: Tick = silent
) -> Array:
    """Return each pair's held-out correlation; NaN for a pair that some fold does not have.

    A fold's pair is flipped, both variates at once, to agree with the `reference` fit. That
    leaves each held-out product as it is. Pairs are not reordered, which would use held-out rows.
    """
    n_pairs = len(reference.cancorr)
    sums = np.zeros((6, n_pairs))
    probe = np.zeros((data.matrix.shape[1], n_pairs))
    probe[reference.columns] = reference.stacked("coef")
    for rows, others in folds:
        train, test = data.split(rows, others)
        try:
            fit = learn(train, rows)
        except CanonpyError as error:
            raise CanonpyError(f"A training fold cannot be fitted. {error}") from error
        lead = slice(min(n_pairs, len(fit.cancorr)))
        covariances = (fit.stacked("loadings") * fit.stacked("sd")[:, None])[:, lead]
        agreement = np.einsum("ij,ij->j", covariances, probe[fit.columns, lead])
        signs = np.where(agreement < 0, -1.0, 1.0)
        u, v = (fit.scores(side, test.matrix)[:, lead] * signs for side in (fit.x, fit.y))
        sums[:, lead] += score_sums(u, v, test.row_weights)
        sums[:, lead.stop :] = np.nan
        tick(1)
    return pooled_correlation(sums)
