"""How entries do over all the scenarios of a task."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .scores import CurveScore
from .series import Series
from .standings import Standing


@dataclass(frozen=True)
class Gap:
    """To the genie, in dB."""

    db: float
    at_least: bool
    """The entry misses the target, so this is only the distance from the genie to the end of the sweep."""


@dataclass(frozen=True)
class Overall:
    series: Series
    gaps: list[Gap | None]
    """For each scenario; None where the entry has no score, or one from other code."""
    seconds_per_frame: dict[str, float]
    """By hardware: the median over scenarios, batched and with adaptation."""

    @property
    def mean(self) -> Gap | None:
        """None unless the entry has a score everywhere: skipping a hard scenario must not pay."""
        known = [gap for gap in self.gaps if gap]
        if len(known) < len(self.gaps):
            return None
        return Gap(statistics.mean(gap.db for gap in known), any(gap.at_least for gap in known))

    @property
    def worst(self) -> Gap | None:
        return self.mean and Gap(max(gap.db for gap in self.gaps if gap), self.mean.at_least)


def comparable(standings: Sequence[Standing]) -> list[Standing]:
    """The single-curve tables in which the genie crosses the target, so that gaps in dB exist."""
    return [s for s in standings if s.curve is None and s.bound and s.gap_db(s.bound) is not None]


def overall(standings: Sequence[Standing]) -> list[Overall]:
    """Best first, for `comparable` tables of one task and profile. Genies are left out."""
    entries = {series.label: series for s in standings for series in s.series if not series.entry.access.is_genie}
    results = []
    for label, series in entries.items():
        scores = [standing.find(label) for standing in standings]
        scores = [s if s and s.series.records[0].is_same_entry(series.records[0]) else None for s in scores]
        times: dict[str, list[float]] = {}
        for latency in (score.series.records[0].latency for score in scores if score):
            if latency:
                times.setdefault(latency.hardware, []).append(1 / latency.frames_per_second)
        gaps = [_gap(standing, score) if score else None for standing, score in zip(standings, scores, strict=True)]
        results.append(Overall(series, gaps, {hardware: statistics.median(each) for hardware, each in times.items()}))
    return sorted(results, key=lambda result: (result.mean.db if result.mean else math.inf, result.series.label))


def _gap(standing: Standing, score: CurveScore) -> Gap:
    assert standing.bound and standing.bound.snr
    if paired := standing.gap_db(score):
        return Gap(paired.value, at_least=False)
    needed = score.snr.value if score.snr else score.series.xs[-1]
    return Gap(needed - standing.bound.snr.value, at_least=score.snr is None)


def pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points that no other beats in both coordinates, lower being better."""
    front: list[tuple[float, float]] = []
    for point in sorted(points):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front
