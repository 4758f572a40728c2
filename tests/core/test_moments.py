import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from canonpy.core.moments import Moments, from_rows
from tests.samples import QUICK, SEEDS


def covariance(moments):
    return moments.root.T @ moments.root / moments.divisor()


@pytest.mark.parametrize("shape", [(3, 8), (50, 4), (30_000, 6), (900, 300)])
@pytest.mark.parametrize("order", "CF")
def test_moments_equal_numpy(shape, order):
    rows = np.array(np.random.default_rng(0).normal(5, 2, shape), order=order)
    moments = from_rows([rows[:, :1], rows[:, 1:]])
    assert_allclose(moments.mean, rows.mean(axis=0), rtol=1e-12)
    assert_allclose(covariance(moments), np.cov(rows.T), atol=1e-11)


def test_rows_left_out_may_hold_anything():
    rng = np.random.default_rng(1)
    rows, weights = rng.normal(size=(20_000, 5)), rng.uniform(1, 3, 20_000)
    keep = rng.random(20_000) > 0.3
    rows[~keep, 2] = weights[~keep] = np.nan
    moments = from_rows([rows], weights, keep=keep)
    expected = np.cov(rows[keep].T, aweights=weights[keep], ddof=0) * keep.sum() / (keep.sum() - 1)
    assert moments.count == keep.sum()
    assert_allclose(covariance(moments), expected, atol=1e-12)


@QUICK
@given(SEEDS, st.lists(st.integers(1, 59), min_size=1, max_size=6, unique=True))
def test_merging_parts_gives_the_whole(seed, cuts):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(60, 4)) + 1e8 + 10 * np.arange(60)[:, None]
    weights = rng.integers(1, 5, 60).astype(float)
    parts = [
        from_rows([rows[at]], weights[at], True) for at in np.split(np.arange(60), sorted(cuts))
    ]
    merged = functools.reduce(Moments.merge, parts)
    assert merged.count == weights.sum()
    assert_allclose(covariance(merged), np.cov(rows.T - 1e8, fweights=weights), rtol=1e-11)
