"""`benchmark verify`: replays sampled batches of stored records."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from ..entries.registry import EntrySpec, select_entries
from ..errors import BadInput
from ..hashing import Stream
from ..runner.boards import board_of
from ..runner.executors import Executor, LocalPool
from ..runner.jobs import Failure, Inspect, Request, Score, Survey, Trained
from ..runner.roster import Entrant, as_entrant
from ..runner.rows import training_job
from ..runner.worker import Limits
from ..scenario.resolving import resolve
from ..scenario.scenario import Scenario
from ..store.folder import Store
from ..store.records import Board, Environment, Record
from ..store.tally import Integers

Result = Literal["reproduces", "does not reproduce", "unverified"]
# Other hardware rounds differently. That flips a few marginal decisions, and changes how badly a failed block fails.
ODD_FRAMES, ODD_BITS = 0.03, 0.05


@dataclass(frozen=True)
class Verdict:
    subject: str
    result: Result
    reason: str = ""


@dataclass(frozen=True)
class Verifier:
    executor: Executor
    own_entries: Sequence[EntrySpec]
    batches: int
    percent: float
    train: bool
    chooser: random.Random
    _entrants: dict[str, Entrant] = field(default_factory=dict)

    @cached_property
    def _machine(self) -> tuple[str, Environment]:
        return self.executor.run_all([Survey("cpu")])[0]

    def board(self, store: Store, board: Board) -> Iterator[Verdict]:
        name = f"{board.scenario} ({board.profile})"
        records = [record for record in store.records(board) if record.status == "complete"]
        try:
            scenario = resolve(board.scenario, board.document, board.profile, name, Path.cwd())
        except BadInput as error:
            yield Verdict(name, "unverified", str(error))
            return
        now = board_of(scenario, board.seed, board.split, None).identity
        if changed := [key for key in now | board.identity if now.get(key) != board.identity.get(key)]:
            yield Verdict(
                name,
                "does not reproduce",
                f"its {changed[0]} was {board.identity.get(changed[0])}, and is now {now.get(changed[0])}",
            )
            return
        for record in records:
            extras = [f"curve {record.curve:g}" if record.curve is not None else "", record.training_seed or ""]
            subject = ", ".join(map(str, filter(None, [name, record.entry.label, *extras])))
            yield Verdict(subject, *self._record(scenario, board, record))

    def _record(self, scenario: Scenario, board: Board, record: Record) -> tuple[Result, str]:
        if record.origin == "external":
            return "unverified", "its LLRs were made outside the benchmark"
        spec = self._spec(record)
        if spec is None:
            return "unverified", "its code is not installed; give it with --entry"
        if spec.label not in self._entrants:
            self._entrants[spec.label] = as_entrant(spec, self.executor.run_all([Inspect(spec)])[0])
        entrant, (device, environment) = self._entrants[spec.label], self._machine
        if entrant.failure:
            return "does not reproduce", entrant.failure.message.splitlines()[-1]
        entry, stored = entrant.declaration, record.environment
        if (entry.uses_source or entry.uses_budget) and not (entry.parameters.get("weights") and not entry.uses_budget):
            if not self.train:
                return "unverified", "it needs training; use --train"
            if stored != environment:
                return (
                    "unverified",
                    "it was trained with other hardware, libraries or harness code, and so other weights",
                )
        if 100 * self.chooser.random() >= self.percent:
            return "unverified", "it was not sampled; raise --percent"
        conditions, stream = scenario.curve(record.curve), Stream(board.seed, "target", board.split)
        trained: dict[str, Trained] = {}
        jobs, expected = [], []
        for place, index in self._sample(record):
            condition, point = conditions[place], record.points[place]
            job = training_job(scenario, condition, spec, entry, board.seed, record.training_seed, device)
            if job.key not in trained:
                (trained[job.key],) = self.executor.run_all([job])
            if isinstance(outcome := trained[job.key], Failure):
                return "does not reproduce", outcome.message.splitlines()[-1]
            size, target = point.layout.batch_size, condition.target.domain
            expected.append(point.tally.between(index * size, (index + 1) * size).dense())
            jobs.append(
                Score(board.task, target, stream, index, (Request(job.key, target.snr, len(expected[-1])),), device)
            )
        outcomes = [
            result[0] if isinstance(result, list) else result for result in self.executor.run_all(jobs, trained)
        ]
        if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
            return "does not reproduce", failures[0].message.splitlines()[-1]
        before, now = np.concatenate(expected), np.concatenate([outcome.errors for outcome in outcomes])
        remark = "; its code has changed since" if entry.source_hash != record.entry.source_hash else ""
        if np.array_equal(before, now) or (stored != environment and within_rounding(before, now)):
            return "reproduces", f"{len(now):,} frames{remark}"
        return (
            "does not reproduce",
            f"{(before != now).sum()} of {len(now):,} frames differ: {before.sum():,} bit errors stored, "
            f"{now.sum():,} replayed{remark}",
        )

    def _spec(self, record: Record) -> EntrySpec | None:
        parameters = record.entry.label.removeprefix(record.entry.name)
        own = next((spec.file for spec in self.own_entries if spec.name == record.entry.name), None)
        try:
            return select_entries([f"{own or record.entry.name}{parameters}"])[0]
        except BadInput:
            return None

    def _sample(self, record: Record) -> Iterator[tuple[int, int]]:
        """(point, batch index), from every point."""
        for place, point in enumerate(record.points):
            count = -(-point.tally.frames // point.layout.batch_size)
            yield from ((place, index) for index in self.chooser.sample(range(count), min(self.batches, count)))


def within_rounding(stored: Integers, replayed: Integers) -> bool:
    odd = 1 + int(ODD_FRAMES * np.count_nonzero(stored | replayed))
    flipped = np.count_nonzero((stored > 0) != (replayed > 0))
    return bool(flipped <= odd and np.sort(np.abs(stored - replayed))[:-odd].sum() <= 2 + ODD_BITS * replayed.sum())


def verify(
    store: Store, entries: Sequence[str], batches: int, percent: float, train: bool, seed: int | None, workers: int
) -> Iterator[Verdict]:
    if batches < 1:
        raise BadInput("--batches: use 1 or more.")
    if not 0 < percent <= 100:
        raise BadInput("--percent: use more than 0 and at most 100.")
    with contextlib.closing(LocalPool(workers, Limits())) as pool:
        verifier = Verifier(pool, select_entries(entries), batches, percent, train, random.Random(seed))
        for board in store.existing_boards():
            yield from verifier.board(store, board)
    yield from (
        Verdict(str(path), "does not reproduce", reason.partition("damaged: ")[2])
        for path, reason in store.damaged.items()
    )
