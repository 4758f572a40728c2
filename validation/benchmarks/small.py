"""A study of everyday size, where overhead and resampling are what count."""

import numpy as np

import canonpy as cp
from validation.benchmarks.measure import best_time, ms
from validation.markdown import heading, row


def beside_peers():
    import patsy
    from cca_zoo.linear import CCA
    from cca_zoo.model_selection import permutation_test_significance
    from statsmodels.multivariate.cancorr import CanCorr

    data = cp.datasets.voc_liver()
    formula = f"{' + '.join(data.columns[10:])} ~ {' + '.join(data.columns[:10])}"
    results, (x, y) = cp.CCA.from_formula(formula, data).fit(), np.hsplit(data.to_numpy(), [10])

    def compare(work, ours, name, theirs):
        (own, mine), (other, found) = best_time(ours), best_time(theirs)
        row(work, ms(own), name, ms(other), f"{other / own:.1f}")
        return mine, found

    def loop():
        resamples = np.random.default_rng(0).integers(len(x), size=(2000, len(x)))
        return np.array([CanCorr(y[rows], x[rows]).cancorr for rows in resamples])

    heading("565 x (10 + 7)", "canonpy, ms", "Compared with", "ms", "Ratio")
    compare(
        "Formula to printed summary",
        lambda: str(cp.CCA.from_formula(formula, data).fit().summary()),
        "`patsy.dmatrices` alone",
        lambda: patsy.dmatrices(formula, data),
    )
    resampled, looped = compare(
        "2,000 bootstrap resamples", lambda: results.bootstrap(rng=0), "A loop over `CanCorr`", loop
    )
    corrected = np.tanh(2 * np.arctanh(results.cancorr[1]) - np.arctanh(looped[:, 0]).mean())
    assert abs(resampled.cancorr[1] - corrected) < 0.005
    test, zoo = compare(
        "1,000 permutations",
        lambda: results.permutation_test(1000, rng=0),
        "cca-zoo's test",
        lambda: permutation_test_significance(CCA(7), [x, y], 1000, random_state=0),
    )
    assert abs(test.pvalues[1] - zoo.p_values[0]) < 0.01
