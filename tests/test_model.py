import subprocess
import sys

import pytest

import canonpy as cp
from tests.samples import FORMULA, study


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit("sandwich"), "'sandwich' is not known"),
        (lambda m: m.fit(covtype="robust"), "Did you mean 'cov_type'"),
        (lambda m: m.fit("cluster"), "needs groups"),
        (lambda m: m.fit(groups="g"), "Pass cov_type='cluster'"),
        (lambda m: m.fit("cluster", groups="g", strata="g"), "Stratum 0 has a single group"),
        (lambda m: m.tune(scoring="mixomics"), "standardize=False"),
        (lambda m: m.tune([]), "grid_x takes"),
        (lambda m: m.from_formula(FORMULA, study(), wieghts="w"), "Did you mean 'weights'"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(cp.CanonpyError, match=message):
        call(cp.CCA.from_formula(FORMULA, study()))


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(cp.CanonpyWarning) as caught:
        cp.CCA.from_formula(FORMULA, study().assign(x1=1)).fit()
    assert caught[0].filename == __file__


def test_a_fit_needs_none_of_the_extras():
    # pandas itself loads pyarrow wherever it is installed, so the extras are made unimportable.
    extras = ["matplotlib", "sklearn", "dask", "distributed", "pyarrow", "polars"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({extras}))
import canonpy as cp
print(cp.CCA.from_formula("chins + jumps ~ waist + pulse", cp.datasets.fitness()).fit().summary())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Wilks" in run.stdout, run.stderr


def test_import_loads_none_of_the_extras():
    # What pandas and statsmodels load for themselves is not canonpy's doing.
    script = """
import sys, pandas, statsmodels.iolib
before = set(sys.modules)
import canonpy
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    loaded = set(run.stdout.split())
    assert "canonpy" in loaded
    assert not loaded & {"matplotlib", "sklearn", "dask", "distributed", "pyarrow", "polars"}
