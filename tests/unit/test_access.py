"""What an entry can and cannot see."""

import gc
import weakref

import pytest
import torch
from support import SMALL, counts, detector, link, observed, run, score, write
from torch import nn

import benchmark
from benchmark import Access, TrainingData, fit
from benchmark.core.domain import TrainingSet
from benchmark.core.hashing import Stream
from benchmark.plugins.tasks import TASKS
from benchmark.training.session import Session

SPY = """
from benchmark import Receiver, Access
import torch

class Spy(Receiver):
    {declaration}

    def pretrain(self, source):
        self.source = source.draw(4)

    def adapt(self, target):
        self.budget = target.draw()
        self.ask = lambda count: target.draw(count)

    def receive(self, grids):
        return torch.ones(len(grids), grids.code.n)
"""


def spy(declaration=""):
    return benchmark.train(write("spy.py", SPY.format(declaration=declaration)), "ofdm-cdl-c", set={"target_frames": 5})


def test_test_frames_show_only_what_the_access_allows():
    frames, grids = observed(link("backscatter"), 0)[0], observed(link("ofdm"), 0)[0]
    seen = {access: set(vars(frames.visible(access, testing=True))) for access in Access}
    assert seen["none"] == {"data_samples"}
    assert seen["unlabelled"] == {"data_samples", "pilot_samples"}
    assert seen["labelled"] == seen["unlimited"] == {"data_samples", "pilot_samples", "pilot_bits"}
    assert seen["channel"] == set(vars(frames)) - {"data_bits"}
    hidden = set(vars(grids)) - set(vars(grids.visible(Access.LABELLED, testing=True)))
    assert hidden == {"bits", "channel", "true_noise_variance"}


def test_pilot_bits_are_no_view_of_the_test_bits():
    visible = observed(link("backscatter"), 0)[0].visible(Access.LABELLED, testing=True)
    assert visible.pilot_bits.untyped_storage().nbytes() == visible.pilot_bits.nbytes


@pytest.mark.parametrize(("field", "remedy"), [("direct_channel", "Access.CHANNEL"), ("data_bits", "training frames")])
def test_reaching_for_a_withheld_field_says_why(field, remedy):
    failed = run("backscatter-qpsk", detector("nosy.py", f"return frames.{field}"), SMALL, debug=True).attrs["failed"]
    assert remedy in failed["backscatter-qpsk"]["nosy"]


def test_the_budget_is_one_fixed_set_without_channels():
    labelled, unlabelled = spy(), spy("access = Access.UNLABELLED")
    assert hasattr(labelled.source, "channel")
    assert (hasattr(labelled.budget, "bits"), hasattr(unlabelled.budget, "bits")) == (True, False)
    assert not hasattr(labelled.budget, "channel")
    assert len(labelled.budget) == 5
    assert torch.equal(labelled.budget.y, unlabelled.budget.y)
    assert not torch.equal(labelled.budget.y[:4], labelled.source.y)
    with pytest.raises(ValueError, match="past the target budget of 5"):
        labelled.ask(6)


def test_an_entry_that_declares_no_access_is_not_adapted():
    assert not hasattr(spy("access = Access.NONE"), "budget")


def test_splits_domains_seeds_and_batches_are_all_different_frames():
    streams = [
        Stream(seed, domain, split)
        for seed in (0, 1)
        for domain in ("source", "target")
        for split in ("train", "validation", "test")
    ]
    firsts = {
        complex(link("backscatter").draw(stream, index).noise.flatten()[0]) for stream in streams for index in (0, 1)
    }
    assert len(firsts) == 24


def test_test_frames_are_not_handed_out():
    with pytest.raises(benchmark.BadInput, match="split"):
        benchmark.frames("backscatter-qpsk", split="test")


def test_no_state_and_no_damage_passes_between_batches_or_entries():
    clean = counts(score("backscatter-qpsk", [detector("a.py"), "lrt"], SMALL))
    vandal = """
        assert not hasattr(self, "was_here")
        self.was_here = True
        for value in vars(frames).values():
            value.zero_()
        return llr
    """
    assert counts(score("backscatter-qpsk", [detector("a.py", vandal), "lrt"], SMALL)) == clean


def budget(frames):
    task = TASKS["ofdm"]
    content, stream = TrainingSet(task.domain(), frames, (0, 5)), Stream(0, "target", "train")
    return TrainingData(task, content, stream, Access.LABELLED, metered=True, profile="quick", device="cpu")


def test_a_trainings_batches_are_freed_without_the_garbage_collector(monkeypatch):
    drawn, simulate = [], TrainingData._simulate

    def noting(*arguments):
        batch = simulate(*arguments)
        drawn.append(weakref.ref(batch.y))
        return batch

    benchmark.frames("ofdm-cdl-c", 1)  # Sionna's import keeps the local variables of whichever call brought it in
    monkeypatch.setattr(TrainingData, "_simulate", noting)
    gc.disable()
    try:
        benchmark.train("scratch[epochs=1]", "ofdm-cdl-c", set={"target_frames": 4})
        assert drawn
        assert not any(alive() is not None for alive in drawn)
    finally:
        gc.enable()


def test_each_epoch_passes_over_the_whole_budget():
    data = budget(70)
    steps, everything = data.batches(10, epochs=2), sorted(data.draw().noise_variance.tolist())
    for epoch in (range(7), range(7, 14)):
        assert sorted(torch.cat([steps[step].noise_variance for step in epoch]).tolist()) == everything
    assert len(steps) == 14


CALLS = []


def nudge(network, data, rate):
    fit(network, lambda net, grids: net(grids.noise_variance[:, None]).square().mean(), data.batches(4), rate)
    CALLS.append(rate)


def test_weights_are_cached_by_what_they_depend_on(tmp_path):
    def trained(frames=8, rate=0.1, start=0):
        torch.manual_seed(start)
        with Session(tmp_path, warn=warnings.append).active():
            return budget(frames).train(nn.Linear(1, 1), nudge, rate=rate).weight.item(), torch.rand(1).item()

    warnings = []
    CALLS.clear()
    assert trained() == trained()
    assert len(CALLS) == 1
    (file,) = tmp_path.glob("*.safetensors")
    first = trained()
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    assert trained() == first
    assert (len(CALLS), len(warnings), file.name in warnings[0]) == (2, 1, True)
    for change in ({"frames": 12}, {"rate": 0.2}, {"start": 1}):
        trained(**change)
    assert len(CALLS) == 5
