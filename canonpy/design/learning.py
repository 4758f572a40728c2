"""Learn a design and its moments from rows that may come in any number of chunks.

One table, a stream and a Dask frame differ only in how they map `Pass.visit` over their chunks and
merge the results, so all three give one answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from canonpy.core.moments import Moments
from canonpy.design.building import moments_of
from canonpy.design.coding import design_of
from canonpy.design.evaluation import Source, require_rowwise
from canonpy.design.findings import Finding, Lesson, Numbers, examine, merge
from canonpy.design.selection import Census, Options, Selection, no_rows, select
from canonpy.design.spec import Design, Formula
from canonpy.design.table import Table
from canonpy.design.transforms import state_of
from canonpy.errors import CanonpyError


@dataclass(frozen=True)
class Partial:
    """What some chunks contribute to a pass. `moments` is None while more must be learned."""

    census: Census = field(default_factory=Census)
    findings: dict[str, Finding] = field(default_factory=dict)
    moments: Moments | None = None


@dataclass(frozen=True)
class Pass:
    """One reading of the rows, given what earlier readings settled."""

    formula: Formula
    options: Options
    chunked: bool
    settled: dict[str, Finding] = field(default_factory=dict)
    design: Design | None = None
    nobs: int = 0

    def visit(self, table: Table, selection: Selection | None = None) -> Partial:
        """Read one chunk."""
        if len(table) == 0:
            return Partial()
        selection = selection or select(table, self.formula.columns, self.options)
        if selection.census.n_rows == 0:
            return Partial(selection.census)
        design, findings = self.design, {}
        if design is None:
            source = Source(table, selection.keep, selection.counts)
            for code, factor in self.formula.factors.items():
                if code not in self.settled:
                    findings[code] = examine(factor, source)
            if self.chunked:
                self._refuse_unmergeable(findings)
            # Numbers need nothing from other chunks, so the same reading can take their moments.
            if all(isinstance(found, Numbers) for found in findings.values()):
                design = design_of(self.formula, self.settled | findings, self.nobs)
        moments = None if design is None else moments_of(design, table, selection)
        return Partial(selection.census, findings, moments)

    def merge(self, one: Partial, other: Partial) -> Partial:
        """Combine two readings."""
        census = one.census.merge(other.census)
        if not (one.census.n_rows and other.census.n_rows):
            return replace(one if one.census.n_rows else other, census=census)
        factors = self.formula.factors
        findings = {
            c: merge(factors[c], found, other.findings[c]) for c, found in one.findings.items()
        }
        moments = one.moments and other.moments and one.moments.merge(other.moments)
        return Partial(census, findings, moments)

    def _refuse_unmergeable(self, findings: dict[str, Finding]) -> None:
        for code, found in findings.items():
            factor = self.formula.factors[code]
            if not isinstance(found, Lesson):
                require_rowwise(replace(factor, rowwise=found.rowwise), "in each chunk")
            elif isinstance(found.learned, dict) and found.learned:
                remedy = "" if found.function == "blom" else "give it knots and both bounds, "
                raise CanonpyError(
                    f"{found.function}() in {factor.label} needs all the rows at once, so it "
                    f"cannot be computed in chunks. Instead, {remedy}store its values as a "
                    "column, or fit in memory."
                )


def learn(reading: Pass, run: Callable[[Pass], Partial]) -> tuple[Design, Moments, Census]:
    """Run passes until the transforms and levels are known and the moments are taken."""
    first = None
    while True:
        result = run(reading)
        first = first or result.census
        if result.census != first:
            raise CanonpyError(
                f"The chunks held {first.n_rows} usable rows when first read and "
                f"{result.census.n_rows} when read again. This formula needs several passes: pass "
                "a function that returns a fresh iterator over the same rows each time."
            )
        if first.n_rows == 0:
            raise no_rows(first)
        factors, settled = dict(reading.formula.factors), dict(reading.settled)
        for code, found in result.findings.items():
            if isinstance(found, Lesson):
                states = (*factors[code].states, state_of(found.learned))
                factors[code] = replace(factors[code], states=states)
            else:
                settled[code] = found
        formula, design = replace(reading.formula, factors=factors), reading.design
        if design is None and len(settled) == len(factors):
            design = design_of(formula, settled, first.nobs)
        if design is not None and result.moments is not None:
            return design, result.moments, first
        reading = replace(reading, formula=formula, settled=settled, design=design, nobs=first.nobs)
