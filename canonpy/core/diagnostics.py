"""Checks of what the classical tests assume, each in memory linear in the rows."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from canonpy.core.arrays import Array, batches, column_norms


@dataclass(frozen=True)
class Mardia:
    """Mardia's (1970) multivariate skewness and kurtosis, in that order, with their tests."""

    value: Array
    expected: Array
    statistic: Array
    df: Array
    pvalue: Array


def shape(values: Array) -> tuple[Array, Array, Array, Array]:
    """Return each column's skewness, excess kurtosis, Jarque-Bera statistic and its p-value."""
    centred = values - values.mean(axis=0)
    z = centred / centred.std(axis=0)
    skew, kurtosis = np.mean(z * z * z, axis=0), np.mean((z * z) ** 2, axis=0) - 3
    statistic = len(z) / 6 * (skew**2 + kurtosis**2 / 4)
    return skew, kurtosis, statistic, special.chdtrc(2, statistic)


def mardia(white: Array) -> Mardia:
    """Test rows for multivariate normality, given orthonormal centred columns that span them."""
    n, k = white.shape
    z = white * np.sqrt(n)
    # The sum of all n^2 cubed inner products is also the squared norm of the third moments.
    if k * k < n:
        skewness = sum(np.sum(((z * z[:, [j]]).T @ z) ** 2) for j in range(k)) / n**2
    else:
        products = (z[rows] @ z.T for rows in batches(n, n, at_least=64))
        skewness = sum(np.vdot(each * each, each) for each in products) / n**2
    kurtosis = np.mean(column_norms(z.T) ** 4)
    chi2, df = n * skewness / 6, k * (k + 1) * (k + 2) / 6
    # The limit k(k + 2) would call most normal samples of many variables too light-tailed.
    expected = k * (k + 2) * (n - 1) / (n + 1)
    variance = 8 * k * (k + 2) * (n - 3) * (n - k - 1) * (n - k + 1)
    variance_scale = (n + 1) ** 2 * (n + 3) * (n + 5)
    score = (kurtosis - expected) / np.sqrt(variance / variance_scale) if variance > 0 else np.nan
    return Mardia(
        value=np.array([skewness, kurtosis]),
        expected=np.array([6 * df / n, expected]),
        statistic=np.array([chi2, score]),
        df=np.array([df, np.nan]),
        pvalue=np.array([special.chdtrc(df, chi2), 2 * special.ndtr(-abs(score))]),
    )


def distances(white: Array) -> tuple[Array, Array]:
    """Return squared Mahalanobis distances, and their exact p-values for normal rows."""
    n, k = white.shape
    leverage = column_norms(white.T) ** 2
    tail = special.betainc((n - k - 1) / 2, k / 2, np.clip(1 - leverage * n / (n - 1), 0, 1))
    return leverage * (n - 1), tail


def pair_shape(u: Array, v: Array) -> tuple[float, float, float, float]:
    """Test one pair of variates for curvature and for uneven spread.

    Returns
    -------
    F and p for adding u^2 and u^3 to the regression of v on u (Ramsey's RESET), then chi-square
    and p for the regression of the squared residuals on u and u^2 (White's test).
    """
    n = len(u)
    powers = np.vander(u, 4, increasing=True)
    (line, _), (cubic, rank) = _residuals(powers[:, :2], v), _residuals(powers, v)
    if rank == 2 or n <= rank or cubic @ cubic < 1e-20 * n:
        return np.nan, np.nan, np.nan, np.nan
    f = max(float(line @ line / (cubic @ cubic)) - 1, 0.0) * (n - rank) / (rank - 2)
    spread, _ = _residuals(powers[:, :3], line**2)
    chi2 = n * float(1 - spread.var() / np.var(line**2))
    return f, float(special.fdtrc(rank - 2, n - rank, f)), chi2, float(special.chdtrc(2, chi2))


def _residuals(design: Array, response: Array) -> tuple[Array, int]:
    coef, _, rank, _ = np.linalg.lstsq(design, response, rcond=1e-9)
    return response - design @ coef, int(rank)
