"""What a model knows of its data: the design, the moments and, where they were kept, the rows."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from canonpy.core.arrays import Array, Indices, column_norms, reciprocal
from canonpy.core.dataset import Clusters, Dataset
from canonpy.core.moments import Moments
from canonpy.design.building import build
from canonpy.design.evaluation import Source, require_rowwise
from canonpy.design.selection import Census, Options, Selection, select
from canonpy.design.spec import Design, columns_of
from canonpy.design.table import Table, is_unnamed
from canonpy.errors import CanonpyError, listing, suggestion

_MOST_EXPANDED_CELLS = 200_000_000


@dataclass(frozen=True)
class Rows:
    """The user's table and the rows of it that were fitted.

    Frequency weights are honoured by repeating rows wherever `repeats` is applied.
    """

    table: Table
    selection: Selection
    design: Design
    moments: Moments

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the columns that the formula did not use."""
        table = self.table.only(columns_of(self.design.used()))
        return Rows, (table, self.selection, self.design, self.moments)

    @property
    def index(self) -> pd.Index:
        """The fitted rows' labels."""
        index: pd.Index = self.selection.kept(self.table.frame.index)
        return index

    def dataset(self) -> Dataset:
        """Return the fitted rows, one for each row of the table."""
        design, selection = self.design, self.selection
        matrix = build(design.products(), design.factors, Source(self.table, selection.keep))
        data = Dataset(
            matrix, design.layout, selection.kept(selection.weights), selection.frequency
        )
        self._require_unchanged(data)
        return data

    def repeats(self) -> Indices:
        """Return each fitted row's position, as often as its frequency weight says."""
        rows, counts = np.arange(self.selection.census.n_rows), self.selection.counts
        if counts is None:
            return rows
        if counts.sum() * len(self.design.names) > _MOST_EXPANDED_CELLS:
            raise CanonpyError(
                f"This method repeats each row by its frequency weight, and {counts.sum():,.0f} "
                "rows are too many. If these are sampling weights, pass them as weights=."
            )
        return np.repeat(rows, counts.astype(int))

    def observations(self) -> Dataset:
        """Return the fitted rows, one for each observation."""
        data = self.dataset()
        return Dataset(data.matrix[self.repeats()], data.layout) if data.frequency else data

    def splittable(self) -> Dataset:
        """Return `observations` that learn their transforms anew from each training fold."""
        design, data, repeats = self.design, self.observations(), self.repeats()
        for factor in design.used():
            require_rowwise(factor, "in each fold")
        stateful = [factor for factor in design.used() if factor.states]
        if not stateful:
            return data
        positions = self.selection.kept(np.arange(len(self.table)))[repeats]

        def relearn(train: Indices) -> Array:
            counts = np.bincount(positions[train], minlength=len(self.table)).astype(float)
            training = Source(self.table, counts > 0, counts[counts > 0])
            factors = design.factors | {each.code: training.relearned(each) for each in stateful}
            matrix = build(design.products(), factors, Source(self.table, self.selection.keep))
            return matrix[repeats]

        return replace(data, relearn=relearn)

    def codes(self, values: Any, what: str) -> Indices:
        """Number the distinct labels of the fitted rows, given a label for each row passed in."""
        labels, text = self.selection.kept(self.table.per_row(values, what)), self.design.text
        in_a_set = isinstance(values, str) and values in columns_of(self.design.used("xy"))
        if in_a_set and text and not re.search(rf"(?<!\w){re.escape(values)}(?!\w)", text):
            raise CanonpyError(
                f"{what} names the column {values!r}, which '.' has made a variable of the model. "
                f"Write '. - {values}' in the formula."
            )
        codes: Indices = pd.factorize(labels)[0]
        if (codes < 0).any():
            raise CanonpyError(
                f"{what} is missing in row {self.index[codes < 0].tolist()[0]!r}, which the model "
                "uses. Fill it in, or leave the row out with subset=."
            )
        return codes

    def clusters(self, groups: Any, strata: Any = None) -> Clusters:
        """Return the sampling design. A group's label need be unique only within its stratum."""
        codes = self.codes(groups, "groups")
        layers = np.zeros_like(codes) if strata is None else self.codes(strata, "strata")
        of_row: Indices = pd.factorize(layers * (codes.max() + 1) + codes)[0]
        of_cluster = layers[np.unique(of_row, return_index=True)[1]]
        lonely = np.bincount(of_cluster)[layers] < 2
        if lonely.any():
            if strata is None:
                raise CanonpyError("groups has one value, so no variance can be estimated from it.")
            label = self.selection.kept(self.table.per_row(strata, "strata"))[lonely].tolist()[0]
            raise CanonpyError(
                f"Stratum {label!r} has a single group among the rows used, so its variance "
                "cannot be estimated. Merge it with a similar stratum."
            )
        return Clusters(of_row, of_cluster)

    def _require_unchanged(self, data: Dataset) -> None:
        """Catch an array edited in place, since the model refers to it and holds no copy."""
        root, weights = self.moments.root, data.row_weights
        probe = np.where(self.moments.constant(), 0.0, reciprocal(column_norms(root)))
        probe *= np.cos(np.arange(len(probe)))
        along = data.matrix @ probe - self.moments.mean @ probe
        slack = 1e-6 * len(probe) + 16 * self.moments.rounding() @ np.abs(probe)
        if not abs(np.sqrt(weights @ along**2) - np.linalg.norm(root @ probe)) <= slack:
            raise CanonpyError(
                "The data was changed in place after the model was built. Build the model again, "
                "or give it a copy of the data."
            )


@dataclass(frozen=True)
class Sample:
    """A model's data.

    Attributes
    ----------
    design : Design
    census : Census
    weighting : str
        ``"none"``, ``"analytic"`` or ``"frequency"``.
    origin : str
        Where the data came from, as a phrase for messages.
    has_means : bool
        False for a covariance matrix given without means.
    """

    design: Design
    census: Census
    weighting: str
    origin: str
    has_means: bool = True

    def require(self, rows: Rows | None, method: str) -> Rows:
        """Return the rows, or say why the method cannot run without them."""
        if rows is None:
            raise CanonpyError(
                f"{method} needs the rows, and this model has only moments: it came from "
                f"{self.origin}. Fit a table in memory with CCA.from_formula()."
            )
        return rows

    def new_rows(self, data: Any, part: str) -> tuple[Array, pd.Index]:
        """Build the covariates and the set ``"x"`` or ``"y"``. An incomplete row is all NaN."""
        if not self.has_means:
            raise CanonpyError(
                "Scoring rows needs the variables' means. Pass means= to from_cov()."
            )
        design = self.design
        for factor in design.used("z" + part):
            require_rowwise(factor, "on new rows")
        needed = columns_of(design.used(part + "z"))
        table = self._table(data, needed)
        if absent := [name for name in needed if name not in table]:
            near = suggestion(absent[0], table.names)
            raise CanonpyError(
                f"The new rows have no column {absent[0]!r}. "
                + (near if near.startswith("Did") else f"They need {listing(needed)}.")
            )
        selection = select(table, needed, Options())
        products = design.products("z" + part)
        matrix = np.full((len(table), sum(len(each.names) for each in products)), np.nan)
        if selection.census.n_rows:
            rows = slice(None) if selection.keep is None else selection.keep
            matrix[rows] = build(products, design.factors, Source(table, selection.keep))
        return matrix, table.frame.index

    def _table(self, data: Any, columns: list[str]) -> Table:
        """Match columns by name or, for an array fitted without a formula, by position."""
        if isinstance(data, pd.Series):  # One row, or one column.
            data = data.to_frame().T if set(columns) <= set(data.index) else data.to_frame()
        unnamed = isinstance(data, np.ndarray | list) or (
            isinstance(data, pd.DataFrame) and is_unnamed(data)
        )
        if self.design.text or not unnamed:
            return Table.of(data)
        if np.ndim(data) not in (1, 2) or (frame := pd.DataFrame(data)).shape[1] != len(columns):
            raise CanonpyError(
                f"The new rows must have {len(columns)} columns, the set's and then any "
                f"covariates; got shape {np.shape(data)}."
            )
        return Table(frame.set_axis(columns, axis=1))


def weighting_of(options: Options) -> str:
    """Name the kind of weights."""
    if options.weights is None:
        return "none"
    return "frequency" if options.frequency else "analytic"
