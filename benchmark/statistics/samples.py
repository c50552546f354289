"""Groups frames into the independent samples that intervals are taken over."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """One point's errors in one metric: frame `failed[i]` has `errors[i]`, summed over `repeats` trainings."""

    frames: int
    failed: Integers
    errors: Floats
    sizes: Integers
    """The trials in frame 0, 1, ...; it repeats."""
    repeats: int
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

    @property
    def trials(self) -> int:
        return int(frames_of_each(len(self.sizes), self.frames) @ self.sizes)

    @property
    def rate(self) -> float:
        return float(self.errors.sum()) / self.trials

    @property
    def samples(self) -> int:
        return min(self.frames, self.layout.period or self.frames)

    def clusters(self) -> tuple[Floats, Floats]:
        """Errors and trials of each sample, where frames reuse the items of a file."""
        period = self.layout.period
        assert period
        errors = np.bincount(self.failed % period, self.errors, period)
        trials = frames_of_each(period, self.frames) * np.resize(self.sizes, period)
        return errors.astype(float), trials.astype(float)
