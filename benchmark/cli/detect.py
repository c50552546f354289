"""`benchmark detect`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import option


def detect(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING")],
    entry: Annotated[str, option("The detector.", "NAME|FILE.py")],
    labels: Annotated[Path | None, option("Where the frames are. Default: the SigMF annotations.", "FILE.csv")] = None,
    pilots: Annotated[int, option("How many of each frame's first bits are known.", "N")] = 10,
    symbols: Annotated[int | None, option("The symbols in a frame. Default: the length of its bits.", "N")] = None,
    variable: Annotated[str | None, option("The array or recording, where the file has several.", "NAME")] = None,
    sample_type: Annotated[str | None, option("Of raw IQ, such as cu8 or ci16_le. Default: by suffix.", "TYPE")] = None,
    out: Annotated[Path, option("The bits and LLRs.", "FILE.csv")] = Path("detected.csv"),
) -> None:
    """Decode a recording's frames, of which only the pilots are known."""
    from ..api.detect import detect
    from ..api.notebook import with_entry

    options = {"labels": labels, "pilots": pilots, "symbols": symbols, "variable": variable}
    frames = with_entry(entry, lambda: detect(recording, entry, out, sample_type=sample_type, **options))
    print(f"Wrote the bits and LLRs of {frames:,} frames to {out}.")
