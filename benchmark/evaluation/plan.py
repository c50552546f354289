"""Lays out a scenario's entries as rows of cells, and turns the rows back into records."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.access import Access
from ..core.declaration import Declaration
from ..core.domain import Domain
from ..core.drift import Episodes
from ..core.hashing import Stream, derive_seed, digest
from ..core.task import Layout
from ..plugins.registry import EntrySpec
from ..scenario.scenario import Condition, Scenario, StopRule
from ..store.records import Board, Point, Record
from .cells import Cell, Model
from .jobs import Failure, Machine, Prepare, ScoreOnSource

NO_TRUTH = "a recording has no true channel"
# Forgetting takes at most this share of the frames that one point of the sweep may take.
FORGETTING_FRAME_SHARE = 1 / 4


@dataclass(frozen=True)
class Extras:
    """What rows are to get beside their counts, where they lack it."""

    latency: bool = False
    macs: bool = False
    forgetting: bool | None = False
    """With None, a published row is never trained again for it."""


@dataclass(frozen=True)
class Entrant:
    """An entry as a run has found it."""

    spec: EntrySpec
    declaration: Declaration
    failure: Failure | None = None
    """Set if it cannot even be imported and built; its task may then be unknown."""


@dataclass(eq=False)
class Row:
    """One record in the making."""

    record: Record
    conditions: list[Condition] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    known_failure: Failure | None = None
    """One that is known without running it, or that its timing met."""
    candidate: Record | None = None
    """Stored counts, which are taken over if each point's first batch gives the stored LLRs again."""
    stand_in: Model | None = None
    """`model` without its training, for an entry whose cost does not depend on that."""
    is_closed: bool = False
    """Whether `record` is a stored one, whose counts stay as they are."""

    @property
    def failure(self) -> Failure | None:
        failures = (cell.failure or cell.model.failure for cell in self.cells)
        return self.known_failure or next(filter(None, failures), None)

    @property
    def middle(self) -> int:
        """The point at which cost and latency are taken."""
        return len(self.cells) // 2

    @property
    def model(self) -> Model:
        """That of the middle point."""
        return self.cells[self.middle].model

    @property
    def is_scored(self) -> bool:
        """Whether this run computes any of its counts."""
        return not self.is_closed and (bool(self.model.trained) or any(cell.wants_more for cell in self.cells))

    def close(self, stored: Record) -> None:
        """Take `stored` as it is, if it is a finished record of this built-in entry."""
        if stored.status == "complete" and stored.entry.built_in and self.record.may_continue(stored):
            has_middle = self.cells and any(point.x == self.conditions[self.middle].x for point in stored.points)
            if has_middle:
                self.record, self.is_closed = stored, True

    def note(self, **measured: Any) -> None:
        """Set these fields of the record."""
        self.record = self.record.model_copy(update=measured)

    def reuse(self, stored: Iterable[Record], inputs_hold: Callable[[Record], bool]) -> None:
        """Go on from the longest of the `stored` records that may still hold."""
        usable = [record for record in stored if self.record.may_continue(record) and inputs_hold(record)]
        best = max(usable, key=lambda record: sum(point.tally.frames for _, point in self._pairs(record)), default=None)
        if best and best.entry.built_in:
            self._resume(best)
        elif best and self._pairs(best):
            self.candidate = best
            for cell in self.cells:
                cell.replaying = True

    def judge_replay(self) -> None:
        """Once the first batches are in, take the candidate's counts or drop them."""
        if self.candidate and (self.failure or all(cell.frames for cell in self.cells)):
            pairs = self._pairs(self.candidate)
            if not self.failure and all(cell.llr_digest == point.llr_digest for cell, point in pairs):
                self._resume(self.candidate)
            self.candidate = None
            for cell in self.cells:
                cell.replaying = False

    def as_record(self) -> Record:
        if self.is_closed and not self.failure:
            return self.record
        update: dict[str, Any] = {"status": "unfinished" if any(cell.wants_more for cell in self.cells) else "complete"}
        if self.failure:
            update = {"status": self.failure.kind, "message": self.failure.message}
        # Counts that were published from elsewhere keep the cost of the training behind them.
        if self.cells and (trained := self.model.trained) and self.record.environment == trained.job.environment:
            update["cost"] = trained.cost
        update["inputs"] = self.record.inputs | {digest(name): content for name, content in self.inputs.items()}
        update["points"] = [
            Point(
                x=condition.x,
                layout=cell.layout,
                errors=cell.tally.to_lines(),
                finished=not cell.wants_more,
                llr_digest=cell.llr_digest,
            )
            for condition, cell in zip(self.conditions, self.cells, strict=True)
            if cell.frames
        ]
        return self.record.model_copy(update=update)

    @property
    def inputs(self) -> dict[str, str]:
        return {name: content for cell in self.cells for name, content in cell.model.inputs.items()}

    def _pairs(self, stored: Record) -> list[tuple[Cell, Point]]:
        points = {point.x: point for point in stored.points}
        return [(cell, points[at.x]) for at, cell in zip(self.conditions, self.cells, strict=True) if at.x in points]

    def _resume(self, stored: Record) -> None:
        kept: dict[str, Any] = {"cost": stored.cost, "inputs": stored.inputs}
        for name in ("latency", "macs", "forgetting"):
            if (extra := getattr(stored, name)) and self.cells and extra.x == self.conditions[self.middle].x:
                kept[name] = extra
        if stored.origin == "published":
            if not (self.record.continues(stored) or self._is_covered_by(stored)):
                return  # counts from two kinds of hardware never share a record
            kept |= {"entry": stored.entry, "environment": stored.environment}
        self.note(**kept)
        if stored.status == "unsupported":
            self.known_failure = Failure("unsupported", stored.message)
        for cell, point in self._pairs(stored):
            cell.resume(point.tally)

    def _is_covered_by(self, stored: Record) -> bool:
        """Whether `stored` leaves nothing to compute."""
        trials = {cell: replace(cell, below=None) for cell in self.cells}
        for cell, trial in trials.items():
            trial.below = trials.get(cell.below) if cell.below else None
        for cell, point in self._pairs(stored):
            trials[cell].resume(point.tally)
        return stored.status == "unsupported" or not any(trial.wants_more for trial in trials.values())


def training_job(
    scenario: Scenario, condition: Condition, entrant: Entrant, machine: Machine, seed: int, training_seed: int = 0
) -> Prepare:
    """The training of an entry for one point. It holds only the data that the entry uses."""
    spec, entry = entrant.spec, entrant.declaration
    source, target = condition.source if entry.uses_source else None, condition.budget if entry.uses_budget else None
    if target and entry.access == Access.UNLIMITED:
        target = replace(target, frames=condition.source.frames)
    if training_seed:
        seed = derive_seed(seed, "repeat", training_seed)
    data = [each and each.identity() for each in (source, target)]
    key = digest(spec.label, spec.origin, entry.task, data, seed, scenario.profile)
    device, environment = machine.device(entry), machine.environment(entry)
    return Prepare(key, spec, entry, source, target, seed, scenario.profile, device, environment)


@dataclass(eq=False)
class Plan:
    """The rows of one scenario, with the cells that they share."""

    scenario: Scenario
    board: Board
    machine: Machine
    layouts: Mapping[Domain | Episodes, Layout]
    models: dict[str, Model]
    """Of the whole run, by key."""
    use_cache: bool = True
    extras: Extras = Extras()
    afresh: bool = False
    rows: list[Row] = field(default_factory=list)
    cells: dict[tuple[str, Domain | Episodes, float], Cell] = field(default_factory=dict)

    @property
    def stream(self) -> Stream:
        return Stream(self.board.seed, "target", self.board.split)

    def add(self, entrant: Entrant, training_seeds: int, origin: str) -> None:
        """A row for each curve, and for a learned entry for each training seed."""
        entry = entrant.declaration
        fields = {"table": self.board.table, "seed": self.board.seed, "entry": entry, "status": "unfinished"}
        fields |= {
            "environment": self.machine.environment(entry),
            "origin": origin,
            "afresh": self.afresh and entry.learns,
        }
        repeats = training_seeds if entry.learns else 1
        for curve, repeat in itertools.product(self.scenario.curves, range(repeats)):
            blank = Record.model_validate(fields | {"curve": curve, "training_seed": repeat})
            self.rows.append(
                Row(blank, known_failure=entrant.failure) if entrant.failure else self._row(entrant, blank)
            )

    def update(self) -> None:
        """Take in what has arrived, and stop work that only failed rows would use."""
        for cell in self.cells.values():
            cell.count_arrived()
        for row in self.rows:
            row.judge_replay()
        needed = {cell for row in self.rows if not (row.failure or row.is_closed) for cell in row.cells}
        for cell in self.cells.values():
            cell.abandoned = cell not in needed

    def untimed_rows(self) -> list[Row]:
        return [row for row in self._measured_rows() if self.extras.latency and self._lacks_latency(row)]

    def _lacks_latency(self, row: Row) -> bool:
        """One from an idle machine. A closed row needs it from this hardware, so that a table can be timed anew."""
        latency, here = row.record.latency, self.machine.environment(row.record.entry)
        if not latency or latency.busy:
            return True
        return row.is_closed and here is not None and latency.hardware != here.hardware

    def uncounted_rows(self) -> list[Row]:
        return [row for row in self._measured_rows() if self.extras.macs and not row.record.macs]

    def rows_to_score_on_source(self) -> list[Row]:
        return [row for row in self._measured_rows() if self._lacks_forgetting(row)]

    def _lacks_forgetting(self, row: Row) -> bool:
        if self.extras.forgetting is False:
            return False
        if self.extras.forgetting is None and row.record.origin == "published" and not row.is_scored:
            return False
        source, target = row.model.job.source, row.model.job.target
        if not (source and target and target.frames) or source.domain.without_snr() == target.domain.without_snr():
            return False
        stored = row.record.forgetting
        return not stored or stored.goal != self.board.goal or stored.frame_limit < self._source_rule(row).max_frames

    def _source_rule(self, row: Row) -> StopRule:
        rule = row.cells[row.middle].rule
        limit = min(rule.max_frames, math.ceil(FORGETTING_FRAME_SHARE * self.scenario.stop.max_frames))
        return replace(rule, max_frames=max(rule.min_frames, limit))

    def source_job(self, row: Row) -> ScoreOnSource:
        """For a row whose model has been trained."""
        job, board = row.model.job, self.board
        assert job.source and row.model.unadapted
        keys, stream = (row.model.unadapted.job.key, job.key), Stream(board.seed, "source", board.split)
        return ScoreOnSource(job.source, *keys, stream, self._source_rule(row), board.metric, board.goal)

    def cost_model(self, row: Row) -> Model:
        """The one that is timed and counted: the row's stand-in, unless the row is trained anyway."""
        if not row.stand_in or row.stand_in.failure or row.is_scored or self._lacks_forgetting(row):
            return row.model
        return row.stand_in

    def _measured_rows(self) -> list[Row]:
        return [row for row in self.rows if not (row.record.training_seed or row.failure)]

    def untrained_models(self) -> list[Model]:
        """Those that scoring or the extras still need."""
        wanted = [cell.model for cell in self.open_cells()]
        wanted += [self.cost_model(row) for row in self.untimed_rows() + self.uncounted_rows()]
        wanted += [row.model for row in self.rows_to_score_on_source()]
        return [model for model in dict.fromkeys(wanted) if not model.trained]

    def open_cells(self) -> list[Cell]:
        return [cell for cell in self.cells.values() if not cell.abandoned and cell.wants_more]

    def _row(self, entrant: Entrant, blank: Record) -> Row:
        rule, conditions = self.scenario.stop, self.scenario.curve(blank.curve)
        target = conditions[0].target.domain
        if target.snr == math.inf:  # a recording as it is: each frame once
            frames = self.layouts[target.without_snr()].period or 0
            rule = StopRule(frames + 1, min(rule.min_frames, frames), frames)
        limit = max(rule.min_frames, math.ceil(rule.max_frames * blank.entry.frame_share))
        cells = [self._cell(entrant, blank, condition, replace(rule, max_frames=limit)) for condition in conditions]
        if self.scenario.axis_is_snr:
            for lower, cell in itertools.pairwise(cells):
                cell.below = lower
        record = blank.model_copy(update={"frame_limit": limit if limit < rule.max_frames else None})
        no_truth = target.is_recorded and blank.entry.access.is_genie
        row = Row(record, conditions, cells, Failure("unsupported", NO_TRUTH) if no_truth else None)
        # What an online entry spends on its updates depends on how many blocks it decodes.
        if blank.entry.fixed_cost and blank.entry.built_in and not blank.entry.online:
            job = replace(row.model.job, key=f"{row.model.job.key} untrained", skips_recipes=True)
            row.stand_in = self.models.setdefault(job.key, Model(job))
        return row

    def _cell(self, entrant: Entrant, blank: Record, condition: Condition, rule: StopRule) -> Cell:
        job = training_job(self.scenario, condition, entrant, self.machine, blank.seed, blank.training_seed)
        model = self.models.setdefault(job.key, Model(replace(job, use_cache=self.use_cache, afresh=self.afresh)))
        domain, snr_db = condition.scored.without_snr(), condition.scored.snr
        return self.cells.setdefault((job.key, domain, snr_db), Cell(model, domain, snr_db, self.layouts[domain], rule))
