"""Chunks that can be read again, and Dask, give the robust tests and errors of a table."""

import itertools
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import canonpy as cp
from canonpy.design.data import distinct_labels
from tests.design.support import (
    PLAIN,
    assert_same_inference,
    refused,
    split,
    survey,
    table,
    without_named_units,
)
from tests.samples import peak_bytes

DATA = survey()
MEAN_Y2 = DATA.dropna(subset=["x1", "y1"]).y2.mean()
CUTS = (0, 7, 7, 100, 101, 250)
ADJUSTED = "y1 + y2 ~ center(x1) + x2 + g | age + h"
ABSORBED = PLAIN + " | age + C(site)"
DESIGN = {"groups": "psu", "strata": "layer"}
CASES = {
    "default": (PLAIN, {}, {}),
    "asymptotic": (ADJUSTED, {"weights": "w"}, {"cov_type": "asymptotic"}),
    "robust": (ADJUSTED, {"weights": "w"}, {"cov_type": "robust"}),
    "frequencies": (ADJUSTED, {"freq_weights": "f"}, {"cov_type": "robust"}),
    "absorbed": (ABSORBED, {"weights": "w"}, {"cov_type": "robust"}),
    "subset": (PLAIN, {"subset": "inside"}, {"cov_type": "robust"}),
    "families": (PLAIN, {"groups": "family", "freq_weights": "f"}, {}),
    "absorbed families": (ABSORBED, {"groups": "family", "weights": "w"}, {}),
    "groups in the fit": (ADJUSTED, {}, {"cov_type": "cluster", "fpc": 0.2, **DESIGN}),
    "subpopulation": (ADJUSTED, {"subset": "inside", "weights": "w", **DESIGN}, {"fpc": "size"}),
    "strata for the model's groups": (PLAIN, {"groups": "family"}, {"strata": "layer"}),
    "the model's groups again": (PLAIN, DESIGN, {"groups": "psu", "fpc": "size"}),
    "other groups": (PLAIN, DESIGN, {"groups": "site"}),
    "lone cluster": (PLAIN, {"groups": "family", "strata": "lone"}, {"singleton": "center"}),
}
WAYS = {
    "chunks": lambda f, data, **options: cp.CCA.from_chunks(f, split(data, *CUTS), **options),
    "dask": lambda f, data, **options: cp.CCA.from_formula(
        f, dd.from_pandas(data, npartitions=3), **options
    ),
}
chunked = WAYS["chunks"]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    ("way", "case", "variance"),
    [
        *itertools.product(["chunks"], list(CASES)[2:], ["jackknife", "linearized"]),
        *itertools.product(["chunks"], list(CASES)[:2], [None]),
        *itertools.product(["dask"], ["default", "absorbed", "subpopulation"], [None]),
    ],
)
def test_every_test_and_error_is_that_of_the_table(way, case, variance):
    formula, options, how = CASES[case]
    expected = cp.CCA.from_formula(formula, DATA, **options).fit(variance=variance, **how)
    actual = WAYS[way](formula, DATA, **options).fit(variance=variance, **how)
    assert_same_inference(actual, expected)


RECASTS = [
    lambda chunk: chunk,
    pd.DataFrame.convert_dtypes,
    lambda chunk: chunk.astype({"psu": float, "family": "category", "layer": "category"}),
    lambda chunk: chunk.astype(object),
    pl.from_pandas,
]


@settings(derandomize=True, max_examples=15, deadline=None, phases=[Phase.generate])
@given(
    case=st.sampled_from(list(CASES)),
    cuts=st.lists(st.integers(0, len(DATA)), min_size=1, max_size=4),
    recasts=st.permutations(RECASTS),
    seed=st.integers(0, 99),
)
def test_any_chunks_in_any_order(case, cuts, recasts, seed):
    formula, options, how = CASES[case]
    pieces = split(DATA.sample(frac=1, random_state=seed), *cuts)
    chunks = [recast(chunk) for recast, chunk in zip(recasts, pieces, strict=False)]
    rng = np.random.default_rng(seed)

    def in_a_new_order():  # As a query without ORDER BY may give them.
        return [chunks[at] for at in rng.permutation(len(chunks))]

    actual = cp.CCA.from_chunks(formula, in_a_new_order, **options).fit(**how)
    expected = cp.CCA.from_formula(formula, DATA, **options).fit(**how)
    assert_allclose(actual.summary_frame(), expected.summary_frame(), 1e-8, 1e-10)
    assert_allclose(actual.cancorr_table(), expected.cancorr_table(), 1e-8, 1e-10)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.filterwarnings("ignore:Columns dropped")
def test_the_parts_are_the_rows_of_the_table(way):
    data = DATA.assign(of_site=np.sqrt(DATA.site) + 1e3)  # The levels explain all of it.
    formula = "y1 + y2 ~ center(x1) + of_site + g | age + C(site)"
    options = {"weights": "w", "subset": "inside", **DESIGN}
    whole = cp.CCA.from_formula(formula, data, **options)._data
    streamed = WAYS[way](formula, data, **options)._data
    (source,) = streamed.sources
    parts = source.reduce(lambda part: [part], lambda one, other: one + other)
    expected = whole.dataset("")
    for name in ("matrix", "weights", "effects", "groups"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        assert_allclose(joined, getattr(expected, name), 1e-12, 1e-12)
    assert np.ptp(np.concatenate([part.matrix for part in parts]), axis=0).min() == 0
    assert_allclose(source.level_weights(), whole.rows.level_weights())
    assert_array_equal(streamed.sampling().strata, whole.sampling().strata)
    assert_array_equal(streamed.sampling().of_row, whole.sampling().occupied)
    assert len(whole.sampling().occupied) < whole.sampling().n_units


@pytest.mark.parametrize(
    ("change", "options", "how"),
    [
        ({"family": DATA.family.mask(DATA.index == 200)}, {"groups": "family"}, {}),
        ({"layer": DATA.layer.mask(DATA.index == 130)}, DESIGN, {}),
        ({"family": 1}, {"groups": "family"}, {}),
        ({}, {"groups": "famly"}, {}),
        ({}, {}, {"cov_type": "cluster", "groups": "famly"}),
        ({}, {"groups": "family", "strata": "lone"}, {}),
        ({}, {"groups": "family"}, {"cov_type": "conditional"}),
        ({}, DESIGN, {"fpc": "site"}),
        ({"size": 3}, DESIGN, {"fpc": "size"}),
        ({"size": np.nan}, DESIGN, {"fpc": "size"}),
        ({"size": pd.Series("many", DATA.index, object)}, DESIGN, {"fpc": "size"}),
        ({}, {"subset": "f"}, {}),
    ],
)
def test_a_bad_design_gets_the_error_that_a_table_gets(change, options, how):
    messages = []
    for build in (cp.CCA.from_formula, chunked):
        with pytest.raises(cp.CanonpyError) as caught:
            build(PLAIN, DATA.assign(**change), **options).fit(**how)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_row_that_is_left_out_needs_no_label():
    data = DATA.assign(family=DATA.family.where(DATA.inside))
    options = {"groups": "family", "subset": "inside"}
    expected = cp.CCA.from_formula(PLAIN, data, **options).fit()
    found = chunked(PLAIN, data, **options).fit()
    assert str(found.summary()) == without_named_units(str(expected.summary()))


def test_a_subset_may_skip_one_question():
    data = table().assign(inside=True, x1=lambda rows: rows.x1.where(rows.index % 20 > 10))
    formula = "y1 + y2 ~ x1 + x2 + x3 + age"
    assert cp.CCA.from_chunks(formula, split(data, 50), subset="inside").nobs == 54
    with refused("dropping their rows would leave 54"):
        cp.CCA.from_chunks(formula, split(data, 50))


@pytest.mark.parametrize("way", WAYS)
def test_forgotten_strata_are_refused(way):
    with pytest.raises(cp.CanonpyError, match="strata='stratum'"):
        WAYS[way](PLAIN, DATA.rename(columns={"layer": "stratum"}), groups="psu")


def test_labels_that_are_text_in_some_chunks_are_refused():
    early, late = split(DATA, 100)
    with refused("'family' mixes numbers.*with text.*dtype=str"):
        cp.CCA.from_chunks(PLAIN, [early, late.astype({"family": str})], groups="family")


@pytest.mark.parametrize("argument", ["groups", "strata", "fpc"])
def test_the_design_is_given_by_name(argument):
    with refused(f"{argument} must be the name of a column; got Series"):
        chunked(PLAIN, DATA, groups="family").fit(**{argument: DATA.psu})


def test_too_many_clusters_are_refused_before_the_pass_ends(monkeypatch):
    monkeypatch.setattr(distinct_labels, "MOST_CLUSTER_CELLS", 50 * 6**2)
    data, read = DATA.assign(row=range(len(DATA))), []

    def chunks():
        for chunk in split(data, *range(20, 400, 20)):
            read.append(chunk)
            yield chunk

    model = cp.CCA.from_chunks(PLAIN, chunks)
    read.clear()
    with refused("'row' make more than 50 clusters.*larger groups"):
        model.fit("cluster", groups="row")
    assert len(read) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.iloc[:0], "397 usable rows of 400 .* 0 of 0"),
        (lambda rows: rows.iloc[:-1], "396 of 399"),
        (lambda rows: rows.assign(x2=rows.x2 + 1e-5), "mean of 'x2'"),
        (lambda rows: rows.assign(y2=rows.y2 + 0.2 * (rows.y2 - MEAN_Y2)), "covariances"),
        (lambda rows: rows.assign(family=rows.family + 1), "labels in 'family'"),
    ],
)
@pytest.mark.parametrize("formula", [PLAIN, ABSORBED])
def test_rows_that_change_between_passes_are_refused(formula, change, message):
    chunks = split(DATA, 100)
    model = cp.CCA.from_chunks(formula, chunks, groups="family")
    chunks[:] = split(change(DATA), 100)
    with refused(f"{message}.*fresh iterator"):
        model.fit()


def test_a_spent_reader_is_refused(tmp_path):
    DATA.to_csv(tmp_path / "rows.csv")
    reader = pd.read_csv(tmp_path / "rows.csv", chunksize=100)
    results = cp.CCA.from_chunks(PLAIN, lambda: reader).fit()
    with refused("0 of 0 when read again.*the iterator itself"):
        results.summary()


def test_a_later_edit_of_a_dask_frame_is_not_seen():
    frame = dd.from_pandas(DATA, npartitions=2)
    model = cp.CCA.from_formula(PLAIN, frame)
    frame["x2"] = 0.0
    assert_allclose(model.fit("robust").bse, cp.CCA.from_formula(PLAIN, DATA).fit("robust").bse)


def test_chunks_that_are_read_once():
    model = cp.CCA.from_chunks(PLAIN, iter([DATA]))
    for how in ({"cov_type": "robust"}, {"cov_type": "cluster", "groups": "family"}):
        with refused("can be read only once.*fresh iterator"):
            model.fit(**how)
    unread = iter([DATA])
    with refused("groups= and strata= .*only once.*fresh iterator"):
        cp.CCA.from_chunks(PLAIN, unread, groups="family")
    assert next(unread) is DATA


def test_the_header_says_when_normal_theory_decides():
    def says_so(model):
        header = str(model.fit().summary()).split("Canonical correlations")[0]
        return "normal theory: the robust test had no rows to read" in header

    assert says_so(cp.CCA.from_chunks(PLAIN, iter([DATA])))
    assert says_so(cp.CCA.from_cov(PLAIN, table().cov(numeric_only=True), 120))
    assert not says_so(chunked(PLAIN, DATA))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.fit("replicate", replicate_weights=["w", "f"], scale=1),
        lambda model: model.fit().bootstrap(10),
        lambda model: model.fit().bootstrap(10, groups="site"),
        lambda model: model.fit().permutation_test(10),
        lambda model: model.fit().cross_validate(),
        lambda model: model.fit().compare_groups("h"),
        lambda model: model.fit().diagnostics(),
        lambda model: model.fit_pca(2, 2, groups="family"),
        lambda model: model.fit_regularized(),
        lambda model: model.describe(),
    ],
)
def test_what_still_needs_a_table(call):
    with refused("needs the rows in memory.*came from chunks.*from_formula"):
        call(chunked(PLAIN, DATA, groups="family"))


def test_a_penalized_fit_of_a_grouped_stream_has_no_verdict():
    text = " ".join(
        str(chunked(PLAIN, DATA, groups="family").fit_regularized(1, 1).summary()).split()
    )
    assert "40 clusters" in text
    assert "no variable is marked. It has no rows in memory" in text


@pytest.mark.parametrize("case", ["default", "robust", "subpopulation"])
def test_pickled_and_saved_results_have_the_live_figures(case, tmp_path):
    formula, options, how = CASES[case]
    results = cp.CCA.from_chunks(formula, lambda: split(DATA, 100), **options).fit(**how)
    results.save(tmp_path / "fit.json")
    for copy in (pickle.loads(pickle.dumps(results)), cp.load(tmp_path / "fit.json")):
        assert str(copy.summary()) == str(results.summary())
        for what in ("coef", "loadings"):
            assert_allclose(copy.summary_frame(what=what), results.summary_frame(what=what))


@pytest.mark.parametrize("way", WAYS)
def test_a_pickled_model_has_only_its_moments(way):
    model = WAYS[way](PLAIN, DATA)
    pickled = pickle.dumps(model)
    assert len(pickled) < DATA.x1.nbytes
    assert_allclose(pickle.loads(pickled).fit().bse, model.fit().bse)
    with refused("only moments.*pickle"):
        pickle.loads(pickled).fit("robust")
    grouped = pickle.loads(pickle.dumps(WAYS[way](PLAIN, DATA, groups="family")))
    with refused("only moments.*pickle"):
        grouped.fit()
    with refused("assumes independent rows"):
        grouped.fit("conditional")


@pytest.mark.parametrize("how", [{"cov_type": "robust"}, {"cov_type": "cluster", "groups": "k"}])
def test_memory_does_not_grow_with_the_rows(how):
    chunk = table(2000)

    def peak(n_chunks):
        model = cp.CCA.from_chunks(PLAIN, lambda: (chunk.copy() for _ in range(n_chunks)))
        return peak_bytes(lambda: model.fit(**how).summary())

    peak(1)  # The first call fills caches.
    assert peak(40) < 1.2 * peak(4)


def test_heavy_tails_give_no_false_pairs_and_true_ones_are_found():
    rng = np.random.default_rng(0)

    def rate(cancorr, n_samples):
        found = 0
        for _ in range(n_samples):
            normal = cp.datasets.simulate(500, [cancorr], 3, 2, rng=rng)
            rows = normal.div(np.sqrt(rng.chisquare(6, 500) / 6), axis=0)  # Multivariate t.
            found += cp.CCA.from_chunks(PLAIN, split(rows, 200)).fit().n_significant() > 0
        return found / n_samples

    assert rate(0.0, 300) <= 0.08
    assert rate(0.35, 50) >= 0.9


def test_saving_reads_the_rows_no_more_often_for_more_pairs(tmp_path):
    def n_passes(n_pairs):
        data = cp.datasets.simulate(5000, [0.5], n_pairs, n_pairs, rng=0)
        formula = " ~ ".join(" + ".join(data.filter(like=name)) for name in "yx")
        opened = []
        results = cp.CCA.from_chunks(formula, lambda: opened.append(1) or [data]).fit("robust")
        results.n_significant()
        opened.clear()
        results.save(tmp_path / "fit.json")
        saved = cp.load(tmp_path / "fit.json").cov_params(n_pairs)
        assert_allclose(np.diag(saved), results.bse.loc[n_pairs] ** 2)
        return len(opened)

    assert n_passes(2) == n_passes(6)
