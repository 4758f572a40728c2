"""A fit's correlations in held-out rows, and the test that they are above 0.

Each row is scored by a fit that did not see it, and the held-out correlation is that of those
scores, pooled over the folds. A later pair is first made net of the earlier ones (`Solution.net`).

The test is our own: a one-sided t test of the scores' covariance, with a jackknife variance that is
doubled. Its level and power are measured by validation/calibration/later_pairs.py and families.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from canonpy.core import matching
from canonpy.core.arrays import Array, Indices, column_norms, leverage_inflation, reciprocal
from canonpy.core.cross_products import CrossProducts
from canonpy.core.dataset import Dataset
from canonpy.core.method import Method
from canonpy.core.resampling import accuracy, outlying
from canonpy.core.resampling.accuracy import Accuracy
from canonpy.core.resampling.crossval import FoldScores, over_folds
from canonpy.core.resampling.folds import CountFolds, Fold, Folds
from canonpy.core.runner import Runner, quietly
from canonpy.core.solution import Solution
from canonpy.errors import CanonpyError

_SHARED_TRAINING = 2
"""The jackknife's variance is multiplied by this. It takes the scores as independent, but two rows
in different folds each help to score the other."""
_FEWEST_FOR_SLOPES = 8
"""A fold of fewer held-out observations keeps the slopes of its training rows."""


@dataclass(frozen=True)
class HeldOut:
    """What the folds' fits gave in the rows that they did not see, for s pairs of m sets.

    Each pair is net of the earlier ones. A saved file has no scores, and one of format 1 has only
    `cancorr`.

    Attributes
    ----------
    cancorr : (s,)
        Pooled over the folds that have the pair; NaN if fewer than half do.
    correlations : (s, m, m) or None
    scores : (n, s, m) or None
        Each row's variates: their mean if it was held out several times, and NaN if never.
    pvalues, set_pvalues : (s,) and (s, m), or None
        One-sided, for each pair and for each set's own part in it. `tested` adds them.
    by_fold : list of FoldScores, or None
        Until `tested`, the folds' own scores.
    splits_rows : bool
        Whether the observations of one row are in several folds.
    accuracy : Accuracy or None
        That of the outcome's predictions, if it is a factor or was named.
    """

    cancorr: Array
    correlations: Array | None = None
    scores: Array | None = None
    pvalues: Array | None = None
    set_pvalues: Array | None = None
    by_fold: list[FoldScores] | None = None
    splits_rows: bool = False
    accuracy: Accuracy | None = None


def cross_validate(
    data: Dataset, folds: Folds, method: Method, reference: Solution, run: Runner = quietly
) -> HeldOut:
    """Fit each fold's training rows, and score its held-out rows.

    A fold's pair is flipped, all variates at once, to agree with the `reference` fit. That leaves
    each held-out product as it is. Pairs are not reordered, which would use held-out rows.
    """

    def scorer(some: Sequence[Fold]) -> Iterator[FoldScores]:
        for fold in some:
            yield _score_fold(data, fold, method, reference)

    correlations, by_fold = over_folds(scorer, folds, run, keep_scores=True)
    correlations = _repeats_at_zero(correlations)

    scores = _mean_scores(by_fold, data)
    correlations[np.isnan(scores).all(axis=(0, 2))] = np.nan
    return HeldOut(
        cancorr=reference.strength(correlations),
        correlations=correlations,
        scores=scores,
        by_fold=by_fold,
        splits_rows=isinstance(folds, CountFolds),
        accuracy=accuracy.pooled([each.accuracy for each in by_fold if each.accuracy], data),
    )


def _mean_scores(by_fold: list[FoldScores], data: Dataset) -> Array:
    """Average each row's scores over the folds that held it out: (n, s, m)."""
    scores = np.zeros((len(data), *by_fold[0].variates.shape[1:]))
    times_scored = np.zeros(scores.shape[:2])
    for fold in by_fold:
        counted = fold.weights if data.frequency else fold.weights > 0
        scores[fold.rows] += fold.variates * counted[:, :, None]
        times_scored[fold.rows] += counted
    # Every fold has the first pair. One that fewer than half have is not reported.
    rare = 2 * times_scored.sum(axis=0) < times_scored[:, 0].sum()
    times_scored[:, rare] = 0
    return np.asarray(scores / np.where(times_scored > 0, times_scored, np.nan)[:, :, None])


def _score_fold(data: Dataset, fold: Fold, method: Method, reference: Solution) -> FoldScores:
    train, test = data.split(*fold)
    try:
        solution = method.fit(train).solution
    except CanonpyError as error:
        raise CanonpyError(f"A training fold cannot be fitted. {error}") from error
    n_pairs = len(reference.cancorr)
    found = np.arange(n_pairs) < len(solution.cancorr)
    variates = np.zeros((len(test), n_pairs, len(reference.sets)))
    variates[:, found] = solution.net(_centred(solution, train, test))[:, :n_pairs]
    agreement = np.diag(matching.similarity(reference, solution.over(reference, "coef")))
    variates *= matching.signs_of(agreement)[:, None]
    weights = np.outer(test.row_weights, found)  # 0 for a pair that this fold's fit lacks.
    return FoldScores(fold.test, variates, weights, accuracy.of_fold(solution, train, test))


def _centred(solution: Solution, train: Dataset, test: Dataset) -> Array:
    """Return the held-out rows' variates, centred at a training mean that no group dominates.

    An `outlying` group draws both the training mean and the coefficients towards itself. The other
    groups would then all lie on one side in every set, which would pass for a correlation.
    """
    variates = solution.variates(test.matrix)
    downweights = None if train.groups is None else _downweights(solution, train)
    if downweights is None:
        return variates
    mean = np.average(train.matrix, 0, train.row_weights * downweights)
    return variates - solution.variates(mean[None])


def _downweights(solution: Solution, data: Dataset) -> Array | None:
    """Return `outlying.downweights`. A row's observations are separate units, but for groups."""
    weights = data.row_weights
    if data.groups is None and data.frequency:
        weights = np.sign(weights)
    roots = np.sqrt(weights)[:, None]
    sets = [solution.residuals(each, data.matrix) * roots for each in solution.sets]
    return outlying.downweights(sets, data.groups)


def strength_in(solution: Solution, variates: Array, weights: Array) -> Array:
    """Return each pair's correlation, net of the earlier ones, given new rows' variates."""
    correlations = CrossProducts.of(solution.net(variates), weights).correlations()
    return solution.strength(_repeats_at_zero(correlations))


def _repeats_at_zero(correlations: Array) -> Array:
    """Give 0 where a variate only repeats earlier ones, and so has nothing left to correlate."""
    return np.where(np.isnan(correlations) & ~np.isnan(correlations[0]), 0.0, correlations)


def tested(held_out: HeldOut, reference: Solution, data: Dataset) -> HeldOut:
    """Add each pair's p-value, and each set's, since two sets that agree can carry a third."""
    assert held_out.by_fold is not None
    by_fold = held_out.by_fold
    has_later_pairs = len(reference.cancorr) > 1
    if has_later_pairs and (data.groups is not None or _downweights(reference, data) is not None):
        by_fold = [_net_within(fold, reference, data) for fold in by_fold]
    scores = _mean_scores(by_fold, data)
    weights = data.row_weights
    units = data.units
    if held_out.splits_rows:
        scores, weights = _fold_by_fold_scores(by_fold, scores)
        units = np.arange(len(weights))
    units_are_counted = data.frequency and data.groups is None
    copies = weights if units_are_counted else np.ones(units.max() + 1)

    def pvalues(connections: Array) -> Array:
        return _pvalues(scores, replace(reference, connections=connections), weights, units, copies)

    by_set = []
    for is_own in np.eye(len(reference.sets), dtype=bool):
        involves_set = is_own[:, None] | is_own
        by_set.append(pvalues(reference.connections * involves_set))
    return replace(
        held_out,
        pvalues=pvalues(reference.connections),
        set_pvalues=np.column_stack(by_set),
        by_fold=None,
    )


def _net_within(fold: FoldScores, reference: Solution, data: Dataset) -> FoldScores:
    """Make a fold's later pairs net of the earlier ones again, by its held-out rows' own slopes.

    The training rows' slopes follow whatever the fit did. If an outlier or a few groups drew the
    first pair towards themselves, a later pair would keep part of the true first pair's
    association. The fold's own slopes are noisier, and would cost power in any other rows.
    """
    weights = fold.weights[:, 0]
    n_observations = weights.sum() if data.frequency else np.count_nonzero(weights)
    if n_observations < _FEWEST_FOR_SLOPES:
        return fold
    shares = weights / weights.sum()
    centred = fold.variates - np.tensordot(shares, fold.variates, axes=1)
    variates = reference.net(centred, as_in=centred * np.sqrt(shares)[:, None, None])
    variates[:, 0] = fold.variates[:, 0]
    return replace(fold, variates=variates)


def _fold_by_fold_scores(by_fold: list[FoldScores], mean_scores: Array) -> tuple[Array, Array]:
    """Return a row's scores once for each fold that has some of its observations, and how many.

    The row's mean score would mix in fits that saw the observation.
    """
    rows = np.concatenate([fold.rows for fold in by_fold])
    counts = np.concatenate([fold.weights for fold in by_fold])
    variates = np.concatenate([fold.variates for fold in by_fold])
    has_score = (counts[:, :, None] > 0) & ~np.isnan(mean_scores[rows])
    scores = np.where(has_score, variates, np.nan)
    scored = counts[:, 0] > 0
    return scores[scored], counts[scored, 0]


def _pvalues(
    scores: Array, reference: Solution, weights: Array, units: Indices, copies: Array
) -> Array:
    """Test whether each pair's out-of-fold variates correlate positively, by a jackknife t test.

    The jackknife deletes one unit at a time, which allows for a unit that dominates the means. A
    unit with `copies` is so many observations, of which one is deleted.
    """
    shares = weights[:, None] * ~np.isnan(scores[:, :, 0])
    shares *= reciprocal(shares.sum(axis=0))
    scores = np.nan_to_num(scores)
    scores -= np.einsum("is,ism->sm", shares, scores)

    def by_unit(values: Array) -> Array:
        totals = np.zeros((units.max() + 1, *values.shape[1:]))
        np.add.at(totals, units, values)
        return totals

    def product(values: Array) -> Array:
        """Multiply each pair's two variates or, among more sets, average the connected products."""
        return reference.strength(values[..., :, None] * values[..., None, :])

    products = by_unit(shares * product(scores))
    covariance = products.sum(axis=0)

    # The covariance without one observation of each unit. The other rows then have more of the
    # weight, and their means are no longer 0.
    products /= copies[:, None]
    shares /= copies[units, None]
    rescale = leverage_inflation(by_unit(shares))
    mean_shifts = by_unit(shares[:, :, None] * scores) * rescale[:, :, None]
    deleted = (covariance - products) * rescale - product(mean_shifts)

    n_units = copies.sum()
    deviations = (deleted - covariance) * np.sqrt(copies)[:, None]
    std_err = column_norms(deviations) * np.sqrt(_SHARED_TRAINING * (n_units - 1) / n_units)
    t = covariance * reciprocal(std_err)
    return np.asarray(special.stdtr(n_units - 1, -t))
