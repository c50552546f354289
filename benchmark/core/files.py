"""Reading users' files, and writing ours so that a reader, or a crash, never meets half of one."""

import contextlib
import os
import re
import tomllib
import uuid
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any, BinaryIO

from .errors import BadInput
from .hashing import digest

MIRROR_VARIABLE = "BENCHMARK_MIRROR"
# How often counts and training checkpoints are written, and so about how much work a crash can cost.
SAVE_SECONDS = float(os.environ.get("BENCHMARK_SAVE_SECONDS", "3"))


def write_atomically(path: Path, content: str | bytes) -> None:
    """The file has either its old content or all of the new, whenever the process ends."""
    with writing_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def writing_atomically(path: Path) -> Iterator[BinaryIO]:
    """Like `write_atomically`, for content that comes in parts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_text(path: Path, largest: int) -> str:
    """A user's text file, of at most `largest` bytes."""
    try:
        if path.stat().st_size > largest:
            raise BadInput(f"{path}: it is over the limit of {largest:,} bytes. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None


def read_toml(path: Path, largest: int) -> dict[str, Any]:
    """A user's TOML file, of at most `largest` bytes."""
    try:
        return tomllib.loads(read_text(path, largest))
    except tomllib.TOMLDecodeError as error:
        remedy = 'Write key = value, with text in "straight quotes" and / in paths'
        raise BadInput(f"{path}: not valid TOML: {error}. {remedy}.") from None


def safe_name(text: str) -> str:
    """A file name for `text` that stays in its folder, and that no other text gets, whatever the file system."""
    name = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-_")[:80]
    return name if name and name == text else f"{name or 'x'}.{digest(text)[:8]}"


def locate(path: str | Path) -> Path:
    """Where a file of the machine that started the run is found here. A cluster worker has copies, under a mirror."""
    mirror = os.environ.get(MIRROR_VARIABLE)
    return mirrored(Path(mirror), Path(path)) if mirror and Path(path).is_absolute() else Path(path)


def unlocate(path: Path) -> Path:
    """The reverse of `locate`."""
    mirror = os.environ.get(MIRROR_VARIABLE)
    return Path(path.anchor) / path.relative_to(mirror) if mirror and path.is_relative_to(mirror) else path


def mirrored(mirror: Path, path: Path) -> Path:
    """The place of an absolute `path` under `mirror`."""
    return path if path.is_relative_to(mirror) else mirror.joinpath(*path.parts[1:])


def refuse_existing(path: Path) -> None:
    """For output that would take the place of a user's file."""
    if path.exists():
        raise BadInput(f"{path}: it exists already, and is left as it is. Remove it, or choose another --out.")


def folder_name(scenario: str) -> str:
    """A scenario's own name, wherever that is a plain one."""
    return scenario if re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,78}\w)?", scenario, re.ASCII) else safe_name(scenario)


def package_folder(package: str) -> Path:
    """Where an importable package lies."""
    return Path(str(resources.files(package)))


def published_folder() -> Path:
    """Where the published records lie."""
    return package_folder("benchmark.leaderboard")


def shipped_weights_folder() -> Path:
    """Where the weights of the published rows lie."""
    return published_folder() / "weights"
