"""With the study data named, a skip anywhere in the run fails it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS = """
import pytest

@pytest.mark.skip
def test_marked(): ...

def test_called(): pytest.skip()
"""


@pytest.mark.parametrize(
    ("folder", "status", "outcome"), [("", 0, "3 skipped"), ("data", 1, "1 failed, 2 errors")]
)
def test_skips_outside_validation(tmp_path, folder, status, outcome):
    for name in ("tests", "validation"):
        (tmp_path / name).mkdir()
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path / "validation")
    (tmp_path / "tests/test_skips.py").write_text(SKIPS)
    (tmp_path / "tests/test_module.py").write_text("import pytest\npytest.importorskip('absent')")
    env = os.environ | {"CANONPY_STUDY_DATA": folder, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTEST_ADDOPTS", None)
    arguments = ["--continue-on-collection-errors", "tests", "validation"]
    command = [sys.executable, "-m", "pytest", *arguments]
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == status
    assert outcome in run.stdout
