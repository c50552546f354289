"""A Bayesian bootstrap over frames.

A frame's weight depends on its number alone. So points, entries and scenarios that share frames are resampled
together, and every difference between them is paired.
"""

from functools import cache

import numpy as np
from scipy import special

from .intervals import TAIL
from .samples import Counts, Floats

REPLICATES = 1000
# Later frames are resampled in ever larger groups, this many for each doubling, which bounds the work.
GROUPS_PER_DOUBLING = 128
DOUBLINGS = 22
_widths = np.repeat(2 ** np.arange(DOUBLINGS), GROUPS_PER_DOUBLING)
EDGES = np.concatenate([np.arange(GROUPS_PER_DOUBLING + 1), GROUPS_PER_DOUBLING + np.cumsum(_widths)])


@cache
def _weights(blocks: int) -> np.ndarray:
    """[groups, REPLICATES]. A longer array starts with a shorter one. Doubles keep pages equal on any hardware."""
    return np.random.default_rng(0).standard_exponential((blocks * GROUPS_PER_DOUBLING, REPLICATES))


@cache
def _unseen_failures() -> Floats:
    """[REPLICATES]: what a point without errors may hide, in failed frames. It is Jeffreys' prior, of mean one half."""
    return np.random.default_rng(1).gamma(0.5, size=REPLICATES)


def _groups(counts: Counts) -> tuple[Floats, Floats]:
    """Errors and trials of each group."""
    if counts.layout.period:
        errors, trials = counts.clusters()
        group = np.searchsorted(EDGES, np.arange(len(errors)), "right") - 1
        return np.bincount(group, errors).astype(float), np.bincount(group, trials).astype(float)
    sizes = np.diff(np.minimum(EDGES[: np.searchsorted(EDGES, counts.frames) + 1], counts.frames)) * counts.sizes[0]
    sums = np.bincount(np.searchsorted(EDGES, counts.failed, "right") - 1, counts.errors, len(sizes))
    return sums.astype(float), sizes.astype(float)


def resample(curve: list[Counts]) -> Floats:
    """[points, 1 + REPLICATES] error rates, all above zero: first as measured, then resampled.

    A point without errors counts as half a failed frame, as costly as those of the last point that had any, and never
    as worse than an error-free point before it.
    """
    groups = [_groups(counts) for counts in curve]
    weights = _weights(max(-(-len(errors) // GROUPS_PER_DOUBLING) for errors, _ in groups))
    table = np.zeros((2, len(curve), len(weights)))
    for index, (errors, trials) in enumerate(groups):
        table[:, index, : len(errors)] = errors, trials
    errors, trials = (table.reshape(-1, len(weights)) @ weights).reshape(2, len(curve), -1)
    rates = np.column_stack([[counts.rate for counts in curve], errors / trials])
    damage = 1.0
    for index, counts in enumerate(curve):
        if len(counts.failed):
            damage = float(counts.errors.mean()) / counts.repeats
            rates[index, 1:] = _for_few_samples(rates[index, 1:], counts)
            continue
        rates[index] = np.append(0.5, _unseen_failures()) * damage * counts.repeats / counts.trials
        if index and not len(curve[index - 1].failed):
            rates[index] = np.minimum(rates[index], rates[index - 1])
    return rates.clip(1e-30, 1)


def _for_few_samples(rates: Floats, counts: Counts) -> Floats:
    """The bootstrap takes the samples' spread as known. Stretching it gives the width of Student's t instead."""
    samples = counts.samples
    if samples < 2:
        return np.linspace(0, 1, REPLICATES)
    stretch = special.stdtrit(samples - 1, TAIL) / special.ndtri(TAIL) * np.sqrt((samples + 1) / (samples - 1))
    return counts.rate * (rates / counts.rate) ** stretch
