"""Lays out a scenario's entries as rows of cells, and turns the rows back into records."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

from ..access import Access
from ..entries.registry import EntrySpec
from ..hashing import derive_seed, digest
from ..scenario.scenario import Condition, Scenario, StopRule
from ..store.records import Declaration, Point, Record
from ..tasks.task import Domain, Layout
from .cells import Cell, Model
from .jobs import Failure, Prepare

NO_TRUTH = "a recording has no true channel"


@dataclass(eq=False)
class Row:
    """One record in the making."""

    record: Record
    conditions: list[Condition]
    cells: list[Cell]
    known_failure: Failure | None = None

    @property
    def failure(self) -> Failure | None:
        return self.known_failure or next((cell.model.failure for cell in self.cells if cell.model.failure), None)

    @property
    def middle(self) -> int:
        """The point at which cost and latency are taken."""
        return len(self.cells) // 2

    def resume(self, stored: Record | None) -> None:
        if not (stored and stored.continues(self.record)):
            return
        self.record = self.record.model_copy(update={"cost": stored.cost, "latency": stored.latency})
        if stored.status == "unsupported":
            self.known_failure = Failure("unsupported", stored.message)
        for cell, point in zip(self.cells, stored.points, strict=False):
            cell.resume(point.tally)

    def as_record(self) -> Record:
        update: dict[str, Any] = {"status": "unfinished" if any(cell.wants_more for cell in self.cells) else "complete"}
        if self.failure:
            update = {"status": self.failure.kind, "message": self.failure.message}
        if trained := self.cells[self.middle].model.trained:
            update["cost"] = trained.cost
        if any(cell.frames for cell in self.cells):
            update["points"] = [
                Point(x=condition.x, layout=cell.layout, errors=cell.tally.to_lines())
                for condition, cell in zip(self.conditions, self.cells, strict=True)
            ]
        return self.record.model_copy(update=update)


def training_job(
    scenario: Scenario, condition: Condition, spec: EntrySpec, entry: Declaration, seed: int, repeat: int, device: str
) -> Prepare:
    source, target = condition.source if entry.uses_source else None, condition.target if entry.uses_budget else None
    if target and entry.access == Access.UNLIMITED:
        target = replace(target, frames=condition.source.frames)
    if repeat:
        seed = derive_seed(seed, "repeat", repeat)
    key = digest(
        spec.label, spec.origin, scenario.task.name, [data and data.identity() for data in (source, target)], seed
    )
    return Prepare(key, spec, scenario.task.name, source, target, seed, scenario.profile, device)


class Plan:
    """The rows of one scenario, with the models and cells that they share."""

    def __init__(self, scenario: Scenario, layouts: dict[Domain, Layout], device: str, *, use_cache: bool) -> None:
        self.scenario, self._layouts, self._device, self._use_cache = scenario, layouts, device, use_cache
        self.rows: list[Row] = []
        self.models: dict[str, Model] = {}
        self.cells: dict[tuple[str, Domain, float], Cell] = {}

    def add(self, spec: EntrySpec, blank: Record) -> Row:
        """`blank` says which entry, curve and training seed."""
        rule, conditions = self.scenario.stop, self.scenario.curve(blank.curve)
        target = conditions[0].target.domain
        if target.snr == math.inf:  # a recording as it is: each frame once
            frames = self._layouts[target.without_snr()].period or 0
            rule = StopRule(frames + 1, min(rule.min_frames, frames), frames)
        limit = max(rule.min_frames, math.ceil(rule.max_frames * blank.entry.frame_share))
        cells = [self._cell(spec, blank, condition, replace(rule, max_frames=limit)) for condition in conditions]
        if self.scenario.axis_is_snr:
            for lower, cell in itertools.pairwise(cells):
                cell.below = lower
        record = blank.model_copy(update={"frame_limit": limit if limit < rule.max_frames else None})
        no_truth = target.is_recorded and blank.entry.access.is_genie
        self.rows.append(Row(record, conditions, cells, Failure("unsupported", NO_TRUTH) if no_truth else None))
        return self.rows[-1]

    def drop_failed(self) -> None:
        """Stop work that only failed rows would use."""
        needed = {cell for row in self.rows if not row.failure for cell in row.cells}
        for cell in self.cells.values():
            cell.abandoned = cell not in needed

    def _cell(self, spec: EntrySpec, blank: Record, condition: Condition, rule: StopRule) -> Cell:
        job = training_job(self.scenario, condition, spec, blank.entry, blank.seed, blank.training_seed, self._device)
        model = self.models.setdefault(job.key, Model(spec.label, replace(job, use_cache=self._use_cache)))
        domain, snr_db = condition.target.domain.without_snr(), condition.target.domain.snr
        layout = self._layouts[domain]
        return self.cells.setdefault((job.key, domain, snr_db), Cell(model, domain, snr_db, layout, rule))
