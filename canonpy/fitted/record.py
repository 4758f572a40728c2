"""All that is known of one fit, which every view of it refers back to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from canonpy.core.arrays import Array, Mask, triangle
from canonpy.core.inference.inference import Inference
from canonpy.core.method import Fit
from canonpy.core.moments import Moments
from canonpy.core.solution import FittedSet, Solution
from canonpy.design.data.info import DataInfo
from canonpy.design.data.model_data import ModelData
from canonpy.design.labels import Labels
from canonpy.errors import CanonpyError, check_choice, check_count, listing, warn
from canonpy.fitted.cross_validated import CrossValidated, CrossValidation
from canonpy.fitted.tested import Tested
from canonpy.fitted.verdict import Verdict
from canonpy.report.fits import shortened

TABLES = {
    "coef": "coef",
    "params": "coef",
    "coef_std": "coef_std",
    "params_std": "coef_std",
    "loadings": "loadings",
    "cross_loadings": "cross_loadings",
}
"""Each table of a `FittedSet`, by every word that a user may call it."""


@dataclass(frozen=True)
class FitRecord:
    """A fit, its data and its verdict, with the way from its arrays to labelled tables.

    Attributes
    ----------
    data : ModelData
        Under the design that the fit follows.
    verdict : Verdict
    dropped : dict
        Why each column that the fit lacks was left out.
    labels : Labels
    model : the model that made it, or None
    reordered : bool
        Whether the pairs were moved to match another group's.
    rare_terms : tuple or None
        For a loaded fit, the terms in which `save` found a level of under three rows.
    """

    data: ModelData
    verdict: Verdict
    dropped: dict[str, str]
    labels: Labels = field(default_factory=Labels)
    model: Any = None
    reordered: bool = False
    rare_terms: tuple[str, ...] | None = None

    @classmethod
    def of(cls, model: Any, data: ModelData, verdict: Verdict) -> "FitRecord":
        """Record a new fit, and warn of the columns that it left out."""
        dropped = dropped_columns(data, verdict.fit.solution)
        if dropped:
            warn(
                f"Columns dropped: {describe_dropped(dropped)}. A redundant column is a linear "
                "combination of the covariates and earlier columns of its set. Remove them from "
                "the model to silence this."
            )
        return cls(data, verdict, dropped, model=model)

    def regrouped(self, groups: Any, strata: Any) -> "FitRecord":
        """Return the fit under the ``groups`` and ``strata`` that a method was given, if any."""
        data = self.data.regrouped(groups, strata)
        if data.grouping is self.data.grouping and data.replicates is self.data.replicates:
            return self
        return replace(self, data=data, verdict=self.verdict.under(data))

    def without_rows(self, origin: str, brief: bool = False) -> "FitRecord":
        """Return only what a file holds, having first worked out whatever needs the rows.

        `origin` says in error messages where the fit came from. `brief` leaves out what is costly:
        held-out correlations, and the robust errors of a large fit's later pairs.
        """
        data = ModelData(replace(self.info, origin=origin), None)
        verdict: Verdict
        if isinstance(self.verdict, Tested):
            own = self.data.moments
            # The moments' origin is made of values from the rows, so only the mean is kept.
            moments = Moments(own.count, own.weight, own.mean, 0 * own.shift, triangle(own.root))
            data = replace(data, known_moments=moments)
            inference = self.verdict.inference
            verdict = Tested(replace(inference, samples=(), stored=inference.to_store(brief)))
        else:
            held_out = None if brief else self.cross_validated.held_out
            stored = None if held_out is None else replace(held_out, scores=None)
            how = CrossValidation(self.fit.method)
            verdict = CrossValidated(data, self.fit, how, stored, self.cross_validated.call)
        return FitRecord(data, verdict, self.dropped, self.labels, rare_terms=self.rare_terms)

    @cached_property
    def cross_validated(self) -> CrossValidated:
        """The fit's correlations in held-out rows, which are the verdict unless it is classical."""
        if isinstance(self.verdict, CrossValidated):
            return self.verdict
        return CrossValidated(self.data, self.fit, CrossValidation(self.fit.method))

    @property
    def inference(self) -> Inference:
        """A classical fit's errors and tests."""
        assert isinstance(self.verdict, Tested)
        return self.verdict.inference

    @property
    def info(self) -> DataInfo:
        """What is known of the data without its rows."""
        return self.data.info

    @property
    def fit(self) -> Fit:
        """What the method found."""
        return self.verdict.fit

    @property
    def solution(self) -> Solution:
        """The pairs."""
        return self.fit.solution

    @cached_property
    def sets(self) -> dict[str, FittedSet]:
        """Each set's part of the solution."""
        return dict(zip(self.info.design.sets, self.solution.sets, strict=True))

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each set's rows in a stacked array, in the order of a summary: y before x."""
        spans = dict(zip(self.sets, self.solution.spans, strict=True))
        if list(spans) == ["x", "y"]:
            return {"y": spans["y"], "x": spans["x"]}
        return spans

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """The variables kept in each set, as pandas results name them."""
        return {
            name: self.info.design.labels(fitted_set.columns)
            for name, fitted_set in self.sets.items()
        }

    @cached_property
    def shown(self) -> dict[str, list[str]]:
        """The same variables, as summaries show them."""
        return self.readable if self.labels.variables else self.names

    @cached_property
    def readable(self) -> dict[str, list[str]]:
        """The same variables in words, as plots and `canonpy.table` show them."""
        labels = self.labels.readable(self.info.design)
        return {
            name: [labels[j] for j in fitted_set.columns] for name, fitted_set in self.sets.items()
        }

    @cached_property
    def unselected(self) -> Mask:
        """The design's columns that no pair of a sparse fit selects, which new rows may lack."""
        unselected = np.full(len(self.info.design.names), self.fit.method.selects)
        has_coef = self.solution.stacked("coef").any(axis=1)
        unselected[self.solution.columns[has_coef]] = False
        return unselected

    @property
    def covariate_names(self) -> list[str]:
        """The covariates kept."""
        return self.info.design.labels(self.solution.covariates)

    @property
    def is_adjusted(self) -> bool:
        """Whether the sets were adjusted for any covariate, absorbed or not."""
        return bool(len(self.solution.covariates) or self.info.design.absorbed)

    @property
    def share_names(self) -> list[str]:
        """The rows of `Solution.redundancy`."""
        return [f"{name}_{share}" for name in self.sets for share in ("adequacy", "redundancy")]

    @property
    def share_titles(self) -> list[str]:
        """The same, as summaries show them."""
        names = (shortened(self.labels.short(name)) for name in self.sets)
        return [f"{name} {share}" for name in names for share in ("adequacy", "redundancy")]

    @property
    def settings_lines(self) -> list[tuple[str, str]]:
        """The method's settings, as summaries show them."""
        return self.fit.method.describe(self.fit, [self.labels.short(name) for name in self.sets])

    @property
    def unit(self) -> str:
        """What the fit calls a pair."""
        return self.fit.method.unit

    @property
    def strength_title(self) -> str:
        """The heading of a table of `Solution.cancorr`."""
        if len(self.sets) == 2:
            return "Canonical correlations"
        return "Mean correlation of the connected sets"

    @property
    def n_pairs(self) -> int:
        """The number of pairs."""
        return len(self.solution.cancorr)

    @property
    def pairs(self) -> pd.Index:
        """The pairs' numbers."""
        return pair_index(self.n_pairs, self.unit)

    @property
    def set_index(self) -> pd.Index:
        """The sets' names."""
        return pd.Index(list(self.sets), name="set")

    def check_pair(self, pair: Any, name: str = "pair") -> int:
        """Return a pair's number, or a count of pairs, if the fit has that many."""
        return check_count(name, pair, 1, self.n_pairs)

    def count_pairs(self, n_pairs: int | None, default: int) -> int:
        """Return how many pairs were asked for."""
        return default if n_pairs is None else self.check_pair(n_pairs, "n_pairs")

    def holds(self, name: str, pair: int, alpha: float) -> bool:
        """Say whether a set's variables may be marked on a pair, numbered from 0."""
        return self.verdict.holds(pair, alpha, list(self.sets).index(name))

    def cutoffs(self, name: str, n_pairs: int, cutoff: float, alpha: float) -> list[float]:
        """Return the size beyond which a set's loadings are marked, for each leading pair."""
        return [cutoff if self.holds(name, pair, alpha) else np.inf for pair in range(n_pairs)]

    def require_own_order(self, method: str) -> None:
        """Refuse a method that takes the pairs in the order in which they are found."""
        if self.reordered:
            raise CanonpyError(
                f"{method} takes pairs in order of size, and these were moved to match another "
                "group's. Fit this group on its own, with subset=."
            )

    def by_pair(self, values: Array, name: str) -> pd.Series:
        """Label one value for each pair."""
        return pd.Series(values, self.pairs, name=name, copy=True)

    def table(self, name: str, values: Array | str) -> pd.DataFrame:
        """Label one set's variable-by-pair array, or the one of `FittedSet` that has this name."""
        array = getattr(self.sets[name], values) if isinstance(values, str) else values
        index = pd.Index(self.names[name], name="variable")
        return pd.DataFrame(array, index, pair_index(array.shape[1], self.unit), copy=True)

    def long_index(self, n_pairs: int | None = None) -> pd.MultiIndex:
        """Return (pair, set, variable) for a stacked array read column by column."""
        names = self.names
        s = self.count_pairs(n_pairs, self.n_pairs)
        sizes = [len(each) for each in names.values()]
        sets = np.repeat(np.arange(len(names), dtype=np.int8), sizes)
        codes: list[Any] = [
            np.repeat(np.arange(s, dtype=np.int32), len(sets)),
            np.tile(sets, s),
            np.tile(np.arange(len(sets), dtype=np.int32), s),
        ]
        variables = [name for each in names.values() for name in each]
        levels: list[Any] = [np.arange(1, s + 1), list(names), variables]
        return pd.MultiIndex(
            levels, codes, names=[self.unit, "set", "variable"], verify_integrity=False
        )

    def long(self, values: Array, name: str) -> pd.Series:
        """Label a stacked array as a Series by (pair, set, variable)."""
        return pd.Series(values.T.flatten(), self.long_index(), name=name)

    def redundancy(self, standardized: bool = True) -> pd.DataFrame:
        """Label each set's adequacy and redundancy."""
        return pd.DataFrame(self.solution.redundancy(standardized).T, self.pairs, self.share_names)

    def matrix(self, name: str, data: Any, method: str) -> tuple[Array, pd.Index, int]:
        """Return new or fitted rows for one set, their index, and the columns that they skip."""
        if data is None:
            self.info.refuse_ordered(method)  # First, since data= is no remedy.
            rows = self.data.need_rows(f"{method} without data=")
            return rows.dataset().matrix, rows.index, 0
        layout = self.info.design.layout
        matrix, index = self.info.new_rows(data, name, self.unselected)
        return matrix, index, layout.sets[name].start - layout.n_z

    def scores(self, name: str, data: Any, method: str) -> pd.DataFrame:
        """Return one set's variates."""
        matrix, index, offset = self.matrix(name, data, method)
        return pd.DataFrame(
            self.solution.scores(self.sets[name], matrix, offset), index, self.pairs
        )

    def out_of_fold(self, scores: Array) -> dict[str, pd.DataFrame]:
        """Label `HeldOut.scores` by set. A row of several observations has their mean."""
        rows = self.data.need_rows("cross_validate()")
        return {
            name: pd.DataFrame(scores[:, :, k], rows.index, self.pairs, copy=True)
            for k, name in enumerate(self.sets)
        }


def table_named(word: Any, argument: str = "what", others: tuple[str, ...] = ()) -> str:
    """Return the table that a user's word stands for. `others` are further words to accept."""
    check_choice(argument, word, [*TABLES, *others])
    return TABLES.get(word, str(word))


def dropped_columns(data: ModelData, solution: Solution) -> dict[str, str]:
    """Return the columns that a fit left out, each as "constant" or "redundant"."""
    design = data.info.design
    kept = np.zeros(len(design.names), dtype=bool)
    kept[solution.covariates] = True
    kept[solution.columns] = True
    if kept.all():
        return {}
    constant = data.moments.constant()
    if design.level_means is not None:  # The moments are only those within the levels.
        constant &= design.level_means.between <= data.moments.rounding()
    left_out = np.flatnonzero(~kept)
    return {design.names[j]: "constant" if constant[j] else "redundant" for j in left_out}


def describe_dropped(dropped: dict[str, str]) -> str:
    """List the columns left out, each with its reason."""
    return listing([f"{name} ({why})" for name, why in dropped.items()], most=20)


def pair_index(n_pairs: int, unit: str = "pair") -> pd.Index:
    """Number pairs from 1."""
    return pd.RangeIndex(1, n_pairs + 1, name=unit)
