import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import canonpy as cp
from tests.samples import QUICK, SEEDS, X, Y, fit, study


def loadings(results):
    return pd.concat([results.x_loadings, results.y_loadings])


def varimax_criterion(table, normalize):
    table = table / np.linalg.norm(table, axis=-1, keepdims=True) if normalize else table
    return np.var(table**2, axis=-2).sum(axis=-1)


@QUICK
@given(SEEDS)
def test_rotated_figures_are_those_of_the_rotated_variates(seed):
    data = study(50, seed)
    results = fit(data)
    rotated = results.rotate(3)
    np.testing.assert_allclose(rotated.rotation.T @ rotated.rotation, np.eye(3), atol=1e-12)
    u, v = ((data[s] - data[s].mean()) @ c for s, c in ((X, rotated.x_coef), (Y, rotated.y_coef)))
    np.testing.assert_allclose(u, results.x_scores() @ rotated.rotation, atol=1e-10)
    np.testing.assert_allclose(v.cov(), np.eye(3), atol=1e-10)
    np.testing.assert_allclose(rotated.correlations, u.T @ v / 49, atol=1e-10)
    np.testing.assert_allclose(rotated.x_loadings, np.corrcoef(data[X].T, u.T)[:4, 4:], atol=1e-10)
    np.testing.assert_allclose(rotated.y_loadings, np.corrcoef(data[Y].T, v.T)[:3, 3:], atol=1e-10)
    np.testing.assert_allclose(rotated.y_coef_std, rotated.y_coef.mul(data[Y].std(), axis=0))
    assert rotated.cancorr.sum() == pytest.approx(results.cancorr.sum())
    assert (loadings(rotated) ** 2).sum().is_monotonic_decreasing
    assert (loadings(rotated).max() >= -loadings(rotated).min()).all()


@pytest.mark.parametrize("normalize", [True, False])
@QUICK
@given(SEEDS)
def test_no_angle_gives_two_pairs_a_higher_criterion(normalize, seed):
    results = fit(study(50, seed))
    angles = np.linspace(0, np.pi / 2, 2000)
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
    best = varimax_criterion(loadings(results)[[1, 2]].to_numpy() @ turns.T, normalize).max()
    rotated = loadings(results.rotate(2, normalize=normalize)).to_numpy()
    assert varimax_criterion(rotated, normalize) >= best - 1e-10


def test_a_symmetric_start_is_not_taken_for_the_best_rotation():
    # The unrotated loadings are all +-0.71: the criterion's minimum, where its gradient is 0.
    between = np.array([[0.5, 0.2], [0.2, 0.5]])
    names = ["x1", "x2", "y1", "y2"]
    cov = pd.DataFrame(np.block([[np.eye(2), between], [between, np.eye(2)]]), names, names)
    rotated = cp.CCA.from_cov("y1 + y2 ~ x1 + x2", cov, 100).fit().rotate(2)
    np.testing.assert_allclose(np.sort(loadings(rotated), axis=1), [[0, 1]] * 4, atol=1e-6)


def test_the_order_of_columns_and_sets_does_not_matter():
    data = study()
    expected = loadings(fit(data).rotate(3))
    swapped = loadings(fit(data, "x4 + x2 + x3 + x1 ~ y3 + y1 + y2").rotate(3))
    np.testing.assert_allclose(swapped.loc[expected.index], expected, atol=1e-6)


def test_one_pair_is_left_as_it_is():
    results = fit(study(), "y1 ~ x1 + x2")
    pd.testing.assert_frame_equal(results.rotate().x_coef, results.x_coef)


def test_the_default_is_the_significant_pairs_and_at_least_two():
    assert len(fit(study(cancorr=[0.8])).rotate().cancorr) == 2
    assert len(fit(study(cancorr=[0.9, 0.8, 0.7])).rotate().cancorr) == 3


def test_a_variable_without_loadings_does_not_turn_the_pairs():
    cov = pd.DataFrame(np.eye(7), X + Y, X + Y)
    cov.iloc[:6, :6] = 0
    cov.loc[X[:3] + Y, X[:3] + Y] = study()[X[:3] + Y].cov()
    cov.loc["x4", "x4"] = 1.0
    data = cp.datasets.with_moments(cov, 120, rng=0)
    expected = fit(data, "y1 + y2 + y3 ~ x1 + x2 + x3").rotate(2).rotation
    shuffled = fit(data.iloc[::-1]).rotate(2).rotation
    np.testing.assert_allclose(fit(data).rotate(2).rotation, shuffled, atol=1e-6)
    np.testing.assert_allclose(shuffled, expected, atol=1e-6)


def test_the_summary_stars_rotated_loadings():
    rotated = fit(study()).rotate(2)
    assert str(rotated.summary(0.6)).count("*") == 1 + (loadings(rotated).abs() > 0.6).sum().sum()


def test_bad_requests_are_refused():
    with pytest.raises(cp.CanonpyError, match="n_pairs must be a whole number from 1 to 3"):
        fit(study()).rotate(4)
    with pytest.raises(cp.CanonpyError, match="cutoff"):
        fit(study()).rotate().summary(2)
