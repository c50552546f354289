"""Hashes that name things, and the seeds derived from them."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic_core import to_jsonable_python

Role = Literal["source", "target"]
Split = Literal["train", "validation", "test"]


def digest(*parts: object) -> str:
    """16 hex digits that depend on the values of `parts` alone: on no process, platform or key order."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """16 hex digits of a file's content."""
    status = path.stat()
    # A small file is read every time, since an edit may keep its size and time; a recording is read once.
    return (_content_digest if status.st_size > 2**24 else _content_digest.__wrapped__)(
        path.absolute(), status.st_ctime_ns
    )


@cache
def _content_digest(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """A seed of 63 bits that follows from `parts` alone."""
    return int(digest(*parts), 16) >> 1


@dataclass(frozen=True)
class Stream:
    """An endless sequence of batches. Each is fixed by its index, whatever was drawn before it."""

    seed: int
    domain: Role
    split: Split

    def batch_seed(self, index: int) -> int:
        return derive_seed(self.seed, self.domain, self.split, index)
