"""Training once: cached weights, and the checks that they pass before they are used.

Reading a recipe cannot tell all that it depends on. So its first optimiser step is run again, and compared with the
step that the stored training began with.
"""

import contextlib
import inspect
import itertools
import math
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from ..core.copying import copy_sharing, pickled
from ..core.files import write_atomically
from ..core.hashing import digest
from ..core.scratch import is_writable, scratch_folder
from .session import Session
from .weights import tensors_hash

# A GPU may add in another order each time.
GPU_TOLERANCE = 1e-3


@dataclass
class Training:
    """One call of a recipe."""

    network: nn.Module
    recipe: Callable[..., None]
    settings: dict[str, Any]
    run: Callable[[nn.Module, dict[str, Any]], None]
    """Seeds the generators, and calls the recipe on a network with settings."""
    data: object
    """What decides its frames."""
    notes: Callable[[], dict[str, Any]]
    """What to store beside the weights."""
    shared: bool
    """Whether other entries that make the same call get the same weights."""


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
    classes = {base for module in network.modules() for base in type(module).__mro__}
    members = [training.recipe, *(member for cls in classes for member in vars(cls).values())]
    functions = [each for each in members if inspect.isfunction(each) and not each.__module__.startswith("torch.")]
    files = {Path(inspect.getfile(inspect.unwrap(function))) for function in functions}
    options = [
        {name: repr(value) for name, value in vars(module).items() if name[0] != "_" and name != "training"}
        for module in network.modules()
    ]
    structure = re.sub(r" at 0x[0-9a-fA-F]+", "", f"{network!r} {options}")  # addresses differ in each process
    return digest(
        (None if training.shared else provenance.entry(), provenance.code(filter(Path.is_file, files))),
        (training.recipe.__qualname__, training.settings, training.data, session.environment),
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
    session.losses += notes["losses"]
    session.saved_seconds += notes["seconds"]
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
            steps.append(_signature(optimiser))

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
        with _at_each_step(note_first_step):
            training.run(training.network, training.settings)
        seconds = time.process_time() + session.saved_seconds - started
        notes = training.notes() | {"losses": session.losses[fits:], "seconds": seconds}
        session.save(path, training.network.state_dict(), notes)
    finally:
        session.checkpoints, session.evidence = None, dict
    remove_checkpoints()
    return notes


class _FirstStep(BaseException):
    """Ends a replay. It is no Exception, so that it passes a recipe's own handlers."""


def _still_holds(training: Training, session: Session, stored: list[dict[str, Any]]) -> bool:
    """Whether the training that left these notes would be the same today."""

    def stop(optimiser: torch.optim.Optimizer) -> None:
        raise _FirstStep(_signature(optimiser))

    with session.provenance.paused():
        if not all(session.provenance.adopt(notes["inputs"]) for notes in stored):
            return False
    if (expected := stored[0]["first_step"]) is None:
        return True  # it takes no optimiser step, and could be replayed only as a whole
    started, originals = time.process_time(), (training.network, training.settings)
    try:
        with _at_each_step(stop):
            training.run(*copy_sharing(originals, pickled(originals)[1]))
    except _FirstStep as step:
        tolerance = GPU_TOLERANCE * any(parameter.is_cuda for parameter in training.network.parameters())
        return all(math.isclose(*pair, rel_tol=tolerance) for pair in zip(step.args[0], expected, strict=True))
    finally:
        training.network.zero_grad()
        session.saved_seconds -= time.process_time() - started
    return False


@contextlib.contextmanager
def _at_each_step(action: Callable[[torch.optim.Optimizer], object]) -> Iterator[None]:
    def hook(optimiser: torch.optim.Optimizer, *_: object) -> None:
        action(optimiser)

    with register_optimizer_step_post_hook(hook):
        yield


def _signature(optimiser: torch.optim.Optimizer) -> list[float]:
    """The total size of the weights after a step, and that of the gradients behind it."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    gradients = [weight.grad.to_dense() for weight in weights if weight.grad is not None]
    return [sum(float(each.detach().abs().double().sum()) for each in tensors) for tensors in (weights, gradients)]
