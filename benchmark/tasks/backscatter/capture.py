"""Decoding a recording's frames, of which only the pilots are known."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ...core.errors import BadInput
from ...core.hashing import Stream
from ...core.link import Trial
from ...formats.labels import MOST_SYMBOLS, read_labels
from ...formats.recordings import files_of, open_recording
from ...formats.sample_types import SAMPLE_TYPES
from .recorded_link import RecordedLink, with_length


def decode_capture(
    path: Path,
    train: Callable[[dict[str, Any]], Callable[[], Trial]],
    *,
    labels: Path | None,
    pilots: int,
    symbols: int | None,
    variable: str | None,
    sample_type: str | None = None,
) -> tuple[int, str]:
    """The number of frames, and their bits and LLRs as CSV.

    `train` takes the keys of a source domain, and gives a function that makes fresh copies of the trained detector.
    """
    for file in (*files_of(path, variable), *([labels] if labels else [])):
        if not file.is_file():
            raise BadInput(f"{file}: there is no such file. Check the path.")
    if pilots < 2 or not (symbols is None or pilots < symbols <= MOST_SYMBOLS):
        raise BadInput(
            f"--pilots, --symbols: use at least 2 pilots, and more symbols than pilots, up to {MOST_SYMBOLS:,}."
        )
    if sample_type is not None and (sample_type := sample_type.lower()) not in SAMPLE_TYPES:
        raise BadInput(f"--sample-type: unknown type '{sample_type}'. Choose from: {', '.join(SAMPLE_TYPES)}.")
    recording = open_recording(path, variable, sample_type, "--sample-type")
    frames = [with_length(label, symbols or len(label.bits)) for label in read_labels(labels, recording)]
    if symbols is None and any(len(label.bits) == pilots for label in frames):
        raise BadInput(f"{labels or path}: its bits are only the pilots. Give the frame length with --symbols.")
    link = RecordedLink(recording, frames, pilots)
    # A learned entry pre-trains on the paper's link, in the shape of the recording's first frame.
    shape = {"samples_per_symbol": frames[0].window, "symbols_per_frame": len(frames[0].bits)}
    new_trial = train(shape | {"antennas": recording.antennas, "pilots": pilots})

    def rows() -> Iterator[str]:
        yield "frame,symbol,start_sample,bit,llr\n"
        for index, first in enumerate(range(0, len(frames), link.batch_size)):
            clean = torch.full((min(link.batch_size, len(frames) - first),), math.inf)
            batch = link.observe(link.draw(Stream(0, "target", "test"), index), clean)
            for number, values in enumerate(new_trial().llrs(batch).tolist(), first):
                label = frames[number]
                yield "".join(
                    f"{number},{symbol},{label.start_of(symbol)},{int(value > 0)},{value:.6g}\n"
                    for symbol, value in enumerate(values, pilots)
                )

    return len(frames), "".join(rows())
