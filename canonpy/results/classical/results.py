"""The results of a classical fit."""

from typing import Any

import numpy as np
import pandas as pd

from canonpy.core.inference import significance
from canonpy.core.inference.inference import Inference
from canonpy.errors import (
    check_choice,
    check_count,
    check_flag,
    check_fraction,
    checked_keywords,
    warn,
)
from canonpy.fitted.influence import influence_of
from canonpy.fitted.record import table_named
from canonpy.report.summary import Summary
from canonpy.results.classical import tables
from canonpy.results.classical.groups import GroupComparison
from canonpy.results.classical.hypotheses import Hypotheses
from canonpy.results.classical.regressions import RegressionResults
from canonpy.results.classical.rotation import RotationResults
from canonpy.results.classical.summary import summarize
from canonpy.results.classical.terms import TermTable
from canonpy.results.defaults import DEFAULT_ALPHA
from canonpy.results.diagnostics import Diagnostics
from canonpy.results.two_sets import TwoSetResults


@checked_keywords
class CCAResults(TwoSetResults):
    """The results of `CCA.fit`: everything in `TwoSetResults`, with tests and standard errors."""

    @property
    def cov_type(self) -> str:
        """The covariance type behind the standard errors."""
        return self._inference.cov_type

    @property
    def df_resid(self) -> int:
        """The t tests' largest df: rows less covariates less 1, or clusters less strata."""
        return self._inference.df

    @property
    def params(self) -> pd.Series:
        """Raw coefficients, indexed by (pair, set, variable)."""
        return self._record.long(self._record.solution.stacked("coef"), "coef")

    @property
    def bse(self) -> pd.Series:
        """Standard errors of `params`, of the type `cov_type`."""
        return self._record.long(self._inference.std_err("coef", self._inference.pairs), "std_err")

    @property
    def tvalues(self) -> pd.Series:
        """`params` divided by `bse`."""
        return self.summary_frame()["t"]

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`."""
        return self.summary_frame()["pvalue"]

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return confidence intervals of `params`.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper``, indexed by (pair, set, variable).
        """
        intervals = self.summary_frame(alpha)[["ci_lower", "ci_upper"]]
        return intervals.set_axis(["lower", "upper"], axis=1)

    def summary_frame(
        self, alpha: float = 0.05, *, what: str = "params", n_pairs: int | None = None
    ) -> pd.DataFrame:
        """Return the pairs' estimates, with their errors, tests and intervals.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        what : {"coef", "coef_std", "loadings", "cross_loadings"}
            Raw or standardized coefficients, also called ``"params"`` and ``"params_std"``, or
            correlations with a variate. Only the first has conditional errors: under the default
            `cov_type`, the others take the larger of the asymptotic and robust ones. Outside
            the conditional table, a variable is significant only if its pair is.
        n_pairs : int, optional
            How many leading pairs to return; by default, all. Robust errors take time in
            proportion to this.

        Returns
        -------
        DataFrame
            ``coef`` (the estimate), ``std_err``, ``t``, ``pvalue``, ``ci_lower`` and ``ci_upper``,
            indexed by (pair, set, variable). With jackknife or replicate errors, each estimate has
            its own degrees of freedom, up to `df_resid`. A variable that rests on a single row or
            cluster has NaN.
        """
        check_fraction("alpha", alpha)
        inference = self._inference
        name = table_named(what)
        pairs = range(self._record.count_pairs(n_pairs, self.n_pairs))
        table = inference.table(name, alpha, pairs)
        table = table.reshape(len(significance.T_TABLE), -1)
        index = self._record.long_index(len(pairs))
        frame = pd.DataFrame(table.T, index, significance.T_TABLE, copy=False)
        rules = inference.rubin(name, pairs)
        if rules is not None:  # The fit is pooled over imputations.
            frame["df"] = rules.df.T.ravel()
            frame["fmi"] = rules.fmi.T.ravel()
        return frame

    def cov_params(self, pair: int = 1) -> pd.DataFrame:
        """Return the covariance matrix of one pair's coefficients, x variables first.

        Conditional errors describe each set given the other, so their block between the sets is 0.

        Parameters
        ----------
        pair : int

        Returns
        -------
        DataFrame
        """
        names = self.x_names + self.y_names
        cov = self._inference.cov(self._record.check_pair(pair) - 1)
        return pd.DataFrame(cov, names, names)

    def t_test(self, hypotheses: Any, pair: int = 1) -> Any:
        """Test linear hypotheses about one pair's coefficients, one at a time.

        If the pair is not significant at 0.05, no p-value is below its own, under any `cov_type`.

        Parameters
        ----------
        hypotheses : str, array_like or tuple
            As in statsmodels: ``"benzene = oxylene, mtbe = 0"``, a matrix with a column for each
            variable of `cov_params`, or that matrix and the constants. A factor's name alone tests
            all its columns against 0.
        pair : int

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return Hypotheses(self._record, hypotheses, pair).one_by_one()

    def wald_test(self, hypotheses: Any, pair: int = 1, *, scalar: bool = True) -> Any:
        """Test linear hypotheses about one pair's coefficients jointly, by an F test.

        If the pair is not significant at 0.05, the p-value is not below its own. For the hypotheses
        that a whole set has no weight, the result is the pair's own test.

        Parameters
        ----------
        hypotheses : str, array_like or tuple
            As for `t_test`.
        pair : int
        scalar : bool
            As in statsmodels: if False, the statistic is a 1 x 1 array and not a number.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        scalar = check_flag("scalar", scalar)
        test = Hypotheses(self._record, hypotheses, pair).jointly()
        if not scalar:
            test.statistic = test.fvalue = np.atleast_2d(test.fvalue)
        return test

    def f_test(self, hypotheses: Any, pair: int = 1) -> Any:
        """Test linear hypotheses jointly. This is statsmodels' other name for `wald_test`.

        Parameters
        ----------
        hypotheses : str, array_like or tuple
            As for `t_test`.
        pair : int

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return self.wald_test(hypotheses, pair)

    def cancorr_table(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the correlations with SAS's columns and a bias-corrected interval.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            By pair: ``cancorr``, ``adj_cancorr`` (Lawley's; NaN where SAS prints none),
            ``std_err``, ``r_squared``, ``eigenvalue``, ``proportion``, ``cumulative``,
            ``ci_lower`` and ``ci_upper``. Sample correlations are biased upward, so the interval
            is shifted down; it reaches 0 for a pair that is not significant. Under the
            first two covariance types, ``std_err`` is SAS's, and the interval takes the larger of
            it and the robust error. Under the others, both follow the design.
        """
        return tables.correlations_of(self._inference, alpha)

    def sequential_tests(self, method: str | None = None) -> pd.DataFrame:
        """Test, for each pair, that it and all later pairs are zero.

        Parameters
        ----------
        method : {"rao", "bartlett", "robust"}, optional
            The default is Rao's F, or the robust test under robust, cluster or replicate errors.
            The first two assume independent, normal rows whatever `cov_type` is, so under those
            three their ``kind`` is ``"not valid"``. The robust test follows the fit's design, and
            needs the rows.

        Returns
        -------
        DataFrame
            By pair: ``value`` (Wilks' lambda, or the sum of squared correlations), ``F``,
            ``df_num``, ``df_denom``, ``pvalue`` and ``kind``. Bartlett's has ``value``, ``chi2``,
            ``df`` and ``pvalue``. A file of release 0.1.0 keeps its Kleibergen-Paap tests.
        """
        if method in ("rao", "bartlett"):
            self._record.info.refuse_ordered(f"The normal-theory test {method!r}")
        return tables.sequential(self._inference, method)

    def multivariate_tests(self, hotelling: str = "mckeon") -> pd.DataFrame:
        """Test that all pairs are zero, by the four classical statistics.

        Parameters
        ----------
        hotelling : {"mckeon", "pillai-samson"}
            The F approximation of the Hotelling-Lawley trace: SAS's or Stata's. McKeon's holds its
            level better in small samples.

        Returns
        -------
        DataFrame
            Rows ``wilks``, ``pillai``, ``hotelling_lawley`` and ``roy``, with the columns of
            `sequential_tests` and ``exact_pvalue``. Roy's F is only an upper bound, so read its
            exact p-value; the others have one where their F is exact. These tests assume
            independent, normal rows, so under robust, cluster or replicate errors only ``value``
            is given.

        References
        ----------
        Chiani (2016). Distribution of the largest root of a matrix for Roy's test in multivariate
        analysis of variance. Journal of Multivariate Analysis 143, 467-471.
        """
        return tables.multivariate(self._inference, hotelling)

    def redundancy_tests(self, standardized: bool = True) -> pd.DataFrame:
        """Test whether each set explains any of the other's variance.

        Parameters
        ----------
        standardized : bool
            Whether every variable counts equally, as in `redundancy`.

        Returns
        -------
        DataFrame
            By the set that is explained: ``redundancy``, summed over all pairs; ``adjusted``, by
            Ezekiel's formula for independent rows; Miller's ``F``, which is vegan's pseudo-F; and
            ``pvalue``. That is not from an F table: it is the robust test's, which follows the
            fit's design. A fit without rows has NaN there, and warns.
        """
        self._record.info.refuse_ordered("redundancy_tests()")
        return tables.redundancy(self._inference, check_flag("standardized", standardized))

    def n_significant(self, alpha: float = 0.05) -> int:
        """Count the pairs before the first sequential test that does not reject.

        The test is the robust one under every `cov_type`, or Rao's if the model has no rows.

        Parameters
        ----------
        alpha : float
            The level of each test.

        Returns
        -------
        int
        """
        check_fraction("alpha", alpha)
        tests = self._inference.tests
        count = self._record.verdict.n_established(alpha)
        if count < self.n_pairs and np.isnan(tests.pvalue[count]):
            warn(
                f"Pair {count + 1} cannot be tested ({tests.kind[count]}), so the count stops "
                "there. That is no evidence that the pair is zero. Fit the model again from "
                "its data."
            )
        return count

    def term_tests(self, blocks: Any = None) -> TermTable:
        """Test whether each variable, factor or interaction adds anything to the rest of its set.

        Parameters
        ----------
        blocks : dict, optional
            Named lists of one set's terms, each to be tested as one, such as
            ``{"solvents": ["benzene", "toluene"]}``. They follow their set's terms.

        Returns
        -------
        DataFrame
            By (set, term): ``pillai`` and ``wilks``; Pillai's ``F``, ``df_num``, ``df_denom`` and
            ``normal_pvalue``, which assume independent, normal rows; ``pvalue``, the robust test
            under the fit's design, or Rao's F if the model has no rows; ``cancorr_without``, the
            first correlation without the term; and ``unique`` and ``common``, its parts of the
            first pair's r-squared. It also has ``summary()``.

        References
        ----------
        Nimon, Henson and Gates (2010). Revisiting interpretation of canonical correlation analysis.
        Multivariate Behavioral Research 45, 702-724.
        """
        return TermTable.of(self._record, blocks)

    def influence(self, pair: int = 1) -> pd.DataFrame:
        """Return how a pair changes when each row or, with groups, each cluster is left out.

        Parameters
        ----------
        pair : int

        Returns
        -------
        DataFrame
            By row label or cluster: ``cancorr_without``, and ``max_loading_change``, the largest
            change in any loading of either set.
        """
        return influence_of(self._record, self._record.check_pair(pair) - 1)

    def regressions(self, of: str = "y") -> RegressionResults:
        """Regress each variable of one set on the whole other set and the covariates.

        Robust, cluster and replicate errors carry over, and then need the rows.

        Parameters
        ----------
        of : {"y", "x"}
            The set whose variables are the responses.

        Returns
        -------
        RegressionResults
        """
        check_choice("of", of, ("y", "x"))
        self._record.info.require_one_table("regressions()")
        self._record.info.refuse_ordered("regressions()")
        return RegressionResults(self._record, of)

    def compare_groups(self, by: Any) -> "GroupComparison[CCAResults]":
        """Fit each group, and test for each pair whether its correlation and its loadings differ.

        Each group is a subpopulation under this fit's design and covariance type, with the same
        columns and its own adjustment for the covariates. Groups may share clusters.

        Parameters
        ----------
        by : column name or array_like
            Each row's group, of which there are from 2 to 20.

        Returns
        -------
        GroupComparison

        Examples
        --------
        >>> import canonpy as cp
        >>> results = cp.CCA.from_formula("BMI + Pulse ~ Age + Poverty", cp.datasets.nhanes()).fit()
        >>> comparison = results.compare_groups("Gender")
        >>> list(comparison.fits)
        ['female', 'male']
        >>> comparison.tests.columns.tolist()
        ['cancorr_pvalue', 'pattern_pvalue', 'congruence']
        """
        return GroupComparison(self._record, by, CCAResults)

    def diagnostics(self) -> Diagnostics:
        """Return `CCA.diagnostics`, with this fit's labels and with advice for its `cov_type`.

        Returns
        -------
        Diagnostics
        """
        rows = self._record.data.need_rows("diagnostics()")
        return Diagnostics(rows, self._record.labels, self.cov_type)

    def rotate(self, n_pairs: int | None = None, *, normalize: bool = True) -> RotationResults:
        """Rotate the leading pairs by varimax on both sets' loadings together.

        Parameters
        ----------
        n_pairs : int, optional
            The default is the significant pairs, and at least two.
        normalize : bool
            Whether to give every variable equal weight first (Kaiser), as R's ``varimax`` does.

        Returns
        -------
        RotationResults
        """
        n_significant = self._record.verdict.n_established(DEFAULT_ALPHA)
        default = min(max(n_significant, 2), self.n_pairs)
        normalize = check_flag("normalize", normalize)
        return RotationResults(self._record, self._record.count_pairs(n_pairs, default), normalize)

    def summary(
        self,
        n_pairs: int | None = None,
        alpha: float = 0.05,
        *,
        cutoff: float = 0.35,
        max_variables: int | None = None,
    ) -> Summary:
        """Return the correlations, tests, loadings, coefficient tables and redundancy.

        Parameters
        ----------
        n_pairs : int, optional
            How many pairs to show in full. The default is the significant ones, and at least one;
            at most five if a set has over 30 variables.
        alpha : float
            The level of the tests, and one minus that of the intervals.
        cutoff : float
            Loadings beyond this size are starred, if their pair is significant.
        max_variables : int, optional
            The most to show of each set, by size. The default is all of a set of up to 30, and
            12 of a larger one.

        Returns
        -------
        Summary
        """
        check_fraction("alpha", alpha)
        check_fraction("cutoff", cutoff, closed=True)
        if max_variables is not None:
            check_count("max_variables", max_variables)
        return summarize(self._record, n_pairs, alpha, cutoff, max_variables)

    @property
    def _inference(self) -> Inference:
        return self._record.inference
