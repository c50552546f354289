"""Entries that are defined in IPython cells."""

import functools
import sys
import textwrap

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from support import ENERGY_DETECTOR, SMALL, counts, detector, run, score, write
from traitlets.config import Config

import benchmark
from benchmark.plugins.registry import select_entries

HELPERS = """
import enum, typing, torch
from dataclasses import dataclass
SIGN, OFFSET, unrelated = 1, torch.zeros(1), 0
class Kind(enum.Enum):
    PLAIN = 1
class Pair(typing.NamedTuple):
    sign: int
@torch.no_grad()
def finish(llr):
    return Pair(SIGN).sign * Kind.PLAIN.value * llr + OFFSET if "a" in {"a", "b"} else None
"""
ENTRY = """
@dataclass
class MyIdea(NearestEnergy):
    scale: "typing.Annotated[float, 0]" = 1.0
    def detect(self, frames):
        return self.scale * finish(super().detect(frames))
"""
LEARNER = """
import benchmark, torch
LATER_TARGET = 1.0
class Net(torch.nn.Linear):
    pass
def learn(network, data):
    optimiser = torch.optim.SGD(network.parameters(), 0.5)
    for target in (0.0, LATER_TARGET):
        optimiser.zero_grad()
        (network.bias - target).square().sum().backward()
        optimiser.step()
    open("trainings", "a").write("x")
class Learner(NearestEnergy):
    def pretrain(self, source):
        self.network = source.METHOD(Net(1, 1), learn)
"""


@pytest.fixture
def cell(monkeypatch, tmp_path):
    """Runs a cell, and returns the notebook's variables."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.syspath_prepend(tmp_path)
    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}), ipython_dir=str(tmp_path))

    def run_cell(code):
        shell.run_cell(textwrap.dedent(code), store_history=True).raise_error()
        return shell.user_ns

    for code in (ENERGY_DETECTOR, HELPERS, ENTRY):
        run_cell(code)
    return run_cell


def identity(cls):
    return select_entries([cls])[0].origin


def test_a_worker_scores_a_class_as_it_does_a_file_and_sees_a_changed_variable(cell):
    cls = cell("")["MyIdea"]
    table = run("backscatter-qpsk", cls, SMALL, latency=False)
    assert counts(table) == counts(score("backscatter-qpsk", detector("my_idea.py"), SMALL))
    cell("SIGN = -1")
    assert (run("backscatter-qpsk", cls, SMALL, latency=False).ber > 0.5).all()


def test_only_what_a_class_uses_decides_its_identity(cell):
    first = identity(cell("")["MyIdea"])
    benchmark.train(cell("")["MyIdea"], "backscatter-qpsk")
    assert identity(cell("unrelated = 1")["MyIdea"]) == first
    assert identity(cell(f"# moved\n{HELPERS}\n{ENTRY}")["MyIdea"]) == first
    changes = ["OFFSET += 1", "SIGN = 2", "def finish(llr): return llr", "NearestEnergy.version = 2"]
    assert len({first, *(identity(cell(change)["MyIdea"]) for change in changes)}) == 1 + len(changes)


def test_lazy_annotations_arrive_and_reading_them_changes_nothing(cell):
    names = cell("""
        class Settings:
            gain: float = 2
        class Typed(NearestEnergy):
            def detect(self, frames: NeverImported) -> torch.Tensor:
                return super().detect(frames) * (Settings.__annotations__ == {"gain": float})
    """)
    first = identity(names["Typed"])
    assert names["Settings"].__annotations__
    assert identity(names["Typed"]) == first
    entry = benchmark.train(names["Typed"], "backscatter-qpsk")
    assert benchmark.llrs(entry, benchmark.frames("backscatter-qpsk", 2)).any()


def test_an_empty_batch_gets_a_message(cell):
    with pytest.raises(benchmark.BadInput, match="the batch is empty"):
        benchmark.llrs(cell("")["NearestEnergy"](), benchmark.frames("backscatter-qpsk", 2)[:0])


@pytest.mark.parametrize("method", ["train", "train_shared"])
def test_weights_are_reused_until_a_later_step_of_their_training_changes(cell, method, tmp_path):
    def bias(code):
        return benchmark.train(cell(code)["Learner"], "backscatter-qpsk").network.bias.item()

    code = LEARNER.replace("METHOD", method)
    assert [bias(code), bias(code), bias("LATER_TARGET = 2.0")] == pytest.approx([1, 1, 2])
    assert (tmp_path / "trainings").read_text() == "xx"


def test_a_module_and_a_file_that_a_class_uses_are_pinned(cell):
    helper, data = write("cell_helper.py", "def gain(): return 1"), write("gain.txt", "1")
    cell("from cell_helper import gain\nFILE = 'gain.txt'\ndef finish(llr): return llr * gain() * len(FILE)")
    spec = select_entries([cell("")["MyIdea"]])[0].pinned()
    assert {helper.resolve(), data.resolve()} <= set(spec.sources)


def test_parameters_come_in_a_partial(cell):
    cls, frames = cell("")["MyIdea"], benchmark.frames("backscatter-qpsk", 2)
    doubled = functools.partial(cls, scale=2)
    plain, scaled = (benchmark.llrs(benchmark.train(each, "backscatter-qpsk"), frames) for each in (cls, doubled))
    assert torch.equal(scaled, 2 * plain)
    assert select_entries([doubled])[0].label == "my-idea[scale=2]"


def test_check_shows_the_line_of_the_cell(cell, capsys):
    assert benchmark.check(cell("")["MyIdea"])
    assert not benchmark.check(cell("def finish(llr):\n    return llr.no_such_method()")["MyIdea"])
    assert "return llr.no_such_method()" in capsys.readouterr().out


def test_what_cannot_be_sent_is_named(cell):
    with pytest.raises(benchmark.BadInput, match="class itself"):
        run("backscatter-qpsk", cell("")["MyIdea"]())
    with pytest.raises(benchmark.BadInput, match="'OFFSET', which cannot be copied"):
        run("backscatter-qpsk", cell("import threading; OFFSET = threading.Lock()")["MyIdea"])
