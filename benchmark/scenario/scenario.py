"""A scenario with every default filled in and its sweep spelled out."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..tasks.task import Domain, Metric, Task, TrainingSet


@dataclass(frozen=True)
class StopRule:
    block_errors: int
    min_frames: int
    max_frames: int


@dataclass(frozen=True)
class Condition:
    """One point of one curve."""

    curve: float | None
    x: float
    source: TrainingSet
    target: TrainingSet
    """Its domain, at that domain's own SNR, is the one that is scored."""


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    paper: str
    task: Task
    profile: str
    axis: str
    curve_key: str | None
    conditions: tuple[Condition, ...]
    stop: StopRule
    metric: Metric
    goal: float
    floor: float
    document: dict[str, Any]
    """The file's content after `--set`, from which all of the above follows."""
    folder: Path
    """Where the document's relative paths start."""

    @property
    def axis_is_snr(self) -> bool:
        return self.axis == self.task.domain.snr_key

    @property
    def curves(self) -> list[float | None]:
        return list(dict.fromkeys(condition.curve for condition in self.conditions))

    def curve(self, value: float | None) -> list[Condition]:
        return [condition for condition in self.conditions if condition.curve == value]

    def settings(self, *, defaults: bool = True) -> dict[str, Any]:
        """Every key that has an effect, as `table.key`. One that varies gives the list of its values."""
        usual = {} if defaults else self.task.domain().effective()
        flat = [self._flatten(condition, usual) for condition in self.conditions]
        settings: dict[str, Any] = {}
        for key in dict.fromkeys(key for point in flat for key in point):
            values = [point.get(key) for point in flat]
            distinct = [value for index, value in enumerate(values) if value not in values[:index]]
            settings[key] = distinct[0] if len(distinct) == 1 else distinct
        return settings | {"sweep": [key for key in (self.axis, self.curve_key) if key]}

    def differences(self) -> list[tuple[str, Any, Any]]:
        """(key, source value, target value) wherever the two domains differ."""
        settings = self.settings()
        keys = [key for key in self.task.domain.model_fields if key != self.task.domain.snr_key]
        pairs = [(key, settings.get(f"source.{key}"), settings.get(f"target.{key}")) for key in keys]
        return [
            (key, source, target) for key, source, target in pairs if source != target and not self._replaced(target)
        ]

    def _replaced(self, target_value: Any) -> bool:
        """A recording replaces all of the simulated link's keys, and listing each would say nothing."""
        return target_value is None and self.conditions[0].target.domain.is_recorded

    def target_domains(self) -> list[Domain]:
        return list(dict.fromkeys(condition.target.domain.without_snr() for condition in self.conditions))

    def _flatten(self, condition: Condition, usual: dict[str, Any]) -> dict[str, Any]:
        snr_key = self.task.domain.snr_key
        flat: dict[str, Any] = {f"target.{snr_key}": snr} if math.isfinite(snr := condition.target.domain.snr) else {}
        for role, data in (("source", condition.source), ("target", condition.target)):
            keys = data.domain.effective().items()
            flat |= {f"{role}.{key}": value for key, value in keys if key != snr_key and usual.get(key) != value}
            if role == "source" or self.task.has_target_budget:
                flat |= {f"train.{role}_frames": data.frames, f"train.{role}_{snr_key}": list(data.snr_db)}
        return flat
