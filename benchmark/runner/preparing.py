"""Building an entry and running its training stages, with only the data that its access allows."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from ..access import Access
from ..entries.data import TrainingData
from ..entries.entry import Entry
from ..entries.loading import build_entry
from ..entries.seeding import seed_everything
from ..entries.session import Session
from ..hashing import Stream, derive_seed
from ..store.records import Cost
from ..tasks import TASKS
from .jobs import Prepare


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Outside a worker process: the same rounding, and so the same weights, as in one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def source_data(job: Prepare) -> TrainingData[Any]:
    assert job.source
    stream = Stream(job.seed, "source", "train")
    return TrainingData(TASKS[job.task], job.source, stream, Access.CHANNEL, metered=False, **_context(job))


def target_data(job: Prepare, access: Access) -> TrainingData[Any]:
    assert job.target
    if access == Access.UNLIMITED:
        # It gets the target as if that had been the source, and so shares weights with scenarios where it is.
        stream = Stream(job.seed, "source", "train")
        return TrainingData(TASKS[job.task], job.target, stream, Access.CHANNEL, metered=False, **_context(job))
    stream = Stream(job.seed, "target", "train")
    return TrainingData(TASKS[job.task], job.target, stream, access, metered=True, **_context(job))


def _context(job: Prepare) -> dict[str, str]:
    return {"profile": job.profile, "device": job.device}


def prepare(job: Prepare, session: Session) -> tuple[Entry, Cost]:
    def stage(run: Callable[[TrainingData[Any]], None], data: TrainingData[Any]) -> tuple[int, float]:
        # The seed ignores the entry's name, so that strategies start from the same weights and share their training.
        seed_everything(derive_seed(job.seed, "start of training"))
        started = time.process_time() + session.saved_seconds
        run(data)
        return data.frames_used, time.process_time() + session.saved_seconds - started

    seed_everything(derive_seed(job.seed, "construction"))
    with session.active():
        entry = build_entry(job.spec)
        source = stage(entry.pretrain, source_data(job)) if job.source else (0, None)
        target = stage(entry._see_budget, target_data(job, Access(entry.access))) if job.target else (0, None)
    parameters = _parameters(entry)
    return entry, Cost(
        description=str(entry.describe()),
        parameters=sum(parameter.numel() for parameter in parameters),
        trainable_parameters=sum(parameter.numel() for parameter in parameters if parameter.requires_grad),
        source_frames=source[0],
        pretrain_seconds=source[1],
        target_frames=target[0],
        adapt_seconds=target[1],
    )


def _parameters(entry: Entry) -> set[torch.Tensor]:
    held = [item for value in vars(entry).values() for item in (value if isinstance(value, list | tuple) else [value])]
    return {parameter for item in held if isinstance(item, nn.Module) for parameter in item.parameters()}
