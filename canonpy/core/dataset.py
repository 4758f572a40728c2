"""The fitted rows as plain arrays, for the methods that moments cannot serve.

Some columns depend on the sample: stateful transforms, filled missing values, and the level means
of an absorbed covariate. `Dataset.split`, `resampled` and `learned` estimate those again from the
training rows alone, so that nothing leaks from held-out rows into a fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from canonpy.core.arrays import Array, Indices, Mask, column_norms
from canonpy.core.effects import absorb, subtract
from canonpy.core.filling import fill
from canonpy.core.layout import Layout
from canonpy.core.moments import Moments, from_rows
from canonpy.core.rank import adjust

_Values = TypeVar("_Values", Array, Indices)

_RELATION_MARGIN = 10
"""A held-out row breaks a linear relation if it misses by so many times the rank tolerance."""


@dataclass(frozen=True)
class Dataset:
    """The rows of the covariates and the sets.

    Attributes
    ----------
    matrix : (n, k)
        Ready to fit: missing values are filled, and each level of `effects` has the overall mean.
    layout : Layout
    weights : (n,) or None
    frequency : bool
        Whether the weights count observations.
    relearn : callable or None
        Given training rows and any counts, builds the columns with transforms learned from those.
    effects : (n,) or None
        Each row's level of the absorbed factor, numbered from 0 with no number unused.
    unfilled : (n, k) or None
        If values are missing, the columns as they were built, with NaN in the sets.
    groups : (n,) or None
        Each row's cluster. Whatever divides or weighs the rows keeps a cluster together.
    draws : (n,) or None
        In a bootstrap resample, how often each row was drawn.
    classes : (n,) or None
        Each row's level, numbered from 0, if the outcome is one factor.
    """

    matrix: Array
    layout: Layout
    weights: Array | None = None
    frequency: bool = False
    relearn: Callable[[Indices, Array | None], Array] | None = None
    effects: Indices | None = None
    unfilled: Array | None = None
    groups: Indices | None = None
    draws: Array | None = None
    classes: Indices | None = None

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def row_weights(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counts(self) -> Array | None:
        """The frequency weights, if there are any."""
        return self.weights if self.frequency else None

    @property
    def row_counts(self) -> Array:
        """How many observations each row stands for."""
        return self.row_weights if self.frequency else np.ones(len(self))

    @property
    def nobs(self) -> int:
        """The number of observations."""
        return round(self.row_weights.sum()) if self.frequency else len(self)

    @property
    def n_units(self) -> int:
        """The number of clusters, or else of observations."""
        return self.nobs if self.groups is None else len(np.unique(self.groups))

    @property
    def units(self) -> Indices:
        """Each row's independent unit, numbered from 0: its cluster, or else the row itself."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def is_rebuilt(self) -> bool:
        """Whether the values in a row depend on which rows are trained on."""
        return any(each is not None for each in (self.relearn, self.effects, self.unfilled))

    def moments(self) -> Moments:
        """Reduce the rows to their moments."""
        return from_rows([self.matrix], self.weights, self.frequency)

    def leverage(self, covariates: Indices) -> Array:
        """Return each row's weighted leverage of the intercept, `effects` and these covariates.

        They must be independent. A row with a frequency weight has the sum of its observations'.
        """
        weights = self.row_weights
        z = self.matrix[:, covariates]
        centred = (z - np.average(z, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
        orthonormal, _ = np.linalg.qr(centred)
        of_covariates = column_norms(orthonormal.T) ** 2
        levels = np.zeros(len(self), dtype=int) if self.effects is None else self.effects
        of_means = weights / np.bincount(levels, weights)[levels]
        return np.asarray(of_means + of_covariates)

    def repeated(self, rows: Indices) -> "Dataset":
        """Return the rows without weights, each as often as `rows` lists it."""
        return Dataset(
            self.matrix[rows],
            self.layout,
            effects=_take(self.effects, rows),
            unfilled=_take(self.unfilled, rows),
            groups=_take(self.groups, rows),
        )

    def split(
        self,
        train: Indices,
        test: Indices,
        train_counts: Array | None = None,
        test_counts: Array | None = None,
    ) -> tuple["Dataset", "Dataset"]:
        """Return the training and the held-out rows, both built from the training rows alone.

        The counts, if given, say how many of a row's observations each part has: it can be in both.
        A held-out row that is not `adjustable` gets a weight of 0.
        """
        weights = self._weights_of(train, train_counts)
        return self._split(train, test, weights, test_counts, self.frequency)

    def resampled(
        self, multipliers: Array, left_out: Array | None = None
    ) -> tuple["Dataset", "Dataset"]:
        """Return the rows drawn, with their weights multiplied, and the rows left out.

        `left_out` counts each row's observations that were not drawn, if they are drawn singly.
        """
        drawn = np.flatnonzero(multipliers)
        weights = multipliers[drawn] * self.row_weights[drawn]
        weights = weights * self.nobs / weights.sum()
        not_drawn = multipliers == 0 if left_out is None else left_out
        test = np.flatnonzero(not_drawn)
        training, held_out = self._split(
            drawn, test, weights, _take(left_out, test), frequency=True
        )
        return replace(training, draws=multipliers[drawn]), held_out

    def learned(self, train: Indices, train_counts: Array | None = None) -> Array:
        """Return all the rows as `split` builds them; `matrix` itself if nothing is learned."""
        weights = self._weights_of(train, train_counts)
        built = self._built(train, weights)
        if self.effects is None and self.unfilled is None:
            return built
        training, whole = self._prepare(built, self.layout, train, np.arange(len(self)), weights)
        whole[train] = training.matrix
        return whole

    def held_out_weights(self, train: Indices, test: Indices, test_counts: Array | None) -> Array:
        """Return the held-out rows' weights, with 0 for a row that is not `adjustable`."""
        weights = self.row_weights[test] if test_counts is None else test_counts
        return weights * self.adjustable(train, test)

    def n_absorbed(self, train: Indices) -> int:
        """Return the degrees of freedom that `effects` cost in some of the rows."""
        return 0 if self.effects is None else len(np.unique(self.effects[train])) - 1

    def adjustable(self, train: Indices, test: Indices) -> Mask:
        """Mark the held-out rows whose covariates have no level that the training rows lack."""
        known = np.ones(len(test), dtype=bool)
        if self.effects is not None:
            known = np.isin(self.effects[test], self.effects[train])
        if not self.layout.n_z:
            return known
        z = self.layout.z
        precision = None if self.layout.precision is None else self.layout.precision[z]
        covariates_only = Layout(self.layout.n_z, {}, precision=precision)
        training, held_out = self._prepare(self.matrix[:, z], covariates_only, train, test, None)
        # The dummy of a level that the training rows lack is constant or redundant there. So each
        # covariate's regression on the independent ones is exact, except in rows of that level.
        adjusted = adjust(training.moments(), training.layout)
        misses = np.abs(adjusted.residuals(held_out, np.arange(self.layout.n_z)))
        return known & (misses <= _RELATION_MARGIN * adjusted.floor).all(axis=1)

    def _weights_of(self, rows: Indices, counts: Array | None) -> Array | None:
        return _take(self.weights, rows) if counts is None else counts

    def _built(self, train: Indices, weights: Array | None) -> Array:
        """Return all the rows with the training rows' transforms, before filling and absorbing."""
        if self.relearn is not None:
            return self.relearn(train, weights if self.frequency else None)
        return self.matrix if self.unfilled is None else self.unfilled

    def _split(
        self,
        train: Indices,
        test: Indices,
        weights: Array | None,
        test_counts: Array | None,
        frequency: bool,
    ) -> tuple["Dataset", "Dataset"]:
        built = self._built(train, weights)
        training, held_out = self._prepare(built, self.layout, train, test, weights)
        training = replace(
            training,
            frequency=frequency,
            groups=_take(self.groups, train),
            classes=_take(self.classes, train),
        )
        test_weights = self.held_out_weights(train, test, test_counts)
        test_classes = _take(self.classes, test)
        return training, Dataset(held_out, training.layout, test_weights, classes=test_classes)

    def _prepare(
        self, built: Array, layout: Layout, train: Indices, test: Indices, weights: Array | None
    ) -> tuple["Dataset", Array]:
        """Fill missing values and absorb `effects` in both parts, by the training rows' fits."""
        unfilled = None
        if self.unfilled is not None:
            unfilled = built[train]
            # Every other row has a weight of 0, and so no part in the regressions that fill.
            training_weights = np.bincount(train, weights, len(self)).astype(float)
            built = fill(built.copy(), layout.n_z, self.effects, training_weights)
        training = built[train]
        held_out = built[test]
        effects = None
        if self.effects is not None:
            n_levels = self.effects.max() + 1
            means = absorb(training, self.effects[train], weights, n_levels, layout.precision)
            subtract(held_out, means.offsets, self.effects[test])
            # Number the levels again, skipping those that the training rows lack.
            numbers = np.cumsum(means.weights > 0) - 1
            effects = numbers[self.effects[train]]
            layout = replace(layout, n_absorbed=int(numbers[-1]))
        return Dataset(training, layout, weights, effects=effects, unfilled=unfilled), held_out


def _take(values: _Values | None, rows: Indices) -> _Values | None:
    return None if values is None else values[rows]
