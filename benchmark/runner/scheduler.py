"""Keeps an executor busy until a plan's cells are full."""

import queue
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from ..hashing import Stream
from .cells import Cell, Model
from .executors import Executor, settled
from .jobs import Counted, Crash, Failure, Job, Notice, Request, Score, Trained
from .progress import Reporter
from .rows import Plan

# Long enough to make the cost of drawing a batch small, and short enough that workers end together.
JOB_SECONDS = 2.0
GUESSED_CELL_SECONDS = 0.1
# A worker may die by someone else's hand, so an entry is blamed only when it happens again.
ATTEMPTS = 2


class Scheduler:
    def __init__(self, plan: Plan, executor: Executor, stream: Stream, device: str, reporter: Reporter) -> None:
        self._plan, self._executor, self._stream, self._device, self._reporter = (
            plan,
            executor,
            stream,
            device,
            reporter,
        )
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._running = 0
        self._training: set[Model] = set()
        self._blocked: set[Model] = set()
        self._blameless_crashes = 0

    def run(self, also_train: set[Model], after_event: Callable[[], None]) -> None:
        self._plan.drop_failed()
        while True:
            while self._running < self._executor.capacity and self._start_one(also_train):
                if not self._events.empty():
                    break
            if not self._running:
                return
            self._events.get()()
            while not self._events.empty():
                self._events.get()()
            after_event()

    def _start_one(self, also_train: set[Model]) -> bool:
        """Training comes first, because it is long. Waiting for another's training comes last."""
        cells = [cell for cell in self._plan.cells.values() if not cell.abandoned]
        for cell in cells:
            cell.count_arrived()
        wanted = dict.fromkeys(cell.model for cell in cells if cell.model in also_train or cell.wants_more)
        untrained = [model for model in wanted if not (model.trained or model.failure or model in self._training)]
        if model := next((model for model in untrained if model not in self._blocked), None):
            self._train(model, wait=False)
        elif ready := {
            cell: index for cell in cells if cell.model.trained and (index := cell.next_batch()) is not None
        }:
            self._score(ready)
        elif untrained:
            self._train(untrained[0], wait=True)
        else:
            return False
        return True

    def _train(self, model: Model, *, wait: bool) -> None:
        def done(outcome: Any) -> None:
            self._training.remove(model)
            self._reporter.training_ended(model)
            if outcome is None:
                self._blocked.add(model)
            elif isinstance(outcome, Trained):
                model.trained = outcome
                self._blocked.clear()
            else:
                self._blame(model, outcome)
                self._blocked.clear()

        self._training.add(model)
        self._submit(replace(model.job, wait=wait), {}, done, model)

    def _score(self, ready: dict[Cell, int]) -> None:
        """Cells that are furthest behind go first, so that all soon need the same batch and it is drawn once."""
        first = min(ready, key=ready.__getitem__)
        index, cells, seconds = ready[first], [], 0.0
        for cell in ready:
            if ready[cell] == index and cell.domain == first.domain and seconds < JOB_SECONDS:
                cells.append(cell)
                cost = cell.model.seconds_per_frame
                seconds += GUESSED_CELL_SECONDS if cost is None else cost * cell.layout.batch_size
        requests = tuple(Request(cell.model.job.key, cell.snr_db, cell.ask(index)) for cell in cells)
        job = Score(self._plan.scenario.task.name, first.domain, self._stream, index, requests, self._device)
        trained = {cell.model.job.key: cell.model.trained for cell in cells if cell.model.trained}
        self._submit(job, trained, partial(self._scored, cells, index))

    def _scored(self, cells: list[Cell], index: int, outcome: list[Counted | Failure] | Crash | Failure) -> None:
        if isinstance(outcome, list):
            for cell, result in zip(cells, outcome, strict=True):
                if isinstance(result, Failure):
                    self._blame(cell.model, result)
                else:
                    cell.model.seconds_per_frame = result.seconds / len(result.errors)
                    cell.receive(index, result.errors)
            return
        for cell in cells:
            cell.withdraw(index)
        if isinstance(outcome, Crash) and outcome.entry:
            self._blame(self._plan.models[outcome.entry], outcome)
            return
        self._blameless_crashes += 1
        if isinstance(outcome, Failure) or self._blameless_crashes > ATTEMPTS * self._executor.capacity:
            raise RuntimeError(f"drawing test frames failed: {settled(outcome).message}")

    def _blame(self, model: Model, outcome: Failure | Crash) -> None:
        if isinstance(outcome, Crash) and not outcome.may_recur:
            model.crashes += 1
            if model.crashes < ATTEMPTS:
                return
        if isinstance(outcome, Failure) and outcome.kind == "bad input":
            outcome = Failure("failed", outcome.message)  # found too late to refuse the run; the other entries go on
        model.failure = model.failure or settled(outcome)
        self._plan.drop_failed()

    def _submit(
        self, job: Job, trained: dict[str, Trained], done: Callable[[Any], None], model: Model | None = None
    ) -> None:
        def notify(notice: Notice) -> None:
            if notice.warning:
                self._events.put(partial(self._reporter.warn, notice.warning))
            if notice.progress and model:
                self._events.put(partial(self._reporter.training, model, *notice.progress))

        def finish(future: Future[Any]) -> None:
            self._running -= 1
            done(future.result())

        self._running += 1
        future = self._executor.submit(job, trained, notify)
        future.add_done_callback(lambda future: self._events.put(partial(finish, future)))
