"""Tuning ridge penalties, and fitting far more variables than rows."""

import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import canonpy as cp
from validation.benchmarks.measure import best_time, in_new_process, mb, ms
from validation.markdown import heading, row

GRID_X, GRID_Y = np.linspace(0.001, 0.2, 5), np.linspace(0.0001, 0.2, 5)


def mice():
    """Return the nutrimouse study where it is at hand, or else generated rows of its shape."""
    if folder := os.environ.get("CANONPY_STUDY_DATA"):
        files = (Path(folder, f"nutrimouse_{name}.csv") for name in ("lipid", "gene"))
        return "Nutrimouse", *(
            pd.read_csv(file).select_dtypes("number").to_numpy() for file in files
        )
    return "Generated", *np.hsplit(cp.datasets.simulate(40, [0.99], 21, 120, 0).to_numpy(), [21])


def first_pair(x, y, lambda_x, lambda_y):
    cov, p = np.cov(x.T, y.T), x.shape[1]
    wx = np.linalg.inv(np.linalg.cholesky(cov[:p, :p] + lambda_x * np.eye(p)))
    wy = np.linalg.inv(np.linalg.cholesky(cov[p:, p:] + lambda_y * np.eye(len(cov) - p)))
    left, _, right = np.linalg.svd(wx @ cov[:p, p:] @ wy.T, full_matrices=False)
    a, b = wx.T @ left[:, 0], wy.T @ right[0]
    return a / np.std(x @ a), b / np.std(y @ b)


def loop(x, y):
    """Refit each fold at each grid point."""
    scores = np.empty((len(GRID_X), len(GRID_Y)))
    for i, j in np.ndindex(scores.shape):
        whole, held_out = first_pair(x, y, GRID_X[i], GRID_Y[j]), []
        for k in range(len(x)):
            xs, ys = np.delete(x, k, axis=0), np.delete(y, k, axis=0)
            a, b = first_pair(xs, ys, GRID_X[i], GRID_Y[j])
            xc, yc = xs - xs.mean(axis=0), ys - ys.mean(axis=0)
            sign = np.sign((xc @ a) @ (xc @ whole[0]) + (yc @ b) @ (yc @ whole[1]))
            held_out.append(sign * np.array([(x[k] - xs.mean(0)) @ a, (y[k] - ys.mean(0)) @ b]))
        scores[i, j] = np.corrcoef(np.transpose(held_out))[0, 1]
    return scores


def beside_a_loop():
    warnings.simplefilter("ignore", cp.CanonpyWarning)
    name, x, y = mice()
    own, tuning = best_time(lambda: cp.CCA(y, x).tune(GRID_X, GRID_Y, cv="loo", standardize=False))
    other, scores = best_time(lambda: loop(x, y))
    difference = np.abs(tuning.scores.to_numpy() - scores).max()
    assert difference < 1e-6
    heading("5 x 5 grid, leave-one-out", "canonpy, ms", "NumPy loop, ms", "Ratio", "Difference")
    row(f"{name}, 40 x (21 + 120)", ms(own), ms(other), f"{other / own:.1f}", f"{difference:.0e}")


def tune_fit_and_print(n_x):
    warnings.simplefilter("ignore", cp.CanonpyWarning)
    data = cp.datasets.simulate(100, [0.99], n_x, 500, rng=0)
    start = time.perf_counter()
    str(cp.CCA(data.iloc[:, n_x:], data.iloc[:, :n_x]).fit_regularized().summary())
    return time.perf_counter() - start


def by_variables():
    heading("100 rows: tune, fit and print", "Seconds", "Peak MB of the process")
    for n_x in (5000, 10_000, 20_000, 40_000):
        seconds, peak = in_new_process(tune_fit_and_print, n_x)
        row(f"{n_x:,} + 500 variables", f"{seconds:.2f}", mb(peak))
