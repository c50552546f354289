"""`fit`: its schedule and optimisers, resuming, and signals in the caller's own process."""

import math
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import safetensors
import torch
from support import command, write
from torch import nn

import benchmark

STEPS = 12
# A file's name gives a step and a signal's number. The entry sends itself that signal at that step, once.
LEARNER = """
import signal
from functools import partial
from pathlib import Path

import torch
from benchmark import Receiver, fit

def loss(network, step):
    with open("steps", "a") as log:
        log.write(f"{step} ")
    for file in Path().glob(f"signal-at-{step}.*"):
        file.unlink()
        signal.raise_signal(int(file.suffix[1:]))
    return (network(torch.randn(2, 3, 5, 5)) - 1).square().mean()

def learn(network, data):
    fit(network, loss, range(6), 0.1)
    fit(network, loss, range(6, 12), 0.1, optimiser=partial(torch.optim.AdamW, fused=True))

class Learner(Receiver):
    def pretrain(self, source):
        network = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        self.network = source.train(network, learn)

    def receive(self, grids):
        return torch.ones(len(grids), grids.code.n)
"""


@pytest.fixture
def learner(tmp_path, monkeypatch):
    """Trains an entry in this process, with an empty cache and a checkpoint after every step."""
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("benchmark.training.lightning_loop.SAVE_SECONDS", 0)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    write("learner.py", LEARNER)
    yield lambda: benchmark.train("learner.py", "ofdm-cdl-c").network.weight
    for number, handler in handlers.items():
        signal.signal(number, handler)


def send(number, step):
    write(f"signal-at-{step}.{int(number)}", "")


def steps_taken():
    return [int(step) for step in Path("steps").read_text().split()]


def cached(suffix):
    return list(Path("cache").rglob(f"*.{suffix}"))


@pytest.mark.parametrize("decay", [True, False])
def test_fit_is_adam_with_a_warm_up_and_a_cosine(decay):
    torch.manual_seed(0)
    batches, ours, plain = torch.randn(50, 4, 3), nn.Linear(3, 1), nn.Linear(3, 1)
    plain.load_state_dict(ours.state_dict())
    benchmark.fit(ours, lambda network, batch: network(batch).square().mean(), batches, 0.1, decay=decay)
    adam = torch.optim.Adam(plain.parameters(), foreach=True)
    for step, batch in enumerate(batches):
        position = (step + 0.5) / 50
        adam.param_groups[0]["lr"] = 0.1 * (
            min(position / 0.03, (1 + math.cos(math.pi * position)) / 2) if decay else 1
        )
        adam.zero_grad()
        plain(batch).square().mean().backward()
        adam.step()
    assert torch.equal(ours.weight, plain.weight)


def test_another_optimiser_gets_the_trainable_parameters_and_nothing_is_printed(capfd, recwarn):
    network = nn.Linear(1, 1)
    network.bias.requires_grad_(False)
    before = network.weight.item()
    sgd = partial(torch.optim.SGD, weight_decay=0)
    benchmark.fit(network, lambda network, _: network.weight.sum(), range(3), 0.5, decay=False, optimiser=sgd)
    assert network.weight.item() == pytest.approx(before - 1.5)
    assert (capfd.readouterr(), list(recwarn)) == (("", ""), [])


def test_a_loss_that_runs_out_of_data_is_not_taken_for_the_end():
    data = iter(torch.ones(2, 1))
    with pytest.raises(RuntimeError, match="StopIteration at step 2"):
        benchmark.fit(nn.Linear(1, 1), lambda network, _: network(next(data)).sum(), range(5), 0.1)


@pytest.mark.parametrize("step", [0, 3, 5, 6, 9, 11])
def test_ctrl_c_is_a_keyboard_interrupt_and_training_resumes_exactly(learner, step, monkeypatch):
    send(signal.SIGINT, step)
    with pytest.raises(KeyboardInterrupt):
        learner()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert not cached("safetensors")
    for checkpoint in cached("checkpoint"):
        assert safetensors.safe_open(checkpoint, "pt").keys()
    resumed = learner()
    replayed = [0] if step else []  # to check the checkpoint
    assert steps_taken() == [*range(step + 1), *replayed, *range(step, STEPS)]
    monkeypatch.setenv("BENCHMARK_CACHE", "other")
    assert torch.equal(resumed, learner())


def test_a_damaged_checkpoint_is_trained_again(learner):
    send(signal.SIGINT, 3)
    with pytest.raises(KeyboardInterrupt):
        learner()
    assert "unfinished, at step 3" in command("cache").out
    cached("checkpoint")[0].write_bytes(b"half a file")
    learner()
    assert steps_taken() == [*range(4), *range(STEPS)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_handler_that_returns_lets_training_finish(learner, number):
    seen = []
    signal.signal(number, lambda received, frame: seen.append(received))
    send(number, 3)
    learner()
    assert (seen, steps_taken()) == ([number], list(range(STEPS)))


def test_a_handler_that_exits_keeps_its_status(learner):
    signal.signal(signal.SIGTERM, lambda received, frame: sys.exit(7))
    send(signal.SIGTERM, 3)
    with pytest.raises(SystemExit) as stop:
        learner()
    assert (stop.value.code, cached("safetensors")) == (7, [])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no death by a signal")
def test_without_a_handler_sigterm_ends_the_process(learner):
    send(signal.SIGTERM, 11)
    script = "import benchmark; benchmark.train('learner.py', 'ofdm-cdl-c')"
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == -signal.SIGTERM
    assert not cached("safetensors")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("words", [("run", "--debug"), ("adapt", "--out", "model")], ids=["debug", "adapt"])
def test_commands_that_train_in_their_own_process_report_an_interruption(learner, words, number):
    send(number, 3)
    result = command(*words, "--scenario", "ofdm-cdl-c", "--entry", "learner.py")
    assert (result.status, "Interrupted" in result.err, cached("safetensors")) == (130, True, []), result.err
