"""Test each pair once the earlier ones are removed (Winkler, Renaud, Smith and Nichols 2020).

Step k tests whether any association remains without the first k - 1 pairs, by comparing a statistic
with its values in rearranged rows. A pair's p-value is the largest of the steps up to its own.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from canonpy.core.arrays import Array
from canonpy.core.dataset import Dataset
from canonpy.core.method import Fit
from canonpy.core.resampling import outlying
from canonpy.core.resampling.permutation import canonical, kernels
from canonpy.core.resampling.permutation.moves import Moves, Scheme
from canonpy.core.resampling.permutation.reduction import steps_of
from canonpy.core.resampling.permutation.residuals import Residuals
from canonpy.core.resampling.permutation.tally import Permutation, Step, Tally
from canonpy.core.runner import Runner


class Statistic(Protocol):
    """Evidence that the sets are associated. It is large when they are."""

    @property
    def name(self) -> str:
        """Its heading in a summary."""

    @property
    def uses_grid(self) -> bool:
        """Whether it is the largest over the tuning's grid. If not, no setting enters it."""

    @property
    def cells(self) -> int:
        """The numbers that one arrangement takes, which sets the size of a batch."""

    def __call__(self, moves: Sequence[Moves]) -> Array:
        """Return (b, steps, candidates) values, given b moves for each set but one.

        Most give one step. Of several candidates, the test takes the strongest.
        """


@runtime_checkable
class HasStatistic(Protocol):
    """A method with a statistic that suits it better than `kernels.across_ridges`."""

    def statistic(self, fit: Fit, rows: Residuals) -> Statistic:
        """Return the statistic. It may use the grid of `fit.search`, but not the point chosen."""


def suited(scheme: Scheme, fit: Fit, data: Dataset) -> Scheme:
    """Change signs in place of shuffling, where a row that is far out in every set would matter.

    A shuffle takes such a row apart. It makes a large root of its own, which would then look
    significant. And if it dominates the rows' products, the statistic's scale in the data is unlike
    that in any shuffle, which leaves the test no power.
    """
    if not scheme.keeps_blocks:
        return scheme
    sign_changes = replace(scheme, units=np.arange(scheme.n_rows))
    if canonical.has_many_roots(fit):
        return sign_changes
    rows = Residuals.of(fit.solution, data, scheme)
    return sign_changes if outlying.dominates(rows.sets) else scheme


def test(fit: Fit, data: Dataset, scheme: Scheme, run: Runner) -> Permutation:
    """Compute each step's statistic for the data and for its rearrangements."""
    n_pairs = len(fit.criterion)
    n_moving = len(fit.solution.sets) - 1
    statistics: list[Statistic] = []
    observed: list[Array] = []
    for rows in steps_of(fit, data, scheme):
        statistic = _statistic(fit, rows)
        statistics.append(statistic)
        (by_step,) = statistic(scheme.identity(n_moving))
        observed.extend(by_step)
        if len(observed) == n_pairs:
            break

    tally = Tally(np.array(observed), scheme.stops_early)
    cells = max(each.cells for each in statistics)
    rounds = [scheme.sizes(cells, *ends) for ends in tally.rounds(scheme.count)]
    moves = scheme.draw(itertools.chain(*rounds), n_moving)
    for sizes in rounds:
        # Either each statistic is one step, or the first is all of them.
        compute = functools.partial(_values, statistics[: tally.n_running])
        batches = itertools.islice(moves, len(sizes))
        tally.add(np.vstack(list(run(compute, batches, len(sizes)))))
        if not tally.n_running:
            break
    steps = tally.steps()
    # A step with nothing left to test ties with every arrangement.
    steps += [Step(0.0, np.zeros(len(steps[-1].null)))] * (n_pairs - len(steps))
    return Permutation(statistics[0].name, statistics[0].uses_grid, steps)


def _statistic(fit: Fit, rows: Residuals) -> Statistic:
    if isinstance(fit.method, HasStatistic):
        return fit.method.statistic(fit, rows)
    return kernels.across_ridges(rows, fit.solution.connections)


def _values(statistics: Sequence[Statistic], moves: Sequence[Moves]) -> Array:
    return np.hstack([each(moves) for each in statistics])
