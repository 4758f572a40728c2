"""The results of the permutation test."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from canonpy.core.arrays import Array
from canonpy.core.resampling.permutation import familywise, stepwise
from canonpy.core.resampling.permutation.tally import ENOUGH_EXCEEDANCES
from canonpy.design.data.rearrangements import read_scheme
from canonpy.errors import checked_keywords
from canonpy.fitted.header import header
from canonpy.fitted.record import FitRecord
from canonpy.jobs import Job
from canonpy.report.document import Facts, Notes, Part, ReportTable, fixed, pvalue
from canonpy.report.summary import Summary
from canonpy.results.defaults import NAMES_IN_BRIEF_HEADER
from canonpy.results.plots.distributions import permutation_distribution
from canonpy.results.printable import Printable
from canonpy.results.resampling.crossval import fixed_settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@checked_keywords
class PermutationResults(Printable):
    """The outcome of `Results.permutation_test`.

    Attributes
    ----------
    n_resamples : int
        The most rearrangements that any pair took. The summary has each pair's.
    """

    def __init__(
        self,
        record: FitRecord,
        n_resamples: int | None,
        blocks: Any,
        groups: Any,
        strata: Any,
        permutations: Any,
        n_jobs: int | None,
        rng: Any,
    ) -> None:
        data = record.data.observations("permutation_test()")
        self._record = record
        self._job = Job("The permutation test", n_jobs)
        scheme = read_scheme(
            record.data, data, n_resamples, blocks, groups, strata, permutations, rng
        )
        self._regrouped = record.regrouped(groups, strata)
        self._scheme = stepwise.suited(scheme, record.fit, data)
        self._test = stepwise.test(record.fit, data, self._scheme, self._job)
        self.n_resamples = max(self._test.counts)

    @property
    def pvalues(self) -> pd.Series:
        """By pair, for the hypothesis that it and all later pairs are zero.

        They never decrease, so they control the familywise error, and none is below
        1 / (`n_resamples` + 1). In a sparse fit, or with no more groups than variables, a later
        pair's is also at least that of its held-out correlation or, in a classical fit, that of the
        robust test.
        """
        return self._record.by_pair(self._pvalues, "pvalue")

    @property
    def statistic(self) -> pd.Series:
        """Each step's observed statistic."""
        observed = np.array([each.observed for each in self._test.steps])
        return self._record.by_pair(observed, "statistic")

    @cached_property
    def _pvalues(self) -> Array:
        """The test's p-values. Some later pairs' are at least those that the summary goes by.

        When a sparse pair selects a few of many correlated variables, it selects them partly for
        their noise. A pair that is fitted in fewer groups than variables takes in what those groups
        share. Removing either leaves a spurious association in the data, which the permuted data
        lack, so the permutation test alone would reject too often. This guard is our own; its
        evidence is in validation/calibration/later_pairs.py and outliers.py.
        """
        pvalues = self._test.pvalues.copy()
        if self._is_guarded:
            least = self._regrouped.verdict.pvalues
            if least is not None:
                pvalues[1:] = np.fmax(pvalues[1:], least[1:])
        return np.maximum.accumulate(pvalues)

    @property
    def _is_guarded(self) -> bool:
        fit = self._record.fit
        scheme = self._scheme
        has_few_groups = scheme.has_groups and scheme.n_units <= len(fit.solution.columns)
        return (fit.method.selects or has_few_groups) and self._record.n_pairs > 1

    @cached_property
    def _variable_pvalues(self) -> Array:
        record = self._record
        data = record.data.observations("variable_pvalues")
        return familywise.pvalues(
            record.fit, data, self._scheme, self._pvalues, self._test.counts, self._job
        )

    @property
    def variable_pvalues(self) -> pd.DataFrame:
        """Variable by pair, the p-values of the cross-loadings, with the sets one under the other.

        Each allows for all the variables of its set, and none is below its pair's. They take a
        refit of every rearrangement, which is done when they are first asked for.
        """
        names = [name for each in self._record.names.values() for name in each]
        index = pd.Index(names, name="variable")
        return pd.DataFrame(self._variable_pvalues, index, self._record.pairs, copy=True)

    def summary(self) -> Summary:
        """Return each pair's statistic and p-value.

        Returns
        -------
        Summary
        """
        facts = [*header(self._record, NAMES_IN_BRIEF_HEADER), ("Permutations", self._describe())]
        parts: list[Part] = [Facts(facts), self._table(), Notes(self._notes())]
        return Summary("Stepwise Permutation Test", parts)

    def plot(self, pair: int = 1, ax: "Axes | None" = None) -> "Axes":
        """Draw one step's permutation distribution, with the observed statistic.

        Parameters
        ----------
        pair : int
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        pair = self._record.check_pair(pair)
        return permutation_distribution(self._record, self._test, pair, ax)

    def _table(self) -> ReportTable:
        record = self._record
        cancorr = record.by_pair(record.solution.cancorr, "r")
        table = pd.concat([cancorr, self.statistic, self.pvalues], axis=1)
        table["n_resamples"] = self._test.counts
        qualifier = record.verdict.qualifier
        columns = {
            "r": (f"{qualifier} r" if qualifier else "corr", fixed(4)),
            "statistic": (self._test.name, fixed(4)),
            "pvalue": ("P", pvalue),
        }
        if self._scheme.stops_early:
            columns["n_resamples"] = ("n_resamples", fixed(0))
        title = f"Tests that this {record.unit} and all later ones are zero"
        return ReportTable.of(title, table, columns, record.unit)

    def _notes(self) -> list[str]:
        record = self._record
        notes = [
            f"Each step removes the earlier {record.unit}s before rearranging the rows "
            "(Winkler et al. 2020)."
        ]
        if self._scheme.stops_early:
            notes.append(
                f"A step ends once {ENOUGH_EXCEEDANCES} rearrangements have reached its statistic "
                "or an earlier step's (Besag and Clifford 1991)."
            )
        if self._is_guarded:
            other = "its held-out correlation" if record.fit.method.overfits else "the robust test"
            notes.append(f"A later {record.unit}'s P is at least that of {other}.")
        if len(record.sets) > 2:
            notes.append(
                "r is the mean of the connected sets' correlations. A small P says that at least "
                "two of them are associated, not that all are."
            )
        if self._scheme.blocks is not None:
            notes.append("Only the association within blocks is tested.")
        if record.fit.search is None:
            notes += fixed_settings(record)
        elif self._test.uses_grid:
            notes.append(
                "The statistic is the largest over the whole grid, which allows for the tuning."
            )
        else:
            notes.append("The statistic does not use the tuned settings, so tuning cannot bias it.")
        return notes

    def _describe(self) -> str:
        """Say how many rearrangements there were, and of what kind."""
        scheme = self._scheme
        how = "shuffles of the rows"
        if scheme.given is not None:
            how = "of your own"
        elif scheme.units is not None:
            units = f"{scheme.n_units} groups" if scheme.has_groups else "rows"
            how = f"sign changes of {units}"
        description = f"{scheme.count} {how}"
        if scheme.stops_early:
            description = f"up to {description}"
        if scheme.blocks is not None:
            description += f", within {scheme.blocks.max() + 1} blocks"
        return description
