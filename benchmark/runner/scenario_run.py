"""One scenario from start to end: resume, train and score, save, then time."""

import time
from dataclasses import dataclass

from ..files import SAVE_SECONDS
from ..hashing import Stream
from ..scenario.scenario import Scenario
from ..store.folder import Store
from ..store.losses import save_losses
from ..store.records import Board, Record
from .executors import Executor
from .jobs import Failure, Time
from .progress import Reporter
from .roster import Entrant, Roster
from .rows import Plan, Row
from .scheduler import Scheduler

REFRESH_SECONDS = 0.2


@dataclass
class ScenarioRun:
    scenario: Scenario
    board: Board
    roster: Roster
    store: Store
    executor: Executor
    reporter: Reporter
    training_seeds: int = 1
    use_cache: bool = True

    def run(self, entrants: list[Entrant], *, timed: bool) -> list[Record]:
        plan = Plan(self.scenario, self.roster.layouts, self.roster.device, use_cache=self.use_cache)
        stillborn = []
        for entrant in entrants:
            for blank in self._blanks(entrant):
                if entrant.failure:
                    update = {"status": entrant.failure.kind, "message": entrant.failure.message}
                    stillborn.append(blank.model_copy(update=update))
                    self.store.save(self.board, stillborn[-1])
                else:
                    plan.add(entrant.spec, blank).resume(self.store.stored(self.board, blank))
        self._saved: dict[Row, object] = {}
        self._next_save = self._next_refresh = 0.0
        untimed = [row for row in plan.rows if timed and not (row.record.latency or row.record.training_seed)]
        stream = Stream(self.board.seed, "target", self.board.split)
        scheduler = Scheduler(plan, self.executor, stream, self.roster.device, self.reporter)
        with self.reporter.scenario(self.scenario.name):
            try:
                scheduler.run({row.cells[row.middle].model for row in untimed}, lambda: self._keep_up(plan))
                self._save(plan)
                self._time(untimed)
            finally:
                self._save(plan)
        for row in plan.rows:
            if trained := row.cells[row.middle].model.trained:
                save_losses(self.store, self.board, row.record, trained.losses)
        return stillborn + [row.as_record() for row in plan.rows]

    def _blanks(self, entrant: Entrant) -> list[Record]:
        entry, board = entrant.declaration, self.board
        repeats = self.training_seeds if entry.uses_source or entry.uses_budget else 1
        common = {"table": board.table, "seed": board.seed, "entry": entry, "environment": self.roster.environment}
        return [
            Record.model_validate(common | {"curve": curve, "training_seed": repeat, "status": "unfinished"})
            for curve in self.scenario.curves
            for repeat in range(repeats)
        ]

    def _keep_up(self, plan: Plan) -> None:
        now = time.monotonic()
        if now > self._next_refresh:
            self.reporter.scoring(plan.cells.values())
            self._next_refresh = now + REFRESH_SECONDS
        if now > self._next_save:
            self._save(plan)
            # Long records take longer to write, so they are written less often.
            self._next_save = time.monotonic() + max(SAVE_SECONDS, 20 * (time.monotonic() - now))

    def _save(self, plan: Plan) -> None:
        for row in plan.rows:
            state = ([cell.frames for cell in row.cells], row.failure, row.record.latency)
            if self._saved.get(row) != state:
                self.store.save(self.board, row.as_record())
                self._saved[row] = state

    def _time(self, rows: list[Row]) -> None:
        """One job at a time, with every other worker idle."""
        for done, row in enumerate(rows):
            self.reporter.timing(done, len(rows))
            model = row.cells[row.middle].model
            if model.trained and not row.failure:
                domain = row.conditions[row.middle].target.domain
                job = Time(self.scenario.task.name, domain, model.job.key, self.roster.device)
                (outcome,) = self.executor.run_all([job], {model.job.key: model.trained})
                if isinstance(outcome, Failure):
                    model.failure = Failure("failed", f"on a single frame, while it was timed: {outcome.message}")
                else:
                    row.record = row.record.model_copy(update={"latency": outcome})
