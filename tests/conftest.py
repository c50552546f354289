import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from benchmark.core.garbage import collect_rarely
from benchmark.execution import launching
from benchmark.report.site import Site
from benchmark.store.folder import Store

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
collect_rarely()


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["BENCHMARK_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """With another environment in each test, each would start its own fork server."""
    os.environ["PYTEST_CURRENT_TEST"] = ""


pytest_fixture_setup = pytest_pyfunc_call


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """After a test with surroundings of its own, the next ones get the usual fork server back."""
    usual = launching._server
    result = yield
    environment = launching.worker_environment({"PYTEST_CURRENT_TEST": ""})
    if launching._server is not usual and usual and usual.origin == launching._origin(environment, sys.path):
        launching._server = usual
    return result


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_figures(monkeypatch):
    """For tests that look at none: drawing them takes longer than a small run."""
    monkeypatch.setattr("benchmark.report.site.Pages.figure_makers", {})


@pytest.fixture(scope="session")
def site():
    """The published board, which the audits share."""
    return Site(Store(Path(__file__).parent.parent / "leaderboard"))
