"""The rows of each step of the test, with the earlier pairs taken out.

Removing a penalized pair by instruments is our own extension of Winkler, Renaud, Smith and Nichols
(2020). Its evidence is in validation/calibration/later_pairs.py and outliers.py.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from canonpy.core.arrays import Array, column_norms, reciprocal
from canonpy.core.dataset import Dataset
from canonpy.core.method import Fit
from canonpy.core.rank import RANK_TOLERANCE
from canonpy.core.resampling.permutation.arrangements import narrowest_first
from canonpy.core.resampling.permutation.moves import Scheme
from canonpy.core.resampling.permutation.residuals import Residuals
from canonpy.errors import CanonpyError


def steps_of(fit: Fit, data: Dataset, scheme: Scheme) -> Iterator[Residuals]:
    """Yield the rows for each pair in turn, with the earlier pairs taken out.

    Reduction leaves a set orthogonal to the other's earlier variates, which moved rows would not
    be. Among many variables that difference passes for association, so the earlier variates of the
    set that stays are also regressed out, from the data and from every rearrangement.
    """
    rows = reduced = Residuals.of(fit.solution, data, scheme)
    yield rows
    guide, coef = _guide(fit, data, scheme, rows)
    fixed = narrowest_first(rows.sets)[-1]
    earlier = np.empty((len(data), 0))
    for pair in range(len(fit.criterion) - 1):
        reduction = _Reduction.of(guide, [each[:, pair] for each in coef], fit.solution.connections)
        variate = reduced.sets[fixed] @ reduction.coef[fixed]
        earlier = np.column_stack([earlier, variate])
        guides_itself = guide is reduced
        reduced = reduction.apply(reduced)
        guide = reduced if guides_itself else reduction.apply(guide)
        rows = replace(reduced.without(earlier), reduced=reduced)
        if not rows.vary:
            return
        yield rows


def _guide(
    fit: Fit, data: Dataset, scheme: Scheme, rows: Residuals
) -> tuple[Residuals, list[Array]]:
    """Return the rows that say how to remove a pair, and each set's (variables, s) coefficients.

    They are the fit's own, or those of a refit if some rows are `outlying`.
    """
    solution = fit.solution
    coef = solution.stacked("coef")
    if rows.downweights is not None:
        data = replace(data, weights=data.row_weights * rows.downweights)
        # A refit may fail, as a sparse one does that selects nothing without those rows.
        with contextlib.suppress(CanonpyError):
            coef = fit.method.fit(data).solution.over(solution, "coef")
            rows = Residuals.of(solution, data, scheme)
    return rows, [coef[span] for span in solution.spans]


@dataclass(frozen=True)
class _Reduction:
    """Takes one pair's association out of rows, even if its variates only come near the truth.

    Regressing out a penalized pair leaves part of its association, which would pass for the next
    pair. So each set is regressed on its variate with the others' as the instrument, which lowers
    the cross-covariance's rank by one whatever the weights (Wedderburn's reduction). For a
    classical pair the two regressions are the same.

    Attributes
    ----------
    coef, slopes : (variables,) for each set
        The coefficients of its variate, and its columns' slopes on that.
    """

    coef: list[Array]
    slopes: list[Array]

    @classmethod
    def of(cls, rows: Residuals, coef: Sequence[Array], connections: Array) -> "_Reduction":
        """Estimate the slopes in some rows, where each variate is scaled to length 1 or 0."""
        variates = np.column_stack([each @ a for each, a in zip(rows.sets, coef, strict=True)])
        lengths = column_norms(variates)
        scales = reciprocal(lengths * (lengths > RANK_TOLERANCE))
        variates *= scales
        instruments = variates @ (connections * np.sign(variates.T @ variates))
        covariances = np.sum(variates * instruments, axis=0)
        instruments *= reciprocal(covariances * (covariances > RANK_TOLERANCE))
        return cls(
            coef=[a * scale for a, scale in zip(coef, scales, strict=True)],
            slopes=[other @ each for other, each in zip(instruments.T, rows.sets, strict=True)],
        )

    def apply(self, rows: Residuals) -> Residuals:
        """Return the residuals of the same rows, or of the same under other weights."""
        sets = []
        for k, each in enumerate(rows.sets):
            residuals = each - np.outer(each @ self.coef[k], self.slopes[k])
            residuals *= column_norms(residuals) > rows.floors[k]
            sets.append(residuals)
        return replace(rows, sets=sets)
