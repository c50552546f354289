"""The surroundings of one entry's training: its cache, its reports, and what it has cost."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
from torch import Tensor

from .weights import DamagedWeights, load_tensors


class Busy(BaseException):
    """Another process is training the same weights. Not an Exception, so that it passes an entry's own handlers."""


@dataclass
class Session:
    cache: Path | None = None
    hardware: str = ""
    wait: bool = True
    """Whether to wait for weights that another process is training, or to raise Busy."""
    progress: Callable[[int, int], None] = lambda step, steps: None
    alive: Callable[[], None] = lambda: None
    """Called often, so that slow training is not taken for a hang."""
    warn: Callable[[str], None] = lambda message: print(message, file=sys.stderr)
    losses: list[list[tuple[int, float]]] = field(default_factory=list)
    """For each call of `fit`, (step, mean loss since the last pair)."""
    saved_seconds: float = 0.0
    """The time that cached weights and checkpoints once took."""
    checkpoints: Iterator[Path] | None = None

    def lock(self, path: Path) -> contextlib.AbstractContextManager[object]:
        while True:
            try:
                return filelock.FileLock(path.with_suffix(".lock")).acquire(timeout=1 if self.wait else 0)
            except filelock.Timeout:
                if not self.wait:
                    raise Busy from None
                self.alive()

    def load(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        try:
            return load_tensors(path)
        except FileNotFoundError:
            return None
        except DamagedWeights:
            self.warn(f"{path} is damaged; training again.")
            return None

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _session.set(self)
        try:
            yield
        finally:
            _session.reset(token)


_session: ContextVar[Session] = ContextVar("session")


def current_session() -> Session:
    return _session.get(None) or Session()
