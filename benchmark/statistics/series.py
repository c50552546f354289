"""One entry's curve, pooled over its training seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..core.declaration import Declaration
from ..core.task import Metric
from ..store.records import Point, Record
from .intervals import Estimate, Spread, error_rate
from .samples import Counts

METRICS: tuple[Metric, ...] = ("ber", "bler")


@dataclass(frozen=True, eq=False)
class Series:
    """One row of a table."""

    records: tuple[Record, ...]
    """In the order of their training seeds."""
    left_out: tuple[str, ...] = ()
    """For each further training seed that does not count, the reason."""

    @property
    def entry(self) -> Declaration:
        """What the entry says of itself."""
        return self.records[0].entry

    @property
    def label(self) -> str:
        """The row's name."""
        return self.entry.label

    @property
    def problem(self) -> Record | None:
        """The record that keeps it from being scored."""
        return next((record for record in self.records if record.status != "complete"), None)

    @cached_property
    def points(self) -> dict[float, list[Point]]:
        """By rising x: the point of each training seed that has it."""
        found: dict[float, list[Point]] = {}
        for point in sorted((point for record in self.records for point in record.points), key=lambda point: point.x):
            found.setdefault(point.x, []).append(point)
        return found

    @property
    def xs(self) -> list[float]:
        """The points that any training seed has. `counts` and `rates` follow this order."""
        return list(self.points)

    @property
    def whole_xs(self) -> list[float]:
        """The points that all training seeds have."""
        return [x for x, seeds in self.points.items() if len(seeds) == len(self.records)]

    @cached_property
    def counts(self) -> dict[Metric, list[Counts]]:
        """At each point, summed over the training seeds."""
        return {metric: [self._counts(x, metric, slice(None)) for x in self.points] for metric in METRICS}

    def curve(self, metric: Metric, xs: Sequence[float]) -> list[Counts]:
        """`counts` at some of the points."""
        return [counts for x, counts in zip(self.points, self.counts[metric], strict=True) if x in xs]

    def counts_by_seed(self, metric: Metric, x: float) -> list[Counts]:
        """Empty for a point with one training."""
        seeds = len(self.points[x])
        return [self._counts(x, metric, slice(seed, seed + 1)) for seed in range(seeds)] if seeds > 1 else []

    @cached_property
    def rates(self) -> dict[Metric, list[Estimate]]:
        """At each point, on its own evidence, with the spread over training seeds."""
        return {m: [self._rate(x, m, c) for x, c in zip(self.points, self.counts[m], strict=True)] for m in METRICS}

    def shown_rates(self, metric: Metric, falling: bool) -> dict[float, Estimate]:
        """`rates` by x. On a `falling` curve, the bound of a point without errors is at most that of the one before."""
        shown: list[Estimate] = []
        for rate in self.rates[metric]:
            is_capped = falling and shown and not rate.value and shown[-1].high < rate.high
            shown.append(replace(rate, high=shown[-1].high) if is_capped else rate)
        return dict(zip(self.points, shown, strict=True))

    def _rate(self, x: float, metric: Metric, counts: Counts) -> Estimate:
        rate = error_rate(counts)
        if seeds := self.counts_by_seed(metric, x):
            rate = rate.widened(Spread.of_mean([seed.rate for seed in seeds]))
            return Estimate(rate.value, max(rate.low, 0), min(rate.high, 1))
        return rate

    def _counts(self, x: float, metric: Metric, seeds: slice) -> Counts:
        """On the frames that all seeds saw: a worse seed stops earlier, and must not count less."""
        tallies = [point.tally for point in self.points[x]]
        frames = min(tally.frames for tally in tallies)
        cut = [tally.between(0, frames) if tally.frames > frames else tally for tally in tallies[seeds]]
        return Counts.of(cut, self.points[x][0].layout, metric)


def series_of(records: Iterable[Record]) -> list[Series]:
    """The rows that the records of one curve make."""
    rows: dict[str, Series] = {}
    for record in sorted(records, key=lambda record: (record.entry.label, record.training_seed)):
        row = rows.get(record.entry.label)
        if row is None:
            row = Series((record,))
        elif reason := _why_left_out(record, row):
            row = replace(row, left_out=(*row.left_out, reason))
        else:
            row = replace(row, records=(*row.records, record))
        rows[row.label] = row
    return list(rows.values())


def _why_left_out(seed: Record, row: Series) -> str:
    first = row.records[0]
    if seed.origin != first.origin:
        return "computed elsewhere"
    if not seed.is_same_entry(first):
        return "from older code"
    if seed.status == "unfinished":
        return "unfinished"
    shared = {point.x for point in seed.points}.intersection(row.whole_xs)
    if seed.status in ("complete", "other points") and 2 * len(shared) <= len(first.points):
        return "run on other points"
    return ""
