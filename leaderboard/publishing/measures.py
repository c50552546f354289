"""Paired measurements on stored curves, each with its 95% interval."""

import math
from dataclasses import dataclass, replace

import numpy as np

from benchmark.report import text
from benchmark.statistics.intervals import Estimate
from benchmark.statistics.resampling import resample
from benchmark.statistics.scores import CurveScore, Statistic, score


@dataclass(frozen=True)
class Measurement:
    estimate: Estimate
    words: str


def decibels_above(first: CurveScore, second: CurveScore, level: float) -> Measurement:
    """The SNR that `first` needs for the error rate `level`, less what `second` needs."""
    first, second = (score(each.series, each.board.model_copy(update={"goal": level})) for each in (first, second))
    first, second = first.paired_with(second)
    gap = (first.crossing - second.crossing).estimate
    if first.reaches and second.reaches:
        return Measurement(gap, f"{text.signed(gap.value)} dB {text.span(gap)}")
    missing = " and ".join(dict.fromkeys(each.series.label for each in (first, second) if not each.reaches))
    bounds = [
        f"{word} {text.signed(end)} dB" for word, end in (("over", gap.low), ("under", gap.high)) if math.isfinite(end)
    ]
    return Measurement(gap, "; ".join([*bounds, f"not reached by {missing}"]))


def rate_at(curve: CurveScore, x: float) -> Measurement:
    rate = curve.series.rates[curve.board.metric][curve.series.xs.index(x)]
    return Measurement(rate, f"{text.rate(rate.value)} [{text.rate(rate.low)}, {text.rate(rate.high)}]")


def log_rates(*points: tuple[CurveScore, float]) -> list[Statistic]:
    """The log10 error rate of each (curve, x), on the frames that all of them met."""
    places = [(curve, curve.series.xs.index(x)) for curve, x in points]
    shared = min(curve.series.counts["bler"][place].frames for curve, place in places)
    found = []
    for curve, place in places:
        series, metric = replace(curve.series, first_frames=shared), curve.board.metric
        pooled, *seeds = (
            np.log10(resample(counts)[place]) for counts in (series.counts[metric], *series.counts_by_seed(metric))
        )
        found.append(Statistic(pooled, ([float(seed[0]) for seed in seeds],) if seeds else ()))
    return found


def factor(log_ratio: Statistic) -> Measurement:
    logs = log_ratio.estimate
    ratio = Estimate(10**logs.value, 10**logs.low, 10**logs.high)
    return Measurement(ratio, f"{ratio.value:.3g} [{ratio.low:.3g}, {ratio.high:.3g}]")


def rate_ratio(above: tuple[CurveScore, float], below: tuple[CurveScore, float]) -> Measurement:
    first, second = log_rates(above, below)
    return factor(first - second)


def exactly(value: float, words: str) -> Measurement:
    return Measurement(Estimate(value, value, value), words)


def largest(measurements: dict[str, Measurement]) -> Measurement:
    """For a claim about all of several entries: the one that is hardest on an upper limit, with its name."""
    name = max(measurements, key=lambda name: measurements[name].estimate.value)
    ends = [(each.estimate.value, each.estimate.low, each.estimate.high) for each in measurements.values()]
    return Measurement(Estimate(*map(max, *ends)), f"{name}: {measurements[name].words}")
