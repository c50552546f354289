"""If one of these fails, an entry gives other LLRs than it did. Raise its `version`, then renew the file:

python tests/unit/test_fingerprints.py
"""

import json
import os
import tempfile
from pathlib import Path

import pytest
import torch

import benchmark
from benchmark.api.notebook import load_entrant
from benchmark.evaluation.machine import hardware
from benchmark.evaluation.macs import MacCounter
from benchmark.plugins.process_settings import current_settings
from benchmark.plugins.registry import built_in_entries, of_tasks, select_entries
from benchmark.plugins.tasks import TASKS

FILE = Path(__file__).with_name("fingerprints.json")
# A mismatch in each task, so that adaptation has work to do, and the sizes of a tiny training.
SCENARIOS = {"ofdm": "ofdm-qpsk-to-16qam", "backscatter": "backscatter-qpsk-to-16qam"}
SIZES = {
    "ofdm": {"source_frames": 16, "target_frames": 8},
    "backscatter": {"source_frames": 1},
    "pusch": {"source_frames": 8, "target_frames": 8},
}
LEARNED_ONLINE = {"hybrid-online": "ofdm-amplifier"}
SHIPPED = "full-finetune[backbone=paper]"
VARIANTS = (SHIPPED, "scratch-full[backbone=paper]")
SPECS = {
    f"{spec.task} {spec.label}": spec for spec in (*built_in_entries(), *of_tasks(select_entries(VARIANTS), ["ofdm"]))
}
MACHINE = f"{hardware('cpu')}, torch {torch.__version__}"


def learn_online(entry, batch):
    """One update, in which every block has passed."""
    errors = torch.zeros(batch.bits.shape[:-1])
    entry.update(batch.without("bits"), benchmark.Feedback.of(batch.bits, errors, batch.bits, entry.access))


def fingerprint(spec):
    declared = load_entrant(spec).declaration
    scenario = SCENARIOS.get(spec.task, TASKS[spec.task].trial_scenario)
    label = spec.label
    # One strategy stands for the number of passes that all of them take over a small budget. At the usual rate, so
    # many passes over 8 frames would amplify another processor's rounding past any tolerance.
    if label == "full-finetune":
        label = "full-finetune[learning_rate=3e-4]"
    elif declared.parameters.get("epochs", 1) is None:
        label = f"{spec.name}[{','.join(['epochs=1', *map('='.join, spec.typed)])}]"
    is_shipped = spec.label == SHIPPED or (spec.task, spec.label) == ("pusch", "no-transfer")
    sizes = {"target_frames": 8} if is_shipped else SIZES.get(spec.task, {"source_frames": 8})
    entry = benchmark.train(label, scenario, set=sizes)
    if entry.is_online():
        learn_online(entry, benchmark.frames(LEARNED_ONLINE.get(spec.name, scenario), 8, split="train", snr_db=12))
    frames = benchmark.frames(scenario, 2)
    llr = benchmark.llrs(entry, frames).double().flatten()
    with (counter := MacCounter()).counting():
        benchmark.llrs(entry, frames[0])
    assert not counter.has_missed, f"{spec.label} works outside torch without `declared_macs`"
    few = [*llr[torch.linspace(0, len(llr) - 1, 7).long()].tolist(), float(llr.abs().mean())]
    return {"version": declared.version, "defaults": declared.parameters, "llrs": [float(f"{x:.7g}") for x in few]}


def is_unchanged(now, stored, machine):
    """Training amplifies the rounding of other hardware, so there only a gross change shows."""
    tolerance = (1e-4 if machine == MACHINE else 0.1) * now["llrs"][-1]
    same_defaults = stored["defaults"].items() <= now["defaults"].items()
    return same_defaults and now["llrs"] == pytest.approx(stored["llrs"], abs=tolerance, rel=1e-6)


@pytest.mark.parametrize("name", SPECS)
def test_an_entry_changes_only_with_its_version(name):
    stored, before = json.loads(FILE.read_text()), current_settings()
    now = fingerprint(SPECS[name])
    assert now["version"] == stored[name]["version"]
    assert is_unchanged(now, stored[name], stored["machine"]), (now, stored[name])
    assert current_settings() == before


def test_a_slight_change_of_arithmetic_shows(monkeypatch):
    before = fingerprint(SPECS["ofdm ls"])
    exact = benchmark.combine_and_demap
    monkeypatch.setattr(
        "benchmark.receivers.ls.combine_and_demap", lambda g, h, variance: exact(g, h, 1.002 * variance)
    )
    assert not is_unchanged(fingerprint(SPECS["ofdm ls"]), before, MACHINE)


if __name__ == "__main__":
    os.environ["BENCHMARK_CACHE"] = (cache := tempfile.TemporaryDirectory()).name
    stored = json.loads(FILE.read_text()) if FILE.exists() else {}
    renewed = {name: fingerprint(spec) for name, spec in SPECS.items()}
    for name in renewed.keys() & stored.keys():
        same_version = renewed[name]["version"] == stored[name]["version"]
        if same_version and not is_unchanged(renewed[name], stored[name], stored["machine"]):
            raise SystemExit(f"{name} gives other LLRs, or has other defaults. Raise its version.")
    lines = (f'"{name}": {json.dumps(value)}' for name, value in ({"machine": MACHINE} | renewed).items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
