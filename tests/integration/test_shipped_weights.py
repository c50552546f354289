"""Weights that come with the package stand for a training, and only for the one that made them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, command, run, write

import benchmark
from benchmark.api.verify import within_rounding
from benchmark.store.records import Record
from benchmark.store.tally import Tally
from benchmark.training import data, shipped

pytestmark = pytest.mark.usefixtures("no_figures")
OWN_STRATEGY = """
from benchmark.receivers.no_transfer import NoTransfer

class Mine(NoTransfer):
    pass
"""


class Trains(Exception):
    pass


@pytest.fixture
def no_training(monkeypatch):
    def refuse(training, session):
        raise Trains

    monkeypatch.setattr(data, "train_once", refuse)


def stored(label, folder="results"):
    return Record.read(next(Path(folder).glob(f"*/records/quick-*/{label}.json")))


def bit_errors(record):
    return np.concatenate([point.tally.dense().ravel() for point in record.points])


def test_training_afresh_gives_the_same_curve():
    settings = {"snr_db": [4, 8, 12], "max_frames": 64}
    run("backscatter-qpsk", "protonet", settings)
    usual = stored("protonet")
    assert (usual.cost.description, len(usual.cost.shipped_weights)) == ("shipped weights", 1)

    run("backscatter-qpsk", "protonet", settings, afresh=True)
    afresh = stored("protonet")
    assert (afresh.afresh, afresh.cost.description, afresh.cost.shipped_weights) == (True, "", [])
    assert bit_errors(usual).sum() > 1000
    assert within_rounding(bit_errors(usual), bit_errors(afresh))


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("entry", "scenario", "options"),
    [
        ("no-transfer[afresh=true]", "ofdm-cdl-c", {}),
        ("no-transfer", "ofdm-cdl-c", {"seed": 1}),
        ("no-transfer", "ofdm-cdl-c", {"set": {"source_frames": 11_999}}),
        ("no-transfer", "ofdm-cdl-c", {"set": {"speed_mps": 11}}),
        ("full-finetune[epochs=3]", "ofdm-cdl-c-to-umi", {}),
        ("full-finetune", "ofdm-high-speed", {}),
    ],
)
def test_any_other_training_is_carried_out(entry, scenario, options):
    with pytest.raises(Trains):
        benchmark.train(entry, scenario, **options)


@pytest.mark.usefixtures("no_training")
def test_the_source_model_serves_other_targets_until_its_code_is_edited(monkeypatch):
    frames = benchmark.frames("ofdm-high-speed", 2, snr_db=10)
    llr = benchmark.llrs(benchmark.train("no-transfer", "ofdm-high-speed"), frames)
    assert ((llr > 0) != frames.bits).float().mean() < 0.2

    before_edit = shipped._shipped_code() - {shipped.text_digest((ROOT / "receivers/_minimising.py").read_bytes())}
    monkeypatch.setattr(shipped, "_shipped_code", lambda: before_edit)
    with pytest.raises(Trains):
        benchmark.train("no-transfer", "ofdm-high-speed")


@pytest.mark.usefixtures("no_training")
def test_a_users_strategy_gets_the_source_model_unless_it_has_changed_the_recipe(monkeypatch):
    entry = write("mine.py", OWN_STRATEGY)
    benchmark.train(entry, "ofdm-cdl-c")

    from benchmark.receivers import _grid_demapper

    loss = _grid_demapper.bit_loss
    monkeypatch.setattr(_grid_demapper, "bit_loss", lambda network, grids: 2 * loss(network, grids))
    with pytest.raises(Trains):
        benchmark.train(entry, "ofdm-cdl-c")


def test_verify_replays_a_published_learned_row_and_catches_its_forgery():
    published, copy = ROOT / "leaderboard/backscatter-qpsk/records", Path("results/backscatter-qpsk/records")
    shutil.copytree(published, copy, ignore=lambda _, names: [n for n in names if not n.startswith(("quick", "proto"))])
    assert command("verify", "--batches", 1).out.endswith("1 reproduce, 0 do not, 0 unverified.\n")

    honest = stored("protonet")
    better = [p.model_copy(update={"errors": Tally.of(p.tally.dense() * 4 // 5).to_lines()}) for p in honest.points]
    honest.model_copy(update={"points": better}).write(next(copy.glob("*/protonet.json")))
    assert command("verify", "--batches", 1).out.endswith("0 reproduce, 1 do not, 0 unverified.\n")
