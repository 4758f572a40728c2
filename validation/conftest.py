"""With the study data at hand nothing has a reason to be skipped, so a skip fails the run."""

import os

import pytest


class NoSkips:
    """Turn each skip into a failure where it happens, which also works on xdist's workers."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self):
        return _failed_if_skipped((yield))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self):
        return _failed_if_skipped((yield))


def pytest_configure(config):
    # A conftest's own hooks see only the tests below it; a plugin's see tests/ as well.
    if os.environ.get("CANONPY_STUDY_DATA"):
        config.pluginmanager.register(NoSkips())


def _failed_if_skipped(report):
    # pytest files an expected failure under "skipped", though it ran.
    if report.skipped and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped when CANONPY_STUDY_DATA is set. {reason}"
    return report
