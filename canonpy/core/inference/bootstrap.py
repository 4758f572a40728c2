"""The bootstrap: draw resamples, match their pairs to the fit, and keep running sums.

The sampling design draws the resamples; clusters are drawn as in Rao and Wu (1988). Every interval
is a normal interval, so the tables' resampled values need not be kept:

- A coefficient or loading has the resamples' standard deviation, enlarged as `Bootstrap.std_err`
  explains. That enlargement is our own, and validation/calibration/__main__.py measures its
  coverage.
- A correlation's interval is on Fisher's scale, less the bootstrap's estimate of bias. For a
  penalized fit it is centred on the correlations in the rows that each resample left out.
"""

from dataclasses import dataclass

import numpy as np

from canonpy.core import matching
from canonpy.core.arrays import Array, batches, column_norms, descending_ranks, row_blocks
from canonpy.core.dataset import Dataset
from canonpy.core.inference import degrees_of_freedom
from canonpy.core.inference.correlations import fisher_z, z_interval
from canonpy.core.inference.significance import critical_value
from canonpy.core.method import Fit
from canonpy.core.resampling.refits import TABLES, Refits, refitter
from canonpy.core.runner import Runner
from canonpy.core.sampling import Sampling, cluster_totals
from canonpy.core.solution import Solution
from canonpy.errors import CanonpyError

# The weight of a classical fit's squared misalignment in its variance. It was chosen by simulation.
_MISALIGNMENT_WEIGHT = 3
# With fewer than one usable resample in so many, the rest no longer represent the sample.
_MOST_DRAWN_PER_USABLE = 10


@dataclass
class RunningMoments:
    """The running mean and standard deviation of resampled values about their estimate."""

    estimate: Array
    count: int = 0
    total: Array | float = 0.0
    squares: Array | float = 0.0

    def add(self, values: Array) -> None:
        """Take in a batch, which is overwritten."""
        deviations = np.subtract(values, self.estimate, out=values)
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
        about_mean: Array = np.maximum(self.squares - self.count * self.bias**2, 0.0)
        return np.sqrt(about_mean / (self.count - 1))


@dataclass(frozen=True)
class Bootstrap:
    """What the b usable resamples showed, with their s pairs matched to the fit's.

    Attributes
    ----------
    cancorr, redundancy : (b, s) and (b, 2 m, s)
    ranked : (b, s) or None
        The correlations in each resample's own order. The k-th correlation is the k-th largest, so
        its bias shows only here. None if `cancorr` is `out_of_bag`, and so needs no correction.
    tables : RunningMoments
        Those of `TABLES`, one under another.
    selected : (variables, s)
        The share of resamples in which a coefficient is not 0.
    swapped : (s,)
        The share of resamples in which a pair changed rank.
    dfs : dict
        Each statistic's degrees of freedom: the sampling design's, or (variables, 1) for `TABLES`.
    """

    solution: Solution
    cancorr: Array
    ranked: Array | None
    redundancy: Array
    tables: RunningMoments
    selected: Array
    swapped: Array
    dfs: dict[str, Array | float]
    n_degenerate: int

    @property
    def out_of_bag(self) -> bool:
        """Whether the correlations are those in the rows that each resample left out."""
        return self.ranked is None

    @property
    def alignment(self) -> Array:
        """The mean covariance of a resample's variates with the fit's: (sets, s)."""
        solution = self.solution
        mean_coef = solution.stacked("coef") + _one_table(self.tables.bias, "coef")
        # A variable's covariance with the fit's variate is its loading times its sd.
        terms = solution.stacked("loadings") * solution.stacked("sd")[:, None] * mean_coef
        return np.array([terms[span].sum(axis=0) for span in solution.spans])

    def std_err(self, what: str) -> Array:
        """Return the standard error of one statistic."""
        if what not in TABLES:
            return np.asarray(np.std(getattr(self, what), axis=0, ddof=1))
        by_set = self.alignment
        alignment = np.minimum(by_set.mean(axis=0), 1.0)
        # Unit variance shortens a resample that rotates away from the fit, hiding its spread.
        error = _one_table(self.tables.sd, what) / alignment
        if not self.out_of_bag:
            # The fit is itself rotated away from the truth. Sample eigenvalues repel, so resamples
            # rotate less than it did. The error that they miss is in proportion to the estimate.
            sizes = [len(fitted_set.sd) for fitted_set in self.solution.sets]
            misalignment = np.repeat(np.maximum(1 - by_set, 0.0), sizes, axis=0)
            missed = np.sqrt(_MISALIGNMENT_WEIGHT) * misalignment * self.solution.stacked(what)
            error = np.hypot(error / alignment, missed)
        return np.where(np.isnan(self.dfs[what]), np.nan, error)

    def corrected_cancorr(self) -> Array:
        """Return the correlations less their bias."""
        centre, _ = self.interval("cancorr", alpha=1.0)  # An interval of no width.
        return centre

    def interval(self, what: str, alpha: float) -> tuple[Array, Array]:
        """Return normal intervals; those of correlations and shares are corrected for bias."""
        critical = critical_value(alpha, self.dfs[what])
        if what == "cancorr":
            return _fisher_interval(self.solution.cancorr, self.ranked, self.cancorr, critical)
        if what == "redundancy":
            # The square root of a mean squared correlation behaves like a correlation.
            roots = np.sqrt(self.redundancy)
            lower, upper = _fisher_interval(
                np.sqrt(self.solution.redundancy()), roots, roots, critical
            )
            return lower**2, upper**2
        estimate = self.solution.stacked(what)
        half_width = critical * self.std_err(what)
        limit = 1.0 if what.endswith("loadings") else np.inf
        return np.maximum(estimate - half_width, -limit), np.minimum(estimate + half_width, limit)


def resample(
    fit: Fit,
    data: Dataset,
    sampling: Sampling,
    n_resamples: int,
    rng: np.random.Generator,
    run: Runner,
) -> Bootstrap:
    """Resample observations as the sampling design drew them."""
    tally = _Tally(fit.solution)
    cells_per_resample = 4 * max(sampling.n_units, 4 * tally.n_selected.size)
    batch_sizes = [batch.stop - batch.start for batch in batches(n_resamples, cells_per_resample)]
    multipliers = (sampling.draw(size, rng) for size in batch_sizes)
    for refits in run(refitter(fit, data, sampling), multipliers, len(batch_sizes)):
        tally.add(refits)

    n_usable = tally.tables.count
    n_degenerate = n_resamples - n_usable
    if n_usable < max(2, n_resamples / _MOST_DRAWN_PER_USABLE):
        raise CanonpyError(
            f"{n_degenerate} of {n_resamples} resamples were degenerate: they lost a "
            "rare level or value, or had a perfect correlation. Merge rare levels, use fewer "
            "variables, or take out any that is in both sets."
        )
    return Bootstrap(
        solution=fit.solution,
        cancorr=np.concatenate(tally.cancorr),
        ranked=None if fit.method.overfits else np.concatenate(tally.ranked),
        redundancy=np.concatenate(tally.redundancy),
        tables=tally.tables,
        selected=tally.n_selected / n_usable,
        swapped=tally.n_swapped / n_usable,
        dfs={"cancorr": sampling.df, "redundancy": sampling.df, **_table_dfs(fit, data, sampling)},
        n_degenerate=n_degenerate,
    )


class _Tally:
    """What a `Bootstrap` keeps of the batches of refits so far."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        n_pairs = len(solution.cancorr)
        self.tables = RunningMoments(np.vstack([solution.stacked(name) for name in TABLES]))
        self.n_selected = np.zeros((len(solution.columns), n_pairs))
        self.n_swapped = np.zeros(n_pairs)
        self.cancorr: list[Array] = []
        self.ranked: list[Array] = []
        self.redundancy: list[Array] = []

    def add(self, refits: Refits) -> None:
        """Match a batch's pairs and signs to the fit's, and take it in."""
        solution = self._solution
        match = matching.Matching.best(matching.similarity(solution, refits.tables["coef"]))
        aligned = match.aligned(np.concatenate([refits.tables[name] for name in TABLES], axis=1))
        if "selected" in refits.tables:
            self.n_selected += match.reordered(refits.tables["selected"]).sum(axis=0)
        else:  # A fit that is not sparse selects every variable.
            self.n_selected += len(aligned)
        self.tables.add(aligned)
        self.n_swapped += np.sum(match.order != np.arange(len(solution.cancorr)), axis=0)
        self.ranked.append(refits.cancorr[:, descending_ranks(solution.cancorr)])
        self.cancorr.append(match.reordered(refits.cancorr))
        self.redundancy.append(match.reordered(refits.redundancy))


def _one_table(stacked: Array, what: str) -> Array:
    """Pick one of `TABLES` from an array that has them one under another."""
    return np.split(stacked, len(TABLES))[TABLES.index(what)]


def _table_dfs(fit: Fit, data: Dataset, sampling: Sampling) -> dict[str, Array]:
    """Return each variable's degrees of freedom, which are few for a rare level."""
    shares = data.row_weights / data.row_weights.sum()
    of_loadings = []
    of_coef = []
    for index, fitted_set in enumerate(fit.solution.sets):
        values = fit.solution.residuals(fitted_set, data.matrix)
        values = values * np.sqrt(shares)[:, None] / fitted_set.sd
        of_loadings.append(_regressor_dfs(values, shares, data, sampling))
        if fit.method.is_unpenalized(index):
            # A coefficient depends on its variable's residual on the rest of the set. The rows of
            # the pseudo-inverse are proportional to those residuals.
            values = np.linalg.pinv(values).T
        of_coef.append(_regressor_dfs(values / column_norms(values), shares, data, sampling))
    coef = np.concatenate(of_coef)[:, None]
    loadings = np.concatenate(of_loadings)[:, None]
    return dict(zip(TABLES, (coef, coef, loadings, loadings), strict=True))


def _regressor_dfs(values: Array, shares: Array, data: Dataset, sampling: Sampling) -> Array:
    """Return Bell and McCaffrey's df for each column of some weighted (rows, m) regressors."""

    def squares(rows: slice) -> Array:
        """Return the regressors' squares and, last, the weighted constant's."""
        return np.vstack([values[rows].T ** 2, shares[rows]])

    width = values.shape[1]
    clusters = sampling.clusters
    if clusters is None:
        copies = data.row_counts
        blocks = row_blocks(len(data), width)
        by_block = (degrees_of_freedom.power_sums(squares(rows), copies[rows]) for rows in blocks)
        sums = np.asarray(sum(by_block))
    else:
        totals = cluster_totals(squares, width, clusters.of_row, clusters.n_units)
        sums = degrees_of_freedom.power_sums(totals)
    return degrees_of_freedom.bell_mccaffrey(sums, sampling.df)


def _fisher_interval(
    estimate: Array, for_bias: Array | None, draws: Array, critical: Array
) -> tuple[Array, Array]:
    """Return a normal interval on Fisher's scale, whose width comes from the `draws`.

    Its centre is the estimate less the bias of `for_bias` or, without those, the draws' mean.
    """
    z = fisher_z(draws)
    if for_bias is None:
        centre = z.mean(axis=0)
    else:
        centre = np.mean(2 * fisher_z(estimate) - fisher_z(for_bias), axis=0)
    return z_interval(centre, critical * z.std(axis=0, ddof=1))
