"""How entries do over several scenarios of a task."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..store.records import Macs
from .intervals import Estimate
from .scores import TIE_DECIMALS, CurveScore
from .series import Series
from .standings import Standing
from .statistic import Statistic, mean

# What a missed target, a failure and "not supported" count as. No gap counts as more, so missing never beats reaching.
WORST_GAP_DB = 10.0
Shortfall = Literal["missed", "unsupported", "failed"]


@dataclass(frozen=True)
class Gap:
    """An entry's gap to the bound on one scenario, as it enters an overall score."""

    db: Statistic
    """At most WORST_GAP_DB. Over several curves it is their mean."""
    shortfalls: tuple[Shortfall | None, ...]
    """For each curve, why it counts as the worst gap, or None where the entry reaches the target."""

    @property
    def shortfall(self) -> Shortfall | None:
        """That of the first curve that has one."""
        return next(filter(None, self.shortfalls), None)


@dataclass(frozen=True)
class Overall:
    """One entry over some scenarios."""

    series: Series
    gaps: dict[str, Gap | None]
    """By scenario; None where the entry was not run, or was run with other code."""
    score: Estimate | None
    """The mean gap. None unless the entry was run everywhere: skipping a hard scenario must not pay."""
    seconds_per_frame: dict[str, float]
    """By hardware: the median over tables, batched and with adaptation."""
    macs: Macs | None
    """The median over tables. In both medians, a table without a result counts as the most costly."""


def by_scenario(standings: Sequence[Standing]) -> dict[str, list[Standing]]:
    """The curves of each scenario, for tables of one profile."""
    curves: dict[str, list[Standing]] = {}
    for standing in standings:
        curves.setdefault(standing.board.scenario, []).append(standing)
    return curves


def comparable(standings: Sequence[Standing]) -> list[Standing]:
    """The tables of those scenarios in which the bound crosses the target on every curve."""
    return [
        standing
        for curves in by_scenario(standings).values()
        if all(each.bound_crosses for each in curves)
        for standing in curves
    ]


def overall(standings: Sequence[Standing]) -> list[Overall]:
    """For tables of one task and profile that each have a bound. Best first, then references, then unscored rows.

    The score is the mean of the scenarios' gaps. Its interval is over the frames, with the scenarios taken as given.
    """
    bounds = {standing.bound.series.label for standing in standings if standing.bound}
    entries = {series.label: series for s in standings for series in s.series if series.label not in bounds}
    scenarios, ordered = by_scenario(standings), []
    for label, series in entries.items():
        by_curve = {name: [_curve_gap(series, each) for each in own] for name, own in scenarios.items()}
        gaps = {name: _scenario_gap(own) for name, own in by_curve.items()}
        score = mean([gap.db for gap in gaps.values() if gap]).estimate if all(gaps.values()) else None
        curves = [
            standing.find(label) if gap else None
            for name, own in scenarios.items()
            for standing, gap in zip(own, by_curve[name], strict=True)
        ]
        capped = score and replace(score, high=min(score.high, WORST_GAP_DB))
        result = Overall(series, gaps, capped, _times(curves), _macs(curves))
        value = round(score.value, TIE_DECIMALS) if score else math.inf
        tie_break = [curve.order if curve else (math.inf,) * 2 for curve in curves] if score else []
        ordered.append(((score is None, series.entry.access.is_genie, value, tie_break, label), result))
    return [result for _, result in sorted(ordered, key=lambda pair: pair[0])]


def _scenario_gap(curves: Sequence[Gap | None]) -> Gap | None:
    gaps = [gap for gap in curves if gap]
    if len(gaps) < len(curves):
        return None
    # The curves of a scenario share their frames, so their mean is no finer than one of them.
    resolution = max((gap.db.resolution for gap in gaps), key=lambda spread: spread.variance)
    return Gap(replace(mean([gap.db for gap in gaps]), resolution=resolution), tuple(gap.shortfall for gap in gaps))


def _curve_gap(series: Series, standing: Standing) -> Gap | None:
    """The bound's headline is held within the sweep, so a table counts even if the bound does not cross there."""
    assert standing.bound
    own = standing.find(series.label)
    row = own.series if own else next((each for each in standing.unscored if each.label == series.label), None)
    if row is None or not _is_same_entry(row, series):
        return None
    worst = Statistic(np.full_like(standing.bound.crossing.values, WORST_GAP_DB))
    if row.problem:
        status = row.problem.status
        return Gap(worst, (status,)) if status in ("unsupported", "failed") else None
    if own is None or not standing.compares(own):
        return None
    # [1 + replicates]. Each replicate misses or reaches by itself, so a narrow miss widens the interval.
    reaches = np.append(own.reaches, own.crossing.values[1:] < own.xs[-1])
    gap = own.crossing - standing.bound.crossing
    counted = np.where(reaches, np.minimum(gap.values, WORST_GAP_DB), WORST_GAP_DB)
    is_certain = counted.min() == WORST_GAP_DB and not own.crossing.spread.variance
    statistic = worst if is_certain else replace(gap, values=counted, unbounded=(False, False))
    return Gap(statistic, (None if own.reaches else "missed",))


def _is_same_entry(first: Series, second: Series) -> bool:
    """Of an external entry only its LLRs are known, which differ from one scenario to the next."""
    a, b = first.records[0], second.records[0]
    return a.entry.access == b.entry.access if a.origin == b.origin == "external" else a.is_same_entry(b)


def _times(curves: Sequence[CurveScore | None]) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    for latency in (curve.series.records[0].latency for curve in curves if curve):
        if latency:
            times.setdefault(latency.machine, []).append(1 / latency.frames_per_second)
    lacking = [math.inf for curve in curves if curve is None]
    medians = {hardware: statistics.median(each + lacking) for hardware, each in times.items()}
    return {hardware: seconds for hardware, seconds in medians.items() if seconds < math.inf}


def _macs(curves: Sequence[CurveScore | None]) -> Macs | None:
    """Scenarios differ in size, so a median over only some of the entry's tables would mislead."""
    every = [curve.series.records[0].macs for curve in curves if curve]
    known = sorted((macs for macs in every if macs), key=lambda macs: macs.per_frame)
    middle = len(curves) // 2
    return known[middle] if middle < len(known) == len(every) else None


def pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points that no other beats in both coordinates, lower being better."""
    front: list[tuple[float, float]] = []
    for point in sorted(points):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front
