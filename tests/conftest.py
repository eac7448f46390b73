import os

import pytest
from hypothesis import settings

settings.register_profile("flinch", derandomize=True, deadline=None, database=None)
settings.load_profile("flinch")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # it doubles the start time of every engine


@pytest.fixture(scope="session", autouse=True)
def _own_store(tmp_path_factory):
    """No gateway that a test starts, however it does so, may reach the user's store."""
    os.environ.pop("FLINCH_STORE_URL", None)
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def _forbid_skip(report, node):
    if os.environ.get("CI") and report.skipped and not node.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"Only GPU tests may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _forbid_skip((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _forbid_skip((yield), collector)
