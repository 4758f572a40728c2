"""The errors of a classical fit that assume only how the rows were drawn.

This file describes the fit's tables as a `Statistic`: their influence function, from
`delta_method`, and their values in reweighted samples, from `_Refits`. A `Scheme` turns that into
one deviation for each unit, and an estimate's variance is the sum of its squared deviations.
"""

import functools
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from canonpy.core import matching
from canonpy.core.arrays import Array, Mask, batches, descending_ranks, reciprocal, transposed
from canonpy.core.inference import degrees_of_freedom
from canonpy.core.inference.delta_method import STATISTICS, MatrixPerturbations, Response
from canonpy.core.inference.deviations import Deviations, Replicated, Scheme, Statistic
from canonpy.core.inference.reweighting import Reweighted
from canonpy.core.inference.row_scores import RowScores
from canonpy.core.methods.classical import refits
from canonpy.errors import warn

# How many array cells one estimate is taken to need, which sets how many pairs share a pass over
# the rows. Rows are summed piece by piece, but clusters hold all their estimates at once. Few pairs
# at a time suit the cache, though saving a pass over data beyond memory is worth more than that.
_CELLS_FOR_ROWS = 8
_CELLS_IN_MEMORY = 1024
_CELLS_BEYOND_MEMORY = 64
_CLUSTERS_PER_CELL = 16


class DesignBased:
    """The `Variance` that a `Scheme` of deviations gives."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.sample = scheme.sample
        self._squares: dict[tuple[str, int], Array] = {}
        self._max_dfs_by_kind: dict[str, Array] = {}
        self._refits: _Refits | None = None

    @property
    def df(self) -> int:
        """The sampling design's degrees of freedom."""
        return self.sample.df

    @cached_property
    def z_error(self) -> Array:
        """Each correlation's standard error on Fisher's scale."""
        r = self.sample.fit.solution.cancorr
        of_r = self.std_errs(["cancorr"], range(len(r)))["cancorr"][0]
        return np.asarray(of_r * reciprocal(1 - r**2))

    def std_errs(self, names: Collection[str], pairs: range) -> dict[str, Array]:
        """Return the errors of each table."""
        self._work_out(names, pairs)
        return {
            name: np.sqrt(np.column_stack([self._squares[name, pair][0] for pair in pairs]))
            for name in names
        }

    def dfs(self, what: str, pairs: range) -> Array:
        """Return each entry's own df, or fewer if its variable rests on few units."""
        self._work_out([what], pairs)
        with np.errstate(invalid="ignore", over="ignore"):
            own = np.column_stack([self.scheme.dfs(self._squares[what, pair]) for pair in pairs])
        if what == "cancorr":
            return own
        return np.minimum(own, self._max_dfs(what)[:, None])

    def cov_matrices(self, pairs: range) -> Array:
        """Return the covariance of each pair's coefficients."""
        bases = self.sample.delta.bases
        size = len(bases)
        covs = np.empty((len(pairs), size, size))
        for batch in batches(len(pairs), size * max(size, self._cells_per_estimate())):
            statistic = self.statistic(["directions"], pairs[batch])
            summed = self.scheme.total(statistic, functools.partial(_products, size))
            # It is far cheaper to transform the summed matrices to raw coefficients than each unit.
            with np.errstate(invalid="ignore", over="ignore"):
                cov = bases @ np.ascontiguousarray(summed.T) @ bases.T
                covs[batch] = (cov + transposed(cov)) / 2
        return covs

    def _work_out(self, names: Collection[str], pairs: range) -> None:
        """Find the `Deviations.squares` that are not known, as many as fit in each pass."""
        missing = {(name, k) for name in names for k in pairs if (name, k) not in self._squares}
        if not missing:
            return
        missing_names, missing_pairs = zip(*missing, strict=True)
        names = [name for name in names if name in missing_names]
        wanted = range(min(missing_pairs), max(missing_pairs) + 1)
        sizes = [self.sample.delta.n_rows(name) for name in names]
        for batch in batches(len(wanted), sum(sizes) * self._cells_per_estimate()):
            some_pairs = wanted[batch]
            squares = self.scheme.total(self.statistic(names, some_pairs), _squares)
            # The estimates are stacked pair by pair, and table by table within a pair.
            keys = [(name, pair) for pair in some_pairs for name in names]
            ends = np.cumsum(np.tile(sizes, len(some_pairs)))
            self._squares.update(zip(keys, np.split(squares, ends[:-1], axis=1), strict=True))

    def _cells_per_estimate(self) -> int:
        sample = self.sample
        if sample.design is None:
            return _CELLS_FOR_ROWS
        n_clusters = 0 if sample.clusters is None else sample.clusters.n_units
        least = _CELLS_IN_MEMORY if sample.source.in_memory else _CELLS_BEYOND_MEMORY
        return max(n_clusters // _CLUSTERS_PER_CELL, least)

    def statistic(self, names: Sequence[str], pairs: range) -> Statistic:
        """Stack some tables' columns, pair by pair."""
        sample = self.sample
        response = sample.delta.response(names, pairs)

        def changes(reweighted: Reweighted) -> Array:
            if self._refits is None:
                self._refits = _Refits(self.scheme, reweighted)
            return self._refits.changes(names, pairs, response)

        width = sample.coordinates.size
        if sample.clusters is not None:  # Their totals take all the pieces together.
            n_estimates = len(pairs) * sum(sample.delta.n_rows(name) for name in names)
            width = max(width, n_estimates // 2)
        return Statistic(
            influence=functools.partial(_influence, response),
            leverage=RowScores.pair_leverage,
            changes=changes,
            n_spent=sample.count - sample.fit.solution.df,
            width=width,
        )

    def _max_dfs(self, what: str) -> Array:
        """Return the cap on the df of each row of a table: Bell and McCaffrey's, for its regressor.

        For a coefficient, that regressor is the variable's residual on the rest of its set. For a
        loading, it is the variable itself.
        """
        kind = what.replace("cross_", "").removesuffix("_std")
        if kind not in self._max_dfs_by_kind:
            delta = self.sample.delta
            table = delta.bases if kind == "coef" else block_diag(*delta.structures(kind))
            # Each row is now a regressor, as a combination of the directions. Only its direction
            # matters, and the constant and covariates have no part in it.
            table = table * reciprocal(np.abs(table).max(axis=1, keepdims=True))
            table = np.pad(table, [(0, 0), (self.sample.coordinates.n_fixed, 0)])
            own = degrees_of_freedom.of_regressors(self.sample, table)
            self._max_dfs_by_kind[kind] = self.scheme.allowed_dfs(own)
        return self._max_dfs_by_kind[kind]


class _Refits:
    """How each reweighted sample changes the tables, with its pairs matched to the fit's."""

    def __init__(self, scheme: Scheme, reweighted: Reweighted) -> None:
        fit = scheme.sample.fit
        self._structures = scheme.sample.delta.structures("loadings")
        # The first matrix is the full sample's, from which the others' changes are taken.
        cov = refits.adjusted_covariances(fit, reweighted.products)
        parts = [refits.Solved.of(fit, cov[some]) for some in batches(len(cov), 2 * cov[0].size)]
        self._parts = parts
        usable = np.concatenate([part.usable for part in parts])
        directions = np.concatenate([np.hstack(part.directions) for part in parts])
        coef = np.concatenate([part.coef() for part in parts])
        self._tables = {"directions": directions, "coef": coef}
        self._match = matching.Matching.best(matching.similarity(fit.solution, coef))
        ranks = descending_ranks(fit.solution.cancorr)
        self._cancorr = np.concatenate([part.cancorr for part in parts])[:, ranks]
        self._usable: Mask = usable[1:] & usable[0]
        # The samples that have no refit, since they lose a variable.
        self._degenerate = MatrixPerturbations(cov[1:][~self._usable] - cov[0])
        if isinstance(scheme, Replicated) and not self._usable.all():
            warn(
                f"{np.count_nonzero(~self._usable)} of {len(self._usable)} replicates lose a rare "
                "level or value, so their estimates are linear approximations. Merge rare levels."
            )

    def changes(self, names: Sequence[str], pairs: Sequence[int], response: Response) -> Array:
        """Return the (entries, b) changes. Where a variable was lost, the delta method serves."""
        refitted = np.hstack([self._column(name, pair) for pair in pairs for name in names])
        changes = np.empty((refitted.shape[1], len(self._usable)))
        if self._usable.any():
            changes[:, self._usable] = (refitted[1:] - refitted[0]).T
        if not self._usable.all():
            changes[:, ~self._usable] = np.vstack(list(response(self._degenerate)))
        return changes

    def _column(self, name: str, pair: int) -> Array:
        """Return one pair's column of a table in each usable sample: (samples, rows)."""
        if name == "cancorr":
            return self._cancorr[:, pair, None]
        order = self._match.order[:, pair]
        if name not in self._tables:  # A summary needs no others, so they wait until asked for.
            each = [part.refits(self._structures).tables for part in self._parts]
            for other in STATISTICS:
                self._tables[other] = np.concatenate([tables[other] for tables in each])
        column = self._tables[name][np.arange(len(order)), :, order]
        return np.asarray(column * self._match.signs[:, pair, None])


def _influence(response: Response, rows: RowScores, multipliers: Array) -> Iterator[Array]:
    return response(rows.perturbations(multipliers))


@np.errstate(invalid="ignore", over="ignore")  # A pair that ties has no finite errors.
def _squares(deviations: Deviations) -> Array:
    return deviations.squares()


@np.errstate(invalid="ignore", over="ignore")
def _products(size: int, deviations: Deviations) -> Array:
    """Return the covariance matrix of each pair's `size` estimates: (size, size, pairs)."""
    by_pair = deviations.values.reshape(-1, size, len(deviations.copies))
    return np.asarray((by_pair @ transposed(by_pair)).T)
