"""`benchmark detect`: decodes a recording's frames, of which only the pilots are known."""

import math
from collections.abc import Iterator
from pathlib import Path

import torch

from ..errors import BadInput
from ..files import refuse_existing, write_atomically
from ..formats.labels import MOST_SYMBOLS, read_labels
from ..formats.recordings import files_of, open_recording
from ..hashing import Stream
from ..notebook import llrs, one_spec, trained_entry
from ..scenario.resolving import resolve
from ..tasks.backscatter.recorded_link import RecordedLink, with_length


def detect(
    path: Path, entry: str, labels: Path | None, pilots: int, symbols: int | None, variable: str | None, out: Path
) -> str:
    refuse_existing(out)
    for file in (*files_of(path), *([labels] if labels else [])):
        if not file.is_file():
            raise BadInput(f"{file}: there is no such file. Check the path.")
    if pilots < 2 or not (symbols is None or pilots < symbols <= MOST_SYMBOLS):
        raise BadInput(
            f"--pilots, --symbols: use at least 2 pilots, and more symbols than pilots, up to {MOST_SYMBOLS:,}."
        )
    spec, recording = one_spec(entry), open_recording(path, variable)
    frames = [with_length(label, symbols or len(label.bits)) for label in read_labels(labels, recording)]
    if symbols is None and any(len(label.bits) == pilots for label in frames):
        raise BadInput(f"{labels or path}: its bits are only the pilots. Give the frame length with --symbols.")
    link = RecordedLink(recording, frames, pilots)
    # A learned entry pre-trains on the paper's link, in the shape of the recording's first frame.
    shape = {
        "antennas": recording.antennas,
        "samples_per_symbol": frames[0].window,
        "symbols_per_frame": len(frames[0].bits),
    }
    scenario = resolve(
        "detect", {"task": "backscatter", "source": shape | {"pilots": pilots}}, "quick", str(path), Path()
    )
    detector = trained_entry(spec, scenario, scenario.conditions[0], 0, "cpu")
    if detector.access == "channel":
        raise BadInput(f"--entry {spec.label}: it needs the true channel, which a recording lacks. Try semi-blind.")

    def rows() -> Iterator[str]:
        yield "frame,symbol,start_sample,bit,llr\n"
        for index, first in enumerate(range(0, len(frames), link.batch_size)):
            clean = torch.full((min(link.batch_size, len(frames) - first),), math.inf)
            batch = link.observe(link.draw(Stream(0, "target", "test"), index), clean)
            for number, values in enumerate(llrs(detector, batch).tolist(), first):
                label = frames[number]
                yield "".join(
                    f"{number},{symbol},{label.start_of(symbol)},{int(value > 0)},{value:.6g}\n"
                    for symbol, value in enumerate(values, pilots)
                )

    write_atomically(out, "".join(rows()))
    return f"Wrote the bits and LLRs of {len(frames):,} frames to {out}."
