"""A classical fit's own coordinates, in which every refit is well conditioned.

They are the constant, the whitened covariates, the p x directions and the q y directions. In the
fitted rows each has a mean square of 1, and only the two variates of a pair are correlated.
"""

from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, columns_at, invert_triangle, row_blocks, triangle
from canonpy.core.methods.classical.fit import ClassicalFit
from canonpy.core.moments import Moments


@dataclass(frozen=True)
class Coordinates:
    """The linear map from a row's columns to its coordinates.

    Attributes
    ----------
    fit : ClassicalFit
    covariate_mean, whitening : (c,) and (c, c)
    bases : tuple of (p, p) and (q, q)
        The fit's, rescaled from a variance of 1 to a mean square of 1.
    """

    fit: ClassicalFit
    covariate_mean: Array
    whitening: Array
    bases: tuple[Array, ...]

    @classmethod
    def of(cls, fit: ClassicalFit, moments: Moments) -> "Coordinates":
        """Build the map for the rows that have these moments: the fitted ones, or an imputation."""
        covariates = fit.solution.covariates
        cholesky = triangle(moments.root[:, covariates])
        whitening = invert_triangle(cholesky) * np.sqrt(moments.weight)
        scale = np.sqrt(moments.count / fit.solution.df)
        bases = tuple(basis * scale for basis in fit.bases())
        return cls(fit, moments.mean[covariates], whitening, bases)

    @property
    def n_fixed(self) -> int:
        """The number of leading coordinates: the constant and the covariates."""
        return 1 + len(self.whitening)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.n_fixed + self.fit.p + self.fit.q

    def of_rows(self, matrix: Array, multipliers: Array) -> Array:
        """Return the (coordinates, rows) values, each row's times its multiplier."""
        solution = self.fit.solution
        values = np.empty((self.size, len(matrix)))
        ends = np.cumsum([1, self.n_fixed - 1, self.fit.p])
        constant, covariates, *sets = np.split(values, ends)  # Views, which are filled in place.
        for rows in row_blocks(len(matrix), self.size):
            constant[:, rows] = 1.0
            if len(covariates):
                centred = columns_at(matrix[rows], solution.covariates) - self.covariate_mean
                np.matmul(self.whitening.T, centred.T, out=covariates[:, rows])
            for fitted_set, basis, scores in zip(solution.sets, self.bases, sets, strict=True):
                residuals = solution.residuals(fitted_set, matrix[rows])
                np.matmul(basis.T, residuals.T, out=scores[:, rows])
            values[:, rows] *= multipliers[rows]
        return values
