"""Groups frames into the independent samples that intervals are taken over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.task import Layout, Metric
from ..store.tally import Integers, Tally

Floats = NDArray[np.float64]


def frames_of_each(items: int, frames: int) -> Integers:
    """How often each of `items` comes up in `frames` frames that cycle through them."""
    return frames // items + (np.arange(items) < frames % items)


@dataclass(frozen=True)
class Counts:
    """One point's errors in one metric. A trial is a bit for a BER, and a block for a BLER."""

    frames: int
    failed: Integers
    """The frames with any error, in rising order."""
    errors: Floats
    """The failed trials in each of those frames, over all its blocks and all trainings."""
    sizes: Integers
    """The trials in frame 0, 1, ...; it repeats."""
    repeats: int
    """The trainings that were scored on these frames."""
    layout: Layout

    @classmethod
    def of(cls, tallies: Sequence[Tally], layout: Layout, metric: Metric) -> "Counts":
        """`tallies` cover the same frames, one for each training seed."""
        failed = np.concatenate([tally.failed for tally in tallies]) // layout.blocks
        errors = np.concatenate([tally.errors for tally in tallies]) if metric == "ber" else np.ones(len(failed))
        if len(tallies) > 1 or layout.blocks > 1:
            failed, owner = np.unique(failed, return_inverse=True)
            errors = np.bincount(owner, errors)
        sizes = len(tallies) * np.array(layout.bits if metric == "ber" else [layout.blocks])
        return cls(tallies[0].frames, failed, errors.astype(float), sizes, len(tallies), layout)

    @cached_property
    def trials(self) -> int:
        """Of all frames together."""
        rounds, rest = divmod(self.frames, len(self.sizes))
        sizes = self.sizes.tolist()
        return rounds * sum(sizes) + sum(sizes[:rest])

    @cached_property
    def rate(self) -> float:
        """Errors over trials."""
        return float(self.errors.sum()) / self.trials

    @property
    def samples(self) -> int:
        """The independent ones: frames, or the items of a file that they reuse."""
        return min(self.frames, self.layout.period or self.frames)

    @property
    def failed_samples(self) -> int:
        """The samples with any error."""
        return len(np.unique(self.failed % self.layout.period) if self.layout.period else self.failed)

    @cached_property
    def frame_rates(self) -> Floats:
        """[frames] the error rate of each."""
        rates = np.zeros(self.frames)
        rates[self.failed] = self.errors / self.sizes[self.failed % len(self.sizes)]
        return rates

    def first(self, frames: int) -> "Counts":
        """The first `frames` frames alone, as far as there are any."""
        kept = np.searchsorted(self.failed, frames)
        return replace(self, frames=min(frames, self.frames), failed=self.failed[:kept], errors=self.errors[:kept])

    def clusters(self) -> tuple[Floats, Floats]:
        """Errors and trials of each sample, where frames reuse the items of a file."""
        period = self.layout.period
        assert period
        errors = np.bincount(self.failed % period, self.errors, period)
        trials = frames_of_each(period, self.frames) * np.resize(self.sizes, period)
        return errors.astype(float), trials.astype(float)
