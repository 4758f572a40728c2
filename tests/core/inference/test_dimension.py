"""The robust test of dimension, against its definition written out in full."""

import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, stats

import canonpy as cp
from canonpy.core.inference import overlap
from tests.results.saved_fits import FIXTURES
from tests.samples import FORMULA, QUICK, SEEDS, X, Y, fit, peak_bytes, residuals, study


def by_definition(data, weights, groups=None, factors=None, scale=None, df=None):
    """Return each step's p-value, adjusted for z."""
    n = len(data) - 1
    share = np.asarray(weights / np.sum(weights))
    root = np.sqrt(share)[:, None]
    x, y = (linalg.orth(residuals(data, each, ["z"], share) * root) for each in (X, Y))
    fixed = linalg.orth(data[["z"]].assign(one=1) * root)
    left = np.eye(len(data)) - fixed @ fixed.T
    free = np.diag(left)
    units = np.arange(len(data)) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(units == each) for each in np.unique(units)]
    if factors is None:
        z = np.array([x[at].T @ y[at] for at in members])
        corrected = np.array(
            [x[at].T @ np.linalg.solve(left[np.ix_(at, at)], y[at]) for at in members]
        )
    else:
        terms = np.einsum("ni,nj->nij", x, y) - share[:, None, None] * (x.T @ y)
        z = corrected = np.sqrt(scale) * np.tensordot(factors - 1, terms, (0, 0))
    shrinkage = np.clip(np.sum(z * corrected, (1, 2)) / np.sum(corrected**2, (1, 2)), 0, 1).mean()

    squares = [np.einsum(each, corrected, corrected) for each in ("gij,gkj->ik", "gji,gjk->ik")]

    def pvalue(of_x, of_y):
        u, v = x @ of_x, y @ of_y
        a, b = u.shape[1], v.shape[1]
        left_vectors, r, right_vectors = np.linalg.svd(u.T @ v, full_matrices=False)
        own, fixed_up = ((of_x.T @ each @ of_y).reshape(len(each), -1) for each in (z, corrected))
        gram = fixed_up @ fixed_up.T
        lengths = (share / free) @ (u**2).sum(1) * (share / free) @ (v**2).sum(1)
        floor = lengths * free.mean() / np.sum(share**2)
        if factors is None:
            left_out = np.trace(gram) * shrinkage
            m = np.sum(own * fixed_up)
            if groups is None:
                m = max(left_out, np.trace(gram) - floor * (1 / shrinkage - 1))
            across = np.sum(gram**2) - np.sum(np.diag(gram) ** 2)
            d = max(min(m, left_out) ** 2 / (across * shrinkage**2), 1)
        else:
            m = np.trace(gram)
            e = m**2 / np.sum(gram**2)
            d = np.clip(((df + 1) * e - 2) / (df - e), 1, a * b)
        kappa = max((n + 1) * m - 2 * r @ r, (n - 1) * floor) / (a * b)
        null_mean = kappa * a * b / (n - 1)
        excess = 0
        for whole, of_set, vectors in zip(
            squares, (of_x, of_y), (left_vectors, right_vectors.T), strict=True
        ):
            block = of_set.T @ whole @ of_set
            shares = np.diag(vectors.T @ block @ vectors) / np.trace(block)
            excess += np.maximum(shares - 2 * statistics.median_low(shares), 0) * null_mean / 2
        excess = np.minimum(excess, r**2)
        kept = 1 - excess.sum() / null_mean
        df_replicates = d * (df or np.inf)
        r, kappa, d = np.sqrt(r**2 - excess), kappa * kept, max(d * kept**2, 1)
        epsilon = d * n * (n - 1 - a) * (n - 1 - b) / (a * b * (n - 1) * (n + 1) ** 2)
        t = np.sqrt((a**2 * b**2 - 4) / (a**2 + b**2 - 5)) if a**2 + b**2 > 5 else 1
        df_denom = (n - (4 + 3 + 3) / 2) * t - a * b / 2 + 1
        rao = (np.prod(1 - r**2 / kappa) ** (-1 / t) - 1) * df_denom / (a * b)
        chi2 = stats.chi2.isf(stats.f.sf(rao, a * b, df_denom), a * b)
        if factors is None:
            return stats.chi2.sf(epsilon * chi2, epsilon * a * b)
        return stats.f.sf(chi2 / (a * b), epsilon * a * b, df_replicates)

    cross = x.T @ y
    of_x, _, of_y = np.linalg.svd(cross)
    x_root = np.linalg.inv(linalg.sqrtm(squares[0] + np.eye(4) * 3 / n))
    y_root = np.linalg.inv(linalg.sqrtm(squares[1] + np.eye(3) * 4 / n))
    turned_x, _, turned_y = np.linalg.svd(x_root @ cross @ y_root)
    for k in range(3):
        fitted = pvalue(of_x[:, k:], of_y.T[:, k:])
        turned = pvalue(linalg.orth(x_root @ turned_x[:, k:]), linalg.orth(y_root @ turned_y[k:].T))
        yield max(fitted, turned) if fitted < 0.5 else fitted


@QUICK
@given(SEEDS, st.sampled_from([None, 3, 40]))
def test_rows_and_clusters_follow_the_definition(seed, n_groups):
    data = study(80, seed, (0.5,))
    groups = None if n_groups is None else np.random.default_rng(seed).integers(n_groups, size=80)
    model = cp.CCA.from_formula(FORMULA + " | z", data, weights="w")
    tests = model.fit("cluster" if n_groups else "conditional", groups=groups)
    expected = list(by_definition(data, data.w, groups))
    assert_allclose(tests.sequential_tests("robust").pvalue, expected, rtol=1e-7)


def test_replicates_follow_the_definition():
    data = study(cancorr=(0.5,))
    factors = np.random.default_rng(0).exponential(size=(20, 30))[data.g]
    factors /= np.average(factors.mean(axis=1), weights=data.w)
    weights = factors * data[["w"]].to_numpy()
    model = cp.CCA.from_formula(FORMULA + " | z", data, weights="w")
    tests = model.fit("replicate", replicate_weights=weights, scale=0.05, df=19).sequential_tests()
    assert_allclose(tests.pvalue, list(by_definition(data, data.w, None, factors, 0.05, 19)))


@pytest.mark.parametrize("kind", ["jackknife", "fay"])
def test_calibrated_replicates_give_their_clusters_back(kind):
    rng = np.random.default_rng(0)
    data = study(cancorr=(0.5,))
    if kind == "jackknife":
        factors, scale = (1 - np.eye(20))[data.g] * 20 / 19, 19 / 20
    else:
        signs = linalg.hadamard(16)[1:11][data.g // 2] * (-1.0) ** data[["g"]].to_numpy()
        factors, scale = 1 + signs / 2, 1 / 4
    weights = factors * rng.uniform(0.95, 1.05, factors.shape) * data[["w"]].to_numpy()
    model = cp.CCA.from_formula(FORMULA + " | z", data, weights="w")
    tests = model.fit("replicate", replicate_weights=weights, scale=scale).sequential_tests()
    assert_allclose(tests.pvalue, model.fit("cluster", groups="g").sequential_tests().pvalue)


def test_an_outlier_in_both_sets_is_no_second_pair():
    data = cp.datasets.simulate(200, [0.6], 4, 3, rng=0)
    data.loc[0, ["x2", "y2"]] += 30
    results = fit(data)
    assert results.sequential_tests("rao").pvalue[2] < 1e-6
    assert results.n_significant() < 2


@pytest.mark.parametrize("cancorr", [(), (0.9,)])
@pytest.mark.parametrize("rows", ["outlier", "five outliers", "heavy weight", "five sites"])
def test_a_few_units_among_many_variables_are_no_pair(rows, cancorr):
    rng = np.random.default_rng(0)
    sites = np.arange(1000) % 5

    def count():
        values = cp.datasets.simulate(1000, cancorr, 60, 60, rng).to_numpy().copy()
        options = {}
        if "outlier" in rows:
            values[: 5 if "five" in rows else 1] *= 20
        elif rows == "heavy weight":
            options["weights"] = np.append(200, np.ones(999))
        else:
            values += 0.65 * rng.normal(size=(5, 120))[sites]
            options["groups"] = sites
        return cp.CCA(values[:, 60:], values[:, :60], **options).fit().n_significant()

    # A 5% test rejects 5 or more of 20 with a chance of 0.3%.
    assert sum(count() > len(cancorr) for _ in range(20)) < 5


@pytest.mark.parametrize("strata", [None, np.arange(200) % 2])
def test_an_outlier_beside_covariates_is_no_pair(strata):
    rng = np.random.default_rng(0)
    n_found = 0
    for _ in range(100):
        values = rng.normal(size=(200, 16))
        values[0, :7] *= 30
        y, x, z = np.split(values, [1, 7], axis=1)
        n_found += cp.CCA(y, x, z, strata=strata).fit().n_significant()
    assert n_found < 12  # 5%, and three standard errors.


def test_an_outlier_about_as_strong_as_the_true_pair_is_no_second_pair():
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(100):
        values = cp.datasets.simulate(565, [0.6], 10, 7, rng).to_numpy().copy()
        values[0] *= 25
        counts.append(cp.CCA(values[:, 10:], values[:, :10]).fit().n_significant())
    assert min(counts) == 1
    assert np.mean(np.greater(counts, 1)) < 0.12  # 5%, and three standard errors.


@pytest.mark.parametrize("size", [1, 2])
def test_a_sample_of_many_units_gives_nearly_the_exact_df_in_any_order(size, monkeypatch):
    rng = np.random.default_rng(0)
    data = study(3000, cancorr=(0.3,)).assign(
        w=rng.lognormal(0, 0.7, 3000), g=np.arange(3000) // size
    )

    def df(rows):
        model = cp.CCA.from_formula(FORMULA, rows, weights="w")
        results = model.fit("cluster", groups="g") if size > 1 else model.fit("robust")
        return results.sequential_tests().df_num

    exact = df(data)
    monkeypatch.setattr(overlap, "_MOST_WORK", 1e5)
    assert not df(data).equals(exact)
    assert_allclose(df(data), exact, rtol=0.1)
    assert_allclose(df(data.sample(frac=1, random_state=0)), df(data))


def test_the_robust_test_decides_under_the_default_fit():
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(400, 7)) * np.sqrt(3 / rng.chisquare(5, (400, 1)))
    data = pd.DataFrame(rows, columns=X + Y)
    results, from_moments = fit(data), cp.CCA.from_cov(FORMULA, data.cov(), 400).fit()
    robust = results.sequential_tests("robust").pvalue[1]
    assert results.sequential_tests().pvalue[1] < 0.05 < robust
    assert (results.n_significant(), from_moments.n_significant() > 0) == (0, True)
    assert (results.cancorr_table().ci_lower == 0).all()
    assert (results.bootstrap(20, rng=0).conf_int("cancorr").lower == 0).all()
    assert f"approximate {robust:.4f}" in " ".join(str(results.summary()).split())
    assert "robust P" not in str(from_moments.summary())
    with pytest.raises(cp.CanonpyError, match="needs the rows"):
        from_moments.sequential_tests("robust")


def test_the_default_fit_reads_its_rows_only_when_asked():
    data = cp.datasets.simulate(200_000, [0.5], 4, 3, rng=0)
    results = fit(data)
    assert peak_bytes(results.summary_frame) < 1e6 < peak_bytes(results.n_significant)


def test_an_empty_cell_of_rare_indicators_is_no_evidence():
    rows = np.arange(300)
    results = cp.CCA(1.0 * (rows < 15), 1.0 * (rows >= 285)).fit("robust")
    assert results.sequential_tests().pvalue[1] > 0.3


def test_one_dominant_weight_is_no_evidence():
    data = study(cancorr=()).assign(w=[1e4] + [1] * 119)
    results = cp.CCA.from_formula(FORMULA, data, weights="w").fit("robust")
    assert results.sequential_tests("rao").pvalue[1] < 1e-6
    assert results.n_significant() == 0


def test_few_clusters_and_many_variables_have_every_pvalue():
    data = cp.datasets.simulate(400, [0.99], 60, 50, rng=0)
    results = cp.CCA(data.iloc[:, 60:], data.iloc[:, :60]).fit("cluster", groups=data.index % 8)
    assert results.sequential_tests().pvalue.between(0, 1).all()
    assert results.multivariate_tests().pvalue.isna().all()


def test_an_old_file_keeps_its_tests_and_shows_a_pair_without_one_as_not_tested():
    results = cp.load(FIXTURES / "version_1" / "few_clusters.json")
    assert np.isnan(results.sequential_tests("kleibergen-paap").pvalue[1])
    assert (results.cancorr_table().ci_lower == 0).all()
    text = " ".join(str(results.summary()).split())
    assert "Pair 1 was not tested (too few clusters)" in text
    assert "No pair is significant" not in text
    with pytest.warns(cp.CanonpyWarning, match="cannot be tested"):
        assert results.n_significant() == 0
    with pytest.raises(cp.CanonpyError, match="only for the raw coefficients"):
        results.summary_frame(what="loadings")
