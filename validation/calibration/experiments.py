"""What is measured on each sample, and the rate over many samples."""

import warnings
import zlib
from dataclasses import dataclass

import numpy as np

import canonpy as cp
from validation.calibration.populations import Population, covariance, truth

BOOTSTRAP_RESAMPLES = 300
PERMUTATIONS = 99  # With the data itself that makes 100, so a 5% test can be exact.


@dataclass(frozen=True)
class Rate:
    """A mean over samples, its Monte Carlo error, and the lowest mean of any one variable."""

    mean: float
    error: float
    worst: float

    @classmethod
    def of(cls, outcomes):
        outcomes = np.reshape(outcomes, (len(outcomes), -1)).astype(float)
        per_sample = outcomes.mean(axis=1)
        error = per_sample.std(ddof=1) / np.sqrt(len(per_sample))
        return cls(per_sample.mean(), error, outcomes.mean(axis=0).min())


def generator(*labels):
    """Seed each experiment by its name, so that none depends on which others run."""
    return np.random.default_rng(zlib.crc32(repr(labels).encode()))


def fit(model, method, population):
    if method == "cluster" or (method == "bootstrap" and population.groups is not None):
        return model.fit("cluster", groups=population.groups)
    return model.fit("conditional" if method in ("bootstrap", "permutation") else method)


def coverage(population: Population, method, samples):
    """Return how often 95% intervals cover pair 1's coefficients and the first two correlations."""
    rng, true = generator("coverage", population, method), truth(population.structure)
    cov, n_x = covariance(population.structure)
    coef, rho = true.params.loc[1].to_numpy(), true.cancorr.to_numpy()[:2]
    probe = cov[:n_x, :n_x] @ coef[:n_x], cov[n_x:, n_x:] @ coef[n_x:]
    coef_hits, rho_hits = [], []
    for _ in range(samples):
        results = fit(population.draw(rng), method, population)
        if method == "bootstrap":
            resampled = results.bootstrap(BOOTSTRAP_RESAMPLES, rng=rng)
            bounds, rho_bounds = resampled.conf_int("params"), resampled.conf_int("cancorr")
        else:
            bounds, rho_bounds = results.conf_int(), results.cancorr_table().iloc[:, -2:]
        # A pair is defined only up to its sign.
        target = coef * np.sign(np.concatenate(probe) @ results.params.to_numpy()[: len(coef)])
        coef_hits.append(covers(bounds, target))
        rho_hits.append(covers(rho_bounds, rho))
    return Rate.of(coef_hits), *map(Rate.of, np.transpose(rho_hits))


def covers(bounds, target):
    lower, upper = bounds.to_numpy()[: len(target)].T
    return (lower <= target + 1e-12) & (target <= upper)


def size(population: Population, method, samples):
    """Return how often a 5% test rejects the population's first pair that is zero."""
    rng = generator("size", population, method)
    pair = 1 + int(np.sum(truth(population.structure).cancorr > 1e-9))
    rejections = []
    for _ in range(samples):
        results = fit(population.draw(rng), method, population)
        if method == "permutation":
            test = results.permutation_test(PERMUTATIONS, blocks=population.groups, rng=rng)
            rejections.append(test.pvalues[pair] <= 0.05)
        else:
            rejections.append(results.sequential_tests()["pvalue"][pair] <= 0.05)
    return Rate.of(rejections)


def tuned_ridge(cancorr, samples):
    """Tune on 30 rows of 40 + 10 variables.

    Return the grid's best score, the nested held-out correlation, and how often the permutation
    test rejects the first pair that is zero.
    """
    rng, grid, outcomes = generator("ridge", cancorr), [0.03, 1, 30], []
    for _ in range(samples):
        data = cp.datasets.simulate(30, cancorr, 40, 10, rng)
        model = cp.CCA(data.iloc[:, 40:], data.iloc[:, :40])
        with warnings.catch_warnings(action="ignore", category=cp.CanonpyWarning):
            tuning = model.tune(grid, grid, cv=5, rng=rng)
        results = model.fit_regularized(tuning=tuning, n_pairs=2)
        pvalue = results.permutation_test(19, rng=rng).pvalues[len(cancorr) + 1]
        nested = results.cross_validate(5, rng=rng).cancorr[1]
        outcomes.append((tuning.score, nested, pvalue <= 0.05))
    return tuple(map(Rate.of, np.transpose(outcomes)))
