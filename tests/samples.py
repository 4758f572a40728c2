"""Generated tables and small oracles that several test modules share."""

import tracemalloc

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st

import canonpy as cp

FORMULA = "y1 + y2 + y3 ~ x1 + x2 + x3 + x4"
X, Y = ["x1", "x2", "x3", "x4"], ["y1", "y2", "y3"]
QUICK = settings(derandomize=True, max_examples=15, deadline=None, database=None)
SEEDS = st.integers(0, 2**32 - 1)


def study(nobs=120, rng=0, cancorr=(0.8, 0.5, 0.2)):
    """Return the sets, a covariate z, weights w and f, and 20 groups g in 5 strata h."""
    rng = np.random.default_rng(rng)
    data, z = cp.datasets.simulate(nobs, cancorr, 4, 3, rng), rng.normal(size=nobs)
    data = data.add(0.5 * z, axis=0) + np.arange(7)
    groups = np.arange(nobs) % 20
    weights = {"w": rng.uniform(0.3, 3, nobs), "f": rng.integers(1, 4, nobs)}
    return data.assign(z=z, g=groups, h=groups % 5, **weights)


def exactly(nobs, cancorr):
    """Return rows whose own three canonical correlations are those given."""
    cov = np.eye(7)
    cov[[0, 1, 2], [4, 5, 6]] = cov[[4, 5, 6], [0, 1, 2]] = cancorr
    return cp.datasets.with_moments(pd.DataFrame(cov, X + Y, X + Y), nobs, rng=0)


def fit(data, formula=FORMULA, **options):
    return cp.CCA.from_formula(formula, data, **options).fit()


def wide(nobs=24, n_x=40, n_y=6, rng=0, strength=2.0):
    """Return x and y sets that share one factor."""
    rng = np.random.default_rng(rng)
    factor = strength * rng.normal(size=(nobs, 1))
    x, y = (factor * rng.normal(size=k) + rng.normal(size=(nobs, k)) for k in (n_x, n_y))
    return x * rng.uniform(0.5, 2, n_x) + 5, y - 3


def textbook(cov, n_x, lambda_x=0.0, lambda_y=0.0):
    """Solve CCA from a covariance matrix by symmetric square roots: r, a and b."""

    def whitener(block, penalty):
        values, vectors = np.linalg.eigh(block + penalty * np.eye(len(block)))
        return vectors / np.sqrt(values) @ vectors.T

    wx, wy = whitener(cov[:n_x, :n_x], lambda_x), whitener(cov[n_x:, n_x:], lambda_y)
    left, r, right = np.linalg.svd(wx @ cov[:n_x, n_x:] @ wy, full_matrices=False)
    return r, wx @ left, wy @ right.T


def coefficients_like(results, cov, pair=1):
    """Return `textbook`'s coefficients of one pair, signed as in the results."""
    _, a, b = textbook(cov, len(results.x_names))
    own = results.params[pair].to_numpy()
    coef = np.concatenate([a, b])[:, pair - 1]
    return coef * np.sign(coef @ own)


def residuals(data, columns, covariates, weights=None):
    """Regress the covariates and the mean out of the columns."""
    design = np.column_stack([np.ones(len(data)), data[covariates]])
    root = np.ones((len(data), 1)) if weights is None else np.sqrt(np.asarray(weights))[:, None]
    slopes = np.linalg.lstsq(design * root, data[columns] * root, rcond=None)[0]
    return pd.DataFrame(data[columns].to_numpy() - design @ slopes, data.index, columns)


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
