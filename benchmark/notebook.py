"""Frames, trained entries and their LLRs, in the caller's own process. Test frames are not handed out."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from torch import Tensor

from .cache import weights_folder
from .entries.entry import Entry
from .entries.loading import declaration, forget_files, own_imports
from .entries.registry import EntrySpec, select_entries
from .entries.session import Session
from .errors import BadInput
from .hashing import Stream
from .runner.handlers import hardware, resolve_device
from .runner.preparing import one_thread, prepare
from .runner.progress import training_bar
from .runner.rows import training_job
from .runner.scoring import entry_llr, scored_view
from .scenario.loading import load_scenario
from .scenario.scenario import Condition, Scenario
from .tasks.batch import Batch

MOST_BYTES = 2**32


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
    entry: str | Path,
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
    return trained_entry(one_spec(entry), resolved, condition_at(resolved, x), seed, resolve_device(device))


def llrs(entry: Entry, batch: Batch) -> Tensor:
    """The LLRs of a trained entry, which sees only as much of `batch` as it would of test frames."""
    device = str(next(value for value in vars(batch).values() if isinstance(value, Tensor)).device)
    with own_imports(getattr(entry, "_spec", EntrySpec(""))), torch.random.fork_rng(devices=[]):
        return entry_llr(entry, scored_view(entry, batch.clone(), device))


def one_spec(entry: str | Path) -> EntrySpec:
    specs = select_entries([entry])
    if len(specs) > 1:
        raise BadInput(f"--entry {entry}: it is a grid of {len(specs)} entries. Give one.")
    return specs[0]


def condition_at(scenario: Scenario, x: float | None) -> Condition:
    """Of the last curve, where there are several."""
    conditions = scenario.curve(scenario.curves[-1])
    if x is None:
        return conditions[len(conditions) // 2]
    for condition in conditions:
        if condition.x == x:
            return condition
    raise BadInput(f"x: {x} is no point of the sweep. Use one of {', '.join(f'{c.x:g}' for c in conditions)}.")


def trained_entry(
    spec: EntrySpec, scenario: Scenario, condition: Condition, seed: int, device: str, *, use_cache: bool = True
) -> Entry:
    forget_files()
    with own_imports(spec), one_thread(), torch.random.fork_rng(devices=[]):
        declared = declaration(spec)
        if declared.task != scenario.task.name:
            raise BadInput(
                f"--entry {spec.label}: it is an entry of the {declared.task} task. Choose a scenario of that."
            )
        job = training_job(scenario, condition, spec, declared, seed, 0, device)
        with training_bar(f"training {spec.label}") as progress:
            entry, _ = prepare(
                job, Session(weights_folder() if use_cache else None, hardware(device), progress=progress)
            )
        entry = pickle.loads(cloudpickle.dumps(entry))  # as it would reach the workers of a run
    vars(entry)["_spec"] = spec
    return entry
