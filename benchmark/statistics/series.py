"""One entry's curve, pooled over its training seeds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..core.declaration import Declaration
from ..core.task import Metric
from ..store.records import Record
from ..store.tally import Tally
from .intervals import Estimate, error_rate, seed_margin
from .samples import Counts

METRICS: tuple[Metric, ...] = ("ber", "bler")


@dataclass(frozen=True, eq=False)
class Series:
    records: tuple[Record, ...]
    """In the order of their training seeds."""
    first_frames: float = math.inf
    """Later frames are left out."""

    @property
    def entry(self) -> Declaration:
        return self.records[0].entry

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def problem(self) -> Record | None:
        """The record that keeps it from being scored."""
        return next((record for record in self.records if record.status != "complete"), None)

    @property
    def xs(self) -> list[float]:
        return [point.x for point in self.records[0].points]

    @cached_property
    def counts(self) -> dict[Metric, list[Counts]]:
        return {metric: self._counts(metric, slice(None)) for metric in METRICS}

    def counts_by_seed(self, metric: Metric) -> list[list[Counts]]:
        """Empty for an entry that was trained once."""
        seeds = range(len(self.records)) if len(self.records) > 1 else ()
        return [self._counts(metric, slice(seed, seed + 1)) for seed in seeds]

    @cached_property
    def rates(self) -> dict[Metric, list[Estimate]]:
        return {metric: self._rates(metric) for metric in METRICS}

    def _rates(self, metric: Metric) -> list[Estimate]:
        estimates, seeds = list(map(error_rate, self.counts[metric])), self.counts_by_seed(metric)
        if not seeds:
            return estimates
        margins = [seed_margin([counts.rate for counts in point]) for point in zip(*seeds, strict=True)]
        widened = map(Estimate.widened, estimates, margins)
        return [Estimate(each.value, max(each.low, 0), min(each.high, 1)) for each in widened]

    @cached_property
    def _tallies(self) -> list[list[Tally]]:
        """[point][seed], cut to the frames that all seeds saw: a worse seed stops earlier, and must not count less."""
        points = zip(*([point.tally for point in record.points] for record in self.records), strict=True)
        return [
            [tally.between(0, int(min(self.first_frames, *(each.frames for each in point)))) for tally in point]
            for point in points
        ]

    def _counts(self, metric: Metric, seeds: slice) -> list[Counts]:
        pairs = zip(self._tallies, self.records[0].points, strict=True)
        return [Counts.of(tallies[seeds], point.layout, metric) for tallies, point in pairs]


def series_of(records: Iterable[Record]) -> list[Series]:
    """`records` are of one curve. Further seeds count only if they come from the same code as the first."""
    by_label: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda record: (record.entry.label, record.training_seed)):
        seeds = by_label.setdefault(record.entry.label, [])
        if not seeds or (
            record.origin == seeds[0].origin and record.is_same_entry(seeds[0]) and record.status != "unfinished"
        ):
            seeds.append(record)
    return [Series(tuple(seeds)) for seeds in by_label.values()]
