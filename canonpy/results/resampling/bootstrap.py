"""The results of the bootstrap."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from canonpy.core.arrays import Array, generator
from canonpy.core.inference.bootstrap import resample
from canonpy.core.sampling import Independent
from canonpy.errors import check_count, check_fraction, checked_keywords, warn
from canonpy.fitted.bootstrapped import Bootstrapped
from canonpy.fitted.header import header
from canonpy.fitted.lines import leading
from canonpy.fitted.record import FitRecord, table_named
from canonpy.fitted.verdict import Errors
from canonpy.jobs import Job
from canonpy.report import classical, fits
from canonpy.report.document import Facts, Notes, Part, ReportTable, interval_headings
from canonpy.report.summary import Summary
from canonpy.results.defaults import NAMES_IN_BRIEF_HEADER
from canonpy.results.plots.distributions import bootstrap_distribution
from canonpy.results.printable import Printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RESAMPLES = 1_000_000
_BY_PAIR = ("cancorr", "redundancy")
# To keep a summary short, a set of over `_MOST_VARIABLES` shows its `_LEADING` ones.
_MOST_VARIABLES = 25
_LEADING = 10


@checked_keywords
class BootstrapResults(Printable):
    """Standard errors and intervals from `Results.bootstrap`.

    Attributes
    ----------
    results : results
        The fit that was resampled.
    units : str
        What was resampled, in words.
    n_resamples : int
        The resamples drawn.
    n_degenerate : int
        Those left out because a variable was constant or redundant in them, or a pair perfect.
    """

    def __init__(
        self, results: Any, record: FitRecord, n_resamples: int, n_jobs: int | None, rng: Any
    ) -> None:
        record.data.need_rows("bootstrap()")
        job = Job("Bootstrap", n_jobs)
        self.n_resamples = check_count("n_resamples", n_resamples, 2, MOST_RESAMPLES)
        data = record.data.dataset("bootstrap()")
        sampling = record.data.sampling()
        if sampling is None:
            sampling = Independent(len(data), data.nobs - record.solution.df, data.counts)
        self.results = results
        self.units = sampling.describe() or "rows"
        self._draws = resample(record.fit, data, sampling, self.n_resamples, generator(rng), job)
        verdict = Bootstrapped(record.verdict, self._draws, self.units)
        self._record = replace(record, verdict=verdict)
        self.n_degenerate = self._draws.n_degenerate
        if self.n_degenerate:
            warn(
                f"{self.n_degenerate} of {self.n_resamples} resamples were degenerate and are left "
                "out: they lost a rare level or value, or had too few distinct rows. Merge rare "
                "levels, use fewer variables, or look for a code such as 99999 among the values."
            )

    @property
    def cancorr(self) -> pd.Series:
        """The correlations less their bootstrap bias.

        That correction cannot undo a penalized fit's overfitting. Such a fit has the out-of-bag
        correlations instead: the mean, over resamples, of those in the rows that were left out.
        """
        return self._record.by_pair(self._draws.corrected_cancorr(), "cancorr")

    @property
    def swapped(self) -> pd.Series:
        """By pair, the share of resamples in which its direction turned up at another rank."""
        return self._record.by_pair(self._draws.swapped, "swapped")

    @property
    def selection(self) -> pd.DataFrame:
        """The share of resamples that gave each variable a weight: (set, variable) by pair.

        It is 1 throughout unless the fit is sparse.
        """
        record = self._record
        tables = {
            name: record.table(name, self._draws.selected[record.spans[name]])
            for name in record.sets
        }
        return pd.concat(tables, names=["set"])

    def std_err(self, what: str = "params") -> pd.Series:
        """Return a statistic's standard error.

        Parameters
        ----------
        what : {"coef", "coef_std", "loadings", "cross_loadings", "cancorr", "redundancy"}
            The first two are also called ``"params"`` and ``"params_std"``.

        Returns
        -------
        Series
            Indexed by pair for correlations, by (pair, measure) for redundancy, and otherwise by
            (pair, set, variable).
        """
        what = table_named(what, others=_BY_PAIR)
        return self._labelled(what, self._draws.std_err(what), "std_err")

    def conf_int(self, what: str = "params", alpha: float = 0.05) -> pd.DataFrame:
        """Return a statistic's intervals; for correlations and redundancy, corrected for bias.

        Parameters
        ----------
        what : {"coef", "coef_std", "loadings", "cross_loadings", "cancorr", "redundancy"}
            The first two are also called ``"params"`` and ``"params_std"``.
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper``, indexed as `std_err` is.
        """
        what = table_named(what, others=_BY_PAIR)
        _, lower, upper, _ = self._errors(what, alpha)
        return pd.concat(
            [self._labelled(what, lower, "lower"), self._labelled(what, upper, "upper")], axis=1
        )

    def summary(self, n_pairs: int = 1, alpha: float = 0.05) -> Summary:
        """Return the intervals of all correlations, and of the leading pairs' other statistics.

        Parameters
        ----------
        n_pairs : int
            How many pairs to show in full.
        alpha : float
            One minus the confidence level.

        Returns
        -------
        Summary
        """
        record = self._record
        n_pairs = check_count("n_pairs", n_pairs, 1, len(record.solution.cancorr))
        resamples = f"{self.n_resamples} of {self.units}; {self.n_degenerate} degenerate, left out"
        parts: list[Part] = [
            Facts([*header(record, NAMES_IN_BRIEF_HEADER), ("Resamples", resamples)]),
            self._correlations_table(alpha),
        ]
        for pair in range(n_pairs):
            for name in record.spans:
                parts += self._variable_tables(name, pair, alpha)
            parts.append(self._redundancy_table(pair, alpha))
        parts.append(Notes(self._notes()))
        return Summary(f"Bootstrap of Canonical {record.unit.title()}s", parts)

    def plot(self, pair: int = 1, alpha: float = 0.05, ax: "Axes | None" = None) -> "Axes":
        """Draw the resampled correlations of one pair, with the estimate and its interval.

        Parameters
        ----------
        pair : int
        alpha : float
            One minus the confidence level.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        pair = self._record.check_pair(pair)
        check_fraction("alpha", alpha)
        return bootstrap_distribution(self._record, self._draws, pair, alpha, ax)

    def _correlations_table(self, alpha: float) -> ReportTable:
        record = self._record
        estimate, *errors = self._estimates("cancorr", record.solution.cancorr[None], alpha)[:, 0]
        values = [estimate, self._draws.corrected_cancorr(), *errors, self._draws.swapped]
        corrected = "out-of-bag" if self._draws.out_of_bag else "corrected"
        headings = ["corr", corrected, "std err", *interval_headings(alpha), "swapped"]
        table = pd.DataFrame(np.column_stack(values), record.pairs, headings)
        return fits.plain(record.strength_title, table, record.unit)

    def _variable_tables(self, name: str, pair: int, alpha: float) -> list[ReportTable]:
        """Tabulate one set's raw coefficients, and its loadings, on a pair numbered from 0."""
        record = self._record
        solution = record.solution
        is_sparse = record.fit.method.selects
        span = record.spans[name]
        rows = np.arange(span.start, span.stop)
        whose = record.labels.in_sentence(name)
        if len(rows) > _MOST_VARIABLES:
            sizes = np.abs(solution.stacked("loadings")[rows, pair])
            if is_sparse:  # No loading is above 1, so this puts the selected variables first.
                sizes = sizes + solution.stacked("selected")[rows, pair]
            rows = rows[leading(sizes, _LEADING)]
            whose = f"the {_LEADING} leading variables of {whose}"
        names = [record.shown[name][at] for at in rows - span.start]
        tables = []
        for what, words in (("coef", "raw coefficients"), ("loadings", "loadings")):
            estimates = self._estimates(what, solution.stacked(what), alpha)[:, rows, pair]
            title = f"{record.unit.capitalize()} {pair + 1}: {words} of {whose}"
            table = fits.estimates(title, names, estimates.T, alpha)
            if is_sparse and what == "coef":
                table = classical.with_shares(table, "selected", self._draws.selected[rows, pair])
            tables.append(table)
        return tables

    def _redundancy_table(self, pair: int, alpha: float) -> ReportTable:
        record = self._record
        shares = self._estimates("redundancy", record.solution.redundancy(), alpha)[:, :, pair]
        title = f"{record.unit.capitalize()} {pair + 1}: redundancy"
        return fits.estimates(title, record.share_titles, shares.T, alpha)

    def _notes(self) -> list[str]:
        unit = self._record.unit
        method = self._record.fit.method
        notes = [
            "Intervals are normal intervals from the bootstrap standard error. Those of "
            "correlations and redundancy are corrected for bias, which shifts them down.",
            f"'swapped' is the share of resamples in which a {unit}'s direction turned up "
            "at another rank. Where it is high, its coefficients are not well determined.",
        ]
        if self._draws.out_of_bag:
            treatment = "estimated anew" if method.estimates_settings() else "held fixed"
            notes += [
                f"The settings are {treatment}.",
                "The out-of-bag correlations are those in the rows that each resample left out.",
                f"Where a {unit} does not replicate, in the out-of-bag rows or in the fit's "
                "held-out ones, its interval and those of its variables reach 0.",
                "A resample in which a penalized column does not vary is kept, with a coefficient "
                "and a loading of 0 for that column.",
            ]
        if method.selects:
            notes.append("'selected' is the share of resamples that gave the variable a weight.")
        if np.isnan(self._draws.dfs["coef"]).any():
            notes.append("A variable that rests on a single row or cluster has no standard error.")
        return notes

    def _errors(self, what: str, alpha: float) -> Errors:
        check_fraction("alpha", alpha)
        errors = self._record.verdict.errors(what, range(self._record.n_pairs), alpha)
        assert errors is not None
        return errors

    def _estimates(self, what: str, estimate: Array, alpha: float) -> Array:
        """Stack an estimate, its standard error and its interval's ends: (4, rows, pairs)."""
        errors = self._errors(what, alpha)
        return np.stack([estimate, errors.std_err, errors.lower, errors.upper])

    def _labelled(self, what: str, values: Array, name: str) -> pd.Series:
        if what == "cancorr":
            return self._record.by_pair(values.ravel(), name)
        if what != "redundancy":
            return self._record.long(values, name)
        index = pd.MultiIndex.from_product(
            [self._record.pairs, self._record.share_names], names=[self._record.unit, "measure"]
        )
        return pd.Series(values.T.flatten(), index, name=name)
