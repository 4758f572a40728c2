"""Populations with known canonical pairs, and the ways of drawing rows from them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import canonpy as cp

CORRELATIONS = {"strong": (0.7, 0.5, 0.2), "null": (0, 0, 0), "one pair": (0.6, 0, 0)}
CLUSTER_SIZE = 10
SHARE_BETWEEN_CLUSTERS = 0.3


@cache
def covariance(structure):
    """Return the covariance of [x, y], and the number of x variables."""
    if structure == "VOC":
        return cp.datasets.voc_liver().cov().to_numpy(), 10
    cov = np.eye(8)
    for k, rho in enumerate(CORRELATIONS[structure]):
        cov[k, 5 + k] = cov[5 + k, k] = rho
    mix = np.eye(8) + np.random.default_rng(0).normal(0, 0.4, (8, 8))
    mix[:5, 5:] = mix[5:, :5] = 0
    return mix.T @ cov @ mix, 5


@cache
def truth(structure):
    """Return the population's own fit."""
    cov, n_x = covariance(structure)
    names = [f"v{k}" for k in range(len(cov))]
    formula = f"{' + '.join(names[n_x:])} ~ {' + '.join(names[:n_x])}"
    return cp.CCA.from_cov(formula, pd.DataFrame(cov, names, names), 1000).fit()


@dataclass(frozen=True)
class Population:
    """A covariance structure and a kind of rows.

    The kinds are "normal", "t6" (multivariate t on 6 df), "clustered" (clusters of 10 that share
    30% of the variance), "weighted" (normal rows with unrelated lognormal sampling weights) and
    "binary" (normal rows cut to indicators of 10% prevalence, which keeps only a null structure).
    """

    structure: str
    rows: str = "normal"
    nobs: int = 500
    n_covariates: int = 0

    def __str__(self):
        covariates = f", {self.n_covariates} covariates" if self.n_covariates else ""
        return f"{self.structure}, {self.rows}, n = {self.nobs}{covariates}"

    @property
    def groups(self):
        return np.arange(self.nobs) // CLUSTER_SIZE if self.rows == "clustered" else None

    def draw(self, rng):
        """Return a model of one sample."""
        cov, n_x = covariance(self.structure)
        noise = rng.standard_normal((self.nobs, len(cov)))
        if self.rows == "t6":
            noise *= np.sqrt(4 / rng.chisquare(6, (self.nobs, 1)))
        if self.rows == "clustered":
            shared = rng.standard_normal(noise.shape)[self.groups]
            share = SHARE_BETWEEN_CLUSTERS
            noise = np.sqrt(1 - share) * noise + np.sqrt(share) * shared
        z = rng.standard_normal((self.nobs, self.n_covariates))
        values = noise @ np.linalg.cholesky(cov).T + 0.5 * z.sum(axis=1, keepdims=True)
        if self.rows == "binary":
            values = 1.0 * (values > 1.28 * np.sqrt(np.diag(cov)))
        weights = rng.lognormal(0, 0.6, self.nobs) if self.rows == "weighted" else None
        covariates = z if self.n_covariates else None
        return cp.CCA(values[:, n_x:], values[:, :n_x], covariates, weights=weights)
