"""Carries out jobs, in a worker process or, for debugging, in the driver's."""

import bdb
import errno
import pickle
import platform
import time
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import torch

from ..cache import weights_folder
from ..entries.entry import Entry
from ..entries.loading import EntryError, declaration, entry_class, entry_files, own_imports
from ..entries.session import Busy, Session
from ..entries.sources import harness_hash, is_harness, library_versions
from ..errors import BadInput, NotSupported
from ..store.records import Environment
from ..tasks import TASKS
from . import latency
from .jobs import Counted, Describe, Failure, Inspect, Job, Notice, Prepare, Score, Survey, Time, Trained
from .preparing import prepare
from .scoring import count_errors

HEARTBEAT_SECONDS = 0.25


class Handler:
    def __init__(self, notify: Callable[[Notice], None]) -> None:
        self._notify = notify
        self._heard = 0.0
        self.trained: dict[str, Trained] = {}
        self._entries: dict[str, Entry] = {}

    def keep_only(self, keys: set[str]) -> None:
        self.trained = {key: value for key, value in self.trained.items() if key in keys}
        self._entries = {key: value for key, value in self._entries.items() if key in keys}

    def handle(self, job: Job) -> Any:
        """The job's result, or a Failure."""
        return guarded(lambda: self._dispatch(job))

    def _dispatch(self, job: Job) -> Any:
        match job:
            case Survey():
                device = resolve_device(job.device)
                return device, environment(device)
            case Inspect():
                with own_imports(job.spec):
                    return declaration(job.spec), entry_files(job.spec)
            case Describe():
                return TASKS[job.task].link(job.domain).layout()
            case Prepare():
                return self._prepare(job)
            case Score():
                return self._score(job)
            case Time():
                with own_imports(self.trained[job.key].spec):
                    link, name = TASKS[job.task].link(job.domain), hardware(job.device)
                    return latency.measure(self._entry(job.key), link, job.domain.snr, job.device, name, self._alive)

    def _prepare(self, job: Prepare) -> Trained | None:
        session = Session(
            cache=weights_folder() if job.use_cache else None,
            hardware=hardware(job.device),
            wait=job.wait,
            progress=lambda step, steps: self._notify(Notice(progress=(step, steps))),
            alive=self._alive,
            warn=lambda message: self._notify(Notice(warning=message)),
        )
        with own_imports(job.spec):
            try:
                entry, cost = prepare(job, session)
            except Busy:
                return None
            return Trained(job.key, job.spec, cloudpickle.dumps(entry), cost, session.losses)

    def _score(self, job: Score) -> list[Counted | Failure]:
        link = TASKS[job.task].link(job.domain)
        drawn, seed = link.draw(job.stream, job.index), job.stream.batch_seed(job.index)
        outcomes: list[Counted | Failure] = []
        failures: dict[str, Failure] = {}
        for request in job.requests:
            if request.key not in failures:
                self._notify(Notice(entry=request.key))
                with own_imports(self.trained[request.key].spec):
                    outcome = guarded(
                        lambda r=request: count_errors(
                            self._entry(r.key), link, drawn, r.snr_db, r.frames, seed, job.device
                        )  # type: ignore[misc]
                    )
                if isinstance(outcome, Failure):
                    failures[request.key] = outcome
            outcomes.append(failures.get(request.key, outcome))
        return outcomes

    def _entry(self, key: str) -> Entry:
        if key not in self._entries:
            entry_class(self.trained[key].spec)
            self._entries[key] = pickle.loads(self.trained[key].state)
        return self._entries[key]

    def _alive(self) -> None:
        if time.monotonic() - self._heard > HEARTBEAT_SECONDS:
            self._heard = time.monotonic()
            self._notify(Notice())


def guarded(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except NotSupported as error:
        return Failure("unsupported", str(error))
    except BadInput as error:
        return Failure("bad input", str(error))
    except EntryError as error:
        return Failure("failed", str(error))
    except bdb.BdbQuit:
        raise KeyboardInterrupt from None
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return Failure("system", str(error))
        return Failure("failed", own_traceback(error))


def own_traceback(error: BaseException) -> str:
    """The traceback from the first line that is not the harness's."""
    summary = traceback.TracebackException.from_exception(error)
    frames = list(summary.stack)
    while frames and (is_harness(Path(frames[0].filename).resolve()) or "importlib" in frames[0].filename):
        frames.pop(0)
    if frames or isinstance(error, SyntaxError):
        summary.stack = traceback.StackSummary.from_list(frames)
    return "".join(summary.format()).rstrip()


def resolve_device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise BadInput(
            f"--device cuda: torch {torch.__version__} finds no GPU. Use --device cpu, or a CUDA build of torch."
        )
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def environment(device: str) -> Environment:
    return Environment(hardware=hardware(device), versions=library_versions(), harness_hash=harness_hash())


@cache
def hardware(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name()
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{processor} ({torch.backends.cpu.get_cpu_capability()}), 1 thread"
