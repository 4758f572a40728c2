"""Classical refits of a whole batch of reweighted samples at once, from their cross-products.

The bootstrap, the jackknife and replicate weights all come here. Each sample's cross-products are
in the fit's own `Coordinates`, where each set's block is near the identity, so its Cholesky factor
loses no accuracy. The constant and covariates are regressed out, the stack of covariance matrices
is solved, and the directions are mapped back to the variables.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, Mask, reciprocal
from canonpy.core.cross_products import CrossProducts, LevelSums
from canonpy.core.dataset import Dataset
from canonpy.core.factors import mean_square
from canonpy.core.methods.classical.coordinates import Coordinates
from canonpy.core.methods.classical.fit import ClassicalFit
from canonpy.core.resampling.refits import PERFECT_FIT, PERFECT_REFIT, Refits, Refitter
from canonpy.core.sampling import Sampling
from canonpy.core.solution import FittedSet
from canonpy.core.stacked_cca import StackedCCA

_MOST_PRODUCTS = 8_000_000
"""More cross-products over all units are kept only if they take less room than the rows."""
# Added to the covariates' mean squares of about 1, so that one that a resample lacks drops out.
_COVARIATE_JITTER = 1e-11


def in_batches(fit: ClassicalFit, data: Dataset, sampling: Sampling) -> Refitter:
    """Return the way to refit bootstrap resamples."""
    shares = data.row_weights / data.row_weights.sum()
    values = Coordinates.of(fit, data.moments()).of_rows(data.matrix, np.ones(len(data)))
    products_of = _resample_products(values, shares, sampling)
    levels = None
    if data.effects is not None:
        level_shares = np.bincount(data.effects, shares).astype(float)
        levels = LevelSums.of(data.effects, values * shares, level_shares)
    structures = fit.structures()

    def refit(multipliers: Array) -> Refits:
        products = products_of(multipliers)
        if levels is not None:
            changes = (sampling.row_multipliers(each) - 1 for each in multipliers)
            products = levels.absorbed(products, changes)
        return Solved.of(fit, adjusted_covariances(fit, products)).refits(structures)

    return refit


def _resample_products(
    values: Array, shares: Array, sampling: Sampling
) -> Callable[[Array], CrossProducts]:
    """Return the way to sum the (coordinates, rows) values under the units' multipliers."""
    if sampling.n_units * len(values) ** 2 <= max(_MOST_PRODUCTS, values.size):
        return sampling.cross_products(values[1:].T, shares).combined
    rows = np.ascontiguousarray(values.T)

    def from_rows(multipliers: Array) -> CrossProducts:
        weightings = (shares * sampling.row_multipliers(each) for each in multipliers)
        return CrossProducts.by_weighting(rows, weightings)

    return from_rows


def adjusted_covariances(fit: ClassicalFit, products: CrossProducts) -> Array:
    """Regress the constant and covariates out of each unit's products of the fit's coordinates."""
    sums = products.sums
    # The first entry is the total weight, and the first c coordinates are regressed out.
    scale = reciprocal(np.maximum(sums[:, :1, :1], 0.0))
    c = 1 + len(fit.solution.covariates)
    fixed = sums[:, :c, :c] * scale + _COVARIATE_JITTER * np.eye(c)
    across = sums[:, :c, c:] * scale
    if c == 1:  # LAPACK takes far longer to call than to divide.
        explained = np.einsum("bki,bkj->bij", sums[:, :c, c:], across / fixed)
    else:
        explained = sums[:, c:, :c] @ np.linalg.solve(fixed, across)
    cov = np.subtract(sums[:, c:, c:], explained, out=explained)
    cov *= scale
    return np.asarray(cov)


@dataclass(frozen=True)
class Solved:
    """The pairs of some covariance matrices of a fit's directions, before any table is made.

    Attributes
    ----------
    fit : ClassicalFit
    usable : (b,)
        The matrices that have pairs. The other attributes are only of those.
    cov : (usable, p + q, p + q)
    cancorr : (usable, s)
    directions : list of (usable, p, s) and (usable, q, s)
    """

    fit: ClassicalFit
    usable: Mask
    cov: Array
    cancorr: Array
    directions: list[Array]

    @classmethod
    def of(cls, fit: ClassicalFit, cov: Array) -> "Solved":
        """Solve (b, p + q, p + q) matrices."""
        stack = StackedCCA.from_covariances(cov, fit.p)
        r, *directions = stack.solve()
        may_be_perfect = fit.solution.cancorr[0] > PERFECT_FIT
        usable = stack.full_rank & ((r[:, 0] < PERFECT_REFIT) | may_be_perfect)
        kept = slice(None) if usable.all() else usable  # A slice copies nothing.
        return cls(fit, usable, cov[kept], r[kept], [each[kept] for each in directions])

    def coef(self) -> Array:
        """Return the (usable, p + q, s) raw coefficients alone."""
        both = zip(self.fit.bases(), self.directions, strict=True)
        return np.concatenate([basis @ directions for basis, directions in both], axis=1)

    def refits(self, structures: list[Array]) -> Refits:
        """Return every table, given the fit's structures."""
        fit = self.fit
        r = self.cancorr
        by_set = []
        redundancy = []
        parts = slice(fit.p), slice(fit.p, None)
        for at, (part, basis) in enumerate(zip(parts, fit.bases(), strict=True)):
            own_cov = self.cov[:, part, part]
            own, adequacy = _of_set(
                fit.solution.sets[at], basis, structures[at], own_cov, self.directions[at]
            )
            by_set.append(own)
            redundancy += [adequacy, adequacy * r**2]
        tables = {name: np.concatenate([own[name] for own in by_set], axis=1) for name in by_set[0]}
        for prefix in ("", "level_"):
            tables[f"{prefix}cross_loadings"] = tables[f"{prefix}loadings"] * r[:, None, :]
        return Refits(self.usable, r, tables, np.stack(redundancy, axis=1))


def _of_set(
    fitted_set: FittedSet, basis: Array, structure: Array, cov: Array, directions: Array
) -> tuple[dict[str, Array], Array]:
    """Return one set's tables and its adequacy. A factor's levels follow the variables."""
    k = len(structure)
    structure = np.vstack([structure, fitted_set.level_map @ structure])
    covariances = structure @ cov
    # Each variable's sd in the reweighted sample, relative to its sd in the fit.
    sd = np.sqrt(np.einsum("bij,ij->bi", covariances, structure))[:, :, None]
    loadings = covariances @ directions / sd
    coef = basis @ directions
    tables = {
        "coef": coef,
        "coef_std": coef * (sd[:, :k] * fitted_set.sd[:, None]),
        "loadings": loadings[:, :k],
        "level_loadings": loadings[:, k:],
    }
    # A factor counts once in the adequacy, which needs the correlations among its columns.
    corrs = []
    for term in fitted_set.terms:
        at = term.rows
        corrs.append(covariances[:, at] @ structure[at].T / (sd[:, at] * sd[:, None, at, 0]))
    return tables, mean_square(loadings[:, :k], fitted_set.terms, corrs)
