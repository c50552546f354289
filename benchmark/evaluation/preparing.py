"""Building an entry and running its training stages, with only the data that its access allows."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import nn

from ..core.access import Access
from ..core.copying import pickled
from ..core.entry import Entry
from ..core.errors import NotSupported
from ..core.files import locate
from ..core.hashing import Role, Stream, derive_seed
from ..core.seeding import seed_everything
from ..plugins.loading import build_entry
from ..plugins.process_settings import using_settings
from ..plugins.scope import State, scope_of
from ..plugins.sources import Sources, read_sources, source_hash
from ..plugins.tasks import TASKS
from ..store.records import Cost
from ..training.cache import weights_folder
from ..training.data import TrainingData
from ..training.session import Provenance, Session, Training
from .jobs import Prepare, Trained
from .machine import settings_for
from .scoring import Contestant


class _JobProvenance(Provenance):
    def __init__(self, job: Prepare) -> None:
        super().__init__()
        self._job, self._scope = job, scope_of(job.spec)

    def published_name(self) -> tuple[str, str] | None:
        entry = self._job.entry
        return (entry.label, entry.version) if entry.built_in else None

    def sources(self, files: Iterable[Path], *, with_entry: bool = False) -> Sources:
        pinned = {locate(file): code for file, code in self._job.spec.sources.items()}
        return (pinned if with_entry else {}) | dict(read_sources(files, pinned))

    def entry(self) -> object:
        return self._job.spec.origin, self._job.entry.source_hash, self._job.entry.parameters, self.earlier_data

    def code(self, files: Iterable[Path]) -> str:
        return source_hash(self.sources(files))

    def inputs(self) -> dict[str, str]:
        return self._scope.inputs

    def adopt(self, inputs: Mapping[str, str]) -> bool:
        return self._scope.reads.adopt(inputs)

    def paused(self) -> contextlib.AbstractContextManager[object]:
        return self._scope.paused()


def training_data(job: Prepare, role: Role) -> TrainingData[Any]:
    """The source domain shows everything; the target domain shows what the entry's access allows, within its budget."""
    content, access = job.source if role == "source" else job.target, job.entry.access
    assert content
    # With unlimited data it gets the target as if that were the source, and shares weights with scenarios where it is.
    if role == "source" or access == Access.UNLIMITED:
        role, access = "source", Access.CHANNEL
    stream, task = Stream(job.seed, role, "train"), TASKS[job.entry.task]
    return TrainingData(
        task,
        content,
        stream,
        access,
        metered=role == "target",
        profile=job.profile,
        device=job.device,
        afresh=job.afresh,
    )


def prepare(job: Prepare, session: Session) -> tuple[Contestant, Trained]:
    """The trained entry for this process, and its form for other processes."""
    scope = scope_of(job.spec)
    session.cache, session.environment = weights_folder() if job.use_cache else None, job.environment
    session.provenance = provenance = _JobProvenance(job)
    session.skips_recipes, unadapted = job.skips_recipes, None
    if job.only_shipped:
        session.trainer = _refuse_to_train
    frames: dict[Role, int] = {}
    seconds: dict[Role, float] = {}

    @contextlib.contextmanager
    def running(state: State | None = None) -> Iterator[None]:
        with using_settings(settings_for(job.device)), session.active(), scope.active(state):
            yield

    with running(scope.as_imported):
        seed_everything(derive_seed(job.seed, "construction"))
        entry = build_entry(job.spec)
        stages = entry.training_stages()
    for role, method in stages.items():
        data = training_data(job, role)
        if not data.frames:
            if not frames:
                raise NotSupported("it learns from target data alone, and the scenario has none")
            continue
        if frames:
            unadapted = _unadapted(job, entry)
        with contextlib.closing(data), running():
            # The seed ignores the entry's name, so that strategies start from the same weights and can share them.
            seed_everything(derive_seed(job.seed, "start of training"))
            started = time.process_time() + session.saved_seconds
            getattr(entry, method)(data)
        frames[role] = data.frames_used
        if data.is_timed:
            seconds[role] = time.process_time() + session.saved_seconds - started
        provenance.earlier_data.append(getattr(job, role).identity())
    with running():
        description = str(entry.describe())
    state = scope.state()
    with scope.active():
        content, native = pickled((entry, state))
    parameters = _parameters(entry)
    cost = Cost(
        description="; ".join(filter(None, [description, "shipped weights" if session.shipped else ""])),
        shipped_weights=session.shipped,
        parameters=sum(parameter.numel() for parameter in parameters),
        trainable_parameters=sum(parameter.numel() for parameter in parameters if parameter.requires_grad),
        source_frames=frames.get("source", 0),
        pretrain_seconds=seconds.get("source"),
        target_frames=frames.get("target", 0),
        adapt_seconds=seconds.get("target"),
    )
    job = replace(job, shared=None)
    trained = Trained(job, b"" if native else content, cost, session.losses, scope.files_read, unadapted)
    # Where it can, it goes through the pickle here too, so that every process scores the same object.
    return Contestant(entry, job.device, scope, state, native) if native else Contestant.of(trained), trained


def _refuse_to_train(training: Training, session: Session) -> NoReturn:
    raise NotSupported("the package has no weights for it")


def _unadapted(job: Prepare, entry: Entry) -> Trained:
    """`entry` as it is now, which is what `job` would give without a target budget."""
    assert job.target
    scope = scope_of(job.spec)
    state = scope.state()
    with scope.active():
        content, native = pickled((entry, state))
    without_budget = replace(job, key=f"{job.key} unadapted", target=replace(job.target, frames=0), shared=None)
    return Trained(without_budget, b"" if native else content, Cost(), [])


def _parameters(entry: Entry) -> set[torch.Tensor]:
    held = [item for value in vars(entry).values() for item in (value if isinstance(value, list | tuple) else [value])]
    return {parameter for item in held if isinstance(item, nn.Module) for parameter in item.parameters()}
