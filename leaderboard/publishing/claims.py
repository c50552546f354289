"""A claim, the records that it is judged on, and the rule that gives its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchmark.statistics.intervals import Estimate
from benchmark.statistics.scores import CurveScore
from benchmark.statistics.standings import Standing
from benchmark.store.records import Latency

from .measures import Measurement, decibels_above, rate_at

Verdict = Literal["holds", "does not hold", "not yet measured"]
RANKING_SEEDS = 3


class NotMeasured(Exception):
    pass


@dataclass(frozen=True)
class Setting:
    """One column of a table of claims. `renamed` swaps scenarios for their twins in this setting."""

    title: str
    profile: str
    renamed: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Evidence:
    """Hands out the curves of one setting, and notes which were asked for."""

    standings: Sequence[Standing]
    setting: Setting
    seeds: int = 1
    asked: dict[tuple[str, str], int] = field(default_factory=dict)
    """The training seeds of each (scenario, entry)."""

    def curves(self, scenario: str, *entries: str, curve: float | None = None) -> list[CurveScore]:
        scenario = self.setting.renamed.get(scenario, scenario)
        wanted = scenario, self.setting.profile, curve
        standing = next((s for s in self.standings if (s.board.scenario, s.board.profile, s.curve) == wanted), None)
        found = [score for entry in entries if standing and (score := standing.find(entry))]
        self.asked |= {(scenario, entry): self.seeds for entry in entries}
        self.asked |= {(scenario, score.series.label): max(self.seeds, len(score.series.records)) for score in found}
        if len(found) < len(entries):
            raise NotMeasured("")
        if any(len(score.series.records) < self.seeds for score in found):
            raise NotMeasured(f"fewer than {self.seeds} training seeds")
        return found

    def across(self, entry: str, *scenarios: str) -> list[CurveScore]:
        """One entry on several scenarios."""
        self.asked |= {(self.setting.renamed.get(scenario, scenario), entry): self.seeds for scenario in scenarios}
        return [self.curves(scenario, entry)[0] for scenario in scenarios]

    def latencies(self, scenario: str, *entries: str) -> list[Latency]:
        found = [latency for score in self.curves(scenario, *entries) if (latency := score.series.records[0].latency)]
        if len(found) < len(entries) or len({latency.hardware for latency in found}) > 1:
            raise NotMeasured("")
        return found


Measure = Callable[[Evidence], Measurement]


@dataclass(frozen=True)
class Claim:
    statement: str
    quantity: str
    measure: Measure
    least: float = -math.inf
    most: float = math.inf
    seeds: int = 1

    def verdict(self, estimate: Estimate) -> Verdict:
        """The whole interval must lie on one side of the limits."""
        if self.least <= estimate.low and estimate.high <= self.most:
            return "holds"
        return "does not hold" if estimate.high < self.least or self.most < estimate.low else "not yet measured"

    def judge(self, evidence: Evidence) -> tuple[Verdict, str]:
        try:
            measurement = self.measure(evidence)
        except NotMeasured as reason:
            return "not yet measured", str(reason)
        verdict = self.verdict(measurement.estimate)
        return verdict, measurement.words + ("; too wide to decide" if verdict == "not yet measured" else "")


def gap(scenario: str, first: str, second: str, level: float = 1e-2, curve: float | None = None) -> Measure:
    def measure(evidence: Evidence) -> Measurement:
        above, below = evidence.curves(scenario, first, second, curve=curve)
        return decibels_above(above, below, level)

    return measure


def rate(scenario: str, entry: str, x: float) -> Measure:
    return lambda evidence: rate_at(evidence.curves(scenario, entry)[0], x)


def gap_between(entry: str, first: str, second: str, level: float = 1e-2) -> Measure:
    """Of one entry, between two scenarios."""

    def measure(evidence: Evidence) -> Measurement:
        above, below = evidence.across(entry, first, second)
        return decibels_above(above, below, level)

    return measure
