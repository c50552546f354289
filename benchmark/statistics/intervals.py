"""95% intervals for one error rate.

Errors cluster in frames, so the bits are worth fewer independent trials than their number. That effective number comes
from the variance between frames and goes into a Clopper-Pearson interval, after Korn and Graubard, "Confidence
intervals for proportions with small expected number of positive counts estimated from survey data".
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .samples import Counts

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def widened(self, margin: float) -> "Estimate":
        """With a second, independent source of error whose own 95% margin is `margin`."""
        below, above = np.hypot([self.value - self.low, self.high - self.value], margin)
        return Estimate(self.value, self.value - float(below), self.value + float(above))


def seed_margin(values: list[float]) -> float:
    """The 95% margin of the mean over training seeds."""
    if len(values) < 2:
        return 0.0
    return float(special.stdtrit(len(values) - 1, 1 - TAIL) * np.std(values, ddof=1) / np.sqrt(len(values)))


def error_rate(counts: Counts) -> Estimate:
    rate, total, samples = counts.rate, counts.trials, counts.samples
    if counts.layout.period:
        errors, trials = counts.clusters()
        scatter = np.square(errors - rate * trials).sum()
    else:
        usual = rate * counts.sizes[0]
        scatter = np.square(counts.errors - usual).sum() + (samples - len(counts.errors)) * usual**2
    if total == samples or rate in (0, 1) or samples < 2:
        effective = float(samples)  # with no errors seen, an unseen failure could take a whole frame
    else:
        variance = scatter / total**2 * samples / (samples - 1)
        effective = min(rate * (1 - rate) / max(variance, 1e-300), total / counts.repeats)
        effective = max(effective * (special.ndtri(TAIL) / special.stdtrit(samples - 1, TAIL)) ** 2, samples)
    hits, misses = rate * effective, (1 - rate) * effective
    low = special.betaincinv(hits, misses + 1, TAIL) if hits else 0
    high = special.betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return Estimate(float(rate), float(low), float(high))
