"""Print the calibration tables as Markdown: python -m validation.calibration [--samples N]."""

import argparse

from validation.calibration import experiments
from validation.calibration.populations import Population
from validation.markdown import heading, row

ANALYTIC = ["conditional", "asymptotic", "robust"]
COVERAGE = [
    (Population("strong"), [*ANALYTIC, "bootstrap"]),
    (Population("strong", n_covariates=5), ["asymptotic", "robust", "bootstrap"]),
    (Population("strong", "t6"), ["asymptotic", "robust", "bootstrap"]),
    (Population("strong", "t6", n_covariates=5), ["robust"]),
    (Population("strong", "weighted"), ["asymptotic", "robust", "bootstrap"]),
    (Population("strong", "clustered"), ["robust", "cluster", "bootstrap"]),
    (Population("strong", "clustered", n_covariates=5), ["cluster"]),
    (Population("VOC", nobs=565), [*ANALYTIC, "bootstrap"]),
    (Population("VOC", nobs=565, n_covariates=5), ["asymptotic"]),
    (Population("VOC", "t6", nobs=565), ["robust", "bootstrap"]),
    (Population("VOC", "clustered", nobs=565), ["cluster", "bootstrap"]),
]
SIZE = [
    (("normal", 500, 0), ["conditional", "robust", "permutation"]),
    (("normal", 500, 5), ["conditional", "robust", "permutation"]),
    (("normal", 60, 10), ["conditional", "robust", "permutation"]),
    (("t6", 500, 0), ["conditional", "robust", "permutation"]),
    (("t6", 500, 5), ["robust", "permutation"]),
    (("t6", 60, 10), ["robust", "permutation"]),
    (("weighted", 500, 0), ["conditional", "robust", "permutation"]),
    (("weighted", 500, 5), ["robust", "permutation"]),
    (("clustered", 500, 0), ["conditional", "cluster", "permutation"]),
    (("clustered", 500, 5), ["cluster", "permutation"]),
    (("clustered", 250, 0), ["cluster"]),
]
TESTS = {"conditional": "Rao's F", "robust": "robust rank", "cluster": "cluster rank"}


def percent(rate):
    return f"{100 * rate.mean:.1f} ± {100 * rate.error:.1f}"


def print_coverage(samples):
    heading("Population", "Method", "Coefficients", "Worst variable", "First r", "Second r")
    for population, methods in COVERAGE:
        for method in methods:
            coef, *rho = experiments.coverage(population, method, samples)
            row(population, method, percent(coef), f"{100 * coef.worst:.1f}", *map(percent, rho))


def print_size(samples):
    heading("Rows", "Test", "Null first pair", "Null second pair")
    for sampling, methods in SIZE:
        populations = [Population(structure, *sampling) for structure in ("null", "one pair")]
        for method in methods:
            rates = [experiments.size(each, method, 2 * samples) for each in populations]
            label = str(populations[0]).removeprefix("null, ")
            row(label, TESTS.get(method, method), *map(percent, rates))
    sparse = Population("null", "binary", 300)
    for method in ("conditional", "robust", "permutation"):
        rate = experiments.size(sparse, method, 2 * samples)
        row("binary, n = 300", TESTS.get(method, method), percent(rate), "")


def print_ridge(samples):
    heading("Population", "Best grid score", "Nested held-out", "Rejects a null pair, %")
    for name, cancorr in (("noise", ()), ("one pair of 0.95", (0.95,))):
        *means, rejected = experiments.tuned_ridge(cancorr, samples // 2)
        row(name, *(f"{each.mean:.3f} ± {each.error:.3f}" for each in means), percent(rejected))


if __name__ == "__main__":
    tables = {"coverage": print_coverage, "size": print_size, "ridge": print_ridge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000, help="twice as many for test sizes")
    parser.add_argument("--only", choices=tables)
    arguments = parser.parse_args()
    for name, show in tables.items():
        if arguments.only in (None, name):
            show(arguments.samples)
