"""`benchmark cache`."""

import datetime
import json
import struct
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..report.document import Block, Paragraph, TextCell, TextTable
from ..training.cache import weights_folder

KINDS = (".safetensors", ".checkpoint")


def _files() -> list[Path]:
    named_by_us = weights_folder().glob(f"{'[0-9a-f]' * 16}.*")
    return sorted((file for file in named_by_us if file.suffix in KINDS), key=lambda file: file.stat().st_mtime)


def _content(file: Path) -> str:
    """From the safetensors header: its length in eight bytes, then JSON. The library would import torch for it."""
    try:
        with file.open("rb") as stream:
            (length,) = struct.unpack("<Q", stream.read(8))
            notes = json.loads(json.loads(stream.read(min(length, 2**24)))["__metadata__"]["notes"])
        return (
            f"unfinished, at step {notes['done']:,}"
            if "done" in notes
            else f"{notes['what']}, {notes['frames']:,} frames"
        )
    except (struct.error, ValueError, KeyError, TypeError):
        return "damaged"


def contents() -> Iterator[Block]:
    """A table of the cached weights and checkpoints."""
    files = _files()
    rows = [
        [
            file.name,
            _content(file),
            f"{file.stat().st_size / 1e6:.2f}",
            f"{datetime.datetime.fromtimestamp(file.stat().st_mtime):%Y-%m-%d %H:%M}",
        ]
        for file in files
    ]
    if rows:
        yield TextTable("", ["File", "Content", "MB", "Written"], [list(map(TextCell, row)) for row in rows])
    yield Paragraph(
        f"{len(files)} files, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB, in {weights_folder()}"
    )


def clear() -> str:
    """Remove all that no run is using, and say what was done."""
    removed, busy = 0, 0
    for file in _files():
        try:
            with filelock.FileLock(file.with_name(f"{file.name.partition('.')[0]}.lock"), blocking=False):
                file.unlink(missing_ok=True)
            removed += 1
        except filelock.Timeout:
            busy += 1
    return f"Removed {removed} files from {weights_folder()}." + (f" {busy} are in use, and stay." if busy else "")
