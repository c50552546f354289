"""If one of these fails, the link draws other frames than it did: raise the task's `protocol`, then renew the file.

python tests/test_golden_frames.py
"""

import json
from pathlib import Path

import pytest
import torch

from benchmark.core.hashing import Stream
from benchmark.scenario.loading import built_in_scenarios, load_scenario

GOLDEN = Path(__file__).with_name("golden_frames.json")


def fingerprint(name):
    """The protocol, and some sums over every field of one test batch."""
    scenario = load_scenario(name)
    batch = scenario.task.link(scenario.conditions[-1].target.domain).sample(Stream(0, "target", "test"), 1, (5, 5))
    sums = {}
    for field, value in vars(batch).items():
        if isinstance(value, torch.Tensor):
            flat = (torch.view_as_real(value) if value.is_complex() else value).double().flatten()
            sums[field] = round(float(flat @ torch.arange(len(flat)).double().square().sin() / flat.norm()), 4)
    return {"protocol": scenario.task.protocol, "sums": sums}


@pytest.mark.parametrize("name", built_in_scenarios())
def test_test_frames_change_only_with_the_protocol(name):
    now, stored = fingerprint(name), json.loads(GOLDEN.read_text())[name]
    assert now["protocol"] == stored["protocol"]
    assert now["sums"] == pytest.approx(stored["sums"], abs=5e-3)


if __name__ == "__main__":
    stored = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    renewed = {name: fingerprint(name) for name in built_in_scenarios()}
    for name, now in renewed.items():
        old = stored.get(name, now)
        if old["protocol"] == now["protocol"] and now["sums"] != pytest.approx(old["sums"], abs=5e-3):
            raise SystemExit(
                f"{name} has other frames. Raise the protocol, or, if you edited that scenario, drop its line."
            )
    GOLDEN.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(now)}' for name, now in renewed.items()) + "\n}\n")
