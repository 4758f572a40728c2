"""Whether a few outlying rows or sites make a pair: python -m validation.calibration.outliers."""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np

import canonpy as cp
from canonpy.results.results import record_of
from validation.calibration import later_pairs
from validation.calibration.experiments import generator
from validation.markdown import heading, row
from validation.sparse.populations import Planted

FITS = later_pairs.FITS | {
    "PCA": lambda *data: later_pairs.two(*data).fit_pca(15, 15, n_pairs=3),
    "lasso": lambda *data: later_pairs.two(*data).fit_sparse(0.1, 0.1, n_pairs=2),
}
FIRST = 0.9


@dataclass(frozen=True)
class Design:
    """Generated normal rows, of which the first `count` are multiplied by `times` in every set.

    `rows` may name any of: "covariates" (two) or "five covariates", "weights" (lognormal), "heavy"
    (one row has a sixth of the weight), "t3" and "lognormal". With `sites`, a site's rows share 30%
    of the variance, unless they are "independent".
    """

    method: str
    n: int
    sizes: tuple
    strength: float
    times: int = 1
    count: int = 1
    rows: str = ""
    sites: int = 0

    def __str__(self):
        parts = [f"{self.n:,} x ({' + '.join(map(str, self.sizes))})"]
        parts += [f"{self.count} x {self.times}" * (self.times > 1), self.rows]
        return ", ".join(filter(None, [*parts, f"{self.sites} sites" * bool(self.sites)]))

    def draw(self, cancorr, rng):
        structure, count = ("independent", 1) if self.method == "classical" else ("ar", 3)
        counts = (count,) * len(self.sizes)
        truth = Planted.draw(rng, structure, cancorr or (0.0,), self.sizes, counts)
        sets, options = truth.sample(rng, self.n), {}
        if self.sites:
            sites = options["groups"] = np.arange(self.n) % self.sites
        if self.sites and "independent" not in self.rows:
            shared = truth.sample(rng, self.sites)
            sets = [own + 0.65 * each[sites] for own, each in zip(sets, shared, strict=True)]
        scale = np.ones((self.n, 1))
        if "t3" in self.rows:
            scale = np.sqrt(1 / rng.chisquare(3, (self.n, 1)))
        scale[: self.count] *= self.times
        sets = [scale * (np.exp(each) if "lognormal" in self.rows else each) for each in sets]
        if "weights" in self.rows:
            options["weights"] = rng.lognormal(0, 0.5, self.n)
        if "heavy" in self.rows:
            options["weights"] = np.append(self.n / 5, np.ones(self.n - 1))
        if "covariates" in self.rows:
            width = 5 if "five" in self.rows else 2
            z = options["covariates"] = rng.normal(size=(self.n, width))
            sets = [each + z @ rng.normal(size=(width, each.shape[1])) for each in sets]
        return sets, options


@dataclass(frozen=True)
class Study:
    """Real rows, shuffled as in `later_pairs.Study`, with one row's deviations times `times`."""

    method: str
    name: str
    tables: tuple
    times: int
    n_columns: int | None = None

    strength = "Real"

    def __str__(self):
        return f"{self.name}, 1 x {self.times}"

    def draw(self, cancorr, rng):
        sets = [later_pairs.study(name)[:, : self.n_columns] for name in self.tables]
        sets = [each - each.mean(axis=0) for each in sets]
        if self.strength not in cancorr:
            factors = np.linalg.svd(sets[0] / sets[0].std(axis=0), full_matrices=False)[0]
            factors = factors[:, : len(cancorr)]
            shared = [factors @ (factors.T @ each) for each in sets]
            both = zip(sets, shared, strict=True)
            sets = [kept + rng.permutation(each - kept) for each, kept in both]
        scale = np.where(np.arange(len(sets[0])) == rng.integers(len(sets[0])), self.times, 1)
        return [scale[:, None] * each for each in sets], {}


def found(design, cancorr, pair, samples):
    """Return how often the summary's verdict and the permutation test find a pair, in percent."""
    rng = generator("outliers", design, cancorr)
    outcomes = []
    for _ in range(samples):
        with warnings.catch_warnings(action="ignore", category=cp.CanonpyWarning):
            results = FITS[design.method](*design.draw(cancorr, rng))
        permuted = results.permutation_test(later_pairs.PERMUTATIONS, rng=rng).pvalues[pair]
        outcomes.append([record_of(results).verdict.pvalues[:pair].max(), permuted])
    return " / ".join(f"{100 * each:.0f}" for each in np.mean(np.less_equal(outcomes, 0.05), 0))


TCGA = later_pairs.TCGA[:2]
DESIGNS = [
    Design("classical", 200, (4, 3), 0.4, 20),
    Design("classical", 565, (10, 7), 0.3, 20),
    Design("classical", 565, (10, 7), 0.4, 100, rows="covariates, weights"),
    Design("classical", 100, (12, 12), 0.8, 20, rows="covariates"),
    Design("classical", 300, (20, 20), 0.6, 4),
    Design("classical", 300, (20, 20), 0.6, 8),
    Design("classical", 300, (20, 20), 0.6, 20, 5),
    Design("classical", 300, (20, 20), 0.6, rows="heavy"),
    Design("classical", 300, (20, 20), 0.7, rows="t3"),
    Design("classical", 1000, (5, 4), 0.4, rows="lognormal"),
    Design("classical", 600, (40, 30), 0.7, sites=10),
    Design("classical", 1000, (60, 60), 0.6, sites=20),
    Study("classical", "TCGA's first 15 + 15", TCGA, 8, 15),
    Design("ridge", 200, (60, 20), 0.8, 4),
    Design("ridge", 200, (60, 20), 0.8, 8),
    Design("ridge", 200, (60, 20), 0.8, 20, rows="covariates, weights"),
    Design("PCA", 200, (60, 20), 0.8, 8),
    Design("pmd", 300, (30, 40), 0.8, 8),
    Design("lasso", 200, (30, 40), 0.8, 8),
    Design("SUMCOR", 300, (20, 15, 10), 0.8, 8),
    Study("ridge", "TCGA", TCGA, 8),
    Design("ridge", 400, (100, 80), 0.8, rows="covariates, weights", sites=10),
    Design("ridge", 400, (100, 80), 0.8, rows="t3", sites=10),
    Design("pmd", 400, (60, 40), 0.8, sites=10),
    Design("SUMCOR", 400, (40, 30, 20), 0.8, sites=10),
    Design("classical", 120, (4, 4), 0.6, 30, rows="covariates"),
    Design("classical", 300, (6, 4), 0.6, 30, rows="covariates", sites=30),
    Design("classical", 500, (10, 7), 0.5, 30, rows="five covariates, independent", sites=30),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--only", type=int, nargs="+", default=range(len(DESIGNS)))
    samples, only = vars(parser.parse_args()).values()
    heading("Fit", "Rows", "Null pair 1", "Null pair 2", "True r", "Power, pair 1", "Pair 2")
    for each in (DESIGNS[k] for k in only):
        nulls = (found(each, r, len(r) + 1, samples) for r in ((), (FIRST,)))
        true = ((each.strength,), (FIRST, each.strength))
        powers = (found(each, r, len(r), samples // 4) for r in true)
        row(each.method, each, *nulls, each.strength, *powers)
