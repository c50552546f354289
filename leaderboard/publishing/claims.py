"""A claim, the records that it is judged on, and the rule that gives its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchmark.statistics.intervals import Estimate
from benchmark.statistics.scores import CurveScore
from benchmark.statistics.standings import Standing
from benchmark.store.records import Latency

from .measures import Measurement, NotMeasured, decibels_above, rate_at

Verdict = Literal["holds", "does not hold", "inconclusive", "not measured"]
RANKING_SEEDS = 3


@dataclass(frozen=True)
class Setting:
    """One column of a table of claims."""

    title: str
    profile: str
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Swaps scenarios for their twins in this setting."""
    parameters: str = ""
    """What follows each entry's name in its row's label, such as `[backbone=paper]`."""


@dataclass
class Evidence:
    """Hands out the curves of one setting, and notes which were asked for."""

    standings: Sequence[Standing]
    setting: Setting
    seeds: int = 1
    asked: dict[tuple[str, str], int] = field(default_factory=dict)
    """The training seeds of each (scenario, entry)."""
    used: list[CurveScore] = field(default_factory=list)
    """The curves that were handed out."""

    def curves(self, scenario: str, *names: str, curve: float | None = None) -> list[CurveScore]:
        """Several entries on one scenario."""
        scenario = self.setting.renamed.get(scenario, scenario)
        entries = [name + self.setting.parameters for name in names]
        wanted = scenario, self.setting.profile, curve
        standing = next((s for s in self.standings if (s.board.scenario, s.board.profile, s.curve) == wanted), None)
        found = [score for entry in entries if standing and (score := standing.find(entry))]
        self.asked |= {(scenario, entry): self.seeds for entry in entries}
        self.asked |= {(scenario, score.series.label): max(self.seeds, len(score.series.records)) for score in found}
        if len(found) < len(entries):
            raise NotMeasured("")
        if any(len(score.series.records) < self.seeds for score in found):
            raise NotMeasured(f"fewer than {self.seeds} training seeds")
        self.used += found
        return found

    def across(self, entry: str, *scenarios: str) -> list[CurveScore]:
        """One entry on several scenarios."""
        label = entry + self.setting.parameters
        self.asked |= {(self.setting.renamed.get(scenario, scenario), label): self.seeds for scenario in scenarios}
        return [self.curves(scenario, entry)[0] for scenario in scenarios]

    def latencies(self, scenario: str, *entries: str) -> list[Latency]:
        """Of several entries on one scenario, all taken on one kind of hardware."""
        found = [latency for score in self.curves(scenario, *entries) if (latency := score.series.records[0].latency)]
        if len(found) < len(entries) or len({latency.hardware for latency in found}) > 1:
            raise NotMeasured("")
        return found

    @property
    def training(self) -> str:
        """The network, pre-training and target data behind the learned curves that were handed out."""
        learned = [score for score in self.used if score.series.records[0].cost.parameters]
        if not learned:
            return ""
        costs = {score.series.entry.name: score.series.records[0].cost for score in learned}
        named = dict.fromkeys(score.series.records[0].cost.description or score.series.label for score in learned)
        # A network from scratch has the same description, without the remark on shipped weights.
        networks = [name for name in named if not any(other.startswith(f"{name};") for other in named)]
        noun = learned[0].board.wording.sample
        source = _sizes({name: cost.source_frames for name, cost in costs.items()}, noun)
        target = _sizes({name: cost.target_frames for name, cost in costs.items()}, noun)
        budget = f" Target budget: {target}." if any(cost.target_frames for cost in costs.values()) else ""
        return f"{', '.join(networks)}. Pre-training: {source}.{budget}"


def _sizes(frames: Mapping[str, int], noun: str) -> str:
    """One size, or else each with the entries that have it."""
    names: dict[str, list[str]] = {}
    for name, count in frames.items():
        names.setdefault(f"{count:,} {noun}s" if count else "none", []).append(name)
    return "; ".join(size if len(names) == 1 else f"{size} for {', '.join(each)}" for size, each in names.items())


Measure = Callable[[Evidence], Measurement]


@dataclass(frozen=True)
class Result:
    """A figure of our own, which gets no verdict."""

    statement: str
    quantity: str
    measure: Measure


@dataclass(frozen=True)
class Claim:
    """What a paper says, and the limits within which our measure bears it out."""

    statement: str
    paper: str
    """The paper's own figure for `quantity`, or its words where it gives none, and where it stands."""
    quantity: str
    measure: Measure
    least: float = -math.inf
    most: float = math.inf
    seeds: int = 1
    """The training seeds that each curve must have."""

    def verdict(self, estimate: Estimate) -> Verdict:
        """The whole interval must lie on one side of the limits."""
        if self.least <= estimate.low and estimate.high <= self.most:
            return "holds"
        return "does not hold" if estimate.high < self.least or self.most < estimate.low else "inconclusive"

    def judge(self, evidence: Evidence) -> tuple[Verdict, str]:
        """The verdict, and our figure or else what is missing."""
        try:
            measurement = self.measure(evidence)
        except NotMeasured as reason:
            return "not measured", str(reason)
        return self.verdict(measurement.estimate), measurement.words


def gap(scenario: str, first: str, second: str, level: float = 1e-2, curve: float | None = None) -> Measure:
    """The SNR that `first` needs for the error rate `level`, minus what `second` needs."""

    def measure(evidence: Evidence) -> Measurement:
        above, below = evidence.curves(scenario, first, second, curve=curve)
        return decibels_above(above, below, level)

    return measure


def rate(scenario: str, entry: str, x: float) -> Measure:
    """An entry's error rate at one point."""
    return lambda evidence: rate_at(evidence.curves(scenario, entry)[0], x)


def gap_between(entry: str, first: str, second: str, level: float = 1e-2) -> Measure:
    """Of one entry, between two scenarios."""

    def measure(evidence: Evidence) -> Measurement:
        above, below = evidence.across(entry, first, second)
        return decibels_above(above, below, level)

    return measure
