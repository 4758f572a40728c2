"""Each shortcut gives what the long way round does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import canonpy as cp
from canonpy.core import arrays
from canonpy.core.inference import priority_sample
from canonpy.core.inference.sample import Sample
from canonpy.core.ordinal import polyserial, thresholds


def _sets(n_rows, p, q):
    rng = np.random.default_rng(0)
    shared = rng.standard_t(6, (n_rows, 2))
    return [shared @ rng.normal(size=(2, k)) + 2 * rng.normal(size=(n_rows, k)) for k in (q, p)]


@pytest.mark.parametrize("n_distinct", [3, 12, 500])
def test_the_least_of_the_highest_values_ignores_repeats(n_distinct):
    values = np.random.default_rng(0).integers(n_distinct, size=2000).astype(float)
    assert priority_sample._least_of_highest(values, 10) == sorted(set(values))[-10:][0]


@pytest.mark.parametrize(("p", "q"), [(5, 3), (3, 5)])
def test_small_batches_change_no_error_or_test(monkeypatch, p, q):
    def figures():
        results = cp.CCA(*_sets(3000, p, q)).fit("robust")
        return results.summary_frame(what="cross_loadings"), results.sequential_tests()

    whole = figures()
    monkeypatch.setattr(arrays, "BATCH_CELLS", 800)
    for batched, expected in zip(figures(), whole, strict=True):
        assert_allclose(batched.select_dtypes("number"), expected.select_dtypes("number"), 1e-9)


@pytest.mark.parametrize("design", ["groups", "strata"])
def test_clusters_of_one_row_are_taken_as_rows(monkeypatch, design):
    rng = np.random.default_rng(1)
    tables = (*_sets(150, 4, 3), rng.normal(size=(150, 2)))
    weights = rng.lognormal(size=150)
    labels = np.arange(150) % (7 if design == "strata" else 150)
    monkeypatch.delattr(Sample, "cluster_sums")
    found = cp.CCA(*tables, weights=weights, **{design: labels}).fit().sequential_tests()
    expected = cp.CCA(*tables, weights=weights).fit("robust").sequential_tests()
    assert_allclose(found.select_dtypes("number"), expected.select_dtypes("number"), 1e-10)


def test_the_first_step_alone_is_that_of_the_sequence():
    y, x = _sets(200, 4, 3)
    inference = cp.CCA(y, x[::-1]).fit()._record.inference
    assert inference.overall_pvalue() == pytest.approx(inference.tests.pvalue[0], rel=1e-10)


@pytest.mark.parametrize("rho", [-0.6, 0.05, 0.97])
def test_a_polyserial_correlation_and_its_influence_follow_from_the_likelihood(rho):
    rng = np.random.default_rng(0)
    values = rng.standard_t(8, 300)
    latent = rho * values + np.sqrt(1 - rho**2) * rng.normal(size=300)
    codes = np.digitize(latent, [-1.0, 0.2, 1.2])

    def inputs(shares):
        z = values - shares @ values
        return codes, thresholds.of_item(codes, shares, 5), z / np.sqrt(shares @ z**2), shares

    even = np.full(300, 1 / 300)
    _, edges, z, _ = inputs(even)

    def deviance(r):
        ends = (edges[np.array([codes, codes + 1])] - r * z) / np.sqrt(1 - r**2)
        return -np.log(np.diff(stats.norm.cdf(ends), axis=0) + 1e-300).sum()

    best = optimize.minimize_scalar(deviance, bounds=(-0.99, 0.99), options={"xatol": 1e-9})
    estimate, influence = polyserial.estimate(*inputs(even))
    assert estimate == pytest.approx(best.x, abs=1e-6)
    for row in range(3):
        step = 1e-6 * (np.eye(300)[row] - even)
        up, down = (polyserial.estimate(*inputs(even + sign * step))[0] for sign in (1, -1))
        assert influence[row] == pytest.approx((up - down) / 2e-6, abs=1e-5)
