"""Standard errors against numerical derivatives of an independent solution."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import canonpy as cp
from tests.samples import FORMULA, X, Y, coefficients_like, residuals, study, textbook

STEP = 1e-5


@pytest.mark.parametrize("pair", [1, 2, 3])
def test_asymptotic_covariance_is_the_delta_method_under_normality(pair):
    data = study()
    results, cov = (
        cp.CCA.from_formula(FORMULA, data).fit("asymptotic"),
        data[X + Y].cov().to_numpy(),
    )
    gradient = np.zeros((7, 7, 7))
    for i, j in itertools.product(range(7), repeat=2):
        bump = np.zeros((7, 7))
        bump[i, j] += STEP / 20
        up, down = (coefficients_like(results, cov + s * (bump + bump.T), pair) for s in (1, -1))
        gradient[:, i, j] = (up - down) / (STEP / 5)
    expected = 2 * np.einsum("aij,jk,bkl,li->ab", gradient, cov, gradient, cov) / (len(data) - 1)
    assert_allclose(results.cov_params(pair), expected, rtol=1e-5, atol=1e-8)
    assert_allclose(results.bse[pair], np.sqrt(np.diag(expected)), rtol=1e-5)


def weight_derivatives(data, weights, covariates, statistic):
    """Return each row's weight times the derivative of a statistic of the covariance."""

    def at(row, step):
        bumped = weights * np.where(np.arange(len(data)) == row, 1 + step, 1)
        left = residuals(data, X + Y, covariates, bumped).to_numpy()
        scale = len(data) / (len(data) - 1 - len(covariates)) / bumped.sum()
        return statistic((left.T * bumped) @ left * scale)

    return np.array([at(row, STEP) - at(row, -STEP) for row in range(len(data))]) / (2 * STEP)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("covariates", [[], ["z"]])
def test_sandwich_equals_numerical_derivatives(weights, covariates):
    data, n, c = study(60), 60, len(covariates)
    model = cp.CCA.from_formula(" | ".join([FORMULA, *covariates]), data, weights=weights)
    robust, cluster = model.fit("robust"), model.fit("cluster", groups="g", strata="h")

    def statistic(cov):
        return np.append(coefficients_like(robust, cov, 2), textbook(cov, 4)[0])

    row_weights = np.ones(n) if weights is None else data.w.to_numpy()
    terms = weight_derivatives(data, row_weights, covariates, statistic)
    totals = pd.DataFrame(terms).groupby([data.h, data.g]).sum()
    between = (totals - totals.groupby("h").transform("mean")).to_numpy()
    for results, expected in (
        (robust, terms.T @ terms * n / (n - 1 - c)),
        (cluster, between.T @ between * 4 / 3),
    ):
        assert_allclose(results.cov_params(2), expected[:7, :7], rtol=1e-5, atol=1e-7)
        assert_allclose(results.cancorr_table().std_err, np.sqrt(np.diag(expected)[7:]), rtol=1e-5)
    assert (robust.df_resid, cluster.df_resid) == (n - 1 - c, 15)


@pytest.mark.parametrize("options", [{}, {"groups": "g"}])
def test_frequency_weights_equal_repeated_rows(options):
    data, cov_type = study(), "cluster" if options else "robust"
    weighted = cp.CCA.from_formula(FORMULA, data, freq_weights="f").fit(cov_type, **options)
    repeated = cp.CCA.from_formula(FORMULA, data.loc[data.index.repeat(data.f)])
    for table in ("summary_frame", "sequential_tests", "cancorr_table"):
        expected = getattr(repeated.fit(cov_type, **options), table)()
        pd.testing.assert_frame_equal(getattr(weighted, table)(), expected)


def test_clusters_of_one_row_equal_robust():
    model = cp.CCA.from_formula(FORMULA, study())
    robust, single = model.fit("robust"), model.fit("cluster", groups=np.arange(120))
    pd.testing.assert_frame_equal(single.summary_frame(), robust.summary_frame())
    pd.testing.assert_frame_equal(single.sequential_tests(), robust.sequential_tests())


def test_rank_test_follows_kleibergen_and_paap():
    data = study(200)
    tests = cp.CCA.from_formula(FORMULA, data).fit("robust").sequential_tests()
    x, y = (data[each].to_numpy() - data[each].mean().to_numpy() for each in (X, Y))
    x, y = (each @ np.linalg.inv(linalg.sqrtm(each.T @ each / 200)) for each in (x, y))
    left, _, right = np.linalg.svd(x.T @ y)
    for k in range(3):
        products = np.einsum("ni,nj->nij", x @ left[:, k:], y @ right.T[:, k:]).reshape(200, -1)
        mean, size = products.mean(axis=0), products.shape[1]
        t_squared = 200 * mean @ np.linalg.solve(np.cov(products.T), mean)
        pvalue = stats.f.sf(t_squared * (200 - size) / (199 * size), size, 200 - size)
        assert_allclose(tests.loc[k + 1, ["value", "pvalue"]].tolist(), [t_squared, pvalue])


def test_an_empty_cell_of_rare_indicators_is_no_evidence():
    rows = np.arange(300)
    results = cp.CCA(1.0 * (rows < 15), 1.0 * (rows >= 285)).fit("robust")
    assert results.sequential_tests().value[1] > 6
    assert_allclose(results.sequential_tests().pvalue, results.sequential_tests("rao").pvalue)


def test_one_dominant_weight_gives_no_test_and_no_lower_limit():
    data = study(cancorr=()).assign(w=[1e4] + [1] * 119)
    results = cp.CCA.from_formula(FORMULA, data, weights="w").fit("robust")
    assert results.sequential_tests().pvalue.isna().all()
    assert (results.cancorr_table().ci_lower == 0).all()
    assert "as informative as 1 " in " ".join(str(results.summary()).split())


def test_too_few_clusters_give_no_pvalue_and_say_why():
    data = study()
    results = cp.CCA.from_formula(FORMULA, data).fit("cluster", groups=data.g % 10)
    tests = results.sequential_tests()
    assert tests.pvalue.isna().tolist() == [True, False, False]
    assert tests.kind[1] == "too few clusters"
    assert results.multivariate_tests().pvalue.isna().all()
    assert "there are too few clusters" in " ".join(str(results.summary()).split())
    with pytest.warns(cp.CanonpyWarning, match="cannot be tested"):
        assert results.n_significant() == 0
