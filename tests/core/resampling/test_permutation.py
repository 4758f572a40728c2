import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import canonpy as cp
from canonpy.core.resampling.permutation import arrangements, familywise, links, null_mean
from canonpy.core.resampling.permutation.moves import Scheme
from canonpy.core.resampling.permutation.reduction import steps_of
from canonpy.core.resampling.permutation.residuals import Nuisance
from tests.samples import FORMULA, X, Y, fit, residuals, study, wide


@pytest.mark.parametrize("covariates", ["", " | z + w"])
def test_pvalues_approach_raos_on_normal_rows(covariates):
    results = fit(study(800, rng=3, cancorr=(0.7,)), FORMULA + covariates)
    test, rao = results.permutation_test(2999, rng=0), results.sequential_tests()
    assert_allclose(test.pvalues, rao.pvalue.cummax(), atol=0.03)


def test_p_is_never_zero_and_never_falls():
    pvalues = fit(study(500)).permutation_test(99, rng=0).pvalues
    assert pvalues[1] == 1 / 100
    assert pvalues.is_monotonic_increasing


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


def test_frequency_weights_equal_repeated_rows():
    data = study(cancorr=())
    weighted, repeated = fit(data, freq_weights="f"), fit(data.loc[data.index.repeat(data.f)])
    pvalues = (each.permutation_test(199, rng=0).pvalues for each in (weighted, repeated))
    pd.testing.assert_series_equal(*pvalues)


def test_rows_that_cannot_be_shuffled_are_refused():
    model = cp.CCA.from_formula(FORMULA, study())
    with pytest.raises(cp.CanonpyError, match="nothing can be shuffled"):
        model.fit().permutation_test(9, blocks=np.arange(120))


def nulls(test):
    return np.column_stack([each.null for each in test._test.steps])


def kernel_z(u, v, nuisance):
    """Return the statistic of two sets of columns, from their n x n kernels."""
    n = len(u)
    r = np.eye(n) - nuisance @ np.linalg.pinv(nuisance)
    one, other = (r @ each @ each.T @ r for each in (u, v))
    a, b, df = np.diag(one), np.diag(other), round(np.trace(r))
    excess = np.sum(one * other) - a @ np.linalg.solve(r * r, b)
    trace_over_norm = [np.trace(k) / np.linalg.norm(k - r * np.trace(k) / df) for k in (one, other)]
    return excess / (a / np.diag(r) @ b) * np.prod(trace_over_norm) / np.sqrt(2)


@pytest.mark.parametrize("penalty", [0, 0.5])
@pytest.mark.parametrize("weights", [None, "w"])
def test_each_rearrangement_is_adjusted_again_and_studentized(penalty, weights):
    data = study(30)
    model = cp.CCA.from_formula(FORMULA + " | z", data, weights=weights)
    results = model.fit_regularized(penalty, penalty) if penalty else model.fit()
    root = np.sqrt(data[[weights]].to_numpy()) if weights else np.ones((30, 1))

    def whitened(names):
        left = residuals(data, names, ["z"], root[:, 0] ** 2).to_numpy() * root
        left /= np.linalg.norm(left, axis=0)
        return left @ np.linalg.inv(linalg.sqrtm(left.T @ left + penalty * np.eye(len(names))))

    orders = [np.arange(30), *np.random.default_rng(0).permuted([range(30)] * 3, axis=1)]
    nuisance = np.c_[np.ones(30), data.z] * root
    expected = [kernel_z(whitened(X), whitened(Y)[order], nuisance) for order in orders]
    test = results.permutation_test(permutations=orders[1:])
    assert_allclose([test.statistic[1], *nulls(test)[:, 0]], expected, rtol=1e-5)


def test_a_later_step_is_the_first_one_given_the_earlier_pairs():
    x, y = wide()
    results = cp.CCA(y, x).fit_regularized(1, 0.5, n_pairs=2)
    u, v = results.x_scores()[1].to_numpy(), results.y_scores()[1].to_numpy()
    rest = cp.CCA(y - np.outer(v, u @ y / (u @ v)), x, u).fit_regularized(1, 0.5)
    steps = (each.permutation_test(1, rng=0).statistic for each in (results, rest))
    assert next(steps)[2] == pytest.approx(next(steps)[1])


def test_what_a_heavy_penalty_misses_of_one_pair_does_not_pass_for_a_second():
    names = [f"{side}{k}" for side in "xy" for k in range(3)]
    cov = np.kron(np.eye(2), [[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]])
    cov[:3, 3:] = cov[3:, :3] = 0.95 * np.outer(cov[0, :3], cov[0, :3])
    rows = cp.datasets.with_moments(pd.DataFrame(cov, names, names), 500, rng=0)
    results = cp.CCA(rows[names[3:]], rows[names[:3]]).fit_regularized(100, 100, n_pairs=2)
    assert results.permutation_test(99, rng=0).pvalues.tolist() == [0.01, 1.0]


@pytest.mark.filterwarnings("ignore:The best lambda")
def test_a_tuned_fit_takes_the_best_statistic_of_its_grid():
    x, y = wide()
    model, grid = cp.CCA(y, x), [0.1, 10]
    tuned = model.fit_regularized(tuning=model.tune(grid, grid, cv=4, rng=0))
    points = [model.fit_regularized(a, b).permutation_test(9, rng=0) for a in grid for b in grid]
    test = tuned.permutation_test(9, rng=0)
    assert test.statistic[1] == pytest.approx(max(each.statistic[1] for each in points))
    assert_allclose(nulls(test)[:, 0], np.max([nulls(each)[:, 0] for each in points], 0))


def test_rows_stay_in_their_blocks_and_groups_change_sign_whole():
    labels = np.arange(200) % 20
    ((shuffles,),) = Scheme(200, 5, 0, blocks=labels).draw([slice(0, 5)], 1)
    assert (labels[shuffles.table] == labels).all()
    assert (np.sort(shuffles.table) == np.arange(200)).all()
    assert (shuffles.table != np.arange(200)).mean() > 0.8
    ((flips,),) = Scheme(200, 5, 0, units=labels).draw([slice(0, 5)], 1)
    signs = flips.apply(np.ones((200, 1)))
    assert (signs == signs[:, labels]).all()
    assert 0.3 < (signs < 0).mean() < 0.7


@pytest.mark.parametrize(
    ("weights", "clustered", "options", "described"),
    [
        (None, False, {}, "9 shuffles of the rows"),
        ("w", False, {}, "9 sign changes of rows"),
        (None, False, {"groups": "g"}, "9 sign changes of 20 groups"),
        (None, True, {}, "9 sign changes of 20 groups"),
        (None, True, {"blocks": "g"}, "9 shuffles of the rows, within 20 blocks"),
        (None, True, {"blocks": "h"}, "9 sign changes of 20 groups, within 5 blocks"),
    ],
)
def test_the_moves_follow_the_design(weights, clustered, options, described):
    model = cp.CCA.from_formula(FORMULA, study(), weights=weights)
    results = model.fit("cluster", groups="g") if clustered else model.fit()
    assert described + "\n" in str(results.permutation_test(9, **options).summary())


def test_own_permutations_may_be_of_the_rows_passed_in_or_of_those_used():
    data = study(cancorr=())
    data.loc[0, "x1"] = np.nan
    used = np.random.default_rng(0).permuted([range(119)] * 19, axis=1)
    whole = np.c_[np.zeros(19, dtype=int), used + 1]
    tests = [fit(data).permutation_test(permutations=each) for each in (used, whole)]
    assert_allclose(nulls(tests[0]), nulls(tests[1]))
    assert tests[0].n_resamples == 19
    for bad, cause in (
        (used + 1, "subtract 1"),
        (whole[:, ::-1], "among themselves"),
        ([[0], []], "table"),
    ):
        with pytest.raises(cp.CanonpyError, match=cause):
            fit(data).permutation_test(permutations=bad)


def test_the_datas_own_arrangement_ties_with_it():
    test = fit(study(), FORMULA + " | z").permutation_test(permutations=[range(120)] * 3)
    assert test.pvalues.tolist() == [1, 1, 1]


def test_too_many_permutations_are_refused():
    with pytest.raises(cp.CanonpyError, match=r"n_resamples.*10000000"):
        fit(study()).permutation_test(10**9)


@pytest.mark.parametrize("method", ["fit", "fit_pca", "fit_regularized"])
def test_both_routes_find_the_same_largest_cross_loadings(method):
    model = cp.CCA.from_formula(FORMULA, study(40))
    record = (model.fit() if method == "fit" else getattr(model, method)(3, 2))._record
    scheme, data = Scheme(40, 6, 0), record.data.observations("")
    rows, (moves,) = next(steps_of(record.fit, data, scheme)), scheme.draw([slice(0, 6)], 1)
    fast = familywise.in_batches(record.fit.method.whitened(record.fit, rows), rows)
    assert_allclose(fast(moves), familywise.by_refitting(record.fit, rows, data.layout)(moves))


def test_variable_pvalues_are_the_rank_among_each_refits_largest():
    x, y = wide(strength=0.7)
    results = cp.CCA(y, x).fit_regularized(1, 1, n_pairs=1)
    orders = np.random.default_rng(0).permuted([range(24)] * 29, axis=1)
    test = results.permutation_test(permutations=orders)
    refits = [cp.CCA(y[order], x).fit_regularized(1, 1, n_pairs=1) for order in orders]
    for name in ("x_cross_loadings", "y_cross_loadings"):
        largest = np.array([getattr(each, name)[1].abs().max() for each in refits])
        expected = getattr(results, name)[1].abs().map(lambda r, m=largest: (1 + sum(m >= r)) / 30)
        assert_allclose(test.variable_pvalues[1][expected.index], expected.clip(test.pvalues[1]))
    assert test.variable_pvalues[1].nunique() > 5


def test_a_later_classical_step_makes_up_what_a_shuffle_loses_to_the_earlier_variates():
    data = study(30)
    results, order = fit(data, "y1 + y2 ~ x1 + x2"), np.random.default_rng(0).permutation(30)
    u, v = (each.to_numpy() / np.sqrt(29) for each in (results.x_scores(), results.y_scores()))
    moved, fixed = u[order, 1], v[:, 1]
    total = (moved @ fixed) ** 2 / (1 - (moved @ v[:, 0]) ** 2)
    a, b, r = moved**2, fixed**2, np.eye(30) - 1 / 30
    excess, size = total - a @ np.linalg.solve(r * r, b), a @ b * 30 / 29
    null = nulls(results.permutation_test(permutations=[order]))
    assert null[0, 1] == pytest.approx(excess / size / (1 - 1 / 29) / np.sqrt(2), rel=1e-5)


def test_an_identity_or_a_repeat_among_own_permutations_counts_once_and_rng_has_no_part():
    orders = np.random.default_rng(0).permuted([range(24)] * 19, axis=1)
    results = cp.CCA(*wide()).fit_sparse(0.3, 0.3, method="pmd")
    plain = results.permutation_test(permutations=orders, rng=0)
    padded = results.permutation_test(permutations=[range(24), *orders, orders[0]], rng=1)
    assert (padded.n_resamples, padded.pvalues[1]) == (19, 1 / 20)
    pd.testing.assert_series_equal(padded.statistic, plain.statistic)


@pytest.mark.parametrize("method", ["fit", "fit_pca"])
def test_one_mode_among_many_components_is_found(method):
    data = cp.datasets.simulate(1000, [0.5], 100, 100, rng=0)
    model = cp.CCA(data.filter(like="y"), data.filter(like="x"))
    test = (model.fit() if method == "fit" else model.fit_pca(100, 100)).permutation_test(99, rng=0)
    assert test.pvalues[1] == 0.01
    assert test.pvalues[2] > 0.05
    assert "99 sign changes of rows" in str(test.summary())


def test_the_largest_root_is_the_schatten_norm_of_the_remaining_correlations():
    data = cp.datasets.simulate(200, [0.9], 12, 10, rng=0)
    results = cp.CCA(data.filter(like="y"), data.filter(like="x")).fit()
    record, scheme = results._record, Scheme(200, 1, 0, units=np.arange(200))
    rows = next(steps_of(record.fit, record.data.observations(""), scheme))
    roots = record.fit.method.statistic(record.fit, rows)(scheme.identity(1))[0, :2, 1]
    r = results.cancorr.to_numpy()
    assert_allclose(roots, [np.linalg.norm(r[k:], 16) ** 2 / (10 - k) for k in (0, 1)])


def test_moved_residuals_are_those_of_a_regression_that_no_large_group_leads():
    data, units = study(), np.maximum(np.arange(120) // 6 - 9, 0)
    record = fit(data, FORMULA + " | z")._record
    scheme = Scheme(120, 1, 0, units=units)
    rows = next(steps_of(record.fit, record.data.observations(""), scheme))
    assert rows.downweights[units > 0].min() == 1
    assert rows.downweights[units == 0].sum() < 18  # Its 60 rows count as under three groups of 6.
    expected = residuals(data, Y, ["z"], rows.downweights)
    assert_allclose(rows.movable(rows.sets[1]), expected)


def test_the_sparse_statistics_largest_t_has_an_hc2_error():
    data = study(30)
    record = cp.CCA.from_formula(FORMULA + " | z", data).fit_sparse(0.1, 0.1)._record
    scheme = Scheme(30, 1, 0)
    rows = next(steps_of(record.fit, record.data.observations(""), scheme))
    largest = record.fit.method.statistic(record.fit, rows)(scheme.identity(1))[0, 0, 1]
    x, y = (residuals(data, each, ["z"]).to_numpy() for each in (X, Y))
    design = np.c_[np.ones(30), data.z]
    leverage = np.diag(design @ np.linalg.pinv(design))
    t = x.T @ y / np.sqrt((x**2).T / (1 - leverage) @ y**2)
    assert largest == pytest.approx(np.abs(t).max(), rel=1e-5)


def test_a_later_sparse_step_correlates_both_reduced_sets():
    x, y = wide(40)
    results = cp.CCA(y, x).fit_sparse(0.3, 0.3, method="pmd")
    record, scheme = results._record, Scheme(40, 1, 0)
    _, rows = steps_of(record.fit, record.data.observations(""), scheme)
    largest = record.fit.method.statistic(record.fit, rows)(scheme.identity(1))[0, 0, 1]
    u, v = results.x_scores()[1].to_numpy(), results.y_scores()[1].to_numpy()
    x = x - x.mean(axis=0) - np.outer(u, v @ x / (u @ v))
    y = y - y.mean(axis=0) - np.outer(v, u @ y / (u @ v))
    t = x.T @ y / np.sqrt((x**2).T @ y**2 * 40 / 39)
    assert largest == pytest.approx(np.abs(t).max(), rel=1e-5)


def test_no_variable_is_significant_unless_its_pair_is():
    for seed in range(10):
        results = cp.CCA(*wide(rng=seed)).fit_sparse(0.3, 0.3, method="pmd")
        test = results.permutation_test(19, rng=seed)
        assert (test.variable_pvalues >= test.pvalues).all(axis=None)


def exceedances(test):
    return nulls(test) >= test.statistic.to_numpy()


@pytest.mark.parametrize("method", ["fit", "fit_regularized"])
@pytest.mark.parametrize("seed", [0, 1, 3])
def test_by_default_a_pair_stops_at_100_exceedances(method, seed):
    model = cp.CCA.from_formula(FORMULA, study(150, seed, cancorr=(0.7, 0.2)))
    results = model.fit() if method == "fit" else model.fit_regularized(1, 1)
    full = results.permutation_test(1999, rng=0)
    expected = []
    for reached, own in zip(exceedances(full).T, full._test.steps, strict=True):
        places = np.flatnonzero(reached) + 1
        expected.append((100 / places[99], places[99]) if len(places) > 99 else (own.pvalue, 1999))
    pvalues, counts = np.transpose(expected)
    test = results.permutation_test(rng=0)
    assert_allclose(test.pvalues, np.maximum.accumulate(pvalues))
    assert test._test.counts == np.minimum.accumulate(counts).tolist()
    assert test._test.counts[-1] < test.n_resamples == 1999
    lines = str(test.summary()).split("n_resamples\n")[1].splitlines()[1:4]
    assert [int(line.split()[-1]) for line in lines] == test._test.counts
    assert full._test.counts == [1999] * 3


@pytest.mark.parametrize("options", [{"groups": "g"}, {"groups": "g", "blocks": "h"}, {}])
@pytest.mark.parametrize("method", ["fit", "fit_regularized"])
@pytest.mark.parametrize("most_entries", [5000, 200, 0])  # Pairs of rows, means, and no metric.
def test_sums_by_unit_give_the_statistics_of_the_rows(method, options, most_entries, monkeypatch):
    monkeypatch.setattr(null_mean, "_MOST_ENTRIES", most_entries)
    model = cp.CCA.from_formula(FORMULA + " | z", study(), weights="w")
    results = model.fit() if method == "fit" else model.fit_regularized()
    with monkeypatch.context() as patch:
        patch.delattr(arrangements.ByRows, "links")
        patch.setattr(arrangements, "_MOST_TIMES_THE_ROWS", 100)
        by_unit = results.permutation_test(9, rng=0, **options)
    monkeypatch.setattr(arrangements, "_MOST_UNIT_CELLS", 0)
    by_row = results.permutation_test(9, rng=0, **options)
    assert_allclose(nulls(by_unit), nulls(by_row), atol=1e-10)
    assert_allclose(by_unit.statistic, by_row.statistic, atol=1e-10)


@pytest.mark.parametrize("entries", ["pairs of rows", "means"])
def test_the_null_mean_is_the_inner_product_of_the_projected_kernels(entries, monkeypatch):
    data, units = study(36), np.arange(36) % 6
    record = fit(data, FORMULA + " | z", weights="w")._record
    rows = next(steps_of(record.fit, record.data.observations(""), Scheme(36, 1, 0, units=units)))
    cells = np.eye(36)
    if entries == "means":
        monkeypatch.setattr(null_mean, "_MOST_ENTRIES", 50)
        means = [np.sqrt(data.w.to_numpy()) * (units == g) for g in range(6)]
        within = [np.outer(each, each) for each in [*cells, *means]]
    else:
        within = [np.outer(cells[i], cells[j]) for i, j in np.argwhere(units[:, None] == units)]
    r = rows.nuisance.removed(np.eye(36))
    basis = linalg.orth(np.column_stack([(r @ each @ r).ravel() for each in within]))
    one, other = ((each @ each.T).ravel() @ basis for each in rows.sets)
    mean = null_mean.NullMean.of(rows, [4, 3])
    x_entries, y_entries = (mean.products(each).sum(axis=1) for each in rows.sets)
    assert mean.weights(x_entries[None])[0] @ y_entries == pytest.approx(one @ other, rel=1e-6)


def test_woodburys_inverse_is_that_of_the_squared_projector():
    rng = np.random.default_rng(0)
    nuisance = Nuisance.of(np.ones(80), np.arange(80) % 2).extended(rng.normal(size=(80, 4)))
    entries = rng.normal(size=(3, 80))
    assert null_mean._LowRankMetric.suits(nuisance)
    expected = np.linalg.solve(nuisance.removed(np.eye(80)) ** 2, entries.T).T
    assert_allclose(null_mean._LowRankMetric.of(nuisance).solve(entries), expected, rtol=1e-7)


def test_single_precision_moves_no_statistic_by_more_than_a_trace(monkeypatch):
    results = cp.CCA(*wide(400, 60, 50, strength=0.2)).fit_regularized(1, 1, n_pairs=2)
    single = results.permutation_test(19, rng=0)
    monkeypatch.setattr(links, "_SINGLE_PRECISION_CELLS", np.inf)
    difference = np.abs(nulls(single) - nulls(results.permutation_test(19, rng=0))).max()
    assert 0 < difference < 1e-5
