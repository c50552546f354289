"""The work of one scenario: models to train, and cells to fill with counts until their stopping rule ends them."""

import math
from dataclasses import dataclass, field

from ..scenario.scenario import StopRule
from ..store.tally import Integers, Tally
from ..tasks.task import Domain, Layout
from .jobs import Failure, Prepare, Trained


@dataclass(eq=False)
class Model:
    """An entry with one training. Points and curves that would train it alike share it."""

    label: str
    job: Prepare
    trained: Trained | None = None
    failure: Failure | None = None
    seconds_per_frame: float | None = None
    crashes: int = 0


@dataclass(eq=False)
class Cell:
    """One model at one point. Batches count in their own order, so the result is free of how they were scheduled."""

    model: Model
    domain: Domain
    """Without its SNR."""
    snr_db: float
    layout: Layout
    rule: StopRule
    below: "Cell | None" = None
    """The next lower point of an SNR axis."""
    frames: int = 0
    block_errors: int = 0
    abandoned: bool = False
    _parts: list[Tally] = field(default_factory=lambda: [Tally()])
    _asked: set[int] = field(default_factory=set)
    _arrived: dict[int, Integers] = field(default_factory=dict)

    def resume(self, tally: Tally) -> None:
        if tally.frames > self.frames:
            self._parts, self.frames, self.block_errors = [tally], tally.frames, len(tally.failed)

    @property
    def tally(self) -> Tally:
        self._parts = [Tally.join(self._parts)]
        return self._parts[0]

    @property
    def wants_more(self) -> bool:
        if self.frames >= self.rule.max_frames:
            return False
        if self.frames < self.rule.min_frames or self.frames % self.layout.batch_size:
            return True
        return self.block_errors < self.rule.block_errors and not self._resting

    @property
    def _resting(self) -> bool:
        """Above an error-free point, more frames would show nothing; that changes if either point meets an error."""
        lower = self.below
        while lower and lower.block_errors:
            lower = lower.below
        return lower is not None and not self.block_errors

    @property
    def expected_frames(self) -> float:
        """A guess at where the cell will end, for progress and for how far ahead to work."""
        if not self.wants_more:
            return self.frames
        needed = 0 if self._resting else self.frames * self.rule.block_errors / max(self.block_errors, 1)
        return min(max(needed, self.rule.min_frames, self.frames + 1), self.rule.max_frames)

    def next_batch(self) -> int | None:
        """The first batch that nobody is working on, if it is likely to count."""
        index = self.frames // self.layout.batch_size
        while index in self._asked:
            index += 1
        return index if self.wants_more and index < math.ceil(self.expected_frames / self.layout.batch_size) else None

    def ask(self, index: int) -> int:
        """Note that a batch is under way, and give the number of its frames that may count."""
        self._asked.add(index)
        return min(self.layout.batch_size, self.rule.max_frames - index * self.layout.batch_size)

    def withdraw(self, index: int) -> None:
        self._asked.discard(index)

    def receive(self, index: int, errors: Integers) -> None:
        self._arrived[index] = errors

    def count_arrived(self) -> None:
        while self.wants_more and (index := self.frames // self.layout.batch_size) in self._arrived:
            self._asked.discard(index)
            part = Tally.of(self._arrived.pop(index)[self.frames % self.layout.batch_size :])
            self._parts.append(part)
            self.frames += part.frames
            self.block_errors += len(part.failed)
