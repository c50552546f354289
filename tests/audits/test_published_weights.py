"""The weights that come with the package are those of today's headline rows."""

import json
from dataclasses import replace

from benchmark.leaderboard.publishing import weights

from benchmark.api.notebook import computing_on
from benchmark.evaluation.preparing import prepare
from benchmark.training.session import Session
from benchmark.training.shipped import CODE_LIST, FOLDER


def test_the_weights_belong_to_todays_code():
    assert json.loads(CODE_LIST.read_bytes()) == weights.entry_code(), "run `make weights`"
    assert [file.name for file in FOLDER.glob("*.safetensors") if weights.is_outdated(file)] == []


def test_no_headline_network_needs_training():
    """`hybrid` and `lmmse` also measure their domains, which would only take time here."""
    jobs = [job for job in weights.headline_trainings() if not job.entry.name.startswith(("hybrid", "lmmse"))]
    with computing_on("cpu"):
        costs = [
            prepare(replace(job, only_shipped=True), Session())[1].cost for job in jobs if job.entry.task != "pusch"
        ]
    assert len(costs) > 50
    assert all(cost.shipped_weights for cost in costs)
