"""`benchmark verify`: replays sampled batches of stored records."""

import contextlib
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ..core.cores import all_cores
from ..core.declaration import Declaration
from ..core.errors import BadInput
from ..core.hashing import Stream
from ..evaluation.boards import board_of
from ..evaluation.jobs import Failure, Inspect, Machine, Request, Score, Survey, Trained
from ..evaluation.plan import Entrant, training_job
from ..execution.executors import Executor, LocalPool
from ..execution.roster import as_entrant
from ..execution.worker import Limits
from ..plugins.registry import EntrySpec, select_entries
from ..report.text import setting
from ..scenario.resolving import resolve
from ..scenario.scenario import Condition, Scenario
from ..store.folder import Store
from ..store.records import Board, Record
from ..store.tally import Integers

Result = Literal["reproduces", "does not reproduce", "unverified"]
# Other hardware rounds differently. That flips a few marginal decisions, and changes how badly a failed block fails.
ODD_FRAMES, ODD_BITS = 0.03, 0.05
# Where only chance decides the sign of each frame's difference, their sum passes this in under 1 of 10,000 replays.
CHANCE_DEVIATIONS = 4
NEEDS_TRAINING = "it needs training; use --train"
OTHER_HARDWARE = "it was trained with other hardware or libraries, and so has other weights"


@dataclass(frozen=True)
class Verdict:
    """On one record, or on a whole table."""

    subject: str
    result: Result
    reason: str = ""


@dataclass
class Verifier:
    """Replays records. The fields are the command's options."""

    executor: Executor
    own_entries: Sequence[EntrySpec]
    batches: int
    percent: float
    train: bool
    published: bool
    chooser: random.Random
    _entrants: dict[tuple[str, str], Entrant | None] = field(default_factory=dict)
    _machines: dict[str, Machine] = field(default_factory=dict)

    def board(self, store: Store, board: Board) -> Iterator[Verdict]:
        name = f"{board.scenario} ({board.profile})"
        try:
            scenario = resolve(board.scenario, board.document, board.profile, name, Path.cwd())
        except BadInput as error:
            yield Verdict(name, "unverified", str(error))
            return
        now, was = board_of(scenario, board.seed, board.split, None).settings, board.settings
        if changed := next((key for key in now | was if now.get(key) != was.get(key)), None):
            yield Verdict(
                name, "does not reproduce", f"its {changed} was {was.get(changed)}, and is now {now.get(changed)}"
            )
            return
        for record in store.records(board):
            if record.status == "complete" and (self.published or record.origin != "published"):
                extras = [
                    f"curve {setting(record.curve)}" if record.curve is not None else "",
                    record.training_seed or "",
                ]
                subject = ", ".join(map(str, filter(None, [name, record.entry.label, *extras])))
                yield Verdict(subject, *self._record(scenario, board, record))

    def _record(self, scenario: Scenario, board: Board, record: Record) -> tuple[Result, str]:
        if record.origin == "external":
            return "unverified", "its LLRs were made outside the benchmark"
        entrant = self._entrant(record.entry)
        if entrant is None:
            return "unverified", "its code is not installed; give it with --entry"
        if entrant.failure:
            return _failed(entrant.failure)
        entry = entrant.declaration
        if entry.version != record.entry.version:
            return "does not reproduce", f"it is of version {record.entry.version}, and the entry is at {entry.version}"
        if board.task not in self._machines:
            (self._machines[board.task],) = self.executor.run_all([Survey("cpu", (board.task,))])
        machine = self._machines[board.task]
        is_exact = machine.environments[board.task, "cpu"].rounds_like(record.environment)
        needs_training = entry.uses_budget or (entry.uses_source and not entry.parameters.get("weights"))
        may_train = not needs_training or (self.train and is_exact)
        why_not = OTHER_HARDWARE if self.train else NEEDS_TRAINING
        if not may_train and (record.afresh or not entry.built_in):
            return "unverified", why_not
        if 100 * self.chooser.random() >= self.percent:
            return "unverified", "it was not sampled; raise --percent"
        conditions = {condition.x: condition for condition in scenario.curve(record.curve)}
        jobs = {
            point.x: training_job(scenario, conditions[point.x], entrant, machine, board.seed, record.training_seed)
            for point in record.points
        }
        trained: dict[str, Trained] = {}
        for key, job in {job.key: job for job in jobs.values()}.items():
            (outcome,) = self.executor.run_all([replace(job, afresh=record.afresh, only_shipped=not may_train)])
            if isinstance(outcome, Failure):
                return ("unverified", why_not) if outcome.kind == "unsupported" and not may_train else _failed(outcome)
            trained[key] = outcome
        replayed = self._replay(board, record, conditions, {x: trained[job.key] for x, job in jobs.items()})
        if isinstance(replayed, Failure):
            return _failed(replayed)
        has_same_weights = any(each.cost.shipped_weights == record.cost.shipped_weights for each in trained.values())
        result, reason = _compared(*replayed, is_exact=is_exact and has_same_weights, learns=entry.learns)
        changed = not entry.built_in and entry.source_hash != record.entry.source_hash
        return result, reason + ("; its code has changed since" if changed else "")

    def _replay(
        self, board: Board, record: Record, conditions: dict[float, Condition], models: dict[float, Trained]
    ) -> tuple[Integers, Integers] | Failure:
        """The stored and the replayed bit errors, [samples, blocks], of some batches of every point."""
        stream = Stream(board.seed, "target", board.split)
        trained = {model.job.key: model for model in models.values()}
        jobs, stored = [], []
        for point in record.points:
            key = models[point.x].job.key
            size, target = point.layout.batch_size, conditions[point.x].scored
            count = math.ceil(point.tally.frames / size)
            for index in self.chooser.sample(range(count), min(self.batches, count)):
                part = point.tally.between(index * size, (index + 1) * size)
                stored.append(part.dense().reshape(part.frames, -1))
                jobs.append(Score(board.task, target, stream, index, (Request(key, target.snr, part.frames),)))
        outcomes = [each[0] if isinstance(each, list) else each for each in self.executor.run_all(jobs, trained)]
        if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
            return failures[0]
        return np.concatenate(stored), np.concatenate([outcome.errors for outcome in outcomes])

    def _entrant(self, entry: Declaration) -> Entrant | None:
        key = entry.task, entry.label
        if key not in self._entrants:
            own = next((spec.file for spec in self.own_entries if spec.name == entry.name and spec.file), None)
            try:
                specs = select_entries([f"{own or entry.name}{entry.label.removeprefix(entry.name)}"])
                spec = next(spec for spec in specs if spec.task in (None, entry.task))
                self._entrants[key] = as_entrant(spec, self.executor.run_all([Inspect(spec)])[0])
            except (BadInput, StopIteration):
                self._entrants[key] = None
        return self._entrants[key]


def _compared(stored: Integers, replayed: Integers, *, is_exact: bool, learns: bool) -> tuple[Result, str]:
    """From bit errors [samples, blocks]. With `is_exact`, both are from the same hardware, libraries and weights."""
    frames = f"{len(replayed):,} frames"
    if np.array_equal(stored, replayed):
        return "reproduces", f"{frames}, exactly"
    if not is_exact and within_rounding(stored.ravel(), replayed.ravel()):
        return "reproduces", f"{frames}, within the rounding of other hardware or libraries"
    if not is_exact and learns and within_chance(stored.sum(1), replayed.sum(1)):
        return "reproduces", f"{frames}, in their total errors, with a network that was trained or run elsewhere"
    totals = f"{stored.sum():,} bit errors stored, {replayed.sum():,} replayed"
    return "does not reproduce", f"{(stored != replayed).any(1).sum()} of {frames} differ: {totals}"


def _failed(failure: Failure) -> tuple[Result, str]:
    return "does not reproduce", failure.message.splitlines()[-1]


def within_rounding(stored: Integers, replayed: Integers) -> bool:
    """Whether two runs of blocks' bit errors differ by no more than other hardware can explain."""
    odd = 1 + int(ODD_FRAMES * np.count_nonzero(stored | replayed))
    flipped = np.count_nonzero((stored > 0) != (replayed > 0))
    return bool(flipped <= odd and np.sort(np.abs(stored - replayed))[:-odd].sum() <= 2 + ODD_BITS * replayed.sum())


def within_chance(stored: Integers, replayed: Integers) -> bool:
    """Whether two runs of the same frames' bit errors differ in their totals by little, or by no more than chance."""
    differences = (stored - replayed).astype(float)
    chance = CHANCE_DEVIATIONS * np.sqrt(np.square(differences).sum())
    return bool(abs(differences.sum()) <= max(chance, ODD_BITS * replayed.sum()))


def verify(
    folder: Path, entries: Sequence[str], batches: int, percent: float, train: bool, published: bool, seed: int | None
) -> Iterator[Verdict]:
    """A verdict on each complete record of a results folder."""
    store = Store(folder, lambda _: None)
    if batches < 1:
        raise BadInput("--batches: use 1 or more.")
    if not 0 < percent <= 100:
        raise BadInput("--percent: use more than 0 and at most 100.")
    with contextlib.closing(LocalPool(all_cores(), Limits())) as pool:
        verifier = Verifier(pool, select_entries(entries), batches, percent, train, published, random.Random(seed))
        for board in store.existing_boards():
            yield from verifier.board(store, board)
    yield from (
        Verdict(str(path), "does not reproduce", reason.partition("damaged: ")[2])
        for path, reason in store.damaged.items()
    )
