"""Makes the weights that come with the package: `make weights`.

It trains what the headline rows lack, and lists today's code of the built-in entries as the code that the weights
belong to. The fingerprint tests vouch for that: an entry that behaves differently has a new version, and is retrained.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from benchmark.api.notebook import computing_on, condition_at, one_entrant
from benchmark.core.errors import NotSupported
from benchmark.core.files import package_folder
from benchmark.core.hashing import file_digest
from benchmark.evaluation.jobs import Prepare, Survey
from benchmark.evaluation.machine import survey_machine
from benchmark.evaluation.plan import training_job
from benchmark.evaluation.preparing import prepare
from benchmark.plugins.tasks import TASKS
from benchmark.scenario.loading import load_scenario
from benchmark.store.folder import Store
from benchmark.training.reuse import train_once
from benchmark.training.session import Session, Training
from benchmark.training.shipped import CODE_LIST, FOLDER, shipped_path, start_of, text_digest
from benchmark.training.weights import load_tensors, save_tensors

from . import manifest


def entry_code() -> dict[str, str]:
    """The digest of each Python file of the built-in entries."""
    packages = {task.entry_package: package_folder(task.entry_package) for task in TASKS.values()}
    files = [(package, file) for package, folder in packages.items() for file in folder.glob("*.py")]
    return dict(sorted((f"{package}.{file.stem}", text_digest(file.read_bytes())) for package, file in files))


def headline_trainings() -> Iterator[Prepare]:
    """Those of the published headline rows, but for the paper's network: adapted, it takes 10 MB a row."""
    store = Store(manifest.FOLDER, print)
    for board in store.boards():
        if board.scenario in manifest.SHIPPED_SCENARIOS and board.profile != "paper":
            scenario = load_scenario(board.scenario, board.profile)
            machine, condition = survey_machine(Survey("cpu", (board.task,))), condition_at(scenario, None)
            for record in store.records(board):
                if record.entry.learns and "backbone=paper" not in record.entry.label:
                    entrant = one_entrant(record.entry.label, board.task)
                    yield training_job(scenario, condition, entrant, machine, board.seed, record.training_seed)


def ship(job: Prepare) -> list[str]:
    """Make the files that this training lacks. Returns the digests of all that it uses."""

    def train_and_save(training: Training, session: Session) -> dict[str, Any]:
        network, path = training.network, shipped_path(training, session)
        start, before = start_of(network), {name: value.clone() for name, value in network.state_dict().items()}
        notes = train_once(training, session)
        state = {name: value for name, value in network.state_dict().items() if not torch.equal(value, before[name])}
        if notes["first_step"]:  # gradient steps leave far more noise in a kernel or a matrix than float16 does
            state |= {
                name: value.half() for name, value in state.items() if value.is_floating_point() and value.dim() > 1
            }
        save_tensors(
            path, state, notes | {"start": start, "entry": [job.entry.task, job.entry.label, job.entry.version]}
        )
        network.load_state_dict(before | state)
        session.shipped.append(file_digest(path))
        print(f"{path.name}: {job.entry.label}, {notes['what']}", flush=True)
        return notes

    with computing_on(job.device):
        try:
            return prepare(job, Session(trainer=train_and_save))[1].cost.shipped_weights
        except NotSupported:
            return []


def is_outdated(file: Path) -> bool:
    """Whether the entry that trained it has a new version."""
    task, label, version = load_tensors(file)[1]["entry"]
    return one_entrant(label, task).declaration.version != version


def make() -> None:
    """Afterwards the folder has the files that the headline rows use, and no others."""
    CODE_LIST.write_text(json.dumps(entry_code(), indent=0) + "\n")
    for file in filter(is_outdated, sorted(FOLDER.glob("*.safetensors"))):
        file.unlink()
    used = {name for job in headline_trainings() for name in ship(job)}
    for file in sorted(FOLDER.glob("*.safetensors")):
        if file_digest(file) not in used:
            file.unlink()


if __name__ == "__main__":
    make()
