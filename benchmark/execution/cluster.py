"""Jobs on a Dask cluster, whose workers need share no files with the driver.

Each Dask thread drives a worker process of the same kind as the local pool's. So an entry runs on one thread there
too, and its crash or hang costs the cluster nothing.
"""

import contextlib
import itertools
import logging
import shutil
import sys
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..core.errors import BadInput
from ..core.files import MIRROR_VARIABLE, mirrored
from ..evaluation.jobs import Crash, Failure, Inspect, Job, Notice, Survey, Trained
from ..plugins.sources import harness_hash, holds_libraries, library_versions
from ..plugins.tasks import TASKS
from ..scenario.scenario import Scenario
from .executors import Executor, LocalPool, Notify
from .roster import Roster
from .worker import Limits

LARGEST_SHIPMENT = 2**31
CONNECT_SECONDS, RECOUNT_SECONDS = 10, 2.0


@dataclass(frozen=True)
class Shipment:
    """All that a run's jobs need from the driver's machine."""

    run: str
    files: dict[Path, bytes]
    folder: Path
    import_folders: list[Path]
    limits: Limits


class DaskExecutor(Executor):
    """Sends each job to a Dask worker, with the run's files and the trained entries that it needs."""

    def __init__(self, client: Any, shipment: Shipment) -> None:
        self._client, self._run = client, shipment.run
        self._shipment = self._store(shipment)
        self._trained: dict[str, Any] = {}
        self._listeners: dict[int, Notify] = {}
        self._remote: dict[int, Any] = {}
        self._numbers = itertools.count()
        self._threads: dict[str, int] = {}
        self._counted, self._most_on_a_host = -RECOUNT_SECONDS, sys.maxsize
        client.subscribe_topic(self._run, lambda event: self._hear(*event[1]))

    @property
    def capacity(self) -> int:  # type: ignore[override]
        """Workers come and go. A few jobs more than there are threads hide the scheduler's round trip."""
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            workers = self._client.sync(self._client.scheduler.identity)["workers"]
            self._threads, self._counted = threads_to_use(workers, self._most_on_a_host), time.monotonic()
        return 1 + sum(self._threads.values()) * 5 // 4

    def limit(self, workers: int) -> None:
        self._most_on_a_host, self._counted = workers, -RECOUNT_SECONDS

    def submit(self, job: Job, trained: Mapping[str, Trained], notify: Notify) -> Future[Any]:
        number, result = next(self._numbers), Future[Any]()
        for key in trained.keys() - self._trained.keys():
            self._trained[key] = self._store(trained[key])

        def done(remote: Any) -> None:
            del self._listeners[number], self._remote[number]
            try:
                result.set_result(remote.result())
            except Exception as error:
                lost = type(error).__name__ == "KilledWorker"
                result.set_result(
                    Crash("it took down a cluster worker.", None)
                    if lost
                    else Failure("system", f"the cluster failed: {error!r}")
                )

        self._listeners[number] = notify
        needs = [self._trained[key] for key in trained]
        places = {"workers": list(self._threads), "allow_other_workers": True} if self._threads else {}
        with _sending_large_values():
            remote = self._client.submit(
                _run_job, number, job, self._shipment, self._most_on_a_host, *needs, pure=False, **places
            )
        self._remote[number] = remote
        remote.add_done_callback(done)
        return result

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.cancel(list(self._remote.values()))
            self._client.run(_end_run, self._run, on_error="ignore")

    def _store(self, value: object) -> Any:
        """As a task's result, which unlike scattered data survives the loss of the worker that holds it."""
        with _sending_large_values():
            return self._client.submit(_same, value, key=f"data-{uuid.uuid4().hex}")

    def _hear(self, number: int, progress: Sequence[int] | None, warning: str | None) -> None:
        if notify := self._listeners.get(number):
            notify(Notice(progress=(progress[0], progress[1]) if progress else None, warning=warning))


@contextlib.contextmanager
def _sending_large_values() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextlib.contextmanager
def join_cluster(
    address: str, workers: int, limits: Limits, device: str, roster: Roster, scenarios: Sequence[Scenario]
) -> Iterator[tuple[Executor, Roster]]:
    """Gives the executor, and the roster with the cluster's machine."""
    try:
        import distributed
    except ImportError:
        raise BadInput("--scheduler: it needs Dask. Run: pip install 'dask[distributed]'") from None
    shipment = _pack(roster, scenarios, limits)
    with contextlib.ExitStack() as stack:
        target: Any = stack.enter_context(local_cluster(workers)) if address == "local" else address
        try:
            client = stack.enter_context(distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise BadInput(
                f"--scheduler: cannot reach {address} ({error}). Check the address, and that it runs."
            ) from None
        if not client.nthreads():
            print(f"Waiting for a worker at {address} ...", file=sys.stderr)
            client.wait_for_workers(1)
        for worker, found in client.run(_installation, on_error="return").items():
            if found != _installation():
                raise BadInput(
                    f"--scheduler: {worker} lacks the versions of mismatch-bench, its tasks and its numerical "
                    "libraries that are here. Install the same."
                )
        executor = stack.enter_context(contextlib.closing(DaskExecutor(client, shipment)))
        sound = [entrant for entrant in roster.entrants if not entrant.failure]
        tasks = tuple({scenario.task.name for scenario in scenarios})
        machine, *inspected = executor.run_all([Survey(device, tasks), *(Inspect(each.spec) for each in sound)])
        for entrant, outcome in zip(sound, inspected, strict=True):
            if isinstance(outcome, Failure):
                raise BadInput(
                    f"--scheduler: {entrant.spec.label} loads here, but not on the cluster. Install what it "
                    f"imports there.\n{outcome.message}"
                )
        yield executor, replace(roster, machine=machine)


def _installation() -> object:
    return library_versions(), {name: harness_hash(task) for name, task in TASKS.items()}


def threads_to_use(workers: Mapping[str, Mapping[str, Any]], most_on_a_host: int) -> dict[str, int]:
    """By address, for those of Dask's `workers` that fit within the limit of their host."""
    chosen: dict[str, int] = {}
    for address, worker in sorted(workers.items()):
        taken = sum(threads for other, threads in chosen.items() if workers[other]["host"] == worker["host"])
        if taken + (threads := min(worker["nthreads"], most_on_a_host)) <= most_on_a_host:
            chosen[address] = threads
    return chosen


def local_cluster(workers: int) -> Any:
    """On loopback, and with no dashboard."""
    import distributed

    # Threads suffice, since the work is done in processes of our own.
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.ERROR,
    )


def _pack(roster: Roster, scenarios: Sequence[Scenario], limits: Limits) -> Shipment:
    domains = [data.domain for scenario in scenarios for c in scenario.conditions for data in (c.source, c.target)]
    sources = {file: code for entrant in roster.entrants for file, code in entrant.spec.sources.items()}
    files = {*sources, *(file for domain in domains for file in domain.files())}
    if (size := sum(file.stat().st_size for file in files)) > LARGEST_SHIPMENT:
        raise BadInput(
            f"--scheduler: {size / 1e9:.1f} GB of files would be sent to each worker, and the limit is 2 GiB. "
            "Run locally."
        )
    folders = [Path(folder).resolve() for folder in sys.path]
    own = [
        folder
        for folder in folders
        if not holds_libraries(folder) and any(file.is_relative_to(folder) for file in files)
    ]
    return Shipment(
        f"mismatch-bench-{uuid.uuid4().hex}",
        {file: sources.get(file) or file.read_bytes() for file in files},
        Path.cwd(),
        own,
        limits,
    )


def _same(value: object) -> object:
    return value


_pools: dict[tuple[str, str], tuple[LocalPool, Path]] = {}
"""On a Dask worker: its processes for a run and its copy of the shipment, by its address and the run."""
_unpacking = threading.Lock()


def _run_job(number: int, job: Job, shipment: Shipment, processes: int, *trained: Trained) -> Any:
    import distributed

    host = distributed.get_worker()
    with _unpacking:
        if (host.address, shipment.run) not in _pools:
            _pools[host.address, shipment.run] = _unpack(
                shipment, host.local_directory, min(processes, host.state.nthreads)
            )

    def notify(notice: Notice) -> None:
        if notice.progress or notice.warning:
            host.log_event(shipment.run, (number, notice.progress, notice.warning))

    pool, _ = _pools[host.address, shipment.run]
    return pool.submit(job, {each.job.key: each for each in trained}, notify).result()


def _unpack(shipment: Shipment, place: str, processes: int) -> tuple[LocalPool, Path]:
    mirror = Path(tempfile.mkdtemp(prefix="mismatch-bench-", dir=place)).resolve()
    for path, content in shipment.files.items():
        mirrored(mirror, path).parent.mkdir(parents=True, exist_ok=True)
        mirrored(mirror, path).write_bytes(content)
    (folder := mirrored(mirror, shipment.folder)).mkdir(parents=True, exist_ok=True)
    imports = [mirrored(mirror, each) for each in shipment.import_folders]
    environment = {MIRROR_VARIABLE: str(mirror)}
    return LocalPool(processes, shipment.limits, environment=environment, folder=folder, import_folders=imports), mirror


def _end_run(run: str) -> None:
    with _unpacking:
        ended = [_pools.pop(key) for key in list(_pools) if key[1] == run]
    for pool, mirror in ended:
        pool.close()
        shutil.rmtree(mirror, ignore_errors=True)
