"""Default calls on generated rows, each beside its floor or a peer, in CPU time.

A floor is the least linear algebra that the call rests on. Run this on one thread.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import canonpy as cp
from validation.benchmarks.sparse import cpu_seconds
from validation.markdown import heading, row


def related(n, widths, n_factors, n_loaded=None, size=1.5):
    """Return sets that share some factors, each of which loads on all variables or `n_loaded`."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n, n_factors))
    sets = []
    for width in widths:
        if n_loaded is None:
            loadings = rng.normal(size=(n_factors, width)) * size / np.sqrt(width)
        else:
            owner = np.arange(width) // n_loaded
            loadings = (owner == np.arange(n_factors)[:, None]) * 2 / np.sqrt(n_loaded)
        sets.append(factors @ loadings + rng.normal(size=(n, width)))
    return sets


def as_table(x, y, term="{}"):
    """Return one table of both sets, and the formula that puts each column in `term`."""
    parts = [pd.DataFrame(values).add_prefix(name) for name, values in (("y", y), ("x", x))]
    formula = " ~ ".join(" + ".join(map(term.format, each)) for each in parts)
    return formula, pd.concat(parts, axis=1)


def once(work):
    return cpu_seconds(work, 1)


def least(work):
    return cpu_seconds(work, 3)[0]


def report(call, size, seconds, beside, its_seconds):
    row(call, size, f"{seconds:.3g}", beside, f"{seconds / its_seconds:,.2f}")


def gram_seconds(*sets):
    whole = np.hstack(sets)
    return least(lambda: whole.T @ whole)


def permutations():
    x, y = related(5000, (500, 300), 3)
    results = cp.CCA(y, x).fit_regularized(1, 1)
    seconds, test = once(lambda: results.permutation_test(rng=0))
    count = sum(test._test.counts)
    floor = count * least(lambda: x.T @ y)
    size = "5,000 x (500 + 300)"
    report("Ridge `permutation_test()`", size, seconds, f"{count:,} times `X.T @ Y`", floor)

    a, b, c = related(1000, (50, 50, 50), 2)
    results = cp.MultiCCA({"a": a, "b": b, "c": c}).fit()
    seconds, test = once(lambda: results.permutation_test(rng=0))
    count = 3 * sum(test._test.counts)
    floor = count * least(lambda: a.T @ b)
    size = "1,000 x (50 + 50 + 50)"
    report("`MultiCCA` `permutation_test()`", size, seconds, f"{count:,} times `X.T @ Y`", floor)


def clusters():
    x, y = related(300_000, (10, 7), 2)
    groups = np.random.default_rng(0).integers(120, size=len(x))
    results = cp.CCA(y, x, groups=groups).fit()
    size = "300,000 x 17, 120 clusters"
    for name in ("permutation_test", "bootstrap"):
        seconds = least(lambda name=name: getattr(results, name)(rng=0))
        report(f"Clustered `{name}()`", size, seconds, "`W.T @ W`", gram_seconds(x, y))


def many_errors():
    from sklearn import cross_decomposition

    from canonpy.sklearn import CanonicalCorrelation

    x, y = related(20_000, (100, 100), 3)
    size = "20,000 x (100 + 100)"
    own = least(lambda: CanonicalCorrelation().fit(x, y))
    peer = least(lambda: cross_decomposition.CCA().fit(x, y))
    report("The scikit-learn estimator's `fit`", size, own, "scikit-learn's own", peer)
    model = cp.CCA(y, x)
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "`save()`": lambda: model.fit().save(Path(folder, "fit.json")),
            "`save()` of a robust fit": lambda: model.fit("robust").save(Path(folder, "fit.json")),
            "Errors of three pairs' loadings": lambda: errors_of_loadings(model, 3),
            "`term_tests()`": lambda: model.fit().term_tests(),
            "`influence()`": lambda: model.fit().influence(),
        }
        for name, call in calls.items():
            report(name, size, once(call)[0], "`W.T @ W`", gram_seconds(x, y))
    # Each pair's influence function is a 100 by 100 matrix times every row, in each set.
    block, square = np.ascontiguousarray(x[:250].T), np.ones((100, 100))
    floor = 200 * least(lambda: [(square @ block).shape for _ in range(len(x) // 250)])
    seconds, _ = once(lambda: errors_of_loadings(model, None))
    report("Errors of all loadings", size, seconds, "200 times `X @ A`", floor)


def errors_of_loadings(model, n_pairs):
    return model.fit().summary_frame(what="loadings", n_pairs=n_pairs)


def many_units():
    x, y = related(100_000, (20, 12), 2)
    formula, table = as_table(x, y)
    rng = np.random.default_rng(0)
    table["site"] = rng.integers(2000, size=len(x))
    replicates = rng.choice([0.5, 1.5], (len(x), 80))
    model = cp.CCA.from_formula(formula, table)
    absorbed = cp.CCA.from_formula(formula + " | C(site)", table, groups="site")
    design = {"replicate_weights": replicates, "replicate_type": "fay", "fay": 0.5}
    calls = [
        ("`bootstrap()`", 2000, lambda: model.fit().bootstrap(rng=0)),
        ("The same in 2,000 absorbed sites", 2000, lambda: absorbed.fit().bootstrap(rng=0)),
        ("`permutation_test()`", 1999, lambda: model.fit().permutation_test(rng=0)),
        ("Summary with 80 replicates", 80, lambda: model.fit("replicate", **design).summary()),
        ("Summary with `strata=` alone", 1, lambda: model.fit("cluster", strata="site").summary()),
    ]
    for name, count, call in calls:
        beside = f"{count:,} times " * (count > 1) + "`W.T @ W`"
        report(name, "100,000 x (20 + 12)", once(call)[0], beside, count * gram_seconds(x, y))


def tuning():
    for n, widths, loading in ((5000, (500, 300), 1.5), (2000, (5000, 100), 5)):
        x, y = related(n, widths, 3, size=loading)
        size = f"{n:,} x ({widths[0]:,} + {widths[1]})"
        seconds, _ = once(lambda x=x, y=y: cp.CCA(y, x).fit_regularized().summary())
        narrow = x if n > widths[0] else x.T
        floor = 60 * least(lambda narrow=narrow: np.linalg.eigh(narrow.T @ narrow))
        report("`fit_regularized().summary()`", size, seconds, "60 folds' Gram and `eigh`", floor)

    x, y = related(2000, (5000, 100), 2, n_loaded=10)
    size = "2,000 x (5,000 + 100)"
    floor = least(lambda: x.T @ y)
    report("`fit_sparse()`", size, once(lambda: cp.CCA(y, x).fit_sparse())[0], "`X.T @ Y`", floor)
    seconds, _ = once(lambda: cp.MultiCCA({"a": x, "b": y}).fit(sparsity=0.2))
    report("Sparse `MultiCCA`", size, seconds, "`X.T @ Y`", floor)

    x, y = related(200, (2000, 100), 1, n_loaded=10)
    test = cp.CCA(y, x).fit_sparse().permutation_test(rng=0)
    count = sum(np.compress(test.pvalues <= 0.5, test._test.counts))  # This cross-validates too.
    seconds, _ = once(lambda: test.variable_pvalues)
    floor = count * least(lambda: x.T @ y)
    size = "200 x (2,000 + 100)"
    report("The lasso's `variable_pvalues`", size, seconds, f"{count:,} times `X.T @ Y`", floor)


def million_rows():
    from statsmodels.multivariate.cancorr import CanCorr

    x, y = related(1_000_000, (10, 7), 2)
    size = "1,000,000 x 17"
    formula, table = as_table(x, y)
    peer = least(lambda: CanCorr(y, x))
    for cov_type in ("conditional", "robust"):
        seconds = least(
            lambda c=cov_type: str(cp.CCA.from_formula(formula, table).fit(c).summary())
        )
        report(f"Formula to {cov_type} summary", size, seconds, "statsmodels' bare fit", peer)

    formula, _ = as_table(x[:1], y[:1], "blom({})")
    seconds, _ = once(lambda: cp.CCA.from_formula(formula, table).fit())
    floor = 17 * least(lambda: np.argsort(x[:, 0]))
    report("`blom()` on every column", size, seconds, "17 times `argsort`", floor)

    formula, _ = as_table(x[:1], y[:1], "standardize({})")
    single = table.astype("float32")
    seconds, double = (
        least(lambda t=t: cp.CCA.from_formula(formula, t).fit()) for t in (single, table)
    )
    report("float32 inside transforms", size, seconds, "float64", double)


def items_and_classes():
    for n in (500, 200_000):
        x, y = related(n, (10, 7), 2)
        items = [pd.DataFrame(np.digitize(each, [-1.5, -0.5, 0.5, 1.5])) for each in (y, x)]
        items = [each.add_prefix(name) for each, name in zip(items, "yx", strict=True)]
        ordered, plain = (
            least(lambda o=o, items=items: str(cp.CCA(*items, ordered=o).fit().summary()))
            for o in (True, None)
        )
        report("`ordered=True` to its summary", f"{n:,} x 17", ordered, "without it", plain)

    for n, width in ((500, 10), (200_000, 100)):
        time_classification(n, width)

    for n, width in ((100, 200), (1000, 2000)):
        sets = dict(zip("abc", related(n, [width] * 3, 1, n_loaded=10), strict=True))
        seconds, _ = once(lambda sets=sets: cp.MultiCCA(sets).fit(n_nonzero="cv", rng=0))
        one_fit = least(lambda sets=sets: cp.MultiCCA(sets).fit(n_nonzero=10))
        size = f"{n:,} x (3 x {width:,})"
        report('`MultiCCA.fit(n_nonzero="cv")`', size, seconds, "one untuned fit", one_fit)


def time_classification(n, width):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    x, y = related(n, (width, 1), 1)
    table = pd.DataFrame(x).add_prefix("x")
    formula = "kind ~ " + " + ".join(table)
    kind = np.array(["low", "middle", "high"])[np.digitize(y[:, 0], [-0.5, 0.5])]
    table["kind"] = kind
    own = least(lambda: cp.CCA.from_formula(formula, table).fit().classify(table))
    peer = least(lambda: LinearDiscriminantAnalysis().fit(x, kind).predict_proba(x))
    report("Formula to `classify()`", f"{n:,} x {width}", own, "scikit-learn's LDA", peer)


def writing():
    x, y = related(200, (1990, 10), 2, size=10)
    table = cp.table(cp.CCA(y, x).fit_regularized(1, 1), max_variables=2000)
    report(
        "`as_latex()`",
        "2,000 variables",
        least(table.as_latex),
        "`as_html()`",
        least(table.as_html),
    )


def beside_their_floors():
    heading("Default call", "Size", "CPU seconds", "Floor or peer", "Ratio")
    measures = [permutations, clusters, many_errors, many_units, tuning, million_rows]
    for measure in [*measures, items_and_classes, writing]:
        measure()
