"""Least squares of each variable of one set on the other set, from moments."""

from dataclasses import dataclass

import numpy as np

from canonpy.core.arrays import Array, Indices, column_norms, invert_triangle, triangle
from canonpy.core.moments import Moments


@dataclass(frozen=True)
class Regressions:
    """m regressions on an intercept, c covariates and k predictors, in that order.

    Attributes
    ----------
    coef, std_err : (1 + c + k, m)
    r_squared, adj_r_squared, f : (m,)
        For the whole equation, covariates included.
    partial_r_squared : (m,)
        The share of what the covariates leave that the predictors explain.
    """

    coef: Array
    std_err: Array
    r_squared: Array
    adj_r_squared: Array
    partial_r_squared: Array
    f: Array
    df_model: int
    df_resid: int


def regress(
    moments: Moments, covariates: Indices, predictors: Indices, responses: Indices
) -> Regressions:
    """Regress each response on the covariates and predictors, which must be independent."""
    right = np.concatenate([covariates, predictors])
    k, df_resid = len(right), moments.count - 1 - len(right)
    factor = triangle(moments.root[:, np.concatenate([right, responses])])
    inverse = invert_triangle(factor[:k, :k])
    slopes = inverse @ factor[:k, k:]
    total, adjusted, residual = (
        column_norms(factor[start:, k:]) ** 2 for start in (0, len(covariates), k)
    )
    mean = moments.mean
    intercept = mean[responses] - mean[right] @ slopes
    leverage = 1 / moments.weight + np.sum((mean[right] @ inverse) ** 2)
    spread = np.append(leverage, np.sum(inverse**2, axis=1))
    with np.errstate(divide="ignore"):
        f = (total - residual) / k / (residual / df_resid)
    return Regressions(
        coef=np.vstack([intercept, slopes]),
        std_err=np.sqrt(np.outer(spread, residual / df_resid)),
        r_squared=1 - residual / total,
        adj_r_squared=1 - residual / total * (moments.count - 1) / df_resid,
        partial_r_squared=1 - residual / adjusted,
        f=f,
        df_model=k,
        df_resid=df_resid,
    )
