"""Speed, each measured beside its baseline. Run `make bench` on an otherwise idle machine."""

import os

import pytest
import torch

FIGURES = []


@pytest.fixture(autouse=True)
def setting(tmp_path, tmp_path_factory, monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "BENCHMARK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def report(request):
    """Adds a line to the closing summary."""
    return lambda line: FIGURES.append(f"{request.node.name.removeprefix('test_')}: {line}")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("ratios")
    for line in FIGURES:
        terminalreporter.line(line)
