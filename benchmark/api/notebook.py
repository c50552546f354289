"""Frames, trained entries and their LLRs, in the caller's own process. Test frames are not handed out."""

import contextlib
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..core.batch import Batch
from ..core.copying import pickled
from ..core.entry import Entry
from ..core.errors import BadInput, EntryError
from ..core.hashing import Stream
from ..core.seeding import keeping_generators
from ..evaluation.jobs import Failure, Survey
from ..evaluation.machine import settings_for, survey_machine
from ..evaluation.plan import Entrant, training_job
from ..evaluation.preparing import prepare
from ..evaluation.scoring import Contestant, Trial
from ..execution.executors import result_or_failure
from ..execution.handlers import guarded, inspect_entry
from ..execution.progress import training_bar
from ..plugins.process_settings import STANDARD, using_settings
from ..plugins.registry import EntryChoice, EntrySpec, of_tasks, refuse_clashes, select_entries
from ..plugins.scope import forget_edited_modules, forget_scopes
from ..scenario.loading import load_scenario
from ..scenario.scenario import Condition, Scenario
from ..training.session import Session
from .options import Options

MOST_BYTES = 2**32
# As in a run. Thousands of frames at once would leave the cache, and take several times as long.
FRAMES_AT_ONCE = 64
_trained: dict[int, Contestant] = {}
"""What `train` has handed out, by the entry's id, without the entry itself."""


@using_settings(STANDARD)
def frames(
    scenario: str | Path,
    count: int = 16,
    *,
    split: str = "validation",
    domain: str = "target",
    snr_db: float | None = None,
    x: float | None = None,
    profile: str = "quick",
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Batch:
    """`count` frames with their bits and true channel, at the sweep point `x` (by default the middle one).

    Training frames are those that entries get, at SNRs from the training range. `snr_db` puts all at one SNR.
    """
    if split not in ("train", "validation") or domain not in ("source", "target"):
        raise BadInput("frames: split is 'train' or 'validation', and domain is 'source' or 'target'.")
    resolved = load_scenario(scenario, profile, set)
    condition = condition_at(resolved, x)
    content = condition.source if domain == "source" else condition.target
    if content.domain.is_recorded:
        raise BadInput("frames: all of a recording's frames are test frames. Ask for domain='source'.")
    if snr_db is None and split == "validation":
        snr_db = condition.target.domain.snr
    snr_range = content.snr_db if snr_db is None else (snr_db, snr_db)
    link, stream = resolved.task.link(content.domain), Stream(seed, domain, split)  # type: ignore[arg-type]
    first = link.sample(stream, 0, snr_range)
    most = MOST_BYTES * len(first) // first.nbytes
    if not 1 <= count <= most:
        raise BadInput(f"frames: count must be from 1 to {most:,}, which fill 4 GiB.")
    rest = [link.sample(stream, index, snr_range) for index in range(1, -(-count // link.batch_size))]
    return first.concatenate([first, *rest])[:count]


def train(
    entry: EntryChoice,
    scenario: str | Path,
    *,
    x: float | None = None,
    profile: str = "quick",
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Entry:
    """The entry as a run would score it at the sweep point `x`. It shares the runs' cache of weights."""
    resolved = load_scenario(scenario, profile, set)
    entrant = one_entrant(entry, resolved.task.name)
    contestant = train_here(entrant, resolved, condition_at(resolved, x), seed, device)
    _trained[id(contestant.entry)] = replace(contestant, entry=None)  # type: ignore[arg-type]
    weakref.finalize(contestant.entry, _trained.pop, id(contestant.entry))
    return contestant.entry


def llrs(entry: Entry, batch: Batch) -> Tensor:
    """The LLRs of a trained entry, which sees only as much of `batch` as it would of test frames."""
    if not len(batch):
        raise BadInput("llrs: the batch is empty. Give it one frame or more.")
    device = next(value for value in vars(batch).values() if isinstance(value, Tensor)).device.type
    known = _trained.get(id(entry)) or Contestant(entry, device, native=pickled(entry)[1])
    contestant = replace(known, entry=entry, device=device)
    parts = (batch[start : start + FRAMES_AT_ONCE] for start in range(0, len(batch), FRAMES_AT_ONCE))
    with computing_on(device):
        return torch.cat([Trial(contestant).llrs(part.clone()) for part in parts])


@contextlib.contextmanager
def computing_on(device: str) -> Iterator[None]:
    """With a worker's settings, and leaving the caller's settings and generators as they were."""
    with using_settings(settings_for(device)), keeping_generators():
        yield


def load_entrant(spec: EntrySpec) -> Entrant:
    """Import the entry anew, as it is on disk."""
    forget_scopes()
    forget_edited_modules(spec := spec.pinned())
    with computing_on("cpu"):
        entrant = Entrant(*inspect_entry(spec))
    refuse_clashes([(spec, entrant.declaration.task)])
    return entrant


def one_entrant(entry: EntryChoice, task: str | None = None, preferred: Collection[str] = ()) -> Entrant:
    """The single entry that `entry` names. It must be of `task`. Without one, `preferred` tasks go first."""
    specs = of_tasks(select_entries([entry]), [task] if task else preferred)
    if len(specs) > 1:
        raise BadInput(f"--entry {entry}: it names {len(specs)} entries. Give one.")
    entrant = load_entrant(specs[0])
    if task not in (None, own := entrant.declaration.task):
        raise BadInput(f"--entry {entrant.spec.label}: it is an entry of the {own} task. Choose a scenario of that.")
    return entrant


def condition_at(scenario: Scenario, x: float | None) -> Condition:
    """Of the last curve, where there are several."""
    conditions = scenario.curve(scenario.curves[-1])
    if x is None:
        return conditions[len(conditions) // 2]
    for condition in conditions:
        if condition.x == x:
            return condition
    raise BadInput(f"x: {x} is no point of the sweep. Use one of {', '.join(f'{c.x:g}' for c in conditions)}.")


def train_here(
    entrant: Entrant, scenario: Scenario, condition: Condition, seed: int, device: str, *, use_cache: bool = True
) -> Contestant:
    """As a worker would, on the device that a run would choose."""
    machine = survey_machine(Survey(Options.checked(device=device, seed=seed).device, (scenario.task.name,)))
    job = replace(training_job(scenario, condition, entrant, machine, seed), use_cache=use_cache)
    with computing_on(job.device), training_bar(f"training {entrant.spec.label}") as progress:
        return prepare(job, Session(progress=progress))[0]


def with_entry[Result](entry: str, work: Callable[[], Result]) -> Result:
    """Run work that calls an entry in this process, and raise its failure with the message that a run would give."""
    outcome = result_or_failure(guarded(work))
    if isinstance(outcome, Failure):
        verdict = "failed" if outcome.kind == "failed" else "is not supported here"
        raise EntryError(f"{entry} {verdict}:\n{outcome.message}")
    return outcome
