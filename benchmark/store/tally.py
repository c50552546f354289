"""The bit errors of each frame at one point, and their text form."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
TOKENS_PER_LINE = 40


def _none() -> Integers:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Tally:
    """Of the first `frames` test frames, those numbered `failed` had `errors` bit errors, and the others none."""

    frames: int = 0
    failed: Integers = field(default_factory=_none)
    errors: Integers = field(default_factory=_none)

    @classmethod
    def of(cls, errors_per_frame: Integers) -> "Tally":
        failed = np.flatnonzero(errors_per_frame)
        return cls(len(errors_per_frame), failed, errors_per_frame[failed].astype(np.int64))

    @classmethod
    def join(cls, parts: list["Tally"]) -> "Tally":
        starts = np.cumsum([0, *(part.frames for part in parts)])
        failed = [part.failed + start for part, start in zip(parts, starts, strict=False)]
        return cls(int(starts[-1]), np.concatenate(failed), np.concatenate([part.errors for part in parts]))

    def between(self, start: int, stop: int) -> "Tally":
        stop = min(stop, self.frames)
        kept = slice(*np.searchsorted(self.failed, [start, stop]))
        return Tally(stop - start, self.failed[kept] - start, self.errors[kept])

    def dense(self) -> Integers:
        errors = np.zeros(self.frames, np.int64)
        errors[self.failed] = self.errors
        return errors

    def to_lines(self) -> list[str]:
        """A positive number is one frame's errors, and -n stands for n frames without any."""
        gaps = np.diff(self.failed, prepend=-1, append=self.frames) - 1
        tokens = np.stack([-gaps, np.append(self.errors, 0)], 1).ravel()
        words = list(map(str, tokens[tokens != 0].tolist()))
        return [" ".join(words[at : at + TOKENS_PER_LINE]) for at in range(0, len(words), TOKENS_PER_LINE)]

    @classmethod
    def from_lines(cls, lines: list[str]) -> "Tally":
        tokens = np.array(" ".join(lines).split(), np.int64)
        ends = np.cumsum(np.where(tokens < 0, -tokens, 1))
        return cls(int(ends[-1]) if len(ends) else 0, ends[tokens > 0] - 1, tokens[tokens > 0])
