"""The null mean and degrees of freedom of the sum of squared canonical correlations.

`dimension` needs them for its robust test. In the fit's coordinates, with u and v the rows' x and y
variates, the cross-correlation matrix u'v is a sum over units: observations, clusters or
replicates. Call one unit's part of it z. If the sets are unrelated, the squared length of the sum
has the mean sum |z|^2, and `overlap` finds its degrees of freedom.

Regressing out the covariates shrinks z, as it does any residual. The *corrected* z undoes that:
with Q an orthonormal basis of the weighted constant and covariates, it is u'(I - QQ')^-1 v over the
unit's rows. For one row that is z / (1 - leverage).

*Step* k of the sequential test uses the block z[k:, k:]. *Shell* k is the first row and column of
that block, which step k + 1 lacks. Running sums over the shells give all the steps at once.

The estimator is our own. validation/calibration/__main__.py and later_pairs.py measure its level.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canonpy.core.arrays import (
    Array,
    batches,
    leverage_inflation,
    reciprocal,
    row_blocks,
    transposed,
)
from canonpy.core.inference import overlap
from canonpy.core.inference.overlap import Overlap, Units
from canonpy.core.inference.row_scores import RowScores, UnitSums
from canonpy.core.inference.sample import Sample
from canonpy.core.inference.significance import remaining
from canonpy.core.inference.variance import row_dots
from canonpy.core.replicates import Replicates

Directions = tuple[Array, Array] | None
"""Orthogonal matrices that rotate the fit's x and y directions, or None to leave them."""

# A smaller squared length of z is rounding error, as in a cluster that the covariates fit exactly.
_ZERO_SQUARED_LENGTH = 1e-24
# Keeps I - Q'Q invertible when a covariate lies within one cluster.
_JITTER = 1e-12


@dataclass(frozen=True)
class Spread:
    """For each step, the null mean of the sum of squared correlations, and the df of its F.

    Attributes
    ----------
    mean : (s,)
        From the units' own products.
    floor : (s,)
        The mean if the sets were independent. The units' own products miss what is absent, such as
        an empty cell of two rare indicators.
    df_num, df_denom : (s,)
    """

    mean: Array
    floor: Array
    df_num: Array
    df_denom: Array


@dataclass(frozen=True)
class _Sums:
    """What one pass over the units adds up.

    Attributes
    ----------
    squared_lengths : (s,)
        Each step's sum of |corrected z|^2.
    inner_products : (s,)
        Each step's sum of z . corrected z.
    shrinkages : (2,)
        The sum over the units of z . corrected z / |corrected z|^2, and the number of units. For a
        row that ratio is 1 - leverage.
    x_squares, y_squares : (p, p) and (q, q)
        The sums of the corrected z z' and z'z.
    overlap : Overlap
    """

    squared_lengths: Array
    inner_products: Array
    shrinkages: Array
    x_squares: Array
    y_squares: Array
    overlap: Overlap

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.squared_lengths + other.squared_lengths,
            self.inner_products + other.inner_products,
            self.shrinkages + other.shrinkages,
            self.x_squares + other.x_squares,
            self.y_squares + other.y_squares,
            self.overlap.merge(other.overlap),
        )


@dataclass(frozen=True)
class _FloorSums:
    """What `Spread.floor` needs of the rows.

    Attributes
    ----------
    x_squares, y_squares : (p, p) and (q, q)
        Each set's cross-products under squared weights, each row's over 1 - its leverage.
    squared_weights : float
    n_unfitted : float
        The number of observations that the covariates do not fit exactly.
    """

    x_squares: Array
    y_squares: Array
    squared_weights: float
    n_unfitted: float

    @classmethod
    def of(cls, rows: RowScores, rotatable: bool) -> "_FloorSums":
        """Sum some rows. Unless `rotatable`, only the matrices' diagonals are filled."""
        blocks = row_blocks(len(rows), len(rows.values))
        return functools.reduce(cls.merge, (cls._of_block(rows[at], rotatable) for at in blocks))

    @classmethod
    def _of_block(cls, rows: RowScores, rotatable: bool) -> "_FloorSums":
        inflation = leverage_inflation(rows.leverage)
        weights = rows.shares / rows.copies
        scale = np.sqrt(weights * inflation)

        def squares(scores: Array) -> Array:
            scaled = scores * scale
            if rotatable:
                return np.asarray(scaled @ scaled.T)
            return np.diag(row_dots(scaled, scaled))

        u, v = rows.sets
        squared_weights = float(weights @ rows.shares)
        n_unfitted = float(rows.copies @ (inflation > 0))
        return cls(squares(u), squares(v), squared_weights, n_unfitted)

    def merge(self, other: "_FloorSums") -> "_FloorSums":
        return _FloorSums(
            self.x_squares + other.x_squares,
            self.y_squares + other.y_squares,
            self.squared_weights + other.squared_weights,
            self.n_unfitted + other.n_unfitted,
        )


class Products:
    """The z of a sample's units.

    Unless `rotatable`, only the fit's own directions may be asked for, and `own_squares` may be
    zeros, which saves work.
    """

    def __init__(self, sample: Sample, rotatable: bool = True) -> None:
        self.sample = sample
        self.rotatable = rotatable
        self._floor_sums: _FloorSums | None = None

    def spread(self, directions: Directions = None) -> Spread:
        """Return each step's null mean and df, along the fit's directions or rotated ones."""
        sample = self.sample
        sums = self._own if directions is None else self._sums(directions)
        floor = self._floor(directions)
        if sample.design is not None and sample.clusters is None:  # Replicates.
            return self._of_replicates(sums, floor, sample.df)
        # Leaving each unit out overstates the spread by the mean shrinkage, as the jackknife does.
        total_shrinkage, n_units = sums.shrinkages[:, None]
        shrinkage = total_shrinkage * reciprocal(n_units)
        df_num = sums.overlap.df()
        if sample.units_are_rows:
            # That comes from the other rows' variances, and so is never more than independent sets
            # would have. An outlier's own product is not overstated.
            of_independent = np.minimum(sums.squared_lengths, floor * reciprocal(shrinkage))
            mean = sums.squared_lengths - (1 - shrinkage) * of_independent
        else:
            # Only part of a cluster's z is shrunk, so z times the corrected z is the better mean.
            mean = sums.inner_products
            # The variance stays that of the corrected z, so a dominant cluster costs df.
            df_num *= np.minimum(mean * reciprocal(sums.squared_lengths * shrinkage), 1.0) ** 2
        return Spread(mean, floor, np.maximum(df_num, 1.0), df_denom=np.full(len(mean), np.inf))

    @property
    def own_squares(self) -> tuple[Array, Array]:
        """The sums over the units of the corrected z z' and z'z."""
        return self._own.x_squares, self._own.y_squares

    def _of_replicates(self, sums: _Sums, floor: Array, df: int) -> Spread:
        """Replicates give only the covariance of the total, on `df` degrees of freedom."""
        a, b = remaining(len(floor), self.sample.fit.p, self.sample.fit.q)
        df_num = overlap.numerator_df(sums.squared_lengths, sums.overlap.squares(), a * b, df)
        return Spread(sums.squared_lengths, floor, df_num, df_denom=df_num * df)

    @cached_property
    def _own(self) -> _Sums:
        """The sums along the fit's own directions."""
        if not self.sample.units_are_rows:
            return self._sums(None)
        # The floor will want its sums too, and one reading of the rows serves both.
        of_rows = self._row_reducer(None)
        for_floor = functools.partial(_FloorSums.of, rotatable=self.rotatable)
        sums, self._floor_sums = self.sample.reduce(
            lambda rows: (of_rows(rows), for_floor(rows)),
            lambda one, other: (one[0].merge(other[0]), one[1].merge(other[1])),
        )
        return sums

    def _row_reducer(self, directions: Directions) -> Callable[[RowScores], _Sums]:
        sample = self.sample
        summarize = overlap.summarizer(sample.fit.p, sample.fit.q, sample.count, sample.count)
        with_squares = self.rotatable and directions is None
        return functools.partial(_of_part, summarize, directions, with_squares)

    def _sums(self, directions: Directions) -> _Sums:
        sample = self.sample
        if sample.units_are_rows:
            return sample.reduce(self._row_reducer(directions), _Sums.merge)
        if sample.clusters is None:
            assert isinstance(sample.design, Replicates)
            z = _replicates_products(sample.rows, sample.design)
            return _of_matrices(overlap.all_units, directions, z, z)
        # Strata are ignored, which can only overstate the spread.
        n_clusters = len(sample.clusters.occupied)
        summarize = overlap.summarizer(sample.fit.p, sample.fit.q, n_clusters, sample.count)
        by_batch = (
            _of_matrices(summarize, directions, *_clusters_products(sample, batch))
            for batch in sample.cluster_sums()
        )
        return functools.reduce(_Sums.merge, by_batch)

    def _floor(self, directions: Directions) -> Array:
        """Return the null mean for independent sets, which is a product of each set's own sums."""
        if self._floor_sums is None:
            visit = functools.partial(_FloorSums.of, rotatable=self.rotatable)
            self._floor_sums = self.sample.reduce(visit, _FloorSums.merge)
        sums = self._floor_sums
        x_squares = sums.x_squares
        y_squares = sums.y_squares
        if directions is not None:
            x_squares = directions[0].T @ x_squares @ directions[0]
            y_squares = directions[1].T @ y_squares @ directions[1]
        of_x, of_y = _by_step(np.diag(x_squares), np.diag(y_squares))
        # Both factors were inflated for leverage, and their product needs that only once.
        mean_shrinkage = np.divide(self.sample.fit.solution.df, sums.n_unfitted)
        return np.asarray(of_x * of_y * mean_shrinkage / sums.squared_weights)


class ReplicateProducts(Products):
    """The same for latent correlations, whose z are given: (replicates, p, q) scaled changes."""

    def __init__(self, sample: Sample, changes: Array, df: int) -> None:
        super().__init__(sample)
        self._changes = changes
        self._df = df

    @cached_property
    def _own(self) -> _Sums:
        return self._sums(None)

    def spread(self, directions: Directions = None) -> Spread:
        """Return the replicates' own spread. The floor is for Pearson's correlations only."""
        sums = self._own if directions is None else self._sums(directions)
        return self._of_replicates(sums, np.zeros(len(sums.squared_lengths)), self._df)

    def _sums(self, directions: Directions) -> _Sums:
        return _of_matrices(overlap.all_units, directions, self._changes, self._changes)


def _of_part(
    summarize: Callable[[Units], Overlap],
    directions: Directions,
    with_squares: bool,
    rows: RowScores,
) -> _Sums:
    """Reduce rows in batches, so that no working array is as long as the data."""
    each = (_of_rows(summarize, directions, with_squares, rows[at]) for at in batches(len(rows), 8))
    return functools.reduce(_Sums.merge, each)


def _of_rows(
    summarize: Callable[[Units], Overlap],
    directions: Directions,
    with_squares: bool,
    rows: RowScores,
) -> _Sums:
    """Take each observation for a cluster of one, whose corrected z is z / (1 - leverage)."""
    p = rows.p
    q = len(rows.scores) - p
    scale = np.sqrt(leverage_inflation(rows.leverage) / rows.copies)

    def factors(at: overlap.Chosen) -> Array:
        """Return some observations' u above their v, whose product is the corrected z."""
        scores = rows.scores[:, at] * scale[at]
        if directions is None:
            return scores
        rotated = np.empty(scores.shape)
        np.matmul(directions[0].T, scores[:p], out=rotated[:p])
        np.matmul(directions[1].T, scores[p:], out=rotated[p:])
        return rotated

    # A row's z is the outer product u v', so |z|^2 = |u|^2 |v|^2, and z itself is never formed.
    sizes = np.empty((min(p, q), len(rows)))
    x_squares = np.zeros((p, p))
    y_squares = np.zeros((q, q))
    for at in row_blocks(len(rows), p + q):
        both = factors(at)
        u = both[:p]
        v = both[p:]
        of_u, of_v = _by_step(u**2, v**2)
        np.multiply(of_u, of_v, out=sizes[:, at])
        if with_squares:
            x_squares += (u * (of_v[0] * rows.copies[at])) @ u.T
            y_squares += (v * (of_u[0] * rows.copies[at])) @ v.T
    shrinkage = 1 - rows.leverage
    counted = rows.copies * (scale > 0)  # A row that the covariates fit exactly has no z.
    shrinkages = np.array([counted @ shrinkage, counted.sum()])
    squared_lengths = sizes @ counted
    inner_products = sizes @ (counted * shrinkage)
    units = Units(factors, functools.partial(_shells_of_factors, p=p), sizes, rows.copies)
    return _Sums(
        squared_lengths, inner_products, shrinkages, x_squares, y_squares, summarize(units)
    )


def _of_matrices(
    summarize: Callable[[Units], Overlap], directions: Directions, z: Array, corrected: Array
) -> _Sums:
    """Reduce some units' (units, p, q) products."""
    x_squares = np.tensordot(corrected, corrected, axes=([0, 2], [0, 2]))
    y_squares = np.tensordot(corrected, corrected, axes=([0, 1], [0, 1]))
    if directions is not None:
        z = directions[0].T @ z @ directions[1]
        corrected = directions[0].T @ corrected @ directions[1]
    by_unit = np.moveaxis(corrected, 0, -1)
    sizes = _step_sums(by_unit**2)
    inner_products = _step_sums(by_unit * np.moveaxis(z, 0, -1))
    counted = sizes[0] > _ZERO_SQUARED_LENGTH
    ratios = np.clip(inner_products[0, counted] / sizes[0, counted], 0.0, 1.0)
    shrinkages = np.array([ratios.sum(), len(ratios)])
    units = Units(lambda at: by_unit[..., at], _shells, sizes, np.ones(len(z)))
    return _Sums(
        sizes.sum(axis=1),
        inner_products.sum(axis=1),
        shrinkages,
        x_squares,
        y_squares,
        summarize(units),
    )


def _clusters_products(sample: Sample, some: UnitSums) -> tuple[Array, Array]:
    """Return each occupied cluster's z and its corrected z.

    Woodbury's identity corrects for the means, or an absorbed covariate's, and then for the others.
    """
    occupied = some.products.sums[:, 0, 0] > 0
    own = some.products.sums[occupied]
    sums = own + some.mean_corrections(sample.level_shares).sums[occupied]
    n_fixed = sample.coordinates.n_fixed
    covariates = slice(1, n_fixed)
    x = slice(n_fixed, n_fixed + sample.fit.p)
    y = slice(x.stop, None)
    # A covariate that lies within one cluster leaves it no residual, and so needs no correction.
    of_other_clusters = (1 + _JITTER) * np.eye(n_fixed - 1) - sums[:, covariates, covariates]
    slopes = np.linalg.solve(of_other_clusters, sums[:, covariates, y])
    corrected = sums[:, x, y] + transposed(sums[:, covariates, x]) @ slopes
    return own[:, x, y], corrected


def _replicates_products(rows: RowScores, replicates: Replicates) -> Array:
    """Return each replicate's scaled change in the products' totals."""
    u, v = rows.sets
    total = u @ v.T
    # The second term keeps each replicate's total weight at 1, to first order.
    changes = (factors - 1 for factors in replicates.factors)
    z = np.array([(u * change) @ v.T - total * (change @ rows.shares) for change in changes])
    return np.asarray((replicates.centred(z.T) * np.sqrt(replicates.scales)).T)


def _shells(z: Array) -> Iterator[Array]:
    """Yield the shells of (p, q, units) products, from the last to the first."""
    for k in reversed(range(min(z.shape[:2]))):
        yield np.vstack([z[k, k:], z[k + 1 :, k]])


def _shells_of_factors(factors: Array, p: int) -> Iterator[Array]:
    """Yield the shells of the outer products u v', given each unit's u above its v."""
    u = factors[:p]
    v = factors[p:]
    for k in reversed(range(min(len(u), len(v)))):
        yield np.vstack([u[k] * v[k:], u[k + 1 :] * v[k]])


def _step_sums(cells: Array) -> Array:
    """Sum (p, q, units) values over each step's products: (steps, units)."""
    return np.cumsum([shell.sum(axis=0) for shell in _shells(cells)], axis=0)[::-1]


def _by_step(of_x: Array, of_y: Array) -> tuple[Array, Array]:
    """Sum each set's directions from each step onward."""
    steps = min(len(of_x), len(of_y))
    return _from_step(steps, len(of_x)) @ of_x, _from_step(steps, len(of_y)) @ of_y


@functools.lru_cache(maxsize=2)
def _from_step(n_steps: int, n_directions: int) -> Array:
    """Return the matrix whose row k sums the directions from k onward."""
    return np.triu(np.ones((n_steps, n_directions)))
