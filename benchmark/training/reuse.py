"""Training once: cached weights, and the checks that they pass before they are used."""

import itertools
import re
import shutil
import time
from pathlib import Path
from typing import Any

import torch

from ..core.files import write_atomically
from ..core.hashing import digest
from ..core.scratch import is_writable, scratch_folder
from .replay import at_each_step, signature, takes_first_step
from .session import Session, Training
from .weights import tensors_hash

# A GPU may add in another order each time.
GPU_TOLERANCE = 1e-3


def train_once(training: Training, session: Session) -> dict[str, Any]:
    """Give the network its trained weights, from the cache if they are there. Returns their notes."""
    with session.provenance.paused():
        key = _key(training, session)
        path = _place(f"{key}.safetensors", session)
        elsewhere = session.claim(key) if training.shared else {}
        if elsewhere and not path.exists():
            write_atomically(path, elsewhere[path.name])
    with session.lock(path):
        notes = _load(training, session, path) or _train(training, session, path)
    if elsewhere is None:
        with session.provenance.paused():
            session.offer(key, {path.name: path.read_bytes()})
    return notes


def _key(training: Training, session: Session) -> str:
    network, provenance = training.network, session.provenance
    options = [
        {name: repr(value) for name, value in vars(module).items() if name[0] != "_" and name != "training"}
        for module in network.modules()
    ]
    structure = re.sub(r" at 0x[0-9a-fA-F]+", "", f"{network!r} {options}")  # addresses differ in each process
    return digest(
        (None if training.shared else provenance.entry(), provenance.code(training.code_files())),
        (training.recipe.__qualname__, training.settings, training.data, training.profile, session.environment),
        (structure, [parameter.requires_grad for parameter in network.parameters()]),
        tensors_hash(dict(network.named_buffers()) | dict(network.named_parameters())),
    )


def _place(name: str, session: Session) -> Path:
    """A cache that cannot be written is still read."""
    assert session.cache
    if is_writable(session.cache):
        return session.cache / name
    if (session.cache / name).is_file():
        shutil.copyfile(session.cache / name, scratch_folder() / name)
    else:
        session.warn(f"{session.cache} cannot be written, so new weights are not kept. Set BENCHMARK_CACHE.")
    return scratch_folder() / name


def _load(training: Training, session: Session, path: Path) -> dict[str, Any] | None:
    stored = session.load(path)
    if not (stored and _still_holds(training, session, [stored[1]])):
        return None
    state, notes = stored
    training.network.load_state_dict(state)
    session.count_as_trained(notes)
    return notes


def _train(training: Training, session: Session, path: Path) -> dict[str, Any]:
    def remove_checkpoints() -> None:
        for checkpoint in path.parent.glob(f"{path.stem}.*.checkpoint"):
            checkpoint.unlink()

    def evidence() -> dict[str, Any]:
        inputs = {name: content for name, content in session.provenance.inputs().items() if name not in read_before}
        return {"inputs": inputs, "first_step": steps[0] if steps else None}

    def note_first_step(optimiser: torch.optim.Optimizer) -> None:
        if not steps:
            steps.append(signature(optimiser))

    # What an entry read before it asked for shared weights is its own affair, and the replayed step covers it.
    read_before = set(session.provenance.inputs() if training.shared else ())
    unfinished = [each[1] for file in path.parent.glob(f"{path.stem}.*.checkpoint") if (each := session.load(file))]
    resumes = bool(unfinished) and _still_holds(training, session, unfinished)
    if not resumes:
        remove_checkpoints()
    steps = [unfinished[0]["first_step"]] if resumes else []
    fits, started = len(session.losses), time.process_time() + session.saved_seconds
    session.checkpoints = (path.with_suffix(f".{number}.checkpoint") for number in itertools.count())
    session.evidence = evidence
    try:
        with at_each_step(note_first_step):
            training.run(training.network, training.settings)
        seconds = time.process_time() + session.saved_seconds - started
        notes = training.notes() | {"losses": session.losses[fits:], "seconds": seconds}
        notes = session.save(path, training.network.state_dict(), notes)
    finally:
        session.checkpoints, session.evidence = None, dict
    remove_checkpoints()
    return notes


def _still_holds(training: Training, session: Session, stored: list[dict[str, Any]]) -> bool:
    """Whether the training that left these notes would be the same today."""
    with session.provenance.paused():
        if not all(session.provenance.adopt(notes["inputs"]) for notes in stored):
            return False
    tolerance = GPU_TOLERANCE * any(parameter.is_cuda for parameter in training.network.parameters())
    return takes_first_step(training, session, stored[0]["first_step"], tolerance)
