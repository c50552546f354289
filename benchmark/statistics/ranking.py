"""Rank is one plus the number of significantly better entries."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .samples import Floats
from .scores import CurveScore, Statistic

LEVEL = 0.05


@dataclass(frozen=True)
class Contest:
    """All pairs of some statistics: element [i, j] is of statistic i less statistic j."""

    difference: Floats
    p_value: Floats

    @classmethod
    def of(cls, statistics: list[Statistic]) -> "Contest":
        """Two-sided and paired. The spread over training seeds enters as in Welch's test.

        A crossing on a flat stretch of curve has a long tail on one side, so only the spread towards zero counts.
        """
        values = np.stack([statistic.values for statistic in statistics])
        difference = np.subtract.outer(values[:, 0], values[:, 0])
        replicates = values[:, 1:] - np.median(values[:, 1:], 1, keepdims=True)
        downwards = np.stack([np.einsum("jr,jr->j", *[np.minimum(row - replicates, 0)] * 2) for row in replicates])
        variance = np.where(difference > 0, downwards, downwards.T) * 2 / replicates.shape[1]
        seeds = [statistic.seeds[0] if statistic.seeds else [0.0, 0.0] for statistic in statistics]
        spread = np.array([np.var(each, ddof=1) / len(each) for each in seeds])
        doubt = spread**2 / [len(each) - 1 for each in seeds]
        variance += np.add.outer(spread, spread) + 1e-18
        freedom = variance**2 / (np.add.outer(doubt, doubt) + variance**2 / values.shape[1])
        return cls(difference, 2 * special.stdtr(freedom, -np.abs(difference) / np.sqrt(variance)))


def contest(scores: list[CurveScore]) -> Contest:
    """Each pair on the frames that both have met."""
    lengths = np.array([score.reach for score in scores])
    result = Contest(np.zeros((len(scores),) * 2), np.ones((len(scores),) * 2))
    for frames in np.unique(lengths).tolist():  # rising, so each pair ends with the most frames that it shares
        members = np.flatnonzero(lengths >= frames)
        part, pairs = _contest([scores[index].within(frames) for index in members]), np.ix_(members, members)
        result.difference[pairs], result.p_value[pairs] = part.difference, part.p_value
    return result


def _contest(scores: list[CurveScore]) -> Contest:
    """Two entries that reach the target compare by SNR, and two that miss it by mean log rate.

    One that reaches it beats one that misses it if its rate at the highest SNR is significantly lower.
    """
    reaches = np.array([score.snr is not None for score in scores])
    censored = np.array([score.below_sweep for score in scores])
    cases = [
        (np.outer(~reaches, ~reaches) | np.outer(censored, censored), [score.mean_log for score in scores]),
        (np.outer(reaches, reaches) & ~np.outer(censored, censored), [score.snr or score.mean_log for score in scores]),
        (np.not_equal.outer(reaches, reaches), [score.last_log for score in scores]),
    ]
    result = Contest(np.zeros((len(scores),) * 2), np.ones((len(scores),) * 2))
    for pairs, statistics in cases:
        if pairs.any():
            part = Contest.of(statistics)
            result.difference[pairs], result.p_value[pairs] = part.difference[pairs], part.p_value[pairs]
    return result


def ranks(scores: list[CurveScore]) -> list[int]:
    """With Holm's correction over all pairs of the table."""
    if len(scores) < 2:
        return [1] * len(scores)
    result = contest(scores)
    ordered = np.sort(result.p_value[np.triu_indices(len(scores), 1)])
    passes = np.logical_and.accumulate(ordered <= LEVEL / np.arange(len(ordered), 0, -1))
    significant = result.p_value <= (ordered[passes].max() if passes.any() else -1)
    return (1 + (significant & (result.difference > 0)).sum(1)).tolist()
