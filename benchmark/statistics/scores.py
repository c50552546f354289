"""The headline of a curve: the SNR that it needs for the target error rate, or else its mean log rate."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..store.records import Board
from .intervals import TAIL, Estimate, seed_margin
from .resampling import resample
from .samples import Counts, Floats
from .series import Series


@dataclass(frozen=True)
class Statistic:
    """Lower is better."""

    values: Floats
    """[1 + replicates]: as measured, then with frames resampled."""
    seeds: tuple[list[float], ...] = ()
    """Its value under each training seed, for each learned entry that it rests on."""
    unbounded: tuple[bool, bool] = (False, False)
    """Whether the lower and the upper end of its interval lie outside the sweep, where nothing was measured."""

    @property
    def value(self) -> float:
        return float(self.values[0])

    @cached_property
    def estimate(self) -> Estimate:
        low, high = np.quantile(self.values[1:], [TAIL, 1 - TAIL])
        frames_only = Estimate(self.value, min(float(low), self.value), max(float(high), self.value))
        whole = frames_only.widened(float(np.linalg.norm([seed_margin(values) for values in self.seeds])))
        return Estimate(self.value, *np.where(self.unbounded, [-np.inf, np.inf], [whole.low, whole.high]).tolist())

    def __sub__(self, other: "Statistic") -> "Statistic":
        unbounded = self.unbounded[0] or other.unbounded[1], self.unbounded[1] or other.unbounded[0]
        return Statistic(self.values - other.values, self.seeds + other.seeds, unbounded)


@dataclass(frozen=True)
class CurveScore:
    series: Series
    board: Board
    crossing: Statistic
    """Where the curve meets the target, held within the sweep."""
    reaches: bool
    mean_log: Statistic
    last_log: Statistic
    """The log rate at the highest point."""
    _shortened: dict[int, "CurveScore"] = field(default_factory=dict, compare=False, repr=False)

    @property
    def snr(self) -> Statistic | None:
        """None where the target is not reached, or the axis is no SNR."""
        return self.crossing if self.reaches and self.board.axis_is_snr else None

    @cached_property
    def reach(self) -> int:
        """The most frames at any point, rounded up to a power of two so that a table has only a few such values."""
        return 1 << (max(counts.frames for counts in self.series.counts["bler"]) - 1).bit_length()

    def within(self, frames: int) -> "CurveScore":
        """On the first `frames` frames alone.

        An entry with a low frame limit may have met only easy frames, so a rival is compared with it on those.
        """
        if frames < self.reach and frames not in self._shortened:
            self._shortened[frames] = score(replace(self.series, first_frames=frames), self.board)
        return self._shortened.get(frames, self)

    def paired_with(self, other: "CurveScore") -> tuple["CurveScore", "CurveScore"]:
        return self.within(other.reach), other.within(self.reach)

    @property
    def below_sweep(self) -> bool:
        """The target is met at the lowest point already, so `snr` is only an upper bound."""
        return self.snr is not None and self.snr.value <= self.series.xs[0]

    def snr_above(self, other: "CurveScore") -> Statistic | None:
        """The paired difference in dB, where both cross the target inside their sweeps."""
        first, second = self.paired_with(other)
        if first.snr and second.snr and not (first.below_sweep or second.below_sweep):
            return first.snr - second.snr
        return None


def crossing(xs: Floats, rates: Floats, goal: float) -> Floats:
    """[columns] the x from which each column of `rates` [points, columns] stays at or below `goal`, within `xs`.

    Error rates are tails of nearly normal distributions, so they are interpolated on the normal quantile scale.
    """
    above = rates > goal
    last = len(xs) - 1 - above[::-1].argmax(0)
    following, columns = np.minimum(last + 1, len(xs) - 1), np.arange(rates.shape[1])
    start, end = special.ndtri(rates[last, columns]), special.ndtri(rates[following, columns])
    share = np.divide(start - special.ndtri(goal), start - end, out=np.zeros_like(start), where=following > last)
    return np.where(above.any(0), xs[last] + share * (xs[following] - xs[last]), xs[0])


def score(series: Series, board: Board) -> CurveScore:
    def statistics(curve: list[Counts]) -> tuple[Floats, Floats, Floats, bool]:
        rates = resample(curve)
        # A rate of one has no finite quantile; like a rate of zero, it is moved by half a frame.
        capped = np.minimum(rates, [[1 - 0.5 / counts.frames] for counts in curve])
        snr = crossing(np.array(series.xs), capped, board.goal)
        reached = bool(capped[-1, 0] <= board.goal and curve[-1].rate <= board.goal)
        rates[:, 0] = [counts.rate for counts in curve]
        logs = np.log10(np.maximum(rates, board.floor))
        return snr, logs.mean(0), logs[-1], reached

    *pooled, reached = statistics(series.counts[board.metric])
    seeds = [statistics(curve)[:3] for curve in series.counts_by_seed(board.metric)]
    snr, mean_log, last_log = (
        Statistic(np.asarray(values), ([float(seed[index][0]) for seed in seeds],) if seeds else ())
        for index, values in enumerate(pooled)
    )
    at_edge = (
        bool((snr.values[1:] <= series.xs[0]).mean() > TAIL),
        bool((snr.values[1:] >= series.xs[-1]).mean() > TAIL),
    )
    return CurveScore(series, board, replace(snr, unbounded=at_edge), reached, mean_log, last_log)
