"""MultiCCA, beyond the figures of RGCCA that `validation` compares."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import canonpy as cp
from canonpy.core.methods.multiset import ascent
from tests.samples import FORMULA, QUICK, SEEDS, study, wide
from validation.sparse.populations import Planted

CRITERIA = ["maxvar", "sumcor", "ssqcor"]
SETS = {"first": "x1 + x2", "second": "x3 + x4", "third": "y1 + y2 + y3"}
SETTINGS = [{}, {"shrinkage": "auto"}, {"sparsity": 0.8}]


def three(seed=0, cancorr=(0.8, 0.5), nobs=100, sizes=(6, 5, 4)):
    rng = np.random.default_rng(seed)
    sets = Planted.draw(rng, "ar", cancorr, sizes, (2, 2, 2)).sample(rng, nobs)
    return {
        name: pd.DataFrame(each).add_prefix(name) for name, each in zip("abc", sets, strict=True)
    }


def stacked(tables):
    return np.vstack(list(tables.values()))


@QUICK
@given(SEEDS, st.sampled_from(CRITERIA))
def test_two_sets_are_cca(seed, criterion):
    data = study(rng=seed)
    y, x = FORMULA.split("~")
    model = cp.MultiCCA.from_formula({"u": x, "v": y}, data, covariates="z", weights="w")
    own, other = model.fit(criterion), cp.CCA.from_formula(FORMULA + "| z", data, weights="w").fit()
    assert_allclose(own.cancorr, other.cancorr, atol=1e-10)
    assert_allclose(stacked(own.coef), np.vstack([other.x_coef, other.y_coef]), atol=1e-8)
    assert_allclose(own.scores(data)["v"], other.y_scores(data), atol=1e-8)


def test_two_shrunken_sets_are_ridge():
    x, y = wide()
    own = cp.MultiCCA({"u": x, "v": y}).fit(shrinkage="auto")
    other = cp.CCA(y, x).fit_regularized(method="shrinkage", n_pairs=3)
    assert_allclose(own.coef["u"], other.x_coef, atol=1e-9)
    assert_allclose(own.shrinkage.loc[1], [other.shrinkage_x, other.shrinkage_y])


@QUICK
@given(SEEDS)
def test_each_criterion_is_highest_for_its_own_fit(seed):
    links = np.array([[0, 2, 0.5], [2, 0, 1], [0.5, 1, 0]])
    model = cp.MultiCCA(three(seed, (0.5, 0.4)))
    fits = [model.fit(each, n_components=1, connections=links) for each in CRITERIA]
    table = np.array(
        [
            [1 + np.linalg.eigvalsh(links * r)[-1], np.sum(links * r), np.sum(links * r**2)]
            for r in (each.correlations().to_numpy() for each in fits)
        ]
    )
    assert_allclose(np.diag(table), [each.criterion[1] for each in fits])
    assert (np.diag(table) >= table.max(axis=0) - 1e-10).all()


def test_maxvar_by_ascent_is_its_closed_form():
    model = cp.MultiCCA(three())
    loose, closed = (
        model.fit(n_components=1, **each) for each in ({"sparsity": 1}, {"shrinkage": 1})
    )
    assert_allclose(stacked(loose.coef), stacked(closed.coef), atol=1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_sparse_weights_meet_their_bound_and_later_variates_are_uncorrelated(criterion):
    results = cp.MultiCCA(three()).fit(criterion, sparsity={"a": 0.5}, shrinkage={"b": "auto"})
    weights = results.coef_std["a"][1] / np.linalg.norm(results.coef_std["a"][1])
    assert weights.abs().sum() == pytest.approx(0.5 * np.sqrt(6))
    assert set(results.selected().query("set == 'a'").index) == set(weights.index[weights != 0])
    assert results.shrinkage.loc[1, ["a", "c"]].tolist() == [1, 0]
    for scores in results.scores().values():
        assert_allclose(np.cov(scores.T), np.eye(3), atol=1e-10)


def test_labelled_connections_are_matched_by_name():
    links = pd.DataFrame([[1, 1, 1], [1, 1, 0], [1, 0, 1]], [*"cab"], [*"cab"])
    results = cp.MultiCCA(three()).fit("ssqcor", connections=links)
    assert results.connections.to_numpy().tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert results.cancorr[1] == pytest.approx(results.correlations().loc["c", ["a", "b"]].mean())


@pytest.mark.parametrize("settings", SETTINGS)
def test_frequency_weights_are_repeated_rows(settings):
    data = study(50)
    own, other = (
        cp.MultiCCA.from_formula(SETS, rows, covariates="z", **options).fit("sumcor", **settings)
        for rows, options in (
            (data, {"freq_weights": "f"}),
            (data.loc[data.index.repeat(data.f)], {}),
        )
    )
    assert_allclose(stacked(own.coef), stacked(other.coef), atol=1e-7)


def test_new_rows_may_lack_a_set():
    sets = three()
    results = cp.MultiCCA(sets).fit()
    fitted, table = results.scores(), pd.concat([sets["c"], sets["a"]], axis=1)
    for new in (table, {"c": sets["c"], "a": sets["a"].to_numpy()}):
        scores = results.scores(new)
        assert list(scores) == ["a", "c"]
        assert_allclose(stacked(scores), np.vstack([fitted["a"], fitted["c"]]), atol=1e-12)
    table.loc[0, "a1"] = np.nan
    assert [each.loc[0].isna().all() for each in results.scores(table).values()] == [True, False]
    for new, message in [
        (table.drop(columns="a2"), "no column 'a2'"),
        (study(), "none of the sets"),
        ({"d": sets["a"]}, "no set 'd'"),
    ]:
        with pytest.raises(cp.CanonpyError, match=message):
            results.scores(new)


def test_a_set_may_be_named_as_its_column():
    data = study()
    results = cp.MultiCCA.from_formula({"x1": "x1", "x2": "x2", "y": "y1 + y2"}, data).fit()
    scores = results.scores({"x1": data.x1, "x2": data.x2})
    assert list(scores) == ["x1", "x2"]
    assert_allclose(scores["x2"], results.scores()["x2"])


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_saved_fit_prints_and_scores_the_same(settings, tmp_path):
    data = study(60)
    results = cp.MultiCCA.from_formula(SETS, data, covariates="z").fit("ssqcor", **settings)
    results = results.with_labels({"x1": "Height"}, sets={"first": "Body"})
    results.save(tmp_path / "fit.json")
    assert "Body with second" in str(results.summary())
    for other in (cp.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(results))):
        assert str(other.summary()) == str(results.summary())
        assert_allclose(stacked(other.scores(data)), stacked(results.scores()), atol=1e-12)
        pd.testing.assert_frame_equal(other.shrinkage, results.shrinkage)


@pytest.mark.parametrize("settings", SETTINGS)
def test_resampling_tells_two_components_from_a_third(settings):
    results = cp.MultiCCA(three(2, (0.85, 0.6), 300)).fit(n_components=3, **settings)
    test, held_out = results.permutation_test(39, rng=0), results.cross_validate(3, rng=0)
    assert (test.pvalues <= 0.05).tolist() == [True, True, False]
    assert (held_out.cancorr > 0.2).tolist() == [True, True, False]
    bootstrap = results.bootstrap(10, rng=0)
    assert bootstrap.cancorr[1] == pytest.approx(held_out.cancorr[1], abs=0.06)
    for each in (results, test, held_out, bootstrap):
        assert "pair" not in str(each.summary()).lower().replace("n_pairs", "")


def test_a_set_of_noise_is_not_starred_for_the_others_agreement():
    sets = three(sizes=(6, 5, 30))
    sets["c"] = sets["c"].sample(frac=1, random_state=0).reset_index(drop=True)
    text = str(cp.MultiCCA(sets).fit(shrinkage=0.5, n_components=1).summary(cutoff=0.01))
    tables = text.split("Component 1: the")[1:]
    assert ["*" in each.split("\n\n")[0] for each in tables] == [True, True, False]
    assert "The same goes for the c set in component 1" in " ".join(text.split())


def test_the_loadings_plot_shows_every_set():
    results = cp.MultiCCA(three()).fit()
    ax = results.plot.loadings(ax=Figure().add_subplot())
    assert_allclose([bar.get_width() for bar in ax.patches], stacked(results.loadings)[:, 0])


def test_a_selection_of_a_given_size_comes_out_of_a_cycle():
    # With extrapolation in every round, this noise goes round in a cycle, and the fit warns.
    rng = np.random.default_rng(16)
    sets = {name: rng.normal(size=(100, 200)) for name in "abc"}
    results = cp.MultiCCA(sets).fit("sumcor", n_nonzero=30, n_pairs=1)
    # At a fixed point, a set has the variables that correlate most with the others' variates.
    scores = {name: each[1] for name, each in results.scores().items()}
    lengths = {name: np.linalg.norm(each[1]) for name, each in results.coef_std.items()}
    target = scores["b"] / lengths["b"] + scores["c"] / lengths["c"]
    strongest = pd.DataFrame(sets["a"]).corrwith(target).abs().nlargest(30).index
    assert sorted(strongest) == np.flatnonzero(results.coef["a"][1]).tolist()


def test_a_failure_to_converge_is_told(monkeypatch):
    monkeypatch.setattr(ascent, "MOST_ROUNDS", 1)
    with pytest.warns(cp.CanonpyWarning, match="Component 1 did not converge"):
        cp.MultiCCA(three()).fit("sumcor", n_components=1)


def test_a_redundant_column_is_dropped_as_in_cca():
    sets = three()
    with pytest.warns(cp.CanonpyWarning, match=r"total \(redundant\)"):
        results = cp.MultiCCA(sets | {"a": sets["a"].assign(total=sets["a"].sum(axis=1))}).fit()
    assert_allclose(results.coef["a"], cp.MultiCCA(sets).fit().coef["a"], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "horst"}, "'sumcor'"),
        ({"shrinkage": 0}, "too few for the set 'a'.*shrinkage='auto'"),
        ({"shrinkage": 2}, "from 0 to 1"),
        ({"shrinkage": [0.1, 0.2]}, "2 values for 3 sets"),
        ({"shrinkage": {"d": 1}}, "no set 'd'"),
        ({"sparsity": 0}, "above 0"),
        ({"sparsity": 0.5, "shrinkage": 0.3}, "fixes its shrinkage"),
        ({"n_components": 5}, "from 1 to 4"),
        ({"connections": np.ones((2, 2))}, r"shape \(2, 2\)"),
        ({"connections": np.tri(3)}, "'a' with 'b' is 0, and the reverse 1"),
        ({"connections": -np.ones((3, 3))}, "0 or more"),
        ({"connections": [[0, 1, 0], [1, 0, 0], [0, 0, 0]]}, "'c' with no path"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(cp.CanonpyError, match=message):
        cp.MultiCCA(three(nobs=20, sizes=(16, 5, 4))).fit(**{"shrinkage": 1} | options)
