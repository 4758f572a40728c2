import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import canonpy as cp
from canonpy.core.cross_products import CrossProducts
from canonpy.core.methods.classical import refits
from canonpy.core.replicates import Replicates
from canonpy.core.sampling import Clusters, Independent
from tests.samples import FORMULA, QUICK, SEEDS, study


def rows(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(30, 3)), rng.uniform(0.5, 2, 30), rng


def direct(values, weights):
    columns = np.column_stack([np.ones(len(values)), values])
    return columns.T * weights @ columns


@QUICK
@given(SEEDS)
def test_a_resample_of_units_is_that_of_their_rows(seed):
    values, weights, rng = rows(seed)
    designs = [
        Independent(30),
        Clusters(rng.integers(7, size=30), np.arange(8) % 2, np.ones(2)),  # The last is empty.
        Replicates(rng.uniform(0, 2, (5, 30)), np.full(5, 0.2)),
    ]
    for sampling in designs:
        drawn = sampling.draw(4, rng)
        assert drawn.shape == (4, sampling.n_units)
        found = sampling.cross_products(values, weights).combined(drawn).sums
        expected = [direct(values, weights * each) for each in sampling.row_multipliers(drawn)]
        assert_allclose(found, expected, atol=1e-10)


@QUICK
@given(SEEDS)
def test_weightings_may_have_zero_and_negative_weights(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(700, 150))  # Several blocks of rows.
    weightings = rng.integers(-2, 3, size=(3, 700)) * rng.uniform(size=700) * [[1], [1], [0]]
    found = CrossProducts.by_weighting(np.column_stack([np.ones(700), values]), weightings)
    assert_allclose(found.sums, [direct(values, each) for each in weightings], atol=1e-10)


@QUICK
@given(SEEDS)
def test_chunks_merge_unit_by_unit(seed):
    values, weights, rng = rows(seed)
    clusters = rng.integers(5, size=30)
    first, second = (
        CrossProducts.by_cluster(values[part], weights[part], clusters[part], 5)
        for part in (slice(4), slice(4, None))
    )
    merged = first.merge(second)
    assert_allclose(merged.sums, [direct(values, weights * (clusters == k)) for k in range(5)])
    cov = np.cov(values.T, aweights=weights)
    assert_allclose(merged.correlations(), cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov))))


@pytest.mark.parametrize("cov_type", ["cluster", "replicate"])
def test_the_route_by_rows_gives_the_same_bootstrap(cov_type, monkeypatch):
    data = study().iloc[:100]  # So few that the 20 units' cross-products outgrow them.
    replicates = np.array([data.w * (data.g != k) for k in range(20)]).T
    design = {"replicate_weights": replicates, "scale": 0.95} if cov_type == "replicate" else {}
    model = cp.CCA.from_formula(FORMULA + " | z", data, weights="w", groups="g")
    results = model.fit(cov_type, **design)
    by_unit = results.bootstrap(20, rng=0).conf_int("loadings")
    monkeypatch.setattr(refits, "_MOST_PRODUCTS", 0)
    monkeypatch.delattr(CrossProducts, "combined")
    assert_allclose(results.bootstrap(20, rng=0).conf_int("loadings"), by_unit, atol=1e-9)
