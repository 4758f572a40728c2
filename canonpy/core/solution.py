"""What a classical and a ridge fit have in common: variates and all that follows from them."""

from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, Indices, column_norms
from canonpy.core.rank import Adjusted
from canonpy.errors import CanonpyError


@dataclass(frozen=True)
class Side:
    """One set's half of a solution with s pairs, k variables and c covariates.

    Attributes
    ----------
    columns : (k,)
        Where the variables stand in ``[covariates, x, y]``.
    mean, sd : (k,)
        The standard deviations are those left after the covariates.
    slopes : (c, k)
        The variables' regressions on the covariates.
    coef, loadings, cross_loadings : (k, s)
    variate_corr : (s, s)
        Correlations among this set's variates: the identity unless there is a penalty.
    """

    columns: Indices
    mean: Array
    sd: Array
    slopes: Array
    coef: Array
    loadings: Array
    cross_loadings: Array
    variate_corr: Array

    @property
    def coef_std(self) -> Array:
        """The coefficients of the standardized variables."""
        return self.coef * self.sd[:, None]


@dataclass(frozen=True)
class Solution:
    """Canonical pairs, with the covariates' columns and means that scoring needs."""

    cancorr: Array
    x: Side
    y: Side
    covariates: Indices
    covariate_mean: Array

    def residuals(self, side: Side, matrix: Array, gap: int = 0) -> Array:
        """Centre and adjust one set in rows of ``[covariates, x, y]`` that lack `gap` x columns."""
        values: Array = matrix[:, side.columns - gap] - side.mean
        if len(self.covariates):
            values -= self._covariate_effect(side, matrix)
        return values

    def scores(self, side: Side, matrix: Array, gap: int = 0) -> Array:
        """Return one set's variates for the rows."""
        return self.residuals(side, matrix, gap) @ side.coef

    def predict(self, matrix: Array, n_pairs: int) -> Array:
        """Predict y by least squares on the covariates and the leading x variates."""
        lead = slice(n_pairs)
        covariance = (self.y.cross_loadings[:, lead] * self.y.sd[:, None]).T
        slopes = np.linalg.solve(self.x.variate_corr[lead, lead], covariance)
        fitted: Array = self.scores(self.x, matrix)[:, lead] @ slopes
        return fitted + self.y.mean + self._covariate_effect(self.y, matrix)

    @property
    def columns(self) -> Indices:
        """Where the x variables and then the y variables stand in ``[covariates, x, y]``."""
        return np.concatenate([self.x.columns, self.y.columns])

    def stacked(self, name: str) -> Array:
        """Return one of `Side`'s arrays for the x variables, then the y variables."""
        return np.concatenate([getattr(self.x, name), getattr(self.y, name)])

    def redundancy(self, standardized: bool = True) -> Array:
        """Return `redundancy` for this solution, or its like for shares of the raw variance."""
        sizes = [side.sd / np.sqrt(np.mean(side.sd**2)) for side in (self.x, self.y)]
        scale = 1.0 if standardized else np.concatenate(sizes)[:, None]
        own, cross = (self.stacked(name) * scale for name in ("loadings", "cross_loadings"))
        return redundancy(own, cross, len(self.x.sd))

    def _covariate_effect(self, side: Side, matrix: Array) -> Array:
        return (matrix[:, self.covariates] - self.covariate_mean) @ side.slopes


def redundancy(loadings: Array, cross_loadings: Array, n_x: int) -> Array:
    """Return x adequacy, x redundancy, y adequacy and y redundancy: (..., p + q, s) to (..., 4, s).

    Redundancy is the mean squared cross-loading. Without a penalty that is adequacy times r^2.
    """
    shares = [
        np.mean(table[..., rows, :] ** 2, axis=-2)
        for rows in (slice(n_x), slice(n_x, None))
        for table in (loadings, cross_loadings)
    ]
    return np.stack(shares, axis=-2)


def assemble(
    adjusted: Adjusted,
    columns: tuple[Indices, Indices],
    directions: tuple[Array, Array],
    priority: Indices | None,
    cancorr: Array | None = None,
) -> Solution:
    """Scale and sign each pair of directions, and derive the loadings.

    Parameters
    ----------
    adjusted : Adjusted
    columns, directions : pairs of arrays, x first
        The variables kept, and their coefficients up to scale.
    priority : (k,) or None
        Among equally large loadings, the column with the lowest priority sets the sign.
    cancorr : (s,), optional
        The correlations, where the caller has them more exactly than the variates give them.
    """
    blocks = [_columns(adjusted.root, kept) for kept in columns]
    variates = [block @ direction for block, direction in zip(blocks, directions, strict=True)]
    lengths = [column_norms(variate) for variate in variates]
    for variate, length in zip(variates, lengths, strict=True):
        variate /= length
    if cancorr is None:
        cancorr = np.clip(np.einsum("ij,ij->j", *variates), 0.0, 1.0)
    norms = [column_norms(block) for block in blocks]

    def correlations(own: int, other: int) -> Array:
        table: Array = blocks[own].T @ variates[other]
        table /= norms[own][:, None]
        return np.clip(table, -1.0, 1.0, out=table)

    loadings = [correlations(0, 0), correlations(1, 1)]
    ranks = [kept if priority is None else priority[kept] for kept in columns]
    joint = leading_signs(np.vstack(loadings), np.concatenate(ranks))
    for own in (0, 1):
        # Nothing ties the two signs of an uncorrelated pair, so each set picks its own.
        sign = np.where(cancorr < 1e-13, leading_signs(loadings[own], ranks[own]), joint)
        loadings[own] *= sign
        variates[own] *= sign
        lengths[own] *= sign
    unit = np.sqrt(adjusted.divisor)
    x, y = (
        Side(
            columns=columns[own],
            mean=adjusted.mean[columns[own]],
            sd=norms[own] / unit,
            slopes=adjusted.slopes[:, columns[own]],
            coef=directions[own] * (unit / lengths[own]),
            loadings=loadings[own],
            cross_loadings=correlations(own, 1 - own),
            variate_corr=variates[own].T @ variates[own],
        )
        for own in (0, 1)
    )
    return Solution(cancorr, x, y, adjusted.covariates, adjusted.mean[adjusted.covariates])


def require_variation(name: str, rank: int) -> None:
    """Refuse a set that has nothing left to correlate."""
    if rank == 0:
        raise CanonpyError(
            f"Every variable of the {name} set is constant, or fully explained by the covariates, "
            "in the rows used. Add a variable that varies."
        )


def _columns(matrix: Array, kept: Indices) -> Array:
    """Take ascending columns, as a view when they are adjacent."""
    adjacent = kept[-1] - kept[0] + 1 == len(kept)
    return matrix[:, kept[0] : kept[-1] + 1] if adjacent else matrix[:, kept]


def leading_signs(loadings: Array, priority: Indices) -> Array:
    """Return the sign of each pair's largest loading; `priority` breaks ties."""
    size = np.abs(loadings)
    order = np.argsort(priority)
    first = (size >= size.max(axis=0) - 1e-6)[order].argmax(axis=0)
    return np.where(loadings[order[first], np.arange(size.shape[1])] < 0, -1.0, 1.0)
