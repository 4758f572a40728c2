import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import canonpy as cp
from canonpy.core.resampling.exchangeable import Exchangeable
from tests.samples import FORMULA, X, Y, fit, residuals, study, wide


def exchangeable(results, blocks=None):
    return Exchangeable.of(results._solution, results._rows.observations(), blocks)


@pytest.mark.parametrize("formula", [FORMULA, "x1 + x2 + x3 + x4 ~ y1 + y2 + y3"])
def test_each_step_is_the_studentized_wilks_lambda_of_the_remaining_variates(formula):
    results = fit(study(40), formula)
    data, (a, b) = exchangeable(results), results._inference.fit.bases()
    shuffles = data.shuffles(4, np.random.default_rng(0))
    values = results._permutation_statistic(data)[0].compute(shuffles)
    for shuffle, steps in zip(shuffles, values, strict=True):
        for k, value in enumerate(steps):
            u, v = sorted((data.x @ a[:, k:], data.y @ b[:, k:]), key=np.size)
            u = u[shuffle]
            wilks = cp.CCA(v, u).fit().sequential_tests().value[1]
            spread = np.mean(u**2, axis=1) @ np.mean(v**2, axis=1) * 40 / 39**2
            assert value == pytest.approx(-np.log(wilks) / spread)


@pytest.mark.parametrize("covariates", ["", " | z + w"])
def test_pvalues_approach_raos_on_normal_rows(covariates):
    results = fit(study(800, rng=3, cancorr=(0.7,)), FORMULA + covariates)
    test, rao = results.permutation_test(2999, rng=0), results.sequential_tests()
    assert_allclose(test.pvalues, rao.pvalue.cummax(), atol=0.03)


def test_p_is_never_zero_and_never_falls():
    pvalues = fit(study(500)).permutation_test(99, rng=0).pvalues
    assert pvalues[1] == 1 / 100
    assert pvalues.is_monotonic_increasing


def test_residuals_keep_their_cross_products_in_fewer_rows():
    data = study(30)
    rows = exchangeable(fit(data, FORMULA + " | z + w"))
    theil, ordinary = np.hstack([rows.x, rows.y]), residuals(data, X + Y, ["z", "w"]).to_numpy()
    assert len(theil) == 27
    assert_allclose(theil.T @ theil, ordinary.T @ ordinary)


@pytest.mark.parametrize("covariates", [" | z", " | z + C(h)"])
def test_blocks_hold_what_is_shared_within_them(covariates):
    pvalues = []
    for seed in range(60):
        data = study(200, seed, cancorr=())
        shared = np.random.default_rng([seed, 1]).normal(0, 5, 20)[data.g]
        data = data.assign(x1=data.x1 + shared, y1=data.y1 + shared)
        results = fit(data, FORMULA + covariates, weights="w")
        pvalues.append(results.permutation_test(19, blocks="g", rng=seed).pvalues[1])
    assert results.permutation_test(199, rng=0).pvalues[1] == 1 / 200
    # Uniform p-values on this grid have mean 0.525, with a standard error of 0.037.
    assert np.mean(pvalues) == pytest.approx(0.525, abs=0.11)


def test_a_pair_that_lies_between_blocks_has_no_evidence():
    data = study().assign(y3=lambda d: d.g)
    pvalues = fit(data).permutation_test(99, blocks="g", rng=0).pvalues
    assert (pvalues[1], pvalues[3]) == (1 / 100, 1)


def test_rows_stay_in_their_blocks():
    data = study(200)
    blocks = data.g.to_numpy()
    shuffles = exchangeable(fit(data), blocks).shuffles(5, np.random.default_rng(0))
    assert (blocks[shuffles] == blocks).all()
    assert (np.sort(shuffles) == np.arange(200)).all()


def test_frequency_weights_equal_repeated_rows():
    data = study(cancorr=())
    weighted, repeated = fit(data, freq_weights="f"), fit(data.loc[data.index.repeat(data.f)])
    pvalues = (each.permutation_test(199, rng=0).pvalues for each in (weighted, repeated))
    pd.testing.assert_series_equal(*pvalues)


def test_rows_that_cannot_be_shuffled_are_refused():
    model = cp.CCA.from_formula(FORMULA, study())
    with pytest.raises(cp.CanonpyError, match="nothing can be shuffled"):
        model.fit().permutation_test(9, blocks=np.arange(120))
    with pytest.raises(cp.CanonpyError, match="blocks="):
        model.fit("cluster", groups="g").permutation_test(9)


def test_ridge_statistics_are_the_penalized_correlations_or_the_tuned_score():
    x, y = wide()
    model = cp.CCA(y, x)
    fixed = model.fit_regularized(1, 0.5, n_pairs=3)
    assert_allclose(fixed.permutation_test(9, rng=0).statistic, fixed.penalized_cancorr)
    tuning = model.tune([1], [0.5], cv=4, rng=0)
    test = model.fit_regularized(tuning=tuning).permutation_test(19, rng=0)
    assert test.statistic[1] == pytest.approx(tuning.score)
    assert test.pvalues[1] == 1 / 20
