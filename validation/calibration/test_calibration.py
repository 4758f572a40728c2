"""A quick slice of the calibration: each target, give or take 2.5 Monte Carlo errors."""

import pytest

from validation.calibration import experiments
from validation.calibration.populations import Population


def assert_within(rate, low, high=1.0):
    assert low - 2.5 * rate.error <= rate.mean <= high + 2.5 * rate.error


@pytest.mark.parametrize(
    ("rows", "method"),
    [("normal", "asymptotic"), ("t6", "robust"), ("clustered", "cluster"), ("t6", "bootstrap")],
)
def test_intervals_cover_on_the_rows_they_are_meant_for(rows, method):
    coef, *_ = experiments.coverage(Population("strong", rows), method, 150)
    assert_within(coef, 0.93, 0.97)


@pytest.mark.parametrize("method", ["asymptotic", "robust", "bootstrap"])
def test_intervals_cover_on_the_voc_covariance(method):
    coef, first, _ = experiments.coverage(Population("VOC", nobs=565), method, 150)
    assert_within(coef, 0.92)
    assert_within(first, 0.91)


def test_the_experiment_can_tell_intervals_that_fail():
    coef, *_ = experiments.coverage(Population("VOC", nobs=565), "conditional", 100)
    assert coef.mean < 0.85


@pytest.mark.parametrize("structure", ["null", "one pair"])
@pytest.mark.parametrize(
    ("sampling", "method"),
    [
        (("t6", 500, 0), "robust"),
        (("clustered", 500, 0), "cluster"),
        (("t6", 500, 0), "permutation"),
        (("normal", 60, 10), "permutation"),
    ],
)
def test_tests_hold_their_level(structure, sampling, method):
    assert_within(experiments.size(Population(structure, *sampling), method, 300), 0.03, 0.065)


def test_tuning_again_removes_the_optimism_of_a_grid():
    best, nested, rejected = experiments.tuned_ridge((), 30)
    assert best.mean > 0.1
    assert_within(nested, 0, 0)
    assert_within(rejected, 0, 0.065)
