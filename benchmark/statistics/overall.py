"""How entries do over all the scenarios of a task."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .intervals import Estimate
from .scores import TIE_DECIMALS, CurveScore
from .series import Series
from .standings import Standing
from .statistic import mean


@dataclass(frozen=True)
class Gap:
    """To the genie, in dB."""

    db: float
    at_least: bool
    """The entry misses the target, so this is only the distance from the genie to the end of the sweep."""


@dataclass(frozen=True)
class Overall:
    """One entry over some tables."""

    series: Series
    gaps: list[Gap | None]
    """For each scenario; None where the entry has no score, or one from other code."""
    interval: Estimate | None
    """Of the mean gap. None unless the entry has a score everywhere: skipping a hard scenario must not pay."""
    seconds_per_frame: dict[str, float]
    """By hardware: the median over scenarios, batched and with adaptation."""

    @property
    def mean(self) -> Gap | None:
        """The overall score."""
        at_least = any(gap.at_least for gap in self.gaps if gap)
        return Gap(self.interval.value, at_least) if self.interval else None

    @property
    def worst(self) -> Gap | None:
        """The largest gap, for an entry with an overall score."""
        return self.mean and Gap(max(gap.db for gap in self.gaps if gap), self.mean.at_least)


def comparable(standings: Sequence[Standing]) -> list[Standing]:
    """The single-curve tables in which the genie crosses the target, so that gaps in dB exist."""
    return [s for s in standings if s.curve is None and s.bound and s.gap_db(s.bound) is not None]


def overall(standings: Sequence[Standing]) -> list[Overall]:
    """Best first, for `comparable` tables of one task and profile. Genies are left out.

    The score is the mean of the tables' gaps. Its interval is over the frames, with the scenarios taken as given.
    """
    entries = {series.label: series for s in standings for series in s.series if not series.entry.access.is_genie}
    genies = [standing.bound.crossing for standing in standings if standing.bound]
    ordered = []
    for label, series in entries.items():
        found = [_score_of(series, standing) for standing in standings]
        pairs = zip(found, genies, strict=True)
        gaps = [Gap(own.crossing.value - genie.value, not own.reaches) if own else None for own, genie in pairs]
        scores = [score for score in found if score]
        interval = (mean([score.crossing for score in scores]) - mean(genies)).estimate if all(found) else None
        times: dict[str, list[float]] = {}
        for latency in (score.series.records[0].latency for score in scores):
            if latency:
                times.setdefault(latency.hardware, []).append(1 / latency.frames_per_second)
        result = Overall(series, gaps, interval, {name: statistics.median(each) for name, each in times.items()})
        value = round(interval.value, TIE_DECIMALS) if interval else math.inf
        ordered.append(((value, [score.order for score in scores] if interval else [], label), result))
    return [result for _, result in sorted(ordered, key=lambda pair: pair[0])]


def _score_of(series: Series, standing: Standing) -> CurveScore | None:
    score = standing.find(series.label)
    counts = score and standing.compares(score) and score.series.records[0].is_same_entry(series.records[0])
    return score if counts else None


def pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points that no other beats in both coordinates, lower being better."""
    front: list[tuple[float, float]] = []
    for point in sorted(points):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front
