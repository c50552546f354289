import json
from pathlib import Path

import numpy as np
import pytest
from support import SMALL, command, detector, run, write

from benchmark.api.notebook import load_entrant
from benchmark.api.verify import within_chance, within_rounding
from benchmark.plugins.registry import built_in_entries
from benchmark.plugins.tasks import TASKS
from benchmark.store.records import Record
from benchmark.store.tally import Tally

pytestmark = pytest.mark.usefixtures("no_figures")
BRIEF = {"epochs": 2, "examples": 400}
SMALL_LINKS = {
    "backscatter": "symbols_per_frame = 60",
    "ofdm": "subcarriers = 36",
    "pusch": 'channel = "umi"\nprbs = 2',
}


@pytest.mark.parametrize("spec", built_in_entries(), ids=lambda spec: f"{spec.task} {spec.name}")
def test_built_in_entries_pass(spec, monkeypatch):
    monkeypatch.setitem(vars(TASKS[spec.task]), "trial_source_frames", min(TASKS[spec.task].trial_source_frames, 32))
    declared = load_entrant(spec).declaration
    brief = ",".join(f"{key}={value}" for key, value in BRIEF.items() if declared.parameters.get(key, 1) != 1)
    label = f"{spec.name}[{brief}]" if brief else spec.name
    small = write("small.toml", f'task = "{spec.task}"\n[source]\n{SMALL_LINKS[spec.task]}')
    result = command("check", label, "--scenario", small)
    assert (result.status, "no mistakes found" in result.out) == (0, True), result.out
    assert declared.summary


@pytest.mark.parametrize(
    ("code", "header", "words"),
    [
        ("return llr", "import nmpy", ['mine.py", line 14', "No module named 'nmpy'"]),
        ("return llr[:, 1:]", "", ["shape [8, 239]", "[8, 240]"]),
        ("return -llr", "", ["wrong sign", "MATLAB"]),
        ("return (llr > 0).float()", "", ["hard decisions"]),
        ("return llr.sign()", "", ["hard decisions"]),
        ("return llr.log()", "", ["NaN"]),
        ("frames.data_samples.mul_(2)\nreturn llr", "", ["'data_samples' in place"]),
        ("return llr / llr.std()", "", ["depends on the other frames"]),
        ("return llr * numpy.random.default_rng().uniform(1, 2)", "import numpy", ["differs between runs"]),
        ("CALLS.append(1)\nreturn llr * len(CALLS)", "CALLS = []", ["differs between runs"]),
        ("return llr", "class Second(Detector): ...", ["NearestEnergy, Second"]),
    ],
)
def test_a_planted_mistake_is_found(code, header, words):
    result = command("check", detector("mine.py", code, header))
    assert (result.status, "mine: 1 to mend" in result.out) == (1, True), result.out
    assert all(word in result.out for word in words), result.out


@pytest.mark.parametrize(("kind", "taken"), [("detector", "lrt"), ("receiver", "ls")])
def test_a_new_entry_passes_and_overwrites_nothing(kind, taken):
    assert command("new", kind, "my-idea").status == 0
    assert command("check", "my_idea.py").out == "my-idea: no mistakes found\n"
    assert [command("new", kind, name).status for name in ("my-idea", "../up", taken)] == [2, 2, 2]


@pytest.mark.parametrize("task", ["backscatter", "ofdm", "pusch"])
def test_a_new_scenario_is_valid(task):
    assert command("new", "scenario", "mine", "--task", task).status == 0
    assert "differs" in command("show", "mine.toml").out


def test_verify_replays_records_and_catches_edited_counts():
    run("backscatter-qpsk", ["lrt", "svm[penalty=1]", detector("mine.py"), "protonet"], SMALL | {"source_frames": 2})
    assert command("verify").out.endswith("2 reproduce, 0 do not, 2 unverified.\n")
    assert command("verify", "--percent", "1e-9").out.endswith("0 reproduce, 0 do not, 4 unverified.\n")
    result = command("verify", "--entry", "mine.py", "--train")
    assert (result.status, result.out.endswith("4 reproduce, 0 do not, 0 unverified.\n")) == (0, True)

    path = next(Path("results").rglob("lrt.json"))
    honest = Record.read(path)
    better = Tally.of(honest.points[0].tally.dense() * 4 // 5).to_lines()
    content = json.loads(path.read_text())
    content["points"][0]["errors"] = better
    path.write_text(json.dumps(content))
    result = command("verify")
    assert (result.status, "does not match its checksum" in result.out) == (1, True)

    # A careful forger renews the checksum, and claims other hardware for the sake of its tolerance.
    content["environment"]["hardware"] = "elsewhere"
    Record.model_validate(content).write(path)
    result = command("verify")
    assert (result.status, "does not reproduce: backscatter-qpsk (quick), lrt" in result.out) == (1, True)


def test_rounding_is_allowed_for_and_a_systematic_gain_is_not():
    stored = np.random.default_rng(0).integers(1, 200, 400) * (np.arange(400) % 4 == 0)
    rounded = stored.copy()
    rounded[:5] = [0, 9, 0, 0, 150]
    assert within_rounding(stored, rounded)
    assert not within_rounding(stored * (np.arange(400) > 40), stored)


def test_another_training_may_differ_in_every_frame_but_not_in_its_total():
    chooser = np.random.default_rng(0)
    rates = chooser.exponential(30, 128)
    stored, retrained = chooser.poisson(rates, (2, 128))
    assert (within_rounding(stored, retrained), within_chance(stored, retrained)) == (False, True)
    assert not within_chance(stored * 4 // 5, retrained)
