"""Errors of standardized coefficients and loadings, and of estimates that rest on few rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import canonpy as cp
from tests.samples import FORMULA, X, Y, exactly, fit, peak_bytes, study

WHAT = {"params_std": "coef_std", "loadings": "loadings", "cross_loadings": "cross_loadings"}
STEP = 1e-6


def errors(results, what):
    return results.summary_frame(what=what).std_err


@pytest.mark.parametrize("formula", [FORMULA, "x1 + x2 + x3 + x4 ~ y1 + y2"])
def test_asymptotic_errors_are_the_delta_method_under_normality(formula):
    cov = study()[X + Y].cov()

    def tables(change):
        results = cp.CCA.from_cov(formula, cov + change, 120).fit()
        return np.array([results._record.solution.stacked(name) for name in WHAT.values()])

    gradient = np.zeros((7, 7, *tables(0).shape))
    for i, j in itertools.combinations_with_replacement(range(7), 2):
        bump = np.zeros((7, 7))
        bump[i, j] = STEP
        slope = (tables(bump + bump.T) - tables(-bump - bump.T)) / (4 * STEP)
        gradient[i, j] = gradient[j, i] = slope
    turned = np.einsum("ij...,jk->ik...", gradient, cov)
    expected = np.sqrt(2 * np.einsum("ij...,ji...->...", turned, turned) / 119)
    results = cp.CCA.from_cov(formula, cov, 120).fit("asymptotic")
    for what, table in zip(WHAT, expected, strict=True):
        assert_allclose(errors(results, what), table.T.ravel(), rtol=1e-5)


def test_robust_errors_of_every_table_and_level_equal_numerical_derivatives():
    data = study(45).assign(kind=np.resize(list("abc"), 45))
    formula = "y1 + y2 ~ x1 + kind | z"

    def tables(weights):
        results = fit(data, formula, weights=weights)
        own = [results._record.solution.stacked(name) for name in WHAT.values()]
        return np.vstack([*own, results.level_loadings])

    at_rest = tables(data.w)
    terms = [(tables(data.w * (1 + STEP * bump)) - at_rest) / STEP for bump in np.eye(45)]
    inference = (
        cp.CCA.from_formula(formula, data, weights="w")
        .fit("robust", variance="linearized")
        ._record.inference
    )
    own = [inference.std_err(name, range(2)) for name in (*WHAT.values(), "level_loadings")]
    assert_allclose(np.vstack(own), np.sqrt(np.sum(np.square(terms), axis=0) * 45 / 43), rtol=1e-4)


@pytest.mark.parametrize("what", WHAT)
def test_the_default_takes_the_larger_error_and_keeps_it_in_a_file(what, tmp_path):
    model = cp.CCA.from_formula(FORMULA, study())
    results, normal, robust = map(model.fit, ("conditional", "asymptotic", "robust"))
    assert_allclose(errors(results, what), np.maximum(errors(normal, what), errors(robust, what)))
    assert_allclose(
        results.summary_frame(what=what).coef[2, "y"], getattr(results, f"y_{WHAT[what]}")[2]
    )
    for each in (results, robust):
        each.save(tmp_path / "fit.json")
        loaded = cp.load(tmp_path / "fit.json")
        pd.testing.assert_frame_equal(
            loaded.summary_frame(what=what), each.summary_frame(what=what)
        )


def test_no_cross_loading_of_a_pair_that_is_not_significant_is():
    results = fit(exactly(120, (0.8, 0.2, 0.05)))
    table = results.summary_frame(0.2, what="cross_loadings")
    assert results.n_significant(0.2) == 1
    assert (table.t[2].abs() > 1.3).any()
    assert (table.pvalue[[2, 3]] >= 0.2).all()
    for ends in (
        table[["ci_lower", "ci_upper"]],
        results.bootstrap(50, rng=0).conf_int("cross_loadings", 0.2),
    ):
        excludes = ends.prod(axis=1) > 0
        assert excludes[1].any()
        assert not excludes[[2, 3]].any()


def with_level(count, nobs=400):
    return study(nobs).assign(rare=1.0 * (np.arange(nobs) < count), pairs=np.arange(nobs) // 2)


@pytest.mark.parametrize(("count", "design"), [(5, {}), (10, {"groups": "pairs"})])
def test_a_level_of_five_units_has_about_four_degrees_of_freedom(count, design):
    model = cp.CCA.from_formula(FORMULA + " + rare", with_level(count))
    results = model.fit("cluster" if design else "robust", **design)
    for table in (
        results.summary_frame().loc[1, "x"],
        results.regressions().summary_frame().loc["y1"],
    ):
        critical = (table.ci_upper - table.coef) / table.std_err
        assert stats.t.isf(0.025, 4.5) < critical["rare"]  # Its own deviations may lower it more.
        assert stats.t.isf(0.025, results.df_resid) <= critical["x1"] < stats.t.isf(0.025, 30)
    allowed = results._record.inference.estimators["design_based"]._max_dfs("coef")
    assert 4 < allowed[4] < 4.5
    tests = results.t_test("rare = 0, x2 = 0")
    assert_allclose(tests.pvalue, results.pvalues[1, "x"][["rare", "x2"]])
    assert "std err" in str(tests)
    assert "few degrees of freedom: rare (" in str(results.summary())
    resampled = results.bootstrap(20, rng=4)
    critical = resampled.conf_int().diff(axis=1).upper / resampled.std_err() / 2
    assert stats.t.isf(0.025, 4.5) < critical[1, "x", "rare"] < stats.t.isf(0.025, 4)


def test_a_level_of_one_row_is_not_tested():
    results = cp.CCA.from_formula(FORMULA + " + rare", with_level(1)).fit("robust")
    for what in ("params", *WHAT):
        missing = results.summary_frame(what=what).loc[1, "x"].pvalue.isna()
        assert missing.index[missing].tolist() == ["rare"]
    assert "Not tested, since each rests on a single row or cluster: rare" in str(results.summary())
    with pytest.raises(cp.CanonpyError, match="'rare' rests on a single row"):
        results.wald_test("x1, rare")
    with pytest.warns(cp.CanonpyWarning, match="degenerate"):
        assert results.bootstrap(50, rng=0).conf_int().loc[1, "x", "rare"].isna().all()


def test_robust_errors_take_memory_in_proportion_to_the_rows_alone():
    data = cp.datasets.simulate(5000, [0.5], 30, 30, rng=0)
    model = cp.CCA(data.iloc[:, 30:], data.iloc[:, :30])
    assert peak_bytes(lambda: model.fit("robust").bse) < 4 * data.to_numpy().nbytes


def test_a_file_of_many_variables_has_all_errors_and_the_leading_covariances(tmp_path, monkeypatch):
    monkeypatch.setattr("canonpy.core.inference.inference._MOST_COV_CELLS", 100)
    results = cp.CCA.from_formula(FORMULA, study()).fit("robust")
    results.save(tmp_path / "fit.json")
    loaded = cp.load(tmp_path / "fit.json")
    assert_allclose(loaded.bse, results.bse)
    assert_allclose(loaded.cov_params(2), results.cov_params(2))
    with pytest.raises(cp.CanonpyError, match="no covariance matrix for pair 3"):
        loaded.cov_params(3)


@pytest.mark.parametrize("what", ["coef", *WHAT])
@pytest.mark.parametrize("kind", ["conditional", "asymptotic", "robust", "cluster", "pooled"])
def test_a_frame_of_the_leading_pairs_is_the_top_of_the_whole(kind, what):
    def fitted():
        if kind == "pooled":
            tables = [study().assign(x1=study(rng=k).x1 / 4 + study().x1) for k in (1, 2, 3)]
            return cp.CCA.from_imputations(FORMULA, tables).fit()
        groups = "g" if kind == "cluster" else None
        return cp.CCA.from_formula(FORMULA, study(), groups=groups).fit(kind)

    leading = fitted().summary_frame(what=what, n_pairs=2)
    pd.testing.assert_frame_equal(leading, fitted().summary_frame(what=what).loc[:2], rtol=1e-10)
    with pytest.raises(cp.CanonpyError, match=r"n_pairs.*3.*4"):
        fitted().summary_frame(what=what, n_pairs=4)
