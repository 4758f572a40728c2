"""An outlier or a few sites make no pair, in a permutation test or in held-out rows."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import canonpy as cp
from canonpy.core.resampling import outlying
from tests.samples import QUICK, SEEDS
from validation.calibration.outliers import FITS, Design

pytestmark = pytest.mark.filterwarnings("ignore::canonpy.CanonpyWarning")


def with_an_outlier(seed):
    rng = np.random.default_rng(seed)
    sets = [rng.normal(size=(60, width)) for width in (8, 5)]
    for each in sets:
        each[0] = 10 * np.sign(each[0])
    return sets, rng


def n_rejected(design, cancorr, pair, samples=20):
    """A 5% test rejects 5 or more of 20 with a chance of 0.3%."""
    rng = np.random.default_rng(0)
    fits = (FITS[design.method](*design.draw(cancorr, rng)) for _ in range(samples))
    return sum(each.permutation_test(19, rng=rng).pvalues[pair] <= 0.05 for each in fits)


@QUICK
@given(SEEDS)
def test_only_the_outlier_is_downweighted_whatever_the_units_and_order(seed):
    sets, rng = with_an_outlier(seed)
    assert outlying.downweights([each[1:] for each in sets]) is None
    found = outlying.downweights(sets)
    assert found[0] < 0.1
    assert (found[1:] == 1).all()
    order = rng.permutation(60)
    moved = [each[order] * rng.lognormal(0, 3, each.shape[1]) for each in sets[::-1]]
    assert_allclose(outlying.downweights(moved), found[order])


@pytest.mark.parametrize(
    "design",
    [
        Design("classical", 200, (12, 12), 0, 12),
        Design("ridge", 150, (40, 20), 0, 12),
        Design("SUMCOR", 150, (12, 10, 8), 0, 20),
        Design("classical", 600, (40, 30), 0, sites=10),
    ],
    ids=str,
)
def test_the_true_pair_is_not_counted_again_as_a_second(design):
    assert n_rejected(design, (0.9,), 2) < 5


@pytest.mark.parametrize(
    "design",
    [
        Design("classical", 100, (12, 12), 0, 40, rows="covariates"),
        Design("classical", 600, (40, 30), 0, sites=10),
        Design("ridge", 400, (100, 60), 0, sites=10),
        Design("pmd", 400, (100, 60), 0, sites=10),
    ],
    ids=str,
)
def test_unrelated_sets_have_no_first_pair(design):
    assert n_rejected(design, (), 1) < 5


def test_an_outlier_among_few_variables_does_not_hide_a_pair():
    design = Design("classical", 200, (4, 3), 0.6, 20)
    assert n_rejected(design, (0.6,), 1) >= 15


def test_the_summary_says_how_the_test_allowed_for_an_outlier_or_few_groups():
    (x, y), _ = with_an_outlier(0)
    assert "sign changes of rows" in str(cp.CCA(y, x).fit().permutation_test(9).summary())
    results = cp.CCA(y[1:], x[1:]).fit()
    assert "shuffles of the rows" in str(results.permutation_test(9).summary())
    for n_groups, is_guarded in (13, True), (14, False):
        summary = results.permutation_test(9, groups=np.arange(59) % n_groups).summary()
        assert ("at least that of the robust test" in str(summary)) == is_guarded


@pytest.mark.parametrize(
    "design", [Design("ridge", 150, (30, 10), 0, 6), Design("pmd", 300, (30, 40), 0, 7)], ids=str
)
def test_the_true_pair_does_not_replicate_again_as_a_second(design):
    rng = np.random.default_rng(0)
    fits = (FITS[design.method](*design.draw((0.9,), rng)) for _ in range(40))
    pvalues = np.array([each._record.verdict.pvalues[:2] for each in fits])
    assert np.sum(pvalues[:, 0] <= 0.05) > 20
    assert np.sum(pvalues[:, 1] <= 0.05) < 7  # A 5% test rejects more with a chance of 0.3%.


def test_a_pair_is_still_removed_if_the_refit_selects_nothing():
    (x, y), _ = with_an_outlier(0)
    results = cp.CCA(y, x).fit_sparse(0.2, 0.2, method="pmd", n_pairs=2)
    expected = results.permutation_test(9, rng=0).statistic

    def refuse(*_):
        raise cp.CanonpyError("Nothing is selected.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(results._record.fit.method), "fit", refuse)
        found = results.permutation_test(9, rng=0).statistic
    assert found[1] == expected[1]
    assert np.isfinite(found[2])
    assert found[2] != expected[2]
