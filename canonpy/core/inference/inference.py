"""A classical fit's errors and tests, under any covariance type, pooled or not, live or saved.

`Inference` computes no variance itself. Each reported number is made in three steps:

1. The covariance type names one or more `Variance` estimators, and the largest error is taken.
2. If the fit is pooled over imputations, Rubin's rules add the variance between them.
3. If the tests of dimension do not establish a pair, its intervals are extended to 0, and its
   variables' p-values are no smaller than its own. Stata's conditional table is left as it is.

validation/calibration/__main__.py and variables.py measure the coverage and level of the result.
"""

import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from canonpy.core.arrays import Array
from canonpy.core.inference import correlations, dimension, normal_theory, significance
from canonpy.core.inference.cov_types import COV_TYPES, SCHEMES, CovType, Estimator
from canonpy.core.inference.delta_method import STATISTICS, DeltaMethod, estimates
from canonpy.core.inference.design_based import DesignBased
from canonpy.core.inference.deviations import Scheme
from canonpy.core.inference.normal_theory import NormalTheory
from canonpy.core.inference.pooled import BetweenImputations, Rubin, WithinImputations
from canonpy.core.inference.sample import Sample
from canonpy.core.inference.significance import FTests
from canonpy.core.inference.stored import Stored
from canonpy.core.inference.variance import Variance
from canonpy.core.methods.classical import ClassicalFit

# Limits on what `to_store` works out and keeps.
_MOST_SAVING_WORK = 2e9  # Rows times squared variables times pairs: about a tenth of a second.
_SAVING_ALPHA = 0.05  # The pairs that are significant at the default level are always kept.
_BRIEF_PAIRS = 5  # As many as the summary of a large fit shows.
_MOST_COV_CELLS = 4_100_000  # All pairs of 100 + 100 variables, which take 22 MB.
_SCHEME_NOTES = {
    "jackknife": "They are from the jackknife, with each estimate's own degrees of freedom.",
    "linearized": "They are linearized (sandwich) errors.",
}


@dataclass(frozen=True)
class Inference:
    """Takes each error from the estimators that its `CovType` names. Pairs are numbered from 0.

    Attributes
    ----------
    fit : ClassicalFit
    cov_type : str
    samples : tuple of Sample
        The rows of each imputation, or of the one table. A fit of moments alone has none.
    departures : (M, p + q, p + q) or None
        Those of a pooled fit's imputations.
    stored : Stored or None
        What a saved file has in place of `samples`.
    variance : str
        One of `SCHEMES`, or "" if a saved file does not say.
    """

    fit: ClassicalFit
    cov_type: str
    samples: tuple[Sample, ...] = ()
    departures: Array | None = None
    stored: Stored | None = None
    variance: str = "jackknife"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle without what can be worked out again, and without a source beyond memory."""
        samples = self.samples
        stored = self.stored
        if samples and not samples[0].source.in_memory:
            samples = ()
            stored = self.to_store()
        return Inference, (self.fit, self.cov_type, samples, self.departures, stored, self.variance)

    @property
    def kind(self) -> CovType:
        """The covariance type."""
        return COV_TYPES[self.cov_type]

    @cached_property
    def schemes(self) -> list[Scheme]:
        """The way to find each sample's deviations."""
        return [SCHEMES[self.variance](sample) for sample in self.samples]

    @cached_property
    def estimators(self) -> dict[Estimator, Variance]:
        """The variance estimators at hand. Only rows, or a saved file, give "design_based"."""
        estimators: dict[Estimator, Variance] = {
            "conditional": NormalTheory(self.fit, conditional=True),
            "normal": NormalTheory(self.fit),
        }
        by_sample = [DesignBased(scheme) for scheme in self.schemes]
        if self.stored is not None:
            estimators["design_based"] = self.stored
        elif len(by_sample) == 1:
            estimators["design_based"] = by_sample[0]
        elif by_sample:
            estimators["design_based"] = WithinImputations(by_sample)
        return estimators

    @cached_property
    def between(self) -> BetweenImputations | None:
        """What imputation adds to every error and test, if the fit is pooled."""
        return None if self.departures is None else BetweenImputations(self.fit, self.departures)

    @property
    def pairs(self) -> range:
        """All the pairs."""
        return range(len(self.fit.solution.cancorr))

    @property
    def df(self) -> int:
        """The degrees of freedom of t, for an estimate that has none of its own."""
        return self._reported.df

    @property
    def units(self) -> str:
        """The sampling design's units and degrees of freedom in words, if they are not the rows."""
        if not self._units:
            return ""
        return f"{self._units}, {self.df} degrees of freedom"

    @property
    def scheme_note(self) -> str:
        """A sentence on the choice of ``variance``, if the covariance type offers one."""
        if self.kind.reported != "design_based":
            return ""
        return _SCHEME_NOTES.get(self.variance, "")

    def describe(self) -> str:
        """Return the summary's line about the covariance type."""
        return f"{self.cov_type}: {self.units}" if self.units else self.cov_type

    @property
    def skewness(self) -> Array | None:
        """Each variable's skewness, averaged over any imputations, if the rows were ever seen."""
        if not self.samples:
            return None if self.stored is None else self.stored.skewness
        return np.asarray(np.mean([sample.skewness() for sample in self.samples], axis=0))

    # The tests of dimension.

    @cached_property
    def tests(self) -> FTests:
        """The sequential tests that decide how many pairs there are: robust ones, or else Rao's."""
        if self.stored is not None:
            return self.stored.tests
        if not self.samples:
            return self.rao_tests()
        return dimension.sequential(self.samples, self._pool)

    def overall_pvalue(self) -> float:
        """Return the first of the `tests` alone, which is quicker."""
        if not self.samples:
            return float(self.tests.pvalue[0])
        return dimension.first_step(self.samples, self._pool)

    @property
    def _pool(self) -> dimension.Pool | None:
        return None if self.between is None else self.between.pool

    @property
    def test_name(self) -> str:
        """The name of `tests`, as ``sequential_tests`` takes it."""
        if self.stored is not None:
            return self.stored.test_name
        return "robust" if self.samples else "rao"

    @cached_property
    def pair_pvalues(self) -> Array:
        """The least level at which each pair is established: the largest p-value up to it."""
        return np.maximum.accumulate(np.nan_to_num(self.tests.pvalue, nan=1.0))

    def n_significant(self, alpha: float) -> int:
        """Count the pairs before the first test that does not reject."""
        return significance.leading_rejections(self.tests.pvalue, alpha)

    @property
    def n_by_step(self) -> Array:
        """The n of each step of the normal-theory tests."""
        if self.between is None:
            return np.full(len(self.pairs), float(self.fit.n))
        return self.between.effective_rows

    def rao_tests(self) -> FTests:
        """Return the sequential tests of normal theory."""
        fit = self.fit
        tests = significance.rao(fit.solution.cancorr, self.n_by_step, fit.p, fit.q)
        return tests if self.between is None else self.between.with_fewer_df(tests, slice(None))

    def multivariate_tests(self, mckeon: bool) -> FTests:
        """Return the four tests of normal theory that all pairs are zero."""
        fit = self.fit
        n = float(self.n_by_step[0])
        tests = significance.multivariate(fit.solution.cancorr, n, fit.p, fit.q, mckeon)
        return tests if self.between is None else self.between.with_fewer_df(tests, slice(1))

    # The correlations.

    @property
    def z_error(self) -> Array:
        """Each correlation's reported standard error, on Fisher's scale."""
        return self._pooled_z_error(self._reported.z_error)

    @property
    def interval_z_error(self) -> Array:
        """The error of the correlations' intervals: never less than the sampling design's."""
        return self.largest_z_error(self._estimator_names("cancorr"))

    def largest_z_error(self, names: tuple[Estimator, ...]) -> Array:
        """Return the largest of some estimators' errors, on Fisher's scale."""
        errors = [estimator.z_error for estimator in self._available(names)]
        return self._pooled_z_error(functools.reduce(np.fmax, errors))

    def cancorr_interval(self, alpha: float) -> tuple[Array, Array]:
        """Return the correlations' intervals.

        No correction removes all the bias of a correlation that is truly 0, so the test decides
        whether an interval may exclude 0.
        """
        fit = self.fit
        critical = significance.critical_value(alpha, self.dfs("cancorr", self.pairs)).ravel()
        r = fit.solution.cancorr
        lower, upper = correlations.interval(
            r, self.interval_z_error, critical, fit.n, fit.p, fit.q
        )
        lower[self.n_significant(alpha) :] = 0.0
        return lower, upper

    # The tables of `STATISTICS`, as (rows, pairs).

    def has_errors(self, what: str) -> bool:
        """Say whether a table has errors. A file of format 1 has them only for "coef"."""
        return self.stored is None or what in self.stored.errors

    def lacking_note(self) -> str:
        """Return a note if a saved fit lacks the robust errors of its later pairs."""
        stored = self.stored
        if stored is None or stored.test_name != "robust" or self.cov_type != "conditional":
            return ""
        n_kept = stored.errors["coef"].shape[1]
        if n_kept == len(self.pairs):
            return ""
        return (
            f"From pair {n_kept + 1} on, the errors of coefficients and loadings assume normal "
            "rows, since their robust errors were not kept. Fit the rows with CCA for those."
        )

    def std_err(self, what: str, pairs: range) -> Array:
        """Return the reported errors."""
        return self._pooled(self._complete_std_err(what, pairs), what, pairs)

    def unconditional_std_err(self, what: str, pairs: range) -> Array:
        """Return errors that allow for the other set's variate being estimated."""
        return self._pooled(self._largest(self.kind.unconditional, what, pairs), what, pairs)

    def dfs(self, what: str, pairs: range) -> Array:
        """Return the entries' degrees of freedom, to broadcast. NaN marks a row without a test."""
        rules = self.rubin(what, pairs)
        return self._complete_dfs(what, pairs) if rules is None else rules.df

    def rubin(self, what: str, pairs: range) -> Rubin | None:
        """Return Rubin's rules for a table or for "cancorr", if the fit is pooled."""
        if self.between is None:
            return None
        if what == "cancorr":
            return self._of_cancorr(self._reported.z_error)
        errors = self._complete_std_err(what, pairs)
        return self.between.of_table(errors, self._complete_dfs(what, pairs), what, pairs)

    def table(self, what: str, alpha: float, pairs: range) -> Array:
        """Return `gated_table`, but for the conditional table, which is Stata's as it stands."""
        if what == "coef" and self.kind.reported == "conditional":
            return self._t_table(what, alpha, pairs)
        return self.gated_table(what, alpha, pairs)

    def gated_table(self, what: str, alpha: float, pairs: range) -> Array:
        """Return `significance.T_TABLE` for one table: (6, pairs, rows).

        If a pair is not established, none of its variables can be a finding. Their p-values are
        raised to the pair's, and their intervals are extended to 0.
        """
        table = self._t_table(what, alpha, pairs)
        _, _, _, pvalue, lower, upper = table  # Views, which are changed in place.
        pair_pvalues = self.pair_pvalues[pairs.start : pairs.stop, None]
        unestablished = pair_pvalues >= alpha
        # A null pair's cross-loadings are all 0, so its test comes before theirs at any level.
        gated = unestablished | what.endswith("cross_loadings")
        np.maximum(pvalue, np.where(gated, pair_pvalues, 0.0), out=pvalue)
        lower[:], upper[:] = significance.reaching_zero(lower, upper, unestablished)
        return table

    def cov(self, pair: int) -> Array:
        """Return the covariance of one pair's coefficients."""
        cov: Array = self._reported.cov_matrices(range(pair, pair + 1))[0]
        return cov if self.between is None else cov + self.between.cov(pair)

    def wald(self, statistic: float, size: int, df: float) -> tuple[float, float]:
        """Return F and its denominator df, for `size` hypotheses about the coefficients."""
        if self.kind.assumes_normality:
            return statistic / size, df
        return significance.hotelling(statistic, size, df)

    def to_store(self, brief: bool = False) -> Stored | None:
        """Work out what a file must keep of the rows' evidence, before any pooling.

        If `brief`, a large fit under normal theory keeps little more than its summary shows.
        """
        if not self.samples:
            return self.stored
        estimator = self.estimators["design_based"]
        size = self.fit.p + self.fit.q
        if self.kind.reported == "design_based":
            pairs = self.pairs
            with_cov = pairs[: max(_MOST_COV_CELLS // size**2, 1)]
        else:
            pairs = self._pairs_to_store(brief)
            with_cov = range(0)
        errors = estimator.std_errs(STATISTICS, pairs)
        dfs = {name: estimator.dfs(name, pairs) for name in STATISTICS}
        dfs["cancorr"] = estimator.dfs("cancorr", self.pairs)
        return Stored(
            df=estimator.df,
            units=self._units,
            test_name=self.test_name,
            tests=self.tests,
            z_error=estimator.z_error,
            errors=errors,
            table_dfs=dfs,
            covs=estimator.cov_matrices(with_cov),
            skewness=self.skewness,
        )

    def _pairs_to_store(self, brief: bool) -> range:
        """Choose the leading pairs, where design-based errors are only a floor under the others."""
        n_needed = self.n_significant(_SAVING_ALPHA)
        if brief:
            n_needed = min(n_needed, _BRIEF_PAIRS)
        n_affordable = 0
        if "design_based" in self.kind.unconditional:
            work_per_pair = self.fit.n * (self.fit.p + self.fit.q) ** 2
            n_affordable = int(_MOST_SAVING_WORK / work_per_pair)
        return self.pairs[: max(n_affordable, n_needed, 1)]

    @property
    def _reported(self) -> Variance:
        return self.estimators[self.kind.reported]

    @property
    def _units(self) -> str:
        if self.stored is not None:
            return self.stored.units
        return self.samples[0].units if self.samples else ""

    def _available(self, names: tuple[Estimator, ...]) -> list[Variance]:
        return [self.estimators[name] for name in names if name in self.estimators]

    def _t_table(self, what: str, alpha: float, pairs: range) -> Array:
        values = estimates(self.fit, what)[:, pairs.start : pairs.stop].T
        errors = self.std_err(what, pairs).T
        table = significance.t_table(values, errors, self.dfs(what, pairs).T, alpha)
        limits = table[4:]
        lower, upper = limits
        if what in ("loadings", "level_loadings"):
            # A fitted variate is rotated away from the true one, which shrinks its loadings by
            # about sqrt(1 + rotation variance). The interval's outer end is moved out by as much.
            sizes = [len(each) for each in DeltaMethod(self.fit).structures(what)]
            by_set = normal_theory.rotation_variances(self.fit, pairs)
            rotation_variance = np.repeat(by_set, sizes, axis=0).T
            with np.errstate(invalid="ignore"):
                shrinkage = np.nan_to_num(values * (np.sqrt(1 + rotation_variance) - 1))
            lower += np.minimum(shrinkage, 0.0)
            upper += np.maximum(shrinkage, 0.0)
        if what.endswith("loadings"):
            np.clip(limits, -1.0, 1.0, out=limits)
        return table

    def _estimator_names(self, what: str) -> tuple[Estimator, ...]:
        """Name the estimators whose largest error a table's or "cancorr"'s intervals take."""
        if what == "cancorr":
            return self.kind.reported, "design_based"
        if what == "coef":
            return (self.kind.reported,)
        return self.kind.unconditional

    def _complete_std_err(self, what: str, pairs: range) -> Array:
        """Return the reported errors that complete data would have."""
        return self._largest(self._estimator_names(what), what, pairs)

    def _complete_dfs(self, what: str, pairs: range) -> Array:
        """Return the df of whichever estimator gives each entry's error."""
        distinct_names = tuple(dict.fromkeys(self._estimator_names(what)))
        first, *others = self._available(distinct_names)
        dfs = first.dfs(what, pairs)
        for other in others:
            own = other.dfs(what, pairs)
            larger = _errors(other, what, pairs) > _errors(first, what, pairs)
            dfs = np.where(larger & ~np.isnan(own), own, dfs)
        return dfs

    def _largest(self, names: tuple[Estimator, ...], what: str, pairs: range) -> Array:
        each = [_errors(estimator, what, pairs) for estimator in self._available(names)]
        errors: Array = functools.reduce(np.fmax, each)
        # An estimate that rests on a single unit has no error.
        np.copyto(errors, np.nan, where=np.isnan(self._reported.dfs(what, pairs)))
        return errors

    def _pooled(self, errors: Array, what: str, pairs: range) -> Array:
        if self.between is None:
            return errors
        return self.between.of_table(errors, self._complete_dfs(what, pairs), what, pairs).std_err

    def _pooled_z_error(self, z_error: Array) -> Array:
        return z_error if self.between is None else self._of_cancorr(z_error).std_err

    def _of_cancorr(self, z_error: Array) -> Rubin:
        assert self.between is not None
        return self.between.of_cancorr(z_error, self._complete_dfs("cancorr", self.pairs)[0])


def _errors(estimator: Variance, what: str, pairs: range) -> Array:
    if what == "cancorr":
        return estimator.z_error[None, pairs.start : pairs.stop]
    return estimator.std_errs([what], pairs)[what]
