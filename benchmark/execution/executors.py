"""Where jobs run."""

import queue
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ..core.errors import BadInput
from ..evaluation.jobs import Crash, Failure, Job, Notice, Trained
from .worker import Limits, Worker

Notify = Callable[[Notice], None]


def ignore(notice: Notice) -> None:
    """For a job whose notices nobody wants."""
    pass


class Executor(ABC):
    """Takes jobs, and runs them somewhere."""

    capacity: int
    """How many jobs it is worth having under way."""

    @abstractmethod
    def submit(self, job: Job, trained: Mapping[str, Trained], notify: Notify) -> Future[Any]:
        """The future gives the job's result, a Failure or a Crash. `notify` may be called from any thread."""

    def limit(self, workers: int) -> None:
        """From now on, use at most this many worker processes on one machine."""
        self.capacity = min(self.capacity, workers)

    def close(self) -> None:  # noqa: B027
        """Stop at once, and leave no process behind."""

    def run_all(self, jobs: Iterable[Job], trained: Mapping[str, Trained] | None = None) -> list[Any]:
        """Each job's result or Failure. Bad input is raised."""
        futures = [self.submit(job, trained or {}, ignore) for job in jobs]
        return [result_or_failure(future.result()) for future in futures]


def result_or_failure(outcome: Any) -> Any:
    """Raises what is no entry's fault, and turns a Crash into a Failure."""
    if isinstance(outcome, Failure) and outcome.kind == "bad input":
        raise BadInput(outcome.message)
    if isinstance(outcome, Failure) and outcome.kind == "system":
        raise OSError(outcome.message)
    return Failure("failed", outcome.message) if isinstance(outcome, Crash) else outcome


class LocalPool(Executor):
    """Worker processes on this machine, started as they are needed."""

    def __init__(self, workers: int, limits: Limits, **surroundings: Any) -> None:
        """`surroundings` are a Worker's further arguments."""
        self.capacity = workers
        self._workers = [Worker(limits, **surroundings) for _ in range(workers)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, job: Job, trained: Mapping[str, Trained], notify: Notify) -> Future[Any]:
        return self._threads.submit(self._run, job, trained, notify)

    def _run(self, job: Job, trained: Mapping[str, Trained], notify: Notify) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(job, trained, notify)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()


class InProcess(Executor):
    """Runs each job at once in this process, where a debugger can reach it."""

    capacity = 1

    def __init__(self) -> None:
        from ..plugins.scope import forget_scopes
        from .handlers import Handler

        forget_scopes()
        self._notify: Notify = ignore
        self._handler = Handler(lambda notice: self._notify(notice))

    def submit(self, job: Job, trained: Mapping[str, Trained], notify: Notify) -> Future[Any]:
        from ..plugins.process_settings import STANDARD, using_settings

        self._notify = notify
        self._handler.trained |= trained
        future: Future[Any] = Future()
        with using_settings(STANDARD):
            future.set_result(self._handler.handle(job))
        return future
