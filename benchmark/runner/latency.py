"""Timing an entry alone: no link, no decoder, and no other job."""

import copy
import time
from collections.abc import Callable

import numpy as np
import torch

from ..entries.entry import Entry
from ..hashing import Stream
from ..store.records import Latency
from ..tasks.batch import Batch
from ..tasks.link import Link
from .scoring import scored_view

FEWEST_CALLS, USUAL_CALLS, MOST_CALLS = 3, 20, 100
USUAL_SECONDS, MOST_SECONDS = 0.15, 5.0


def measure(entry: Entry, link: Link, snr_db: float, device: str, hardware: str, alive: Callable[[], None]) -> Latency:
    drawn = link.draw(Stream(0, "target", "validation"), 0)
    frames = link.observe(drawn, torch.full((link.batch_size,), snr_db))

    def now() -> float:
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    def call(chosen: Batch) -> tuple[float, float]:
        """Seconds to adapt, and seconds to decide."""
        alive()
        fresh, visible = copy.deepcopy(entry), scored_view(entry, chosen.clone(), device)
        start = now()
        fresh._see_frames(visible)
        adapted = now()
        fresh._llr(visible)
        return adapted - start, now() - adapted

    def repeat(choose: Callable[[int], Batch], usual_calls: int) -> np.ndarray:
        call(choose(0))  # warm-up
        calls: list[tuple[float, float]] = []
        started = now()
        while len(calls) < MOST_CALLS:
            calls.append(call(choose(len(calls))))
            spent = now() - started
            if (len(calls) >= usual_calls and spent > USUAL_SECONDS) or (
                len(calls) >= FEWEST_CALLS and spent > MOST_SECONDS
            ):
                break
        return np.array(calls)

    adapting, deciding = repeat(lambda number: frames[number % len(frames)], USUAL_CALLS).T
    return Latency(
        hardware=hardware,
        median_seconds=float(np.median(deciding)),
        p95_seconds=float(np.quantile(deciding, 0.95)),
        frames_per_second=len(frames) / float(np.median(repeat(lambda _: frames, 1).sum(1))),
        adapt_seconds=float(np.median(adapting)) if entry._adapts_to_frames() else None,
    )
